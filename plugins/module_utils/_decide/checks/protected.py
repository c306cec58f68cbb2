"""What has the mark of protection is neither deleted nor pruned."""

from __future__ import annotations

from ..._base.advice import by_delete
from ..._base.resources import Resource
from ..._model.application import APPLICATION
from ..._model.evidence import NO, Evidence, known
from ..._model.plan import PROTECTED, Hazard, Item, Plan
from .base import Check, unless_looked_at


def is_marked(resource: Resource) -> Evidence:
    return known(resource.annotations.get(PROTECTED) == "true", f"{resource} is protected")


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
