"""Proves that Argo CD's controllers pass the guard. An account may exist, and its controller run under another."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import secrets

from ..._base.errors import LifecycleError
from ..._base.task import dig
from ..._base.waiting import Diagnosis, Pending, Wait
from ..._engine.executor import carry_out
from ..._k8s.apply import Applied
from ..._k8s.client import Cluster, UnservedError
from ..._model.application import REFRESH, SET_REFRESH
from ..._model.steps import Change
from .policies import Guard

IN_FORCE_SECONDS = 60
NOT_ENFORCED = Diagnosis(
    cause="The policies are stored, but the API server does not enforce them",
    advice="Check that its admission plugin ValidatingAdmissionPolicy is on, or have it restarted.",
)
# Argo CD can be installed without the controller of sets. One that has not answered by then counts as missing.
SET_SECONDS = 10


def objects(cluster: Cluster, guard: Guard) -> list[Applied]:
    found = []
    for each in guard.trial():
        with contextlib.suppress(UnservedError):
            found.append(Applied(cluster, each, force_conflicts=True))
    return found


def prove_controllers_pass(cluster: Cluster, guard: Guard) -> None:
    task, (app, *others) = cluster.task, objects(cluster, guard)
    wait = Wait(task, "guard", "the trial of the guard", IN_FORCE_SECONDS, diagnose=lambda: NOT_ENFORCED)

    def remove() -> None:
        carry_out(task, map(removal, reversed(objects(cluster, guard))))

    def is_in_force() -> bool | Pending:
        waiting = Pending("waiting for the API server to enforce a policy", soon=True)
        return _annotate(app, REFRESH, None, dryRun="All") == 422 or waiting

    try:
        # What a killed job has left may name other controllers.
        remove()
        carry_out(task, [each.change() for each in objects(cluster, guard)])
        wait.until(is_in_force)
        if not _ends_refresh(app, REFRESH, wait):
            raise _refusal("application", guard)
        for each in [each for each in others if each.kind.name == "ApplicationSet"]:
            has_passed = _ends_refresh(each, SET_REFRESH, dataclasses.replace(wait, stall_timeout=SET_SECONDS))
            # The policy does not cover a status, so that shows whether the controller runs.
            if not has_passed and (live := each.read()) and dig(live.manifest, "status", "conditions"):
                raise _refusal("ApplicationSet", guard)
    finally:
        remove()


def removal(target: Applied) -> Change:
    def remove(uid: str) -> None:
        path = target.kind.path(target.namespace, target.name)
        target.cluster.request("DELETE", path, {"preconditions": {"uid": uid}}, accept=[404])

    uid = target.live.uid if target.live else ""
    return Change(target.subject, {"uid": uid} if uid else None, None, functools.partial(remove, uid))


def _ends_refresh(target: Applied, annotation: str, wait: Wait) -> bool:
    def look() -> bool | Pending:
        if (live := target.read()) and annotation not in live.annotations:
            return True
        # A new value also wakes a controller that has lost the last one.
        _annotate(target, annotation, secrets.token_hex(4))
        return Pending("waiting for Argo CD's controller to pass")

    _annotate(target, annotation, "true")
    return bool(wait.unless_stalled(look))


def _annotate(target: Applied, name: str, value: str | None, **query: str) -> int:
    patch, path = {"metadata": {"annotations": {name: value}}}, target.kind.path(target.namespace, target.name)
    return target.cluster.request("PATCH", path, patch, media="merge-patch+json", query=query, accept=[422]).status


def _refusal(controller: str, guard: Guard) -> LifecycleError:
    what = f"Argo CD's {controller} controller does not pass as any of {', '.join(guard.controllers)}"
    advice = "Nothing was installed. Check that it runs, and name its ServiceAccount in controllers."
    return LifecycleError("forbidden", what, advice=advice)
