"""A session with Argo CD's API server."""

from __future__ import annotations

import functools
import threading
from email.utils import parsedate_to_datetime
from typing import Any, Callable

from .._base.errors import LifecycleError, RequestError
from .._base.http import Client, Reply
from .._base.masked_data import secret_values
from .._base.task import Json, Task
from .._base.versions import Since
from .._model.application import Application
from .._model.evidence import Cause
from .._model.site import RecordedVolumes
from .._model.tracking import Tracking
from .cli_login import WithCliLogin
from .events import Events

ARGOCD = WithCliLogin(
    "Argo CD",
    "argocd",
    {
        "url": ("ARGOCD_SERVER",),
        "token": ("ARGOCD_AUTH_TOKEN",),
        "username": ("ARGOCD_AUTH_USERNAME",),
        "password": ("ARGOCD_AUTH_PASSWORD", "ARGOCD_PASSWORD"),
    },
)
# Argo CD itself gives up on a silent cluster after 10 s.
DESTINATION_SECONDS = 15.0
SCHEMA_TRIES = 3
# Go's words for a server that is not there. One that refuses a token or a certificate is alive.
_NO_ANSWER = (
    "connection re",
    "imeout",
    "deadline",
    "no such host",
    "no route",
    "unreachable",
    "EOF",
    "unable to handle",
)


class GoneError(LifecycleError):
    def __init__(self, name: str) -> None:
        what = f"another job deleted or took over the Application {name} while we worked on it"
        super().__init__("conflict", what, advice="Run again once that job has ended.")


class DestinationError(LifecycleError):
    """Argo CD answers, but cannot use the cluster that an Application deploys to."""

    def __init__(self, quote: str, cause: Cause | None = None) -> None:
        is_down = "k8s server version" in quote and any(sign in quote for sign in _NO_ANSWER)
        self.cause = cause or (Cause.CLUSTER_DOWN if is_down else Cause.CLUSTER_ERROR)
        slow = self.cause is Cause.TIMEOUT
        what = (
            "Argo CD is too slow to check the sources and the destination"
            if slow
            else "Argo CD cannot reach the destination cluster"
        )
        super().__init__("unreachable", what, quote=quote)
        if "is forbidden: User" in quote:
            self.reason, self.what = "forbidden", "the destination cluster refuses Argo CD's account"
            self.advice = "Give it that right. With impersonation, it is the project's destinationServiceAccounts."

    @property
    def hides_state(self) -> bool:
        return True


class ArgoCD(Client):
    def __init__(self, task: Task) -> None:
        super().__init__(ARGOCD, task)
        self.events = Events(self)
        self._token = self.connection.token
        self._login_lock = threading.Lock()
        self._refused_login: RequestError | None = None
        self._searched_specs: dict[str, Json] = {}
        # What this task has seen of each cluster; see `clusters.dead`.
        self.failing_since: dict[str, float] = {}
        self.has_answered: set[str] = set()
        # Lists the volumes in a namespace that Argo CD does not show. Only a ledger knows of any.
        self.unseen_volumes: Callable[[str], RecordedVolumes] = lambda namespace: RecordedVolumes()
        # With it on a witness, the admission guard keeps another tool's DELETE from cascading through that.
        self.ledger_mark = ""
        # Namespaces that are the platform's, whichever Application has happened to create them.
        self.platform_namespaces: set[str] = set()

    def hide_secrets_of(self, app: Application) -> None:
        """A failed rendering quotes Helm's command line. Waits read a spec often, so each is searched only once."""
        if self._searched_specs.get(app.uid) != app.spec:
            self.task.secrets |= secret_values(app.spec)
            self._searched_specs[app.uid] = app.spec

    @functools.cached_property
    def settings(self) -> Json:
        return dict(self.get("/settings"))

    @functools.cached_property
    def plugins(self) -> list[Json]:
        return list(self.get("/settings/plugins").get("plugins") or [])

    @functools.cached_property
    def version(self) -> str:
        return str(self.get("//api/version").get("Version", "")).partition("+")[0]

    def now(self) -> float:
        """By the server's clock."""
        return parsedate_to_datetime(self.request("GET", "//api/version").headers["Date"]).timestamp()

    def sees_all(self, kind: str) -> bool:
        return self.can("get", kind, "*/*")

    def has(self, behaviour: Since) -> bool:
        return behaviour.holds_for(self.version)

    @functools.cached_property
    def tracking(self) -> Tracking:
        method = self.settings.get("trackingMethod")
        return Tracking(
            by_label=method == "label" if method else not self.has(Since.ARGOCD_TRACKS_BY_ANNOTATION),
            label=self.settings.get("appLabelKey") or "app.kubernetes.io/instance",
            home=self.settings["controllerNamespace"],
            installation=self.settings.get("installationID", ""),
            obeys_app_options=self.has(Since.ARGOCD_APP_LEVEL_OPTIONS),
        )

    @functools.cached_property
    def cluster_urls(self) -> dict[str, str]:
        """Map the name of each cluster that this account may see to its URL."""
        found = self.request("GET", "/clusters", accept=[403]).data.get("items") or []
        return {each.get("name", ""): each["server"].rstrip("/") for each in found}

    @functools.cached_property
    def schemas(self) -> Json:
        """The server's description of its own types; empty where an ingress does not pass it on."""
        for tries_left in reversed(range(SCHEMA_TRIES)):
            try:
                return dict(self.send("GET", "//swagger.json").data.get("definitions") or {})
            except RequestError as error:
                if not (tries_left and error.transient):
                    self.task.warn(f"Misspelt fields are not looked for, since swagger.json is missing: {error.what}.")
                    break
            self.task.sleep(0.5)
        return {}

    def token(self) -> str:
        with self._login_lock:
            if self._refused_login:
                raise self._refused_login
            self._token = self._token or self._log_in()
            return self._token

    def authorization(self) -> str:
        return f"Bearer {self.token()}"

    def own_error(self, status: int, data: Any) -> str | None:
        own = isinstance(data, dict) and isinstance(data.get("code"), int) and "error" in data
        return str(data.get("message") or data["error"]) if own else None

    def send(self, method: str, path: str, body: Any = None, **options: Any) -> Reply:
        if options.get("anonymous"):
            return super().send(method, path, body, **options)
        token = self.token()
        try:
            return super().send(method, path, body, **options)
        except RequestError as error:
            if "Too many conflicts" in error.quote:
                # The server has lost each race with its own controller, and so has written nothing.
                raise RequestError("conflict", error.what, method=method, transient=True).saying(error.quote) from None
            if error.status != 401:
                raise
            if "session" not in error.quote:
                # Argo CD passes a cluster's 401 on as its own.
                raise DestinationError(error.quote) from None
            if not (self.connection.username and self.connection.password):
                advice = "Renew argocd_token, or log in with a password. With argocd_context, run `argocd relogin`."
                raise error.saying(error.quote, advice) from None
        with self._login_lock:
            self._token = None if self._token == token else self._token
        return super().send(method, path, body, **options)

    def send_to_destination(self, method: str, path: str, body: Any = None, **options: Any) -> Reply:
        """Send once a call for which Argo CD turns to the cluster, and tell the cluster's failure from its own."""
        try:
            return self.send(method, path, body, **{"timeout": DESTINATION_SECONDS, **options})
        except RequestError as error:
            if error.timed_out:
                self.get("//api/version")
                raise DestinationError("it does not answer in time", Cause.TIMEOUT) from None
            if error.status >= 500 or (error.status == 403 and "is forbidden: User" in error.quote):
                raise DestinationError(error.quote) from None
            raise

    def can(self, action: str, resource: str, subject: str) -> bool:
        return bool(self.get(f"/account/can-i/{resource}/{action}/{subject}").get("value") == "yes")

    def _log_in(self) -> str:
        login = {"username": self.connection.username, "password": self.connection.password}
        try:
            token = str(self.send("POST", "/session", login, anonymous=True, writes=False).data["token"])
        except RequestError as error:
            if error.status == 401:
                advice = "It is not tried again: five wrong passwords lock the account for five minutes."
                self._refused_login = error.saying(error.quote, advice)
            raise
        self.task.secrets.add(token)
        return token


def log_in(task: Task) -> Json:
    argocd = ArgoCD(task)
    # For an expired token this answers 200 as well.
    session = argocd.get("/session/userinfo")
    if not session.get("loggedIn"):
        raise LifecycleError("unauthorized", "Argo CD does not accept the token", advice="Log in with a password.")
    return {"changed": False, "username": session.get("username"), "revealed": {"token": argocd.token()}}
