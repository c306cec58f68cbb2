"""The ledger of a task that names none. It remembers nothing, and locks nobody out."""

from __future__ import annotations

import time
from collections.abc import Iterator

from .._base.task import Json
from .._model.record import Record
from .store import Entry, Ledger


class NoLedger(Ledger):
    mark = ""

    def read(self, code: str) -> Entry:
        return self._entry(Record(code))

    def latest(self, entry: Entry) -> Entry:
        return entry

    def owns(self, mark: str | None) -> bool:
        return True

    def has_run_out(self, entry: Entry) -> bool:
        return True

    def headlines(self) -> Iterator[tuple[str, Json]]:
        return iter(())

    def summaries(self) -> dict[str, str]:
        return {}

    def _write(self, entry: Entry, record: Record) -> Entry:
        return self._entry(record)

    def _entry(self, record: Record) -> Entry:
        return Entry(record, None, time.time(), time.time())
