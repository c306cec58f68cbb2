"""A file in a git repository, and an edit of it."""

from __future__ import annotations

import dataclasses
import hashlib
import re

from .errors import InputError, LifecycleError

_BAD_IN_BRANCH = re.compile(r"[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|^[-/.]|/\.|[/.]$|\.lock$|^$")


@dataclasses.dataclass(frozen=True)
class File:
    sha: str
    # None for a file that is too large to read.
    content: bytes | None


@dataclasses.dataclass(frozen=True)
class Edit:
    """`content` None removes the file."""

    path: str
    before: File | None
    content: bytes | None

    def is_done(self, file: File | None) -> bool:
        if self.content is None or not file:
            return self.content is None and not file
        return file.sha == blob_sha(self.content, like=file.sha)


def blob_sha(content: bytes, *, like: str = "") -> str:
    """`like` is any id from the same repository, whose length tells its hash."""
    blob = b"blob %d\0%b" % (len(content), content)
    return hashlib.new("sha256" if len(like) == 64 else "sha1", blob, usedforsecurity=False).hexdigest()


def overtaken(repository: object) -> LifecycleError:
    what = f"someone else has committed to {repository} meanwhile"
    return LifecycleError("conflict", what, advice="Nothing of theirs was overwritten. Run again.")


def branch_name(value: str, what: str) -> str:
    if _BAD_IN_BRANCH.search(value):
        raise InputError(f"{what} {value!r} is not a name that git accepts for a branch")
    return value


def file_path(value: str, what: str) -> str:
    """Refuse what would silently be written somewhere else."""
    if any(part.lower() in ("", ".", "..", ".git") for part in value.split("/")) or re.search(r"[\x00-\x1f\\]", value):
        raise InputError(f"{what}: {value!r} is not a plain path inside the repository")
    return value
