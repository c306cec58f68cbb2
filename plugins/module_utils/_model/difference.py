"""How one thing is, and how it is to be. The run, check mode and the diff all come from these."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable

from .._base.masked_data import masked
from .._base.task import Json, Task
from .._base.yaml_text import dump, same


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


def compared(task: Task, differences: Iterable[Difference]) -> Json:
    """Return `changed` and `diff`."""
    needed = [each for each in differences if each.needed]
    return {"changed": bool(needed), "diff": [each.diff() for each in needed] if task.diff_mode else []}
