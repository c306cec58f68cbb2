"""The grace period of a delete: what goes on record when it begins, and what the delete then gets from that."""

from __future__ import annotations

import dataclasses

from ..._base.clock import format_time, parse_time
from ..._base.options import duration
from ..._base.task import Task
from ..._decide.checks import due_for_delete
from ..._decide.intents import applied
from ..._model.application import Application
from ..._model.plan import PROTECTED, Item
from ..._model.record import Grace, Intent, Record
from .options import InstanceOptions

_BY_WHAT_STAYS = ("delete", "archive", "keep")


def of(record: Record, app: Application, options: InstanceOptions, intent: Intent, now: float) -> Grace:
    """A second run counts from the first. Consent to a protected delete holds only for a protection of now."""
    since = record.grace.since if record.grace and record.due_at else format_time(now)
    due_at, deleting = format_time(parse_time(since) + duration(options.delete_after, "delete_after")), options.deleting
    is_protected = app.annotations.get(PROTECTED) == "true"
    intent = dataclasses.replace(intent, protected=intent.protected if is_protected else None)
    return Grace(app.uid, since, due_at, intent, deleting.force, deleting.remove_finalizers, deleting.ignore_dependants)


def is_over(due_at: str | None, now: float) -> bool:
    return bool(due_at) and parse_time(str(due_at)) <= now


def in_change(task: Task, record: Record, app: Application, options: InstanceOptions) -> list[Item]:
    """Only a resume ends a grace period. Any other change is refused if it is meant to keep the tenant."""
    if not (record.grace and record.due_at) or options.suspended is False:
        return []
    what = f"{options.code} is due for its delete at {record.due_at}"
    protects_in_vain = options.settings.get("protected") and record.grace.intent.protected is False
    if protects_in_vain or not options.must_exist:
        return [due_for_delete.item(app, what)]
    task.warn(f"{what}. {due_for_delete.TAKING_BACK}")
    return []


def keeping(intent: Intent) -> Intent:
    """A delete that comes before its time keeps what was to be kept. For all else it needs its own consent."""
    fate = intent.repo_on_delete if intent.repo_on_delete == "keep" else None
    return Intent(fate, keep_volumes=intent.keep_volumes, keep_namespace=intent.keep_namespace, cascade=intent.cascade)


def as_recorded(options: InstanceOptions, grace: Grace) -> InstanceOptions:
    """The task that purges may keep more than the record says, and never less."""
    asked, intent = options.deleting, grace.intent
    if asked.keep_volumes or asked.delete_volumes is False:
        intent = dataclasses.replace(
            intent, delete_volumes=False, keep_volumes=asked.keep_volumes or intent.keep_volumes
        )
    fate = max(intent.repo_on_delete or "archive", options.repo_on_delete or "delete", key=_BY_WHAT_STAYS.index)
    deleting = dataclasses.replace(
        applied(intent, asked),
        cascade=asked.cascade and intent.cascade is not False,
        force=asked.force or grace.force,
        remove_finalizers=[*dict.fromkeys([*asked.remove_finalizers, *grace.remove_finalizers])],
        ignore_dependants=grace.ignore_dependants,
    )
    return dataclasses.replace(
        options, deleting=deleting, repo_on_delete=fate, keep_namespace=options.keep_namespace or intent.keep_namespace
    )
