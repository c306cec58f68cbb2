"""The way of an update, from top to bottom."""

from __future__ import annotations

import dataclasses

from .._base.task import Json
from .._decide import drift, previews, secret_keys
from .._decide.checks import moves
from .._decide.comparison import changes_deployment, changes_policy, difference
from .._model.application import LEDGER, SYNC_DUE, Application
from .._model.difference import Difference, compared
from .._model.evidence import Cause
from .._model.goal import Reached
from .._model.objects import Effects
from .._model.plan import NAMED_BY_TASK, Action, Item, Plan, Risk
from .._model.record import CREATE, Record
from .._model.steps import ClearSelfHeals, Deploy, EndSync, PutApplication, RemovePreviews, Retain, Save
from . import leftovers, proving, results
from .desired import Desired
from .executor import Flow
from .subject import Subject
from .turn import at_window


@dataclasses.dataclass(frozen=True)
class Planned:
    # `changed` and `diff`.
    result: Json
    # It has no steps yet.
    plan: Plan
    effects: Effects
    # Whether there is anything to write, or to finish.
    is_due: bool


def update(subject: Subject, desired: Desired, app: Application) -> Flow[Json]:
    task, waiting, lease = subject.task, subject.options.waiting, subject.lease
    planned = yield from plan_update(subject, desired, app)

    def result(reached: Reached | None, **more: object) -> Json:
        found = results.of(subject.latest(), planned.plan.items, reached)
        return {**planned.result, **desired.result(subject.latest()), **found, **more}

    if task.previews:
        return result(None, **previews.of(task, planned.plan, planned.effects.rendered))
    yield planned.plan
    goal = desired.goal(results.goal(subject, planned.effects), planned.effects)
    if task.check_mode:
        return result(None, changed=planned.is_due or subject.predict(goal).changed)
    if not planned.is_due:
        # With nothing to change it takes no lease, unless the wait finds a sync to be due.
        reached = yield Plan(steps=[Deploy(goal.but(may_write=False))])
        if not reached.needs_lease:
            return result(reached)
        planned = yield from plan_update(subject, desired, app, syncs=True)
        yield planned.plan
    effects, before = planned.effects, subject.holdings() if waiting.wait else None

    def edit(latest: Application) -> Json:
        return results.with_sync_due(desired.edited(latest, effects), effects)

    begin = subject.begin(started(subject, desired, effects))
    new = Application(edit(subject.latest()))
    clearing = [ClearSelfHeals(new)] if secret_keys.holds_after_self_heal(subject.latest(), new) else []
    yield Plan(steps=[begin, *clearing, Retain(effects.outliving), *desired.first_steps(effects)])
    lease.note_operation(commit=subject.commit)
    # After a kill, only this tells our commit from a later one.
    saving = [Save()] if waiting.rolls_back and subject.commit else []
    ending = [EndSync(app)] if desired.is_rollback and planned.result["changed"] else []
    yield Plan(steps=[*saving, PutApplication(edit), *ending, RemovePreviews(app.site)])
    desired.confirm(desired.manifest(subject.latest()), subject.latest())
    goal = desired.goal(results.goal(subject, effects), effects).but(changed=True)
    reached = yield from proving.deploy(subject, goal, before, effects)
    if waiting.wait:
        left = {each.key for each in [*subject.latest().extra, *reached.spared]}
        lease.note(removed=[each for each in lease.record.removed if each.key in left])
    proving.tell_of_empty(subject, reached)
    yield from results.close(subject, desired)
    return result(reached, changed=True, **({"operation": lease.record.operation.id} if subject.ledger.mark else {}))


def plan_update(subject: Subject, desired: Desired, app: Application, *, syncs: bool = False) -> Flow[Planned]:
    """What needs no rendering is checked first, so that a refusal comes before even a preview is written."""
    task, options = subject.task, subject.options
    new = Application(manifest := desired.manifest(app))
    application = difference(subject.name, app, manifest)
    if application.needed:
        desired.check_input(manifest)
    differences = desired.differences(application)
    writes = desired.edits_files or any(each.needed for each in differences)
    result = compared(task, [*differences, _forgetting(subject, app)])
    result["changed"] |= writes
    plan = Plan(consent=options.consent_to_update).joined(desired.plan(new))
    deploys = desired.edits_files or changes_deployment(app, new) or bool(desired.is_managed and options.rotate_secrets)
    if writes:
        action = Action.TAKE_OVER if desired.is_managed and LEDGER not in app.annotations else Action.OVERWRITE
        risks = (*_moving(subject, app, new), subject.would_be_undone(app, new))
        plan = plan.joined(Plan([Item(app.as_resource(), action, NAMED_BY_TASK, risks)]))
        desired.rehearse(manifest, app)
    if writes and not desired.is_proposal and new.automation is not None and (deploys or drift.to_apply(app)):
        plan = plan.joined(at_window(subject, new, app, options.waiting))
    yield plan

    is_due = result["changed"] or desired.is_pending or desired.is_merged or _is_unfinished(subject, app)
    # A killed job may have committed a password, and not yet have let its Secret change.
    is_unchecked = desired.is_merged or (subject.operation.was_interrupted and secret_keys.has_secrets(app))
    is_unsynced = (
        drift.to_apply(app) or app.last_sync.get("phase") in ("Failed", "Error") or SYNC_DUE in app.annotations
    )
    may_sync = syncs or deploys or changes_policy(app, new) or is_unchecked or (is_due and is_unsynced)
    # Without auto-sync, the sync that follows checks for itself.
    looks = task.previews or (may_sync and (new.automation is not None or desired.is_managed) and not task.check_mode)
    effects = subject.foresee(desired, app, new) if looks else Effects()
    return Planned(result, plan.but(items=[*plan.items, *effects.items], steps=()), effects, bool(is_due))


def started(subject: Subject, desired: Desired, effects: Effects) -> Record:
    """Make the record with which the update begins."""
    record, app, forgets = subject.record, subject.latest(), subject.options.forget_leftovers
    if record.operation.kind == CREATE and record.operation.was_interrupted and not record.operation.uid:
        # It was killed just after the gate.
        record = leftovers.taken_over(subject, record, app.rendered)
    operation = subject.new_operation(desired.kind, uid=app.uid, replaces=subject.options.uid)
    record = record.starting(operation).but(
        site=subject.located(app.site),
        retired_repository=None,
        retired_values=None,
        # This change may prune a StatefulSet.
        claims=subject.claims([] if forgets else record.claims),
        left_behind=leftovers.elsewhere(subject, record, app.site, forgetting=True) if forgets else record.left_behind,
    )
    return desired.recorded(record, effects)


def _is_unfinished(subject: Subject, app: Application) -> bool:
    """The ledger must not go on showing a killed or failed operation, or none, on an Application that is well."""
    is_unrecorded = subject.ledger.mark and not subject.record.living_uid
    return bool(is_unrecorded) or subject.has_unfinished_change or SYNC_DUE in app.annotations


def _forgetting(subject: Subject, app: Application) -> Difference:
    record, found = subject.record, []
    if subject.options.forget_leftovers:
        shown = {each.key for each in subject.claims([])}
        found = [each for each in subject.claims(record.claims) if each.key not in shown]
        for each in leftovers.at(subject, record, app.site, forgetting=True):
            found += each.leftovers + each.retained
    return Difference(f"leftovers of {subject.code}", {"on_record": [*map(str, found)]}, {"on_record": []})


def _moving(subject: Subject, app: Application, new: Application) -> tuple[Risk, ...]:
    """A cluster that is no longer registered cannot be cleaned up, so an Application may leave that."""
    if (is_same := subject.same_cluster(app.site, new.site)).is_yes:
        return ()
    if subject.accepts(app.site).cause is Cause.UNREGISTERED:
        subject.task.warn(moves.left_behind(app))
        return ()
    return (moves.risk(app, new, is_same),)
