"""No StatefulSet binds a claim that holds another tenant's data."""

from __future__ import annotations

from ..._base.resources import Resource
from ..._model.evidence import YES, Evidence
from ..._model.plan import Action, Hazard, Item, Risk
from .base import Check

CHECK = Check(Hazard.OTHER_TENANTS_DATA, "leftovers_present", "Use another name.", listed_as="retained")


def on_record(code: str, claim: Resource, tenant: str, is_there: Evidence) -> Item:
    what = f"{code} would bind {claim}, which holds the data of {tenant}"
    advice = f"Use another name. Or remove that volume, and run the task of {tenant} with forget_leftovers."
    return Item(claim, Action.TAKE_OVER, YES, (Risk(Hazard.OTHER_TENANTS_DATA, is_there.saying(what), advice),))


def in_doubt(code: str, claim: Resource, doubt: Evidence) -> Item:
    what = f"{code} may bind another tenant's volume: {doubt.detail}"
    advice = "If a newer version wrote it, upgrade the collection. If not, put back its last good version."
    return Item(claim, Action.TAKE_OVER, YES, (Risk(Hazard.OTHER_TENANTS_DATA, doubt.saying(what), advice),))
