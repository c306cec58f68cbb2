"""Deletes many plain Applications. All are planned and checked before the first goes."""

from __future__ import annotations

import dataclasses
import graphlib
from concurrent.futures import ThreadPoolExecutor

from ..._argocd import applications, hazards
from ..._argocd.client import ArgoCD
from ..._argocd.handle import AppHandle
from ..._base.adapter import failure
from ..._base.advice import remedy
from ..._base.clock import parse_time
from ..._base.errors import InputError, LifecycleError
from ..._base.options import duration, object_name, typed
from ..._base.resources import named
from ..._base.task import Json, Task
from ..._decide import needs
from ..._decide.comparison import difference
from ..._engine.batch import Batch
from ..._engine.executor import execute
from ..._model.application import LEDGER, Application
from ..._model.difference import compared
from ..._model.options import DeleteOptions
from ..._model.plan import Hazard, Item, Plan
from ..._model.steps import Cascade
from .delete.cascade import ApplicationDelete

PLANS_AT_ONCE, CASCADES_AT_ONCE = 8, 64


@dataclasses.dataclass(frozen=True)
class Options:
    at_most: int
    selector: str | None = None
    names: list[str] | None = None
    older_than: str | None = None
    project: str | None = None
    app_namespace: str | None = None


def converge(task: Task) -> Json:
    options, deleting = typed(Options, task.params), typed(DeleteOptions, task.params)
    deleting.refuse_contradictions()
    argocd = ArgoCD(task)
    apps = _chosen(argocd, options)
    with ThreadPoolExecutor(PLANS_AT_ONCE) as pool:
        planned = [*pool.map(lambda app: ApplicationDelete(AppHandle(argocd, app), deleting), apps)]
    # One that goes in another's cascade is proved with that.
    below = {level.app.uid for each in planned for level in each.levels[1:]}
    members = {argocd.tracking.name_of(each.handle.app): each for each in planned if each.handle.app.uid not in below}
    plans = {
        name: Plan(_items(argocd, each, [*members.values()]), consent=deleting.consent)
        for name, each in members.items()
    }
    execute(task, Plan([item for each in plans.values() for item in each.items], consent=deleting.consent))

    def delete(name: str) -> Json:
        deletion = members[name]
        try:
            outcome = execute(task, plans[name].but(steps=[Cascade(name, deletion.run)])) or deletion.predict()
            outcome = outcome.accepted(name, force=deleting.force) if deleting.wait else outcome
        except LifecycleError as error:
            return {"changed": deletion.has_written, **error.details, **failure(task, error, task.reader)}
        task.warn(*outcome.warnings(name) if outcome.finished else ())
        return {"changed": True, **outcome.result(), "msg": outcome.summary(name, check_mode=task.check_mode)}

    batch = Batch(task, "name", _order(task, members), CASCADES_AT_ONCE)
    with argocd.events.shared():
        results = batch.run(delete)
    lists = {
        name: [one for each in results for one in each.get(name, [])] for name in ("deleted", "retained", "leftovers")
    }
    changes = compared(task, [difference(app.name, app, None) for app in apps])
    return batch.require_success(results, "Applications", {**changes, **lists, "applications": results})


def _chosen(argocd: ArgoCD, options: Options) -> list[Application]:
    if not ((options.selector or "").replace(",", "").strip() or options.names):
        raise InputError("nothing is chosen", advice="Give names, or a label selector such as purpose=preview.")
    born_by = argocd.now() - duration(options.older_than, "older_than") if options.older_than is not None else None
    if options.names:
        names = [object_name(each, "names") for each in dict.fromkeys(options.names)]
        found = [applications.find_in_project(argocd, each, options.app_namespace, options.project) for each in names]
    else:
        query: Json = {"selector": options.selector, "projects": options.project, "appNamespace": options.app_namespace}
        found = [*applications.listing(argocd, **query)]
    apps = [app for app in found if app and not app.is_temporary]
    apps = [app for app in apps if born_by is None or parse_time(app.metadata["creationTimestamp"]) <= born_by]
    if len(apps) > options.at_most:
        what = f"{len(apps)} Applications match, and at_most is {options.at_most}"
        what += f": {named([*map(Application.as_resource, apps)])}"
        advice = ("Nothing was deleted.", remedy("If all are to go, set", at_most=len(apps)))
        raise LifecycleError("protected", what, advice=advice)
    if recorded := [app.name for app in apps if LEDGER in app.annotations]:
        other = "Nothing was deleted. Delete them with tower_fleet, or with argocd_application and its ledger."
        raise LifecycleError("not_owned", f"these belong to a ledger: {', '.join(recorded)}", advice=other)
    for app in apps:
        argocd.hide_secrets_of(app)
    return apps


def _items(argocd: ArgoCD, deletion: ApplicationDelete, members: list[ApplicationDelete]) -> list[Item]:
    """A Namespace is not shared with one that goes too, and leaves nothing in it."""

    def again(item: Item) -> Item:
        levels = [level for each in members for level in each.levels]
        going_too = [
            level.app for level in levels if all(each.namespace != item.resource.name for each in level.retained)
        ]
        planned = [
            (deletion.handle.app, [dataclasses.replace(item, risks=())]),
            *((app, list[Item]()) for app in going_too),
        ]
        shared = [
            risk for risk in hazards.of_removals(argocd, planned)[0].risks if risk.hazard is Hazard.SHARED_NAMESPACE
        ]
        others = [risk for risk in item.risks if risk.hazard is not Hazard.SHARED_NAMESPACE]
        return dataclasses.replace(item, risks=(*others, *shared))

    return [
        again(item) if item.goes and item.resource.key[:2] == ("", "Namespace") else item for item in deletion.items
    ]


def _order(task: Task, members: dict[str, ApplicationDelete]) -> dict[str, set[str]]:
    objects = {name: [fate.resource for level in each.levels for fate in level.fates] for name, each in members.items()}
    before: dict[str, set[str]] = {name: set() for name in members}
    for name, users in before.items():
        for user in [each for each in members if each != name and needs.needs(objects[each], objects[name])]:
            try:
                graphlib.TopologicalSorter({**before, name: {*users, user}}).prepare()
                users.add(user)
            except graphlib.CycleError:
                task.warn(f"{name} and {user} need each other, so {name} goes first.")
    return before
