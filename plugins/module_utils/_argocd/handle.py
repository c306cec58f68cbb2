"""One Application, known by its uid. Argo CD works by name, so each write first checks that the name still means it."""

from __future__ import annotations

import base64
import contextlib
import dataclasses
import itertools
import json
import math
import secrets
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Callable, TypeVar

from .._base import clear_secrets
from .._base.errors import InputError, LifecycleError, RequestError
from .._base.fence import Fence, no_lock
from .._base.http import REPLY_SECONDS, segment
from .._base.masking import holds_secret
from .._base.resources import Key, Resource
from .._base.task import Json, dig
from .._base.waiting import Diagnosis, Wait
from .._decide.readiness import is_unanswered
from .._model.application import CASCADE_FINALIZER, REFRESH, Application
from . import admission, applications
from .client import DESTINATION_SECONDS, ArgoCD, DestinationError, GoneError

T = TypeVar("T")
NUDGE_SECONDS = 5.0
QUIET_SECONDS = 3.0
PROMPT_SECONDS = 1.0
_FAULTS_OF_SOURCE = ("helm template", "kustomize build", "Failed to unmarshal", "app path does not exist")


class RenderError(InputError):
    pass


def is_fault_of_source(message: str) -> bool:
    """If not, it may pass by itself, as when a cluster or a repository comes back."""
    return any(sign in message for sign in _FAULTS_OF_SOURCE)


class AppHandle:
    def __init__(self, argocd: ArgoCD, app: Application, fence: Fence = no_lock) -> None:
        self.argocd = argocd
        self.fence = fence
        # The latest state that was read or written.
        self.app = app
        # Whether a write may have landed. Only a plain refusal of the first try shows that none has.
        self.has_written = False
        # Whether Argo CD has been slow to refresh it, or has failed to reach its cluster.
        self.has_lagged = False
        self._path = f"/applications/{segment(app.name)}"
        self._nudged = self._read_at = self._watched_at = -math.inf
        self._watched_version, self._quiet_seconds = "", QUIET_SECONDS
        self._knows_of_delete = False
        self._others: dict[str, AppHandle] = {}

    def of(self, app: Application) -> AppHandle:
        """Give the handle of this Application, or of another under the same lease."""
        if app.uid == self.app.uid:
            return self
        return self._others.setdefault(app.uid, AppHandle(self.argocd, app, self._fence_of_now))

    def _fence_of_now(self) -> float:
        return self.fence()

    def read(self) -> Application | None:
        """Return None once it is gone. A successor, or a temporary one that another job took over, is not it."""
        found = applications.find(self.argocd, self.app.name, self.app.namespace, self.app.project)
        if not found or (found.uid, found.temporary_mark) != (self.app.uid, self.app.temporary_mark):
            return None
        self.app, self._read_at = found, self.argocd.task.clock.now()
        return found

    def require(self) -> Application:
        if app := self.read():
            return app
        raise GoneError(self.app.name)

    def wait(self, goal: str, stall_timeout: float, diagnose: Callable[[], Diagnosis] = Diagnosis) -> Wait:
        """Make a wait for Argo CD's controller. All such waits are made here, so each wakes it."""
        return Wait(self.argocd.task, self.app.name, goal, stall_timeout, diagnose=diagnose, wake=self.wake)

    @contextlib.contextmanager
    def watching(self, goal: str, stall_timeout: float, diagnose: Callable[[], Diagnosis]) -> Iterator[Wait]:
        """Like `wait`, for one that is long enough to be worth an event stream."""
        with self.argocd.events.about(self.app.name, self.app.namespace) as events:
            yield dataclasses.replace(self.wait(goal, stall_timeout, diagnose), wakeup=events.wakeup)

    def wake(self) -> None:
        """Write to the Application if a request has gone unanswered, and nothing has changed for some seconds.

        After each of its writes, the controller puts the reply into its cache, which may hold a newer state by then.
        A refresh, a sync or a delete from that instant stays unseen until its resync, or until the next write.
        """
        task = self.argocd.task
        if (task.check_mode and not task.previews) or (
            now := task.clock.now()
        ) - self._watched_at < self._quiet_seconds:
            return
        is_first, self._watched_at = not self._watched_version, now
        with contextlib.suppress(LifecycleError):
            app = self.app if is_first or now - self._read_at < 1 else self.require()
            before, self._watched_version = self._watched_version, app.metadata.get("resourceVersion", "")
            is_due = is_unanswered(app) or (app.terminating and not self._knows_of_delete)
            if before != self._watched_version or not is_due:
                return
            # A controller that is only busy must not get more and more work.
            self._quiet_seconds *= 2
            if REFRESH not in app.annotations:
                self._knows_of_delete = self.refresh() and app.terminating
            elif (latest := self.require()).metadata == app.metadata:
                # A second refresh would write nothing. Any other value counts as one, and the controller removes it.
                manifest = latest.annotated({REFRESH: secrets.token_hex(4)})
                applications.write(self.argocd, "PUT", manifest, validate=False, timeout=NUDGE_SECONDS)

    def nudge(self, seconds: float = NUDGE_SECONDS) -> bool:
        """Like `refresh`, but at most every few seconds."""
        due = self.argocd.task.clock.now() - self._nudged >= seconds
        return due and not self.argocd.task.check_mode and self.refresh()

    def refresh(self, *, hard: bool = False) -> bool:
        """Have the controller look at source and cluster now, and return whether it has."""
        began = self.argocd.task.clock.now()
        try:
            # The call never returns if the Application goes meanwhile.
            self.argocd.send(
                "GET", self._path, query=self._query(refresh="hard" if hard else "normal"), timeout=NUDGE_SECONDS
            )
        except RequestError:
            return False
        finally:
            self._nudged = self.argocd.task.clock.now()
            self.has_lagged |= self._nudged - began > PROMPT_SECONDS
        return True

    def view(self, name: str) -> Json:
        """Read resource-tree or managed-resources. On a miss in its cache the server waits for the controller."""
        return self.argocd.retry(lambda: self._get(f"/{name}", self._query()))

    def manifests(self, revisions: Mapping[int, str] | None = None) -> list[Json]:
        """Have the repo server render it, with other revisions of the sources at these indexes. That writes nothing."""
        asked = self.app.asking_for(revisions or {})
        try:
            with self._unless_gone():
                reply = self.argocd.request("GET", f"{self._path}/manifests", query=self._query(**asked))
        except RequestError as error:
            # Argo CD 2.12 passes a git host's 404 on.
            if error.status not in (400, 500) and "repository not found" not in error.quote:
                raise
            raise RenderError(f"Argo CD cannot render {self.app.name}", quote=error.quote) from None
        return [json.loads(each) for each in reply.data.get("manifests") or []]

    def replace(self, edit: Callable[[Application], Json]) -> Application:
        """Write the manifest that `edit` makes of the latest state."""

        def stamping() -> Application:
            return self._put(lambda app: admission.stamped(edit(app), app.uid, admission.UPDATE))

        # A new stamp also ends the release by a delete that has failed.
        is_stamped = admission.STAMP in self.app.annotations
        return stamping() if is_stamped else admission.admitted(lambda: self._put(edit), stamping)

    def delete(self, *, cascade: bool, propagation_policy: str | None = None) -> None:
        query = {"cascade": str(cascade).lower(), "propagationPolicy": propagation_policy if cascade else None}

        def send() -> None:
            # Without cascade, the server removes a terminating Application and then answers 404.
            self._call("DELETE", "", query=query, accept=[404])

        def released(app: Application) -> Json:
            manifest = admission.stamped(app.manifest(), app.uid, admission.DELETE if cascade else admission.REMOVE)
            # The server's own removal of that finalizer would carry no stamp.
            kept = [name for name in app.finalizers if cascade or not name.startswith(CASCADE_FINALIZER)]
            manifest["metadata"]["finalizers"] = kept
            return manifest

        def release_and_send() -> None:
            if not self._put(released).terminating:
                send()

        admission.admitted(send, release_and_send)

    def release(self) -> None:
        """Let the admission guard pass a DELETE that its owner is about to send."""
        if not (self.app.terminating or admission.is_released(self.app.annotations, self.app.uid)):
            self._put(lambda app: admission.stamped(app.manifest(), app.uid, admission.DELETE))

    def end_sync(self) -> None:
        try:
            self._call("DELETE", "/operation")
        except RequestError as error:
            # The sync has ended meanwhile, or the whole Application has. The next read tells which.
            if error.status not in (400, 404):
                raise

    def sync(self, **request: Any) -> bool:
        """Return False when another operation is running."""
        try:
            self._call("POST", "/sync", {"name": self.app.name, **self._query(), **request})
        except RequestError as error:
            if "another operation is already in progress" in error.quote:
                return False
            if "blocked by sync window" in error.quote:
                error.reason, error.advice = "sync_window", "The window has just closed. Run again when it is open."
            raise
        return True

    def read_resource(self, resource: Resource) -> Resource | None:
        """Read from the cluster itself, not from Argo CD's cache."""
        query = self._resource_query(resource)
        reply = self.argocd.retry(lambda: self._ask_destination("GET", "/resource", None, query, accept=[400, 404]))
        if reply.status == 200:
            return Resource.from_manifest(json.loads(reply.data["manifest"]), resource.why)
        message = reply.data.get("message", "")
        if "not found" not in message or message.startswith(f'applications.argoproj.io "{self.app.name}"'):
            raise GoneError(self.app.name)
        return None

    def patch_resource(self, resource: Resource, operations: list[Json]) -> Resource | None:
        """Return it as it is then. Return None when a test in the JSON patch failed, or the object is gone."""
        query = {**self._resource_query(resource), "patchType": "application/json-patch+json"}

        def send(*more: Json) -> Resource | None:
            reply = self._change_resource("POST", json.dumps([*operations, *more]), query)
            return Resource.from_manifest(json.loads(reply.data["manifest"])) if reply.status == 200 else None

        # The object may be a guarded Application.
        return admission.admitted(send, lambda: send(admission.stamping(resource.uid)))

    def has_text(self, secret: Resource, key: str, text: str) -> bool:
        """Ask whether a key of a live Secret is this text, by a patch that only tests. False if we may not ask."""
        test = [{"op": "test", "path": f"/data/{key}", "value": base64.b64encode(text.encode()).decode()}]
        query = {**self._resource_query(secret), "patchType": "application/json-patch+json"}
        options: Json = {"query": query, "accept": [400, 403, 500], "writes": False}
        return self.argocd.request("POST", f"{self._path}/resource", json.dumps(test), **options).status == 200

    def helm_parameters(self) -> list[str]:
        """List the values that its charts get from files, those with a secret's name first."""
        found = sorted(self._helm_parameters()[0], key=lambda each: not holds_secret(each, "value"))
        return [each.get("value", "") for each in found]

    def hide_secret_values(self, rendered: Iterable[Key] = ()) -> None:
        """A chart may put a password of its values files anywhere, and a diff of its objects would show it."""
        task, app = self.argocd.task, self.app
        if app.may_be_random:
            found, is_forbidden = self._helm_parameters()
            task.secrets |= clear_secrets.values({"parameters": found})
            task.withheld.update(
                [*rendered, *(Resource.from_entry(each).key for each in app.resources)] if is_forbidden else ()
            )

    def _helm_parameters(self) -> tuple[list[Json], bool]:
        """Give those that this account may see, and whether it is denied any."""
        app, found, is_forbidden = self.app, list[Json](), False
        for index, source in enumerate(app.sources):
            body = {
                "source": source,
                "appName": self.argocd.tracking.name_of(app).replace("_", "/"),
                "appProject": app.project,
                "sourceIndex": index,
            }
            path, options = (
                f"/repositories/{segment(source['repoURL'])}/appdetails",
                {"accept": [400, 403, 404, 500], "writes": False},
            )
            if source.get("path") or source.get("chart"):
                reply = self.argocd.request("POST", path, body, **options)
                found += dig(reply.data, "helm", "parameters") or []
                is_forbidden |= reply.status == 403
        return found, is_forbidden

    def delete_resource(self, resource: Resource, *, orphan: bool = False) -> None:
        def send() -> object:
            query = {**self._resource_query(resource), "orphan": str(orphan).lower()}
            return self._change_resource("DELETE", None, query)

        stamp = [admission.stamping(resource.uid)]
        admission.admitted(send, lambda: self.patch_resource(resource, stamp) and send())

    def actions(self, resource: Resource) -> list[Json]:
        query = self._resource_query(resource)
        return self.argocd.retry(lambda: self._get("/resource/actions", query)).get("actions") or []

    def run_action(self, resource: Resource, action: str, parameters: dict[str, str]) -> None:
        """Send it once, since an action may create a Job each time."""
        query = self._resource_query(resource)
        given = [{"name": name, "value": value} for name, value in parameters.items()]
        body = {**query, "name": self.app.name, "action": action, "resourceActionParameters": given}
        self.argocd.task.stop_if_abandoned()
        seconds = min(self.fence(), REPLY_SECONDS)
        self.require()
        suffix, sent = ("/resource/actions/v2", body) if given else ("/resource/actions", action)
        try:
            with self._unless_gone():
                self.argocd.send("POST", self._path + suffix, sent, query=query, timeout=seconds)
        except RequestError as error:
            if "error executing Lua resource action" not in error.quote:
                raise
            raise InputError(f"the script of the action {action} has refused {resource}", quote=error.quote) from None

    def events(self, resource: Resource) -> list[Json]:
        query = self._query(resourceNamespace=resource.namespace, resourceName=resource.name, resourceUID=resource.uid)
        return self._get("/events", query).get("items") or []

    def log(self, pod: Resource, container: str, lines: int) -> list[str]:
        """The server sends one JSON object for each line."""
        query = self._query(namespace=pod.namespace, podName=pod.name, container=container, tailLines=lines)
        headers = {"Authorization": self.argocd.authorization()}
        try:
            with self.argocd.open(
                "GET", f"{self._path}/logs", query, headers, DESTINATION_SECONDS, stream=True
            ) as response:
                entries = [json.loads(line) for line in itertools.islice(response.iter_lines(), lines + 1) if line]
        except (OSError, ValueError):
            raise DestinationError("no log has come") from None
        if refusal := next((each["error"] for each in entries if "error" in each), None):
            raise LifecycleError(
                "forbidden" if response.status_code == 403 else "server_error",
                "Argo CD gives no log",
                quote=str(dig(refusal, "message") or refusal),
            )
        return [each["result"].get("content", "") for each in entries if not each["result"].get("last")][:lines]

    def with_lease_and_uid_check(self, call: Callable[[float], T]) -> T:
        """Check the lease and the uid before each try, and keep the try inside the lease."""

        def attempt() -> T:
            self.argocd.task.stop_if_abandoned()
            deadline = self.argocd.task.clock.now() + self.fence()
            self.require()
            if (seconds := deadline - self.argocd.task.clock.now()) < 1:
                raise RequestError(
                    "unreachable", "Argo CD answers too slowly for the lease", method="GET", transient=True
                ).saying("", "Raise lease_ttl, or run again when it is less busy.")
            before, self.has_written = self.has_written, True
            with self._unless_gone():
                try:
                    return call(min(seconds, REPLY_SECONDS))
                except RequestError as error:
                    self.has_written = before or error.status not in (400, 401, 403)
                    raise

        return self.argocd.retry(attempt)

    @contextlib.contextmanager
    def _unless_gone(self) -> Iterator[None]:
        """A 403 or a 404 is also how Argo CD says that the Application has gone since we looked."""
        try:
            yield
        except RequestError as error:
            if error.status in (403, 404):
                self.require()
            raise

    def _get(self, suffix: str, query: Json) -> Json:
        return dict(self._ask_destination("GET", suffix, None, query).data)

    def _put(self, edit: Callable[[Application], Json]) -> Application:
        """Validation would widen the gap after the check of the uid."""

        def call(seconds: float) -> Application:
            written = applications.write(self.argocd, "PUT", edit(self.app), validate=False, timeout=seconds)
            if written.uid != self.app.uid:
                what = f"{self.app.name} was re-created in the instant before our write, which changed the new one"
                raise LifecycleError("conflict", what, advice="Apply the new Application's definition again.")
            self.app = written
            return written

        return self.with_lease_and_uid_check(call)

    def _call(self, method: str, suffix: str, body: Any = None, query: Json | None = None, **options: Any) -> None:
        def call(seconds: float) -> None:
            where = self._query(**(query or {}))
            self.argocd.send(method, self._path + suffix, body, query=where, timeout=seconds, **options)

        self.with_lease_and_uid_check(call)

    def _change_resource(self, method: str, body: str | None, query: Json) -> Any:
        def call(seconds: float) -> Any:
            options = {"accept": [400, 404, 409], "timeout": min(seconds, DESTINATION_SECONDS)}
            return self._ask_destination(method, "/resource", body, query, **options)

        return self.with_lease_and_uid_check(call)

    def _ask_destination(self, method: str, suffix: str, body: str | None, query: Json, **options: Any) -> Any:
        try:
            with self._unless_gone():
                return self.argocd.send_to_destination(method, self._path + suffix, body, query=query, **options)
        except DestinationError:
            self.has_lagged = True
            raise

    def _query(self, **more: Any) -> Json:
        return {"project": self.app.project, "appNamespace": self.app.namespace, **more}

    def _resource_query(self, resource: Resource) -> Json:
        names = {name: getattr(resource, name) for name in ("group", "version", "kind", "namespace")}
        return self._query(**names, resourceName=resource.name)
