"""Plans the prune of what has left an Application's source."""

from __future__ import annotations

from .._base.resources import Key, Resource
from .._lifecycle.evidence import YES, Cause, unknown
from .._lifecycle.plan import Action, Item, Plan, volumes_in
from .api.handle import AppHandle
from .api.tracking import sync_option
from .delete import planning
from .delete.fates import Rules
from .owned_objects import Inventory, Owned, inventory

NOT_ASKED = "auto-sync does not prune, and this task's change has not removed it; argocd_sync with prune: true does"
_UNREAD = unknown(Cause.NO_CACHE, "Argo CD does not show it")


def plan(handle: AppHandle, extra: list[Resource], asked: list[Resource], *, volumes: bool) -> Plan:
    """`extra` has left the source. Of that, `asked` is to go; what may hold data, only with `volumes`."""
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
            holds_data = resource.kind == "Namespace" or volumes_in(_with_dependents(resource.key, found))
            why = "it may hold data; delete_volumes prunes it" if holds_data and not volumes else ""
        items.append(Item(resource.because(why), Action.KEEP if why else Action.PRUNE, owned.owner))
    return Plan(items)


def with_risks(handle: AppHandle, pruning: Plan) -> Plan:
    """Add what a pruned child Application takes with it, and the evidence for the checks."""
    app = handle.app
    below = planning.children(handle, pruning.resources(Action.PRUNE), Rules(), frozenset([app.uid]))
    going_too = {
        (each.namespace, each.name) for each in [app, *(level.handle.app for one in below for level in one.walk())]
    }
    own = [
        item.at_risk(planning.risks(handle, item.resource, going_too) if item.action is Action.PRUNE else [])
        for item in pruning.items
    ]
    return Plan(own + planning.items(below, [], going_too=going_too))


def _with_dependents(key: Key, found: Inventory) -> list[Resource]:
    keys = [key]
    for each in keys:
        keys += [one.resource.key for one in found.objects if each in one.parents and one.resource.key not in keys]
    return [each.resource for each in found.objects if each.resource.key in keys]
