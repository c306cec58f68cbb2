"""Deletes what a task names, step by step: each is proved gone before the next begins."""

from __future__ import annotations

import dataclasses

from .._base.errors import LifecycleError
from .._base.resources import Resource, listed, named
from .._base.task import Json, Task
from .._lifecycle import delete_loop
from .._lifecycle.changes import Difference, compared
from .._lifecycle.options import DeleteOptions
from .._lifecycle.outcome import Outcome
from .._lifecycle.plan import Risk
from . import delete
from .client import Cluster, Kind
from .watch import watching


@dataclasses.dataclass(frozen=True)
class Step:
    cluster: Cluster
    kind: Kind
    namespace: str | None
    name: str | None = None
    label_selector: str | None = None
    uid: str | None = None
    risks: tuple[Risk, ...] = ()

    def read(self) -> list[Resource]:
        if self.name:
            found = list(filter(None, [self.cluster.get(self.kind, self.namespace, self.name)]))
        else:
            found = list(self.cluster.select(self.kind, self.namespace, labelSelector=self.label_selector))
        return [each for each in found if self.uid in (None, each.uid)]

    def read_with(self, targets: list[Resource]) -> list[Resource]:
        """Read again. One that has only lost its label is not gone; one that is gone leaves `targets`."""
        found = self.read()
        listed_uids = {each.uid for each in found}
        unlisted = [] if self.name else [each for each in targets if each.uid not in listed_uids]
        alive = list(filter(None, map(self.cluster.read, unlisted)))
        targets[:] = [each for each in targets if each.uid in listed_uids] + alive
        return found + alive


def run(task: Task, steps: list[Step], options: DeleteOptions, *, awaits_earlier: bool = True) -> Json:
    """With `awaits_earlier`, a task that does not wait still waits for all steps but the last."""
    # A bad selector, a missing right or a refusal fails here, before the first step deletes anything.
    for step in steps:
        delete.plan(step.read(), options, step.risks)
    total, changed = Outcome(finished=options.wait), False
    for step in steps:
        if targets := step.read():
            waiting = dataclasses.replace(options, wait=options.wait or (awaits_earlier and step is not steps[-1]))
            changed |= waiting.wait or not all(each.terminating for each in targets)
            total = total.joined(_carry_out(step, targets, waiting, total))
    total = total.but(uid=total.deleted[0].uid if total.deleted else options.uid)
    if total.leftovers and not options.force:
        what = f"the delete has ended, but has left {named(total.leftovers, explained=True)}"
        advice = "Remove them. With force: true this is only a warning."
        raise LifecycleError("leftovers_present", what, advice=advice, options=("force",), **total.result())
    if total.leftovers:
        task.warn(f"The delete may have left workloads behind: {named(total.leftovers, explained=True)}.")
    diff = compared(task, [Difference(str(each), {"uid": each.uid}, None) for each in total.deleted])
    return {
        **diff,
        **total.result(),
        "changed": changed,
        "msg": total.summary("Kubernetes", check_mode=task.check_mode),
    }


def _carry_out(step: Step, targets: list[Resource], options: DeleteOptions, so_far: Outcome) -> Outcome:
    cluster, checked = step.cluster, delete.plan(targets, options, step.risks)
    selectors = {"fieldSelector": f"metadata.name={step.name}"} if step.name else {}
    with watching(cluster, step.kind, step.namespace, labelSelector=step.label_selector, **selectors) as wakeup:
        target = delete.ObjectsDelete(cluster, checked, options, lambda: step.read_with(targets), wakeup)
        try:
            return target.unfinished() if cluster.task.check_mode else delete_loop.delete(cluster.task, target, options)
        except LifecycleError as error:
            # The next run will find the earlier steps' objects gone, and cannot tell what they left.
            done = so_far.joined(target.outcome)
            error.details.update(forced=done.forced, deleted=listed(done.deleted), leftovers=listed(done.leftovers))
            if done.leftovers:
                error.advice = f"{error.advice} Also left behind: {named(done.leftovers, explained=True)}.".strip()
            raise
