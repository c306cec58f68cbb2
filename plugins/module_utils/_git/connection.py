"""The options with which git reaches a remote. They go into its environment, never into its command line.

The user's own settings stay in force, unless they would weaken a check or meet the task's credentials.
"""

from __future__ import annotations

import base64
import dataclasses
import os
import re
import shlex
from pathlib import Path
from urllib.parse import urlsplit

from .._base import scratch
from .._base.errors import InputError
from .._base.task import Json, Task
from . import urls

GIT: dict[str, Json] = {
    "git_username": {"type": "str"},
    "git_password": {"type": "str", "no_log": True},
    "git_ssh_key": {"type": "str", "no_log": True},
    "git_known_hosts": {"type": "str"},
    "git_ca_cert": {"type": "str"},
}
# A fetch that leaves files out needs a remote with a name.
REMOTE = "gitops-lifecycle"
# Others could turn verification off, trace the password, or point git at the caller's own repository.
_INHERITED = re.compile(r"(?!GIT_)|GIT_(EXEC_PATH$|CONFIG_|SSL_(CAINFO|CAPATH|CERT|KEY)$)")
_SSH = ("StrictHostKeyChecking=yes", "BatchMode=yes", "ConnectTimeout=10", "ServerAliveInterval=15")
# Git's settings in their order, as names in lower case with their values.
Settings = list[tuple[str, str]]


def inherited() -> dict[str, str]:
    found = {name: value for name, value in os.environ.items() if _INHERITED.match(name)}
    return {
        **found,
        "LC_ALL": "C",
        "GIT_TERMINAL_PROMPT": "0",
        "GIT_ASKPASS": "",
        "GIT_ALLOW_PROTOCOL": "https:http:ssh",
    }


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

    def environment(self, task: Task, url: str, theirs: Settings) -> dict[str, str]:
        """Give what is added to the inherited one."""
        found, address = dict[str, str](), urls.without_user(url) if self.git_password else url
        config = [("gc.auto", "0"), ("maintenance.auto", "false"), (f"remote.{REMOTE}.url", address)]
        config += [("http.lowSpeedLimit", "1"), ("http.lowSpeedTime", "60"), ("core.ignoreCase", "false")]
        # Also for an address that the user's insteadOf turns into one for HTTPS.
        config += [("http.sslVerify", "true"), ("http.followRedirects", "false")]
        # The user's insteadOf may turn any address into one for SSH.
        found.update(GIT_SSH_COMMAND=self._ssh_command(task, url, dict(theirs)), GIT_SSH_VARIANT="ssh")
        if url.startswith("http"):
            # The most exact URL wins over the user's own settings.
            config += [(f"http.{address}.sslVerify", "true"), (f"http.{address}.followRedirects", "false")]
            config += self._login(task, url, theirs) if self.git_password else []
            found.update({"GIT_SSL_CAINFO": _file(task, "git_ca_cert", self.git_ca_cert)} if self.git_ca_cert else {})
        first = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
        for index, (key, value) in enumerate(config, first):
            found.update({f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value})
        return {**found, "GIT_CONFIG_COUNT": str(first + len(config))}

    def _login(self, task: Task, url: str, theirs: Settings) -> Settings:
        """A blank value empties a list. If the password were wrong, git would have a helper erase the user's own."""
        user, address = self.git_username or urlsplit(url).username or "git", urls.without_user(url)
        pair = base64.b64encode(f"{user}:{self.git_password}".encode()).decode()
        task.secrets |= {pair, self.git_password}
        others = [
            value
            for name, value in theirs
            if (scope := re.fullmatch(r"http\.(?:(.*?)/?\.)?extraheader", name))
            and (not scope[1] or f"{address}/".startswith(f"{scope[1]}/"))
            and not value.lower().startswith("authorization:")
        ]
        headers = ["", *others, f"Authorization: Basic {pair}"]
        return [("credential.helper", ""), *((f"http.{address}.extraHeader", each) for each in headers)]

    def _ssh_command(self, task: Task, url: str, theirs: dict[str, str]) -> str:
        options = list(_SSH)
        if self.git_ssh_key and not url.startswith("http"):
            options += ["IdentitiesOnly=yes", f'IdentityFile="{_file(task, "git_ssh_key", self.git_ssh_key)}"']
        if self.git_known_hosts and not url.startswith("http"):
            options.append(f'UserKnownHostsFile="{_file(task, "git_known_hosts", self.git_known_hosts)}"')
        program = shlex.quote(os.environ.get("GIT_SSH") or "ssh")
        command = os.environ.get("GIT_SSH_COMMAND") or theirs.get("core.sshcommand") or program
        # For ssh, the first value of an option counts.
        place = ssh.end() if (ssh := re.search(r"(^|[\s/])ssh['\"]?(?=\s)", command)) else len(command)
        return f"{command[:place]} {shlex.join(f'-o{each}' for each in options)}{command[place:]}"


def _file(task: Task, name: str, given: str) -> str:
    if os.path.isfile(path := os.path.expanduser(given)):
        return os.path.abspath(path)
    if " " not in given:
        raise InputError(f"{name} ({name.upper()}) is neither the path of a file nor the text of one")
    if name == "git_ssh_key" and not scratch.MEMORY:
        what = "git_ssh_key is the text of a key, and this system has no /dev/shm to keep that off its disk"
        raise InputError(what, advice="Give the path of the key, or leave it to your ssh-agent.")
    (written := Path(task.cleanup.enter_context(scratch.folder(scratch.MEMORY)), name)).touch(0o600)
    written.write_text("".join(f"{line.strip()}\n" for line in given.splitlines()))
    return str(written)
