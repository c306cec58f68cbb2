"""A delete takes neither too much nor too little."""

import threading

import pytest

from lab.processes import eventually

from ..driver import converges, fails, ok, run
from .subjects import CASCADE, NAMESPACE, App, is_terminating, manifest, names, stateful_set, uid, workload

OPTIONS = "argocd.argoproj.io/sync-options"
CLEANUP = "lab.example/cleanup"


def test_check_mode_lists_what_goes_and_what_stays(app):
    kept = [app.config("-false", {OPTIONS: "Delete=false"}), app.config("-keep", {"helm.sh/resource-policy": "keep"})]
    app.create(objects=[app.config(), *kept, stateful_set(app.name)])
    staying = {f"ConfigMap/{app.name}-false", f"ConfigMap/{app.name}-keep", f"PersistentVolumeClaim/data-{app.name}-0"}
    predicted = app.delete(check=True)
    assert not is_terminating(app.live())
    result = app.delete()
    assert names(predicted["retained"]) == names(result["retained"]) == staying
    assert names(predicted["deleted"]) == names(result["deleted"]) >= {f"StatefulSet/{app.name}", f"Pod/{app.name}-0"}
    assert all(uid(app.kube.get(each["kind"], each["name"], NAMESPACE)) == each["uid"] for each in result["retained"])
    assert result["leftovers"] == []


def test_without_cascade_all_stays(app):
    app.create()
    assert names(app.delete(cascade=False)["retained"]) == {f"ConfigMap/{app.name}-config"}
    assert app.live() is None
    assert app.object("ConfigMap", "-config")


def test_a_namespace_that_another_application_uses_is_not_taken(lab, app):
    app.create(objects=[manifest("Namespace", app.name)])
    guest = App(lab, f"{app.name}-guest")
    guest.create(spec=guest.spec(destination={"server": "https://kubernetes.default.svc", "namespace": app.name}))
    refusal = app.delete_fails("protected", force=True, delete_volumes=True)
    assert guest.name in refusal["msg"]
    assert "delete_shared_namespace" in refusal["msg"]
    assert not is_terminating(app.live())
    app.delete(delete_shared_namespace=True)
    assert app.kube.get("Namespace", app.name) is None


def application_set(app, generator, cluster="in-cluster", **more):
    template = {
        "metadata": {"name": f"{app.name}-{{{{suffix}}}}"},
        "spec": app.spec([app.config("-{{suffix}}")], cluster),
    }
    return {"name": app.name, "spec": {"generators": [generator], "template": template, **more}}


@pytest.mark.essential
def test_an_application_set_owns_its_applications_and_its_delete_awaits_them(lab, app, later):
    wanted = application_set(app, {"list": {"elements": [{"suffix": "a"}, {"suffix": "b"}]}})
    converges("argocd_applicationset", **wanted)
    members = [App(lab, f"{app.name}-{suffix}") for suffix in "ab"]
    eventually(lambda: all(each.is_well() for each in members), "the generated Applications")
    assert f"ApplicationSet {app.name}" in members[0].delete_fails("not_owned", force=True)["msg"]

    app.hold(suffix="-b")
    absent = {"name": app.name, "state": "absent"}
    assert names(fails("stalled", "argocd_applicationset", **absent, stall_timeout=4)["blockers"]) == {
        f"ConfigMap/{app.name}-b"
    }
    fails("delete_in_progress", "argocd_applicationset", **wanted)
    deleting = later(ok, "argocd_applicationset", **absent)
    app.release(suffix="-b")
    assert deleting.result()["leftovers"] == []
    assert [each.live() for each in members] + [app.object("ConfigMap", f"-{suffix}") for suffix in "ab"] == [None] * 4
    assert not ok("argocd_applicationset", **absent)["changed"]


def test_a_changed_application_set_keeps_what_its_policy_keeps(lab, app):
    generator, member = {"list": {"elements": [{"suffix": "a"}]}}, App(lab, f"{app.name}-a")
    ok("argocd_applicationset", **application_set(app, generator), finalizers=[CASCADE])
    eventually(member.is_well, "the generated Application")
    keeping = application_set(app, generator, syncPolicy={"applicationsSync": "create-update"})
    converges("argocd_applicationset", **keeping)
    for check in (True, False):
        deleted = ok("argocd_applicationset", name=app.name, state="absent", check=check)
        assert (names(deleted["retained"]), deleted["deleted"]) == ({f"Application/{member.name}"}, [])
    assert (lab.kube.get("ApplicationSet", app.name, "argocd"), member.is_well()) == (None, True)


def test_a_finalizer_for_an_existing_application_set_is_stored_or_refused(lab, app):
    wanted = application_set(app, {"list": {"elements": []}})
    ok("argocd_applicationset", **wanted)
    result = run("argocd_applicationset", **wanted, finalizers=[CASCADE])
    stored = lab.kube.get("ApplicationSet", app.name, "argocd")["metadata"].get("finalizers")
    expected = (None, "invalid_input") if lab.argocd_version.startswith("2.") else ([CASCADE], None)
    assert (stored, result.get("reason")) == expected


@pytest.mark.essential
def test_the_lost_cluster_case(lab, app, cluster):
    ok("argocd_applicationset", **application_set(app, {"list": {"elements": [{"suffix": "a"}]}}, cluster.url))
    member = App(lab, f"{app.name}-a")
    eventually(member.is_well, "the generated Application")
    old = uid(member.live())
    cluster.unregister()
    forced = member.delete(force=True, stall_timeout=5)
    assert names(forced["leftovers"]) == {f"ConfigMap/{app.name}-a"}
    assert f"ApplicationSet {app.name}" in forced["warnings"][0]
    # The set of 2.12 does not check that a URL is registered, and so makes a new one.
    assert uid(member.live()) != old
    assert member.live() is None or lab.argocd_version.startswith("2.")


@pytest.mark.essential
def test_an_app_of_apps(lab, app):
    cascading, leaving = App(lab, f"{app.name}-cascading"), App(lab, f"{app.name}-leaving")
    children = [
        manifest("Application", each.name, metadata={"namespace": "argocd", "finalizers": finalizers}, spec=each.spec())
        for each, finalizers in ((cascading, [CASCADE]), (leaving, []))
    ]
    del children[1]["metadata"]["finalizers"]
    app.create(objects=children)
    eventually(lambda: cascading.is_well() and leaving.is_well(), "the children")
    assert f"the Application {app.name}," in cascading.delete_fails("not_owned")["msg"]
    assert names(app.delete()["retained"]) == {f"Application/{leaving.name}"}
    assert [cascading.live(), leaving.live(), cascading.object("ConfigMap", "-config")] == [None] * 3
    assert leaving.object("ConfigMap", "-config")


@pytest.fixture
def controller(app):
    """Clears its Widget's finalizer, but only while its Deployment exists."""
    ended = threading.Event()

    def work():
        while not ended.wait(0.3):
            if is_terminating(app.object("Widget")) and not ended.wait(2):
                deployment = app.object("Deployment")
                if deployment and not is_terminating(deployment):
                    app.release("Widget", "", finalizer=CLEANUP)

    app.create(objects=[workload(app.name), manifest("Widget", app.name, metadata={"labels": {"role": "peer"}})])
    app.hold("Widget", "", finalizer=CLEANUP)
    eventually(
        lambda: CLEANUP in str(app.lab.argocd.call("GET", f"/applications/{app.name}/managed-resources")),
        "Argo CD to notice",
    )
    threading.Thread(target=work, daemon=True).start()
    yield
    ended.set()


@pytest.mark.essential
def test_the_liqo_case_is_stuck_without_delete_first(app, controller):
    assert "delete_first: [Widget]" in app.delete(check=True)["warnings"][0]
    stall = app.delete_fails("stalled", stall_timeout=5)
    assert names(stall["blockers"]) == {f"Widget/{app.name}"}
    assert app.object("Deployment") is None


@pytest.mark.parametrize("selector", ["Widget.lab.example", "role=peer"])
def test_the_liqo_case_is_clean_with_delete_first(app, controller, selector):
    deleted = app.delete(delete_first=[selector])
    assert (deleted["forced"], deleted["leftovers"], deleted.get("warnings")) == (False, [], None)
    assert [app.object("Widget"), app.object("Deployment"), app.live()] == [None] * 3


def test_objects_that_a_controller_adds_afterwards(lab, app):
    app.create()
    label = {"app.kubernetes.io/instance": app.name}
    owner = app.kube.create("ConfigMap", f"{app.name}-owner", NAMESPACE)
    owned_by = [{"apiVersion": "v1", "kind": "ConfigMap", "name": f"{app.name}-owner", "uid": uid(owner)}]
    tracking = {"argocd.argoproj.io/tracking-id": f"{app.name}:/ConfigMap:{NAMESPACE}/{app.name}-owned"}
    app.kube.create("ConfigMap", f"{app.name}-labelled", NAMESPACE, {"labels": label})
    app.kube.create(
        "ConfigMap",
        f"{app.name}-owned",
        NAMESPACE,
        {"labels": label, "annotations": tracking, "ownerReferences": owned_by},
    )
    app.refresh("hard")
    result = app.delete()
    # Argo CD tracks nothing that has an owner, and since 3.0 nothing by its label alone.
    assert app.object("ConfigMap", "-owned")
    assert bool(app.object("ConfigMap", "-labelled")) == lab.argocd_version.startswith("3.")
    assert f"ConfigMap/{app.name}-owned" not in names(result["deleted"])
    assert result["leftovers"] == []


def test_an_object_of_ours_that_a_controller_has_taken_over_is_reported(app):
    app.create(objects=[app.config(), app.config("-taken")])
    owner = app.kube.create("ConfigMap", f"{app.name}-owner", NAMESPACE)
    owned_by = [{"apiVersion": "v1", "kind": "ConfigMap", "name": f"{app.name}-owner", "uid": uid(owner)}]
    app.kube.patch("ConfigMap", f"{app.name}-taken", NAMESPACE, {"metadata": {"ownerReferences": owned_by}})
    eventually(
        lambda: "parentRefs" in str(app.lab.argocd.call("GET", f"/applications/{app.name}/resource-tree")),
        "Argo CD to notice",
    )
    (retained,) = app.delete()["retained"]
    assert retained["uid"] == uid(app.object("ConfigMap", "-taken"))
    assert f"owned by ConfigMap {app.name}-owner" in retained["why"]
