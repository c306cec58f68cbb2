"""What `on_failure: rollback` does to a task, whatever it is that goes back."""

from __future__ import annotations

from typing import Callable

from .._base.errors import InputError, LifecycleError
from .._base.task import Json, Task
from .._model.options import WaitOptions


def on_failure(
    task: Task, waiting: WaitOptions, change: Callable[[], Json], undo: Callable[[LifecycleError], bool]
) -> Json:
    """`undo` returns once the old state is healthy, or False if the change has left nothing to undo."""
    if waiting.rolls_back and not waiting.wait:
        raise InputError("on_failure: rollback needs wait: true, since nothing else shows a failure")
    try:
        return change()
    except LifecycleError as error:
        if not waiting.rolls_back or task.check_mode or error.reason not in ("stalled", "sync_failed"):
            raise
        try:
            is_undone = undo(error)
            told = "It is rolled back, and healthy as it was before." if is_undone else "There is nothing to roll back."
            error.advice = (told, "Correct the cause and run again.")
        except LifecycleError as refusal:
            is_undone, error.advice = False, f"The rollback has not succeeded either: {refusal.told(task.reader)}"
        error.details["rolled_back"] = is_undone
        raise error from None
