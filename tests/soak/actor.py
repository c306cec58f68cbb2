"""One of the soak's actors. Each of its tasks is a process of its own, which it may kill."""

import contextlib
import random
import time

from lab.api import HOLD

from ..integration.subjects import CASCADE
from ..support.http_relay import LOSE_REPLY, LOSE_REQUEST, Answer, HttpRelay
from .history import Done
from .street import rendered

# What is done to a tenant that is there, and to one that is not.
LIVING = {
    **{"update": 6, "started update": 1, "converge": 5, "re-create": 2, "create": 1},
    **{"delete": 3, "started delete": 1, "force": 2, "late force": 2},
}
MISSING = {"create": 4, "waiting create": 6, "delete": 1, "late force": 2}
ONLY_OF_INSTANCES = ("chart_repo", "must_exist", "values", "repo_on_delete")
KILL_SHARE, FAULT_SHARE, SLOW_SHARE, HOLD_SHARE = 0.1, 0.2, 0.1, 0.4
# A rival picks a tenant that another actor is working on, and a blind actor ignores whether it exists.
RIVAL_SHARE, BLIND_SHARE, HAND_SHARE = 0.45, 0.25, 0.3
LEASE_SECONDS, STALL_SECONDS, WAIT_SECONDS = 10, 12, 25


class Actor:
    def __init__(self, scene, seed):
        self._scene, self._street, self._random = scene, scene.street, random.Random(seed)
        urls = scene.lab.argocd_url, scene.lab.gitea_url, scene.lab.kubernetes_url
        self._relays = [HttpRelay(scene.lab, url) for url in urls]
        self._lease, self._stall, self._wait = (
            each * scene.patience for each in (LEASE_SECONDS, STALL_SECONDS, WAIT_SECONDS)
        )

    def close(self):
        for relay in self._relays:
            relay.close()

    def act_on_tenant(self):
        scene = self._scene
        idle = [code for code in scene.names if code not in scene.busy]
        code = self._random.choice(scene.names if self._chance(RIVAL_SHARE) or not idle else idle)
        app = scene.watcher.living("Application", code)
        weights = LIVING if bool(app and app.real) != self._chance(BLIND_SHARE) else MISSING
        kind = self._random.choices(list(weights), list(weights.values()))[0]
        with self._working_on(code):
            if weights is LIVING and code != self._street.plain and self._chance(HAND_SHARE):
                scene.person.meddle(code, self._random)
                kind = self._random.choice([kind, "converge"])
            if kind == "re-create":
                self._recreate(code)
            elif "delete" in kind or "force" in kind:
                self._instance(kind, code, **self._deletion(kind, code))
            else:
                self._instance(kind, code, **self._deployment(kind, code))

    def act_on_family(self):
        """Only one actor may do this, since these Applications have no ledger."""
        street, living = self._street, self._scene.watcher.living
        shared = living("Namespace", street.namespace)
        lodging = living("Application", street.lodger)
        name = street.lodger if (shared or lodging) and self._chance(0.4 if lodging else 0.2) else street.parent
        who = name.rpartition("-")[2]
        if living("Application", name) and (self._chance(0.7) or not shared):
            allowed = {"delete_shared_namespace" if self._chance(0.3) else "delete_volumes": True}
            params = {"state": "absent", **allowed, **self._unprotecting()}
        else:
            protected = self._random.choice([None, None, "child", "grandchild"])
            spec = street.parents_spec(protected) if name == street.parent else street.lodgers_spec()
            params = {"spec": spec, "finalizers": [CASCADE], "if_deleting": "wait"}
        self._run(f"{who} {params.get('state', 'present')}", "argocd_application", {"name": name, **params})
        # Objects must be some seconds old before the judge expects a task to know them.
        self._scene.over.wait(self._random.uniform(1, 10))

    def _chance(self, share):
        return self._random.random() < share

    @contextlib.contextmanager
    def _working_on(self, code):
        self._scene.busy.append(code)
        yield
        self._scene.busy.remove(code)

    def _deployment(self, kind, code):
        params = {
            "chart_repo": self._street.chart_repo,
            "stall_timeout": self._stall,
            "must_exist": "create" not in kind,
        }
        if kind == "converge":
            return params
        params.update(values=self._street.values(code, self._random), wait=kind != "started update")
        params.update({"protected": self._chance(0.5)} if self._chance(0.2) else {})
        if "update" in kind:
            return {**params, **({"delete_volumes": True} if self._chance(0.25) else {})}
        return {**params, "if_deleting": "wait" if "waiting" in kind else "fail", "reuse_data": self._chance(0.65)}

    def _deletion(self, kind, code):
        if self._chance(HOLD_SHARE):
            self._scene.person.hold(code, self._random)
        params = {"state": "absent", "stall_timeout": 2, "wait": kind != "started delete", "force": "force" in kind}
        params["repo_on_delete"] = self._random.choice(["archive", "archive", "delete", "keep"])
        params["remove_finalizers"] = self._random.choice([[], [HOLD]])
        if kind == "late force":
            params["uid"] = self._random.choice(self._scene.watcher.uids(code)[-3:] or ["never-existed"])
        return {**params, **self._volumes(), **self._unprotecting()}

    def _volumes(self):
        return self._random.choices([{}, {"delete_volumes": True}, {"keep_volumes": True}], [2, 2, 1])[0]

    def _unprotecting(self):
        return {"protected": False} if self._chance(0.35) else {}

    def _recreate(self, code):
        """Take the role's three steps, and like it stop at the first that fails."""
        same = {"chart_repo": self._street.chart_repo, "reuse_data": True, "stall_timeout": self._stall}
        checked = self._instance("re-create: preflight", code, preflight=True, **same)
        if not checked.ended_well:
            return
        if uid := checked.result.get("uid"):
            params = {**self._deletion("force", code), "uid": uid, "repo_on_delete": "archive"}
            if not self._instance("re-create: delete", code, **params).ended_well:
                return
        self._instance("re-create: create", code, uid=uid, if_deleting="wait", **same)

    def _instance(self, kind, code, **params):
        params.update(lease_ttl=self._lease)
        if self._scene.setting.ledger == "kubernetes":
            params.update(ledger="kubernetes", ledger_kubeconfig=self._scene.lab.kubeconfig(self._relays[2].url))
        if code == self._street.plain:
            shared = {name: value for name, value in params.items() if name not in ONLY_OF_INSTANCES}
            declared = {"name": code, "spec": self._street.plain_spec(), "finalizers": [CASCADE]}
            return self._run(f"plain {kind}", "argocd_application", {**shared, **declared})
        renders = rendered(code, params["values"]) if "values" in params else None
        params.update(code=code, gitea_url=self._relays[1].url)
        return self._run(kind, "tower_instance", params, renders)

    def _run(self, kind, module, params, renders=None):
        product = self._scene.product
        params = product.accepted(module, {**params, "wait_timeout": self._wait, "argocd_url": self._relays[0].url})
        started, job = time.time(), product.job(module, **params)
        self._arm(job)
        result = job.result()
        for relay in self._relays:
            relay.cut_streams()
            relay.requests.clear()
        done = Done(kind, params, started, time.time(), result, renders)
        self._scene.record(done)
        return done

    def _arm(self, job):
        fatal_write = self._random.randint(1, 8) if self._chance(KILL_SHARE) else 0
        loss, writes = self._random.choice([LOSE_REQUEST, LOSE_REPLY]), []
        faults = random.Random(self._random.random()) if self._chance(FAULT_SHARE) else None
        delay = self._random.uniform(0.05, 0.3) if self._chance(SLOW_SHARE) else 0

        def before(request):
            time.sleep(delay)
            writes.extend([request] if request.writes else [])
            if request.writes and len(writes) == fatal_write:
                job.kill()
                return loss
            if faults and faults.random() < 0.1:
                return faults.choice([Answer(502), Answer(429), LOSE_REQUEST, LOSE_REPLY])
            return None

        for relay in self._relays:
            relay.before = before
