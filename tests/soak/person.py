"""What people do by hand while the jobs run: commits, edits in the cluster, and finalizers that hold a delete."""

import base64
import threading
import time

import yaml

from lab.api import HOLD

from ..integration.subjects import NAMESPACE, Tenant, is_terminating
from .history import CLAIM, Edit
from .street import rendered

# The repository may be missing, moved, archived or written to at the same moment.
NOT_COMMITTED = (301, 307, 403, 404, 405, 409, 422, 423, 500)


class Person:
    def __init__(self, lab, street, over):
        self._lab, self._street, self._over = lab, street, over
        self.edits, self._holds = [], []

    def meddle(self, code, random):
        edit = random.choices([self._mistype, self._collide, self._drift, self._delete], [4, 1, 1, 1])[0]
        edit(Tenant(self._lab, code), random)

    def _mistype(self, tenant, random):
        self._commit("mistyped key", tenant, lambda values: values.update(extraObject=values.pop("extraObjects", [])))

    def _collide(self, tenant, random):
        wanted = self._street.neighbours_object(tenant.name, random)

        def add(values):
            values["extraObjects"] = [*(each for each in values.get("extraObjects", []) if each != wanted), wanted]

        self._commit("colliding commit", tenant, add)

    def _commit(self, kind, tenant, change):
        path, started = f"/repos/{tenant.repo_name}/contents/values.yaml", time.time()
        if not (found := self._lab.gitea.call("GET", path, allow=NOT_COMMITTED)):
            return
        values = yaml.safe_load(base64.b64decode(found["content"])) or {}
        before = rendered(tenant.name, values)
        change(values)
        after = rendered(tenant.name, values)
        write = {"sha": found["sha"], "content": base64.b64encode(yaml.safe_dump(values).encode()).decode()}
        if self._lab.gitea.call("PUT", path, write, allow=NOT_COMMITTED):
            edit = Edit(kind, tenant.name, started, time.time(), after - before, before - after)
            self.edits.append(edit)

    def _drift(self, tenant, random):
        started, patch = time.time(), {"data": {"SETTINGS": '{"by": "hand"}'}}
        if self._lab.kube.patch("ConfigMap", f"{tenant.name}-config", NAMESPACE, patch, allow=[404]):
            self.edits.append(Edit("edited ConfigMap", tenant.name, started, time.time()))

    def _delete(self, tenant, random):
        self.remove(tenant.name, "Service", tenant.name)

    def remove(self, code, kind, name):
        started = time.time()
        if found := self._lab.kube.get(kind, name, NAMESPACE):
            uid, path = found["metadata"]["uid"], self._lab.kube.path(kind, name, NAMESPACE)
            if self._lab.kube.call("DELETE", path, {"preconditions": {"uid": uid}}, allow=[404, 409]):
                self.edits.append(Edit(f"deleted {kind}", code, started, time.time(), deleted=uid))

    def hold(self, code, random):
        tenant, seconds = Tenant(self._lab, code), random.uniform(2, 15)
        kind, suffix = random.choice([("ConfigMap", "-config"), (CLAIM, "-data")])
        add = [{"op": "add", "path": "/metadata/finalizers", "value": [HOLD]}]

        def release():
            """The time counts from when the cascade gets there, or most holds would end before it."""
            for _ in range(40):
                if self._over.wait(0.5) or is_terminating(tenant.object(kind, suffix)):
                    self._over.wait(seconds)
                    break
            tenant.release(kind, suffix)

        if self._lab.kube.patch(kind, code + suffix, NAMESPACE, add, allow=[404, 422]):
            holder = threading.Thread(target=release, daemon=True)
            holder.start()
            self._holds.append(holder)

    def await_releases(self):
        for holder in self._holds:
            holder.join()
