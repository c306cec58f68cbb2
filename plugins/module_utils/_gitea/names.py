"""Checks the names that become part of an address in Gitea, which answers some bad ones with a bare 500."""

from __future__ import annotations

import re

from .._base.errors import InputError

_NAME = re.compile(r"[\w.-]{1,100}", re.ASCII)
_RESERVED = re.compile(r"^[.-]$|\.\.|\.(git|wiki|rss|atom)$", re.IGNORECASE)


def plain_name(value: str, what: str) -> str:
    if not _NAME.fullmatch(value) or _RESERVED.search(value):
        raise InputError(
            f"{what} {value!r} is not a name that Gitea accepts",
            advice="Use at most 100 letters, digits, '-', '_' and single '.', and no ending such as .git.",
        )
    return value


def topic_names(values: list[str]) -> list[str]:
    topics = sorted({value.strip().lower() for value in values})
    if bad := [topic for topic in topics if not re.fullmatch(r"[a-z0-9][a-z0-9.-]{0,34}", topic)]:
        raise InputError(f"topics: {bad[0]!r} is not valid", advice="Use at most 35 letters, digits, '-' and '.'.")
    if len(topics) > 25:
        raise InputError(f"topics holds {len(topics)} topics, and Gitea takes 25")
    return topics
