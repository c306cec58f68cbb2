"""One repository, known by its name, and by its id wherever a write could hit a successor."""

from __future__ import annotations

import base64
import dataclasses
import itertools
from typing import Any
from urllib.parse import quote

from .._base.errors import InputError, LifecycleError, RequestError
from .._base.fence import Fence, no_lock
from .._base.files import Edit, File, overtaken
from .._base.http import REPLY_SECONDS, Reply, segment
from .._base.task import Json
from .client import MOVED, Gitea

COMMIT_TRIES = 3


def _request(edit: Edit) -> Json:
    if edit.content is None:
        operation = {"operation": "delete"}
    else:
        operation = {"operation": "update" if edit.before else "create", "content": encoded(edit.content)}
    # Without the sha, an update would overwrite what someone has pushed meanwhile.
    return {**operation, "path": edit.path, "sha": edit.before.sha if edit.before else ""}


def encoded(content: bytes) -> str:
    return base64.b64encode(content).decode()


@dataclasses.dataclass(frozen=True)
class Repository:
    gitea: Gitea
    owner: str
    name: str
    fence: Fence = no_lock

    def __str__(self) -> str:
        return f"{self.owner}/{self.name}"

    @property
    def path(self) -> str:
        return f"/repos/{segment(self.owner)}/{segment(self.name)}"

    def read(self) -> Json | None:
        """Return None also for a name whose repository has moved, and for a private one that we may not see."""
        reply = self.gitea.request("GET", self.path, accept=[404, *MOVED])
        if reply.status in MOVED:
            target = reply.headers.get("Location", "").partition("?")[0]
            if "/api/v1/repos/" not in target or target.lower().endswith(self.path.lower()):
                what = f"{self.gitea.connection.url} redirects to {target}, which is never followed"
                raise LifecycleError("unreachable", what, advice="Set gitea_url to the address that Gitea itself has.")
        return dict(reply.data) if reply.status == 200 else None

    def create(self, template: Repository | None = None, /, **settings: Any) -> Json:
        """Return what is there afterwards, which after a race may be a rival's."""
        body = {"name": self.name, **settings}
        if template:
            path, body = f"{template.path}/generate", {**body, "owner": self.owner, "git_content": True}
        else:
            path = f"/orgs/{segment(self.owner)}/repos"
        reply = self.write("POST", path, body, accept=[404, 409, 500, *MOVED])
        if reply.status == 404 and not template and self._is_own_account():
            reply = self.write("POST", "/user/repos", body, accept=[409])
        if found := self.read():
            return found
        if reply.status == 409:
            raise LifecycleError("forbidden", f"the repository {self} exists, but we may not see it")
        if reply.status == 500:
            raise LifecycleError("server_error", f"Gitea could not create {self}", quote=reply.data["message"])
        what = f"Gitea has no organisation {self.owner} that we may see"
        raise LifecycleError("not_found", what, advice="Check the name, or create it with the gitea_org module.")

    def edit(self, identity: int, **settings: Any) -> Json:
        """Change settings and read them back, since Gitea ignores some with a 200."""
        self.write("PATCH", self.path, settings, identity=identity)
        stored = dataclasses.replace(self, name=settings.get("name", self.name)).read() or {}
        if stored.get("id") != identity:
            raise LifecycleError("conflict", f"the repository {self} was moved or replaced while we worked on it")
        if ignored := [name for name, value in settings.items() if stored.get(name) != value]:
            raise LifecycleError("conflict", f"Gitea did not keep {', '.join(ignored)} of {self} as given")
        return stored

    def delete(self, identity: int) -> None:
        self.write("DELETE", self.path, identity=identity, accept=[404])

    def head(self, branch: str) -> str | None:
        found = self.gitea.request("GET", f"{self.path}/git/refs/heads/{quote(branch)}", accept=[404, 409])
        refs = [] if found.status != 200 else found.data if isinstance(found.data, list) else [found.data]
        # The server matches by prefix.
        return next((ref["object"]["sha"] for ref in refs if ref["ref"] == f"refs/heads/{branch}"), None)

    def file(self, path: str, ref: str) -> File | None:
        found = self.gitea.find(f"{self.path}/contents/{quote(path)}", {"ref": ref})
        if found is None:
            return None
        if not isinstance(found, dict) or found["type"] != "file":
            raise InputError(f"{path} in {self} is a folder or a link, not a file")
        return File(found["sha"], None if found["content"] is None else base64.b64decode(found["content"]))

    def paths(self, commit: str) -> list[str]:
        return [*self.shas(commit)]

    def shas(self, commit: str) -> dict[str, str]:
        """Give the id of each file, by its path."""
        found: dict[str, str] = {}
        for page in itertools.count(1):
            listed = self.gitea.get(f"{self.path}/git/trees/{commit}", {"recursive": "true", "page": page})
            found.update((each["path"], each["sha"]) for each in listed["tree"] or [] if each["type"] == "blob")
            if not (listed["tree"] and listed["truncated"]):
                break
        return found

    def push_refusal(self, branch: str, edits: list[Edit], *, start: str = "") -> str:
        """Say why a branch's protection would refuse this commit, if it would."""
        found = self.gitea.find(f"{self.path}/branches/{quote(branch)}") or {}
        if not (start or found.get("protected")):
            return ""
        # Rules can name files and ask for signatures. Gitea applies them before it sees that no file has this sha.
        files = [{"operation": "delete", "path": edit.path, "sha": "0" * 40} for edit in edits]
        body = {**_branches(branch, start), "message": "gitops.lifecycle/rehearsal", "files": files}
        options: Json = {"accept": [400, 403, 404, 409, 422, 423, 500], "writes": False}
        status = self.gitea.request("POST", f"{self.path}/contents", body, **options).status
        # An archived repository refuses before it looks.
        is_refused = status == 403 or (status == 423 and not found.get("user_can_push", True))
        return f"the branch {branch} of {self} is protected against this commit" if is_refused else ""

    def require_right_to_commit(self, branch: str, edits: list[Edit]) -> None:
        if why := self.push_refusal(branch, edits):
            advice = "Nothing was changed. Let this account push there, in the repository's branch protection."
            raise LifecycleError("forbidden", why, advice=advice)

    def commit(self, branch: str, edits: list[Edit], message: str, *, start: str = "") -> str:
        """Make one commit of all the edits, or none, and return its id. With `start`, the branch is made from that."""
        body = {**_branches(branch, start), "message": message, "files": [*map(_request, edits)]}
        tries_left = COMMIT_TRIES
        while True:
            tries_left -= 1
            try:
                return self._post_commit(body)
            except RequestError as error:
                # Each version of Gitea has its own status for a lost race, so only the files can tell.
                if error.status not in (403, 404, 409, 422, 500):
                    raise
                head = self.head(branch)
                if head and (self.read() or {}).get("empty"):
                    return self._commit_on_wedged_branch(branch, edits, message)
                # After a lost reply, the rival that our second try met is our first.
                present = [self.file(edit.path, head) if head else None for edit in edits]
                if head and all(map(Edit.is_done, edits, present)):
                    return head
                if present != [edit.before for edit in edits]:
                    raise overtaken(self) from None
                if not tries_left or error.status not in (403, 500):
                    raise

    def _post_commit(self, body: Json) -> str:
        reply = self.write("POST", f"{self.path}/contents", body, accept=[404])
        if reply.status == 404:
            # Git can have a branch that the database lacks, as after a template. A list brings the two in step.
            self.gitea.find(f"{self.path}/branches")
            reply = self.write("POST", f"{self.path}/contents", body)
        return str(reply.data["commit"]["sha"])

    def write(self, method: str, path: str, body: Any = None, *, identity: int | None = None, **options: Any) -> Reply:
        """Send with retries, each inside the lease. With `identity`, only while the name means that repository."""

        def attempt() -> Reply:
            self.gitea.task.stop_if_abandoned()
            seconds = min(self.fence(), REPLY_SECONDS)
            if identity is not None and (self.read() or {}).get("id") != identity:
                return Reply(404, {}, None)
            return self.gitea.send(method, path, body, timeout=seconds, **options)

        return self.gitea.retry(attempt)

    def _commit_on_wedged_branch(self, branch: str, edits: list[Edit], message: str) -> str:
        """A client that leaves during a first commit can leave it in git, while Gitea calls the repository empty.

        No file can be read then, until another commit has gone through.
        """
        repair = {"branch": branch, "message": "Complete an interrupted first commit", "files": []}
        head = str(self.write("POST", f"{self.path}/contents", repair).data["commit"]["sha"])
        again = [dataclasses.replace(edit, before=self.file(edit.path, head)) for edit in edits]
        again = [edit for edit in again if not edit.is_done(edit.before)]
        return self.commit(branch, again, message) if again else head

    def _is_own_account(self) -> bool:
        reply = self.gitea.request("GET", "/user", accept=[403])
        return reply.status == 200 and reply.data["login"].lower() == self.owner.lower()


def _branches(branch: str, start: str) -> Json:
    return {"branch": start, "new_branch": branch} if start else {"branch": branch}


def described(repo: Json) -> Json:
    fields = ("id", "name", "full_name", "description", "private", "archived", "empty", "default_branch")
    more = {"owner": repo["owner"]["login"], "is_template": repo["template"], "topics": repo.get("topics") or []}
    return {**{name: repo[name] for name in (*fields, "clone_url", "ssh_url", "html_url")}, **more}
