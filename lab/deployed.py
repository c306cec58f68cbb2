"""What the stand-ins for Flux and kapp share: making, listing and deleting the objects that they deploy."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Sequence
from typing import Callable, Optional

from .api import KINDS, Json, Kubernetes
from .kubelet import RACED, follow
from .processes import LabError

# A kind, a name and a namespace.
Place = tuple[str, str, Optional[str]]


def place(found: Json) -> Place:
    return found["kind"], found["metadata"]["name"], found["metadata"].get("namespace")


def apply(
    kube: Kubernetes, manifests: Sequence[Json], namespace: str | None, labels: Json, annotations: Json | None = None
) -> list[Place]:
    """Create each, or adopt what is there, even if it is being deleted. Return their places."""
    places = []
    for manifest in manifests:
        kind, metadata = manifest["kind"], manifest["metadata"]
        where = kind, metadata["name"], metadata.get("namespace", namespace) if "{}" in KINDS[kind] else None
        marks = {
            "labels": {**metadata.get("labels", {}), **labels},
            "annotations": {**metadata.get("annotations", {}), **(annotations or {})},
        }
        if not kube.patch(*where, {"metadata": marks}, allow=RACED):
            fields = {key: value for key, value in manifest.items() if key not in ("kind", "metadata")}
            kube.create(*where, {**metadata, **marks}, **fields)
        places.append(where)
    return places


def inventory(places: Sequence[Place]) -> Json:
    def entry(kind: str, name: str, namespace: str | None) -> Json:
        path = KINDS[kind].split("/")
        group, version = ("", "v1") if path[1] == "api" else path[2:4]
        return {"id": f"{namespace or ''}_{name}_{group}_{kind}", "v": version}

    return {"entries": [entry(*each) for each in places]}


def in_inventory(deployer: Json) -> list[Place]:
    entries = deployer.get("status", {}).get("inventory", {}).get("entries", [])
    return [(kind, name, namespace) for namespace, name, _, kind in (each["id"].split("_") for each in entries)]


def delete(
    kube: Kubernetes, places: Sequence[Place], spares: Callable[[Json], bool] = lambda found: False
) -> list[Json]:
    """Return those that were deleted and are still there."""
    found = [each for each in (kube.get(*where) for where in places) if each and not spares(each)]
    for each in found:
        kube.delete(*place(each), propagationPolicy="Background")
    return [there for there in (kube.get(*place(each)) for each in found) if there]


def run(
    connection: tuple[str, str, str], kind: str, selector: str, reconcile: Callable[[Kubernetes, Json], bool | None]
) -> None:
    """Call `reconcile` for each object after every change, and again for as long as one returns True."""
    changed, kube = threading.Event(), Kubernetes(*connection)
    threading.Thread(target=follow, args=(Kubernetes(*connection), kind, lambda *_: changed.set()), daemon=True).start()
    while changed.wait():
        time.sleep(0.2)
        changed.clear()
        unsettled: list[bool | None] = [True]
        with contextlib.suppress(OSError, LabError):
            unsettled = [_tried(reconcile, kube, each) for each in kube.list(kind, labelSelector=selector)]
        if any(unsettled):
            changed.set()


def _tried(reconcile: Callable[[Kubernetes, Json], bool | None], kube: Kubernetes, found: Json) -> bool | None:
    try:
        return reconcile(kube, found)
    except LabError:
        return True
