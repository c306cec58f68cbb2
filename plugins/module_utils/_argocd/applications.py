"""Finds, lists and creates Applications, and tries a write out without making it."""

from __future__ import annotations

from typing import Any

from .._base.errors import InputError, LifecycleError, RequestError
from .._base.http import segment
from .._base.task import Json, dig
from .._decide.checks.in_use import by_applications
from .._decide.readiness import credential_advice
from .._model.application import LEDGER, Application
from .._model.evidence import Cause
from .._model.plan import Risk
from .._model.site import Site
from . import admission
from .client import ArgoCD, DestinationError, GoneError

PLACE: dict[str, Json] = {"project": {"type": "str"}, "app_namespace": {"type": "str"}}
VALIDATION_SECONDS = 120.0
# Kubernetes refuses this label value, and is asked only after Argo CD has accepted all the rest.
_REHEARSAL = {"gitops.lifecycle/rehearsal": "never stored"}
# The second comes if the other Application goes between the server's write and its read.
_NAME_TAKEN = ("existing application spec is different", "unable to check existing application details")


def find(argocd: ArgoCD, name: str, app_namespace: str | None, project: str | None) -> Application | None:
    """Look in `project`, then anywhere. Only a 404 for a named project proves absence; a 403 never does."""
    if app := _look_up(argocd, name, app_namespace, project):
        argocd.hide_secrets_of(app)
    return app


def _look_up(argocd: ArgoCD, name: str, app_namespace: str | None, project: str | None) -> Application | None:
    path, query = f"/applications/{segment(name)}", {"appNamespace": app_namespace or None}
    try:
        reply = argocd.request("GET", path, query={**query, "project": project or "default"}, accept=[403, 404])
        proved_absent = reply.status == 404 and f'"{name}" not found' in reply.data.get("message", "")
        if reply.status != 200:
            reply = argocd.request("GET", path, query=query, accept=[403, 404])
    except RequestError as error:
        if error.status != 400:
            raise
        # Once its project is deleted, only the list still shows an Application.
        if found := listing(argocd, name=name, appNamespace=app_namespace or argocd.settings["controllerNamespace"]):
            return found[0]
        return None
    if reply.status == 200:
        return _application(reply.data)
    if proved_absent:
        return None
    raise RequestError(
        "forbidden", f"Argo CD does not let us see {name} in project {project or 'default'}", method="GET", status=403
    ).saying(
        "that says nothing about whether it exists",
        "Name its project, and check the account's right to get applications there. "
        "Argo CD answers the same for a namespace that is not enabled, and while its own Kubernetes API is down.",
    )


def find_tracker(argocd: ArgoCD, tracker: str, project: str) -> Application | None:
    """Find the Application that a tracking mark names."""
    namespace, _, name = tracker.rpartition("_")
    return find(argocd, name, namespace, project)


def find_in_project(argocd: ArgoCD, name: str, app_namespace: str | None, project: str | None) -> Application | None:
    """Like `find`, but refuse an Application of another project than the one that was asked for."""
    app = find(argocd, name, app_namespace, project)
    if app and project and app.project != project:
        raise LifecycleError(
            "conflict",
            f"the Application {name} exists, but in project {app.project}, not {project}",
            advice="If that is the one you mean, name its project.",
        )
    return app


def listing(argocd: ArgoCD, fields: tuple[str, ...] = (), **query: Any) -> list[Application]:
    """List from the server's cache. With `fields` there is no uid, since the server cannot filter it in."""
    if fields:
        query["fields"] = ",".join(f"items.{name}" for name in ("metadata.name", "metadata.namespace", *fields))
    try:
        return [_as_stored(item) for item in argocd.get("/applications", query).get("items") or []]
    except RequestError as error:
        # It comes as HTTP 500, on which a wait would try again.
        if "error parsing the selector" not in error.quote:
            raise
        raise InputError("selector is not a label selector, such as team=blue", quote=error.quote) from None


def write(
    argocd: ArgoCD,
    method: str,
    manifest: Json,
    *,
    validate: bool,
    timeout: float = VALIDATION_SECONDS,
    **query: Any,
) -> Application:
    """Send one POST or PUT of a whole Application."""
    path = "/applications" if method == "POST" else f"/applications/{segment(manifest['metadata']['name'])}"
    query["validate"] = str(validate).lower()
    try:
        return _application(argocd.send(method, path, manifest, query=query, timeout=timeout).data)
    except RequestError as error:
        raise _explained(error) from None


def create(argocd: ArgoCD, manifest: Json, *, validate: bool) -> Application | None:
    """Return None if the name is taken. For an identical Application the server returns that, even a dying one."""
    try:
        return write(argocd, "POST", manifest, validate=validate)
    except RequestError as error:
        if any(each in error.quote for each in _NAME_TAKEN):
            return None
        if admission.has_refused(error):
            error.reason = "delete_in_progress"
        raise


def rehearse(
    argocd: ArgoCD, manifest: Json, *, validate: bool, method: str = "POST", timeout: float = VALIDATION_SECONDS
) -> None:
    """Raise what the write would raise. Argo CD has no dry run, so we send a write that only Kubernetes refuses."""
    labels = {**(manifest["metadata"].get("labels") or {}), **_REHEARSAL}
    doomed = {**manifest, "metadata": {**manifest["metadata"], "labels": labels}}

    def attempt() -> None:
        try:
            write(argocd, method, doomed, validate=validate, timeout=timeout)
        except RequestError as error:
            if error.timed_out:
                argocd.get("//api/version")
                raise DestinationError(
                    f"the check of cluster and sources took over {timeout:g} s", Cause.TIMEOUT
                ) from None
            if method == "PUT" and error.status in (403, 404):
                _require_there(argocd, Application(manifest))
            # Several complaints come in brackets, and then one of them is about the user's input.
            if 'is invalid: metadata.labels: Invalid value: "never stored"' not in error.quote:
                raise

    argocd.retry(attempt)


def _require_there(argocd: ArgoCD, app: Application) -> None:
    """Argo CD answers for one that has gone as it does for a lack of rights."""
    found = find(argocd, app.name, app.namespace, app.project)
    if not found or found.is_temporary:
        raise GoneError(app.name)


def may(argocd: ArgoCD, action: str, site: Site) -> bool:
    at_home = site.app_namespace in ("", argocd.settings["controllerNamespace"])
    return argocd.can(
        action, "applications", f"{site.project}/{'' if at_home else site.app_namespace + '/'}{site.name}"
    )


def may_on_objects(argocd: ArgoCD, method: str, site: Site, kind: str) -> bool:
    """can-i cannot ask about an Application's objects. The call itself checks the right, and then finds nothing."""
    query = {"project": site.project, "appNamespace": site.app_namespace, "version": "v1", "kind": kind}
    query.update(resourceName="no/name", patchType="application/merge-patch+json")
    path, body = f"/applications/{segment(site.name)}/resource", "{}" if method == "POST" else None
    return argocd.request(method, path, body, query=query, accept=[400, 403, 404]).status != 403


def require_update_right(argocd: ArgoCD, site: Site) -> None:
    """A rehearsal shows only the right to create."""
    if not may(argocd, "update", site):
        advice = f"Add the policy `p, <account>, applications, update, {site.project}/*, allow`."
        raise LifecycleError("forbidden", f"the create gate needs the right to update {site.name}", advice=advice)


def in_use(argocd: ArgoCD, subject: str, listed: list[Application]) -> Risk:
    # The list is a cache, and may still show one that has just been deleted.
    is_used = any(find(argocd, app.name, app.namespace, app.project) for app in listed)
    return by_applications(subject, sorted(app.name for app in listed) if is_used else [])


def _as_stored(listed: Json) -> Application:
    """Argo CD 2.12 adds a cluster's URL to its name in the cache, and refuses a spec that has both."""
    if (destination := dig(listed, "spec", "destination")) and destination.get("name"):
        destination.pop("server", None)
    return Application(listed)


def _application(data: Any) -> Application:
    if not isinstance(data, dict) or not Application(data).uid:
        raise RequestError("unreachable", "the answer to a call for an Application is not one", method="GET")
    return Application(data)


def _explained(error: RequestError) -> LifecycleError:
    if error.status >= 500 and any(sign in error.quote for sign in ("is too large", "entity too large", "larger than")):
        return InputError("the Application is too large for Kubernetes to store", quote=error.quote)
    if error.status >= 500 and any(sign in error.quote for sign in ("k8s server version", "API resources")):
        return DestinationError(error.quote)
    if error.status == 400 and any(f"code = {sign}" in error.quote for sign in ("Unavailable", "DeadlineExceeded")):
        return DestinationError(error.quote, Cause.TIMEOUT)
    if error.status == 400:
        error.what = "Argo CD refuses the Application"
        if advice := credential_advice(error.quote):
            error.what, error.reason, error.advice = "Argo CD cannot read a repository", "unauthorized", advice
        elif "not our ref" in error.quote:
            error.advice = (
                "That repository does not have the commit that is asked for. A pinned commit stays when only the "
                "repository is changed, so give the revision too."
            )
        elif "project" in error.quote:
            error.advice = "The project must exist, and list the repositories in sourceRepos and the destination."
    return error


def ledger_marks(argocd: ArgoCD) -> set[str]:
    return {app.annotations[LEDGER] for app in listing(argocd, ("metadata.annotations",)) if LEDGER in app.annotations}
