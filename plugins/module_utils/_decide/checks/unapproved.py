"""Stands in for Argo CD where it would not hold a delete for Delete=confirm: on old servers, and for delete_first."""

from __future__ import annotations

from ..._base.resources import Resource
from ..._model.application import Application
from ..._model.evidence import known
from ..._model.plan import Hazard, Risk
from ..._model.tracking import sync_option
from .. import approval
from .base import Check

CHECK = Check(Hazard.UNAPPROVED, "awaiting_approval", "Approve the deletion in Argo CD. Force does not override this.")


def risks(app: Application, resource: Resource, now: float, *, deleting_first: bool) -> list[Risk]:
    is_held_by_argocd = not deleting_first and resource.key in {each.key for each in approval.flagged(app)}
    if sync_option("Delete", resource, app) != "confirm" or is_held_by_argocd:
        return []
    unapproved = known(not approval.is_approved(app, now), f"the deletion of {resource} awaits approval")
    return [Risk(Hazard.UNAPPROVED, unapproved, approval.advice_for(app))]
