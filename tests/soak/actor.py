"""One of the soak's actors. Each of its operations is a process of its own, which it may kill."""

import contextlib
import dataclasses
import random
import secrets
import threading
import time

from ..driver import Job
from ..integration.subjects import NAMESPACE, Tenant, is_terminating
from ..lab.api import HOLD
from ..lab.http_relay import LOSE_REPLY, LOSE_REQUEST, Answer, HttpRelay
from ..lab.processes import LabError, eventually

WEIGHTS = {"create": 5, "waiting create": 4, "update": 4, "delete": 3, "started delete": 1, "force": 2, "late force": 2}
KILL_SHARE, FAULT_SHARE, HOLD_SHARE = 0.1, 0.2, 0.5


@dataclasses.dataclass
class Done:
    kind: str
    params: dict
    started: float
    ended: float
    # None for a job that was killed.
    result: dict | None


class Actor:
    def __init__(self, lab, seed, codes, known_uids, perform=Job):
        self._lab, self._random, self._codes, self._known_uids, self._perform = (
            lab,
            random.Random(seed),
            codes,
            known_uids,
            perform,
        )
        self._relays = HttpRelay(lab, lab.argocd_url), HttpRelay(lab, lab.gitea_url)

    def act(self):
        tenant = Tenant(self._lab, self._random.choice(self._codes))
        kind = self._random.choices(list(WEIGHTS), list(WEIGHTS.values()))[0]
        params = {**self._params(kind, tenant), "argocd_url": self._relays[0].url, "gitea_url": self._relays[1].url}
        if self._random.random() < HOLD_SHARE and params.get("state") == "absent":
            self._hold(tenant)
        fatal_write = self._random.randint(1, 6) if self._random.random() < KILL_SHARE else 0
        faults = random.Random(self._random.random()) if self._random.random() < FAULT_SHARE else None
        started, job = time.time(), self._perform("tower_instance", **params)
        self._arm(job, fatal_write, self._random.choice([LOSE_REQUEST, LOSE_REPLY]), faults)
        result = job.result()
        for relay in self._relays:
            relay.cut_streams()
            relay.requests.clear()
        return Done(kind, params, started, time.time(), result)

    def _params(self, kind, tenant):
        common = {"lease_ttl": 10, "wait_timeout": 25}
        if kind in ("create", "waiting create", "update"):
            values = {"settings": {"stamp": secrets.token_hex(4)}} if kind == "update" else None
            waits = "wait" if kind == "waiting create" else "fail"
            return tenant.present(
                **common, values=values, must_exist=kind == "update", if_deleting=waits, stall_timeout=20
            )
        params = tenant.absent(**common, stall_timeout=2, wait=kind != "started delete", force="force" in kind)
        params["repo_on_delete"] = self._random.choice(["archive", "archive", "delete", "keep"])
        params["remove_finalizers"] = self._random.choice([[], [HOLD]])
        if kind == "late force":
            params["uid"] = self._random.choice(self._known_uids(tenant.name)[-3:] or ["never-existed"])
        return params

    def _hold(self, tenant):
        kind, suffix = self._random.choice([("ConfigMap", "-config"), ("PersistentVolumeClaim", "-data")])
        add = [{"op": "add", "path": "/metadata/finalizers", "value": [HOLD]}]
        seconds = self._random.uniform(2, 15)

        def release():
            """The time counts from when the cascade gets there, or most holds would end before it."""
            with contextlib.suppress(LabError):
                eventually(lambda: is_terminating(tenant.object(kind, suffix)), "the cascade", seconds=20)
                time.sleep(seconds)
            tenant.release(kind, suffix)

        if self._lab.kube.patch(kind, tenant.name + suffix, NAMESPACE, add, allow=[404, 422]):
            threading.Thread(target=release, daemon=True).start()

    def _arm(self, job, fatal_write, loss, faults):
        writes = []

        def before(request):
            writes.extend([request] if request.writes else [])
            if request.writes and len(writes) == fatal_write:
                job.kill()
                return loss
            if faults and faults.random() < 0.1:
                return faults.choice([Answer(502), Answer(429), LOSE_REQUEST, LOSE_REPLY])
            return None

        for relay in self._relays:
            relay.before = before
