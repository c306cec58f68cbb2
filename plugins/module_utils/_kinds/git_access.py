"""The repositories that a task reaches by git, and which of them may get its credentials."""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Iterable

from .._base.errors import InputError
from .._base.task import Json, Task, given
from .._git import urls
from .._git.connection import GIT, GitOptions
from .._git.remote import Remote
from .._gitea.client import GITEA, Gitea
from .._gitea.repository import Repository

GIT_ACCESS: dict[str, Json] = {**GITEA.options, **GIT, "git_hosts": {"type": "list", "elements": "str"}}


class GitAccess:
    def __init__(self, task: Task, gitea: Gitea | None) -> None:
        self._task, self._gitea, self._options = task, gitea, GitOptions.of(task.params)
        self._hosts = task.params["git_hosts"] or os.environ.get("GIT_HOSTS", "").replace(",", " ").split()
        self._remotes: dict[str, Remote] = {}
        self._lock = threading.Lock()

    @classmethod
    def of(cls, task: Task) -> GitAccess:
        """For a task that needs no Gitea, but can use the credentials of one."""
        with contextlib.suppress(InputError):
            return cls(task, Gitea(task))
        return cls(task, None)

    def remote(self, url: str, named: Iterable[str] = ()) -> Remote:
        """`named` are the repositories on record. What a fleet's entry or a code says may be a survey's answer."""
        asked = (each.strip() for each in given(self._task.params, "values_repo", "repo").values())
        own = [self._gitea and self._gitea.connection.url, *asked]
        urls.require_named(url, self._hosts or [each for each in [*own, *named] if each])
        with self._lock:
            return self._remotes.get(url) or self._remotes.setdefault(
                url, Remote(self._task, url, self._login_for(url))
            )

    def in_gitea(self, url: str) -> Repository | None:
        if not (self._gitea and urls.host(url) == urls.host(self._gitea.connection.url)):
            return None
        owner, name = f"/{urls.identity(url)}".split("/")[-2:]
        repository = Repository(self._gitea, owner, name)
        return repository if repository.read() else None

    def _login_for(self, url: str) -> GitOptions:
        """Gitea's own credentials serve for a repository there."""
        if self._options.git_password or not (
            self._gitea and urls.without_user(url).startswith(f"{self._gitea.connection.url}/")
        ):
            return self._options
        login = self._gitea.connection
        authority = self._options.git_ca_cert or (login.verify if isinstance(login.verify, str) else "")
        return GitOptions(login.username or "", login.token or login.password or "", git_ca_cert=authority)
