"""Flux uninstalls a release whose name, namespaces or chart's name change. Its workloads and their data go."""

from __future__ import annotations

from ..._base.resources import Resource
from ..._base.task import Json, dig
from ..._lifecycle.evidence import yes
from ..._lifecycle.plan import Action, Item
from ..client import Cluster
from . import workloads

_IDENTITY = ("releaseName", "targetNamespace", "storageNamespace")


def keeping_identity(wanted: Json, live: Json) -> Json:
    """Leaving one of these out must not count as a change."""
    kept = {field: live["spec"][field] for field in _IDENTITY if live["spec"].get(field)}
    return {**wanted, "spec": {**kept, **wanted["spec"]}}


def causes(wanted: Json, live: Json) -> list[str]:
    before, after = _identity(live), _identity(wanted)
    if dig(wanted, "spec", "upgrade", "chartNameChangeStrategy") == "InPlaceUpdate":
        del before["chart"]
    return [f"its {name} changes from {old} to {after[name]}" for name, old in before.items() if old != after[name]]


def plan(cluster: Cluster, live: Resource, why: str) -> list[Item]:
    return [
        Item(each.because(why), Action.DELETE, yes("it has the release's labels"))
        for each in workloads.left_by(cluster, live, why)
    ]


def _identity(release: Json) -> dict[str, str]:
    spec, name, home = release["spec"], release["metadata"]["name"], release["metadata"]["namespace"]
    target = spec.get("targetNamespace")
    return {
        "release name": spec.get("releaseName") or (f"{target}-{name}" if target else name),
        "target namespace": target or home,
        "storage namespace": spec.get("storageNamespace") or home,
        # A reference does not show the chart's name, so another one may be another chart.
        "chart": dig(spec, "chart", "spec", "chart") or dig(spec, "chartRef", "name") or "",
    }
