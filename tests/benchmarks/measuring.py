"""Runs a playbook or a program, and says what that cost."""

import dataclasses
import json
import os
import subprocess
import tempfile
import time

from ..driver import COLLECTIONS, ansible_environment
from ..support.tools import community_collections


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
    with tempfile.TemporaryFile() as log:
        started = time.monotonic()
        process = subprocess.Popen(words, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        # This gives the peak of the largest process among it and its workers.
        _, process.returncode, usage = os.wait4(process.pid, 0)
        ended = time.monotonic()
        log.seek(0)
        assert process.returncode == 0, log.read().decode()[-3000:]
    return Cost(ended - started, usage.ru_maxrss / 1024, ended)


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
