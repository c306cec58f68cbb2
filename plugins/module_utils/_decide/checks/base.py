"""What a check is."""

from __future__ import annotations

import dataclasses
from typing import Callable

from ..._base.advice import Advice
from ..._base.errors import Reason
from ..._model.evidence import NO, Cause, Evidence, unknown
from ..._model.plan import Hazard, Item, Plan, Risk


@dataclasses.dataclass(frozen=True)
class Check:
    hazard: Hazard
    reason: Reason
    advice: Advice | Callable[[list[Item]], Advice]
    # For an object that brings no evidence of this hazard: what the object itself shows, or that evidence is missing.
    judge: Callable[[Item, Plan], Evidence] = lambda item, plan: NO
    # Whether a task can accept the hazard. If not, nothing overrides the check.
    is_optional: bool = False
    # The list of the result in which a refusal names the objects.
    listed_as: str = "blockers"

    def risks(self, item: Item, plan: Plan) -> list[Risk]:
        """A hazard that is unknown counts as one that is there."""
        if self.is_optional and self.hazard in plan.consent.hazards:
            return []
        found = [risk for risk in item.risks if risk.hazard is self.hazard]
        return [risk for risk in found or [Risk(self.hazard, self.judge(item, plan))] if not risk.evidence.is_no]


def unless_looked_at(is_concerned: bool, question: str) -> Evidence:
    """So a planner that forgets to gather evidence gets a refusal, and not a pass."""
    return unknown(Cause.NOT_RECORDED, f"nothing shows {question}") if is_concerned else NO
