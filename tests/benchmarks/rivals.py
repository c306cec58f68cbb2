"""What the collection is measured against."""

import base64
import time

from ..integration.subjects import CASCADE, NAMESPACE, Tenant

VALUES = "replicas: 1\n"


def application(lab, code):
    sources = [
        {"repoURL": lab.chart_repo, "path": ".", "helm": {"valueFiles": ["$values/values.yaml"]}},
        {"repoURL": f"{lab.gitea_url}/{lab.org}/tenant-{code}.git", "targetRevision": "main", "ref": "values"},
    ]
    destination = {"server": "https://kubernetes.default.svc", "namespace": NAMESPACE}
    spec = {"project": "default", "sources": sources, "destination": destination, "syncPolicy": {"automated": {}}}
    metadata = {"name": code, "namespace": "argocd", "finalizers": [CASCADE]}
    return {"apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": metadata, "spec": spec}


def floor(lab, code):
    """The bare calls: no lease, no gate, no validation."""
    lab.gitea.create_repo(f"{lab.org}/tenant-{code}", {"values.yaml": VALUES})
    lab.argocd.call("POST", "/applications", application(lab, code), validate="false")
    while not Tenant(lab, code).is_well():
        time.sleep(0.1)


def stock_tasks(lab, codes):
    """Loops of `uri` for Gitea and of kubernetes.core.k8s. Its wait for the health runs once all are applied."""
    api, repo = f"{lab.gitea_url}/api/v1", f"{lab.gitea_url}/api/v1/repos/{lab.org}/tenant-{{{{ item }}}}"
    call = {
        "method": "POST",
        "body_format": "json",
        "headers": {"Authorization": f"token {lab.secrets['gitea_token']}"},
    }
    new_repo = {
        "url": f"{api}/orgs/{lab.org}/repos",
        "body": {"name": "tenant-{{ item }}", "private": True},
        "status_code": [201, 409],
    }
    new_file = {
        "url": f"{repo}/contents/values.yaml",
        "body": {"content": base64.b64encode(VALUES.encode()).decode()},
        "status_code": [201, 422],
    }
    applied = {"definition": application(lab, "{{ item }}")}
    where = {"api_version": "argoproj.io/v1alpha1", "kind": "Application", "namespace": "argocd", "name": "{{ item }}"}
    healthy = "(found.resources[0].status | default({})).health.status | default('') == 'Healthy'"
    return [
        {"ansible.builtin.uri": {**call, **new_repo}, "loop": codes},
        {"ansible.builtin.uri": {**call, **new_file}, "loop": codes},
        {"kubernetes.core.k8s": {**applied, "wait": True}, "loop": codes},
        {
            "kubernetes.core.k8s_info": where,
            "register": "found",
            "until": healthy,
            "retries": 100,
            "delay": 1,
            "loop": codes,
        },
    ]
