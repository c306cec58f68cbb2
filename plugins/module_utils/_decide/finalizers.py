"""Explains finalizers, and removes named ones without losing to, or undoing, another writer."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Callable

from .._base.advice import Advice, by_delete
from .._base.errors import LifecycleError
from .._base.resources import Resource
from .._base.task import Json
from .._model.evidence import yes
from .._model.plan import Action, CheckedPlan, Hazard, Item, Risk

MOST_TRIES = 20
VOLUME_PROTECTION = "kubernetes.io/pvc-protection"
_EXPLAINED = {
    "foregroundDeletion": "waits for the objects that it owns",
    VOLUME_PROTECTION: "a pod still uses this volume",
}


def foreign(resource: Resource) -> list[str]:
    """List the finalizers that neither Kubernetes nor Argo CD clears."""
    built_in = ("kubernetes.io", "argocd.argoproj.io", "foregroundDeletion", "orphan")
    return [name for name in resource.finalizers if not name.split("/")[0].endswith(built_in)]


def _needs_a_controller(resource: Resource) -> list[str]:
    """A load balancer's or a disk's is Kubernetes's own by name, but a cloud's controller clears it."""
    clouds = [name for name in resource.finalizers if name.split("/")[0].endswith(".kubernetes.io")]
    return foreign(resource) + clouds


def why_held(resource: Resource) -> str:
    """Say what keeps a terminating object."""
    reasons = [
        f"finalizer {name}: {_EXPLAINED.get(name, 'its controller has not removed it')}" for name in resource.finalizers
    ]
    if resource.kind == "Pod" and resource.metadata.get("deletionGracePeriodSeconds"):
        reasons.append(f"its node {resource.manifest['spec'].get('nodeName')} has not confirmed that it stopped")
    return ", ".join(reasons) or "terminating"


def advice_for(blockers: list[Resource]) -> Advice:
    steps: list[Advice] = []
    if names := sorted({name for each in blockers if each.terminating for name in _needs_a_controller(each)}):
        steps += [
            "Repair the controller behind that finalizer.",
            by_delete("If its clean-up may be skipped, delete with", force=True, remove_finalizers=names),
        ]
    if any(each.kind == "Pod" and each.terminating and not each.finalizers for each in blockers):
        steps.append("If the pod's node is dead for good, delete the Node, or the pod with a grace period of 0.")
    return tuple(steps)


def release(resource: Resource, name: str, *, needed: str = "") -> Item:
    """Plan to remove a finalizer. `needed` says why it may go only by name."""
    what = f"Force removes {name} only if remove_finalizers names it: {needed}"
    advice = by_delete("To remove it all the same, delete with", force=True, remove_finalizers=[name])
    risks = (Risk(Hazard.NEEDED_FINALIZER, yes(what), advice),) if needed else ()
    return Item(resource, Action.RELEASE, yes("it holds up the delete"), risks, name)


def named_releases(blockers: Iterable[Resource], names: Iterable[str]) -> list[Item]:
    """Plan to remove, from what is being deleted, the finalizers that the task names."""
    return [
        release(each, name, needed="it is another controller's")
        for each in blockers
        for name in names
        if each.terminating and name in each.finalizers
    ]


def remove(
    resource: Resource,
    plan: CheckedPlan,
    read: Callable[[Resource], Resource | None],
    patch: Callable[[Resource, list[Json], CheckedPlan], bool],
) -> bool:
    """Return whether it had any, and has lost them. `patch` returns False when a test in it failed."""
    names = plan.finalizers(resource)
    current: Resource | None = resource
    for tries in range(MOST_TRIES):
        # After a lost reply, the client's second try fails on what its first has removed.
        if current is None or current.uid != resource.uid:
            return tries > 0
        operations: list[Json] = []
        for index, name in reversed(list(enumerate(current.finalizers))):
            if name in names:
                path = f"/metadata/finalizers/{index}"
                operations += [{"op": "test", "path": path, "value": name}, {"op": "remove", "path": path}]
        if not operations:
            return tries > 0
        if patch(current, [{"op": "test", "path": "/metadata/uid", "value": resource.uid}, *operations], plan):
            return True
        current = read(resource)
    raise LifecycleError("conflict", f"the finalizers of {resource} changed under each of {MOST_TRIES} tries")
