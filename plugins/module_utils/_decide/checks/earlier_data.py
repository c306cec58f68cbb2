"""A new tenant inherits nothing of an earlier one's."""

from __future__ import annotations

from ..._base.advice import remedy
from ..._base.resources import Resource, listed, named
from ..._model.evidence import YES, Evidence
from ..._model.operation_options import DATA_ADVICE
from ..._model.plan import Action, Hazard, Item, Risk
from .base import Check

_ADVICE = (remedy("If they are this tenant's, set", reuse_data=True), "For a new tenant, remove them from the cluster.")
CHECK = Check(Hazard.EARLIER_DATA, "leftovers_present", _ADVICE, is_optional=True, listed_as="leftovers")


def on_record(code: str, data: list[Resource], leftovers: list[Resource], is_there: Evidence) -> list[Item]:
    what = f"the earlier {code} has left its data there: {named(data)}"
    details = {"retained": listed(data), "leftovers": listed(leftovers)}
    risk = Risk(Hazard.EARLIER_DATA, is_there.leading_with(what), DATA_ADVICE, details)
    return [Item(each, Action.TAKE_OVER, YES, (risk,)) for each in data]
