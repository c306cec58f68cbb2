"""What a released version has stored keeps working, and what a newer one has stored is never overwritten."""

import json

from ..driver import ROOT, ok
from .subjects import uid

FIXTURES = ROOT / "tests" / "fixtures" / "format-1"
LEDGER = "tower/tower-operations"


def fixture(lab, tenant, name):
    return (
        (FIXTURES / name).read_text().replace("odoo16", tenant.name).replace("https://git.example.com", lab.gitea_url)
    )


def store(lab, tenant, record):
    """Give the ledger a branch with this record."""
    ok("tower_instance", code=f"{tenant.name}-first", chart_repo=lab.chart_repo, wait=False)
    lab.gitea.commit(LEDGER, {f"{tenant.name}.json": record}, "create", new_branch=f"i/{tenant.name}")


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
    ok("tower_instance", code=tenant.name)
    assert tenant.live()["spec"] == created["spec"]
    assert len(tenant.commits()) == 1
    assert tenant.delete_fails("protected")
    assert tenant.delete(protected=False)["uid"] == uid(created)


def test_a_record_of_a_newer_format_is_refused(lab, tenant):
    store(lab, tenant, '{"format": 2}')
    assert "Upgrade the collection" in tenant.create_fails("conflict")["msg"]
    tenant.delete_fails("conflict", force=True, forget_leftovers=True)
    assert (tenant.record(), tenant.repo()) == ({"format": 2}, None)
    audited = {each["code"]: each["findings"] for each in ok("tower_instance_info")["instances"]}
    assert audited[tenant.name] == ["unreadable_record"]
