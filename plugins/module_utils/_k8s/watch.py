"""Wakes a wait when objects change. It only wakes: a read decides, so a broken watch costs time and nothing else."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator
from typing import Any

from .._base.task import Json
from .client import Cluster, Kind

WATCH_SECONDS = 60
RECONNECT_SECONDS = 1.0


@contextlib.contextmanager
def watching(cluster: Cluster, kind: Kind, namespace: str | None, **selectors: str | None) -> Iterator[threading.Event]:
    wakeup, closed = threading.Event(), threading.Event()
    threading.Thread(
        target=_follow, args=(cluster, kind.path(namespace), selectors, wakeup, closed), daemon=True
    ).start()
    try:
        yield wakeup
    finally:
        closed.set()


def _follow(cluster: Cluster, path: str, selectors: Json, wakeup: threading.Event, closed: threading.Event) -> None:
    from kubernetes.watch import Watch

    def request(resource_version: str, timeout_seconds: int, **_: Any) -> Any:
        query = {**selectors, "watch": "true", "resourceVersion": resource_version, "timeoutSeconds": timeout_seconds}
        return cluster.open("GET", path, query, timeout_seconds + 10, preload_content=False)

    while not closed.is_set():
        # Whatever ends a watch, be it 410, a cut stream or a restart, the cure is to list again.
        with contextlib.suppress(Exception):
            version = cluster.send("GET", path, query={**selectors, "limit": 1}).data["metadata"]["resourceVersion"]
            wakeup.set()
            for _ in Watch().stream(request, resource_version=version, timeout_seconds=WATCH_SECONDS):
                if closed.is_set():
                    return
                wakeup.set()
        closed.wait(RECONNECT_SECONDS)
