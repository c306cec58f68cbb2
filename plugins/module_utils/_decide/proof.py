"""Decides what a delete whose Application is gone has proved.

An Application also vanishes with all its objects alive: when its cluster is unregistered, when its project forbids
the destination, or when another tool drops its finalizer.
"""

from __future__ import annotations

import dataclasses

from .._base.clock import parse_time
from .._base.resources import Resource
from .._base.task import Json
from .._model.application import APPLICATION_SET, WITNESS, Application, is_missing
from .._model.claims import is_numbered
from .._model.evidence import YES, Cause, Evidence, known, no, unknown, yes
from .._model.outcome import Outcome
from .._model.plan import Action, is_secret, volumes_in
from .._model.tracking import Tracking
from . import fates
from .cascades import CascadePlan, owners_in
from .fates import Fate
from .permitted import permits
from .renderings import hook_phases
from .stalls import OUT_OF_SIGHT, Stuck


def has_synced_since(planned: Application, last: Application) -> bool:
    """A cascade misses what a sync has only just made, and so does the last event."""
    return planned.syncing or last.last_sync.get("startedAt") != planned.last_sync.get("startedAt")


def born_since(plan: CascadePlan, gone: list[Application], tracking: Tracking) -> list[Application]:
    """List those of `gone` that a sync has made below it since the plan, at any depth."""
    family, last = [level.app for level in plan.walk()], {app.uid: app for app in gone}
    known, found = {each.uid for each in plan.all_going} | {app.uid for app in family}, []
    for owner in family:
        sets = {each.key for state in (owner, last.get(owner.uid, owner)) for each in owners_in(state)}
        born = [
            app
            for app in gone
            if app.uid not in known
            and not app.is_temporary
            and (
                tracking.tracker(app.as_resource()) == tracking.name_of(owner)
                or (*APPLICATION_SET, app.namespace, app.owning_set) in sets
            )
        ]
        known |= {app.uid for app in born}
        family += born
        found += born
    return found


def unwatched(planned: Application, last: Application, outcome: Outcome) -> Outcome:
    """For one that had no child at its plan, so that nothing has watched for the delete of any."""
    listed = {each.key for each in outcome.deleted + outcome.leftovers + outcome.retained + outcome.unobserved}
    why = "a sync may have made it during the delete, and nothing shows that its own objects have gone"
    born = [each.because(why) for each in owners_in(last) if each.key not in listed]
    return outcome.but(leftovers=outcome.leftovers + born) if has_synced_since(planned, last) else outcome


def shows_done(last: Application, intended: Outcome) -> bool:
    """Whether the Application's last event shows each object as missing. That proof costs no request."""
    if last.sync_status in ("", "Unknown") or last.condition("InvalidSpecError", "ComparisonError"):
        return False
    unproved = [entry for entry in last.resources if not is_missing(entry) or entry.get("status") == "Unknown"]
    present = {Resource.from_entry(entry).key for entry in unproved}
    # One that the source does not render leaves this list when it is hidden, as it does when it is gone.
    listed = {Resource.from_entry(entry).key for entry in last.resources}
    present |= {each.key for each in intended.deleted if is_numbered(each)} - listed
    is_done = bool(last.resources or not intended.deleted) and present <= {each.key for each in intended.retained}
    return is_done and {each.key for each in _kept_in_sight(intended)} <= present


def judged(witness: Application, intended: Outcome, stuck: Stuck, project: Json | None) -> Outcome:
    """Hold what a witness, or a successor, shows against what was intended."""
    # A list that is only a guess must not replace the one by which we sweep.
    if not stuck.seen.is_yes and (intended.sweepable or not stuck.remaining):
        unseen = intended.proved(lambda _: dataclasses.replace(stuck.seen, detail=OUT_OF_SIGHT))
        return unseen.but(seen=stuck.seen if unseen.leftovers or not intended.seen.is_yes else YES)
    kept = {(each.key, each.uid) for each in intended.retained}
    there = [each for each in stuck.remaining if not {(each.key, each.uid), (each.key, "")} & kept]
    # A keep policy does not save what is being deleted already.
    doomed = {each.key for each in intended.deleted} - {each.key for each in there}
    there += [each for each in fates.retained(stuck.fates) if each.terminating and each.key in doomed]
    retained = {each.key: each for each in fates.retained(stuck.fates) if not (each.terminating and each.key in doomed)}
    if WITNESS not in witness.annotations:
        # A successor has the name, and has objects of its own.
        ours = {each.uid for each in intended.deleted}
        there, retained = [each for each in there if each.uid in ours], {}
    retained.update({each.key: each for each in intended.retained})
    listed = {each.key for each in there} | retained.keys()
    unlisted = [each for each in intended.deleted if each.key not in listed]
    itself = witness.as_resource().key

    def is_gone(resource: Resource) -> Evidence:
        permitted = permits(project, resource)
        return unknown(Cause.PROJECT_REFUSES, permitted.detail) if permitted.is_no and resource.key != itself else YES

    roots = {each.key for each in fates.roots(stuck.fates)}
    alive = {each.resource.uid for each in stuck.found.objects if not each.resource.terminating}
    can_tell = WITNESS in witness.annotations and stuck.seen.is_yes
    lost = [each for each in _kept_in_sight(intended) if can_tell and each.uid not in alive and is_gone(each).is_yes]
    return intended.but(
        deleted=unlisted,
        leftovers=there + [each for each in intended.leftovers if each.key not in listed],
        retained=[each for each in retained.values() if each not in lost],
        lost=lost,
        seen=stuck.seen if there else YES,
        # What is listed here goes on record. One stranger among it must not become ours to sweep the next time.
        sweepable=intended.sweepable and all(on_record(each, intended).is_yes for each in there if each.key in roots),
    ).proved(is_gone)


def has_ended_early(planned: list[Fate], found: Outcome) -> bool:
    """Whether all that a cascade has left are claims that it may miss by itself, with nobody's help.

    Argo CD takes a claim only once its StatefulSet has gone. If that has an owner, the cascade ends with the owner,
    which the controller may see go first.
    """
    late = {each.uid for each in fates.claims_of_owned_sets(planned)}
    return found.seen.is_yes and bool(found.leftovers) and all(each.uid in late for each in found.leftovers)


def after_sweep(found: Outcome, swept: Outcome) -> Outcome:
    """Amend what a cascade has done by the sweep of its leftovers."""
    seen = {each.uid for each in found.leftovers}
    rest = found.but(leftovers=[], unobserved=[each for each in found.unobserved if each.uid not in seen])
    spared = [each for each in swept.retained if each.uid in seen]
    return rest.joined(Outcome(None, swept.deleted, swept.leftovers, spared, forced=swept.forced, seen=swept.seen))


def _kept_in_sight(intended: Outcome) -> list[Resource]:
    """List the data that stays, and that Argo CD is sure to show. A StatefulSet may hide a numbered claim."""
    # The plan also has the objects of its children, which its own witness does not show.
    own = {each.key for each in intended.retained}
    kept = [item.resource for item in intended.plan if item.action is Action.KEEP and item.owner.is_yes]
    kept = [each for each in kept if each.key in own]
    data = [each for each in kept if each.manifest and (is_secret(each) or volumes_in([each]))]
    return [each for each in data if not (is_numbered(each) or each.terminating or hook_phases(each.manifest))]


def unproved(intended: Outcome, refusal: Evidence) -> Outcome:
    """For a destination at which no witness can stand."""
    forbidden = refusal.cause is Cause.FORBIDDEN
    why = (
        "checking it needs the right to create Applications"
        if forbidden
        else "Argo CD no longer manages this destination"
    )
    doubt = unknown(refusal.cause or Cause.PROJECT_REFUSES, refusal.detail)
    seen = doubt if intended.deleted or not intended.seen.is_yes else YES
    outcome = intended.proved(lambda _: dataclasses.replace(doubt, detail=why))
    return outcome.but(seen=seen, sweepable=intended.sweepable or not forbidden)


def on_record(resource: Resource, intended: Outcome) -> Evidence:
    """Whether an object that has the Application's tracking mark is one that its delete set out to remove."""
    if any(each.uid == resource.uid for each in intended.deleted if each.uid):
        return yes("its uid is on record")
    # While Argo CD's cache is lost, a force can record only names.
    if any(each.key == resource.key and not each.uid for each in intended.deleted) and resource.manifest:
        made = parse_time(resource.metadata["creationTimestamp"])
        return known(
            not intended.forced_at or made <= parse_time(intended.forced_at), "its name is on record; its age decides"
        )
    return no("the delete did not list it")


def left_over(outcome: Outcome, hidden: list[Resource]) -> Outcome:
    """Report hidden claims as leftovers."""
    reasons = {each.key: each.why for each in hidden}
    return outcome.proved(lambda each: no(reasons[each.key]) if each.key in reasons else YES)


def given_up(intended: Outcome, stuck: Stuck | None, seen: Evidence) -> Outcome:
    """Say what a force leaves. Once Argo CD's cache of a dead cluster has run out, it lists nothing at all."""
    unseen = [each.because(OUT_OF_SIGHT) for each in intended.deleted] if not (stuck and seen.is_yes) else []
    kept = {each.key for each in intended.retained}
    leftovers = [each for each in (stuck.remaining if stuck else []) if each.key not in kept] or unseen
    left = {each.key for each in leftovers}
    deleted = [each for each in intended.deleted if each.key not in left]
    leftovers += intended.leftovers
    return intended.but(deleted=deleted, leftovers=leftovers, seen=seen, forced=True, sweepable=True)
