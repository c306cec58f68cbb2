"""The executor: it checks each plan, and then has its steps carried out. Nothing is written in any other way.

A flow is a generator that yields plans. It gets back the result of each plan's last step, or the error.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Generator, Iterable, Mapping
from typing import Any, Callable, TypeVar, cast

from .._base.errors import LifecycleError
from .._base.task import Json, Task
from .._decide.checking import check
from .._ledger.none import NoLedger
from .._model.difference import compared
from .._model.operation_options import LEASE_SECONDS
from .._model.plan import Plan, Step
from .._model.steps import Await, Begin, Cascade, Change, Close, LookAgain, Save
from .lease import Lease

T = TypeVar("T")
Flow = Generator[Plan, Any, T]
# For each type of step, what carries it out.
Carriers = Mapping[type[Step], Callable[[Any], object]]


class Executor:
    """Runs one round. In check mode it checks each plan, and carries none out."""

    def __init__(self, task: Task, lease: Lease | None = None, carriers: Carriers | None = None) -> None:
        ledger = NoLedger()
        self._task, self._lease = task, lease or Lease(task, ledger, ledger.read(""), LEASE_SECONDS)
        self._held = contextlib.ExitStack()
        self._carriers: Carriers = {
            Begin: self._begin,
            Save: lambda step: self._lease.save(),
            Close: lambda step: self._lease.close(step.status),
            LookAgain: lambda step: step,
            Await: lambda step: step.wait(),
            Change: lambda step: step.apply(),
            Cascade: lambda step: step.run(self._lease),
            **(carriers or {}),
        }

    def run(self, flow: Flow[T]) -> T | LookAgain:
        resume = functools.partial(flow.send, None)
        with self._held, contextlib.closing(flow):
            while True:
                try:
                    plan = resume()
                except StopIteration as end:
                    return cast(T, end.value)
                try:
                    if isinstance(result := self.execute(plan), LookAgain):
                        return result
                    resume = functools.partial(flow.send, result)
                except LifecycleError as error:
                    resume = functools.partial(flow.throw, error)

    def execute(self, plan: Plan) -> Any:
        check(plan)
        result = None
        for step in () if self._task.check_mode else plan.steps:
            if isinstance(result := self._carriers[type(step)](step), LookAgain):
                break
        return result

    def _begin(self, step: Begin) -> LookAgain | None:
        if not self._lease.take(step.record):
            return LookAgain()
        self._held.enter_context(self._lease.kept())
        return None


def execute(task: Task, plan: Plan) -> Any:
    """For a kind that has no record. Return the result of the last step."""
    return Executor(task).execute(plan)


def carry_out(task: Task, changes: Iterable[Change], effects: Plan | None = None) -> Json:
    """Make the changes that are needed, in order. `effects` has the other objects that they touch."""
    needed = [change for change in changes if change.needed]
    execute(task, (effects or Plan()).joined(Plan([change.item for change in needed], needed)))
    return compared(task, needed)


def until_begun(flow: Flow[T]) -> Flow[None]:
    """Give the part of a flow that only checks."""
    with contextlib.closing(flow), contextlib.suppress(StopIteration):
        plan = next(flow)
        while not any(isinstance(step, Begin) for step in plan.steps):
            plan = flow.send((yield plan))
