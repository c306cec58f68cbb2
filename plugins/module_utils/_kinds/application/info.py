"""Reports on Applications."""

from __future__ import annotations

import contextlib
import dataclasses

from ..._argocd import applications, troubles
from ..._argocd.client import ArgoCD, GoneError
from ..._argocd.handle import AppHandle
from ..._argocd.progress import Progress
from ..._base.resources import listed
from ..._base.task import Json, dig
from ..._model.application import Application, described


@dataclasses.dataclass(frozen=True)
class Options:
    name: str | None = None
    project: str | None = None
    app_namespace: str | None = None
    selector: str | None = None
    diagnose: bool = False
    log_lines: int = 0


def search(argocd: ArgoCD, options: Options) -> list[Application]:
    if options.name:
        app = applications.find_in_project(argocd, options.name, options.app_namespace, options.project)
        return [app] if app else []
    query: Json = {"projects": options.project, "selector": options.selector, "appNamespace": options.app_namespace}
    return applications.listing(argocd, **query)


def in_full(argocd: ArgoCD, app: Application, options: Options) -> Json:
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
    found = {"resources": resources, "conditions": conditions, "blockers": listed(blockers)}
    return {
        **described(app),
        **found,
        **troubles.report(argocd, app, diagnose=options.diagnose, log_lines=options.log_lines),
    }
