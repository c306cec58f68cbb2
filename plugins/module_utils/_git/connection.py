"""The options with which git reaches a remote. They go into its environment, never into its command line."""

from __future__ import annotations

import base64
import dataclasses
import os
import shlex
from pathlib import Path

from .._base.errors import InputError
from .._base.task import Json, Task

GIT: dict[str, Json] = {
    "git_username": {"type": "str"},
    "git_password": {"type": "str", "no_log": True},
    "git_ssh_key": {"type": "str", "no_log": True},
    "git_known_hosts": {"type": "str"},
    "git_ca_cert": {"type": "str"},
}
# Others could turn verification off, trace the password, or point git at the caller's own repository.
_INHERITED = ("GIT_EXEC_PATH", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM", "GIT_SSL_CAINFO")
_SSH = ("StrictHostKeyChecking=yes", "BatchMode=yes", "ConnectTimeout=10", "ServerAliveInterval=15")


@dataclasses.dataclass(frozen=True)
class GitOptions:
    git_username: str = ""
    git_password: str = dataclasses.field(default="", repr=False)
    # Each of these is a file's path, or its text.
    git_ssh_key: str = dataclasses.field(default="", repr=False)
    git_known_hosts: str = ""
    git_ca_cert: str = ""

    @classmethod
    def of(cls, params: Json) -> GitOptions:
        return cls(**{name: (params.get(name) or os.environ.get(name.upper(), "")).strip() for name in GIT})

    def environment(self, task: Task, url: str, folder: Path) -> dict[str, str]:
        """`folder` is private, and takes the files that were given as text."""
        found = {name: value for name, value in os.environ.items() if not name.startswith("GIT_") or name in _INHERITED}
        found.update(LC_ALL="C", GIT_TERMINAL_PROMPT="0", GIT_ASKPASS="", GIT_ALLOW_PROTOCOL="https:http:ssh")
        config = {"gc.auto": "0", "maintenance.auto": "false", "http.lowSpeedLimit": "1", "http.lowSpeedTime": "60"}
        if url.startswith("http"):
            # The most exact URL wins over the user's own settings.
            config.update({f"http.{url}.sslVerify": "true", f"http.{url}.followRedirects": "false"})
            if self.git_password:
                pair = base64.b64encode(f"{self.git_username or 'git'}:{self.git_password}".encode()).decode()
                task.secrets |= {pair, self.git_password}
                config[f"http.{url}.extraHeader"] = f"Authorization: Basic {pair}"
            if self.git_ca_cert:
                found["GIT_SSL_CAINFO"] = _file("git_ca_cert", self.git_ca_cert, folder)
        else:
            found.update(GIT_SSH_COMMAND=self._ssh_command(folder), GIT_SSH_VARIANT="ssh")
        for index, (key, value) in enumerate(config.items()):
            found.update({f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value})
        return {**found, "GIT_CONFIG_COUNT": str(len(config))}

    def _ssh_command(self, folder: Path) -> str:
        options = list(_SSH)
        if self.git_ssh_key:
            options += ["IdentitiesOnly=yes", f'IdentityFile="{_file("git_ssh_key", self.git_ssh_key, folder)}"']
        if self.git_known_hosts:
            options.append(f'UserKnownHostsFile="{_file("git_known_hosts", self.git_known_hosts, folder)}"')
        program, *theirs = shlex.split(os.environ.get("GIT_SSH_COMMAND", "")) or ["ssh"]
        # For ssh, the first value of an option counts.
        return shlex.join([program, *(f"-o{each}" for each in options), *theirs])


def _file(name: str, given: str, folder: Path) -> str:
    if os.path.isfile(path := os.path.expanduser(given)):
        return os.path.abspath(path)
    if " " not in given:
        raise InputError(f"{name} ({name.upper()}) is neither the path of a file nor the text of one")
    (written := folder / name).touch(0o600)
    written.write_text("".join(f"{line.strip()}\n" for line in given.splitlines()))
    return str(written)
