"""No change is left for auto-sync to deploy unchecked. No option accepts that, since nothing tells what it takes."""

from __future__ import annotations

from ..._base.resources import Resource
from ..._model.evidence import YES, Cause, unknown
from ..._model.plan import Action, Hazard, Item, Risk
from .base import Check

_ADVICE = (
    "Nothing was changed. Repair what Argo CD reports on that Application, or wait for the outage to end.",
    "Or first turn off its auto-sync: in a commit, in a task with `validate: false`, or for an instance with kubectl.",
)
CHECK = Check(Hazard.IN_OUTAGE, "protected", _ADVICE)


def item(app: Resource, quote: str = "") -> Item:
    what = f"Argo CD cannot check {app.name} now, as in an outage, so nothing shows that its data outlives this change"
    return Item(app, Action.KEEP, YES, (Risk(Hazard.IN_OUTAGE, unknown(Cause.CLUSTER_ERROR, what), quote=quote),))
