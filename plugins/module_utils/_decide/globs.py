"""The patterns of an AppProject."""

from __future__ import annotations

import re
from fnmatch import fnmatchcase


def matches(name: str, pattern: str) -> bool:
    """Argo CD's patterns also have {a,b}."""
    if not (braces := re.search(r"\{([^{}]*)\}", pattern)):
        return fnmatchcase(name, pattern)
    return any(
        matches(name, pattern[: braces.start()] + each + pattern[braces.end() :]) for each in braces[1].split(",")
    )
