"""A tenant's volumes. Argo CD sees a StatefulSet's claim only while the set exists, so the ledger remembers."""

from __future__ import annotations

import dataclasses

from .._argocd import applications, clusters, paired_claims
from .._argocd.handle import AppHandle
from .._argocd.owned_objects import Managed, inventory
from .._argocd.tracking import Tracking
from .._base.resources import Resource
from .._model.claims import claims_of
from .._model.evidence import YES, no
from .._model.plan import Action, Hazard, Item, Risk, volumes_in
from .._model.record import LeftBehind, Record
from .._model.site import Site
from .subject import Subject

_UNREADABLE_ADVICE = "If a newer version wrote it, upgrade the collection. If not, put back its last good version."


def with_present(known: list[Resource], handle: AppHandle) -> list[Resource]:
    app = handle.app
    if not any(each.kind == "StatefulSet" or paired_claims.is_numbered(each) for each in app.rendered + app.extra):
        return known
    found = inventory(handle)
    return found.claims + found.out_of_sight(known)


def remembered(subject: Subject) -> list[Resource]:
    """List the claims that a delete must not lose from the record, though Argo CD may not show them."""
    record = subject.record
    return record.claims + (paired_claims.among(subject.argocd, record.site, record.removed) if record.site else [])


def unseen(known: list[Resource], handle: AppHandle) -> list[Resource]:
    return inventory(handle).out_of_sight(known) if known else []


def for_create(subject: Subject, site: Site) -> Record:
    """Return the record for a create there. The claims on another cluster stay on record under that one."""
    record, old = subject.record, subject.record.site
    if not (record.claims and old) or clusters.same(subject.argocd, old, site).is_yes:
        return record
    return record.but(
        claims=[], left_behind=[*record.left_behind, LeftBehind(old, record.living_uid, retained=record.claims)]
    )


def of_others(subject: Subject, site: Site, rendered: list[Managed]) -> list[Item]:
    """Plan the claims that a rendering would bind or take over, and that another tenant has or had."""
    tracking, own = Tracking(subject.argocd), {each.key for _, each in subject.record.volumes}
    sets = [each for each in rendered if each.target and each.key[:2] == ("apps", "StatefulSet")]
    bound = {claim.key for each in sets if each.live for claim in claims_of(each.live)}
    wanted = [
        claim
        for each in sets
        if each.target
        for claim in claims_of(dataclasses.replace(each.target, namespace=each.key[2]))
    ]
    wanted += [each for each in volumes_in(one.live for one in rendered if one.live) if not tracking.tracker(each)]
    if not (new := {each.key for each in wanted} - own - bound):
        return []
    items = []
    for other in applications.listing(subject.argocd, ("metadata.annotations", "spec", "status.resources")):
        theirs = [
            each
            for each in other.rendered + other.extra
            if each.key in new and other.name != subject.name and not other.is_temporary
        ]
        if theirs and not clusters.same(subject.argocd, other.site, site, both_in_use=True).is_no:
            items += [Item(each, Action.TAKE_OVER, no(f"the Application {other.name} tracks it")) for each in theirs]
    recorded = subject.ledger.volumes_of_others(subject.code, new)
    for place, claim in recorded.claims:
        there = clusters.same(subject.argocd, place, site)
        what = f"{subject.code} would bind {claim}, which holds the data of {place.name}"
        advice = f"Use another name. Or remove that volume, and run the task of {place.name} with forget_leftovers."
        risk = Risk(Hazard.OTHER_TENANTS_DATA, there.saying(what), advice)
        items += [] if there.is_no else [Item(claim, Action.TAKE_OVER, YES, (risk,))]
    if not (doubt := recorded.is_complete).is_yes:
        what = f"{subject.code} may bind another tenant's volume: {doubt.detail}"
        risk = Risk(Hazard.OTHER_TENANTS_DATA, doubt.saying(what), _UNREADABLE_ADVICE)
        items += [Item(each, Action.TAKE_OVER, YES, (risk,)) for each in wanted if each.key in new]
    return items
