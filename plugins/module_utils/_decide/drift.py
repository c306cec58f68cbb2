"""Tells objects that are OutOfSync for good from a status that lags behind a sync. Pure functions."""

from __future__ import annotations

import enum

from .._base.clock import parse_time
from .._base.resources import Resource
from .._base.task import dig
from .._model.application import Application, is_missing

# The controller compares from its cache, which shows its own writes a little later.
CACHE_SECONDS = 5
# Before Argo CD 2.13, self-heal starts again every five seconds.
CACHE_SECONDS_AFTER_HEALING = 2


class Drift(enum.Enum):
    NONE = enum.auto()
    # Only a fresh comparison can tell.
    UNCERTAIN = enum.auto()
    HEALING = enum.auto()
    LASTING = enum.auto()


def to_apply(app: Application) -> list[Resource]:
    extra = set(app.extra)
    return [each for each in app.out_of_sync if each not in extra]


def judged(app: Application) -> Drift:
    """The last sync was for what is to be deployed now, and has succeeded."""
    if not (drifted := {each.key for each in to_apply(app)}):
        return Drift.NONE
    needed = CACHE_SECONDS
    if (app.automation or {}).get("selfHeal"):
        # Self-heal names its objects without their namespace.
        named = {(each["kind"], each["name"]) for each in dig(app.last_sync, "operation", "sync", "resources") or []}
        healed = {each.key for each in to_apply(app) if (each.kind, each.name) in named}
        missing = {Resource.from_entry(each).key for each in app.resources if is_missing(each)}
        if not drifted <= healed - missing:
            return Drift.HEALING
        needed = CACHE_SECONDS_AFTER_HEALING
    compared, finished = app.status.get("reconciledAt"), app.last_sync.get("finishedAt")
    is_fresh = compared and finished and parse_time(compared) - parse_time(finished) >= needed
    return Drift.LASTING if is_fresh else Drift.UNCERTAIN


def is_emptied(app: Application) -> bool:
    """Auto-sync refuses to prune all that an Application has, unless it has allowEmpty."""
    return app.prunes and bool(app.extra) and not app.rendered and not (app.automation or {}).get("allowEmpty")
