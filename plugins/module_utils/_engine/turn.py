"""The create gate's first two steps with a ledger: the record, then the Application."""

from __future__ import annotations

import dataclasses

from .._base.advice import Advice, remedy
from .._base.fence import OutdatedError
from .._base.resources import Resource, listed, named
from .._decide import gate
from .._decide.checks import Consent, check
from .._decide.phases import Holder, Phase, Step, next_step
from .._kinds.application import gate as create_gate
from .._kinds.application.delete import sweep
from .._model.evidence import YES, Evidence
from .._model.operation_options import DATA_ADVICE
from .._model.options import DeleteOptions
from .._model.plan import Action, Hazard, Item, Plan, Risk
from .._model.record import DELETE, LeftBehind, Record, Stage
from .._model.site import Site
from . import leftovers
from .delete import RecordedDelete
from .subject import S, Subject

_FORGET_ADVICE = remedy("If you have removed them, or the cluster is gone for good, set", forget_leftovers=True)


def await_turn(subject: S, deletion: type[RecordedDelete[S]]) -> bool:
    """Return when no other operation stands in the way; in check mode, True if a delete is yet to end."""
    waiting, app, check_mode = subject.options.waiting, subject.app, subject.task.check_mode
    # Check mode predicts what follows another job's create or update, and need not wait for it.
    holder = Holder.NOBODY if check_mode and subject.holder is Holder.OTHER else subject.holder
    phase = subject.facts.phase
    step = next_step(phase, gate.request_of(waiting), holder)
    if step in (Step.CREATE, Step.UPDATE):
        return False
    if step is Step.REFUSE:
        if app and phase is Phase.TERMINATING and holder is Holder.NOBODY:
            raise create_gate.terminating(subject.argocd, app)
        raise gate.delete_in_progress(subject.code, subject.operation.origin, subject.diagnose_delete())
    if check_mode:
        return True
    if step is Step.AWAIT_LEASE:
        subject.await_release(waiting.for_delete if holder is Holder.DELETE else 0)
    elif app and step is Step.AWAIT_CASCADE:
        create_gate.await_cascade(subject.argocd, app, waiting)
    else:
        deletion.finish_for_create(subject, step)
    raise OutdatedError


def clear_destination(subject: Subject, record: Record, site: Site, *, predicting: bool) -> None:
    """Refuse a place where an earlier tenant's objects are on record, after sweeping them if the task waits."""
    options = subject.options
    if options.forget_leftovers:
        return
    here = leftovers.maybe_at(subject, record, site)
    data = [item for left, there in here for item in _data(subject, left, there)] + subject.unrecorded_data()
    check(Plan(data), Consent(frozenset([Hazard.EARLIER_DATA] if options.reuse_data else [])))
    for left, there in here:
        if not left.leftovers or (options.reuse_data and not left.sweepable):
            continue
        # The delete that follows a preflight sweeps too.
        sweeps = options.waiting.awaits_delete or options.preflight
        if not leftovers.can_look(subject, left) or (predicting and not sweeps):
            _refuse(subject, left.leftovers, there, sweepable=left.sweepable)
        if predicting:
            sweep.predict(subject.argocd, left.site, left.leftovers, subject.options.without_force)
            continue
        operation = subject.new_operation(DELETE, uid=left.uid, intent=subject.operation.intent, stage=Stage.SWEEP)
        with subject.leased(subject.record.starting(operation)) as lease:
            outcome = leftovers.sweep(subject, lease, left, _for_sweep(subject), only_look=not sweeps)
            _refuse(subject, outcome.leftovers, there, sweepable=outcome.sweepable)
            lease.close("succeeded")
        raise OutdatedError


def _data(subject: Subject, left: LeftBehind, there: Evidence) -> list[Item]:
    volumes = subject.data_in(left)
    what = f"the earlier {subject.code} has left its data there: {named(volumes)}"
    details = {"retained": listed(volumes), "leftovers": listed(left.leftovers)}
    risk = Risk(Hazard.EARLIER_DATA, _saying(there, what), DATA_ADVICE, details)
    return [Item(each, Action.TAKE_OVER, YES, (risk,)) for each in volumes]


def _refuse(subject: Subject, found: list[Resource], there: Evidence, *, sweepable: bool) -> None:
    what = f"the delete of {subject.code} has left objects there that are not proved gone: {named(found)}"
    cure: Advice = (
        "They can be swept while Argo CD sees that cluster.",
        remedy("To sweep them first, set", if_deleting="wait"),
    )
    if not sweepable:
        cure = (
            "They are not swept, since they may have been left on purpose.",
            remedy("For the same tenant, set", reuse_data=True),
        )
    risk = Risk(Hazard.LEFTOVERS, _saying(there, what), (cure, _FORGET_ADVICE))
    check(Plan([Item(each, Action.TAKE_OVER, YES, (risk,)) for each in found]))


def _saying(there: Evidence, what: str) -> Evidence:
    return there.saying(f"{what} ({there.detail})" if there.detail else what)


def _for_sweep(subject: Subject) -> DeleteOptions:
    """The delete that left these was forced already, so a create may go on with the finalizers that it names."""
    asked = subject.options.deleting
    names = asked.remove_finalizers if asked.force else []
    return dataclasses.replace(subject.options.without_force, force=bool(names), remove_finalizers=names)
