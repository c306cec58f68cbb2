"""A plain Application with a record: one that is no instance, and has no repository of ours."""

from __future__ import annotations

from typing import Callable

from .._argocd.api.application import Application
from .._argocd.api.client import ArgoCD
from .._argocd.declared import comparable
from .._base.task import Json
from .._ledger.store import Ledger
from .._lifecycle.changes import Difference, compared
from .delete import RecordedDelete
from .options import OperationOptions
from .subject import Subject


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
