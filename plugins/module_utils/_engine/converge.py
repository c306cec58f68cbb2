"""The way in for each Application and instance: look, run the flow, and look again if that had to wait."""

from __future__ import annotations

from typing import Callable, TypeVar

from .._base.errors import LifecycleError
from .._model.record import Recorded
from .._model.steps import LookAgain
from .executor import Executor, Flow
from .subject import Subject

S = TypeVar("S", bound=Subject)
T = TypeVar("T")
MOST_ROUNDS = 50


def converge(look: Callable[[], S], flow: Callable[[S], Flow[T]]) -> T:
    for _ in range(MOST_ROUNDS):
        subject = look()
        # Instances and plain Applications share the names in Argo CD, and so the records in Kubernetes.
        if subject.record.recorded is not Recorded.NOTHING:
            subject.refuse_other_ledger(f"the name {subject.code}", subject.record.mark)
        result = Executor(subject.task, subject.lease, subject.carriers()).run(flow(subject))
        if not isinstance(result, LookAgain):
            return result
    what = f"other jobs took their turn on {subject.code} {MOST_ROUNDS} times before this one could"
    raise LifecycleError("operation_in_progress", what, advice="Run again when they have ended.")
