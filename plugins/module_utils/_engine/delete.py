"""Deletes under the lease: the intent goes on record first, then come the Application and the proof."""

from __future__ import annotations

import abc
import dataclasses
import math
from typing import Callable, Generic

from .._argocd import clusters, generated_secrets, preview, temporary_apps
from .._argocd.generated_secrets import SecretKeys
from .._argocd.handle import AppHandle
from .._base.advice import remedy
from .._base.errors import LifecycleError
from .._base.fence import OutdatedError, no_lock
from .._base.resources import listed, named
from .._base.task import Json, given
from .._decide.phases import Holder, Request, Step, next_step
from .._kinds.application.delete import sweep
from .._kinds.application.delete.cascade import ApplicationDelete
from .._model.application import PROBE, Application
from .._model.evidence import Cause, unknown
from .._model.operation_options import OperationOptions
from .._model.outcome import Outcome
from .._model.plan import volumes_in
from .._model.record import DELETE, Intent, Record, Stage
from .._model.site import Site
from . import leftovers, volumes
from .lease import Lease
from .leftovers import LeaseJournal
from .subject import S, Subject, with_fresh_view


def absent(look: Callable[[], S], deletion: Callable[[S], RecordedDelete[S]]) -> Json:
    joined, joined_uid = "", None

    def turn(subject: S) -> tuple[Outcome, Json]:
        nonlocal joined, joined_uid
        operation, deleting, pinned = subject.operation, subject.options.deleting, joined_uid or subject.options.uid
        if joined and (operation.id != joined or not operation.is_unfinished_delete):
            return _outcome_of_joined(subject, joined, pinned), {"changed": False}
        if pinned and subject.uid != pinned:
            return Outcome(pinned), {"changed": False}
        holder = Holder.NOBODY if subject.task.check_mode else subject.holder
        if (step := next_step(subject.facts.phase, Request.ABSENT, holder)) is not Step.AWAIT_LEASE:
            return deletion(subject).run(step)
        if operation.is_unfinished_delete:
            if not deleting.wait:
                return Outcome(operation.uid, finished=False), {"changed": False}
            joined, joined_uid = operation.id, operation.uid
        # Force needs the lease, and the holder's own stall timeout will free it.
        patience = math.inf if deleting.force else deleting.stall_timeout
        subject.await_release(patience if operation.kind == DELETE else 0)
        raise OutdatedError

    def work(subject: S) -> Json:
        outcome, changes = turn(subject)
        if outcome.finished:
            subject.task.warn(*outcome.warnings(subject.code))
        return {**outcome.result(), "msg": outcome.summary(subject.code, check_mode=subject.task.check_mode), **changes}

    return with_fresh_view(look, work)


def _outcome_of_joined(subject: Subject, joined: str, uid: str | None) -> Outcome:
    record = subject.record
    status = next((each.status for each in record.log if each.id == joined), "succeeded")
    if status == "failed":
        what = f"the delete of {subject.code} that this job had joined has failed before it began"
        raise LifecycleError("conflict", what, advice="Run again.")
    return Outcome(uid, leftovers=record.leftovers, retained=record.retained, forced=status == "forced")


class RecordedDelete(abc.ABC, Generic[S]):
    """One turn at a delete, new or unfinished, while nobody holds the lease. It returns `changed` and `diff` too."""

    # How to get at volumes again that Argo CD no longer sees.
    RESTORE: str

    def __init__(self, subject: S, options: OperationOptions, *, accepts_leftovers: bool = False) -> None:
        self._subject, self._task, self._argocd, self._asked = subject, subject.task, subject.argocd, options
        self._accepts_leftovers = accepts_leftovers or options.forget_leftovers
        last = subject.operation
        continues = last.kind == DELETE and last.stage is not Stage.NOT_BEGUN and subject.uid == last.uid
        self._resuming = continues and last.is_unfinished_delete
        self._intent = intent = _intent(last.intent if continues else Intent(), options)
        self._options = dataclasses.replace(
            options.deleting,
            delete_volumes=intent.delete_volumes,
            keep_volumes=intent.keep_volumes,
            delete_first=intent.delete_first,
            delete_shared_namespace=intent.delete_shared_namespace,
            protected=intent.protected,
            cascade=intent.cascade is not False,
            propagation_policy=intent.propagation_policy,
        )

    @classmethod
    def finish_for_create(cls, subject: S, step: Step) -> None:
        """Finish it as its record intends, and never by force. The create's options are not the delete's."""
        asked = subject.options
        finishing = OperationOptions(asked.waiting, asked.without_force, reuse_data=asked.reuse_data)
        # They go on record all the same: a create forgets only those at its own destination.
        deletion = cls(subject, finishing, accepts_leftovers=asked.forget_leftovers)
        if step is Step.DELETE:
            deletion.run(step)
        else:
            deletion.verify(may_sweep=asked.waiting.awaits_delete)

    def run(self, step: Step) -> tuple[Outcome, Json]:
        self._subject.require_ours()
        if app := self._subject.app:
            return self._delete(app)
        self._refuse_unreachable_volumes()
        return self.verify() if step is Step.VERIFY else self._sweep()

    def verify(self, *, may_sweep: bool = True) -> tuple[Outcome, Json]:
        """Finish a delete whose Application is gone, whoever removed it."""
        subject, last, site = self._subject, self._subject.operation, self._subject.record.site
        was_ours = last.is_unfinished_delete
        self._check(None, site, is_living=not was_ours and bool(subject.record.living_uid))
        intended, changes = leftovers.intention(subject, last.uid if was_ours else subject.uid), self._changes(None)
        # Without a uid there would be nothing to pin a later wait to.
        postponed = not self._options.wait and bool(intended.uid)
        if self._task.check_mode or postponed:
            return self._with_last_step(intended.but(finished=not postponed)), {
                **changes,
                "changed": not (postponed and was_ours),
            }
        record = self._started(intended.uid, Stage.BEGUN, resuming=was_ours).with_operation(retained=intended.retained)
        with subject.leased(record) as lease:
            outcome = intended
            if subject.occupant and PROBE in subject.occupant.annotations:
                temporary_apps.remove(AppHandle(self._argocd, subject.occupant, lease.fence))
            if site:
                unlisted = unknown(Cause.NOT_RECORDED, "the ledger does not list its objects")
                intended = intended if intended.deleted else intended.but(seen=unlisted)
                outcome = leftovers.look(
                    subject, lease, site, intended, self._options, sweeps=may_sweep and not intended.forced
                )
            return self._finish(lease, site, outcome), {**changes, "changed": True}

    def _delete(self, app: Application) -> tuple[Outcome, Json]:
        subject, options, last = self._subject, self._options, self._subject.operation
        self._check(app, app.site, is_living=not self._resuming)
        earlier = (
            Outcome(app.uid, last.going, retained=last.retained)
            if self._resuming
            else Outcome(app.uid, retained=volumes.remembered(subject))
        )
        handle = AppHandle(self._argocd, app)
        secrets = generated_secrets.parsed(subject.record.generated_secrets if self._resuming else "")
        deletion, changes = ApplicationDelete(handle, options, earlier, secrets=secrets), self._changes(app)
        if deletion.keeps_a_volume and (found := self._secrets_of_the_data(app)):
            secrets = generated_secrets.union(secrets, found)
            deletion = ApplicationDelete(handle, options, earlier, secrets=secrets)
        under_way = self._resuming and app.terminating
        if self._task.check_mode or (under_way and not options.wait):
            outcome = self._with_last_step(deletion.predict())
            outcome = outcome.accepted(subject.code, force=options.force) if options.wait else outcome
            return outcome, {**changes, "changed": options.wait or not under_way}
        saving = None if self._resuming else self._saving(app)
        # A job that finishes this delete goes straight to the cascade, so what must precede it comes before "begun".
        is_begun = self._resuming or (deletion.can_begin_at_once and not saving)
        intended, stage = deletion.intended(), Stage.BEGUN if is_begun else Stage.NOT_BEGUN
        record = self._started(app.uid, stage, resuming=self._resuming).with_operation(
            stage=stage,
            going=leftovers.with_uids(intended.deleted + intended.leftovers, earlier.deleted),
            retained=intended.own_retained,
        )
        record = record.but(generated_secrets=generated_secrets.as_text(secrets))
        if not self._resuming:
            site = clusters.located(self._argocd, app.site)
            record = record.but(site=site, settings=self._settings(app), retired_repository=None, retired_values=None)
        with subject.leased(record) as lease:
            self._task.report(f"{subject.code}: deleting")
            try:
                if saving:
                    saving(lease)
                outcome = deletion.run(LeaseJournal(lease))
            except LifecycleError:
                # A delete that has touched nothing must not shut the gate on a healthy Application.
                if not (self._resuming or app.terminating or handle.has_written):
                    lease.note_operation(stage=Stage.NOT_BEGUN)
                raise
            if not outcome.finished:
                lease.close("pending")
                return self._with_last_step(outcome), {**changes, "changed": True}
            return self._finish(lease, record.site, outcome), {**changes, "changed": True}

    def _sweep(self) -> tuple[Outcome, Json]:
        """With no Application and no unfinished delete, there may still be leftovers, a witness or the repository."""
        subject, record, forgets = self._subject, self._subject.record, self._asked.forget_leftovers
        changes = self._changes(None)
        reachable = [] if forgets else [each for each in record.left_behind if leftovers.can_look(subject, each)]
        unclosed = subject.operation.status == "running"
        changed = bool(changes["changed"] or subject.occupant or (forgets and record.left_behind) or unclosed)
        outcome = Outcome(subject.operation.uid, leftovers=record.leftovers, retained=record.retained)
        if reachable and outcome.uid and not self._options.wait:
            return outcome.but(finished=False), {"changed": False}
        if record.site and not self._task.check_mode:
            preview.remove_abandoned(self._argocd, record.site, no_lock)
        if self._task.check_mode or not (changed or reachable):
            for each in reachable:
                sweep.predict(self._argocd, each.site, each.leftovers if each.sweepable else [], self._options)
            return self._with_last_step(outcome) if changes["changed"] else outcome, {
                **changes,
                "changed": changed or bool(reachable),
            }
        with subject.leased(self._started(outcome.uid, Stage.SWEEP, resuming=False)) as lease:
            if subject.occupant:
                temporary_apps.remove(AppHandle(self._argocd, subject.occupant, lease.fence))
            lease.note(left_behind=[] if forgets else record.left_behind)
            outcome = Outcome(outcome.uid)
            for each in reachable:
                outcome = outcome.joined(leftovers.sweep(subject, lease, each, self._options))
            outcome = self._after_proof(lease, outcome)
            self._close(lease, "forced" if lease.record.leftovers else "succeeded")
        outcome = outcome.but(leftovers=lease.record.leftovers, retained=lease.record.retained)
        changed |= len(outcome.leftovers) != len(record.leftovers)
        return self._with_last_step(outcome, lease.record) if changes["changed"] else outcome, {
            **changes,
            "changed": changed,
        }

    def _refuse_unreachable_volumes(self) -> None:
        """Without an Application, nothing shows a StatefulSet's claims to Argo CD."""
        subject, last = self._subject, self._subject.operation
        if not self._asked.deleting.delete_volumes or self._asked.forget_leftovers:
            return
        kept = volumes_in([*{each.key: each for each in subject.record.retained + subject.record.claims}.values()])
        if kept and not (last.kind == DELETE and last.intent.delete_volumes):
            what = f"the Application {subject.code} is gone, so delete_volumes can no longer reach {named(kept)}"
            advice = (
                f"Nothing was changed. {self.RESTORE}, and then this delete.",
                remedy("Or remove them yourself, and set", forget_leftovers=True),
            )
            raise LifecycleError("leftovers_present", what, advice=advice, retained=listed(kept), leftovers=[])

    def _started(self, uid: str | None, stage: Stage, *, resuming: bool) -> Record:
        subject, intent = self._subject, self._recorded_intent(resuming=resuming)
        if resuming:
            return subject.record.with_operation(intent=intent)
        return subject.record.starting(subject.new_operation(DELETE, uid=uid, intent=intent, stage=stage))

    def _finish(self, lease: Lease, site: Site | None, outcome: Outcome) -> Outcome:
        subject = self._subject
        if site:
            outcome = leftovers.with_the_unknown(outcome, site)
            lease.note(left_behind=leftovers.replaced(subject, lease.record, site, outcome), claims=[], removed=[])
        outcome = outcome.accepted(subject.code, force=self._options.force or self._accepts_leftovers or outcome.forced)
        outcome = self._after_proof(lease, outcome)
        if self._asked.forget_leftovers:
            lease.note(left_behind=[])
        self._close(lease, "forced" if outcome.forced else "succeeded")
        return self._with_last_step(outcome, lease.record)

    # An instance has more to it than its Application. It overrides what follows.

    @abc.abstractmethod
    def _changes(self, app: Application | None) -> Json: ...

    def _check(self, app: Application | None, site: Site | None, *, is_living: bool) -> None:
        """Check what the Application's own plan does not. It may be gone or going."""

    def _recorded_intent(self, *, resuming: bool) -> Intent:
        return self._intent

    def _settings(self, app: Application) -> Json:
        return self._subject.record.settings

    def _secrets_of_the_data(self, app: Application) -> SecretKeys:
        return {}

    def _saving(self, app: Application) -> Callable[[Lease], None] | None:
        """Return what must be written before the cascade begins."""
        return None

    def _after_proof(self, lease: Lease, outcome: Outcome) -> Outcome:
        """Remove what may go only once the record shows what else is left."""
        return outcome

    def _close(self, lease: Lease, status: str) -> None:
        lease.close(status, going=[], retained=[])

    def _with_last_step(self, outcome: Outcome, record: Record | None = None) -> Outcome:
        return outcome


def _intent(earlier: Intent, options: OperationOptions) -> Intent:
    """What the task leaves out stays as the delete on record was asked."""
    deleting = options.deleting
    asked = {
        "cascade": None if deleting.cascade else False,
        "propagation_policy": deleting.propagation_policy,
        "delete_volumes": False if deleting.keep_volumes else deleting.delete_volumes,
        "keep_volumes": False if deleting.delete_volumes else deleting.keep_volumes,
        "delete_first": deleting.delete_first,
        "delete_shared_namespace": deleting.delete_shared_namespace,
        "protected": deleting.protected,
        "adopt": options.adopt or None,
    }
    return dataclasses.replace(earlier, **given(asked))
