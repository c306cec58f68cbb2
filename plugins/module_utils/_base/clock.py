"""The clock that tests replace, and time stamps as the servers write them."""

from __future__ import annotations

import datetime
import re
import threading
import time


class Clock:
    def now(self) -> float:
        return time.monotonic()

    def wait(self, event: threading.Event, seconds: float) -> bool:
        return event.wait(seconds)


def parse_time(stamp: str) -> float:
    """Read RFC 3339, to the second."""
    return datetime.datetime.strptime(re.sub(r"\.\d+", "", stamp), "%Y-%m-%dT%H:%M:%S%z").timestamp()


def format_time(seconds: float) -> str:
    return datetime.datetime.fromtimestamp(seconds, datetime.timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")
