"""Deletes what a task names, step by step: each is proved gone before the next begins."""

from __future__ import annotations

import dataclasses

from ..._base.errors import InputError, LifecycleError
from ..._base.resources import Resource
from ..._base.task import Json, Task
from ..._lifecycle.changes import Change, carry_out
from ..client import Cluster, Kind, UnservedError
from ..delete import Teardown
from ..watch import watching

SELECTION: dict[str, Json] = {
    "api_version": {"type": "str", "default": "v1"},
    "kind": {"type": "str"},
    "namespace": {"type": "str"},
    "name": {"type": "str"},
    "label_selector": {"type": "str"},
    "uid": {"type": "str"},
}


@dataclasses.dataclass(frozen=True)
class Step:
    cluster: Cluster
    kind: Kind
    namespace: str | None
    name: str | None = None
    label_selector: str | None = None
    uid: str | None = None

    def read(self) -> list[Resource]:
        if self.name:
            found = list(filter(None, [self.cluster.get(self.kind, self.namespace, self.name)]))
        else:
            found = list(self.cluster.select(self.kind, self.namespace, labelSelector=self.label_selector))
        return [each for each in found if self.uid in (None, each.uid)]

    def carry_out(self, teardown: Teardown, *, wait: bool) -> bool:
        """Return whether that changes anything."""
        if not (targets := self.read()):
            return False
        selectors = {"fieldSelector": f"metadata.name={self.name}"} if self.name else {}

        def read_again() -> list[Resource]:
            found = self.read()
            # One that has only lost its label is not gone.
            unlisted = [] if self.name else [each for each in targets if each.uid not in {seen.uid for seen in found}]
            alive = list(filter(None, map(self.cluster.read, unlisted)))
            targets[:] = [each for each in targets if each not in unlisted or each.uid in {seen.uid for seen in alive}]
            return found + alive

        changed = wait or not all(each.terminating for each in targets)
        with watching(
            self.cluster, self.kind, self.namespace, labelSelector=self.label_selector, **selectors
        ) as wakeup:
            teardown.remove(list(targets), read_again, wakeup, wait=wait)
        return changed


def converge(task: Task) -> Json:
    listed = task.params["resources"]
    selections = [task.params] if listed is None else listed
    for selection in selections:
        _check(selection)
    cluster = Cluster(task)
    steps = [step for each in selections if (step := _resolve(cluster, each, selections))]
    teardown = Teardown(cluster, task.params)
    try:
        changed = [step.carry_out(teardown, wait=task.params["wait"] or step is not steps[-1]) for step in steps]
    except LifecycleError as error:
        raise teardown.interrupted_by(error) from None
    return {**shown(task, teardown.deleted), **teardown.result(), "changed": any(changed)}


def shown(task: Task, deleted: list[Resource]) -> Json:
    return carry_out(task, [Change(str(each), {"uid": each.uid}, None) for each in deleted])


def _check(selection: Json) -> None:
    if not selection["kind"]:
        raise InputError("kind is missing")
    # An empty selector would match every object of the kind.
    if bool((selection["name"] or "").strip()) == bool((selection["label_selector"] or "").strip()):
        raise InputError(f"give one of name and label_selector for {selection['kind']}, and not empty")
    if selection["uid"] is not None and not (selection["name"] and selection["uid"]):
        raise InputError("uid needs name, and must not be empty")


def _resolve(cluster: Cluster, selection: Json, selections: list[Json]) -> Step | None:
    try:
        kind = cluster.kind(selection["api_version"], selection["kind"])
    except UnservedError as error:
        if error.served or not _listed_definition_is_gone(cluster, selection, selections):
            raise
        return None
    if kind.namespaced and not selection["namespace"]:
        raise InputError(f"{kind.name} lives in a namespace, so namespace is needed")
    step = Step(cluster, kind, selection["namespace"], selection["name"], selection["label_selector"], selection["uid"])
    # A bad selector or a missing right fails here, before the first step deletes anything.
    step.read()
    return step


def _listed_definition_is_gone(cluster: Cluster, selection: Json, selections: list[Json]) -> bool:
    """On a second run of a list that ends with the CRD, the kind is rightly unknown."""
    group, stem = selection["api_version"].rpartition("/")[0], selection["kind"].lower()[:-1]
    names = [each["name"] or "" for each in selections if each["kind"] == "CustomResourceDefinition"]
    matching = [name for name in names if name.partition(".")[2] == group and name.startswith(stem)]
    definitions = cluster.kind("apiextensions.k8s.io/v1", "CustomResourceDefinition")
    return bool(matching) and not any(cluster.get(definitions, None, name) for name in matching)
