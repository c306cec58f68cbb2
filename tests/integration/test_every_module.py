"""Walks all modules under the settings that real servers have.

For each: check mode predicts the run and writes nothing, a second run changes nothing, and `absent` leaves nothing.
"""

import base64
import contextlib
import json
from pathlib import Path

import pytest

from ..driver import ok, plugin
from ..support import keys
from ..support.customer_cluster import CustomerCluster
from ..support.settings import argocd_setting
from .subjects import App, names

SETTINGS = {
    "label tracking": ("application.resourceTrackingMethod", "label"),
    "an installation id": ("installationID", "second-installation"),
}
ARGOCD_KINDS = ("Application", "ApplicationSet", "AppProject")
DEPLOYED_KINDS = ("Deployment", "ConfigMap", "Service", "PersistentVolumeClaim", "HelmRelease", "HelmRepository")
LISTS = ("deleted", "retained", "leftovers")


def everything(lab, name):
    """What the servers hold under that name, each with a stamp that changes when it is written to."""
    found = {
        f"{kind}/{each['metadata']['name']}": (each["metadata"]["uid"], each.get("spec"), each.get("data"))
        for kind in ARGOCD_KINDS + DEPLOYED_KINDS
        for each in lab.kube.list(kind, "argocd" if kind in ARGOCD_KINDS else name)
        if each["metadata"]["name"].startswith(name)
    }
    for path in ("/clusters", "/repositories", "/repocreds"):
        entries = lab.argocd.call("GET", path)["items"] or []
        found.update(
            {key: None for each in entries if name in (key := each.get("repo") or each.get("url") or each["name"])}
        )
    found.update(
        {each["id"]: None for each in lab.argocd.call("GET", "/account/ci").get("tokens", []) if name in each["id"]}
    )
    hosts = [each["serverName"] for each in lab.argocd.call("GET", "/certificates")["items"] or []]
    found.update({each: None for each in hosts if name in each})
    for key_id, armoured in lab.kube.get("ConfigMap", "argocd-gpg-keys-cm", "argocd").get("data", {}).items():
        packets = base64.b64decode("".join(line for line in armoured.splitlines() if not line.startswith(("-", "="))))
        found.update({key_id: armoured} if name.encode() in packets else {})
    for repo in lab.gitea.call("GET", f"/orgs/{name}/repos", allow=[404]) or []:
        branches = lab.gitea.call("GET", f"/repos/{repo['full_name']}/branches") or []
        found[repo["name"]] = (repo["archived"], [each["commit"]["id"] for each in branches])
    return found


class Walk:
    def __init__(self, lab, name):
        self.lab, self.name, self.visited = lab, name, set()

    def changes(self, module, **params):
        self.visited.add(module)
        before = everything(self.lab, self.name)
        predicted = ok(module, **params, check=True, diff=True)
        assert everything(self.lab, self.name) == before, module
        result = ok(module, **params)
        assert (predicted["changed"], result["changed"]) == (True, True), module
        # What an update prunes is known only once Argo CD has rendered it, and that takes a write.
        for listed in LISTS if params.get("state") == "absent" and module != "tower_addon" else ():
            assert names(predicted.get(listed, [])) == names(result.get(listed, [])), (module, listed)
        self.rests(module, **params)

    def rests(self, module, **params):
        self.visited.add(module)
        before = everything(self.lab, self.name)
        assert [ok(module, **params, check=check)["changed"] for check in (True, False)] == [False, False], module
        assert everything(self.lab, self.name) == before, module


@pytest.mark.parametrize(
    "setting", ["a protected branch", *(pytest.param(each, marks=pytest.mark.disruptive) for each in SETTINGS)]
)
def test_every_module(lab, name, namespace, monkeypatch, setting):
    """Argo CD always reads through a prefix credential."""
    monkeypatch.setenv("GITEA_ORG", name)
    walk, app, cluster = Walk(lab, name), App(lab, f"{name}-app"), CustomerCluster(lab, name)
    login = {"username": lab.gitea_user, "password": lab.secrets["gitea_token"]}
    place = {"project": name, "destination": {"name": "in-cluster", "namespace": namespace}}
    source = {"repoURL": f"{lab.gitea_url}/{name}/manifests.git", "path": "."}
    member = {"metadata": {"name": f"{name}-member"}, "spec": app.spec([], **place)}
    instance = {"chart_repo": lab.chart_repo, "project": name, "namespace": namespace, "repo_on_delete": "delete"}
    with keys.keyring(lab) as gpg:
        public_key = keys.gpg_key(gpg, f"{name}@lab.example")
    platform = [
        ("gitea_org", {"name": name}),
        ("gitea_repo", {"owner": name, "name": "manifests", "files": {"c.json": json.dumps(app.config())}}),
        ("argocd_repository", {"url": f"{lab.gitea_url}/{name}/", "prefix": True, **login}),
        ("argocd_repository", {"url": source["repoURL"]}),
        (
            "argocd_project",
            {
                "name": name,
                "spec": {
                    "sourceRepos": ["*"],
                    "destinations": [{"server": "*", "namespace": "*"}],
                    "roles": [{"name": "ci"}],
                },
            },
        ),
        (
            "argocd_cluster",
            {"server": cluster.url, "name": name, "bearer_token": cluster.token, "ca_data": Path(lab.ca).read_text()},
        ),
        ("argocd_account_token", {"account": "ci", "name": name}),
        ("argocd_project_token", {"project": name, "role": "ci", "name": name}),
        ("argocd_repository_certificate", {"host": name, "type": "ssh", "data": keys.ssh_key(lab)}),
        ("argocd_gpg_key", {"public_key": public_key}),
        ("argocd_application", app.present(spec=app.spec(automated=False, source=source, **place))),
        (
            "argocd_applicationset",
            {"name": name, "spec": {"generators": [{"list": {"elements": [{"a": "b"}]}}], "template": member}},
        ),
        (
            "flux_helmrelease",
            {
                "name": f"{name}-flux",
                "namespace": namespace,
                "chart": "web",
                "repository": {"name": name, "url": "oci://registry.example/charts"},
            },
        ),
        ("tower_instance", {"code": f"{name}-a", **instance}),
    ]
    with argocd_setting(lab, *SETTINGS[setting]) if setting in SETTINGS else contextlib.nullcontext():
        for module, params in platform:
            walk.changes(module, **params)
        if setting not in SETTINGS:
            rule = {"enable_push": True, "enable_push_whitelist": True, "push_whitelist_usernames": [lab.gitea_user]}
            for repo in ("manifests", f"tenant-{name}-a", "tower-operations"):
                lab.gitea.call("POST", f"/repos/{name}/{repo}/branch_protections", {"rule_name": "**", **rule})
        walk.changes("gitea_repo", owner=name, name="manifests", files={"README.md": "hello"})
        walk.changes("argocd_commit", repo=source["repoURL"], message="Note", files={"NOTES.md": "hello"})
        walk.rests("argocd_impact", repo=source["repoURL"], revision="main")
        walk.changes("argocd_sync", name=app.name)
        walk.changes("tower_fleet", instances=[{"code": f"{name}-a", "values": {"settings": {"v": 2}}}])
        for state in ("present", "absent"):
            walk.changes("tower_addon", code=f"{name}-a", name="backup", state=state)
        lab.kube.patch("Deployment", f"{name}-a", name, {"spec": {"paused": True}})
        paused = [{"kind": "Deployment", "name": f"{name}-a"}]
        walk.changes("argocd_resource_action", name=f"{name}-a", action="resume", resources=paused)
        walk.rests("argocd_wait", selector=f"gitops.lifecycle/instance={name}-a")
        walk.rests("k8s_orphans_info", namespaces=[namespace])
        App(lab, f"{name}-brief").create(spec=app.spec([], **place))
        walk.changes("argocd_teardown", names=[f"{name}-brief"])
        walk.rests("argocd_application_info", name=app.name)
        walk.rests("argocd_login", argocd_username="admin", argocd_password=lab.secrets["argocd_password"])
        walk.rests("gitea_repo_info", owner=name)
        walk.rests("tower_instance_info", code=f"{name}-a")
        walk.rests("tower_preflight", project=name, chart_repo=lab.chart_repo)
        walk.rests("argocd_admission_guard", state="absent")
        walk.changes("tower_ledger_migrate")
        monkeypatch.setenv("TOWER_LEDGER", "kubernetes")

        lab.kube.create("ConfigMap", name, namespace)
        walk.changes("k8s_teardown", kind="ConfigMap", namespace=namespace, name=name)
        for module, params in [
            platform[-1],
            ("gitea_repo", {"owner": name, "name": "tower-operations"}),
            *platform[-2::-1],
        ]:
            walk.changes(module, **params, state="absent")
    cluster.kill()
    assert everything(lab, name) == {}
    assert lab.gitea.call("GET", f"/orgs/{name}", allow=[404]) is None
    assert walk.visited == set(plugin("plugin_utils._modules").MODULES)
