"""A HelmRelease's workloads, found by the labels that Flux puts on them, and how ready each is."""

from __future__ import annotations

import contextlib

from ..._base.errors import LifecycleError, RequestError
from ..._base.resources import Resource
from ..._base.task import dig
from ..._k8s.client import Cluster, Kind
from ..._k8s.controllers import condition
from ..._k8s.deployers import is_remote

_WORKLOADS = [Kind("apps/v1", name, f"{name.lower()}s", True) for name in ("Deployment", "StatefulSet", "DaemonSet")]


def of_release(cluster: Cluster, release: Resource) -> list[Resource]:
    selector = f"helm.toolkit.fluxcd.io/name={release.name},helm.toolkit.fluxcd.io/namespace={release.namespace}"
    found: list[Resource] = []
    for kind in [] if is_remote(release) else _WORKLOADS:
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
