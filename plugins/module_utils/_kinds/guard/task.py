"""Installs or removes the admission guard, and waits until the API server goes by it."""

from __future__ import annotations

import dataclasses

from ..._base.errors import InputError, LifecycleError, RequestError
from ..._base.options import dns_label, object_name, typed
from ..._base.task import Json, Task
from ..._base.waiting import Pending, Wait
from ..._engine.executor import carry_out
from ..._k8s.apply import Applied
from ..._k8s.client import Cluster, UnservedError
from ..._ledger.kubernetes import KubernetesLedger
from ..._model.application import GROUP
from ..._model.steps import Change
from . import trial
from .policies import API, CONTROLLERS, DELETE, GATE, NOWHERE, POLICY, Guard, canary, is_user
from .trial import IN_FORCE_SECONDS, NOT_ENFORCED


@dataclasses.dataclass(frozen=True)
class Options:
    state: str
    mode: str
    argocd_namespace: str
    ledger_namespace: str
    controllers: list[str] = dataclasses.field(default_factory=list)


def converge(task: Task) -> Json:
    options = typed(Options, task.params)
    guard = Guard(
        dns_label(options.argocd_namespace, "argocd_namespace"),
        dns_label(options.ledger_namespace, "ledger_namespace"),
        tuple(each if is_user(each) else object_name(each, "controllers") for each in options.controllers)
        or CONTROLLERS,
        warns_only=options.mode == "warn",
    )
    cluster, is_wanted = Cluster(task), options.state == "present"
    try:
        cluster.kind(API, POLICY)
    except UnservedError:
        if not is_wanted:
            return {"changed": False}
        what = f"the guard needs Kubernetes 1.30 or later, and the cluster at {cluster.host} does not serve {POLICY}"
        raise InputError(what, advice="Nothing was changed.") from None
    objects = [Applied(cluster, each, force_conflicts=True) for each in guard.manifests()]
    if is_wanted:
        _require_accounts(cluster, guard.argocd_namespace, options.controllers or [CONTROLLERS[0]])
        KubernetesLedger(cluster, guard.ledger_namespace).require_moved()
        home = _namespace(cluster, guard.ledger_namespace)
        if home.needed and task.check_mode:
            return carry_out(task, [home])
        carry_out(task, [home])
        keeper = [Applied(cluster, each, force_conflicts=True) for each in guard.keeper()]
        changes = [each.change() for each in keeper + objects]
        if any(each.needed for each in changes) and not (task.check_mode or guard.warns_only):
            trial.prove_controllers_pass(cluster, guard)
        result = carry_out(task, changes)
    else:
        result = carry_out(task, map(trial.removal, reversed(objects + trial.objects(cluster, guard))))
    if not task.check_mode:
        record = objects[0].live
        _await_verdicts(cluster, guard, record.uid if record and is_wanted else None)
    return result


def _namespace(cluster: Cluster, name: str) -> Change:
    manifest = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}
    is_there = cluster.request("GET", f"/api/v1/namespaces/{name}", accept=[403, 404]).status != 404
    return Change(f"Namespace {name}", manifest if is_there else None, manifest, lambda: cluster.create(manifest))


def _require_accounts(cluster: Cluster, namespace: str, names: list[str]) -> None:
    """A controller that the guard did not know could never end a cascade."""
    for name in [each for each in names if not is_user(each)]:
        if not cluster.get(cluster.kind("v1", "ServiceAccount"), namespace, name):
            advice = "Check argocd_namespace, or name the accounts of Argo CD's controllers in controllers."
            raise LifecycleError("not_found", f"there is no ServiceAccount {namespace}/{name}", advice=advice)


def _await_verdicts(cluster: Cluster, guard: Guard, record_uid: str | None) -> None:
    """`record_uid` is that of the gate's canary, or None once the guard is removed."""
    kind = cluster.kind(f"{GROUP}/v1alpha1", "Application")

    def is_obeyed(policy: str, sign: str) -> bool:
        body = {
            "apiVersion": kind.api_version,
            "kind": kind.name,
            "metadata": {"name": canary(policy)},
            "spec": NOWHERE,
        }
        try:
            reply = cluster.request("POST", kind.path(guard.argocd_namespace), body, query={"dryRun": "All"})
            said, is_refused = reply.headers.get("Warning", ""), False
        except RequestError as error:
            if f"'{policy}'" not in error.quote:
                raise
            said, is_refused = error.quote, True
        return sign in said and is_refused != guard.warns_only if record_uid else f"'{policy}'" not in said

    def look() -> bool | Pending:
        is_current = is_obeyed(DELETE, guard.version) and is_obeyed(GATE, f"{guard.version} {record_uid}")
        return is_current or Pending("waiting for the API server to enforce the policies", soon=True)

    Wait(cluster.task, "guard", "the change of the guard", IN_FORCE_SECONDS, diagnose=lambda: NOT_ENFORCED).until(look)
