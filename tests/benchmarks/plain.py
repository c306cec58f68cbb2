"""A teardown of many plain Applications, and the update of one value. Ours and the rival take turns."""

import base64
import time
from statistics import median

from ..driver import ok
from ..integration.conftest import drop_applications
from ..integration.subjects import CASCADE, App, Tenant
from .fleets import codes
from .measuring import play, row, timed


def teardown(lab):
    def seconds(prefix, task):
        for each in codes(prefix):
            metadata = {"finalizers": [CASCADE], "labels": {"batch": prefix}}
            lab.kube.create("Application", each, "argocd", metadata, spec=App(lab, each).spec())
        ok("argocd_wait", selector=f"batch={prefix}", at_least=50)
        return play(lab, [task]).seconds

    def ours(prefix):
        return seconds(prefix, {"gitops.lifecycle.argocd_teardown": {"selector": f"batch={prefix}", "at_most": 50}})

    def cli(prefix):
        return seconds(prefix, {"command": f"argocd app delete --wait --yes {' '.join(codes(prefix))}"})

    first, *theirs, last = (each(f"torn{turn}") for turn, each in enumerate((ours, cli, cli, ours)))
    mine, rival = (first + last) / 2, sum(theirs) / 2
    row(
        "Delete 50 plain Applications with proof",
        f"**{mine:.1f} s**; CLI {rival:.1f} s",
        "within 1.25 times",
        mine <= 1.25 * rival,
    )


def update(lab):
    tenant, bare = Tenant(lab, "updated"), Tenant(lab, "updated-bare")
    ledger = {"ledger": "kubernetes", "gitea_org": lab.second_org}
    for each in (tenant, bare):
        each.create(**ledger)

    def floor(number):
        path = f"/repos/{lab.second_org}/tenant-{bare.name}/contents/values.yaml"
        content = base64.b64encode(f"settings: {{v: {number}}}".encode()).decode()
        commit = lab.gitea.call("PUT", path, {"sha": lab.gitea.call("GET", path)["sha"], "content": content})["commit"]
        lab.argocd.call("GET", f"/applications/{bare.name}", refresh="normal")
        while commit["sha"] not in bare.live()["status"]["sync"]["revisions"] or not bare.is_well():
            time.sleep(0.1)

    pairs = [(timed(tenant.create, **ledger, values={"settings": {"v": n}}), timed(floor, n)) for n in range(5)]
    ours, theirs = map(median, zip(*pairs))
    row("Update one value", f"**{ours:.1f} s**; bare calls {theirs:.1f} s", "within 1.5 times", ours <= 1.5 * theirs)
    drop_applications(lab, "updated")
