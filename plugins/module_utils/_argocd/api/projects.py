"""What an AppProject lets an Application do: which objects it may have, and when it may sync."""

from __future__ import annotations

from fnmatch import fnmatchcase

from ..._base.http import segment
from ..._base.resources import Resource
from ..._base.task import Json
from ..._lifecycle.evidence import NO, Cause, Evidence, known, unknown, yes
from ..._lifecycle.site import Site
from .application import Application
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


def permits(spec: Json | None, resource: Resource) -> Evidence:
    """Argo CD neither shows nor deletes what the project does not permit."""
    if spec is None:
        return unknown(Cause.FORBIDDEN, "this account may not read the project")

    def listed(field: str) -> bool:
        fields = {"group": resource.group, "kind": resource.kind, "name": resource.name}
        return any(
            all(fnmatchcase(value, entry.get(key, "*" if key == "name" else "")) for key, value in fields.items())
            for entry in spec.get(field) or []
        )

    if resource.namespace:
        patterns = [each.get("namespace", "") for each in spec.get("destinations") or []]
        denied = any(fnmatchcase(resource.namespace, each[1:]) for each in patterns if each.startswith("!"))
        allowed = any(each.startswith("!") or fnmatchcase(resource.namespace, each) for each in patterns) and not denied
        allowed &= not spec.get("namespaceResourceWhitelist") or listed("namespaceResourceWhitelist")
    else:
        allowed = listed("clusterResourceWhitelist")
    allowed &= not listed(f"{'namespace' if resource.namespace else 'cluster'}ResourceBlacklist")
    return known(allowed, "its project does not permit it, so Argo CD neither sees nor deletes it")


def frozen(argocd: ArgoCD, site: Site, live: Application | None) -> Evidence:
    """Whether a sync window keeps auto-sync from deploying there now."""
    if live and (live.project, live.site.destination) == (site.project, site.destination):
        query = {"project": live.project, "appNamespace": live.namespace}
        found = argocd.get(f"/applications/{segment(live.name)}/syncwindows", query)
        return closed(found.get("assignedWindows") or [], found.get("activeWindows") or [], site)
    if (spec := rules(argocd, site.project)) is None:
        return unknown(Cause.FORBIDDEN, f"this account may not read the sync windows of the project {site.project}")
    if not (assigned := [each for each in spec.get("syncWindows") or [] if applies(each, site)]):
        return NO
    active = argocd.get(f"/projects/{segment(site.project)}/syncwindows").get("windows") or []
    return closed(assigned, [each for each in active if applies(each, site)], site)


def applies(window: Json, site: Site) -> bool:
    destination = site.destination
    subjects: dict[str, list[str | None]] = {
        "applications": [site.name],
        "clusters": [destination.get("name"), destination.get("server")],
        "namespaces": [destination.get("namespace")],
    }
    matches = [
        any(fnmatchcase(name, pattern) for pattern in window[field] for name in names if name)
        for field, names in subjects.items()
        if window.get(field)
    ]
    return bool(matches) and (all if window.get("andOperator") else any)(matches)


def closed(assigned: list[Json], active: list[Json], site: Site) -> Evidence:
    denying = [each for each in active if each.get("kind") == "deny"]
    unopened = [] if active else [each for each in assigned if each.get("kind") == "allow"]
    for window in denying + unopened:
        state = "is active" if denying else "is not open"
        name = f"{window['kind']} window `{window.get('schedule')}` for {window.get('duration')}"
        return yes(f"{site.name} could not be deployed now: the {name} of the project {site.project} {state}")
    return NO
