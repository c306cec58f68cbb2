"""Reads the entries of `valueFiles` as Argo CD's repo server does."""

from __future__ import annotations

import dataclasses
import fnmatch
import posixpath
import re
from collections.abc import Iterable

from ...._base.task import Json, dig
from ...._model.application import Application

_VARIABLE = re.compile(r"\$(?:(\$)|(\w+)|\{(\w+)\})")


@dataclasses.dataclass(frozen=True)
class Entry:
    text: str
    # The source whose repository has it, which is empty for the chart's own. None for a URL.
    ref: str | None
    # From the root of that repository. Since Argo CD 3.4 it may be a pattern.
    path: str

    @property
    def is_pattern(self) -> bool:
        return bool({*self.path} & {*"*?["})

    def covers(self, path: str) -> bool:
        if not self.is_pattern:
            return path == self.path
        return any(_fits(each.split("/"), path.split("/")) for each in _alternatives(self.path))


def of(app: Application, source: Json, home: str) -> list[Entry]:
    """`home` is Argo CD's own namespace."""
    return [read(text, app, source, home) for text in dig(source, "helm", "valueFiles") or []]


def read(text: str, app: Application, source: Json, home: str) -> Entry:
    first, slash, rest = text.partition("/")
    ref = first[1:] if first in [f"${each['ref']}" for each in app.sources if each.get("ref")] else ""
    known = {
        "NAME": app.name if app.namespace in ("", home) else f"{app.namespace}_{app.name}",
        "NAMESPACE": app.site.destination.get("namespace", ""),
        "PROJECT_NAME": app.project,
        "SOURCE_REPO_URL": source.get("repoURL", ""),
        "SOURCE_PATH": source.get("path", ""),
        "SOURCE_TARGET_REVISION": source.get("targetRevision", ""),
        **dict.fromkeys(("REVISION", "REVISION_SHORT", "REVISION_SHORT_8"), "*"),
    }
    variables = {f"ARGOCD_APP_{name}": value for name, value in known.items()}
    path = _VARIABLE.sub(lambda each: each[1] or variables.get(each[2] or each[3], ""), slash + rest if ref else text)
    if re.match(r"[A-Za-z][\w+.-]*:", path) or not (ref or source.get("path")):
        return Entry(text, None, "")
    return Entry(text, ref, posixpath.normpath(posixpath.join(source.get("path", ""), path)).lstrip("/"))


def expanded(found: list[Entry], paths: Iterable[str]) -> list[str]:
    """List the files in Helm's order. One that an entry names outright keeps that place."""
    named = {each.path for each in found if not each.is_pattern}
    # Argo CD lists the files of a folder before those below it.
    others = sorted({*paths} - named, key=lambda path: (path.split("/")[:-1], path))
    listed = ([*filter(each.covers, others)] if each.is_pattern else [each.path] for each in found)
    return [*dict.fromkeys(path for part in listed for path in part)]


def _alternatives(pattern: str) -> list[str]:
    if not (found := re.search(r"\{([^{}]*)\}", pattern)):
        return [pattern]
    start, end = pattern[: found.start()], pattern[found.end() :]
    return [each for word in found[1].split(",") for each in _alternatives(start + word + end)]


def _fits(pattern: list[str], path: list[str]) -> bool:
    if not (pattern and path):
        return pattern == path
    if pattern[0] == "**":
        return any(_fits(pattern[1:], path[index:]) for index in range(len(path) + 1))
    return fnmatch.fnmatchcase(path[0], pattern[0].replace("[^", "[!")) and _fits(pattern[1:], path[1:])
