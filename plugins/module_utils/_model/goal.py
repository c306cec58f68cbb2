"""What a rollout is to reach, and how it has ended."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any, Callable

from .._base.resources import Key, Resource
from .application import Application
from .options import WaitOptions
from .plan import Consent, Item


@dataclasses.dataclass(frozen=True)
class Sparing:
    """The data that a prune leaves."""

    delete_volumes: bool = False
    # The Secrets that may have a generated password. They stay as long as a volume does.
    passwords: frozenset[Key] = frozenset()
    # The claims on record, which Argo CD may no longer show.
    claims: tuple[Resource, ...] = ()
    # The entries of rotate_secrets.
    rotated: Sequence[str] = ()
    # While a rollback may follow, no Secret goes.
    all_secrets: bool = False


@dataclasses.dataclass(frozen=True)
class Goal:
    waiting: WaitOptions
    # Whether the status is about the commit that we expect.
    is_current: Callable[[Application], bool] = lambda app: True
    # Whether the spec is still what the task asks for.
    is_as_asked: Callable[[Application], bool] = lambda app: True
    # What this task may prune once it has left the source, and how.
    removed: Sequence[Resource] = ()
    sparing: Sparing = Sparing()
    consent: Consent = dataclasses.field(default_factory=Consent)
    # Deploy once, even without auto-sync.
    first_sync: bool = False
    is_create: bool = False
    # This run has changed what is to be deployed.
    changed: bool = False
    # Secret keys that are to be rendered anew, though the source is as it was.
    rotates: bool = False
    # A sync must run though auto-sync may see no cause, as for a hook or a takeover.
    is_sync_due: bool = False
    # What these Applications still track is meant for this one.
    heir_of: Sequence[str] = ()
    # An Application may tell Argo CD to keep its last rendering for a commit of the values.
    renders_anew: bool = False
    # A task without the lease may only watch.
    may_write: bool = True

    def but(self, **fields: Any) -> Goal:
        return dataclasses.replace(self, **fields)


@dataclasses.dataclass(frozen=True)
class Reached:
    # It has requested a sync, or in check mode would.
    changed: bool = False
    # It could only watch, and has found that it must write.
    needs_lease: bool = False
    pruned: Sequence[Item] = ()
    # Objects that left the source, and that we leave on the cluster.
    spared: Sequence[Resource] = ()
    # What the look afterwards has shown: what has gone, new volumes, and claims that are older than their StatefulSet.
    gone: Sequence[Resource] = ()
    empty: Sequence[Resource] = ()
    older: Sequence[Resource] = ()
