"""One instance as the ledger, Argo CD and Gitea show it at one moment."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import secrets
from typing import Any, Callable, TypeVar

from .._argocd.api import applications
from .._argocd.api.application import Application
from .._argocd.api.handle import AppHandle
from .._argocd.delete.progress import Progress
from .._base.errors import LifecycleError, RequestError
from .._base.task import Json
from .._base.waiting import Diagnosis, Pending, Wait
from .._gitea.repository import Repository
from .._ledger.lease import Lease, OutdatedError
from .._ledger.record import DELETE, ENDED_WELL, Operation, Record, signature
from .._lifecycle.evidence import known
from .._lifecycle.phases import Facts, Holder
from . import marks
from .options import InstanceOptions
from .platform import Platform
from .settings import Settings

T = TypeVar("T")
MOST_LOOKS = 50
IN_FLIGHT_SECONDS = 15


class Instance:
    """The record is read first, and a lease is taken against it. So what is seen here holds once the lease is ours."""

    def __init__(self, platform: Platform, options: InstanceOptions) -> None:
        self.platform, self.options, self.task, self.argocd = platform, options, platform.task, platform.argocd
        self.code = options.code
        self.repository = Repository(platform.gitea, platform.org, marks.REPOSITORY_PREFIX + self.code)
        self.entry = platform.ledger.read(self.code)
        self.record, self.operation = self.entry.record, self.entry.record.operation

    @functools.cached_property
    def repo(self) -> Json | None:
        return self.repository.read()

    @functools.cached_property
    def occupant(self) -> Application | None:
        """The Application of this name, even a temporary one: where the record says, or else the task."""
        site = self.record.site
        recorded = {"app_namespace": site.app_namespace, "project": site.project} if site else {}
        asked = {**self.platform.defaults, **recorded, **self.options.settings}
        places = [
            (each.get("app_namespace", ""), each.get("project")) for each in ([recorded, asked] if site else [asked])
        ]
        is_deleted = self.operation.kind == DELETE and self.operation.status in ENDED_WELL
        for place in dict.fromkeys(places):
            try:
                if found := applications.find(self.argocd, self.code, *place):
                    return found
            except RequestError as error:
                # A code may start again in another project, with an account that has no rights on the old one.
                if not (error.status == 403 and is_deleted and place != places[-1]):
                    raise
        return None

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
    def may_adopt(self) -> bool:
        # An unfinished delete of what was adopted for it has not marked it.
        return self.options.adopt or (bool(self.operation.intent.adopt) and self._is_what_was_deleted())

    def commit_message(self, subject: str) -> str:
        return f"{subject}\n\nStarted by {signature(self.platform.actor)}."

    def values_source(self, chosen: Settings, repo: Json | None, branch: str) -> Json:
        return {
            "repoURL": self.platform.clone_url(self.repository, chosen.gitea_clone_url, repo),
            "targetRevision": branch,
        }

    def require_ours(self) -> None:
        ledger, adopt = self.platform.ledger.mark, self.may_adopt
        if self.occupant:
            unclaimed = adopt or self.occupant.is_temporary
            marks.require(f"the Application {self.code}", marks.of_application(self.occupant), ledger, adopt=unclaimed)
        if self.repo:
            marks.require(f"the repository {self.repository}", marks.of_repository(self.repo), ledger, adopt=adopt)

    def require_place(self, app: Application, asked: Json) -> None:
        for name, found in (("project", app.project), ("app_namespace", app.namespace)):
            if asked.get(name, found) != found:
                what = f"the Application {self.code} exists, but its {name} is {found}, not {asked[name]}"
                raise LifecycleError("conflict", what, advice=f"If that is the one you mean, leave {name} out.")

    def new_operation(self, kind: str, **fields: Any) -> Operation:
        return Operation(secrets.token_hex(6), kind, "running", self.platform.actor, self.entry.stamp(), **fields)

    def leased(self, record: Record) -> contextlib.AbstractContextManager[Lease]:
        return Lease(self.task, self.platform.ledger, self.entry, self.options.lease_ttl).held(record)

    def fenced_repository(self, lease: Lease) -> Repository:
        return dataclasses.replace(self.repository, fence=lease.fence)

    def diagnose_delete(self) -> Diagnosis:
        """Say what the delete on record waits for."""
        if self.app and self.app.terminating:
            return Progress(AppHandle(self.argocd, self.app)).diagnose()
        if self.app and self.app.uid == self.operation.uid:
            return Diagnosis(cause="Its cascade has not started")
        return Diagnosis(cause="Its Application is gone; what is left and the repository are still to be dealt with")

    def await_release(self, stall_timeout: float) -> None:
        """Wait while another job holds the lease. That of a dead job runs out, so only a live one can stall us."""
        argocd, operation = self.argocd, self.operation
        deleting = operation.kind == DELETE
        status = f"waiting for {operation.kind}, {operation.origin}"
        dying = AppHandle(argocd, self.app) if deleting and self.app else None
        cascade = dying and Progress(dying, stall_timeout)
        seen = self.entry

        def look() -> bool | Pending:
            nonlocal seen
            before, seen = seen, self.platform.ledger.read(self.code)
            if not seen.is_held or seen.record.lease != self.record.lease:
                return True
            # A killed job's last write may still land, so one early renewal proves no life.
            late = seen.written_at > self.entry.read_at + IN_FLIGHT_SECONDS
            renewed = seen.sha != before.sha and (late or seen.record.sequence > self.record.sequence + 1)
            if dying and cascade and dying.read():
                progress = cascade.pending()
                return Pending(f"{status}: {progress.status}", progress.gauges, patient=not renewed)
            # Closing the record is no event in Argo CD, and follows soon.
            return Pending(status, patient=not renewed, soon=deleting)

        with argocd.events.about(self.code, self.record.site.app_namespace if self.record.site else "") as events:
            diagnose = cascade.diagnose if cascade else Diagnosis
            wait = Wait(
                self.task, self.code, f"{operation.kind} of {self.code}", stall_timeout, events.wakeup, diagnose
            )
            try:
                wait.until(look)
            except LifecycleError as error:
                raise self.busy() if error.reason == "stalled" and not deleting else error from None

    def busy(self) -> LifecycleError:
        what = f"{self.operation.kind} of {self.code} still in progress ({self.operation.origin})"
        return LifecycleError("operation_in_progress", what, advice="Run again when that job has ended.")

    def missing(self) -> LifecycleError:
        if self.operation.kind == DELETE:
            what = f"the instance {self.code} was deleted ({self.operation.origin})"
            advice = "To bring it back, run the playbook instance_restore, which is a create with reuse_data."
            return LifecycleError("not_found", what, advice=advice)
        return LifecycleError("not_found", f"there is no instance {self.code}", advice="Check the code, or create it.")

    def _is_what_was_deleted(self) -> bool:
        same_app = not self.app or self.app.uid == self.operation.uid
        return same_app and (not self.repo or self.repo["id"] == self.operation.intent.repository)


def with_fresh_view(platform: Platform, options: InstanceOptions, work: Callable[[Instance], T]) -> T:
    """Run `work`, from the start again whenever it raises OutdatedError."""
    for _ in range(MOST_LOOKS):
        instance = Instance(platform, options)
        try:
            return work(instance)
        except OutdatedError:
            pass
        except RequestError as error:
            # Gitea fails a read of a repository that the holder of the lease renames at that moment.
            is_bystander = (error.method, error.reason) == ("GET", "server_error") and "changed" not in error.details
            if not is_bystander or (
                platform.ledger.read(options.code).sha == instance.entry.sha and not instance.entry.is_held
            ):
                raise
    what = f"other jobs took their turn on {options.code} {MOST_LOOKS} times before this one could"
    raise LifecycleError("operation_in_progress", what, advice="Run again when they have ended.")
