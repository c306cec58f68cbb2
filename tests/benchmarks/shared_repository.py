"""One task on a shared values repository, at two sizes. The ledger is in Kubernetes."""

import random
import subprocess
from statistics import median

from ..driver import ok
from ..integration.conftest import drop_applications
from ..integration.subjects import NEIGHBOURS, SharedTenant
from ..support.git_hosts import OnGitea, commit_text
from .measuring import row, timed

SIZES = (100, 1000)
VALUES = "".join(f"setting{number}: a value of an ordinary length\n" for number in range(30))


def grown(lab, tenants):
    """It has ten commits for each tenant."""
    host = OnGitea(lab, f"values-{tenants}", NEIGHBOURS)
    commits = [
        commit_text(
            {f"tenants/t{number % tenants}/{name}.yaml": f"{VALUES}# {number}\n" for name in ("values", "addons")},
            parent=None if number else host.git("rev-parse", "main"),
        )
        for number in range(tenants * 10)
    ]
    host.git("fast-import", "--quiet", text="".join(commits))
    host.git("gc", "--quiet")
    assert len(host.subjects()) == tenants * 10 + 1
    return host


def measure(lab):
    costs = {}
    for size in SIZES:
        tenant = SharedTenant(lab, f"sized-{size}", grown(lab, size))
        ledger = {"ledger": "kubernetes", "gitea_org": lab.second_org}
        tenant.create(**ledger)
        costs["Nothing to change", size] = median(timed(tenant.create, **ledger) for _ in range(5))
        costs["Update", size] = median(timed(tenant.create, **ledger, values={"settings": {"v": n}}) for n in range(5))
        tenant.delete(**ledger)
        costs["Restore", size] = timed(ok, tenant.module, code=tenant.name, reuse_data=True, **ledger)
    drop_applications(lab, "sized-")
    for work in dict.fromkeys(work for work, _ in costs):
        small, large = (costs[work, size] for size in SIZES)
        figures = f"{small:.2f} s with 100 tenants; {large:.2f} s with 1,000"
        row(f"{work}, in a shared repository", figures, "under 2 s more at ten times the size", large < small + 2)


def beside_binaries(lab):
    """The two tenants take turns, so that the machine's speed cannot decide."""
    hosts, dice = [OnGitea(lab, f"values-{each}", NEIGHBOURS) for each in ("plain", "heavy")], random.Random(1)
    files = (
        b"M 644 inline media/%d.bin\ndata 100000\n%b\n" % (number, dice.randbytes(100_000)) for number in range(1000)
    )
    commit = commit_text({}, parent=hosts[1].git("rev-parse", "main")).encode() + b"".join(files)
    subprocess.run(["git", "-C", hosts[1].folder, "fast-import", "--quiet"], input=commit, check=True)
    tenants = [SharedTenant(lab, f"sized-{number}", host) for number, host in enumerate(hosts)]
    ledger = {"ledger": "kubernetes", "gitea_org": lab.second_org}
    for tenant in tenants:
        tenant.create(**ledger)
    changes = {"Nothing to change": [{}] * 5, "Update": [{"values": {"settings": {"v": n}}} for n in range(5)]}
    for work, runs in changes.items():
        plain, heavy = map(median, zip(*([timed(each.create, **ledger, **run) for each in tenants] for run in runs)))
        row(
            f"{work}, beside 100 MB", f"{heavy:.2f} s; without {plain:.2f} s", "at most 1.5 times", heavy <= 1.5 * plain
        )
    drop_applications(lab, "sized-")
