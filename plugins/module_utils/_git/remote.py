"""A git repository on any host, through the git program. Only the commits that are asked for are fetched.

Of their files, the small ones come along, which saves a round trip for each. Any other comes when it is read.
"""

from __future__ import annotations

import contextlib
import functools
import math
import os
import posixpath
import re
import shutil
import signal
import subprocess
import threading
from collections.abc import Sequence

from .._base import scratch
from .._base.errors import InputError, RequestError
from .._base.files import Edit, File
from .._base.retry import Retry
from .._base.task import Task
from . import failures
from .connection import REMOTE, GitOptions, inherited

LONGEST_SECONDS = 300.0
TREES_KEPT, BLOBS_KEPT, COMMITS_KEPT = 8, 32, 32
# A fleet's Applications are at many recent commits, which one fetch brings sooner than a fetch for each.
SINGLE_FETCHES, RECENT_COMMITS = 2, 200
SMALL_FILE = "8k"
FOLDER, PLAIN_FILE, LINK = "040000", "100644", "120000"
# No clone fetches these, and no generator lists them.
OWN_REFS = "refs/gitops-lifecycle"
# By path, the mode and the id.
Tree = dict[str, tuple[str, str]]


class Remote:
    """All threads of a task share one, and so its fetches."""

    def __init__(self, task: Task, url: str, options: GitOptions) -> None:
        if not shutil.which("git"):
            raise InputError(f"{url} is reached by the program git, which is not on the PATH")
        self.task, self.url, self._retry = task, url, Retry(task)
        self._folder = task.cleanup.enter_context(scratch.folder())
        self._environment = {**inherited(), "GIT_DIR": str(self._folder / "git")}
        listed = self.run("config", "--list", "-z").decode(errors="replace")
        # A name alone means true.
        theirs = [
            (name, value if cut else "true") for name, cut, value in re.findall(r"([^\n\0]+)(\n)?([^\0]*)\0", listed)
        ]
        self._environment.update(options.environment(task, url, theirs))
        self._settings = dict(theirs)
        for part, default in (("name", "gitops.lifecycle"), ("email", "gitops-lifecycle@localhost")):
            roles = (f"GIT_{role}_{part.upper()}" for role in ("AUTHOR", "COMMITTER"))
            self._environment.update(dict.fromkeys(roles, self._author(part, default)))
        self._lock = threading.RLock()
        self._heads: dict[str, str] = {}
        self._listed_at = -math.inf
        self._fetched: set[str] = set()
        self._misses = self._large_files = 0
        self._made = functools.lru_cache(COMMITS_KEPT)(self._make_commit)
        self.tree = functools.lru_cache(TREES_KEPT)(self._list_tree)
        self.blob = functools.lru_cache(BLOBS_KEPT)(functools.partial(self.run, "cat-file", "blob"))
        self._left_out = functools.lru_cache(TREES_KEPT)(self._list_left_out)

    def __str__(self) -> str:
        return self.url

    @functools.cached_property
    def default_branch(self) -> str:
        found = re.search(r"^ref: refs/heads/(\S+)\tHEAD$", self.ask("ls-remote", "--symref", REMOTE, "HEAD"), re.M)
        return found[1] if found else "main"

    def heads(self, max_age: float = 0) -> dict[str, str]:
        """Map the branches to their commits, as they were at most `max_age` seconds before this call."""
        asked_at = self.task.clock.now()
        with self._lock:
            if self._listed_at < asked_at - max_age:
                started = self.task.clock.now()
                found = re.findall(r"^(\w+)\trefs/heads/(.+)$", self.ask("ls-remote", "--heads", REMOTE), re.M)
                self._heads, self._listed_at = {branch: commit for commit, branch in found}, started
            return self._heads

    def head(self, branch: str, max_age: float = 0) -> str | None:
        """Return the branch's commit, whose files can then be read."""
        self.heads(max_age)
        with self._lock:
            if (commit := self._heads.get(branch)) and commit not in self._fetched:
                self._heads[branch] = self.fetch(f"refs/heads/{branch}", "--depth=1")
            return self._heads.get(branch)

    def has(self, commit: str, branch: str) -> bool:
        """Fetch a commit from the history of a branch, if the remote has it."""
        with self._lock:
            if commit not in self._fetched and re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", commit) and self.head(branch):
                self._fetch_earlier(commit, branch)
            return commit in self._fetched

    def sha(self, path: str, commit: str) -> str | None:
        tree = self.tree(commit)
        mode, sha = tree.get(path, (PLAIN_FILE, None))
        folders = (path[: slash.start()] for slash in re.finditer("/", path))
        if not mode.startswith("100") or any(tree.get(each, (FOLDER,))[0] != FOLDER for each in folders):
            raise InputError(f"{path} in {self} is a folder or a link, or lies below something that is no folder")
        return sha

    def file(self, path: str, commit: str) -> File | None:
        if not (sha := self.sha(path, commit)):
            return None
        with self._lock:
            if sha in self._left_out(commit):
                self._fetch_file(sha, commit)
        return File(sha, self.blob(sha))

    def text(self, sha: str) -> str:
        """For a search. What is no UTF-8 is replaced."""
        return self.blob(sha).decode(errors="replace")

    def paths(self, commit: str) -> list[str]:
        return [path for path, (mode, _) in self.tree(commit).items() if mode != FOLDER]

    def links(self, commit: str) -> dict[str, str]:
        """Map each symbolic link to the path that it leads to."""
        found = {path: self.text(sha) for path, (mode, sha) in self.tree(commit).items() if mode == LINK}
        return {path: posixpath.normpath(posixpath.join(posixpath.dirname(path), text)) for path, text in found.items()}

    def make_commit(self, parent: str | None, edits: list[Edit], message: str) -> str:
        """Make it here only. It has all of the parent's files, and these edits. The same again is the same commit."""
        return self._made(parent, tuple(edits), message)

    def push(self, commit: str, branch: str, seconds: float) -> None:
        self.push_ref(commit, f"refs/heads/{branch}", seconds)
        self.task.has_written = True
        with self._lock:
            self._listed_at = -math.inf

    def push_ref(self, commit: str, ref: str, seconds: float = LONGEST_SECONDS) -> None:
        """Try once. It is never forced, so the remote refuses it if the ref has moved on. No commit removes the ref."""
        words = ("--porcelain", "--no-verify", "--no-signed", "--no-follow-tags", REMOTE)
        self.run("push", *words, f"{commit}:{ref}", seconds=seconds)

    @functools.cached_property
    def push_refusal(self) -> RequestError | None:
        """Most hosts show the account's right here. Gitea's, and all hooks and protections, take a real push."""
        commit = self.make_commit(None, [], "Rehearsal")
        try:
            self.ask(
                "push", "--dry-run", "--no-verify", "--no-signed", REMOTE, f"{commit}:refs/heads/rehearsal-{commit}"
            )
        except RequestError as error:
            if error.reason not in ("forbidden", "unauthorized"):
                raise
            return error
        return None

    def _make_commit(self, parent: str | None, edits: tuple[Edit, ...], message: str) -> str:
        header = "committer {GIT_COMMITTER_NAME} <{GIT_COMMITTER_EMAIL}> now".format(**self._environment)
        parts = [f"commit refs/made\nmark :1\n{header}\n".encode(), _data(f"{message}\n".encode())]
        parts += [f"from {parent}\n".encode()] if parent else []
        for edit in edits:
            path = '"{}"'.format(re.sub(r'["\\]', r"\\\g<0>", edit.path))
            if edit.content is None:
                parts.append(f"D {path}\n".encode())
            else:
                mode = (self.tree(parent) if parent else {}).get(edit.path, (PLAIN_FILE,))[0]
                parts += [f"M {mode} inline {path}\n".encode(), _data(edit.content)]
        with self._lock:
            self._initialise()
            # This moves a reference of our own scratch repository, and no branch.
            words = ("--quiet", "--force", "--date-format=now")
            commit = self.run("fast-import", *words, text=b"".join([*parts, b"\nget-mark :1\n"])).decode().strip()
            self._fetched.add(commit)
            return self.commit_tree(f"{commit}^{{tree}}", parent, message) if edits and self._signs else commit

    def commit_tree(self, tree: str, parent: str | None, message: str) -> str:
        """Make it here only, signed if the user's settings say so."""
        words = (*(["-S"] if self._signs else []), tree, *(("-p", parent) if parent else ()))
        commit = self.run("commit-tree", *words, text=f"{message}\n".encode()).decode().strip()
        self._fetched.add(commit)
        return commit

    @property
    def _signs(self) -> bool:
        return self._settings.get("commit.gpgsign", "").lower() in ("true", "yes", "on", "1")

    def _author(self, part: str, default: str) -> str:
        given = os.environ.get(f"GIT_AUTHOR_{part.upper()}") or self._settings.get(f"user.{part}", "")
        return re.sub(r"[<>\n]", "", given).strip() or default

    def _initialise(self) -> None:
        if not (self._folder / "git").exists():
            is_long = any(len(each) == 64 for each in self.heads(math.inf).values())
            self.run("init", "--quiet", "--bare", "--template=", f"--object-format={'sha256' if is_long else 'sha1'}")

    def fetch(self, what: str, depth: str) -> str:
        self._initialise()
        self.ask(
            "fetch", "--quiet", "--no-tags", depth, f"--filter=blob:limit={SMALL_FILE}", REMOTE, f"+{what}:refs/fetched"
        )
        commit = self.run("rev-parse", "refs/fetched").decode().strip()
        self._fetched.add(commit)
        return commit

    def _fetch_earlier(self, commit: str, branch: str) -> None:
        self._misses += 1
        if self._misses == SINGLE_FETCHES + 1:
            self._fetched.update(self._history(self.fetch(f"refs/heads/{branch}", f"--depth={RECENT_COMMITS}")))
        if commit in self._fetched:
            return
        try:
            self.fetch(commit, "--depth=1")
        except RequestError as error:
            if error.reason == "unreachable":
                raise
            # With git's older protocol, a host hands out only what a branch leads to.
            self._fetched.update(self._history(self.fetch(f"refs/heads/{branch}", "--depth=2147483647")))

    def _list_left_out(self, commit: str) -> set[str]:
        listed = self.run("rev-list", "--objects", "--no-walk", "--quiet", "--missing=print", commit).decode()
        return set(re.findall(r"^\?(\w+)", listed, re.MULTILINE))

    def _fetch_file(self, sha: str, commit: str) -> None:
        """A fleet goes on to read its other tenants' files."""
        self._large_files += 1
        left_out, is_many = self._left_out(commit), self._large_files > SINGLE_FETCHES
        alike = (each for path, (_, each) in self.tree(commit).items() if path.endswith((".yaml", ".yml")))
        wanted = {sha, *(left_out.intersection(alike) if is_many else ())}
        words = ("--quiet", "--no-tags", "--no-write-fetch-head", "--filter=blob:none", "--stdin", REMOTE)
        # A host would leave out the files of a commit that we say we have.
        alone, listed = ["-c", "fetch.negotiationAlgorithm=noop"], "\n".join([*wanted, ""]).encode()
        self._retry(lambda: self.run("fetch", *words, text=listed, before=alone))
        left_out -= wanted

    def _history(self, commit: str) -> list[str]:
        return self.run("rev-list", commit).decode().split()

    def _list_tree(self, commit: str) -> Tree:
        listed = self.run("ls-tree", "-r", "-t", "-z", commit).decode(errors="surrogateescape")
        return {path: (mode, sha) for mode, sha, path in re.findall(r"(\d+) \w+ (\w+)\t([^\0]*)\0", listed)}

    def ask(self, verb: str, *words: str) -> str:
        found = self._retry(lambda: self.run(verb, *words))
        self._retry.server_has_answered = True
        return found.decode(errors="replace")

    def run(
        self, verb: str, *words: str, text: bytes = b"", seconds: float = LONGEST_SECONDS, before: Sequence[str] = ()
    ) -> bytes:
        with subprocess.Popen(
            ["git", *before, verb, *words],
            env=self._environment,
            cwd=self._folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            # So that its helpers can be ended with it, and find no terminal to ask on.
            start_new_session=True,
        ) as process:
            try:
                output, errors = process.communicate(text, min(seconds, LONGEST_SECONDS))
            except subprocess.TimeoutExpired:
                raise failures.explained(self.url, verb, "timed out") from None
            finally:
                if process.returncode is None:
                    with contextlib.suppress(ProcessLookupError):
                        os.killpg(process.pid, signal.SIGKILL)
        if process.returncode:
            raise failures.explained(self.url, verb, (errors + output).decode(errors="replace"))
        return output


def _data(content: bytes) -> bytes:
    return b"data %d\n%b\n" % (len(content), content)
