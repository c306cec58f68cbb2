"""Finds what earlier commits have asked for, and Argo CD is about to do by itself. It refreshes nothing."""

from __future__ import annotations

import contextlib
import functools
from concurrent.futures import ThreadPoolExecutor

from ..._argocd import sets
from ..._argocd.client import ArgoCD
from ..._argocd.handle import AppHandle
from ..._argocd.owned_objects import inventory, may_have_data
from ..._base.errors import LifecycleError
from ..._base.resources import Key, Resource
from ..._base.task import Json
from ..._decide import pruning, renderings
from ..._decide.comparison import equivalent
from ..._decide.readiness import has_error, is_attempted
from ..._decide.renderings import Rendering
from ..._model.application import APPLICATION, Application
from ..._model.operators import may_hold_data
from .reach import Reach
from .visits import VISITS_AT_ONCE, Call, Listed, Visit, members_of


def overdue(argocd: ArgoCD, reach: Reach, listed: Listed) -> list[Resource]:
    """List the data that is about to go. If the commit brings some back, it must not wait for that delete."""
    apps, all_sets = listed
    owners = [key for key, each in all_sets.items() if reach.touches_set(each["spec"])]
    owners += [key for key, app in apps.items() if app.prunes and reach.sources(app.spec) and reach.touches(app)]

    def of_owner(key: Key) -> list[tuple[Resource, bool]]:
        dropped = functools.partial(_by_set if key in all_sets else _by_prune, argocd, listed, key)
        spec = all_sets[key]["spec"] if key in all_sets else apps[key].spec
        # The plan deals with an owner that does not render.
        with contextlib.suppress(LifecycleError):
            before = dropped(reach.at_commit(spec, reach.head))
            after = {each.key for each in dropped(reach.at_commit(spec))} if before else set()
            return [(each, each.key in after) for each in before]
        return []

    with ThreadPoolExecutor(VISITS_AT_ONCE) as pool:
        found = [each for one in pool.map(of_owner, owners) for each in one]
    return [each for each, _ in found] if all(stays_out for _, stays_out in found) else []


def coming_anyway(argocd: ArgoCD, reach: Reach, visit: Visit) -> set[Key]:
    """Name the new Applications that an owner is about to make all the same, with or without the commit."""
    new = [each for each in visit.below if each.key[:2] == APPLICATION and not each.live]
    with contextlib.suppress(LifecycleError):
        untouched = [each for each in new if visit.call.is_as_it_is and not reach.touches_new(Application(each.new))]
        coming = _coming(argocd, reach, visit.call) if untouched else {}
        return {each.key for each in untouched if equivalent(coming.get(each.key), each.new.get("spec"))}
    return set()


def _coming(argocd: ArgoCD, reach: Reach, owner: Call) -> dict[Key, Json]:
    """Give the specs that the head asks for. An owner that has failed may be waiting for this commit."""
    spec = reach.at_commit(owner.new["spec"], reach.head)
    if owner.key[:2] != APPLICATION:
        generated = [] if sets.error_of(owner.new) else sets.generated(argocd, {**owner.new, "spec": spec})
        return {app.key: app.spec for app in generated}
    app = Application(owner.new)
    is_stuck = has_error(app) or (app.out_of_sync and is_attempted(app) and not app.syncing)
    rendering = {} if is_stuck else _rendering(AppHandle(argocd, app), spec)
    return {key: each.get("spec") or {} for key, each in rendering.items()}


def _rendering(handle: AppHandle, spec: Json) -> Rendering:
    return renderings.keyed(handle.manifests(renderings.only_revisions(handle.app, spec)), spec)


def _by_set(argocd: ArgoCD, listed: Listed, key: Key, spec: Json) -> list[Resource]:
    live = listed[1][key]
    members = [app for app in members_of(key, listed[0]) if not app.terminating]
    if not members or sets.forbids_deletes(live):
        return []
    generated = {app.key for app in sets.generated(argocd, {**live, "spec": spec})}
    dropped = [app for app in members if app.key not in generated]
    return [app.as_resource() for app in dropped if may_have_data(AppHandle(argocd, app))]


def _by_prune(argocd: ArgoCD, listed: Listed, key: Key, spec: Json) -> list[Resource]:
    apps, app = listed[0], listed[0][key]
    # What auto-sync has tried to prune, and left, stays until something changes.
    extra = app.extra if app.syncing or not is_attempted(app) else []
    candidates = [each for each in app.prunable + extra if may_hold_data(each)]
    if not candidates or app.terminating:
        return []
    handle = AppHandle(argocd, app)
    rendering = _rendering(handle, spec)
    left = [each for each in candidates if not renderings.manifest_of(each.key, rendering)]
    items = pruning.decide(app, left, left, inventory(handle), {}) if left else []
    # The plan goes by the list, which is older than the tree.
    living = {each.key for each in apps.values() if not each.terminating}
    return [item.resource for item in items if item.is_yet_to_go or (item.goes and item.resource.key in living)]
