"""Programs and collections that only the tests and the benchmarks need."""

import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from lab.packages import cached, conda_prefix

COMMUNITY = "ansible==12.3.0"
OLDER_RUNNER = ("ansible-runner==2.4.1", "ansible-core==2.18.*", "requests")
COLLECTIONS = ("ansible.posix", "awx.awx", "kubernetes.core")


def kubectl():
    return conda_prefix(("kubernetes-client==1.34.3",)) / "bin" / "kubectl"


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

    return cached((COMMUNITY, *COLLECTIONS), unpack)


def older_runner():
    """Return an environment with the versions that AWX's own image has had."""

    def install(folder):
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
        pip = [sys.executable, "-m", "pip", "--python", folder / "bin" / "python"]
        subprocess.run([*pip, "install", "-q", "--no-compile", *OLDER_RUNNER], check=True)

    return cached((sys.version, *OLDER_RUNNER), install)
