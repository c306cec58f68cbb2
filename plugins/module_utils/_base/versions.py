"""What differs between the versions of the servers, as far as the code must know it beforehand.

All else is learnt from the server: the fields of a spec from its own description, the tracking method and the
installation's id from its settings, a PreDelete hook from its finalizer, and a repository's hash from a commit's id.
"""

from __future__ import annotations

import enum
import re


class Since(enum.Enum):
    """The first release that behaves so."""

    # Its API tells which Applications a set would generate.
    ARGOCD_GENERATES_SETS = (2, 13)
    # A project's "!namespace" holds only for the cluster beside it.
    ARGOCD_DENIES_BY_CLUSTER = (2, 14)
    # From the first of these, and before the second, the auto-sync after a self-heal may lose its sync options.
    ARGOCD_LOSES_SYNC_OPTIONS = (2, 14, 10)
    ARGOCD_KEEPS_SYNC_OPTIONS = (3, 2)
    # Unless its settings name a method, Argo CD tracks by annotation, and no longer by label.
    ARGOCD_TRACKS_BY_ANNOTATION = (3, 0)
    # It obeys Delete= and Prune= among an Application's own sync options, which also lets us hold a cascade.
    ARGOCD_APP_LEVEL_OPTIONS = (3, 4)
    # Gitea no longer shows a webhook's Authorization header.
    GITEA_HIDES_WEBHOOK_HEADER = (1, 27)

    def holds_for(self, version: str) -> bool:
        return tuple(map(int, re.findall(r"\d+", version))) >= tuple(self.value)
