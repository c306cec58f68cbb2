"""What holds a terminating object from the inside. A Namespace's conditions give counts, but never names."""

from __future__ import annotations

import contextlib

from .._base.errors import LifecycleError
from .._base.resources import Resource
from .._base.task import dig
from . import controllers
from .client import Cluster, Kind
from .search import Search


def inside(cluster: Cluster, resource: Resource) -> list[Resource]:
    """List the objects that must go before this one can."""
    if (resource.group, resource.kind) == ("", "Namespace"):
        return Search(cluster).in_namespace(resource.name)
    if resource.kind == "CustomResourceDefinition":
        spec = resource.manifest["spec"]
        versions = [f"{spec['group']}/{each['name']}" for each in spec["versions"] if each["served"]]
        return _readable(
            cluster, [Kind(each, spec["names"]["kind"], spec["names"]["plural"], True) for each in versions[:1]], None
        )
    if resource.kind == "PersistentVolumeClaim":
        pods = _readable(cluster, [cluster.kind("v1", "Pod")], resource.namespace)
        return [pod for pod in pods if resource.name in _claims(pod)]
    if "foregroundDeletion" in resource.finalizers or resource.kind == "PackageInstall":
        return _dependents(resource, Search(cluster).in_namespace(resource.namespace) if resource.namespace else [])
    return []


def dead_services(cluster: Cluster) -> list[Resource]:
    """An APIService without a backend blocks every Namespace, even an empty one."""
    found = _readable(cluster, [cluster.kind("apiregistration.k8s.io/v1", "APIService")], None)
    states = [(each, controllers.condition(each, "Available")) for each in found]
    return [
        each.because(f"not available: {state.get('message')}")
        for each, state in states
        if state.get("status") == "False"
    ]


def _readable(cluster: Cluster, kinds: list[Kind], namespace: str | None) -> list[Resource]:
    found: list[Resource] = []
    for kind in kinds:
        with contextlib.suppress(LifecycleError):
            found += cluster.select(kind, namespace)
    return found


def _claims(pod: Resource) -> list[str]:
    return [dig(volume, "persistentVolumeClaim", "claimName") for volume in pod.manifest["spec"].get("volumes") or []]


def _dependents(owner: Resource, candidates: list[Resource]) -> list[Resource]:
    owned = [each for each in candidates if any(ref["uid"] == owner.uid for ref in each.owner_references)]
    rest = [each for each in candidates if each not in owned]
    return owned + [below for each in owned for below in _dependents(each, rest)]
