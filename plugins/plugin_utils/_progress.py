"""Prints a task's progress while it runs: notices at once, and the status of each wait every few seconds at most."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Iterator

from ansible import constants
from ansible.utils.display import Display

from ..module_utils._base.masking import without
from ..module_utils._base.task import Task

STATUS_SECONDS = 3.0
# AWX ends a job that has been silent for some minutes.
HEARTBEAT_SECONDS = 45.0
# Any other callback may write a document, such as JSON, to the standard output.
_READ_BY_PEOPLE = ("default", "awx_display")


class Progress:
    def __init__(self, task: Task, *, hidden: bool) -> None:
        self._task, self._hidden = task, hidden
        subject = task.params.get("code") or task.params.get("name")
        self._line, self._shown = f"{subject}: working" if subject else "working", time.monotonic()
        self._due: dict[str, str] = {}
        callback = str(constants.config.get_config_value("DEFAULT_STDOUT_CALLBACK"))
        self._to_stderr = callback.rpartition(".")[2] not in _READ_BY_PEOPLE

    def show(self, line: str) -> None:
        self._line = line
        if not self._hidden:
            self._display(line)

    def note_status(self, subject: str, status: str) -> None:
        self._due[subject] = status

    @contextlib.contextmanager
    def beating(self) -> Iterator[None]:
        ended = threading.Event()
        threading.Thread(target=self._beat, args=(ended,), daemon=True).start()
        try:
            yield
        finally:
            ended.set()

    def _beat(self, ended: threading.Event) -> None:
        while not ended.wait(STATUS_SECONDS):
            for subject in list(self._due):
                if status := self._due.pop(subject):
                    self.show(f"{subject}: {status}")
            if time.monotonic() - self._shown >= HEARTBEAT_SECONDS:
                elapsed = time.monotonic() - self._task.started
                self._display(f"{'still working' if self._hidden else self._line} ({elapsed:.0f} s so far)")

    def _display(self, line: str) -> None:
        self._shown = time.monotonic()
        if not self._task.playbook_has_ended():
            Display().display(without(set(self._task.secrets), line), stderr=self._to_stderr)
