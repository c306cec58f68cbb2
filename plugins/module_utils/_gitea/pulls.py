"""Pull requests."""

from __future__ import annotations

from urllib.parse import quote

from .._base.http import segment
from .._base.task import Json
from .repository import Repository


def find(repository: Repository, base: str, head: str) -> Json | None:
    found: Json | None = repository.gitea.find(f"{repository.path}/pulls/{segment(base)}/{quote(head)}")
    return found


def create(repository: Repository, base: str, head: str, title: str, body: str) -> Json | None:
    """Gitea refuses a second open one for the same branches, so a lost reply does no harm."""
    request = {"base": base, "head": head, "title": title, "body": body}
    reply = repository.write("POST", f"{repository.path}/pulls", request, accept=[409])
    return dict(reply.data) if reply.status < 300 else find(repository, base, head)
