"""Argo CD's event stream. Events can be lost, so they only wake a wait, and a read decides."""

from __future__ import annotations

import contextlib
import json
import threading
from collections.abc import Iterator

from .._base.errors import LifecycleError
from .._base.http import Client
from .._base.task import Json, dig
from .._model.application import Application

# The server sends a heartbeat every 15 s.
SILENCE_SECONDS = 20.0
RECONNECT_SECONDS = 3.0
LAST_EVENT_SECONDS = 0.5
_METADATA = ("name", "namespace", "uid", "resourceVersion", "labels", "annotations", "ownerReferences")
# A witness needs these.
_SPEC = ("project", "destination", "source.repoURL", "source.chart", "sources", "sourceHydrator.drySource.repoURL")
_STATUS = ("resources", "conditions", "sync.status", "operationState.startedAt")
_FIELDS = ",".join(
    ["result.type"]
    + [f"result.application.metadata.{name}" for name in _METADATA]
    + [f"result.application.spec.{name}" for name in _SPEC]
    + [f"result.application.status.{name}" for name in _STATUS]
)
# An Application's name and namespace. The stream of all has neither.
_Scope = tuple[str, str]


class Subscription:
    def __init__(self, name: str, connected: threading.Event) -> None:
        self.name = name
        self.connected = connected
        self.wakeup = threading.Event()
        # By uid, the last state of each Application that was seen to go.
        self.deleted: dict[str, Json] = {}

    @property
    def gone(self) -> list[Application]:
        return [Application(each) for each in [*self.deleted.values()]]

    def last_state(self, uid: str) -> Application:
        """Give an Application as it was when it went. Its event may be a moment behind our read."""
        if uid not in self.deleted and self.connected.is_set():
            self.wakeup.clear()
            while uid not in self.deleted and self.wakeup.wait(LAST_EVENT_SECONDS):
                self.wakeup.clear()
        return Application(self.deleted.get(uid, {}))


class Events:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._subscriptions: list[Subscription] = []
        self._streams: dict[_Scope, threading.Event] = {}
        self._sharing: contextlib.ExitStack | None = None
        self._lock = threading.Lock()

    @contextlib.contextmanager
    def shared(self) -> Iterator[None]:
        """Serve all subscriptions from one stream, which is opened when the first needs it."""
        if self._sharing:
            yield
            return
        try:
            with contextlib.ExitStack() as self._sharing:
                yield
        finally:
            self._sharing = None

    @contextlib.contextmanager
    def about(self, name: str, app_namespace: str) -> Iterator[Subscription]:
        """With an empty name, that is all Applications."""
        with contextlib.ExitStack() as stack:
            with self._lock:
                scope = ("", "") if self._sharing else (name, app_namespace)
                if scope not in self._streams:
                    (self._sharing or stack).enter_context(self._stream(scope))
                subscription = Subscription(name, self._streams[scope])
            self._subscriptions.append(subscription)
            stack.callback(self._subscriptions.remove, subscription)
            yield subscription

    @contextlib.contextmanager
    def _stream(self, scope: _Scope) -> Iterator[None]:
        connected, closed = threading.Event(), threading.Event()
        self._streams[scope] = connected
        # Never joined: for a missing Application the server sends not even headers. It ends at its next line.
        threading.Thread(target=self._follow, args=(scope, connected, closed), daemon=True).start()
        try:
            yield
        finally:
            del self._streams[scope]
            closed.set()

    def _follow(self, scope: _Scope, connected: threading.Event, closed: threading.Event) -> None:
        while not closed.is_set():
            with contextlib.suppress(OSError, ValueError, LifecycleError):
                headers = {"Accept": "text/event-stream", "Authorization": self._client.authorization()}
                query = {"name": scope[0] or None, "appNamespace": scope[1] or None, "fields": _FIELDS}
                path = "/stream/applications"
                with self._client.open("GET", path, query, headers, SILENCE_SECONDS, stream=True) as response:
                    for line in response.iter_lines(chunk_size=None):
                        if closed.is_set():
                            return
                        if line.startswith(b"data: "):
                            connected.set()
                            self._deliver(dig(json.loads(line[6:]), "result") or {})
            connected.clear()
            closed.wait(RECONNECT_SECONDS)

    def _deliver(self, event: Json) -> None:
        metadata = dig(event, "application", "metadata") or {}
        for subscription in list(self._subscriptions):
            if subscription.name in ("", metadata.get("name")):
                if event.get("type") == "DELETED":
                    subscription.deleted[metadata["uid"]] = event["application"]
                subscription.wakeup.set()
