"""A Namespace takes all that it holds, so it does not go while others have something there."""

from __future__ import annotations

from ..._base.advice import remedy
from ..._model.evidence import NO, Evidence
from ..._model.plan import Hazard, Item, Plan, Risk
from .base import Check, unless_looked_at


def _judge(item: Item, plan: Plan) -> Evidence:
    is_concerned = item.is_yet_to_go and not item.is_named and item.resource.key[:2] == ("", "Namespace")
    return unless_looked_at(is_concerned, f"who else uses the {item.resource}")


TAKE_NAMESPACE = remedy("To delete it with all that it holds, set", delete_shared_namespace=True)
_ADVICE = ("To keep the Namespace, give it the sync option Delete=false.", TAKE_NAMESPACE)
CHECK = Check(Hazard.SHARED_NAMESPACE, "protected", _ADVICE, _judge, is_optional=True)


def risks(name: str, namespace: str, uses: list[tuple[Evidence, str]]) -> list[Risk]:
    """`uses` are what others have in a namespace of that name, each with whether that is on this cluster."""
    what = f"{name} would take the Namespace {namespace} with it"
    found = [there.saying(f"{what}, {use}. {there.detail}".strip(" .")) for there, use in uses]
    return [Risk(Hazard.SHARED_NAMESPACE, each) for each in found or [NO]]
