"""Moves all records from Argo CD's namespace to the ledger's own. Each is sealed, copied, and then taken off the list.

While any is listed there, no job begins a record in the new place.
"""

from __future__ import annotations

import dataclasses

from ..._base.errors import LifecycleError
from ..._base.task import Task
from ..._k8s.client import Cluster
from ..._ledger.kubernetes import DEFAULT_NAMESPACE, FORMER_NAMESPACE, KubernetesLedger, in_namespace
from ..._ledger.store import Entry
from .ledger_migration import is_in_use, move_each


class NamespaceMove:
    def __init__(self, task: Task, cluster: Cluster, stall_timeout: float) -> None:
        self._task, self._stall_timeout = task, stall_timeout
        self._old, self._new = (KubernetesLedger(cluster, each) for each in (FORMER_NAMESPACE, DEFAULT_NAMESPACE))

    def run(self) -> list[str]:
        """Return the codes. All are looked at first, so that one that cannot move leaves the platform as it was."""
        if not (found := self._old.has_records(FORMER_NAMESPACE)).is_yes:
            self._task.warn("" if found.is_no else f"If {FORMER_NAMESPACE} has a ledger, that stays: {found.detail}.")
            return []
        codes = [self._read(code)[0].record.code for code in self._old.summaries()]
        self._new.try_writes()
        if not self._task.check_mode:
            move_each(self._task, codes, self._move, self._stall_timeout)
        self._task.warn(
            f"Give the jobs their Role in {DEFAULT_NAMESPACE}. If you have the admission guard, install it again."
        )
        return codes

    def _read(self, code: str) -> tuple[Entry, Entry]:
        old, new = (each.read_even_if_moved(code) for each in (self._old, self._new))
        if new.version and not old.record.moved_to:
            what = f"the record of {code} cannot be moved: {DEFAULT_NAMESPACE} has a record of that name already"
            raise LifecycleError("conflict", what, advice="Delete the ConfigMap of the one that does not hold.")
        return old, new

    def _move(self, code: str) -> bool:
        old, new = self._read(code)
        if is_in_use(self._old, old):
            return False
        # The mark of an instance's record names its organisation too.
        self._old.mark, self._new.mark = old.record.mark, in_namespace(old.record.mark, DEFAULT_NAMESPACE)
        record = old.record.but(lease=None, moved_to="")
        if not (old.record.moved_to or self._old.swap(old, record.but(moved_to=self._new.mark))):
            return False
        if not new.version:
            self._new.swap(dataclasses.replace(old, version=None), record)
        self._old.unlist(code)
        return True
