"""Shows what a plan would create, change and delete in the cluster."""

from __future__ import annotations

import difflib

from .._base.masked_data import masked
from .._base.masking import without, without_assignments
from .._base.resources import Resource
from .._base.task import Json, Task
from .._base.yaml_text import dump, same
from .._model.objects import Managed
from .._model.plan import Action, Plan, volumes_in
from .._model.tracking import INSTALLATION_ID, TRACKING_ID
from . import immutable
from .checking import refusals

MOST_DIFF_LINES = 400
_WITHHELD = "its diff could show a password of the chart's values, and masking that needs the right repositories, get"
_SERVERS_OWN = ("uid", "resourceVersion", "generation", "creationTimestamp", "managedFields")
_MARKS = (TRACKING_ID, INSTALLATION_ID, "kubectl.kubernetes.io/last-applied-configuration")


def of(task: Task, plan: Plan, rendered: list[Managed]) -> Json:
    """Give `changes` and `alerts`. What the run would be refused with is an alert."""
    changes, alerts = [], []
    for each in rendered:
        resource, (before, after) = Resource(*each.key), map(_comparable, (each.normal, each.predicted))
        if differs(each):
            changes.append(_change(task, resource, before, after))
            fields = immutable.changed(resource.kind, before, after) if before and after else []
            alerts += [f"Kubernetes refuses to change {', '.join(fields)} of {resource}."] if fields else []
    for item in plan.items:
        resource, stays = item.resource, item.action is Action.KEEP and bool(item.resource.why)
        if item.goes:
            changes.append(_change(task, resource, _comparable(resource.manifest or None), None, "delete"))
        elif stays:
            changes.append(entry(resource, "keep", "", f"it leaves the source, but stays: {resource.why}"))
        if volumes_in([resource]) and (item.goes or stays):
            fate = "leaves the source. It stays on the cluster, unused" if stays else "is deleted, with its data"
            alerts.append(f"The volume {resource} {fate}.")
    alerts += [f"The change is refused, since {refusal.what}." for refusal in refusals(plan)]
    return {"changes": changes, "alerts": list(dict.fromkeys(alerts))}


def differs(rendered: Managed) -> bool:
    return not same(_comparable(rendered.normal), _comparable(rendered.predicted))


def _comparable(manifest: Json | None) -> Json | None:
    """Leave out what the servers write, and the tracking marks."""
    if not manifest:
        return None
    found = {key: value for key, value in manifest.items() if key != "status"}
    metadata = {key: value for key, value in found["metadata"].items() if key not in _SERVERS_OWN}
    annotations = metadata.get("annotations") or {}
    metadata["annotations"] = {key: value for key, value in annotations.items() if key not in _MARKS}
    return {**found, "metadata": {key: value for key, value in metadata.items() if value}}


def _change(task: Task, resource: Resource, before: Json | None, after: Json | None, action: str = "") -> Json:
    def lines(data: Json | None, earlier: Json | None = None) -> list[str]:
        shown = without_assignments(without(task.secrets, masked(data, earlier)))
        return dump(shown, sort_keys=True).splitlines(True) if data else []

    action = action or ("update" if before else "create")
    if resource.key in task.withheld:
        return entry(resource, action, "", _WITHHELD)
    diff = [*difflib.unified_diff(lines(before), lines(after, before), f"{resource} (now)", f"{resource} (then)")]
    text = "".join(diff[:MOST_DIFF_LINES]) + (
        f"[{len(diff) - MOST_DIFF_LINES} more lines]\n" if len(diff) > MOST_DIFF_LINES else ""
    )
    return entry(resource, action, text, "")


def entry(resource: Resource, action: str, diff: str, note: str) -> Json:
    return {
        **dict(zip(("group", "kind", "namespace", "name"), resource.key)),
        "action": action,
        "diff": diff,
        "note": note,
    }
