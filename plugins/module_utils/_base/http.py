"""JSON over HTTP. It follows no redirect, and believes no answer that is not the server's own."""

from __future__ import annotations

import dataclasses
import json
import re
import warnings
from collections.abc import Container, Mapping
from typing import Any
from urllib.parse import quote

from .connection import Service
from .errors import RequestError, refusal, too_many_requests
from .libraries import require
from .retry import Retry
from .task import Json, Task

try:
    import requests
except ImportError:
    pass

CONNECT_SECONDS = 10.0
# A busy Gitea needs this long for a commit.
REPLY_SECONDS = 60.0
POOL_SIZE = 64


@dataclasses.dataclass(frozen=True)
class Reply:
    status: int
    headers: Mapping[str, str]
    data: Any


def segment(text: Any) -> str:
    """Make text one segment of a path, whatever it holds."""
    return quote(str(text), safe="")


class Client:
    """A session with one service. Subclasses log in, and recognise their server's errors."""

    def __init__(self, service: Service, task: Task) -> None:
        require("requests")
        self.task = task
        self.service = service
        self.connection = service.connection(task)
        self.retry = Retry(task)
        self.session = requests.Session()
        self.session.headers.update(self.connection.headers)
        # With no handler of its own, requests would swap our credentials for those in ~/.netrc.
        self.session.auth = lambda request: request
        for scheme in ("http://", "https://"):
            self.session.mount(scheme, requests.adapters.HTTPAdapter(pool_maxsize=POOL_SIZE))
        if not self.connection.verify:
            warnings.filterwarnings("ignore", message="Unverified HTTPS request")

    def authorization(self) -> str:
        raise NotImplementedError

    def own_error(self, status: int, data: Any) -> str | None:
        """Return the message of an error in the server's own format, else None."""
        raise NotImplementedError

    def get(self, path: str, query: Json | None = None) -> Any:
        return self.request("GET", path, query=query).data

    def find(self, path: str, query: Json | None = None) -> Any:
        """Like `get`, but None for the server's own 404."""
        reply = self.request("GET", path, query=query, accept=[404])
        return None if reply.status == 404 else reply.data

    def request(self, method: str, path: str, body: Any = None, **options: Any) -> Reply:
        """Send with retries, so only what is harmless when it arrives twice."""
        return self.retry(lambda: self.send(method, path, body, **options))

    def send(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        query: Json | None = None,
        accept: Container[int] = (),
        timeout: float = REPLY_SECONDS,
        writes: bool = True,
        anonymous: bool = False,
    ) -> Reply:
        """Send once. `path` is below /api/v1, unless it starts with two slashes."""
        # Argo CD refuses a body-less DELETE without this type, and finds two bodies equal only when they are canonical.
        headers = {"Content-Type": "application/json", "Accept": "application/json"}
        payload = None if body is None else json.dumps(body, sort_keys=True, separators=(",", ":"))
        if not anonymous:
            headers["Authorization"] = self.authorization()
        try:
            response = self.open(method, path, query, headers, timeout, data=payload)
        except OSError as error:
            raise self._no_answer(method, error) from None
        reply = self._judge(method, path, response, accept)
        self.task.has_written |= writes and method != "GET" and reply.status < 300
        return reply

    def open(
        self, method: str, path: str, query: Json | None, headers: dict[str, str], timeout: float, **more: Any
    ) -> requests.Response:
        return self.session.request(
            method,
            self.connection.url + (path[1:] if path.startswith("//") else f"/api/v1{path}"),
            params=query,
            headers=headers,
            timeout=(min(CONNECT_SECONDS, timeout), timeout),
            allow_redirects=False,
            # Given here, since REQUESTS_CA_BUNDLE would override the session's.
            verify=self.connection.verify,
            cert=self.connection.cert,
            **more,
        )

    def _judge(self, method: str, path: str, response: requests.Response, accept: Container[int]) -> Reply:
        status = response.status_code
        reply = Reply(status, response.headers, None)
        if status in (204, 301, 307) and (status == 204 or status in accept):
            return reply
        if status == 429:
            raise too_many_requests(self.service.title, method, response.headers.get("Retry-After"))
        try:
            reply = Reply(status, response.headers, json.loads(response.content))
        except ValueError:
            raise self._foreign_answer(method, response) from None
        message = "" if status < 300 else self.own_error(status, reply.data)
        if message is None:
            raise self._foreign_answer(method, response)
        self.retry.server_has_answered = True
        if status < 300 or status in accept:
            return reply
        raise refusal(self.service.title, method, path, status, message)

    def _foreign_answer(self, method: str, response: requests.Response) -> RequestError:
        title, status = self.service.title, response.status_code
        if status == 413:
            what = f"a proxy in front of {title} refuses a request of {len(response.request.body or ''):,} bytes"
            refused = RequestError("invalid_input", what, method=method, status=status)
            return refused.saying("", "Send less, or raise its limit, which for nginx is client_max_body_size.")
        what = f"something other than {title}'s API answered at {self.connection.url}, with HTTP {status}"
        if response.is_redirect:
            what += f" and a redirect to {response.headers['Location'].split('?')[0]}, which is never followed"
        # An ingress answers 404 too while it has no backend.
        passing = status in (502, 503, 504) or (status == 404 and self.retry.server_has_answered)
        error = RequestError("unreachable", what, method=method, transient=passing)
        return error.saying("", f"Check {self.service.prefix}_url, and any proxy or ingress in front of {title}.")

    def _no_answer(self, method: str, error: OSError) -> RequestError:
        prefix = self.service.prefix
        cause = re.sub(r"<[^<>]* object at 0x\w+>[:,]? ?", "", str(error)).rpartition("Caused by ")[2]
        about_tls = isinstance(error, requests.exceptions.SSLError) and "EOF" not in cause
        what = f"{self.service.title} at {self.connection.url} cannot be reached"
        advice = f"For a private CA, set {prefix}_ca_cert." if "CERTIFICATE_VERIFY" in cause else ""
        failure = RequestError("unreachable", what, method=method, transient=not about_tls).saying(cause, advice)
        failure.timed_out = isinstance(error, requests.exceptions.ReadTimeout)
        return failure
