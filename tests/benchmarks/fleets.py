"""Creates, converges and deletes many instances, with each ledger."""

import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from ..driver import ok
from ..integration.conftest import drop_applications
from ..integration.subjects import NEIGHBOURS
from ..support.git_hosts import OnGitea
from ..support.http_relay import HttpRelay
from . import rivals
from .measuring import play, row, timed

CONCURRENCY = 8


def codes(prefix, count=50):
    return [f"{prefix}-{number}" for number in range(count)]


class Fleet:
    def __init__(self, lab, prefix, **options):
        self._lab, self._prefix, self.rival = lab, prefix, f"{prefix}-stock"
        self._options = {"values": rivals.VALUES, "chart_repo": lab.chart_repo, **options}

    def options(self, start, end):
        return {"instances": [{"code": code} for code in codes(self._prefix, end)[start:]], **self._options}

    def seconds(self, start=0, end=50, **more):
        return play(self._lab, [{"gitops.lifecycle.tower_fleet": {**self.options(start, end), **more}}]).seconds

    def unchanged_around(self, rival):
        """Give the seconds for 100, the rival's, and the number of writes to Argo CD and to Gitea's API."""
        # Argo CD still renders the newest commit for a while.
        time.sleep(20)
        before, theirs, after = (
            [self.seconds(0, 100) for _ in range(2)],
            rival(),
            [self.seconds(0, 100) for _ in range(2)],
        )
        relays, options = (
            [HttpRelay(self._lab, each) for each in (self._lab.argocd_url, self._lab.gitea_url)],
            self.options(0, 100),
        )
        assert not ok("tower_fleet", **options, argocd_url=relays[0].url)["changed"]
        ok("tower_fleet", **options, gitea_url=relays[1].url, git_password=self._lab.secrets["gitea_token"])
        return median(before + after), theirs, sum(len(each.writes) for each in relays)


def against_stock(lab, fleet, setting, targets):
    """Ours run before and after the stock playbook, so that a machine whose speed drifts cannot decide."""
    first, stock, second = (
        fleet.seconds(),
        play(lab, rivals.stock_tasks(lab, codes(fleet.rival))).seconds,
        fleet.seconds(50, 100),
    )
    with ThreadPoolExecutor(CONCURRENCY) as pool:
        floor = timed(lambda: list(pool.map(lambda code: rivals.floor(lab, code), codes(fleet.rival, 100)[50:])))
    ours = (first + second) / 2
    figures = f"**{ours:.0f} s**; stock {stock:.0f} s ({stock / ours:.1f} times); floor {floor:.0f} s"
    row(f"Create 50, {setting}", figures, f"{targets[0]} times faster than stock", ours * targets[0] <= stock)
    ours, idle, writes = fleet.unchanged_around(
        lambda: play(lab, rivals.stock_tasks(lab, codes(fleet.rival, 100))).seconds
    )
    figures = f"**{ours:.1f} s**, {writes} writes; stock {idle:.0f} s ({idle / ours:.0f} times)"
    target = f"{targets[1]} times faster than stock, with no write"
    row(f"Converge 100 unchanged, {setting}", figures, target, ours * targets[1] <= idle and not writes)


def measure(lab):
    place = {"values_repo": OnGitea(lab, "fleet-values", NEIGHBOURS).url, "values_path": "tenants/{code}/values.yaml"}
    fleet = Fleet(lab, "shared", ledger="kubernetes", gitea_org=lab.second_org, **place)
    against_stock(lab, fleet, "Kubernetes ledger and a shared repository", (4, 100))
    halves = codes(fleet.rival, 100)[:50], codes(fleet.rival, 100)[50:]
    first, *theirs, last = (
        fleet.seconds(state="absent"),
        *(play(lab, [{"command": f"argocd app delete --wait --yes {' '.join(each)}"}]).seconds for each in halves),
        fleet.seconds(50, 100, state="absent"),
    )
    ours, cli = (first + last) / 2, sum(theirs) / 2
    row("Delete 50 instances with proof", f"**{ours:.0f} s**; CLI {cli:.0f} s", "within 1.5 times", ours <= 1.5 * cli)


def in_gitea(lab):
    against_stock(lab, Fleet(lab, "own"), "Gitea ledger", (1.6, 23))
    drop_applications(lab, "own-")
