"""Wakes a wait when objects change. It only wakes: a read decides, so a broken watch costs time and nothing else."""

from __future__ import annotations

import contextlib
import json
import threading
from collections.abc import Iterator

from .._base.task import Json, dig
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
    while not closed.is_set():
        # Whatever ends a watch, be it 410, a cut stream or a restart, the cure is to list again.
        with contextlib.suppress(Exception):
            version = cluster.send("GET", path, query={**selectors, "limit": 1}).data["metadata"]["resourceVersion"]
            wakeup.set()
            query = {**selectors, "watch": "true", "resourceVersion": version, "timeoutSeconds": WATCH_SECONDS}
            with cluster.open("GET", path, query, WATCH_SECONDS + 10, preload_content=False) as response:
                for line in _lines(response.stream(None)):
                    if closed.is_set() or dig(json.loads(line), "type") in ("ERROR", None):
                        break
                    wakeup.set()
        closed.wait(RECONNECT_SECONDS)


def _lines(chunks: Iterator[bytes]) -> Iterator[bytes]:
    rest = b""
    for chunk in chunks:
        *lines, rest = (rest + chunk).split(b"\n")
        yield from lines
