"""Reads the AppProjects, and what they permit."""

from __future__ import annotations

import dataclasses

from .._base.http import segment
from .._base.task import Json
from .._base.versions import Since
from .._decide.permitted import on_cluster
from .._model.application import Application
from .._model.evidence import Cause
from .._model.site import Site
from . import clusters
from .client import ArgoCD

_INHERITED = (
    "destinations",
    *(f"{scope}Resource{way}list" for scope in ("cluster", "namespace") for way in ("White", "Black")),
)


def rules(argocd: ArgoCD, site: Site) -> Json | None:
    """Return its project's spec for its cluster, with what global projects add, or None if we may not read it."""
    path = f"/projects/{segment(site.project)}"
    reply = argocd.request("GET", path, accept=[403, 404])
    if reply.status != 200:
        return None
    spec = dict(reply.data.get("spec") or {})
    for other in argocd.request("GET", f"{path}/globalprojects", accept=[403, 404]).data.get("items") or []:
        spec.update({field: [*(spec.get(field) or []), *other["spec"].get(field, [])] for field in _INHERITED})
    url = clusters.located(argocd, site).url
    named = (name for name, each in argocd.cluster_urls.items() if each == url)
    here = on_cluster(spec, url, site.destination.get("name") or next(named, ""))
    if not Since.ARGOCD_DENIES_BY_CLUSTER.holds_for(argocd.version):
        here["destinations"] += [
            each for each in spec.get("destinations") or [] if each.get("namespace", "")[:1] == "!"
        ]
    return here


def for_preview(argocd: ArgoCD, app: Application) -> Application:
    """Put one that its project refuses into any that permits it, since the same change may bring or widen its own."""

    def is_refused(project: str) -> bool:
        urls = {each.get("repoURL", "") for each in app.sources}
        sites = (dataclasses.replace(app.site, project=project, repo_url=url) for url in urls)
        return any(clusters.accepted(argocd, each).cause is Cause.PROJECT_REFUSES for each in sites)

    if not is_refused(app.project):
        return app
    return app.in_project(next((each for each in names(argocd) if not is_refused(each)), app.project))


def names(argocd: ArgoCD) -> list[str]:
    """The one that usually permits all comes first."""
    found = [project["metadata"]["name"] for project in argocd.get("/projects").get("items") or []]
    return sorted(found, key=lambda name: name != "default")
