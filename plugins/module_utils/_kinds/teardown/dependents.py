"""Finds the data that Kubernetes's garbage collector takes with its owners, such as an operator's database."""

from __future__ import annotations

from collections.abc import Iterable

from ..._base.resources import Resource
from ..._base.task import Json
from ..._k8s import controllers
from ..._k8s.search import Search
from ..._model.operators import is_custom, may_make_volumes


def doomed(search: Search, going: list[Resource], namespaces: Iterable[str]) -> list[tuple[Resource, list[Resource]]]:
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
        owners = [going_owner(resource.namespace, each) for each in resource.metadata.get("ownerReferences") or []]
        if owners and all(owners):
            found[resource.uid] = resource, [*filter(None, owners)]
        return resource.uid in found

    operated = {each.namespace for each in going if _is_operated(each)}
    for namespace in namespaces:
        candidates = search.claims_in(namespace)
        for kind in [("apps/v1", "StatefulSet"), ("v1", "Secret")] if namespace in operated else []:
            candidates = candidates + search.of_kind(search.cluster.kind(*kind), namespace)
        for each in candidates:
            is_doomed(each)
    return [*found.values()]


def _is_operated(resource: Resource) -> bool:
    return is_custom(resource) and may_make_volumes(resource) and not controllers.deploys(resource)
