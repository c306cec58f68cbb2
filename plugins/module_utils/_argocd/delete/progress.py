"""Watches a terminating Application: how far its cascade is, and why it is stuck."""

from __future__ import annotations

import contextlib
import dataclasses
import math
import time

from ..._base.clock import parse_time
from ..._base.errors import LifecycleError, RequestError
from ..._base.resources import Resource, counted, named
from ..._base.task import Json, dig
from ..._base.waiting import Diagnosis, Pending
from ..._lifecycle import finalizers
from ..api.application import Application, is_missing
from ..api.client import DestinationError
from ..api.handle import AppHandle, GoneError
from ..owned_objects import Holdings, survey, verified
from ..temporary_apps import CONTROLLER_SECONDS

APPROVAL = "argocd.argoproj.io/deletion-approved"
TREE_SECONDS = 5.0
OUT_OF_SIGHT = "Argo CD cannot reach it, so it is not proved gone"
FORCE_ADVICE = "To give up on the cascade and record what is left, delete with force: true."


class TreeReader:
    """Pods come and go without a change to the Application, so a wait also reads the tree, though not on each event."""

    def __init__(self, handle: AppHandle, stall_timeout: float) -> None:
        self._handle = handle
        self._interval = min(TREE_SECONDS, stall_timeout / 3)
        self._read = time.monotonic()

    def nodes_if_due(self) -> list[Json] | None:
        if time.monotonic() - self._read < self._interval:
            return None
        nodes = None
        with contextlib.suppress(RequestError, DestinationError):
            nodes = [node for node in self._handle.view("resource-tree").get("nodes") or [] if node.get("uid")]
        self._read = time.monotonic()
        return nodes


@dataclasses.dataclass(frozen=True)
class Stuck:
    holdings: Holdings
    # All that should go and is not proved gone, each with its reason.
    remaining: list[Resource]
    diagnosis: Diagnosis
    cluster_is_down: bool = False
    # Why `remaining` may be incomplete.
    doubt: str = ""


class Cascade:
    def __init__(self, handle: AppHandle, stall_timeout: float = math.inf) -> None:
        self._handle = handle
        self._tree = TreeReader(handle, stall_timeout)

    def progress(self, staying: list[Resource] | None = None) -> Pending:
        """Describe the state that was last read."""
        app = self._handle.app
        if app.condition("DeletionError"):
            # The controller would not try again before its next resync, minutes away.
            self._handle.nudge()
        kept = {each.key for each in staying or []}
        present = [Resource.from_entry(entry) for entry in app.resources if not is_missing(entry)]
        left = [each for each in present if each.key not in kept]
        reached = sum(dig(entry, "health", "message") == "Pending deletion" for entry in app.resources)
        gauges = {"objects": -len(left), "reached": reached, "finalizers": -len(app.finalizers)}
        if (nodes := self._tree.nodes_if_due()) is not None:
            gauges["tree"] = -len(nodes)
        if app.syncing:
            return Pending("deleting, waiting for a running sync to end", gauges)
        waits_for = f"{counted(len(left), 'object')}: {named(left)}" if left else "Argo CD to finish"
        return Pending(f"deleting, waiting for {waits_for}", gauges)

    def diagnose(self) -> Diagnosis:
        try:
            return self.examine().diagnosis
        except GoneError:
            return Diagnosis(cause="The Application has just gone", advice="Run again.", patience=CONTROLLER_SECONDS)

    def examine(self) -> Stuck:
        holdings = survey(self._handle)
        # An Application that has just gone has no tree either.
        app = self._handle.require() if holdings.blindness else self._handle.app
        error = app.condition("DeletionError") or holdings.blindness
        try:
            if holdings.blindness and not any(each.uid for each in holdings.going):
                return self._out_of_sight(holdings, error)
            going, staying = verified(self._handle, holdings.going), verified(self._handle, holdings.staying)
        except DestinationError as outage:
            return self._out_of_sight(holdings, str(outage), cluster_is_down=True)
        remaining = [each.because(_why_still_there(each, holdings)) for each in going]
        # Any terminating object holds up the whole cascade, even one that it would not delete.
        held = [each.because(finalizers.why_held(each)) for each in going + staying if each.terminating]
        held.sort(key=lambda each: (not finalizers.foreign(each), "foregroundDeletion" in each.finalizers))
        hooks = [each for each in remaining if each.key in holdings.running_hooks and not each.terminating]
        own = _held_by_others(app)
        advice = [finalizers.advice_for(held + own), _hook_advice(holdings) if hooks else "" if own else FORCE_ADVICE]
        blockers = held + hooks + (own if not going else [])
        cause = "" if blockers else error or _cause_without_blocker(app)
        # A controller that is only behind with its queue must not have its cascade forced before it has begun.
        its_turn = app.finalizers != finalizers.foreign(app.as_resource(""))
        patience = CONTROLLER_SECONDS if its_turn and not (blockers or error or app.syncing) else 0
        listed = {Resource.from_entry(entry).key for entry in app.resources if not entry.get("hook")}
        gauges = {"reached": sum(each.key in listed for each in held)}
        diagnosis = Diagnosis(blockers or remaining, cause, " ".join(filter(None, advice)), patience, gauges)
        return Stuck(holdings, remaining, diagnosis)

    def _out_of_sight(self, holdings: Holdings, cause: str, *, cluster_is_down: bool = False) -> Stuck:
        remaining = [each.because(OUT_OF_SIGHT) for each in holdings.going]
        advice = f"Restore Argo CD's access, and the delete goes on. {FORCE_ADVICE}"
        return Stuck(holdings, remaining, Diagnosis(remaining, cause, advice), cluster_is_down, doubt=cause)


def remove_named_finalizers(handle: AppHandle, blockers: list[Resource], names: list[str]) -> bool:
    """Return whether any was removed, so that the cascade may go on."""
    held = [each for each in blockers if each.terminating and each.uid != handle.app.uid]
    freed = [each for each in held if finalizers.remove(each, names, handle.read_resource, handle.patch_resource)]
    if freed:
        handle.argocd.task.report(f"{handle.app.name}: forcing, removed finalizers from {named(freed)}")
    return bool(freed)


def unapproved(app: Application) -> list[Resource]:
    """List the objects for which Argo CD itself holds the cascade until someone approves."""
    approved = app.annotations.get(APPROVAL, "")
    if app.terminating and approved and _not_before(approved, app.metadata["deletionTimestamp"]):
        return []
    flagged = [entry for entry in app.resources if entry.get("requiresDeletionConfirmation") and not is_missing(entry)]
    return [Resource.from_entry(entry) for entry in flagged]


def approval_error(app: Application, resources: list[Resource]) -> LifecycleError:
    advice = (
        f"Approve with `argocd app confirm-deletion {app.name}`, or set the annotation {APPROVAL} on the Application "
        "to the current time (RFC 3339); then delete again. Force does not override this."
    )
    blockers = [each.because("its deletion must be confirmed") for each in resources]
    return Diagnosis(blockers, advice=advice).error("awaiting_approval", f"delete of {app.name} awaits approval")


def _not_before(stamp: str, other: str) -> bool:
    try:
        return parse_time(stamp) >= parse_time(other)
    except (ValueError, TypeError):
        return False


def _why_still_there(resource: Resource, holdings: Holdings) -> str:
    if resource.terminating:
        return finalizers.why_held(resource)
    if resource.key in holdings.running_hooks:
        return "a delete hook that is still running"
    return "alive: the cascade has not reached it"


def _held_by_others(app: Application) -> list[Resource]:
    itself = app.as_resource("")
    names = finalizers.foreign(itself)
    return [itself.because(f"finalizer {', '.join(names)}: its controller has not let go")] if names else []


def _hook_advice(holdings: Holdings) -> str:
    names = ", ".join(sorted(set(holdings.running_hooks.values())))
    return f"The hook may be a backup: let it end, or cut it short with force: true and remove_finalizers: [{names}]."


def _cause_without_blocker(app: Application) -> str:
    if app.syncing:
        return "A sync is running, and the cascade starts only after it"
    return f"Argo CD's application controller has not cleared {', '.join(app.finalizers)}; check that it runs"
