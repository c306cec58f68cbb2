"""The lease on one name, which its holder renews in the background and checks before each destructive call."""

from __future__ import annotations

import contextlib
import math
import secrets
import threading
from collections.abc import Iterator
from typing import Any, Callable

from .._base.errors import LifecycleError, RequestError
from .._base.resources import Resource, with_uids
from .._base.task import Task
from .._ledger.store import Entry, Ledger
from .._model.record import Record, Stage, Terms

LONGEST_RENEWAL_PAUSE = 30.0
MOST_WRITES = 5


class Lease:
    def __init__(self, task: Task, ledger: Ledger, entry: Entry, ttl: int) -> None:
        self._task, self._ledger, self._entry, self._ttl = task, ledger, entry, ttl
        self._terms = Terms(secrets.token_hex(8), ttl)
        self._lock = threading.RLock()
        self._ended = threading.Event()
        self._written, self._is_taken = 0.0, False
        # What the next write will store.
        self.record = entry.record

    def take(self, record: Record) -> bool:
        """Write `record` with our lease. Return False if another job holds one, or has written since we read."""
        self._task.stop_if_abandoned()
        if self._entry.record.lease and not self._ledger.has_run_out(self._entry):
            return False
        self._written = self._task.clock.now()
        running = record.with_operation(status="running", ended_at=None, error=None).but(lease=self._terms)
        if not (entry := self._ledger.swap(self._entry, running)):
            return False
        self._entry, self.record, self._is_taken = entry, entry.record, True
        return True

    @contextlib.contextmanager
    def kept(self) -> Iterator[None]:
        """Renew it in the background. A failure inside the block closes the operation as failed."""
        threading.Thread(target=self._keep, daemon=True).start()
        try:
            yield
        except LifecycleError as error:
            if self._ledger.mark:
                # A fleet's instances share one task, which cannot tell for which of them it has written.
                error.details.update(changed=True, operation=self.record.operation.id)
            if not self._ended.is_set():
                with contextlib.suppress(LifecycleError):
                    self.close("failed", error={"reason": error.reason, "what": error.what})
            raise
        finally:
            self._ended.set()

    def note(self, **fields: Any) -> None:
        """Change the record. That is stored with the next write."""
        with self._lock:
            self.record = self.record.but(**fields)

    def note_operation(self, **fields: Any) -> None:
        with self._lock:
            self.record = self.record.with_operation(**fields)

    def change(self, edit: Callable[[Record], Record]) -> None:
        with self._lock:
            self.record = edit(self.record)

    def save(self) -> None:
        with self._lock:
            started = self._task.clock.now()
            for _ in range(MOST_WRITES):
                if entry := self._ledger.swap(self._entry, self.record):
                    self._entry, self._written = entry, started
                    return
                self._confirm()
        what = f"the record of {self.record.code} changed under each of {MOST_WRITES} writes, though its lease is ours"
        raise LifecycleError("conflict", what, advice="Stop whatever else writes to the ledger, and run again.")

    def close(self, status: str, **operation: Any) -> None:
        with self._lock:
            self._ended.set()
            ended_at = None if status == "pending" else self._entry.stamp()
            self.note_operation(status=status, ended_at=ended_at, **operation)
            self.note(lease=None)
            self.save()

    def fence(self) -> float:
        """Raise unless the lease is still ours, and return for how many seconds it will be."""
        with self._lock:
            if not self._is_taken:
                # Only a temporary Application is written before a Begin.
                return math.inf
            self._confirm()
            if self._seconds_left() < self._ttl / 2:
                self.save()
            if (seconds := self._seconds_left()) < 1:
                error = RequestError(
                    "unreachable", "the ledger writes too slowly for the lease", method="PUT", transient=True
                )
                raise error.saying("", "Raise lease_ttl.")
            return seconds

    def beginning(self, going: list[Resource], retained: list[Resource]) -> None:
        """Store that the cascade may start, with what it takes and leaves."""
        last = self.record.operation
        if last.stage is Stage.NOT_BEGUN or (last.stage is Stage.BEGUN and retained != last.retained):
            self.note_operation(stage=Stage.BEGUN, going=with_uids(going, last.going), retained=retained)
            self.save()

    def forcing(self, leftovers: list[Resource]) -> None:
        """Store this before the Application goes: afterwards nothing else says that these objects are ours to sweep."""
        last = self.record.operation
        # What a sweep gives up on is on record already.
        if last.stage is not Stage.SWEEP:
            self.note_operation(stage=Stage.FORCING, going=with_uids(leftovers, last.going))
            self.save()

    def _seconds_left(self) -> float:
        return self._written + self._ttl - self._task.clock.now()

    def _confirm(self) -> None:
        entry = self._ledger.latest(self._entry)
        if entry.record.lease != self._terms:
            self._ended.set()
            operation = entry.record.operation
            kind = entry.record.kind_of(operation)
            raise LifecycleError(
                "lease_lost",
                f"this job has lost its lease on {self.record.code}, and stops",
                advice=f"The ledger now shows {kind} {operation.status}, {operation.origin}.",
            )
        # A renewal whose reply was lost may have landed.
        self._entry = entry

    def _keep(self) -> None:
        pause = min(self._ttl / 3, LONGEST_RENEWAL_PAUSE)
        while (
            not self._ended.wait(max(self._written + pause - self._task.clock.now(), 1)) and not self._task.abandoned()
        ):
            # A failure here shows at the next fence.
            with self._lock, contextlib.suppress(LifecycleError):
                if not self._ended.is_set() and self._task.clock.now() - self._written >= pause:
                    self.save()
