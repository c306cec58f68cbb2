"""A plain Application with a record: one that is no instance, and has no repository of ours."""

from __future__ import annotations

from typing import Callable

from ..._argocd.client import ArgoCD
from ..._base.task import Json
from ..._engine.changes import Difference, compared
from ..._engine.delete import RecordedDelete
from ..._engine.subject import Subject
from ..._ledger.store import Ledger
from ..._model.application import Application
from ..._model.operation_options import OperationOptions
from ..declared import comparable


def code_of(argocd: ArgoCD, name: str, namespace: str | None) -> str:
    return name if not namespace or namespace == argocd.settings["controllerNamespace"] else f"{namespace}/{name}"


class Plain(Subject):
    def __init__(
        self,
        argocd: ArgoCD,
        ledger: Ledger,
        actor: dict[str, str],
        options: OperationOptions,
        code: str,
        find: Callable[[], Application | None],
    ) -> None:
        super().__init__(argocd, ledger, actor, options, code)
        self.name, self._finder = code.rpartition("/")[2], find

    def _find(self) -> Application | None:
        return self._finder()


class PlainDelete(RecordedDelete[Plain]):
    RESTORE = "Create it again with reuse_data"

    def _changes(self, app: Application | None) -> Json:
        return compared(
            self._task, [Difference(f"Application {self._subject.name}", comparable(app.raw if app else None), None)]
        )
