"""Deletes an instance under its lease: the Application, the proof, and the repository last."""

from __future__ import annotations

import dataclasses
import math

from .._argocd import generated_secrets, preview, temporary_apps
from .._argocd.api import clusters
from .._argocd.api.application import GROUP, PROBE, Application
from .._argocd.api.handle import AppHandle
from .._argocd.delete import sweep
from .._argocd.delete.cascade import ApplicationDelete
from .._base.advice import remedy
from .._base.errors import LifecycleError
from .._base.fence import no_lock
from .._base.resources import Resource, listed, named
from .._base.task import Json, given
from .._ledger.lease import Lease, OutdatedError
from .._ledger.record import DELETE, Intent, Record, Stage
from .._lifecycle.changes import NAMED_BY_TASK, Difference, compared
from .._lifecycle.checks import check
from .._lifecycle.evidence import NO, Cause, known, unknown
from .._lifecycle.outcome import Outcome
from .._lifecycle.phases import Holder, Request, Step, next_step
from .._lifecycle.plan import Action, Hazard, Item, Plan, Risk, volumes_in
from .._lifecycle.site import Site
from . import dependencies, effects, leftovers, saved_application, tenant_repository, volumes
from .instance import Instance, with_fresh_view
from .leftovers import LeaseJournal
from .options import InstanceOptions
from .platform import Platform
from .settings import Settings


def absent(platform: Platform, options: InstanceOptions, going_too: frozenset[str] = frozenset()) -> Json:
    """`going_too` are instances that check mode must take for deleted."""
    task, deleting = platform.task, options.deleting
    pinned, joined = options.uid, None

    def work(instance: Instance) -> tuple[Outcome, Json]:
        nonlocal pinned, joined
        operation = instance.operation
        if joined and (operation.id != joined or not operation.is_unfinished_delete):
            return _outcome_of_joined(instance, joined, pinned), {"changed": False}
        if pinned and instance.uid != pinned:
            return Outcome(pinned), {"changed": False}
        step = next_step(instance.facts.phase, Request.ABSENT, Holder.NOBODY if task.check_mode else instance.holder)
        if step is not Step.AWAIT_LEASE:
            return InstanceDelete(instance, options, going_too).run(step)
        if operation.is_unfinished_delete:
            if not deleting.wait:
                return Outcome(operation.uid, finished=False), {"changed": False}
            pinned, joined = operation.uid, operation.id
        # Force needs the lease, and the holder's own stall timeout will free it.
        patience = math.inf if deleting.force else deleting.stall_timeout
        instance.await_release(patience if operation.kind == DELETE else 0)
        raise OutdatedError

    outcome, changes = with_fresh_view(platform, options, work)
    if outcome.finished:
        task.warn(*outcome.warnings(options.code))
    summary = outcome.summary(options.code, check_mode=task.check_mode)
    return {"code": options.code, **outcome.result(), "msg": summary, **changes}


def _outcome_of_joined(instance: Instance, joined: str, uid: str | None) -> Outcome:
    record = instance.record
    status = next((each.status for each in record.log if each.id == joined), "succeeded")
    if status == "failed":
        what = f"the delete of {instance.code} that this job had joined has failed before it began"
        raise LifecycleError("conflict", what, advice="Run again.")
    return Outcome(uid, leftovers=record.leftovers, retained=record.retained, forced=status == "forced")


class InstanceDelete:
    """One turn at a delete, new or unfinished, while nobody holds the lease. It returns `changed` and `diff` too."""

    def __init__(
        self,
        instance: Instance,
        options: InstanceOptions,
        going_too: frozenset[str] = frozenset(),
        *,
        accepts_leftovers: bool = False,
    ) -> None:
        self._instance, self._task, self._argocd, self._asked = instance, instance.task, instance.argocd, options
        self._going_too, self._accepts_leftovers = going_too, accepts_leftovers or options.forget_leftovers
        last = instance.operation
        continues = last.kind == DELETE and last.stage is not Stage.NOT_BEGUN and instance.uid == last.uid
        self._resuming = continues and last.is_unfinished_delete
        self._intent = intent = _intent(last.intent if continues else Intent(), options)
        self._options = dataclasses.replace(
            options.deleting,
            delete_volumes=intent.delete_volumes,
            keep_volumes=intent.keep_volumes,
            delete_first=intent.delete_first,
            delete_shared_namespace=intent.delete_shared_namespace,
            protected=intent.protected,
        )

    def run(self, step: Step) -> tuple[Outcome, Json]:
        self._instance.require_ours()
        if app := self._instance.app:
            return self._delete(app)
        self._refuse_unreachable_volumes()
        if not (self._instance.entry.sha or self._instance.occupant or self._instance.repo):
            self._task.warn(f"There has never been an instance {self._instance.code} in {self._instance.platform.org}.")
        return self.verify() if step is Step.VERIFY else self._sweep()

    def verify(self, *, may_sweep: bool = True) -> tuple[Outcome, Json]:
        """Finish a delete whose Application is gone, whoever removed it."""
        instance, last, site = self._instance, self._instance.operation, self._instance.record.site
        was_ours = last.is_unfinished_delete
        self._check(None, site, is_living=not was_ours and bool(instance.record.living_uid))
        intended, changes = leftovers.intention(instance, last.uid if was_ours else instance.uid), self._changes(None)
        # Without a uid there would be nothing to pin a later wait to.
        postponed = not self._options.wait and bool(intended.uid)
        if self._task.check_mode or postponed:
            return self._with_repository(intended.but(finished=not postponed)), {
                **changes,
                "changed": not (postponed and was_ours),
            }
        record = self._started(intended.uid, Stage.BEGUN, resuming=was_ours).with_operation(retained=intended.retained)
        with instance.leased(record) as lease:
            outcome = intended
            if instance.occupant and PROBE in instance.occupant.annotations:
                temporary_apps.remove(AppHandle(self._argocd, instance.occupant, lease.fence))
            if site:
                unlisted = unknown(Cause.NOT_RECORDED, "the ledger does not list its objects")
                intended = intended if intended.deleted else intended.but(seen=unlisted)
                outcome = leftovers.look(
                    instance, lease, site, intended, self._options, sweeps=may_sweep and not intended.forced
                )
            return self._finish(lease, site, outcome), {**changes, "changed": True}

    def _delete(self, app: Application) -> tuple[Outcome, Json]:
        instance, options, last = self._instance, self._options, self._instance.operation
        self._require_place(app)
        self._check(app, app.site, is_living=not self._resuming)
        earlier = (
            Outcome(app.uid, last.going, retained=last.retained)
            if self._resuming
            else Outcome(app.uid, retained=volumes.remembered(instance))
        )
        handle = AppHandle(self._argocd, app)
        secrets = generated_secrets.parsed(instance.record.generated_secrets if self._resuming else "")
        if options.keep_volumes:
            secrets = generated_secrets.union(secrets, effects.secrets_of_the_data(instance, app))
        deletion, changes = ApplicationDelete(handle, options, earlier, secrets=secrets), self._changes(app)
        under_way = self._resuming and app.terminating
        if self._task.check_mode or (under_way and not options.wait):
            outcome = self._with_repository(deletion.predict())
            outcome = outcome.accepted(instance.code, force=options.force) if options.wait else outcome
            return outcome, {**changes, "changed": options.wait or not under_way}
        saving = None if self._resuming else saved_application.edit(instance, app, instance.repo)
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
            record = record.but(site=site, settings=Settings.of(app).as_options(), retired_repository=None)
        with instance.leased(record) as lease:
            self._task.report(f"{instance.code}: deleting")
            try:
                if saving and instance.repo:
                    saved_application.save(instance, lease, instance.repo, saving)
                outcome = deletion.run(LeaseJournal(lease))
            except LifecycleError:
                # A delete that has touched nothing must not shut the gate on a healthy instance.
                if not (self._resuming or app.terminating or handle.has_written):
                    lease.note_operation(stage=Stage.NOT_BEGUN)
                raise
            if not outcome.finished:
                lease.close("pending")
                return self._with_repository(outcome), {**changes, "changed": True}
            return self._finish(lease, record.site, outcome), {**changes, "changed": True}

    def _sweep(self) -> tuple[Outcome, Json]:
        """With no Application and no unfinished delete, there may still be leftovers, a witness or the repository."""
        instance, record, forgets = self._instance, self._instance.record, self._asked.forget_leftovers
        changes = self._changes(None)
        reachable = [] if forgets else [each for each in record.left_behind if leftovers.can_look(instance, each)]
        unclosed = instance.operation.status == "running"
        changed = bool(changes["changed"] or instance.occupant or (forgets and record.left_behind) or unclosed)
        outcome = Outcome(instance.operation.uid, leftovers=record.leftovers, retained=record.retained)
        if reachable and outcome.uid and not self._options.wait:
            return outcome.but(finished=False), {"changed": False}
        if record.site and not self._task.check_mode:
            preview.remove_abandoned(self._argocd, record.site, no_lock)
        if self._task.check_mode or not (changed or reachable):
            for each in reachable:
                sweep.predict(self._argocd, each.site, each.leftovers if each.sweepable else [], self._options)
            return self._with_repository(outcome) if changes["changed"] else outcome, {
                **changes,
                "changed": changed or bool(reachable),
            }
        with instance.leased(self._started(outcome.uid, Stage.SWEEP, resuming=False)) as lease:
            if instance.occupant:
                temporary_apps.remove(AppHandle(self._argocd, instance.occupant, lease.fence))
            lease.note(left_behind=[] if forgets else record.left_behind)
            outcome = Outcome(outcome.uid)
            for each in reachable:
                outcome = outcome.joined(leftovers.sweep(instance, lease, each, self._options))
            self._close(lease, "forced" if lease.record.leftovers else "succeeded")
        outcome = outcome.but(leftovers=lease.record.leftovers, retained=lease.record.retained)
        changed |= len(outcome.leftovers) != len(record.leftovers)
        return self._with_repository(outcome, lease.record) if changes["changed"] else outcome, {
            **changes,
            "changed": changed,
        }

    def _refuse_unreachable_volumes(self) -> None:
        """Without an Application, nothing shows a StatefulSet's claims to Argo CD."""
        instance, last = self._instance, self._instance.operation
        if not self._asked.deleting.delete_volumes or self._asked.forget_leftovers:
            return
        kept = volumes_in([*{each.key: each for each in instance.record.retained + instance.record.claims}.values()])
        if kept and not (last.kind == DELETE and last.intent.delete_volumes):
            what = f"the Application {instance.code} is gone, so delete_volumes can no longer reach {named(kept)}"
            advice = (
                "Nothing was changed. Run the playbook instance_restore, and then this delete.",
                remedy("Or remove them yourself, and set", forget_leftovers=True),
            )
            raise LifecycleError("leftovers_present", what, advice=advice, retained=listed(kept), leftovers=[])

    def _check(self, app: Application | None, site: Site | None, *, is_living: bool) -> None:
        """Check the end of the tenant as a whole. That is more than its Application, which may be gone or going."""
        instance, options, risks = self._instance, self._options, []
        if is_living:
            protected = Settings.of(app).protected if app else bool(instance.record.settings.get("protected"))
            risks.append(Risk(Hazard.PROTECTED, known(protected, f"{instance.code} is protected")))
        if is_living and not ((app and app.terminating) or options.ignore_dependants):
            risks.append(dependencies.dependants(instance, self._going_too))
        if site and options.cluster_dead_for is not None:
            dead = clusters.dead(self._argocd, site, options.cluster_dead_for)
            doubt = f"Nothing shows that this cluster is dead ({site.cluster}: {dead.detail})"
            risks.append(
                Risk(Hazard.LIVE_CLUSTER, NO if dead.is_yes else unknown(dead.cause or Cause.NOT_RECORDED, doubt))
            )
        tenant = (
            app.as_resource()
            if app
            else Resource(GROUP, "Application", site.app_namespace if site else "", instance.code)
        )
        check(Plan([Item(tenant, Action.DELETE, NAMED_BY_TASK, tuple(risks))]), options.consent)

    def _require_place(self, app: Application) -> None:
        asked = self._asked.settings
        self._instance.require_place(app, asked)
        if asked.get("destination"):
            there = dataclasses.replace(app.site, destination=Settings().overlaid(asked).target)
            if not clusters.same(self._argocd, there, app.site, both_in_use=True).is_yes:
                what = f"{app.name} is on {app.site.cluster}, not on {asked['destination']}"
                raise LifecycleError("conflict", what, advice="If that is the one you mean, leave destination out.")

    def _started(self, uid: str | None, stage: Stage, *, resuming: bool) -> Record:
        instance = self._instance
        repository = (
            instance.operation.intent.repository if resuming else instance.repo["id"] if instance.repo else None
        )
        intent = dataclasses.replace(self._intent, repository=repository)
        if resuming:
            return instance.record.with_operation(intent=intent)
        return instance.record.starting(instance.new_operation(DELETE, uid=uid, intent=intent, stage=stage))

    def _finish(self, lease: Lease, site: Site | None, outcome: Outcome) -> Outcome:
        instance = self._instance
        if site:
            outcome = leftovers.with_the_unknown(outcome, site)
            lease.note(left_behind=leftovers.replaced(instance, lease.record, site, outcome), claims=[], removed=[])
        outcome = outcome.accepted(
            instance.code, force=self._options.force or self._accepts_leftovers or outcome.forced
        )
        if self._asked.forget_leftovers:
            lease.note(left_behind=[])
        self._close(lease, "forced" if outcome.forced else "succeeded")
        return self._with_repository(outcome, lease.record)

    def _close(self, lease: Lease, status: str) -> None:
        # Another tool may have made a successor, whose repository this now is.
        app, repo, operation = self._instance.app, self._instance.repo, lease.record.operation
        successor = (app and app.uid != operation.uid) or (repo and repo["id"] != operation.intent.repository)
        refusal = None if successor else tenant_repository.retire(self._instance, lease, self._repo_fate(lease.record))
        lease.close(status, going=[], retained=[])
        if refusal:
            raise refusal

    def _repo_fate(self, record: Record) -> str:
        fate = self._intent.repo_on_delete or "archive"
        if fate == "delete" and record.leftovers and not self._asked.forget_leftovers:
            self._task.warn(f"{self._instance.repository} is archived, not deleted, while there are leftovers.")
            return "archive"
        return fate

    def _with_repository(self, outcome: Outcome, record: Record | None = None) -> Outcome:
        instance, fate = self._instance, self._repo_fate(record or self._instance.record)
        if not instance.repo:
            return outcome
        why = "it is archived" if fate == "archive" else ""
        last = tenant_repository.item(
            instance, instance.repository, instance.repo, tenant_repository.ACTIONS[fate], why
        )
        return outcome.but(plan=[*outcome.plan, last])

    def _changes(self, app: Application | None) -> Json:
        instance = self._instance
        application = Difference(f"Application {instance.code}", Settings.of(app).as_options() if app else None, None)
        return compared(
            self._task, [application, tenant_repository.difference(instance, self._repo_fate(instance.record))]
        )


def _intent(earlier: Intent, options: InstanceOptions) -> Intent:
    """What the task leaves out stays as the delete on record was asked."""
    deleting = options.deleting
    asked = {
        "repo_on_delete": options.repo_on_delete,
        "delete_volumes": False if deleting.keep_volumes else deleting.delete_volumes,
        "keep_volumes": False if deleting.delete_volumes else deleting.keep_volumes,
        "delete_first": deleting.delete_first,
        "delete_shared_namespace": deleting.delete_shared_namespace,
        "protected": deleting.protected,
        "adopt": options.adopt or None,
    }
    return dataclasses.replace(earlier, **given(asked))
