"""Deletes an instance under its lease: the Application, the proof, and the repository last."""

from __future__ import annotations

import dataclasses
import math

from .._argocd import temporary_apps as stand_ins
from .._argocd.api import applications
from .._argocd.api.application import PROBE, Application, Site
from .._argocd.api.handle import AppHandle
from .._argocd.delete import verify as aftermath
from .._argocd.delete.cascade import Teardown
from .._argocd.owned_objects import Holdings
from .._base.errors import LifecycleError
from .._base.task import Json, given
from .._ledger.lease import Lease, OutdatedError
from .._ledger.record import CREATE, DELETE, Operation, Record
from .._lifecycle.changes import Change, carry_out
from .._lifecycle.outcome import DeleteOptions, Outcome
from . import dependencies
from . import leftovers as remains
from . import tenant_repository as retirement
from .instance import Instance, with_fresh_view
from .leftovers import LeaseJournal, entries
from .platform import Platform
from .settings import Settings

_INTENT = ("repo_on_delete", "delete_volumes", "delete_first", "delete_shared_namespace", "adopt")


def remove(platform: Platform, params: Json, *, going_too: frozenset[str] = frozenset()) -> Json:
    """`going_too` are instances that check mode must take for deleted."""
    pinned, joined = params["uid"], None

    def work(instance: Instance) -> Json:
        nonlocal pinned, joined
        operation, options = instance.operation, DeleteOptions.of(params)
        if joined and (operation.id != joined or not operation.is_unfinished_delete):
            return _result_of_joined(instance, joined, pinned)
        if pinned and _uid(instance) != pinned:
            return {"changed": False, **Outcome(pinned).result()}
        if instance.entry.is_held and not platform.task.check_mode:
            if operation.is_unfinished_delete:
                if not options.wait:
                    return {"changed": False, **Outcome(operation.uid, finished=False).result()}
                pinned, joined = operation.uid, operation.id
            # Force needs the lease, and the holder's own stall timeout will free it.
            patience = math.inf if options.force else options.stall_timeout
            instance.await_release(patience if operation.kind == DELETE else 0)
            raise OutdatedError
        return Removal(instance, params, going_too).run()

    result = with_fresh_view(platform, params, work)
    if result["finished"] and result["leftovers"]:
        platform.task.warn(Outcome(leftovers=remains.resources(result["leftovers"])).warning(params["code"]))
    return {"code": params["code"], **result}


def _uid(instance: Instance) -> str | None:
    """Name the incarnation that a delete would be about."""
    return instance.app.uid if instance.app else instance.operation.uid or instance.record.living_uid


def _result_of_joined(instance: Instance, joined: str, uid: str | None) -> Json:
    record = instance.record
    status = next((each["status"] for each in record.log if each["id"] == joined), "succeeded")
    if status == "failed":
        what = f"the delete of {instance.code} that this job had joined has failed before it began"
        raise LifecycleError("conflict", what, advice="Run again.")
    outcome = Outcome(uid, leftovers=record.leftovers, retained=record.retained, forced=status == "forced")
    return {"changed": False, **outcome.result()}


class Removal:
    """One turn at a delete, new or unfinished, while nobody holds the lease."""

    def __init__(self, instance: Instance, params: Json, going_too: frozenset[str] = frozenset()) -> None:
        self._instance, self._task, self._argocd = instance, instance.task, instance.platform.argocd
        self._going_too = going_too
        last = instance.operation
        self._resuming = last.is_unfinished_delete and _uid(instance) == last.uid
        earlier = last.intent if last.kind == DELETE and _uid(instance) == last.uid and last.begun else {}
        self._intent = {
            **earlier,
            **{name: value for name, value in given(params, *_INTENT).items() if name != "adopt" or value},
        }
        self._params = {**params, **self._intent}
        self._options = DeleteOptions.of({**self._params, **({"protected": False} if self._resuming else {})})

    def run(self) -> Json:
        instance = self._instance
        instance.require_ours()
        if instance.app:
            return self._delete(instance.app)
        if self._resuming or self._went_unrecorded():
            return self.conclude()
        return self._tidy()

    def conclude(self, *, sweep: bool = True) -> Json:
        """Finish a delete whose Application is gone, whoever removed it."""
        instance, last, site = self._instance, self._instance.operation, self._instance.record.site
        was_ours, preview = last.is_unfinished_delete, self._preview(None)
        intended = remains.intention(instance, last.uid if was_ours else _uid(instance))
        # Without a uid there would be nothing to pin a later wait to.
        postponed = not self._options.wait and bool(intended.uid)
        if self._task.check_mode or postponed:
            outcome = dataclasses.replace(intended, finished=not postponed)
            return {**preview, **outcome.result(), "changed": not (postponed and was_ours)}
        record = self._started(intended.uid, resuming=was_ours).but({"retained": entries(intended.retained)})
        with instance.leased(record) as lease:
            outcome = intended
            if instance.occupant and PROBE in instance.occupant.annotations:
                stand_ins.remove(AppHandle(self._argocd, instance.occupant, lease.fence))
            if site:
                look = aftermath.sweep if intended.sweepable and sweep and not intended.forced else aftermath.judge
                journal = LeaseJournal(lease)
                outcome = look(self._argocd, site, intended, self._options, journal, blind=not intended.deleted)
            return {**preview, **self._finish(lease, site, outcome), "changed": True}

    def _went_unrecorded(self) -> bool:
        """Whether another tool may have deleted the Application, and left its objects alive."""
        instance = self._instance
        killed_create = (instance.operation.kind, instance.operation.status) == (CREATE, "running")
        return bool(instance.record.living_uid) or (killed_create and not instance.occupant)

    def _delete(self, app: Application) -> Json:
        instance, options = self._instance, self._options
        instance.require_place(app)
        if instance.given.get("destination") and not applications.same_cluster(
            self._argocd, Settings().overlaid(instance.given).target, app.site.destination
        ):
            what = f"{instance.code} is on {app.site.cluster}, not on {instance.given['destination']}"
            raise LifecycleError("conflict", what, advice="If that is the one you mean, leave destination out.")
        if not (app.terminating or self._resuming or self._params["ignore_dependants"]):
            dependencies.refuse_dependants(instance, self._going_too)
        last = instance.operation
        earlier, kept = (last.resources, last.retained) if self._resuming else ([], instance.record.claims)
        teardown = Teardown(self._argocd, app, options, Holdings(remains.resources(earlier), remains.resources(kept)))
        preview = self._preview(app)
        if self._task.check_mode or (self._resuming and app.terminating and not options.wait):
            outcome = teardown.predict()
            outcome = outcome.accepted(instance.code, force=options.force) if options.wait else outcome
            return {**preview, **outcome.result(), "changed": options.wait or not (self._resuming and app.terminating)}
        holdings = {"resources": entries(teardown.holdings.going, earlier), "retained": entries(teardown.retained)}
        record = self._started(app.uid, resuming=self._resuming).but({**holdings, "forcing": False})
        chosen = dataclasses.asdict(Settings.of(app))
        with instance.leased(record.but(site=app.site, settings=chosen, retired_repository=None)) as lease:
            self._task.report(f"{instance.code}: deleting")
            outcome = self._tear_down(teardown, lease, app)
            if not outcome.finished:
                lease.close("pending")
                return {**preview, **outcome.result(), "changed": True}
            return {**preview, **self._finish(lease, app.site, outcome), "changed": True}

    def _tear_down(self, teardown: Teardown, lease: Lease, app: Application) -> Outcome:
        try:
            return teardown.run(LeaseJournal(lease))
        except LifecycleError:
            # A delete that has touched nothing must not shut the gate on a healthy instance.
            if not (self._resuming or app.terminating or teardown.has_begun):
                lease.note({"begun": False})
            raise

    def _started(self, uid: str | None, *, resuming: bool, sweep: bool = False) -> Record:
        instance = self._instance
        intent = {**self._intent, "repository": instance.repo and instance.repo["id"]}
        if resuming:
            return instance.record.but({"intent": {**intent, "repository": instance.operation.intent["repository"]}})
        operation: Operation = instance.new_operation(DELETE, uid=uid, intent=intent, begun=True, sweep=sweep)
        return instance.record.starting(operation)

    def _finish(self, lease: Lease, site: Site | None, outcome: Outcome) -> Json:
        instance = self._instance
        if site:
            outcome = remains.with_the_unknown(outcome, site)
            lease.note(remains=remains.replaced(instance, lease.record, site, outcome), claims=[])
        accepting = self._options.force or self._forgets or self._params.get("accept_leftovers")
        outcome = outcome.accepted(instance.code, force=bool(accepting) or outcome.forced)
        if self._forgets:
            lease.note(remains=[])
        self._close(lease, "forced" if outcome.forced else "succeeded")
        return outcome.result()

    def _close(self, lease: Lease, status: str) -> None:
        # Another tool may have made a successor, whose repository this now is.
        app, repo, operation = self._instance.app, self._instance.repo, lease.record.operation
        successor = (app and app.uid != operation.uid) or (repo and repo["id"] != operation.intent["repository"])
        refusal = None if successor else retirement.retire(self._instance, lease, self._repo_fate(lease.record))
        lease.close(status, resources=[], retained=[])
        if refusal:
            raise refusal

    def _tidy(self) -> Json:
        """With no Application and no unfinished delete, there may still be leftovers, a stand-in or the repository."""
        instance, record = self._instance, self._instance.record
        preview = self._preview(None)
        reachable = [] if self._forgets else [each for each in record.remains if remains.can_look(instance, each)]
        changed = bool(preview["changed"] or instance.occupant or (self._forgets and record.remains))
        outcome = Outcome(instance.operation.uid, leftovers=record.leftovers, retained=record.retained)
        if reachable and outcome.uid and not self._options.wait:
            return {"changed": False, **dataclasses.replace(outcome, finished=False).result()}
        unclosed = instance.operation.status == "running"
        if self._task.check_mode or not (changed or reachable or unclosed):
            return {**preview, **outcome.result(), "changed": changed or bool(reachable) or unclosed}
        with instance.leased(self._started(outcome.uid, resuming=False, sweep=True)) as lease:
            if instance.occupant:
                stand_ins.remove(AppHandle(self._argocd, instance.occupant, lease.fence))
            lease.note(remains=[] if self._forgets else record.remains)
            swept = [remains.sweep(instance, lease, each, self._options) for each in reachable]
            self._close(lease, "forced" if lease.record.leftovers else "succeeded")
        left, gone = lease.record.leftovers, [resource for each in swept for resource in each.deleted]
        outcome = Outcome(outcome.uid, gone, left, lease.record.retained, forced=any(each.forced for each in swept))
        return {**preview, **outcome.result(), "changed": changed or unclosed or len(left) != len(record.leftovers)}

    @property
    def _forgets(self) -> bool:
        return bool(self._params["forget_leftovers"])

    def _repo_fate(self, record: Record) -> str:
        fate: str = self._intent.get("repo_on_delete", "archive")
        if fate == "delete" and record.leftovers and not self._forgets:
            self._task.warn(f"{self._instance.repository} is archived, not deleted, while there are leftovers.")
            return "archive"
        return fate

    def _preview(self, app: Application | None) -> Json:
        code, record = self._instance.code, self._instance.record
        application = Change(f"Application {code}", dataclasses.asdict(Settings.of(app)) if app else None, None)
        return carry_out(self._task, [application, retirement.change(self._instance, self._repo_fate(record))])
