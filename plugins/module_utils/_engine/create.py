"""The way of a create, from top to bottom. The first check of a re-create is its first half."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Sequence

from .._base.errors import LifecycleError
from .._base.resources import Resource, named
from .._base.task import Json
from .._decide import previews
from .._decide.checks import password_changes, takes_data, terminating
from .._decide.comparison import difference
from .._decide.phases import uid_to_replace
from .._model.application import Application
from .._model.difference import compared
from .._model.evidence import all_of, known
from .._model.goal import Goal
from .._model.objects import Effects, Holdings
from .._model.outcome import Outcome
from .._model.plan import NAMED_BY_TASK, Action, Item, Plan, resources_in, volumes_in
from .._model.record import CREATE, LeftBehind, Record
from .._model.site import Site
from .._model.steps import Create, Probe, Promote, RemoveTemporary, Retain
from . import earlier_tenant, leftovers, proving, results
from .desired import Desired
from .executor import Flow
from .subject import Subject
from .turn import at_window


def create(subject: Subject, desired: Desired) -> Flow[Json]:
    task, options = subject.task, subject.options
    consent, replaced = options.consent_to_create, subject.app if options.preflight else None
    new = Application(manifest := desired.manifest(None))
    desired.check_input(manifest)
    site = subject.located(new.site)
    record = _record_for(subject, site, replaced)

    # Plan and check, with nothing written.
    try:
        desired.rehearse(manifest, None)
    except LifecycleError as error:
        if error.reason == "unreachable":
            # Leftovers on a dead cluster are the more telling refusal.
            yield from earlier_tenant.clear(subject, record, site)
        raise
    plan = desired.plan(new)
    if replaced or desired.is_managed or new.automation is not None:
        # To store the create of a re-create for later would leave nothing running meanwhile.
        waiting = dataclasses.replace(options.waiting, wait=options.waiting.wait or options.preflight)
        plan = at_window(subject, new, replaced, waiting).joined(plan)
    answer = desired.preflight(new) if options.preflight else {}
    yield Plan(_at_gate(subject, plan.items), plan.steps, consent)
    yield from earlier_tenant.clear(subject, record, site)
    itself = Item(new.as_resource(), Action.CREATE, NAMED_BY_TASK)
    items = [itself, *(item for item in plan.items if item.resource != itself.resource), *desired.plan_destination(new)]
    can_render = replaced and not (replaced.terminating or task.check_mode) and desired.may_render
    effects = subject.foresee(desired, replaced, new) if task.previews or can_render else Effects()
    foreseen = _after_delete(subject, replaced, new, record, effects)
    # The gate does not wait for the objects of the Applications below.
    own = {each.key for each in effects.rendered}
    below = [item for item in foreseen if item.resource.key not in own]
    plan = Plan(_at_gate(subject, items + [item for item in foreseen if item.resource.key in own]) + below, (), consent)
    planned = compared(task, desired.differences(difference(subject.name, None, manifest)))
    predicted = {**planned, **desired.result(None), **results.of(None, plan.items)}
    if task.previews and not options.preflight:
        return {**predicted, **previews.of(task, plan, effects.rendered)}
    yield plan
    if options.preflight:
        return {**desired.result(subject.app), **answer, **_preflight_result(subject, site)}
    if task.check_mode:
        return predicted

    # The settings on record stay the earlier tenant's until the gate is passed, since a restore would need them.
    operation = subject.new_operation(CREATE, replaces=options.uid)
    started = desired.recorded(record, effects).starting(operation).but(site=site)
    yield Plan(steps=[subject.begin(started)])
    task.report(f"{subject.code}: creating")
    yield Plan(steps=desired.first_steps(effects))
    effects, before, is_checked = yield from _pass_gate(subject, desired)
    _note_created(subject, desired, resources_in(effects.items, Action.TAKE_OVER))

    # Deploy and prove.
    goal = desired.goal(results.goal(subject, effects).but(is_create=True, changed=True), effects)
    reached = yield from proving.deploy(subject, goal, before if options.waiting.wait else None, effects)
    if _is_back(subject):
        proving.tell_of_empty(subject, reached)
    else:
        reached = dataclasses.replace(reached, empty=())
    if reached.older and not options.reuse_data:
        task.warn(f"{subject.name} has bound volumes that were already there: {named(reached.older)}.")
    yield from results.close(subject, desired)
    found = results.of(subject.latest(), items + effects.items, reached)
    return {**planned, **desired.result(subject.latest()), **found, "gate_checked": is_checked}


def _at_gate(subject: Subject, items: Sequence[Item]) -> list[Item]:
    return [terminating.awaited(item) if subject.options.waiting.awaits_delete else item for item in items]


def _pass_gate(subject: Subject, desired: Desired) -> Flow[tuple[Effects, Holdings | None, bool]]:
    """Look at the destination through a probe, then turn the probe into the Application."""
    manifest = desired.manifest(None)
    if not (desired.is_guarded or subject.occupant):
        yield Plan(steps=[Create(manifest, desired.is_validated)])
        desired.confirm(manifest, subject.latest())
        return Effects(), Holdings(subject.latest()), False
    is_current = desired.goal(Goal(subject.options.waiting), Effects()).is_current
    probe, inherited, is_checked = yield Plan(steps=[Probe(manifest, desired.is_validated, is_current)])
    try:
        effects = subject.look_through_probe(desired, inherited)
        before = subject.holdings() if inherited else Holdings(probe) if _may_bind_volumes(subject, probe) else None
        manifest = results.with_sync_due(desired.promoted(manifest, probe, effects), effects)
        yield Plan(effects.items, [Retain(effects.outliving), Promote(manifest)], subject.options.consent_to_create)
    except LifecycleError:
        with contextlib.suppress(LifecycleError):
            yield Plan(steps=[RemoveTemporary(probe)])
        raise
    desired.confirm(manifest, subject.latest())
    if inherited:
        subject.task.warn(f"{subject.name} takes over objects that were already there: {named(inherited)}.")
    return effects, before, is_checked


def _record_for(subject: Subject, site: Site, replaced: Application | None) -> Record:
    """Give the record as the create will find it. The claims on another cluster stay on record under that one."""
    record, old = subject.record, subject.record.site
    if replaced:
        earlier = Outcome(replaced.uid, retained=leftovers.remembered(subject))
        retained = subject.retained_in_recreate(subject.plan_cascade(subject.options.deleting, earlier).intended())
        left = LeftBehind(replaced.site, replaced.uid, retained=retained)
        return record.but(left_behind=[*leftovers.elsewhere(subject, record, replaced.site), left])
    if not (record.claims and old) or subject.same_cluster(old, site).is_yes:
        return record
    left = LeftBehind(old, record.living_uid, retained=record.claims)
    return record.but(claims=[], left_behind=[*record.left_behind, left])


def _after_delete(
    subject: Subject, replaced: Application | None, new: Application, record: Record, effects: Effects
) -> list[Item]:
    """In a re-create, the first sync meets only what the delete keeps."""
    kept = {each.key for each in record.retained}
    items = [item for item in effects.items if item.action is Action.TAKE_OVER or item.resource.key in kept]
    left = leftovers.at(subject, record, replaced.site) if replaced else []
    if not (replaced and (here := [volume for each in left for volume in volumes_in(each.retained)])):
        return items
    stays = known(replaced.site.destination.get("namespace") == new.site.destination.get("namespace"))
    is_same_place = all_of(stays, subject.same_cluster(replaced.site, new.site))
    if subject.options.deleting.keep_volumes and not is_same_place.is_yes:
        items.append(takes_data.in_move(subject.name, here))
    # The delete goes by the old source, which may give what the new one makes at random.
    return items + password_changes.in_recreate(effects.items, effects.passwords.generated, kept)


def _is_back(subject: Subject) -> bool:
    """Whether the create is for a tenant that has had data."""
    return bool(subject.options.uid or subject.options.reuse_data or subject.is_repair)


def _may_bind_volumes(subject: Subject, probe: Application) -> bool:
    return any(each.kind == "StatefulSet" for each in probe.rendered) or (_is_back(subject) and probe.may_have_volumes)


def _preflight_result(subject: Subject, site: Site) -> Json:
    app, last = subject.app, subject.operation
    replaces = uid_to_replace(
        asked=subject.options.uid,
        interrupted=last.replaces if last.was_interrupted else None,
        live=app.uid if app else None,
        recorded=last.uid,
        moves=bool(app and app.site.destination != site.destination),
    )
    return {"changed": False, "uid": app and app.uid, "replaces": replaces, "gate_checked": False}


def _note_created(subject: Subject, desired: Desired, inherited: list[Resource]) -> None:
    app, lease = subject.latest(), subject.lease
    lease.note_operation(uid=app.uid, commit=subject.commit)
    lease.change(lambda record: desired.noted(leftovers.taken_over(subject, record, inherited), app, is_final=False))
