"""The ledger in Gitea: a repository with one branch for each instance, and the record as its one file."""

from __future__ import annotations

import base64
import contextlib
import secrets
import threading
from collections.abc import Iterator

from .._base.advice import remedy
from .._base.clock import parse_time
from .._base.errors import LifecycleError, RequestError
from .._base.files import Edit, blob_sha
from .._base.task import Json, dig
from .._base.waiting import Pending, Wait
from .._gitea.client import MOVED, Gitea
from .._gitea.repository import Repository, encoded
from .._model.record import ENDED_WELL, Record
from . import codec, summary
from .store import Entry, Ledger

BRANCH_PREFIX = "i/"
DESCRIPTION = "Operation log and locks of gitops.lifecycle. Do not edit."
_FOLLOW = remedy("To use the ledger in Kubernetes, set", ledger="kubernetes")


class GiteaLedger(Ledger):
    def __init__(self, gitea: Gitea, org: str, name: str) -> None:
        self._gitea = gitea
        self.repository = Repository(gitea, org, name)
        # Gitea's names ignore case.
        self.mark = str(self.repository).lower()
        self._is_ready = False
        self._lock = threading.Lock()

    def read(self, code: str) -> Entry:
        if (entry := self.read_even_if_moved(code)).record.moved_to:
            what = f"the record of {code} has moved to the ledger {entry.record.moved_to}"
            raise LifecycleError("conflict", what, advice=_FOLLOW)
        return entry

    def read_even_if_moved(self, code: str) -> Entry:
        """A missing record and a ledger that we may not see look alike. `swap` tells them apart before any change."""
        reply = self._gitea.request("GET", self._path(code), query={"ref": BRANCH_PREFIX + code}, accept=[404, *MOVED])
        if reply.status in MOVED:
            self.repository.read()
            what = f"the ledger {self.repository} has been renamed or moved"
            raise LifecycleError("conflict", what, advice="Give it back its name, which the instances' marks hold.")
        now = self._now(reply)
        if reply.status == 404:
            return Entry(Record(code), None, now, now)
        self._is_ready = True
        record = codec.decode(
            base64.b64decode(reply.data["content"] or ""), f"the record of {code} in {self.repository}"
        )
        return Entry(record, reply.data["sha"], parse_time(self._written_at(reply.data)), now)

    def _write(self, entry: Entry, record: Record) -> Entry | None:
        self._prepare()
        content, branch = codec.encode(record), BRANCH_PREFIX + record.code
        body = {"content": encoded(content), "message": summary.of(record)}
        body.update({"branch": branch, "sha": entry.version} if entry.version else {"new_branch": branch})

        commit, any_id = "", entry.version

        def attempt() -> bool:
            nonlocal commit, any_id
            try:
                commit = self._put(record.code, body)
            except RequestError as error:
                if error.status == 423:
                    raise self._closed() from None
                if error.status in (401, 413):
                    raise
                # A lost race is a 500, or a 403 after Gitea 1.25. A 500 or a timeout can also hide a success.
                found = self.read_even_if_moved(record.code)
                if found.version != entry.version:
                    any_id = found.version
                    return record.nonces[0] in found.record.nonces
                if error.status == 403:
                    raise
                raise RequestError(error.reason, error.what, method="PUT", transient=True).saying(error.quote) from None
            return True

        sent_at = entry.now()
        if not self._gitea.retry(attempt):
            return None
        return Entry(record, blob_sha(content, like=any_id or commit), sent_at, entry.now(), commit)

    def has_run_out(self, entry: Entry) -> bool:
        scratch = f"clock-{secrets.token_hex(6)}"
        body = {"content": "", "message": "Read Gitea's clock", "new_branch": scratch}
        try:
            reply = self._gitea.request("POST", f"{self.repository.path}/contents/{scratch}", body)
            # The commit is older than the answer, so this errs towards waiting.
            self._skew += self._now(reply) - parse_time(reply.data["commit"]["committer"]["date"])
        except RequestError as error:
            if error.status not in (403, 409, 422, 423):
                raise
            self._gitea.task.warn(f"A lease is taken over by the Date of Gitea's answers alone, since {error.what}.")
        finally:
            with contextlib.suppress(RequestError):
                self._gitea.send("DELETE", f"{self.repository.path}/branches/{scratch}")
        return not self.read(entry.record.code).is_held

    def latest(self, entry: Entry) -> Entry:
        """Read the record again, unless its branch has not moved. Asking that costs Gitea a third of a read."""
        unmoved = entry.commit and self.repository.head(BRANCH_PREFIX + entry.record.code) == entry.commit
        return entry if unmoved else self.read(entry.record.code)

    def headlines(self) -> Iterator[tuple[str, Json]]:
        for code, message in self.summaries().items():
            found = summary.headline(message)
            if found["status"] == summary.MOVED and (self.repository.read() or {}).get("archived"):
                raise self._closed()
            if found["status"] not in ENDED_WELL:
                record = self.legible(code)
                found = {**summary.headline(summary.of(record) if record else ""), "record": record}
            yield code, found

    def summaries(self) -> dict[str, str]:
        """Each is a commit message. Git can have a branch that Gitea does not list."""
        if not self.repository.read():
            return {}
        refs = self._gitea.find(f"{self.repository.path}/git/refs/heads/{BRANCH_PREFIX}") or []
        listed = {
            each["name"]: each["commit"]["message"] for each in self._gitea.pages(f"{self.repository.path}/branches")
        }
        codes = sorted(ref["ref"].rpartition("/")[2] for ref in (refs if isinstance(refs, list) else [refs]))
        return {code: listed.get(BRANCH_PREFIX + code, "") for code in codes}

    def _closed(self) -> LifecycleError:
        what = f"the ledger {self.repository} is archived, as it is after ledger_migrate"
        return LifecycleError("conflict", what, advice=_FOLLOW)

    def _written_at(self, file: Json) -> str:
        if stamp := file.get("last_committer_date"):
            return str(stamp)
        # Older servers say it only of the commit.
        commit = self._gitea.get(f"{self.repository.path}/git/commits/{file['last_commit_sha']}")
        return str(commit["commit"]["committer"]["date"])

    def _path(self, code: str) -> str:
        return f"{self.repository.path}/contents/{code}.json"

    def _put(self, code: str, body: Json) -> str:
        """Return the commit, if the reply names it."""
        try:
            reply = self._gitea.send("PUT" if "sha" in body else "POST", self._path(code), body)
        except RequestError as error:
            if error.status != 404 or "sha" not in body or not (head := self.repository.head(body["branch"])):
                raise
            self._put_on_wedged_branch(code, body, head)
            return ""
        # The reply's file is read from the branch again, and may be a rival's. Its commit is our own.
        return str(dig(reply.data, "commit", "sha") or "")

    def _put_on_wedged_branch(self, code: str, body: Json, head: str) -> None:
        """A client that leaves during a first write can leave a branch that git has and Gitea's database lacks."""
        detour, branches = f"repair-{secrets.token_hex(6)}", f"{self.repository.path}/branches"
        self._gitea.send("POST", branches, {"new_branch_name": detour, "old_ref_name": head})
        try:
            self._gitea.send("PUT", self._path(code), {**body, "branch": detour, "new_branch": body["branch"]})
        finally:
            with contextlib.suppress(RequestError):
                self._gitea.send("DELETE", f"{branches}/{detour}")

    def _prepare(self) -> None:
        def look() -> bool | Pending:
            repo = self.repository.read() or self.repository.create(
                private=True, description=DESCRIPTION, default_branch="main"
            )
            if not repo["empty"]:
                return True
            # Gitea would make the first instance's branch the default, from which all others start.
            readme = Edit("README.md", None, f"{DESCRIPTION}\n".encode())
            try:
                return bool(self.repository.commit(repo["default_branch"], [readme], "Start the ledger"))
            except LifecycleError as error:
                if error.reason in ("forbidden", "unauthorized"):
                    raise
                return Pending(f"waiting for the ledger's first commit ({error.what})")

        with self._lock:
            if not self._is_ready:
                name = str(self.repository)
                self._is_ready = Wait(self._gitea.task, name, f"the creation of the ledger {name}", 60).until(look)
