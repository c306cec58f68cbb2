"""The options of each operation under a lease."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Sequence

from .._base.advice import remedy
from .._base.errors import InputError
from .._base.resources import Key, Resource
from .._base.task import Json
from .goal import Sparing
from .options import DeleteOptions, WaitOptions
from .plan import Consent, Hazard

LEASE_SECONDS = 120
REMEMBERING: dict[str, Json] = {
    "reuse_data": {"type": "bool", "default": False},
    "forget_leftovers": {"type": "bool", "default": False},
    "adopt": {"type": "bool", "default": False},
}
DATA_ADVICE = (
    remedy("If it is the same tenant, set", reuse_data=True),
    remedy("For a new tenant, remove that from the cluster, and set", forget_leftovers=True),
)


@dataclasses.dataclass(frozen=True)
class OperationOptions:
    waiting: WaitOptions
    deleting: DeleteOptions
    uid: str | None = None
    preflight: bool = False
    reuse_data: bool = False
    forget_leftovers: bool = False
    adopt: bool = False
    rotate_secrets: Sequence[str] = ()
    lease_ttl: int = LEASE_SECONDS
    # The tracking name of the Application that it is renamed from.
    heir_of: tuple[str, ...] = ()
    # Where no ledger says whose an untracked object is, it is taken over with a warning.
    inherits: bool = False

    def refuse_recreate_without_data(self) -> None:
        if self.preflight and self.deleting.keep_volumes and not (self.reuse_data or self.inherits):
            raise InputError(
                "keep_volumes needs reuse_data in a re-create, since a new tenant may not have the volumes"
            )

    @property
    def without_force(self) -> DeleteOptions:
        """For a create that finishes or sweeps an earlier delete."""
        asked = self.deleting
        return DeleteOptions(stall_timeout=asked.stall_timeout, delete_shared_namespace=asked.delete_shared_namespace)

    def sparing(self, passwords: Iterable[Key], claims: Iterable[Resource]) -> Sparing:
        return Sparing(bool(self.deleting.delete_volumes), frozenset(passwords), tuple(claims), self.rotate_secrets)

    @property
    def consent_to_create(self) -> Consent:
        return Consent.to(
            {
                Hazard.EARLIER_DATA: self.reuse_data or self.adopt or self.inherits,
                Hazard.UNCLAIMED: self.adopt or self.inherits,
                Hazard.UNRENDERED: self.adopt,
                **self.deleting.accepted_data,
            }
        )

    @property
    def consent_to_update(self) -> Consent:
        """Here `protected: false` takes the mark off the Application, and says nothing of its children."""
        consent = self.deleting.consent_to_change
        return consent.plus(Hazard.UNCLAIMED, self.adopt or self.inherits).plus(Hazard.UNRENDERED, self.adopt)

    @property
    def consent_to_owners_change(self) -> Consent:
        """For a commit or a set, which both adds and drops Applications."""
        consent = self.deleting.consent_to_drop.plus(Hazard.EARLIER_DATA, self.reuse_data or self.adopt)
        return consent.plus(Hazard.UNCLAIMED, self.adopt).plus(Hazard.UNRENDERED, self.adopt)
