"""Gathers the evidence for the checks: who else needs what would go, and who would bring it back."""

from __future__ import annotations

import contextlib
import re

from .._base.errors import RequestError
from .._base.resources import Resource, named
from .._decide import finalizers
from .._model.application import GROUP, PREVIEW, Application
from .._model.evidence import NO, Evidence, yes
from .._model.plan import Hazard, Risk
from .._model.site import Site
from . import applications, clusters
from .client import ArgoCD
from .tracking import Tracking

WORKLOADS = ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "Pod")


def comes_back(argocd: ArgoCD, app: Application) -> Risk:
    """With its cluster unregistered, an Application must be able to go all the same."""
    owners = [ref["name"] for ref in app.metadata.get("ownerReferences") or [] if ref.get("kind") == "ApplicationSet"]
    if owners:
        owner, advice = f"the ApplicationSet {owners[0]}", "Take it out of that set's generators, or delete the set."
    elif parent := _self_healing_parent(argocd, app):
        owner, advice = f"the Application {parent.name}", "Take it out of that parent's source, or turn selfHeal off."
    else:
        return Risk(Hazard.COMES_BACK, NO)
    if clusters.accepted(argocd, app.site).is_no:
        argocd.task.warn(f"{app.name} belongs to {owner}, which may bring it back. {advice}")
        return Risk(Hazard.COMES_BACK, NO)
    return Risk(Hazard.COMES_BACK, yes(f"{app.name} belongs to {owner}, which would bring it back"), advice)


def shared_namespace(argocd: ArgoCD, site: Site, resource: Resource, going_too: set[tuple[str, str]]) -> list[Risk]:
    """`going_too` has the namespace and name of each Application whose objects go in the same step."""
    if (resource.group, resource.kind) != ("", "Namespace") or resource.terminating:
        return []
    what = f"{site.name} would take the Namespace {resource.name} with it"
    return [
        Risk(Hazard.SHARED_NAMESPACE, there.saying(f"{what}, {use}. {there.detail}".strip(" .")))
        for there, use in namespace_uses(argocd, site, resource.name, going_too)
    ]


def namespace_uses(
    argocd: ArgoCD, site: Site, name: str, going_too: set[tuple[str, str]]
) -> list[tuple[Evidence, str]]:
    """List what others have in a namespace of that name, each with whether that is on this cluster."""

    def is_other(place: Site) -> bool:
        return (place.app_namespace, place.name) not in going_too

    uses = [
        (clusters.same(argocd, other.site, site, both_in_use=True), f"to which {other.name} deploys")
        for other in applications.listing(argocd, ("metadata.annotations", "spec", "status.resources"))
        if name in {other.site.destination.get("namespace"), *(one.get("namespace") for one in other.resources)}
        and PREVIEW not in other.annotations
        and is_other(other.site)
    ]
    recorded = argocd.unseen_volumes(name)
    uses += [
        (clusters.same(argocd, other, site), f"where {other.name} has left {volume}")
        for other, volume in recorded.claims
        if is_other(other)
    ]
    if not (doubt := recorded.is_complete).is_yes:
        uses.append((doubt.saying(""), f"where a tenant may have left a volume: {doubt.detail}"))
    return uses


def finalizer_warning(roots: list[Resource], first: list[Resource]) -> str:
    """Warn of objects whose controller may go before it has cleared their finalizers. High waves go first."""
    waves = [_wave(each) for each in roots if each.kind in WORKLOADS]
    at_risk = [
        each for each in roots if waves and finalizers.foreign(each) and each not in first and _wave(each) <= max(waves)
    ]
    if not at_risk:
        return ""
    kinds = ", ".join(sorted({each.kind for each in at_risk}))
    return (
        f"Another controller's finalizers are on {named(at_risk)}, which would go with or after a workload. "
        f"If that workload is the controller, the delete gets stuck: use delete_first: [{kinds}]."
    )


def _wave(resource: Resource) -> int:
    wave = resource.annotations.get("argocd.argoproj.io/sync-wave", "").strip()
    return int(wave) if re.fullmatch(r"[-+]?[0-9]+", wave) else 0


def _self_healing_parent(argocd: ArgoCD, app: Application) -> Application | None:
    if not (app.labels or app.annotations):
        return None
    parent = None
    with contextlib.suppress(RequestError):
        tracker = Tracking(argocd).tracker(app.as_resource())
        parent = applications.find_tracker(argocd, tracker, app.project) if tracker else None
    if not parent or parent.uid == app.uid or parent.terminating or not (parent.automation or {}).get("selfHeal"):
        return None
    return parent if (GROUP, "Application", app.namespace, app.name) in {each.key for each in parent.rendered} else None
