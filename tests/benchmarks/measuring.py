"""Runs a playbook or a program, and says what that cost."""

import dataclasses
import json
import subprocess
import sys
import tempfile
import time

from ..driver import COLLECTIONS, ansible_environment
from ..support.tools import community_collections

# Linux starts a child's peak memory at its parent's size, so the parent is a small process. The peak is that of the
# largest process among the program and its workers.
METER = """
import resource, subprocess, sys, time
started = time.monotonic()
status = subprocess.call(sys.argv[1:], stdout=sys.stderr)
ended = time.monotonic()
print(ended - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024, ended)
sys.exit(status)
"""


@dataclasses.dataclass
class Cost:
    seconds: float
    megabytes: float
    ended: float


def run(lab, *words):
    env = ansible_environment(
        ANSIBLE_COLLECTIONS_PATH=f"{COLLECTIONS}:{community_collections()}", ANSIBLE_PIPELINING="1"
    )
    env.update(
        PATH=f"{env['PATH']}:{lab.programs[0]}",
        ARGOCD_OPTS=f"--server-crt {lab.ca} --server 127.0.0.1:{lab.ports['argocd']}",
    )
    done = subprocess.run(
        [sys.executable, "-S", "-c", METER, *words], env=env, stdin=subprocess.DEVNULL, capture_output=True, check=False
    )
    assert done.returncode == 0, done.stderr.decode()[-3000:]
    return Cost(*map(float, done.stdout.split()))


def play(lab, tasks):
    with tempfile.NamedTemporaryFile("w", suffix=".yml") as file:
        json.dump([{"hosts": "localhost", "gather_facts": False, "tasks": tasks}], file)
        file.flush()
        return run(lab, "ansible-playbook", file.name)


def timed(call, *arguments, **options):
    started = time.monotonic()
    call(*arguments, **options)
    return time.monotonic() - started


def row(work, figures, target, met):
    print(f"| {work} | {figures} | {target} | {'yes' if met else 'NO'} |", flush=True)
