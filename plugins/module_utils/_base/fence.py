"""What a write checks first when it runs under a lock."""

from __future__ import annotations

import math
from typing import Callable

# Raises unless we may still act, and returns for how many seconds.
Fence = Callable[[], float]


def no_lock() -> float:
    return math.inf
