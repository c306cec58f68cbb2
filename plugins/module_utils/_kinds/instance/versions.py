"""Notes an instance's values and chart for a rollback, and picks the ones to go back to."""

from __future__ import annotations

import posixpath
import re

from ..._base.errors import LifecycleError
from ..._decide.drift import to_apply
from ..._model.application import Application
from ..._model.record import Operation, Version
from .settings import Settings
from .values.layout import chart_source

CHART = ("chart_repo", "chart", "chart_path", "chart_revision")
SHORTEST_NAME = 7
# A chart's folder may have the values of many tenants too.
_OF_CHART = re.compile(r"(templates|charts|crds|files)/.+|(Chart|values)\.yaml|Chart\.lock")


def of(app: Application, commit: str | None, *, is_current: bool) -> Version | None:
    """`is_current` says whether its status is about that commit."""
    chosen, index = Settings.of(app), app.sources.index(chart_source(app.sources))
    resolved = dict(enumerate(app.revisions)).get(index, "") if is_current else ""
    is_healthy = is_current and app.health in ("Healthy", "Suspended") and not (app.syncing or to_apply(app))
    return Version(commit, {name: getattr(chosen, name) for name in CHART}, resolved, is_healthy) if commit else None


def chart_changes(folder: str, then: dict[str, str], now: dict[str, str]) -> set[str]:
    """List the chart's files that differ between two commits, of which each gives the ids of its files."""
    changed = {path for path, _ in then.items() ^ now.items()}
    return {path for path in changed if _OF_CHART.fullmatch(posixpath.relpath(path, folder.strip("/") or "."))}


def reached(operation: Operation) -> Version | None:
    """Give what a good operation has left. In a record of format 1, only the commit is known."""
    if operation.status != "succeeded" or not operation.commit:
        return None
    found = operation.after or Version(operation.commit, was_healthy=True)
    return found if found.was_healthy else None


def good(changes: list[Operation]) -> list[Version]:
    """List those that were seen healthy, newest first."""
    return [found for each in changes for found in (reached(each), each.before) if found and found.was_healthy]


def named(changes: list[Operation], name: str, code: str) -> Version:
    """Operations that changed only the chart share a commit. The newest counts, but a rollback changes no answer."""
    fitting = [
        each
        for each in changes
        if any(len(name) >= SHORTEST_NAME and text.startswith(name) for text in (each.id, each.commit or ""))
    ]
    # One that was not awaited may have been good. The next operation has seen that.
    found = [reached(each) for each in sorted(fitting, key=lambda each: bool(each.restores))]
    found += [
        each.before
        for each in changes
        if each.before
        and each.before.was_healthy
        and len(name) >= SHORTEST_NAME
        and each.before.commit.startswith(name)
    ]
    if version := next(filter(None, found), None):
        return version
    known = ", ".join([*dict.fromkeys(each.commit[:10] for each in good(changes))][:5]) or "none"
    what = f"{name} is {'not known to have been healthy' if fitting else 'not in the operation log of this tenant'}"
    raise LifecycleError(
        "not_found", f"{code} cannot be rolled back: {what}", advice=f"The last good commits are: {known}."
    )


def attempts(changes: list[Operation]) -> list[tuple[Operation, Version]]:
    """List the first, and the failed ones that it has followed, each with what it began from. Newest first."""
    found: list[tuple[Operation, Version]] = []
    for each in changes:
        if not each.before or (found and each.status == "succeeded"):
            break
        found.append((each, each.before))
        if each.before.was_healthy:
            break
    return found
