"""Writes what holds a secret. Argo CD never returns one, but says whether a repeated create is identical."""

from __future__ import annotations

from typing import Any

from .._base.errors import LifecycleError, RequestError
from .._base.masking import CHANGED_MASK
from .._base.task import Json
from .client import ArgoCD

CHANGED = {"credentials": CHANGED_MASK}
_REJECTED = (
    "authentication required",
    "authorization failed",
    "provide credentials",
    "unauthorized",
    "unable to authenticate",
)


def differ(argocd: ArgoCD, path: str, body: Json, field: str = "") -> bool:
    """Call this only for what exists: then the create is refused or ignored, and nothing is written."""
    try:
        write(argocd, "POST", path, body, writes=False)
    except RequestError as error:
        if "spec is different" in error.quote:
            return field in error.quote.partition("difference in keys")[2]
        raise
    return False


def write(argocd: ArgoCD, method: str, path: str, body: Json, *, writes: bool = True, **query: Any) -> None:
    """The server tries the connection first, and reports a failure of that as its own."""
    try:
        argocd.request(method, path, body, query=query, writes=writes)
    except LifecycleError as error:
        theirs = not isinstance(error, RequestError) or error.status == 500
        if not theirs or not error.quote:
            raise
        rejected = any(sign in error.quote.lower() for sign in _REJECTED)
        what = f"Argo CD cannot use {body.get('server') or body.get('repo')} with these settings"
        raise LifecycleError("unauthorized" if rejected else "unreachable", what, quote=error.quote) from None
