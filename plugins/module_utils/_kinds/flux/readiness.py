"""Waits until a HelmRelease is Ready at its present generation, and traces a stall to its root."""

from __future__ import annotations

from typing import Callable

from ..._base.advice import remedy
from ..._base.errors import LifecycleError
from ..._base.resources import Resource, listed, named
from ..._base.task import dig
from ..._base.waiting import Diagnosis, Pending, Wait
from ..._k8s.client import Cluster
from ..._k8s.controllers import condition
from ..._k8s.watch import watching
from ..._model.options import WaitOptions
from . import sources, workloads
from .manifests import dependencies, key_of


def is_ready(release: Resource) -> bool:
    """A pass starts with the old Ready still there, and a suspended release counts generations without acting."""
    current = dig(release.manifest, "status", "observedGeneration") == release.metadata["generation"]
    idle = condition(release, "Reconciling").get("status") != "True"
    active = not (release.terminating or dig(release.manifest, "spec", "suspend"))
    return current and idle and active and condition(release, "Ready").get("status") == "True"


def report(release: Resource) -> str:
    if release.terminating or dig(release.manifest, "spec", "suspend"):
        return "it is being deleted" if release.terminating else "it is suspended"
    said = _stalled(release) or condition(release, "Ready")
    if not said:
        return "Flux has not looked at it; check that helm-controller runs"
    if said.get("type") == "Ready" and said.get("status") == "True":
        return "Flux has not finished with this generation"
    return f"{said.get('reason')}: {said.get('message')}"


class FluxReadiness:
    def __init__(
        self,
        cluster: Cluster,
        release: Resource,
        defined: list[Resource],
        waiting: WaitOptions,
        is_as_asked: Callable[[], bool],
    ) -> None:
        """`defined` are the sources that the task has applied."""
        self._defined, self._is_as_asked = defined, is_as_asked
        self._lagging: list[Resource] = []
        self._cluster, self._release, self._waiting = cluster, release, waiting
        self._kind = cluster.kind_of(release)
        self._steps: set[tuple[str, str]] = set()

    def predict(self) -> Resource:
        """Raise what `reach` would raise at once."""
        self._look()
        return self._release

    def reach(self) -> Resource:
        release, key = self._release, key_of(self._release.manifest)
        stall_timeout = self._waiting.for_rollout
        with watching(
            self._cluster, self._kind, release.namespace, fieldSelector=f"metadata.name={release.name}"
        ) as wakeup:
            return Wait(self._cluster.task, key, f"the rollout of {key}", stall_timeout, wakeup, self._diagnose).until(
                self._look
            )

    def _look(self) -> Resource | Pending:
        release = self._cluster.read(self._release)
        if not release or release.terminating:
            raise LifecycleError("conflict", f"another job deleted {self._release} while we waited for it")
        if release.metadata["generation"] != self._release.metadata["generation"] and not self._is_as_asked():
            what = f"someone else has changed {release} while this task waited for it"
            raise LifecycleError("conflict", what, advice="Their change stands. To apply yours, run again.")
        self._release = release
        self._lagging = []
        for source in filter(None, map(self._cluster.read, self._defined)):
            _raise_if_stalled(source, "Correct the source.")
            if why := sources.unseen_change(self._cluster, release, source):
                self._lagging.append(source.because(why))
        if self._lagging:
            return Pending(f"waiting for {named(self._lagging, explained=True)}", {"current": 0}, soon=True)
        advice = "Flux tries again only after a change to the release, or `flux reconcile helmrelease --reset`."
        _raise_if_stalled(release, advice)
        if dig(release.manifest, "spec", "suspend"):
            raise Diagnosis(
                [release.because(report(release))], advice=remedy("To resume it, set", suspend=False)
            ).error("stalled", f"{release} cannot become Ready")
        if is_ready(release) and self._waiting.wait_for == "ready":
            return release
        chain, _ = self._chain()
        if any(map(_stalled, chain)):
            raise self._diagnose().error("stalled", f"{release} cannot become Ready")
        deployed = [workload for each in chain for workload in workloads.of_release(self._cluster, each)]
        unready = [each for each in deployed if workloads.why_unready(each)]
        if is_ready(release) and not unready:
            return release
        # A new step of a pass that has not failed is progress. A retry's message is not, however it varies.
        going_well = [
            each
            for each in chain
            if condition(each, "Ready").get("status") != "False" and not dig(each.manifest, "status", "failures")
        ]
        self._steps.update((each.uid, report(each)) for each in going_well)
        gauges = {"steps": len(self._steps), "releases": -len(chain)}
        gauges.update({f"pods of {each.uid}": workloads.ready_pods(each) for each in deployed})
        return Pending(f"Ready; waiting for {named(unready)}" if is_ready(release) else report(release), gauges)

    def _chain(self) -> tuple[list[Resource], list[Resource]]:
        """Return this release and the unready ones that it waits for, the nearest first; and the missing ones."""
        chain, missing = [self._release], []
        seen = {key_of(self._release.manifest)}
        for release in chain:
            for key in [] if is_ready(release) else [key for key in dependencies(release.manifest) if key not in seen]:
                seen.add(key)
                namespace, _, name = key.partition("/")
                if not (found := self._cluster.get(self._kind, namespace, name)):
                    missing.append(Resource(release.group, release.kind, namespace, name, why="it does not exist"))
                elif not is_ready(found):
                    chain.append(found)
        return chain, missing

    def _diagnose(self) -> Diagnosis:
        chain, missing = self._chain()
        root = missing[0] if missing else chain[-1]
        deployed = [] if missing else workloads.of_release(self._cluster, root)
        unready = [each.because(why) for each in deployed if (why := workloads.why_unready(each))]
        releases = [each.because(report(each)) for each in reversed(chain) if not is_ready(each)]
        path = " -> ".join(each.name for each in [*chain, *missing[:1]])
        cause = f"The root cause is {root}, through dependsOn ({path})" if root is not self._release else ""
        return Diagnosis(
            [*self._lagging, *missing, *releases, *unready],
            cause,
            "Correct the cause, or raise stall_timeout if it is only slow.",
        )


def _raise_if_stalled(resource: Resource, advice: str) -> None:
    if stalled := _stalled(resource):
        what, blockers = f"Flux has given up on {resource}", listed([resource.because(report(resource))])
        raise LifecycleError("sync_failed", what, quote=stalled.get("message", ""), advice=advice, blockers=blockers)


def _stalled(release: Resource) -> dict[str, str]:
    stalled = condition(release, "Stalled")
    generation = stalled.get("observedGeneration") or dig(release.manifest, "status", "observedGeneration")
    return stalled if stalled.get("status") == "True" and generation == release.metadata["generation"] else {}
