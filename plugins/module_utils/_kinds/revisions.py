"""Tells whether an Application is at a commit, or at a later one."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable

from .._base.task import Json
from .._git import history
from .._git.remote import Remote


class AtOrAfter:
    def __init__(self, commit: str, remote_of: Callable[[str], Remote]) -> None:
        self._commit, self._remote_of = commit, remote_of
        self._leads_to = functools.cache(self._ask_git)

    def is_at(self, revision: str) -> bool:
        return revision.startswith(self._commit)

    def holds_for(self, source: Json, revision: str) -> bool:
        """`revision` is that of this source."""
        if not re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", revision):
            return False
        return self.is_at(revision) or self._leads_to(
            source["repoURL"], source.get("targetRevision") or "HEAD", revision
        )

    def _ask_git(self, url: str, target: str, revision: str) -> bool:
        return history.leads_to(self._remote_of(url), target, self._commit, revision)
