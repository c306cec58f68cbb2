"""The well-known fields that Kubernetes lets nobody change."""

from __future__ import annotations

import re

from .._base.task import Json, dig
from .._base.yaml_text import same

_FIELDS = {
    **dict.fromkeys(("Deployment", "DaemonSet", "ReplicaSet"), ("spec.selector",)),
    "StatefulSet": ("spec.selector", "spec.serviceName", "spec.volumeClaimTemplates", "spec.podManagementPolicy"),
    "Job": ("spec.selector", "spec.template", "spec.completionMode"),
    "Service": ("spec.clusterIP", "spec.loadBalancerClass"),
    "PersistentVolumeClaim": tuple(
        f"spec.{name}"
        for name in ("accessModes", "storageClassName", "volumeMode", "volumeName", "selector", "dataSource")
    ),
    "Secret": ("type",),
    **dict.fromkeys(("RoleBinding", "ClusterRoleBinding"), ("roleRef",)),
    "StorageClass": ("provisioner", "parameters", "reclaimPolicy", "volumeBindingMode"),
}
_UNITS = {
    unit: base ** (power + 1)
    for base, units in ((1000, "k M G T P"), (1024, "Ki Mi Gi Ti Pi"))
    for power, unit in enumerate(units.split())
}


def changed(kind: str, before: Json, after: Json) -> list[str]:
    is_sealed = kind in ("ConfigMap", "Secret") and before.get("immutable")
    paths = [*_FIELDS.get(kind, ()), *(("data", "binaryData", "immutable") if is_sealed else ())]
    found = [path for path in paths if not same(*(dig(each, *path.split(".")) for each in (before, after)))]
    old, new = (_bytes(dig(each, "spec", "resources", "requests", "storage")) for each in (before, after))
    shrinks = kind == "PersistentVolumeClaim" and 0 < new < old
    return found + (["spec.resources.requests.storage to less"] if shrinks else [])


def _bytes(quantity: object) -> float:
    match = re.fullmatch(r"(\d+(?:\.\d+)?)(\w*)", str(quantity))
    return float(match[1]) * _UNITS.get(match[2], 0 if match[2] else 1) if match else 0
