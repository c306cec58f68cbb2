"""A rollback never takes a volume, since nothing could bring that back."""

from __future__ import annotations

from ..._model.evidence import Evidence, known
from ..._model.plan import Hazard, Item, Plan, is_volume_or_namespace
from .base import Check


def _judge(item: Item, plan: Plan) -> Evidence:
    takes_data = plan.is_rollback and item.goes and is_volume_or_namespace(item.resource)
    return known(takes_data, f"the rollback may take {item.resource}")


CHECK = Check(Hazard.ROLLBACK_TAKES_DATA, "protected", "Turn the prune of its auto-sync off first.", _judge)
