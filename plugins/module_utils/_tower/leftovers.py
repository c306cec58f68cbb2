"""What deletes have left on each cluster, as the ledger carries it forward until it is swept or forgotten."""

from __future__ import annotations

import dataclasses

from .._argocd.api import applications
from .._argocd.api.application import GROUP, Site
from .._argocd.delete import verify as aftermath
from .._base.resources import Resource, listed
from .._base.task import Json
from .._ledger.lease import Lease
from .._ledger.record import Record, Remains
from .._lifecycle.outcome import DeleteOptions, Outcome
from .instance import Instance


@dataclasses.dataclass(frozen=True)
class LeaseJournal:
    lease: Lease

    def fence(self) -> float:
        return self.lease.fence()

    def forcing(self, leftovers: list[Resource]) -> None:
        """Store this before the Application goes: afterwards nothing else says that these objects are ours to sweep."""
        known = self.lease.record.operation.resources
        self.lease.note({"forcing": True, "resources": entries(leftovers, known)})
        self.lease.save()

    def retaining(self, retained: list[Resource]) -> None:
        self.lease.note({"retained": listed(retained)})
        self.lease.save()


def entries(found: list[Resource], earlier: list[Json] | None = None) -> list[Json]:
    """List for the record. With a cluster out of sight there are no uids, so those seen earlier are kept."""
    uids = {each.key: each.uid for each in resources(earlier or [])}
    return listed(dataclasses.replace(each, uid=each.uid or uids.get(each.key, "")) for each in found)


def resources(stored: list[Json]) -> list[Resource]:
    return [Resource.from_entry(entry) for entry in stored]


def at(instance: Instance, record: Record, destination: Json) -> list[Remains]:
    """Argo CD tracks by name across a whole cluster, so the namespace makes no difference."""
    argocd = instance.platform.argocd
    return [each for each in record.remains if applications.same_cluster(argocd, each.site.destination, destination)]


def elsewhere(instance: Instance, record: Record, destination: Json) -> list[Remains]:
    here = at(instance, record, destination)
    return [each for each in record.remains if each not in here]


def replaced(instance: Instance, record: Record, site: Site, outcome: Outcome) -> list[Remains]:
    leftovers = entries(outcome.leftovers, record.operation.resources)
    new = Remains(site, outcome.uid, leftovers, listed(outcome.retained), outcome.sweepable)
    return elsewhere(instance, record, site.destination) + ([new] if new.leftovers or new.retained else [])


def intention(instance: Instance, uid: str | None) -> Outcome:
    """Tell what the delete of an Application that is gone has set out to remove, as far as the record knows."""
    record, last = instance.record, instance.operation
    # A create that was killed before it had a uid leaves standing what the delete before it has left there.
    here = at(instance, record, record.site.destination) if record.site else []
    earlier = next((each for each in here if uid in (None, each.uid)), None)
    kept = last.retained if last.is_unfinished_delete else record.claims
    going, kept = (earlier.leftovers, earlier.retained) if earlier else (last.resources, kept)
    forced = last.is_unfinished_delete and last.forcing
    sweepable = earlier.sweepable if earlier else forced
    return Outcome(uid, resources(going), retained=resources(kept), forced=forced, sweepable=sweepable)


def with_the_unknown(outcome: Outcome, site: Site) -> Outcome:
    """Where nothing could even be listed, the Application stands for its objects, so that the doubt stays on record."""
    unknown = Resource(GROUP, "Application", site.app_namespace, site.name, why="its objects could not be listed")
    return dataclasses.replace(outcome, leftovers=[unknown]) if outcome.doubt and not outcome.leftovers else outcome


def can_look(instance: Instance, remains: Remains) -> bool:
    return bool(remains.leftovers) and not applications.outage(instance.platform.argocd, remains.site)


def sweep(
    instance: Instance, lease: Lease, remains: Remains, options: DeleteOptions, *, only_look: bool = False
) -> Outcome:
    """Bring the record up to date with the cluster, removing first what our own force has left."""
    left, kept = resources(remains.leftovers), resources(remains.retained)
    intended = Outcome(remains.uid, left, retained=kept, sweepable=remains.sweepable)
    look = aftermath.sweep if remains.sweepable and not only_look else aftermath.judge
    outcome = look(instance.platform.argocd, remains.site, intended, options, LeaseJournal(lease))
    lease.note(remains=replaced(instance, lease.record, remains.site, outcome))
    return outcome
