"""Which other Applications read a file, as far as this account may see them."""

from __future__ import annotations

import functools

from ..._argocd import applications
from ..._base.task import Json, dig
from ..._git import urls
from ..._model.application import LEDGER, Application
from .platform import Platform
from .values import entries
from .values.entries import Entry
from .values.layout import Layout

# An Application's name, a source of it, and what it reads from that.
_Reading = tuple[str, Json, Entry]


class Neighbours:
    """They come from one request."""

    def __init__(self, platform: Platform) -> None:
        self._argocd = platform.argocd

    @functools.cached_property
    def _listed(self) -> list[Application]:
        found = applications.listing(self._argocd, ("metadata.annotations", "spec"))
        return [app for app in found if not app.is_temporary]

    @functools.cached_property
    def _readings(self) -> dict[str, list[_Reading]]:
        """By path. The patterns are under the empty one."""
        found: dict[str, list[_Reading]] = {}
        for app in self._listed:
            for source, entry in _read_by(app, self._argocd.tracking.home):
                found.setdefault("" if entry.is_pattern else entry.path, []).append((app.name, source, entry))
        return found

    def other_reader(self, code: str, url: str, branch: str, path: str) -> str:
        """Name another Application that reads this file. One that follows HEAD may be on any branch."""
        for name, source, entry in self._readings.get(path, []) + self._readings.get("", []):
            theirs = str(source.get("targetRevision", "")).removeprefix("refs/heads/")
            is_there = theirs in (branch, "", "HEAD") or not branch
            if (
                name != code
                and is_there
                and entry.covers(path)
                and urls.same_repository(source.get("repoURL", ""), url)
            ):
                return name
        return ""

    def is_instance(self, name: str) -> bool:
        return any(app.name == name and LEDGER in app.annotations for app in self._listed)

    def syncing_parent(self, app: Application) -> str:
        tracking = self._argocd.tracking
        tracker = tracking.tracker(app.as_resource())
        parents = (each for each in self._listed if tracking.name_of(each) == tracker and each.name != app.name)
        return next((each.name for each in parents if each.automation is not None), "") if tracker else ""


def _read_by(app: Application, home: str) -> list[tuple[Json, Entry]]:
    found = []
    for source in app.sources:
        # Helm reads a chart's own file without being told.
        texts = ["values.yaml", *(dig(source, "helm", "valueFiles") or [])]
        texts += [each.get("path", "") for each in dig(source, "helm", "fileParameters") or []]
        listed = [entries.read(text, app, source, home) for text in texts]
        found += [
            (Layout(ref=each.ref).source(app.sources) if each.ref else source, each) for each in listed if each.path
        ]
    return found
