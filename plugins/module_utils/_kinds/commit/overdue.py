"""Finds the data that earlier commits have removed, and that Argo CD is about to delete by itself."""

from __future__ import annotations

import contextlib
import functools
from concurrent.futures import ThreadPoolExecutor

from ..._argocd import sets
from ..._argocd.client import ArgoCD
from ..._argocd.handle import AppHandle
from ..._argocd.owned_objects import inventory
from ..._base.errors import LifecycleError
from ..._base.resources import Key, Resource
from ..._base.task import Json
from ..._decide import pruning, renderings
from ..._decide.readiness import is_attempted
from ..._model.operators import may_hold_data
from .impact import VISITS_AT_ONCE, Listed
from .reach import Reach


def overdue(argocd: ArgoCD, reach: Reach, listed: Listed) -> list[Resource]:
    """It refreshes nothing. If the commit brings one of these back, it must not wait for its delete."""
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


def _by_set(argocd: ArgoCD, listed: Listed, key: Key, spec: Json) -> list[Resource]:
    live = listed[1][key]
    members = [
        app
        for app in listed[0].values()
        if (app.namespace, app.owning_set) == key[2:] and app.may_have_volumes and not app.terminating
    ]
    if not members or sets.forbids_deletes(live):
        return []
    generated = {app.key for app in sets.generated(argocd, {**live, "spec": spec})}
    return [app.as_resource() for app in members if app.key not in generated]


def _by_prune(argocd: ArgoCD, listed: Listed, key: Key, spec: Json) -> list[Resource]:
    apps, app = listed[0], listed[0][key]
    # What auto-sync has tried to prune, and left, stays until something changes.
    extra = app.extra if app.syncing or not is_attempted(app) else []
    candidates = [each for each in app.prunable + extra if may_hold_data(each)]
    if not candidates or app.terminating:
        return []
    handle = AppHandle(argocd, app)
    rendering = renderings.keyed(handle.manifests(renderings.only_revisions(app, spec)), spec)
    left = [each for each in candidates if not renderings.manifest_of(each.key, rendering)]
    items = pruning.decide(app, left, left, inventory(handle), {}) if left else []
    # The plan goes by the list, which is older than the tree.
    living = {each.key for each in apps.values() if not each.terminating}
    return [item.resource for item in items if item.is_yet_to_go or (item.goes and item.resource.key in living)]
