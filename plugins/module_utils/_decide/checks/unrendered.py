"""Nothing is deployed below a set or a parent unless a rendering shows what it takes over."""

from __future__ import annotations

from ..._base.advice import remedy
from ..._base.resources import Resource
from ..._model.evidence import YES, Cause, unknown
from ..._model.plan import Action, Hazard, Item, Risk
from .base import Check

_ADVICE = (
    "Nothing was changed. Correct that.",
    "If this change brings what it lacks, such as a credential or a right in its project, add that first.",
    remedy("If no data and no other Application's objects are in its place, set", adopt=True),
)
CHECK = Check(Hazard.UNRENDERED, "invalid_input", _ADVICE, is_optional=True)


def item(resource: Resource, why: str, quote: str = "") -> Item:
    """For an Application or a set. It deploys by itself as soon as it renders."""
    what = f"nothing shows what the {resource.kind} {resource.name} would take over, since {why}"
    risk = Risk(Hazard.UNRENDERED, unknown(Cause.NOT_RECORDED, what), quote=quote)
    return Item(Resource(*resource.key), Action.KEEP, YES, (risk,))
