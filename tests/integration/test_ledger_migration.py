"""Moving the records from Gitea to Kubernetes, while jobs go on."""

import json

import pytest

from lab.processes import eventually

from ..driver import Job, command, converges, fails, ok, playbook, plugin
from ..support import accounts
from ..support.http_relay import LOSE_REPLY
from .situations import FORCE
from .subjects import Progress, Tenant, names, uid

MIGRATE, NEW = "tower_ledger_migrate", {"ledger": "kubernetes"}


@pytest.fixture(autouse=True)
def org(lab, name, monkeypatch):
    """Argo CD's credential is for a prefix of this name."""
    monkeypatch.setenv("GITEA_ORG", chosen := f"{lab.org}-{name}")
    lab.gitea.call("POST", "/orgs", {"username": chosen, "visibility": "private"})
    return chosen


def test_all_is_moved_whole_and_goes_on_from_there(lab, tenant, relay):
    forced = Tenant(lab, f"{tenant.name}-b")
    tenant.create()
    forced.create()
    forced.hold()
    forced.delete(**FORCE)
    before, audit = ok("tower_instance_info", code=forced.name), ok("tower_instance_info")
    live = tenant.live()
    for subject in (tenant, Tenant(lab, f"{tenant.name}-new")):
        assert "ledger_migrate" in subject.create_fails("not_owned", **NEW)["msg"]

    assert converges(MIGRATE)["moved"] == [tenant.name, forced.name]
    assert ok("tower_instance_info", code=forced.name, **NEW) == before
    kubernetes = relay(lab.kubernetes_url)
    assert ok("tower_instance_info", **NEW, ledger_kubeconfig=lab.kubeconfig(kubernetes.url)) == audit
    assert [each.path.partition("?")[0] for each in kubernetes.requests] == [
        f"/api/v1/namespaces/{each}/configmaps" for each in ("argocd", "gitops-lifecycle")
    ]
    hosts = json.loads(
        command(
            "ansible-inventory", "-i", "playbooks/instances.tower.yml", "--list", env={"TOWER_LEDGER": "kubernetes"}
        )
    )
    assert hosts["instances"]["hosts"] == [tenant.name]
    assert not tenant.create(**NEW)["changed"]
    assert tenant.live()["metadata"]["annotations"] == live["metadata"]["annotations"]

    for params in (tenant.absent(), Tenant(lab, f"{tenant.name}-new").present()):
        assert "ledger: kubernetes" in fails("conflict", tenant.module, **params)["msg"]
    assert (uid(tenant.live()), Tenant(lab, f"{tenant.name}-new").repo()) == (uid(live), None)

    assert names(forced.create_fails("leftovers_present", **NEW)["leftovers"]) == {f"ConfigMap/{forced.name}-config"}
    forced.release()
    tenant.create(values={"settings": {"v": 2}}, **NEW)
    assert tenant.delete(**NEW)["uid"] == uid(live)
    tenant.create(reuse_data=True, **NEW)
    assert tenant.settings() == {"v": 2}


def test_a_record_moves_only_once_its_job_has_ended(tenant, later):
    tenant.create()
    tenant.hold()
    deleting = later(tenant.delete)
    tenant.await_held()
    assert fails("stalled", MIGRATE, stall_timeout=2)["changed"] is False
    tenant.create_fails("not_owned", **NEW)
    progress = Progress()
    moving = later(ok, MIGRATE, report=progress)
    progress.shows("waiting for the jobs")
    tenant.release()
    assert (deleting.result().get("failed"), moving.result()["moved"]) == (None, [tenant.name])
    assert ok("tower_instance_info", code=tenant.name, **NEW)["last_operation"]["status"] == "succeeded"


@pytest.mark.parametrize("write", [1, 2, 3], ids=["seal", "copy", "archive"])
def test_a_killed_migration_leaves_at_most_one_ledger_and_is_finished(lab, tenant, relay, write):
    tenant.create(wait=False)
    gitea, kubernetes, writes = relay(lab.gitea_url), relay(lab.kubernetes_url), []

    def before(request):
        writes.extend([request] if request.writes and "dryRun" not in request.path else [])
        return LOSE_REPLY if len(writes) == write else None

    gitea.before = kubernetes.before = before
    gitea.after = kubernetes.after = lambda request: job.kill() if len(writes) == write else None
    job = Job(MIGRATE, gitea_url=gitea.url, ledger_kubeconfig=lab.kubeconfig(kubernetes.url))
    assert job.result() is None
    tenant.delete_fails("conflict")
    if write == 1:
        tenant.delete_fails("not_owned", **NEW)
    playbook("ledger_migrate")
    assert not ok(MIGRATE)["changed"]
    assert len(ok("tower_instance_info", code=tenant.name, **NEW)["operations"]) == 1
    assert tenant.delete(**NEW)["changed"]


def test_a_platform_that_begins_in_kubernetes_cannot_grow_a_second_ledger(lab, tenant, org):
    reader = {"reader_username": lab.gitea_user, "reader_password": lab.secrets["gitea_token"], "project": tenant.name}
    variables = {
        f"platform_bootstrap_{name}": value for name, value in {**reader, "chart_repo": lab.chart_repo}.items()
    }
    playbook("platform_bootstrap", **variables, instance_ledger="kubernetes")
    assert "changed=0" in playbook("platform_bootstrap", **variables)
    eventually(lambda: ok("tower_preflight", project=tenant.name, **NEW)["ready"], "Argo CD to know the project")
    tenant.create_fails("conflict")
    tenant.create(project=tenant.name, **NEW)


def test_an_account_that_cannot_see_the_old_ledger_does_not_start_a_second(lab, tenant, org):
    tenant.create(wait=False)
    token = accounts.gitea_user(lab, tenant.name)
    accounts.gitea_team(lab, org, tenant.name, "admin", includes_all_repositories=False)
    (team,) = [each for each in lab.gitea.call("GET", f"/orgs/{org}/teams") if each["name"] == tenant.name]
    lab.gitea.call("PUT", f"/teams/{team['id']}/repos/{tenant.repo_name}")
    assert "ledger_migrate" in tenant.delete_fails("not_owned", gitea_token=token, adopt=True, **NEW)["msg"]
    assert tenant.config_map() is None


def test_a_moved_code_comes_back_after_a_plain_application_has_had_its_name(tenant, recorded, play):
    tenant.create(wait=False)
    tenant.delete(delete_volumes=True)
    command("ansible-playbook", play(plugin(f"modules.{MIGRATE}").EXAMPLES))
    recorded.create(forget_leftovers=True)
    tenant.create_fails("not_owned", **NEW)
    recorded.delete()
    assert not ok(MIGRATE)["changed"]
    tenant.create(reuse_data=True, **NEW)
