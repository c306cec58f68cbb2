"""Private folders that go with their task, also when its process is killed."""

from __future__ import annotations

import contextlib
import functools
import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

# What is written here reaches no disk. Only Linux has it.
MEMORY = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
_UNTIL_EXIT = contextlib.ExitStack()


@contextlib.contextmanager
def folder(parent: str | None = None) -> Iterator[Path]:
    """A cancelled job gets no time to clean up. So a shell of another session does, once our end of its pipe closes."""
    path = tempfile.mkdtemp(prefix="gitops-lifecycle-", dir=parent)
    # A git that has outlived us may still be writing there.
    script = 'read _; rm -rf "$0" || { sleep 2; rm -rf "$0"; }'
    with subprocess.Popen(
        ["/bin/sh", "-c", script, path],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env={"PATH": os.pathsep.join([os.defpath, os.environ.get("PATH", "")])},
        start_new_session=True,
    ) as sweeper:
        try:
            yield Path(path)
        finally:
            # A fork of ours may hold the pipe open.
            sweeper.communicate(b"\n")


@functools.cache
def for_keys() -> Path:
    """For libraries that take a key only as a file, and remember its path for as long as the process lives."""
    return _UNTIL_EXIT.enter_context(folder(MEMORY))
