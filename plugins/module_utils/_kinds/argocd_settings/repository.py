"""Gives Argo CD access to one repository, or to all below a prefix."""

from __future__ import annotations

import dataclasses
import functools
import re
from typing import Callable

from ..._argocd import credentials
from ..._argocd.client import ArgoCD
from ..._base.errors import InputError, LifecycleError, RequestError
from ..._base.http import segment
from ..._base.options import typed
from ..._base.task import Json, Task, given
from ..._engine.executor import carry_out
from ..._model.steps import Change

_SECRET = {
    "password": "password",
    "ssh_private_key": "sshPrivateKey",
    "tls_client_cert_data": "tlsClientCertData",
    "tls_client_cert_key": "tlsClientCertKey",
    "github_app_private_key": "githubAppPrivateKey",
}
_SHARED = {
    "type": "type",
    "username": "username",
    "enable_oci": "enableOCI",
    "proxy": "proxy",
    "no_proxy": "noProxy",
    "insecure_oci_force_http": "insecureOCIForceHttp",
    "github_app_id": "githubAppID",
    "github_app_installation_id": "githubAppInstallationID",
    "github_app_enterprise_base_url": "githubAppEnterpriseBaseUrl",
}
MOST_SECRETS = 10
_OF_ONE = {"name": "name", "project": "project", "insecure": "insecure", "enable_lfs": "enableLfs"}


@dataclasses.dataclass(frozen=True)
class Options:
    url: str
    state: str
    prefix: bool
    # The other options that are set, by their own names.
    settings: Json
    project: str = ""


def converge(task: Task) -> Json:
    chosen = given(task.params, *_SECRET, *_SHARED, *_OF_ONE)
    options = typed(Options, task.params, settings={name: value for name, value in chosen.items() if value})
    url, settings = options.url.strip(), options.settings
    if re.match(r"https?://[^/]*@", url):
        raise InputError("url holds credentials", advice="Give them as username and password.")
    if options.prefix and (extra := [name for name in _OF_ONE if name in settings]):
        raise InputError(f"{', '.join(extra)} can be set for one repository, but not with prefix: true")
    path, key = ("/repocreds", "url") if options.prefix else ("/repositories", "repo")
    argocd, subject = ArgoCD(task), f"credential for {url}"
    project = options.project

    def stored() -> list[Json]:
        items = argocd.get(path).get("items") or []
        return [each for each in items if _same_url(each[key], url) and each.get("project", "") == project]

    found = stored()
    live = found[0] if found else None
    url = live[key] if live else url
    if options.state == "absent":
        remove = functools.partial(_remove, argocd, path, key, project, stored)
        change = Change(subject, live and {key: url}, None, remove)
        return carry_out(task, [change])

    after = {key: url, **{field: settings[name] for name, field in {**_SHARED, **_OF_ONE}.items() if name in settings}}
    body = {**after, **{field: settings[name] for name, field in _SECRET.items() if name in settings}}
    before = after if live else None
    if live and (_prefix_differs(argocd, body, found, stored) if options.prefix else _one_differs(argocd, body, live)):
        # The server shows little of what it has, so a difference that we cannot see is put down to the secret.
        before = {
            **after,
            **{field: live[field] for field in (*_SHARED.values(), *_OF_ONE.values()) if live.get(field)},
        }
        after = {**after, **(credentials.CHANGED if before == after else {})}
    change = Change(
        subject,
        before,
        after,
        lambda: credentials.write(argocd, "POST", path, body, upsert="true"),
    )
    return {**carry_out(task, [change]), "url": url}


def _remove(argocd: ArgoCD, path: str, key: str, project: str, stored: Callable[[], list[Json]]) -> None:
    """Several Secrets may declare one repository, and a DELETE takes only the first."""
    for _ in range(MOST_SECRETS):
        if not (found := stored()):
            return
        argocd.request(
            "DELETE", f"{path}/{segment(found[0][key])}", query={"appProject": project or None}, accept=[404]
        )
    what = f"{found[0][key]} is still registered after {MOST_SECRETS} deletes"
    advice = "A Secret in Argo CD's namespace declares it that another tool manages. Remove it there."
    raise LifecycleError("conflict", what, advice=advice)


def _one_differs(argocd: ArgoCD, body: Json, live: Json) -> bool:
    if not live.get("inheritedCreds") or body.keys() & {"username", *_SECRET.values()}:
        return _differs(argocd, "/repositories", body)
    # The server would compare ours with what it has added from a prefix, and always find a difference.
    fields = {"type", *_OF_ONE.values(), *(body.keys() & _SHARED.values())}
    wanted, stored = (
        {"type": "git", **{name: each[name] for name in fields if each.get(name)}} for each in (body, live)
    )
    return wanted != stored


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
