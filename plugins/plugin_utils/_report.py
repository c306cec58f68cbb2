"""The action of the module `report`, which runs only on the controller."""

from __future__ import annotations

from ansible.plugins.action import ActionBase

from ..module_utils._base.adapter import perform
from ..module_utils._base.task import Json, Module, Task
from ._data import as_plain, as_untemplated
from ._progress import display

MODULE = Module(
    {"lines": {"type": "list", "elements": "str", "required": True}},
    lambda task: {"changed": False, "msg": task.params["lines"]},
)


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: str | None = None, task_vars: Json | None = None) -> Json:
        super().run(tmp, task_vars)
        result = perform(MODULE, Task(as_plain(dict(self._task.args))))
        if not (result.get("failed") or self._task.no_log):
            display("\n".join(result["msg"]))
        return dict(as_untemplated(result))
