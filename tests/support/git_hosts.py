"""Repositories that are reached by the git protocol alone: on the lab's Gitea, or bare behind a real sshd."""

import getpass
import os
import shlex
import shutil
import subprocess

from lab.processes import reserved_port

NOBODY = 65534


class GitHost:
    """A repository with the branch main. Tests read and write it through its folder, not as the collection does."""

    def __init__(self, lab, url, folder, login):
        self.lab, self.url, self.folder, self.login = lab, url, folder, login

    def git(self, *words, text=None):
        done = subprocess.run(
            ["git", "-C", self.folder, *words], input=text, text=True, capture_output=True, check=False
        )
        return done.stdout if done.returncode == 0 else None

    def read(self, path, revision="main"):
        return self.git("show", f"{revision}:{path}")

    def files(self, revision="main"):
        return set(self.git("ls-tree", "-r", "--name-only", revision).splitlines())

    def subjects(self, revision="main"):
        return self.git("log", "--format=%s", revision).splitlines()

    def commit(self, files, branch="main"):
        parent = self.git("rev-parse", "--verify", "--quiet", branch)
        assert self.git("fast-import", "--quiet", text=commit_text(files, branch, parent)) is not None


def commit_text(files, branch="main", parent=None):
    changes = "".join(
        f"D {path}\n" if text is None else f"M 644 inline {path}\ndata {len(text.encode())}\n{text}\n"
        for path, text in files.items()
    )
    start = f"from {parent.strip()}\n" if parent else ""
    return f"commit refs/heads/{branch}\ncommitter lab <lab@lab.example> 1 +0000\ndata 7\nBy hand\n{start}{changes}"


class OnGitea(GitHost):
    def __init__(self, lab, name, files, org=None):
        self.full_name = f"{org or lab.org}/{name}"
        lab.gitea.create_repo(self.full_name, files)
        folder = lab.folder / "gitea/data/gitea-repositories" / f"{self.full_name}.git"
        login = {"GIT_USERNAME": lab.gitea_user, "GIT_PASSWORD": lab.secrets["gitea_token"]}
        super().__init__(lab, f"{lab.gitea_url}/{self.full_name}.git", folder, login)


class BehindSsh(GitHost):
    """Its sshd accepts no variables, so git falls back on its older protocol."""

    def __init__(self, lab, name, files):
        home, port, is_root = lab.folder / name, reserved_port(), os.geteuid() == 0
        (folder := home / "values.git").mkdir(parents=True)
        for key in ("host", "user"):
            lab.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", home / key])
        (home / "known_hosts").write_text(f"[127.0.0.1]:{port} {(home / 'host.pub').read_text()}")
        login = {"GIT_SSH_KEY": str(home / "user"), "GIT_KNOWN_HOSTS": str(home / "known_hosts")}
        url = f"ssh://{'git' if is_root else getpass.getuser()}@127.0.0.1:{port}{folder}"
        super().__init__(lab, url, folder, login)
        self.git("init", "--quiet", "--bare", "--initial-branch=main")
        self.commit(files)

        path = os.pathsep.join([*lab.programs, os.defpath])
        settings = {"ListenAddress": f"127.0.0.1:{port}", "HostKey": home / "host", "PidFile": "none"}
        settings.update(AuthorizedKeysFile=home / "user.pub", StrictModes="no", SetEnv=f"PATH={path}")
        # Tests fail to log in on purpose.
        settings.update(PerSourcePenalties="no", PasswordAuthentication="no", KbdInteractiveAuthentication="no")
        (home / "sshd_config").write_text("".join(f"{key} {value}\n" for key, value in settings.items()))
        command = [shutil.which("sshd", path=path), "-D", "-e", "-f", str(home / "sshd_config")]
        command = _as_ordinary_user(command, home) if is_root else command
        # sshd closes the file by whose lock the lab knows that it runs, so a shell holds that.
        self._server = lab.launch(f"sshd-{name}", ["sh", "-c", '"$@"; exit', "sh", *command], ready=port)
        self._server.wait_ready()

    def close(self):
        self._server.remove()


def _as_ordinary_user(command, home):
    """As root, sshd wants an account and a folder of its own on the machine. This way it needs neither."""
    (home / "passwd").write_text(f"git:*:{NOBODY}:{NOBODY}::{home}:/bin/sh\n")
    inner = shlex.join(["unshare", f"--map-user={NOBODY}", f"--map-group={NOBODY}", *command])
    return [
        "unshare",
        "--map-root-user",
        "--mount",
        "sh",
        "-c",
        f"mount --bind {home}/passwd /etc/passwd && exec {inner}",
    ]
