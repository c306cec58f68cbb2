"""Nothing is deleted until the create that follows is known to work, and to bring back the same instance."""

import json

import pytest

from ..driver import ROOT, ok, playbook
from .situations import CLAIM, close_the_window, living_uid, own_project
from .subjects import NAMESPACE, App, uid


def uids(tenant):
    return [living_uid(each) for each in (tenant.live(), tenant.object("Deployment"), tenant.object(CLAIM, "-data"))]


def test_an_instance_is_not_re_created_inside_a_deny_window(tenant):
    tenant.create(project=own_project(tenant))
    before = uids(tenant)
    close_the_window(tenant)
    output = playbook("instance_recreate", succeeds=False, instance_code=tenant.name, instance_stall_timeout=15)
    assert uids(tenant) == before
    assert "sync_window" in output


def test_an_application_is_not_re_created_inside_a_deny_window(app):
    spec = app.spec(project=own_project(app))
    old = app.create(spec=spec)["uid"]
    close_the_window(app)
    variables = {"application_name": app.name, "application_spec": spec, "application_stall_timeout": 15}
    output = playbook("application_recreate", succeeds=False, **variables)
    assert living_uid(app.live()) == old
    assert living_uid(app.object("ConfigMap", "-config"))
    assert "sync_window" in output


def test_an_instance_whose_repository_is_gone_is_not_re_created(lab, tenant):
    tenant.create(values={"image": {"tag": "17.0"}, "persistence": {"size": "50Gi"}})
    before = uids(tenant)
    lab.gitea.call("DELETE", f"/repos/{tenant.repo_name}")
    assert "not_found" in playbook("instance_recreate", succeeds=False, instance_code=tenant.name)
    assert (uids(tenant), tenant.repo()) == (before, None)


def adopt(tenant, chart, branch="main", marks=None, **fields):
    """Make an Application by other means, with its values in the tenant's repository, and take it over."""
    lab = tenant.lab
    values = {"repoURL": f"{lab.gitea_url}/{tenant.repo_name}.git", "targetRevision": branch, "ref": "values"}
    spec = App(lab, tenant.name).spec(source=None, sources=[chart, values], **fields)
    ok("argocd_application", name=tenant.name, spec=spec, **(marks or {}))
    ok(tenant.module, code=tenant.name, adopt=True)


def re_create(tenant):
    playbook("instance_recreate", instance_code=tenant.name)


def delete_and_restore(tenant):
    tenant.delete()
    playbook("instance_restore", instance_code=tenant.name)


@pytest.mark.parametrize("rebuild", [re_create, delete_and_restore])
def test_an_instance_comes_back_with_all_that_was_its_own(lab, tenant, rebuild):
    lab.gitea.create_repo(tenant.repo_name, {"values.yaml": "{}\n"})
    lab.gitea.commit(tenant.repo_name, {"production.yaml": "settings: {file: read}\n"}, "create", new_branch="live")
    helm = {
        "releaseName": f"{tenant.name}-old",
        "valueFiles": ["$values/production.yaml"],
        "parameters": [{"name": "settings.licence", "value": "own-parameter"}],
    }
    ignored = {"group": "apps", "kind": "Deployment", "jsonPointers": ["/spec/minReadySeconds"]}
    marks = {"labels": {"team": "own-label"}, "annotations": {"lab.example/note": "own-annotation"}}
    chart = {"repoURL": lab.chart_repo, "path": ".", "targetRevision": "main", "helm": helm}
    adopt(tenant, chart, "live", marks, ignoreDifferences=[ignored])
    old, records = tenant.live(), [tenant.record()]

    rebuild(tenant)
    new = tenant.live()
    assert uid(new) != uid(old)
    assert new["spec"]["sources"] == old["spec"]["sources"]
    assert ignored in new["spec"]["ignoreDifferences"]
    assert all(new["metadata"][field].items() >= marks[field].items() for field in marks)
    settings = json.loads(tenant.object("ConfigMap", "-old-config")["data"]["SETTINGS"])
    assert settings == {"file": "read", "licence": "own-parameter"}
    # More people can read the ledger than one tenant's repository, and a parameter may be a secret.
    stored = json.dumps([*records, tenant.record()])
    assert [word for word in ("own-", "production.yaml", "minReadySeconds") if word in stored] == []


def test_an_instance_comes_back_with_its_chart_from_a_helm_repository(lab, tenant, tmp_path):
    lab.gitea.call("POST", "/orgs", {"username": tenant.name, "visibility": "public"})
    registry = f"{lab.gitea_url}/api/packages/{tenant.name}/helm"
    lab.run(["helm", "package", str(ROOT / "lab/charts/instance"), "--destination", str(tmp_path)])
    archive = (tmp_path / "instance-1.0.0.tgz").read_bytes()
    binary = {"Content-Type": "application/octet-stream"}
    lab.gitea.session.post(f"{registry}/api/charts", data=archive, headers=binary).raise_for_status()
    lab.gitea.create_repo(tenant.repo_name, {"values.yaml": "settings: {plan: gold}\n"})
    helm = {"valueFiles": ["$values/values.yaml"]}
    adopt(tenant, {"repoURL": registry, "chart": "instance", "targetRevision": "1.0.0", "helm": helm})
    old = tenant.live()

    re_create(tenant)
    assert uid(tenant.live()) != uid(old)
    assert tenant.live()["spec"]["sources"] == old["spec"]["sources"]
    assert (tenant.is_well(), tenant.settings()) == (True, {"plan": "gold"})


def test_the_workflows_check_refuses_values_that_do_not_parse_and_changes_nothing(lab, tenant):
    tenant.create()
    before = uids(tenant), tenant.commits()
    refusal = playbook("instance_check", succeeds=False, instance_code=tenant.name, instance_values="replicas: [2")
    assert "invalid_input" in refusal
    playbook("instance_check", instance_code=tenant.name, instance_values="replicas: 2")
    assert (uids(tenant), tenant.commits()) == before
    assert lab.kube.get("Deployment", tenant.name, NAMESPACE)["spec"]["replicas"] == 1
