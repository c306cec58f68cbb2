"""With the chart's defaults in the place of its values, a tenant's data may meet an older version."""

from __future__ import annotations

from ..._model.evidence import known
from ..._model.plan import Hazard, Risk
from .base import Check

CHECK = Check(Hazard.VALUES_LOST, "not_found", "Put the repository back, or give all of the tenant's values in values.")


def risk(code: str, where: str, *, has_data: bool, has_values: bool) -> Risk:
    what = f"the values of {code} are gone: we see no {where}"
    return Risk(Hazard.VALUES_LOST, known(has_data and not has_values, what))
