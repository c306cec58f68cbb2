"""A sync or a resource action, in its turn. It takes the lease only once it has to write."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Callable

from ..._argocd import windows
from ..._argocd.client import GoneError
from ..._argocd.handle import AppHandle
from ..._base.errors import LifecycleError
from ..._base.task import Json
from ..._decide import freezes
from ..._engine.delete import Deletion
from ..._engine.executor import Flow
from ..._engine.turn import await_turn
from ..._model.plan import Item, Plan, Step
from ..._model.record import SYNC
from ..._model.steps import Close
from .subject import Plain

# Gives the steps with which the writes begin.
Beginning = Callable[[], list[Step]]
Work = Callable[[Plain, Beginning], Flow[Json]]


def in_turn(subject: Plain, work: Work) -> Flow[Json]:
    if not (app := (yield from await_turn(subject, Deletion))):
        raise GoneError(subject.name)
    if app.is_suspended:
        what = f"{app.name} is suspended, and this would start it"
        raise LifecycleError("conflict", what, advice="Run the playbook instance_resume, or set suspended: false.")
    last, has_begun = subject.operation, False
    was_killed = last.status == "running" and not subject.entry.is_held

    def begin() -> list[Step]:
        nonlocal has_begun
        if was_killed and last.kind != SYNC:
            # The next run of that job knows by its record that it has work left.
            what = f"{subject.record.kind_of(last)} of {subject.code} was cut short ({last.origin})"
            raise LifecycleError("operation_in_progress", what, advice="Run that job again first, or leave ledger out.")
        has_begun = True
        return [subject.begin(subject.record.starting(subject.new_operation(SYNC, uid=app.uid)))]

    result = yield from work(subject, begin)
    if has_begun or (was_killed and last.kind == SYNC):
        yield Plan(steps=[*([] if has_begun else begin()), Close("succeeded")])
    return result


def at_window(handle: AppHandle) -> Sequence[Item]:
    verdict = freezes.before_manual_step(handle.app, windows.of(handle))
    handle.argocd.task.warn(verdict.warning)
    return verdict.items
