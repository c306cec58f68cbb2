"""Gives Argo CD access to one repository, or to all below a prefix."""

from __future__ import annotations

import re
from typing import Callable

from ..._base.errors import InputError, LifecycleError, RequestError
from ..._base.http import segment
from ..._base.task import Json, Task
from ..._lifecycle.changes import Change, carry_out
from ..api import credentials
from ..api.client import ArgoCD

_SECRET = {
    "password": "password",
    "ssh_private_key": "sshPrivateKey",
    "tls_client_cert_data": "tlsClientCertData",
    "tls_client_cert_key": "tlsClientCertKey",
}
_SHARED = {"type": "type", "username": "username", "enable_oci": "enableOCI", "proxy": "proxy"}
_OF_ONE = {"name": "name", "project": "project", "insecure": "insecure", "enable_lfs": "enableLfs"}


def converge(task: Task) -> Json:
    params, url = task.params, task.params["url"].strip()
    if re.match(r"https?://[^/]*@", url):
        raise InputError("url holds credentials", advice="Give them as username and password.")
    if params["prefix"] and (extra := [name for name in _OF_ONE if params[name]]):
        raise InputError(f"{', '.join(extra)} can be set for one repository, but not with prefix: true")
    path, key = ("/repocreds", "url") if params["prefix"] else ("/repositories", "repo")
    argocd, subject = ArgoCD(task), f"credential for {url}"
    project = params["project"] or ""

    def stored() -> list[Json]:
        items = argocd.get(path).get("items") or []
        return [each for each in items if _same_url(each[key], url) and each.get("project", "") == project]

    found = stored()
    live = found[0] if found else None
    url = live[key] if live else url
    if params["state"] == "absent":
        query = {"appProject": project or None}
        change = Change(
            subject,
            live and {key: url},
            None,
            lambda: argocd.request("DELETE", f"{path}/{segment(url)}", query=query, accept=[404]),
        )
        return carry_out(task, [change])

    after = {key: url, **{field: params[name] for name, field in {**_SHARED, **_OF_ONE}.items() if params[name]}}
    body = {**after, **{field: params[name] for name, field in _SECRET.items() if params[name]}}
    before = after if live else None
    if live and (_prefix_differs(argocd, body, found, stored) if params["prefix"] else _differs(argocd, path, body)):
        # The server shows little of what it has, so a difference that we cannot see is put down to the secret.
        before = {
            **after,
            **{field: live[field] for field in (*_SHARED.values(), *_OF_ONE.values()) if live.get(field)},
        }
        after = {**after, **(credentials.CHANGED if before == after else {})}
    change = Change(subject, before, after, lambda: credentials.write(argocd, "POST", path, body, upsert="true"))
    return {**carry_out(task, [change]), "url": url}


def _differs(argocd: ArgoCD, path: str, body: Json) -> bool:
    """A repeated create is ignored if it is identical, and refused if not."""
    try:
        credentials.write(argocd, "POST", path, body, writes=False)
    except RequestError as error:
        if "spec is different" in error.quote:
            return True
        raise
    return False


def _prefix_differs(argocd: ArgoCD, body: Json, found: list[Json], stored: Callable[[], list[Json]]) -> bool:
    """For a prefix, Argo CD sees a repeat only by its own name for the Secret. Under another name it makes a twin."""
    if len(found) == 1 and argocd.task.check_mode:
        argocd.task.warn(f"Check mode cannot compare the secret for the prefix {body['url']}.")
        return bool(found[0].get("username") != body.get("username"))
    if len(found) == 1:
        if _differs(argocd, "/repocreds", body):
            return True
        if len(stored()) == 1:
            return False
        argocd.task.has_written = True
    raise LifecycleError(
        "conflict",
        f"two Secrets now hold a credential for {body['url']}, and Argo CD may use either",
        advice="One is declared by another tool, and creds-<number> was made through the API, as by this module. "
        "Delete one of them from Argo CD's namespace, and manage the credential in one way only.",
    )


def _same_url(one: str, other: str) -> bool:
    return one.lower().rstrip("/").removesuffix(".git") == other.lower().rstrip("/").removesuffix(".git")
