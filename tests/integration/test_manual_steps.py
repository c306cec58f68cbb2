"""A sync of chosen objects and a resource action, alone and under the lease."""

import pytest

from lab.kubelet import UNREADY
from lab.processes import eventually

from ..driver import converges, fails, ok, run
from ..support.http_relay import LOSE_REPLY
from .doomed_jobs import kill_at
from .situations import close_the_window, is_at_least, own_project
from .subjects import App, workload

ACTION = "argocd_resource_action"


def restarted_at(subject):
    return (
        subject.object("Deployment")["spec"]["template"]["metadata"]
        .get("annotations", {})
        .get("kubectl.kubernetes.io/restartedAt")
    )


def deployment(subject, **more):
    return {"name": subject.name, "resources": [{"kind": "Deployment", "name": subject.name}], **more}


def test_only_the_chosen_objects_are_synced_and_pruned(app):
    def only(*suffixes):
        return {"name": app.name, "resources": [{"kind": "ConfigMap", "name": app.name + each} for each in suffixes]}

    app.create(spec=app.spec([app.config("-a"), app.config("-b"), app.config("-c")], automated=False))
    assert "nearest" in fails("not_found", "argocd_sync", **only("-a", "-x"))["msg"]
    fails("invalid_input", "argocd_sync", **only())
    converges("argocd_sync", **only("-a", "-b"))
    assert [bool(app.object("ConfigMap", each)) for each in ("-a", "-b", "-c")] == [True, True, False]
    app.create(spec=app.spec([app.config("-c")], automated=False))
    ok("argocd_sync", **only("-a"), prune=True)
    assert [bool(app.object("ConfigMap", each)) for each in ("-a", "-b", "-c")] == [False, True, False]


def test_a_restart_ends_with_new_pods_and_obeys_a_freeze(lab, app):
    neighbour = App(lab, f"{app.name}-b")
    neighbour.create(objects=[workload(neighbour.name)])
    app.create(spec=app.spec([workload(app.name)], project=own_project(app)))
    assert "restart" in fails("invalid_input", ACTION, **deployment(app, action="reboot"))["msg"]
    fails("not_found", ACTION, **{**deployment(neighbour, action="restart"), "name": app.name})
    assert ok(ACTION, **deployment(app, action="restart"), check=True)["changed"]
    assert (restarted_at(app), restarted_at(neighbour)) == (None, None)
    ok(ACTION, **deployment(app, action="restart"))
    found, first = app.object("Deployment"), restarted_at(app)
    assert (found["status"]["observedGeneration"], found["status"]["replicas"], bool(first)) == (2, 1, True)
    if is_at_least(lab, 3, 4):
        converges(ACTION, **deployment(app, action="pause"))
    else:
        app.kube.patch("Deployment", app.name, "tenants", {"spec": {"paused": True}})
    assert "is suspended" in str(ok(ACTION, **deployment(app, action="restart")).get("warnings"))
    first = restarted_at(app)
    converges(ACTION, **deployment(app, action="resume"))
    if is_at_least(lab, 3, 1):
        fails("invalid_input", ACTION, **deployment(app, action="scale"), parameters={"replicas": "lots"})
    close_the_window(app)
    fails("sync_window", ACTION, **deployment(app, action="restart"))
    assert restarted_at(app) == first


@pytest.mark.parametrize("replicas", ["set", "ignored", "left out"])
def test_a_scale_that_self_heal_would_undo_is_refused(lab, app, replicas):
    if not is_at_least(lab, 3, 1):
        pytest.skip("an action takes parameters from Argo CD 3.1")
    ignoring = [{"group": "apps", "kind": "Deployment", "jsonPointers": ["/spec/replicas"]}] * (replicas == "ignored")
    objects = [workload(app.name, **({} if replicas == "left out" else {"replicas": 1}))]
    app.create(spec=app.spec(objects, ignoreDifferences=ignoring))

    result = run(ACTION, **deployment(app, action="scale"), parameters={"replicas": 2})

    app.refresh()
    expected = ("conflict", 1) if replicas == "set" else (None, 2)
    assert (result.get("reason"), app.object("Deployment")["spec"]["replicas"]) == expected


@pytest.mark.disruptive
def test_a_scale_is_allowed_where_argo_cd_itself_ignores_the_replicas(lab, app, request):
    if not is_at_least(lab, 3, 1):
        pytest.skip("an action takes parameters from Argo CD 3.1")

    def configure(rule):
        data = {"resource.customizations.ignoreDifferences.apps_Deployment": rule}
        lab.kube.patch("ConfigMap", "argocd-cm", "argocd", {"data": data})

    request.addfinalizer(lambda: configure(None))
    configure("jsonPointers: [/spec/replicas]")
    app.create(objects=[workload(app.name, replicas=1)])

    ok(ACTION, **deployment(app, action="scale"), parameters={"replicas": 2})

    app.refresh()
    assert app.object("Deployment")["spec"]["replicas"] == 2


def test_an_action_that_does_not_end_well_stalls(app):
    app.create(objects=[workload(app.name, pod_annotations={UNREADY: "true"})], wait_for="synced")
    assert fails("stalled", ACTION, **deployment(app, action="restart"), stall_timeout=3)["blockers"]


@pytest.mark.parametrize("ledger", ["gitea", "kubernetes"])
def test_on_an_instance_they_take_their_turn_and_are_logged(request, tenant, later, ledger):
    if ledger == "kubernetes":
        request.getfixturevalue("in_kubernetes")
    tenant.create()
    record = tenant.record()
    assert not ok("argocd_sync", name=tenant.name, ledger=ledger)["changed"]
    assert tenant.record() == record
    ok(ACTION, **deployment(tenant, action="restart"), ledger=ledger)
    assert tenant.operation() == ("instance-sync", "succeeded")
    assert not tenant.create()["changed"]

    first, broken = restarted_at(tenant), {"podAnnotations": {UNREADY: "true"}}
    update = later(run, tenant.module, **tenant.present(values=broken))
    eventually(lambda: tenant.operation() == ("instance-update", "running"), "the update")
    fails("operation_in_progress", ACTION, **deployment(tenant, action="restart"), ledger=ledger)
    assert restarted_at(tenant) == first
    tenant.delete_by_another_tool()
    assert update.result()["failed"]


def test_a_killed_update_is_not_covered_by_a_sync(recorded, relay):
    recorded.create()
    params = recorded.present([recorded.config(data={"v": "2"})])
    kill_at(relay, recorded, params, "application", LOSE_REPLY)
    recorded.age_lease()
    sync = {"name": recorded.name, "ledger": "kubernetes", "always": True}
    assert "cut short" in fails("operation_in_progress", "argocd_sync", **sync)["msg"]
    ok(recorded.module, **params)
    ok("argocd_sync", **sync)
    assert recorded.info()["last_operation"]["kind"] == "application-sync"
