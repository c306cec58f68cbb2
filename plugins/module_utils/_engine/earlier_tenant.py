"""Keeps a create from a place where, by the record, an earlier one of its name has left something."""

from __future__ import annotations

import dataclasses

from .._decide.checks import earlier_data, unproved_leftovers
from .._model.evidence import Evidence
from .._model.plan import Consent, Hazard, Plan
from .._model.record import DELETE, LeftBehind, Record, Stage
from .._model.site import Site
from .._model.steps import Close, LookAgain
from . import leftovers
from .executor import Flow
from .subject import Subject


def clear(subject: Subject, record: Record, site: Site) -> Flow[None]:
    """Refuse that place, after sweeping it if the task waits."""
    options = subject.options
    if options.forget_leftovers:
        return
    here = leftovers.maybe_at(subject, record, site)
    data = subject.unrecorded_data()
    for left, there in here:
        data += earlier_data.on_record(subject.code, subject.data_in(left), left.leftovers, there)
    yield Plan(data, consent=Consent.to({Hazard.EARLIER_DATA: options.reuse_data or options.inherits}))
    for left, there in here:
        if left.leftovers and (left.sweepable or not (options.reuse_data or options.inherits)):
            yield from _sweep(subject, left, there)


def _sweep(subject: Subject, left: LeftBehind, there: Evidence) -> Flow[None]:
    options, code = subject.options, subject.code
    # The delete that follows a preflight sweeps too.
    sweeps, predicts = options.waiting.awaits_delete or options.preflight, subject.task.check_mode or options.preflight
    if not leftovers.can_look(subject, left) or (predicts and not sweeps):
        yield Plan(unproved_leftovers.found(code, left.leftovers, there, sweepable=left.sweepable))
    if predicts:
        yield Plan(subject.plan_sweep(left), consent=options.without_force.consent)
        return
    operation = subject.new_operation(DELETE, uid=left.uid, intent=subject.operation.intent, stage=Stage.SWEEP)
    yield Plan(steps=[subject.begin(subject.record.starting(operation))])
    # The delete that left these was forced already, so a create may go on with the finalizers that it names.
    names = options.deleting.remove_finalizers if options.deleting.force else []
    sweeping = dataclasses.replace(options.without_force, force=bool(names), remove_finalizers=names)
    sweeping = dataclasses.replace(sweeping, keep_volumes=operation.intent.keep_volumes)
    outcome = yield from leftovers.sweep(subject, left, sweeping, only_look=not sweeps)
    still_there = unproved_leftovers.found(code, outcome.leftovers, there, sweepable=outcome.sweepable)
    yield Plan(still_there, [Close("succeeded"), LookAgain()])
