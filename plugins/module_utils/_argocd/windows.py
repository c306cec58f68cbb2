"""Sync windows: whether they keep auto-sync from deploying, whether they admit a manual sync, and until when."""

from __future__ import annotations

import dataclasses
import datetime
import re
import time
import zoneinfo
from fnmatch import fnmatchcase

from .._base.http import segment
from .._base.task import Json
from .._model.application import Application
from .._model.evidence import NO, Cause, Evidence, unknown, yes
from .._model.site import Site
from .client import ArgoCD

# Windows that overlap each other may never leave a gap.
MOST_STEPS = 500
_SECONDS = {"h": 3600, "m": 60, "s": 1}


@dataclasses.dataclass(frozen=True)
class Freeze:
    # Its detail names the window.
    closed: Evidence = NO
    admits_manual_sync: bool = True
    ends: datetime.datetime | None = None


def read(argocd: ArgoCD, site: Site, live: Application | None) -> Freeze:
    """Argo CD says which windows are active, so that no runner's clock decides."""
    if live and (live.project, live.site.destination) == (site.project, site.destination):
        query = {"project": live.project, "appNamespace": live.namespace}
        reply = argocd.request("GET", f"/applications/{segment(live.name)}/syncwindows", query=query, accept=[403, 404])
        if reply.status == 200:
            found = judged(reply.data.get("assignedWindows") or [], reply.data.get("activeWindows") or [], site)
            # Only the project has a window's time zone.
            return _with_end(found, _assigned(argocd, site) or {}) if found.closed.is_yes else found
    doubt = Freeze(
        unknown(Cause.FORBIDDEN, f"this account may not read the sync windows of the project {site.project}")
    )
    if (assigned := _assigned(argocd, site)) is None:
        # A window that is closed for the Application where it is now is likely to be so where it goes.
        moves = live and live.project == site.project and live.site.destination != site.destination
        return present if live and moves and (present := read(argocd, live.site, live)).closed.is_yes else doubt
    active = []
    for project in assigned:
        reply = argocd.request("GET", f"/projects/{segment(project)}/syncwindows", accept=[403])
        if reply.status == 403:
            return doubt
        active += [each for each in reply.data.get("windows") or [] if applies(each, site)]
    return _with_end(judged([each for windows in assigned.values() for each in windows], active, site), assigned)


def applies(window: Json, site: Site) -> bool:
    destination = site.destination
    subjects: dict[str, list[str | None]] = {
        "applications": [site.name],
        "clusters": [destination.get("name"), destination.get("server")],
        "namespaces": [destination.get("namespace")],
    }
    matches = [
        any(_matches(name, pattern) for pattern in window[field] for name in names if name)
        for field, names in subjects.items()
        if window.get(field)
    ]
    return bool(matches) and (all if window.get("andOperator") else any)(matches)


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


def _matches(name: str, pattern: str) -> bool:
    """Argo CD's patterns also have {a,b}."""
    if not (braces := re.search(r"\{([^{}]*)\}", pattern)):
        return fnmatchcase(name, pattern)
    return any(
        _matches(name, pattern[: braces.start()] + each + pattern[braces.end() :]) for each in braces[1].split(",")
    )


def _closing(assigned: list[Json], active: list[Json]) -> list[Json]:
    """An active deny window wins. Where there are allow windows, one must be active."""
    if active:
        return [each for each in active if each.get("kind") == "deny"]
    return [each for each in assigned if each.get("kind") == "allow"]


def _assigned(argocd: ArgoCD, site: Site) -> dict[str, list[Json]] | None:
    """Give the windows that apply, by the project that has them: its own, or a global one."""
    path = f"/projects/{segment(site.project)}"
    if (reply := argocd.request("GET", path, accept=[403, 404])).status != 200:
        return None if reply.status == 403 else {}
    inherited = argocd.request("GET", f"{path}/globalprojects", accept=[403, 404]).data.get("items") or []
    found = {
        project["metadata"]["name"]: [each for each in project["spec"].get("syncWindows") or [] if applies(each, site)]
        for project in [reply.data, *inherited]
    }
    return {name: windows for name, windows in found.items() if windows}


def _with_end(found: Freeze, assigned: dict[str, list[Json]]) -> Freeze:
    windows = [each for listed in assigned.values() for each in listed]
    if not (found.closed.is_yes and windows):
        return found
    now = time.time()
    opening = next_opening(windows, now)
    return dataclasses.replace(found, ends=opening if opening and opening.timestamp() > now + 0.001 else None)


def _duration(window: Json) -> float:
    return sum(float(number) * _SECONDS[unit] for number, unit in re.findall(r"([\d.]+)([a-z]+)", window["duration"]))


def _next_start(window: Json, after: float, *, backwards: bool = False) -> float:
    """Find the first start after that time, or the last one up to it."""
    from croniter import croniter

    zone = zoneinfo.ZoneInfo(window["timeZone"]) if window.get("timeZone") else datetime.timezone.utc
    schedule = croniter(window["schedule"], datetime.datetime.fromtimestamp(after + backwards, zone))
    return float(schedule.get_prev(float) if backwards else schedule.get_next(float))
