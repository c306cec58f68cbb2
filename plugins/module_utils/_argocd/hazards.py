"""Gathers the evidence for the checks: who else needs what would go or be taken over, and who would bring it back."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import threading
import time
from collections.abc import Collection

from .._base.errors import LifecycleError, RequestError
from .._base.resources import Key, Resource, named
from .._decide import pruning, takeover
from .._decide.checks import moves, protected, shared_namespace, unapproved, unkept_data, unrendered
from .._decide.permitted import permits
from .._model.application import APPLICATION, PREVIEW, Application
from .._model.evidence import NO, YES, Cause, Evidence, known, unknown
from .._model.objects import Inventory, Managed, Upcoming
from .._model.operators import may_make_volumes
from .._model.plan import Action, Hazard, Item, Risk
from .._model.site import Site
from . import applications, clusters, projects
from .client import ArgoCD, DestinationError
from .preview import UnavailableError


def of_removals(
    argocd: ArgoCD, planned: list[tuple[Application, list[Item]]], *, deleting_first: bool = False
) -> list[Item]:
    """Add the evidence to all that one cascade or prune removes. Each Application comes with its own objects."""
    going_too = {(app.namespace, app.name) for app, _ in planned}

    def risks(app: Application, resource: Resource) -> list[Risk]:
        if resource.key[:2] == ("", "Namespace") and not resource.terminating:
            uses = namespace_uses(argocd, app.site, resource.name, going_too)
            return shared_namespace.risks(app.name, resource.name, uses)
        if resource.key[:2] == APPLICATION:
            return [_protection_of_child(argocd, app, resource)]
        return _of_hidden_volumes(argocd, app, resource)

    def approvals(app: Application, item: Item) -> list[Risk]:
        is_cascaded = item.action is Action.DELETE
        return unapproved.risks(app, item.resource, time.time(), deleting_first=deleting_first) if is_cascaded else []

    def judged(app: Application, item: Item) -> Item:
        if item.goes:
            return item.at_risk(risks(app, item.resource) + approvals(app, item))
        return item.at_risk(_if_shared(argocd, app, item.resource))

    return [item if item.has_begun else judged(app, item) for app, items in planned for item in items]


def of_hidden_data(argocd: ArgoCD, app: Application, resource: Resource, found: Inventory) -> list[Risk]:
    """For an object that a sync takes, or that lets go of claims."""
    return _of_hidden_volumes(argocd, app, resource) + of_hidden_owners(argocd, app, resource, found)


def of_hidden_owners(argocd: ArgoCD, app: Application, resource: Resource, found: Inventory) -> list[Risk]:
    return [risk for each in pruning.co_owned(resource, found) for risk in _if_shared(argocd, app, each)]


def _if_shared(argocd: ArgoCD, app: Application, resource: Resource) -> list[Risk]:
    rules = projects.rules(argocd, app.site) if len(resource.owner_references) > 1 else None
    return unkept_data.if_owner_is_hidden(resource, app.project, rules)


def _of_hidden_volumes(argocd: ArgoCD, app: Application, resource: Resource) -> list[Risk]:
    rules = projects.rules(argocd, app.site) if may_make_volumes(resource) else None
    return unkept_data.if_hidden(resource, app.project, rules)


def of_takeovers(
    argocd: ArgoCD, app: Application, found: list[Resource], unless_tracked: Hazard, heir_of: Collection[str] = ()
) -> list[Item]:
    """What the Applications in `heir_of` track is meant for this one."""

    @functools.cache
    def exists(tracker: str) -> Evidence:
        try:
            return known(bool(tracker and applications.find_tracker(argocd, tracker, app.project)))
        except RequestError as error:
            if error.status != 403:
                raise
            return unknown(Cause.FORBIDDEN, error.what)

    def other(resource: Resource) -> str:
        return "" if (tracker := argocd.tracking.tracker(resource)) == argocd.tracking.name_of(app) else tracker

    return [
        takeover.handed_over(each)
        if other(each) in heir_of
        else takeover.item(app, each, other(each), exists(other(each)), unless_tracked)
        for each in found
    ]


def of_sync(argocd: ArgoCD, upcoming: Upcoming, heir_of: Collection[str] = ()) -> list[Item]:
    found = takeover.by_update(argocd.tracking, upcoming.app, upcoming.rendered)
    return of_inheritance(argocd, upcoming.app, found, heir_of)


def of_inheritance(
    argocd: ArgoCD, app: Application, found: list[Resource], heir_of: Collection[str] = ()
) -> list[Item]:
    """A sync writes tracking marks, so it may take over what nobody tracks."""
    items = of_takeovers(argocd, app, found, Hazard.UNCLAIMED, heir_of)
    return [dataclasses.replace(item, risks=(Risk(Hazard.UNCLAIMED, NO),)) for item in items]


def of_hidden(argocd: ArgoCD, app: Application, rendered: list[Managed]) -> list[Item]:
    """What a project does not permit looks missing, even if it is there. Auto-sync takes it once that is widened."""
    missing = takeover.missing(app, rendered)
    rules = projects.rules(argocd, app.site) if missing else None
    if hidden := [each for each in missing if permits(rules, each).is_no]:
        return [unrendered.item(app.as_resource(), f"the project {app.project} does not permit {named(hidden)}")]
    return []


def of_unrendered(argocd: ArgoCD, child: Application, error: LifecycleError) -> list[Item]:
    """An account without the rights for a preview could never change a parent, so that one is only warned."""
    if isinstance(error, UnavailableError) and argocd.task.check_mode and not argocd.task.previews:
        return []
    if error.reason == "forbidden" and not isinstance(error, DestinationError):
        argocd.task.warn(f"Nothing checks what {child.name} takes over. {error}")
        return []
    detail = str(error.advice) if isinstance(error, UnavailableError) else ""
    return [unrendered.item(child.as_resource(), f"{error.what}. {detail}".rstrip(". "), error.quote)]


def of_move(argocd: ArgoCD, app: Application, new: Application) -> list[Item] | None:
    """Give None if it stays. A cluster that is no longer registered cannot be cleaned up, so it may leave that."""
    if (is_same := clusters.same(argocd, app.site, new.site)).is_yes:
        return None
    if not app.may_have_objects:
        return []
    if clusters.accepted(argocd, app.site).cause is Cause.UNREGISTERED:
        argocd.task.warn(moves.left_behind(app))
        return []
    return [Item(app.as_resource(), Action.OVERWRITE, YES, (moves.risk(app, new, is_same),))]


class Arrivals:
    """The objects that the Applications of one change bring. No mark shows yet that two of them want the same."""

    def __init__(self, argocd: ArgoCD) -> None:
        self._argocd, self._lock = argocd, threading.Lock()
        self._wanted: dict[Key, list[Application]] = {}

    def add(self, app: Application, rendered: list[Managed]) -> list[Item]:
        argocd, rivals = self._argocd, list[tuple[Key, Application]]()
        with self._lock:
            for key in takeover.arriving(argocd.tracking, rendered):
                rivals += [(key, other) for other in self._wanted.setdefault(key, []) if other.key != app.key]
                self._wanted[key].append(app)
        return [
            takeover.contested(key, app, other, is_same)
            for key, other in rivals
            if not (is_same := clusters.same(argocd, app.site, other.site, both_in_use=True)).is_no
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


def child(argocd: ArgoCD, parent: Application, resource: Resource) -> Application | None:
    """Read it afresh. One that we may not see is known only as its parent's cache has it."""
    cached = Application(resource.manifest) if resource.manifest else None
    with contextlib.suppress(RequestError):
        found = applications.find(argocd, resource.name, resource.namespace, (cached or parent).project)
        if found and resource.uid in ("", found.uid):
            return found
    return cached


def _protection_of_child(argocd: ArgoCD, parent: Application, resource: Resource) -> Risk:
    if found := child(argocd, parent, resource):
        return Risk(Hazard.PROTECTED, protected.is_marked(found.as_resource()))
    doubt = unknown(Cause.FORBIDDEN, f"this account may not see {resource}, which may be protected")
    return Risk(Hazard.PROTECTED, NO if argocd.can("get", "applications", f"*/{resource.name}") else doubt)
