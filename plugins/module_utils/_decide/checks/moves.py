"""An update does not point an Application at another cluster: its objects and data would stay on the old one."""

from __future__ import annotations

from ..._base.resources import named
from ..._model.application import Application
from ..._model.evidence import Evidence, known
from ..._model.plan import Hazard, Risk
from .base import Check

_ADVICE = "Moving is a re-create: use the application_recreate role, or delete it first."
CHECK = Check(Hazard.MOVES, "conflict", _ADVICE)


def risk(app: Application, new: Application, is_same_cluster: Evidence) -> Risk:
    what = f"{app.name} is on {app.site.cluster}, not on {new.site.cluster}, and its objects would stay behind"
    return Risk(Hazard.MOVES, known(not is_same_cluster.is_yes and app.may_have_objects, what))


def left_behind(app: Application) -> str:
    return f"{app.name} leaves these behind on {app.site.cluster}: {named(app.rendered) or 'all it has'}."
