"""Reads what an ApplicationSet has made, and what it would make."""

from __future__ import annotations

from .._base.errors import InputError, RequestError
from .._base.task import Json, dig
from .._model.application import Application
from . import applications
from .client import ArgoCD

APPLICATION_SET = ("argoproj.io", "ApplicationSet")
_BROKEN_TEMPLATE = ("failed to execute go template", "failed to parse template")


def generate(argocd: ArgoCD, manifest: Json) -> dict[str, Json] | None:
    """Give the spec of each Application that it will make, if Argo CD tells."""
    try:
        found = argocd.send("POST", "/applicationsets/generate", {"applicationSet": manifest}, writes=False)
    except RequestError as error:
        if any(sign in error.quote for sign in _BROKEN_TEMPLATE):
            what = f"the template of the ApplicationSet {manifest['metadata']['name']} does not render"
            raise InputError(what, quote=error.quote) from None
        return None
    return {app.name: app.spec for app in map(Application, found.data.get("applications") or [])}


def members(argocd: ArgoCD, name: str, namespace: str, uid: str = "") -> list[Application]:
    """Without a uid, these are of any set of that name."""
    listed = [
        app
        for app in applications.listing(argocd, appNamespace=namespace)
        if any(uid in ("", each) for each in owners(app, name))
    ]
    fresh = [(app, applications.find(argocd, app.name, app.namespace, app.project)) for app in listed]
    return [found for app, found in fresh if found and found.uid == app.uid and owners(found, name)]


def owners(app: Application, name: str) -> list[str]:
    """List the uids of the sets of that name that own it."""
    references = app.metadata.get("ownerReferences") or []
    return [each["uid"] for each in references if (each["kind"], each["name"]) == (APPLICATION_SET[1], name)]


def forbids_updates(manifest: Json) -> bool:
    return dig(manifest, "spec", "syncPolicy", "applicationsSync") in ("create-only", "create-delete")
