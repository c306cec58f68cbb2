"""An Application in Argo CD, as the engine sees it: this answers the engine's questions, and carries its steps out."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Collection, Iterable
from typing import Callable

from ..._argocd import (
    applications,
    clusters,
    hazards,
    owned_objects,
    owners,
    paired_claims,
    preview,
    self_heal,
    temporary_apps,
    windows,
)
from ..._argocd.client import ArgoCD, GoneError
from ..._argocd.handle import AppHandle
from ..._argocd.owned_objects import inventory
from ..._argocd.progress import Progress, await_cascade
from ..._base.errors import LifecycleError
from ..._base.resources import Key, Resource
from ..._base.task import Json, Task
from ..._base.waiting import CONTROLLER_SECONDS, Diagnosis, Pending, Wait
from ..._decide import secret_keys
from ..._decide.comparison import difference, same_sources
from ..._engine.desired import Desired
from ..._engine.executor import Carriers
from ..._engine.subject import Subject
from ..._ledger.store import Ledger
from ..._model.application import GENERATE_PATHS, LEDGER, SYNC_DUE, Application, inert_manifest
from ..._model.claims import is_numbered
from ..._model.evidence import YES, Evidence
from ..._model.freeze import Freeze
from ..._model.goal import Goal, Reached
from ..._model.objects import Effects, Holdings
from ..._model.operation_options import OperationOptions
from ..._model.options import DeleteOptions
from ..._model.outcome import Outcome
from ..._model.plan import Action, Item, Risk
from ..._model.record import DELETE, LeftBehind
from ..._model.site import Site
from ..._model.steps import (
    ClearSelfHeals,
    Create,
    Deploy,
    EndSync,
    Probe,
    Promote,
    PutApplication,
    RemovePreviews,
    RemoveTemporary,
    Retain,
    Unmark,
    Verify,
)
from . import gate, settling
from .delete import marks, witness
from .delete.cascade import ApplicationDelete, sweep
from .delete.unmarking import unmark
from .effects import Foresight
from .gate import Gate
from .rollout import Rollout

IN_FLIGHT_SECONDS = 15


class InArgoCD(Subject):
    def __init__(
        self, argocd: ArgoCD, ledger: Ledger, actor: dict[str, str], options: OperationOptions, code: str
    ) -> None:
        self.argocd, self.name = argocd, code.rpartition("/")[2]
        argocd.unseen_volumes, argocd.ledger_mark = ledger.volumes_in, ledger.mark
        ledger.marks_in_use = lambda: applications.ledger_marks(argocd)
        super().__init__(argocd.task, ledger, actor, options, code)

    @functools.cached_property
    def handle(self) -> AppHandle:
        """A create sets it."""
        if not self.app:
            raise GoneError(self.name)
        return AppHandle(self.argocd, self.app, self.lease.fence)

    def carriers(self) -> Carriers:
        fence = self.lease.fence
        return {
            Probe: self._probe,
            Promote: lambda step: gate.promote(self.handle, step.manifest),
            Create: self._create,
            PutApplication: self._put,
            Retain: self._retain,
            Unmark: lambda step: unmark(self.argocd, step.site, step.left, step.options, fence),
            ClearSelfHeals: lambda step: self_heal.clear_count(self.handle, step.new),
            EndSync: self._end_sync,
            Deploy: self._deploy,
            Verify: self._verify,
            RemoveTemporary: self._remove_temporary,
            RemovePreviews: lambda step: preview.remove_abandoned(self.argocd, step.site, fence),
        }

    def latest(self) -> Application:
        return self.handle.app

    def located(self, site: Site) -> Site:
        site = dataclasses.replace(
            site, app_namespace=site.app_namespace or self.argocd.settings["controllerNamespace"]
        )
        return clusters.located(self.argocd, site)

    def same_cluster(self, one: Site, other: Site) -> Evidence:
        return clusters.same(self.argocd, one, other)

    def can_reach(self, site: Site) -> bool:
        return not clusters.obstacle(self.argocd, site)

    def accepts(self, site: Site) -> Evidence:
        return clusters.accepted(self.argocd, site)

    def would_be_undone(self, live: Application, new: Application) -> Risk:
        return owners.of_update(self.argocd, live, new)

    def freeze(self, site: Site, live: Application | None) -> Freeze:
        return windows.read(self.argocd, site, live)

    def foresee(self, desired: Desired, live: Application | None, new: Application) -> Effects:
        if live and not self.options.preflight and (desired.may_render or self.task.previews):
            if self.task.previews:
                # Check mode refreshes nothing by itself.
                self.handle.refresh()
            Rollout(self.handle, desired.goal(Goal(self.options.waiting), Effects())).await_current()
        return Foresight(self.argocd, desired, self.handle if live else None, new).effects()

    def look_through_probe(self, desired: Desired, inherited: list[Resource]) -> Effects:
        foresight = Foresight(self.argocd, desired, None, Application(desired.manifest(None)))
        return foresight.through_probe(self._lookout, inherited)

    def predict(self, goal: Goal) -> Reached:
        return Rollout(self.handle, goal).predict()

    def claims(self, known: list[Resource]) -> list[Resource]:
        app = self.latest()
        has_any = any(each.kind == "StatefulSet" or is_numbered(each) for each in app.rendered + app.extra)
        if not (has_any and self.ledger.mark):
            return known
        found = inventory(self.handle)
        return found.claims + found.out_of_sight(known)

    def hidden_claims(self, site: Site, resources: Iterable[Resource]) -> list[Resource]:
        return paired_claims.among(self.argocd, site, resources)

    def plan_cascade(self, options: DeleteOptions, earlier: Outcome, secrets: Iterable[Key] = ()) -> ApplicationDelete:
        return ApplicationDelete(self.handle, options, earlier, secrets=secrets)

    def plan_sweep(self, left: LeftBehind) -> list[Item]:
        items = [Item(each, Action.DELETE, YES) for each in left.leftovers]
        return hazards.of_removals(self.argocd, [(Application(inert_manifest(left.site)), items)])

    def holdings(self, going: Collection[Resource] = ()) -> Holdings:
        return owned_objects.holdings(self.handle, going)

    def diagnose_delete(self) -> Diagnosis:
        if self.app and self.app.terminating:
            return Progress(self.handle).diagnose()
        if self.app and (self.is_announced or self.app.uid == self.operation.uid):
            return Diagnosis(cause="Its cascade has not started")
        return Diagnosis(cause="Its Application is gone; what is left is still to be dealt with")

    def await_cascade(self, stall_timeout: float) -> None:
        await_cascade(self.argocd, self.latest(), stall_timeout)

    def await_release(self, stall_timeout: float) -> None:
        if self.entry.is_held:
            self._await_lease(stall_timeout)
            return
        waiting = Pending("waiting for a delete that another job has announced", patient=True, soon=True)

        def look() -> bool | Pending:
            app = self.handle.read()
            return not (app and app.awaits_announced_delete(self.entry.now())) or waiting

        with self.handle.watching(f"delete of {self.name}", stall_timeout, Diagnosis) as wait:
            wait.until(look)

    def _await_lease(self, stall_timeout: float) -> None:
        """Wait while another job holds the lease. That of a dead job runs out, so only a live one can stall us."""
        argocd, operation, kind = self.argocd, self.operation, self.record.kind_of(self.operation)
        deleting = operation.kind == DELETE
        status = f"waiting for {kind}, {operation.origin}"
        dying = AppHandle(argocd, self.app) if deleting and self.app else None
        cascade = dying and Progress(dying, stall_timeout)
        seen = self.entry

        def look() -> bool | Pending:
            nonlocal seen
            before, seen = seen, self.ledger.read(self.code)
            if not seen.is_held or seen.record.lease != self.record.lease:
                return True
            # A killed job's last write may still land, so one early renewal proves no life.
            late = seen.written_at > self.entry.read_at + IN_FLIGHT_SECONDS
            renewed = seen.version != before.version and (late or seen.record.sequence > self.record.sequence + 1)
            if dying and cascade and dying.read():
                progress = cascade.pending()
                return Pending(f"{status}: {progress.status}", progress.gauges, patient=not renewed)
            # Closing the record is no event in Argo CD, and follows soon.
            return Pending(status, patient=not renewed, soon=deleting)

        with argocd.events.about(self.name, self.record.site.app_namespace if self.record.site else "") as events:
            diagnose = cascade.diagnose if cascade else Diagnosis
            wake = dying.wake if dying else lambda: None
            wait = Wait(self.task, self.code, f"{kind} of {self.code}", stall_timeout, events.wakeup, diagnose, wake)
            try:
                wait.until(look)
            except LifecycleError as error:
                raise self._busy() if error.reason == "stalled" and not deleting else error from None

    def _busy(self) -> LifecycleError:
        what = f"{self.record.kind_of(self.operation)} of {self.code} still in progress ({self.operation.origin})"
        return LifecycleError("operation_in_progress", what, advice="Run again when that job has ended.")

    def _probe(self, step: Probe) -> tuple[Application, list[Resource], bool]:
        probing = Gate(
            self.argocd, self.options.waiting, step.manifest, step.validate, self.lease.fence, step.is_current
        )
        self._lookout, inherited, is_checked = probing.probe(self.occupant)
        self.handle = self._lookout.handle
        return self._lookout.app, inherited, is_checked

    def _create(self, step: Create) -> None:
        creating = Gate(self.argocd, self.options.waiting, step.manifest, step.validate, self.lease.fence)
        self.handle = creating.create_unguarded()

    def _put(self, step: PutApplication) -> None:
        def edit(latest: Application) -> Json:
            if latest.terminating:
                raise GoneError(self.name)
            return step.edit(latest)

        if difference("", self.latest(), edit(self.latest())).needed and self.handle.replace(edit).terminating:
            raise GoneError(self.name)

    def _retain(self, step: Retain) -> None:
        for each in step.claims:
            marks.retain(self.handle.of(each.app), each)

    def _end_sync(self, step: EndSync) -> None:
        app = self.handle.require()
        is_same_sync = step.before.syncing and app.last_sync.get("startedAt") == step.before.last_sync.get("startedAt")
        if app.syncing and (is_same_sync or not same_sources(app.last_sync.get("syncResult") or {}, app)):
            self.handle.end_sync()

    def _deploy(self, step: Deploy) -> Reached:
        handle, goal, name = self.handle, step.goal, self.name
        if goal.renders_anew and goal.changed and GENERATE_PATHS in handle.app.annotations:
            waiting = Pending("waiting for Argo CD to render it")
            handle.wait(f"the rollout of {name}", CONTROLLER_SECONDS).until(
                lambda: handle.refresh(hard=True) or waiting
            )
        rollout = Rollout(handle, goal)
        if goal.changed and secret_keys.unsettled(handle.app) and not handle.app.is_suspended:
            settling.once_there(rollout)
        reached = rollout.reach()
        if not goal.may_write:
            return reached
        if goal.waiting.wait or reached.changed or handle.app.automation is None:
            self._put(PutApplication(lambda app: app.annotated({SYNC_DUE: None})))
        if goal.waiting.wait:
            self_heal.clear_count_afterwards(handle)
        # A claim may have left Argo CD's sight, and not the cluster.
        listed = {each.key for each in handle.app.rendered + handle.app.extra}
        vanished = [each for each in goal.removed if goal.waiting.wait and each.key not in listed]
        hidden = self.hidden_claims(handle.app.site, vanished)
        pruned = [item for item in reached.pruned if item.resource.key not in {each.key for each in hidden}]
        return dataclasses.replace(reached, pruned=pruned, spared=[*reached.spared, *hidden])

    def _verify(self, step: Verify) -> Outcome:
        if step.sweeps and step.intended.sweepable:
            return sweep(self.argocd, step.site, step.intended, step.options, self.lease)
        return witness.prove(self.argocd, step.site, step.intended, step.options, self.lease.fence)

    def _remove_temporary(self, step: RemoveTemporary) -> None:
        app = step.app
        temporary_apps.remove(AppHandle(self.argocd, app, self.lease.fence))
        # Without a ledger, its job may have been alive, and have made the Application of it.
        if (found := applications.find(self.argocd, app.name, app.namespace, app.project)) and found.uid == app.uid:
            raise GoneError(self.name)


class Plain(InArgoCD):
    """One that is no instance, and has no repository of ours."""

    def __init__(
        self,
        argocd: ArgoCD,
        ledger: Ledger,
        actor: dict[str, str],
        options: OperationOptions,
        code: str,
        find: Callable[[], Application | None],
    ) -> None:
        super().__init__(argocd, ledger, actor, options, code)
        self._finder = find

    def _find(self) -> Application | None:
        return self._finder()


def code_of(argocd: ArgoCD, name: str, namespace: str | None) -> str:
    return name if not namespace or namespace == argocd.settings["controllerNamespace"] else f"{namespace}/{name}"


def warn_of_ledger(task: Task, app: Application | None) -> None:
    """For a task without a ledger that has changed it."""
    if app and (mark := app.annotations.get(LEDGER)):
        task.warn(f"{app.name} belongs to the ledger {mark}, whose lock and record this task does not use.")
