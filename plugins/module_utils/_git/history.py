"""Whole commits of a remote: what differs between two, their merge, and the references that are ours."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator, Mapping
from typing import Optional

from .._base.errors import InputError, LifecycleError, RequestError
from .._base.retry import Retry
from .connection import REMOTE
from .remote import FOLDER, OWN_REFS, Remote

# Each fetch goes further back, until it has what is looked for.
DEPTHS = (50, 1000, 2147483647)
# A file's mode and id. None removes it.
Entry = Optional[tuple[str, str]]


def resolved(remote: Remote, revision: str, depth: int = 1) -> str:
    """Fetch a branch, a tag, a reference or a whole commit id."""
    try:
        found = remote.fetch(revision, f"--depth={depth}")
    except RequestError as error:
        if not re.search("find remote ref|not our ref|unadvertised object", error.quote):
            raise
        advice = "Push it first. Give a branch, a tag, a reference or a whole commit id."
        raise LifecycleError("not_found", f"{remote} has no revision {revision}", advice=advice) from None
    return _text(remote, "rev-parse", f"{found}^{{commit}}")


def files(remote: Remote, commit: str) -> dict[str, tuple[str, str]]:
    return {path: entry for path, entry in remote.tree(commit).items() if entry[0] != FOLDER}


def changes(remote: Remote, before: str, after: str) -> dict[str, Entry]:
    old, new = files(remote, before), files(remote, after)
    return {path: new.get(path) for path in sorted({*old, *new}) if old.get(path) != new.get(path)}


def stored(remote: Remote, content: bytes) -> str:
    return remote.run("hash-object", "-w", "--no-filters", "--stdin", text=content).decode().strip()


def tree_with(remote: Remote, parent: str, entries: Mapping[str, Entry]) -> str:
    """Files that were never fetched stay as they are, and can be moved."""
    none = ("0", "0" * len(parent))
    lines = "".join(f"{' '.join(entry or none)}\t{path}\0" for path, entry in entries.items())
    remote.run("read-tree", parent)
    remote.run("update-index", "-z", "--index-info", text=lines.encode(errors="surrogateescape"))
    return _text(remote, "write-tree", "--missing-ok")


def parent_and_message(remote: Remote, commit: str) -> tuple[str, str]:
    header, _, message = _text(remote, "cat-file", "commit", commit).partition("\n\n")
    return "".join(re.findall(r"^parent (\w+)$", header, re.MULTILINE)[:1]), message


def leads_to(remote: Remote, revision: str, earlier: str, later: str) -> bool:
    """Whether `later` is in the history of `revision`, and has `earlier` in its own. That may be a short id."""
    for depth in DEPTHS[:-1]:
        listed = _text(remote, "rev-list", resolved(remote, revision, depth)).split()
        if later in listed and any(each.startswith(earlier) for each in _text(remote, "rev-list", later).split()):
            return True
        if len(listed) < depth:
            break
    return False


def merged(remote: Remote, branch: str, revision: str) -> tuple[str, str, bool]:
    """Give the branch's commit, one with the files that a merge would leave there, and whether that is new."""
    for depth in DEPTHS:
        head, other = (resolved(remote, each, depth) for each in (f"refs/heads/{branch}", revision))
        ours, theirs = (_text(remote, "rev-list", each).split() for each in (head, other))
        if other in ours or head in theirs:
            return head, head if other in ours else other, False
        if {*ours} & {*theirs}:
            return head, remote.commit_tree(_merge(remote, head, other, revision), head, "Try a merge"), True
    raise LifecycleError("conflict", f"{revision} and {branch} have no commit in common")


def own_ref(remote: Remote, name: str) -> str | None:
    """Fetch the commit of one of our references, with its parent."""
    ref = f"{OWN_REFS}/{name}"
    return resolved(remote, ref, 2) if remote.ask("ls-remote", REMOTE, ref).strip() else None


def set_own_ref(remote: Remote, name: str, commit: str) -> None:
    """No commit removes it."""
    ref, retry = f"{OWN_REFS}/{name}", Retry(remote.task)
    with contextlib.suppress(RequestError):
        return retry(lambda: remote.push_ref(commit, ref))
    # A killed job may have left its own under that name.
    with contextlib.suppress(RequestError):
        remote.push_ref("", ref)
    return remote.push_ref(commit, ref)


@contextlib.contextmanager
def as_candidate(remote: Remote, name: str, commit: str) -> Iterator[None]:
    """Let Argo CD render a commit that is on no branch."""
    try:
        set_own_ref(remote, name, commit)
    except RequestError as error:
        error.advice = (f"Argo CD renders the change from {OWN_REFS}/*, so that must be pushed to.", error.advice)
        raise
    try:
        yield
    finally:
        drop_own_ref(remote, name)


def drop_own_ref(remote: Remote, name: str) -> None:
    try:
        set_own_ref(remote, name, "")
    except LifecycleError as error:
        remote.task.warn(f"{OWN_REFS}/{name} stays in {remote}, where nothing deploys it: {error}")


def _merge(remote: Remote, head: str, other: str, revision: str) -> str:
    try:
        return _text(remote, "merge-tree", "--write-tree", "--name-only", head, other)
    except RequestError as error:
        if "usage: git merge-tree" in error.quote or "unknown rev --write-tree" in error.quote:
            raise InputError(f"{revision} is behind its base, and to merge it takes git 2.38 or later") from None
        if "CONFLICT" not in error.quote:
            raise
        quote = error.quote[error.quote.index("CONFLICT") :]
        raise LifecycleError("conflict", f"{revision} does not merge", quote=quote, advice="Resolve that.") from None


def _text(remote: Remote, *words: str) -> str:
    return remote.run(*words).decode(errors="replace").strip()
