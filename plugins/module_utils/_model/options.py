"""How a task waits, and how it deletes."""

from __future__ import annotations

import dataclasses

from .._base import options
from .._base.errors import InputError
from .._base.task import Json
from .plan import Consent, Hazard

STALL_DELETING = 600
STALL_GETTING_READY = 1800
SECONDS_AFTER_FORCE = 10
SECONDS_AFTER_STALL = 10
WAIT_FOR: dict[str, Json] = {"wait_for": {"type": "str", "choices": ["synced", "healthy"], "default": "healthy"}}
IF_FROZEN: dict[str, Json] = {"if_frozen": {"type": "str", "choices": ["fail", "wait", "override"], "default": "fail"}}
ON_FAILURE: dict[str, Json] = {"on_failure": {"type": "str", "choices": ["keep", "rollback"], "default": "keep"}}
PREVIEWING: dict[str, Json] = {"preview": {"type": "bool", "default": False}}
ROTATING: dict[str, Json] = {"rotate_secrets": {"type": "list", "elements": "str", "default": [], "no_log": False}}
CONSENTING: dict[str, Json] = {
    name: {"type": "bool"} for name in ("delete_volumes", "keep_volumes", "delete_shared_namespace", "protected")
}
DELETE_OPTIONS: dict[str, Json] = {
    **options.FORCING,
    **options.UID,
    "delete_first": {"type": "list", "elements": "str"},
    **CONSENTING,
    "already_stalled": {"type": "bool", "default": False},
}


@dataclasses.dataclass(frozen=True)
class WaitOptions:
    wait: bool = True
    stall_timeout: int | None = None
    wait_for: str = "healthy"
    if_deleting: str = "fail"
    if_frozen: str = "fail"
    on_failure: str = "keep"

    @property
    def for_delete(self) -> int:
        return STALL_DELETING if self.stall_timeout is None else self.stall_timeout

    @property
    def for_rollout(self) -> int:
        return STALL_GETTING_READY if self.stall_timeout is None else self.stall_timeout

    @property
    def rolls_back(self) -> bool:
        return self.on_failure == "rollback"

    @property
    def awaits_delete(self) -> bool:
        return self.if_deleting == "wait"


@dataclasses.dataclass(frozen=True)
class DeleteOptions:
    """None is an option that was left out, which the delete on record may fill in."""

    wait: bool = True
    stall_timeout: int = STALL_DELETING
    uid: str | None = None
    force: bool = False
    remove_finalizers: list[str] = dataclasses.field(default_factory=list)
    cascade: bool = True
    propagation_policy: str | None = None
    delete_first: list[str] | None = None
    delete_volumes: bool | None = None
    keep_volumes: bool | None = None
    delete_shared_namespace: bool | None = None
    protected: bool | None = None
    ignore_dependants: bool = False
    already_stalled: bool = False
    cluster_dead_for: int | None = None

    @classmethod
    def of(cls, params: Json) -> DeleteOptions:
        """With reuse_data, the same tenant is to follow, and needs its volumes."""
        found = options.typed(cls, params)
        is_recreate = params.get("reuse_data") and (params.get("state") == "absent" or params.get("preflight"))
        if is_recreate and found.keep_volumes is None and found.cascade and not found.delete_volumes:
            return dataclasses.replace(found, keep_volumes=True)
        return found

    def refuse_contradictions(self) -> None:
        if not self.cascade and (self.propagation_policy or self.delete_first or self.delete_volumes):
            raise InputError(
                "cascade: false cannot be combined with propagation_policy, delete_first or delete_volumes"
            )
        if self.keep_volumes and self.delete_volumes:
            raise InputError("keep_volumes and delete_volumes contradict each other", advice="Set only one of them.")
        if self.cluster_dead_for is not None and not self.force:
            raise InputError("cluster_dead_for needs force: true, since no cascade can end on a dead cluster")

    @property
    def consent(self) -> Consent:
        """A delete takes the volumes that it names."""
        return self.consent_to_drop.plus(Hazard.TAKES_DATA)

    @property
    def consent_to_drop(self) -> Consent:
        """For a change that deletes Applications, as a set's may."""
        accepted = {
            **self.accepted_data,
            Hazard.PROTECTED: self.protected is False,
            Hazard.SHARED_NAMESPACE: self.delete_shared_namespace,
            Hazard.DEPENDANTS: self.ignore_dependants,
        }
        return Consent.to(accepted, self.remove_finalizers if self.force else [])

    @property
    def consent_to_change(self) -> Consent:
        """For whatever is not a delete."""
        return Consent.to({**self.accepted_data, Hazard.SHARED_NAMESPACE: self.delete_shared_namespace})

    @property
    def accepted_data(self) -> dict[Hazard, object]:
        return dict.fromkeys((Hazard.TAKES_DATA, Hazard.UNKEPT_DATA), self.delete_volumes)

    @property
    def takes_namespace(self) -> bool:
        """Whether a Namespace may go with all that it holds."""
        return bool(self.delete_volumes or self.delete_shared_namespace)

    @property
    def patience(self) -> int:
        return min(self.stall_timeout, SECONDS_AFTER_STALL) if self.already_stalled else self.stall_timeout

    @property
    def patience_after_force(self) -> int:
        """However short the stall timeout is, a cascade that was just freed gets its chance to go on."""
        return max(self.stall_timeout, SECONDS_AFTER_FORCE)
