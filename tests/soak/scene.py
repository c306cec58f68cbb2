"""One part of the soak: a fresh street in one setting, from the first task to the last delete."""

import contextlib
import copy
import dataclasses
import math
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from lab.processes import LabError, eventually

from ..driver import Job, ok
from ..integration.subjects import NAMESPACE, Tenant
from .actor import Actor
from .committers import COMMITTERS, Committers
from .freezer import freeze_until
from .history import CLAIM, LAG_SECONDS, Done, History
from .judge import Judge, Violation
from .person import Person
from .stranger import Stranger
from .street import Street, tracked_by
from .watcher import Watcher


@dataclasses.dataclass(frozen=True)
class Setting:
    tracking: str
    ledger: str
    is_guarded: bool

    def __str__(self):
        return f"{self.tracking} tracking, the ledger in {self.ledger}{', the guard' if self.is_guarded else ''}"


class Scene:
    def __init__(self, lab, product, setting, options):
        self.lab, self.product, self.setting = lab, product, setting
        self.street, self.over = Street(lab, options.codes), threading.Event()
        self.watcher = Watcher(lab, self.street.prefix, setting.tracking)
        self.person = Person(lab, self.street, self.over)
        # Those that have a record.
        self.names = self.street.codes + ([self.street.plain] if setting.ledger == "kubernetes" else [])
        self.stranger = Stranger(lab, self.names, self.over)
        self._actors, self.patience = options.actors, options.patience
        self.done, self.busy, self.committers = [], [], None

    def record(self, done):
        self.done.append(done)
        if len(self.done) % 100 == 0:
            print(f"{len(self.done)} operations with {self.setting}", flush=True)

    def play(self, operations, seconds, seed):
        """Return the history and its violations."""
        with tracked_by(self.lab, self.setting.tracking), contextlib.closing(self.watcher):
            self.street.build()
            # A blind judge would find nothing.
            eventually(lambda: self.watcher.lives, "the watch to show what the street began with")
            with self._guard(), self._with_committers():
                freezes = self._act(operations, time.monotonic() + seconds, f"{seed}/{self.setting}")
                self.person.await_releases()
                with ThreadPoolExecutor(self._actors) as pool:
                    family = pool.submit(self._end_family)
                    last = [done for each in pool.map(self._end_tenant, self.names) for done in each]
                    last += family.result()
            time.sleep(LAG_SECONDS)
            history = History(copy.deepcopy(self.watcher.lives), self.done + last, self.person.edits, freezes)
            left = [
                *self._survivors(history),
                *(each for code in self.names for each in self._loose_ends(code)),
                *self.stranger.violations,
                *(self.committers.violations if self.committers else ()),
            ]
            self._clear()
            return history, [*Judge(history).violations(), *left]

    @contextlib.contextmanager
    def _guard(self):
        with contextlib.ExitStack() as stack:
            if self.setting.is_guarded:
                stack.callback(ok, "argocd_admission_guard", state="absent")
                ok("argocd_admission_guard")
            yield

    def _with_committers(self):
        """An earlier version has no argocd_commit."""
        if self.product.job is Job:
            owner = "parent" if self.setting.is_guarded else "set"
            self.committers = Committers(self.lab, self.product, owner, self.over)
        return contextlib.closing(self.committers) if self.committers else contextlib.nullcontext()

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

        with ThreadPoolExecutor(self._actors + COMMITTERS + 1) as pool:
            try:
                results = [pool.submit(work, number) for number in range(self._actors)]
                if self.committers:
                    results += [
                        pool.submit(self.committers.act_until_over, number, seed) for number in range(COMMITTERS)
                    ]
                if self.setting.is_guarded:
                    results.append(pool.submit(self.stranger.act_until_over, random.Random(seed)))
                freezes = freeze_until(self.over, self.lab, random.Random(seed))
            finally:
                self.over.set()
            for each in results:
                each.result()
        return freezes

    def _last_delete(self, module, **params):
        params = {**params, "state": "absent", "protected": False, "stall_timeout": 60, "wait_timeout": 240}
        started, result = time.time(), self.product.job(module, **params).result()
        return Done("last delete", params, started, time.time(), result)

    def _end_tenant(self, code):
        def delete():
            if code == self.street.plain:
                return self._last_delete("argocd_application", name=code, ledger="kubernetes")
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
