"""What a project's sync windows say of one Application, now."""

from __future__ import annotations

import dataclasses
import datetime

from .evidence import NO, Evidence


@dataclasses.dataclass(frozen=True)
class Freeze:
    # Its detail names the window.
    closed: Evidence = NO
    admits_manual_sync: bool = True
    ends: datetime.datetime | None = None

    def __str__(self) -> str:
        return self.closed.detail + (f" until {self.ends:%Y-%m-%d %H:%M} UTC" if self.ends else "")
