"""The one retry policy."""

from __future__ import annotations

import random
from typing import Callable, TypeVar

from .errors import LifecycleError
from .task import Task

T = TypeVar("T")
# A server that has never answered is most likely a wrong address; one that has is most likely restarting.
SECONDS_FOR_A_STRANGER = 2.0
SECONDS_FOR_A_RESTART = 60.0
LONGEST_PAUSE = 4.0


class Retry:
    """Repeats calls to one server while they fail in a way that passes."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self.server_has_answered = False

    def __call__(self, attempt: Callable[[], T]) -> T:
        started, pause = self._task.clock.now(), 0.25
        while True:
            try:
                return attempt()
            except LifecycleError as error:
                patience = (
                    SECONDS_FOR_A_RESTART if self.server_has_answered or error.retry_after else SECONDS_FOR_A_STRANGER
                )
                left = min(started + patience - self._task.clock.now(), self._task.seconds_left())
                if not error.transient or left < max(pause, error.retry_after) or self._task.abandoned():
                    raise
                self._task.sleep(max(pause * random.uniform(0.5, 1), error.retry_after))
            pause = min(pause * 2, LONGEST_PAUSE)
