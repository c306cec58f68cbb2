"""The steps that all kinds share. A kind adds its own."""

from __future__ import annotations

import dataclasses
from typing import Callable, Protocol

from .._base.resources import Resource
from .._base.task import Json
from .application import Application
from .difference import Difference
from .goal import Goal
from .objects import Outliving
from .options import DeleteOptions
from .outcome import Outcome
from .plan import NAMED_BY_TASK, Action, Item, Risk, Step
from .record import Record
from .site import Site


class Journal(Protocol):
    """The lock under which a cascade runs, and the record from which another run can finish it."""

    def fence(self) -> float: ...

    def beginning(self, going: list[Resource], retained: list[Resource]) -> None: ...

    def forcing(self, leftovers: list[Resource]) -> None: ...


@dataclasses.dataclass(frozen=True)
class Begin(Step):
    """Take the lease by writing this record. If another job has written first, the round ends."""

    record: Record


@dataclasses.dataclass(frozen=True)
class Save(Step):
    """Store what has been noted in the record."""


@dataclasses.dataclass(frozen=True)
class Close(Step):
    """End the operation, and give the lease back."""

    status: str


@dataclasses.dataclass(frozen=True)
class Await(Step):
    """Wait, and write nothing."""

    what: str
    wait: Callable[[], object]


@dataclasses.dataclass(frozen=True)
class LookAgain(Step):
    """End the round, since what it has seen is out of date."""


@dataclasses.dataclass(frozen=True)
class Probe(Step):
    """Place the temporary Application through which the gate looks, and wait until the destination is quiet."""

    manifest: Json
    validate: bool
    is_current: Callable[[Application], bool]


@dataclasses.dataclass(frozen=True)
class Promote(Step):
    """Turn the probe into the Application."""

    manifest: Json


@dataclasses.dataclass(frozen=True)
class Create(Step):
    """Create the Application without the gate."""

    manifest: Json
    validate: bool


@dataclasses.dataclass(frozen=True)
class PutApplication(Step):
    """Write what `edit` makes of the latest state, unless that is the same."""

    edit: Callable[[Application], Json]


@dataclasses.dataclass(frozen=True)
class Retain(Step):
    """Mark claims that are about to lose their workload, so that Argo CD goes on showing them, and leaves them."""

    claims: list[Outliving]


@dataclasses.dataclass(frozen=True)
class Unmark(Step):
    """Take our keep marks off the data that a delete has retained, so that a sweep takes it."""

    site: Site
    left: Outcome
    options: DeleteOptions


@dataclasses.dataclass(frozen=True)
class ClearSelfHeals(Step):
    """Make sure that the auto-sync which deploys `new` has its sync options."""

    new: Application


@dataclasses.dataclass(frozen=True)
class EndSync(Step):
    """End a sync of the state before, which may hang in a hook, or try again and again."""

    before: Application


@dataclasses.dataclass(frozen=True)
class Deploy(Step):
    """Sync where auto-sync will not, and wait for the goal."""

    goal: Goal


@dataclasses.dataclass(frozen=True)
class Cascade(Step):
    """Run the delete loop."""

    subject: str
    run: Callable[[Journal], Outcome]


@dataclasses.dataclass(frozen=True)
class Verify(Step):
    """Look what a delete has left. With `sweeps`, first remove what our own force has given up."""

    site: Site
    intended: Outcome
    options: DeleteOptions
    sweeps: bool


@dataclasses.dataclass(frozen=True)
class RemoveTemporary(Step):
    """Remove a probe or a witness."""

    app: Application


@dataclasses.dataclass(frozen=True)
class RemovePreviews(Step):
    """Remove the previews that killed jobs have left."""

    site: Site


@dataclasses.dataclass(frozen=True)
class Change(Difference, Step):
    """A difference in one thing that the task names, and the write that ends it."""

    apply: Callable[[], object]
    risks: tuple[Risk, ...] = ()

    @property
    def item(self) -> Item:
        action = Action.CREATE if self.before is None else Action.DELETE if self.after is None else Action.OVERWRITE
        kind, _, name = self.subject.rpartition(" ")
        return Item(Resource("", kind, "", name, manifest=self.before or {}), action, NAMED_BY_TASK, self.risks)
