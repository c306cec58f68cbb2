"""The instances' ledger in Kubernetes, which takes over from the one in Gitea."""

from __future__ import annotations

import functools
from collections.abc import Iterable

from .._base.task import Json
from .._k8s.client import Cluster
from .._model.evidence import Cause, Evidence, unknown
from .._model.record import Record
from .gitea import GiteaLedger
from .kubernetes import KubernetesLedger
from .store import Entry, not_migrated


class SuccessorLedger(KubernetesLedger):
    """The instances' ledger in Kubernetes. It keeps away from what the one in Gitea still has."""

    def __init__(self, cluster: Cluster, namespace: str, former: GiteaLedger) -> None:
        super().__init__(cluster, namespace)
        self.former, self.mark = former, f"{self.mark}/{former.repository.owner.lower()}"

    def owns(self, mark: str | None) -> bool:
        return super().owns(mark) or mark == self.former.mark

    def awaits_migration(self, entry: Entry, mark: str) -> bool:
        """Gitea shows a ledger that this account may not see as missing."""
        return mark == self.former.mark and not (entry.version or (self._former_repo or {}).get("archived"))

    def read(self, code: str) -> Entry:
        entry = super().read(code)
        if entry.record.mark == self.mark or not self._former_repo:
            return entry
        old = self.former.read_even_if_moved(code)
        # After the move, a plain Application or another organisation may have had the name.
        is_free = (entry.version and old.record.moved_to) if old.version else self._former_repo["archived"]
        if not is_free:
            raise not_migrated(code, self.former.mark)
        return entry

    @functools.cached_property
    def _former_repo(self) -> Json | None:
        return self.former.repository.read()

    def _records(self, codes: Iterable[str]) -> tuple[list[Record], Evidence]:
        records, is_complete = super()._records(codes)
        if self._former_repo and not self._former_repo["archived"]:
            return records, unknown(Cause.NOT_RECORDED, f"ledger_migrate has not moved all of {self.former.mark} yet")
        return records, is_complete
