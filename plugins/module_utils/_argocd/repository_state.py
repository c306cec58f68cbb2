"""Gives Argo CD access to one repository, or to all below a prefix."""

from __future__ import annotations

import re

from .._base.changes import Change, carry_out
from .._base.errors import InputError
from .._base.http import segment
from .._base.task import Json, Task
from . import credentials
from .client import ArgoCD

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
    stored = argocd.get(path).get("items") or []
    live = next((each for each in stored if _same_url(each[key], url) and each.get("project", "") == project), None)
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
    if live and credentials.differ(argocd, path, body):
        # The server shows little of what it has, so a difference that we cannot see is put down to the secret.
        before = {
            **after,
            **{field: live[field] for field in (*_SHARED.values(), *_OF_ONE.values()) if live.get(field)},
        }
        after = {**after, **(credentials.CHANGED if before == after else {})}
    change = Change(subject, before, after, lambda: credentials.write(argocd, "POST", path, body, upsert="true"))
    return {**carry_out(task, [change]), "url": url}


def _same_url(one: str, other: str) -> bool:
    return one.lower().rstrip("/").removesuffix(".git") == other.lower().rstrip("/").removesuffix(".git")
