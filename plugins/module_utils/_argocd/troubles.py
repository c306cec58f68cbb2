"""Why an Application is unhealthy: its sync history, and its objects' events and logs. All of it is bounded."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from .._base.errors import LifecycleError
from .._base.masking import without_assignments
from .._base.resources import Resource, listed
from .._base.task import Json, dig
from .._base.waiting import Diagnosis
from .._decide import readiness
from .._model.application import Application, revisions_of
from .client import ArgoCD, DestinationError, GoneError
from .handle import AppHandle

DIAGNOSE: dict[str, Json] = {
    "diagnose": {"type": "bool", "default": False},
    "log_lines": {"type": "int", "default": 20},
}
MOST_SYNCS, MOST_OBJECTS, MOST_EVENTS, MOST_PODS, MOST_CONTAINERS, MOST_LINES, LONGEST_LINE = 10, 10, 5, 3, 3, 200, 500


def report(argocd: ArgoCD, app: Application | None, *, diagnose: bool, log_lines: int) -> Json:
    """Give `history`, and on request `troubles`."""
    found: Json = {"history": _history(app) if app else []}
    if diagnose:
        found["troubles"] = _in_full(AppHandle(argocd, app), log_lines) if app and app.health != "Healthy" else []
    return found


def _history(app: Application) -> list[Json]:
    """Argo CD lists only the syncs that have succeeded, so the last one is added if it has not."""
    found = [
        _sync(each, each.get("initiatedBy"), "Succeeded", each.get("deployStartedAt"), each.get("deployedAt"))
        for each in app.status.get("history") or []
    ]
    last = app.last_sync
    if last.get("phase") not in (None, "Succeeded") and not dig(last, "operation", "sync", "dryRun"):
        by = dig(last, "operation", "initiatedBy")
        entry = _sync(last.get("syncResult") or {}, by, last["phase"], last.get("startedAt"), last.get("finishedAt"))
        found.append({**entry, "message": _cut(last.get("message", ""))})
    return found[-MOST_SYNCS:]


def unhealthy(handle: AppHandle) -> Diagnosis:
    return readiness.why_unready(handle.app, _with_telling_events(handle))


def _with_telling_events(handle: AppHandle) -> list[Resource]:
    """List the unhealthy objects. The newest warning of each says more than its health does."""
    found = _unhealthy(_nodes(handle))
    for index, resource in enumerate(found[:MOST_OBJECTS]):
        try:
            warnings = [each for each in _events(handle, resource) if each["type"] == "Warning"]
        except LifecycleError:
            break
        if warnings:
            found[index] = resource.because(
                f"{resource.why}; its last warning is {warnings[-1]['reason']}: {warnings[-1]['message']}"
            )
    return found


def _in_full(handle: AppHandle, log_lines: int) -> list[Json]:
    nodes, found = _nodes(handle), []
    read: set[str] = set()
    for resource in _unhealthy(nodes)[:MOST_OBJECTS]:
        entry: Json = {**listed([resource])[0], "events": [], "logs": []}
        with _warning(handle, f"The events of {resource}"):
            entry["events"] = _events(handle, resource)
        for pod in [each for each in _pods(nodes, resource) if each.uid not in read and log_lines]:
            if len(read) < MOST_PODS:
                read.add(pod.uid)
                with _warning(handle, f"The logs of {pod}"):
                    entry["logs"] += _logs(handle, pod, min(log_lines, MOST_LINES))
        found.append(entry)
    return found


@contextlib.contextmanager
def _warning(handle: AppHandle, what: str) -> Iterator[None]:
    try:
        yield
    except LifecycleError as error:
        handle.argocd.task.warn(f"{what} cannot be read: {error}")


def _nodes(handle: AppHandle) -> list[Json]:
    try:
        return handle.view("resource-tree").get("nodes") or []
    except (DestinationError, GoneError):
        return []


def _unhealthy(nodes: list[Json]) -> list[Resource]:
    """Pods come first, since their events are nearest to the cause."""
    return [
        Resource.from_entry(node).because(
            ": ".join(filter(None, (node["health"]["status"], node["health"].get("message"))))
        )
        for node in sorted(nodes, key=lambda node: node["kind"] != "Pod")
        if dig(node, "health", "status") not in (None, "Healthy")
    ]


def _pods(nodes: list[Json], owner: Resource) -> list[Resource]:
    uids = [owner.uid]
    for uid in uids:
        uids += [
            node["uid"]
            for node in nodes
            if any(ref.get("uid") == uid for ref in node.get("parentRefs") or [])
            and node.get("uid") not in (None, *uids)
        ]
    return [Resource.from_entry(node) for node in nodes if node["kind"] == "Pod" and node.get("uid") in uids]


def _events(handle: AppHandle, resource: Resource) -> list[Json]:
    found = [
        {
            **{field: each.get(field, "") for field in ("type", "reason")},
            "message": _cut(each.get("message", "")),
            "count": each.get("count") or 1,
            "time": each.get("lastTimestamp") or each["metadata"].get("creationTimestamp", ""),
        }
        for each in (handle.events(resource) if resource.uid else [])
    ]
    newest = sorted(found, key=lambda each: (each["type"] == "Warning", each["time"]))[-MOST_EVENTS:]
    return sorted(newest, key=lambda each: each["time"])


def _logs(handle: AppHandle, pod: Resource, lines: int) -> list[Json]:
    live = handle.read_resource(pod)
    manifest = live.manifest if live else {}
    statuses = [
        each for part in ("initContainerStatuses", "containerStatuses") for each in dig(manifest, "status", part) or []
    ]
    names = [each["name"] for each in statuses if not each.get("ready")]
    names = names or [each["name"] for each in dig(manifest, "spec", "containers") or []]
    return [
        {"pod": pod.name, "container": name, "lines": [*map(_cut, handle.log(pod, name, lines))]}
        for name in names[:MOST_CONTAINERS]
    ]


def _sync(result: Json, by: Json | None, phase: str, started: str | None, ended: str | None) -> Json:
    who = dig(by, "username") or ("auto-sync" if dig(by, "automated") else "")
    return {
        "phase": phase,
        "revisions": revisions_of(result),
        "by": who,
        "started_at": started,
        "ended_at": ended,
        "message": "",
    }


def _cut(text: str) -> str:
    """It ends between words, since half a secret would no longer be found."""
    text = without_assignments(text[: 4 * LONGEST_LINE])
    return text if len(text) <= LONGEST_LINE else f"{text[:LONGEST_LINE].rpartition(' ')[0]} [cut]"
