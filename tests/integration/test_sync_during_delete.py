"""A cascade misses what a sync has only just made, and so does the Application's last event."""

import time

from lab.processes import eventually

from .habitual import in_kubernetes_only
from .monorepo import PRUNING
from .subjects import CASCADE, App, manifest

pytestmark = in_kubernetes_only


def test_a_witness_looks_after_a_child_that_has_synced_since_the_plan(lab, app, relay):
    child, argocd = App(lab, f"{app.name}-child"), relay(lab.argocd_url)
    made = manifest("Application", child.name, spec=child.spec(syncPolicy=PRUNING))
    made["metadata"].update(namespace="argocd", finalizers=[CASCADE])
    app.create(objects=[made])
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
