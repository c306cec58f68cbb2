"""A customer's cluster that can die: the lab's API server again, behind a TCP relay."""

import base64
import contextlib
import json
import socket
import threading
from pathlib import Path

from .processes import eventually, free_ports
from .start_argocd import NAMESPACE


class TcpRelay:
    def __init__(self, target_port):
        self.port = free_ports(["relay"])["relay"]
        self._target = ("127.0.0.1", target_port)
        self._sockets, self._listener = [], None
        self._stalling = False
        # One event for each connection that is being stalled.
        self.waiting = []
        self.revive()

    def admit_newcomers(self):
        self._stalling = False

    def revive(self):
        self.admit_newcomers()
        while self.waiting:
            self.waiting.pop().set()
        if not self._listener:
            self._listener = socket.create_server(("127.0.0.1", self.port))
            threading.Thread(target=self._accept, args=(self._listener,), daemon=True).start()

    def kill(self):
        """Refuse connections."""
        listener, self._listener = self._listener, None
        _close(*filter(None, [listener]))
        self.cut()

    def stall(self, *, cut=True):
        """Accept new connections, and say nothing on them until revived."""
        self._stalling = True
        if cut:
            self.cut()

    def cut(self):
        sockets, self._sockets = self._sockets, []
        _close(*sockets)

    def _accept(self, listener):
        with contextlib.suppress(OSError):
            while True:
                client = listener.accept()[0]
                self._sockets.append(client)
                threading.Thread(target=self._serve, args=(client,), daemon=True).start()

    def _serve(self, client):
        if self._stalling:
            self.waiting.append(admitted := threading.Event())
            admitted.wait()
        try:
            server = socket.create_connection(self._target)
        except OSError:
            return _close(client)
        self._sockets.append(server)
        threading.Thread(target=_pump, args=(server, client), daemon=True).start()
        return _pump(client, server)


class CustomerCluster(TcpRelay):
    """It has an account of its own, so that its credentials can be revoked."""

    def __init__(self, lab, name):
        super().__init__(lab.ports["kubernetes"])
        self.name, self.url, self._lab = name, f"https://127.0.0.1:{self.port}", lab
        lab.kube.create("ServiceAccount", name, "default")
        self._bind(name, "cluster-admin")
        self.token = self.new_token()

    def _bind(self, binding, role_name):
        subject = {"kind": "ServiceAccount", "name": self.name, "namespace": "default"}
        role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role_name}
        self._lab.kube.create("ClusterRoleBinding", binding, subjects=[subject], roleRef=role)

    def new_token(self):
        path = self._lab.kube.path("ServiceAccount", self.name, "default")
        return self._lab.kube.call("POST", f"{path}/token", {"spec": {"expirationSeconds": 36000}})["status"]["token"]

    def register(self):
        tls = {"caData": base64.b64encode(Path(self._lab.ca).read_bytes()).decode()}
        data = {
            "name": self.name,
            "server": self.url,
            "config": json.dumps({"bearerToken": self.token, "tlsClientConfig": tls}),
        }
        labels = {"argocd.argoproj.io/secret-type": "cluster", "lab.example/cluster": self.name}
        self._lab.kube.create("Secret", self.name, NAMESPACE, {"labels": labels}, stringData=data)
        eventually(self.is_registered, "Argo CD to list the cluster")
        return self

    def unregister(self):
        self._lab.kube.delete("Secret", self.name, NAMESPACE)
        eventually(lambda: not self.is_registered(), "Argo CD to drop the cluster")

    def is_registered(self):
        return any(each["server"] == self.url for each in self._lab.argocd.call("GET", "/clusters")["items"])

    def rename(self, name):
        """Change the name under which Argo CD lists it. The URL stays."""
        self._lab.kube.patch("Secret", self.name, NAMESPACE, {"stringData": {"name": name}})
        eventually(
            lambda: any(each["name"] == name for each in self._lab.argocd.call("GET", "/clusters")["items"]),
            "Argo CD to list the new name",
        )

    def restrict(self, rules):
        """Leave its account only these RBAC rules."""
        self._lab.kube.create("ClusterRole", self.name, rules=rules)
        self._bind(f"{self.name}-restricted", self.name)
        self.revoke()

    def revoke(self):
        self._lab.kube.delete("ClusterRoleBinding", self.name)


def _pump(source, sink):
    with contextlib.suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
    _close(source, sink)


def _close(*sockets):
    for each in sockets:
        with contextlib.suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
        each.close()
