"""How a delete ended: its plan, with what was proved."""

from __future__ import annotations

import dataclasses
from typing import Any, Callable

from .._base.advice import by_delete
from .._base.errors import LifecycleError
from .._base.resources import Resource, counted, listed, named
from .._base.task import Json
from .evidence import YES, Evidence, all_of
from .plan import Item, shown, volumes_in

ACCEPT_LEFTOVERS = by_delete("To accept that they stay, delete with", force=True)


@dataclasses.dataclass(frozen=True)
class Outcome:
    uid: str | None = None
    deleted: list[Resource] = dataclasses.field(default_factory=list)
    leftovers: list[Resource] = dataclasses.field(default_factory=list)
    retained: list[Resource] = dataclasses.field(default_factory=list)
    forced: bool = False
    finished: bool = True
    # Whether we could see the cluster. If not, the leftovers are only a guess, and may be incomplete.
    seen: Evidence = YES
    # The leftovers are of our own making, so nobody has left them on purpose.
    sweepable: bool = False
    # When force gave up on the leftovers, by the ledger's clock.
    forced_at: str = ""
    # What the task has chosen not to wait for, or has no right to look at.
    unobserved: list[Resource] = dataclasses.field(default_factory=list)
    plan: list[Item] = dataclasses.field(default_factory=list)
    # Data that was to stay, and has gone.
    lost: list[Resource] = dataclasses.field(default_factory=list)

    def but(self, **fields: Any) -> Outcome:
        return dataclasses.replace(self, **fields)

    def proved(self, is_gone: Callable[[Resource], Evidence]) -> Outcome:
        """Keep in `deleted` only what is proved gone."""
        found = [(each, is_gone(each)) for each in self.deleted]
        left = [each.because(gone.detail) for each, gone in found if not gone.is_yes]
        doubts = [gone for _, gone in found if not (gone.is_yes or gone.is_no)]
        deleted = [each for each, gone in found if gone.is_yes]
        return self.but(deleted=deleted, leftovers=self.leftovers + left, seen=all_of(self.seen, *doubts))

    def joined(self, other: Outcome) -> Outcome:
        lists = ("deleted", "leftovers", "retained", "unobserved", "plan", "lost")
        return self.but(
            **{name: getattr(self, name) + getattr(other, name) for name in lists},
            forced=self.forced or other.forced,
            seen=all_of(self.seen, other.seen),
        )

    @property
    def is_clean(self) -> bool:
        return self.seen.is_yes and not self.leftovers

    @property
    def own_retained(self) -> list[Resource]:
        """What another Application owns must not go on our record."""
        foreign = {item.resource.key for item in self.plan if item.owner.is_no}
        return [each for each in self.retained if each.key not in foreign]

    def result(self) -> Json:
        # Several Applications of one cascade may have the same object, such as their Namespace.
        lists = {
            name: listed({(each.key, each.uid): each for each in getattr(self, name)}.values())
            for name in ("deleted", "leftovers", "retained")
        }
        return {"uid": self.uid, "forced": self.forced, "finished": self.finished, **lists, "plan": shown(self.plan)}

    def accepted(self, name: str, *, force: bool) -> Outcome:
        """Raise unless the delete is proved done, or force accepts that it is not."""
        if self.lost:
            raise data_lost(name, named(self.lost), **self.result())
        if self.is_clean:
            return self
        if force:
            return self.but(forced=True)
        left = "nothing proves its objects gone"
        if self.leftovers:
            left = f"these objects are not proved gone: {named(self.leftovers)}"
        cure = "Remove them."
        if not self.seen.is_yes:
            cure = "Some may be meant to stay, so restore Argo CD's access and look before you remove any."
        advice = (cure, ACCEPT_LEFTOVERS)
        what = f"the Application {name} is gone, but {left}"
        raise LifecycleError("leftovers_present", what, quote=self.seen.detail, advice=advice, **self.result())

    def warnings(self, name: str) -> list[str]:
        found = []
        if self.leftovers:
            found.append(f"The delete of {name} left behind: {named(self.leftovers)}.")
        elif not self.seen.is_yes:
            found.append(f"Argo CD could not list the objects of {name}, so none is proved gone.")
        if self.unobserved:
            found.append(f"These may still be there after {name}: {named(self.unobserved, explained=True)}.")
        return found

    def summary(self, name: str, *, check_mode: bool) -> str:
        verb = "deleted" if self.finished and not check_mode else "would delete" if check_mode else "is deleting"
        parts = [f"{verb} {counted(len(self.deleted), 'object')}{with_volumes(self.deleted)}"]
        parts += [f"retained {named(self.retained)}"] if self.retained else []
        parts += [f"left behind {named(self.leftovers)}"] if self.leftovers else []
        return f"{name}: {'; '.join(parts)}."


def with_volumes(resources: list[Resource]) -> str:
    """Name every volume, however many there are: they are what cannot be made again."""
    volumes = volumes_in(resources)
    return f", with the data in {', '.join(map(str, volumes))}" if volumes else ""


def data_lost(name: str, what: str, **details: Any) -> LifecycleError:
    advice = "Nothing is rolled back. Find what has done that, and bring the data back from a backup."
    what = f"{name} has lost data against the plan: {what}"
    return LifecycleError("data_lost", what, advice=advice, **{**details, "changed": True})
