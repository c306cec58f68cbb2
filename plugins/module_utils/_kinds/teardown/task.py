"""Finds the objects that k8s_teardown names."""

from __future__ import annotations

import dataclasses

from ..._base.errors import InputError
from ..._base.options import typed
from ..._base.task import Json, Task
from ..._k8s.client import Cluster, UnservedError
from ..._model.options import DeleteOptions
from . import steps
from .steps import Selection

SELECTION: dict[str, Json] = {
    "api_version": {"type": "str", "default": "v1"},
    "kind": {"type": "str"},
    "namespace": {"type": "str"},
    "name": {"type": "str"},
    "label_selector": {"type": "str"},
    "uid": {"type": "str"},
}


@dataclasses.dataclass(frozen=True)
class Entry:
    api_version: str
    kind: str = ""
    namespace: str | None = None
    name: str | None = None
    label_selector: str | None = None
    uid: str | None = None


@dataclasses.dataclass(frozen=True)
class Options:
    deleting: DeleteOptions
    resources: list[Json] | None = None


def converge(task: Task) -> Json:
    options = typed(Options, task.params, deleting=typed(DeleteOptions, task.params))
    selections = [typed(Entry, each) for each in ([task.params] if options.resources is None else options.resources)]
    for selection in selections:
        _check(selection)
    cluster = Cluster(task)
    return steps.run(
        task, [step for each in selections if (step := _resolve(cluster, each, selections))], options.deleting
    )


def _check(selection: Entry) -> None:
    if not selection.kind:
        raise InputError("kind is missing")
    # An empty selector would match every object of the kind.
    if bool((selection.name or "").strip()) == bool((selection.label_selector or "").strip()):
        raise InputError(f"give one of name and label_selector for {selection.kind}, and not empty")
    if selection.uid is not None and not (selection.name and selection.uid):
        raise InputError("uid needs name, and must not be empty")


def _resolve(cluster: Cluster, selection: Entry, selections: list[Entry]) -> Selection | None:
    try:
        kind = cluster.kind(selection.api_version, selection.kind)
    except UnservedError as error:
        if error.served or not _listed_definition_is_gone(cluster, selection, selections):
            raise
        return None
    if kind.namespaced and not selection.namespace:
        raise InputError(f"{kind.name} lives in a namespace, so namespace is needed")
    return Selection(cluster, kind, selection.namespace, selection.name, selection.label_selector, selection.uid)


def _listed_definition_is_gone(cluster: Cluster, selection: Entry, selections: list[Entry]) -> bool:
    """On a second run of a list that ends with the CRD, the kind is rightly unknown."""
    group, stem = selection.api_version.rpartition("/")[0], selection.kind.lower()[:-1]
    names = [each.name or "" for each in selections if each.kind == "CustomResourceDefinition"]
    matching = [name for name in names if name.partition(".")[2] == group and name.startswith(stem)]
    definitions = cluster.kind("apiextensions.k8s.io/v1", "CustomResourceDefinition")
    return bool(matching) and not any(cluster.get(definitions, None, name) for name in matching)
