"""The ledger: a repository with one branch per instance, on which each write is a compare-and-swap of one file."""

from __future__ import annotations

import base64
import contextlib
import dataclasses
import email.utils
import re
import secrets
import threading
import time
from collections.abc import Collection, Iterable, Iterator

from .._base.clock import format_time, parse_time
from .._base.errors import LifecycleError, RequestError
from .._base.http import Reply
from .._base.permit import LEDGER_WRITE
from .._base.resources import Key
from .._base.task import Json, dig
from .._base.waiting import Pending, Wait
from .._gitea.client import MOVED, Gitea
from .._gitea.repository import Edit, Repository, blob_sha, encoded
from .._lifecycle.evidence import YES, Cause, Evidence, unknown
from .._lifecycle.site import RecordedVolumes
from . import codec
from .record import Record, signature

BRANCH_PREFIX = "i/"
NONCES_KEPT = 8
UNREADABLE = "unreadable"
DESCRIPTION = "Operation log and locks of gitops.lifecycle. Do not edit."
MOST_VOLUMES_NAMED = 50
_VOLUMES = re.compile(r"^Volumes: (.*)$", re.MULTILINE)
_LEFT_IN = re.compile(r"^Volumes left in: (.*)$", re.MULTILINE)
_HEADLINE = re.compile(r"\S+: (?P<kind>\S+) (?P<status>[a-z]+)(?P<leftovers> with leftovers)?")


@dataclasses.dataclass(frozen=True)
class Entry:
    """A record as it was read. The times are Gitea's, so no runner's clock matters."""

    record: Record
    sha: str | None
    written_at: float
    read_at: float
    # Known of a record that we have written.
    commit: str = ""
    _read_on_our_clock: float = dataclasses.field(default_factory=time.monotonic)

    @property
    def is_held(self) -> bool:
        return self.record.lease is not None and self.read_at - self.written_at <= self.record.lease.ttl

    def now(self) -> float:
        return self.read_at + time.monotonic() - self._read_on_our_clock

    def stamp(self) -> str:
        return format_time(self.now())


class Ledger:
    def __init__(self, gitea: Gitea, org: str, name: str) -> None:
        self._gitea = gitea
        self.repository = Repository(gitea, org, name)
        # Gitea's names ignore case.
        self.mark = str(self.repository).lower()
        self._is_ready = False
        # By how much the Date of an answer is ahead of Gitea's own clock.
        self._skew = 0.0
        self._lock = threading.Lock()

    def read(self, code: str) -> Entry:
        """A missing record and a ledger that we may not see look alike. `swap` tells them apart before any change."""
        reply = self._gitea.request("GET", self._path(code), query={"ref": BRANCH_PREFIX + code}, accept=[404, *MOVED])
        if reply.status in MOVED:
            self.repository.read()
            what = f"the ledger {self.repository} has been renamed or moved"
            raise LifecycleError("conflict", what, advice="Give it back its name, which the instances' marks hold.")
        now = _date_of(reply) - self._skew
        if reply.status == 404:
            return Entry(Record(code), None, now, now)
        self._is_ready = True
        record = codec.decode(
            base64.b64decode(reply.data["content"] or ""), f"the record of {code} in {self.repository}"
        )
        return Entry(record, reply.data["sha"], parse_time(self._written_at(reply.data)), now)

    def swap(self, entry: Entry, record: Record) -> Entry | None:
        """Write `record` in the place of `entry`. Return None if another job has written first."""
        self._prepare()
        nonce = secrets.token_hex(8)
        nonces = [nonce, *entry.record.nonces][:NONCES_KEPT]
        record = record.but(sequence=entry.record.sequence + 1, nonces=nonces)
        content, branch = codec.encode(record), BRANCH_PREFIX + record.code
        body = {"content": encoded(content), "message": _message(record)}
        body.update({"branch": branch, "sha": entry.sha} if entry.sha else {"new_branch": branch})

        commit, any_id = "", entry.sha

        def attempt() -> bool:
            nonlocal commit, any_id
            try:
                commit = self._put(record.code, body)
            except RequestError as error:
                if error.status in (401, 413, 423):
                    raise
                # A lost race is a 500, or a 403 after Gitea 1.25. A 500 or a timeout can also hide a success.
                found = self.read(record.code)
                if found.sha != entry.sha:
                    any_id = found.sha
                    return nonce in found.record.nonces
                if error.status == 403:
                    raise
                raise RequestError(error.reason, error.what, method="PUT", transient=True).saying(error.quote) from None
            return True

        sent_at = entry.now()
        if not self._gitea.retry(attempt):
            return None
        return Entry(record, blob_sha(content, like=any_id or commit), sent_at, entry.now(), commit)

    def has_run_out(self, entry: Entry) -> bool:
        """Make sure of it before a lease is taken from its holder. A proxy may write the Date by a clock of its own."""
        scratch = f"clock-{secrets.token_hex(6)}"
        body = {"content": "", "message": "Read Gitea's clock", "new_branch": scratch}
        try:
            reply = self._gitea.request("POST", f"{self.repository.path}/contents/{scratch}", body, permit=LEDGER_WRITE)
            # The commit is older than the answer, so this errs towards waiting.
            self._skew = _date_of(reply) - parse_time(reply.data["commit"]["committer"]["date"])
        except RequestError as error:
            if error.status not in (403, 409, 422):
                raise
            self._gitea.task.warn(f"A lease is taken over by the Date of Gitea's answers alone, since {error.what}.")
        finally:
            with contextlib.suppress(RequestError):
                self._gitea.send("DELETE", f"{self.repository.path}/branches/{scratch}", permit=LEDGER_WRITE)
        return not self.read(entry.record.code).is_held

    def latest(self, entry: Entry) -> Entry:
        """Read the record again, unless its branch has not moved. Asking that costs Gitea a third of a read."""
        unmoved = entry.commit and self.repository.head(BRANCH_PREFIX + entry.record.code) == entry.commit
        return entry if unmoved else self.read(entry.record.code)

    def headlines(self) -> Iterator[tuple[str, Json]]:
        """Yield each code with its last operation, which the commit message holds so that one list shows them all."""
        for code, message in self._messages().items():
            if not (match := _HEADLINE.match(message)) and (record := self.legible(code)):
                match = _HEADLINE.match(_message(record))
            yield code, match.groupdict() if match else {"kind": "unknown", "status": UNREADABLE}

    def volumes_of_others(self, own_code: str, claims: Collection[Key]) -> RecordedVolumes:
        """Find these claims in the records of other instances. Only those records that may name one are read."""

        def may_hold(code: str, message: str) -> bool:
            named = {name for line in _VOLUMES.findall(message) for name in line.split()}
            return not message or "*" in named or any(code in key[3] or key[3] in named for key in claims)

        codes = [code for code, message in self._messages().items() if code != own_code and may_hold(code, message)]
        records, is_complete = self._records(codes)
        return RecordedVolumes([each for one in records for each in one.volumes if each[1].key in claims], is_complete)

    def volumes_in(self, namespace: str) -> RecordedVolumes:
        """List the claims that deletes have left in a namespace, on whichever cluster."""

        def may_have(message: str) -> bool:
            line = _LEFT_IN.search(message)
            return not line or namespace in line[1].split()

        records, is_complete = self._records(code for code, message in self._messages().items() if may_have(message))
        left = [each for record in records for each in record.left_volumes if each[1].namespace == namespace]
        return RecordedVolumes(left, is_complete)

    def _records(self, codes: Iterable[str]) -> tuple[list[Record], Evidence]:
        """Return those that can be read, and whether that is all of them."""
        found = {code: self.legible(code) for code in codes}
        unread = [code for code, record in found.items() if not record]
        doubt = unknown(Cause.NOT_RECORDED, f"the record of {', '.join(unread)} in {self.repository} cannot be read")
        return [record for record in found.values() if record], doubt if unread else YES

    def _messages(self) -> dict[str, str]:
        """Map each code to its last commit message, which is empty for a branch that Gitea does not list."""
        if not self.repository.read():
            return {}
        refs = self._gitea.find(f"{self.repository.path}/git/refs/heads/{BRANCH_PREFIX}") or []
        listed = {
            each["name"]: each["commit"]["message"] for each in self._gitea.pages(f"{self.repository.path}/branches")
        }
        codes = sorted(ref["ref"].rpartition("/")[2] for ref in (refs if isinstance(refs, list) else [refs]))
        return {code: listed.get(BRANCH_PREFIX + code, "") for code in codes}

    def legible(self, code: str) -> Record | None:
        """Return None for a damaged or newer record, which must not hide all the others from an audit."""
        try:
            return self.read(code).record
        except LifecycleError as error:
            if error.reason != "conflict":
                raise
            return None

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
            reply = self._gitea.send("PUT" if "sha" in body else "POST", self._path(code), body, permit=LEDGER_WRITE)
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
            self._gitea.send(
                "PUT", self._path(code), {**body, "branch": detour, "new_branch": body["branch"]}, permit=LEDGER_WRITE
            )
        finally:
            with contextlib.suppress(RequestError):
                self._gitea.send("DELETE", f"{branches}/{detour}", permit=LEDGER_WRITE)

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
                return bool(self.repository.commit(repo["default_branch"], [readme], "Start the ledger", LEDGER_WRITE))
            except LifecycleError as error:
                if error.reason in ("forbidden", "unauthorized"):
                    raise
                return Pending(f"waiting for the ledger's first commit ({error.what})")

        with self._lock:
            if not self._is_ready:
                name = str(self.repository)
                self._is_ready = Wait(self._gitea.task, name, f"the creation of the ledger {name}", 60).until(look)


def _date_of(reply: Reply) -> float:
    if "Date" not in reply.headers:
        raise LifecycleError("unreachable", "Gitea's answers come without the Date header, by which leases run")
    return email.utils.parsedate_to_datetime(reply.headers["Date"]).timestamp()


def _message(record: Record) -> str:
    operation = record.operation
    headline = f"{record.code}: {operation.kind} {operation.status}{' with leftovers' if record.leftovers else ''}"
    # Those that hold the code are found by it. For the others, one list of branches tells which record to read.
    names = sorted({each.name for _, each in record.volumes if record.code not in each.name})
    volumes = f"\nVolumes: {' '.join(names) if len(names) <= MOST_VOLUMES_NAMED else '*'}" if names else ""
    left_in = " ".join(sorted({each.namespace for _, each in record.left_volumes})) or "-"
    return f"{headline}\n\nStarted by {signature(operation.actor)}.{volumes}\nVolumes left in: {left_in}"
