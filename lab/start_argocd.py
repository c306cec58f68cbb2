"""Argo CD's four servers and Redis, and what they need in Kubernetes first."""

from __future__ import annotations

import secrets
from typing import TYPE_CHECKING

from .api import Api
from .processes import Server

if TYPE_CHECKING:
    from .lab import Lab

NAMESPACE = "argocd"
APP_NAMESPACES = "apps-*"
PART_OF = {"labels": {"app.kubernetes.io/part-of": "argocd"}}
# Accounts with no rights: tests grant them what they need through policies of their own.
SPARE_ACCOUNTS = ("scoped", "nobody", "least", "locked", "creator", "clusterless", "ci")
REPO_SERVERS_CLIENTS = ("SERVER", "APPLICATION_CONTROLLER", "APPLICATIONSET_CONTROLLER")


def start(lab: Lab) -> None:
    _configure(lab)
    ports = lab.ports
    redis = f"--redis 127.0.0.1:{ports['redis']}"
    repo_server = f"127.0.0.1:{ports['repo-server']}"
    (lab.folder / "redis.conf").write_text(
        f'bind 127.0.0.1\nport {ports["redis"]}\nsave ""\nrequirepass {lab.secrets["redis_password"]}\n'
    )
    lab.launch("redis", "redis-server redis.conf", ready=ports["redis"]).wait_ready()
    repo = _launch(
        lab,
        "argocd-repo-server",
        f"{redis} --address 127.0.0.1 --port {ports['repo-server']}"
        f" --metrics-address 127.0.0.1 --metrics-port {ports['repo-metrics']}",
        ports["repo-server"],
    )
    shared = f"{redis} --repo-server {repo_server} --application-namespaces {APP_NAMESPACES}"
    _launch(
        lab,
        "argocd-server",
        f"{shared} --address 127.0.0.1 --port {ports['argocd']} --staticassets empty"
        f" --metrics-address 127.0.0.1 --metrics-port {ports['server-metrics']}"
        f" --dex-server http://127.0.0.1:{ports['closed']}",
        f"{lab.argocd_url}/healthz",
    ).wait_ready()
    # The server has made the `default` project by now, which the controllers expect.
    metrics = ports["controller-metrics"]
    controller = _launch(lab, "argocd-application-controller", f"{shared} --metrics-port {metrics}", metrics)
    sets = _launch(
        lab,
        "argocd-applicationset-controller",
        f"--enable-progressive-syncs --argocd-repo-server {repo_server}"
        f" --metrics-addr 127.0.0.1:{ports['set-metrics']}"
        f" --probe-addr 127.0.0.1:{ports['set-probe']} --webhook-addr 127.0.0.1:{ports['set-webhook']}",
        ports["set-probe"],
    )
    login = {"username": "admin", "password": lab.secrets["argocd_password"]}
    lab.secrets["argocd_token"] = Api(f"{lab.argocd_url}/api/v1", "", lab.ca).call("POST", "/session", login)["token"]
    for server in (repo, controller, sets):
        server.wait_ready()


def _configure(lab: Lab) -> None:
    kube = lab.kube
    kube.create("Namespace", NAMESPACE)
    kube.create("ServiceAccount", "argocd-application-controller", NAMESPACE)
    hashed = lab.run(["argocd", "account", "bcrypt", "--password", lab.secrets["argocd_password"]]).strip()
    secret = {
        "admin.password": hashed,
        "admin.passwordMtime": "2020-01-01T00:00:00Z",
        "server.secretkey": secrets.token_hex(32),
        "tls.crt": (lab.folder / "tls.crt").read_text(),
        "tls.key": (lab.folder / "tls.key").read_text(),
        **{f"accounts.{name}.password": hashed for name in SPARE_ACCOUNTS},
    }
    kube.create("Secret", "argocd-secret", NAMESPACE, PART_OF, stringData=secret)
    accounts = {f"accounts.{name}": "login, apiKey" for name in SPARE_ACCOUNTS}
    kube.create("ConfigMap", "argocd-cm", NAMESPACE, PART_OF, data=accounts)
    for name in ("argocd-gpg-keys-cm", "argocd-rbac-cm", "argocd-ssh-known-hosts-cm", "argocd-tls-certs-cm"):
        kube.create("ConfigMap", name, NAMESPACE, PART_OF)


def _launch(lab: Lab, name: str, flags: str, ready: str | int | None) -> Server:
    empty = lab.folder / "empty"
    empty.mkdir(exist_ok=True)
    env = {
        "ARGOCD_BINARY_NAME": name,
        "ARGOCD_FAKE_IN_CLUSTER": "true",
        "ARGOCD_GPG_ENABLED": "false",
        "ARGOCD_TLS_DATA_PATH": str(empty),
        "ARGOCD_SSH_DATA_PATH": str(empty),
        "ARGOCD_PLUGINSOCKFILEPATH": str(empty),
        "ARGOCD_ASK_PASS_SOCK": str(lab.folder / "askpass.sock"),
        "HOSTNAME": f"{name}-0",
        "KUBECONFIG": str(lab.folder / f"kubeconfig-{name}"),
        "REDIS_PASSWORD": lab.secrets["redis_password"],
        # Events, compression and TLS among its own servers only cost time here.
        "ARGOCD_ENABLE_K8S_EVENT": "none",
        "REDIS_COMPRESSION": "none",
        "ARGOCD_REPO_SERVER_DISABLE_TLS": "true",
        **{f"ARGOCD_{client}_REPO_SERVER_PLAINTEXT": "true" for client in REPO_SERVERS_CLIENTS},
    }
    return lab.launch(name, f"argocd {flags} --loglevel warn", env=env, ready=ready)
