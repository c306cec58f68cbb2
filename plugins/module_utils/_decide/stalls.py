"""Tells how far a cascade is, and why it is stuck."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable

from .._base.advice import Advice, by_delete
from .._base.resources import Resource, counted, named
from .._base.task import Json, dig
from .._base.waiting import CONTROLLER_SECONDS, Diagnosis, Pending
from .._model.application import Application, is_missing
from .._model.evidence import YES, Evidence
from .._model.objects import PRE_DELETE, Inventory, Owned
from . import fates, finalizers
from .fates import AS_MARKED, Fate

OUT_OF_SIGHT = "Argo CD cannot see it, so it is not proved gone, and may be meant to stay"
FORCE_ADVICE = by_delete("To give up on the cascade and record what is left, delete with", force=True)


@dataclasses.dataclass(frozen=True)
class Stuck:
    found: Inventory
    fates: list[Fate]
    # All that should go and is not proved gone, each with its reason.
    remaining: list[Resource]
    diagnosis: Diagnosis
    # Whether `remaining` was read from the cluster itself.
    seen: Evidence = YES

    @property
    def is_readable(self) -> bool:
        return self.seen.is_yes


def progress(app: Application, staying: Iterable[Resource], nodes: list[Json] | None) -> Pending:
    kept = {each.key for each in staying}
    present = [Resource.from_entry(entry) for entry in app.resources if not is_missing(entry)]
    left = [each for each in present if each.key not in kept]
    reached = sum(dig(entry, "health", "message") == "Pending deletion" for entry in app.resources)
    gauges = {"objects": -len(left), "reached": reached, "finalizers": -len(app.finalizers)}
    gauges.update({} if nodes is None else {"tree": -len(nodes)})
    if app.syncing:
        return Pending("deleting, waiting for a running sync to end", gauges)
    waits_for = f"{counted(len(left), 'object')}: {named(left)}" if left else "Argo CD to finish"
    return Pending(f"deleting, waiting for {waits_for}", gauges)


def examined(app: Application, found: Inventory, going: list[Resource], staying: list[Resource], window: str) -> Stuck:
    """`going` and `staying` were read from the cluster itself. `window` names a sync window that holds the cascade."""
    error = app.condition("DeletionError") or found.seen.detail
    unfinished = {each.resource.key: each for each in found.unfinished_hooks}
    remaining = [each.because(_why_still_there(each, unfinished.get(each.key))) for each in going]
    # Any terminating object holds up the whole cascade, even one that it would not delete.
    held = [each.because(finalizers.why_held(each)) for each in going + staying if each.terminating]
    held.sort(key=lambda each: (not finalizers.foreign(each), "foregroundDeletion" in each.finalizers))
    hooks = [each for each in remaining if each.key in unfinished and not each.terminating]
    waited_for = {unfinished[each.key].hook for each in hooks} | ({PRE_DELETE} & {*app.finalizers} if error else set())
    own = _held_by_others(app)
    # To give up on a sweep would only leave the same objects on record.
    giving_up = "" if own or app.is_temporary else FORCE_ADVICE
    advice: Advice = (finalizers.advice_for(held + own), _hook_advice(waited_for) if waited_for else giving_up)
    blockers = held + hooks + (own if not going else [])
    cause = "" if blockers else error or _cause_without_blocker(app)
    # A controller that is only behind with its queue must not have its cascade forced before it has begun.
    its_turn = app.finalizers != finalizers.foreign(app.as_resource())
    patience = CONTROLLER_SECONDS if its_turn and not (blockers or error or app.syncing) else 0
    listed = {Resource.from_entry(entry).key for entry in app.resources if not entry.get("hook")}
    gauges = {"reached": sum(each.key in listed for each in held)}
    if window and not blockers:
        cause, advice = window, "Wait until it ends, or lift it. Force would leave the objects behind."
    diagnosis = Diagnosis(blockers or remaining, cause, advice, patience, gauges)
    return Stuck(found, fates.decide(found, AS_MARKED), remaining, diagnosis)


def out_of_sight(found: Inventory, seen: Evidence) -> Stuck:
    decided = fates.decide(found, AS_MARKED)
    remaining = [each.because(OUT_OF_SIGHT) for each in fates.going(decided)]
    advice = ("Restore Argo CD's access, and the delete goes on.", FORCE_ADVICE)
    return Stuck(found, decided, remaining, Diagnosis(remaining, seen.detail, advice), seen)


def _why_still_there(resource: Resource, hook: Owned | None) -> str:
    if resource.terminating:
        return finalizers.why_held(resource)
    if hook:
        return "a delete hook that is still running" if hook.is_running else "a delete hook that has failed"
    return "alive: the cascade has not reached it"


def _held_by_others(app: Application) -> list[Resource]:
    names = finalizers.foreign(app.as_resource())
    return [app.as_resource(f"finalizer {', '.join(names)}: its controller has not removed it")] if names else []


def _hook_advice(names: set[str]) -> Advice:
    return (
        "The hook may be a backup: let it succeed, and delete again.",
        by_delete("To cut it short, delete with", force=True, remove_finalizers=sorted(names)),
    )


def _cause_without_blocker(app: Application) -> str:
    if app.syncing:
        return "A sync is running, and the cascade starts only after it"
    if app.is_held_for_hook:
        return "A delete has held the cascade for its PreDelete hook, and only a delete that waits lifts that"
    return f"Argo CD's application controller has not cleared {', '.join(app.finalizers)}; check that it runs"
