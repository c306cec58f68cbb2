"""The plan of a step that removes, prunes, overwrites or takes over: each object, who owns it, and its fate."""

from __future__ import annotations

import dataclasses
import enum
from collections.abc import Iterable

from .._base.advice import Advice
from .._base.permit import Permit, UnplannedError
from .._base.resources import Resource, listed
from .._base.task import Json
from .evidence import YES, Evidence

VOLUME_KINDS = ("PersistentVolumeClaim", "PersistentVolume")
PROTECTED = "gitops.lifecycle/protected"


class Action(enum.Enum):
    CREATE = "create"
    KEEP = "keep"
    OVERWRITE = "overwrite"
    TAKE_OVER = "take_over"
    PRUNE = "prune"
    DELETE = "delete"
    # Remove one finalizer.
    RELEASE = "release"

    @property
    def is_destructive(self) -> bool:
        return self not in (Action.CREATE, Action.KEEP)


class Hazard(enum.Enum):
    """A way in which a step can do harm. Each has one entry in `checks.CHECKS`."""

    LIVE_CLUSTER = enum.auto()
    DEPENDANTS = enum.auto()
    PROTECTED = enum.auto()
    COMES_BACK = enum.auto()
    IN_USE = enum.auto()
    SHARED_NAMESPACE = enum.auto()
    UNAPPROVED = enum.auto()
    CANNOT_KEEP = enum.auto()
    NEEDED_FINALIZER = enum.auto()
    OTHER_TENANTS_DATA = enum.auto()
    UNCLAIMED = enum.auto()
    EARLIER_DATA = enum.auto()
    LEFTOVERS = enum.auto()
    VALUES_LOST = enum.auto()
    ROLLBACK_TAKES_DATA = enum.auto()
    FROZEN = enum.auto()


@dataclasses.dataclass(frozen=True)
class Risk:
    """`evidence` says whether the hazard is there, and its detail is the message."""

    hazard: Hazard
    evidence: Evidence
    # In the place of the check's own advice.
    advice: Advice = ""
    # Added to the result of a refusal.
    details: Json = dataclasses.field(default_factory=dict, compare=False)


@dataclasses.dataclass(frozen=True)
class Item:
    resource: Resource
    action: Action
    # Whether the object is this task's to change.
    owner: Evidence
    risks: tuple[Risk, ...] = ()
    # For RELEASE.
    finalizer: str = ""

    def at_risk(self, risks: Iterable[Risk]) -> Item:
        return dataclasses.replace(self, risks=(*self.risks, *risks))


@dataclasses.dataclass(frozen=True)
class Plan:
    items: list[Item]
    # Whether the items are all that a cascade would reach.
    complete: Evidence = YES

    def resources(self, *actions: Action) -> list[Resource]:
        return [item.resource for item in self.items if item.action in actions]


@dataclasses.dataclass(frozen=True)
class CheckedPlan(Plan):
    """Only `checks.check` makes one."""

    def permit(self, resource: Resource, *actions: Action) -> Permit:
        for item in self.items:
            if item.action in actions and (item.resource.key, item.resource.uid) == (resource.key, resource.uid):
                return Permit(f"{item.action.value} {resource}")
        raise UnplannedError(f"the plan does not {' or '.join(each.value for each in actions)} {resource}")

    def permit_cascade(self, resource: Resource) -> Permit:
        if not self.complete.is_yes:
            raise UnplannedError(f"the plan does not list all that goes with {resource}")
        return self.permit(resource, Action.DELETE)

    def finalizers(self, resource: Resource) -> list[str]:
        """Name those that may be removed from an object."""
        mine = [item for item in self.items if (item.resource.key, item.resource.uid) == (resource.key, resource.uid)]
        return [item.finalizer for item in mine if item.action is Action.RELEASE]


def shown(items: Iterable[Item]) -> list[Json]:
    """Give a plan as results have it."""
    return [
        {**listed([item.resource])[0], "action": item.action.value, "owned": item.owner.answer.value} for item in items
    ]


def volumes_in(resources: Iterable[Resource]) -> list[Resource]:
    return [each for each in resources if each.kind in VOLUME_KINDS and not each.group]
