"""One platform: its Argo CD, its ledger, and its Gitea organisation or other git hosts."""

from __future__ import annotations

import functools
import os
import re

from ..._argocd.applications import PLACE, ledger_marks
from ..._argocd.client import ARGOCD, ArgoCD
from ..._base.errors import InputError
from ..._base.options import text, typed
from ..._base.task import Json, Task, given
from ..._git import urls
from ..._git.commits import Branch
from ..._git.remote import Remote
from ..._gitea.client import GITEA, Gitea
from ..._gitea.names import plain_name
from ..._gitea.repository import Repository
from ..._ledger.gitea import GiteaLedger
from ..._ledger.kubernetes import KubernetesLedger
from ..._ledger.options import IN_KUBERNETES, LedgerOptions
from ..._ledger.store import Ledger
from ..._ledger.successor import SuccessorLedger
from ..git_access import GIT_ACCESS, GitAccess
from . import settings
from .settings import Settings

TOWER: dict[str, Json] = {
    **ARGOCD.options,
    **GIT_ACCESS,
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
    def __init__(self, task: Task, argocd: ArgoCD | None = None, **overrides: str) -> None:
        self.task = task
        platform = task.params["platform"] or {}
        connections = _from_platform(platform, _CONNECTION_KEYS)
        if task.params["argocd_context"]:
            connections.pop("argocd_url", None)
        task.params.update({**connections, **given(task.params)})
        self.defaults = settings.checked(_from_platform(platform, _DEFAULT_KEYS))
        from_environment = {name: os.environ.get(f"TOWER_{name.upper()}", "").strip() for name in _FROM_ENVIRONMENT}
        self.chosen = chosen = typed(LedgerOptions, {**from_environment, **given(task.params), **overrides})
        if chosen.ledger not in ("", "gitea", "kubernetes"):
            raise InputError(f"TOWER_LEDGER is {chosen.ledger}, and must be gitea or kubernetes")
        org = task.params["gitea_org"] or os.environ.get("GITEA_ORG", "").strip()
        self.org = plain_name(org, "gitea_org") if org else ""
        self.has_gitea = chosen.ledger != "kubernetes" or bool(org and GITEA.is_named(task))
        self.ledger_repo = plain_name(task.params["ledger_repo"], "ledger_repo")
        self._gitea: Gitea | None = self._connect_to_gitea() if self.has_gitea else None
        self.argocd = argocd or ArgoCD(task)
        self.ledger = self._ledger()
        self.ledger.marks_in_use = lambda: ledger_marks(self.argocd)
        self.argocd.platform_namespaces = {Settings().overlaid(self.defaults).namespace}
        self.actor = chosen.signed
        # How many instances this task works on at one time.
        self.concurrency = 1
        self.git = GitAccess(task, self._gitea)
        self._branches: dict[tuple[str, str], Branch] = {}

    @property
    def gitea(self) -> Gitea:
        return self._gitea or self._connect_to_gitea()

    @property
    def home(self) -> str:
        return self.argocd.tracking.home

    @functools.cached_property
    def in_gitea(self) -> GiteaLedger:
        return GiteaLedger(self.gitea, self.org, self.ledger_repo)

    def in_kubernetes(self) -> SuccessorLedger:
        return SuccessorLedger(self.chosen.cluster(self.task), self.chosen.namespace, self.in_gitea)

    def branch(self, remote: Remote, name: str) -> Branch:
        return self._branches.setdefault((remote.url, name), Branch(remote, name, self.concurrency))

    def defaults_for(self, code: str) -> Json:
        return settings.checked(self.defaults, code)

    def _connect_to_gitea(self) -> Gitea:
        if not (self.org and (self.has_gitea or GITEA.is_named(self.task))):
            what = "the address of Gitea is missing" if self.org else "gitea_org is missing"
            advice = "Set gitea_url and gitea_org (GITEA_BASE_URL, GITEA_ORG), or platform. "
            raise InputError(what, advice=advice + "Without Gitea, set ledger: kubernetes and values_repo.")
        return Gitea(self.task)

    def _ledger(self) -> Ledger:
        if self.has_gitea:
            return self.in_kubernetes() if self.chosen.ledger == "kubernetes" else self.in_gitea
        ledger = KubernetesLedger(self.chosen.cluster(self.task), self.chosen.namespace)
        ledger.mark += f"/{self.org.lower() or '-'}"
        return ledger

    def with_chart_url(self, asked: Json, present: Settings) -> Json:
        """Turn a `chart_repo` that is `name` or `org/name` in Gitea into its URL."""
        name = asked.get("chart_repo", "")
        if (
            name == present.chart_repo
            or present.overlaid(asked).chart
            or not re.fullmatch(r"([\w.-]+/)?[\w.-]+", name, re.ASCII)
        ):
            return asked
        org, _, bare = name.removesuffix(".git").rpartition("/")
        repository = Repository(self.gitea, plain_name(org or self.org, "chart_repo"), plain_name(bare, "chart_repo"))
        if urls.same_repository(present.chart_repo, f"/{repository}"):
            return {**asked, "chart_repo": present.chart_repo}
        base = asked.get("gitea_clone_url") or present.gitea_clone_url
        return {**asked, "chart_repo": self.clone_url(repository, base, None if base else repository.read())}

    def clone_url(self, repository: Repository, base: str, repo: Json | None) -> str:
        """Give the address at which Argo CD reaches a repository: below `base`, or where Gitea says that it is."""
        base = base.rstrip("/") or (repo["clone_url"].rsplit("/", 2)[0] if repo else self.gitea.connection.url)
        return f"{base}/{repository}.git"


def _from_platform(platform: Json, keys: dict[str, str]) -> Json:
    return {option: text(platform[key], f"platform.{key}") for key, option in keys.items() if platform.get(key)}
