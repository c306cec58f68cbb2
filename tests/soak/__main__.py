"""`make soak SOAK="--operations 1000 --seed 1"`. The seed fixes each actor's dice, but not their timing."""

import argparse
import collections
import contextlib
import os
import pickle
import signal
import sys
import tempfile
import time
from pathlib import Path

from lab.lab import shared

from .product import Product, of_commit
from .report import summary, told
from .scene import Scene, Setting
from .ungated import UngatedJob

SETTINGS = (
    Setting("label", "gitea", is_guarded=False),
    Setting("annotation", "kubernetes", is_guarded=True),
    Setting("annotation", "gitea", is_guarded=True),
    Setting("label", "kubernetes", is_guarded=False),
)
# For a product that has neither the second ledger nor the guard.
PLAIN_SETTINGS = (SETTINGS[0], Setting("annotation", "gitea", is_guarded=False))
TOLD_PER_KIND = 5


def arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"operations": 1000, "seconds": 4000, "seed": 1, "codes": 6, "actors": 7}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--settings", type=int, help="play only the first few of the settings")
    parser.add_argument("--patience", type=int, default=1, help="multiplies leases and waits, for a busy machine")
    parser.add_argument("--save", type=Path, help="pickle the histories to this file, to be judged or read again")
    faulty = parser.add_mutually_exclusive_group()
    faulty.add_argument("--no-gate", action="store_true", help="create as Tower did; succeeds only on violations")
    faulty.add_argument("--commit", help="drive the modules of this commit; succeeds only on violations")
    return parser.parse_args()


def soak(options):
    """Yield each setting's scene, history and violations."""
    here = Product(UngatedJob) if options.no_gate else Product()
    chosen = of_commit(options.commit) if options.commit else contextlib.nullcontext(here)
    with chosen as product, shared() as lab, tempfile.TemporaryDirectory(prefix="soak-") as cache:
        # Without cached bytecode, compiling costs a job more than its work does.
        os.environ.update(lab.environment(), PYTHONDONTWRITEBYTECODE="", PYTHONPYCACHEPREFIX=cache)
        settings = (PLAIN_SETTINGS if options.commit or options.no_gate else SETTINGS)[: options.settings]
        for setting in settings:
            org = lab.org if setting.ledger == "gitea" else lab.second_org
            os.environ.update(TOWER_LEDGER=setting.ledger, GITEA_ORG=org)
            scene = Scene(lab, product, setting, options)
            yield scene, *scene.play(options.operations / len(settings), options.seconds / len(settings), options.seed)


def main():
    options, started = arguments(), time.monotonic()
    # A frozen server and the tracking method must be put right even then.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("terminated"))
    done, histories, kinds = [], {}, collections.Counter()
    for scene, history, violations in soak(options):
        done += scene.done
        histories[str(scene.setting)] = history
        if options.save:
            options.save.write_bytes(pickle.dumps(histories))
        for each in violations:
            kinds[each.kind] += 1
            if kinds[each.kind] <= TOLD_PER_KIND:
                print(told(each, history))
        tries = "".join(f", {number} foreign {what}" for what, number in scene.stranger.tries.items())
        tries += f", {scene.committers.commits} commits" if scene.committers else ""
        print(f"{scene.setting}: {len(scene.done)} operations, {summary(history)}{tries}", flush=True)
    counts = collections.Counter(each.outcome for each in done)
    print(f"{len(done)} operations in {time.monotonic() - started:.0f} s, seed {options.seed}")
    print(", ".join(f"{number} {name}" for name, number in counts.most_common()))
    print(*(f"{number:5} {kind}" for kind, number in kinds.most_common()), f"{kinds.total()} violations", sep="\n")
    if options.no_gate:
        return not any(kind.startswith("promise 1") for kind in kinds)
    return not kinds if options.commit else bool(kinds) or not counts["changed"]


if __name__ == "__main__":
    sys.exit(main())
