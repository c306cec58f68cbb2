"""The marks by which an Application and a repository name their ledger. What lacks ours is not ours to change."""

from __future__ import annotations

import re

from ..._base.advice import remedy
from ..._base.errors import LifecycleError
from ..._base.resources import Resource
from ..._base.task import Json
from ..._gitea.repository import Repository
from ..._model.application import LEDGER, Application

INSTANCE = "gitops.lifecycle/instance"
DEPENDS_ON = "depends-on.gitops.lifecycle/"
REPOSITORY_PREFIX = "tenant-"
_ADOPT = remedy("If it is this instance, set", adopt=True)
# The description is the one field that Gitea sets in the same call that creates a repository.
_IN_DESCRIPTION = re.compile(rf"\[{re.escape(LEDGER)}=([^\]]+)\]")


def as_resource(repository: Repository, repo: Json, why: str = "") -> Resource:
    return Resource("gitea", "Repository", repository.owner, repository.name, str(repo["id"]), why=why)


def of_application(app: Application) -> str | None:
    return app.annotations.get(LEDGER)


def of_repository(repo: Json) -> str | None:
    match = _IN_DESCRIPTION.search(repo["description"])
    return match[1] if match else None


def marked_description(description: str, ledger: str) -> str:
    return description if _IN_DESCRIPTION.search(description) else f"{description} [{LEDGER}={ledger}]".strip()


def require(what: str, found: str | None) -> None:
    if not found:
        raise LifecycleError("not_owned", f"{what} exists, but was not made by gitops.lifecycle", advice=_ADOPT)
