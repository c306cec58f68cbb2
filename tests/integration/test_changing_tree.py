"""Argo CD shows a StatefulSet's claim only while it has that StatefulSet, which a sync may make anew."""

from lab.processes import eventually

from .habitual import in_kubernetes_only
from .monorepo import PRUNING
from .situations import claim_uid
from .subjects import NAMESPACE, stateful_set

pytestmark = in_kubernetes_only


def test_a_claim_that_leaves_the_tree_between_two_reads_is_not_lost(lab, app, relay):
    claim, argocd, hidden = f"data-{app.name}-0", relay(lab.argocd_url), []
    old, new = (app.spec([stateful_set(app.name), app.config(data={"v": each})], syncPolicy=PRUNING) for each in "12")
    app.create(spec=old)
    volume = eventually(lambda: claim_uid(app.kube, claim), "the claim")

    def is_shown():
        return app.refresh() and claim in str(lab.argocd.call("GET", f"/applications/{app.name}/resource-tree"))

    def hide(sent):
        is_deployed = app.object("ConfigMap", "-config")["data"] == {"v": "2"}
        if claim in sent.path and is_deployed and not hidden:
            hidden.append(app.kube.delete("StatefulSet", app.name, NAMESPACE))
            eventually(lambda: not is_shown(), "the claim to leave the tree")

    eventually(is_shown, "the claim to show")
    argocd.before = hide
    app.create(spec=new, argocd_url=argocd.url)

    assert (len(hidden), claim_uid(app.kube, claim)) == (1, volume)
