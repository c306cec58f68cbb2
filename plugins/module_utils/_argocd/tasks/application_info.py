"""Reports on Applications."""

from __future__ import annotations

import contextlib
import dataclasses

from ..._base.options import object_name, typed
from ..._base.resources import listed
from ..._base.task import Json, Task, dig
from ..api import applications
from ..api.application import Application
from ..api.client import ArgoCD
from ..api.handle import AppHandle, GoneError
from ..delete.progress import Progress
from .application import described


@dataclasses.dataclass(frozen=True)
class _Options:
    name: str | None = None
    project: str | None = None
    app_namespace: str | None = None
    selector: str | None = None


def report(task: Task) -> Json:
    options = typed(_Options, task.params)
    name = options.name and object_name(options.name, "name")
    argocd = ArgoCD(task)
    if name:
        app = applications.find_in_project(argocd, name, options.app_namespace, options.project)
        found = [app] if app else []
    else:
        query: Json = {"projects": options.project, "selector": options.selector, "appNamespace": options.app_namespace}
        found = applications.listing(argocd, **query)
    return {"changed": False, "applications": [_in_full(argocd, app) for app in found]}


def _in_full(argocd: ArgoCD, app: Application) -> Json:
    argocd.hide_secrets_of(app)
    blockers = []
    if app.terminating:
        with contextlib.suppress(GoneError):
            blockers = Progress(AppHandle(argocd, app)).examine().diagnosis.blockers
    resources = [
        {
            **{field: entry.get(field, "") for field in ("group", "kind", "namespace", "name")},
            "sync": entry.get("status", ""),
            "health": dig(entry, "health", "status") or "",
        }
        for entry in app.resources
    ]
    conditions = [
        {"type": each.get("type"), "message": each.get("message")} for each in app.status.get("conditions") or []
    ]
    return {**described(app), "resources": resources, "conditions": conditions, "blockers": listed(blockers)}
