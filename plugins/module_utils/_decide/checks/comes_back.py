"""A delete that its owner would undo only destroys the data."""

from __future__ import annotations

from ..._model.application import APPLICATION, Application
from ..._model.evidence import NO, Evidence, yes
from ..._model.plan import Hazard, Item, Plan, Risk
from .base import Check, unless_looked_at


def _judge(item: Item, plan: Plan) -> Evidence:
    is_concerned = item.is_yet_to_go and item.is_named and item.resource.key[:2] == APPLICATION
    return unless_looked_at(is_concerned, f"whether an owner would bring {item.resource} back")


CHECK = Check(Hazard.COMES_BACK, "not_owned", "Remove it from its owner.", _judge)


def risk(app: Application, parent: Application | None) -> Risk:
    """`parent` is the Application that tracks it."""
    sets = [ref["name"] for ref in app.metadata.get("ownerReferences") or [] if ref.get("kind") == "ApplicationSet"]
    if sets:
        owner, advice = f"the ApplicationSet {sets[0]}", "Take it out of that set's generators, or delete the set."
    elif parent and _heals(parent, app):
        owner, advice = f"the Application {parent.name}", "Take it out of that parent's source, or turn selfHeal off."
    else:
        return Risk(Hazard.COMES_BACK, NO)
    return Risk(Hazard.COMES_BACK, yes(f"{app.name} belongs to {owner}, which would bring it back"), advice)


def _heals(parent: Application, app: Application) -> bool:
    is_rendered = (*APPLICATION, app.namespace, app.name) in {each.key for each in parent.rendered}
    is_active = parent.uid != app.uid and not parent.terminating
    return is_rendered and is_active and bool((parent.automation or {}).get("selfHeal"))
