"""Deletes a set of Kubernetes objects, each known by its uid, and proves gone all that should go with them."""

from __future__ import annotations

import dataclasses
import math
import threading
from typing import Callable

from ..._base.advice import Advice, by_delete
from ..._base.errors import LifecycleError, RequestError
from ..._base.resources import Resource, counted, named
from ..._base.task import dig
from ..._base.unfinalize import remove_finalizers
from ..._base.waiting import Diagnosis, Pending
from ..._decide import finalizers
from ..._decide.checking import check
from ..._decide.checks.needed_finalizer import named_releases, release, released
from ..._k8s import blockers, controllers, deployers
from ..._k8s.client import Cluster
from ..._k8s.search import still_there
from ..._model.options import DeleteOptions
from ..._model.outcome import Outcome, with_volumes
from ..._model.plan import Item, Plan
from ..flux import workloads
from . import passwords
from .planning import NAMESPACE, DeletionScope

# Workloads go in the foreground, so that "gone" covers their pods.
_FOREGROUND_GROUPS = ("apps", "batch")
# A controller that still runs honours noopDelete within this time.
NOOP_DELETE_SECONDS = 3
SECONDS_AFTER_FORCE = 15
# After a force, the controller may need the rest of its pass, a pause of 8 s and another pass.
NAMESPACE_SECONDS_AFTER_FORCE = 30
# While a deployer works, its objects are counted this often.
COUNT_SECONDS = 3


class ObjectsDelete:
    """A target of the delete loop. `read` returns what is there now of the named objects, in one request."""

    def __init__(
        self,
        cluster: Cluster,
        scope: DeletionScope,
        plan: Plan,
        options: DeleteOptions,
        read: Callable[[], list[Resource]],
        wakeup: threading.Event,
    ) -> None:
        self._cluster, self._scope, self._plan, self._options, self._read = cluster, scope, plan, options, read
        self._targets = self._remaining = scope.targets
        own = {each.key for each in scope.targets}
        # What should go with them, and is still there. A Namespace speaks for its contents.
        self._below = [each for each in scope.going + scope.left if each.key not in own and not scope.is_enclosed(each)]
        self._counted, self._has_searched_again = -math.inf, False
        self._held: list[Resource] = []
        self._cut_short: list[Resource] = []
        self._forced = False
        self._has_namespace = any(each.key[:2] == NAMESPACE for each in scope.going)
        self.subject, self.wakeup = named(self._targets or scope.deployers[:1]), wakeup
        # Kubernetes itself takes some seconds over even an empty Namespace.
        self.patience: float = max(options.stall_timeout, SECONDS_AFTER_FORCE if self._has_namespace else 0)

    @property
    def has_only_leftovers(self) -> bool:
        """Whether the named objects have gone."""
        return not self._remaining

    def wake(self) -> None:
        """Do nothing: these controllers lose no delete."""

    def start(self) -> Pending | None:
        if volumes := with_volumes(self._scope.going):
            self._cluster.task.report(f"{self.subject}: deleting{volumes}")
        for each in self._scope.passwords:
            passwords.set_aside(self._cluster, each, self._scope.origin(each))
        self._mark()
        for each in self._scope.orphaned:
            self._cluster.patch(each, deployers.letting_go(each))
        for each in self._targets:
            if not each.terminating:
                default = "foreground" if each.group in _FOREGROUND_GROUPS else "background"
                self._cluster.delete(each, self._options.propagation_policy or default)
        return None

    def observe(self) -> Pending | None:
        uids = {each.uid for each in self._targets}
        left = self._remaining = [each for each in self._read() if each.uid in uids] if self._remaining else []
        if not left or self._cluster.task.clock.now() - self._counted >= COUNT_SECONDS:
            self._count()
        gauges = {
            "objects": -len(left),
            "finalizers": -sum(len(each.finalizers) for each in left + self._below),
            "below": -len(self._below),
            **self._inner_gauges(left),
        }
        if not (awaited := left or self._dying()):
            return None
        return Pending(
            f"deleting, waiting for {counted(len(awaited), 'object')}: {named(awaited)}", gauges, soon=not left
        )

    def diagnose(self) -> Diagnosis:
        self._count()
        outer = [*self._dying(), *self._remaining]
        inner = [below for each in outer for below in blockers.inside(self._cluster, each)]
        inner.sort(key=lambda each: not finalizers.foreign(each))
        dead = blockers.dead_services(self._cluster) if self._has_namespace else []
        found = [*map(controllers.held, inner), *dead, *map(controllers.held, outer)]
        self._held = [*{each.key: each for each in found}.values()]
        return Diagnosis(self._held, advice=advice_for(self._held))

    def release(self) -> bool:
        """A Namespace's own finalizer is in its spec, out of reach of this: it is never finalized over its contents."""
        dying = [each for each in self._held if each.terminating]
        # What is freed inside an object takes a while to reach it; its own last finalizer ends it at once.
        after_force = NAMESPACE_SECONDS_AFTER_FORCE if self._has_namespace else SECONDS_AFTER_FORCE
        inner_seconds = after_force if len(self._held) > len(self._remaining) else 0
        self.patience = max(self._options.stall_timeout, inner_seconds)
        # The named ones go first, so that a deployer that they hold can still clean up.
        by_name = named_releases(dying, self._options.remove_finalizers)
        check(Plan(by_name, consent=self._options.consent))
        if self._remove_finalizers(dying, by_name):
            return True
        own = [
            release(each, name)
            for each in dying
            for name in controllers.own_finalizers(each)
            if name in each.finalizers
        ]
        if self._ask_for_noop_delete([item.resource for item in own], own):
            self.patience = max(NOOP_DELETE_SECONDS, inner_seconds if self._has_namespace else 0)
            return True
        return self._remove_finalizers(dying, own) or not self.observe()

    def give_up(self, stall: LifecycleError) -> Outcome:
        """Nothing stands for the named objects that force could remove in their place."""
        if self._remaining:
            raise stall
        return self.verify()

    def verify(self) -> Outcome:
        there = {each.key: each for each in self._below + self._remaining}
        cause = "force has cut its controller short" if self._cut_short else "its controller has not deleted it"
        leftovers = [
            controllers.held(each) if each.terminating else each.because(each.why or cause) for each in self._below
        ]
        deleted = [each for each in self._scope.going if each.key not in there]
        return self._outcome(deleted, leftovers)

    def so_far(self) -> Outcome:
        """For a failure. While the named objects are there, what is below them may still go."""
        return self.verify() if self.has_only_leftovers else self._outcome([], self._scope.left if self._forced else [])

    def unfinished(self) -> Outcome:
        waits = self._options.wait
        return self._outcome(self._scope.going, [each for each in self._scope.left if waits or not each.terminating])

    def _outcome(self, deleted: list[Resource], leftovers: list[Resource]) -> Outcome:
        scope, forced = self._scope, {each.key for each in self._cut_short}
        why = "its workloads may remain: force has cut its controller short"
        doubts = {
            each.key: each for each in scope.doubts + [one.because(why) for one in scope.opaque if one.key in forced]
        }
        unobserved = [each for each in scope.opaque if deployers.is_remote(each) and each.key not in doubts]
        kept = {each.key: Resource(*each.key, why=passwords.WHY) for each in scope.passwords}
        return Outcome(
            deleted=[each for each in deleted if each.key not in kept],
            leftovers=[*leftovers, *doubts.values()],
            retained=[*scope.retained, *kept.values()],
            forced=self._forced,
            unobserved=unobserved,
            plan=[*self._plan.items],
        )

    def _count(self) -> None:
        self._below, self._counted = still_there(self._cluster, self._below), self._cluster.task.clock.now()
        if self._targets and not (self._remaining or self._has_searched_again or self._dying()):
            # An install that was still running may have added objects since the plan.
            gone = [dataclasses.replace(each, uid="") for each in self._scope.deployers]
            again = DeletionScope(
                self._cluster, [], self._options, [each for each in gone if each.key[:2] != controllers.PACKAGE_INSTALL]
            )
            known = {each.key for each in self._scope.going + self._scope.left + self._scope.retained}
            self._below += [each for each in again.left if each.key not in known]
            self._has_searched_again = True

    def _dying(self) -> list[Resource]:
        """One whose owner has gone is about to be collected."""
        going = {each.uid for each in self._scope.going} - {each.uid for each in self._below + self._remaining}
        return [each for each in self._below if each.terminating or going.intersection(deployers.owners(each))]

    def _inner_gauges(self, remaining: list[Resource]) -> dict[str, int]:
        """A Namespace's condition counts what is left in it, and a workload's pods say how far it is."""
        messages = " ".join(
            controllers.condition(each, "NamespaceContentRemaining").get("message", "")
            for each in remaining + self._below
        )
        counts = [int(word) for word in messages.split() if word.isdigit()]
        pods = sum(workloads.count_pods(self._cluster, each) for each in remaining if each.group in _FOREGROUND_GROUPS)
        return {"pods": -pods, **({"contents": -sum(counts)} if counts else {})}

    def _mark(self) -> None:
        scope = self._scope
        retained = {each.key for each in scope.retained}
        for each in [each for each in scope.retained + scope.going if each.key in scope.to_mark]:
            marking = deployers.marking(each, scope.to_mark[each.key], is_retained=each.key in retained)
            try:
                self._cluster.patch(each, marking)
            except RequestError as error:
                if error.status not in (400, 403):
                    raise
                self._cluster.task.warn("Not all that may stay can be marked, so a later task may not trace it.")

    def _remove_finalizers(self, dying: list[Resource], releases: list[Item]) -> bool:
        read, patch = self._cluster.read, self._cluster.patch
        freed = [each for each in dying if remove_finalizers(each, released(releases, each), read, patch)]
        for each in freed:
            self._note_force(each, releases)
        return bool(freed)

    def _ask_for_noop_delete(self, waiting: list[Resource], releases: list[Item]) -> bool:
        """kapp-controller then lets go by itself. A PackageInstall's value overwrites its App's, so both get it."""
        done = {each.key for each in self._cut_short}
        asked = [
            each
            for each in dict.fromkeys(waiting)
            if controllers.has_noop_delete(each)
            and not dig(each.manifest, "spec", "noopDelete")
            and each.key not in done
        ]
        for each in asked:
            self._cluster.patch(each, deployers.letting_go(each))
            self._note_force(each, releases)
        return bool(asked)

    def _note_force(self, resource: Resource, releases: list[Item]) -> None:
        self._forced = True
        self._cluster.task.report(f"{resource}: forcing")
        if set(released(releases, resource)) & set(controllers.own_finalizers(resource)):
            self._cut_short.append(resource)


def advice_for(held: list[Resource]) -> Advice:
    others = [
        dataclasses.replace(each, finalizers=tuple(set(each.finalizers) - set(controllers.own_finalizers(each))))
        for each in held
    ]
    steps = [finalizers.advice_for(others)]
    if any(each.terminating and set(each.finalizers) & set(controllers.own_finalizers(each)) for each in held):
        steps += [
            "Correct what its controller reports.",
            by_delete("To give up on its clean-up and leave the workloads, delete with", force=True),
        ]
    if any(each.kind == "APIService" for each in held):
        steps.append("Bring the APIService's backend up, or delete the APIService.")
    return tuple(steps)
