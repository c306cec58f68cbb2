"""Flux uninstalls a release whose name, namespaces or chart's name change. Its workloads and their data go."""

from __future__ import annotations

import dataclasses

from ..._base.resources import Resource
from ..._base.task import Json, dig
from ..._lifecycle.changes import NAMED_BY_TASK
from ..._lifecycle.options import DeleteOptions
from ..._lifecycle.plan import Action, Item
from ..client import Cluster
from ..planning import Reach

_IDENTITY = ("releaseName", "targetNamespace", "storageNamespace")


def keeping_identity(wanted: Json, live: Json) -> Json:
    """Leaving one of these out must not count as a change."""
    kept = {field: live["spec"][field] for field in _IDENTITY if live["spec"].get(field)}
    return {
        **wanted,
        "spec": {**kept, **{name: value for name, value in wanted["spec"].items() if value or name not in kept}},
    }


def causes(wanted: Json, live: Json, charts: tuple[str, str]) -> list[str]:
    """`charts` are the names of the chart before and after."""
    before, after = identity(live), identity(wanted)
    if dig(wanted, "spec", "upgrade", "chartNameChangeStrategy") != "InPlaceUpdate":
        before["chart"], after["chart"] = charts
    return [f"its {name} changes from {old} to {after[name]}" for name, old in before.items() if old != after[name]]


def plan(cluster: Cluster, live: Resource, options: DeleteOptions) -> list[Item]:
    """An uninstall takes what a delete of the release would, and passes the same checks."""
    active = dataclasses.replace(live, manifest={**live.manifest, "spec": {**live.manifest["spec"], "suspend": False}})
    reach = Reach(cluster, [active], options)
    items = [item for item in reach.checked().items if item.resource.key != live.key]
    unseen = [each.because(f"it stands for its objects: {each.why}") for each in reach.opaque]
    return items + [Item(each, Action.DELETE, NAMED_BY_TASK) for each in unseen]


def identity(release: Json) -> dict[str, str]:
    spec, name, home = release["spec"], release["metadata"]["name"], release["metadata"]["namespace"]
    target = spec.get("targetNamespace")
    return {
        "release name": spec.get("releaseName") or (f"{target}-{name}" if target else name),
        "target namespace": target or home,
        "storage namespace": spec.get("storageNamespace") or home,
    }
