"""Brings one HelmRelease, and its HelmRepository, to the state that a task asks for."""

from __future__ import annotations

from ..._base import options, ordering
from ..._base.errors import InputError, LifecycleError, RequestError
from ..._base.masking import secret_values
from ..._base.resources import Resource, named
from ..._base.task import Json, Task, dig
from ..._base.waiting import Diagnosis, Pending, Wait
from ..._lifecycle.changes import carry_out
from .. import controllers
from ..apply import Applied
from ..client import Cluster, Kind
from ..delete import Teardown
from ..flux.manifests import Wanted, dependencies, key_of, source_of
from ..flux.readiness import FluxReadiness, is_ready, report
from ..watch import watching
from .teardown import Step, shown


def converge(task: Task) -> Json:
    wanted = Wanted.of(task.params)
    task.secrets |= secret_values(wanted.release["spec"].get("values"))
    if task.params["state"] == "absent":
        return _ReleaseState(task, wanted).absent()
    wanted.check()
    if task.params["wait_for"] == "workloads" and wanted.release["spec"].get("kubeConfig"):
        raise InputError("wait_for: workloads cannot see into the other cluster that spec.kubeConfig names")
    return _ReleaseState(task, wanted).present()


class _ReleaseState:
    def __init__(self, task: Task, wanted: Wanted) -> None:
        self._task, self._params, self._cluster = task, task.params, Cluster(task)
        self._release = Applied(self._cluster, wanted.release)
        self._repository = Applied(self._cluster, wanted.repository) if wanted.repository else None
        self._key = key_of(wanted.release)

    def present(self) -> Json:
        objects = [each for each in (self._repository, self._release) if each]
        waits = self._params["wait"] and self._params["wait_for"] != "applied" and not self._task.check_mode
        self._check_dependencies(waits=waits)
        changes = [each.change() for each in objects]
        if dying := [each for each in objects if each.live and each.live.terminating]:
            for each in dying:
                self._await_end_of_delete(each)
            changes = [each.change() for each in objects]
        result = carry_out(self._task, changes)
        live = self._release.live
        if waits and self._release.manifest["spec"].get("suspend"):
            self._task.warn(f"{self._release.subject} is suspended, so nothing is awaited.")
        elif waits and live:
            live = FluxReadiness(self._cluster, live).reach()
        return {**result, "uid": live and live.uid, "release": live and _described(live)}

    def absent(self) -> Json:
        live, teardown = self._release.live, Teardown(self._cluster, self._params)
        if live and self._params["uid"] not in (None, live.uid):
            return {"changed": False, **teardown.result()}
        others = [each for each in self._everywhere(self._release.kind) if key_of(each.manifest) != self._key]
        if live and not (live.terminating or self._params["ignore_dependants"]):
            self._refuse_dependants(others)
        changed = [self._remove(self._release, teardown)]
        source = self._repository
        if source and source.is_ours and not self._is_in_use(source, others):
            changed.append(self._remove(source, teardown))
        return {**shown(self._task, teardown.deleted), **teardown.result(), "changed": any(changed)}

    def _remove(self, target: Applied, teardown: Teardown) -> bool:
        if not target.live:
            return False
        step = Step(self._cluster, target.kind, target.namespace, target.name, uid=target.live.uid)
        return step.carry_out(teardown, wait=self._params["wait"])

    def _is_in_use(self, source: Applied, others: list[Resource]) -> bool:
        return any(
            source_of(each.manifest) == (source.kind.name, source.namespace, source.name) and not each.terminating
            for each in others
        )

    def _refuse_dependants(self, others: list[Resource]) -> None:
        """Flux ignores dependsOn when it deletes."""
        if dependants := [each for each in others if self._key in dependencies(each.manifest)]:
            what = f"{self._release.subject} is needed by {named(dependants)}"
            advice = "Delete them first, or together with the flux_stack role; or say ignore_dependants: true."
            raise Diagnosis([each.because("it depends on this release") for each in dependants], advice=advice).error(
                "protected", what
            )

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
            advice = (
                "Run again when it has ended, or say if_deleting: wait."
                if self._params["if_deleting"] == "fail"
                else ""
            )
            return Diagnosis([controllers.held(each) for each in (target.live,) if each], advice=advice)

        if self._params["if_deleting"] == "fail":
            raise diagnose().error("delete_in_progress", f"delete of {target.name} still in progress")
        if self._task.check_mode:
            target.live = None
            return
        stall_timeout = options.stall_timeout(self._params, options.STALL_DELETING)
        with watching(
            self._cluster, target.kind, target.namespace, fieldSelector=f"metadata.name={target.name}"
        ) as wakeup:
            Wait(self._task, target.name, f"delete of {target.subject}", stall_timeout, wakeup, diagnose).until(look)


def _described(release: Resource) -> Json:
    history = dig(release.manifest, "status", "history") or [{}]
    state = {"ready": is_ready(release), "message": "" if is_ready(release) else report(release)}
    names = {"name": release.name, "namespace": release.namespace, "generation": release.metadata["generation"]}
    return {**names, **state, "chart_version": history[0].get("chartVersion")}
