"""Only what is proved ours is changed, taken over or removed."""

from __future__ import annotations

from ..._base.resources import named
from ..._model.evidence import Evidence, known
from ..._model.plan import Hazard, Item, Plan
from .base import Check


def _judge(item: Item, plan: Plan) -> Evidence:
    what = f"this task would {item.action.value.replace('_', ' ')} what is not its own"
    is_foreign = item.action.is_destructive and not item.owner.is_yes
    return known(is_foreign, f"{what}: {named([item.resource.because(item.owner.detail)], explained=True)}")


_ADVICE = "Nothing of it was touched. Use other names. A plain Application is renamed with renamed_from."
CHECK = Check(Hazard.NOT_OWNED, "not_owned", _ADVICE, _judge)
