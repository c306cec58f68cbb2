"""Brings one HelmRelease, and its HelmRepository, to the state that a task asks for."""

from __future__ import annotations

import dataclasses

from ..._base import ordering
from ..._base.errors import InputError, LifecycleError, RequestError
from ..._base.masking import secret_values
from ..._base.options import typed
from ..._base.resources import Resource, listed, named
from ..._base.task import Json, Task, dig
from ..._base.waiting import Diagnosis, Pending, Wait
from ..._lifecycle.changes import carry_out
from ..._lifecycle.checks import check
from ..._lifecycle.evidence import known
from ..._lifecycle.gate import WAIT_ADVICE
from ..._lifecycle.options import DeleteOptions, WaitOptions
from ..._lifecycle.outcome import with_volumes
from ..._lifecycle.plan import Action, Hazard, Item, Plan, Risk, shown
from .. import controllers, steps
from ..apply import Applied
from ..client import Cluster, Kind
from ..flux import reinstall
from ..flux.manifests import Wanted, dependencies, key_of, source_of
from ..flux.readiness import FluxReadiness, is_ready, report
from ..steps import Step
from ..watch import watching


@dataclasses.dataclass(frozen=True)
class Options:
    state: str
    force_conflicts: bool
    waiting: WaitOptions
    deleting: DeleteOptions


def converge(task: Task) -> Json:
    params = task.params
    options = typed(Options, params, waiting=typed(WaitOptions, params), deleting=typed(DeleteOptions, params))
    wanted = Wanted.of(params)
    task.secrets |= secret_values(wanted.release["spec"].get("values"))
    if options.state == "absent":
        return _ReleaseState(Cluster(task), wanted, options).absent()
    wanted.check()
    if options.waiting.wait_for == "workloads" and wanted.release["spec"].get("kubeConfig"):
        raise InputError("wait_for: workloads cannot see into the other cluster that spec.kubeConfig names")
    return _ReleaseState(Cluster(task), wanted, options).present()


class _ReleaseState:
    def __init__(self, cluster: Cluster, wanted: Wanted, options: Options) -> None:
        self._task, self._cluster, self._waiting, self._deleting = (
            cluster.task,
            cluster,
            options.waiting,
            options.deleting,
        )
        self._release = Applied(cluster, wanted.release, options.force_conflicts)
        self._repository = Applied(cluster, wanted.repository, options.force_conflicts) if wanted.repository else None
        self._key = key_of(wanted.release)

    def present(self) -> Json:
        objects = [each for each in (self._repository, self._release) if each]
        waits = self._waiting.wait and self._waiting.wait_for != "applied" and not self._task.check_mode
        self._check_dependencies(waits=waits)
        uninstalled = self._keep_identity()
        changes = [each.change() for each in objects]
        if dying := [each for each in objects if each.live and each.live.terminating]:
            for each in dying:
                self._await_end_of_delete(each)
            changes = [each.change() for each in objects]
        plan = check(Plan([change.item for change in changes if change.needed] + uninstalled))
        if going := plan.resources(Action.DELETE):
            notice = (
                f"Flux uninstalls {self._key}, since {going[0].why}. That deletes {named(going)}{with_volumes(going)}."
            )
            self._task.report(notice)
            self._task.warn(notice)
        result = carry_out(self._task, changes)
        live = self._release.live
        if waits and self._release.manifest["spec"].get("suspend"):
            self._task.warn(f"{self._release.subject} is suspended, so nothing is awaited.")
        elif waits and live:
            live = FluxReadiness(self._cluster, live, self._waiting).reach()
        return {**result, "uid": live and live.uid, "release": live and _described(live), "plan": shown(plan.items)}

    def absent(self) -> Json:
        live, source = self._release.live, self._repository
        if live and self._deleting.uid not in (None, live.uid):
            return steps.run(self._task, [], self._deleting)
        others = [each for each in self._everywhere(self._release.kind) if key_of(each.manifest) != self._key]
        found = [self._step(live, self._dependants(others))] if live else []
        if source and source.live and source.is_ours and not self._is_in_use(source, others):
            found.append(self._step(source.live))
        return steps.run(self._task, found, self._deleting, awaits_earlier=False)

    def _keep_identity(self) -> list[Item]:
        """Keep what the task leaves out, and plan the uninstall that a change of it would cause."""
        release, live = self._release, self._release.live
        if not live or live.terminating:
            return []
        release.manifest = reinstall.keeping_identity(release.manifest, live.manifest)
        causes = reinstall.causes(release.manifest, live.manifest)
        return reinstall.plan(self._cluster, live, " and ".join(causes)) if causes else []

    def _step(self, live: Resource, *risks: Risk) -> Step:
        return Step(self._cluster, self._cluster.kind_of(live), live.namespace, live.name, uid=live.uid, risks=risks)

    def _is_in_use(self, source: Applied, others: list[Resource]) -> bool:
        return any(
            source_of(each.manifest) == (source.kind.name, source.namespace, source.name) and not each.terminating
            for each in others
        )

    def _dependants(self, others: list[Resource]) -> Risk:
        """Flux ignores dependsOn when it deletes."""
        found = [
            each.because("it depends on this release") for each in others if self._key in dependencies(each.manifest)
        ]
        advice = "Delete them first, or together with the flux_stack role; or set ignore_dependants: true."
        needed = known(bool(found), f"{self._release.subject} is needed by {named(found)}")
        return Risk(Hazard.DEPENDANTS, needed, advice, {"blockers": listed(found)})

    def _everywhere(self, kind: Kind) -> list[Resource]:
        try:
            return list(self._cluster.select(kind, None))
        except RequestError as error:
            if error.status != 403:
                raise
            self._task.warn(
                f"We may list releases only in {self._release.namespace}, so dependants elsewhere are not seen."
            )
            return list(self._cluster.select(kind, self._release.namespace))

    def _check_dependencies(self, *, waits: bool) -> None:
        """On a missing dependency or a cycle Flux waits for ever, and never says that it has stalled."""
        graph, missing = {self._key: dependencies(self._release.manifest)}, []
        queue = list(graph[self._key])
        while queue:
            if (key := queue.pop()) not in graph:
                namespace, _, name = key.partition("/")
                found = self._cluster.get(self._release.kind, namespace, name)
                missing += [] if found else [key]
                graph[key] = dependencies(found.manifest) if found else []
                queue += graph[key]
        ordering.refuse_cycle(graph)
        what = f"{self._key} depends on the release {', '.join(missing)}, which does not exist"
        if missing and waits:
            raise LifecycleError("not_found", what, advice="Create it first, or apply both with the flux_stack role.")
        if missing and not self._task.check_mode:
            self._task.warn(f"{what}, and Flux will wait for it.")

    def _await_end_of_delete(self, target: Applied) -> None:
        def look() -> bool | Pending:
            target.live = target.read()
            dying = target.live and target.live.terminating
            return not dying or Pending("waiting for its delete to end")

        def diagnose() -> Diagnosis:
            advice = "" if self._waiting.awaits_delete else WAIT_ADVICE
            return Diagnosis([controllers.held(each) for each in (target.live,) if each], advice=advice)

        if not self._waiting.awaits_delete:
            raise diagnose().error("delete_in_progress", f"delete of {target.name} still in progress")
        if self._task.check_mode:
            target.live = None
            return
        stall_timeout = self._waiting.for_delete
        with watching(
            self._cluster, target.kind, target.namespace, fieldSelector=f"metadata.name={target.name}"
        ) as wakeup:
            Wait(self._task, target.name, f"delete of {target.subject}", stall_timeout, wakeup, diagnose).until(look)


def _described(release: Resource) -> Json:
    history = dig(release.manifest, "status", "history") or [{}]
    state = {"ready": is_ready(release), "message": "" if is_ready(release) else report(release)}
    names = {"name": release.name, "namespace": release.namespace, "generation": release.metadata["generation"]}
    return {**names, **state, "chart_version": history[0].get("chartVersion")}
