"""Moves a ledger to its namespace in Kubernetes: from Argo CD's namespace, and from Gitea."""

from __future__ import annotations

from ...._base.options import typed
from ...._base.task import Json, Task
from ...._gitea.client import GITEA
from ...._ledger.kubernetes import DEFAULT_NAMESPACE
from ...._model.options import WaitOptions
from ..ledger_migration import Migration
from ..ledger_namespace import NamespaceMove
from ..platform import Platform


def migrate(task: Task) -> Json:
    platform, stall_timeout = Platform(task, ledger="kubernetes"), typed(WaitOptions, task.params).for_delete
    is_default = platform.chosen.namespace == DEFAULT_NAMESPACE
    moved = NamespaceMove(task, platform.chosen.cluster(task), stall_timeout).run() if is_default else []
    result: Json = {"changed": False, "moved": []}
    # In check mode, the first move has not made room for the second.
    if (platform.org or GITEA.is_named(task) or not is_default) and not (moved and task.check_mode):
        result = Migration(task, platform.in_kubernetes(), stall_timeout).run()
    return {**result, "changed": result["changed"] or bool(moved), "moved": moved + result["moved"]}
