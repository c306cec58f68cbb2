"""What an update asks of the ledger, and what it tells it."""

from __future__ import annotations

from .._argocd import clusters
from .._argocd.handle import AppHandle
from .._model.application import Application
from .._model.record import DELETE, Record
from . import leftovers, volumes
from .changes import Difference
from .lease import Lease
from .subject import Subject


def is_unfinished(subject: Subject) -> bool:
    """The ledger must not go on showing a killed or failed operation on an Application that is well."""
    last = subject.operation
    return last.status == "running" or (
        last.status == "failed" and last.kind != DELETE and subject.options.waiting.wait
    )


def started(subject: Subject, kind: str, handle: AppHandle) -> Record:
    record, app = subject.record, handle.app
    return record.starting(subject.new_operation(kind, uid=app.uid, replaces=subject.options.uid)).but(
        site=clusters.located(subject.argocd, app.site),
        retired_repository=None,
        retired_values=None,
        # This change may prune a StatefulSet.
        claims=volumes.with_present(record.claims, handle),
    )


def forgetting(subject: Subject, app: Application) -> Difference:
    record, found = subject.record, []
    if subject.options.forget_leftovers:
        found = volumes.unseen(record.claims, AppHandle(subject.argocd, app))
        for each in leftovers.at(subject, record, app.site, forgetting=True):
            found += each.leftovers + each.retained
    return Difference(f"leftovers of {subject.code}", {"on_record": [*map(str, found)]}, {"on_record": []})


def forget(subject: Subject, lease: Lease, handle: AppHandle) -> None:
    if forgetting(subject, handle.app).needed:
        elsewhere = leftovers.elsewhere(subject, lease.record, handle.app.site, forgetting=True)
        lease.note(left_behind=elsewhere, claims=volumes.with_present([], handle))


def close(lease: Lease, handle: AppHandle) -> None:
    lease.note(claims=volumes.with_present(lease.record.claims, handle))
    lease.close("succeeded")
