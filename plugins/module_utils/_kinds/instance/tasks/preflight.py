"""Checks each right and setting that instances need, and writes nothing."""

from __future__ import annotations

import dataclasses
from typing import Callable

from ...._argocd import applications, clusters
from ...._base.errors import LifecycleError, Reason
from ...._base.http import segment
from ...._base.task import Json, Task
from ...._gitea.client import Gitea
from ...._gitea.repository import Repository
from ...._ledger.gitea import BRANCH_PREFIX
from ...._ledger.kubernetes import KubernetesLedger
from ...._model.application import Application, inert_manifest
from .. import marks, settings
from ..platform import Platform
from ..settings import Settings
from ..values import layout
from ..values.layout import Layout

# Each returns what is wrong, or nothing.
Check = Callable[[], str]
_CODE = "preflight"
_OPTIONAL_RIGHTS = {
    "update/*": "remove_finalizers, delete_volumes and keep_volumes",
    "delete/*": "delete_first and own_namespace",
}


def report(task: Task) -> Json:
    checks = _Preflight(Platform(task)).run()
    return {"changed": False, "ready": all(each["ok"] for each in checks if each["required"]), "checks": checks}


class _Preflight:
    def __init__(self, platform: Platform) -> None:
        self._platform, self._argocd, params = platform, platform.argocd, platform.task.params
        self._settings = Settings().overlaid(platform.defaults_for(_CODE), settings.checked(params, _CODE))
        self._values = Layout().overlaid(layout.asked(params, _CODE))
        self._org = f"/orgs/{segment(platform.org)}"
        self._results: list[Json] = []

    @property
    def _gitea(self) -> Gitea:
        return self._platform.gitea

    @property
    def _ledger(self) -> Repository:
        return self._platform.in_gitea.repository

    def run(self) -> list[Json]:
        needs_gitea = self._platform.has_gitea or not self._values.repo
        gitea = needs_gitea and self._check("gitea organisation", self._organisation, "not_found")
        if self._values.repo:
            self._check("values repository", self._values_are_writable, "not_found")
        elif gitea:
            self._check("create repositories", self._may_create_repositories)
        if isinstance(ledger := self._platform.ledger, KubernetesLedger) and (gitea or not needs_gitea):
            self._check("ledger", lambda: self._ledger_is_usable(ledger))
        elif gitea:
            self._check("ledger", self._ledger_is_writable)
            self._check("ledger protection", self._ledger_is_protected, required=False)
        if gitea and not self._values.repo:
            self._check("push webhook", self._webhook, required=False)
        if self._check("argocd login", self._login, "unauthorized"):
            for action in ("get", "create", "update", "delete", "sync", *_OPTIONAL_RIGHTS):
                self._check_right(action)
            if self._check("project and destination", lambda: self._try(self._values_url(), validate=False)):
                self._check_through_destination(gitea=gitea)
        return self._results

    def _check(self, name: str, check: Check, reason: Reason = "forbidden", *, required: bool = True) -> bool:
        try:
            problem = check()
        except LifecycleError as error:
            problem, reason = str(error), error.reason
        found = {"problem": problem, "reason": reason if problem else None}
        self._results.append({"check": name, "ok": not problem, "required": required, **found})
        return not problem

    def _check_right(self, action: str) -> None:
        use = f" It is needed for {_OPTIONAL_RIGHTS[action]}." if action in _OPTIONAL_RIGHTS else ""
        missing = f"Add the policy `p, <account>, applications, {action}, {self._settings.project}/*, allow`.{use}"
        self._check(f"applications, {action}", lambda: "" if self._may(action) else missing, required=not use)

    def _may(self, action: str) -> bool:
        site = self._application("").site
        if action not in _OPTIONAL_RIGHTS:
            return applications.may(self._argocd, action, site)
        return applications.may_on_objects(self._argocd, "POST" if action == "update/*" else "DELETE", site, "None")

    def _check_through_destination(self, *, gitea: bool) -> None:
        site = self._application(self._values_url()).site
        if not self._check("destination reachable", lambda: clusters.obstacle(self._argocd, site), "unreachable"):
            return
        if self._values.repo or (gitea and self._ledger.read()):
            # The ledger stands in for the tenants' repositories: it is as private, and in the same organisation.
            self._check("repository credential", lambda: self._try(self._values_url(), validate=True))
        if self._settings.chart_repo:
            self._check("chart repository", self._chart)

    def _chart(self) -> str:
        asked = self._platform.with_chart_url(self._settings.as_options(), Settings())
        if not self._settings.is_packaged:
            return self._try(asked["chart_repo"], validate=True)
        applications.rehearse(self._argocd, self._application(asked["chart_repo"]).raw, validate=True)
        return ""

    def _values_are_writable(self) -> str:
        remote, branch = self._platform.git.remote(self._values.repo, []), self._values.branch
        if branch and remote.heads() and branch not in remote.heads():
            return f"{remote} has no branch {branch}."
        if remote.push_refusal:
            raise remote.push_refusal
        return ""

    def _organisation(self) -> str:
        found = self._gitea.organisation(self._platform.org)
        return "" if found else f"There is no organisation {self._platform.org} that this account may see."

    def _may_create_repositories(self) -> str:
        self._gitea.require_right_to_create_repositories(self._platform.org)
        return ""

    def _ledger_is_usable(self, ledger: KubernetesLedger) -> str:
        if self._platform.has_gitea and (repo := self._ledger.read()) and not repo["archived"]:
            return f"The ledger {self._ledger} in Gitea is still in use. Run the playbook ledger_migrate."
        ledger.rehearse()
        return ""

    def _ledger_is_writable(self) -> str:
        if not (repo := self._ledger.read()):
            return f"There is no ledger {self._ledger} that this account may see. platform_bootstrap creates it."
        if not repo["private"]:
            return f"{self._ledger} is public."
        if repo["archived"] or not repo["permissions"]["push"]:
            return f"We may not write to {self._ledger}."
        # That was the account's right. Gitea checks the token's scope before it refuses a branch without a name.
        self._gitea.send("POST", f"{self._ledger.path}/branches", {}, accept=[422])
        return ""

    def _ledger_is_protected(self) -> str:
        rules = self._gitea.request("GET", f"{self._ledger.path}/branch_protections", accept=[403, 404])
        if rules.status == 403:
            return "Only an administrator of the ledger can see whether its branches are protected."
        protected = rules.status == 200 and any(each["rule_name"] == f"{BRANCH_PREFIX}*" for each in rules.data)
        return "" if protected else f"No rule keeps the branches {BRANCH_PREFIX}* from being deleted."

    def _webhook(self) -> str:
        hooks = self._gitea.request("GET", f"{self._org}/hooks", accept=[403])
        if hooks.status == 403:
            return "Only an owner of the organisation can see its webhooks."
        found = any(each["active"] and each["config"]["url"].endswith("/api/webhook") for each in hooks.data)
        return "" if found else "Without a webhook, Argo CD sees a commit made by hand only after some minutes."

    def _login(self) -> str:
        return "" if self._argocd.get("/session/userinfo").get("loggedIn") else "Argo CD does not accept the token."

    def _values_url(self) -> str:
        if self._values.repo or not self._platform.has_gitea:
            return self._values.repo or self._settings.chart_repo
        base = self._settings.gitea_clone_url.rstrip("/")
        if not base and self._results[0]["ok"] and (repo := self._ledger.read()):
            return str(repo["clone_url"])
        return f"{base or self._gitea.connection.url}/{self._ledger}.git"

    def _application(self, repo_url: str) -> Application:
        chosen = dataclasses.replace(self._settings, chart_repo=repo_url)
        return Application(chosen.manifest(marks.REPOSITORY_PREFIX + _CODE, self._platform.ledger.mark))

    def _try(self, repo_url: str, *, validate: bool) -> str:
        applications.rehearse(self._argocd, inert_manifest(self._application(repo_url).site), validate=validate)
        return ""
