"""Writes the status that Flux's helm-controller would, since that is not packaged. No Helm runs.

A release gets one Deployment, of `replicas` in its values. With `secondsPerPod` its pods become ready one by one.
A release with the label lab.example/manual is left to the test.
"""

import contextlib
import sys
import threading
import time
from pathlib import Path

from .api import Kubernetes
from .kubelet import RACED, UNREADY, follow
from .processes import LabError

FINALIZER, MANUAL = "finalizers.fluxcd.io", "lab.example/manual"


def write_status(kube, release, *conditions, observed=True):
    """Each condition is (type, status, reason, message)."""
    metadata, fields = release["metadata"], ("type", "status", "reason", "message")
    stamp = {"observedGeneration": metadata["generation"], "lastTransitionTime": "2026-01-01T00:00:00Z"}
    status = {"conditions": [{**dict(zip(fields, each)), **stamp} for each in conditions]}
    status.update({"observedGeneration": metadata["generation"]} if observed else {})
    kube.patch("HelmRelease", f"{metadata['name']}/status", metadata["namespace"], {"status": status}, allow=RACED)


def is_ready(release):
    status = (release or {}).get("status", {})
    ready = any(each["type"] == "Ready" and each["status"] == "True" for each in status.get("conditions", []))
    return ready and status["observedGeneration"] == release["metadata"]["generation"]


def deploy(kube, release, *, unready=False):
    name, namespace = release["metadata"]["name"], release["metadata"]["namespace"]
    labels = {"helm.toolkit.fluxcd.io/name": name, "helm.toolkit.fluxcd.io/namespace": namespace}
    pod = {"labels": {"app": name}, "annotations": {UNREADY: "true"} if unready else {}}
    template = {"metadata": pod, "spec": {"containers": [{"name": "main", "image": "registry.example/main"}]}}
    replicas = release["spec"].get("values", {}).get("replicas", 1)
    spec = {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template}
    return kube.get("Deployment", name, namespace) or kube.create(
        "Deployment", name, namespace, {"labels": labels}, spec=spec
    )


def ready_one_pod(kube, name, namespace):
    pods = [
        pod for pod in kube.list("Pod", namespace, labelSelector=f"app={name}") if pod["metadata"].get("annotations")
    ]
    for pod in pods[:1]:
        kube.patch("Pod", pod["metadata"]["name"], namespace, {"metadata": {"annotations": None}})


def reconcile(kube, release, last_pod):
    """Return whether it needs another pass."""
    metadata, spec = release["metadata"], release["spec"]
    name, namespace = metadata["name"], metadata["namespace"]
    if "deletionTimestamp" in metadata:
        if not spec.get("suspend"):
            kube.delete("Deployment", name, namespace)
        kube.release("HelmRelease", name, namespace, FINALIZER)
        return False
    if FINALIZER not in metadata.get("finalizers", []):
        kube.hold("HelmRelease", name, namespace, FINALIZER)
    if spec.get("suspend") or is_ready(release):
        return False
    for needed in spec.get("dependsOn", []):
        if not is_ready(kube.get("HelmRelease", needed["name"], needed.get("namespace", namespace))):
            write_status(
                kube,
                release,
                ("Ready", "False", "DependencyNotReady", f"dependency '{needed['name']}' is not ready"),
                observed=False,
            )
            return True
    pace = spec.get("values", {}).get("secondsPerPod")
    deployment = deploy(kube, release, unready=bool(pace))
    if pace and time.monotonic() - last_pod.setdefault(metadata["uid"], time.monotonic()) > pace:
        last_pod[metadata["uid"]] = time.monotonic()
        ready_one_pod(kube, name, namespace)
    done = deployment["status"].get("readyReplicas", 0) == deployment["spec"]["replicas"]
    if done or (spec.get("install", {}).get("disableWait") and not pace):
        write_status(kube, release, ("Ready", "True", "InstallSucceeded", "Helm install succeeded"))
        return False
    running = ("Progressing", "Running 'install' action")
    write_status(kube, release, ("Reconciling", "True", *running), ("Ready", "Unknown", *running), observed=False)
    return True


def main(url, token_file, ca):
    token, changed, last_pod = Path(token_file).read_text().split(",")[0], threading.Event(), {}
    watcher = (Kubernetes(url, token, ca), "HelmRelease", lambda kube, release: changed.set())
    threading.Thread(target=follow, args=watcher, daemon=True).start()
    kube = Kubernetes(url, token, ca)
    while changed.wait():
        time.sleep(0.2)
        changed.clear()
        unsettled = True
        with contextlib.suppress(OSError, LabError):
            releases = kube.list("HelmRelease", labelSelector=f"!{MANUAL}")
            unsettled = sum(reconcile(kube, each, last_pod) for each in releases)
        if unsettled:
            changed.set()


if __name__ == "__main__":
    main(*sys.argv[1:])
