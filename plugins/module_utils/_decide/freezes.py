"""What a task that would deploy does about a closed sync window."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

from .._base.task import Task, dig
from .._base.waiting import Pending
from .._model.application import Application
from .._model.freeze import Freeze
from .._model.options import WaitOptions
from .._model.plan import Item
from .checks import frozen

NOTHING_WRITTEN = "Nothing of this change was written."


@dataclasses.dataclass(frozen=True)
class Verdict:
    # For the checks, which refuse it.
    items: Sequence[Item] = ()
    warning: str = ""
    # No sync may go ahead now.
    holds: bool = False
    overrides: bool = False


def before_change(new: Application, found: Freeze, waiting: WaitOptions, task: Task) -> Verdict:
    """Decide before the first write of what deploys. If the verdict holds, the task waits."""
    if not found.closed.is_yes:
        # An account may lack the right to read the project. An Application's own windows can be read.
        doubt = f"A sync window may keep {new.name} from deploying: {found.closed.detail}."
        return Verdict(warning="" if found.closed.is_no else doubt)
    if _may_override(found, waiting):
        return _overridden(new, found)
    if not waiting.wait:
        return Verdict(warning=_postponed(new, found))
    if task.previews:
        return Verdict(warning=f"The change cannot be deployed now, since {found}.")
    if waiting.if_frozen != "wait":
        return Verdict([frozen.item(new, found, waiting, NOTHING_WRITTEN)])
    return Verdict(warning=f"The task would wait, since {found}." if task.check_mode else "", holds=True)


def before_sync(app: Application, found: Freeze, waiting: WaitOptions) -> Verdict:
    """Decide for a change that is stored already."""
    if not found.closed.is_yes:
        return Verdict()
    if _may_override(found, waiting) and not holds_sync(app, found):
        return _overridden(app, found)
    if not waiting.wait:
        return Verdict(warning=_postponed(app, found), holds=True)
    state = "What is stored stays, and auto-sync deploys it afterwards."
    return Verdict([] if waiting.if_frozen == "wait" else [frozen.item(app, found, waiting, state)], holds=True)


def before_manual_step(app: Application, found: Freeze) -> Verdict:
    """A window may admit one."""
    if found.closed.is_yes and found.admits_manual_sync and not holds_sync(app, found):
        return _overridden(app, found)
    return Verdict([frozen.item(app, found, WaitOptions(if_frozen="override"), "")])


def is_blocked(app: Application) -> bool:
    """Argo CD also says this for a moment of a manual sync that the window admits. `holds_sync` is certain."""
    return app.syncing and "blocked by sync window" in app.last_sync.get("message", "")


def holds_sync(app: Application, found: Freeze) -> bool:
    """A window that closes over a running sync holds it, and it cannot even be terminated."""
    is_admitted = found.admits_manual_sync and not dig(app.last_sync, "operation", "initiatedBy", "automated")
    return found.closed.is_yes and is_blocked(app) and not is_admitted


def pending(found: Freeze) -> Pending:
    """A window whose end is not known may have none, so the stall timeout applies to it."""
    return Pending(f"waiting, since {found}", patient=bool(found.ends))


def _may_override(found: Freeze, waiting: WaitOptions) -> bool:
    return waiting.if_frozen == "override" and found.admits_manual_sync


def _overridden(app: Application, found: Freeze) -> Verdict:
    return Verdict(warning=f"{app.name} is deployed by a manual sync, although {found}.", overrides=True)


def _postponed(app: Application, found: Freeze) -> str:
    return f"{app.name} is not deployed now, since {found}. Auto-sync deploys what is stored after that."
