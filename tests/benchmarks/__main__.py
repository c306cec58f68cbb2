"""`make bench`, or `make bench BENCH="idle ending"` for some of the rows."""

import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from lab.lab import shared

from ..driver import ok
from ..integration.conftest import drop_applications
from ..integration.subjects import App, Tenant, uid
from ..support.http_relay import HttpRelay
from . import rivals, scale, shared_repository
from .measuring import play, row, timed

SAMPLES, CONCURRENCY = 5, 8
OURS = "gitops.lifecycle.argocd_application"


def idle(lab):
    app = App(lab, "idle")
    app.create()
    definition = {
        "apiVersion": "argoproj.io/v1alpha1",
        "kind": "Application",
        "metadata": {"name": "idle", "namespace": "argocd"},
    }
    tasks = [
        {OURS: app.present()},
        {"command": "argocd app get idle"},
        {"kubernetes.core.k8s": {"definition": {**definition, "spec": app.spec()}}},
    ]

    def each(task, count, samples):
        one, many = (median(play(lab, [task] * number).seconds for _ in range(samples)) for number in (1, count + 1))
        return (many - one) / count

    ours, cli, k8s = each(tasks[0], 100, 3), each(tasks[1], 10, 3), each(tasks[2], 10, 1)
    row(
        "Task with nothing to change",
        f"**{ours:.3f} s**; CLI {cli:.2f} s; `k8s` {k8s:.2f} s",
        "10 times faster than the CLI",
        ours * 10 <= cli,
    )


def ending(lab):
    app = App(lab, "ending")
    where = {"api_version": "argoproj.io/v1alpha1", "kind": "Application", "namespace": "argocd", "name": app.name}

    def lag(task):
        old = app.create()["uid"]
        app.hold()
        with ThreadPoolExecutor() as pool:
            playing = pool.submit(play, lab, [task])
            app.await_held()
            time.sleep(2)
            for event, found in lab.kube.watch(
                "Application", "argocd", fieldSelector=f"metadata.name={app.name}", timeoutSeconds=30
            ):
                if event == "ADDED":
                    app.release()
                elif event == "DELETED" and uid(found) == old:
                    return -time.monotonic() + playing.result().ended
        raise AssertionError("the watch ended early")

    tasks = [
        {OURS: app.absent()},
        {"command": f"argocd app delete {app.name} --wait --yes"},
        {"kubernetes.core.k8s": {**where, "state": "absent", "wait": True}},
    ]
    ours, cli, k8s = (median(lag(task) for _ in range(SAMPLES)) for task in tasks)
    row(
        "Application gone, to play ended",
        f"**{ours:.2f} s**; CLI {cli:.2f} s; `k8s` {k8s:.2f} s",
        "within 0.1 s of the CLI",
        ours <= cli + 0.1,
    )


def one(lab):
    Tenant(lab, "one-warm").create()
    pairs = [
        (timed(Tenant(lab, f"one-{n}").create, values=rivals.VALUES), timed(rivals.floor, lab, f"one-floor-{n}"))
        for n in range(SAMPLES)
    ]
    ours, floor = map(median, zip(*pairs))
    row(
        "Create one instance",
        f"**{ours:.1f} s**; floor {floor:.1f} s",
        "at most 2.5 times the floor",
        ours <= 2.5 * floor,
    )
    drop_applications(lab, "one-")


def fleet(lab):
    def codes(prefix, count=50):
        return [f"{prefix}-{number}" for number in range(count)]

    def options(listed):
        return {"instances": [{"code": code} for code in listed], "values": rivals.VALUES, "chart_repo": lab.chart_repo}

    with ThreadPoolExecutor(CONCURRENCY) as pool:
        floor = timed(lambda: list(pool.map(lambda code: rivals.floor(lab, code), codes("floor"))))
    drop_applications(lab, "floor-")
    stock = play(lab, rivals.stock_tasks(lab, codes("stock"))).seconds
    drop_applications(lab, "stock-")
    ours = play(lab, [{"gitops.lifecycle.tower_fleet": options(codes("fleet"))}]).seconds
    target = "at most 2.5 times the floor, and twice as fast as stock"
    row(
        "Create 50 instances",
        f"**{ours:.0f} s**; floor {floor:.0f} s; stock {stock:.0f} s",
        target,
        ours <= min(2.5 * floor, stock / 2),
    )

    hundred = options(codes("fleet", 100))
    ok("tower_fleet", **hundred)
    ours = median(play(lab, [{"gitops.lifecycle.tower_fleet": hundred}]).seconds for _ in range(3))
    relays = HttpRelay(lab, lab.argocd_url), HttpRelay(lab, lab.gitea_url)
    ok("tower_fleet", **hundred, argocd_url=relays[0].url, gitea_url=relays[1].url)
    writes = sum(len(each.writes) for each in relays)
    stock = play(lab, rivals.stock_tasks(lab, codes("fleet", 100))).seconds
    figures = f"**{ours:.1f} s**, {writes} writes; stock {stock:.0f} s"
    row(
        "Converge 100 unchanged instances",
        figures,
        "20 times faster than stock, with no write",
        ours * 20 <= stock and not writes,
    )
    drop_applications(lab, "fleet-")


ROWS = {
    "idle": idle,
    "ending": ending,
    "one": one,
    "fleet": fleet,
    "repository": shared_repository.measure,
    "audit": lambda lab: scale.measure(lab, [100]),
    "scale": lambda lab: scale.measure(lab, [100, 1000]),
}

if __name__ == "__main__":
    with shared() as running:
        os.environ.update(running.environment())
        print("| Work | Measured | Target | Met |\n|---|---|---|---|")
        for name in sys.argv[1:] or [name for name in ROWS if name != "scale"]:
            ROWS[name](running)
