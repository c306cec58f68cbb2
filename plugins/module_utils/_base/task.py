"""One run of a module, as the logic sees it."""

from __future__ import annotations

import contextlib
import dataclasses
import math
import threading
from collections.abc import Iterator
from typing import Any, Callable

from .advice import Reader
from .clock import Clock
from .errors import LifecycleError

Json = dict[str, Any]


@dataclasses.dataclass
class Task:
    params: Json
    check_mode: bool = False
    diff_mode: bool = False
    report: Callable[[str], None] = lambda line: None
    playbook_has_ended: Callable[[], bool] = lambda: False
    clock: Clock = dataclasses.field(default_factory=Clock)
    warnings: list[str] = dataclasses.field(default_factory=list)
    secrets: set[str] = dataclasses.field(default_factory=set)
    # The keys of the objects that may hold secrets which we could not read. They get no diff.
    withheld: set[tuple[str, str, str, str]] = dataclasses.field(default_factory=set)
    # In a preview, check mode may have a temporary Application.
    previews: bool = False
    # The least seconds between two reads of a wait, however many events come.
    look_interval: float = 0
    # Lets a failure say truly whether it changed something.
    has_written: bool = False
    # What the variables start with, in a role or playbook that reads the options from those.
    prefix: str = ""
    # Takes a subject's latest status, or "" once its wait has ended. Without it, each status is reported.
    on_status: Callable[[str, str], None] | None = None

    def __post_init__(self) -> None:
        self.started = self.clock.now()
        self._cancelled = threading.Event()
        # Closed when the task ends. Ansible's workers exit without running finalizers.
        self.cleanup = contextlib.ExitStack()

    def warn(self, *texts: str) -> None:
        self.warnings.extend(text for text in texts if text and text not in self.warnings)

    def show_status(self, subject: str, status: str) -> None:
        if self.on_status:
            self.on_status(subject, status)
        elif status:
            self.report(f"{subject}: {status}")

    @property
    def reader(self) -> Reader:
        return Reader(self.params, self.prefix)

    @property
    def wait_timeout(self) -> int | None:
        return self.params.get("wait_timeout")

    def seconds_left(self) -> float:
        return math.inf if self.wait_timeout is None else self.started + self.wait_timeout - self.clock.now()

    def cancel(self) -> None:
        """Stop the task's other threads before their next write."""
        self._cancelled.set()

    def abandoned(self) -> bool:
        return self._cancelled.is_set() or self.playbook_has_ended()

    def stop_if_abandoned(self) -> None:
        """A worker can outlive a cancelled playbook or a timed-out task, and must not go on changing things."""
        if self.abandoned():
            raise LifecycleError("lease_lost", "this task has timed out, or the playbook that started it has ended")

    @contextlib.contextmanager
    def leaving_no_trace(self) -> Iterator[None]:
        """What is written in this block is taken back at its end, and so is no change."""
        before = self.has_written
        try:
            yield
        finally:
            self.has_written = before

    def sleep(self, seconds: float) -> None:
        self.clock.wait(self._cancelled, seconds)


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
