"""A plan is a prediction. Once a change is deployed, the volumes and the kept passwords are compared with it."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

from .._base.errors import LifecycleError
from .._base.resources import Resource, listed
from .._decide import losses, secret_keys
from .._decide.checks import takes_data
from .._model.goal import Goal, Reached
from .._model.objects import Effects, Holdings
from .._model.outcome import data_lost
from .._model.plan import Action, Item, Plan, resources_in, volumes_in
from .._model.steps import Deploy
from .executor import Flow
from .subject import Subject

SECOND_LOOK_SECONDS = 2


def deploy(subject: Subject, goal: Goal, before: Holdings | None, effects: Effects) -> Flow[Reached]:
    """`before` was read ahead of the first write. Without it there is nothing to check."""
    try:
        reached: Reached = yield Plan(steps=[Deploy(goal)])
    except LifecycleError as error:
        if before and error.reason in ("stalled", "sync_failed"):
            # The loss may be why it has failed, and a rollback would hide it.
            _look(subject, before, effects, (), ())
        raise
    return proved(subject, before, effects, reached) if before else reached


def proved(subject: Subject, before: Holdings, effects: Effects, reached: Reached) -> Reached:
    going = [item.resource for item in [*effects.items, *reached.pruned] if item.goes]
    after, gone = _look(subject, before, effects, reached.pruned, volumes_in(going))
    if not after.found.seen.is_yes and (before.volumes or before.secrets):
        what = f"{subject.name} is deployed, but nothing shows that its data is still there"
        raise LifecycleError("unreachable", what, quote=after.found.seen.detail, advice="Look at its volumes.")
    gone += [each for each in resources_in(reached.pruned, Action.PRUNE) if each.uid not in {one.uid for one in gone}]
    # A status may go on listing what has just been pruned.
    spared = [each for each in reached.spared if each.key not in {one.key for one in gone}]
    return dataclasses.replace(reached, gone=gone, spared=spared, **losses.other_volumes(before, after))


def tell_of_empty(subject: Subject, reached: Reached) -> None:
    if reached.empty:
        subject.task.warn(f"{subject.name} now has these new, empty volumes: {', '.join(map(str, reached.empty))}.")


def _look(
    subject: Subject, before: Holdings, effects: Effects, pruned: Sequence[Item], going: Sequence[Resource]
) -> tuple[Holdings, list[Resource]]:
    """Argo CD's cache can change between our reads, as when a sync makes an object anew. A real loss shows twice."""

    def look() -> tuple[Holdings, list[Resource]]:
        after = subject.holdings(going)
        return after, _compare(subject, before, after, effects, pruned)

    try:
        return look()
    except LifecycleError as error:
        if error.reason != "data_lost":
            raise
    subject.task.sleep(SECOND_LOOK_SECONDS)
    return look()


def _compare(
    subject: Subject, before: Holdings, after: Holdings, effects: Effects, pruned: Sequence[Item]
) -> list[Resource]:
    """Return what has gone. Raise if that is data, and the plan does not list it."""
    if not after.found.seen.is_yes:
        return []
    gone = losses.gone(before, after)
    hidden = {each.key for each in subject.hidden_claims(after.app.site, gone)}
    gone = [each for each in gone if each.key not in hidden]
    planned = {item.resource.key for item in [*effects.items, *pruned] if item.goes or takes_data.is_in_doubt(item)}
    lost = [each for each in volumes_in(gone) if each.key not in planned]
    watched = secret_keys.union(secret_keys.kept(before.app), effects.passwords.generated)
    watched = secret_keys.without(
        watched, secret_keys.union(effects.passwords.released, secret_keys.unsettled(before.app))
    )
    keys = losses.changed_keys(before, after, {key: names for key, names in watched.items() if key not in planned})
    if lost or keys:
        what = "; ".join(filter(None, [", ".join(map(str, lost)), secret_keys.described(keys)]))
        raise data_lost(
            subject.name, what, deleted=listed(gone), blockers=listed([*lost, *(Resource(*key) for key in keys)])
        )
    return gone
