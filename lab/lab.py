"""One running lab: its addresses, credentials and clients."""

from __future__ import annotations

import contextlib
import functools
import json
import os
import secrets
import shlex
import signal
import sqlite3
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import certificates, crds, packages, processes, start_argocd, start_gitea, start_kubernetes
from .api import Api, Gitea, Json, Kubernetes

PORTS = (
    *("etcd", "etcd-peer", "kubernetes", "kubelet", "gitea", "redis", "argocd", "closed", "repo-server"),
    *("repo-metrics", "server-metrics", "controller-metrics", "set-metrics", "set-probe", "set-webhook"),
)
CLUSTER_PREFIX = "cluster-"
PASSWORDS = ("kubernetes_token", "gitea_password", "argocd_password", "redis_password")


class Lab:
    org = "tower"
    gitea_user = "operator"

    def __init__(
        self,
        folder: str | Path,
        programs: list[str],
        ports: dict[str, int],
        secrets: dict[str, str],
        argocd_version: str,
    ) -> None:
        self.folder, self.programs, self.ports, self.secrets = Path(folder), programs, ports, secrets
        self.argocd_version = argocd_version
        self.ca = str(self.folder / "ca.crt")
        self.kubernetes_url = f"https://127.0.0.1:{ports['kubernetes']}"
        self.argocd_url = f"https://127.0.0.1:{ports['argocd']}"
        self.gitea_url = f"http://127.0.0.1:{ports['gitea']}"
        self.chart_repo = f"{self.gitea_url}/{self.org}/instance-chart.git"

    @classmethod
    def attach(cls, folder: str | Path) -> Lab:
        """Use a lab that another process has started."""
        return cls(folder, **json.loads((Path(folder) / "lab.json").read_text()))

    @classmethod
    def find(cls, folder: Path) -> Lab | None:
        """Give None unless all of its servers run. A killed cluster is not one of those."""
        own = [each for each in processes.servers(folder) if not each.name.startswith(CLUSTER_PREFIX)]
        return cls.attach(folder) if own and all(each.running() for each in own) else None

    def save(self) -> None:
        state = {name: getattr(self, name) for name in ("programs", "ports", "secrets", "argocd_version")}
        (self.folder / "lab.json").write_text(json.dumps(state))
        (self.folder / "lab.env").write_text(exports(self.environment()))

    @functools.cached_property
    def kube(self) -> Kubernetes:
        return Kubernetes(self.kubernetes_url, self.secrets["kubernetes_token"], self.ca)

    @functools.cached_property
    def argocd(self) -> Api:
        return Api(f"{self.argocd_url}/api/v1", self.secrets["argocd_token"], self.ca)

    @functools.cached_property
    def gitea(self) -> Gitea:
        return Gitea(f"{self.gitea_url}/api/v1", self.secrets["gitea_token"], self.ca)

    @property
    def second_org(self) -> str:
        """Its ledger is in Kubernetes. Argo CD's credential for the first is a prefix of it."""
        return f"{self.org}-k"

    def kubeconfig(self, server: str | None = None, token: str | None = None) -> Json:
        cluster = {"server": server or self.kubernetes_url, "certificate-authority": self.ca}
        return {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "lab",
            "clusters": [{"name": "lab", "cluster": cluster}],
            "users": [{"name": "lab", "user": {"token": token or self.secrets["kubernetes_token"]}}],
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab", "namespace": "argocd"}}],
        }

    def environment(self) -> dict[str, str]:
        """What a playbook needs to reach this lab."""
        return {
            "ARGOCD_SERVER": self.argocd_url,
            "ARGOCD_AUTH_TOKEN": self.secrets["argocd_token"],
            "ARGOCD_CA_CERT": self.ca,
            "GITEA_BASE_URL": self.gitea_url,
            "GITEA_TOKEN": self.secrets["gitea_token"],
            "GITEA_ORG": self.org,
            "KUBECONFIG": str(self.folder / "kubeconfig"),
            "LAB_CHART_REPO": self.chart_repo,
            "LAB_FOLDER": str(self.folder),
        }

    def server(self, name: str) -> processes.Server:
        return processes.Server(self.folder, name)

    @contextlib.contextmanager
    def stopped(self, name: str) -> Iterator[None]:
        """Keep one server down for the length of a block."""
        self.server(name).stop()
        try:
            yield
        finally:
            self.server(name).start().wait_ready()

    @contextlib.contextmanager
    def restarted_with(self, name: str, **variables: str) -> Iterator[None]:
        """Run one server with more variables in its environment for the length of a block."""
        self.server(name).stop()
        try:
            self.server(name).start(variables).wait_ready()
            yield
        finally:
            self.server(name).stop()
            self.server(name).start().wait_ready()

    @contextlib.contextmanager
    def frozen(self, name: str) -> Iterator[None]:
        """Pause one server for the length of a block. Its connections stay open, and get no answer."""
        self.server(name).send(signal.SIGSTOP)
        try:
            yield
        finally:
            self.server(name).send(signal.SIGCONT)

    def forget_branch(self, repo_name: str, branch: str) -> None:
        """Leave a branch in git that Gitea's database lacks, as a client can that leaves during a first write."""
        repo = self.gitea.repo(repo_name)
        with contextlib.closing(sqlite3.connect(self.folder / "gitea/data/gitea.db", timeout=60)) as database, database:
            gone = database.execute("DELETE FROM branch WHERE repo_id = ? AND name = ?", [repo["id"], branch])
            if not gone.rowcount:
                raise processes.LabError(f"{repo_name} has no branch {branch}")

    def smuggle_branch(self, origin: str, repo_name: str, branch: str) -> None:
        """Likewise, for an empty repository. A push would not do: Gitea's queue mends that, however late it comes."""
        source, target = (
            str(self.folder / f"gitea/data/gitea-repositories/{each}.git") for each in (origin, repo_name)
        )
        self.run(["git", "-C", target, "fetch", source, f"{branch}:{branch}"])

    def expire_cache(self, application: str) -> None:
        """Drop what Argo CD's Redis holds of an Application, as time would."""
        self._redis("DEL", *self._redis("KEYS", f"app|*|{application}|*").split())

    def expire_renderings(self, application: str) -> None:
        """Drop its cached manifests, which would hide that a chart makes something at random."""
        self._redis("DEL", "none", *self._redis("KEYS", f"mfst|*{application}|*").split())

    def expire_refs(self, repository: str) -> None:
        """Drop its cached branches, which would hide that it cannot be read."""
        self._redis("DEL", "none", *self._redis("KEYS", f"git-refs|*{repository}*").split())

    def flush_cache(self) -> None:
        """Empty Argo CD's Redis, as its restart would."""
        self._redis("FLUSHALL")

    def _redis(self, *words: str) -> str:
        login = ["-p", str(self.ports["redis"]), "--no-auth-warning", "-a", self.secrets["redis_password"]]
        return self.run(["redis-cli", *login, *words])

    def launch(
        self, name: str, command: Sequence[object], env: Mapping[str, str] | None = None, ready: str | int | None = None
    ) -> processes.Server:
        words = command.split() if isinstance(command, str) else command
        return self.server(name).define(words, {**self._server_environment(), **(env or {})}, ready).start()

    def launch_python(
        self, name: str, module: str, arguments: Sequence[object], ready: str | int | None = None
    ) -> processes.Server:
        """Run a file of this package. It gets our search path, since its HOME has none of the user's packages."""
        path = os.pathsep.join([str(Path(__file__).resolve().parents[1]), *filter(None, sys.path)])
        return self.launch(name, [sys.executable, "-m", f"lab.{module}", *arguments], {"PYTHONPATH": path}, ready)

    def run(self, command: Sequence[str | Path]) -> str:
        done = subprocess.run(
            command, env=self._server_environment(), cwd=self.folder, capture_output=True, text=True, check=False
        )
        if done.returncode:
            raise processes.LabError(f"{command[0]} failed:\n{done.stdout}{done.stderr}")
        return done.stdout

    def _server_environment(self) -> dict[str, str]:
        # Nothing else is passed on: the user's proxies and git settings must not reach the servers.
        path = os.pathsep.join([*self.programs, os.defpath])
        return {"PATH": path, "HOME": str(self.folder), "TMPDIR": str(self.folder / "tmp"), "GOGC": "600"}


def exports(variables: Mapping[str, str]) -> str:
    return "".join(f"export {name}={shlex.quote(value)}\n" for name, value in variables.items())


@contextlib.contextmanager
def running(keep: bool = False, argocd_version: str | None = None, upstream_crds: str | None = None) -> Iterator[Lab]:
    """Start a lab. Unless it starts well and is to be kept, no process or file of it remains afterwards."""
    version = argocd_version or os.environ.get("LAB_ARGOCD_VERSION") or packages.ARGOCD_VERSION
    programs = [str(path) for path in packages.install(version)]
    folder = processes.new_folder()
    reaper = processes.start_reaper(folder)
    kept = False
    try:
        passwords = {name: secrets.token_hex(16) for name in PASSWORDS}
        lab = Lab(folder, programs, {name: processes.reserved_port() for name in PORTS}, passwords, version)
        _start(lab, upstream_crds or os.environ.get("LAB_CRDS"))
        yield lab
        kept = keep
    finally:
        if not kept:
            processes.tear_down(folder)
        reaper.kill()
        reaper.communicate()


@contextlib.contextmanager
def shared() -> Iterator[Lab]:
    """Use the lab that LAB_FOLDER names, else start one."""
    if os.environ.get("LAB_FOLDER"):
        yield Lab.attach(os.environ["LAB_FOLDER"])
    else:
        with running() as lab:
            yield lab


def _start(lab: Lab, upstream_crds: str | None) -> None:
    (lab.folder / "tmp").mkdir()
    certificates.write(lab.folder)
    with ThreadPoolExecutor() as pool:
        gitea = pool.submit(start_gitea.start, lab)
        start_kubernetes.start(lab)
        crds.install(lab, upstream_crds)
        start_kubernetes.start_controllers(lab)
        start_argocd.start(lab)
        gitea.result()
    for namespace in ("tenants", "gitops-lifecycle"):
        lab.kube.create("Namespace", namespace)
    credential = {"url": f"{lab.gitea_url}/{lab.org}", "username": lab.gitea_user}
    lab.argocd.call("POST", "/repocreds", {**credential, "password": lab.secrets["gitea_token"]})
    for server in processes.servers(lab.folder):
        server.wait_ready()
    lab.save()
