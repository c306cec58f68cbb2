"""Tells which Application of this Argo CD an object is marked for."""

from __future__ import annotations

from .._base.resources import Resource
from .._base.task import dig
from .._model.tracking import INSTALLATION_ID, TRACKING_ID, Tracking

_HELMS_LABEL = "app.kubernetes.io/instance"


def marked_for(resource: Resource, tracking: Tracking) -> str:
    """What has an owner goes with that, and may have a copy of its mark."""
    if resource.owner_references or resource.kind == "CustomResourceDefinition":
        return ""
    tracker = tracking.tracker(resource)
    if tracking.by_label:
        writers = [each.get("manager", "") for each in resource.metadata.get("managedFields") or []]
        is_argo_cds = tracking.label != _HELMS_LABEL or any(each.startswith("argocd") for each in writers)
        return tracker if is_argo_cds and TRACKING_ID not in resource.annotations else ""
    kind, _, place = resource.annotations.get(TRACKING_ID, "").partition(":")[2].partition(":")
    namespace, _, name = place.partition("/")
    is_its_own = (kind, name) == (f"{resource.group}/{resource.kind}", resource.name) and resource.namespace in (
        "",
        namespace,
    )
    return tracker if is_its_own and resource.annotations.get(INSTALLATION_ID, "") == tracking.installation else ""


def users(resource: Resource, pods: list[Resource]) -> list[str]:
    """Name the pods that mount it, if it is a claim. Those may be another Application's."""
    return [
        pod.name
        for pod in pods
        for volume in dig(pod.manifest, "spec", "volumes") or []
        if resource.key[1:]
        == ("PersistentVolumeClaim", pod.namespace, dig(volume, "persistentVolumeClaim", "claimName"))
    ]
