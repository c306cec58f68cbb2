"""Installs the pinned servers from conda-forge into a cache that all labs share."""

import asyncio
import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

ARGOCD_VERSION = "3.4.3"
COMMUNITY = "ansible==12.3.0"
COLLECTIONS = ("ansible.posix", "awx.awx", "kubernetes.core")
SERVERS = (
    "etcd==3.4.16",
    "flux==2.8.8",
    "git==2.56.0",
    "gitea==1.25.5",
    "kubernetes-helm==3.19.0",
    "kubernetes-server==1.34.3",
    "redis-server==8.8.0",
)
TOOLS = ("gnupg==2.5.18", "openssh==10.5p1")


def install(argocd_version):
    """Return the folders that hold the servers' programs."""
    return [_prefix((f"argocd-cli=={argocd_version}",)) / "bin", *(_prefix(each) / "bin" for each in (SERVERS, TOOLS))]


def kubectl():
    return _prefix(("kubernetes-client==1.34.3",)) / "bin" / "kubectl"


def community_collections():
    """Return a collections path with COLLECTIONS, which come in the `ansible` package."""

    def unpack(folder):
        with tempfile.TemporaryDirectory() as downloads:
            subprocess.run(
                [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "-d", downloads, COMMUNITY], check=True
            )
            with zipfile.ZipFile(next(Path(downloads).iterdir())) as wheel:
                wanted = tuple(f"ansible_collections/{each.replace('.', '/')}/" for each in COLLECTIONS)
                wheel.extractall(folder, [name for name in wheel.namelist() if name.startswith(wanted)])

    return _cached((COMMUNITY, *COLLECTIONS), unpack)


def _cache():
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gitops-lifecycle"
    return Path(os.environ.get("LAB_CACHE") or default)


def _prefix(specs):
    return _cached(specs, lambda prefix: asyncio.run(_solve_and_install(specs, prefix)))


def _cached(specs, fill):
    prefix = _cache() / hashlib.sha256(" ".join(specs).encode()).hexdigest()[:12]
    prefix.parent.mkdir(parents=True, exist_ok=True)
    complete = prefix / ".complete"
    with prefix.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not complete.exists():
            print(f"Installing {', '.join(specs)} into {prefix}", file=sys.stderr)
            shutil.rmtree(prefix, ignore_errors=True)
            fill(prefix)
            complete.touch()
    return prefix


async def _solve_and_install(specs, prefix):
    # Slow to load, and only a cold cache needs it.
    import rattler

    records = await rattler.solve(["conda-forge"], list(specs), virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, target_prefix=prefix, cache_dir=_cache() / "packages", show_progress=False)
