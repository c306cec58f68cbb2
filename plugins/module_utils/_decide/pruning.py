"""Decides what a prune takes of that which has left an Application's source."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Iterable, Mapping

from .._base.resources import Key, Resource
from .._model.application import Application
from .._model.claims import asked_for, mounted_by, names_claim
from .._model.evidence import YES, Cause, unknown, yes
from .._model.goal import Sparing
from .._model.objects import Inventory, Managed, Owned
from .._model.operators import storage_requests
from .._model.plan import Action, Hazard, Item, Risk, is_secret, volumes_in
from .._model.tracking import sync_option
from . import secret_keys
from .ownership import keep_mark

NOT_ASKED = (
    "auto-sync does not prune, and this task's change has not removed it; "
    "argocd_sync with prune: true does, unless a mark keeps it"
)
_UNREAD = unknown(Cause.NO_CACHE, "Argo CD does not show it")


def leaving(app: Application, rendered: list[Managed]) -> list[Resource]:
    """List what the live Application has, and a rendering lacks."""
    staying = {each.key for each in rendered if each.target}
    return [each for each in app.prunable + app.extra if each.key not in staying]


def decide(
    app: Application, extra: Iterable[Resource], asked: list[Resource], found: Inventory, spared: Mapping[Key, str]
) -> list[Item]:
    """`extra` has left the source. Of that, `asked` is to go, but for the data that is to be `spared`, and why."""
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
        elif app.prunes:
            items.append(Item(resource, Action.PRUNE, owned.owner, _against_its_mark(resource, found)))
            continue
        else:
            why = _mark_of(resource, found) or spared.get(resource.key, "")
        items.append(Item(resource.because(why), Action.KEEP if why else Action.PRUNE, owned.owner))
    return items


def _mark_of(resource: Resource, found: Inventory) -> str:
    below = (f"it owns {each.resource} ({each.kept_by})" for each in found.below([resource]) if each.kept_by)
    return keep_mark(resource) or next(below, "")


def _against_its_mark(resource: Resource, found: Inventory) -> tuple[Risk, ...]:
    """Auto-sync does not ask us, and heeds only Prune=false."""
    if not (why := _mark_of(resource, found)):
        return ()
    advice = "Nothing was changed. Give it the sync option Prune=false too, or take that mark off."
    return (Risk(Hazard.PROTECTED, yes(f"auto-sync would prune {resource}, although {why}"), advice),)


def stranded(pruned: list[Resource], found: Inventory) -> list[Resource]:
    """List the claims that outlive the StatefulSets among these, and among what these own."""
    sets = [each for each in family(pruned, found) if each.kind == "StatefulSet"]
    claims = [each.resource for each in found.objects if each.is_claim and each.owner.is_yes]
    return [claim.because("its StatefulSet goes") for claim in claims if any(names_claim(each, claim) for each in sets)]


def unmounted(pruned: list[Resource], found: Inventory, rendered: Iterable[Managed] = ()) -> list[Resource]:
    """List the claims that are not its own, and that no pod mounts once these go and the rest is as rendered."""
    gone = {each.key for each in family(pruned, found)}
    after = {each.resource.key: each.resource for each in found.objects if each.resource.key not in gone}
    after.update(
        {each.key: dataclasses.replace(each.target, namespace=each.key[2]) for each in rendered if each.target}
    )
    sets = [each for each in after.values() if each.key[:2] == ("apps", "StatefulSet")]
    mounted = {each.key for each in mounted_by(after.values()) + asked_for(after.values())}
    # No mark of ours goes on a claim that may be another's.
    doubtful = [Resource(*each.resource.key) for each in found.volumes if each.is_claim and not each.owner.is_yes]
    left = [claim for claim in found.borrowed + doubtful if not any(names_claim(each, claim) for each in sets)]
    # An operator that is asked for less storage may leave a claim that nothing shows.
    live = (each.resource for each in found.objects if each.resource.key in after)
    shrinking = [each for each in live if storage_requests(after[each.key]) < storage_requests(each)]
    return [*dict.fromkeys([each for each in left if each.key not in mounted] + asked_for(shrinking))]


def made_passwords(found: Inventory) -> list[Resource]:
    """List the Secrets that operators have made, but for those of an object that takes all its own volumes along."""
    made = found.made_secrets
    roots = [each.resource for each in found.objects if made and not each.parents]
    borrowed = {each.key for each in found.borrowed}

    def is_whole(root: Resource) -> bool:
        own = family([root], found)
        leaves_one = stranded([root], found) or any(each.key in borrowed for each in mounted_by(own) + asked_for(own))
        return bool(volumes_in(own)) and not leaves_one

    exempt = family([*filter(is_whole, roots)], found)
    return [each for each in made if each not in exempt]


def needed_secrets(pruned: list[Resource], found: Inventory, sparing: Sparing) -> dict[Key, list[Resource]]:
    """For each of these that must stay, give the Secrets that it is or owns."""
    volumes = {each.key for each in [*(one.resource for one in found.volumes), *found.borrowed, *sparing.claims]}
    made = secret_keys.not_among(secret_keys.of(made_passwords(found)), sparing.rotated)
    needed = {*made, *sparing.passwords.intersection(each.key for each in pruned)}
    if sparing.all_secrets:
        needed = {each.key for each in [*filter(is_secret, pruned), *found.made_secrets]}
    elif volumes <= {each.key for each in family(pruned, found)}:
        return {}
    secrets = {each.key: [one for one in family([each], found) if one.key in needed] for each in pruned}
    return {key: listed for key, listed in secrets.items() if listed}


def family(owners: list[Resource], found: Inventory) -> list[Resource]:
    return [*owners, *(each.resource for each in found.below(owners))]


def co_owned(owner: Resource, found: Inventory) -> list[Resource]:
    """List what it owns, at any depth, together with an object that is not in the list."""
    uids = {each.uid for each in family([owner], found)}
    others = [each.resource for each in found.objects if each.owner.is_no]
    return [each for each in others if any(ref.get("uid") in uids for ref in each.owner_references)]


def without(found: Inventory, keys: Collection[Key]) -> Inventory:
    """Leave these objects out, with all that they own and the claims of the StatefulSets among them."""
    roots = [each.resource for each in found.objects if each.resource.key in keys]
    gone = {each.key for each in family(roots, found) + stranded(roots, found)}
    return dataclasses.replace(found, objects=[each for each in found.objects if each.resource.key not in gone])
