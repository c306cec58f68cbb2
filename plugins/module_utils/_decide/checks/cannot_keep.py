"""A delete does not begin if it would take what keep_volumes or a claim's keep mark is to keep."""

from __future__ import annotations

from ..._base.advice import remedy
from ..._base.resources import Resource
from ..._model.evidence import Evidence, yes
from ..._model.objects import Owned
from ..._model.plan import Hazard, Risk
from .base import Check
from .unkept_data import KEEP_OWNER

_ADVICE = ("Nothing was changed.", remedy("To let the delete take it, set", keep_volumes=False))
CHECK = Check(Hazard.CANNOT_KEEP, "conflict", _ADVICE)


def risk(owned: Owned, seen: Evidence) -> Risk:
    """For an object that is to be kept, and goes."""
    if seen.is_yes or owned.parents or owned.resource.manifest:
        why = "it goes with its owner" if owned.parents else "the cascade has already begun"
        advice = (_ADVICE[0], KEEP_OWNER, _ADVICE[1]) if owned.parents else ""
        return Risk(Hazard.CANNOT_KEEP, yes(f"keep_volumes cannot keep {owned.resource}: {why}"), advice)
    doubt = f"the cascade has begun, and Argo CD cannot show now whether {owned.resource} is marked to be kept"
    return Risk(Hazard.CANNOT_KEEP, seen.saying(doubt))


def marked(going: Resource, claim: Owned, to_keep: str = KEEP_OWNER) -> Risk:
    """For a claim with a keep mark, or its password."""
    whose = "" if going.key == claim.resource.key else f"{claim.resource} may need it, and stays since "
    what = f"{going} would go with its owner, although {whose}{claim.kept_by}"
    return Risk(Hazard.CANNOT_KEEP, yes(what), (_ADVICE[0], to_keep, "To let it go, take the mark off the claim."))
