"""Plans a prune, with all that goes with it at any depth. It only reads."""

from __future__ import annotations

from .._base.resources import Resource
from .._decide import pruning, secret_keys
from .._decide.cascades import CascadePlan
from .._decide.fates import AS_MARKED
from .._model.objects import Inventory
from .._model.plan import Action, Item, is_volume_or_namespace, resources_in, volumes_in
from . import hazards, survey
from .handle import AppHandle
from .owned_objects import inventory


def plan(handle: AppHandle, extra: list[Resource], asked: list[Resource], *, volumes: bool) -> list[Item]:
    """What may hold data goes only with `volumes`. Auto-sync does not ask us, so there this says what it will do."""
    app, found = handle.app, inventory(handle) if asked else Inventory()
    items = pruning.decide(app, extra, asked, found, ())
    if not (volumes or app.prunes):
        spared = [each.key for each in resources_in(items, Action.PRUNE) if _would_delete_data(handle, each, found)]
        items = pruning.decide(app, extra, asked, found, spared)
    dependents = pruning.dependents(pruned := resources_in(items, Action.PRUNE), found)
    items += [Item(each.resource, Action.DELETE, each.owner) for each in dependents]
    below = _children(handle, pruned + [each.resource for each in dependents])
    levels = [level for child in below for level in child.walk()]
    return hazards.of_removals(handle.argocd, [(app, items), *((level.app, level.items) for level in levels)])


def _would_delete_data(handle: AppHandle, resource: Resource, found: Inventory) -> bool:
    going = [resource, *(each.resource for each in pruning.dependents([resource], found))]
    going += [each for child in _children(handle, going) for each in child.all_going]
    is_password = resource.key in secret_keys.kept(handle.app) and volumes_in(each.resource for each in found.objects)
    return bool(is_password) or any(map(is_volume_or_namespace, going))


def _children(handle: AppHandle, going: list[Resource]) -> list[CascadePlan]:
    """A prune marks nothing, so a child's cascade takes what it finds."""
    return survey.children(handle, going, AS_MARKED, frozenset([handle.app.uid]))
