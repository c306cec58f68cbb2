"""A session with Gitea's API."""

from __future__ import annotations

import base64
import functools
from collections.abc import Iterator
from typing import Any

from .._base.connection import Service
from .._base.errors import LifecycleError, RequestError
from .._base.http import Client, Reply, segment
from .._base.task import Json, Task

GITEA = Service("Gitea", "gitea", {"url": ("GITEA_BASE_URL",)})
PAGE_SIZE = 50
# A renamed repository or owner answers so, and a DELETE that followed would hit it under its new name.
MOVED = (301, 307)


class Gitea(Client):
    def __init__(self, task: Task) -> None:
        super().__init__(GITEA, task)

    def authorization(self) -> str:
        if self.connection.token:
            return f"token {self.connection.token}"
        pair = base64.b64encode(f"{self.connection.username}:{self.connection.password}".encode()).decode()
        self.task.secrets.add(pair)
        return f"Basic {pair}"

    def own_error(self, status: int, data: Any) -> str | None:
        # A gateway's JSON has a message too, but only Gitea adds the address of its API's manual.
        own = isinstance(data, dict) and "message" in data and ("url" in data or status != 404)
        return str(data["message"]) if own else None

    def request(self, method: str, path: str, body: Any = None, **options: Any) -> Reply:
        try:
            return super().request(method, path, body, **options)
        except RequestError as error:
            # Gitea fails a read of a repository that another job renames at that moment.
            if (method, error.status) != ("GET", 500):
                raise
        self.task.sleep(1)
        return super().request(method, path, body, **options)

    @functools.cached_property
    def version(self) -> str:
        return str(self.get("/version")["version"])

    def pages(self, path: str, query: Json | None = None) -> Iterator[Json]:
        """Yield every item of a list. The server caps the size of a page without saying so."""
        seen, page = 0, 1
        while True:
            reply = self.request("GET", path, query={**(query or {}), "limit": PAGE_SIZE, "page": page})
            yield from reply.data or []
            seen, page = seen + len(reply.data or []), page + 1
            if not reply.data or seen >= int(reply.headers.get("X-Total-Count", seen)):
                return

    def organisation(self, name: str) -> Json | None:
        reply = self.request("GET", f"/orgs/{segment(name)}", accept=[404, *MOVED])
        if reply.status in MOVED:
            raise LifecycleError("conflict", f"the organisation {name} has been renamed", advice="Use its new name.")
        return None if reply.status == 404 else dict(reply.data)

    def require_right_to_create_repositories(self, org: str) -> None:
        # Gitea checks the right first, and only then refuses this name. For a user's own account it says 404.
        self.send("POST", f"/orgs/{segment(org)}/repos", {"name": "-"}, accept=[404, 422])
