"""Compare, then apply: the real run, check mode and the diff all come from the same list of changes."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable
from typing import Any, Callable

from .._base.masking import masked
from .._base.task import Json, Task
from .._base.yaml_text import dump, same


@dataclasses.dataclass(frozen=True)
class Change:
    """`before` and `after` are comparable forms of one thing; None means that it does not exist."""

    subject: str
    before: Json | None
    after: Json | None
    apply: Callable[[], Any] = lambda: None

    @property
    def needed(self) -> bool:
        return not same(self.before, self.after)

    def diff(self) -> Json:
        def shown(data: Json | None, earlier: Json | None = None) -> str:
            return "" if data is None else dump(masked(data, earlier), sort_keys=True)

        headers = {"before_header": self.subject, "after_header": self.subject}
        return {**headers, "before": shown(self.before), "after": shown(self.after, self.before)}


def carry_out(task: Task, changes: Iterable[Change]) -> Json:
    """Apply the changes that are needed, in order, and return `changed` and `diff`."""
    needed = [change for change in changes if change.needed]
    if not task.check_mode:
        for change in needed:
            change.apply()
    return {"changed": bool(needed), "diff": [change.diff() for change in needed] if task.diff_mode else []}
