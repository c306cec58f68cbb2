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
        self._lab, self._prefix = lab, prefix
        self._options = {"values": rivals.VALUES, "chart_repo": lab.chart_repo, **options}

    def options(self, count):
        return {"instances": [{"code": code} for code in codes(self._prefix, count)], **self._options}

    def seconds(self, count=50, **more):
        return play(self._lab, [{"gitops.lifecycle.tower_fleet": {**self.options(count), **more}}]).seconds

    def unchanged(self):
        """Give the seconds for 100, and the number of writes to Argo CD and to Gitea's API."""
        ok("tower_fleet", **self.options(100))
        # Argo CD still renders the newest commit for a while, and the stock playbook meets a quiet one.
        time.sleep(20)
        seconds = median(self.seconds(100) for _ in range(3))
        relays = HttpRelay(self._lab, self._lab.argocd_url), HttpRelay(self._lab, self._lab.gitea_url)
        assert not ok("tower_fleet", **self.options(100), argocd_url=relays[0].url)["changed"]
        ok("tower_fleet", **self.options(100), gitea_url=relays[1].url, git_password=self._lab.secrets["gitea_token"])
        return seconds, sum(len(each.writes) for each in relays)


def measure(lab):
    with ThreadPoolExecutor(CONCURRENCY) as pool:
        floor = timed(lambda: list(pool.map(lambda code: rivals.floor(lab, code), codes("floor"))))
    cli = play(lab, [{"command": f"argocd app delete --wait --yes {' '.join(codes('floor'))}"}]).seconds
    stock = play(lab, rivals.stock_tasks(lab, codes("stock"))).seconds
    k8s = play(lab, rivals.stock_delete(codes("stock"))).seconds

    def create(fleet, setting, times):
        ours = fleet.seconds()
        figures = f"**{ours:.0f} s**; stock {stock:.0f} s ({stock / ours:.1f} times); floor {floor:.0f} s"
        row(f"Create 50, {setting}", figures, f"{times} times faster than stock", ours * times <= stock)

    def converged(setting, ours, writes, times):
        figures = f"**{ours:.1f} s**, {writes} writes; stock {idle:.0f} s ({idle / ours:.0f} times)"
        target = f"{times} times faster than stock, with no write"
        row(f"Converge 100 unchanged, {setting}", figures, target, ours * times <= idle and not writes)

    in_kubernetes = {"ledger": "kubernetes", "gitea_org": lab.second_org}
    create(fleet := Fleet(lab, "own", **in_kubernetes), "Kubernetes ledger", 2)
    ours = fleet.seconds(state="absent")
    figures = f"**{ours:.0f} s**; `k8s` {k8s:.0f} s; CLI {cli:.0f} s"
    target = "faster than `k8s`; within 1.5 times of the CLI"
    row("Delete 50 with proof, Kubernetes ledger", figures, target, ours < k8s and ours <= 1.5 * cli)

    create(fleet := Fleet(lab, "fleet"), "Gitea ledger", 1.6)
    ours = fleet.unchanged()
    idle = play(lab, rivals.stock_tasks(lab, codes("fleet", 100))).seconds
    converged("Gitea ledger", *ours, 23)
    drop_applications(lab, "fleet-")

    place = {"values_repo": OnGitea(lab, "fleet-values", NEIGHBOURS).url, "values_path": "tenants/{code}/values.yaml"}
    setting = "Kubernetes ledger and a shared repository"
    create(fleet := Fleet(lab, "shared", **in_kubernetes, **place), setting, 3)
    converged(setting, *fleet.unchanged(), 100)
    drop_applications(lab, "shared-")
