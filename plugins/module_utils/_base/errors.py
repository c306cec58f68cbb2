"""The one family of errors. Each has a stable reason, and a message for people."""

from __future__ import annotations

from typing import Any, Literal

from .advice import ANYONE, Advice, Reader

Reason = Literal[
    "invalid_input",
    "unauthorized",
    "forbidden",
    "unreachable",
    "not_found",
    "server_error",
    "conflict",
    "delete_in_progress",
    "operation_in_progress",
    "leftovers_present",
    "stalled",
    "timeout",
    "sync_failed",
    "not_owned",
    "protected",
    "awaiting_approval",
    "lease_lost",
    "sync_window",
    "data_lost",
]
LONGEST_QUOTE = 2000


class LifecycleError(Exception):
    """`what` is our own words. `quote` is a server's: it may echo Helm values, so it is shown but never stored."""

    def __init__(self, reason: Reason, what: str, *, quote: str = "", advice: Advice = "", **details: Any) -> None:
        super().__init__(what)
        self.reason: Reason = reason
        self.what = what
        self.quote = quote
        self.advice = advice
        self.details = details
        # The pause that a server has asked for.
        self.retry_after = 0.0

    @property
    def transient(self) -> bool:
        """Whether the same call may well work in a moment."""
        return False

    @property
    def hides_state(self) -> bool:
        """Whether this only keeps us from seeing, so that a wait should look again."""
        return self.transient

    def __str__(self) -> str:
        return self.told(ANYONE)

    def told(self, reader: Reader) -> str:
        quote = self.quote if len(self.quote) <= LONGEST_QUOTE else f"{self.quote[:LONGEST_QUOTE]} [cut]"
        first = f"{self.what}: {quote}" if quote else self.what
        return f"{first.rstrip().rstrip('.')}. {reader.text(self.advice)}".rstrip()


class InputError(LifecycleError):
    def __init__(self, what: str, *, quote: str = "", advice: Advice = "") -> None:
        super().__init__("invalid_input", what, quote=quote, advice=advice)


class RequestError(LifecycleError):
    """A request that failed. `status` is 0 when the server itself gave no answer."""

    def __init__(self, reason: Reason, what: str, *, method: str, status: int = 0, transient: bool = False) -> None:
        super().__init__(reason, what)
        self.method = method
        self.status = status
        self.timed_out = False
        self._transient = transient

    @property
    def transient(self) -> bool:
        return self._transient

    @property
    def hides_state(self) -> bool:
        # Argo CD answers 403 while its own Kubernetes API is down.
        return self.transient or (self.method == "GET" and self.reason in ("unreachable", "server_error", "forbidden"))

    def saying(self, quote: str, advice: Advice = "") -> RequestError:
        self.quote, self.advice = quote, advice
        return self


_REASONS: dict[int, Reason] = {
    400: "invalid_input",
    401: "unauthorized",
    403: "forbidden",
    404: "not_found",
    409: "conflict",
    413: "invalid_input",
    422: "invalid_input",
    423: "conflict",
    429: "unreachable",
    502: "unreachable",
    503: "unreachable",
    504: "unreachable",
}


def too_many_requests(service: str, method: str, retry_after: str | None) -> RequestError:
    what = f"{service} limits the rate of requests, and has answered with HTTP 429"
    error = RequestError("unreachable", what, method=method, status=429, transient=True)
    error.retry_after = max(float(retry_after) if retry_after and retry_after.isdigit() else 0, 0.1)
    return error


def refusal(service: str, method: str, path: str, status: int, quote: str) -> RequestError:
    """Build the error for a status that the server itself has sent."""
    reason = _REASONS.get(status, "server_error")
    what = f"{service} answered {method} {path} with HTTP {status}"
    return RequestError(reason, what, method=method, status=status, transient=reason == "unreachable").saying(quote)
