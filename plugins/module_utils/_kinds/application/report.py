"""Reports on plain Applications, with their records if the task names a ledger."""

from __future__ import annotations

from ..._argocd.applications import ledger_marks
from ..._argocd.client import ArgoCD
from ..._base.options import object_name, typed
from ..._base.task import Json, Task
from ..._decide.phases import Facts
from ..._ledger import log
from ..._ledger.kubernetes import KubernetesLedger
from ..._ledger.options import LedgerOptions
from ..._model.evidence import known
from ..._model.record import Record
from .info import Options, in_full, search
from .subject import code_of


def report(task: Task) -> Json:
    options, chosen = typed(Options, task.params), typed(LedgerOptions, task.params)
    if options.name:
        object_name(options.name, "name")
    argocd = ArgoCD(task)
    found = search(argocd, options)
    result: Json = {"changed": False, "applications": [in_full(argocd, app, options) for app in found]}
    if not chosen.ledger:
        return result
    ledger = KubernetesLedger(chosen.cluster(task), chosen.namespace)
    ledger.marks_in_use = lambda: ledger_marks(argocd)
    if options.name:
        entry = ledger.read(code_of(argocd, options.name, options.app_namespace))
        app = next((each for each in found if not each.is_temporary), None)
        facts = Facts(known(bool(app)), bool(app and app.terminating), entry.record.recorded)
        result.update(log.of(entry.record), state=facts.state, lease_held=entry.is_held)
        records: dict[str, Record | None] = {entry.record.code: entry.record}
    else:
        records = dict(ledger.records())
    for each, described in zip(found, result["applications"]):
        code = code_of(argocd, each.name, each.namespace)
        described.update(log.of(records.get(code) or Record(code)))
    return result
