"""What deletes have left on each cluster, as the ledger carries it forward until it is swept or forgotten."""

from __future__ import annotations

from .._base.resources import Resource, with_uids
from .._model.application import GROUP
from .._model.evidence import Evidence
from .._model.options import DeleteOptions
from .._model.outcome import Outcome
from .._model.plan import Plan, volumes_in
from .._model.record import DELETE, LeftBehind, Record, Stage
from .._model.site import Site
from .._model.steps import Verify
from .executor import Flow
from .subject import Subject


def maybe_at(subject: Subject, record: Record, site: Site) -> list[tuple[LeftBehind, Evidence]]:
    """Argo CD tracks by name across a whole cluster, so the namespace makes no difference."""
    found = [(each, subject.same_cluster(each.site, site)) for each in record.left_behind]
    return [(each, there) for each, there in found if not there.is_no]


def at(subject: Subject, record: Record, site: Site, *, forgetting: bool = False) -> list[LeftBehind]:
    """What may be on another cluster leaves the record only when the task says to forget it."""
    return [each for each, there in maybe_at(subject, record, site) if there.is_yes or forgetting]


def elsewhere(subject: Subject, record: Record, site: Site, *, forgetting: bool = False) -> list[LeftBehind]:
    here = at(subject, record, site, forgetting=forgetting)
    return [each for each in record.left_behind if each not in here]


def replaced(subject: Subject, record: Record, site: Site, outcome: Outcome) -> list[LeftBehind]:
    earlier = record.operation.going + [each for left in at(subject, record, site) for each in left.leftovers]
    new = LeftBehind(site, outcome.uid, with_uids(outcome.leftovers, earlier), outcome.own_retained, outcome.sweepable)
    return elsewhere(subject, record, site) + ([new] if new.leftovers or new.retained else [])


def taken_over(subject: Subject, record: Record, inherited: list[Resource]) -> Record:
    """Give the record once a create has passed the gate, which ends the earlier tenant's part in it."""
    site, forgetting, bound = subject.latest().site, subject.options.forget_leftovers, {each.key for each in inherited}
    # The new Application may never bind these, as in another namespace, and the next tenant must not either.
    unbound = [
        each for left in at(subject, record, site) for each in volumes_in(left.retained) if each.key not in bound
    ]
    return record.but(
        site=subject.located(site),
        claims=[] if forgetting else record.claims + unbound,
        left_behind=elsewhere(subject, record, site, forgetting=forgetting),
        **{"settings": {}, "removed": [], "generated_secrets": "", "retired_repository": None, "retired_values": None},
    )


def intention(subject: Subject, uid: str | None) -> Outcome:
    """Tell what the delete of an Application that is gone has set out to remove, as far as the record knows."""
    record, last = subject.record, subject.operation
    forced = last.is_unfinished_delete and last.stage is Stage.FORCING
    # A create that was killed before it had a uid leaves standing what the delete before it has left there.
    here = at(subject, record, record.site) if record.site else []
    if earlier := next((each for each in here if uid in (None, each.uid)), None):
        return as_outcome(record, earlier).but(uid=uid, forced=forced)
    kept = last.retained if last.is_unfinished_delete else remembered(subject)
    return Outcome(uid, last.going, retained=kept, forced=forced, sweepable=forced)


def as_outcome(record: Record, left: LeftBehind) -> Outcome:
    forces = [
        each.ended_at for each in record.log if (each.kind, each.status, each.uid) == (DELETE, "forced", left.uid)
    ]
    forced_at = next(filter(None, forces), "")
    return Outcome(left.uid, left.leftovers, retained=left.retained, sweepable=left.sweepable, forced_at=forced_at)


def with_the_unknown(outcome: Outcome, site: Site) -> Outcome:
    """Where nothing could even be listed, the Application stands for its objects, so that the doubt stays on record."""
    unlisted = Resource(GROUP, "Application", site.app_namespace, site.name, why="its objects could not be listed")
    return outcome if outcome.seen.is_yes or outcome.leftovers else outcome.but(leftovers=[unlisted])


def remembered(subject: Subject) -> list[Resource]:
    """List the claims that a delete must not lose from the record, though Argo CD may not show them."""
    record = subject.record
    return record.claims + (subject.hidden_claims(record.site, record.removed) if record.site else [])


def can_look(subject: Subject, left: LeftBehind) -> bool:
    return bool(left.leftovers) and subject.can_reach(left.site)


def sweep(subject: Subject, left: LeftBehind, options: DeleteOptions, *, only_look: bool = False) -> Flow[Outcome]:
    """Bring the record up to date with the cluster, removing first what our own force has left."""
    lease = subject.lease
    outcome: Outcome = yield Plan(steps=[Verify(left.site, as_outcome(lease.record, left), options, not only_look)])
    lease.note(left_behind=replaced(subject, lease.record, left.site, outcome))
    return outcome
