"""Gives Argo CD a GPG key with which it verifies commits, or takes one away."""

from __future__ import annotations

import dataclasses
import re

from ..._argocd.client import ArgoCD
from ..._base.errors import InputError, LifecycleError, RequestError
from ..._base.options import text, typed
from ..._base.task import Json, Task, dig
from ..._engine.executor import carry_out
from ..._model.evidence import known
from ..._model.plan import Hazard, Risk
from ..._model.steps import Change
from . import gpg


@dataclasses.dataclass(frozen=True)
class Options:
    state: str
    public_key: str | None = None
    key_id: str | None = None


def converge(task: Task) -> Json:
    options = typed(Options, task.params)
    armoured = "".join(f"{line.strip()}\n" for line in (options.public_key or "").lstrip("\ufeff").splitlines())
    key = gpg.read(armoured) if options.key_id is None else None
    key_id, argocd = key.id if key else _as_id(text(options.key_id, "key_id")), ArgoCD(task)
    subject = f"GPG key {key_id}"

    def is_stored() -> bool:
        return any(each["keyID"] == key_id for each in argocd.get("/gpgkeys").get("items") or [])

    def remove() -> None:
        try:
            argocd.request("DELETE", "/gpgkeys", query={"keyID": key_id})
        except RequestError as error:
            if "no such key" not in error.quote.lower():
                raise

    if not key or options.state == "absent":
        before = {"id": key_id} if is_stored() else None
        risks = (_in_use(argocd, key_id),) if before else ()
        return {**carry_out(task, [Change(subject, before, None, remove, risks)]), "key_id": key_id}
    stored = gpg.read(argocd.get(f"/gpgkeys/{key_id}")["keyData"]) if is_stored() else None
    if stored and (revived := sorted(stored.revoked & (key.details["keys"].keys() - key.revoked))):
        what = f"Argo CD knows that {', '.join(revived)} is revoked, and public_key is older than that"
        raise LifecycleError("conflict", what, advice="Nothing was changed. Give the key's newest export.")

    def write() -> None:
        if stored:
            # Argo CD skips a key that it has, also with upsert.
            remove()
        argocd.request("POST", "/gpgkeys", {"keyData": armoured})

    result = carry_out(task, [Change(subject, stored.details if stored else None, key.details, write)])
    return {**result, "key_id": key_id, "fingerprint": key.fingerprint}


def _as_id(given: str) -> str:
    if not (found := re.fullmatch(r"(?:0X)?(?:[0-9A-F]{24})?([0-9A-F]{16})", "".join(given.upper().split()))):
        raise InputError("key_id is neither a long key id of 16 hexadecimal digits nor a fingerprint of 40")
    return found[1]


def _in_use(argocd: ArgoCD, key_id: str) -> Risk:
    users = sorted(
        project["metadata"]["name"]
        for project in argocd.get("/projects").get("items") or []
        if any(each.upper().endswith(key_id) for each in _trusted_by(project))
    )
    what = f"the GPG key {key_id} is in use by the projects {', '.join(users)}"
    return Risk(Hazard.IN_USE, known(bool(users), what), "Take it out of their signatureKeys or sourceIntegrity first.")


def _trusted_by(project: Json) -> list[str]:
    policies = dig(project, "spec", "sourceIntegrity", "git", "policies") or []
    older = [each.get("keyID", "") for each in dig(project, "spec", "signatureKeys") or []]
    return older + [key for each in policies for key in dig(each, "gpg", "keys") or []]
