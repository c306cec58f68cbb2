"""A change freeze holds: what a task that would deploy does about a closed sync window."""

from __future__ import annotations

import dataclasses

from ..._argocd import windows
from ..._argocd.client import ArgoCD
from ..._argocd.handle import AppHandle
from ..._argocd.windows import Freeze
from ..._base.advice import Advice, remedy
from ..._base.errors import LifecycleError
from ..._base.task import Json, dig
from ..._base.waiting import Pending, Wait
from ..._decide.checks import check
from ..._engine.changes import NAMED_BY_TASK
from ..._model.application import Application
from ..._model.options import WaitOptions
from ..._model.plan import Action, Hazard, Item, Plan, Risk

IF_FROZEN: dict[str, Json] = {"if_frozen": {"type": "str", "choices": ["fail", "wait", "override"], "default": "fail"}}
DELIBERATE = WaitOptions(if_frozen="override")
NOTHING_WRITTEN = "Nothing of this change was written."


def obey(argocd: ArgoCD, new: Application, live: Application | None, waiting: WaitOptions) -> bool:
    """Call this before the first write of what deploys. After a wait it returns True: all must be read again."""
    task, found = argocd.task, windows.read(argocd, new.site, live)
    if not found.closed.is_yes:
        if not found.closed.is_no:
            # 1.0.0 did not need that right. Once there is an Application, its own windows can be read.
            task.warn(f"A sync window may keep {new.name} from deploying: {found.closed.detail}.")
        return False
    if overrides(found, waiting):
        task.warn(overridden(new, found))
    elif not waiting.wait:
        task.warn(postponed(new, found))
    elif task.previews:
        task.warn(f"The change cannot be deployed now, since {described(found)}.")
    elif waiting.if_frozen != "wait":
        refuse(new, found, waiting, NOTHING_WRITTEN)
    elif task.check_mode:
        task.warn(f"The task would wait, since {described(found)}.")
    else:
        _await_opening(argocd, new, live, waiting)
        return True
    return False


def obey_before_delete(argocd: ArgoCD, new: Application, live: Application | None, waiting: WaitOptions) -> bool:
    """For a re-create. To store its create for later would leave nothing running meanwhile."""
    return obey(argocd, new, live, dataclasses.replace(waiting, wait=True))


def obey_deliberately(handle: AppHandle) -> None:
    """For a task that is a manual step, which a window may admit."""
    app, found = handle.app, of(handle)
    if found.closed.is_yes and found.admits_manual_sync and not holds_sync(app, found):
        handle.argocd.task.warn(overridden(app, found))
    else:
        refuse(app, found, DELIBERATE, "")


def overrides(found: Freeze, waiting: WaitOptions) -> bool:
    return waiting.if_frozen == "override" and found.admits_manual_sync


def refuse(app: Application, found: Freeze, waiting: WaitOptions, state: str) -> None:
    """Raise if the window is closed. `state` says what has been done so far."""
    manual: Advice = "It admits no manual sync either." if waiting.if_frozen == "override" else ""
    if found.admits_manual_sync:
        manual = remedy("To deploy through it, set", if_frozen="override")
    advice = (state, "Run again when it allows a sync.", remedy("To wait for that, set", if_frozen="wait"), manual)
    risk = Risk(Hazard.FROZEN, found.closed.saying(f"{app.name} cannot be deployed now: {described(found)}"), advice)
    check(Plan([Item(app.as_resource(), Action.CREATE, NAMED_BY_TASK, (risk,) if found.closed.is_yes else ())]))


def of(handle: AppHandle) -> Freeze:
    return windows.read(handle.argocd, handle.app.site, handle.app)


def is_blocked(app: Application) -> bool:
    """Argo CD also says this for a moment of a manual sync that the window admits. `holds_sync` is certain."""
    return app.syncing and "blocked by sync window" in app.last_sync.get("message", "")


def holds_sync(app: Application, found: Freeze) -> bool:
    """A window that closes over a running sync holds it, and it cannot even be terminated."""
    is_admitted = found.admits_manual_sync and not dig(app.last_sync, "operation", "initiatedBy", "automated")
    return found.closed.is_yes and is_blocked(app) and not is_admitted


def holding_sync(handle: AppHandle) -> str:
    """Name the window that holds a running sync, and with it the cascade."""
    if not (is_blocked(handle.app) and holds_sync(handle.app, found := of(handle))):
        return ""
    return f"A sync is running, which the cascade must wait for. It cannot end, since {described(found)}"


def pending(found: Freeze) -> Pending:
    """A window whose end is not known may have none, so the stall timeout applies to it."""
    return Pending(f"waiting, since {described(found)}", patient=bool(found.ends))


def described(found: Freeze) -> str:
    return found.closed.detail + (f" until {found.ends:%Y-%m-%d %H:%M} UTC" if found.ends else "")


def overridden(app: Application, found: Freeze) -> str:
    return f"{app.name} is deployed by a manual sync, although {described(found)}."


def postponed(app: Application, found: Freeze) -> str:
    return f"{app.name} is not deployed now, since {described(found)}. Auto-sync deploys what is stored after that."


def _await_opening(argocd: ArgoCD, new: Application, live: Application | None, waiting: WaitOptions) -> None:
    def look() -> bool | Pending:
        found = windows.read(argocd, new.site, live)
        return not found.closed.is_yes or pending(found)

    try:
        Wait(argocd.task, new.name, f"the wait for the sync window of {new.name}", waiting.for_rollout).until(look)
    except LifecycleError as error:
        if error.reason != "stalled":
            raise
        refuse(new, windows.read(argocd, new.site, live), waiting, f"Its end is not known. {NOTHING_WRITTEN}")
