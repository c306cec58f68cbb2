"""Keeps a delete that has no ledger from hitting a successor.

Argo CD deletes by name, so a DELETE that is slow on its way would take an Application that another job has made since.
Our jobs therefore leave a name alone while a delete of it is announced.
"""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator

from ...._argocd import applications
from ...._argocd.events import Subscription
from ...._argocd.handle import AppHandle
from ...._base.clock import format_time
from ...._base.errors import LifecycleError, RequestError
from ...._base.http import REPLY_SECONDS
from ...._model.application import ANNOUNCED, TEMPORARY, Application
from .first_objects import SyncedAgainError


@contextlib.contextmanager
def made(handle: AppHandle) -> Iterator[None]:
    """It lasts as long as the DELETE may take, so that a killed job holds nobody up for longer."""
    _annotate(handle, format_time(time.time() + REPLY_SECONDS))
    try:
        yield
    except RequestError as error:
        if error.status in (400, 403):
            _annotate(handle, None)
        raise
    except SyncedAgainError:
        _annotate(handle, None)
        raise


def require_no_successor_was_hit(handle: AppHandle, events: Subscription) -> None:
    """Another tool heeds no announcement."""
    app = handle.app
    found = applications.find(handle.argocd, app.name, app.namespace, app.project)
    for each in [*map(Application, [*events.deleted.values()]), *([found] if found and found.terminating else [])]:
        if each.namespace == app.namespace and each.uid != app.uid and TEMPORARY not in each.labels:
            what = f"{app.name} was re-created while our DELETE was on its way, which has hit the new one ({each.uid})"
            advice = "Create it again once that delete has ended. With a ledger, jobs on one name take turns."
            raise LifecycleError("conflict", what, advice=advice)


def _annotate(handle: AppHandle, until: str | None) -> None:
    """Without the right to update, or without its project or cluster, it can still be deleted."""
    try:
        handle.replace(lambda app: app.annotated({ANNOUNCED: until}))
    except RequestError as error:
        if error.status not in (400, 403):
            raise
