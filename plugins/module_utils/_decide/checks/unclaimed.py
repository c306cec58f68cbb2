"""What is there already, and nobody has marked, is taken over only with adopt."""

from __future__ import annotations

from ..._base.advice import remedy
from ..._model.evidence import Evidence
from ..._model.plan import Action, Hazard, Item, Plan
from .base import Check, unless_looked_at

_ABOUT_ITS_PAST = {Hazard.OTHER_TENANTS_DATA, Hazard.EARLIER_DATA, Hazard.LEFTOVERS}


def _judge(item: Item, plan: Plan) -> Evidence:
    is_explained = item.is_named or any(risk.hazard in _ABOUT_ITS_PAST for risk in item.risks)
    is_concerned = item.action is Action.TAKE_OVER and item.owner.is_yes and not is_explained
    return unless_looked_at(is_concerned, f"whose {item.resource} is")


_ADVICE = ("Use another name.", remedy("If it belongs to this instance, set", adopt=True))
CHECK = Check(Hazard.UNCLAIMED, "not_owned", _ADVICE, _judge, is_optional=True)
