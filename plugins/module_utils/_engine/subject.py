"""One instance or plain Application, as its ledger and Argo CD show it at one moment."""

from __future__ import annotations

import abc
import contextlib
import functools
import secrets
from typing import Any, Callable, TypeVar

from .._argocd.client import ArgoCD
from .._argocd.handle import AppHandle
from .._argocd.progress import Progress
from .._base.advice import remedy
from .._base.errors import InputError, LifecycleError, RequestError
from .._base.fence import OutdatedError
from .._base.resources import Resource
from .._base.waiting import Diagnosis, Pending, Wait
from .._decide.phases import Facts, Holder, Recorded
from .._ledger.migration import not_migrated
from .._ledger.store import Ledger
from .._model.application import LEDGER, Application
from .._model.evidence import known
from .._model.operation_options import OperationOptions
from .._model.plan import Item, volumes_in
from .._model.record import DELETE, LeftBehind, Operation, Record
from .lease import Lease

S = TypeVar("S", bound="Subject")
T = TypeVar("T")
MOST_LOOKS = 50
IN_FLIGHT_SECONDS = 15


class Subject(abc.ABC):
    """The record is read first, and a lease is taken against it. So what is seen here holds once the lease is ours."""

    # The Application's.
    name: str

    def __init__(
        self, argocd: ArgoCD, ledger: Ledger, actor: dict[str, str], options: OperationOptions, code: str
    ) -> None:
        self.task, self.argocd, self.ledger, self.actor, self.options = argocd.task, argocd, ledger, actor, options
        argocd.unseen_volumes, argocd.ledger_mark = ledger.volumes_in, ledger.mark
        self.code = code
        self.entry = ledger.read(code)
        self.record, self.operation = self.entry.record, self.entry.record.operation

    @abc.abstractmethod
    def _find(self) -> Application | None: ...

    @functools.cached_property
    def occupant(self) -> Application | None:
        """The Application of this name, even a temporary one."""
        return self._find()

    @property
    def app(self) -> Application | None:
        return None if not self.occupant or self.occupant.is_temporary else self.occupant

    @property
    def uid(self) -> str | None:
        """Name the Application that a delete would be about."""
        return self.app.uid if self.app else self.operation.uid or self.record.living_uid

    @property
    def facts(self) -> Facts:
        app = self.app
        return Facts(
            known(bool(app)), bool(app and app.terminating), self.record.recorded, self.uid == self.operation.uid
        )

    @property
    def holder(self) -> Holder:
        return (
            Holder.NOBODY
            if not self.entry.is_held
            else Holder.DELETE
            if self.operation.kind == DELETE
            else Holder.OTHER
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

    def data_in(self, left: LeftBehind) -> list[Resource]:
        """Pick what a new tenant must not get of all that an earlier one has retained."""
        return volumes_in(left.retained)

    def unrecorded_data(self) -> list[Item]:
        """Plan to take over an earlier tenant's data of which the record is lost."""
        return []

    def require_ours(self) -> None:
        found = self.occupant.annotations.get(LEDGER) if self.occupant else None
        self.refuse_other_ledger(f"the Application {self.code}", found)
        is_marked = self.app and found == self.ledger.mark
        if is_marked and not self.options.adopt and (doubt := self.ledger.doubts_identity(self.entry)):
            advice = (
                "All jobs must use one ledger. Check ledger_kubeconfig and ledger_context.",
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

    def leased(self, record: Record) -> contextlib.AbstractContextManager[Lease]:
        if why := self.ledger.lacks_room(record):
            advice = "Nothing was changed. Split the Application, or run the task without a ledger."
            raise InputError(f"{self.code} has too many objects for the ledger: {why}", advice=advice)
        return Lease(self.task, self.ledger, self.entry, self.options.lease_ttl).held(record)

    def diagnose_delete(self) -> Diagnosis:
        """Say what the delete on record waits for."""
        if self.app and self.app.terminating:
            return Progress(AppHandle(self.argocd, self.app)).diagnose()
        if self.app and self.app.uid == self.operation.uid:
            return Diagnosis(cause="Its cascade has not started")
        return Diagnosis(cause="Its Application is gone; what is left is still to be dealt with")

    def await_release(self, stall_timeout: float) -> None:
        """Wait while another job holds the lease. That of a dead job runs out, so only a live one can stall us."""
        argocd, operation, kind = self.argocd, self.operation, self.record.kind_of(self.operation)
        deleting = operation.kind == DELETE
        status = f"waiting for {kind}, {operation.origin}"
        dying = AppHandle(argocd, self.app) if deleting and self.app else None
        cascade = dying and Progress(dying, stall_timeout)
        seen = self.entry

        def look() -> bool | Pending:
            nonlocal seen
            before, seen = seen, self.ledger.read(self.code)
            if not seen.is_held or seen.record.lease != self.record.lease:
                return True
            # A killed job's last write may still land, so one early renewal proves no life.
            late = seen.written_at > self.entry.read_at + IN_FLIGHT_SECONDS
            renewed = seen.version != before.version and (late or seen.record.sequence > self.record.sequence + 1)
            if dying and cascade and dying.read():
                progress = cascade.pending()
                return Pending(f"{status}: {progress.status}", progress.gauges, patient=not renewed)
            # Closing the record is no event in Argo CD, and follows soon.
            return Pending(status, patient=not renewed, soon=deleting)

        with argocd.events.about(self.name, self.record.site.app_namespace if self.record.site else "") as events:
            diagnose = cascade.diagnose if cascade else Diagnosis
            wait = Wait(self.task, self.code, f"{kind} of {self.code}", stall_timeout, events.wakeup, diagnose)
            try:
                wait.until(look)
            except LifecycleError as error:
                raise self.busy() if error.reason == "stalled" and not deleting else error from None

    def busy(self) -> LifecycleError:
        what = f"{self.record.kind_of(self.operation)} of {self.code} still in progress ({self.operation.origin})"
        return LifecycleError("operation_in_progress", what, advice="Run again when that job has ended.")


def with_fresh_view(look: Callable[[], S], work: Callable[[S], T]) -> T:
    """Run `work`, from the start again whenever it raises OutdatedError."""
    for _ in range(MOST_LOOKS):
        subject = look()
        # Instances and plain Applications share the names in Argo CD, and so the records in Kubernetes.
        if subject.record.recorded is not Recorded.NOTHING:
            subject.refuse_other_ledger(f"the name {subject.code}", subject.record.mark)
        try:
            return work(subject)
        except OutdatedError:
            pass
        except RequestError as error:
            # Gitea fails a read of a repository that the holder of the lease renames at that moment.
            is_bystander = (error.method, error.reason) == ("GET", "server_error") and "changed" not in error.details
            if not is_bystander or (
                subject.ledger.read(subject.code).version == subject.entry.version and not subject.entry.is_held
            ):
                raise
    what = f"other jobs took their turn on {subject.code} {MOST_LOOKS} times before this one could"
    raise LifecycleError("operation_in_progress", what, advice="Run again when they have ended.")
