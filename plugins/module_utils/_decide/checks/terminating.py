"""What is being deleted is not taken over, since it would vanish from its new owner."""

from __future__ import annotations

from ..._base.advice import ANYONE
from ..._base.resources import Resource, listed
from ..._base.waiting import Diagnosis
from ..._model.evidence import NO, YES, Evidence, known, yes
from ..._model.plan import Action, Hazard, Item, Plan, Risk
from ..gate import WAIT_ADVICE
from .base import Check


def _judge(item: Item, plan: Plan) -> Evidence:
    is_doomed = item.action is Action.TAKE_OVER and item.resource.terminating
    return known(is_doomed, f"delete of {item.resource} still in progress")


CHECK = Check(Hazard.TERMINATING, "delete_in_progress", "Run again when it has ended.", _judge)


def awaited(item: Item) -> Item:
    """For an object of the Application itself, whose delete the gate will outwait."""
    return item.at_risk([Risk(Hazard.TERMINATING, NO)])


def brought_back(resource: Resource, found: Diagnosis) -> Item:
    """`found` says what holds its delete."""
    what = f"this change would bring back {resource}, whose delete is still in progress. {found.told(ANYONE)}".rstrip(
        ". "
    )
    risk = Risk(Hazard.TERMINATING, yes(what), WAIT_ADVICE, {"blockers": listed(found.blockers or [resource])})
    return Item(resource, Action.KEEP, YES, (risk,))
