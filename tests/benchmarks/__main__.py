"""`make bench`, or `make bench BENCH="idle ending"` for some of the rows."""

import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from lab.lab import shared

from ..integration.conftest import drop_applications
from ..integration.subjects import App, RecordedApp, Tenant, uid
from . import fleets, monorepo, plain, rivals, scale, shared_repository
from .measuring import play, row, timed

SAMPLES = 5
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

    runs, k8s = [(each(tasks[0], 100, 3), each(tasks[1], 10, 3)) for _ in range(3)], each(tasks[2], 10, 1)
    ours, cli = map(median, zip(*runs))
    empty = each({"ansible.builtin.debug": {"msg": ""}}, 100, 3)
    ratios = ", ".join(f"{theirs / mine:.1f}" for mine, theirs in runs)
    row(
        "Task with nothing to change",
        f"**{ours:.3f} s**; CLI {cli:.2f} s ({ratios} times); `k8s` {k8s:.2f} s; "
        f"{ours / empty:.1f} times an empty task",
        "10 times faster than the CLI, in each of three runs",
        all(mine * 10 <= theirs for mine, theirs in runs),
    )


def ending(lab):
    bare, recorded = App(lab, "ending"), RecordedApp(lab, "ending-recorded")
    where = {"api_version": "argoproj.io/v1alpha1", "kind": "Application", "namespace": "argocd", "name": bare.name}

    def lag(app, task):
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
        (bare, {OURS: bare.absent()}),
        (recorded, {OURS: recorded.absent()}),
        (bare, {"command": f"argocd app delete {bare.name} --wait --yes"}),
        (bare, {"kubernetes.core.k8s": {**where, "state": "absent", "wait": True}}),
    ]
    ours, with_ledger, cli, k8s = (median(lag(*each) for _ in range(SAMPLES)) for each in tasks)
    row(
        "Application gone, to play ended",
        f"**{ours:.2f} s**, with the Kubernetes ledger **{with_ledger:.2f} s**; CLI {cli:.2f} s; `k8s` {k8s:.2f} s",
        "within 0.1 s of the CLI",
        max(ours, with_ledger) <= cli + 0.1,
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


ROWS = {
    "idle": idle,
    "ending": ending,
    "one": one,
    "update": plain.update,
    "teardown": plain.teardown,
    "fleet": fleets.measure,
    "gitea": fleets.in_gitea,
    "repository": shared_repository.measure,
    "binaries": shared_repository.beside_binaries,
    "monorepo": monorepo.measure,
    "audit": lambda lab: scale.measure(lab, [100]),
    "scale": lambda lab: scale.measure(lab, [100, 1000]),
}

if __name__ == "__main__":
    with shared() as running:
        os.environ.update(running.environment())
        print("| Work | Measured | Target | Met |\n|---|---|---|---|")
        for name in sys.argv[1:] or [name for name in ROWS if name != "scale"]:
            ROWS[name](running)
