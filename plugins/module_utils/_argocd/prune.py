"""Plans a prune, with all that goes with it at any depth. It only reads."""

from __future__ import annotations

from .._base.resources import Resource
from .._decide import pruning, secret_keys
from .._decide.cascades import CascadePlan
from .._decide.checks import password_changes
from .._decide.fates import AS_MARKED
from .._model.evidence import YES
from .._model.goal import Sparing
from .._model.objects import Inventory
from .._model.plan import Action, Item, is_volume_or_namespace, resources_in
from . import hazards, survey
from .handle import AppHandle
from .owned_objects import inventory

_DATA = "it may hold data; delete_volumes prunes it"
_PASSWORD = "it may have a generated password, which stays as long as a volume does, unless rotate_secrets lists it"


def plan(handle: AppHandle, extra: list[Resource], asked: list[Resource], sparing: Sparing) -> list[Item]:
    """Auto-sync does not ask us, so there this says what it will do, and the checks refuse what it must not."""
    app, found = handle.app, inventory(handle) if asked else Inventory()
    pruned = resources_in(pruning.decide(app, extra, asked, found, {}), Action.PRUNE)
    spared = {
        each.key: _DATA for each in pruned if not sparing.delete_volumes and _would_delete_data(handle, each, found)
    }
    pruned = [each for each in pruned if app.prunes or each.key not in spared]
    going = pruned + [each.resource for each in pruning.dependents(pruned, found)]
    passwords = [
        each
        for each in pruned
        if each.key in sparing.passwords and pruning.keeps_a_volume(going, found, sparing.claims)
    ]
    items = pruning.decide(app, extra, asked, found, {**spared, **{each.key: _PASSWORD for each in passwords}})
    dependents = pruning.dependents(pruned := resources_in(items, Action.PRUNE), found)
    items += [Item(each.resource, Action.DELETE, each.owner) for each in dependents]
    items += password_changes.pruned(app.name, secret_keys.of(passwords) if app.prunes else {})
    items += [Item(each, Action.KEEP, YES) for each in pruning.stranded(pruned, found)]
    below = _children(handle, pruned + [each.resource for each in dependents])
    levels = [level for child in below for level in child.walk()]
    return hazards.of_removals(handle.argocd, [(app, items), *((level.app, level.items) for level in levels)])


def _would_delete_data(handle: AppHandle, resource: Resource, found: Inventory) -> bool:
    going = [resource, *(each.resource for each in pruning.dependents([resource], found))]
    going += [each for child in _children(handle, going) for each in child.all_going]
    return any(map(is_volume_or_namespace, going))


def _children(handle: AppHandle, going: list[Resource]) -> list[CascadePlan]:
    """A prune marks nothing, so a child's cascade takes what it finds."""
    return survey.children(handle, going, AS_MARKED, {}, frozenset([handle.app.uid]))
