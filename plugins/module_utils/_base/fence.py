"""What a write checks first when it runs under a lock."""

from __future__ import annotations

import math
from typing import Callable

# Raises unless we may still act, and returns for how many seconds.
Fence = Callable[[], float]


def no_lock() -> float:
    return math.inf


def without_lease() -> float:
    """The fence of a task that has found nothing to change."""
    raise NeedsLeaseError


class NeedsLeaseError(Exception):
    """A wait that began with nothing to change has found that it must write."""


class OutdatedError(Exception):
    """The task has waited, or another job has written the record since we read it. All must be read again."""
