"""What precedes the landing of a commit: the wait for its turn, its checks, and the marks on what must stay."""

from __future__ import annotations

from ..._argocd import self_heal
from ..._argocd.client import ArgoCD
from ..._argocd.handle import AppHandle
from ..._argocd.owned_objects import holdings, may_have_data
from ..._base.errors import InputError
from ..._base.resources import Key, Resource, named
from ..._base.task import Task
from ..._base.waiting import Diagnosis, Pending, Wait
from ..._decide.checking import refusals
from ..._engine.executor import execute
from ..._model.application import APPLICATION, Application
from ..._model.claims import is_numbered
from ..._model.objects import Effects, Holdings, Outliving
from ..._model.operation_options import OperationOptions
from ..._model.options import WaitOptions
from ..._model.plan import Action, volumes_in
from ..application.delete import marks
from .impact import Impact, list_all
from .target import Target


def planned(target: Target, options: OperationOptions, head: str, candidate: str) -> Impact:
    """Plan again and again while the task waits for a delete or a window."""
    task, dying, blockers = target.task, list[Resource](), list[Resource]()

    def look() -> Impact | Pending:
        found = target.impact(head, candidate, options, list_all(target.argocd))
        found.look_at_windows()
        dying[:] = [each for visit in found.visits if visit.is_deployed for each in visit.dying]
        if dying and options.waiting.awaits_delete and not task.previews:
            blockers[:] = [
                Resource.from_entry(each)
                for error in refusals(found.plan)
                for each in error.details.get("blockers", [])
            ]
            return Pending(f"waiting for the delete of {named(dying)}", {"objects": -len(blockers)})
        if found.holds:
            return Pending("waiting for a sync window", patient=True)
        found.look_for_earlier_claims()
        return found

    goal, stall_timeout = "the wait for an earlier delete", options.waiting.for_delete
    return Wait(task, target.branch, goal, stall_timeout, diagnose=lambda: Diagnosis(blockers)).until(look)


def require_safe(task: Task, found: Impact, waiting: WaitOptions) -> None:
    found.require_rendering()
    execute(task, found.plan)
    going = volumes_in(item.resource for item in found.plan.items if item.goes)
    if going and waiting.rolls_back:
        what = f"on_failure: rollback could not bring back {named(going)}"
        raise InputError(what, advice="Nothing was changed. Delete volumes in a commit of their own.")


def data_of(argocd: ArgoCD, found: Impact) -> dict[Key, tuple[Holdings, Effects]]:
    awaited = {each.key for each in found.due.deploying if each.key[:2] == APPLICATION}
    return {
        app.key: (
            holdings(AppHandle(argocd, app)).without({each.key for each in found.handed_over.get(app.key, [])}),
            Effects(visit.items, passwords=visit.passwords),
        )
        for visit in found.visits
        if visit.call.key in awaited
        and visit.call.live
        and (may_have_data(AppHandle(argocd, app := Application(visit.call.live))) or visit.leaving)
    }


def mark(argocd: ArgoCD, found: Impact, *, is_reviewed: bool) -> None:
    """An owner may look the moment that the commit lands."""
    for visit in [visit for visit in found.visits + found.interim if visit.is_deployed and visit.call.live]:
        stranded = [
            item.resource
            for item in visit.items
            if item.action is Action.KEEP and is_numbered(item.resource) and item.resource.manifest
        ]
        handle = AppHandle(argocd, Application(visit.call.live or {}))
        self_heal.clear_count(handle, visit.app)
        marks.retain(handle, Outliving(handle.app, [*dict.fromkeys(visit.kept + stranded)], visit.unmounted))
    for visit, deletion in found.deletions:
        for level in deletion.levels if visit.is_deployed else ():
            marks.hand_over(
                deletion.handle.of(level.app),
                found.handed_over.get(level.app.key, []) if level.app.cascades else [],
            )
        if visit.is_deployed:
            # A merge may never come, so for a review nothing is marked to be taken.
            (deletion.keep if is_reviewed else deletion.prepare)()
