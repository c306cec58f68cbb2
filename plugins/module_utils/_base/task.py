"""One run of a module, as the logic sees it."""

from __future__ import annotations

import dataclasses
import math
import time
from typing import Any, Callable

from .errors import LifecycleError

Json = dict[str, Any]


@dataclasses.dataclass
class Task:
    params: Json
    check_mode: bool = False
    diff_mode: bool = False
    report: Callable[[str], None] = lambda line: None
    abandoned: Callable[[], bool] = lambda: False
    warnings: list[str] = dataclasses.field(default_factory=list)
    secrets: set[str] = dataclasses.field(default_factory=set)
    started: float = dataclasses.field(default_factory=time.monotonic)
    # Lets a failure say truly whether it changed something.
    has_written: bool = False

    def warn(self, text: str) -> None:
        if text not in self.warnings:
            self.warnings.append(text)

    def seconds_left(self) -> float:
        limit = self.params.get("wait_timeout")
        return math.inf if limit is None else float(self.started + limit - time.monotonic())

    def stop_if_abandoned(self) -> None:
        """A worker can outlive a cancelled playbook, and must not go on changing things."""
        if self.abandoned():
            raise LifecycleError("lease_lost", "the playbook that started this task has ended")


@dataclasses.dataclass(frozen=True)
class Module:
    """What a module takes and does. `rules` are constraints between options, as Ansible spells them."""

    options: dict[str, Json]
    run: Callable[[Task], Json]
    rules: Json = dataclasses.field(default_factory=dict)
    returns_secret: bool = False


def dig(data: Any, *keys: str) -> Any:
    """Follow keys through nested mappings; None if any is missing."""
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data


def given(params: Json, *names: str) -> Json:
    """Pick the options that were not left out."""
    return {name: params[name] for name in names or params if params.get(name) is not None}
