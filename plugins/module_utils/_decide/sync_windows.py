"""Sync windows: whether they keep auto-sync from deploying, whether they admit a manual sync, and until when."""

from __future__ import annotations

import datetime
import re
import zoneinfo

from .._base.task import Json
from .._model.evidence import yes
from .._model.freeze import Freeze
from .._model.site import Site
from .globs import matches

# Windows that overlap each other may never leave a gap.
MOST_STEPS = 500
_SECONDS = {"h": 3600, "m": 60, "s": 1}


def applies(window: Json, site: Site) -> bool:
    destination = site.destination
    subjects: dict[str, list[str | None]] = {
        "applications": [site.name],
        "clusters": [destination.get("name"), destination.get("server")],
        "namespaces": [destination.get("namespace")],
    }
    found = [
        any(matches(name, pattern) for pattern in window[field] for name in names if name)
        for field, names in subjects.items()
        if window.get(field)
    ]
    return bool(found) and (all if window.get("andOperator") else any)(found)


def judged(assigned: list[Json], active: list[Json], site: Site) -> Freeze:
    if not (closing := _closing(assigned, active)):
        return Freeze()
    window = closing[0]
    name = f"{window['kind']} window `{window.get('schedule')}` for {window.get('duration')}"
    state = "is active" if window["kind"] == "deny" else "is not open"
    admits = all(each.get("manualSync") for each in closing)
    return Freeze(yes(f"the {name} of the project {site.project} {state}"), admits)


def next_opening(assigned: list[Json], now: float) -> datetime.datetime | None:
    """Return None if that cannot be told. It takes the optional package croniter."""
    try:
        for _ in range(MOST_STEPS):
            starts = [(each, _next_start(each, now - _duration(each))) for each in assigned]
            active = [each for each, start in starts if start <= now]
            if not (closing := _closing(assigned, active)):
                return datetime.datetime.fromtimestamp(now, datetime.timezone.utc)
            if active:
                now = max(_next_start(each, now, backwards=True) + _duration(each) for each in closing)
            else:
                now = min(start for each, start in starts if each in closing)
    except (ImportError, ValueError, KeyError):
        pass
    return None


def _closing(assigned: list[Json], active: list[Json]) -> list[Json]:
    """An active deny window wins. Where there are allow windows, one must be active."""
    if active:
        return [each for each in active if each.get("kind") == "deny"]
    return [each for each in assigned if each.get("kind") == "allow"]


def _duration(window: Json) -> float:
    return sum(float(number) * _SECONDS[unit] for number, unit in re.findall(r"([\d.]+)([a-z]+)", window["duration"]))


def _next_start(window: Json, after: float, *, backwards: bool = False) -> float:
    """Find the first start after that time, or the last one up to it."""
    from croniter import croniter

    zone = zoneinfo.ZoneInfo(window["timeZone"]) if window.get("timeZone") else datetime.timezone.utc
    schedule = croniter(window["schedule"], datetime.datetime.fromtimestamp(after + backwards, zone))
    return float(schedule.get_prev(float) if backwards else schedule.get_next(float))
