"""What an AppProject lets an Application have."""

from __future__ import annotations

from .._base.resources import Resource
from .._base.task import Json
from .._model.evidence import Cause, Evidence, known, unknown
from .._model.operators import is_custom, may_make_volumes
from .globs import matches


def permits(spec: Json | None, resource: Resource) -> Evidence:
    """Argo CD neither shows nor deletes what the project does not permit."""
    if spec is None:
        return unknown(Cause.FORBIDDEN, "this account may not read the project")

    def listed(field: str) -> bool:
        fields = {"group": resource.group, "kind": resource.kind, "name": resource.name}
        return any(
            all(matches(value, entry.get(key, "*" if key == "name" else "")) for key, value in fields.items())
            for entry in spec.get(field) or []
        )

    if resource.namespace:
        patterns = [each.get("namespace", "") for each in spec.get("destinations") or []]
        denied = any(matches(resource.namespace, each[1:]) for each in patterns if each.startswith("!"))
        allowed = any(each.startswith("!") or matches(resource.namespace, each) for each in patterns) and not denied
        allowed &= not spec.get("namespaceResourceWhitelist") or listed("namespaceResourceWhitelist")
    else:
        allowed = listed("clusterResourceWhitelist")
    allowed &= not listed(f"{'namespace' if resource.namespace else 'cluster'}ResourceBlacklist")
    return known(allowed, "its project does not permit it, so Argo CD neither sees nor deletes it")


def on_cluster(spec: Json, url: str, name: str) -> Json:
    """Leave out the destinations that are about other clusters. An empty `url` or `name` is not known."""

    def may_mean(pattern: str, value: str) -> bool:
        return bool(pattern) and (not value or matches(value, pattern.strip("!/")) != pattern.startswith("!"))

    destinations = [
        each
        for each in spec.get("destinations") or []
        if may_mean(each.get("server", ""), url) or may_mean(each.get("name", ""), name)
    ]
    return {**spec, "destinations": destinations}


def shows_orphaned_volumes(spec: Json | None) -> bool:
    """Whether Argo CD lists each claim that nobody tracks in the namespace of an Application of this project."""
    if not spec or (watching := spec.get("orphanedResources")) is None:
        return False
    kind = "PersistentVolumeClaim"
    ignored = (
        matches(kind, each.get("kind") or "*") and matches("", each.get("group", ""))
        for each in watching.get("ignore") or []
    )
    return not any(ignored) and _permits_kind(spec, "", kind)


def hidden_kinds(spec: Json | None, maker: Resource) -> list[str]:
    """Name the kinds that Argo CD must show for us to know the volumes of a StatefulSet or an operator's object."""
    # The volumes of a set's Applications are in their own projects.
    if not (spec and may_make_volumes(maker)) or maker.kind == "ApplicationSet":
        return []
    # An operator puts workloads, or other objects of its own, between its object and the claims.
    between = [("apps", "StatefulSet"), ("apps", "Deployment")] if is_custom(maker) else []
    hidden = [kind for group, kind in [("", "PersistentVolumeClaim"), *between] if not _permits_kind(spec, group, kind)]
    denied = [
        each.get("kind", "")
        for each in spec.get("namespaceResourceBlacklist") or []
        if each.get("group") == maker.group
    ]
    is_whole = not between or all(_permits_kind(spec, maker.group, kind) for kind in ("*", *denied))
    return hidden + ([] if is_whole else [f"every kind of {maker.group}"])


def hidden_owners(spec: Json | None, resource: Resource) -> list[str]:
    """Name the kinds of its owners that Argo CD does not show."""
    kinds = [(ref["apiVersion"].rpartition("/")[0], ref["kind"]) for ref in resource.owner_references]
    return [kind for group, kind in kinds if spec and not _permits_kind(spec, group, kind)]


def _permits_kind(spec: Json, group: str, kind: str) -> bool:
    return permits({**spec, "destinations": [{"namespace": "*"}]}, Resource(group, kind, "any", "any")).is_yes
