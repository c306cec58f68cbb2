"""Does what kapp-controller would, for an App with the label lab.example/reconciled. No kapp runs.

It deploys the manifests in spec.objects. A delete waits for them without limit, and removes nothing once the state
ConfigMap is gone. It also waits for a StatefulSet's claims, and deletes only those that are marked for that.
"""

from __future__ import annotations

import json

from . import deployed
from .api import Json, Kubernetes
from .deployed import Place
from .kubelet import RACED

FINALIZER, RECONCILED, LABEL = "finalizers.kapp-ctrl.k14s.io/delete", "lab.example/reconciled", "kapp.k14s.io/app"
OWNED = "kapp.k14s.io/owned-for-deletion"


def reconcile(kube: Kubernetes, app: Json) -> bool:
    metadata, spec = app["metadata"], app["spec"]
    name, namespace = metadata["name"], metadata["namespace"]
    state = ("ConfigMap", f"{name}.app", namespace)
    if "deletionTimestamp" in metadata:
        return _delete(kube, app, state)
    if FINALIZER in metadata.get("finalizers", []):
        return False
    if not kube.get(*state):
        kube.create(*state, data={"spec": json.dumps({"labelKey": LABEL, "labelValue": metadata["uid"]})})
    # kapp labels a StatefulSet's selector, and so its claims.
    for template in [one for each in spec["objects"] for one in each.get("spec", {}).get("volumeClaimTemplates", [])]:
        template["metadata"]["labels"] = {LABEL: metadata["uid"]}
    places = deployed.apply(kube, spec["objects"], namespace, {LABEL: metadata["uid"]})
    associated = {
        "label": f"{LABEL}={metadata['uid']}",
        "namespaces": sorted({each[2] or "(cluster)" for each in places}),
        "groupKinds": [{"kind": each[0]} for each in places],
    }
    status = {"deploy": {"kapp": {"associatedResources": associated}}, "places": places}
    kube.patch("App", name, namespace, {"metadata": {"finalizers": [FINALIZER]}, "status": status}, allow=RACED)
    return False


def _delete(kube: Kubernetes, app: Json, state: Place) -> bool:
    name, namespace, spec = app["metadata"]["name"], app["metadata"]["namespace"], app["spec"]
    is_running = any(each["type"] == "Deleting" for each in app["status"].get("conditions", []))
    # noopDelete does not end a delete command that is running.
    if not (spec.get("noopDelete") and (spec.get("canceled") or not is_running)):
        labelled = kube.list("PersistentVolumeClaim", namespace, labelSelector=f"{LABEL}={app['metadata']['uid']}")
        claims = [{**each, "kind": "PersistentVolumeClaim"} for each in labelled]
        owned = [deployed.place(each) for each in claims if OWNED in each["metadata"].get("annotations", {})]
        if held := deployed.delete(kube, app["status"]["places"] + owned) or claims if kube.get(*state) else []:
            waiting = f"ongoing: delete {held[0]['metadata']['name']}\n ^ Waiting on finalizers"
            status = {"conditions": [{"type": "Deleting", "status": "True"}], "deploy": {"stdout": waiting}}
            kube.patch("App", name, namespace, {"status": status}, allow=RACED)
            return True
        kube.delete(*state)
    kube.release("App", name, namespace, FINALIZER)
    return False
