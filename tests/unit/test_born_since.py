"""Which of the Applications that went during a delete were made below it after its plan."""

import pytest
from ansible_collections.gitops.lifecycle.plugins.module_utils._decide import proof
from ansible_collections.gitops.lifecycle.plugins.module_utils._decide.cascades import CascadePlan
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.application import WITNESS
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.objects import Inventory
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.tracking import TRACKING_ID, Tracking

from .snapshots import application

TRACKING = Tracking(False, "app.kubernetes.io/instance", "argocd", "", True)
A_SET = {"group": "argoproj.io", "kind": "ApplicationSet", "namespace": "argocd", "name": "shops"}


def named(name, parent="", *, uid="", of_set="", marks=None, renders=()):
    annotations = {TRACKING_ID: f"{parent}:argoproj.io/Application:argocd/{name}" if parent else "", **(marks or {})}
    owners = [{"kind": "ApplicationSet", "name": of_set}] if of_set else []
    metadata = {"name": name, "namespace": "argocd", "uid": uid or name, "annotations": annotations}
    return application("healthy", metadata={**metadata, "ownerReferences": owners}, status={"resources": [*renders]})


PLAN = CascadePlan(named("top"), Inventory(), [], [CascadePlan(named("child", "top"), Inventory(), [])])


@pytest.mark.parametrize(
    ("gone", "born"),
    [
        ([named("child", "top"), named("top")], []),
        ([named("later", "late"), named("late", "child")], ["late", "later"]),
        ([named("child", "top", uid="made-again")], ["made-again"]),
        ([named("shop", of_set="shops"), named("child", "top", renders=[A_SET])], ["shop"]),
        ([named("shop", of_set="shops"), named("stranger", "another")], []),
        ([named("late", "child", marks={WITNESS: "uid"})], []),
        ([named("own-parent", "own-parent")], []),
    ],
)
def test_only_those_below_it_that_the_plan_lacks(gone, born):
    assert [each.uid for each in proof.born_since(PLAN, gone, TRACKING)] == born
