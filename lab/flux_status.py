"""Does what Flux's controllers would, since those are not packaged. No Helm runs.

A release gets one Deployment, of `replicas` in its values, and the manifests in `objects`. With `secondsPerPod` its
pods become ready one by one. Its uninstall waits a second for the objects, and then drops the release all the same.
A source is Ready at once. A Kustomization gets the manifests in its annotation lab.example/objects.
A Secret with the annotation lab.example/random gets a new password in each upgrade.
An object with the label lab.example/manual is left to the test.
"""

from __future__ import annotations

import functools
import json
import secrets
import sys
import threading
import time
from pathlib import Path
from typing import Any, Callable

from . import deployed, kapp_status
from .api import Json, Kubernetes
from .kubelet import RACED, UNREADY

OBJECTS, RANDOM, UNINSTALL_SECONDS = "lab.example/objects", "lab.example/random", 1
SOURCES = ("HelmRepository", "OCIRepository", "GitRepository", "Bucket", "HelmChart")
FINALIZER, MANUAL = "finalizers.fluxcd.io", "lab.example/manual"


def write_status(
    kube: Kubernetes, release: Json, *conditions: tuple[str, str, str, str], observed: bool = True
) -> None:
    """Each condition is (type, status, reason, message)."""
    metadata, fields = release["metadata"], ("type", "status", "reason", "message")
    stamp = {"observedGeneration": metadata["generation"], "lastTransitionTime": "2026-01-01T00:00:00Z"}
    status = {"conditions": [{**dict(zip(fields, each)), **stamp} for each in conditions]}
    status.update({"observedGeneration": metadata["generation"]} if observed else {})
    kube.patch(release["kind"], f"{metadata['name']}/status", metadata["namespace"], {"status": status}, allow=RACED)


def is_ready(release: Json) -> bool:
    status = (release or {}).get("status", {})
    ready = any(each["type"] == "Ready" and each["status"] == "True" for each in status.get("conditions", []))
    return ready and status["observedGeneration"] == release["metadata"]["generation"]


def deploy(kube: Kubernetes, release: Json, *, unready: bool = False) -> Any:
    name, namespace = release["metadata"]["name"], release["metadata"]["namespace"]
    pod = {"labels": {"app": name}, "annotations": {UNREADY: "true"} if unready else {}}
    template = {"metadata": pod, "spec": {"containers": [{"name": "main", "image": "registry.example/main"}]}}
    replicas = release["spec"].get("values", {}).get("replicas", 1)
    spec = {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template}
    return kube.get("Deployment", name, namespace) or kube.create(
        "Deployment", name, namespace, {"labels": labels_of(release)}, spec=spec
    )


def ready_one_pod(kube: Kubernetes, name: str, namespace: str | None) -> None:
    pods = [
        pod for pod in kube.list("Pod", namespace, labelSelector=f"app={name}") if pod["metadata"].get("annotations")
    ]
    for pod in pods[:1]:
        kube.patch("Pod", pod["metadata"]["name"], namespace, {"metadata": {"annotations": None}})


def labels_of(deployer: Json) -> Json:
    group, metadata = deployer["apiVersion"].partition("/")[0], deployer["metadata"]
    return {f"{group}/name": metadata["name"], f"{group}/namespace": metadata["namespace"]}


def skips_clean_up(kube: Kubernetes, deployer: Json) -> bool:
    spec, namespace = deployer["spec"], deployer["metadata"]["namespace"]
    needs = {
        "ServiceAccount": spec.get("serviceAccountName"),
        "Secret": spec.get("kubeConfig", {}).get("secretRef", {}).get("name"),
    }
    return spec.get("suspend") or any(name and not kube.get(kind, name, namespace) for kind, name in needs.items())


def has_annotation(name: str, value: str) -> Callable[[Json], bool]:
    return lambda found: found["metadata"].get("annotations", {}).get(name) == value


KEEPS = has_annotation("helm.sh/resource-policy", "keep")


def install(kube: Kubernetes, release: Json) -> None:
    name, namespace = release["metadata"]["name"], release["metadata"]["namespace"]
    objects = release["spec"].get("values", {}).get("objects", [])
    places = deployed.apply(kube, objects, namespace, labels_of(release), {"meta.helm.sh/release-name": name})
    for each in objects if release["spec"].get("upgrade", {}).get("force") else []:
        # Helm then replaces each object, so what others have put on it goes.
        marks = {**each["metadata"].get("annotations", {}), "meta.helm.sh/release-name": name}
        where = each["kind"], each["metadata"]["name"], namespace
        foreign = dict.fromkeys(kube.get(*where)["metadata"]["annotations"])
        kube.patch(*where, {"metadata": {"annotations": {**foreign, **marks}}})
    places = [("Deployment", name, namespace), *places]
    # An upgrade reads the keep policy from the live object, and an uninstall from the manifest.
    dropped = [each for each in deployed.in_inventory(release) if not {each, (*each[:2], None)} & {*places}]
    deployed.delete(kube, dropped, KEEPS)
    for each in [each for each in objects if RANDOM in each["metadata"].get("annotations", {})]:
        path, data = kube.path("Secret", each["metadata"]["name"], namespace), {"password": secrets.token_hex()}
        media = {"Content-Type": "application/merge-patch+json"}
        kube.call("PATCH", path, {"stringData": data}, headers=media, fieldManager="helm-controller")
    status = {"inventory": deployed.inventory(places)}
    kube.patch("HelmRelease", f"{name}/status", namespace, {"status": status}, allow=RACED)


def uninstall(kube: Kubernetes, release: Json, since: dict[object, float]) -> bool:
    name, namespace = release["metadata"]["name"], release["metadata"]["namespace"]
    places = deployed.in_inventory(release) or [("Deployment", name, namespace)]
    kept = [deployed.place(each)[:2] for each in release["spec"].get("values", {}).get("objects", []) if KEEPS(each)]
    held = not skips_clean_up(kube, release) and deployed.delete(
        kube, places, lambda found: deployed.place(found)[:2] in kept
    )
    if (
        held
        and time.monotonic() - since.setdefault(("deleted", release["metadata"]["uid"]), time.monotonic())
        < UNINSTALL_SECONDS
    ):
        return True
    kube.release("HelmRelease", name, namespace, FINALIZER)
    return False


def reconcile_kustomization(kube: Kubernetes, found: Json) -> bool:
    name, namespace, spec = found["metadata"]["name"], found["metadata"]["namespace"], found["spec"]
    policy = spec.get("deletionPolicy", "MirrorPrune")
    if "deletionTimestamp" in found["metadata"]:
        prunes = spec["prune"] if policy == "MirrorPrune" else policy != "Orphan"
        spares = has_annotation("kustomize.toolkit.fluxcd.io/prune", "disabled")
        held = (
            prunes and not skips_clean_up(kube, found) and deployed.delete(kube, deployed.in_inventory(found), spares)
        )
        if held and policy == "WaitForTermination":
            return True
        kube.release("Kustomization", name, namespace, FINALIZER)
    elif not deployed.in_inventory(found):
        kube.patch("Kustomization", name, namespace, {"metadata": {"finalizers": [FINALIZER]}}, allow=RACED)
        objects = json.loads(found["metadata"].get("annotations", {}).get(OBJECTS, "[]"))
        status = {"inventory": deployed.inventory(deployed.apply(kube, objects, namespace, labels_of(found)))}
        kube.patch("Kustomization", f"{name}/status", namespace, {"status": status}, allow=RACED)
    return False


def reconcile_source(kube: Kubernetes, found: Json) -> None:
    metadata = found["metadata"]
    if found.get("status", {}).get("observedGeneration") != metadata["generation"]:
        write_status(kube, found, ("Ready", "True", "Succeeded", "stored artifact"))


def reconcile(kube: Kubernetes, release: Json, last_pod: dict[object, float]) -> bool:
    """Return whether it needs another pass."""
    metadata, spec = release["metadata"], release["spec"]
    name, namespace = metadata["name"], metadata["namespace"]
    if "deletionTimestamp" in metadata:
        return FINALIZER in metadata.get("finalizers", []) and uninstall(kube, release, last_pod)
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
    install(kube, release)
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


def main(url: str, token_file: str, ca: str) -> None:
    connection = url, Path(token_file).read_text().split(",")[0], ca
    for others in (
        ("Kustomization", f"!{MANUAL}", reconcile_kustomization),
        *((kind, f"!{MANUAL}", reconcile_source) for kind in SOURCES),
        ("App", kapp_status.RECONCILED, kapp_status.reconcile),
    ):
        threading.Thread(target=deployed.run, args=(connection, *others), daemon=True).start()
    deployed.run(connection, "HelmRelease", f"!{MANUAL}", functools.partial(reconcile, last_pod={}))


if __name__ == "__main__":
    main(*sys.argv[1:])
