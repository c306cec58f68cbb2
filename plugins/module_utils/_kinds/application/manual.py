"""A sync or a resource action under the lease. It takes that only once it has to write."""

from __future__ import annotations

import contextlib
from typing import Callable

from ..._argocd.handle import AppHandle, GoneError
from ..._base.errors import LifecycleError
from ..._base.fence import NeedsLeaseError, without_lease
from ..._base.task import Json
from ..._engine import turn as gate
from ..._model.record import SYNC
from .plain import Plain, PlainDelete


def in_turn(subject: Plain, work: Callable[[AppHandle], Json]) -> Json:
    subject.require_ours()
    gate.await_turn(subject, PlainDelete)
    if not (app := subject.app):
        raise GoneError(subject.name)
    last, check_mode = subject.operation, subject.task.check_mode
    was_killed = last.status == "running" and not subject.entry.is_held
    if check_mode or not (was_killed and last.kind == SYNC):
        with contextlib.suppress(NeedsLeaseError):
            result = work(AppHandle(subject.argocd, app, without_lease))
            if not (check_mode and result["changed"]):
                return result
    if was_killed and last.kind != SYNC:
        # The next run of that job knows by its record that it has work left.
        what = f"{subject.record.kind_of(last)} of {subject.code} was cut short ({last.origin})"
        raise LifecycleError("operation_in_progress", what, advice="Run that job again first, or leave ledger out.")
    if check_mode:
        return result
    with subject.leased(subject.record.starting(subject.new_operation(SYNC, uid=app.uid))) as lease:
        result = work(AppHandle(subject.argocd, app, lease.fence))
        lease.close("succeeded")
    return result
