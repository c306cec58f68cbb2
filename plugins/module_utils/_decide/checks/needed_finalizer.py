"""Force removes another controller's finalizer, or that of an unfinished delete hook, only by name."""

from __future__ import annotations

from collections.abc import Iterable

from ..._base.advice import Advice, by_delete
from ..._base.resources import Resource
from ..._model.evidence import Evidence, known, yes
from ..._model.plan import Action, Hazard, Item, Plan
from .base import Check


def _judge(item: Item, plan: Plan) -> Evidence:
    is_needed = item.action is Action.RELEASE and bool(item.resource.why)
    what = f"Force removes {item.finalizer} only if remove_finalizers names it: {item.resource.why}"
    return known(is_needed and item.finalizer not in plan.consent.finalizers, what)


def _advice(items: list[Item]) -> Advice:
    return by_delete("To remove it all the same, delete with", force=True, remove_finalizers=[items[0].finalizer])


CHECK = Check(Hazard.NEEDED_FINALIZER, "stalled", _advice, _judge)


def release(resource: Resource, name: str, *, needed: str = "") -> Item:
    """Plan to remove a finalizer. `needed` says why it may go only by name."""
    return Item(resource.because(needed), Action.RELEASE, yes("it holds up the delete"), finalizer=name)


def named_releases(blockers: Iterable[Resource], names: Iterable[str]) -> list[Item]:
    """Plan to remove, from what is being deleted, the finalizers that the task names."""
    return [
        release(each, name, needed="it is another controller's")
        for each in blockers
        for name in names
        if each.terminating and name in each.finalizers
    ]


def released(items: Iterable[Item], resource: Resource) -> list[str]:
    return [item.finalizer for item in items if item.action is Action.RELEASE and item.resource.uid == resource.uid]
