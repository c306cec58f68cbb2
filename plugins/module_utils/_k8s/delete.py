"""Deletes a set of Kubernetes objects, each known by its uid, and proves them gone."""

from __future__ import annotations

import dataclasses
import threading
from collections.abc import Iterable
from typing import Callable

from .._base.errors import LifecycleError
from .._base.resources import Resource, counted, named
from .._base.task import dig
from .._base.waiting import Diagnosis, Pending
from .._lifecycle import finalizers
from .._lifecycle.changes import NAMED_BY_TASK
from .._lifecycle.checks import check, protection
from .._lifecycle.options import DeleteOptions
from .._lifecycle.outcome import Outcome, with_volumes
from .._lifecycle.plan import PROTECTED, Action, CheckedPlan, Item, Plan, Risk
from . import blockers, controllers
from .client import Cluster
from .flux import workloads

# Workloads go in the foreground, so that "gone" covers their pods.
_FOREGROUND_GROUPS = ("apps", "batch")
# A controller that still runs honours noopDelete within this time.
NOOP_DELETE_SECONDS = 3
SECONDS_AFTER_FORCE = 15
# After a force, the controller may need the rest of its pass, a pause of 8 s and another pass.
NAMESPACE_SECONDS_AFTER_FORCE = 30


def plan(targets: list[Resource], options: DeleteOptions, risks: Iterable[Risk] = ()) -> CheckedPlan:
    advice = f"To delete it, remove its annotation {PROTECTED}."
    items = [
        Item(each, Action.DELETE, NAMED_BY_TASK, () if each.terminating else (protection(each, advice), *risks))
        for each in targets
    ]
    return check(Plan(items), options.consent)


class ObjectsDelete:
    """A target of the delete loop. `read` returns what is there now, in one request."""

    def __init__(
        self,
        cluster: Cluster,
        checked: CheckedPlan,
        options: DeleteOptions,
        read: Callable[[], list[Resource]],
        wakeup: threading.Event,
    ) -> None:
        self._cluster, self._plan, self._options, self._read, self.wakeup = cluster, checked, options, read, wakeup
        self._targets = self._remaining = checked.resources(Action.DELETE)
        self._held: list[Resource] = []
        self._skipping = [
            (each, why) for each in self._targets if (why := workloads.why_uninstall_is_skipped(cluster, each))
        ]
        self._has_namespace = any(each.key[:2] == ("", "Namespace") for each in self._targets)
        self.subject = named(self._targets)
        # Kubernetes itself takes some seconds over even an empty Namespace.
        self.patience: float = max(options.stall_timeout, SECONDS_AFTER_FORCE if self._has_namespace else 0)
        # What force has done so far, which a failure must report too.
        self.outcome = Outcome(plan=checked.items)

    def start(self) -> Pending | None:
        if volumes := with_volumes(self._targets):
            self._cluster.task.report(f"{self.subject}: deleting{volumes}")
        for each in self._targets:
            if not each.terminating:
                default = "foreground" if each.group in _FOREGROUND_GROUPS else "background"
                self._cluster.delete(each, self._options.propagation_policy or default, self._plan)
        return None

    def observe(self) -> Pending | None:
        uids = {each.uid for each in self._targets}
        left = self._remaining = [each for each in self._read() if each.uid in uids]
        gauges = {
            "objects": -len(left),
            "finalizers": -sum(len(each.finalizers) for each in left),
            **self._inner_gauges(left),
        }
        return Pending(f"deleting, waiting for {counted(len(left), 'object')}", gauges) if left else None

    def diagnose(self) -> Diagnosis:
        self._held = self._find_blockers(self._remaining)
        return Diagnosis(self._held, advice=_advice(self._held), options=finalizers.OPTIONS)

    def release(self) -> bool:
        """A Namespace's own finalizer is in its spec, out of reach of this: it is never finalized over its contents."""
        dying = [each for each in self._held if each.terminating]
        own = [
            finalizers.release(each, name)
            for each in dying
            for name in controllers.own_finalizers(each)
            if name in each.finalizers
        ]
        checked = check(
            Plan(own + finalizers.named_releases(dying, self._options.remove_finalizers)), self._options.consent
        )
        # What is freed inside an object takes a while to reach it; its own last finalizer ends it at once.
        after_force = NAMESPACE_SECONDS_AFTER_FORCE if self._has_namespace else SECONDS_AFTER_FORCE
        inner_seconds = after_force if len(self._held) > len(self._remaining) else 0
        if self._ask_for_noop_delete([item.resource for item in own], checked):
            self.patience = max(NOOP_DELETE_SECONDS, inner_seconds if self._has_namespace else 0)
            return True
        freed = [each for each in dying if finalizers.remove(each, checked, self._cluster.read, self._cluster.patch)]
        for each in freed:
            self._note_force(each)
        self.patience = max(self._options.stall_timeout, inner_seconds)
        return bool(freed) or not self.observe()

    def give_up(self, stall: LifecycleError) -> Outcome:
        """Nothing stands for these objects that force could remove in their place."""
        raise stall

    def verify(self) -> Outcome:
        for each, why in self._skipping:
            self._leave(workloads.left_by(self._cluster, each, why))
        return self.outcome.but(deleted=self._targets)

    def unfinished(self) -> Outcome:
        return self.verify()

    def _inner_gauges(self, remaining: list[Resource]) -> dict[str, int]:
        """A Namespace's condition counts what is left in it, and a workload's pods say how far it is."""
        messages = " ".join(
            controllers.condition(each, "NamespaceContentRemaining").get("message", "") for each in remaining
        )
        counts = [int(word) for word in messages.split() if word.isdigit()]
        pods = sum(workloads.count_pods(self._cluster, each) for each in remaining if each.group in _FOREGROUND_GROUPS)
        return {"pods": -pods, **({"contents": -sum(counts)} if counts else {})}

    def _find_blockers(self, remaining: list[Resource]) -> list[Resource]:
        inner = [below for each in remaining for below in blockers.inside(self._cluster, each)]
        inner.sort(key=lambda each: not finalizers.foreign(each))
        dead = blockers.dead_services(self._cluster) if any(each.kind == "Namespace" for each in remaining) else []
        return [*map(controllers.held, inner), *dead, *map(controllers.held, remaining)]

    def _ask_for_noop_delete(self, waiting: list[Resource], checked: CheckedPlan) -> bool:
        """kapp-controller then lets go by itself. A PackageInstall's value overwrites its App's, so both get it."""
        done = {each.key for each in self.outcome.leftovers}
        asked = [
            each
            for each in dict.fromkeys(waiting)
            if controllers.has_noop_delete(each)
            and not dig(each.manifest, "spec", "noopDelete")
            and each.key not in done
        ]
        for each in asked:
            test = {"op": "test", "path": "/metadata/uid", "value": each.uid}
            self._cluster.patch(each, [test, {"op": "add", "path": "/spec/noopDelete", "value": True}], checked)
            self._note_force(each)
        return bool(asked)

    def _note_force(self, resource: Resource) -> None:
        self.outcome = self.outcome.but(forced=True)
        self._cluster.task.report(f"{resource}: forcing")
        if controllers.deploys(resource) and set(resource.finalizers) & set(controllers.own_finalizers(resource)):
            self._leave(workloads.left_by(self._cluster, resource, "force cut its controller short"))

    def _leave(self, resources: list[Resource]) -> None:
        known = {each.key for each in self.outcome.leftovers}
        self.outcome = self.outcome.but(
            leftovers=self.outcome.leftovers + [each for each in resources if each.key not in known]
        )


def _advice(held: list[Resource]) -> str:
    known = {
        name
        for each in held
        if each.terminating
        for name in controllers.own_finalizers(each)
        if name in each.finalizers
    }
    others = [dataclasses.replace(each, finalizers=tuple(set(each.finalizers) - known)) for each in held]
    steps = [finalizers.advice_for(others)]
    if known:
        steps.append(
            f"Correct what its controller reports, "
            f"or set force: true to drop {', '.join(sorted(known))} and leave the workloads."
        )
    if any(each.kind == "APIService" for each in held):
        steps.append("Bring the APIService's backend up, or delete the APIService.")
    return " ".join(filter(None, steps))
