"""What a task asks of one Application. A kind fills this in, and the engine's flows do the rest."""

from __future__ import annotations

import abc
import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

from .._base.task import Json
from .._model.application import Application
from .._model.difference import Difference
from .._model.goal import Goal
from .._model.objects import Effects, ValuesChange
from .._model.plan import Item, Plan, Step
from .._model.record import UPDATE, Record

if TYPE_CHECKING:
    from .subject import Subject


class Desired(abc.ABC):
    """The defaults are those of an Application that is nothing more than its manifest."""

    # The kind of operation, for the record.
    kind = UPDATE
    # Whether a create passes the gate, and whether Argo CD validates it.
    is_guarded = is_validated = True
    is_rollback = False
    # Whether the task deploys it, prunes what its change removes, and keeps what it generates.
    is_managed = False

    def __init__(self, subject: Subject) -> None:
        self.subject = subject

    @abc.abstractmethod
    def manifest(self, live: Application | None) -> Json: ...

    @abc.abstractmethod
    def rehearse(self, manifest: Json, live: Application | None) -> None:
        """Raise what the write would raise, and write nothing."""

    @abc.abstractmethod
    def specs(self, new: Application) -> Iterator[contextlib.AbstractContextManager[Json | None]]:
        """Give the ways to render it with all that is not written yet, the most exact first. One may give None."""

    @abc.abstractmethod
    def result(self, app: Application | None) -> Json:
        """Give what the kind adds to the result."""

    def check_input(self, manifest: Json) -> None:
        """Refuse a manifest that is malformed, before anything reads it."""
        return

    @property
    def edits_files(self) -> bool:
        return False

    @property
    def is_pending(self) -> bool:
        """Whether an earlier task has left something to finish, though nothing differs."""
        return False

    @property
    def is_merged(self) -> bool:
        """Whether a reviewer has merged a change that no task has seen through."""
        return False

    @property
    def is_proposal(self) -> bool:
        """Whether the change is only shown to a reviewer, and not deployed now."""
        return False

    @property
    def may_render(self) -> bool:
        return True

    def differences(self, application: Difference) -> list[Difference]:
        """List all that changes, given what changes in the Application."""
        return [application]

    def plan(self, new: Application) -> Plan:
        """Plan what it has beside the Application, and the waits that must come first."""
        return Plan()

    def plan_destination(self, new: Application) -> list[Item]:
        """Plan what a create takes that its source does not render."""
        return []

    def plan_unrendered(self, probe: Application) -> list[Item]:
        """Of that, pick what the gate's probe does not show either."""
        return []

    def recorded(self, record: Record, effects: Effects) -> Record:
        """Complete the record with which the operation begins."""
        return record

    def first_steps(self, effects: Effects) -> list[Step]:
        """List the writes before that of the Application."""
        return []

    def edited(self, latest: Application, effects: Effects) -> Json:
        """Say what an update writes over the latest state."""
        return self.manifest(latest)

    def promoted(self, manifest: Json, probe: Application, effects: Effects) -> Json:
        """Complete a create's manifest from what the gate has seen."""
        return manifest

    def confirm(self, sent: Json, stored: Application) -> None:
        """Catch what only the stored copy shows."""
        return

    def goal(self, goal: Goal, effects: Effects) -> Goal:
        """Complete the goal of the rollout."""
        return goal

    def last_steps(self, app: Application) -> list[Step]:
        """List the writes after the rollout."""
        return []

    def noted(self, record: Record, app: Application, *, is_final: bool) -> Record:
        """Complete the record with what has been deployed so far."""
        return record

    def preflight(self, new: Application) -> Json:
        """Check what a re-create needs beyond a create, and give what the kind adds to that result."""
        return {}

    def values(self, new: Application) -> ValuesChange | None:
        """Give the change of its values, if it has any of ours."""
        return None
