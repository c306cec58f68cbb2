"""Decides what a prune takes of that which has left an Application's source."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from .._base.resources import Key, Resource
from .._model.application import Application
from .._model.evidence import YES, Cause, unknown
from .._model.objects import Inventory, Managed, Owned
from .._model.plan import Action, Item
from .._model.tracking import sync_option

NOT_ASKED = "auto-sync does not prune, and this task's change has not removed it; argocd_sync with prune: true does"
_UNREAD = unknown(Cause.NO_CACHE, "Argo CD does not show it")


def leaving(app: Application, rendered: list[Managed]) -> list[Resource]:
    """List what the live Application has, and a rendering lacks."""
    staying = {each.key for each in rendered if each.target}
    return [each for each in app.prunable + app.extra if each.key not in staying]


def decide(
    app: Application, extra: Iterable[Resource], asked: list[Resource], found: Inventory, spared: Collection[Key]
) -> list[Item]:
    """`extra` has left the source. Of that, `asked` is to go, but for the data that is to be `spared`."""
    objects = {each.resource.key: each for each in found.objects}
    uids = {each.key: each.uid for each in asked}
    items = []
    for entry in extra:
        owned = objects.get(entry.key) or Owned(entry, _UNREAD if asked else YES)
        resource = owned.resource
        if uids.get(resource.key) not in ("", resource.uid):
            why = NOT_ASKED
        elif not (owned.owner.is_yes and resource.manifest):
            why = owned.owner.detail if resource.manifest else _UNREAD.detail
        elif sync_option("Prune", resource, app) == "false":
            why = "it has the sync option Prune=false"
        else:
            why = "it may hold data; delete_volumes prunes it" if resource.key in spared else ""
        items.append(Item(resource.because(why), Action.KEEP if why else Action.PRUNE, owned.owner))
    return items


def dependents(owners: list[Resource], found: Inventory) -> list[Owned]:
    keys = [each.key for each in owners]
    for key in keys:
        keys += [one.resource.key for one in found.objects if key in one.parents and one.resource.key not in keys]
    return [each for each in found.objects if each.resource.key in keys[len(owners) :]]
