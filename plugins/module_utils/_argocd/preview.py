"""A preview: the temporary Application that renders a spec which the real one does not have yet.

It is harmless at every moment, whatever is done to one that a killed job has left. It is born ignored.
The controller, which alone can compare it with the cluster, gets it only once it is terminating. From then on Argo CD
refuses to sync it, and Kubernetes to give it the finalizers of a cascade or of a delete hook.
"""

from __future__ import annotations

import contextlib
import dataclasses
import hashlib
import json
import secrets
from collections.abc import Iterable, Iterator, Mapping, Sequence

from .._base.clock import parse_time
from .._base.errors import LifecycleError, RequestError
from .._base.fence import Fence, no_lock
from .._base.resources import Key
from .._base.task import Json, dig
from .._base.waiting import CONTROLLER_SECONDS, Diagnosis, Pending, Wait
from .._decide import renderings
from .._decide.comparison import compared_with_spec
from .._decide.freezes import NOTHING_WRITTEN
from .._decide.readiness import has_error
from .._model.application import IGNORED, PREVIEW, REFRESH, Application, inert_manifest, sources_of
from .._model.evidence import Cause, Evidence, known, unknown
from .._model.objects import Managed
from .._model.site import Site
from .._model.tracking import COMPARE_OPTIONS
from . import applications, temporary_apps
from .client import ArgoCD, DestinationError, GoneError
from .handle import AppHandle, RenderError
from .owned_objects import managed

_RIGHTS = ("create", "update", "delete")
# Its status repeats the sources, and etcd stores no object of over 1.5 MiB.
MOST_BYTES = 600_000
# Each of its few waits ends after a minute.
LIFE_SECONDS = 600
# The server answers the removal of a last finalizer only after two seconds.
RELEASE_SECONDS = 0.3
# Server-side diff makes dry runs, which can fail, and gives other answers for what is ignored.
_COMPARED = {COMPARE_OPTIONS: "ServerSideDiff=false"}
_CHECKING = Pending("checking what the change would deploy", soon=True)


class UnavailableError(LifecycleError):
    """There can be no preview. A run goes on without it."""


class Preview:
    """Stands in for `app`. Nothing is written until it is first asked something."""

    def __init__(self, argocd: ArgoCD, app: Application, fence: Fence) -> None:
        self._argocd, self._app, self._fence = argocd, app, fence
        # Helm takes a release name of 53 characters at most.
        self._name = f"{app.name[:37].rstrip('.-')}-preview-{secrets.token_hex(3)}"
        self.handle: AppHandle | None = None
        # For each list of sources, those that have turned out to be charts.
        self._charts: dict[str, set[int]] = {}
        # Whether a source that it has compared may be. The real one's status tells only of its present source.
        self.may_be_random = False

    def manifests(self, spec: Json) -> list[Json]:
        found = self._render(spec)
        # Unless it is told otherwise, Helm names a release after its Application.
        for charts in renderings.possible_charts(spec) if self._name in json.dumps(found) else ():
            self._charts[_paths(spec)] = charts
            with contextlib.suppress(RenderError):
                return self._render(spec)
            del self._charts[_paths(spec)]
        return found

    def compare(self, spec: Json, *, anew: bool = False) -> Application:
        """Return the preview once Argo CD has compared this spec with the cluster. With `anew`, it renders again."""
        return self._compared(spec, {REFRESH: "hard"} if anew else {}).app

    def managed(self, spec: Json) -> list[Managed]:
        handle, tracking = self._compared(spec, {}), self._argocd.tracking
        names = tracking.label, tracking.name_of(handle.app), tracking.name_of(self._app)
        self.may_be_random |= handle.app.may_be_random

        def look() -> list[Managed] | Pending:
            try:
                return [renderings.relabelled(each, *names) for each in managed(handle)]
            except DestinationError as error:
                if "key is missing" not in error.quote:
                    raise
                # The controller empties a terminating Application's cache just after each refresh. A miss asks anew.
                return _CHECKING

        return self._as_the_real_one(handle.wait("", CONTROLLER_SECONDS)).until(look)

    def hide_secret_values(self, spec: Json, rendered: Iterable[Key]) -> None:
        """Argo CD reads values files only for the sources that an Application has."""
        self._holding(spec).hide_secret_values(rendered)

    def finds_namespace(self, source: Json) -> Evidence:
        """Argo CD shows no object that it does not track. But a dry run says whether it would create the Namespace."""
        # This one must sync, and so cannot be terminating. It is harmless, since it renders nothing of that source.
        spec = {**inert_manifest(self._app.site)["spec"], "syncPolicy": {"syncOptions": ["CreateNamespace=true"]}}
        spec["source"] = renderings.emptied({**source, "ref": None})
        handle = self._write({**self._manifest(spec, {}), "spec": spec})

        def look() -> Json | Pending:
            app = handle.require()
            return app.last_sync if app.last_sync and not app.syncing else Pending("checking the Namespace", soon=True)

        try:
            handle.sync(**temporary_apps.DRY_SYNC)
        except RequestError as error:
            if error.status not in (400, 403):
                raise
            return unknown(Cause.FORBIDDEN, f"a dry-run sync was refused: {error.quote}")
        state = self._as_the_real_one(handle.wait("", CONTROLLER_SECONDS)).until(look)
        if state.get("phase") != "Succeeded":
            return unknown(Cause.CLUSTER_ERROR, f"a dry-run sync has failed: {state.get('message')}")
        return known(not dig(state, "syncResult", "resources"))

    def _compared(self, spec: Json, annotations: Mapping[str, str]) -> AppHandle:
        if _paths(spec) not in self._charts and renderings.possible_charts(spec):
            self.manifests(spec)
        handle = self.handle
        if not (handle and handle.app.terminating):
            handle = self._write(self._manifest(spec, IGNORED, [PREVIEW]))
            handle.delete(cascade=False)
            if not handle.require().terminating:
                raise GoneError(self._name)
        self._write(self._manifest(spec, {**_COMPARED, **annotations}, [PREVIEW]))
        self._await_comparison(handle)
        return handle

    def _holding(self, spec: Json) -> AppHandle:
        is_held = self.handle and self.handle.app.terminating
        return self._write(self._manifest(spec, IGNORED, [PREVIEW] if is_held else []))

    def _render(self, spec: Json) -> list[Json]:
        handle, tracking = self._holding(spec), self._argocd.tracking
        names = tracking.name_of(self._app), tracking.name_of(handle.app)
        return renderings.with_marks_of(names[0], handle.manifests(), tracking, names[1])

    def obstacle(self, spec: Json) -> UnavailableError | None:
        """Say why this spec cannot be previewed."""
        what, task, manifest = f"{self._app.name} cannot be previewed", self._argocd.task, self._manifest(spec, {})
        if (size := len(json.dumps(manifest))) > MOST_BYTES:
            advice = f"Its values take {size:,} bytes, which is more than {MOST_BYTES:,}."
            return UnavailableError("invalid_input", what, advice=advice)
        if task.check_mode and not task.previews:
            return UnavailableError("invalid_input", what, advice="It is check mode.")
        site = Application(manifest).site
        if not (self.handle or all(applications.may(self._argocd, action, site) for action in _RIGHTS)):
            advice = f"That needs the rights to {', '.join(_RIGHTS)} Applications in {site.project}."
            return UnavailableError("forbidden", what, advice=advice)
        return None

    def _write(self, manifest: Json) -> AppHandle:
        if error := self.obstacle(manifest["spec"]):
            raise error
        if self.handle:
            self.handle.replace(lambda _: manifest)
        else:
            self.handle = temporary_apps.create(self._argocd, manifest, self._fence)
        return self.handle

    def _await_comparison(self, handle: AppHandle) -> Application:
        def look() -> Application | Pending:
            app = handle.require()
            if compared_with_spec(app) and not has_error(app) and REFRESH not in app.annotations:
                return app
            if has_error(app):
                handle.nudge()
            return _CHECKING

        def diagnose() -> Diagnosis:
            failure = handle.app.condition("InvalidSpecError", "ComparisonError")
            cause = failure or "Argo CD's application controller has not looked at it; check that it runs"
            return Diagnosis(cause=cause, advice=NOTHING_WRITTEN)

        with handle.watching("", CONTROLLER_SECONDS, diagnose) as wait:
            return self._as_the_real_one(wait).until(look)

    def _as_the_real_one(self, wait: Wait) -> Wait:
        return dataclasses.replace(wait, subject=self._app.name, goal=f"the preview of {self._app.name}")

    def _manifest(self, spec: Json, annotations: Mapping[str, str], finalizers: Sequence[str] = ()) -> Json:
        app = self._app
        metadata = {
            **{"name": self._name, "namespace": app.namespace, "finalizers": [*finalizers]},
            "labels": {PREVIEW: _tag(app.name), **temporary_apps.LABELS},
            "annotations": {PREVIEW: app.name, **annotations},
        }
        charts = self._charts.get(_paths(spec), ())
        return {
            "metadata": metadata,
            "spec": renderings.as_named(spec, app, self._argocd.tracking.name_of(app), charts),
        }


@contextlib.contextmanager
def previewing(argocd: ArgoCD, app: Application, fence: Fence = no_lock) -> Iterator[Preview]:
    preview = Preview(argocd, app, fence)
    with argocd.task.leaving_no_trace():
        try:
            yield preview
        except LifecycleError:
            with contextlib.suppress(LifecycleError):
                _remove(preview.handle)
            raise
        _remove(preview.handle)
        if preview.handle:
            _remove_expired(argocd, parse_time(preview.handle.app.metadata["creationTimestamp"]))


def remove_abandoned(argocd: ArgoCD, site: Site, fence: Fence) -> None:
    """Remove the previews that killed jobs have left. A live job's is outdated by the caller's own change."""
    selector = f"{PREVIEW}={_tag(site.name)}"
    for found in applications.listing(argocd, selector=selector, appNamespace=site.app_namespace or None):
        if found.annotations.get(PREVIEW) == site.name:
            _remove(AppHandle(argocd, found, fence))


def _remove_expired(argocd: ArgoCD, now: float) -> None:
    """No task may ever come for the name of a killed preview, so each preview sees to all."""
    for found in applications.listing(argocd, selector=PREVIEW):
        if PREVIEW in found.annotations and parse_time(found.metadata["creationTimestamp"]) < now - LIFE_SECONDS:
            with contextlib.suppress(RequestError):
                _remove(AppHandle(argocd, found))


def _remove(handle: AppHandle | None) -> None:
    if not handle or not (app := handle.read()):
        return
    if app.terminating:
        released = inert_manifest(app.site, app.annotations)
        released["metadata"]["labels"] = app.labels
        with contextlib.suppress(LifecycleError):
            applications.write(handle.argocd, "PUT", released, validate=False, timeout=RELEASE_SECONDS)
    temporary_apps.remove(handle)


def _paths(spec: Json) -> str:
    return json.dumps([[source.get("repoURL"), source.get("path")] for source in sources_of(spec)])


def _tag(name: str) -> str:
    """A name may be too long for a label."""
    return hashlib.sha256(name.encode()).hexdigest()[:32]
