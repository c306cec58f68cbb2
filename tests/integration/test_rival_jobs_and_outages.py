"""Jobs that are paused or raced, and servers that falter in the middle of a wait."""

import json
import signal
import threading
import time
from concurrent import futures

import pytest

from lab.processes import eventually

from ..driver import Job, fails, ok, run
from ..support import accounts
from ..support.http_relay import LOSE_REQUEST, Answer
from .situations import child_manifest, stateful_chart, tree_of
from .subjects import App, Progress, is_terminating, names, stateful_set, uid, workload

# Few tests may use it: on two cores, many holders that renew this often would starve each other.
SHORT_LEASE = {"lease_ttl": 15}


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


@pytest.mark.parametrize("task", ["delete", "update"])
def test_an_application_that_goes_while_argo_cd_writes_it_has_gone_like_any_other(lab, app, relay, task):
    """The server answers 403 if it is gone at its read, and passes Kubernetes's 404 on if it goes after that."""
    app.create()
    argocd = relay(lab.argocd_url)
    quote = f'error updating application: applications.argoproj.io "{app.name}" not found'

    def before(request):
        if request.method != "PUT" or f"/applications/{app.name}?" not in request.path or b"rehearsal" in request.body:
            return None
        lab.kube.delete("Application", app.name, "argocd")
        app.see_the_cascade_end()
        return Answer(404, json.dumps({"error": quote, "code": 5, "message": quote}).encode())

    argocd.before = before
    if task == "delete":
        assert names(app.delete(argocd_url=argocd.url)["deleted"]) == {f"ConfigMap/{app.name}-config"}
    else:
        spec = {**app.live()["spec"], "revisionHistoryLimit": 3}
        refusal = fails("conflict", app.module, name=app.name, spec=spec, argocd_url=argocd.url)
        assert "another job deleted" in refusal["msg"]
    assert (app.live(), app.object("ConfigMap", "-config")) == (None, None)


def test_rival_creates_make_one_instance(tenant, later):
    results = [each.result() for each in [later(run, tenant.module, **tenant.present()) for _ in range(4)]]
    assert {each.get("reason") for each in results} <= {None, "operation_in_progress"}
    assert {each["uid"] for each in results if not each.get("failed")} == {uid(tenant.live())}
    assert sum(each["changed"] for each in results) == 1
    assert len(tenant.commits()) == 1


def test_a_read_that_a_rivals_rename_has_broken_is_made_again(lab, tenant, relay):
    tenant.create()
    tenant.delete()
    gitea, rival = relay(lab.gitea_url), []

    def overtake(request):
        if f"/tenant-{tenant.name}/git/refs" in request.path and not rival:
            rival.append(tenant.create(reuse_data=True))
            return Answer(500, b'{"message": "GetRefsFiltered: no such file or directory"}')
        return None

    gitea.before = overtake
    second = tenant.create(reuse_data=True, gitea_url=gitea.url)
    assert (second["uid"], second["changed"]) == (rival[0]["uid"], False)


def test_a_live_holder_keeps_its_lease_past_the_ttl(tenant, later):
    creating = later(
        run, tenant.module, **tenant.present(values={"podAnnotations": {"lab.example/unready": "1"}}, lease_ttl=30)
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
def test_a_cascade_that_the_controller_has_yet_to_begin_is_not_forced(lab, app, later, relay):
    app.create()
    argocd = relay(lab.argocd_url)
    with lab.stopped("argocd-application-controller"):
        deleting = later(app.delete, force=True, stall_timeout=3, argocd_url=argocd.url)
        eventually(lambda: sum("/resource?" in each.path for each in argocd.requests) > 1, "two looks for a blocker")
        assert is_terminating(app.live())
    assert (deleting.result()["forced"], app.object("ConfigMap", "-config")) == (False, None)


@pytest.mark.disruptive
def test_a_rollout_that_waits_only_for_the_controller_is_no_stall(lab, app, later):
    with lab.frozen("argocd-application-controller"):
        creating = later(app.create, guard=False, stall_timeout=1)
        eventually(app.live, "the Application")
        assert [each.exception() for each in futures.wait([creating], timeout=8).done] == []
    assert (creating.result()["changed"], app.is_well()) == (True, True)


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


@pytest.mark.parametrize("kind", ["app", "tenant"])
def test_an_application_that_goes_before_its_update_is_validated_is_no_lack_of_rights(lab, relay, request, kind):
    subject, argocd = request.getfixturevalue(kind), relay(lab.argocd_url)
    subject.create()

    def delete(sent):
        if sent.method == "PUT" and subject.live():
            subject.delete()

    argocd.before = delete
    params = subject.present(**{"labels" if kind == "app" else "values": {"tier": "gold"}}, argocd_url=argocd.url)

    assert "another job deleted" in fails("conflict", subject.module, **params)["msg"]


@pytest.mark.parametrize("reading", ["resource/actions", "resource-tree"])
def test_an_application_that_goes_during_an_action_has_gone_like_any_other(lab, app, relay, reading):
    app.create(objects=[workload(app.name)])
    argocd = relay(lab.argocd_url)

    def delete(sent):
        if f"/{app.name}/{reading}?" in sent.path and app.live() and (argocd.writes or reading != "resource-tree"):
            app.delete()

    argocd.before = delete
    params = {"name": app.name, "resources": [{"kind": "Deployment", "name": app.name}], "action": "restart"}

    assert "another job deleted" in fails("conflict", "argocd_resource_action", **params, argocd_url=argocd.url)["msg"]


def test_an_application_that_goes_while_its_passwords_are_sought_has_gone_like_any_other(lab, tenant, relay):
    argocd = relay(lab.argocd_url)

    def delete(sent):
        if f"/{tenant.name}/managed-resources" in sent.path and tenant.live() and tenant.object("Secret", "-auth"):
            tenant.delete_by_another_tool(cascade="false")
            eventually(lambda: not tenant.live(), "the Application to go")

    argocd.before = delete
    refusal = tenant.create_fails("conflict", chart_repo=stateful_chart(lab), argocd_url=argocd.url)

    assert "another job deleted" in refusal["msg"]


@pytest.mark.parametrize("task", ["create", "update", "sync", "action"])
def test_an_application_that_goes_as_its_objects_are_listed_has_gone_like_any_other(lab, app, relay, task):
    objects, argocd = [workload(app.name), stateful_set(f"{app.name}-db")], relay(lab.argocd_url)
    if task != "create":
        app.create(objects=objects)

    def delete(sent):
        status = (app.live() or {}).get("status", {}) if f"/{app.name}/resource-tree" in sent.path else {}
        if status.get("history") and status["health"]["status"] == "Healthy":
            app.delete_by_another_tool(cascade="false")
            eventually(lambda: not app.live(), "the Application to go")

    argocd.before = delete
    restart = {"name": app.name, "resources": [{"kind": "Deployment", "name": app.name}], "action": "restart"}
    module, params = {
        "create": (app.module, app.present(objects)),
        "update": (app.module, app.present(objects[:1])),
        "sync": ("argocd_sync", {"name": app.name, "always": True}),
        "action": ("argocd_resource_action", restart),
    }[task]

    assert "another job deleted" in fails("conflict", module, **params, argocd_url=argocd.url)["msg"]


@pytest.mark.parametrize("task", ["its delete", "its parent's delete", "its parent's prune"])
def test_an_application_that_goes_as_its_cascade_is_planned_is_no_conflict(lab, app, relay, task):
    child, argocd = App(lab, f"{app.name}-child"), relay(lab.argocd_url)
    if task == "its delete":
        child.create()
    else:
        app.create(objects=[app.config(), child_manifest(child)])
        eventually(child.is_well, "the child")
    if "prune" in task:
        app.create(objects=[app.config()], wait=False)

    def delete(sent):
        if f"/{child.name}/resource-tree" in sent.path and child.object("ConfigMap", "-config"):
            child.delete_by_another_tool()
            eventually(lambda: not child.live(), "the Application to go")

    argocd.before = delete
    if "prune" in task:
        ok("argocd_sync", name=app.name, prune=True, argocd_url=argocd.url)
    else:
        (app if "parent" in task else child).delete(argocd_url=argocd.url)

    assert any(f"/{child.name}/resource-tree" in each.path for each in argocd.requests)
    assert (child.live(), child.object("ConfigMap", "-config")) == (None, None)


@pytest.mark.parametrize("reading", ["resource-tree", "managed-resources", "resource", "events", "logs"])
def test_a_report_goes_on_when_an_application_goes_as_it_is_read(lab, app, relay, reading):
    unready, argocd = workload(app.name), relay(lab.argocd_url)
    unready["spec"]["template"]["metadata"]["annotations"] = {"lab.example/unready": "true"}
    app.create(objects=[app.config(), unready], wait_for="synced")
    if reading not in ("events", "logs"):
        app.hold()
        app.delete(wait=False)
    eventually(lambda: app.refresh() and (is_terminating(app.live()) or "'Pod'" in tree_of(app)), "its pod")

    def remove(sent):
        if f"/{app.name}/{reading}?" in sent.path:
            app.kube.patch("Application", app.name, "argocd", {"metadata": {"finalizers": None}}, allow=[404])
            app.kube.delete("Application", app.name, "argocd")
            eventually(lambda: not app.live(), "the Application to go")
            # The server says so if its cache has lost the Application between two of its own reads.
            return Answer(403, b'{"error": "permission denied", "code": 7, "message": "permission denied"}')
        return None

    argocd.before = remove
    found = ok("argocd_application_info", name=app.name, diagnose=True, log_lines=5, argocd_url=argocd.url)

    assert ([each["name"] for each in found["applications"]], app.live()) == ([app.name], None)
