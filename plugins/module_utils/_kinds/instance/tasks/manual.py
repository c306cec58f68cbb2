"""A manual step on one Application, which may be an instance: it finds that, and its ledger if the task names one."""

from __future__ import annotations

import dataclasses
from typing import Callable

from ...._argocd import applications
from ...._argocd.client import ARGOCD, ArgoCD
from ...._base.errors import LifecycleError
from ...._base.options import WAITING, object_name, typed
from ...._base.task import Json, Task
from ...._engine.converge import converge
from ...._gitea.client import GITEA
from ...._ledger.kubernetes import KubernetesLedger
from ...._ledger.none import NoLedger
from ...._ledger.options import IN_KUBERNETES, LEASING, LedgerOptions
from ...._ledger.store import Ledger
from ...._model.application import LEDGER, Application
from ...._model.operation_options import OperationOptions
from ...._model.options import DeleteOptions, WaitOptions
from ...application import manual
from ...application.gate import terminating
from ...application.manual import Work
from ...application.subject import Plain, code_of, warn_of_ledger
from .. import marks
from ..platform import TOWER, Platform

MANUAL: dict[str, Json] = {
    **ARGOCD.options,
    **applications.PLACE,
    **WAITING,
    **GITEA.options,
    **{name: TOWER[name] for name in ("ledger", "gitea_org", "ledger_repo")},
    **IN_KUBERNETES,
    **LEASING,
    "name": {"type": "str", "required": True},
}


@dataclasses.dataclass(frozen=True)
class Options:
    name: str
    project: str | None = None
    app_namespace: str | None = None


def run(asked: Callable[[Task], Work], task: Task) -> Json:
    options, chosen, work = typed(Options, task.params), typed(LedgerOptions, task.params), asked(task)
    name, argocd = object_name(options.name, "name"), ArgoCD(task)

    def find() -> Application | None:
        return applications.find_in_project(argocd, name, options.app_namespace, options.project)

    if not (app := find()) or app.is_temporary:
        raise LifecycleError("not_found", f"there is no Application {name}")
    if app.terminating:
        raise terminating(argocd, app)
    ledger: Ledger = NoLedger()
    code = name
    if chosen.ledger and LEDGER in app.annotations:
        if marks.INSTANCE in app.labels or chosen.ledger == "gitea":
            task.params = {**dict.fromkeys(TOWER), **task.params}
            ledger = Platform(task, argocd).ledger
        else:
            ledger, code = (
                KubernetesLedger(chosen.cluster(task), chosen.namespace),
                code_of(argocd, name, app.namespace),
            )
    recording = typed(
        OperationOptions,
        task.params,
        waiting=typed(WaitOptions, task.params),
        deleting=typed(DeleteOptions, task.params),
    )
    result = converge(
        lambda: Plain(argocd, ledger, chosen.signed, recording, code, find),
        lambda subject: manual.in_turn(subject, work),
    )
    warn_of_ledger(task, app if result["changed"] and not ledger.mark else None)
    return result
