"""The option `preview`: what a spec would create, change and delete in the cluster."""

from __future__ import annotations

import collections
import copy
import dataclasses
import difflib
from typing import Callable

from ..._argocd import preview
from ..._argocd.client import ArgoCD
from ..._argocd.handle import AppHandle
from ..._argocd.owned_objects import Managed
from ..._argocd.tracking import INSTALLATION_ID, TRACKING_ID, Tracking
from ..._base.errors import LifecycleError
from ..._base.fence import no_lock
from ..._base.masking import masked, without, without_assignments
from ..._base.resources import Resource
from ..._base.task import Json, Task
from ..._base.yaml_text import dump, same
from ..._decide import immutable
from ..._decide.checks import Consent, check
from ..._model.application import Application
from ..._model.plan import Action, Item, Plan, volumes_in

PREVIEW: dict[str, Json] = {"preview": {"type": "bool", "default": False}}
MOST_DIFF_LINES = 400
_SERVERS_OWN = ("uid", "resourceVersion", "generation", "creationTimestamp", "managedFields")
_MARKS = (TRACKING_ID, INSTALLATION_ID, "kubectl.kubernetes.io/last-applied-configuration")
# Plans what a rendering would take over and prune.
Planner = Callable[[list[Managed]], list[Item]]


@dataclasses.dataclass(frozen=True)
class Options:
    preview: bool = False


def previewed(task: Task, options: Options, run: Callable[[], Json]) -> Json:
    """A preview is check mode that may also have temporary Applications."""
    if not options.preview:
        return run()
    task.check_mode = task.previews = True
    try:
        result = run()
    except LifecycleError as error:
        error.details["changed"] = False
        raise
    for each in result.get("instances", [result]):
        _complete(each)
    if "instances" in result:
        result.update(_of_fleet(task, result["instances"]))
    task.warn(*result["alerts"])
    diff = [
        {"prepared": each["diff"]}
        for one in result.get("instances", [result])
        for each in one["changes"]
        if each["diff"]
    ]
    return {**result, "changed": False, "diff": [*result.get("diff", []), *diff]}


def foresee(argocd: ArgoCD, app: Application, spec: Json, planner: Planner, consent: Consent) -> Json:
    """`app` is the live Application, or for a create the new one. Return `changes` and `alerts`."""
    with preview.previewing(argocd, app, spec.get("project") or app.project, no_lock, spec, required=True) as trial:
        rendered = trial.render(spec) if trial else []
    items, tracking = planner(rendered), Tracking(argocd)
    changes, alerts = [], []
    for each in [each for each in rendered if each.target]:
        before, after = (_comparable(state, tracking) for state in (each.normal, each.predicted))
        if not same(before, after):
            changes.append(_change(argocd.task, Resource(*each.key), before, after))
            fields = immutable.changed(each.key[1], before, after) if before and after else []
            alerts += [f"Kubernetes refuses to change {', '.join(fields)} of {Resource(*each.key)}."] if fields else []
    for item in items:
        resource = item.resource
        if item.action in (Action.PRUNE, Action.KEEP):
            stays = f"it leaves the source, but stays: {resource.why}" if item.action is Action.KEEP else ""
            changes.append(
                _change(argocd.task, resource, _comparable(resource.manifest or None, tracking), None, "delete", stays)
            )
        if volumes_in([resource]) and item.action in (Action.PRUNE, Action.DELETE, Action.KEEP):
            fate = (
                "leaves the source. It stays on the cluster, unused"
                if item.action is Action.KEEP
                else "is deleted, with its data"
            )
            alerts.append(f"The volume {resource} {fate}.")
        try:
            check(Plan([item]), consent)
        except LifecycleError as refusal:
            alerts.append(f"The change is refused, since {refusal.what}.")
    return {"changes": changes, "alerts": list(dict.fromkeys(alerts))}


def leaving(handle: AppHandle, rendered: list[Managed]) -> list[Resource]:
    """List what the live Application has, and a rendering lacks."""
    staying = {each.key for each in rendered if each.target}
    return [each for each in handle.app.prunable + handle.app.extra if each.key not in staying]


def as_markdown(found: Json) -> str:
    parts = [f"**{alert}**" for alert in found["alerts"]]
    for each in found["changes"]:
        # No line of an indented block can end it.
        block = "".join(f"    {line}\n" for line in each["diff"].splitlines())
        parts.append(f"{each['action']} `{Resource.from_entry(each)}` {each['note']}".rstrip() + f"\n\n{block}")
    return "\n\n".join(parts) or "Nothing changes in the cluster."


def _complete(result: Json) -> None:
    """A delete needs no rendering: its plan says what goes."""
    going = [Resource.from_entry(each) for each in result.get("deleted", [])] if "changes" not in result else []
    result.setdefault("changes", [_entry(each, "delete", "", "") for each in going])
    result.setdefault("alerts", [f"The volume {each} is deleted, with its data." for each in volumes_in(going)])
    result.update(would_change=bool(result["changed"] or result["changes"]), changed=False)


def _of_fleet(task: Task, results: list[Json]) -> Json:
    counts = collections.Counter(each["action"] for one in results for each in one["changes"])
    for each in [] if task.diff_mode else [each for one in results for each in one["changes"]]:
        each["diff"] = ""
    changing = [each["code"] for each in results if each["would_change"]]
    return {
        "would_change": bool(changing),
        "summary": {"instances": changing, **{action: counts[action] for action in ("create", "update", "delete")}},
        "alerts": [f"{each['code']}: {alert}" for each in results for alert in each["alerts"]],
    }


def _comparable(manifest: Json | None, tracking: Tracking) -> Json | None:
    """Leave out what the servers write, and the marks, which name the temporary Application."""
    if not manifest:
        return None
    found = copy.deepcopy({key: value for key, value in manifest.items() if key != "status"})
    metadata = {key: value for key, value in found["metadata"].items() if key not in _SERVERS_OWN}
    for part, marks in (("annotations", _MARKS), ("labels", [tracking.label] if tracking.by_label else [])):
        metadata[part] = {key: value for key, value in (metadata.get(part) or {}).items() if key not in marks}
    return {**found, "metadata": {key: value for key, value in metadata.items() if value}}


def _change(
    task: Task, resource: Resource, before: Json | None, after: Json | None, action: str = "", note: str = ""
) -> Json:
    def lines(data: Json | None, earlier: Json | None = None) -> list[str]:
        shown = without_assignments(without(task.secrets, masked(data, earlier)))
        return dump(shown, sort_keys=True).splitlines(True) if data else []

    diff = [*difflib.unified_diff(lines(before), lines(after, before), f"{resource} (now)", f"{resource} (then)")]
    text = "".join(diff[:MOST_DIFF_LINES]) + (
        f"[{len(diff) - MOST_DIFF_LINES} more lines]\n" if len(diff) > MOST_DIFF_LINES else ""
    )
    return _entry(resource, action or ("update" if before else "create"), text, note)


def _entry(resource: Resource, action: str, diff: str, note: str) -> Json:
    return {
        **dict(zip(("group", "kind", "namespace", "name"), resource.key)),
        "action": action,
        "diff": diff,
        "note": note,
    }
