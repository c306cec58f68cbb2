"""`make habits HABITS="--sequences 300 --seed 1"`. Sequence n has the seed plus n, so one can be played again."""

import argparse
import collections
import contextlib
import os
import queue
import secrets
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from lab.lab import shared

from .. import driver
from ..soak.product import of_commit
from ..support.settings import argocd_setting
from . import habits
from .sequence import Sequence

TRACKING = ("annotation", "label")


def arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"sequences": 300, "seed": 1, "workers": 5}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--only", type=int, nargs="+", help="play only the sequences of these seeds")
    parser.add_argument("--commit", help="drive the modules of this commit; succeeds only on violations")
    return parser.parse_args()


@contextlib.contextmanager
def modules_of(commit):
    if not commit:
        yield driver.run
        return
    with of_commit(commit) as product:
        yield lambda module, **params: product.job(module, **params).result()


def played(options):
    """Yield each seed with its sequence. An odd seed is played under label tracking."""
    seeds = options.only or range(options.seed, options.seed + options.sequences)
    with modules_of(options.commit) as run, shared() as lab, ThreadPoolExecutor(options.workers) as pool:
        os.environ.update(lab.environment(), TOWER_LEDGER="kubernetes", GITEA_ORG=lab.second_org)
        chart, repos = habits.publish(lab), queue.Queue()
        for name in (f"{lab.org}/values-{secrets.token_hex(3)}" for _ in range(options.workers)):
            lab.gitea.create_repo(name, {"README.md": "Tenants.\n"})
            repos.put(name)

        def play(seed):
            repo = repos.get()
            try:
                return seed, Sequence(lab, run, chart, repo, seed).play()
            finally:
                repos.put(repo)

        for index, method in enumerate(TRACKING):
            with argocd_setting(lab, "application.resourceTrackingMethod", method):
                yield from pool.map(play, [seed for seed in seeds if seed % len(TRACKING) == index])


def main():
    options, started = arguments(), time.monotonic()
    # The tracking method must be put right even then.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("terminated"))
    outcomes, kinds, number = collections.Counter(), collections.Counter(), 0
    for number, (seed, sequence) in enumerate(played(options), 1):  # noqa: B007
        outcomes.update(sequence.outcomes)
        kinds.update(sequence.violations)
        if sequence.violations or options.only:
            print(f"Seed {seed}: {'; '.join(sequence.violations)}", *sequence.story, sep="\n  ", flush=True)
    print(*(f"{count:5} {name}: {outcome}" for (name, outcome), count in sorted(outcomes.items())), sep="\n")
    print(f"{number} sequences, {outcomes.total()} operations in {time.monotonic() - started:.0f} s")
    print(*(f"{count:5} {kind}" for kind, count in kinds.most_common()), f"{kinds.total()} violations", sep="\n")
    # A product that refused everything would break no promise.
    has_worked = sum(count for (_, outcome), count in outcomes.items() if outcome == "ok") > outcomes.total() / 2
    return not kinds if options.commit else bool(kinds) or not has_worked


if __name__ == "__main__":
    sys.exit(main())
