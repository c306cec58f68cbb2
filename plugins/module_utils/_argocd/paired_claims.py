"""Finds claims that Argo CD hides from their own Application.

It takes `data-x-2` for a claim of any StatefulSet `x` in that namespace. While that set exists, no cascade or prune
removes the claim, and unless the source renders it, only the set's Application shows it.
"""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Iterable, Iterator

from .._base.errors import RequestError
from .._base.resources import Resource
from .._model.application import Application
from .._model.claims import is_numbered, stem_of
from .._model.site import Site
from . import applications, clusters
from .client import ArgoCD, DestinationError, GoneError
from .handle import AppHandle


def among(argocd: ArgoCD, site: Site, resources: Iterable[Resource]) -> list[Resource]:
    """Pick those that a neighbour's StatefulSet hides."""
    shown = as_neighbours_show(argocd, site, resources, may_refresh=True)
    return [*{claim.key: claim for _, claim in shown}.values()]


def as_neighbours_show(
    argocd: ArgoCD, site: Site, resources: Iterable[Resource], *, may_refresh: bool
) -> list[tuple[AppHandle, Resource]]:
    """Give each with a neighbour that shows it. One that may be there, and cannot be read, comes without a manifest."""
    claims = [each for each in resources if is_numbered(each)]
    return [
        (neighbour, found)
        for neighbour in _neighbours(argocd, site, claims, refresh_for=claims if may_refresh else [])
        for claim in claims
        if _has_set_for(neighbour.app, claim) and (found := _read(neighbour, claim))
    ]


def named_after(handle: AppHandle, *, may_refresh: bool) -> list[Resource]:
    """Find the hidden claims of an Application that has a numbered name itself, and so gives its claims one."""
    app, argocd = handle.app, handle.argocd
    if not (stem_of(app.name) and app.sees_cluster.is_yes) or app.is_temporary:
        return []
    tracking = argocd.tracking
    namespaces = {app.site.destination.get("namespace", ""), *(each.namespace for each in app.rendered + app.extra)}
    anywhere = Resource("", "PersistentVolumeClaim", "", app.name)
    # A fleet may have that StatefulSet in each of its namespaces, and refreshing them all would take long.
    nearby = [dataclasses.replace(anywhere, namespace=each) for each in namespaces if each and may_refresh]

    def look(refresh_for: list[Resource]) -> list[Resource]:
        found = [
            _read(neighbour, claim)
            for neighbour in _neighbours(argocd, app.site, [anywhere], refresh_for)
            for claim in _claims_in_tree(neighbour)
            if claim.name.endswith(app.name)
        ]
        return [each for each in found if each and tracking.tracker(each) == tracking.name_of(app)]

    hidden = look(nearby)
    # When a neighbour's StatefulSet goes, nothing but a refresh brings the claim back into our tree.
    if may_refresh and handle.nudge():
        hidden += look([])
    return [*{each.key: each for each in hidden}.values()]


def _has_set_for(app: Application, claim: Resource) -> bool:
    """A claim without a namespace stands for one in any."""
    sets = (each for each in app.rendered + app.extra if each.kind == "StatefulSet")
    return any(claim.namespace in ("", each.namespace) and stem_of(claim.name).endswith(each.name) for each in sets)


def _neighbours(argocd: ArgoCD, site: Site, claims: list[Resource], refresh_for: list[Resource]) -> Iterator[AppHandle]:
    """Argo CD tells only its own Application of a new claim, so a neighbour lacks that until its next refresh."""
    for other in applications.listing(argocd, ("spec", "status.resources")) if claims else []:
        fits = other.name != site.name and any(_has_set_for(other, claim) for claim in claims)
        is_near = fits and not clusters.same(argocd, other.site, site, both_in_use=True).is_no
        app = applications.find(argocd, other.name, other.namespace, other.project) if is_near else None
        if app and not app.is_temporary:
            neighbour = AppHandle(argocd, app)
            if any(_has_set_for(app, claim) for claim in refresh_for):
                neighbour.nudge()
            yield neighbour


def _claims_in_tree(neighbour: AppHandle) -> list[Resource]:
    with contextlib.suppress(GoneError, DestinationError, RequestError):
        nodes = neighbour.view("resource-tree").get("nodes") or []
        return [each for each in map(Resource.from_entry, nodes) if is_numbered(each)]
    return []


def _read(neighbour: AppHandle, claim: Resource) -> Resource | None:
    why = f"Argo CD takes it for a claim of a StatefulSet of {neighbour.app.name}, and leaves it"
    try:
        found = neighbour.read_resource(claim)
    except GoneError:
        return None
    except DestinationError:
        return Resource(*claim.key, uid=claim.uid).because(why)
    return found.because(why) if found and claim.uid in ("", found.uid) else None
