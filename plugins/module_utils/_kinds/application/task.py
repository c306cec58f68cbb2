"""Brings one plain Application to the state that a task asks for, under the lease if the task names a ledger."""

from __future__ import annotations

import contextlib
import functools

from ..._argocd import clusters
from ..._argocd.client import ArgoCD, DestinationError
from ..._argocd.handle import AppHandle, GoneError
from ..._argocd.owned_objects import Managed
from ..._base.advice import remedy
from ..._base.errors import InputError
from ..._base.fence import NeedsLeaseError, OutdatedError, without_lease
from ..._base.options import typed
from ..._base.task import Json, Task
from ..._decide.gate import still_there
from ..._engine import create, delete, update, volumes
from ..._engine import turn as gate
from ..._engine.changes import compared
from ..._engine.subject import with_fresh_view
from ..._ledger.kubernetes import KubernetesLedger
from ..._ledger.options import LedgerOptions
from ..._model.application import LEDGER, Application
from ..._model.operation_options import OperationOptions
from ..._model.plan import Item
from ..._model.record import UPDATE
from ..declared import Declared
from . import cluster_changes
from .gate import Gate
from .plain import Plain, PlainDelete, code_of
from .state import ApplicationState, Options, asked


def converge(task: Task) -> Json:
    (declared, options), chosen = asked(task), typed(LedgerOptions, task.params)
    recording = typed(OperationOptions, task.params, waiting=options.waiting, deleting=options.deleting)
    if chosen.ledger:
        recording.refuse_recreate_without_data()
        state: ApplicationState = _RecordedState(ArgoCD(task), declared, options, chosen, recording)
    elif recording.forget_leftovers:
        raise InputError("forget_leftovers needs a ledger", advice=remedy("Set", ledger="kubernetes"))
    else:
        state = ApplicationState(ArgoCD(task), declared, options)
    return cluster_changes.previewed(task, typed(cluster_changes.Options, task.params), state.converge)


class _RecordedState(ApplicationState):
    _subject: Plain

    def __init__(
        self, argocd: ArgoCD, declared: Declared, options: Options, chosen: LedgerOptions, recording: OperationOptions
    ) -> None:
        super().__init__(argocd, declared, options)
        self._ledger = KubernetesLedger(chosen.cluster(self._task), chosen.namespace)
        self._actor, self._recording = chosen.signed, recording

    def absent(self) -> Json:
        return delete.absent(self._look, lambda subject: PlainDelete(subject, self._recording))

    def present(self) -> Json:
        return with_fresh_view(self._look, self._turn)

    def _look(self) -> Plain:
        is_strict = self._options.state == "absent" or bool(self._options.project)
        find = functools.partial(self._find, only_in_project=is_strict)
        code = code_of(self._argocd, self._name, self._declared.namespace)
        self._subject = Plain(self._argocd, self._ledger, self._actor, self._recording, code, find)
        return self._subject

    def _turn(self, subject: Plain) -> Json:
        subject.require_ours()
        if self._options.preflight:
            return self._check_recreate(subject)
        if subject.facts.state == "deleting":
            # Bad input must not wait for a delete, or finish one.
            self._check(self._manifest(None), None)
        app = None if gate.await_turn(subject, PlainDelete) else subject.app
        if self._task.previews:
            return self._foresee(app, self._recording.consent_to_update if app else self._recording.consent_to_create)
        if app and app.uid != self._recording.uid:
            return self._update(app)
        if app and not self._task.check_mode:
            raise still_there(app.name, app.uid)
        return self._create(subject.occupant)

    def _check_recreate(self, subject: Plain) -> Json:
        result = self._preflight(subject.app, self._recording.consent_to_create)
        self._ledger.rehearse()
        site, app = Application(self._manifest(None)).site, subject.app
        gate.clear_destination(subject, create.record_after_delete(subject), site, predicting=True)
        moves = bool(app and app.site.destination != site.destination)
        return {**result, "replaces": create.replaces(subject, moves=moves)}

    def _create(self, temporary: Application | None) -> Json:
        subject, options, check_mode = self._subject, self._options, self._task.check_mode
        self._check(self._manifest(None), None)
        site = clusters.located(self._argocd, Application(self._manifest(None)).site)
        record = volumes.for_create(subject, site)
        try:
            manifest, result = self._planned_create(rehearses=True)
        except DestinationError:
            # Leftovers on a dead cluster are the more telling refusal.
            gate.clear_destination(subject, record, site, predicting=check_mode)
            raise
        gate.clear_destination(subject, record, site, predicting=check_mode)
        if check_mode:
            return result
        rendered = create.rendering(subject)
        with create.leased(subject, record, site) as lease:
            probing = Gate(
                self._argocd,
                options.waiting,
                manifest,
                self._recording.consent_to_create,
                options.validate,
                lease.fence,
                lambda probe: self._unseen(probe.app, rendered(probe)),
            )
            passed = self._pass(probing, temporary)
            create.note_created(subject, lease, passed)
            reached = self._reach(passed, changed=True)
            update.close(lease, passed.handle)
        return {**result, **reached}

    def _update(self, app: Application) -> Json:
        subject, handle = self._subject, AppHandle(self._argocd, app, without_lease)
        try:
            result, plan = self._planned_update(handle, self._recording.consent_to_update)
        except GoneError:
            # The job that has taken the lease meanwhile has removed our preview, or the Application.
            raise OutdatedError from None
        writes, forgetting = result["changed"], compared(self._task, [update.forgetting(subject, app)])
        result["diff"] += forgetting["diff"]
        is_due = writes or forgetting["changed"] or update.is_unfinished(subject) or not subject.record.living_uid
        if self._task.check_mode or not is_due:
            with contextlib.suppress(NeedsLeaseError):
                reached = self._carry_out_update(handle, plan, changed=writes)
                return {**result, **reached, "changed": is_due or reached["changed"]}
        with subject.leased(update.started(subject, UPDATE, handle)) as lease:
            handle.fence = lease.fence
            update.forget(subject, lease, handle)
            reached = self._carry_out_update(handle, plan, changed=writes)
            update.close(lease, handle)
        return {**result, **reached, "changed": True}

    def _manifest(self, app: Application | None) -> Json:
        manifest = super()._manifest(app)
        manifest["metadata"]["annotations"][LEDGER] = self._ledger.mark
        return manifest

    def _unseen(self, new: Application, rendered: list[Managed]) -> list[Item]:
        return volumes.of_others(self._subject, new.site, rendered)
