"""Actors who change one repository at the same time, each its own tenant, and judge each result by Kubernetes."""

import contextlib
import random
import secrets
import threading
import time

from lab.processes import eventually

from ..driver import ok
from ..integration.monorepo import Monorepo
from ..integration.situations import living_uid, still_there
from .judge import Violation

COMMITTERS, MOST_TRIES, KILLS = 2, 8, 0.3
# What a frozen server or a slow cascade may end a run with. The next run must finish the work.
PASSING = ("unreachable", "stalled", "timeout", "server_error", "delete_in_progress")


class Committers:
    def __init__(self, lab, product, owner, over):
        self._repo, self._job, self._over = Monorepo(lab, f"git-{secrets.token_hex(3)}", owner), product.job, over
        self.violations, self.commits = [], 0

    def act_until_over(self, number, seed):
        dice, tenant, repo = random.Random(f"{seed}/{number}"), f"t{number}", self._repo
        app, uids = repo.app(tenant), (None, None)

        def seen():
            return living_uid(app.live()), repo.volume(tenant)

        while not self._over.is_set():
            self._require(seen() == uids, "promise 1: changed after the task had ended", app.name)
            if not uids[0]:
                self._commit(dice, files=repo.files_of(tenant), reuse_data=True)
                self._require(
                    all(seen()) and uids[1] in (None, seen()[1]), "promise 10: not back on its volume", app.name
                )
            elif (luck := dice.random()) < 0.3:
                self._commit(
                    dice, edits={f"tenants/{tenant}/config.yaml": {"data": {"v": (stamp := secrets.token_hex(4))}}}
                )
                is_deployed = app.object("ConfigMap", "-config")["data"]["v"] == stamp
                self._require(is_deployed and seen() == uids, "promise 11: did not take effect", app.name)
            elif luck < 0.7:
                keeps = dice.random() < 0.5
                result = self._commit(
                    dice, files=repo.without(tenant), **{"keep_volumes" if keeps else "delete_volumes": True}
                )
                self._require(not still_there(repo.kube, result.get("deleted", [])), "promise 2: still there", app.name)
                self._require(seen() == (None, uids[1] if keeps else None), "promise 10: wrong fate", app.name)
            else:
                self._remove_by_hand(tenant, dice)
                self._commit(dice, files=repo.files_of(tenant), if_deleting=dice.choice(["fail", "wait"]))
                self._require(all(seen()) and seen()[0] != uids[0], "promise 1: landed on the delete", app.name)
            uids = seen()

    def close(self):
        repo, gone = self._repo, {"state": "absent", "wait_timeout": 240}
        self._require(not repo.own_refs(), "promise 5: a commit is not proved", repo.name)
        ok("argocd_applicationset" if repo.owner == "set" else "argocd_application", name=repo.name, **gone)

    def _remove_by_hand(self, tenant, dice):
        repo, app = self._repo, self._repo.app(tenant)
        app.hold()
        while repo.host.read(f"tenants/{tenant}/config.yaml"):
            with contextlib.suppress(AssertionError):
                repo.by_hand(repo.without(tenant))
        eventually(lambda: repo.have_owner_look() or not living_uid(app.live()), "the owner's delete", 240)
        threading.Timer(dice.uniform(1, 6), app.release).start()

    def _commit(self, dice, **params):
        result = {}
        for attempt in range(MOST_TRIES):
            job = self._job("argocd_commit", **self._repo.params(**params, stall_timeout=60))
            if not attempt and dice.random() < KILLS:
                time.sleep(dice.uniform(0.5, 5))
                job.kill()
            if (result := job.result() or {"reason": "timeout"}).get("reason") not in PASSING:
                break
            time.sleep(2)
        self._require("reason" not in result, f"promise 5: not finished ({result.get('msg')})", self._repo.name)
        self.commits += 1
        return result

    def _require(self, holds, kind, name):
        self.violations += [] if holds else [Violation(kind, name, time.time(), {name})]
