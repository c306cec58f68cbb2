"""One platform: its Gitea organisation, its Argo CD and its ledger."""

from __future__ import annotations

import contextlib
import getpass
import os
import re

from .._argocd.api.applications import PLACE
from .._argocd.api.client import ARGOCD, ArgoCD
from .._base.errors import InputError
from .._base.options import text
from .._base.task import Json, Task, given
from .._gitea.client import GITEA, Gitea
from .._gitea.names import plain_name
from .._gitea.repository import Repository
from .._ledger.store import Ledger
from . import settings
from .settings import Settings

TOWER: dict[str, Json] = {
    **ARGOCD.options,
    **GITEA.options,
    "gitea_org": {"type": "str"},
    "ledger_repo": {"type": "str", "default": "tower-operations"},
    "platform": {"type": "dict"},
    **PLACE,
}
LEASING: dict[str, Json] = {
    "lease_ttl": {"type": "int", "default": 120},
    "actor": {"type": "dict", "options": {"user": {"type": "str"}, "job": {"type": "str"}}},
}
_CONNECTION_KEYS = {
    "giteaURL": "gitea_url",
    "giteaOrg": "gitea_org",
    "argoCDURL": "argocd_url",
    "argoCDUsername": "argocd_username",
}
# These apply at creation only, like the built-in defaults.
_DEFAULT_KEYS = {
    "giteaURL": "gitea_clone_url",
    "chartRepo": "chart_repo",
    "argoCDDestination": "destination",
    "argoCDProject": "project",
    "argoCDNamespace": "app_namespace",
    "tenantNamespace": "namespace",
}


class Platform:
    def __init__(self, task: Task) -> None:
        self.task = task
        platform = task.params["platform"] or {}
        task.params.update({**_from_platform(platform, _CONNECTION_KEYS), **given(task.params)})
        self.defaults = settings.checked(_from_platform(platform, _DEFAULT_KEYS))
        if not (org := task.params["gitea_org"] or os.environ.get("GITEA_ORG", "").strip()):
            raise InputError("gitea_org is missing", advice="Set gitea_org (GITEA_ORG), or giteaOrg in platform.")
        self.org = plain_name(org, "gitea_org")
        self.gitea, self.argocd = Gitea(task), ArgoCD(task)
        self.ledger = Ledger(self.gitea, self.org, plain_name(task.params["ledger_repo"], "ledger_repo"))
        self.argocd.unseen_volumes = self.ledger.volumes_in
        self.argocd.platform_namespaces = {Settings().overlaid(self.defaults).namespace}
        self.actor = _actor(task.params.get("actor") or {})

    def with_chart_url(self, asked: Json, present: Settings) -> Json:
        """Turn a `chart_repo` that is `name` or `org/name` in Gitea into its URL."""
        name = asked.get("chart_repo", "")
        if name == present.chart_repo or not re.fullmatch(r"([\w.-]+/)?[\w.-]+", name, re.ASCII):
            return asked
        org, _, bare = name.removesuffix(".git").rpartition("/")
        repository = Repository(self.gitea, plain_name(org or self.org, "chart_repo"), plain_name(bare, "chart_repo"))
        if settings.is_url_of(present.chart_repo, str(repository)):
            return {**asked, "chart_repo": present.chart_repo}
        base = asked.get("gitea_clone_url") or present.gitea_clone_url
        return {**asked, "chart_repo": self.clone_url(repository, base, None if base else repository.read())}

    def clone_url(self, repository: Repository, base: str, repo: Json | None) -> str:
        """Give the address at which Argo CD reaches a repository: below `base`, or where Gitea says that it is."""
        base = base.rstrip("/") or (repo["clone_url"].rsplit("/", 2)[0] if repo else self.gitea.connection.url)
        return f"{base}/{repository}.git"


def _from_platform(platform: Json, keys: dict[str, str]) -> Json:
    return {option: text(platform[key], f"platform.{key}") for key, option in keys.items() if platform.get(key)}


def _actor(named: Json) -> dict[str, str]:
    actor = {"job": os.environ.get("JOB_ID", "")}
    # A container's user may have no name.
    with contextlib.suppress(KeyError, OSError):
        actor["user"] = getpass.getuser()
    # These go into commit messages, where they must stay one line.
    return {key: " ".join(value.split())[:100] for key, value in {**actor, **given(named)}.items() if value}
