"""Plans a prune, with all that goes with it at any depth. It reads, and at most asks Argo CD for a refresh."""

from __future__ import annotations

import itertools

from .._base.resources import Resource
from .._decide import cascades, pruning, secret_keys
from .._decide.cascades import CascadePlan
from .._decide.checks import password_changes, takes_data
from .._decide.fates import AS_MARKED
from .._model.application import APPLICATION, Application
from .._model.evidence import YES
from .._model.goal import Sparing
from .._model.objects import Inventory
from .._model.operators import may_make_volumes
from .._model.plan import Action, Item, is_secret, is_volume_or_namespace, resources_in
from . import hazards, owned_objects, passwords, survey
from .client import ArgoCD
from .handle import AppHandle
from .owned_objects import inventory
from .preview import previewing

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
    needed = pruning.needed_secrets(pruned, found, sparing)
    items = pruning.decide(app, extra, asked, found, {**spared, **dict.fromkeys(needed, _PASSWORD)})
    items = [
        item.at_risk(hazards.of_hidden_owners(handle.argocd, app, item.resource, found)) if item.goes else item
        for item in items
    ]
    dependents = found.below(pruned := resources_in(items, Action.PRUNE))
    items += [Item(each.resource, Action.DELETE, each.owner) for each in dependents]
    items += password_changes.pruned(app.name, secret_keys.of(itertools.chain(*needed.values())) if app.prunes else {})
    items += [Item(each, Action.KEEP, YES) for each in pruning.stranded(pruned, found)]
    return with_cascades(handle, items)


def catch_up(handle: AppHandle, asked: list[Resource], found: Inventory) -> bool:
    """Have Argo CD list the latest volumes of these, and of the child Applications among them. Say if it was asked."""
    task, has_asked = handle.argocd.task, False
    if task.check_mode and not task.previews:
        return False
    below = [(level.app, level.going, level.found) for child in _children(handle, asked) for level in child.walk()]
    for app, going, listed in [(handle.app, asked, found), *below]:
        # A list that is missing is a doubt in the plan.
        if any(map(may_make_volumes, going)) and listed.seen.is_yes and not app.terminating:
            owned_objects.catch_up(handle.of(app), going)
            has_asked = True
    return has_asked


def with_cascades(handle: AppHandle, items: list[Item]) -> list[Item]:
    """Add what goes with the child Applications among these, and the evidence for the checks."""
    below = _children(handle, [item.resource for item in items if item.goes])
    levels = [(level.app, _items_of(handle, level)) for child in below for level in child.walk()]
    return hazards.of_removals(handle.argocd, [(handle.app, items), *levels])


def children_that_go(argocd: ArgoCD, parent: Application, items: list[Item]) -> list[Application]:
    going = [item.resource for item in items if item.goes and item.resource.key[:2] == APPLICATION]
    return [*filter(None, (hazards.child(argocd, parent, each) for each in going))]


def _items_of(handle: AppHandle, level: CascadePlan) -> list[Item]:
    """Nothing marks the passwords of a volume that stays."""
    if not (doubt := cascades.shows_volumes(level.app, level.found)).is_yes:
        return [*level.items, takes_data.in_doubt(level.app.as_resource(), doubt)]
    if not (level.keeps_a_volume and any(map(is_secret, level.going))):
        return level.items
    with previewing(handle.argocd, level.app) as preview:
        generated = passwords.of_the_data(handle.of(level.app), preview, level.found)
    return [
        takes_data.password(level.app.name, item) if item.goes and item.resource.key in generated else item
        for item in level.items
    ]


def _would_delete_data(handle: AppHandle, resource: Resource, found: Inventory) -> bool:
    if hazards.of_hidden_data(handle.argocd, handle.app, resource, found):
        return True
    going = pruning.family([resource], found)
    below = [item for child in _children(handle, going) for level in child.walk() for item in _items_of(handle, level)]
    going += [item.resource for item in below if item.goes]
    return any(map(is_volume_or_namespace, going)) or any(map(takes_data.is_in_doubt, below))


def _children(handle: AppHandle, going: list[Resource]) -> list[CascadePlan]:
    """A prune marks nothing, so a child's cascade takes what it finds."""
    return survey.children(handle, going, AS_MARKED, {}, frozenset([handle.app.uid]))
