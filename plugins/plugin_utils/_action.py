"""The action plugin of every module. On a local connection it runs the module in process, with live progress.

plugins/action has a file for each module, since a redirect to one plugin would merge their module_defaults.
"""

from __future__ import annotations

import contextlib
import contextvars
import gc
import io
import os
import ssl
import sys
from collections.abc import Iterator, Mapping
from typing import Any

from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ..module_utils._base.adapter import PREFIX_VARIABLE, perform
from ..module_utils._base.task import Json, Module, Task, given
from ._data import as_plain, as_untemplated
from ._modules import MODULES
from ._progress import Progress
from ._variables import Variables

# OpenSSL sets itself up on first use. Done here, before Ansible forks, that is paid once and not by each task.
ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
# The playbook's process prints for its workers, and into a pipe or a file would hold progress back until the task ends.
if isinstance(sys.stdout, io.TextIOWrapper):
    sys.stdout.reconfigure(line_buffering=True)

# A play with this variable tells of a failure itself, in playbooks/tasks/end.yml.
TOLD_LATER = "gitops_lifecycle_result"


class ActionModule(ActionBase):
    _supports_check_mode = True
    _supports_async = True

    def run(self, tmp: str | None = None, task_vars: Json | None = None) -> Json:
        super().run(tmp, task_vars)
        name = self._task.action.rpartition(".")[2]
        module, arguments = MODULES[name], dict(self._task.args)
        if "actor" in module.options and not arguments.get("actor"):
            arguments["actor"] = _awx_actor(task_vars or {})
        variables = Variables(self._task.get_path().rpartition(":")[0])
        for warning in variables.near_misses(task_vars or {}):
            # Outside the task's context, in which Ansible holds a warning back until the task has ended.
            contextvars.Context().run(Display().warning, warning)
        if self._task.async_val or self._connection.become or self._connection.transport != "local":
            self._task.environment = [*(self._task.environment or []), {PREFIX_VARIABLE: variables.prefix}]
            result = self._run_as_module(name, arguments, task_vars)
        else:
            result = self._run_here(module, as_plain(arguments), variables.prefix)
        if module.returns_secret and not result.get("failed"):
            self._task.no_log = True
        if "reason" in result and variables.are_ours and TOLD_LATER in (task_vars or {}):
            return {**{key: each for key, each in result.items() if key != "exception"}, "failed": False}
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

    def _run_here(self, module: Module, arguments: Json, prefix: str) -> Json:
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
            prefix=prefix,
        )
        progress = Progress(task, hidden=bool(self._task.no_log))
        task.report, task.on_status = progress.show, progress.note_status
        with _applied(as_plain(environment)):
            result = progress.during(lambda: perform(module, task))
        if task.playbook_has_ended():
            # Nobody reads the result, and handing it over could block for ever.
            os._exit(1)
        for warning in result.pop("warnings", []):
            Display().warning("A warning is hidden by no_log." if self._task.no_log else warning)
        return dict(as_untemplated(result))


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
