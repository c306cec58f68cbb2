"""What has the mark of protection is neither deleted nor pruned."""

from __future__ import annotations

from ..._base.advice import by_delete
from ..._base.resources import Resource
from ..._model.application import APPLICATION
from ..._model.evidence import NO, YES, Evidence, known
from ..._model.plan import PROTECTED, Action, Hazard, Item, Plan, Risk
from .base import Check, unless_looked_at


def is_marked(resource: Resource) -> Evidence:
    return known(resource.annotations.get(PROTECTED) == "true", f"{resource} is protected")


def in_doubt(resource: Resource, doubt: Evidence) -> Item:
    """For a protected one whose fate cannot be told."""
    risk = Risk(
        Hazard.PROTECTED, doubt.leading_with(f"nothing shows that the protected {resource} outlives this change")
    )
    return Item(resource, Action.KEEP, YES, (risk,))


def _judge(item: Item, plan: Plan) -> Evidence:
    resource = item.resource
    if resource.key[:2] == APPLICATION and not resource.manifest:
        return unless_looked_at(item.is_yet_to_go, f"whether {resource} is protected")
    return is_marked(resource) if item.is_yet_to_go else NO


_ADVICE = (
    f"To lift that, set its annotation {PROTECTED} to false.",
    by_delete("To override that, delete with", protected=False),
)
CHECK = Check(Hazard.PROTECTED, "protected", _ADVICE, _judge, is_optional=True)
