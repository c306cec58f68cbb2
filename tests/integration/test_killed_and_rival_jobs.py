"""Jobs that are killed, paused or raced, and servers that falter in the middle of a wait."""

import base64
import itertools
import json
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from ..driver import Job, ok, run
from ..lab import accounts
from ..lab.http_relay import LOSE_REPLY, LOSE_REQUEST, Answer
from ..lab.processes import eventually
from .subjects import CASCADE, App, Progress, Tenant, is_terminating, uid

# Few tests may use it: on two cores, many holders that renew this often would starve each other.
SHORT_LEASE = {"lease_ttl": 15}
VALUES = {"settings": {"version": 2}}


def killed_at(relay, subject, params, number, fault):
    """Run a job that dies at its nth write, and return whether it got that far. Renewals are not counted."""
    lab, counter, seen = subject.lab, itertools.count(1), set()
    argocd, gitea = relay(lab.argocd_url), relay(lab.gitea_url)
    urls = {"argocd_url": argocd.url, **({"gitea_url": gitea.url} if isinstance(subject, Tenant) else {})}
    doomed = []

    def before(request):
        if request.writes and "tower-operations" in request.path:
            operation = json.loads(base64.b64decode(json.loads(request.body)["content"]))["operation"]
            if (state := (operation["status"], operation["forcing"])) in seen:
                return None
            seen.add(state)
        if not request.writes or next(counter) != number:
            return None
        doomed.append(request)
        if fault == LOSE_REQUEST:
            job.kill()
        return fault

    argocd.before = gitea.before = before
    argocd.after = gitea.after = lambda request: job.kill() if request in doomed else None
    job = Job(subject.module, **params, **urls)
    result = job.result()
    assert result is None or not result.get("failed"), result
    if isinstance(subject, Tenant):
        subject.age_lease()
    return result is None


def at_every_write(scenario, writes):
    """`scenario(number)` returns whether it was killed. One more than `writes` shows that there are no more."""
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(scenario, range(1, writes + 2))) == [True] * writes + [False]


@pytest.mark.parametrize("fault", [LOSE_REQUEST, LOSE_REPLY])
def test_a_killed_create_is_finished(lab, name, relay, fault):
    def scenario(number):
        tenant = Tenant(lab, f"{name}-{number}")
        killed = killed_at(relay, tenant, tenant.present(values=VALUES), number, fault)
        assert tenant.create(values=VALUES)["uid"] == uid(tenant.live())
        assert tenant.is_well()
        assert "gitops.lifecycle/probe" not in tenant.live()["metadata"]["annotations"]
        assert CASCADE in tenant.live()["metadata"]["finalizers"]
        assert (tenant.settings(), len(tenant.commits()), tenant.operation()[1]) == ({"version": 2}, 1, "succeeded")
        return killed

    Tenant(lab, name).create()
    # The lease, the repository, the values, the probe, the barrier, the promotion, the record.
    at_every_write(scenario, 7)


@pytest.mark.parametrize("fault", [LOSE_REQUEST, LOSE_REPLY])
def test_a_killed_update_is_finished(lab, name, relay, fault):
    def scenario(number):
        tenant = Tenant(lab, f"{name}-{number}")
        created = tenant.create()["uid"]
        killed = killed_at(relay, tenant, tenant.present(values=VALUES, protected=True), number, fault)
        assert tenant.create(values=VALUES, protected=True)["uid"] == created
        assert "gitops.lifecycle/protected" in tenant.live()["metadata"]["annotations"]
        assert (tenant.settings(), len(tenant.commits()), tenant.operation()[1]) == ({"version": 2}, 2, "succeeded")
        return killed

    # The lease, the values, the Application, the record.
    at_every_write(scenario, 4)


@pytest.mark.parametrize("fault", [LOSE_REQUEST, LOSE_REPLY])
def test_a_killed_forced_delete_is_finished_and_the_gate_stays_shut(lab, name, relay, fault):
    def scenario(number):
        tenant = Tenant(lab, f"{name}-{number}")
        tenant.create()
        tenant.hold()
        forcing = {"force": True, "stall_timeout": 3}
        killed = killed_at(relay, tenant, tenant.absent(**forcing), number, fault)
        if (number, fault) != (1, LOSE_REQUEST):
            assert run(tenant.module, **tenant.present())["reason"] in ("delete_in_progress", "leftovers_present")
        assert uid(tenant.object("ConfigMap", "-config")) in {
            each["uid"] for each in tenant.delete(**forcing)["leftovers"]
        }
        assert (tenant.live(), tenant.repo()["archived"], tenant.operation()) == (
            None,
            True,
            ("instance-delete", "forced"),
        )
        assert tenant.record()["remains"][0]["sweepable"]
        return killed

    # The lease, the DELETE, the note of the force, the force, the archive, the record.
    at_every_write(scenario, 6)


def test_a_killed_create_of_a_plain_application_is_finished(lab, name, relay):
    def scenario(number):
        app = App(lab, f"{name}-{number}")
        killed = killed_at(relay, app, app.present(), number, LOSE_REPLY)
        app.create()
        assert app.is_well()
        assert not app.live()["metadata"].get("annotations")
        return killed

    at_every_write(scenario, 3)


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
    assert killed_at(relay, tenant, tenant.absent(force=True, repo_on_delete="delete"), 2, LOSE_REQUEST)
    old_repo = tenant.repo()["id"]
    tenant.create_fails("stalled", if_deleting="wait", stall_timeout=2, force=True)
    assert (uid(tenant.live()), is_terminating(tenant.live())) == (old, True)
    tenant.release()
    eventually(lambda: not tenant.live(), "the cascade to end")
    assert tenant.create()["uid"] != old
    assert lab.gitea.call("GET", f"/repositories/{old_repo}", allow=[404]) is None


def test_finishing_a_delete_spares_a_repository_that_is_someone_elses_by_now(lab, tenant, relay):
    tenant.create()
    assert killed_at(relay, tenant, tenant.absent(repo_on_delete="delete"), 3, LOSE_REPLY)
    lab.gitea.create_repo(tenant.repo_name, {"theirs": "precious"})
    tenant.create_fails("not_owned", if_deleting="wait")
    assert (tenant.file("theirs"), tenant.repo()["archived"]) == ("precious", False)


def test_a_wedged_branch_is_repaired(lab, tenant):
    tenant.create()
    lab.forget_branch("tower/tower-operations", f"i/{tenant.name}")
    assert tenant.name in {each["code"] for each in ok("tower_instance_info")["instances"] if each["last_operation"]}
    tenant.delete()
    assert tenant.operation() == ("instance-delete", "succeeded")


def test_a_wedged_first_commit_of_the_values_is_repaired(lab, tenant):
    mark = "[gitops.lifecycle/ledger=tower/tower-operations]"
    ok("gitea_repo", owner=lab.org, name=f"tenant-{tenant.name}", description=mark, files={"values.yaml": "{}"})
    feed = f"/repos/{tenant.repo_name}/activities/feeds"
    eventually(lambda: "commit_repo" in str(lab.gitea.call("GET", feed)), "Gitea's queue to deal with the push")
    lab.forget_branch(tenant.repo_name, "main")
    assert tenant.repo()["empty"]
    tenant.create(values=VALUES)
    assert tenant.settings() == VALUES["settings"]


def test_a_holder_that_lost_its_lease_stops_before_its_delete(lab, tenant, relay):
    tenant.create()
    argocd, gitea = relay(lab.argocd_url), relay(lab.gitea_url)
    gitea.after = lambda request: request.writes and job.send_signal(signal.SIGSTOP)
    job = Job(tenant.module, **tenant.absent(force=True, argocd_url=argocd.url, gitea_url=gitea.url, **SHORT_LEASE))
    try:
        eventually(lambda: tenant.operation() == ("instance-delete", "running"), "the lease")
        successor = tenant.create(if_deleting="wait")["uid"]
    finally:
        gitea.after = lambda request: None
        job.send_signal(signal.SIGCONT)
    assert job.result()["reason"] == "lease_lost"
    assert argocd.writes == []
    assert (uid(tenant.live()), tenant.is_well(), tenant.repo()["archived"]) == (successor, True, False)


def test_a_second_delete_joins_the_first_and_stays_on_its_uid(lab, tenant, later, relay):
    old = tenant.create()["uid"]
    tenant.hold()
    first = later(tenant.delete)
    tenant.await_held()
    gitea, progress, replaced = relay(lab.gitea_url), Progress(), threading.Event()
    second = later(tenant.delete, force=True, gitea_url=gitea.url, report=progress)
    progress.shows("waiting for instance-delete")
    gitea.before = lambda request: replaced.wait(50) and None
    tenant.release()
    assert first.result()["changed"]
    successor = tenant.create()["uid"]
    replaced.set()
    assert (second.result()["uid"], second.result()["changed"]) == (old, False)
    assert not tenant.delete(uid=old, force=True, stall_timeout=0)["changed"]
    assert (uid(tenant.live()), tenant.is_well(), tenant.repo()["archived"]) == (successor, True, False)


def test_rival_creates_make_one_instance(tenant, later):
    results = [each.result() for each in [later(run, tenant.module, **tenant.present()) for _ in range(4)]]
    assert {each.get("reason") for each in results} <= {None, "operation_in_progress"}
    assert {each["uid"] for each in results if not each.get("failed")} == {uid(tenant.live())}
    assert sum(each["changed"] for each in results) == 1
    assert len(tenant.commits()) == 1


def test_a_live_holder_keeps_its_lease_past_the_ttl(tenant, later):
    creating = later(
        run, tenant.module, **tenant.present(values={"podAnnotations": {"lab.example/unready": "1"}}, **SHORT_LEASE)
    )
    eventually(lambda: tenant.object("Deployment") and tenant.record()["sequence"] > 4, "some renewals")
    assert "instance-create" in tenant.delete_fails("operation_in_progress")["msg"]
    tenant.delete_by_another_tool()
    assert creating.result()["reason"] == "conflict"


def test_a_wait_outlasts_cut_streams_and_overload(lab, tenant, relay, later):
    tenant.create()
    tenant.hold()
    argocd, gitea = relay(lab.argocd_url), relay(lab.gitea_url)
    deleting = later(tenant.delete, argocd_url=argocd.url, gitea_url=gitea.url, **SHORT_LEASE)
    tenant.await_held()
    faults = {argocd: [Answer(502), Answer(429), LOSE_REQUEST, Answer(404)], gitea: [Answer(502), Answer(429)]}
    for each, queue in faults.items():
        each.before = lambda request, queue=queue: queue.pop() if queue else None
    argocd.cut_streams()
    eventually(lambda: not any(faults.values()), "the faults to be met")
    assert not deleting.done()
    tenant.release()
    assert deleting.result()["leftovers"] == []
    assert (tenant.live(), tenant.operation()) == (None, ("instance-delete", "succeeded"))


def test_an_expired_token_is_replaced_by_one_login(lab, app, relay, later):
    app.create()
    app.hold()
    expiring, argocd = accounts.argocd_token(lab, "nobody", expiresIn=12), relay(lab.argocd_url)
    expired = time.time() + 13
    deleting = later(
        app.delete, argocd_url=argocd.url, argocd_username="admin", argocd_password=lab.secrets["argocd_password"]
    )
    app.await_held()
    first_session = argocd.requests[-1].headers["Authorization"]

    def expire(request):
        if request.headers.get("Authorization") == first_session:
            request.headers["Authorization"] = f"Bearer {expiring}"

    eventually(lambda: time.time() > expired, "the token to expire")
    argocd.before = expire
    app.release()
    assert deleting.result()["finished"]
    assert app.live() is None
    assert sum(each.path == "/api/v1/session" for each in argocd.requests) == 2


def test_a_wrong_password_is_tried_once(lab, name, relay):
    argocd = relay(lab.argocd_url)
    instances = [{"code": f"{name}-{index}"} for index in range(6)]
    result = run(
        "tower_fleet", instances=instances, argocd_url=argocd.url, argocd_username=name, argocd_password="wrong-wrong"
    )
    assert result["reason"] == "unauthorized"
    assert len(argocd.requests) == 1


@pytest.mark.disruptive
@pytest.mark.parametrize("server", ["argocd-server", "gitea"])
def test_a_wait_outlasts_a_restart(lab, tenant, later, server):
    tenant.create()
    tenant.hold()
    deleting = later(tenant.delete, **SHORT_LEASE)
    tenant.await_held()
    with lab.stopped(server):
        tenant.release()
        eventually(lambda: not tenant.live(), "the cascade to end")
        assert not deleting.done()
    assert deleting.result()["leftovers"] == []
    assert (tenant.repo()["archived"], tenant.operation()) == (True, ("instance-delete", "succeeded"))


@pytest.mark.disruptive
def test_with_gitea_down_only_plain_applications_are_deleted(lab, tenant):
    app = App(lab, f"{tenant.name}-plain")
    tenant.create()
    app.create()
    with lab.stopped("gitea"):
        tenant.delete_fails("unreachable", force=True)
        assert app.delete()["leftovers"] == []
    assert tenant.is_well()
    assert [app.live(), app.object("ConfigMap", "-config")] == [None, None]
