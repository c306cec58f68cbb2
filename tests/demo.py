"""Replays the Tower incident through the real playbooks, on a lab of its own."""

import json
import os
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from lab.lab import running

from .driver import ROOT, ansible_environment
from .integration.monorepo import Monorepo
from .integration.subjects import Progress, Tenant, uid

CLAIM = ("PersistentVolumeClaim", "-data")
_WORTH_SHOWING = re.compile(r"odoo16: |  (What happened|Blocked by|Next step): |\[WARNING\]: The |STARTED_AT|20\d\d-")
_playbooks = []


def step(text):
    print(f"\n== {text}", flush=True)


def play(name, user, *, succeeds=True, progress=None, **variables):
    """Run a playbook, and show what a person would look at."""
    answers = {f"instance_{key}": value for key, value in {"code": "odoo16", **variables}.items()}
    words = ["ansible-playbook", f"playbooks/{name}.yml", "-e", json.dumps({**answers, "awx_user_name": user})]
    lines = [] if progress is None else progress
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(words, cwd=ROOT, env=ansible_environment(), text=True, **streams) as process:
        _playbooks.append(process)
        for line in process.stdout:
            lines.append(line)
            if _WORTH_SHOWING.match(line):
                print(f"   [{user}] {line.rstrip()}", flush=True)
    if (process.returncode == 0) != succeeds:
        sys.exit("".join(lines))
    return "".join(lines)


def replay(tenant, pool):
    chart = {"chart_repo": tenant.lab.chart_repo}
    step("Create odoo16")
    play("instance_create", "onboarding", **chart)
    old = uid(tenant.live())

    step("Delete it, while a finalizer holds its volume")
    tenant.hold(*CLAIM)
    deleting, waiting = Progress(), Progress()
    delete = pool.submit(play, "instance_delete", "offboarding", progress=deleting)
    deleting.shows("waiting for 1 object")

    step("Create it again. Tower said yes to this, and lost the instance")
    assert "delete of odoo16 still in progress" in play(
        "instance_create", "hasty", succeeds=False, if_deleting="fail", **chart
    )

    step("A create that waits")
    create = pool.submit(play, "instance_create", "patient", progress=waiting, **chart)
    waiting.shows("waiting for instance-delete")

    step("Release the volume")
    tenant.release(*CLAIM)
    delete.result()
    create.result()
    assert tenant.is_well()
    assert uid(tenant.live()) != old
    print(f"   The old delete has ended, and the new odoo16 ({uid(tenant.live())}) is Synced and Healthy.")

    step("A second delete stalls, and is forced")
    tenant.hold(*CLAIM)
    play("instance_delete", "offboarding", stall_timeout=5)
    assert (tenant.live(), tenant.operation()) == (None, ("instance-delete", "forced"))

    step("The operation log")
    play("instance_info", "auditor")


def replay_in_git(lab, pool):
    step("The same in git: a parent makes an Application of each file")
    repo = Monorepo(lab, "shop", "parent", {"acme": None})
    tenant, back = repo.app("acme"), {"files": repo.files_of("acme")}
    old = uid(tenant.live())
    step("Someone removes a file, while a finalizer holds its volume")
    tenant.hold(CLAIM[0], "")
    repo.by_hand(repo.without("acme"))
    repo.have_owner_look()
    tenant.await_held(CLAIM[0], "")
    step("Put it back. The parent's sync would succeed, and the Application would vanish")
    print(f"   [hasty] {repo.refuses('delete_in_progress', **back)['msg']}")
    step("A commit that waits, and then the volume is released")
    commit = pool.submit(repo.commit, **back, if_deleting="wait", report=(waiting := Progress()))
    waiting.shows("waiting for the delete")
    tenant.release(CLAIM[0], "")
    commit.result()
    assert tenant.is_well()
    assert uid(tenant.live()) != old
    print(f"   The commit has landed after the delete, and the new {tenant.name} is Synced and Healthy.")


if __name__ == "__main__":
    started = time.monotonic()
    step("Start Kubernetes, Argo CD and Gitea")
    with ThreadPoolExecutor() as threads, running() as lab:
        os.environ.update(lab.environment())
        try:
            replay(Tenant(lab, "odoo16"), threads)
            replay_in_git(lab, threads)
        finally:
            # After a failure, they would wait ten minutes for the lab to come back.
            for playbook in _playbooks:
                playbook.kill()
    print(f"\nDone in {time.monotonic() - started:.0f} s.")
