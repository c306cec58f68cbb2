"""The one delete loop: start, wait, force as the fallback, and prove. Argo CD and Kubernetes are its targets."""

from __future__ import annotations

import threading
from typing import Protocol

from .._base.errors import LifecycleError
from .._base.task import Task
from .._base.waiting import Diagnosis, Pending, Wait
from .._model.options import DeleteOptions
from .._model.outcome import Outcome

# Each round frees at least one object, so only a controller that keeps adding finalizers gets this far.
MOST_ROUNDS = 100


class Target(Protocol):
    """Something to delete, whose plan has been checked."""

    @property
    def subject(self) -> str: ...

    @property
    def patience(self) -> float:
        """The seconds without progress that are a stall, as things stand now."""

    @property
    def wakeup(self) -> threading.Event: ...

    def wake(self) -> None:
        """Wake the controller, if it may have lost the delete."""

    def start(self) -> Pending | None:
        """Return Pending while it is not safe to start. Raise a stall if it never will be."""

    def observe(self) -> Pending | None:
        """Return None once it has gone."""

    def diagnose(self) -> Diagnosis: ...

    def release(self) -> bool:
        """Remove the finalizers that force may remove, and return whether the delete can now go on."""

    def give_up(self, stall: LifecycleError) -> Outcome:
        """End a delete that force could not free, or raise `stall`."""

    def verify(self) -> Outcome:
        """Prove what has gone."""

    def unfinished(self) -> Outcome:
        """Say what a delete that is not awaited has set out to do."""


def delete(task: Task, target: Target, options: DeleteOptions) -> Outcome:
    started = False

    def look() -> bool | Pending:
        nonlocal started
        if not started and (pending := target.start()):
            return pending
        started = True
        return target.observe() or True

    for round_number in range(MOST_ROUNDS):
        try:
            if round_number == 0:
                # Outside the wait, so that a missing right fails at once.
                started = target.start() is None
                if not options.wait:
                    return target.unfinished()
            goal = f"delete of {target.subject}"
            Wait(task, target.subject, goal, target.patience, target.wakeup, target.diagnose, target.wake).until(look)
        except LifecycleError as error:
            # Only a stall leads to force: not an outage, a timeout or a refusal.
            if error.reason != "stalled" or not options.force:
                raise
            task.stop_if_abandoned()
            if not target.release():
                return target.give_up(error)
        else:
            return target.verify()
    what = f"delete of {target.subject} is still held after force has freed it {MOST_ROUNDS} times"
    raise target.diagnose().error("stalled", what)
