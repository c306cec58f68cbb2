"""Starts and stops a lab's processes.

Each process inherits a locked file. While the lock is held the recorded id is still that
process's, so any test process can stop it without the risk of hitting a recycled id.
"""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import random
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Callable, TypeVar

import requests

START_SECONDS = 120
_MARK = ".lab"
_port_holders: list[socket.socket] = []
T = TypeVar("T")


class LabError(Exception):
    pass


def eventually(check: Callable[[], T | None], what: str, seconds: float = 90) -> T:
    """Return the first true result of `check`."""
    deadline = time.monotonic() + seconds
    pause = 0.05
    while not (result := check()):
        if time.monotonic() > deadline:
            raise LabError(f"waited {seconds} s in vain for {what}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.5)
    return result


def reserved_port() -> int:
    """Pick a port that no other lab can pick while this process lives.

    It is below the ephemeral range, so that no client socket takes it from a lab that is kept for longer.
    """
    holder = socket.socket()
    while not holder.getsockname()[1]:
        with contextlib.suppress(OSError):
            holder.bind(("127.0.0.1", random.SystemRandom().randrange(10000, 32000)))
    # Set only now, this lets a server listen on the port, and still stops the bind above.
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    _port_holders.append(holder)
    return int(holder.getsockname()[1])


class Server:
    def __init__(self, folder: str | Path, name: str) -> None:
        self.name = name
        self.folder = Path(folder)
        self.log = self.folder / "logs" / f"{name}.log"
        self._definition = self.folder / "run" / f"{name}.json"
        self._pid = self.folder / "run" / f"{name}.pid"

    def define(self, command: Sequence[object], env: Mapping[str, str], ready: str | int | None = None) -> Server:
        """`ready` is a URL that answers 200, or a port that accepts, once the server is up."""
        for path in (self.log, self._pid):
            path.parent.mkdir(exist_ok=True)
        self._definition.write_text(json.dumps({"command": [str(c) for c in command], "env": env, "ready": ready}))
        return self

    def start(self, more_env: Mapping[str, str] | None = None) -> Server:
        definition = json.loads(self._definition.read_text())
        with self._pid.open("w") as pid, self.log.open("a") as log:
            fcntl.flock(pid, fcntl.LOCK_EX)
            process = subprocess.Popen(
                definition["command"],
                env={**definition["env"], **(more_env or {})},
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[pid.fileno()],
                start_new_session=True,
            )
            pid.write(str(process.pid))
        _started.append(process)
        return self

    @property
    def ready(self) -> Any:
        return json.loads(self._definition.read_text())["ready"]

    def exists(self) -> bool:
        return self._pid.exists()

    def wait_ready(self) -> Server:
        try:
            eventually(lambda: not self.running() or self._answers(self.ready), "an answer", START_SECONDS)
        except LabError as error:
            raise self.failure(str(error)) from None
        if not self.running():
            raise self.failure("it exited")
        return self

    def failure(self, cause: str) -> LabError:
        tail = "\n".join(self.log.read_text(errors="replace").splitlines()[-30:])
        return LabError(f"{self.name} did not start: {cause}. Its log ends:\n{tail}")

    def running(self) -> bool:
        with self._pid.open() as pid:
            try:
                fcntl.flock(pid, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False

    @property
    def pid(self) -> int:
        return int(self._pid.read_text())

    def send(self, number: int) -> None:
        if not self.running():
            raise LabError(f"{self.name} is not running")
        os.kill(self.pid, number)

    def stop(self) -> None:
        if self.running():
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
            eventually(lambda: not self.running(), f"{self.name} to exit")
        for process in _started:
            if process.pid == self.pid:
                process.wait()

    def remove(self) -> None:
        self.stop()
        self._pid.unlink()

    def _answers(self, ready: str | int | None) -> bool:
        try:
            if isinstance(ready, int):
                socket.create_connection(("127.0.0.1", ready), timeout=2).close()
                return True
            return ready is None or requests.get(ready, timeout=5, verify=str(self.folder / "ca.crt")).ok
        except OSError:
            return False


_started: list[subprocess.Popen[bytes]] = []


def servers(folder: str | Path) -> list[Server]:
    return [Server(folder, path.stem) for path in sorted(Path(folder).glob("run/*.pid"))]


def new_folder() -> Path:
    folder = Path(tempfile.mkdtemp(prefix="lab-"))
    (folder / _MARK).touch()
    return folder


def tear_down(folder: str | Path) -> None:
    if Path(folder).exists() and not Path(folder, _MARK).exists():
        raise LabError(f"{folder} is not a lab's folder, so it is left as it is")
    for server in servers(folder):
        server.stop()
    # The repo server takes all permissions off its idle checkouts, which stops everyone but root.
    subprocess.run(["chmod", "-R", "u+rwX", folder], stderr=subprocess.DEVNULL, check=False)
    shutil.rmtree(folder, ignore_errors=True)


def start_reaper(folder: Path) -> subprocess.Popen[bytes]:
    """Start a process that tears the lab down when its input closes, so even when we are killed."""
    return subprocess.Popen([sys.executable, __file__, str(folder)], stdin=subprocess.PIPE, start_new_session=True)


if __name__ == "__main__":
    sys.stdin.read()
    tear_down(sys.argv[1])
