"""Moves an organisation's records from Gitea to Kubernetes, so that no two jobs ever hold one code through both.

A code belongs to Gitea until its record there is marked as moved, which is a compare-and-swap like any lease. It
belongs to Kubernetes once its copy exists. A code without a record belongs to Gitea until that ledger is archived.
"""

from __future__ import annotations

import dataclasses
from typing import Callable

from ..._base.errors import LifecycleError
from ..._base.task import Json, Task
from ..._base.waiting import Diagnosis, Pending, Wait
from ..._engine.executor import carry_out
from ..._ledger.kubernetes import KubernetesLedger
from ..._ledger.store import Entry, Ledger
from ..._ledger.successor import SuccessorLedger
from ..._model.steps import Change


class Migration:
    def __init__(self, task: Task, successor: SuccessorLedger, stall_timeout: float) -> None:
        self._task, self._old, self._stall_timeout = task, successor.former, stall_timeout
        self._new = KubernetesLedger(successor.cluster, successor.namespace)
        self._new.mark = successor.mark
        self._is_closed = False
        self.moved: list[str] = []

    def run(self) -> Json:
        repository = self._old.repository
        if not (repo := repository.read()):
            self._task.warn(f"There is no ledger {repository} that this account may see, so nothing is moved.")
            return {"changed": False, "moved": []}
        self._is_closed = repo["archived"]
        if not (self._is_closed or repo["permissions"]["admin"]):
            what = f"the last step archives {repository}, which takes one of its administrators"
            raise LifecycleError("forbidden", what, advice="Nothing was moved.")
        self._new.rehearse()
        self._move_all()
        closing = Change(
            f"ledger {repository}",
            {"archived": self._is_closed},
            {"archived": True},
            lambda: repository.edit(repo["id"], archived=True),
        )
        result = carry_out(self._task, [closing])
        if closing.needed and not self._task.check_mode:
            # A job may have begun a new code since the last look. It can no longer renew its lease.
            self._is_closed = True
            self._move_all()
        return {**result, "changed": result["changed"] or bool(self.moved), "moved": self.moved}

    def _move_all(self) -> None:
        """Look at all before the first moves, so that one that cannot leaves the platform as it was."""
        due = [code for code in self._old.summaries() if code not in self.moved and self._to_move(code)]
        if self._task.check_mode:
            self.moved += due
            return
        move_each(self._task, due, self._move, self._stall_timeout)

    def _to_move(self, code: str) -> Entry | None:
        old, new = self._old.read_even_if_moved(code), self._new.read(code)
        record, what, advice = old.record, "", ""
        is_copied = new.version if record.moved_to else self._is_closed and new.record.mark == self._new.mark
        if record.moved_to and not self._new.owns(record.moved_to):
            what = f"it has moved to {record.moved_to} already"
        elif is_copied or not old.version:
            return None
        elif new.version:
            what = f"{new.record.mark} has a record of that name already"
            advice = "Use another ledger_namespace. Or, if that name has gone for good there, delete its ConfigMap."
        elif record.moved_to and self._is_closed:
            what = f"it has moved, but the cluster at {self._new.cluster.host} does not have it"
        if what := what or self._new.lacks_room(record):
            raise LifecycleError(
                "conflict", f"the record of {code} cannot be moved: {what}", advice=advice, moved=self.moved
            )
        return old

    def _move(self, code: str) -> bool:
        """Return False while a job holds it."""
        if not (entry := self._to_move(code)):
            return True
        if is_in_use(self._old, entry):
            return False
        record = entry.record.but(lease=None, moved_to="")
        is_sealed = entry.record.moved_to or self._is_closed
        if not (is_sealed or self._old.swap(entry, record.but(moved_to=self._new.mark))):
            return False
        # If this finds a copy, another run of this migration has made it.
        self._new.swap(dataclasses.replace(entry, version=None), record)
        self.moved.append(code)
        return True


def is_in_use(ledger: Ledger, entry: Entry) -> bool:
    return entry.is_held or bool(entry.record.lease and not ledger.has_run_out(entry))


def move_each(task: Task, codes: list[str], move: Callable[[str], bool], stall_timeout: float) -> None:
    """`move` returns False while a job holds the code."""
    due = list(codes)

    def look() -> bool | Pending:
        for code in list(due):
            task.stop_if_abandoned()
            if move(code):
                due.remove(code)
                task.show_status("ledger", f"{len(codes) - len(due)} of {len(codes)} records moved")
        status = f"waiting for the jobs on {', '.join(due[:5])}"
        return not due or Pending(status, {"records": -len(due)}, soon=True)

    busy = Diagnosis(cause="Their leases are held", advice="The other records have moved. Run again later.")
    Wait(task, "ledger", "the move of the ledger", stall_timeout, diagnose=lambda: busy).until(look)
