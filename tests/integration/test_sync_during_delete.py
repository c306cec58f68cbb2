"""A cascade misses what a sync has only just made, and so does the Application's last event."""

import time

import pytest

from lab.processes import eventually

from ..driver import run
from .habitual import in_kubernetes_only
from .monorepo import PRUNING
from .subjects import CASCADE, App, manifest

pytestmark = in_kubernetes_only


def as_child(app, *finalizers):
    metadata = {"namespace": "argocd", "finalizers": [*finalizers]}
    return manifest("Application", app.name, None, metadata, spec=app.spec(syncPolicy=PRUNING))


def test_a_witness_looks_after_a_child_that_has_synced_since_the_plan(lab, app, relay):
    child, argocd = App(lab, f"{app.name}-child"), relay(lab.argocd_url)
    app.create(objects=[as_child(child, CASCADE)])
    eventually(lambda: child.live() and child.is_well() and not child.refresh().get("operation"), "its child")

    def sync(sent):
        if sent.method == "DELETE" and f"/applications/{app.name}?" in sent.path and child.live():
            # Argo CD gives the start of a sync in whole seconds.
            time.sleep(1)
            lab.argocd.call("POST", f"/applications/{child.name}/sync", {})
            eventually(lambda: len(child.refresh()["status"]["history"]) > 1, "its sync")

    argocd.before = sync
    app.delete(argocd_url=argocd.url)

    # Only a witness is deleted under that name through the API.
    witnessed = any(each.method == "DELETE" and f"/{child.name}?" in each.path for each in argocd.requests)
    assert (witnessed, child.live(), child.object("ConfigMap")) == (True, None, None)


def bearing(owner, top, late, made):
    """Have `owner` sync a new child just before the DELETE of `top`."""

    def bear(sent):
        if sent.method == "DELETE" and f"/applications/{top.name}?" in sent.path and not born:
            born.append(True)
            time.sleep(1)
            source = owner.spec([owner.config(), made])["source"]
            owner.kube.patch("Application", owner.name, "argocd", {"spec": {"source": source}})
            eventually(lambda: late.live() and late.is_well() and not owner.refresh().get("operation"), "its child")

    born = []
    return bear


@pytest.mark.parametrize("cascades", [True, False])
def test_a_witness_looks_after_an_application_that_was_born_since_the_plan(lab, app, relay, cascades):
    child, late, argocd = App(lab, f"{app.name}-child"), App(lab, f"{app.name}-late"), relay(lab.argocd_url)
    app.create(spec=app.spec([as_child(child, CASCADE)], syncPolicy=PRUNING))
    eventually(lambda: child.live() and child.is_well() and not child.refresh().get("operation"), "its child")
    argocd.before = bearing(child, app, late, as_child(late, *[CASCADE] * cascades))

    result = run(app.module, **app.absent(argocd_url=argocd.url))

    left = [each["name"] for each in result["leftovers"]]
    assert (result.get("reason"), left) == ((None, []) if cascades else ("leftovers_present", [f"{late.name}-config"]))
    assert (late.live(), bool(late.object("ConfigMap", "-config"))) == (None, not cascades)


def test_the_first_child_of_all_is_not_taken_for_gone_with_its_objects(lab, app, relay):
    late, argocd = App(lab, f"{app.name}-late"), relay(lab.argocd_url)
    app.create()
    argocd.before = bearing(app, app, late, as_child(late))

    result = app.delete_fails("leftovers_present", argocd_url=argocd.url)

    assert [each["name"] for each in result["leftovers"]] == [late.name]
