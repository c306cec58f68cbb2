"""What a delete is asked to do, whom it tells about it, and how it ended."""

from __future__ import annotations

import dataclasses
from typing import Protocol

from .._base import options
from .._base.errors import InputError, LifecycleError
from .._base.fence import no_lock
from .._base.resources import Resource, listed, named
from .._base.task import Json, given

SECONDS_AFTER_FORCE = 10
SECONDS_AFTER_STALL = 10
DELETE_OPTIONS: dict[str, Json] = {
    **options.FORCING,
    **options.UID,
    "delete_first": {"type": "list", "elements": "str"},
    "delete_volumes": {"type": "bool"},
    "delete_shared_namespace": {"type": "bool"},
    "protected": {"type": "bool"},
    "already_stalled": {"type": "bool", "default": False},
}


@dataclasses.dataclass(frozen=True)
class DeleteOptions:
    wait: bool = True
    stall_timeout: int = options.STALL_DELETING
    force: bool = False
    remove_finalizers: list[str] = dataclasses.field(default_factory=list)
    cascade: bool = True
    propagation_policy: str | None = None
    delete_first: list[str] = dataclasses.field(default_factory=list)
    delete_volumes: bool = False
    delete_shared_namespace: bool = False
    protected: bool = True
    already_stalled: bool = False
    # Set when the ApplicationSet that owns it goes too.
    with_owner: bool = False

    @classmethod
    def of(cls, params: Json) -> DeleteOptions:
        chosen = cls(**given(params, *(field.name for field in dataclasses.fields(cls))))
        if not chosen.cascade and (chosen.propagation_policy or chosen.delete_first or chosen.delete_volumes):
            raise InputError("cascade: false does not go with propagation_policy, delete_first or delete_volumes")
        return chosen

    def patience(self, *, after_force: bool) -> int:
        """However short the stall timeout is, a cascade that was just freed gets its chance to go on."""
        if after_force:
            return max(self.stall_timeout, SECONDS_AFTER_FORCE)
        return min(self.stall_timeout, SECONDS_AFTER_STALL) if self.already_stalled else self.stall_timeout


class Journal(Protocol):
    """The lock under which a delete runs, and the record from which another run can finish it."""

    def fence(self) -> float: ...

    def forcing(self, leftovers: list[Resource]) -> None: ...

    def retaining(self, retained: list[Resource]) -> None: ...


class NoJournal:
    def fence(self) -> float:
        return no_lock()

    def forcing(self, leftovers: list[Resource]) -> None:
        """Without a ledger, the result is the only record."""

    def retaining(self, retained: list[Resource]) -> None:
        """Likewise."""


@dataclasses.dataclass(frozen=True)
class Outcome:
    uid: str | None = None
    deleted: list[Resource] = dataclasses.field(default_factory=list)
    leftovers: list[Resource] = dataclasses.field(default_factory=list)
    retained: list[Resource] = dataclasses.field(default_factory=list)
    forced: bool = False
    finished: bool = True
    # Why the cascade is not proved done.
    doubt: str = ""
    # The leftovers are of our own making, so nobody has left them on purpose.
    sweepable: bool = False

    def result(self) -> Json:
        lists = {name: listed(getattr(self, name)) for name in ("deleted", "leftovers", "retained")}
        return {"uid": self.uid, "forced": self.forced, "finished": self.finished, **lists}

    def accepted(self, name: str, *, force: bool) -> Outcome:
        """Raise unless the delete is proved done, or force accepts that it is not."""
        if not (self.leftovers or self.doubt):
            return self
        if force:
            return dataclasses.replace(self, forced=True)
        left = (
            f"these objects are not proved gone: {named(self.leftovers)}"
            if self.leftovers
            else "nothing proves its objects gone"
        )
        advice = "Remove them, or restore Argo CD's access to the cluster. To accept this, delete with force: true."
        what = f"the Application {name} is gone, but {left}"
        raise LifecycleError("leftovers_present", what, quote=self.doubt, advice=advice, **self.result())

    def warning(self, name: str) -> str:
        if self.leftovers:
            return f"The delete of {name} left behind: {named(self.leftovers)}."
        return f"Argo CD could not list the objects of {name}, so none is proved gone." if self.doubt else ""
