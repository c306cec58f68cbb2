"""Plans what a create or an update would take over: objects that it renders, and that are already there."""

from __future__ import annotations

from .._base.errors import RequestError
from .._base.resources import Resource
from .._decide.checks import Consent
from .._model.application import Application
from .._model.evidence import YES, Cause, Evidence, known, no, unknown, yes
from .._model.plan import Action, Hazard, Item, Risk
from . import applications
from .client import ArgoCD
from .handle import AppHandle
from .owned_objects import Managed, managed
from .tracking import Tracking

# Where no ledger says whose an untracked object is, it is taken over with a warning.
INHERITING = Consent(frozenset([Hazard.EARLIER_DATA, Hazard.UNCLAIMED]))


def by_create(argocd: ArgoCD, app: Application, found: list[Resource]) -> list[Item]:
    return [_item(argocd, app, each, Hazard.EARLIER_DATA) for each in found if _holds_data(each)]


def by_sync(handle: AppHandle) -> list[Item]:
    """Argo CD warns of each rendered object that another Application tracks, so most syncs need no look."""
    shares = handle.app.condition("SharedResourceWarning")
    return by_update(handle.argocd, handle.app, managed(handle)) if shares else []


def by_update(
    argocd: ArgoCD, app: Application, rendered: list[Managed], unless_tracked: Hazard = Hazard.UNCLAIMED
) -> list[Item]:
    tracking = Tracking(argocd)
    live = [each.live for each in rendered if each.target and each.live and _holds_data(each.live)]
    deployed = {each.key for each in app.rendered}

    def is_new(resource: Resource) -> bool:
        tracker = tracking.tracker(resource)
        return tracker != tracking.name_of(app) and (bool(tracker) or resource.key not in deployed)

    return [_item(argocd, app, each, unless_tracked) for each in live if is_new(each)]


def _holds_data(resource: Resource) -> bool:
    """All tenants of a chart share its CRDs, and Argo CD neither tracks nor deletes those."""
    return resource.kind != "CustomResourceDefinition"


def _item(argocd: ArgoCD, app: Application, resource: Resource, unless_tracked: Hazard) -> Item:
    tracking, resource = Tracking(argocd), resource.because("it was there before")
    tracker = tracking.tracker(resource)
    if tracker in ("", tracking.name_of(app)):
        what = f"{app.name} would take over {resource}, which is already there"
        return Item(resource, Action.TAKE_OVER, YES, (Risk(unless_tracked, yes(what)),))
    if (exists := _exists(argocd, tracker, app.project)).is_no:
        what = f"{app.name} would take over {resource}, which the Application {tracker} has left"
        return Item(resource, Action.TAKE_OVER, YES, (Risk(Hazard.UNCLAIMED, yes(what)),))
    return Item(resource, Action.TAKE_OVER, no(f"the Application {tracker} tracks it", exists.cause))


def _exists(argocd: ArgoCD, tracker: str, project: str) -> Evidence:
    try:
        return known(bool(applications.find_tracker(argocd, tracker, project)))
    except RequestError as error:
        if error.status != 403:
            raise
        return unknown(Cause.FORBIDDEN, error.what)
