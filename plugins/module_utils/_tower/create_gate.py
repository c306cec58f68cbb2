"""The create gate's first two steps for an instance: the ledger, then the Application."""

from __future__ import annotations

import dataclasses

from .._argocd import create_gate
from .._argocd.delete import sweep
from .._base.advice import Advice, remedy
from .._base.resources import Resource, listed, named
from .._ledger.lease import OutdatedError
from .._ledger.record import DELETE, LeftBehind, Record, Stage
from .._lifecycle import gate
from .._lifecycle.checks import Consent, check
from .._lifecycle.evidence import YES, Cause, Evidence, unknown
from .._lifecycle.options import DeleteOptions
from .._lifecycle.phases import Holder, Phase, Step, next_step
from .._lifecycle.plan import Action, Hazard, Item, Plan, Risk, volumes_in
from .._lifecycle.site import Site
from . import leftovers, marks, tenant_repository
from .delete import InstanceDelete
from .instance import Instance

_DATA_ADVICE = (
    remedy("If it is the same tenant, set", reuse_data=True),
    remedy("For a new tenant, remove those volumes and set", forget_leftovers=True),
)
_FORGET_ADVICE = remedy("If you have removed them, or the cluster is gone for good, set", forget_leftovers=True)


def await_turn(instance: Instance) -> bool:
    """Return when no other operation stands in the way; in check mode, True if a delete is yet to end."""
    waiting, app, check_mode = instance.options.waiting, instance.app, instance.task.check_mode
    # Check mode predicts what follows another job's create or update, and need not wait for it.
    holder = Holder.NOBODY if check_mode and instance.holder is Holder.OTHER else instance.holder
    phase = instance.facts.phase
    step = next_step(phase, gate.request_of(waiting), holder)
    if step in (Step.CREATE, Step.UPDATE):
        return False
    if step is Step.REFUSE:
        if app and phase is Phase.TERMINATING and holder is Holder.NOBODY:
            raise create_gate.terminating(instance.argocd, app)
        raise gate.delete_in_progress(instance.code, instance.operation.origin, instance.diagnose_delete())
    if check_mode:
        return True
    if step is Step.AWAIT_LEASE:
        instance.await_release(waiting.for_delete if holder is Holder.DELETE else 0)
    elif app and step is Step.AWAIT_CASCADE:
        create_gate.await_cascade(instance.argocd, app, waiting)
    else:
        _finish_delete(instance, step)
    raise OutdatedError


def clear_destination(instance: Instance, record: Record, site: Site, *, predicting: bool) -> None:
    """Refuse a place where an earlier tenant's objects are on record, after sweeping them if the task waits."""
    options = instance.options
    if options.forget_leftovers:
        return
    here = leftovers.maybe_at(instance, record, site)
    data = [item for left, there in here for item in _data(instance, left, there)] + _unrecorded(instance)
    check(Plan(data), Consent(frozenset([Hazard.EARLIER_DATA] if options.reuse_data else [])))
    for left, there in here:
        if not left.leftovers or (options.reuse_data and not left.sweepable):
            continue
        # The delete that follows a preflight sweeps too.
        sweeps = options.waiting.awaits_delete or options.preflight
        if not leftovers.can_look(instance, left) or (predicting and not sweeps):
            _refuse(instance, left.leftovers, there, sweepable=left.sweepable)
        if predicting:
            sweep.predict(instance.argocd, left.site, left.leftovers, _without_force(instance))
            continue
        operation = instance.new_operation(DELETE, uid=left.uid, intent=instance.operation.intent, stage=Stage.SWEEP)
        with instance.leased(instance.record.starting(operation)) as lease:
            outcome = leftovers.sweep(instance, lease, left, _for_sweep(instance), only_look=not sweeps)
            _refuse(instance, outcome.leftovers, there, sweepable=outcome.sweepable)
            lease.close("succeeded")
        raise OutdatedError


def _data(instance: Instance, left: LeftBehind, there: Evidence) -> list[Item]:
    volumes = volumes_in(left.retained)
    what = f"the earlier {instance.code} has left its data there: {named(volumes)}"
    details = {"retained": listed(volumes), "leftovers": listed(left.leftovers)}
    risk = Risk(Hazard.EARLIER_DATA, _saying(there, what), _DATA_ADVICE, details)
    return [Item(each, Action.TAKE_OVER, YES, (risk,)) for each in volumes]


def _unrecorded(instance: Instance) -> list[Item]:
    """An archive with our mark shows that there was a tenant, and only its lost record knew what it left."""
    repo = instance.repo
    if instance.entry.sha or not (repo and repo["archived"] and marks.of_repository(repo)):
        return []
    what = f"the ledger has lost its record of the earlier {instance.code}, whose volumes may still be on a cluster"
    risk = Risk(Hazard.EARLIER_DATA, unknown(Cause.NOT_RECORDED, what), _DATA_ADVICE, {"leftovers": []})
    return [Item(tenant_repository.as_resource(instance.repository, repo), Action.TAKE_OVER, YES, (risk,))]


def _refuse(instance: Instance, found: list[Resource], there: Evidence, *, sweepable: bool) -> None:
    what = f"the delete of {instance.code} has left objects there that are not proved gone: {named(found)}"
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


def _without_force(instance: Instance) -> DeleteOptions:
    asked = instance.options.deleting
    return DeleteOptions(stall_timeout=asked.stall_timeout, delete_shared_namespace=asked.delete_shared_namespace)


def _for_sweep(instance: Instance) -> DeleteOptions:
    """The delete that left these was forced already, so a create may go on with the finalizers that it names."""
    asked = instance.options.deleting
    names = asked.remove_finalizers if asked.force else []
    return dataclasses.replace(_without_force(instance), force=bool(names), remove_finalizers=names)


def _finish_delete(instance: Instance, step: Step) -> None:
    """Finish it as its record intends, and never by force. The create's settings are not the delete's."""
    asked = instance.options
    spares_repository = asked.reuse_data and instance.operation.intent.repo_on_delete == "delete"
    finishing = dataclasses.replace(
        asked,
        deleting=_without_force(instance),
        settings={},
        repo_on_delete="archive" if spares_repository else None,
        forget_leftovers=False,
        adopt=False,
    )
    # They go on record all the same: a create forgets only those at its own destination.
    deletion = InstanceDelete(instance, finishing, accepts_leftovers=asked.forget_leftovers)
    if step is Step.DELETE:
        deletion.run(step)
    else:
        deletion.verify(may_sweep=asked.waiting.awaits_delete)
