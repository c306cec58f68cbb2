"""Stand-ins are short-lived Applications through which we see a cluster.

Argo CD tracks objects by their Application's name, so a new one of that name sees what the old one left.
A probe looks before a create; a witness looks after a delete.
"""

from __future__ import annotations

import contextlib
import dataclasses

from .._base.errors import LifecycleError, RequestError
from .._base.fence import Fence
from .._base.waiting import Pending, Wait
from .api import applications
from .api.application import CASCADE_FINALIZER, IN_CLUSTER, PROBE, WITNESS, Application, Site
from .api.client import ArgoCD
from .api.handle import AppHandle, GoneError

# What only Argo CD's controller has to do deserves some patience, however short the stall timeout is.
CONTROLLER_SECONDS = 60


def summon_witness(argocd: ArgoCD, site: Site, uid: str, fence: Fence) -> AppHandle:
    """Return a new witness, or the Application that has taken the name meanwhile."""

    def attempt() -> Application | Pending:
        found = applications.find(argocd, site.name, site.app_namespace, site.project)
        if found and WITNESS not in found.annotations:
            return found
        if found:
            remove(AppHandle(argocd, found, fence))
        fence()
        created = applications.create(argocd, site.inert_manifest({WITNESS: uid or "unknown"}), validate=False)
        return created if created and not created.terminating else Pending("checking what is left")

    wait = Wait(argocd.task, site.name, f"the check after the delete of {site.name}", CONTROLLER_SECONDS)
    return AppHandle(argocd, wait.until(attempt), fence)


def remove(handle: AppHandle) -> None:
    """Remove an Application and leave its objects. A PATCH would validate, and so fail on a dead cluster."""

    def attempt() -> bool | Pending:
        app = handle.require()
        only_cascade = all(name.startswith(CASCADE_FINALIZER) for name in app.finalizers)
        # The controller gives a probe the finalizers of its chart's delete hooks, which must not run.
        if not only_cascade or (PROBE in app.annotations and not app.terminating):
            clear_finalizers(handle)
        try:
            handle.delete(cascade=False)
        except RequestError as error:
            if error.status != 400:
                raise
            clear_finalizers(handle)
        return not handle.read() or Pending("removing the Application without its objects")

    name = handle.app.name
    with contextlib.suppress(GoneError):
        Wait(handle.argocd.task, name, f"the removal of {name}", CONTROLLER_SECONDS).until(attempt)


def clear_finalizers(handle: AppHandle) -> None:
    try:
        handle.replace(lambda app: app.site.inert_manifest(app.annotations))
    except RequestError as error:
        if error.status == 400:
            _clear_from_elsewhere(handle, error)
        elif error.status != 404:
            raise


def _clear_from_elsewhere(handle: AppHandle, refusal: LifecycleError) -> None:
    """Argo CD refuses every edit once project or destination is gone, except an upsert that names valid ones."""
    argocd, old = handle.argocd, handle.app
    projects = [project["metadata"]["name"] for project in argocd.get("/projects").get("items") or []]
    homes = [
        dataclasses.replace(old.site, project=project, destination=destination)
        for project in sorted(projects, key=lambda name: (name != old.project, name != "default"))
        for destination in (old.site.destination, {"server": IN_CLUSTER, "namespace": old.namespace})
    ]
    home = next((home for home in homes if not applications.rejection(argocd, home)), None)
    if not home:
        refusal.advice = "No project accepts it. Create its project again, and delete again."
        raise refusal
    manifest = home.inert_manifest({WITNESS: old.uid})
    written = handle.guarded(
        lambda seconds: applications.write(argocd, "POST", manifest, validate=False, timeout=seconds, upsert="true")
    )
    if not written.terminating:
        # It was not being deleted yet, or the upsert has created what had just gone.
        AppHandle(argocd, written, handle.fence).delete(cascade=False)
