"""A second cluster for Argo CD: the lab's own API server, under another address and another account."""

from __future__ import annotations

import base64
import json
from pathlib import Path

from .lab import Lab
from .processes import eventually
from .start_argocd import NAMESPACE


class Cluster:
    """`port` is that of a relay to the API server. The cluster dies when the relay does."""

    def __init__(self, lab: Lab, name: str, port: int) -> None:
        self.name, self.url, self._lab = name, f"https://127.0.0.1:{port}", lab

    def create_account(self) -> None:
        self._lab.kube.create("ServiceAccount", self.name, "default")
        self.bind(self.name, "cluster-admin")

    def bind(self, binding: str, role_name: str) -> None:
        subject = {"kind": "ServiceAccount", "name": self.name, "namespace": "default"}
        role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role_name}
        self._lab.kube.create("ClusterRoleBinding", binding, subjects=[subject], roleRef=role)

    def new_token(self) -> str:
        path = self._lab.kube.path("ServiceAccount", self.name, "default")
        reply = self._lab.kube.call("POST", f"{path}/token", {"spec": {"expirationSeconds": 36000}})
        return str(reply["status"]["token"])

    def register(self) -> None:
        tls = {"caData": base64.b64encode(Path(self._lab.ca).read_bytes()).decode()}
        data = {
            "name": self.name,
            "server": self.url,
            "config": json.dumps({"bearerToken": self.new_token(), "tlsClientConfig": tls}),
        }
        labels = {"argocd.argoproj.io/secret-type": "cluster", "lab.example/cluster": self.name}
        self._lab.kube.create("Secret", self.name, NAMESPACE, {"labels": labels}, stringData=data)
        eventually(self.is_registered, "Argo CD to list the cluster")

    def unregister(self) -> None:
        self._lab.kube.delete("Secret", self.name, NAMESPACE)
        eventually(lambda: not self.is_registered(), "Argo CD to drop the cluster")

    def is_registered(self) -> bool:
        return any(each["server"] == self.url for each in self._lab.argocd.call("GET", "/clusters")["items"])

    def revoke(self) -> None:
        self._lab.kube.delete("ClusterRoleBinding", self.name)

    def delete_account(self) -> None:
        self.revoke()
        self._lab.kube.delete("ServiceAccount", self.name, "default")
