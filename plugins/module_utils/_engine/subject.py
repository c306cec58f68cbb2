"""One instance or plain Application, as its ledger and Argo CD show it at one moment."""

from __future__ import annotations

import abc
import functools
import secrets
from collections.abc import Collection, Iterable
from typing import Any, Protocol

from .._base.advice import remedy
from .._base.errors import InputError, LifecycleError
from .._base.resources import Key, Resource
from .._base.task import Task
from .._base.waiting import Diagnosis
from .._decide.phases import Facts, Holder
from .._ledger.store import Ledger, not_migrated
from .._model.application import LEDGER, WITNESS, Application
from .._model.evidence import Evidence, known
from .._model.freeze import Freeze
from .._model.goal import Goal, Reached
from .._model.objects import Effects, Holdings, SecretKeys
from .._model.operation_options import OperationOptions
from .._model.options import DeleteOptions
from .._model.outcome import Outcome
from .._model.plan import Item, Risk, volumes_in
from .._model.record import DELETE, LeftBehind, Operation, Record
from .._model.site import Site
from .._model.steps import Begin, Journal
from .desired import Desired
from .executor import Carriers
from .lease import Lease


class PlannedCascade(Protocol):
    @property
    def items(self) -> list[Item]: ...

    @property
    def passwords(self) -> SecretKeys: ...

    @property
    def can_begin_at_once(self) -> bool: ...

    @property
    def has_written(self) -> bool: ...

    def intended(self) -> Outcome: ...

    def predict(self) -> Outcome: ...

    def run(self, journal: Journal) -> Outcome: ...


class Subject(abc.ABC):
    """The record is read first, and a lease is taken against it. So what is seen here holds once the lease is ours."""

    # The Application's.
    name: str

    def __init__(self, task: Task, ledger: Ledger, actor: dict[str, str], options: OperationOptions, code: str) -> None:
        self.task, self.ledger, self.actor, self.options, self.code = task, ledger, actor, options, code
        self.entry = ledger.read(code)
        self.record, self.operation = self.entry.record, self.entry.record.operation
        # It is ours once a Begin has been carried out.
        self.lease = Lease(task, ledger, self.entry, options.lease_ttl)
        # The commit that this round has made.
        self.commit: str | None = None

    @functools.cached_property
    def occupant(self) -> Application | None:
        """The Application of this name, even a temporary one."""
        return self._find()

    @property
    def app(self) -> Application | None:
        return None if not self.occupant or self.occupant.is_temporary else self.occupant

    @property
    def witness(self) -> Application | None:
        """One that a killed delete has left. Without a ledger, nothing else tells that a delete is not proved yet."""
        is_left = self.occupant and WITNESS in self.occupant.annotations and not self.operation.id
        return self.occupant if is_left else None

    @property
    def uid(self) -> str | None:
        """Name the Application that a delete would be about."""
        if self.witness:
            return self.witness.annotations[WITNESS]
        return self.app.uid if self.app else self.operation.uid or self.record.living_uid

    @property
    def is_announced(self) -> bool:
        return bool(self.app and self.app.awaits_announced_delete(self.entry.now()))

    @property
    def holder(self) -> Holder:
        if self.entry.is_held:
            return Holder.DELETE if self.operation.kind == DELETE else Holder.OTHER
        return Holder.DELETE if self.is_announced else Holder.NOBODY

    @property
    def facts(self) -> Facts:
        app = self.app
        return Facts(
            known(bool(app)), bool(app and app.terminating), self.record.recorded, self.uid == self.operation.uid
        )

    @property
    def mark(self) -> str:
        """An Application keeps the mark of the ledger that its record has moved from."""
        found = self.app.annotations.get(LEDGER, "") if self.app else ""
        return found if self.ledger.owns(found) else self.ledger.mark

    @property
    def is_repair(self) -> bool:
        """Whether another tool has deleted the Application, of which the ledger knows no delete."""
        return bool(self.record.living_uid) and not self.app and not self.operation.is_unfinished_delete

    @property
    def has_unfinished_change(self) -> bool:
        last = self.operation
        return last.status == "running" or (
            last.status == "failed" and last.kind != DELETE and self.options.waiting.wait
        )

    def data_in(self, left: LeftBehind) -> list[Resource]:
        """Pick what a new tenant must not get of all that an earlier one has retained."""
        return volumes_in(left.retained)

    def retained_in_recreate(self, intended: Outcome) -> list[Resource]:
        """Predict what will be on record once the delete of a re-create has ended."""
        return intended.own_retained

    def unrecorded_data(self) -> list[Item]:
        """Plan to take over an earlier tenant's data of which the record is lost."""
        return []

    def require_ours(self) -> None:
        found = self.occupant.annotations.get(LEDGER) if self.occupant else None
        self.refuse_other_ledger(f"the Application {self.code}", found)
        is_marked = self.app and found and found.startswith("kubernetes:")
        if is_marked and not self.options.adopt and (doubt := self.ledger.doubts_identity(self.entry)):
            advice = (
                "All jobs must use one ledger.",
                "Check ledger_kubeconfig, ledger_context and whether ledger_migrate has run.",
                remedy("If the record is lost for good, set", adopt=True),
            )
            raise LifecycleError("not_owned", f"{self.code} has the mark {found}, but {doubt}", advice=advice)

    def refuse_other_ledger(self, what: str, mark: str | None) -> None:
        if mark and not self.ledger.owns(mark):
            advice = "All jobs must use one ledger. Use the module, ledger and organisation that the mark names."
            what = f"{what} belongs to the ledger {mark}, not {self.ledger.mark}"
            raise LifecycleError("not_owned", what, advice=advice)
        if mark and self.ledger.awaits_migration(self.entry, mark):
            raise not_migrated(self.code, mark)

    def new_operation(self, kind: str, **fields: Any) -> Operation:
        return Operation(secrets.token_hex(6), kind, "running", self.actor, self.entry.stamp(), **fields)

    def begin(self, record: Record) -> Begin:
        if why := self.ledger.lacks_room(record):
            advice = "Nothing was changed. Split the Application, or run the task without a ledger."
            raise InputError(f"{self.code} has too many objects for the ledger: {why}", advice=advice)
        return Begin(record)

    # What the engine asks of the servers. None of this changes the Application, its objects or its values.

    @abc.abstractmethod
    def _find(self) -> Application | None: ...

    @abc.abstractmethod
    def carriers(self) -> Carriers: ...

    @abc.abstractmethod
    def latest(self) -> Application:
        """Give the Application as this round has last read or written it."""

    @abc.abstractmethod
    def located(self, site: Site) -> Site: ...

    @abc.abstractmethod
    def same_cluster(self, one: Site, other: Site) -> Evidence: ...

    @abc.abstractmethod
    def can_reach(self, site: Site) -> bool: ...

    @abc.abstractmethod
    def accepts(self, site: Site) -> Evidence:
        """Whether the cluster is registered, and the project permits the destination."""

    @abc.abstractmethod
    def would_be_undone(self, live: Application, new: Application) -> Risk: ...

    @abc.abstractmethod
    def freeze(self, site: Site, live: Application | None) -> Freeze: ...

    @abc.abstractmethod
    def foresee(self, desired: Desired, live: Application | None, new: Application) -> Effects:
        """Render `new`, and plan what it would take over and prune."""

    @abc.abstractmethod
    def look_through_probe(self, desired: Desired, inherited: list[Resource]) -> Effects: ...

    @abc.abstractmethod
    def predict(self, goal: Goal) -> Reached: ...

    @abc.abstractmethod
    def claims(self, known: list[Resource]) -> list[Resource]:
        """List the claims of its StatefulSets, with those `known` that may still be there, out of Argo CD's sight."""

    @abc.abstractmethod
    def hidden_claims(self, site: Site, resources: Iterable[Resource]) -> list[Resource]:
        """Pick those that only a neighbour's StatefulSet shows."""

    @abc.abstractmethod
    def plan_cascade(self, options: DeleteOptions, earlier: Outcome, secrets: Iterable[Key] = ()) -> PlannedCascade: ...

    @abc.abstractmethod
    def plan_sweep(self, left: LeftBehind) -> list[Item]:
        """Plan it as if all on record were still there. That is for check mode, which cannot look."""

    @abc.abstractmethod
    def holdings(self, going: Collection[Resource] = ()) -> Holdings:
        """Read its data, once the volumes that are `going` have had a moment to go."""

    @abc.abstractmethod
    def diagnose_delete(self) -> Diagnosis: ...

    @abc.abstractmethod
    def await_release(self, stall_timeout: float) -> None:
        """Wait while another job holds the lease, or has announced a delete."""

    @abc.abstractmethod
    def await_cascade(self, stall_timeout: float) -> None: ...
