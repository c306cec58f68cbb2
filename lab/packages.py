"""Installs the pinned servers from conda-forge into a cache that all labs share."""

from __future__ import annotations

import asyncio
import contextlib
import fcntl
import hashlib
import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Callable

from .processes import LabError

ARGOCD_VERSION = "3.4.3"
SERVERS = (
    "etcd==3.4.16",
    "flux==2.8.8",
    "git==2.56.0",
    "gitea==1.25.5",
    "kubernetes-helm==3.19.0",
    "kubernetes-server==1.34.3",
    "redis-server==8.8.0",
)
TOOLS = ("gnupg==2.5.18", "kustomize==5.8.1", "openssh==10.5p1")


def install(argocd_version: str) -> list[Path]:
    """Return the folders that hold the servers' programs."""
    return [
        conda_prefix((f"argocd-cli=={argocd_version}",)) / "bin",
        *(conda_prefix(each) / "bin" for each in (SERVERS, TOOLS)),
    ]


def cache() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gitops-lifecycle"
    return Path(os.environ.get("LAB_CACHE") or default).absolute()


def conda_prefix(specs: Sequence[str]) -> Path:
    return cached(specs, lambda prefix: asyncio.run(_solve_and_install(specs, prefix)))


@contextlib.contextmanager
def locked(entry: Path) -> Iterator[None]:
    """Have processes take turns at one entry of the cache."""
    entry.parent.mkdir(parents=True, exist_ok=True)
    with entry.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def cached(specs: Sequence[str], fill: Callable[[Path], object]) -> Path:
    prefix = cache() / hashlib.sha256(" ".join(specs).encode()).hexdigest()[:12]
    complete = prefix / ".complete"
    with locked(prefix):
        if not complete.exists():
            print(f"Installing {', '.join(specs)} into {prefix}", file=sys.stderr)
            shutil.rmtree(prefix, ignore_errors=True)
            fill(prefix)
            complete.touch()
    return prefix


async def _solve_and_install(specs: Sequence[str], prefix: Path) -> None:
    # Slow to load, and only a cold cache needs it.
    import rattler
    from rattler.exceptions import SolverError

    try:
        records = await rattler.solve(["conda-forge"], list(specs), virtual_packages=rattler.VirtualPackage.detect())
    except SolverError as error:
        raise LabError(f"conda-forge has no {', '.join(specs)} for this machine: {error}") from None
    await rattler.install(records, target_prefix=prefix, cache_dir=cache() / "packages", show_progress=False)
