"""Reads an AppProject's rules."""

from __future__ import annotations

from .._base.http import segment
from .._base.task import Json
from .client import ArgoCD

_INHERITED = (
    "destinations",
    *(f"{scope}Resource{way}list" for scope in ("cluster", "namespace") for way in ("White", "Black")),
)


def rules(argocd: ArgoCD, name: str) -> Json | None:
    """Return the project's spec with what global projects add, or None if we may not read it."""
    path = f"/projects/{segment(name)}"
    reply = argocd.request("GET", path, accept=[403, 404])
    if reply.status != 200:
        return None
    spec = dict(reply.data.get("spec") or {})
    for other in argocd.request("GET", f"{path}/globalprojects", accept=[403, 404]).data.get("items") or []:
        spec.update({field: [*(spec.get(field) or []), *other["spec"].get(field, [])] for field in _INHERITED})
    return spec
