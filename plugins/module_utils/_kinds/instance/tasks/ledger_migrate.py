"""Moves an organisation's ledger from Gitea to Kubernetes."""

from __future__ import annotations

from ...._base.options import typed
from ...._base.task import Json, Task
from ...._model.options import WaitOptions
from ..ledger_migration import Migration
from ..platform import Platform


def migrate(task: Task) -> Json:
    return Migration(task, Platform(task).in_kubernetes(), typed(WaitOptions, task.params).for_delete).run()
