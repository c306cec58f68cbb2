"""Explains what a finalizer waits for, and how to get past it."""

from __future__ import annotations

from .._base.advice import Advice, by_delete
from .._base.resources import Resource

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
