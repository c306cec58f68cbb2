"""The impact of a commit and an offboarding, with a set that makes an Application of each folder."""

import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from ..driver import ok
from ..integration.conftest import drop_applications
from ..integration.monorepo import Monorepo, as_file
from ..integration.subjects import manifest
from .measuring import row, timed

SIZES, TOUCHED, SAMPLES = (20, 200), 3, 5


def config(name, version):
    return as_file(manifest("ConfigMap", name, data={"v": str(version)}))


def bare_calls(repo, branch):
    """Fetch both commits and compare them, list what may read them, and render what does."""
    argocd, url = (
        repo.lab.argocd,
        repo.url.replace("://", "://{GIT_USERNAME}:{GIT_PASSWORD}@".format(**repo.host.login)),
    )
    with tempfile.TemporaryDirectory() as folder:
        for words in (
            ["init", "--bare"],
            ["fetch", "--depth=50", url, "main:a", f"{branch}:b"],
            ["diff", "--name-only", "a", "b"],
        ):
            changed = subprocess.run(["git", "-C", folder, *words], capture_output=True, check=True, text=True).stdout
    argocd.call("GET", "/applications")
    argocd.call("GET", "/applicationsets")
    commit = repo.head(branch)
    for path in [f"/applications/{repo.app(each.split('/')[1]).name}" for each in changed.split()]:
        argocd.call("GET", f"{path}/manifests", revision=commit)
        argocd.call("GET", f"{path}/managed-resources")
        argocd.call("GET", f"{path}/syncwindows")


def lag_of_offboarding(repo, tenant):
    app = repo.app(tenant)
    with ThreadPoolExecutor() as pool:
        ending = pool.submit(lambda: repo.commit(files=repo.without(tenant)) and time.monotonic())
        while app.live():
            time.sleep(0.05)
        gone = time.monotonic()
        return ending.result() - gone


def measure(lab):
    costs = {}
    for size in SIZES:
        tenants = {f"t{n}": {"c.yaml": config(f"mono-{size}-{n}", 0)} for n in range(size - 1)}
        repo, pairs = Monorepo(lab, f"mono-{size}", "set", tenants), []
        for sample in range(SAMPLES):
            # Each gets a commit of its own, so that neither finds the other's in a cache.
            branches = [f"{who}-{sample}" for who in ("ours", "bare")]
            for branch in branches:
                repo.by_hand(
                    {f"tenants/t{n}/c.yaml": config(f"mono-{size}-{n}", branch) for n in range(TOUCHED)}, branch
                )
            pairs.append(
                (timed(ok, "argocd_impact", repo=repo.url, revision=branches[0]), timed(bare_calls, repo, branches[1]))
            )
        costs[size] = [*map(median, zip(*pairs))]
        lag = median(lag_of_offboarding(repo, f"t{n}") for n in range(3))
        row(f"Offboard one of {size} from a set, after its cascade", f"**{lag:.1f} s**", "within 5 s", lag <= 5)
        drop_applications(lab, "mono-")
    (small, _), (ours, bare) = costs.values()
    row(
        "Impact on 3 of 200 Applications",
        f"**{ours:.2f} s**; bare calls {bare:.2f} s",
        "at most 1.5 times",
        ours <= 1.5 * bare,
    )
    row("The same of 20", f"{small:.2f} s", "at least a tenth of that", ours <= 10 * small)
