"""What is being deleted is not taken over, since it would vanish from its new owner."""

from __future__ import annotations

from ..._model.evidence import Evidence, known
from ..._model.plan import Action, Hazard, Item, Plan
from .base import Check


def _judge(item: Item, plan: Plan) -> Evidence:
    is_doomed = item.action is Action.TAKE_OVER and item.resource.terminating
    return known(is_doomed, f"delete of {item.resource} still in progress")


CHECK = Check(Hazard.TERMINATING, "delete_in_progress", "Run again when it has ended.", _judge, is_optional=True)
