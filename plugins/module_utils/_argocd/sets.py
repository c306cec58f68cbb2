"""Reads what an ApplicationSet has made, and what it would make."""

from __future__ import annotations

from .._base.errors import InputError, RequestError
from .._base.http import segment
from .._base.task import Json, dig, given
from .._base.versions import Since
from .._base.yaml_text import merged
from .._model.application import APPLICATION_SET, SET_REFRESH, Application
from . import applications
from .client import ArgoCD

_BROKEN_TEMPLATE = ("failed to execute go template", "failed to parse template")


class GeneratorError(InputError):
    """A generator has failed. It may lack a credential that is yet to come."""


def generated(argocd: ArgoCD, manifest: Json) -> list[Application]:
    """List the Applications that it would make now. Without the annotation, a branch would give a cached answer."""
    body, name = {"applicationSet": _asking(manifest)}, manifest["metadata"]["name"]
    try:
        found = argocd.request("POST", "/applicationsets/generate", body, writes=False).data.get("applications") or []
    except RequestError as error:
        # Argo CD appends its log, which has all that the generators have read, secrets too.
        error.quote = error.quote.partition('time="')[0].rstrip()
        project = dig(manifest, "spec", "template", "spec", "project")
        if not Since.ARGOCD_GENERATES_SETS.holds_for(argocd.version):
            error.what, error.advice = f"that takes Argo CD 2.13, and this is {argocd.version}", ""
        elif f"references project {project} which does not exist" in error.quote and project != "default":
            # The same change may bring its project.
            elsewhere = merged(manifest, {"spec": {"template": {"spec": {"project": "default"}}}})
            return [app.in_project(project) for app in generated(argocd, elsewhere)]
        elif any(sign in error.quote for sign in _BROKEN_TEMPLATE):
            raise InputError(f"the template of the ApplicationSet {name} does not render", quote=error.quote) from None
        elif error.status in (400, 500) and "templated" not in error.quote:
            raise GeneratorError(f"the ApplicationSet {name} does not generate", quote=error.quote) from None
        raise
    home = manifest["metadata"].get("namespace") or argocd.tracking.home
    apps = [Application({**each, "metadata": {**each["metadata"], "namespace": home}}) for each in found]
    return [as_synced_by(manifest, app) for app in apps]


def find(argocd: ArgoCD, name: str, namespace: str | None) -> Json | None:
    """Read from the server's cache, which is all that it offers."""
    found: Json | None = argocd.find(f"/applicationsets/{segment(name)}", {"appsetNamespace": namespace or None})
    return found


def refresh(argocd: ArgoCD, found: Json) -> int | None:
    """Have its controller look now, and not at its next poll. Return the version that asks, if Argo CD takes that."""
    if found["metadata"].get("deletionTimestamp"):
        return None
    try:
        with argocd.task.leaving_no_trace():
            stored = argocd.request("POST", "/applicationsets", _asking(found), query={"upsert": "true"}).data
    except RequestError as error:
        if error.transient:
            raise
        name = found["metadata"]["name"]
        argocd.task.warn(f"The ApplicationSet {name} cannot be refreshed, so its next poll is awaited. {error}")
        return None
    return int(stored["metadata"]["resourceVersion"])


def has_looked(found: Json, asked: int) -> bool:
    metadata = found["metadata"]
    return int(metadata["resourceVersion"]) > asked and SET_REFRESH not in (metadata.get("annotations") or {})


def _asking(manifest: Json) -> Json:
    metadata = given(manifest["metadata"], "name", "namespace", "labels", "annotations", "finalizers")
    metadata["annotations"] = {**metadata.get("annotations", {}), SET_REFRESH: "true"}
    return {"metadata": metadata, "spec": manifest["spec"]}


def is_rolling(manifest: Json) -> bool:
    """Then its own controller syncs its Applications, and they have no auto-sync."""
    return bool(dig(manifest, "spec", "strategy", "type") == "RollingSync")


def as_synced_by(manifest: Json, app: Application) -> Application:
    """To a plan, the sync by a rolling set is an auto-sync. It prunes if the template's would, or its patch may."""
    if app.automation is not None or not is_rolling(manifest):
        return app
    automated = Application({"spec": dig(manifest, "spec", "template", "spec") or {}}).automation or {}
    if "prune" in (dig(manifest, "spec", "templatePatch") or ""):
        automated = {**automated, "prune": True}
    policy = {**(app.spec.get("syncPolicy") or {}), "automated": automated}
    return Application({**app.raw, "spec": {**app.spec, "syncPolicy": policy}})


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


def error_of(live: Json | None) -> str:
    conditions = dig(live, "status", "conditions") or []
    return "".join(
        each["message"] for each in conditions if (each["type"], each["status"]) == ("ErrorOccurred", "True")
    )


def forbids_deletes(manifest: Json) -> bool:
    return dig(manifest, "spec", "syncPolicy", "applicationsSync") in ("create-only", "create-update")
