"""Holds a cascade until its PreDelete hook has succeeded.

Argo CD takes a hook for done when it has just made it and does not see it yet, also each time that it retries a failed
one. The cascade then deletes the hook and the data that it was to back up. So we set Delete=confirm on the
Application, and approve once no hook is unfinished.
"""

from __future__ import annotations

from typing import Callable

from ...._argocd.handle import AppHandle
from ...._argocd.owned_objects import inventory
from ...._base.errors import RequestError
from ...._base.resources import named
from ...._base.task import Json
from ...._base.waiting import Pending
from ...._decide import approval
from ...._model import tracking
from ...._model.application import HOLD_OPTIONS, Application
from ...._model.objects import PRE_DELETE

# For the controller's cache to show a hook that it has just made.
SETTLE_SECONDS = 2.0
START_SECONDS = 20


class HookHold:
    def __init__(self, handle: AppHandle) -> None:
        self._handle, self._task = handle, handle.argocd.task
        self._had_hook = PRE_DELETE in handle.app.finalizers
        self._since: float | None = None

    @property
    def is_on(self) -> bool:
        app = self._handle.app
        return app.is_held_for_hook and approval.APPROVAL not in app.annotations

    @property
    def leaves_doubt(self) -> bool:
        """Whether a hook was due, and only Argo CD's word says that it has succeeded."""
        return self._had_hook and not self._handle.app.is_held_for_hook

    def place(self) -> None:
        handle, app = self._handle, self._handle.app
        is_users = tracking.app_option("Delete", app) or (approval.flagged(app) and not app.is_held_for_hook)
        if PRE_DELETE not in app.finalizers or is_users or not handle.argocd.tracking.obeys_app_options:
            return
        try:
            if not self.is_on:
                handle.replace(_held)
        except RequestError as error:
            if error.status not in (400, 403):
                raise
            return

        def look() -> bool | Pending:
            handle.refresh()
            found = handle.require()
            unflagged = found.resources and not approval.flagged(found) and found.sees_cluster.is_yes
            return not unflagged or Pending("holding the cascade for the PreDelete hook", soon=True)

        self._try(look)

    def lift(self) -> None:
        if self.is_on:
            self._handle.replace(_approved)

    def lift_once_running(self) -> None:
        """For a task that does not wait. A hook that the controller has seen is one that it waits for."""

        def look() -> bool | Pending:
            if PRE_DELETE not in self._handle.require().finalizers:
                return self.lift_once_done() or True
            self._handle.refresh()
            if not any(each.hook == PRE_DELETE for each in inventory(self._handle).objects) or not self._has_settled():
                return Pending("waiting for the PreDelete hook to start", soon=True)
            self.lift()
            return True

        if self.is_on:
            self._try(look)
        if self.is_on:
            self._task.warn(
                f"The cascade of {self._handle.app.name} is held for its PreDelete hook. Delete again, with wait."
            )

    def lift_once_done(self) -> Pending | None:
        if not self.is_on:
            return None
        if PRE_DELETE in self._handle.app.finalizers:
            return Pending("deleting, waiting for the PreDelete hook")
        if not (self._has_settled() and self._handle.refresh()):
            return Pending("deleting, checking the PreDelete hook", patient=not self._has_settled(), soon=True)
        found = inventory(self._handle)
        unfinished = [each.resource for each in found.unfinished_hooks if each.hook == PRE_DELETE]
        if unfinished or not found.seen.is_yes:
            return Pending(f"deleting, waiting for the PreDelete hook {named(unfinished)}".strip())
        self.lift()
        return Pending("deleting, the PreDelete hook has ended", {"hooks": 1})

    def _has_settled(self) -> bool:
        now = self._task.clock.now()
        self._since = now if self._since is None else self._since
        return now - self._since >= SETTLE_SECONDS

    def _try(self, look: Callable[[], bool | Pending]) -> None:
        self._handle.wait(f"delete of {self._handle.app.name}", START_SECONDS).unless_stalled(look)


def _held(app: Application) -> Json:
    manifest = app.manifest()
    manifest["metadata"]["annotations"].pop(approval.APPROVAL, None)
    manifest["spec"]["syncPolicy"] = {
        **(app.spec.get("syncPolicy") or {}),
        "syncOptions": [*app.sync_options, *HOLD_OPTIONS],
    }
    return manifest


def _approved(app: Application) -> Json:
    return app.annotated({approval.APPROVAL: app.metadata["deletionTimestamp"]})
