"""Stops an instance's workloads, for `suspended` or for the grace period of a delete, and starts them again."""

from __future__ import annotations

import dataclasses
import functools

from ..._argocd.client import DestinationError
from ..._argocd.handle import AppHandle
from ..._argocd.owned_objects import inventory, reread
from ..._base.resources import Resource, listed, named
from ..._base.task import Json
from ..._base.waiting import Diagnosis, Pending
from ..._decide import suspension
from ..._decide.finalizers import why_held
from ..._engine.executor import Flow
from ..._engine.turn import at_window
from ..._model.application import Application
from ..._model.difference import Difference, compared
from ..._model.objects import Inventory
from ..._model.options import WaitOptions
from ..._model.plan import Action, Item, Plan, shown
from ..._model.record import SUSPEND, Grace
from ..._model.steps import Change, Close
from ..application.delete.force import end_sync
from .instance import Instance


def suspend(instance: Instance, app: Application, grace: Grace | None) -> Flow[Json]:
    task, handle, record = instance.task, instance.handle, instance.record
    found = _seen(handle)
    running = [each for each in suspension.workloads(found) if suspension.stopping(each.resource)]
    was_killed = instance.operation.kind == SUSPEND and instance.operation.status != "succeeded"
    before = {"suspended": app.is_suspended and not (running or was_killed)}
    changes = Difference(
        f"instance {instance.code}",
        {**before, "delete": record.grace and vars(record.grace) | {"intent": vars(record.grace.intent)}},
        {"suspended": True, "delete": grace and vars(grace) | {"intent": vars(grace.intent)}},
    )
    items = [Item(each.resource, Action.OVERWRITE, each.owner) for each in running]
    if changes.needed:
        # To store it for later, as a change can be, would stop nothing.
        waiting = dataclasses.replace(instance.options.waiting, wait=True)
        yield at_window(instance, app, app, waiting).joined(Plan(items)) if running else Plan()
        begun = record.starting(instance.new_operation(SUSPEND, uid=app.uid)).but(grace=grace)
        stopping = Change(
            changes.subject, before, {"suspended": True}, functools.partial(_stop, handle, instance.options.waiting)
        )
        yield Plan(items, [instance.begin(begun.but(site=instance.located(app.site))), stopping, Close("succeeded")])
    if left := suspension.unstoppable(found):
        task.warn(f"{instance.code} is suspended, but these cannot be stopped: {named(left)}.")
    return {**compared(task, [changes]), "suspended": True, "still_running": listed(left), "plan": shown(items)}


def is_stopped(handle: AppHandle) -> bool:
    return handle.app.is_suspended and not any(map(suspension.stopping, _workloads(handle, _seen(handle))))


def waking(handle: AppHandle) -> Change:
    """Self-heal alone would miss what an autoscaler has set, and what the chart leaves out."""

    def wake() -> None:
        for each in _workloads(handle, _seen(handle)):
            if fields := suspension.waking(handle.app, each):
                handle.patch_resource(each, suspension.patch(each, fields))
        handle.refresh()

    return Change(f"instance {handle.app.name}", {"suspended": True}, {"suspended": False}, wake)


def _stop(handle: AppHandle, waiting: WaitOptions) -> None:
    """The note comes before each patch, so that a killed job forgets nothing."""
    left: list[Resource] = []
    handle.replace(lambda app: suspension.suspended(app, []))

    def look() -> bool | Pending:
        if handle.require().syncing:
            end_sync(handle)
            return Pending("suspending, waiting for a running sync to end", soon=True)
        handle.nudge(1)
        found = _seen(handle)
        workloads = _workloads(handle, found)
        if running := [each for each in workloads if suspension.stopping(each)]:
            handle.replace(lambda app: suspension.suspended(app, running))
            for each in running:
                handle.patch_resource(each, suspension.patch(each, suspension.stopping(each)))
        left[:] = (suspension.pods(found, workloads) if waiting.wait else []) or running
        return not left or Pending(f"suspending, waiting for {named(left)}", {"objects": -len(left)}, soon=True)

    def diagnose() -> Diagnosis:
        blockers = [
            each.because(why_held(each) if each.terminating else "it still runs") for each in reread(handle, left)
        ]
        return Diagnosis(blockers, advice="See what holds or starts them, and run again.")

    handle.wait(f"the suspension of {handle.app.name}", waiting.for_delete, diagnose).until(look)


def _workloads(handle: AppHandle, found: Inventory) -> list[Resource]:
    """Argo CD's own view of them may be behind."""
    return reread(handle, [each.resource for each in suspension.workloads(found)])


def _seen(handle: AppHandle) -> Inventory:
    if not (found := inventory(handle)).seen.is_yes:
        raise DestinationError(found.seen.detail, found.seen.cause)
    return found
