"""Reads the sync windows of an Application."""

from __future__ import annotations

import dataclasses
import time

from .._base.http import segment
from .._base.task import Json
from .._decide import freezes
from .._decide.sync_windows import applies, judged, next_opening
from .._model.application import Application
from .._model.evidence import Cause, unknown
from .._model.freeze import Freeze
from .._model.site import Site
from .client import ArgoCD
from .handle import AppHandle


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


def of(handle: AppHandle) -> Freeze:
    return read(handle.argocd, handle.app.site, handle.app)


def holding_sync(handle: AppHandle) -> str:
    """Name the window that holds a running sync, and with it the cascade."""
    if not (freezes.is_blocked(handle.app) and freezes.holds_sync(handle.app, found := of(handle))):
        return ""
    return f"A sync is running, which the cascade must wait for. It cannot end, since {found}"
