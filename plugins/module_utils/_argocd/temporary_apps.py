"""Temporary Applications, through which we see a cluster. None syncs, and none owns anything.

Argo CD tracks objects by their Application's name, so a new one of that name sees what the old one left.
A probe looks before a create, a witness after a delete, and a preview, under another name, before an update.
"""

from __future__ import annotations

import contextlib
import dataclasses
import time
from typing import Any, Callable

from .._base.errors import LifecycleError, RequestError
from .._base.fence import Fence
from .._base.task import Json
from .._base.waiting import CONTROLLER_SECONDS, Pending, Wait
from .._model.application import CASCADE_FINALIZER, LEDGER, PROBE, TEMPORARY, WITNESS, Application, inert_manifest
from .._model.site import IN_CLUSTER, Site
from . import admission, applications, clusters, projects
from .client import ArgoCD, GoneError
from .handle import AppHandle

# A dry run of one object that does not exist is the cheapest operation there is.
DRY_SYNC: Json = {"dryRun": True, "resources": [{"kind": "Barrier", "name": "none"}]}
# Raises unless the Application may lose the finalizers that it has now.
Guard = Callable[[Application], None]
LABELS = {TEMPORARY: "true"}
WITNESS_SECONDS = 15


def create(argocd: ArgoCD, manifest: Json, fence: Fence) -> AppHandle:
    """Create one under a name that nobody else has."""
    wanted = Application(manifest)

    def attempt() -> Application | None:
        argocd.task.stop_if_abandoned()
        fence()
        return applications.create(argocd, manifest, validate=False)

    # After a lost reply, the server does not always see that our second try is identical.
    if app := argocd.retry(attempt) or applications.find(argocd, wanted.name, wanted.namespace, wanted.project):
        return AppHandle(argocd, app, fence)
    raise GoneError(wanted.name)


def create_witness(argocd: ArgoCD, site: Site, uid: str, fence: Fence) -> AppHandle:
    """Return a new witness, or the Application that has taken the name meanwhile."""

    def attempt() -> Application | Pending:
        found = applications.find(argocd, site.name, site.app_namespace, site.project)
        if found and WITNESS not in found.annotations:
            return found
        if found:
            end = outwait if found.awaits_announced_delete(time.time()) else remove
            end(AppHandle(argocd, found, fence))
        fence()
        marks = {WITNESS: uid or "unknown", **({LEDGER: argocd.ledger_mark} if argocd.ledger_mark else {})}
        manifest = inert_manifest(site, marks)
        manifest["metadata"]["labels"] = LABELS
        created = applications.create(argocd, manifest, validate=False)
        return created if created and not created.terminating else Pending("checking what is left")

    wait = Wait(argocd.task, site.name, f"the check after the delete of {site.name}", CONTROLLER_SECONDS)
    return AppHandle(argocd, wait.until(attempt), fence)


def outwait(witness: AppHandle) -> None:
    """Another job's witness is gone in a second or two, unless that job was killed."""

    def look() -> bool | Pending:
        app = witness.read()
        # The DELETE of a sweep may be on its way.
        is_announced = bool(app and app.awaits_announced_delete(time.time()))
        return not app or Pending("waiting for a delete to check what is left", patient=is_announced)

    if not witness.wait("the check after a delete", WITNESS_SECONDS).unless_stalled(look):
        remove(witness)


def remove(handle: AppHandle) -> None:
    if handle.app.is_temporary:
        remove_without_cascade(handle, lambda app: None)


def remove_without_cascade(handle: AppHandle, guard: Guard) -> None:
    """Remove an Application and leave its objects. A PATCH would validate, and so fail on a dead cluster."""

    def attempt() -> bool | Pending:
        app = handle.require()
        only_cascade = all(name.startswith(CASCADE_FINALIZER) for name in app.finalizers)
        # The controller gives a probe the finalizers of its chart's delete hooks, which must not run.
        may_get_hooks = PROBE in app.annotations and not app.terminating
        if not only_cascade or may_get_hooks:
            _clear_finalizers(handle, guard)
        guard(handle.app)
        try:
            handle.delete(cascade=False)
        except RequestError as error:
            if error.status != 400:
                raise
            _clear_finalizers(handle, guard)
        return not handle.read() or Pending("removing the Application without its objects")

    name = handle.app.name
    with contextlib.suppress(GoneError):
        handle.wait(f"the removal of {name}", CONTROLLER_SECONDS).until(attempt)


def _clear_finalizers(handle: AppHandle, guard: Guard) -> None:
    def cleared(app: Application) -> Json:
        # Someone may have added a finalizer since.
        guard(app)
        manifest = inert_manifest(app.site, app.annotations)
        manifest["metadata"]["labels"] = app.labels
        return manifest

    try:
        handle.replace(cleared)
    except RequestError as error:
        if error.status == 400:
            _clear_from_elsewhere(handle, guard, error)
        elif error.status != 404:
            raise


def _clear_from_elsewhere(handle: AppHandle, guard: Guard, refusal: LifecycleError) -> None:
    """Argo CD refuses every edit once project or destination is gone, except an upsert that names valid ones."""
    argocd, old = handle.argocd, handle.app
    homes = [
        dataclasses.replace(old.site, project=project, destination=destination)
        for project in sorted(projects.names(argocd), key=lambda name: name != old.project)
        for destination in (old.site.destination, {"server": IN_CLUSTER, "namespace": old.namespace})
    ]
    if not (home := next((home for home in homes if clusters.accepted(argocd, home).is_yes), None)):
        refusal.advice = "No project accepts it. Create its project again, and delete again."
        raise refusal

    def write(method: str, **query: Any) -> Application:
        def send(seconds: float) -> Application:
            guard(handle.app)
            manifest = admission.stamped(inert_manifest(home, {WITNESS: old.uid}), old.uid, admission.REMOVE)
            return applications.write(argocd, method, manifest, validate=False, timeout=seconds, **query)

        return handle.with_lease_and_uid_check(send)

    try:
        written = write("POST", upsert="true")
    except RequestError as error:
        if error.status != 400:
            raise
        # Argo CD 3.1 checks the old destination in an upsert, but not in an update.
        written = write("PUT")
    if not written.terminating:
        # It was not being deleted yet, or the upsert has created what had just gone.
        AppHandle(argocd, written, handle.fence).delete(cascade=False)
