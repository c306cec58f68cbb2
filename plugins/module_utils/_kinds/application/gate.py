"""The create gate: nothing is created while a delete of that name, by whichever tool, may still take it away."""

from __future__ import annotations

import contextlib
import dataclasses
import secrets
from typing import Callable

from ..._argocd import admission, applications, clusters, temporary_apps
from ..._argocd.client import ArgoCD, DestinationError, GoneError
from ..._argocd.handle import AppHandle
from ..._argocd.owned_objects import inventory, reread
from ..._argocd.progress import Progress
from ..._base.advice import remedy
from ..._base.errors import LifecycleError, RequestError
from ..._base.fence import Fence, no_lock
from ..._base.resources import Resource, named
from ..._base.task import Json
from ..._base.waiting import CONTROLLER_SECONDS, Diagnosis, Pending, Wait
from ..._decide import finalizers
from ..._decide.comparison import compared_with_spec
from ..._decide.gate import delete_in_progress
from ..._decide.readiness import is_ours
from ..._model.application import PROBE, WITNESS, Application
from ..._model.options import WaitOptions
from .probe import Lookout, manifest_of

GUARD_SECONDS = 3


def terminating(argocd: ArgoCD, app: Application) -> LifecycleError:
    started = f"started at {app.metadata['deletionTimestamp']}; Argo CD does not say by whom"
    return delete_in_progress(app.name, started, Progress(AppHandle(argocd, app)).diagnose())


@dataclasses.dataclass
class Gate:
    """Places the probe of a create, and waits until it shows a quiet destination."""

    argocd: ArgoCD
    waiting: WaitOptions
    manifest: Json
    validate: bool = True
    fence: Fence = no_lock
    # Whether the probe's status is about the commit that we expect. Argo CD remembers a branch's for some minutes.
    is_current: Callable[[Application], bool] = lambda probe: True
    _nonce: str = dataclasses.field(default_factory=lambda: secrets.token_hex(8))

    @property
    def _name(self) -> str:
        return str(self.manifest["metadata"]["name"])

    def create_unguarded(self) -> AppHandle:
        """The admission guard may go by a record that is a moment old. A probe is spared that."""

        def a_little_later() -> AppHandle:
            self.argocd.task.sleep(GUARD_SECONDS)
            return self._create(self.manifest)

        return admission.admitted(lambda: self._create(self.manifest), a_little_later)

    def probe(self, temporary: Application | None) -> tuple[Lookout, list[Resource], bool]:
        """Return it, the live objects that it shows, and whether the controller's barrier was passed.

        `temporary` is a probe or witness that a killed run, or a rival, has left under the name.
        """
        probe = self._place_probe(temporary)
        cause = "Argo CD's controller is down, or still works on an earlier Application of this name"
        busy, goal = Diagnosis(cause=cause, patience=CONTROLLER_SECONDS), f"the check before the create of {self._name}"
        lookout = Lookout(probe)
        try:
            lookout.hand_to_controller(must_render=self.validate)
            with probe.watching(goal, self.waiting.for_delete, lambda: busy) as wait:
                is_checked = self._await_barrier(probe, wait)
                return lookout, self._await_quiet_destination(lookout, wait), is_checked
        except LifecycleError:
            with contextlib.suppress(LifecycleError):
                temporary_apps.remove(probe)
            raise

    def _place_probe(self, temporary: Application | None) -> AppHandle:
        manifest = manifest_of(self.manifest, self._nonce)
        if not self.validate and (outage := clusters.obstacle(self.argocd, Application(manifest).site)):
            advice = remedy("The gate cannot look there. To create the Application all the same, set", guard=False)
            what = f"the destination of {self._name} cannot be used"
            raise LifecycleError("unreachable", what, quote=outage, advice=advice)
        if not temporary:
            return self._create(manifest)
        earlier = AppHandle(self.argocd, temporary, self.fence)
        if temporary.namespace != (Application(manifest).namespace or self.argocd.settings["controllerNamespace"]):
            temporary_apps.remove(earlier)
            return self._create(manifest)
        if WITNESS in temporary.annotations or temporary.terminating:
            temporary_apps.outwait(earlier)
            return self._create(manifest)
        applications.rehearse(self.argocd, manifest, validate=self.validate)
        earlier.replace(lambda _: manifest)
        return earlier

    def _create(self, manifest: Json) -> AppHandle:
        def attempt() -> Application | None:
            self.argocd.task.stop_if_abandoned()
            self.fence()
            return applications.create(self.argocd, manifest, validate=self.validate)

        intended = Application(manifest)
        app = self.argocd.retry(attempt)
        if not app:
            found = applications.find(self.argocd, self._name, intended.namespace, intended.project)
            # After a lost reply, the server does not always see that our second try is identical.
            app = found if found and (found.terminating or found.annotations.get(PROBE) == self._nonce) else None
        if not app:
            what = f"another job has just created the Application {self._name}"
            raise LifecycleError("operation_in_progress", what, advice="Run again once that job has ended.")
        if app.terminating:
            raise delete_in_progress(self._name, f"started at {app.metadata['deletionTimestamp']}", Diagnosis())
        return AppHandle(self.argocd, app, self.fence)

    def _await_barrier(self, probe: AppHandle, wait: Wait) -> bool:
        """Wait out a controller pass that outlived the old Application: one worker serves a name, so a sync queues."""
        infos = [{"name": PROBE, "value": self._nonce}]
        waiting = Pending("checking the destination")

        def look() -> bool | Pending:
            app = probe.require()
            if app.syncing:
                return waiting
            if is_ours(app.last_sync, self._nonce):
                return True
            probe.sync(**temporary_apps.DRY_SYNC, infos=infos)
            return waiting

        try:
            probe.sync(**temporary_apps.DRY_SYNC, infos=infos)
            return wait.until(look)
        except RequestError as error:
            if error.status not in (400, 403, 500) or error.method != "POST":
                raise
            self.argocd.task.warn(
                f"The gate could not wait until Argo CD's controller has finished with the old {self._name}, "
                f"since a dry-run sync was refused: {error.quote}"
            )
            return False

    def _await_quiet_destination(self, lookout: Lookout, wait: Wait) -> list[Resource]:
        """Return the live objects that the Application would take over, once none there is being deleted."""
        probe, dying = lookout.handle, list[Resource]()

        def reconciled() -> bool | Pending:
            app = probe.app if compared_with_spec(probe.app) else probe.require()
            is_stale = compared_with_spec(app) and not self.is_current(app)
            if is_stale and probe.nudge(1):
                app = probe.require()
                is_stale = not (self.is_current(app) or app.condition("ComparisonError"))
            is_known = compared_with_spec(app) and not is_stale
            return is_known or not app.sees_cluster.is_yes or Pending("checking the destination")

        def look() -> list[Resource] | Pending:
            if dying:
                probe.require()
            seen = inventory(probe)
            if not seen.seen.is_yes:
                raise DestinationError(seen.seen.detail, seen.seen.cause)
            found = reread(probe, [each.resource for each in seen.objects if not (each.parents or each.has_succeeded)])
            if not any(each.terminating for each in found):
                found += lookout.untracked()
            running = {each.resource.key for each in seen.objects if each.is_running}
            dying[:] = [
                each.because(finalizers.why_held(each) if each.terminating else "a delete hook that is still running")
                for each in found
                if each.terminating or each.key in running
            ]
            if not dying:
                return list({each.key: each.because("it was there before") for each in found}.values())
            return Pending(f"waiting for an earlier delete to remove {named(dying)}", {"objects": -len(dying)})

        def diagnose() -> Diagnosis:
            return Diagnosis(
                dying, advice="Each must be gone first: repair the controller that holds it, or remove its finalizer."
            )

        wait.until(reconciled)
        if not isinstance(seen := look(), Pending):
            return seen
        if not self.waiting.awaits_delete:
            raise delete_in_progress(self._name, "its Application is gone, but not its objects", diagnose())
        waiting = dataclasses.replace(wait, goal=f"delete of {self._name}", diagnose=diagnose)
        return waiting.until(look)


def promote(probe: AppHandle, manifest: Json) -> None:
    name = probe.app.name

    def promoted(app: Application) -> Json:
        if app.terminating:
            raise GoneError(name)
        finalizers = dict.fromkeys([*(manifest["metadata"].get("finalizers") or []), *app.finalizers])
        return {**manifest, "metadata": {**manifest["metadata"], "finalizers": [*finalizers]}}

    try:
        probe.replace(promoted)
    except GoneError:
        # After a lost reply, the probe that is "gone" is the Application that we made of it.
        found = applications.find(probe.argocd, name, probe.app.namespace, probe.app.project)
        if not found or found.uid != probe.app.uid or found.is_temporary:
            raise
        probe.app = found
    if probe.app.terminating:
        raise GoneError(name)
