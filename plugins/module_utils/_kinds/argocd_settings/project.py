"""Brings one AppProject to the state that a task asks for."""

from __future__ import annotations

import copy
import dataclasses

from ..._argocd import applications, schema
from ..._argocd.client import ArgoCD
from ..._base.errors import LifecycleError, RequestError
from ..._base.http import segment
from ..._base.options import typed
from ..._base.task import Json, Task
from ..._base.waiting import Diagnosis, Pending, Wait
from ..._decide.comparison import comparable
from ..._engine.executor import carry_out
from ..._model.options import WaitOptions
from ..._model.steps import Change
from ..declared import Declared

MOST_TRIES = 5


@dataclasses.dataclass(frozen=True)
class Options:
    state: str
    ignore_fields: list[str]
    waiting: WaitOptions


def converge(task: Task) -> Json:
    options = typed(Options, task.params, waiting=typed(WaitOptions, task.params))
    declared = Declared(task, "AppProject", options.ignore_fields)
    state = _ProjectState(ArgoCD(task), declared, options.waiting)
    return state.absent() if options.state == "absent" else state.present()


class _ProjectState:
    def __init__(self, argocd: ArgoCD, declared: Declared, waiting: WaitOptions) -> None:
        self._argocd, self._task, self._declared, self._waiting = argocd, argocd.task, declared, waiting
        self._name = declared.name
        self._path, self._subject = f"/projects/{segment(self._name)}", f"project {self._name}"

    def absent(self) -> Json:
        live = self._argocd.find(self._path)
        users = applications.listing(self._argocd, ("spec",), projects=self._name) if live else []
        in_use = applications.in_use(self._argocd, f"the {self._subject}", users)
        return carry_out(self._task, [Change(self._subject, comparable(live), None, self._delete, (in_use,))])

    def present(self) -> Json:
        live = self._argocd.find(self._path)
        if live and live["metadata"].get("deletionTimestamp"):
            raise LifecycleError(
                "delete_in_progress",
                f"delete of the {self._subject} still in progress",
                advice="Run again when it has ended.",
            )
        manifest = self._manifest(live)
        change = Change(self._subject, comparable(live), comparable(manifest), lambda: self._write(live))
        if change.needed:
            schema.check(self._argocd, "AppProject", manifest["spec"])
        return {**carry_out(self._task, [change]), "project": {"name": self._name, **(change.after or {})}}

    def _manifest(self, live: Json | None) -> Json:
        manifest = copy.deepcopy(self._declared.manifest(live))
        tokens = {role["name"]: role.get("jwtTokens") for role in (live or {}).get("spec", {}).get("roles") or []}
        roles = manifest["spec"].get("roles")
        for role in [role for role in roles if isinstance(role, dict)] if isinstance(roles, list) else []:
            # The server lists the tokens that it has issued here, and a write without them revokes them.
            role.setdefault("jwtTokens", tokens.get(role.get("name")))
            if isinstance(role.get("policies"), list):
                role["policies"] = [
                    ", ".join(part.strip() for part in str(line).split(",")) for line in role["policies"]
                ]
        return manifest

    def _write(self, live: Json | None) -> None:
        for tries_left in reversed(range(MOST_TRIES)):
            manifest = self._manifest(live)
            try:
                if live:
                    metadata = {**live["metadata"], **manifest["metadata"]}
                    body = {"project": {**live, "metadata": metadata, "spec": manifest["spec"]}}
                    stored = self._argocd.request("PUT", self._path, body).data
                else:
                    stored = self._argocd.request("POST", "/projects", {"project": manifest}).data
            except RequestError as error:
                if error.status != 409 or not tries_left:
                    raise
                live = self._argocd.find(self._path)
            else:
                return self._declared.confirm(manifest, stored)
        return None

    def _delete(self) -> None:
        self._argocd.request("DELETE", self._path, accept=[404])
        if self._waiting.wait:
            stall_timeout = self._waiting.for_delete
            cause = Diagnosis(cause="A finalizer holds it; check that Argo CD's application controller runs")
            wait = Wait(self._task, self._name, f"delete of the {self._subject}", stall_timeout, diagnose=lambda: cause)
            wait.until(lambda: not self._argocd.find(self._path) or Pending("deleting"))
