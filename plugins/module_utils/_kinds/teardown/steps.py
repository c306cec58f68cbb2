"""Deletes what a task names, step by step: each is proved gone before the next begins."""

from __future__ import annotations

import dataclasses
import threading
from collections.abc import Collection
from typing import cast

from ..._base.errors import LifecycleError
from ..._base.resources import Key, Resource, named
from ..._base.task import Json, Task
from ..._engine import delete_loop
from ..._engine.executor import execute
from ..._k8s import controllers, deployers
from ..._k8s.client import Cluster, Kind
from ..._k8s.watch import watching
from ..._model.difference import Difference, compared
from ..._model.options import DeleteOptions
from ..._model.outcome import ACCEPT_LEFTOVERS, Outcome
from ..._model.plan import Risk
from ..._model.steps import Cascade
from . import delete, passwords
from .planning import NAMESPACE, DeletionScope


@dataclasses.dataclass(frozen=True)
class Selection:
    cluster: Cluster
    kind: Kind
    namespace: str | None
    name: str | None = None
    label_selector: str | None = None
    uid: str | None = None
    risks: tuple[Risk, ...] = ()
    # What the task knows of a deployer, for when that is gone.
    manifest: Json = dataclasses.field(default_factory=dict)

    def read(self) -> list[Resource]:
        if self.name:
            found = list(filter(None, [self.cluster.get(self.kind, self.namespace, self.name)]))
        else:
            found = list(self.cluster.select(self.kind, self.namespace, labelSelector=self.label_selector))
        return [each for each in found if self.uid in (None, each.uid)]

    def scope(self, options: DeleteOptions, deleted_before: Collection[Key] = ()) -> DeletionScope:
        targets = self.read()
        has_successor = self.uid and not targets and dataclasses.replace(self, uid=None).read()
        return DeletionScope(
            self.cluster, targets, options, [] if targets or has_successor else self._gone(), deleted_before
        )

    def _gone(self) -> list[Resource]:
        """Name the deployers that may have left something, though what this step names is no longer there."""
        itself = Resource(
            self.kind.api_version.rpartition("/")[0],
            self.kind.name,
            self.namespace or "",
            self.name or "",
            manifest=self.manifest,
        )
        if self.name and itself.key[:2] == NAMESPACE:
            return [
                Resource(group, kind, self.name, "") for group, kind in deployers.FLUX if self.cluster.versions(group)
            ]
        return [itself] if self.name and controllers.deploys(itself) else []

    def read_with(self, targets: list[Resource]) -> list[Resource]:
        """Read again. One that has only lost its label is not gone; one that is gone leaves `targets`."""
        found = self.read()
        listed_uids = {each.uid for each in found}
        unlisted = [] if self.name else [each for each in targets if each.uid not in listed_uids]
        alive = list(filter(None, map(self.cluster.read, unlisted)))
        targets[:] = [each for each in targets if each.uid in listed_uids] + alive
        return found + alive


def run(task: Task, steps: list[Selection], options: DeleteOptions, *, awaits_earlier: bool = True) -> Json:
    """With `awaits_earlier`, a task that does not wait still waits for all steps but the last."""
    # A bad selector, a missing right or a refusal fails here, before the first step deletes anything.
    planned: list[DeletionScope] = []
    for step in steps:
        earlier = {each.key: each.uid for scope in planned for each in scope.going}
        planned.append(step.scope(options, earlier))
        execute(task, planned[-1].plan(step.risks, {*earlier.values()}))
    total, changed = Outcome(finished=options.wait), False
    for index, step in enumerate(steps):
        # What a later step deletes may be all that can still clean up.
        reached_later = {each.key for scope in planned[index:] for each in scope.going}
        if not options.force and any(each.key not in reached_later for each in total.leftovers):
            break
        scope = planned[index] if task.check_mode or not index else step.scope(options)
        waiting = dataclasses.replace(options, wait=options.wait or (awaits_earlier and step is not steps[-1]))
        changed |= any(waiting.wait or not each.terminating for each in scope.targets)
        total = _joined(total, _carry_out(step, scope, waiting, total))
    if steps and not task.check_mode:
        changed |= _put_passwords_back(steps, planned, waited=options.wait)
    total = total.but(uid=next((each.uid for scope in planned for each in scope.targets), options.uid))
    if total.leftovers and not options.force:
        what = f"the delete has left {named(total.leftovers, explained=True)}"
        raise LifecycleError("leftovers_present", what, advice=("Remove them.", ACCEPT_LEFTOVERS), **total.result())
    if total.leftovers:
        task.warn(f"The delete has left {named(total.leftovers, explained=True)}.")
    if total.unobserved:
        task.warn(
            f"Only their controller's word says that these have cleaned up: {named(total.unobserved, explained=True)}."
        )
    diff = compared(task, [Difference(str(each), {"uid": each.uid}, None) for each in total.deleted])
    return {
        **diff,
        **total.result(),
        "changed": changed or total.forced,
        "msg": total.summary("Kubernetes", check_mode=task.check_mode),
    }


def _put_passwords_back(steps: list[Selection], planned: list[DeletionScope], *, waited: bool) -> bool:
    cluster, kept = steps[0].cluster, [each for scope in planned for each in scope.passwords]
    if kept and not waited:
        cluster.task.warn(
            f"Only copies of {named(kept)} are kept, until a delete that waits, or an install, puts them back."
        )
    places = [each.namespace for each in kept] + [step.namespace for step in steps if step.namespace]
    return passwords.put_back(cluster, places, [each.uid for each in kept if waited])


def _joined(earlier: Outcome, later: Outcome) -> Outcome:
    """A later step may delete what an earlier one has left. In check mode, two steps may reach one object."""
    taken = {each.key for each in later.deleted}
    listed_before = {each.key for each in earlier.deleted}
    rest = {
        name: [each for each in getattr(earlier, name) if each.key not in taken or each.key in listed_before]
        for name in ("leftovers", "retained")
    }
    return earlier.but(**rest).joined(
        later.but(deleted=[each for each in later.deleted if each.key not in listed_before])
    )


def _carry_out(step: Selection, scope: DeletionScope, options: DeleteOptions, so_far: Outcome) -> Outcome:
    cluster, targets = step.cluster, list(scope.targets)
    plan = scope.plan(step.risks, {each.uid for each in so_far.deleted})
    target = delete.ObjectsDelete(cluster, scope, plan, options, lambda: step.read_with(targets), threading.Event())
    if cluster.task.check_mode or not (targets or scope.left):
        execute(cluster.task, plan)
        return target.unfinished()
    selectors = {"fieldSelector": f"metadata.name={step.name}"} if step.name else {}
    with watching(cluster, step.kind, step.namespace, labelSelector=step.label_selector, **selectors) as target.wakeup:
        try:
            cascade = Cascade(target.subject, lambda _: delete_loop.delete(cluster.task, target, options))
            return cast(Outcome, execute(cluster.task, plan.but(steps=[cascade])))
        except LifecycleError as error:
            # The next run will find the earlier steps' objects gone, and may not be able to tell what they left.
            done = _joined(so_far, target.so_far())
            error.details.update({name: done.result()[name] for name in ("forced", "deleted", "leftovers", "retained")})
            blocking = {Resource.from_entry(each).key for each in error.details.get("blockers", [])}
            if others := [each for each in done.leftovers if each.key not in blocking]:
                error.advice = (error.advice, f"Also left behind: {named(others, explained=True)}.")
            if error.reason == "stalled" and target.has_only_leftovers:
                error.reason, error.what = "leftovers_present", f"{target.subject} is gone, but not all of its objects"
                error.advice = (error.advice, ACCEPT_LEFTOVERS)
            raise
