"""A plan: each object, who owns it and its fate, and the steps that bring that about."""

from __future__ import annotations

import dataclasses
import enum
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from .._base.advice import Advice
from .._base.resources import Resource, listed
from .._base.task import Json
from .evidence import Evidence, yes

VOLUME_KINDS = ("PersistentVolumeClaim", "PersistentVolume")
PROTECTED = "gitops.lifecycle/protected"
NAMED_BY_TASK = yes("the task names it")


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
    """A way in which a step can do harm. Each has one file in `_decide/checks`."""

    NOT_OWNED = enum.auto()
    TERMINATING = enum.auto()
    DUE_FOR_DELETE = enum.auto()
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
    IN_OUTAGE = enum.auto()
    TAKES_DATA = enum.auto()
    UNKEPT_DATA = enum.auto()
    PASSWORD_CHANGES = enum.auto()
    MOVES = enum.auto()
    UNRENDERED = enum.auto()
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
    # A server's own words, which are shown but never stored.
    quote: str = ""


@dataclasses.dataclass(frozen=True)
class Item:
    resource: Resource
    action: Action
    # Whether the object is this task's to change.
    owner: Evidence
    risks: tuple[Risk, ...] = ()
    # For RELEASE.
    finalizer: str = ""
    # It is part of a delete that runs already, and can no longer be refused.
    has_begun: bool = False

    @property
    def is_named(self) -> bool:
        return self.owner is NAMED_BY_TASK

    @property
    def goes(self) -> bool:
        return self.action in (Action.DELETE, Action.PRUNE)

    @property
    def is_yet_to_go(self) -> bool:
        return self.goes and not (self.has_begun or self.resource.terminating)

    def at_risk(self, risks: Iterable[Risk]) -> Item:
        return dataclasses.replace(self, risks=(*self.risks, *risks))


@dataclasses.dataclass(frozen=True)
class Consent:
    """What the task has allowed in so many words."""

    hazards: frozenset[Hazard] = frozenset()
    finalizers: frozenset[str] = frozenset()

    def plus(self, hazard: Hazard, is_given: object = True) -> Consent:
        return dataclasses.replace(self, hazards=self.hazards | {hazard}) if is_given else self

    @classmethod
    def to(cls, given: Mapping[Hazard, object], finalizers: Iterable[str] = ()) -> Consent:
        return cls(frozenset(hazard for hazard, is_given in given.items() if is_given), frozenset(finalizers))


class Step:
    """One write or wait. Steps are frozen data, and only the executor has them carried out."""


@dataclasses.dataclass(frozen=True)
class Plan:
    items: Sequence[Item] = ()
    steps: Sequence[Step] = ()
    consent: Consent = Consent()

    def but(self, **fields: Any) -> Plan:
        return dataclasses.replace(self, **fields)

    def joined(self, other: Plan) -> Plan:
        return self.but(items=[*self.items, *other.items], steps=[*self.steps, *other.steps])


def resources_in(items: Iterable[Item], *actions: Action) -> list[Resource]:
    return [item.resource for item in items if item.action in actions]


def shown(items: Iterable[Item]) -> list[Json]:
    """Give a plan as results have it."""
    return [
        {**listed([item.resource])[0], "action": item.action.value, "owned": item.owner.answer.value} for item in items
    ]


def volumes_in(resources: Iterable[Resource]) -> list[Resource]:
    return [each for each in resources if each.kind in VOLUME_KINDS and not each.group]


def is_volume_or_namespace(resource: Resource) -> bool:
    return bool(volumes_in([resource])) or resource.key[:2] == ("", "Namespace")


def is_secret(resource: Resource) -> bool:
    return resource.key[:2] == ("", "Secret")
