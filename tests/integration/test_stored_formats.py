"""What a released version has stored keeps working, and what a newer one has stored is never overwritten."""

import base64
import gzip
import json

import pytest

from lab.processes import eventually

from ..driver import ROOT, ok
from ..support.git_hosts import OnGitea, commit_text
from .situations import CLAIM, living_uid
from .subjects import RecordedApp, Tenant, manifest, record_of, stateful_set, uid

FIXTURES = ROOT / "tests" / "fixtures" / "format-1"
NEWER = FIXTURES.with_name("format-2")
UNREADABLE = {"newer": '{"format": 3}', "damaged": '{"format": 1, "code'}


def fixture(lab, tenant, name):
    return (
        (FIXTURES / name).read_text().replace("odoo16", tenant.name).replace("https://git.example.com", lab.gitea_url)
    )


def store(lab, tenant, record, ledger_repo="tower-operations"):
    """Give the ledger a branch with this record."""
    ok("tower_instance", code=f"{tenant.name}-first", chart_repo=lab.chart_repo, wait=False, ledger_repo=ledger_repo)
    files = {f"{tenant.name}.json": record}
    lab.gitea.commit(f"{lab.org}/{ledger_repo}", files, "create", new_branch=f"i/{tenant.name}")


@pytest.fixture
def own(name):
    """A ledger of the test's own, since a record that cannot be read holds up other instances."""
    return {"ledger_repo": f"{name}-ledger"}


def store_repository(lab, tenant, **settings):
    files = {name: fixture(lab, tenant, name) for name in ("values.yaml", "addons.yaml")}
    lab.gitea.create_repo(tenant.repo_name, files)
    lab.gitea.call(
        "PATCH", f"/repos/{tenant.repo_name}", {**json.loads(fixture(lab, tenant, "repository.json")), **settings}
    )


def test_a_deleted_tenant_of_format_1_is_restored(lab, tenant):
    store(lab, tenant, fixture(lab, tenant, "forced.json"))
    store_repository(lab, tenant, archived=True)
    ok("tower_instance", code=tenant.name, reuse_data=True)
    assert (tenant.settings(), bool(tenant.object("ConfigMap", "-addon-backup"))) == ({"plan": "gold"}, True)
    assert [each["status"] for each in ok("tower_instance_info", code=tenant.name)["operations"]][:3] == [
        "succeeded",
        "succeeded",
        "forced",
    ]


def test_a_live_instance_of_format_1_is_ours_and_unchanged(lab, tenant):
    store_repository(lab, tenant)
    application = json.loads(fixture(lab, tenant, "application.json"))
    created = lab.argocd.call("POST", "/applications", application)
    # One that still has to deploy would get today's sync options with that.
    eventually(tenant.is_well, "its first sync")
    ok("tower_instance", code=tenant.name)
    assert tenant.live()["spec"] == created["spec"]
    assert len(tenant.commits()) == 1
    assert tenant.delete_fails("protected")
    assert tenant.delete(protected=False)["uid"] == uid(created)


def test_a_record_of_a_newer_format_is_refused(lab, tenant, own):
    store(lab, tenant, UNREADABLE["newer"], **own)
    assert "Upgrade the collection" in tenant.create_fails("conflict", **own)["msg"]
    tenant.delete_fails("conflict", force=True, forget_leftovers=True, **own)
    record = lab.gitea.read(f"{lab.org}/{own['ledger_repo']}", f"{tenant.name}.json", ref=f"i/{tenant.name}")
    assert (record, tenant.repo()) == (UNREADABLE["newer"], None)
    audited = {each["code"]: each["findings"] for each in ok("tower_instance_info", **own)["instances"]}
    assert audited[tenant.name] == ["unreadable_record"]


def test_a_record_that_cannot_be_read_may_hold_a_volume_in_a_namespace(lab, tenant, own):
    guest = Tenant(lab, f"{tenant.name}-guest")
    tenant.create(values={"extraObjects": [manifest("Namespace", tenant.name)]}, **own)
    guest.create(namespace=tenant.name, **own)
    guest.delete(keep_volumes=True, **own)
    files = {f"{guest.name}.json": UNREADABLE["damaged"]}
    lab.gitea.commit(f"{lab.org}/{own['ledger_repo']}", files, branch=f"i/{guest.name}")
    assert f"record of {guest.name}" in tenant.delete_fails("protected", delete_volumes=True, **own)["msg"]
    assert living_uid(lab.kube.get(CLAIM, f"{guest.name}-data", tenant.name))
    tenant.delete(delete_shared_namespace=True, **own)
    assert not lab.kube.get("Namespace", tenant.name)


def test_a_record_that_cannot_be_read_may_hold_the_volume_that_a_neighbour_would_bind(lab, tenant, own):
    store(lab, tenant, UNREADABLE["newer"], **own)
    neighbour = Tenant(lab, f"{tenant.name}-db")
    values = {"extraObjects": [stateful_set(neighbour.name)]}
    assert f"record of {tenant.name}" in neighbour.create_fails("leftovers_present", values=values, **own)["msg"]
    assert neighbour.object("StatefulSet") is None


def store_in_kubernetes(lab, name):
    """As a restore from a backup would, and then as the upgrade asks. Meanwhile no job begins a record."""
    stored = json.loads((NEWER / f"{name}.configmap.json").read_text())
    record = json.dumps(record_of(stored)).replace("https://git.example.com", lab.gitea_url)
    stored["binaryData"]["record.json.gz"] = base64.b64encode(gzip.compress(record.encode())).decode()
    lab.kube.call("POST", lab.kube.path("ConfigMap", namespace="argocd"), stored)
    assert ok("tower_ledger_migrate")["moved"] == [stored["data"]["code"]]
    return stored["data"]["code"]


@pytest.mark.essential
@pytest.mark.disruptive
@pytest.mark.usefixtures("without_gitea")
def test_an_unfinished_delete_in_a_config_map_is_proved_before_a_create(lab):
    app = RecordedApp(lab, store_in_kubernetes(lab, "deleting-application"))
    app.create()
    first, *_, deleted = app.record()["history"]
    assert (first["actor"], deleted["kind"], deleted["status"]) == (
        {"user": "operator"},
        "instance-delete",
        "succeeded",
    )


@pytest.mark.usefixtures("without_gitea")
@pytest.mark.essential
@pytest.mark.disruptive
def test_a_deleted_tenant_of_format_2_is_restored_with_its_saved_application(lab, monkeypatch):
    saved = (NEWER / "saved-application.json").read_text().replace("https://git.example.com", lab.gitea_url)
    host = OnGitea(lab, "fixture-values", {"tenants/odoo17/values.yaml": "settings: {v: 2}\n"})
    host.git(
        "fast-import",
        "--quiet",
        text=commit_text({"main/tenants/odoo17/values.yaml.json": saved}, "gitops-lifecycle/application"),
    )
    for variable, value in host.login.items():
        monkeypatch.setenv(variable, value)
    tenant = Tenant(lab, store_in_kubernetes(lab, "deleted-instance"))
    ok("tower_instance", code=tenant.name, reuse_data=True, chart_revision="main")
    assert (tenant.settings(), tenant.live()["metadata"]["labels"]["team"]) == ({"v": 2}, "erp")
    tenant.delete()
