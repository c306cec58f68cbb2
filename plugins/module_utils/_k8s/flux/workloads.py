"""The objects that a HelmRelease has deployed, found by the labels that Flux puts on them."""

from __future__ import annotations

import contextlib

from ..._base.errors import LifecycleError, RequestError
from ..._base.resources import Resource
from ..._base.task import dig
from ..client import Cluster, Kind
from ..controllers import HELM_RELEASE, condition

_WORKLOADS = [Kind("apps/v1", name, f"{name.lower()}s", True) for name in ("Deployment", "StatefulSet", "DaemonSet")]
_OTHERS = [
    *(
        Kind("v1", name, f"{name.lower()}s", True)
        for name in ("Service", "ConfigMap", "Secret", "PersistentVolumeClaim")
    ),
    *(Kind("batch/v1", name, f"{name.lower()}s", True) for name in ("Job", "CronJob")),
]


def is_remote(release: Resource) -> bool:
    return bool(dig(release.manifest, "spec", "kubeConfig"))


def of_release(cluster: Cluster, release: Resource, kinds: list[Kind] | None = None) -> list[Resource]:
    selector = f"helm.toolkit.fluxcd.io/name={release.name},helm.toolkit.fluxcd.io/namespace={release.namespace}"
    found: list[Resource] = []
    for kind in [] if is_remote(release) else kinds or _WORKLOADS:
        try:
            found += cluster.select(kind, None, labelSelector=selector)
        except RequestError as error:
            if error.status != 403:
                raise
            target = dig(release.manifest, "spec", "targetNamespace") or release.namespace
            found += cluster.select(kind, target, labelSelector=selector)
    return found


def ready_pods(workload: Resource) -> int:
    status = workload.manifest.get("status") or {}
    daemons = workload.kind == "DaemonSet"
    ready = status.get("numberAvailable" if daemons else "readyReplicas", 0)
    updated = status.get("updatedNumberScheduled" if daemons else "updatedReplicas", 0)
    # Some pods are meant to stay as they are: all until someone deletes them, or those below a partition.
    strategy = dig(workload.manifest, "spec", "updateStrategy") or {}
    exempt = ready if strategy.get("type") == "OnDelete" else dig(strategy, "rollingUpdate", "partition") or 0
    return int(min(ready, updated + exempt))


def why_unready(workload: Resource) -> str:
    status = workload.manifest.get("status") or {}
    if status.get("observedGeneration", 0) < workload.metadata["generation"]:
        return "its controller has not seen the change"
    wanted = (
        status.get("desiredNumberScheduled", 0)
        if workload.kind == "DaemonSet"
        else workload.manifest["spec"].get("replicas", 1)
    )
    if ready_pods(workload) < wanted or status.get("replicas", wanted) > wanted:
        said = condition(workload, "Progressing").get("message", "")
        return f"{ready_pods(workload)} of {wanted} pods are up to date and ready" + (f"; {said}" if said else "")
    return ""


def count_pods(cluster: Cluster, workload: Resource) -> int:
    labels = dig(workload.manifest, "spec", "selector", "matchLabels") or {}
    with contextlib.suppress(LifecycleError):
        selector = ",".join(f"{key}={value}" for key, value in labels.items())
        return (
            sum(1 for _ in cluster.select(cluster.kind("v1", "Pod"), workload.namespace, labelSelector=selector))
            if labels
            else 0
        )
    return 0


def why_uninstall_is_skipped(cluster: Cluster, resource: Resource) -> str:
    """In these cases the controller drops its finalizer, says nothing, and leaves all that it has deployed."""
    spec = resource.manifest.get("spec")
    if resource.group.endswith((".k14s.io", ".carvel.dev")) and dig(spec, "noopDelete"):
        return "it has noopDelete"
    if (resource.group, resource.kind) != HELM_RELEASE:
        return ""
    if dig(spec, "suspend"):
        return "Flux does not uninstall a suspended release"
    needs = {"Secret": dig(spec, "kubeConfig", "secretRef", "name")}
    needs["ServiceAccount"] = None if is_remote(resource) else dig(spec, "serviceAccountName")
    for kind, name in needs.items():
        with contextlib.suppress(RequestError):
            if name and not cluster.get(cluster.kind("v1", kind), resource.namespace, name):
                return f"Flux skips the uninstall, since the {kind} {name} is gone"
    return ""


def left_by(cluster: Cluster, resource: Resource, why: str) -> list[Resource]:
    """List what a delete without clean-up leaves. Where that cannot be seen, the object itself stands for it."""
    found: list[Resource] = []
    if (resource.group, resource.kind) == HELM_RELEASE:
        for kind in _WORKLOADS + _OTHERS:
            with contextlib.suppress(RequestError):
                found += of_release(cluster, resource, [kind])
    return [each.because(why) for each in found] or [resource.because(f"its workloads may remain: {why}")]
