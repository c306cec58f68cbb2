"""No task reports a tenant as there, or as protected, that the purge will take."""

from __future__ import annotations

from ..._model.application import Application
from ..._model.evidence import yes
from ..._model.plan import NAMED_BY_TASK, Action, Hazard, Item, Risk
from .base import Check

TAKING_BACK = "To take that back, run the playbook instance_resume, or set suspended: false."
CHECK = Check(Hazard.DUE_FOR_DELETE, "delete_in_progress", (TAKING_BACK, "For a new tenant, delete this one first."))


def item(app: Application, what: str) -> Item:
    return Item(app.as_resource(), Action.KEEP, NAMED_BY_TASK, (Risk(Hazard.DUE_FOR_DELETE, yes(what)),))
