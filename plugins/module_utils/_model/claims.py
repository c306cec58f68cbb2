"""The claims that a StatefulSet makes from its templates, and those that pods mount. Both outlive their workload."""

from __future__ import annotations

import re
from collections.abc import Iterable

from .._base.resources import Resource
from .._base.task import Json, dig
from .operators import storage_requests
from .plan import volumes_in

KEPT_FOR = "gitops.lifecycle/kept-for"
_POD_SPECS = ((), ("template", "spec"), ("jobTemplate", "spec", "template", "spec"))


def claims_of(stateful_set: Resource) -> list[Resource]:
    """Name the claims that its pods bind, whether or not they exist."""
    spec = stateful_set.manifest.get("spec") or {}
    start, replicas = dig(spec, "ordinals", "start") or 0, spec.get("replicas")
    return [
        Resource("", "PersistentVolumeClaim", stateful_set.namespace, f"{stem}-{start + index}")
        for stem in _stems(stateful_set)
        for index in range(replicas if isinstance(replicas, int) else 1)
    ]


def mounted_by(workloads: Iterable[Resource]) -> list[Resource]:
    """Name the claims that these may write to, whether or not they exist."""
    found = [(each.namespace, name) for each in workloads if each.namespace for name in _mounted(each.manifest)]
    return [Resource("", "PersistentVolumeClaim", *each) for each in dict.fromkeys(found)]


def _mounted(manifest: Json) -> list[str]:
    pods = [dig(manifest, "spec", *path) for path in _POD_SPECS]
    written = [volume for pod in pods for volume in _entries(pod, "volumes") if not _is_read_only(volume, pod)]
    return [str(name) for each in written if (name := dig(each, "persistentVolumeClaim", "claimName"))]


def _is_read_only(volume: Json, pod: Json) -> bool:
    containers = _entries(pod, "containers") + _entries(pod, "initContainers")
    mounts = [each for one in containers for each in _entries(one, "volumeMounts")]
    flags = [each.get("readOnly") for each in mounts if each.get("name") == volume.get("name")]
    return bool(dig(volume, "persistentVolumeClaim", "readOnly") or (flags and all(flags)))


def _entries(data: object, field: str) -> list[Json]:
    """A custom resource may have anything under these names."""
    found = dig(data, field)
    return [each for each in found if isinstance(each, dict)] if isinstance(found, list) else []


def asked_for(owners: Iterable[Resource]) -> list[Resource]:
    """Give a stand-in for the claims of each. Only its operator knows their names."""
    asking = [each for each in owners if each.namespace and storage_requests(each) and not each.terminating]
    return [Resource("", "PersistentVolumeClaim", each.namespace, f"*{each.name}*") for each in asking]


def is_stand_in(claim: Resource) -> bool:
    return claim.name.startswith("*")


def may_hide_claims(owner: Resource, below: list[Resource]) -> bool:
    """Whether it asks for more than these are, make or mount. An operator may pause by removing its workload."""
    shown = {each.key for each in volumes_in(below) + mounted_by(below)}
    stems = {stem for each in below if each.kind == "StatefulSet" for stem in _stems(each)}
    return storage_requests(owner) > len(stems) + len({key for key in shown if stem_of(key[3]) not in stems})


def noted_on(secret: Resource) -> list[Resource]:
    """Name the claims that pods beside it have mounted, and of which nothing else may tell any more."""
    entries = [each.partition("/") for each in secret.annotations.get(KEPT_FOR, "").split(",") if each]
    return [Resource("", "PersistentVolumeClaim", namespace, name) for namespace, _, name in entries]


def note_of(claims: Iterable[Resource]) -> dict[str, str]:
    return {KEPT_FOR: ",".join(sorted({f"{each.namespace}/{each.name}" for each in claims}))}


def deletes_claims(stateful_set: Json) -> bool:
    return bool(dig(stateful_set, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted") == "Delete")


def names_claim(stateful_set: Resource, claim: Resource) -> bool:
    named = any(re.fullmatch(rf"{re.escape(stem)}-(0|[1-9]\d*)", claim.name) for stem in _stems(stateful_set))
    return named and (claim.kind, claim.namespace) == ("PersistentVolumeClaim", stateful_set.namespace)


def binds(stateful_set: Resource, claim: Resource) -> bool:
    """A pod takes the claim of its name, whoever has made it. With no replicas, nothing tells how many there were."""
    is_paused = dig(stateful_set.manifest, "spec", "replicas") == 0
    return names_claim(stateful_set, claim) and (is_paused or claim.key in {one.key for one in claims_of(stateful_set)})


def _stems(stateful_set: Resource) -> list[str]:
    templates = dig(stateful_set.manifest, "spec", "volumeClaimTemplates") or []
    return [f"{dig(template, 'metadata', 'name')}-{stateful_set.name}" for template in templates]


def is_numbered(resource: Resource) -> bool:
    return resource.kind == "PersistentVolumeClaim" and bool(stem_of(resource.name))


def stem_of(name: str) -> str:
    match = re.fullmatch(r"(.+)-\d+", name)
    return match[1] if match else ""
