"""What a create and an update share at their end: the goal, the closing of the record, and the result."""

from __future__ import annotations

from collections.abc import Sequence

from .._base.resources import listed
from .._base.task import Json
from .._decide import secret_keys
from .._model.application import SYNC_DUE, Application
from .._model.goal import Goal, Reached
from .._model.objects import Effects
from .._model.plan import Action, Item, Plan, resources_in, shown
from .._model.steps import Close
from .desired import Desired
from .executor import Flow
from .subject import Subject


def goal(subject: Subject, effects: Effects) -> Goal:
    options, app = subject.options, subject.app
    kept = secret_keys.kept(app) if app else {}
    passwords = {
        *secret_keys.not_among(kept, options.rotate_secrets),
        *effects.leaving_passwords,
    }
    sparing = options.sparing(passwords, subject.record.claims)
    return Goal(options.waiting, sparing=sparing, consent=options.deleting.consent_to_change)


def with_sync_due(manifest: Json, effects: Effects) -> Json:
    app = Application(manifest)
    return app.annotated({SYNC_DUE: "true"}) if effects.needs_sync and app.automation is not None else manifest


def close(subject: Subject, desired: Desired) -> Flow[None]:
    lease, app = subject.lease, subject.latest()
    lease.note(claims=subject.claims(lease.record.claims))
    lease.change(lambda record: desired.noted(record, app, is_final=True))
    yield Plan(steps=[*desired.last_steps(app), Close("succeeded")])


def of(app: Application | None, planned: Sequence[Item], reached: Reached | None = None) -> Json:
    """Give the plan, with what was proved."""
    reached, known = reached or Reached(), {(item.resource.key, item.action) for item in planned}
    taken = [each for each in resources_in(planned, Action.TAKE_OVER) if each.group not in ("git", "gitea")]
    inherited = {each.key: each for each in [*reached.older, *taken] if not (app and each.uid == app.uid)}
    return {
        "uid": app and app.uid,
        "plan": shown([*planned, *(item for item in reached.pruned if (item.resource.key, item.action) not in known)]),
        "inherited": listed(inherited.values()),
        "deleted": listed(reached.gone),
        "retained": listed(reached.spared),
        "empty_volumes": listed(reached.empty),
        "gate_checked": False,
    }
