"""`make soak SOAK="--operations 1000 --seed 1"`. The seed fixes each actor's choices, but not their timing."""

import argparse
import collections
import os
import secrets
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from ..driver import Job, run
from ..integration.subjects import Tenant
from ..lab.lab import shared
from .actor import Actor, Done
from .judge import Judge
from .ungated import UngatedJob

ACTORS = 8


def soak(lab, options):
    prefix = f"soak-{secrets.token_hex(2)}"
    codes = [f"{prefix}-{index}" for index in range(options.codes)]
    judge, done, deadline = Judge(lab, codes), [], time.monotonic() + options.seconds

    def work(number):
        actor = Actor(lab, f"{options.seed}/{number}", codes, judge.uids, UngatedJob if options.no_gate else Job)
        while len(done) < options.operations and time.monotonic() < deadline:
            done.append(actor.act())
            if len(done) % 100 == 0:
                print(f"{len(done)} operations", flush=True)

    def finish(code):
        params, started = Tenant(lab, code).absent(repo_on_delete="archive", stall_timeout=60), time.time()
        results = [run("tower_instance", **params) for _ in range(2)]
        return Done("last delete", params, started, time.time(), results[0])

    with ThreadPoolExecutor(ACTORS) as pool:
        list(pool.map(work, range(ACTORS)))
        last = list(pool.map(finish, codes))
    found = list(judge.violations(done + last))
    return done, found + [each for code in codes for each in judge.final_state(code)]


def outcome(done):
    if done.result is None:
        return "killed"
    return done.result.get("reason") or (
        "forced" if done.result.get("forced") else "changed" if done.result["changed"] else "unchanged"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"operations": 1000, "seconds": 2400, "seed": 1, "codes": 4}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument(
        "--no-gate", action="store_true", help="create as Tower did; succeeds only if violations are found"
    )
    options, started = parser.parse_args(), time.monotonic()
    with shared() as lab:
        os.environ.update(lab.environment())
        done, violations = soak(lab, options)
    counts = collections.Counter(map(outcome, done))
    print(f"{len(done)} operations in {time.monotonic() - started:.0f} s, seed {options.seed}")
    print(", ".join(f"{number} {name}" for name, number in counts.most_common()))
    print(*violations[:20], f"{len(violations)} violations", sep="\n")
    if options.no_gate:
        return not any("promise 1" in each for each in violations)
    return bool(violations) or not counts["changed"]


if __name__ == "__main__":
    sys.exit(main())
