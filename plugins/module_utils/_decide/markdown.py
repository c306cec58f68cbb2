"""Writes a preview for a pull request: what is lost comes first, and the diffs last, as far as there is room."""

from __future__ import annotations

import collections
import re

from .._base.resources import Resource
from .._base.task import Json
from .._model.plan import VOLUME_KINDS

# GitHub takes 65,536 characters in a comment. A job may add a few lines of its own.
MOST_BYTES = 60_000
_TITLES = {"delete": "Deleted", "unknown": "Unknown", "keep": "Left behind", "create": "Created", "update": "Changed"}


def of(found: Json) -> str:
    """`found` has `changes` and `alerts`."""
    order = [*_TITLES]
    changes = sorted(found["changes"], key=lambda each: (order.index(each["action"]), *_rank(each)))
    counts = collections.Counter(each["action"] for each in changes)
    summary = ", ".join(f"{counts[action]} {title.lower()}" for action, title in _TITLES.items() if counts[action])
    parts = [f"In the cluster: {summary}." if changes else "Nothing changes in the cluster."]
    alerts = [f"\n\n> **{_text(alert)}**" for alert in found["alerts"]]
    parts += _fitting(alerts, MOST_BYTES // 4, "alerts")
    lines = []
    for index, each in enumerate(changes):
        is_first = not index or changes[index - 1]["action"] != each["action"]
        lines.append(f"\n\n### {_TITLES[each['action']]}\n" * is_first + f"\n- {_line(each)}")
    parts += _fitting(lines, MOST_BYTES - _size(parts), "objects")
    # No line of an indented block can end it.
    diffs = [
        f"\n\n{_line(each)}\n\n    " + "\n    ".join(each["diff"].splitlines()) for each in changes if each["diff"]
    ]
    parts += _fitting(["\n\n### Diffs", *diffs], MOST_BYTES - _size(parts), "diffs") if diffs else []
    return "".join(parts)


def _rank(change: Json) -> tuple[bool, bool]:
    return change["kind"] not in (*VOLUME_KINDS, "Namespace"), change["kind"] != "Application"


def _line(change: Json) -> str:
    name = re.sub(r"[`\s]+", " ", str(Resource.from_entry(change)))
    owner = f" of {_text(change['application'])}" if change.get("application") not in (None, change["name"]) else ""
    return f"`{name}`{owner}" + (f": {_text(change['note'])}" if change["note"] else "")


def _text(text: str) -> str:
    """A server's words may hold markup, or mention someone."""
    return re.sub(
        r"[\\`*_\[\]<>&|~#@!$]", lambda found: "@\u200b" if found[0] == "@" else f"\\{found[0]}", " ".join(text.split())
    )


def _fitting(parts: list[str], room: int, what: str) -> list[str]:
    """The room for saying that some are left out is the job's."""
    for count, part in enumerate(parts):
        if (room := room - _size([part])) < 0:
            return [*parts[:count], f"\n\n{len(parts) - count} more {what} do not fit here. The result has them all."]
    return parts


def _size(parts: list[str]) -> int:
    return sum(len(each.encode()) for each in parts)
