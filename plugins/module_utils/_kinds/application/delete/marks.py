"""Marks objects so that Argo CD's cascade does what the plan says: keeps these, and takes those."""

from __future__ import annotations

import contextlib

from ...._argocd import paired_claims
from ...._argocd.client import DestinationError, GoneError
from ...._argocd.handle import AppHandle
from ...._argocd.owned_objects import inventory
from ...._base.errors import LifecycleError, RequestError
from ...._base.resources import Resource, named
from ...._base.task import Json
from ...._base.waiting import CONTROLLER_SECONDS, Diagnosis, Pending
from ...._decide import fates
from ...._decide.cascades import CascadePlan
from ...._decide.checks import protected
from ...._model import tracking
from ...._model.application import CASCADE_FINALIZER, Application
from ...._model.claims import note_of, noted_on
from ...._model.objects import Inventory, Outliving, Owned
from ...._model.plan import is_secret
from ...._model.tracking import HELM_POLICY


def keep(root: AppHandle, cascade: CascadePlan) -> None:
    """Raise unless each is marked that would go otherwise, and Argo CD's controller has seen that."""
    for level in cascade.walk():
        handle, orphans = root.of(level.app), any(fate.orphans for fate in level.fates)
        needed = [
            fate for fate in level.fates if (fate.needs_mark and not fate.goes) or (fate.needs_tracking and orphans)
        ]
        wanted = _read(handle, [fate.resource for fate in needed])
        unrendered = {fate.resource.key for fate in needed if fate.owned.is_claim or fate.needs_tracking}
        marked = []
        for each in wanted:
            retaining = handle.argocd.tracking.retaining(each, handle.app, level.found.installation)
            marked += _require_mark(handle, each, retaining if each.key in unrendered else tracking.keeping(each))
        _await_cache(handle, marked + _keep_paired(handle, level))
        claims = [fate.resource for fate in level.fates if fate.needs_tracking and not orphans]
        _track(handle, claims, level.found.installation)
        if not level.app.terminating:
            kept = [fate.owned for fate in level.fates if not (fate.goes or fate.owned.kept_by)]
            _note(handle, kept, level.found.borrowed)


def retain(handle: AppHandle, outliving: Outliving) -> None:
    """Mark claims whose StatefulSet is about to be pruned. Under label tracking, auto-sync would prune them next."""
    claims, unmounted = outliving.stranded, outliving.unmounted
    found = inventory(handle) if claims or unmounted else Inventory()
    _note(handle, found.objects, unmounted)
    tracked, installation = handle.argocd.tracking, found.installation
    exposed = [each for each in claims if tracked.tracker(each) == tracked.name_of(handle.app)]
    marked = []
    for each in exposed:
        marked += _require_mark(handle, each, tracked.retaining(each, handle.app, installation))
    _await_cache(handle, marked)
    _track(handle, [each for each in claims if each not in exposed], installation)


def _note(handle: AppHandle, objects: list[Owned], claims: list[Resource]) -> None:
    """Name these on each Secret, which may have their password. Once nothing mounts them, nothing else shows them."""
    marked = []
    for each in [each.resource for each in objects if is_secret(each.resource) and each.owner.is_yes]:
        # Another mark may have changed it since the list.
        if each.manifest and {*claims} - {*noted_on(each)} and (live := handle.read_resource(each)):
            patch = tracking.marking(live, "annotations", note_of(claims + noted_on(live)))
            marked += _require_mark(handle, live, patch)
    _await_cache(handle, marked)


def _track(handle: AppHandle, claims: list[Resource], installation: str) -> None:
    """They stay in any case. The marks only let a later task see them, so no task fails for those."""
    with contextlib.suppress(DestinationError, RequestError):
        for each in [each for each in claims if each.manifest]:
            handle.patch_resource(each, handle.argocd.tracking.retaining(each, handle.app, installation))


def _mark(handle: AppHandle, resource: Resource, patch: list[Json]) -> list[Resource] | None:
    """List it if that gave it a new version, as a mark that is there already does not. None if the patch has failed."""
    if not (after := handle.patch_resource(resource, patch)):
        return None
    return [resource] if after.metadata["resourceVersion"] != resource.metadata.get("resourceVersion") else []


def _require_mark(handle: AppHandle, resource: Resource, patch: list[Json]) -> list[Resource]:
    try:
        marked = _mark(handle, resource, patch)
    except RequestError as error:
        if error.status == 403:
            error.what = f"Argo CD would take {resource}, and we may not mark that to be kept"
            policy = f"p, <account>, applications, update/*, {handle.app.project}/*, allow"
            error.advice = f"Nothing was deleted. Add the policy `{policy}`."
        raise
    if marked is None and handle.read_resource(resource):
        raise LifecycleError("conflict", f"{resource} changed while we marked it to be kept", advice="Run again.")
    return marked or []


def _read(handle: AppHandle, resources: list[Resource]) -> list[Resource]:
    """A patch must know the metadata, and the tree has none of what another object owns."""
    found = (each if each.manifest else handle.read_resource(each) for each in resources)
    return [each for each in found if each]


def _keep_paired(own: AppHandle, level: CascadePlan) -> list[Resource]:
    """Mark the claims that would go as soon as a neighbour's StatefulSet did. Return those that were marked."""
    seen = {each.resource.key for each in level.found.objects}
    unseen = [fate.resource for fate in level.fates if not fate.goes and fate.resource.key not in seen]
    paired = [(own, fate.resource) for fate in level.fates if fate.relies_on_neighbour]
    # The plan has found these in the same lists, and a refresh may wake a set.
    paired += paired_claims.as_neighbours_show(
        own.argocd, own.app.site, [each for each in unseen if each.uid], may_refresh=False
    )
    marked = []
    for handle, claim in paired:
        handle.fence = own.fence
        try:
            marked += (_mark(handle, claim, tracking.keeping(claim)) if claim.manifest else None) or []
        except GoneError:
            own.require()
        except RequestError as error:
            # Argo CD leaves these by itself, so a delete has never needed that right for them.
            if error.status != 403:
                raise
    return marked


def take(root: AppHandle, cascade: CascadePlan, *, must_reach: bool) -> list[Resource]:
    """Return those that could not be marked. They stay, and no later look would see them."""
    missed = []
    for level in cascade.walk():
        handle, marked = root.of(level.app), []
        for fate in [fate for fate in level.fates if fate.needs_mark and fate.goes]:
            try:
                if not (read := _read(handle, [fate.resource])):
                    continue
                patch = handle.argocd.tracking.taking(read[0], handle.app, level.found.installation)
                if (changed := _mark(handle, read[0], patch)) is not None:
                    marked += changed
                    continue
                if not handle.read_resource(read[0]):
                    continue
            except DestinationError:
                if must_reach:
                    raise
            except RequestError as error:
                if error.status != 403 or fate.owned.is_claim:
                    raise
            missed.append(fate.resource.because("it could not be marked for the cascade"))
        _await_cache(handle, marked)
    return missed


def block_owners(root: AppHandle, cascade: CascadePlan) -> None:
    """Else the cascade would end with the owner, and a StatefulSet that is still there would hide its claim."""
    for level in cascade.walk():
        handle = root.of(level.app)
        for each in _read(handle, fates.above_claims(level.fates)):
            if patch := tracking.blocking(each):
                handle.patch_resource(each, patch)


def release_protected(root: AppHandle, apps: list[Application]) -> None:
    """The task has consented to their delete, of which the admission guard knows nothing."""
    for app in [app for app in apps if protected.is_marked(app.as_resource()).is_yes]:
        with contextlib.suppress(GoneError, RequestError):
            root.of(app).require()
            root.of(app).release()


def hand_over(handle: AppHandle, resources: list[Resource]) -> None:
    """Keep a cascade from what another Application is about to take over."""
    marked = []
    for each in [each for each in _read(handle, resources) if each.annotations.get(HELM_POLICY) != "keep"]:
        marked += _require_mark(handle, each, tracking.keeping(each))
    _await_cache(handle, marked)


def propagate(handle: AppHandle, policy: str) -> None:
    """A DELETE only adds its policy's finalizer, and Argo CD obeys the first that it finds."""

    def with_policy(app: Application) -> Json:
        manifest = app.manifest()
        others = [name for name in app.finalizers if not name.startswith(CASCADE_FINALIZER)]
        manifest["metadata"]["finalizers"] = [f"{CASCADE_FINALIZER}/{policy}", *others]
        return manifest

    present = handle.app.propagation_policy
    try:
        if present not in (None, policy) and not handle.app.terminating:
            handle.replace(with_policy)
    except RequestError as error:
        if error.status not in (400, 403):
            raise
    if handle.app.propagation_policy not in (None, policy):
        why = "its cascade has begun" if handle.app.terminating else "its finalizer says so, and cannot be changed"
        handle.argocd.task.warn(f"{handle.app.name} is deleted in the {present}, since {why}.")


def _await_cache(handle: AppHandle, marked: list[Resource]) -> None:
    """The cascade works from the controller's cache of the cluster, as the tree does."""
    before = {each.uid: each.metadata.get("resourceVersion") for each in marked}

    def look() -> bool | Pending:
        if handle.refresh():
            nodes = handle.view("resource-tree").get("nodes") or []
            if not any(
                node.get("uid") in before and node.get("resourceVersion") == before[node["uid"]] for node in nodes
            ):
                return True
        handle.require()
        return Pending(f"waiting for Argo CD to see the marks on {named(marked)}", soon=True)

    if marked:
        name = handle.app.name
        idle = Diagnosis(marked, "Argo CD's application controller has not seen them; check that it runs")
        handle.wait(f"delete of {name}", CONTROLLER_SECONDS, lambda: idle).until(look)
