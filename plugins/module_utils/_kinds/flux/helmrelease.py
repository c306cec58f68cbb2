"""Brings one HelmRelease, and its sources, to the state that a task asks for."""

from __future__ import annotations

import dataclasses

from ..._base import ordering
from ..._base.errors import InputError, LifecycleError, RequestError
from ..._base.masked_data import secret_values
from ..._base.options import typed
from ..._base.resources import Resource, listed, named
from ..._base.task import Json, Task, dig
from ..._base.waiting import Diagnosis, Pending, Wait
from ..._decide.gate import WAIT_ADVICE
from ..._engine.executor import carry_out, execute
from ..._k8s import controllers
from ..._k8s.apply import Applied
from ..._k8s.client import Cluster
from ..._k8s.search import Search
from ..._k8s.watch import watching
from ..._model.evidence import known
from ..._model.options import DeleteOptions, WaitOptions
from ..._model.outcome import with_volumes
from ..._model.plan import Action, Hazard, Item, Plan, Risk, resources_in, shown
from ..teardown import delete, steps
from ..teardown.steps import Selection
from . import gate, reinstall, sources, upgrade
from .manifests import Wanted, dependencies, key_as_source, key_of
from .passwords import PasswordCopies
from .readiness import FluxReadiness, is_ready, report
from .upgrade import Upgrade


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
    if wanted.unused:
        task.warn(f"Only the release and its source are applied, and not these: {', '.join(wanted.unused)}.")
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
        self._sources = [Applied(cluster, each, options.force_conflicts) for each in wanted.sources]
        self._key = key_of(wanted.release)

    def present(self) -> Json:
        release, objects = self._release, [*self._sources, self._release]
        waits = self._waiting.wait and self._waiting.wait_for != "applied"
        self._check_dependencies(waits=waits and not self._task.check_mode)
        why = self._keep_identity()
        # That refuses bad input before any wait.
        changes = [each.change() for each in objects]
        was_dying = bool(release.live and release.live.terminating)
        if dying := [each for each in objects if each.live and each.live.terminating]:
            for each in dying:
                self._await_end_of_delete(each)
            changes = [each.change() for each in objects]
        # In check mode, the objects of a release that is being deleted have not gone yet.
        effects = [] if was_dying and self._task.check_mode else self._effects(why)
        if any(change.needed and change.before for change in changes[:-1]):
            effects += reinstall.of_neighbours(self._cluster, self._others(), [each.manifest for each in self._sources])
        is_upgrade = release.live and not why and upgrade.is_due(changes)
        upgrading = (
            Upgrade(self._cluster, release.live, release.manifest, self._deleting)
            if release.live and is_upgrade
            else None
        )
        effects += upgrading.plan() if upgrading else []
        # No ledger says whose an earlier release's objects are, so they are taken over with a warning.
        plan = Plan(effects, consent=self._deleting.consent_to_change.plus(Hazard.EARLIER_DATA))
        execute(self._task, plan)
        self._announce(effects, why)
        copies = PasswordCopies(self._cluster, release.live, release.manifest) if release.live else None
        if upgrading and copies:
            copies.settle()
        keeping = [*upgrading.marks(), *copies.set_aside(upgrading.secrets)] if upgrading and copies else []
        result = carry_out(self._task, [*keeping, *changes], plan)
        live, proved = release.live, {}
        if waits and release.manifest["spec"].get("suspend"):
            self._task.warn(f"{release.subject} is suspended, so nothing is awaited.")
        elif waits and live and not (self._task.check_mode and result["changed"]):
            defined = [each.live for each in self._sources if each.live]
            readiness = FluxReadiness(self._cluster, live, defined, self._waiting, release.is_current)
            live = readiness.predict() if self._task.check_mode else _reach(readiness, copies)
            proved = upgrading.proved(live) if upgrading else {}
        items = [change.item for change in changes if change.needed] + effects
        lists = {"plan": shown(items), "inherited": listed(resources_in(effects, Action.TAKE_OVER))}
        return {**result, "uid": live and live.uid, "release": live and _described(live), **lists, **proved}

    def absent(self) -> Json:
        release, live = self._release, self._release.live
        if live and self._deleting.uid not in (None, live.uid):
            return steps.run(self._task, [], self._deleting)
        others = self._others()
        if live:
            PasswordCopies(self._cluster, live, live.manifest).settle()
        # No object has that uid, so one that is created meanwhile is not hit.
        gone = Selection(
            self._cluster, release.kind, release.namespace, release.name, uid="none", manifest=release.manifest
        )
        found = [self._step(live, self._dependants(others)) if live else gone]
        # Flux makes a HelmChart of that name for the release.
        own_charts = [f"{release.namespace}-{release.name}"]
        for source in reversed(self._sources):
            key = key_as_source(source.manifest)
            if source.live and source.is_ours and not sources.is_in_use(self._cluster, key, others, own_charts):
                found.append(self._step(source.live))
                own_charts += [source.name] if key[0] == "HelmChart" else []
        return steps.run(self._task, found, self._deleting, awaits_earlier=False)

    def _keep_identity(self) -> str:
        """Keep what the task leaves out. Say why Flux would uninstall the release all the same, if it would."""
        release, live = self._release, self._release.live
        if not live or live.terminating:
            return ""
        release.manifest = reinstall.keeping_identity(release.manifest, live.manifest)
        before = sources.chart_name(self._cluster, live.manifest, [])
        after = sources.chart_name(self._cluster, release.manifest, [each.manifest for each in self._sources])
        return " and ".join(reinstall.causes(release.manifest, live.manifest, (before, after)))

    def _effects(self, why_reinstalled: str) -> list[Item]:
        """Plan what an install takes over, and what an uninstall takes."""
        manifest, live = self._release.manifest, self._release.live
        if live and not why_reinstalled:
            return []
        if taken := gate.taking_over(rivals := gate.rivals(manifest, self._others())):
            return taken
        if live:
            return reinstall.plan(self._cluster, live, self._deleting)
        return gate.pass_through(self._cluster, manifest, rivals, self._waiting)

    def _announce(self, effects: list[Item], why_reinstalled: str) -> None:
        if why_reinstalled:
            going = resources_in(effects, Action.DELETE)
            notice = f"Flux uninstalls {self._key}, since {why_reinstalled}."
            notice += f" That deletes {named(going)}{with_volumes(going)}." if going else ""
            self._task.report(notice)
            self._task.warn(notice)
        if inherited := resources_in(effects, Action.TAKE_OVER):
            self._task.warn(f"{self._key} may take over what an earlier release has left: {named(inherited)}.")

    def _step(self, live: Resource, *risks: Risk) -> Selection:
        return Selection(
            self._cluster, self._cluster.kind_of(live), live.namespace, live.name, uid=live.uid, risks=risks
        )

    def _dependants(self, others: list[Resource]) -> Risk:
        """Flux ignores dependsOn when it deletes."""
        found = [
            each.because("it depends on this release") for each in others if self._key in dependencies(each.manifest)
        ]
        needed = known(bool(found), f"{self._release.subject} is needed by {named(found)}")
        return Risk(Hazard.DEPENDANTS, needed, details={"blockers": listed(found)})

    def _others(self) -> list[Resource]:
        kind, namespace = self._release.kind, self._release.namespace
        try:
            found = list(self._cluster.select(kind, None))
        except RequestError as error:
            if error.status != 403:
                raise
            self._task.warn(f"This account may not list all releases, so those outside {namespace} are not checked.")
            found = Search(self._cluster).of_kind(kind, namespace)
        return [each for each in found if key_of(each.manifest) != self._key]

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
            held = [controllers.held(each) for each in (target.live,) if each]
            return Diagnosis(held, advice=(WAIT_ADVICE, delete.advice_for(held)))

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


def _reach(readiness: FluxReadiness, copies: PasswordCopies | None) -> Resource:
    """A new password may be why the upgrade has failed."""
    try:
        live = readiness.reach()
    except LifecycleError as error:
        if copies and error.reason in ("stalled", "sync_failed", "timeout"):
            copies.check(has_ended=False)
        raise
    if copies:
        copies.check(has_ended=True)
    return live


def _described(release: Resource) -> Json:
    history = dig(release.manifest, "status", "history") or [{}]
    state = {"ready": is_ready(release), "message": "" if is_ready(release) else report(release)}
    names = {"name": release.name, "namespace": release.namespace, "generation": release.metadata["generation"]}
    return {**names, **state, "chart_version": history[0].get("chartVersion")}
