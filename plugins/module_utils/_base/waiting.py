"""The one wait loop: events wake it, a read decides, and it fails only for lack of progress."""

from __future__ import annotations

import dataclasses
import threading
from collections.abc import Mapping
from typing import Callable, TypeVar

from .advice import Advice, Reader
from .errors import LifecycleError, Reason
from .resources import Resource, listed, named
from .task import Task

T = TypeVar("T")
SHORTEST_PAUSE = 0.2
LONGEST_PAUSE = 8.0
# What only a controller has to do deserves some patience, however short the stall timeout is.
CONTROLLER_SECONDS = 60


@dataclasses.dataclass(frozen=True)
class Pending:
    """What a look saw when the wait is not over."""

    status: str
    # Higher is better. The timer restarts only when a gauge is higher than ever before.
    gauges: Mapping[str, float] = dataclasses.field(default_factory=dict)
    # Set while the wait is sure to end by itself, as a lease does that nobody renews.
    patient: bool = False
    # Set when the end is near, and no event will announce it.
    soon: bool = False


@dataclasses.dataclass(frozen=True)
class Diagnosis:
    """Why a wait does not end."""

    blockers: list[Resource] = dataclasses.field(default_factory=list)
    cause: str = ""
    advice: Advice = ""
    # The seconds without progress that this cause deserves, however short the stall timeout is.
    patience: float = 0
    # The wait's gauges as this closer look has found them. A cache may not have shown the progress yet.
    gauges: Mapping[str, float] = dataclasses.field(default_factory=dict)

    def told(self, reader: Reader) -> str:
        return f"{self._account}. {reader.text(self.advice)}".rstrip()

    def error(self, reason: Reason, what: str) -> LifecycleError:
        return LifecycleError(reason, what, quote=self._account, advice=self.advice, blockers=listed(self.blockers))

    @property
    def _account(self) -> str:
        blocked = f"Blocked by {named(self.blockers, explained=True)}" if self.blockers else ""
        return ". ".join(part.rstrip(".") for part in (self.cause, blocked) if part)


@dataclasses.dataclass(frozen=True)
class Wait:
    """`subject` leads each progress line; `goal` names the wait in an error, as in "delete of odoo16"."""

    task: Task
    subject: str
    goal: str
    stall_timeout: float
    wakeup: threading.Event = dataclasses.field(default_factory=threading.Event)
    diagnose: Callable[[], Diagnosis] = Diagnosis
    # Called between the looks, to wake a controller that has lost our request.
    wake: Callable[[], None] = lambda: None

    def until(self, look: Callable[[], T | Pending]) -> T:
        """Return the first result of `look` that is not Pending."""
        try:
            return self._until(look)
        finally:
            self.task.show_status(self.subject, "")

    def unless_stalled(self, look: Callable[[], T | Pending]) -> T | None:
        try:
            return self.until(look)
        except LifecycleError as error:
            if error.reason != "stalled":
                raise
            return None

    def _until(self, look: Callable[[], T | Pending]) -> T:
        best: dict[str, float] = {}
        progressed = last_seen = self.task.clock.now()
        pause, status = SHORTEST_PAUSE, ""
        outage: LifecycleError | None = None
        while True:
            self.task.stop_if_abandoned()
            self.wakeup.clear()
            had_outage, outage = outage, None
            try:
                seen = look()
            except LifecycleError as error:
                if not error.hides_state:
                    raise
                outage, seen = error, Pending(f"{error.what}; trying again")
            if not isinstance(seen, Pending):
                return seen

            self.wake()
            now = self.task.clock.now()
            if not outage:
                # An outage is not the fault of what we wait for, and must not lead to force.
                progressed += now - last_seen if had_outage else 0
                last_seen = now
            progressed = now if _improves(best, seen.gauges) else progressed
            if seen.status != status:
                status, pause = seen.status, SHORTEST_PAUSE
                self.task.show_status(self.subject, status)

            until_stall = (last_seen if outage else progressed) + self.stall_timeout - now
            if self.task.seconds_left() <= 0:
                limit = self.task.wait_timeout
                diagnosis = Diagnosis(cause=str(outage)) if outage else self.diagnose()
                raise self._failure("timeout", f"did not end within {limit} s", diagnosis, status)
            if until_stall <= 0 and not seen.patient:
                if outage:
                    raise outage
                diagnosis = self.diagnose()
                # A cause that follows an excused one gets the whole stall timeout, once. It may be as brief as the
                # false errors of a controller that is starting.
                if _improves(best, {**diagnosis.gauges, "unexcused": -diagnosis.patience}):
                    progressed = self.task.clock.now()
                elif now - progressed >= diagnosis.patience:
                    seconds = max(self.stall_timeout, diagnosis.patience)
                    raise self._failure("stalled", f"made no progress for {seconds:g} s", diagnosis, status)
            woken = self._sleep(min(pause, self.task.seconds_left(), until_stall if until_stall > 0 else pause))
            pause = pause if woken else min(pause * (1.1 if seen.soon else 1.6), LONGEST_PAUSE)

    def _failure(self, reason: Reason, what: str, diagnosis: Diagnosis, status: str) -> LifecycleError:
        """Blockers say what the status does, and why."""
        return diagnosis.error(reason, f"{self.goal} {what}" + ("" if diagnosis.blockers else f" ({status})"))

    def _sleep(self, seconds: float) -> bool:
        """Sleep in slices, to notice soon that the playbook was killed."""
        if self.task.look_interval:
            self.task.sleep(min(self.task.look_interval, self.task.seconds_left()))
        end = self.task.clock.now() + seconds
        while (left := end - self.task.clock.now()) > 0 and not self.task.abandoned():
            if self.task.clock.wait(self.wakeup, min(left, 0.5)):
                return True
        return False


def _improves(best: dict[str, float], gauges: Mapping[str, float]) -> bool:
    """Note each new best. A gauge's first reading is no progress."""
    improved = any(value > best.get(name, value) for name, value in gauges.items())
    best.update({name: max(value, best.get(name, value)) for name, value in gauges.items()})
    return improved
