"""Plans the prune of what has left an Application's source."""

from __future__ import annotations

from .._base.resources import Resource
from .._decide.fates import AS_MARKED
from .._model.evidence import YES, Cause, unknown
from .._model.plan import Action, Item, Plan, volumes_in
from . import survey as planning
from .handle import AppHandle
from .owned_objects import Inventory, Owned, inventory
from .tracking import sync_option

NOT_ASKED = "auto-sync does not prune, and this task's change has not removed it; argocd_sync with prune: true does"
_UNREAD = unknown(Cause.NO_CACHE, "Argo CD does not show it")


def plan(handle: AppHandle, extra: list[Resource], asked: list[Resource], *, volumes: bool) -> Plan:
    """`extra` has left the source. Of that, `asked` is to go; what may hold data, only with `volumes`.

    Auto-sync with prune does not ask us, so there the plan says what it will do.
    """
    found = inventory(handle) if asked else Inventory()
    objects = {each.resource.key: each for each in found.objects}
    uids = {each.key: each.uid for each in asked}
    app, items = handle.app, []
    for listed in extra:
        owned = objects.get(listed.key) or Owned(listed, _UNREAD if asked else YES)
        resource = owned.resource
        if uids.get(resource.key) not in ("", resource.uid):
            why = NOT_ASKED
        elif not (owned.owner.is_yes and resource.manifest):
            why = owned.owner.detail if resource.manifest else _UNREAD.detail
        elif sync_option("Prune", resource, app) == "false":
            why = "it has the sync option Prune=false"
        else:
            is_spared = not (volumes or app.prunes) and _holds_data(handle, resource, found)
            why = "it may hold data; delete_volumes prunes it" if is_spared else ""
        items.append(Item(resource.because(why), Action.KEEP if why else Action.PRUNE, owned.owner))
    return Plan(items)


def with_risks(handle: AppHandle, pruning: Plan) -> Plan:
    """Add all that goes with what is pruned, and the evidence for the checks."""
    app, pruned = handle.app, pruning.resources(Action.PRUNE)
    dependents = _dependents(pruned, inventory(handle)) if pruned else []
    below = _children(handle, pruned + [each.resource for each in dependents])
    going_too = {
        (each.namespace, each.name) for each in [app, *(level.handle.app for one in below for level in one.walk())]
    }
    own = [
        item.at_risk(planning.risks(handle, item.resource, going_too) if item.action.is_destructive else [])
        for item in pruning.items + [Item(each.resource, Action.DELETE, each.owner) for each in dependents]
    ]
    return Plan(own + planning.items(below, [], going_too=going_too))


def _holds_data(handle: AppHandle, resource: Resource, found: Inventory) -> bool:
    going = [resource, *(each.resource for each in _dependents([resource], found))]
    going += [each for child in _children(handle, going) for each in child.all_going]
    return bool(volumes_in(going)) or any(each.kind == "Namespace" for each in going)


def _children(handle: AppHandle, going: list[Resource]) -> list[planning.Cascade]:
    """A prune marks nothing, so a child's cascade takes what it finds."""
    return planning.children(handle, going, AS_MARKED, frozenset([handle.app.uid]))


def _dependents(owners: list[Resource], found: Inventory) -> list[Owned]:
    keys = [each.key for each in owners]
    for key in keys:
        keys += [one.resource.key for one in found.objects if key in one.parents and one.resource.key not in keys]
    return [each for each in found.objects if each.resource.key in keys[len(owners) :]]
