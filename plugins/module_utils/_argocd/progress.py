"""Watches a terminating Application: how far its cascade is, and why it is stuck."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterable

from .._base.errors import RequestError
from .._base.resources import Resource
from .._base.task import Json
from .._base.waiting import CONTROLLER_SECONDS, Diagnosis, Pending
from .._decide import fates, stalls
from .._decide.fates import AS_MARKED
from .._decide.stalls import Stuck
from .._model.application import Application
from .._model.evidence import unknown
from .._model.objects import Inventory
from . import windows
from .client import ArgoCD, DestinationError, GoneError
from .handle import AppHandle
from .owned_objects import inventory, reread

TREE_SECONDS = 5.0


class TreeReader:
    """Pods come and go without a change to the Application, so a wait also reads the tree, though not on each event."""

    def __init__(self, handle: AppHandle, stall_timeout: float) -> None:
        self._handle = handle
        self._interval = min(TREE_SECONDS, stall_timeout / 3)
        self._read = self._handle.argocd.task.clock.now()

    def nodes_if_due(self) -> list[Json] | None:
        if self._handle.argocd.task.clock.now() - self._read < self._interval:
            return None
        nodes = None
        with contextlib.suppress(RequestError, DestinationError, GoneError):
            nodes = [node for node in self._handle.view("resource-tree").get("nodes") or [] if node.get("uid")]
        self._read = self._handle.argocd.task.clock.now()
        return nodes


class Progress:
    def __init__(self, handle: AppHandle, stall_timeout: float = math.inf) -> None:
        self._handle = handle
        self._tree = TreeReader(handle, stall_timeout)

    def pending(self, staying: Iterable[Resource] = ()) -> Pending:
        """Describe the state that was last read."""
        if self._handle.app.condition("DeletionError"):
            # The controller would not try again before its next resync, minutes away.
            self._handle.nudge()
        return stalls.progress(self._handle.app, staying, self._tree.nodes_if_due())

    def diagnose(self) -> Diagnosis:
        return self.examine_if_there().diagnosis

    def examine_if_there(self) -> Stuck:
        try:
            return self.examine()
        except GoneError:
            gone = Diagnosis(cause="The Application has just gone", advice="Run again.", patience=CONTROLLER_SECONDS)
            return Stuck(Inventory(), [], [], gone)

    def examine(self) -> Stuck:
        handle = self._handle
        decided = fates.decide(found := inventory(handle), AS_MARKED)
        # An Application that has just gone has no tree either.
        app = handle.app if found.seen.is_yes else handle.require()
        if not found.seen.is_yes and not any(each.uid for each in fates.going(decided)):
            return stalls.out_of_sight(found, found.seen.saying(app.condition("DeletionError") or found.seen.detail))
        try:
            going, staying = reread(handle, fates.going(decided)), reread(handle, fates.retained(decided))
        except DestinationError as outage:
            return stalls.out_of_sight(found, unknown(outage.cause, str(outage)))
        return stalls.examined(app, found, going, staying, windows.holding_sync(handle))


def await_cascade(argocd: ArgoCD, app: Application, stall_timeout: float) -> None:
    """Wait for a delete that is someone else's."""
    progress = Progress(dying := AppHandle(argocd, app), stall_timeout)
    with dying.watching(f"delete of {app.name}", stall_timeout, progress.diagnose) as wait:
        wait.until(lambda: not dying.read() or progress.pending())
