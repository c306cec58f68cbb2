"""Decides, for each object of an Application, whether a delete takes it. Pure functions."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable

from .._base.resources import Key, Resource, named
from .._model.claims import names_claim
from .._model.evidence import Cause, unknown, yes
from .._model.objects import Inventory, Owned
from .._model.operators import is_custom
from .._model.options import DeleteOptions
from .._model.plan import Action, Item, Risk, is_secret, volumes_in
from .._model.tracking import KEPT
from . import pruning
from .checks import cannot_keep, unkept_data

CLAIM = "a StatefulSet's claim outlives it, unless the delete has delete_volumes"
UNSEEN = "it may hold volumes that Argo CD does not show, so it goes only with delete_volumes"
PASSWORD = "it has a generated password, which stays as long as a volume does"


@dataclasses.dataclass(frozen=True)
class Rules:
    delete_volumes: bool = False
    keep_volumes: bool = False
    # Whether a Namespace may go though nothing shows what it holds.
    takes_namespace: bool = False
    # Whether owners may be deleted ahead of the cascade, so that what they own can be kept.
    may_orphan: bool = False
    # Secrets without which the kept data is of no use.
    secrets: frozenset[Key] = frozenset()
    # Once a cascade runs, no mark can be sure to come before it.
    too_late_to_keep: bool = False
    # The delete has begun further up, and what it has marked to be kept stays so.
    has_begun: bool = False
    # What an earlier delete has retained.
    retained: frozenset[Key] = frozenset()
    # What another Application takes over. It is no longer this one's to delete or to retain.
    handed_over: frozenset[Key] = frozenset()
    # What a record knows to stay, and Argo CD may no longer show.
    remembered: tuple[Resource, ...] = ()


@dataclasses.dataclass(frozen=True)
class Fate:
    owned: Owned
    # Empty for what goes.
    why_it_stays: str
    risks: tuple[Risk, ...] = ()
    # It goes with its owner or its Namespace, and not by Argo CD's own hand.
    indirect: bool = False
    # It is deleted ahead of the cascade, and leaves what it owns.
    orphans: bool = False

    @property
    def goes(self) -> bool:
        return not self.why_it_stays

    @property
    def resource(self) -> Resource:
        return self.owned.resource.because(self.why_it_stays)

    @property
    def needs_mark(self) -> bool:
        """Whether Argo CD would do otherwise."""
        return self.goes != self.owned.cascades and not (
            self.indirect or self.owned.parents or self.owned.has_succeeded
        )

    @property
    def needs_tracking(self) -> bool:
        """Whether it is ours, stays, and would leave Argo CD's sight."""
        return is_retained(self) and self.owned.owner.is_yes and not (self.owned.is_tracked or self.indirect)

    @property
    def relies_on_neighbour(self) -> bool:
        """Whether it stays only for as long as a neighbour's StatefulSet does. A mark makes sure of it."""
        return self.owned.is_shielded and not (self.goes or self.needs_mark)

    @property
    def item(self) -> Item:
        owner = yes("it is in a Namespace that goes") if self.indirect and not self.owned.parents else self.owned.owner
        return Item(self.resource, Action.DELETE if self.goes else Action.KEEP, owner, self.risks)


# What a cascade does with the objects as they are marked now.
AS_MARKED = Rules(too_late_to_keep=True)


def as_ruled(found: Inventory, rules: Rules) -> Inventory:
    """No delete can reach a borrowed claim. With delete_volumes, none keeps a password for it either."""
    found = pruning.without(found, rules.handed_over)
    return dataclasses.replace(found, borrowed=[]) if rules.delete_volumes else found


def decide(inventory: Inventory, rules: Rules) -> list[Fate]:
    objects, is_in_time = _candidates(inventory, rules), not (rules.too_late_to_keep or rules.has_begun)
    listed = Inventory([*objects.values()]).volumes
    marked = [each for each in listed if each.parents and each.kept_by and is_in_time]
    volumes = [each.resource for each in (listed if rules.keep_volumes else marked)]
    wanted = {each.key for each in volumes}
    wanted |= {("", "Namespace", "", each.namespace) for each in volumes if rules.keep_volumes}
    # An operator may have a volume that nothing shows, as while its database is paused.
    keeps_all = rules.keep_volumes or bool(marked)
    made = inventory.made_secrets if keeps_all else pruning.made_passwords(inventory)
    holders = _password_holders(made, inventory)
    wanted |= holders if rules.keep_volumes else set()
    rules = dataclasses.replace(rules, secrets=rules.secrets | holders)
    fates = _decided(objects, inventory, rules, wanted)
    if keeps_all or (keeps_a_volume(fates, inventory) and is_in_time):
        wanted |= {each.key for each in made}
    if rules.may_orphan and not rules.too_late_to_keep:
        owners = _owners([each.owned for each in fates if each.goes and each.resource.key in wanted], objects)
        fates = _decided({key: _freed(each, owners) for key, each in objects.items()}, inventory, rules, wanted)
        fates.sort(key=lambda each: owners.index(key) if (key := each.resource.key) in owners else -1)
        fates = [dataclasses.replace(each, orphans=each.goes and each.resource.key in owners) for each in fates]
    wanted |= rules.secrets if rules.keep_volumes and (volumes or inventory.borrowed) else set()
    return [_lost(each, fates, inventory, rules) if each.resource.key in wanted else each for each in fates]


def _candidates(inventory: Inventory, rules: Rules) -> dict[Key, Owned]:
    unseen = [
        Owned(each, yes("it is on record"), cascades=False, kept_by=each.why or CLAIM)
        for each in inventory.out_of_sight([*rules.remembered])
    ]
    objects = {each.resource.key: _relied_on(each, rules) for each in inventory.objects + unseen}
    # With our tracking mark, the other Application would take such a claim for a stranger's.
    shared = unknown(Cause.NOT_RECORDED, "its StatefulSet is not this Application's alone")
    for claim in pruning.stranded([each.resource for each in inventory.objects if each.owner.is_no], inventory):
        objects[claim.key] = dataclasses.replace(objects[claim.key], owner=shared)
    return objects


def _password_holders(made: list[Resource], inventory: Inventory) -> set[Key]:
    """A custom resource that owns nothing but Secrets is as good as one, and can stay with them."""
    roots = [each.resource for each in inventory.objects if made and not each.parents]
    owned = {each.key: pruning.family([each], inventory)[1:] for each in roots if is_custom(each)}
    return {key for key, below in owned.items() if all(map(is_secret, below)) and any(each in made for each in below)}


def _decided(objects: dict[Key, Owned], inventory: Inventory, rules: Rules, wanted: set[Key]) -> list[Fate]:
    reasons = {key: _why_root_stays(each, rules, key in wanted) for key, each in objects.items() if not each.parents}
    can_be_kept = [
        key for key, why in reasons.items() if not (why or (rules.too_late_to_keep and objects[key].cascades))
    ]
    for key in [key for key in can_be_kept if key[:2] == ("", "Namespace") and not rules.takes_namespace]:
        staying = [each.resource for each in objects.values() if reasons.get(each.resource.key)]
        reasons[key] = why_namespace_stays(key[3], inventory, staying)

    def fate(owned: Owned, visited: frozenset[Key]) -> Fate:
        key = owned.resource.key
        if owned.parents:
            above = [
                fate(objects[each], visited | {key})
                for each in owned.parents
                if each in objects and each not in visited
            ]
            stays = above and not any(each.goes for each in above)
            return Fate(owned, above[0].why_it_stays if stays else "", indirect=True)
        if reasons[key] and reasons.get(("", "Namespace", "", owned.resource.namespace)) == "":
            return Fate(owned, "", indirect=True)
        return Fate(owned, reasons[key])

    sets = [each for each in objects.values() if each.resource.kind == "StatefulSet"]
    sets = [each for each in sets if not fate(each, frozenset()).goes]
    in_use = [key for key in can_be_kept if any(names_claim(each.resource, objects[key].resource) for each in sets)]
    reasons.update(dict.fromkeys(in_use, "its StatefulSet stays"))
    if keeps_a_volume([fate(each, frozenset()) for each in objects.values()], inventory):
        reasons.update(dict.fromkeys(rules.secrets.intersection(can_be_kept), PASSWORD))
    return [fate(each, frozenset()) for each in objects.values()]


def why_namespace_stays(name: str, inventory: Inventory, staying: list[Resource]) -> str:
    """It takes all that it holds."""
    volumes = [each for each in volumes_in(staying) if each.namespace == name] + inventory.orphans.get(name, [])
    return f"it holds {named(volumes)}" if volumes else "" if name in inventory.orphans else UNSEEN


def _owners(owned: list[Owned], objects: dict[Key, Owned]) -> list[Key]:
    """List all that these go with, from the top down. An operator would make anew what goes before its object."""
    found = [key for each in owned for key in each.parents if key in objects]
    for key in found:
        found += [each for each in objects[key].parents if each in objects and each not in found]
    return [*dict.fromkeys(reversed(found))]


def claims_of_owned_sets(fates: list[Fate]) -> list[Resource]:
    """List the claims that go, and whose StatefulSet goes with an owner."""
    sets = [each.resource for each in fates if each.goes and each.owned.parents and each.resource.kind == "StatefulSet"]
    return [each for each in roots(fates) if any(names_claim(one, each) for one in sets)]


def above_claims(fates: list[Fate]) -> list[Resource]:
    """List the owned objects that must be gone before the cascade can take those claims."""
    objects, claims = {each.resource.key: each.owned for each in fates}, claims_of_owned_sets(fates)
    sets = [each for each in objects.values() if any(names_claim(each.resource, one) for one in claims)]
    return [each.resource for each in [*sets, *(objects[key] for key in _owners(sets, objects))] if each.parents]


def _freed(owned: Owned, owners: list[Key]) -> Owned:
    """Give an object as it is once these owners have let go of it."""
    if not (owned.parents and {*owned.parents} <= {*owners}):
        return owned
    return dataclasses.replace(owned, parents=(), cascades=False, is_tracked=False)


def keeps_a_volume(fates: list[Fate], inventory: Inventory) -> bool:
    return dataclasses.replace(inventory, objects=[each.owned for each in fates if not each.goes]).has_volume


def going(fates: list[Fate]) -> list[Resource]:
    return [each.resource for each in fates if each.goes]


def roots(fates: list[Fate]) -> list[Resource]:
    return [each.resource for each in fates if each.goes and not each.owned.parents]


def retained(fates: list[Fate]) -> list[Resource]:
    return [each.resource for each in fates if is_retained(each)]


def is_retained(fate: Fate) -> bool:
    """What stays with its owner is not listed, nor is a hook that has done its work."""
    return not (fate.goes or fate.owned.parents or fate.owned.has_succeeded)


def _relied_on(owned: Owned, rules: Rules) -> Owned:
    """keep_volumes does not count on a neighbour's StatefulSet staying."""
    must_mark = owned.is_shielded and rules.keep_volumes and not rules.too_late_to_keep
    return dataclasses.replace(owned, cascades=True) if must_mark else owned


def _why_root_stays(owned: Owned, rules: Rules, wanted: bool) -> str:
    if owned.has_succeeded:
        return "a delete hook that has ended"
    if owned.resource.key in rules.retained:
        return owned.kept_by or "an earlier delete has retained it"
    if rules.too_late_to_keep and owned.cascades:
        return ""
    if owned.kept_by:
        return owned.kept_by
    if not owned.owner.is_yes:
        return owned.owner.detail
    if owned.is_claim:
        return "" if rules.delete_volumes else CLAIM
    if wanted:
        return "keep_volumes keeps it" if rules.keep_volumes else PASSWORD
    if (rules.too_late_to_keep or rules.has_begun) and KEPT in owned.resource.annotations:
        return "a delete has marked it to be kept"
    return "Argo CD does not track it" if rules.too_late_to_keep else ""


def _lost(fate: Fate, fates: list[Fate], inventory: Inventory, rules: Rules) -> Fate:
    """Give what is to stay the risk that it goes."""
    if not fate.goes:
        return fate
    objects = {each.resource.key: each.owned for each in fates}
    owners = [objects[key].resource for key in _owners([fate.owned], objects)]
    staying = {each.resource.key for each in fates if not each.goes}
    claims = [objects[each.key] for each in pruning.stranded(owners, inventory) if each.key in staying]
    # A keep mark outranks delete_volumes, and a claim is of no use without its own operator's password.
    marked = [each for each in [fate.owned, *claims] if each.kept_by and owners]
    if rules.keep_volumes:
        risk = cannot_keep.risk(fate.owned, inventory.seen)
    elif marked:
        risk = cannot_keep.marked(fate.resource, marked[0])
    elif is_secret(fate.resource):
        risk = unkept_data.password(fate.resource)
    else:
        return fate
    return dataclasses.replace(fate, risks=(risk,))


def rules_of(options: DeleteOptions, remembered: Iterable[Resource], secrets: Iterable[Key] = ()) -> Rules:
    volumes = bool(options.delete_volumes), bool(options.keep_volumes), options.takes_namespace
    return Rules(*volumes, secrets=frozenset(secrets), remembered=tuple(remembered))
