"""Marks objects so that Argo CD's cascade does what the plan says: keeps these, and takes those."""

from __future__ import annotations

from ...._argocd import paired_claims
from ...._argocd.client import DestinationError
from ...._argocd.handle import AppHandle, GoneError
from ...._base.errors import LifecycleError, RequestError
from ...._base.resources import Resource, named
from ...._base.task import Json
from ...._base.waiting import CONTROLLER_SECONDS, Diagnosis, Pending
from ...._decide.cascades import CascadePlan
from ...._model import tracking
from ...._model.application import CASCADE_FINALIZER, Application


def keep(root: AppHandle, cascade: CascadePlan) -> None:
    """Raise unless each is marked, and Argo CD's controller has seen that."""
    for level in cascade.walk():
        handle = root.of(level.app)
        wanted = [fate.resource for fate in level.fates if fate.needs_mark and not fate.goes]
        for each in wanted:
            try:
                is_marked = handle.patch_resource(each, tracking.keeping(each))
            except RequestError as error:
                if error.status == 403:
                    error.what = f"Argo CD's cascade would take {named(wanted)}, and we may not mark that to be kept"
                    policy = f"p, <account>, applications, update/*, {handle.app.project}/*, allow"
                    error.advice = f"Nothing was deleted. Add the policy `{policy}`."
                raise
            if not is_marked and handle.read_resource(each):
                raise LifecycleError("conflict", f"{each} changed while we marked it to be kept", advice="Run again.")
        _await_cache(handle, wanted + _keep_paired(handle, level))


def _keep_paired(own: AppHandle, level: CascadePlan) -> list[Resource]:
    """Mark the claims that would go as soon as a neighbour's StatefulSet did. Return those that were marked."""
    seen = {each.resource.key for each in level.found.objects}
    unseen = [fate.resource for fate in level.fates if not fate.goes and fate.resource.key not in seen]
    paired = [(own, fate.resource) for fate in level.fates if fate.relies_on_neighbour]
    paired += paired_claims.as_neighbours_show(own.argocd, own.app.site, [each for each in unseen if each.uid])
    marked = []
    for handle, claim in paired:
        handle.fence = own.fence
        try:
            marked += [claim] if claim.manifest and handle.patch_resource(claim, tracking.keeping(claim)) else []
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
            patch = handle.argocd.tracking.taking(fate.resource, handle.app, level.found.installation)
            try:
                if handle.patch_resource(fate.resource, patch):
                    marked.append(fate.resource)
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
