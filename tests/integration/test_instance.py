"""The life of one tenant instance."""

import json

import pytest

from lab.processes import eventually

from ..driver import converges, fails, ok
from .subjects import CASCADE, NAMESPACE, App, Progress, Tenant, is_terminating, manifest, names, uid


@pytest.mark.essential
def test_create_update_and_delete(lab, tenant):
    created = converges("tower_instance", **tenant.present(values={"settings": {"plan": "gold"}}))
    live = tenant.live()
    assert (created["uid"], created["commit"], created["gate_checked"]) == (uid(live), tenant.commits()[0]["sha"], True)
    assert tenant.is_well()
    assert tenant.repo()["private"]
    assert live["metadata"]["finalizers"] == [CASCADE]
    assert live["spec"]["sources"][0]["targetRevision"] == lab.gitea.commits("tower/instance-chart")[0]["sha"]
    assert tenant.settings() == {"plan": "gold"}

    converges("tower_instance", code=tenant.name, values={"settings": {"seats": 5}}, merge_values=True)
    assert tenant.settings() == {"plan": "gold", "seats": 5}
    assert len(tenant.commits()) == 2
    assert tenant.live()["spec"] == live["spec"]

    deleted = converges("tower_instance", **tenant.absent())
    assert (deleted["uid"], deleted["forced"], deleted["leftovers"]) == (uid(live), False, [])
    assert [tenant.live(), tenant.object("Deployment"), tenant.object("PersistentVolumeClaim", "-data")] == [None] * 3
    assert tenant.repo()["archived"]
    info = ok("tower_instance_info", code=tenant.name)
    assert info["state"] == "absent"
    assert [(each["kind"], each["status"]) for each in info["operations"]] == [
        (f"instance-{kind}", "succeeded") for kind in ("create", "update", "delete")
    ]


def test_check_mode_and_second_runs_send_no_write(lab, tenant, relay):
    argocd, gitea = relay(lab.argocd_url), relay(lab.gitea_url)
    watched = {"argocd_url": argocd.url, "gitea_url": gitea.url}
    values = "# why\nsettings: {db_password: hunter2-hunter2}\n"
    predicted = tenant.create(values=values, check=True, diff=True, **watched)
    assert predicted["gate_checked"] is False
    assert "db_password" in json.dumps(predicted["diff"])
    assert "hunter2" not in json.dumps(predicted)
    assert not tenant.delete(**watched)["changed"]
    tenant.create(values=values)
    assert not tenant.create(values={"settings": {"db_password": "hunter2-hunter2"}}, **watched)["changed"]
    assert tenant.create(values={"replicas": 2}, check=True, **watched)["changed"]
    assert f"Deployment/{tenant.name}" in names(tenant.delete(check=True, **watched)["deleted"])
    assert tenant.file() == values
    tenant.delete()
    assert not tenant.delete(**watched)["changed"]
    assert argocd.writes + gitea.writes == []
    assert not any(b"hunter2" in each.body for each in argocd.requests)
    assert "hunter2" not in json.dumps(tenant.record())


@pytest.mark.essential
def test_the_tower_incident_is_prevented(tenant, later):
    old = tenant.create()["uid"]
    old_claim = uid(tenant.object("PersistentVolumeClaim", "-data"))
    tenant.hold("PersistentVolumeClaim", "-data")
    deleting = later(tenant.delete, actor={"user": "night-shift", "job": "41"})
    tenant.await_held("PersistentVolumeClaim", "-data")

    refusal = tenant.create_fails("delete_in_progress")
    assert refusal["msg"].startswith(
        f"delete of {tenant.name} still in progress (started by night-shift (AWX job 41) at 20"
    )
    assert f"PersistentVolumeClaim {NAMESPACE}/{tenant.name}-data" in refusal["msg"]
    assert not refusal["changed"]
    fails("delete_in_progress", "tower_addon", code=tenant.name, name="backup")
    assert "lab.example/hold" in ok("tower_instance_info", code=tenant.name)["diagnosis"]

    progress = Progress()
    creating = later(tenant.create, if_deleting="wait", report=progress)
    progress.shows("waiting for instance-delete")
    assert uid(tenant.live()) == old
    tenant.release("PersistentVolumeClaim", "-data")
    assert deleting.result()["uid"] == old
    assert creating.result()["uid"] == uid(tenant.live()) != old
    assert tenant.is_well()
    assert uid(tenant.object("PersistentVolumeClaim", "-data")) not in (None, old_claim)


def test_a_new_tenant_inherits_nothing_and_the_same_one_all(lab, tenant):
    tenant.create(values={"settings": {"owner": "first"}}, namespace=NAMESPACE, chart_revision="main")
    ok("tower_addon", code=tenant.name, name="backup")
    first = tenant.repo()["id"]
    tenant.delete()
    ok("tower_instance", code=tenant.name, reuse_data=True)
    assert (tenant.repo()["id"], tenant.settings()) == (first, {"owner": "first"})
    assert tenant.object("ConfigMap", "-addon-backup")
    assert tenant.live()["spec"]["sources"][0]["targetRevision"] == "main"

    tenant.delete(repo_on_delete="keep")
    assert not tenant.delete()["changed"]
    tenant.create()
    assert tenant.settings() == {}
    assert not tenant.object("ConfigMap", "-addon-backup")
    assert lab.gitea.repo(f"{tenant.repo_name}.archived-{first}")["archived"]

    tenant.delete(repo_on_delete="delete")
    assert tenant.repo() is None


@pytest.mark.parametrize(
    ("params", "words"),
    [
        ({"code": "Odoo_16"}, "DNS label"),
        ({"code": "a" * 54}, "at most 53"),
        ({"code": "odoo16\n"}, "DNS label"),
        ({"code": None}, "code"),
        ({"values": "a: [1"}, "not valid YAML"),
        ({"values": "- a"}, "mapping"),
        ({"values": {"image": {"tag": None}}}, "image.tag is required"),
        ({"chart_repo": None}, "chart_repo"),
        ({"chart_repo": "https://me:s3cr3t-s3cr3t@git.example/c.git"}, "holds credentials"),
        ({"chart_revision": 1.1}, "Quote it"),
        ({"chart_path": "nowhere"}, "does not exist"),
        ({"project": "nowhere"}, "nowhere"),
        ({"destination": "nowhere"}, "nowhere"),
        ({"lease_ttl": 9}, "at least 10"),
        ({"uid": ""}, "uid is empty"),
    ],
)
def test_bad_input_is_refused_before_any_write(tenant, params, words):
    refusal = tenant.create_fails("invalid_input", **params)
    assert words in refusal["msg"]
    assert "s3cr3t" not in refusal["msg"]
    assert [tenant.live(), tenant.repo(), tenant.record()] == [None] * 3


def test_an_update_refuses_a_move_and_values_that_do_not_render(tenant):
    tenant.create()
    before = tenant.record(), tenant.commits()
    assert "re-create" in tenant.create_fails("conflict", namespace="elsewhere")["msg"]
    tenant.create_fails("conflict", project="other")
    tenant.create_fails("invalid_input", values={"image": {"tag": None}})
    assert not tenant.create(destination="in-cluster")["changed"]
    assert (tenant.record(), tenant.commits()) == before


def test_text_stays_text_all_the_way_to_helm(tenant):
    texts = ["y", "no", "1e3", "0755", "2026-01-01", "{{ not_templated }}", "0o17", "1:30", "~", "", "é\u2028\n x"]
    settings = {f"k{index}": text for index, text in enumerate(texts)}
    converges("tower_instance", **tenant.present(values={"settings": settings}))
    assert tenant.settings() == settings


def test_what_lacks_the_mark_is_left_alone_unless_adopted(lab, tenant):
    lab.gitea.create_repo(tenant.repo_name, {"values.yaml": "settings: {born: before}\n"})
    tenant.create_fails("not_owned")
    tenant.delete_fails("not_owned")
    sources = [
        {"repoURL": lab.chart_repo, "path": ".", "helm": {"valueFiles": ["$values/values.yaml"]}},
        {"repoURL": f"{lab.gitea_url}/{tenant.repo_name}.git", "ref": "values"},
    ]
    spec = {**App(lab, tenant.name).spec(), "source": None, "sources": sources}
    theirs = ok("argocd_application", name=tenant.name, spec=spec)["uid"]
    tenant.delete_fails("not_owned")
    assert converges("tower_instance", code=tenant.name, adopt=True)["uid"] == theirs
    assert tenant.settings() == {"born": "before"}
    assert "tower/tower-operations" in tenant.delete_fails("not_owned", adopt=True, ledger_repo="another")["msg"]
    tenant.delete()
    assert tenant.live() is None


def test_a_missing_repository_credential_is_explained(lab, tenant):
    lab.gitea.call("POST", "/orgs", {"username": tenant.name, "visibility": "private"})
    refusal = tenant.create_fails("unauthorized", gitea_org=tenant.name)
    assert "argocd repocreds add" in refusal["msg"]
    assert tenant.live() is None
    credential = {"username": lab.gitea_user, "password": lab.secrets["gitea_token"]}
    ok("argocd_repository", url=f"{lab.gitea_url}/{tenant.name}/", prefix=True, **credential)
    tenant.create(gitea_org=tenant.name)
    assert tenant.is_well()
    assert lab.gitea.repo(f"{tenant.name}/tower-operations")["private"]


def test_platform_fills_in_what_the_task_leaves_out(lab, tenant, monkeypatch):
    for variable in ("ARGOCD_SERVER", "ARGOCD_AUTH_TOKEN", "GITEA_BASE_URL", "GITEA_ORG"):
        monkeypatch.setenv(variable, "")
    monkeypatch.setenv("ARGOCD_PASSWORD", lab.secrets["argocd_password"])
    platform = {
        **{"giteaURL": lab.gitea_url, "giteaOrg": lab.org, "chartRepo": lab.chart_repo, "existingSecret": "tower"},
        **{
            "argoCDURL": lab.argocd_url,
            "argoCDUsername": "admin",
            "argoCDNamespace": "argocd",
            "tenantNamespace": tenant.name,
        },
    }
    ok("tower_instance", code=tenant.name, platform=platform)
    assert lab.kube.get("Deployment", tenant.name, tenant.name)
    assert not ok("tower_instance", code=tenant.name, platform={**platform, "tenantNamespace": "new"})["changed"]


def test_the_chart_is_pinned_at_its_newest_commit(lab, name):
    chart = f"{lab.org}/{name}-chart"
    lab.gitea.create_repo(chart, {"Chart.yaml": "{apiVersion: v2, name: empty, version: 1.0.0}"})
    first, second = Tenant(lab, f"{name}-a"), Tenant(lab, f"{name}-b")
    first.create(chart_repo=f"{lab.gitea_url}/{chart}.git")
    newest = lab.gitea.commit(chart, {"README.md": "newer"}, "create")
    second.create(chart_repo=f"{lab.gitea_url}/{chart}.git")
    assert second.live()["spec"]["sources"][0]["targetRevision"] == newest
    assert not ok("tower_instance", code=first.name)["changed"]
    converges("tower_instance", code=first.name, chart_revision=newest)
    assert first.live()["status"]["sync"]["revisions"][0] == newest


def test_protection_and_dependants_refuse_a_delete(lab, tenant):
    dependant = Tenant(lab, f"{tenant.name}-web")
    dependant.create_fails("not_found", depends_on=[tenant.name])
    tenant.create(protected=True)
    dependant.create(depends_on=[tenant.name])
    assert "cycle" in tenant.create_fails("invalid_input", depends_on=[dependant.name])["msg"]
    assert "ignore_dependants" in tenant.delete_fails("protected")["msg"]
    assert "protected: false" in tenant.delete_fails("protected", ignore_dependants=True, force=True)["msg"]
    assert not is_terminating(tenant.live())
    assert tenant.operation() == ("instance-create", "succeeded")
    dependant.delete()
    tenant.delete(protected=False)
    assert tenant.live() is None


def test_an_update_prunes_all_but_volumes(tenant):
    tenant.create(values={"extraObjects": [manifest("ConfigMap", f"{tenant.name}-extra")]})
    result = converges("tower_instance", code=tenant.name, values={"persistence": {"enabled": False}})
    assert tenant.object("ConfigMap", "-extra") is None
    assert names(result["retained"]) == {f"PersistentVolumeClaim/{tenant.name}-data"}
    assert not is_terminating(tenant.object("PersistentVolumeClaim", "-data"))
    converges("tower_instance", code=tenant.name, delete_volumes=True)
    eventually(lambda: not tenant.object("PersistentVolumeClaim", "-data"), "the claim to go")


def test_addons(tenant):
    addon = {"code": tenant.name, "name": "backup"}
    fails("not_found", "tower_addon", **addon)
    tenant.create()
    converges("tower_addon", **addon, config="at: '03:00'\nkeep: 7")
    converges("tower_addon", **addon, config={"keep": 30}, merge_config=True)
    assert not ok("tower_addon", **addon)["changed"]
    assert json.loads(tenant.object("ConfigMap", "-addon-backup")["data"]["CONFIG"]) == {"at": "03:00", "keep": 30}
    assert tenant.operation() == ("addon-apply", "succeeded")
    converges("tower_addon", **addon, state="absent")
    assert tenant.object("ConfigMap", "-addon-backup") is None
    tenant.delete(actor={"user": "night-shift"})
    assert "was deleted (started by night-shift" in fails("not_found", "tower_addon", **addon)["msg"]


def test_a_rollout_that_stalls_is_recorded_and_can_be_repaired(tenant):
    unready = {"podAnnotations": {"lab.example/unready": "true"}}
    stall = tenant.create_fails("stalled", values=unready, stall_timeout=8)
    assert f"Deployment/{tenant.name}" in names(stall["blockers"])
    assert tenant.operation() == ("instance-create", "failed")
    assert tenant.record()["lease"] is None
    tenant.create(values={})
    assert tenant.is_well()
    assert tenant.operation() == ("instance-update", "succeeded")
