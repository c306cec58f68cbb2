"""What a create and an update share at their end: the goal, the closing of the record, and the result."""

from __future__ import annotations

from collections.abc import Sequence

from .._base.resources import listed
from .._base.task import Json
from .._model.application import SYNC_DUE, Application
from .._model.goal import Goal, Reached
from .._model.objects import Effects
from .._model.plan import Action, Consent, Hazard, Item, Plan, resources_in, shown
from .._model.steps import Close
from .desired import Desired
from .executor import Flow
from .subject import Subject


def goal(subject: Subject) -> Goal:
    options = subject.options
    consent = Consent.to({Hazard.SHARED_NAMESPACE: options.deleting.delete_shared_namespace})
    return Goal(options.waiting, delete_volumes=bool(options.deleting.delete_volumes), consent=consent)


def with_sync_due(manifest: Json, effects: Effects) -> Json:
    app = Application(manifest)
    return app.annotated({SYNC_DUE: "true"}) if effects.needs_sync and app.automation is not None else manifest


def close(subject: Subject, desired: Desired) -> Flow[None]:
    lease, app = subject.lease, subject.latest()
    lease.note(claims=subject.claims(lease.record.claims))
    lease.change(lambda record: desired.noted(record, app, is_final=True))
    yield Plan(steps=[*desired.last_steps(app), Close("succeeded")])


def of(
    app: Application | None, planned: Sequence[Item], reached: Reached | None = None, *, waited: bool = False
) -> Json:
    """Give the plan, with what was proved."""
    pruned, known = reached.pruned if reached else (), {(item.resource.key, item.action) for item in planned}
    taken = (each for each in resources_in(planned, Action.TAKE_OVER) if each.group not in ("git", "gitea"))
    return {
        "uid": app and app.uid,
        "plan": shown([*planned, *(item for item in pruned if (item.resource.key, item.action) not in known)]),
        "inherited": listed({each.key: each for each in taken if not (app and each.uid == app.uid)}.values()),
        "deleted": listed(resources_in(pruned, Action.PRUNE) if waited else []),
        "retained": listed(reached.spared if reached else []),
        "gate_checked": False,
    }
