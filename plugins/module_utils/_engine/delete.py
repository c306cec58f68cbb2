"""The way of a delete, from top to bottom: the intent goes on record, then come the cascade and the proof."""

from __future__ import annotations

import functools
import math
from typing import Callable, Generic, TypeVar

from .._base.errors import LifecycleError
from .._base.resources import with_uids
from .._base.task import Json
from .._decide import intents, secret_keys
from .._decide.comparison import difference
from .._decide.phases import Holder, Next, Request, next_step
from .._model.application import PROBE, Application
from .._model.difference import compared
from .._model.evidence import Cause, unknown
from .._model.objects import SecretKeys
from .._model.operation_options import OperationOptions
from .._model.outcome import Outcome
from .._model.plan import Item, Plan, Step, volumes_in
from .._model.record import DELETE, Intent, Record, Stage
from .._model.site import Site
from .._model.steps import Await, Cascade, Close, LookAgain, RemovePreviews, RemoveTemporary, Verify
from . import leftovers, purging
from .converge import converge
from .executor import Flow
from .subject import PlannedCascade, Subject

S = TypeVar("S", bound=Subject)
# The outcome, and `changed` with `diff`.
Ended = tuple[Outcome, Json]


def absent(look: Callable[[], S], deletion: Callable[[S], Deletion[S]]) -> Json:
    """A second delete joins the first, and stays on its uid."""
    joined, joined_uid = "", None

    def turn(subject: S) -> Flow[Ended]:
        nonlocal joined, joined_uid
        operation, deleting, pinned = subject.operation, subject.options.deleting, joined_uid or subject.options.uid
        if joined and (operation.id != joined or not operation.is_unfinished_delete):
            return _outcome_of_joined(subject, joined, pinned), {"changed": False}
        if pinned and subject.uid != pinned:
            return Outcome(pinned), {"changed": False}
        holder = Holder.NOBODY if subject.task.check_mode else subject.holder
        if (step := next_step(subject.facts.phase, Request.ABSENT, holder)) is Next.AWAIT_LEASE:
            if operation.is_unfinished_delete and not deleting.wait:
                return Outcome(operation.uid, finished=False), {"changed": False}
            if operation.is_unfinished_delete or subject.is_announced:
                joined, joined_uid = operation.id if operation.is_unfinished_delete else "", subject.uid
            # Force needs the lease, and the holder's own stall timeout will free it.
            patience = 0 if holder is Holder.OTHER else math.inf if deleting.force else deleting.stall_timeout
            yield Plan(steps=[Await("lease", functools.partial(subject.await_release, patience)), LookAgain()])
        return (yield from deletion(subject).run(step))

    def flow(subject: S) -> Flow[Json]:
        outcome, changes = yield from turn(subject)
        subject.task.warn(*outcome.warnings(subject.code) if outcome.finished else ())
        return {**outcome.result(), "msg": outcome.summary(subject.code, check_mode=subject.task.check_mode), **changes}

    return converge(look, flow)


class Deletion(Generic[S]):
    """One turn at a delete, new or unfinished, while nobody holds the lease."""

    # How to get at volumes again that Argo CD no longer sees.
    RESTORE = "Create it again with reuse_data"

    def __init__(
        self, subject: S, options: OperationOptions, earlier: Intent | None = None, *, accepts_leftovers: bool = False
    ) -> None:
        """`earlier` is what was asked of a delete that is on record and has not begun."""
        self._subject, self._task, self._lease, self._asked = subject, subject.task, subject.lease, options
        self._accepts_leftovers = accepts_leftovers or options.forget_leftovers
        last = subject.operation
        continues = last.kind == DELETE and last.stage is not Stage.NOT_BEGUN and subject.uid == last.uid
        self._resuming = continues and last.is_unfinished_delete
        self._intent = intents.of(options, last.intent if continues else earlier or Intent())
        self._options = intents.applied(self._intent, options.deleting)
        has_purged = last.intent.delete_volumes and (last.status == "succeeded" or last.is_unfinished_delete)
        # Whether it is for the data that a delete without delete_volumes has retained.
        self._purges = bool(options.deleting.delete_volumes) and not (
            subject.app or has_purged or options.forget_leftovers
        )

    @classmethod
    def finish_for_create(cls, subject: S, step: Next) -> Flow[Ended]:
        """Finish it as its record intends, and never by force. The create's options are not the delete's."""
        asked = subject.options
        finishing = OperationOptions(asked.waiting, asked.without_force, reuse_data=asked.reuse_data)
        # They go on record all the same: a create forgets only those at its own destination.
        deletion = cls(subject, finishing, accepts_leftovers=asked.forget_leftovers)
        return deletion.run(step) if step is Next.DELETE else deletion._verify(may_sweep=asked.waiting.awaits_delete)

    def run(self, step: Next) -> Flow[Ended]:
        self._subject.require_ours()
        if app := self._subject.app:
            return self._delete(app)
        if self._purges:
            purging.require_reach(self._subject, volumes_in(self._subject.record.claims), self.RESTORE)
        return self._verify(may_sweep=True) if step is Next.VERIFY or self._subject.witness else self._sweep()

    @property
    def _secrets_on_record(self) -> SecretKeys:
        return secret_keys.parsed(self._subject.record.generated_secrets if self._resuming else "")

    def plan(self, app: Application) -> Flow[PlannedCascade]:
        subject, options, last, resuming = self._subject, self._options, self._subject.operation, self._resuming
        yield Plan(self._plan_tenant(app, app.site, is_living=not resuming), consent=options.consent)
        going, retained = (last.going, last.retained) if resuming else ([], leftovers.remembered(subject))
        cascade = subject.plan_cascade(options, Outcome(app.uid, going, retained=retained), self._secrets_on_record)
        yield Plan(cascade.items, consent=options.consent)
        return cascade

    def _delete(self, app: Application) -> Flow[Ended]:
        subject, options, last, resuming = self._subject, self._options, self._subject.operation, self._resuming
        cascade = yield from self.plan(app)
        going = last.going if resuming else []
        secrets = secret_keys.union(self._secrets_on_record, cascade.passwords)
        is_new = not app.terminating or bool(subject.ledger.mark and not resuming)
        changes = {**self._changes(app), "changed": options.wait or is_new}
        if self._task.check_mode or (resuming and not changes["changed"]):
            outcome = self._with_last_step(cascade.predict())
            return outcome.accepted(subject.code, force=options.force) if options.wait else outcome, changes

        saving = [] if resuming else self._first_steps(app)
        # A job that finishes this delete goes straight to the cascade, so what must precede it comes before "begun".
        stage = Stage.BEGUN if resuming or (cascade.can_begin_at_once and not saving) else Stage.NOT_BEGUN
        intended = cascade.intended()
        record = self._started(app.uid, stage, resuming=resuming).but(generated_secrets=secret_keys.as_text(secrets))
        going = with_uids(intended.deleted + intended.leftovers, going)
        record = record.with_operation(stage=stage, going=going, retained=intended.own_retained)
        if not resuming:
            site = subject.located(app.site)
            record = record.but(site=site, settings=self._settings(app), retired_repository=None, retired_values=None)
        yield Plan(steps=[subject.begin(record)])
        if not (app.terminating or volumes_in(intended.deleted)):
            # The cascade tells of one with volumes, just before it starts.
            self._task.report(f"{subject.code}: deleting")
        try:
            outcome = yield Plan(cascade.items, [*saving, Cascade(subject.code, cascade.run)], options.consent)
        except LifecycleError:
            # A delete that has touched nothing must not shut the gate on a healthy Application.
            if not (resuming or app.terminating or cascade.has_written):
                self._lease.note_operation(stage=Stage.NOT_BEGUN)
            raise
        if outcome.finished:
            return (yield from self._finish(record.site, outcome)), changes
        yield Plan(steps=[Close("pending")])
        return self._with_last_step(outcome), changes

    def _verify(self, *, may_sweep: bool) -> Flow[Ended]:
        """Finish a delete whose Application is gone, whoever removed it."""
        subject, last, occupant = self._subject, self._subject.operation, self._subject.occupant
        was_ours, site = last.is_unfinished_delete, subject.witness.site if subject.witness else subject.record.site
        is_living = not was_ours and bool(subject.record.living_uid)
        yield Plan(self._plan_tenant(None, site, is_living=is_living), consent=self._options.consent)
        outcome, changes = leftovers.intention(subject, last.uid if was_ours else subject.uid), self._changes(None)
        # Without a uid there would be nothing to pin a later wait to.
        postponed = not self._options.wait and bool(outcome.uid)
        if self._task.check_mode or postponed:
            changes["changed"] = not (postponed and (was_ours or subject.witness))
            return self._with_last_step(outcome.but(finished=not postponed)), changes
        record = self._started(outcome.uid, Stage.BEGUN, resuming=was_ours).with_operation(retained=outcome.retained)
        probes = [RemoveTemporary(occupant)] if occupant and PROBE in occupant.annotations else []
        yield Plan(steps=[subject.begin(record), *probes])
        if site:
            unlisted = unknown(Cause.NOT_RECORDED, "no record lists its objects")
            intended = outcome if outcome.deleted else outcome.but(seen=unlisted)
            outcome = yield Plan(steps=[Verify(site, intended, self._options, may_sweep and not intended.forced)])
        return (yield from self._finish(site, outcome)), {**changes, "changed": True}

    def _finish(self, site: Site | None, outcome: Outcome) -> Flow[Outcome]:
        subject, lease = self._subject, self._lease
        if site:
            outcome = leftovers.with_the_unknown(outcome, site)
            lease.note(left_behind=leftovers.replaced(subject, lease.record, site, outcome), claims=[], removed=[])
        outcome = outcome.accepted(subject.code, force=self._options.force or self._accepts_leftovers or outcome.forced)
        outcome = yield from self._after_proof((yield from self._purge(outcome)))
        lease.note_operation(took=volumes_in(outcome.deleted))
        if self._asked.forget_leftovers:
            lease.note(left_behind=[])
        yield from self._close("forced" if outcome.forced else "succeeded")
        return self._with_last_step(outcome, lease.record)

    def _sweep(self) -> Flow[Ended]:
        """With no Application and no unfinished delete, there may still be leftovers, a probe or the repository."""
        subject, record, forgets, lease = self._subject, self._subject.record, self._asked.forget_leftovers, self._lease
        changes = self._changes(None)
        reachable = [] if forgets else [each for each in record.left_behind if leftovers.can_look(subject, each)]
        is_unclosed = subject.operation.status == "running"
        data = [each for left in record.left_behind for each in purging.data_in(left) if self._purges]
        changed = bool(
            changes["changed"] or subject.occupant or (forgets and record.left_behind) or is_unclosed or data
        )
        outcome = Outcome(subject.operation.uid, leftovers=record.leftovers, retained=record.retained)
        if reachable and outcome.uid and not self._options.wait:
            return outcome.but(finished=False), {"changed": False}
        predicted = [each for each in reachable if each.sweepable and self._task.check_mode]
        items = [item for each in predicted for item in subject.plan_sweep(each)]
        items += purging.plan(subject, record) if data else []
        yield Plan(items, [RemovePreviews(record.site)] if record.site else [], self._options.consent)
        if self._task.check_mode or not (changed or reachable):
            outcome = outcome.but(deleted=data, retained=[each for each in record.retained if each not in data])
            outcome = self._with_last_step(outcome) if changes["changed"] else outcome
            return outcome, {**changes, "changed": changed or bool(reachable)}

        started = self._started(outcome.uid, Stage.SWEEP, resuming=False)
        yield Plan(steps=[subject.begin(started), *([RemoveTemporary(subject.occupant)] if subject.occupant else [])])
        lease.note(left_behind=[] if forgets else record.left_behind)
        outcome = Outcome(outcome.uid)
        for each in reachable:
            outcome = outcome.joined((yield from leftovers.sweep(subject, each, self._options)))
        outcome = yield from self._after_proof((yield from self._purge(outcome)))
        lease.note_operation(took=volumes_in(outcome.deleted))
        yield from self._close("forced" if lease.record.leftovers else "succeeded")
        outcome = outcome.but(leftovers=lease.record.leftovers, retained=lease.record.retained)
        outcome = self._with_last_step(outcome, lease.record) if changes["changed"] else outcome
        return outcome, {**changes, "changed": changed or len(outcome.leftovers) != len(record.leftovers)}

    def _purge(self, outcome: Outcome) -> Flow[Outcome]:
        if not self._purges:
            return outcome
        purged = yield from purging.purge(self._subject, self._options, self.RESTORE)
        deleted = {each.uid for each in purged.deleted}
        return outcome.but(retained=[each for each in outcome.retained if each.uid not in deleted]).joined(purged)

    def _started(self, uid: str | None, stage: Stage, *, resuming: bool) -> Record:
        subject, intent = self._subject, self._recorded_intent(resuming=resuming)
        if resuming:
            return subject.record.with_operation(intent=intent)
        return subject.record.starting(subject.new_operation(DELETE, uid=uid, intent=intent, stage=stage))

    # An instance has more to it than its Application. It overrides what follows.

    def _changes(self, app: Application | None) -> Json:
        return compared(self._task, [difference(self._subject.name, app, None)])

    def _plan_tenant(self, app: Application | None, site: Site | None, *, is_living: bool) -> list[Item]:
        """Plan what the Application's own plan does not. It may be gone or going."""
        return []

    def _recorded_intent(self, *, resuming: bool) -> Intent:
        return self._intent

    def _settings(self, app: Application) -> Json:
        return self._subject.record.settings

    def _first_steps(self, app: Application) -> list[Step]:
        """List what must be written before the cascade begins."""
        return []

    def _after_proof(self, outcome: Outcome) -> Flow[Outcome]:
        """Remove what may go only once the record shows what else is left."""
        yield from ()
        return outcome

    def _close(self, status: str) -> Flow[None]:
        self._lease.note_operation(going=[], retained=[])
        self._lease.note(grace=None)
        yield Plan(steps=[Close(status)])

    def _with_last_step(self, outcome: Outcome, record: Record | None = None) -> Outcome:
        return outcome


def _outcome_of_joined(subject: Subject, joined: str, uid: str | None) -> Outcome:
    record = subject.record
    status = next((each.status for each in record.log if each.id == joined), "succeeded")
    if status == "failed":
        what = f"the delete of {subject.code} that this job had joined has failed before it began"
        raise LifecycleError("conflict", what, advice="Run again.")
    return Outcome(uid, leftovers=record.leftovers, retained=record.retained, forced=status == "forced")
