"""A stand-in for the scheduler, the kubelet and a volume provisioner. No container runs.

Claims become Bound and pods Ready. Annotations on a pod change that:
  lab.example/unready    the pod never becomes Ready
  lab.example/completes  the pod succeeds, which ends its Job; without it a Job runs for ever
  lab.example/fails      the pod fails, and so does its Job once its backoffLimit is used up
  lab.example/dead-node  the pod is never confirmed gone, and so keeps its claims
  lab.example/log        the text is each container's log
"""

from __future__ import annotations

import contextlib
import http.server
import ssl
import sys
import threading
import time
from typing import Callable
from urllib.parse import parse_qs, urlsplit

from .api import Json, Kubernetes
from .processes import LabError

NODE = "lab-node"
UNREADY, COMPLETES, DEAD_NODE = "lab.example/unready", "lab.example/completes", "lab.example/dead-node"
FAILS, LOG = "lab.example/fails", "lab.example/log"
RACED = (404, 409, 422)


def tend_pod(kube: Kubernetes, pod: Json) -> None:
    metadata = pod["metadata"]
    name, namespace, annotations = metadata["name"], metadata["namespace"], metadata.get("annotations", {})
    path = kube.path("Pod", name, namespace)
    if "deletionTimestamp" in metadata:
        if DEAD_NODE not in annotations and metadata.get("deletionGracePeriodSeconds"):
            options = {"gracePeriodSeconds": 0, "preconditions": {"uid": metadata["uid"]}}
            kube.call("DELETE", path, options, allow=RACED)
    elif not pod["spec"].get("nodeName"):
        kube.call("POST", f"{path}/binding", {"metadata": {"name": name}, "target": {"name": NODE}}, allow=RACED)
    else:
        phase = "Succeeded" if COMPLETES in annotations else "Failed" if FAILS in annotations else "Running"
        ready = {"type": "Ready", "status": str(phase == "Running" and UNREADY not in annotations)}
        conditions = [{"type": c["type"], "status": c["status"]} for c in pod["status"].get("conditions", [])]
        if pod["status"]["phase"] != phase or ready not in conditions:
            status = {"phase": phase, "conditions": [ready]}
            kube.patch("Pod", f"{name}/status", namespace, {"status": status}, allow=RACED)


def tend_claim(kube: Kubernetes, claim: Json) -> None:
    metadata = claim["metadata"]
    if claim["status"].get("phase") == "Pending":
        kind, name, namespace = "PersistentVolumeClaim", metadata["name"], metadata["namespace"]
        kube.patch(kind, name, namespace, {"spec": {"volumeName": f"pvc-{metadata['uid']}"}}, allow=RACED)
        kube.patch(kind, f"{name}/status", namespace, {"status": {"phase": "Bound"}}, allow=RACED)


def follow(kube: Kubernetes, kind: str, tend: Callable[[Kubernetes, Json], object]) -> None:
    while True:
        # Tests stop the API server; a new watch starts with every object, so nothing is missed.
        with contextlib.suppress(OSError, LabError):
            for event, found in kube.watch(kind):
                if event != "DELETED":
                    tend(kube, found)
        time.sleep(0.5)


def serve_logs(kube: Kubernetes) -> None:
    """The API server fetches a log from the port that the Node names."""

    class Logs(http.server.BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            asked = urlsplit(self.path)
            namespace, name = asked.path.split("/")[2:4]
            lines = kube.get("Pod", name, namespace)["metadata"].get("annotations", {}).get(LOG, "").splitlines()
            query = parse_qs(asked.query)
            stamp = "2030-01-01T00:00:00Z " if query.get("timestamps") else ""
            self.send_response_only(200)
            self.end_headers()
            self.wfile.write(
                "".join(f"{stamp}{line}\n" for line in lines[-int(query.get("tailLines", [0])[0]) :]).encode()
            )

    port = kube.get("Node", NODE)["status"]["daemonEndpoints"]["kubeletEndpoint"]["Port"]
    server, context = http.server.HTTPServer(("127.0.0.1", port), Logs), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("tls.crt", "tls.key")
    server.socket = context.wrap_socket(server.socket, server_side=True)
    server.serve_forever()


def main(url: str, token_file: str, ca: str) -> None:
    with open(token_file) as tokens:
        token = tokens.read().split(",")[0]
    threading.Thread(target=follow, args=(Kubernetes(url, token, ca), "Pod", tend_pod), daemon=True).start()
    threading.Thread(target=serve_logs, args=(Kubernetes(url, token, ca),), daemon=True).start()
    follow(Kubernetes(url, token, ca), "PersistentVolumeClaim", tend_claim)


if __name__ == "__main__":
    main(*sys.argv[1:])
