"""The action plugin of every module. On a local connection it runs the module in process, with live progress.

plugins/action has a file for each module, since a redirect to one plugin would merge their module_defaults.
"""

from __future__ import annotations

import contextlib
import gc
import io
import os
import re
import ssl
import sys
import threading
import time
from collections.abc import Iterator, Mapping
from typing import Any

from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ..module_utils._base.adapter import perform
from ..module_utils._base.masking import without
from ..module_utils._base.task import Json, Module, Task, given
from ._data import as_plain, as_untemplated
from ._modules import MODULES

# AWX ends a job that has been silent for some minutes.
HEARTBEAT_SECONDS = 45.0
# OpenSSL sets itself up on first use. Done here, before Ansible forks, that is paid once and not by each task.
ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
# The playbook's process prints for its workers, and into a pipe or a file would hold progress back until the task ends.
if isinstance(sys.stdout, io.TextIOWrapper):
    sys.stdout.reconfigure(line_buffering=True)


class ActionModule(ActionBase):
    _supports_check_mode = True
    _supports_async = True

    def run(self, tmp: str | None = None, task_vars: Json | None = None) -> Json:
        super().run(tmp, task_vars)
        name = self._task.action.rpartition(".")[2]
        module, arguments = MODULES[name], dict(self._task.args)
        if "actor" in module.options and not arguments.get("actor"):
            arguments["actor"] = _awx_actor(task_vars or {})
        if self._task.async_val or self._connection.become or self._connection.transport != "local":
            result = self._run_as_module(name, arguments, task_vars)
        else:
            result = self._run_here(module, as_plain(arguments))
        if module.returns_secret and not result.get("failed"):
            self._task.no_log = True
        if result.get("reason"):
            result["msg"] += _variables_for_options(result.get("suggested_options", []), module, task_vars or {})
        return result

    def _run_as_module(self, name: str, arguments: Json, task_vars: Json | None) -> Json:
        wrap_async = bool(self._task.async_val) and not self._connection.has_native_async
        try:
            return dict(
                self._execute_module(f"gitops.lifecycle.{name}", arguments, task_vars=task_vars, wrap_async=wrap_async)
            )
        finally:
            if not wrap_async:
                self._remove_tmp_path(self._connection._shell.tmpdir)

    def _run_here(self, module: Module, arguments: Json) -> Json:
        # A collection would walk, and so copy, all the memory that the fork shares with the playbook.
        gc.freeze()
        environment: Json = {}
        self._compute_environment_string(environment)
        playbook = os.getppid()
        task = Task(
            arguments,
            bool(self._task.check_mode),
            bool(self._task.diff),
            playbook_has_ended=lambda: os.getppid() != playbook,
        )
        progress = _Progress(task, hidden=bool(self._task.no_log))
        task.report = progress.show
        with _applied(as_plain(environment)), progress.beating():
            result = perform(module, task)
        if task.playbook_has_ended():
            # Nobody reads the result, and handing it over could block for ever.
            os._exit(1)
        for warning in result.pop("warnings", []):
            Display().warning("A warning is hidden by no_log." if self._task.no_log else warning)
        return dict(as_untemplated(result))


class _Progress:
    def __init__(self, task: Task, *, hidden: bool) -> None:
        self._task, self._hidden = task, hidden
        subject = task.params.get("code") or task.params.get("name")
        self._line, self._shown = f"{subject}: working" if subject else "working", time.monotonic()

    def show(self, line: str) -> None:
        self._line = line
        if not self._hidden:
            self._display(line)

    @contextlib.contextmanager
    def beating(self) -> Iterator[None]:
        ended = threading.Event()
        threading.Thread(target=self._beat, args=(ended,), daemon=True).start()
        try:
            yield
        finally:
            ended.set()

    def _beat(self, ended: threading.Event) -> None:
        while not ended.wait(self._shown + HEARTBEAT_SECONDS - time.monotonic()):
            if time.monotonic() - self._shown >= HEARTBEAT_SECONDS:
                elapsed = time.monotonic() - self._task.started
                self._display(f"{'still working' if self._hidden else self._line} ({elapsed:.0f} s so far)")

    def _display(self, line: str) -> None:
        self._shown = time.monotonic()
        if not self._task.playbook_has_ended():
            Display().display(without(set(self._task.secrets), line))


def _variables_for_options(advised: list[str], module: Module, variables: Mapping[str, Any]) -> str:
    """A message advises options, but someone who runs a role can only give its variables."""
    role = re.match(r"gitops\.lifecycle\.((?:instance|application)_)", str(variables.get("ansible_role_name", "")))
    names = [role[1] + name for name in advised if name in module.options] if role else []
    return f" In this role, set {' and '.join(names)} for that." if names else ""


def _awx_actor(variables: Mapping[str, Any]) -> Json | None:
    found = given({"user": variables.get("awx_user_name"), "job": variables.get("awx_job_id")})
    return {name: str(value) for name, value in found.items()} or None


@contextlib.contextmanager
def _applied(environment: Json) -> Iterator[None]:
    """The worker is a process of its own, but runs all the items of a loop."""
    before = {name: os.environ.get(name) for name in environment}
    os.environ.update({name: "" if value is None else str(value) for name, value in environment.items()})
    try:
        yield
    finally:
        for name in environment:
            del os.environ[name]
        os.environ.update(given(before))
