"""etcd, the API server, the controller manager and the stand-ins for the kubelet and Flux."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING

from . import kubelet

if TYPE_CHECKING:
    from .lab import Lab

# Without the node controllers nothing evicts pods from a node that has no kubelet.
CONTROLLERS = (
    "deployment,replicaset,statefulset,job,disruption,garbagecollector,namespace,pvc-protection,serviceaccount"
)
# Each has all rights. An admission policy tells them apart by name.
USERS = {
    "kube-controller-manager": "system:kube-controller-manager",
    **{
        name: f"system:serviceaccount:argocd:{name}"
        for name in (
            "argocd-server",
            "argocd-repo-server",
            "argocd-application-controller",
            "argocd-applicationset-controller",
        )
    },
}


def start(lab: Lab) -> None:
    ports = lab.ports
    etcd, peer = (f"http://127.0.0.1:{ports[name]}" for name in ("etcd", "etcd-peer"))
    lab.launch(
        "etcd",
        f"etcd --data-dir etcd --unsafe-no-fsync --listen-client-urls {etcd} --advertise-client-urls {etcd}"
        f" --listen-peer-urls {peer} --initial-advertise-peer-urls {peer} --initial-cluster default={peer}",
        ready=f"{etcd}/health",
    ).wait_ready()

    _write_accounts(lab)
    lab.launch(
        "kube-apiserver",
        f"kube-apiserver --etcd-servers {etcd} --secure-port {ports['kubernetes']} --bind-address 127.0.0.1"
        " --advertise-address 127.0.0.1 --endpoint-reconciler-type none --authorization-mode RBAC"
        " --token-auth-file tokens.csv --tls-cert-file tls.crt --tls-private-key-file tls.key"
        " --service-account-key-file tls.key --service-account-signing-key-file tls.key"
        " --service-account-issuer https://lab.example --service-cluster-ip-range 10.96.0.0/16"
        " --disable-admission-plugins ServiceAccount --enable-priority-and-fairness=false",
        ready=f"{lab.kubernetes_url}/readyz",
    ).wait_ready()
    address = {"type": "InternalIP", "address": "127.0.0.1"}
    endpoints = {"kubeletEndpoint": {"Port": ports["kubelet"]}}
    lab.kube.create("Node", kubelet.NODE, status={"addresses": [address], "daemonEndpoints": endpoints})
    lab.kube.create("Namespace", "flux-system")
    for stand_in in ("kubelet", "flux_status"):
        lab.launch_python(stand_in, stand_in, [lab.kubernetes_url, "tokens.csv", lab.ca])


def start_controllers(lab: Lab) -> None:
    """Start these after the CRDs exist: the garbage collector looks for new kinds only every 30 s."""
    lab.launch(
        "kube-controller-manager",
        f"kube-controller-manager --kubeconfig kubeconfig-kube-controller-manager --leader-elect=false --secure-port 0"
        f" --controllers {CONTROLLERS} --kube-api-qps 200 --kube-api-burst 400",
    )


def _write_accounts(lab: Lab) -> None:
    token = lab.secrets["kubernetes_token"]
    lines = [f"{token},admin,admin,system:masters\n"]
    (lab.folder / "kubeconfig").write_text(json.dumps(lab.kubeconfig()))
    for program, user in USERS.items():
        lines.append(f"{token}-{program},{user},{program},system:masters\n")
        (lab.folder / f"kubeconfig-{program}").write_text(json.dumps(lab.kubeconfig(token=f"{token}-{program}")))
    (lab.folder / "tokens.csv").write_text("".join(lines))
