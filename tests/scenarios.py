"""Runs the molecule scenarios against the lab, a few at a time."""

import os
from concurrent.futures import ThreadPoolExecutor

from lab.lab import shared

from .driver import ROOT, command


def run_scenario(name):
    output = command("molecule", "test", "--scenario-name", name, cwd=ROOT / "extensions")
    assert "idempotence" in output, output
    print(f"molecule {name}: passed")


if __name__ == "__main__":
    with shared() as lab, ThreadPoolExecutor(3) as pool:
        os.environ.update(lab.environment())
        list(
            pool.map(run_scenario, sorted(path.parent.name for path in ROOT.glob("extensions/molecule/*/molecule.yml")))
        )
