"""Compare, then apply: the real run, check mode and the diff all come from the same list of changes."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable
from typing import Callable

from .._base.masking import masked
from .._base.permit import Permit
from .._base.resources import Resource
from .._base.task import Json, Task
from .._base.yaml_text import dump, same
from .._decide.checks import check
from .._model.evidence import yes
from .._model.plan import Action, Item, Plan, Risk

NAMED_BY_TASK = yes("the task names it")


@dataclasses.dataclass(frozen=True)
class Difference:
    """`before` and `after` are comparable forms of one thing; None means that it does not exist."""

    subject: str
    before: Json | None
    after: Json | None

    @property
    def needed(self) -> bool:
        return not same(self.before, self.after)

    def diff(self) -> Json:
        def text(data: Json | None, earlier: Json | None = None) -> str:
            return "" if data is None else dump(masked(data, earlier), sort_keys=True)

        headers = {"before_header": self.subject, "after_header": self.subject}
        return {**headers, "before": text(self.before), "after": text(self.after, self.before)}


@dataclasses.dataclass(frozen=True)
class Change(Difference):
    """A difference in one thing that the task names, and the write that ends it."""

    apply: Callable[[Permit], object]
    risks: tuple[Risk, ...] = ()

    @property
    def item(self) -> Item:
        action = Action.CREATE if self.before is None else Action.DELETE if self.after is None else Action.OVERWRITE
        kind, _, name = self.subject.rpartition(" ")
        return Item(Resource("", kind, "", name), action, NAMED_BY_TASK, self.risks)


def compared(task: Task, differences: Iterable[Difference]) -> Json:
    """Return `changed` and `diff`."""
    needed = [each for each in differences if each.needed]
    return {"changed": bool(needed), "diff": [each.diff() for each in needed] if task.diff_mode else []}


def carry_out(task: Task, changes: Iterable[Change]) -> Json:
    """Check the changes that are needed, all of them, and then apply them in order."""
    needed = [change for change in changes if change.needed]
    plan = check(Plan([change.item for change in needed]))
    if not task.check_mode:
        for change in needed:
            change.apply(plan.permit(change.item.resource, change.item.action))
    return compared(task, needed)
