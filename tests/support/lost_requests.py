"""Wakes Argo CD's controller when it has lost a request, as its resync would up to three minutes later.

After each of its writes, the controller puts the reply into its cache, which may hold a newer state by then. A refresh,
sync or delete from that instant stays unseen until the Application is written again. Asking again writes nothing.
"""

import contextlib
import threading
import time

from lab.api import Kubernetes
from lab.processes import LabError

QUIET_SECONDS = 8


def is_asked(app):
    metadata, status = app["metadata"], app.get("status", {})
    is_unstarted = "operation" in app and status.get("operationState", {}).get("phase") != "Running"
    # Only once for a delete: to wake a stuck cascade is the collection's job.
    is_deleted = metadata.get("deletionTimestamp", "") > status.get("observedAt", "")
    return is_unstarted or is_deleted or "argocd.argoproj.io/refresh" in metadata.get("annotations", {})


def wake(kube, app):
    """Write a field that Argo CD no longer uses, unless the Application has changed since."""
    metadata = app["metadata"]
    status = {"observedAt": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())}
    patch = {"metadata": {"resourceVersion": metadata["resourceVersion"]}, "status": status}
    # A test may have installed the guard, which refuses some writes.
    kube.patch("Application", metadata["name"], metadata["namespace"], patch, allow=[403, 404, 409, 422])


@contextlib.contextmanager
def recovered(lab):
    kube, ended = Kubernetes(lab.kubernetes_url, lab.secrets["kubernetes_token"], lab.ca), threading.Event()

    def follow():
        asked = []
        while not ended.wait(QUIET_SECONDS):
            # Tests stop the API server.
            with contextlib.suppress(OSError, LabError):
                for app in asked:
                    wake(kube, app)
                asked = [*filter(is_asked, kube.list("Application"))]

    threading.Thread(target=follow, daemon=True).start()
    try:
        yield
    finally:
        ended.set()
