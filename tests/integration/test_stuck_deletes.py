"""Without force a stuck delete says why. With force it ends, and says truly what is left."""

import itertools
import json

import pytest

from lab.api import HOLD
from lab.processes import eventually

from ..driver import ok
from ..support.http_relay import LOSE_REPLY, Answer
from .situations import require_pre_delete_hooks
from .subjects import NAMESPACE, Progress, hook, is_terminating, manifest, names, uid, workload

pytestmark = pytest.mark.usefixtures("in_kubernetes")
PROTECTION = "kubernetes.io/pvc-protection"
FORCE = {"force": True, "stall_timeout": 2}


@pytest.mark.essential
def test_a_foreign_finalizer_goes_only_by_name(app):
    app.create(objects=[app.config(), app.config("-free")])
    app.hold()
    app.hold(finalizer="lab.example/other")
    stall = app.delete_fails("stalled", stall_timeout=2, remove_finalizers=[HOLD])
    assert [each["finalizers"] for each in stall["blockers"]] == [[HOLD, "lab.example/other"]]
    assert f"remove_finalizers: [{HOLD}, lab.example/other]" in stall["msg"]

    forced = app.delete(**FORCE, remove_finalizers=[HOLD])
    held = app.object("ConfigMap", "-config")
    assert held["metadata"]["finalizers"] == ["lab.example/other"]
    assert (forced["forced"], [each["uid"] for each in forced["leftovers"]]) == (True, [uid(held)])
    assert [app.live(), app.object("ConfigMap", "-free")] == [None, None]


@pytest.mark.parametrize("retry", ["at once", "after the cascade"])
def test_a_lost_reply_to_a_finalizers_removal_does_not_end_the_cascade(lab, app, relay, retry):
    app.create(objects=[app.config(), app.config("-first", {"argocd.argoproj.io/sync-wave": "1"})])
    app.hold(suffix="-first")
    argocd, faults = relay(lab.argocd_url), [LOSE_REPLY]

    def before(request):
        if not faults and retry == "after the cascade":
            app.see_the_cascade_end()
        return faults.pop() if faults and b"/metadata/finalizers/" in request.body else None

    argocd.before = before
    result = app.delete(**FORCE, remove_finalizers=[HOLD], argocd_url=argocd.url)
    assert (faults, result["forced"], result["leftovers"]) == ([], True, [])
    assert [app.object("ConfigMap", "-first"), app.object("ConfigMap", "-config")] == [None, None]


def test_a_freed_cascade_gets_the_whole_stall_timeout_although_the_delete_had_stalled(app, later):
    app.create(objects=[app.config(), app.config("-first", {"argocd.argoproj.io/sync-wave": "1"})])
    app.hold(suffix="-first")
    app.hold(finalizer="lab.example/slow")
    deleting = later(app.delete, force=True, already_stalled=True, remove_finalizers=[HOLD])
    app.await_held()
    with pytest.raises(TimeoutError):
        deleting.exception(timeout=15)
    app.release(finalizer="lab.example/slow")
    assert (deleting.result()["leftovers"], app.object("ConfigMap", "-config")) == ([], None)


def test_a_cascade_that_ends_while_it_is_examined_is_not_forced(lab, app, relay):
    app.create()
    app.hold()
    app.delete(wait=False)
    app.await_held()
    argocd, trees = relay(lab.argocd_url), itertools.count(1)

    def end_it(request):
        # The first is the delete's own survey, the second the wait's look, the third the diagnosis.
        if "/resource-tree" in request.path and next(trees) == 3:
            app.release()
            app.see_the_cascade_end()

    argocd.before = end_it
    deleted = app.delete(force=True, stall_timeout=0, argocd_url=argocd.url)
    assert (deleted["forced"], deleted["leftovers"], app.live()) == (False, [], None)


def test_a_named_finalizer_is_removed_although_a_rival_moves_it(lab, app, relay):
    app.create()
    app.hold(finalizer="lab.example/rival")
    app.hold()
    argocd = relay(lab.argocd_url)
    argocd.before = lambda request: app.release(finalizer="lab.example/rival") if "patchType" in request.path else None
    forced = app.delete(**FORCE, remove_finalizers=[HOLD], argocd_url=argocd.url)
    assert sum("patchType" in each for each in argocd.writes) == 2
    assert (forced["forced"], forced["leftovers"], app.object("ConfigMap", "-config")) == (True, [], None)


@pytest.mark.parametrize("named", [[], [PROTECTION]])
def test_a_claim_held_by_a_pod_on_a_dead_node(tenant, named):
    tenant.create(values={"podAnnotations": {"lab.example/dead-node": "true"}})
    stall = tenant.delete_fails("stalled", stall_timeout=4)
    assert {"Pod", "PersistentVolumeClaim"} <= {each["kind"] for each in stall["blockers"]}
    assert "node" in stall["msg"]
    forced = tenant.delete(**FORCE, remove_finalizers=named)
    claim = tenant.object("PersistentVolumeClaim", "-data")
    assert bool(claim) == (not named)
    assert bool(claim) == (f"PersistentVolumeClaim/{tenant.name}-data" in names(forced["leftovers"]))
    assert "Pod" in {each["kind"] for each in forced["leftovers"]}


@pytest.mark.parametrize("fault", ["kill", "stall", "revoke"])
def test_a_cluster_that_cannot_be_used(app, cluster, fault):
    app.create(cluster=cluster.name)
    getattr(cluster, fault)()
    stall = app.delete_fails("stalled", stall_timeout=2)
    assert "force: true" in stall["msg"]
    assert names(stall["blockers"]) == {f"ConfigMap/{app.name}-config"}
    forced = app.delete(**FORCE)
    assert names(forced["leftovers"]) == {f"ConfigMap/{app.name}-config"}
    assert app.live() is None
    assert app.object("ConfigMap", "-config")


def test_a_cluster_that_comes_back_is_nudged(lab, app, cluster, later, relay):
    app.create(cluster=cluster.url)
    cluster.kill()
    argocd = relay(lab.argocd_url)
    deleting = later(app.delete, argocd_url=argocd.url)
    eventually(lambda: any("refresh=normal" in each.path for each in argocd.requests), "a nudge")
    cluster.revive()
    assert (deleting.result()["forced"], deleting.result()["leftovers"]) == (False, [])
    assert app.object("ConfigMap", "-config") is None


@pytest.mark.essential
def test_a_cluster_that_is_unregistered_during_the_delete(app, cluster, later):
    app.create(cluster=cluster.name, objects=[app.config(), app.config("-held", {"argocd.argoproj.io/sync-wave": "1"})])
    app.hold(suffix="-held")
    deleting = later(app.delete_fails, "leftovers_present")
    app.await_held(suffix="-held")
    cluster.unregister()
    app.kube.patch("Application", app.name, "argocd", {"metadata": {"labels": {"poked": "yes"}}}, allow=[404])
    assert names(deleting.result()["leftovers"]) == {f"ConfigMap/{app.name}-config", f"ConfigMap/{app.name}-held"}
    assert app.object("ConfigMap", "-config")


def test_a_cluster_that_is_unregistered_between_two_reads(lab, app, cluster, relay):
    app.create(cluster=cluster.name)
    argocd = relay(lab.argocd_url)

    def unregister(request):
        if "/resource-tree" in request.path and cluster.is_registered():
            cluster.unregister()
            eventually(lambda: "InvalidSpecError" in str(app.refresh()), "the loss")

    argocd.before = unregister
    refusal = app.delete_fails("leftovers_present", argocd_url=argocd.url)
    assert names(refusal["leftovers"]) == {f"ConfigMap/{app.name}-config"}
    assert app.object("ConfigMap", "-config")


@pytest.mark.essential
def test_a_project_that_forbids_the_destination_is_no_clean_delete(app):
    project = {"sourceRepos": ["*"], "destinations": [{"server": "*", "namespace": "*"}]}
    ok("argocd_project", name=app.name, spec=project)
    app.create(spec=app.spec(project=app.name))
    app.kube.patch(
        "AppProject", app.name, "argocd", {"spec": {"destinations": [{"server": "*", "namespace": "other"}]}}
    )
    eventually(
        lambda: "InvalidSpecError" in str(app.refresh()),
        "the refusal",
    )
    app.delete_fails("leftovers_present", check=True)
    assert names(app.delete_fails("leftovers_present")["leftovers"]) == {f"ConfigMap/{app.name}-config"}
    assert app.object("ConfigMap", "-config")


@pytest.mark.essential
def test_a_deleted_project(app):
    ok(
        "argocd_project",
        name=app.name,
        spec={"sourceRepos": ["*"], "destinations": [{"server": "*", "namespace": "*"}]},
    )
    app.create(spec=app.spec(project=app.name))
    app.kube.delete("AppProject", app.name, "argocd")
    eventually(lambda: not app.lab.argocd.call("GET", f"/applications/{app.name}", allow=[400]), "Argo CD to notice")
    assert "force: true" in app.delete_fails("stalled", stall_timeout=2)["msg"]
    forced = app.delete(**FORCE)
    assert (forced["forced"], names(forced["leftovers"])) == (True, {f"ConfigMap/{app.name}-config"})
    assert app.live() is None
    assert app.object("ConfigMap", "-config")


@pytest.mark.parametrize("sync", ["running", "retrying"])
@pytest.mark.essential
def test_a_sync_is_ended_first(app, sync):
    obstacle = (
        hook(app.name, "PostSync")
        if sync == "running"
        else manifest("Service", app.name, spec={"ports": [{"port": 0}]})
    )
    spec = app.spec([app.config(), obstacle])
    spec["syncPolicy"]["retry"] = {"limit": -1, "backoff": {"duration": "1s", "factor": 1}}
    app.create(spec=spec, wait=False)
    eventually(lambda: app.object("ConfigMap", "-config") and app.live().get("operation"), "the sync to hang")
    deleted = app.delete()
    assert (deleted["forced"], deleted["leftovers"]) == (False, [])
    assert [app.live(), app.object("ConfigMap", "-config"), app.object("Job")] == [None] * 3


def test_argo_cd_losing_its_race_with_a_busy_sync_does_not_end_the_delete(lab, app, relay):
    app.create(objects=[app.config(), hook(app.name, "PostSync")], wait=False)
    eventually(lambda: app.object("Job"), "the sync to hang")
    said = "Failed to terminate app. Too many conflicts"
    argocd, faults = relay(lab.argocd_url), [Answer(500, json.dumps({"code": 13, "error": said}).encode())]
    argocd.before = lambda request: faults.pop() if faults and "/operation" in request.path else None
    assert (app.delete(argocd_url=argocd.url)["leftovers"], faults, app.live()) == ([], [], None)


def test_an_application_that_goes_while_its_sync_is_ended(lab, app, relay):
    app.create(objects=[app.config(), hook(app.name, "PostSync")], wait=False)
    eventually(lambda: app.object("Job"), "the sync to hang")
    argocd, path = relay(lab.argocd_url), f"/applications/{app.name}/operation"

    def overtake(request):
        if path in request.path:
            app.delete_by_another_tool()
            eventually(
                lambda: lab.argocd.call("DELETE", path, allow=[400, 403, 404]) is None and not app.live(), "its end"
            )

    argocd.before = overtake
    assert app.delete(argocd_url=argocd.url)["leftovers"] == []
    assert [app.live(), app.object("ConfigMap", "-config")] == [None, None]


@pytest.mark.parametrize("phase", ["PreDelete", "PostDelete"])
@pytest.mark.essential
def test_a_hook_that_never_ends_is_cut_short_only_by_name(lab, app, phase):
    if phase == "PreDelete":
        require_pre_delete_hooks(lab)
    finalizer = f"{phase.removesuffix('Delete').lower()}-delete-finalizer.argocd.argoproj.io"
    app.create(objects=[app.config(), hook(app.name, phase)])
    eventually(lambda: finalizer in app.live()["metadata"]["finalizers"], "the hook's finalizer")
    if phase == "PreDelete":
        # Now and then Argo CD lets go of a hook that it has made but does not see yet. So this one is there before.
        tracking = {"argocd.argoproj.io/tracking-id": f"{app.name}:batch/Job:{NAMESPACE}/{app.name}"}
        job = hook(app.name, phase)
        annotations = {**job["metadata"]["annotations"], **tracking}
        app.kube.create("Job", app.name, NAMESPACE, {"annotations": annotations}, spec=job["spec"])
        eventually(lambda: "Job" in str(lab.argocd.call("GET", f"/applications/{app.name}/resource-tree")), "the hook")
    stall = app.delete_fails("stalled", force=True, stall_timeout=6)
    assert finalizer in stall["msg"]
    assert f"Job/{app.name}" in names(stall["blockers"])
    assert not is_terminating(app.object("Job"))
    forced = app.delete(**FORCE, remove_finalizers=[finalizer])
    assert [app.live(), app.object("ConfigMap", "-config")] == [None, None]
    assert bool(app.object("Job")) == (f"Job/{app.name}" in names(forced["leftovers"]))


def test_a_hook_that_outlives_its_application_holds_the_next_run_too(app, later):
    finalizer = "post-delete-finalizer.argocd.argoproj.io"
    old = app.create(objects=[app.config(), hook(app.name, "PostDelete")])["uid"]
    eventually(lambda: finalizer in app.live()["metadata"]["finalizers"], "the hook's finalizer")
    deleting = later(app.delete_fails, "stalled", stall_timeout=15)
    eventually(lambda: app.object("Job"), "the hook")
    if uid(app.live()) == old:
        # Argo CD 3.4 does this by itself, now and then.
        app.kube.patch("Application", app.name, "argocd", {"metadata": {"finalizers": None}}, allow=[404])
    for stall in (deleting.result(), app.delete_fails("stalled", **FORCE, uid=old)):
        assert names(stall["blockers"]) == {f"Job/{app.name}"}
    assert f"Job/{app.name}" in names(app.delete(**FORCE, remove_finalizers=[finalizer])["leftovers"])
    assert app.live() is None


def test_a_hook_that_ends_is_no_obstacle(app):
    app.create(objects=[app.config(), hook(app.name, "PostDelete", {"lab.example/completes": "true"})])
    eventually(lambda: len(app.live()["metadata"]["finalizers"]) > 1, "the hook's finalizer")
    deleted = app.delete()
    assert (deleted["forced"], deleted["leftovers"], app.live()) == (False, [], None)


def test_a_hook_does_not_hold_the_force_on_a_dead_cluster(app, cluster):
    app.create(objects=[app.config(), hook(app.name, "PostDelete")], cluster=cluster.name)
    eventually(lambda: len(app.live()["metadata"]["finalizers"]) > 1, "the hook's finalizer")
    cluster.kill()
    assert "skipped the hooks" in app.delete(**FORCE)["warnings"][0]
    assert app.live() is None


def test_the_source_repository_is_gone(lab, app):
    repo = f"{lab.org}/{app.name}"
    lab.gitea.create_repo(repo, {"a.json": json.dumps(app.config()), "b.json": json.dumps(app.config("-free"))})
    app.create(spec=app.spec(source={"repoURL": f"{lab.gitea_url}/{repo}.git", "path": "."}))
    lab.gitea.call("DELETE", f"/repos/{repo}")
    app.refresh("hard")
    app.hold()
    assert names(app.delete_fails("stalled", stall_timeout=2)["blockers"]) == {f"ConfigMap/{app.name}-config"}
    assert names(app.delete(**FORCE)["leftovers"]) == {f"ConfigMap/{app.name}-config"}
    assert [app.live(), app.object("ConfigMap", "-free")] == [None, None]


@pytest.mark.essential
def test_force_never_overrides_a_confirmation(lab, app):
    app.create(objects=[app.config(annotations={"argocd.argoproj.io/sync-options": "Delete=confirm"})])
    for params in ({"check": True}, {}, FORCE):
        assert names(app.delete_fails("awaiting_approval", **params)["blockers"]) == {f"ConfigMap/{app.name}-config"}
    assert not is_terminating(app.object("ConfigMap", "-config"))
    approval = {"argocd.argoproj.io/deletion-approved": "2099-01-01T00:00:00Z"}
    app.kube.patch("Application", app.name, "argocd", {"metadata": {"annotations": approval}})
    app.delete()
    assert app.object("ConfigMap", "-config") is None


def test_progress_keeps_a_slow_delete_from_stalling(app, later):
    suffixes = [f"-{index}" for index in range(4)]
    app.create(objects=[*map(app.config, suffixes), workload(app.name)])
    for suffix in suffixes:
        app.hold(suffix=suffix)
    progress = Progress()
    deleting = later(app.delete, stall_timeout=15, force=True, report=progress)
    for left, suffix in zip((4, 3, 2, 1), suffixes):
        progress.shows(f"waiting for {left} object")
        with pytest.raises(TimeoutError):
            deleting.exception(timeout=4.5)
        app.release(suffix=suffix)
    assert not deleting.result()["forced"]
    assert app.kube.list("Pod", NAMESPACE, labelSelector=f"app={app.name}") == []
