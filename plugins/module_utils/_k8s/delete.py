"""Deletes a set of objects, each known by its uid, and proves them gone."""

from __future__ import annotations

import dataclasses
import threading
from typing import Callable

from .._base import options
from .._base.errors import LifecycleError
from .._base.resources import Resource, counted, listed, named
from .._base.task import Json, dig
from .._base.waiting import Diagnosis, Pending, Wait
from .._lifecycle import finalizers
from . import blockers as contents
from . import controllers
from .client import Cluster
from .flux import workloads

# Workloads go in the foreground, so that "gone" covers their pods.
_FOREGROUND_GROUPS = ("apps", "batch")
# A controller that still runs honours noopDelete within this time.
NOOP_DELETE_SECONDS = 3
SECONDS_AFTER_FORCE = 15
# After a force, the controller may need the rest of its pass, a pause of 8 s and another pass.
NAMESPACE_SECONDS_AFTER_FORCE = 30


@dataclasses.dataclass
class Teardown:
    """It gathers the outcome of all the sets that it is given."""

    cluster: Cluster
    params: Json
    deleted: list[Resource] = dataclasses.field(default_factory=list)
    leftovers: list[Resource] = dataclasses.field(default_factory=list)
    forced: bool = False

    def remove(
        self, targets: list[Resource], read: Callable[[], list[Resource]], wakeup: threading.Event, *, wait: bool
    ) -> None:
        """`read` returns what is there now, in one request."""
        skipping = [(each, why) for each in targets if (why := workloads.why_uninstall_is_skipped(self.cluster, each))]
        if not self.cluster.task.check_mode:
            for each in targets:
                self._delete(each)
            if wait:
                uids = {each.uid for each in targets}
                self._await_gone(named(targets), lambda: [each for each in read() if each.uid in uids], wakeup)
        self.deleted += targets
        for each, why in skipping:
            self._leave(workloads.left_by(self.cluster, each, why))

    def result(self) -> Json:
        """Raise if something is left that force has not accepted."""
        lists = {"deleted": listed(self.deleted), "leftovers": listed(self.leftovers), "retained": []}
        uid = self.deleted[0].uid if self.deleted else self.params["uid"]
        found = {"uid": uid, "forced": self.forced, "finished": self.params["wait"], **lists}
        if self.leftovers and not self.params["force"]:
            what = f"the delete has ended, but has left {named(self.leftovers, explained=True)}"
            raise LifecycleError(
                "leftovers_present", what, advice="Remove them. With force: true this is only a warning.", **found
            )
        if self.leftovers:
            self.cluster.task.warn(
                f"The delete may have left workloads behind: {named(self.leftovers, explained=True)}."
            )
        return found

    def interrupted_by(self, error: LifecycleError) -> LifecycleError:
        """Add what the earlier steps did. The next run will find their objects gone, and cannot tell what they left."""
        error.details.update(forced=self.forced, deleted=listed(self.deleted), leftovers=listed(self.leftovers))
        if self.leftovers:
            error.advice = f"{error.advice} Also left behind: {named(self.leftovers, explained=True)}.".strip()
        return error

    def _leave(self, resources: list[Resource]) -> None:
        known = {each.key for each in self.leftovers}
        self.leftovers += [each for each in resources if each.key not in known]

    def _delete(self, resource: Resource) -> None:
        if resource.terminating:
            return
        policy = self.params.get("propagation_policy") or (
            "foreground" if resource.group in _FOREGROUND_GROUPS else "background"
        )
        body = {"preconditions": {"uid": resource.uid}, "propagationPolicy": policy.capitalize()}
        # 409 says that the name means another object now. The wait decides in any case.
        self.cluster.request("DELETE", self.cluster.path_of(resource), body, accept=[404, 409])

    def _await_gone(self, subject: str, read: Callable[[], list[Resource]], wakeup: threading.Event) -> None:
        remaining: list[Resource] = []

        def look() -> bool | Pending:
            remaining[:] = read()
            gauges = {"objects": -len(remaining), "finalizers": -sum(len(each.finalizers) for each in remaining)}
            gauges.update(self._inner_gauges(remaining))
            return not remaining or Pending(f"deleting, waiting for {counted(len(remaining), 'object')}", gauges)

        blockers: list[Resource] = []

        def diagnose() -> Diagnosis:
            blockers[:] = self._blockers(remaining)
            return Diagnosis(blockers, advice=_advice(blockers))

        stall_timeout = options.stall_timeout(self.params, options.STALL_DELETING)
        # Kubernetes itself takes some seconds over even an empty Namespace.
        is_namespace = subject.startswith("Namespace ")
        patience = max(stall_timeout, SECONDS_AFTER_FORCE) if is_namespace else stall_timeout
        after_force = NAMESPACE_SECONDS_AFTER_FORCE if is_namespace else SECONDS_AFTER_FORCE
        while True:
            try:
                Wait(self.cluster.task, subject, f"delete of {subject}", patience, wakeup, diagnose).until(look)
                return
            except LifecycleError as error:
                if error.reason != "stalled" or not self.params["force"]:
                    raise
                if self._ask_for_noop_delete(blockers):
                    patience = NOOP_DELETE_SECONDS
                elif self._remove_finalizers(blockers):
                    # What was freed inside an object takes a while to reach it; its own last finalizer ends it at once.
                    is_inner = len(blockers) > len(remaining)
                    patience = max(stall_timeout, after_force) if is_inner else stall_timeout
                elif read():
                    error.details.update(forced=self.forced, leftovers=listed(self.leftovers))
                    raise

    def _inner_gauges(self, remaining: list[Resource]) -> dict[str, int]:
        """A Namespace's condition counts what is left in it, and a workload's pods say how far it is."""
        messages = " ".join(
            controllers.condition(each, "NamespaceContentRemaining").get("message", "") for each in remaining
        )
        counts = [int(word) for word in messages.split() if word.isdigit()]
        pods = sum(workloads.count_pods(self.cluster, each) for each in remaining if each.group in _FOREGROUND_GROUPS)
        return {"pods": -pods, **({"contents": -sum(counts)} if counts else {})}

    def _blockers(self, remaining: list[Resource]) -> list[Resource]:
        inner = [below for each in remaining for below in contents.inside(self.cluster, each)]
        inner.sort(key=lambda each: not finalizers.foreign(each))
        dead = contents.dead_services(self.cluster) if any(each.kind == "Namespace" for each in remaining) else []
        return [*map(controllers.held, inner), *dead, *map(controllers.held, remaining)]

    def _ask_for_noop_delete(self, blockers: list[Resource]) -> bool:
        """kapp-controller then lets go by itself. A PackageInstall's value overwrites its App's, so both get it."""
        waiting = [
            each
            for each in blockers
            if each.terminating and set(each.finalizers) & set(controllers.own_finalizers(each))
        ]
        asked = [
            each
            for each in waiting
            if controllers.has_noop_delete(each) and not dig(each.manifest, "spec", "noopDelete")
        ]
        asked = [each for each in asked if each.key not in {left.key for left in self.leftovers}]
        for each in asked:
            test = {"op": "test", "path": "/metadata/uid", "value": each.uid}
            self.cluster.patch(each, [test, {"op": "add", "path": "/spec/noopDelete", "value": True}])
            self._note_force(each)
        return bool(asked)

    def _remove_finalizers(self, blockers: list[Resource]) -> bool:
        """A Namespace's own finalizer is in its spec, out of reach of this: it is never finalized over its contents."""
        freed = [
            each
            for each in blockers
            if each.terminating
            and finalizers.remove(
                each,
                (*self.params["remove_finalizers"], *controllers.own_finalizers(each)),
                self.cluster.read,
                self.cluster.patch,
            )
        ]
        for each in freed:
            self._note_force(each)
        return bool(freed)

    def _note_force(self, resource: Resource) -> None:
        self.forced = True
        self.cluster.task.report(f"{resource}: forcing")
        if controllers.deploys(resource) and set(resource.finalizers) & set(controllers.own_finalizers(resource)):
            self._leave(workloads.left_by(self.cluster, resource, "force cut its controller short"))


def _advice(blockers: list[Resource]) -> str:
    known = {
        name
        for each in blockers
        if each.terminating
        for name in controllers.own_finalizers(each)
        if name in each.finalizers
    }
    others = [dataclasses.replace(each, finalizers=tuple(set(each.finalizers) - known)) for each in blockers]
    steps = [finalizers.advice_for(others)]
    if known:
        steps.append(
            f"Correct what its controller reports, "
            f"or say force: true to drop {', '.join(sorted(known))} and leave the workloads."
        )
    if any(each.kind == "APIService" for each in blockers):
        steps.append("Bring the APIService's backend up, or delete the APIService.")
    return " ".join(filter(None, steps))
