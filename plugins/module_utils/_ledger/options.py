"""The options that choose a ledger, and that say who writes to it."""

from __future__ import annotations

import contextlib
import dataclasses
import getpass
import os

from .._base.options import dns_label
from .._base.task import Json, Task, given
from .._k8s.client import Cluster
from .kubernetes import DEFAULT_NAMESPACE

IN_KUBERNETES: dict[str, Json] = {
    "ledger_namespace": {"type": "str"},
    "ledger_kubeconfig": {"type": "raw", "no_log": False},
    "ledger_context": {"type": "str"},
}
PLAIN_LEDGER: dict[str, Json] = {"ledger": {"type": "str", "choices": ["kubernetes"]}, **IN_KUBERNETES}
LEASING: dict[str, Json] = {
    "lease_ttl": {"type": "int", "default": 120},
    "actor": {"type": "dict", "options": {"user": {"type": "str"}, "job": {"type": "str"}}},
}


@dataclasses.dataclass(frozen=True)
class LedgerOptions:
    ledger: str = ""
    ledger_namespace: str = ""
    ledger_kubeconfig: object = dataclasses.field(default=None, repr=False)
    ledger_context: str | None = None
    actor: Json = dataclasses.field(default_factory=dict)

    @property
    def namespace(self) -> str:
        return dns_label(self.ledger_namespace or DEFAULT_NAMESPACE, "ledger_namespace")

    def cluster(self, task: Task) -> Cluster:
        return Cluster(task, {"kubeconfig": self.ledger_kubeconfig, "context": self.ledger_context})

    @property
    def signed(self) -> dict[str, str]:
        found = {"job": os.environ.get("JOB_ID", "")}
        # A container's user may have no name.
        with contextlib.suppress(KeyError, OSError):
            found["user"] = getpass.getuser()
        # These go into commit messages, where they must stay one line.
        return {key: " ".join(value.split())[:100] for key, value in {**found, **given(self.actor)}.items() if value}
