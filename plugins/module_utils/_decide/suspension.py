"""What a suspension stops, and how that is taken back.

Auto-sync is off meanwhile, so that nothing undoes it. An annotation keeps that setting, and what each workload had.
"""

from __future__ import annotations

import dataclasses
import json

from .._base.errors import LifecycleError
from .._base.resources import Resource
from .._base.task import Json, dig
from .._model.application import SUSPENDED, Application
from .._model.objects import Inventory, Owned
from .losses import deletes_when_scaled

_SCALED = (("apps", "Deployment"), ("apps", "StatefulSet"))
_SCHEDULED = ("batch", "CronJob")
_STARTING = ("Deployment", "StatefulSet", "CronJob", "DaemonSet", "Application", "ApplicationSet", "ScaledObject")
_RETENTION = "persistentVolumeClaimRetentionPolicy"


def stopping(resource: Resource) -> Json:
    """Give the fields of its spec that are yet to be set. No claim may go with the pods."""
    spec = resource.manifest.get("spec") or {}
    if resource.key[:2] == _SCHEDULED:
        return {} if spec.get("suspend") else {"suspend": True}
    if resource.key[:2] not in _SCALED or spec.get("replicas") == 0:
        return {}
    return {
        "replicas": 0,
        **({_RETENTION: {**spec[_RETENTION], "whenScaled": "Retain"}} if deletes_when_scaled(spec) else {}),
    }


def workloads(found: Inventory) -> list[Owned]:
    """An operator would start its own again."""
    roots = (each for each in found.objects if not each.parents and each.owner.is_yes)
    return [each for each in roots if each.resource.key[:2] in (*_SCALED, _SCHEDULED)]


def pods(found: Inventory, owners: list[Resource]) -> list[Resource]:
    below = found.below([each for each in owners if each.key[:2] in _SCALED])
    return [each.resource for each in below if each.resource.kind == "Pod"]


def unstoppable(found: Inventory) -> list[Resource]:
    """List what keeps pods running, or may start some, though all workloads are stopped."""
    stopped, listed = {each.resource.key for each in workloads(found)}, []
    for each in [each for each in found.objects if not each.parents and each.resource.key[:2] not in _SCALED]:
        resource = each.resource
        family = [each, *found.below([resource])]
        is_running = any(one.resource.kind == "Pod" and one.is_alive for one in family)
        may_start = any(one.resource.key not in stopped and one.resource.kind in _STARTING for one in family)
        listed += [resource] if is_running or may_start else []
    return listed


def suspended(app: Application, stopped: list[Resource]) -> Json:
    """Give its manifest with auto-sync off, and with a note of what these have. An earlier note stands."""
    note = _note(app) or {"automated": dig(app.spec, "syncPolicy", "automated"), "objects": {}}
    for each in stopped:
        spec = each.manifest["spec"]
        note["objects"].setdefault(_name(each), {field: spec.get(field, False) for field in stopping(each)})
    manifest = app.annotated({SUSPENDED: json.dumps(note, sort_keys=True)})
    (manifest["spec"].get("syncPolicy") or {}).pop("automated", None)
    return manifest


def resumed(manifest: Json) -> Json:
    app = Application(manifest)
    if not app.awaits_resume:
        return manifest
    found, automated = app.annotated({SUSPENDED: None}), _note(app).get("automated")
    if automated is not None:
        found["spec"]["syncPolicy"] = {"automated": automated, **(found["spec"].get("syncPolicy") or {})}
    return found


def still_suspended(app: Application, manifest: Json) -> Json:
    """Give a changed manifest of the resumed `app`, with its auto-sync put aside for the resume."""
    note = {**_note(app), "automated": dig(manifest, "spec", "syncPolicy", "automated")}
    return suspended(Application(Application(manifest).annotated({SUSPENDED: json.dumps(note)})), [])


def waking(app: Application, resource: Resource) -> Json:
    """Give the fields that it had. One that someone has started meanwhile stays as it is."""
    return {} if stopping(resource) else dict(_note(app).get("objects", {}).get(_name(resource), {}))


def as_running(app: Application, found: Inventory) -> Inventory:
    """A change is deployed only after the resume, and must be planned for that."""

    def woken(owned: Owned) -> Owned:
        manifest = owned.resource.manifest
        if not (fields := waking(app, owned.resource)):
            return owned
        resource = dataclasses.replace(owned.resource, manifest={**manifest, "spec": {**manifest["spec"], **fields}})
        return dataclasses.replace(owned, resource=resource)

    return dataclasses.replace(found, objects=[*map(woken, found.objects)]) if app.is_suspended else found


def patch(resource: Resource, fields: Json) -> list[Json]:
    operations = [{"op": "add", "path": f"/spec/{name}", "value": value} for name, value in fields.items()]
    return [{"op": "test", "path": "/metadata/uid", "value": resource.uid}, *operations]


def _note(app: Application) -> Json:
    try:
        return dict(json.loads(app.annotations.get(SUSPENDED, "{}")))
    except (ValueError, TypeError):
        what = f"the annotation {SUSPENDED} of {app.name} is not one of ours"
        raise LifecycleError("conflict", what, advice="Put back its last good text, or remove it.") from None


def _name(resource: Resource) -> str:
    return "/".join(resource.key[1:])
