"""What an owner would undo is not done. Such a delete would only destroy the data."""

from __future__ import annotations

from ..._base.resources import Resource
from ..._base.task import dig
from ..._model.application import APPLICATION, Application
from ..._model.evidence import NO, Evidence, yes
from ..._model.plan import Hazard, Item, Plan, Risk
from ..comparison import equivalent, keeping
from ..secret_keys import RESPECT
from .base import Check, unless_looked_at


def _judge(item: Item, plan: Plan) -> Evidence:
    is_concerned = item.is_yet_to_go and item.is_named and item.resource.key[:2] == APPLICATION
    return unless_looked_at(is_concerned, f"whether an owner would bring {item.resource} back")


CHECK = Check(Hazard.COMES_BACK, "not_owned", "Remove it from its owner.", _judge)


def risk(app: Application, owner: Resource | None, *, deletes: bool = True) -> Risk:
    """`owner` is the parent or the set that would undo it."""
    if not owner:
        return Risk(Hazard.COMES_BACK, NO)
    harm = "bring it back" if deletes else "undo this change"
    advice = f"{'Take it out of' if deletes else 'Change it in'} that owner's source. In git, argocd_commit does so."
    what = f"{app.name} belongs to the {owner.kind} {owner.name}, which would {harm}"
    return Risk(Hazard.COMES_BACK, yes(what), advice)


def syncs(parent: Application, app: Application) -> bool:
    """Without selfHeal, the parent's next commit does the same."""
    is_active = parent.uid != app.uid and not parent.terminating and parent.automation is not None
    return is_active and app.key in {each.key for each in parent.rendered}


def undoes(owner: Resource, app: Application, new: Application) -> bool:
    """A parent leaves the labels and annotations that it does not render. Either may ignore some fields."""
    spec, is_set = owner.manifest.get("spec") or {}, owner.kind == "ApplicationSet"
    if is_set:
        entries = [
            each for each in spec.get("ignoreApplicationDifferences") or [] if each.get("name", app.name) == app.name
        ]
    else:
        respected = spec.get("ignoreDifferences") if RESPECT in Application(owner.manifest).sync_options else []
        entries = [each for each in respected or [] if each.get("kind") in ("Application", "*")]
    if any(each.get("jqPathExpressions") or each.get("managedFieldsManagers") for each in entries):
        return False
    paths = [pointer.split("/")[1:] for each in entries for pointer in each.get("jsonPointers") or []]
    changed = Application(keeping(new.raw, app.raw, paths))
    has_new_labels = is_set and changed.labels != app.labels and not dig(spec, "preservedFields", "labels")
    return has_new_labels or not equivalent(changed.spec, app.spec)
