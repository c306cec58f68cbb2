"""The ways in which a delete by another tool can take a new Application with it."""

import threading

import pytest

from lab.processes import eventually

from ..driver import run
from .subjects import CASCADE, Progress, is_terminating, names, uid


@pytest.fixture(params=["app", "tenant"])
def subject(request):
    return request.getfixturevalue(request.param)


def force_by_another_tool(subject):
    subject.delete_by_another_tool(cascade="false")
    eventually(lambda: not subject.live(), "the Application to go")


@pytest.mark.essential
def test_a_create_does_not_land_on_the_dying_application(subject, later):
    old = subject.create()["uid"]
    subject.hold()
    subject.delete_by_another_tool()
    subject.await_held()
    for check in (True, False):
        refusal = subject.create_fails("delete_in_progress", check=check)
        assert refusal["msg"].startswith(f"delete of {subject.name} still in progress")
        assert f"ConfigMap/{subject.name}-config" in names(refusal["blockers"])
    subject.create_fails("stalled", if_deleting="wait", stall_timeout=2, force=True)
    assert subject.live()["metadata"]["finalizers"] == [CASCADE]

    progress = Progress()
    creating = later(subject.create, if_deleting="wait", report=progress)
    progress.shows("deleting")
    subject.release()
    assert creating.result()["uid"] == uid(subject.live()) != old
    assert subject.is_well()


def test_a_delete_between_our_read_and_our_write_is_noticed(lab, app, relay):
    app.create()
    app.hold()
    argocd = relay(lab.argocd_url)
    argocd.before = lambda request: app.delete_by_another_tool() and None if request.writes else None
    app.create_fails("conflict", labels={"new": "label"}, argocd_url=argocd.url)
    assert app.live()["metadata"]["finalizers"] == [CASCADE]


@pytest.mark.essential
def test_a_create_does_not_adopt_a_terminating_object(subject, later):
    subject.create()
    old = uid(subject.object("ConfigMap", "-config"))
    subject.hold()
    subject.delete_by_another_tool()
    subject.await_held()
    eventually(
        lambda: not subject.object("Deployment") and not subject.object("PersistentVolumeClaim", "-data"),
        "the rest to go",
    )
    force_by_another_tool(subject)
    assert names(subject.create_fails("delete_in_progress")["blockers"]) == {f"ConfigMap/{subject.name}-config"}
    assert subject.live() is None

    progress = Progress()
    creating = later(subject.create, if_deleting="wait", report=progress)
    progress.shows("waiting for an earlier delete")
    subject.release()
    assert creating.result()["inherited"] == []
    assert uid(subject.object("ConfigMap", "-config")) not in (None, old)


def test_a_list_of_one_source_passes_the_gate(app):
    spec = app.spec()
    assert app.create(spec={**spec, "source": None, "sources": [spec["source"]]}, wait_timeout=90)["gate_checked"]


def test_live_objects_are_inherited_with_a_warning(app):
    app.create()
    force_by_another_tool(app)
    created = app.create()
    assert [each["uid"] for each in created["inherited"]] == [uid(app.object("ConfigMap", "-config"))]
    assert "takes over" in created["warnings"][0]


@pytest.mark.essential
def test_a_controller_pass_that_outlives_its_application_is_waited_out(app, cluster, later):
    app.create(cluster=cluster.name)
    old = uid(app.object("ConfigMap", "-config"))
    cluster.stall(cut=False)
    app.delete_by_another_tool()
    eventually(lambda: cluster.waiting, "the controller's pass to hang")
    force_by_another_tool(app)
    # Only the old pass stays stuck, so that the create meets a cluster that answers.
    cluster.admit_newcomers()
    progress = Progress()
    creating = later(app.create, cluster=cluster.name, if_deleting="wait", report=progress)
    progress.shows("checking the destination")
    cluster.revive()
    assert creating.result()["uid"] == uid(app.live())
    app.refresh()
    assert app.live()["metadata"]["finalizers"] == [CASCADE]
    found = app.object("ConfigMap", "-config")
    assert found
    assert not is_terminating(found)
    assert (uid(found) == old) == bool(creating.result()["inherited"])


@pytest.mark.parametrize("validate", [True, False])
@pytest.mark.essential
def test_a_probe_on_a_dead_cluster_is_not_believed(app, cluster, validate):
    app.create(cluster=cluster.name)
    app.delete()
    cluster.kill()
    app.create_fails("unreachable", cluster=cluster.name, validate=validate)
    assert app.live() is None


def test_a_refused_create_removes_only_its_own_probe(lab, app, relay):
    app.create()
    app.hold()
    app.delete(force=True, stall_timeout=1)
    argocd, taken = relay(lab.argocd_url), threading.Event()

    def take_over(request):
        if "managed-resources" in request.path and not taken.is_set():
            taken.set()
            app.kube.patch(
                "Application", app.name, "argocd", {"metadata": {"annotations": {"gitops.lifecycle/probe": "rival"}}}
            )

    argocd.after = take_over
    app.create_fails("delete_in_progress", argocd_url=argocd.url)
    assert app.live()["metadata"]["annotations"] == {"gitops.lifecycle/probe": "rival"}


@pytest.mark.essential
def test_a_delete_leaves_a_successor_alone(lab, app, later, relay):
    old = app.create()["uid"]
    app.hold()
    argocd, replaced, progress = relay(lab.argocd_url), threading.Event(), Progress()
    deleting = later(
        run, app.module, **app.absent(force=True, stall_timeout=20, argocd_url=argocd.url), report=progress
    )
    progress.shows("deleting")
    app.await_held()
    argocd.before = lambda request: replaced.wait(120) and None
    app.release()
    successor = app.create(if_deleting="wait")["uid"]
    replaced.set()
    assert (deleting.result()["uid"], deleting.result()["leftovers"]) == (old, [])
    assert uid(app.live()) == successor
    assert app.is_well()
