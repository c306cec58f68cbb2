"""Removes objects ahead of the cascade: for delete_first, and the owners of what keep_volumes keeps."""

from __future__ import annotations

import dataclasses
import threading

from ...._argocd.client import DestinationError
from ...._argocd.handle import AppHandle
from ...._argocd.owned_objects import reread
from ...._base.errors import LifecycleError
from ...._base.resources import Resource, named
from ...._base.task import Json
from ...._base.waiting import Diagnosis, Pending
from ...._decide import finalizers
from ...._engine import delete_loop
from ...._model.application import Application
from ...._model.options import DeleteOptions
from ...._model.outcome import Outcome
from .force import end_sync, release_named
from .planning import DeletePlan


@dataclasses.dataclass
class FirstObjects:
    """A target of the delete loop."""

    handle: AppHandle
    remaining: list[Resource]
    options: DeleteOptions
    wakeup: threading.Event
    forced: bool = False

    @property
    def subject(self) -> str:
        return self.handle.app.name

    @property
    def patience(self) -> float:
        return self.options.patience_after_force if self.forced else self.options.patience

    def wake(self) -> None:
        self.handle.wake()

    def start(self) -> Pending | None:
        if self.handle.app.automation is not None:
            self.handle.replace(_without_auto_sync)
        return None

    def observe(self) -> Pending | None:
        if self.handle.require().syncing:
            end_sync(self.handle)
            return Pending("deleting, waiting for a running sync to end")
        planned = {each.uid for each in self.remaining}
        self.remaining = [each for each in reread(self.handle, self.remaining) if each.uid in planned]
        for each in self.remaining:
            if not each.terminating:
                self.handle.delete_resource(each)
        left = self.remaining
        return Pending(f"deleting first: {named(left)}", {"objects": -len(left)}) if left else None

    def diagnose(self) -> Diagnosis:
        blockers = [each.because(finalizers.why_held(each)) for each in self.remaining]
        return Diagnosis(blockers, advice=("Auto-sync stays paused.", finalizers.advice_for(blockers)))

    def release(self) -> bool:
        freed = release_named(self.handle, self.remaining, self.options)
        self.forced |= freed
        return freed

    def give_up(self, stall: LifecycleError) -> Outcome:
        """The cascade meets them again, and lists what stays."""
        return self.verify()

    def verify(self) -> Outcome:
        return Outcome(forced=self.forced)

    def unfinished(self) -> Outcome:
        return Outcome(finished=False)


@dataclasses.dataclass
class Orphaning(FirstObjects):
    """Deletes owners from the top down, and leaves what they own. A live one would take back what we detached."""

    kept: list[Resource] = dataclasses.field(default_factory=list)

    def __post_init__(self) -> None:
        self._owners = self.remaining

    def observe(self) -> Pending | None:
        handle = self.handle
        if handle.require().syncing:
            end_sync(handle)
            return Pending("deleting, waiting for a running sync to end")
        handle.refresh()
        # One is out of Argo CD's sight for a moment when it loses its own owner, so each look asks for all.
        self.remaining = reread(handle, self._owners)
        if self.remaining and not self.remaining[0].terminating:
            handle.delete_resource(self.remaining[0], orphan=True)
        free = {each.uid for each in reread(handle, self.kept) if not each.owner_references}
        left = self.remaining or [each for each in self.kept if each.uid not in free]
        return (
            Pending(f"freeing what is kept: {named(left)}", {"objects": -len(self.remaining)}, soon=True)
            if left
            else None
        )

    def give_up(self, stall: LifecycleError) -> Outcome:
        """The cascade would take what is not free yet."""
        raise stall


def delete_ahead(
    handle: AppHandle, plan: DeletePlan, options: DeleteOptions, wakeup: threading.Event, *, forced: bool
) -> bool:
    """Return whether the delete has used force by then."""
    task, waiting = handle.argocd.task, dataclasses.replace(options, wait=True)
    if owners := plan.cascade.orphaning:
        kept = [fate.resource for fate in plan.cascade.fates if fate.needs_tracking]
        forced = delete_loop.delete(task, Orphaning(handle, owners, options, wakeup, forced, kept), waiting).forced
    try:
        if plan.first:
            forced = delete_loop.delete(task, FirstObjects(handle, plan.first, options, wakeup, forced), waiting).forced
    except DestinationError:
        if not options.force:
            raise
    return forced


def require_none_is_back(handle: AppHandle, owners: list[Resource]) -> None:
    """A sync since would have brought an owner back, whose operator adopts what it finds."""
    if owners:
        handle.refresh()
        if reread(handle, owners) or handle.require().syncing or handle.app.automation is not None:
            raise SyncedAgainError(handle.app.name, owners)


class SyncedAgainError(LifecycleError):
    def __init__(self, name: str, owners: list[Resource]) -> None:
        what = f"{name} is being synced again during its delete, so the cascade could take the data of {named(owners)}"
        super().__init__("conflict", what, advice="The cascade has not started. Run again once that job has ended.")


def _without_auto_sync(app: Application) -> Json:
    manifest = app.manifest()
    manifest["spec"].get("syncPolicy", {}).pop("automated", None)
    return manifest
