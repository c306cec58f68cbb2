"""Writes what holds a secret, which Argo CD never returns."""

from __future__ import annotations

from typing import Any

from .._base.errors import LifecycleError, RequestError
from .._base.masked_data import CHANGED_MASK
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


def write(
    argocd: ArgoCD,
    method: str,
    path: str,
    body: Json,
    *,
    writes: bool = True,
    **query: Any,
) -> None:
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
