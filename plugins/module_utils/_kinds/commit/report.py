"""Shows the impact of a commit: as the changes of objects, as a plan, and in Markdown."""

from __future__ import annotations

from ..._argocd import prune
from ..._argocd.client import ArgoCD
from ..._argocd.handle import AppHandle
from ..._base.masking import without
from ..._base.resources import Key, Resource
from ..._base.task import Json, Task
from ..._decide import markdown, previews
from ..._decide.checking import refusals
from ..._model.application import APPLICATION, Application
from ..._model.plan import Action, Plan, resources_in, shown
from .impact import Impact


def of(argocd: ArgoCD, impact: Impact) -> Json:
    task = argocd.task
    _hide_secret_values(argocd, impact)
    found = without(task.secrets, _changes(task, impact))
    task.warn(*(f"It is not known what becomes of {Resource(*key)}: {why}" for key, why in impact.doubts.items()))
    return {**found, "plan": shown(impact.plan.items), "markdown": markdown.of(found)}


def _hide_secret_values(argocd: ArgoCD, impact: Impact) -> None:
    visits = [visit for visit in impact.visits if visit.call.key[:2] == APPLICATION and visit.acts]
    going = [level.app for _, deletion in impact.deletions for level in deletion.levels]
    going += [app for visit in visits for app in prune.children_that_go(argocd, visit.app, visit.items)]
    changing = [Application(each) for visit in visits for each in (visit.call.live, visit.call.new) if each]
    argocd.task.secrets |= impact.reach.secret_values(going + changing)
    for app in {app.uid: app for app in going if not impact.reach.has_all_sources(app)}.values():
        AppHandle(argocd, app).hide_secret_values()


def _changes(task: Task, impact: Impact) -> Json:
    changes, alerts, actions = list[Json](), list[str](), dict[Key, str]()
    parts = [(visit, visit.call.key, visit.items, visit.rendered) for visit in impact.visits]
    parts += [(visit, each.handle.app.key, each.items, []) for visit, each in impact.deletions]
    plan = impact.plan
    for visit, key, items, rendered in parts:
        found = previews.of(task, Plan(items, consent=plan.consent), rendered)
        later = "" if visit.is_deployed else "at its next sync, since there is no auto-sync"
        changes += [{**each, "application": key[3], "note": each["note"] or later} for each in found["changes"]]
        alerts += found["alerts"] if visit.is_deployed else []
        actions.update({key: "update" if visit.call.live else "create"} if found["changes"] else {})
    alerts += [f"The change is refused, since {each.what}." for each in refusals(plan)]
    for key, why in impact.doubts.items():
        changes.append({**previews.entry(Resource(*key), "unknown", "", why), "application": key[3]})
        actions[key] = "unknown"
    actions.update(
        {each.key: "delete" for _, one in impact.deletions for each in resources_in(one.items, Action.DELETE)}
    )
    listed = [
        {"name": key[3], "app_namespace": key[2], "action": actions[key]} for key in actions if key[:2] == APPLICATION
    ]
    return {"changes": changes, "alerts": [*dict.fromkeys(alerts)], "applications": listed}
