"""Nothing is created where a delete has left objects that are not proved gone."""

from __future__ import annotations

from ..._base.advice import remedy
from ..._base.resources import Resource, named
from ..._model.evidence import YES, Evidence
from ..._model.plan import Action, Hazard, Item, Risk
from .base import Check

CHECK = Check(Hazard.LEFTOVERS, "leftovers_present", "Delete the instance again.", listed_as="leftovers")
_FORGET = remedy("If you have removed them, or the cluster is gone for good, set", forget_leftovers=True)
_SWEEP = ("They can be swept while Argo CD sees that cluster.", remedy("To sweep them first, set", if_deleting="wait"))
_REUSE = (
    "They are not swept, since they may have been left on purpose.",
    remedy("For the same tenant, set", reuse_data=True),
)


def found(code: str, leftovers: list[Resource], is_there: Evidence, *, sweepable: bool) -> list[Item]:
    what = f"the delete of {code} has left objects there that are not proved gone: {named(leftovers)}"
    risk = Risk(Hazard.LEFTOVERS, is_there.leading_with(what), (_SWEEP if sweepable else _REUSE, _FORGET))
    return [Item(each, Action.TAKE_OVER, YES, (risk,)) for each in leftovers]
