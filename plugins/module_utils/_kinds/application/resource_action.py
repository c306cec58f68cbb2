"""Runs one of Argo CD's actions, such as a restart, on objects of an Application, and waits for their health."""

from __future__ import annotations

import dataclasses
import functools
from typing import Optional

from ..._argocd.client import GoneError
from ..._argocd.handle import AppHandle
from ..._argocd.owned_objects import inventory, managed
from ..._argocd.progress import TreeReader
from ..._argocd.troubles import unhealthy
from ..._base.errors import InputError, LifecycleError
from ..._base.options import typed
from ..._base.resources import Resource, listed
from ..._base.task import Json, Task, dig
from ..._base.waiting import Pending
from ..._decide import losses
from ..._decide.readiness import rollout_progress
from ..._engine.executor import Flow
from ..._model.difference import compared
from ..._model.evidence import YES
from ..._model.options import WaitOptions
from ..._model.plan import Action, Item, Plan, shown
from ..._model.steps import Change
from . import chosen, manual
from .manual import Beginning, Work


@dataclasses.dataclass(frozen=True)
class Options:
    action: str
    resources: list[Json]
    parameters: Json
    waiting: WaitOptions


def asked(task: Task) -> Work:
    options = typed(Options, task.params, waiting=typed(WaitOptions, task.params))
    return lambda subject, begin: _run(subject.handle, options, begin)


def _run(handle: AppHandle, options: Options, begin: Beginning) -> Flow[Json]:
    task, app, found = handle.argocd.task, handle.app, inventory(handle)
    if not found.seen.is_yes:
        raise LifecycleError("unreachable", f"Argo CD does not show the objects of {app.name}", quote=found.seen.detail)
    owners = {each.resource: each.owner for each in found.objects}
    objects = chosen.among([*owners], options.resources, app.name)
    due = [each for each in objects if _is_enabled(handle, each, options)]
    items, outdated = [Item(each, Action.OVERWRITE, owners[each]) for each in due], dict[str, Optional[str]]()

    items += [Item(claim, Action.DELETE, YES) for each in due for claim in _scaled_away(each, options)]

    def act(resource: Resource) -> None:
        before = _version(handle, resource)
        handle.run_action(resource, options.action, {name: str(value) for name, value in options.parameters.items()})
        outdated[resource.uid] = before if _version(handle, resource) != before else None

    changes = [Change(str(each), {}, {"action": options.action}, functools.partial(act, each)) for each in due]
    if options.action == "scale" and (app.automation or {}).get("selfHeal"):
        _require_free_replicas(handle, due, str(options.parameters.get("replicas")))
    if due:
        yield Plan([*items, *manual.at_window(handle)])
        yield Plan(steps=[*begin(), *changes])
    if options.waiting.wait and not task.check_mode:
        _await_health(handle, options, objects, outdated)
    return {**compared(task, changes), "uid": app.uid, "resources": listed(due), "plan": shown(items)}


def _is_enabled(handle: AppHandle, resource: Resource, options: Options) -> bool:
    """Argo CD disables an action that has nothing to do, such as `resume` for what runs."""
    actions = {each["name"]: each for each in handle.actions(resource)}
    if not (action := actions.get(options.action)):
        advice = f"It has: {', '.join(sorted(actions)) or 'none'}."
        raise InputError(f"{resource} has no action {options.action}", advice=advice)
    if options.parameters.keys() != (names := {each["name"] for each in action.get("params") or []}):
        advice = f"It takes exactly these: {', '.join(sorted(names)) or 'none'}."
        raise InputError(f"parameters does not fit the action {options.action}", advice=advice)
    return not action.get("disabled")


def _require_free_replicas(handle: AppHandle, due: list[Resource], replicas: str) -> None:
    keys = {each.key for each in due}
    for each in [each for each in managed(handle) if each.key in keys and each.target and replicas.isdecimal()]:
        wanted = each.target and dig(each.target.manifest, "spec", "replicas")
        if wanted not in (None, int(replicas)) and not _ignores_replicas(handle, Resource(*each.key)):
            what = f"the source of {handle.app.name} sets the replicas of {each.live}, so self-heal would undo this"
            raise LifecycleError("conflict", what, advice="Nothing was changed. Change the replicas in the source.")


def _ignores_replicas(handle: AppHandle, resource: Resource) -> bool:
    """The rules of the Application count, and those of Argo CD's own settings."""
    overrides = handle.argocd.settings.get("resourceOverrides") or {}
    rules = [dig(overrides, each, "ignoreDifferences") for each in ("*/*", f"{resource.group}/{resource.kind}")]
    for rule in handle.app.spec.get("ignoreDifferences") or []:
        if rule.get("kind") in ("*", resource.kind) and rule.get("name") in (None, "", resource.name):
            rules += [rule.get("jsonPointers"), rule.get("jqPathExpressions")]
    return "replicas" in str(rules)


def _scaled_away(resource: Resource, options: Options) -> list[Resource]:
    replicas = str(options.parameters.get("replicas"))
    if (options.action, resource.kind) != ("scale", "StatefulSet") or not replicas.isdecimal():
        return []
    return losses.scaled_away(resource, {**resource.manifest.get("spec", {}), "replicas": int(replicas)})


def _version(handle: AppHandle, resource: Resource) -> str | None:
    live = handle.read_resource(resource)
    if not live or live.uid != resource.uid:
        raise LifecycleError("conflict", f"{resource} has been deleted meanwhile", advice="Run again.")
    return live.metadata.get("resourceVersion")


def _await_health(
    handle: AppHandle, options: Options, objects: list[Resource], outdated: dict[str, str | None]
) -> None:
    """The tree shows the health from before the action, until it has another version of the object."""
    app, stall_timeout, uids = handle.app, options.waiting.for_rollout, {each.uid for each in objects}
    tree = TreeReader(handle, stall_timeout)

    def look() -> bool | Pending:
        handle.nudge(1 if outdated else 5)
        if handle.require().terminating:
            raise GoneError(app.name)
        nodes = [node for node in handle.view("resource-tree").get("nodes") or [] if node.get("uid") in uids]
        if not nodes or any(outdated.get(node["uid"]) == node["resourceVersion"] for node in nodes):
            return Pending("waiting for Argo CD to see the change", soon=True)
        outdated.clear()
        if options.action == "restart" and any(dig(node, "health", "status") == "Suspended" for node in nodes):
            handle.argocd.task.warn(f"An object of {app.name} is suspended, and restarts only once it is resumed.")
        is_well = all(dig(node, "health", "status") in (None, "Healthy", "Suspended") for node in nodes)
        return is_well or rollout_progress(handle.app, tree.nodes_if_due())

    goal = f"the action {options.action} in {app.name}"
    with handle.watching(goal, stall_timeout, lambda: unhealthy(handle)) as wait:
        wait.until(look)
