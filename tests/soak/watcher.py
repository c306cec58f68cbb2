"""Follows Kubernetes during the soak, and writes down each object's life.

Pods and ReplicaSets are left out: Kubernetes' own controllers remove them, and their owners are watched.
"""

import contextlib
import math
import re
import threading
import time

from .history import CLAIM, Life

KINDS = ("Application", "Namespace", CLAIM, "ConfigMap", "Secret", "Deployment", "StatefulSet", "Service")
STAND_INS = {f"gitops.lifecycle/{name}" for name in ("probe", "witness", "preview")}
INSTANCE_LABEL = "app.kubernetes.io/instance"
PROTECTED = "gitops.lifecycle/protected"
SYNC_OPTIONS = "argocd.argoproj.io/sync-options"


class Watcher:
    def __init__(self, lab, prefix, tracking):
        self._lab, self._prefix, self._tracking = lab, prefix, tracking
        self._lives, self._passwords, self._closed = {}, {}, False
        for kind in KINDS:
            threading.Thread(target=self._follow, args=(kind,), daemon=True).start()

    @property
    def lives(self):
        return list(self._lives.values())

    def uids(self, code):
        return [life.uid for life in self.lives if life.name == code and life.real]

    def living(self, kind, name):
        return next((life for life in self.lives if life.source == (kind, name) and life.doomed == math.inf), None)

    def close(self):
        self._closed = True

    def _follow(self, kind):
        since = "0"
        while not self._closed:
            # The stream is cut when the lab stops. Any other cut loses nothing, since the next watch resumes.
            with contextlib.suppress(OSError):
                for event, found in self._lab.kube.watch(kind, resourceVersion=since):
                    if self._closed:
                        return
                    since = found["metadata"]["resourceVersion"]
                    if self._prefix in found["metadata"]["name"]:
                        self._note(kind, event, found)
            time.sleep(0.1)

    def _owner(self, metadata):
        """A StatefulSet's claim has no tracking annotation, but the label from the selector."""
        mark = (metadata.get("annotations") or {}).get("argocd.argoproj.io/tracking-id", "").partition(":")[0]
        label = (metadata.get("labels") or {}).get(INSTANCE_LABEL)
        return label if self._tracking == "label" else mark or label

    def _note(self, kind, event, found):
        metadata, now = found["metadata"], time.time()
        uid, name, revision = metadata["uid"], metadata["name"], int(metadata["resourceVersion"])
        marks, owner = metadata.get("annotations") or {}, self._owner(metadata)
        life = self._lives.setdefault(uid, Life(kind, name, uid, owner, now, revision, metadata.get("namespace", "")))
        if kind == "Application" and not life.real and not marks.keys() & STAND_INS:
            life.real, life.born, life.born_revision = True, now, revision
        if kind == CLAIM and (made := re.fullmatch(r"data-(.+)-0", name)):
            life.maker = made[1]
        if owner and owner != (life.takeovers[-1][1] if life.takeovers else life.owner):
            life.takeovers.append((now, owner))
        password = found.get("data", {}).get("password")
        if password != self._passwords.get(uid, password):
            life.overwritten = now
        self._passwords[uid] = password
        life.marked |= "gitops.lifecycle/kept" in marks
        if life.doomed == math.inf:
            life.guarded = "Delete=false" in marks.get(SYNC_OPTIONS, "") and not life.marked
            life.protected_since = min(life.protected_since, now) if marks.get(PROTECTED) == "true" else math.inf
            if event == "DELETED" or "deletionTimestamp" in metadata:
                life.doomed, life.doomed_revision = now, revision
        if event == "DELETED":
            life.gone, life.gone_revision = now, revision
