"""Prints how many branches of the deciding code and the engine the unit tests have taken, and fails below the floor."""

import json
import subprocess
import sys

FLOOR = 90

if __name__ == "__main__":
    totals = json.loads(subprocess.check_output([sys.executable, "-m", "coverage", "json", "-q", "-o", "-"]))["totals"]
    taken, branches = totals["covered_branches"], totals["num_branches"]
    print(f"Unit tests take {taken} of {branches} branches of _decide and _engine: {taken / branches:.1%}")
    sys.exit(f"That is below {FLOOR}%. `coverage report -m` lists the rest." if taken < branches * FLOOR / 100 else 0)
