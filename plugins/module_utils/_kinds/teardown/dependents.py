"""Finds the data that Kubernetes's garbage collector takes with its owners, such as an operator's database."""

from __future__ import annotations

from collections.abc import Collection
from typing import Callable

from ..._base.resources import Resource
from ..._base.task import Json
from ..._k8s import controllers
from ..._k8s.search import CLAIM, Search
from ..._model.claims import mounted_by, names_claim
from ..._model.operators import is_custom, may_make_volumes

_OF_WORKLOADS = ("apps/v1", "batch/v1")


def doomed(search: Search, going: list[Resource], namespaces: set[str]) -> list[tuple[Resource, list[Resource]]]:
    """Give each that loses all its owners, with those. An owner comes before what it owns."""
    known: dict[str, Resource | None] = {each.uid: each for each in going}
    found: dict[str, tuple[Resource, list[Resource]]] = {}

    def going_owner(namespace: str, reference: Json) -> Resource | None:
        if (uid := reference["uid"]) not in known:
            known[uid] = None
            group, _, version = reference["apiVersion"].rpartition("/")
            entry = Resource(group, reference["kind"], namespace, reference["name"], version=version)
            if (owner := search.named(entry)) and owner.uid == uid and is_doomed(owner):
                known[uid] = owner
        return known[uid]

    def is_doomed(resource: Resource) -> bool:
        owners = [going_owner(resource.namespace, each) for each in resource.owner_references]
        if owners and all(owners):
            found[resource.uid] = resource, [*filter(None, owners)]
        return resource.uid in found

    def look(version: str, kind: str, places: Collection[str], is_wanted: Callable[[Resource], bool] = bool) -> None:
        """An owner without a namespace may own objects in any."""
        for place in [None] if "" in places else [*places]:
            for each in filter(is_wanted, search.of_kind(search.cluster.kind(version, kind), place)):
                is_doomed(each)

    operated = {each.namespace for each in going if is_operated(each)} & {"", *namespaces}
    look("v1", CLAIM, {*namespaces, *operated})
    look("apps/v1", "StatefulSet", operated)
    # These may mount a claim that nothing owns.
    look("apps/v1", "Deployment", operated)
    look("v1", "Pod", operated, _is_an_operators_mount)
    # Only those beside a volume or a deployed object, so as not to read every Secret of the cluster.
    near = {*namespaces, *(each.namespace for each, _ in found.values())} if "" in operated else operated
    look("v1", "Secret", near - {""})
    return [*found.values()]


def volume_holders(search: Search, namespaces: Collection[str]) -> list[Resource]:
    """List the claims there, and the StatefulSets that have one."""
    claims = [claim for each in namespaces for claim in search.claims_in(each)]
    places = {each.namespace for each in claims}
    sets = [one for each in places for one in search.of_kind(search.cluster.kind("apps/v1", "StatefulSet"), each)]
    return claims + [each for each in sets if any(names_claim(each, claim) for claim in claims)]


def _is_an_operators_mount(pod: Resource) -> bool:
    """A workload tells for its own pods."""
    return bool(mounted_by([pod])) and any(ref["apiVersion"] not in _OF_WORKLOADS for ref in pod.owner_references)


def is_operated(resource: Resource) -> bool:
    return is_custom(resource) and may_make_volumes(resource) and not controllers.deploys(resource)
