"""The phase of an Application or instance, and the next step for a request. Pure functions."""

from __future__ import annotations

import dataclasses
import enum

from .._model.evidence import Evidence
from .._model.record import Recorded


class Phase(enum.Enum):
    ABSENT = "absent"
    CREATING = "creating"
    PRESENT = "present"
    TERMINATING = "terminating"  # A delete that the ledger does not know is cascading.
    DELETING = "deleting"  # Our delete has begun, and its Application is still there.
    VERIFYING = "verifying"  # Its Application is gone, and nothing is proved yet.
    REPLACED = "replaced"  # Likewise, and another tool has made a new Application of that name.
    SWEEPING = "sweeping"
    VANISHED = "vanished"  # Another tool has deleted the Application of a living instance.
    UNKNOWN = "unknown"


class Request(enum.Enum):
    PRESENT = enum.auto()
    PRESENT_AFTER_DELETE = enum.auto()  # if_deleting: wait
    ABSENT = enum.auto()


class Holder(enum.Enum):
    """Who holds the lease."""

    NOBODY = enum.auto()
    DELETE = enum.auto()
    OTHER = enum.auto()


class Next(enum.Enum):
    CREATE = enum.auto()
    UPDATE = enum.auto()
    DELETE = enum.auto()
    VERIFY = enum.auto()  # Look at what a delete has left, and close it.
    SWEEP = enum.auto()
    AWAIT_LEASE = enum.auto()
    AWAIT_CASCADE = enum.auto()
    REFUSE = enum.auto()


@dataclasses.dataclass(frozen=True)
class Facts:
    # Whether there is an Application. Our own temporary ones do not count.
    exists: Evidence
    terminating: bool = False
    recorded: Recorded = Recorded.NOTHING
    # Whether it is the one that the delete on record is about.
    same_uid: bool = True

    @property
    def phase(self) -> Phase:
        if self.recorded is Recorded.UNREADABLE or not (self.exists.is_yes or self.exists.is_no):
            return Phase.UNKNOWN
        if self.exists.is_no:
            return _WITHOUT_APPLICATION[self.recorded]
        if self.recorded is Recorded.DELETING:
            return Phase.DELETING if self.same_uid else Phase.REPLACED
        return Phase.TERMINATING if self.terminating else Phase.PRESENT

    @property
    def state(self) -> str:
        """The coarser word that results and the inventory's groups use."""
        phase = self.phase
        if phase is Phase.UNKNOWN:
            return "deleting" if self.terminating else "present" if self.exists.is_yes else "absent"
        return {**dict.fromkeys(_BEING_DELETED, "deleting"), Phase.VANISHED: "absent"}.get(phase, phase.value)


_WITHOUT_APPLICATION = {
    Recorded.NOTHING: Phase.ABSENT,
    Recorded.CREATING: Phase.CREATING,
    Recorded.LIVING: Phase.VANISHED,
    Recorded.DELETING: Phase.VERIFYING,
    Recorded.SWEEPING: Phase.SWEEPING,
}
_BEING_DELETED = (Phase.TERMINATING, Phase.DELETING, Phase.VERIFYING, Phase.REPLACED, Phase.SWEEPING)
# For Request.PRESENT, PRESENT_AFTER_DELETE and ABSENT, while nobody holds the lease.
_STEPS = {
    Phase.ABSENT: (Next.CREATE, Next.CREATE, Next.SWEEP),
    Phase.SWEEPING: (Next.CREATE, Next.CREATE, Next.SWEEP),
    Phase.CREATING: (Next.CREATE, Next.CREATE, Next.VERIFY),
    Phase.VANISHED: (Next.CREATE, Next.CREATE, Next.VERIFY),
    Phase.PRESENT: (Next.UPDATE, Next.UPDATE, Next.DELETE),
    Phase.TERMINATING: (Next.REFUSE, Next.AWAIT_CASCADE, Next.DELETE),
    Phase.DELETING: (Next.REFUSE, Next.DELETE, Next.DELETE),
    Phase.VERIFYING: (Next.VERIFY, Next.VERIFY, Next.VERIFY),
    Phase.REPLACED: (Next.VERIFY, Next.VERIFY, Next.DELETE),
    Phase.UNKNOWN: (Next.REFUSE, Next.REFUSE, Next.REFUSE),
}


def next_step(phase: Phase, request: Request, holder: Holder = Holder.NOBODY) -> Next:
    if holder is Holder.NOBODY or phase is Phase.UNKNOWN:
        return dict(zip(Request, _STEPS[phase]))[request]
    return Next.REFUSE if (holder, request) == (Holder.DELETE, Request.PRESENT) else Next.AWAIT_LEASE


def uid_to_replace(
    *, asked: str | None, interrupted: str | None, live: str | None, recorded: str | None, moves: bool
) -> str | None:
    """Choose what a re-create deletes. `interrupted` is what an unfinished one had replaced.

    That one must not delete what it has just made, unless the task now wants it somewhere else.
    """
    return asked or (interrupted if not (live and moves) else None) or live or recorded
