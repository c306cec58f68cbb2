"""The options of one instance, and the choice between providing and removing it."""

from __future__ import annotations

from ..._argocd.readiness import WAIT_FOR
from ..._base import options
from ..._base.task import Json, Task
from ..._lifecycle.outcome import DELETE_OPTIONS
from .. import settings
from ..create import provide
from ..delete import remove
from ..platform import Platform
from ..values_files import Values

CODE: dict[str, Json] = {"code": {"type": "raw", "required": True}}
# All that one instance takes but its code, so that a fleet can take the same.
INSTANCE: dict[str, Json] = {
    **options.STATE,
    **options.WAITING,
    **options.GATE,
    **options.PREFLIGHT,
    **WAIT_FOR,
    **DELETE_OPTIONS,
    **settings.SETTINGS,
    "values": {"type": "raw"},
    "merge_values": {"type": "bool", "default": False},
    "repo_on_delete": {"type": "str", "choices": ["archive", "delete", "keep"]},
    "reuse_data": {"type": "bool", "default": False},
    "forget_leftovers": {"type": "bool", "default": False},
    "must_exist": {"type": "bool", "default": False},
    "adopt": {"type": "bool", "default": False},
    "ignore_dependants": {"type": "bool", "default": False},
}


def check_input(params: Json) -> None:
    settings.instance_code(params["code"])
    settings.checked(params)
    if params["state"] == "present":
        Values.of(params)


def converge(task: Task) -> Json:
    check_input(task.params)
    return (remove if task.params["state"] == "absent" else provide)(Platform(task), task.params)
