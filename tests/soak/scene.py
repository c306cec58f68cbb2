"""One half of the soak: a fresh street under one tracking method, from the first task to the last delete."""

import contextlib
import copy
import math
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from ..integration.subjects import NAMESPACE, Tenant
from ..lab.processes import LabError, eventually
from .actor import Actor
from .freezer import freeze_until
from .history import CLAIM, LAG_SECONDS, Done, History
from .judge import Judge, Violation
from .person import Person
from .street import Street, tracked_by
from .watcher import Watcher


class Scene:
    def __init__(self, lab, product, tracking, options):
        self.lab, self.product, self.tracking = lab, product, tracking
        self.street, self.over = Street(lab, options.codes), threading.Event()
        self.watcher = Watcher(lab, self.street.prefix, tracking)
        self.person = Person(lab, self.street, self.over)
        self._actors, self.patience = options.actors, options.patience
        self.done, self.busy = [], []

    def record(self, done):
        self.done.append(done)
        if len(self.done) % 100 == 0:
            print(f"{len(self.done)} operations under {self.tracking} tracking", flush=True)

    def play(self, operations, seconds, seed):
        """Return the history and its violations."""
        with tracked_by(self.lab, self.tracking), contextlib.closing(self.watcher):
            self.street.build()
            # A blind judge would find nothing.
            eventually(lambda: self.watcher.lives, "the watch to show what the street began with")
            freezes = self._act(operations, time.monotonic() + seconds, f"{seed}/{self.tracking}")
            self.person.await_releases()
            with ThreadPoolExecutor(self._actors) as pool:
                family = pool.submit(self._end_family)
                last = [done for each in pool.map(self._end_tenant, self.street.codes) for done in each]
                last += family.result()
            time.sleep(LAG_SECONDS)
            history = History(copy.deepcopy(self.watcher.lives), self.done + last, self.person.edits, freezes)
            left = [
                *self._survivors(history),
                *(each for code in self.street.codes for each in self._loose_ends(code)),
            ]
            self._clear()
            return history, [*Judge(history).violations(), *left]

    def _clear(self):
        """Remove what stays by design, so that a shared lab does not fill up."""
        for life in self.watcher.lives:
            if life.gone == math.inf:
                self.lab.kube.delete(life.kind, life.name, life.namespace)

    def _act(self, operations, deadline, seed):
        def work(number):
            try:
                with contextlib.closing(Actor(self, f"{seed}/{number}")) as actor:
                    while len(self.done) < operations and time.monotonic() < deadline and not self.over.is_set():
                        actor.act_on_tenant() if number else actor.act_on_family()
            finally:
                self.over.set()

        with ThreadPoolExecutor(self._actors) as pool:
            try:
                results = pool.map(work, range(self._actors))
                freezes = freeze_until(self.over, self.lab, random.Random(seed))
            finally:
                self.over.set()
            list(results)
        return freezes

    def _last_delete(self, module, **params):
        params = {**params, "state": "absent", "protected": False, "stall_timeout": 60, "wait_timeout": 240}
        started, result = time.time(), self.product.job(module, **params).result()
        return Done("last delete", params, started, time.time(), result)

    def _end_tenant(self, code):
        def delete():
            return self._last_delete("tower_instance", code=code, repo_on_delete="archive")

        first, spared = delete(), f"data-{code}"
        # Argo CD spares this claim if a neighbour's StatefulSet comes after the plan. The advice is to remove it.
        if any(each["name"] == spared for each in first.result.get("leftovers") or []):
            self.person.remove(code, CLAIM, spared)
            eventually(lambda: not self.lab.kube.get(CLAIM, spared, NAMESPACE), "the claim to go")
        return [first, delete()]

    def _end_family(self):
        street, module = self.street, "argocd_application"
        done = [self._last_delete(module, name=name) for name in (street.lodger, street.parent)]
        if done[-1].reason == "protected":
            # A child's protection is lifted where it was set.
            params = {"name": street.parent, "spec": street.parents_spec(None), "wait_timeout": 240}
            started, result = time.time(), self.product.job(module, **params).result()
            done.append(Done("parent present", params, started, time.time(), result))
            with contextlib.suppress(LabError):
                eventually(lambda: not any(map(self._is_protected_child, self.watcher.lives)), "no protection")
            done.append(self._last_delete(module, name=street.parent))
        return done

    @staticmethod
    def _is_protected_child(life):
        return life.owner and life.doomed == math.inf and life.protected_since < math.inf

    def _survivors(self, history):
        """After a last, undisturbed delete, only what stays by design is left."""
        for life in history.lives:
            ours = life.kind == "Application" or (life.owner and not life.takeovers)
            # A killed job's preview looks like a running one's, so no task can be held to remove it at once.
            may_stay = life.may_stay or life.is_preview
            if ours and life.gone == math.inf and not (may_stay or _retained(life, history.done)):
                subjects = {life.owner or life.name}
                yield Violation("promise 5: outlived the last delete", str(life), life.born, subjects, life)

    def _loose_ends(self, code):
        tenant, now = Tenant(self.lab, code), time.time()
        record, repo = tenant.record(), tenant.repo()
        if record and (record["lease"] or any(each["leftovers"] for each in record["remains"]) or _is_open(record)):
            yield Violation("promise 5: ledger not closed", f"{code}: {record['operation']}", now, {code})
        if repo and not repo["archived"]:
            yield Violation("promise 4: repository not archived", code, now, {code})


def _retained(life, done):
    """Argo CD takes `data-x-2` for a claim of the StatefulSet `x`, and then spares it in its own tenant's cascade."""
    return life.kind == CLAIM and any(each.lists(life, "retained") for each in done if each.ended > life.born)


def _is_open(record):
    """A force that left nothing, or a failure that touched nothing, leaves the last delete nothing to write."""
    operation = record["operation"]
    abandoned = operation["status"] == "failed" and operation["begun"] and not operation["sweep"]
    return abandoned or operation["status"] in ("running", "pending")
