"""Prints a task's progress while it runs: notices at once, and the status of each wait every few seconds at most.

Only the worker's own thread prints, and the task runs in another. With a second one, ansible-runner 2.4.1 hangs.
"""

from __future__ import annotations

import queue
import threading
import time
from concurrent.futures import Future, wait
from typing import Callable

from ansible import constants
from ansible.utils.display import Display

from ..module_utils._base.masking import without
from ..module_utils._base.task import Json, Task

STATUS_SECONDS = 3.0
# AWX ends a job that has been silent for some minutes.
HEARTBEAT_SECONDS = 45.0
# For a task that has timed out to give its lease back.
ENDING_SECONDS = 5.0
# Any other callback may write a document, such as JSON, to the standard output.
_READ_BY_PEOPLE = ("default", "yaml", "awx_display")


def display(text: str) -> None:
    callback = str(constants.config.get_config_value("DEFAULT_STDOUT_CALLBACK"))
    Display().display(text, stderr=callback.rpartition(".")[2] not in _READ_BY_PEOPLE)


class Progress:
    def __init__(self, task: Task, *, hidden: bool) -> None:
        self._task, self._hidden = task, hidden
        subject = task.params.get("code") or task.params.get("name")
        self._line, self._shown = f"{subject}: working" if subject else "working", time.monotonic()
        # Each subject's status: the newest, and the last that was printed.
        self._due: dict[str, str] = {}
        self._told: dict[str, str] = {}
        # None marks the task's end.
        self._lines: queue.SimpleQueue[str | None] = queue.SimpleQueue()

    def show(self, line: str) -> None:
        self._lines.put(line)

    def note_status(self, subject: str, status: str) -> None:
        self._due[subject] = status

    def during(self, work: Callable[[], Json]) -> Json:
        outcome: Future[Json] = Future()

        def run() -> None:
            try:
                outcome.set_result(work())
            except BaseException as error:
                outcome.set_exception(error)
            self._lines.put(None)

        threading.Thread(target=run, daemon=True).start()
        try:
            self._print_until_end()
        except BaseException:
            # Such as the task's `timeout`, which reaches only this thread.
            self._task.cancel()
            wait([outcome], ENDING_SECONDS)
            raise
        return outcome.result()

    def _print_until_end(self) -> None:
        beat = time.monotonic() + STATUS_SECONDS
        while True:
            try:
                line = self._lines.get(timeout=max(beat - time.monotonic(), 0))
            except queue.Empty:
                beat = time.monotonic() + STATUS_SECONDS
                self._beat()
                continue
            if line is None:
                return
            self._print(line)

    def _beat(self) -> None:
        for subject in list(self._due):
            if (status := self._due.pop(subject)) and status != self._told.get(subject):
                self._told[subject] = status
                self._print(f"{subject}: {status}")
        if time.monotonic() - self._shown >= HEARTBEAT_SECONDS:
            elapsed = time.monotonic() - self._task.started
            self._display(f"{'still working' if self._hidden else self._line} ({elapsed:.0f} s so far)")

    def _print(self, line: str) -> None:
        self._line = line
        if not self._hidden:
            self._display(line)

    def _display(self, line: str) -> None:
        self._shown = time.monotonic()
        if not self._task.playbook_has_ended():
            display(without(set(self._task.secrets), line))
