"""Sees what a spec would deploy, before it is written: through a temporary Application that never syncs."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import hashlib
import json
import secrets
from collections.abc import Iterator

from .._base.clock import parse_time
from .._base.errors import LifecycleError, RequestError
from .._base.fence import Fence
from .._base.task import Json, dig
from .._base.waiting import Diagnosis, Pending, Wait
from .._decide.comparison import compared_with_spec
from .._model.application import PREVIEW, Application, sources_of
from .._model.evidence import Cause, Evidence, known, unknown
from .._model.site import Site
from . import applications, temporary_apps
from .client import CONTROLLER_SECONDS, RESYNC_SECONDS, ArgoCD
from .handle import AppHandle
from .owned_objects import Managed, managed

_RIGHTS = ("create", "update", "delete")
# Its status repeats the sources, and etcd stores no object of over 1.5 MiB.
MOST_BYTES = 600_000
# Each of its few waits ends after a minute.
LIFE_SECONDS = 600


class Preview:
    def __init__(self, argocd: ArgoCD, app: Application, fence: Fence, name: str) -> None:
        self._argocd, self._app, self._fence, self._name = argocd, app, fence, name
        self.handle: AppHandle | None = None
        self._charts = _chart_paths(app)

    def render(self, spec: Json) -> list[Managed]:
        self.compare(spec)
        return managed(self.handle) if self.handle else []

    def compare(self, spec: Json) -> Application:
        """Return the temporary Application once Argo CD has compared this spec with the cluster."""
        manifest = self._manifest(spec)
        found = self._compared(manifest)
        # Only Argo CD knows whether a new path holds a chart, whose release must not be named after the preview.
        self._charts |= _chart_paths(found)
        return found if manifest == self._manifest(spec) else self._compared(self._manifest(spec))

    def finds_namespace(self, spec: Json) -> Evidence:
        """Argo CD shows no object that it does not track. But a dry run says whether it would create the Namespace."""
        manifest = self._manifest(spec)
        manifest["spec"]["syncPolicy"] = {"syncOptions": ["CreateNamespace=true"]}
        handle = AppHandle(self._argocd, self._compared(manifest), self._fence)

        def look() -> Json | Pending:
            app = handle.require()
            return app.last_sync if app.last_sync and not app.syncing else Pending("checking the Namespace", soon=True)

        try:
            handle.sync(**temporary_apps.DRY_SYNC)
        except RequestError as error:
            if error.status not in (400, 403):
                raise
            return unknown(Cause.FORBIDDEN, f"a dry-run sync was refused: {error.quote}")
        state = Wait(self._argocd.task, self._app.name, f"the preview of {self._app.name}", RESYNC_SECONDS).until(look)
        if state.get("phase") != "Succeeded":
            return unknown(Cause.CLUSTER_ERROR, f"a dry-run sync has failed: {state.get('message')}")
        return known(not dig(state, "syncResult", "resources"))

    def _compared(self, manifest: Json) -> Application:
        if self.handle:
            self.handle.replace(lambda _: manifest, temporary_apps.plan(self.handle.app))
        handle = self.handle = self.handle or temporary_apps.create(self._argocd, manifest, self._fence)

        def look() -> Application | Pending:
            app = handle.require()
            if compared_with_spec(app) and not _failure(app):
                return app
            if _failure(app):
                handle.nudge()
            return Pending("checking what the change would deploy", soon=True)

        def diagnose() -> Diagnosis:
            failure = _failure(handle.app)
            cause = failure or "Argo CD's application controller has not looked at it; check that it runs"
            advice = "Nothing of this change was written."
            return Diagnosis(cause=cause, advice=advice, patience=0 if failure else RESYNC_SECONDS)

        name = self._app.name
        with self._argocd.events.about(self._name, handle.app.namespace) as events:
            return Wait(
                self._argocd.task, name, f"the preview of {name}", CONTROLLER_SECONDS, events.wakeup, diagnose
            ).until(look)

    def _manifest(self, spec: Json) -> Json:
        spec = copy.deepcopy({key: value for key, value in spec.items() if key != "syncPolicy"})
        for source in sources_of(spec):
            if source.get("chart") or source.get("helm") or source.get("path") in self._charts:
                helm = source["helm"] = source.get("helm") or {}
                helm["releaseName"] = helm.get("releaseName") or self._app.name
                for parameter in helm.get("parameters") or []:
                    parameter["value"] = parameter.get("value", "").replace("$ARGOCD_APP_NAME", self._app.name)
        marks = {"labels": {PREVIEW: _tag(self._app.name)}, "annotations": {PREVIEW: self._app.name}}
        return {"metadata": {"name": self._name, "namespace": self._app.namespace, **marks}, "spec": spec}


@contextlib.contextmanager
def previewing(
    argocd: ArgoCD, app: Application, project: str, fence: Fence, spec: Json | None = None, *, required: bool = False
) -> Iterator[Preview | None]:
    """Give None, with a warning, for a `spec` that is too large, or without the rights. 1.0.0 needed none of them."""
    name = f"{app.name[:40].rstrip('.-')}-preview-{secrets.token_hex(3)}"
    site, why = dataclasses.replace(app.site, name=name, project=project), ""
    if len(json.dumps(spec)) > MOST_BYTES:
        why = f"Its values take more than {MOST_BYTES:,} bytes."
    elif not all(applications.may(argocd, action, site) for action in _RIGHTS):
        why = f"That needs the rights to {', '.join(_RIGHTS)} Applications in {project}."
    if why and required:
        raise LifecycleError(
            "invalid_input" if len(json.dumps(spec)) > MOST_BYTES else "forbidden",
            f"{app.name} cannot be previewed",
            advice=why,
        )
    if why:
        argocd.task.warn(
            f"The change of {app.name} is not previewed, so nothing checks if it takes over an object or rotates a "
            f"generated Secret. {why}"
        )
        yield None
        return
    preview = Preview(argocd, app, fence, name)
    try:
        yield preview
    except LifecycleError:
        with contextlib.suppress(LifecycleError):
            _remove(preview)
        raise
    _remove(preview)
    if preview.handle:
        _remove_expired(argocd, parse_time(preview.handle.app.metadata["creationTimestamp"]))


def remove_abandoned(argocd: ArgoCD, site: Site, fence: Fence) -> None:
    """Remove the previews that killed jobs have left. A live job's is outdated by the caller's own change."""
    for found in applications.listing(
        argocd, selector=f"{PREVIEW}={_tag(site.name)}", appNamespace=site.app_namespace or None
    ):
        if found.annotations.get(PREVIEW) == site.name:
            temporary_apps.remove(AppHandle(argocd, found, fence))


def _remove_expired(argocd: ArgoCD, now: float) -> None:
    """No task may ever come for the name of a killed preview, so each preview sees to all."""
    for found in applications.listing(argocd, selector=PREVIEW):
        if PREVIEW in found.annotations and parse_time(found.metadata["creationTimestamp"]) < now - LIFE_SECONDS:
            with contextlib.suppress(RequestError):
                temporary_apps.remove(AppHandle(argocd, found))


def _remove(preview: Preview) -> None:
    if preview.handle:
        temporary_apps.remove(preview.handle)


def _chart_paths(app: Application) -> set[str]:
    types = app.status.get("sourceTypes") or [app.status.get("sourceType")]
    return {source["path"] for source, kind in zip(app.sources, types) if kind == "Helm" and source.get("path")}


def _tag(name: str) -> str:
    """A name may be too long for a label."""
    return hashlib.sha256(name.encode()).hexdigest()[:32]


def _failure(app: Application) -> str:
    return app.condition("InvalidSpecError", "ComparisonError")
