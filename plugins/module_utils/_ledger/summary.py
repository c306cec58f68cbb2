"""A few lines that are stored beside a record, so that one list tells which records are worth reading."""

from __future__ import annotations

import re
from collections.abc import Collection

from .._base.resources import Key
from .._base.task import Json
from .._model.record import Record, signature

MOST_VOLUMES_NAMED = 50
MOVED, UNREADABLE = "moved", "unreadable"
_VOLUMES = re.compile(r"^Volumes: (.*)$", re.MULTILINE)
_LEFT_IN = re.compile(r"^Volumes left in: (.*)$", re.MULTILINE)
_VALUES = re.compile(r"^Values: (.*)$", re.MULTILINE)
_DUE = re.compile(r"^Delete due: (.*)$", re.MULTILINE)
_HEADLINE = re.compile(r"\S+: (?P<kind>\S+) (?P<status>[a-z]+)(?P<leftovers> with leftovers)?")


def of(record: Record) -> str:
    operation = record.operation
    state = f"record {MOVED}" if record.moved_to else f"{record.kind_of(operation)} {operation.status}"
    first = f"{record.code}: {state}{' with leftovers' if record.leftovers else ''}"
    # Those that hold the code are found by it.
    names = sorted({each.name for _, each in record.volumes if record.code not in each.name})
    volumes = f"\nVolumes: {' '.join(names) if len(names) <= MOST_VOLUMES_NAMED else '*'}" if names else ""
    left_in = " ".join(sorted({each.namespace for _, each in record.left_volumes})) or "-"
    values = "\nValues: present" if record.values else "\nValues: archived" if record.retired_values else ""
    due = f"\nDelete due: {record.due_at}" if record.due_at else ""
    return f"{first}\n\nStarted by {signature(operation.actor)}.{volumes}\nVolumes left in: {left_in}{values}{due}"


def headline(summary: str) -> Json:
    """Give the last operation's `kind` and `status`, any `leftovers`, the `values`' state and `due_at`."""
    match, values, due = _HEADLINE.match(summary), _VALUES.search(summary), _DUE.search(summary)
    more = {"values": values and values[1], "due_at": due and due[1]}
    return {**match.groupdict(), **more} if match else {"kind": "unknown", "status": UNREADABLE}


def may_name(code: str, summary: str, claims: Collection[Key]) -> bool:
    named = {name for line in _VOLUMES.findall(summary) for name in line.split()}
    return not summary or "*" in named or any(code in key[3] or key[3] in named for key in claims)


def may_have_left_volumes(summary: str, namespace: str) -> bool:
    line = _LEFT_IN.search(summary)
    return not line or namespace in line[1].split()
