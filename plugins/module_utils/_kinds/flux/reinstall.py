"""Flux uninstalls a release whose name, namespaces or chart's name change. Its workloads and their data go."""

from __future__ import annotations

import dataclasses

from ..._base.resources import Resource
from ..._base.task import Json, dig
from ..._decide.checks import takes_data
from ..._k8s.client import Cluster
from ..._k8s.deployers import identity
from ..._model.evidence import Cause, no, unknown
from ..._model.options import DeleteOptions
from ..._model.plan import NAMED_BY_TASK, Action, Item
from ..teardown.planning import DeletionScope
from . import sources
from .manifests import key_as_source, source_of

_IDENTITY = ("releaseName", "targetNamespace", "storageNamespace", "kubeConfig")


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


def of_neighbours(cluster: Cluster, others: list[Resource], defined: list[Json]) -> list[Item]:
    """Plan the releases that read a source of this task, and would get another chart from it."""
    keys, items = set(map(key_as_source, defined)), []
    for other in [each for each in others if source_of(each.manifest) in keys and not each.terminating]:
        charts = sources.chart_name(cluster, other.manifest, []), sources.chart_name(cluster, other.manifest, defined)
        if why := causes(other.manifest, other.manifest, charts):
            items.append(Item(other, Action.DELETE, no(f"it reads the same source, and is uninstalled if {why[0]}")))
    return items


def plan(cluster: Cluster, live: Resource, options: DeleteOptions) -> list[Item]:
    """An uninstall takes what a delete of the release would, and passes the same checks."""
    scope = DeletionScope(cluster, [unsuspended(live)], options)
    items = [item for item in scope.plan().items if item.resource.key != live.key]
    unseen = [each.because(f"it stands for its objects: {each.why}") for each in scope.opaque]
    doubt = unknown(Cause.NOT_RECORDED, "Flux would uninstall the release")
    # Nothing can put a password back between Flux's uninstall and its install.
    items += [takes_data.in_doubt(each, doubt) for each in scope.passwords + unseen]
    return items + [Item(each, Action.DELETE, NAMED_BY_TASK) for each in unseen]


def unsuspended(live: Resource) -> Resource:
    """A change takes effect once the release is resumed, so it is planned as if that were now."""
    return dataclasses.replace(live, manifest={**live.manifest, "spec": {**live.manifest["spec"], "suspend": False}})
