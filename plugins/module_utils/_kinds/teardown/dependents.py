"""Finds the data that Kubernetes's garbage collector takes with its owners, such as an operator's database."""

from __future__ import annotations

from collections.abc import Collection

from ..._base.resources import Resource
from ..._base.task import Json
from ..._k8s import controllers
from ..._k8s.search import CLAIM, Search
from ..._model.operators import is_custom, may_make_volumes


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

    def look(version: str, kind: str, places: Collection[str]) -> None:
        """An owner without a namespace may own objects in any."""
        for place in [None] if "" in places else [*places]:
            for each in search.of_kind(search.cluster.kind(version, kind), place):
                is_doomed(each)

    operated = {each.namespace for each in going if _is_operated(each)} & {"", *namespaces}
    look("v1", CLAIM, {*namespaces, *operated})
    look("apps/v1", "StatefulSet", operated)
    # It may mount a claim that nothing owns.
    look("apps/v1", "Deployment", operated)
    # Only those beside a volume or a deployed object, so as not to read every Secret of the cluster.
    near = {*namespaces, *(each.namespace for each, _ in found.values())} if "" in operated else operated
    look("v1", "Secret", near - {""})
    return [*found.values()]


def _is_operated(resource: Resource) -> bool:
    return is_custom(resource) and may_make_volumes(resource) and not controllers.deploys(resource)
