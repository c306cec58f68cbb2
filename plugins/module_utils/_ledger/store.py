"""What a ledger is, wherever it is stored: one record for each name, of which each write is a compare-and-swap."""

from __future__ import annotations

import abc
import dataclasses
import email.utils
import secrets
import time
from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Callable

from .._base.clock import format_time
from .._base.errors import LifecycleError
from .._base.http import Reply
from .._base.resources import Key
from .._base.task import Json
from .._model.evidence import YES, Cause, Evidence, unknown
from .._model.record import Record
from .._model.site import RecordedVolumes
from . import summary

NONCES_KEPT = 8


@dataclasses.dataclass(frozen=True)
class Entry:
    """A record as it was read. The times are the server's, so no runner's clock matters."""

    record: Record
    # None where there is no record.
    version: str | None
    written_at: float
    read_at: float
    # In Gitea, known of a record that we have written.
    commit: str = ""
    _read_on_our_clock: float = dataclasses.field(default_factory=time.monotonic)

    @property
    def is_held(self) -> bool:
        return self.record.lease is not None and self.read_at - self.written_at <= self.record.lease.ttl

    def now(self) -> float:
        return self.read_at + time.monotonic() - self._read_on_our_clock

    def stamp(self) -> str:
        return format_time(self.now())


class Ledger(abc.ABC):
    # What Applications and repositories name it by.
    mark: str
    # By how much the Date of an answer is ahead of the server's own clock.
    _skew = 0.0
    # Lists the marks that Argo CD's Applications have.
    marks_in_use: Callable[[], Iterable[str]] = staticmethod(tuple)

    @abc.abstractmethod
    def read(self, code: str) -> Entry: ...

    @abc.abstractmethod
    def has_run_out(self, entry: Entry) -> bool:
        """Make sure of it before a lease is taken from its holder. A proxy may write the Date by a clock of its own."""

    @abc.abstractmethod
    def headlines(self) -> Iterator[tuple[str, Json]]:
        """Yield each code with its headline. That has the `record` too, unless the last operation has ended well."""

    @abc.abstractmethod
    def summaries(self) -> dict[str, str]:
        """Map each code to its summary, which is empty if it is not known."""

    @abc.abstractmethod
    def _write(self, entry: Entry, record: Record) -> Entry | None: ...

    def swap(self, entry: Entry, record: Record) -> Entry | None:
        """Write `record` in the place of `entry`. Return None if another job has written first."""
        nonces = [secrets.token_hex(8), *entry.record.nonces][:NONCES_KEPT]
        return self._write(entry, record.but(sequence=entry.record.sequence + 1, nonces=nonces))

    def rehearse(self) -> None:
        """Raise unless this account has each right that the ledger needs, as far as that can be tried."""
        return

    def latest(self, entry: Entry) -> Entry:
        return self.read(entry.record.code)

    def owns(self, mark: str | None) -> bool:
        return mark == self.mark

    def awaits_migration(self, entry: Entry, mark: str) -> bool:
        """For a mark that it owns, say whether the name may still belong to the ledger that had that mark."""
        return False

    def lacks_room(self, record: Record) -> str:
        """Say why a new operation might outgrow the record, if it might."""
        return ""

    def doubts_identity(self, entry: Entry) -> str:
        """For an Application with our mark, say why this may yet be another ledger than the one that it means."""
        return ""

    def all_records(self) -> dict[str, Record | None]:
        codes = [*self.summaries()]
        with ThreadPoolExecutor(8) as pool:
            return dict(zip(codes, pool.map(self.legible, codes)))

    def legible(self, code: str) -> Record | None:
        """Return None for a damaged or newer record, which must not hide all the others from an audit."""
        try:
            return self.read(code).record
        except LifecycleError as error:
            if error.reason != "conflict":
                raise
            return None

    def volumes_of_others(self, own_code: str, claims: Collection[Key]) -> RecordedVolumes:
        """Find these claims in the other records. Only those that may name one are read."""
        codes = [code for code, text in self.summaries().items() if summary.may_name(code, text, claims)]
        records, is_complete = self._records(code for code in codes if code != own_code)
        return RecordedVolumes([each for one in records for each in one.volumes if each[1].key in claims], is_complete)

    def volumes_in(self, namespace: str) -> RecordedVolumes:
        """List the claims that deletes have left in a namespace, on whichever cluster."""
        codes = [code for code, text in self.summaries().items() if summary.may_have_left_volumes(text, namespace)]
        records, is_complete = self._records(codes)
        left = [each for record in records for each in record.left_volumes if each[1].namespace == namespace]
        return RecordedVolumes(left, is_complete)

    def _records(self, codes: Iterable[str]) -> tuple[list[Record], Evidence]:
        """Return those that can be read, and whether that is all of them."""
        found = {code: self.legible(code) for code in codes}
        unread = [code for code, record in found.items() if not record]
        doubt = unknown(Cause.NOT_RECORDED, f"the record of {', '.join(unread)} in {self.mark} cannot be read")
        return [record for record in found.values() if record], doubt if unread else YES

    def _now(self, reply: Reply) -> float:
        if "Date" not in reply.headers:
            what = f"the answers of the ledger {self.mark} come without the Date header, by which leases run"
            raise LifecycleError("unreachable", what)
        return email.utils.parsedate_to_datetime(reply.headers["Date"]).timestamp() - self._skew


def not_migrated(code: str, mark: str) -> LifecycleError:
    what = f"{code} belongs to the ledger {mark} in Gitea, until that has moved to this cluster"
    advice = "All jobs must use one ledger. Check the cluster, and run the playbook ledger_migrate."
    return LifecycleError("not_owned", what, advice=advice)
