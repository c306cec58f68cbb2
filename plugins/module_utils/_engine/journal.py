"""The lock under which a delete runs, and the record from which another run can finish it."""

from __future__ import annotations

from typing import Protocol

from .._base.fence import no_lock
from .._base.resources import Resource


class Journal(Protocol):
    def fence(self) -> float: ...

    def beginning(self, going: list[Resource], retained: list[Resource]) -> None: ...

    def forcing(self, leftovers: list[Resource]) -> None: ...


class NoJournal:
    def fence(self) -> float:
        return no_lock()

    def beginning(self, going: list[Resource], retained: list[Resource]) -> None:
        """Without a ledger, the result is the only record."""

    def forcing(self, leftovers: list[Resource]) -> None:
        """Likewise."""
