"""Now and then stops one of the lab's servers dead, so that it takes connections and answers nothing."""

import os
import signal
import time

from .history import Freeze

# The longest freeze in seconds. A server that takes our writes stays well within a lease: a request that is
# carried out after its timeout is a stated limit. Kubernetes' API is never frozen, since the judge sees through it.
LONGEST = {
    "argocd-repo-server": 21,
    "argocd-application-controller": 12,
    "kube-controller-manager": 12,
    "redis": 4,
    "argocd-server": 3,
    "gitea": 3,
}


def freeze_until(over, lab, random):
    """Run this in the main thread, so that an interrupt passes through the thaw."""
    freezes, pause = [], random.uniform(5, 20)
    while not over.wait(pause):
        name = random.choice(list(LONGEST))
        pid, started = lab.server(name).pid, time.time()
        try:
            os.kill(pid, signal.SIGSTOP)
            over.wait(LONGEST[name] * random.choice([0.3, 0.6, 1]))
        finally:
            os.kill(pid, signal.SIGCONT)
        freezes.append(Freeze(name, started, time.time()))
        pause = random.uniform(30, 80)
    return freezes
