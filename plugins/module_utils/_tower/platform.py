"""One platform: its Gitea organisation, its Argo CD and its ledger."""

from __future__ import annotations

import os
import re

from .._argocd.api.applications import PLACE
from .._argocd.api.client import ARGOCD, ArgoCD
from .._base.errors import InputError
from .._base.options import text, typed
from .._base.task import Json, Task, given
from .._gitea.client import GITEA, Gitea
from .._gitea.names import plain_name
from .._gitea.repository import Repository
from .._ledger.gitea import GiteaLedger
from .._ledger.migration import SuccessorLedger
from .._ledger.options import IN_KUBERNETES, LedgerOptions
from .._ledger.store import Ledger
from . import settings
from .settings import Settings

TOWER: dict[str, Json] = {
    **ARGOCD.options,
    **GITEA.options,
    "gitea_org": {"type": "str"},
    "ledger_repo": {"type": "str", "default": "tower-operations"},
    "ledger": {"type": "str", "choices": ["gitea", "kubernetes"]},
    **IN_KUBERNETES,
    "platform": {"type": "dict"},
    **PLACE,
}
_CONNECTION_KEYS = {
    "giteaURL": "gitea_url",
    "giteaOrg": "gitea_org",
    "argoCDURL": "argocd_url",
    "argoCDUsername": "argocd_username",
}
_FROM_ENVIRONMENT = ("ledger", "ledger_namespace")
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
        from_environment = {name: os.environ.get(f"TOWER_{name.upper()}", "").strip() for name in _FROM_ENVIRONMENT}
        self.chosen = chosen = typed(LedgerOptions, {**from_environment, **given(task.params)})
        if chosen.ledger not in ("", "gitea", "kubernetes"):
            raise InputError(f"TOWER_LEDGER is {chosen.ledger}, and must be gitea or kubernetes")
        self.in_gitea = GiteaLedger(self.gitea, self.org, plain_name(task.params["ledger_repo"], "ledger_repo"))
        self.ledger: Ledger = self.in_kubernetes() if chosen.ledger == "kubernetes" else self.in_gitea
        self.argocd.platform_namespaces = {Settings().overlaid(self.defaults).namespace}
        self.actor = chosen.signed

    def in_kubernetes(self) -> SuccessorLedger:
        return SuccessorLedger(self.chosen.cluster(self.task), self.chosen.namespace, self.in_gitea)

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
