"""Where in a YAML text each node stands, by the parser's own positions."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterator
from typing import Any

from .yaml_text import events

# What may stand between two tokens.
_GAP = re.compile(r"(?:\s|#.*|[&!]\S*)*")


@dataclasses.dataclass
class Node:
    event: Any
    # With its anchor and its tag.
    start: int
    end: int
    entries: list[Entry] = dataclasses.field(default_factory=list)

    def is_a(self, kind: str) -> bool:
        return type(self.event).__name__.startswith(kind)

    @property
    def is_block(self) -> bool:
        """Whether it is a mapping or a list that is laid out by indentation."""
        return bool(self.entries) and not self.event.flow_style

    @property
    def style(self) -> str:
        return getattr(self.event, "style", None) or ""

    @property
    def anchor(self) -> str:
        return "" if self.is_a("Alias") else self.event.anchor or ""


@dataclasses.dataclass
class Entry:
    """A key with its value, an item of a list, or a document."""

    start: int
    # Just after its colon or its dash.
    separator: int
    value: Node
    key: Node | None = None


def documents(text: str) -> list[Node]:
    stream = events(text)
    return [_node(text, event, stream) for event in stream if hasattr(event, "anchor")]


def next_token(text: str, position: int) -> int:
    found = _GAP.match(text, position)
    return found.end() if found else position


def line_start(text: str, position: int) -> int:
    return text.rfind("\n", 0, position) + 1


def line_end(text: str, position: int) -> int:
    """Give the place before the line break."""
    found = re.compile(r"\r?\n|\Z").search(text, position)
    return found.start() if found else position


def _node(text: str, event: Any, stream: Iterator[Any]) -> Node:
    node = Node(event, event.start_mark.index, event.end_mark.index)
    if node.style in ("|", ">"):
        # The parser counts the blank lines below as its own, which they are only with a plus.
        own = text[node.start : node.end]
        keeps = "+" in text[next_token(text, node.start) :][:3]
        node.end = line_end(text, node.start + len(re.sub(r"\r?\n\Z", "", own) if keeps else own.rstrip()))
    if not hasattr(event, "flow_style"):
        return node
    after = node.start
    while hasattr(following := next(stream), "anchor"):
        first = _node(text, following, stream)
        if node.is_a("Mapping"):
            entry = Entry(first.start, next_token(text, first.end) + 1, _node(text, next(stream), stream), first)
        else:
            dash = first.start if event.flow_style else next_token(text, after)
            entry = Entry(dash, dash + 1, first)
        node.entries.append(entry)
        after = entry.value.end
    # A block ends only at the next token, below any comments.
    node.end = following.end_mark.index if event.flow_style else after
    return node
