"""delete_volumes after the Application has gone: it removes the data that is on record as retained."""

from __future__ import annotations

import dataclasses

from .._base.advice import remedy
from .._base.errors import LifecycleError
from .._base.resources import Resource, listed, named
from .._model.operators import is_custom
from .._model.options import DeleteOptions
from .._model.outcome import Outcome
from .._model.plan import Item, Plan, is_secret, is_volume_or_namespace, volumes_in
from .._model.record import LeftBehind, Record
from .._model.steps import Save, Unmark
from . import leftovers
from .executor import Flow
from .subject import Subject


def data_in(left: LeftBehind) -> list[Resource]:
    """Without a uid, nothing would prove an object to be the one on record. A custom resource may own a password."""
    known = [each for each in left.retained if each.uid]
    return [each for each in known if is_volume_or_namespace(each) or is_secret(each) or is_custom(each)]


def plan(subject: Subject, record: Record) -> list[Item]:
    """Plan it as if all were still there, and none had a keep mark of its author's."""
    as_leftovers = (dataclasses.replace(left, leftovers=data_in(left)) for left in record.left_behind)
    return [item for left in as_leftovers for item in subject.plan_sweep(left)]


def purge(subject: Subject, options: DeleteOptions, restore: str) -> Flow[Outcome]:
    """What has lost its keep marks goes on record as leftovers, so that any later delete sweeps it."""
    lease, outcome, unseen = subject.lease, Outcome(), list[Resource]()
    for left in [each for each in lease.record.left_behind if data_in(each)]:
        # A sweep takes all leftovers or none, and another tool's may have been left on purpose.
        if (left.leftovers and not left.sweepable) or not subject.can_reach(left.site):
            unseen += [] if options.force else volumes_in(data_in(left))
            continue
        found: Outcome = yield Plan(steps=[Unmark(left.site, Outcome(left.uid, data_in(left)), options)])
        staying = {each.uid for each in found.retained + found.unobserved}
        retained = [each for each in left.retained if each.uid in staying or each not in data_in(left)]
        unseen += found.unobserved
        freed = dataclasses.replace(left, leftovers=left.leftovers + found.deleted, retained=retained, sweepable=True)
        lease.note(left_behind=[freed if each is left else each for each in lease.record.left_behind])
        yield Plan(steps=[Save()])
        swept = yield from leftovers.sweep(subject, freed, options)
        outcome = outcome.joined(swept.accepted(subject.code, force=options.force).but(retained=[]))
    require_reach(subject, unseen, restore)
    return outcome


def require_reach(subject: Subject, unseen: list[Resource], restore: str) -> None:
    """Only our own delete marks a StatefulSet's claim so that Argo CD still shows it afterwards."""
    if unseen:
        what = f"the Application {subject.code} is gone, and Argo CD does not show {named(unseen)}"
        advice = (
            f"{restore}, and then this delete.",
            remedy("Or remove them yourself, and set", forget_leftovers=True),
        )
        raise LifecycleError("leftovers_present", what, advice=advice, retained=listed(unseen), leftovers=[])
