"""Tells which Application another needs until its own delete has ended."""

from __future__ import annotations

import json

from .._base.resources import Resource
from .._base.task import dig
from . import finalizers

_CONTROLLERS = ("Deployment", "StatefulSet", "DaemonSet")


def needs(user: list[Resource], other: list[Resource]) -> bool:
    """Each list has the objects of one Application."""
    namespaces = {each.name for each in other if each.key[:2] == ("", "Namespace")}
    return any(each.namespace in namespaces or _clears(other, each) for each in user)


def _clears(objects: list[Resource], held: Resource) -> bool:
    """Nothing records which controller clears a finalizer. Its definitions, its rights or its name give it away."""
    domains = {name.partition("/")[0] for name in finalizers.foreign(held)}
    workloads = [each for each in objects if each.kind in _CONTROLLERS]
    if not (domains and workloads):
        return False
    is_custom = "." in held.group and not held.group.endswith(".k8s.io")
    groups = {each.name.partition(".")[2] for each in objects if each.kind == "CustomResourceDefinition"}
    rules = [
        rule for each in objects if each.kind in ("Role", "ClusterRole") for rule in each.manifest.get("rules") or []
    ]
    groups |= {group for rule in rules for group in rule.get("apiGroups") or [] if "." in group}
    wanted = domains | ({held.group} if is_custom else set())
    is_named = is_custom and any(
        held.kind.lower() in json.dumps([each.name, dig(each.manifest, "spec", "template", "spec")])
        for each in workloads
    )
    return is_named or any(f".{each}".endswith(f".{group}") for each in wanted for group in groups)
