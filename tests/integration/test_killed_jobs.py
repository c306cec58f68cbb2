"""Jobs that are killed just after each of their writes, and what the next run makes of it."""

import pytest

from lab.processes import eventually

from ..driver import ok, run
from ..support.http_relay import LOSE_REPLY, LOSE_REQUEST
from .doomed_jobs import kill_at, writes_of
from .subjects import CASCADE, is_terminating, uid

VALUES = {"settings": {"version": 2}}
FORCING = {"force": True, "stall_timeout": 3}
GATE = ["probe", "probe's start", "barrier", "application"]
CREATE = ["lease", "new repository", "values", *GATE, "closed record"]
UPDATE = ["candidate", "candidate's removal", "lease", "values", "application", "closed record"]
FORCED_DELETE = ["lease", "cascade", "force's note", "force", "archive", "closed record"]


def test_the_kills_below_miss_no_write_of_an_instance(tenant, relay):
    assert writes_of(relay, tenant, tenant.present()) == CREATE
    assert writes_of(relay, tenant, tenant.present(values=VALUES, protected=True)) == UPDATE
    tenant.hold()
    assert writes_of(relay, tenant, tenant.absent(protected=False, **FORCING)) == FORCED_DELETE


def test_the_kills_below_miss_no_write_of_a_plain_application(app, relay):
    assert writes_of(relay, app, app.present()) == GATE


@pytest.mark.parametrize("write", CREATE)
def test_a_killed_create_is_finished(tenant, relay, write):
    kill_at(relay, tenant, tenant.present(values=VALUES), write, LOSE_REPLY)
    tenant.age_lease()
    assert tenant.create(values=VALUES)["uid"] == uid(tenant.live())
    assert tenant.is_well()
    assert "gitops.lifecycle/probe" not in tenant.live()["metadata"]["annotations"]
    assert CASCADE in tenant.live()["metadata"]["finalizers"]
    assert (tenant.settings(), len(tenant.commits()), tenant.operation()[1]) == ({"version": 2}, 1, "succeeded")


@pytest.mark.parametrize("write", UPDATE)
def test_a_killed_update_is_finished(tenant, relay, write):
    created = tenant.create()["uid"]
    kill_at(relay, tenant, tenant.present(values=VALUES, protected=True), write, LOSE_REPLY)
    tenant.age_lease()
    assert tenant.create(values=VALUES, protected=True)["uid"] == created
    assert "gitops.lifecycle/protected" in tenant.live()["metadata"]["annotations"]
    assert (tenant.settings(), len(tenant.commits()), tenant.operation()[1]) == ({"version": 2}, 2, "succeeded")


@pytest.mark.parametrize("write", FORCED_DELETE)
def test_a_killed_forced_delete_is_finished_and_the_gate_stays_shut(tenant, relay, write):
    def assert_shut():
        assert run(tenant.module, **tenant.present())["reason"] in ("delete_in_progress", "leftovers_present")

    tenant.create()
    tenant.hold()
    kill_at(relay, tenant, tenant.absent(**FORCING), write, LOSE_REPLY)
    assert_shut()
    tenant.age_lease()
    assert_shut()
    assert uid(tenant.object("ConfigMap", "-config")) in {each["uid"] for each in tenant.delete(**FORCING)["leftovers"]}
    assert (tenant.live(), tenant.repo()["archived"], tenant.operation()) == (None, True, ("instance-delete", "forced"))
    assert tenant.record()["remains"][0]["sweepable"]


@pytest.mark.parametrize("write", GATE)
def test_a_killed_create_of_a_plain_application_is_finished(app, relay, write):
    kill_at(relay, app, app.present(), write, LOSE_REPLY)
    app.create()
    assert app.is_well()
    assert not app.live()["metadata"].get("annotations")


def test_each_reply_may_be_lost_without_a_kill(lab, tenant, relay):
    argocd, gitea, seen = relay(lab.argocd_url), relay(lab.gitea_url), set()

    def lose_first_reply(request):
        first = request.writes and (request.path, request.body) not in seen
        seen.add((request.path, request.body))
        return LOSE_REPLY if first else None

    argocd.before = gitea.before = lose_first_reply
    urls = {"argocd_url": argocd.url, "gitea_url": gitea.url}
    tenant.create(values=VALUES, **urls)
    assert (tenant.is_well(), len(tenant.commits())) == (True, 1)
    tenant.delete(**urls)
    assert (tenant.live(), tenant.repo()["archived"], tenant.operation()) == (
        None,
        True,
        ("instance-delete", "succeeded"),
    )


def test_an_abandoned_delete_is_finished_by_a_waiting_create_but_never_by_force(lab, tenant, relay):
    old = tenant.create()["uid"]
    tenant.hold()
    kill_at(relay, tenant, tenant.absent(force=True, repo_on_delete="delete"), "cascade", LOSE_REQUEST)
    tenant.age_lease()
    old_repo = tenant.repo()["id"]
    tenant.create_fails("stalled", if_deleting="wait", stall_timeout=2, force=True)
    assert (uid(tenant.live()), is_terminating(tenant.live())) == (old, True)
    tenant.release()
    eventually(lambda: not tenant.live(), "the cascade to end")
    assert tenant.create()["uid"] != old
    assert lab.gitea.call("GET", f"/repositories/{old_repo}", allow=[404]) is None


def test_finishing_a_delete_spares_a_repository_that_is_someone_elses_by_now(lab, tenant, relay):
    tenant.create()
    kill_at(relay, tenant, tenant.absent(repo_on_delete="delete"), "repository's delete", LOSE_REPLY)
    tenant.age_lease()
    lab.gitea.create_repo(tenant.repo_name, {"theirs": "precious"})
    tenant.create_fails("not_owned", if_deleting="wait")
    assert (tenant.file("theirs"), tenant.repo()["archived"]) == ("precious", False)


@pytest.mark.essential
def test_a_wedged_branch_is_repaired(lab, tenant):
    tenant.create()
    lab.forget_branch("tower/tower-operations", f"i/{tenant.name}")
    assert tenant.name in {each["code"] for each in ok("tower_instance_info")["instances"] if each["last_operation"]}
    tenant.delete()
    assert tenant.operation() == ("instance-delete", "succeeded")


def test_a_wedged_first_commit_of_the_values_is_repaired(lab, tenant):
    mark = "[gitops.lifecycle/ledger=tower/tower-operations]"
    lab.gitea.call("POST", f"/orgs/{lab.org}/repos", {"name": f"tenant-{tenant.name}", "description": mark})
    lab.gitea.create_repo(origin := f"{tenant.repo_name}-origin", {"values.yaml": "{}"})
    lab.smuggle_branch(origin, tenant.repo_name, "main")
    assert tenant.repo()["empty"]
    tenant.create(values=VALUES)
    assert tenant.settings() == VALUES["settings"]
