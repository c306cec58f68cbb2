"""A customer's cluster whose relay runs in the test's process, so that it can also stall."""

from lab.cluster import Cluster
from lab.processes import eventually
from lab.start_argocd import NAMESPACE
from lab.tcp_relay import TcpRelay


class CustomerCluster(TcpRelay, Cluster):
    def __init__(self, lab, name):
        TcpRelay.__init__(self, lab.ports["kubernetes"])
        Cluster.__init__(self, lab, name, self.port)
        self.create_account()
        self.token = self.new_token()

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
        self.bind(f"{self.name}-restricted", self.name)
        self.revoke()
