"""What others depend on goes last."""

from __future__ import annotations

from ..._base.advice import remedy
from ..._model.evidence import known
from ..._model.plan import Hazard, Risk
from .base import Check

_ADVICE = ("Delete them first.", remedy("To delete it all the same, set", ignore_dependants=True))
CHECK = Check(Hazard.DEPENDANTS, "protected", _ADVICE, is_optional=True)


def risk(name: str, dependants: list[str]) -> Risk:
    what = f"{', '.join(sorted(dependants))} depend{'s' if len(dependants) == 1 else ''} on {name}"
    return Risk(Hazard.DEPENDANTS, known(bool(dependants), what))
