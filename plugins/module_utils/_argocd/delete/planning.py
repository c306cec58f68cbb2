"""What is checked before a delete begins, so that it takes neither too much nor too little."""

from __future__ import annotations

import contextlib
import re

from ..._base.errors import LifecycleError, RequestError
from ..._base.resources import Resource, named
from ..._lifecycle import finalizers
from ..api import applications
from ..api.application import GROUP, PROTECTED, Application
from ..api.client import ArgoCD
from ..api.tracking import Tracking, sync_option
from ..owned_objects import Holdings
from .progress import APPROVAL, approval_error, unapproved

WORKLOADS = ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "Pod")


def refuse_protected(app: Application) -> None:
    if app.annotations.get(PROTECTED) == "true":
        raise LifecycleError("protected", f"{app.name} is protected", advice="To delete it, say protected: false.")


def refuse_owned(argocd: ArgoCD, app: Application) -> None:
    """Refuse what its owner would bring back. With its cluster unregistered, it must be able to go all the same."""
    owners = [ref["name"] for ref in app.metadata.get("ownerReferences") or [] if ref.get("kind") == "ApplicationSet"]
    if owners:
        owner, advice = f"the ApplicationSet {owners[0]}", "Take it out of that set's generators, or delete the set."
    elif parent := _self_healing_parent(argocd, app):
        owner, advice = f"the Application {parent.name}", "Take it out of that parent's source, or turn selfHeal off."
    else:
        return
    if not applications.rejection(argocd, app.site):
        raise LifecycleError("not_owned", f"{app.name} belongs to {owner}, which would bring it back", advice=advice)
    argocd.task.warn(f"{app.name} belongs to {owner}, which may bring it back. {advice}")


def refuse_shared_namespace(argocd: ArgoCD, app: Application, holdings: Holdings) -> None:
    namespaces = {each.name for each in holdings.going if (each.group, each.kind) == ("", "Namespace")}
    if not namespaces:
        return
    going_too = {(each.namespace, each.name) for each in holdings.going if each.kind == "Application"}
    going_too -= {(each.namespace, each.name) for each in holdings.staying}
    for other in applications.listing(argocd, ("spec", "status.resources")):
        used = {other.site.destination.get("namespace"), *(entry.get("namespace") for entry in other.resources)}
        if (other.namespace, other.name) in {(app.namespace, app.name), *going_too} or not used & namespaces:
            continue
        if applications.same_cluster(argocd, other.site.destination, app.site.destination):
            shared = min(name for name in namespaces if name in used)
            raise LifecycleError(
                "protected",
                f"deleting {app.name} would take the Namespace {shared}, to which {other.name} deploys",
                advice="Give the Namespace the sync option Delete=false, or say delete_shared_namespace: true.",
            )


def refuse_unconfirmed(app: Application, holdings: Holdings, *, deleting_first: bool) -> None:
    """Stand in for Delete=confirm where Argo CD would not hold the delete: on old servers, and for delete_first."""
    held = set() if deleting_first else {each.key for each in unapproved(app)}
    wanted = [each for each in holdings.roots if sync_option("Delete", each, app) == "confirm" and each.key not in held]
    if wanted and APPROVAL not in app.annotations:
        raise approval_error(app, wanted)


def finalizer_hazard(holdings: Holdings, first: list[Resource]) -> str:
    """Warn of objects whose controller may go before it has cleared their finalizers. High waves go first."""
    waves = [_wave(each) for each in holdings.roots if each.kind in WORKLOADS]
    at_risk = [
        each
        for each in holdings.roots
        if waves and finalizers.foreign(each) and each not in first and _wave(each) <= max(waves)
    ]
    if not at_risk:
        return ""
    kinds = ", ".join(sorted({each.kind for each in at_risk}))
    return (
        f"Another controller's finalizers are on {named(at_risk)}, which would go with or after a workload. "
        f"If that workload is the controller, the delete gets stuck: use delete_first: [{kinds}]."
    )


def selected(resources: list[Resource], selectors: list[str]) -> list[Resource]:
    """Pick by `Kind`, `Kind.group` or `label=value,label=value`."""

    def matches(resource: Resource, selector: str) -> bool:
        if "=" in selector:
            pairs = [pair.partition("=") for pair in selector.split(",")]
            return all(resource.labels.get(key.strip()) == value.strip() for key, _, value in pairs)
        return selector.lower() in (resource.kind.lower(), f"{resource.kind}.{resource.group}".lower())

    return [each for each in resources if any(matches(each, selector) for selector in selectors)]


def _wave(resource: Resource) -> int:
    wave = resource.annotations.get("argocd.argoproj.io/sync-wave", "").strip()
    return int(wave) if re.fullmatch(r"[-+]?[0-9]+", wave) else 0


def _self_healing_parent(argocd: ArgoCD, app: Application) -> Application | None:
    if not (app.labels or app.annotations):
        return None
    namespace, _, name = Tracking(argocd).tracker(app.as_resource("")).rpartition("_")
    parent = None
    with contextlib.suppress(RequestError):
        parent = applications.find(argocd, name, namespace, app.project) if name else None
    if not parent or parent.uid == app.uid or parent.terminating or not (parent.automation or {}).get("selfHeal"):
        return None
    rendered = [Resource.from_entry(entry).key for entry in parent.resources if not entry.get("requiresPruning")]
    return parent if (GROUP, "Application", app.namespace, app.name) in rendered else None
