"""A change freeze holds."""

from __future__ import annotations

from ..._base.advice import Advice, remedy
from ..._model.application import Application
from ..._model.evidence import known
from ..._model.freeze import Freeze
from ..._model.options import WaitOptions
from ..._model.plan import NAMED_BY_TASK, Action, Hazard, Item, Risk
from .base import Check

CHECK = Check(Hazard.FROZEN, "sync_window", "Run again when the window allows a sync.")


def item(app: Application, freeze: Freeze, waiting: WaitOptions, state: str) -> Item:
    """`state` says what has been done so far."""
    manual: Advice = "It admits no manual sync either." if waiting.if_frozen == "override" else ""
    if freeze.admits_manual_sync:
        manual = remedy("To deploy through it, set", if_frozen="override")
    advice = (state, "Run again when it allows a sync.", remedy("To wait for that, set", if_frozen="wait"), manual)
    closed = known(freeze.closed.is_yes, f"{app.name} cannot be deployed now: {freeze}")
    return Item(app.as_resource(), Action.KEEP, NAMED_BY_TASK, (Risk(Hazard.FROZEN, closed, advice),))
