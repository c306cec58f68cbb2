"""The branch that a commit or an impact is about, and what the task allows a change of it to do."""

from __future__ import annotations

import contextlib
import dataclasses

from ..._argocd.client import ARGOCD, ArgoCD, GoneError
from ..._base.errors import LifecycleError
from ..._base.files import branch_name
from ..._base.options import text, typed
from ..._base.resources import named
from ..._base.task import Json, Task
from ..._base.waiting import Pending, Wait
from ..._git import urls
from ..._model.operation_options import REMEMBERING, OperationOptions
from ..._model.options import CONSENTING, ROTATING, DeleteOptions, WaitOptions
from ..git_access import GIT_ACCESS, GitAccess
from .backlog import overdue
from .impact import Impact, list_all
from .reach import Reach
from .visits import Listed

# Argo CD lists from a cache.
MOST_TRIES, CACHE_SECONDS = 5, 0.5
# By default, it looks at a branch at least every three minutes.
POLL_SECONDS = 200
REPOSITORY: dict[str, Json] = {
    **ARGOCD.options,
    **GIT_ACCESS,
    **ROTATING,
    **{name: REMEMBERING[name] for name in ("reuse_data", "adopt")},
    **CONSENTING,
    "repo": {"type": "str", "required": True},
    "branch": {"type": "raw"},
}


@dataclasses.dataclass(frozen=True)
class Options:
    repo: str
    branch: str = ""
    revision: str = ""
    message: str = ""
    review: bool = False


class Target:
    def __init__(self, task: Task) -> None:
        self.task, self.asked = task, typed(Options, task.params)
        waiting, deleting = typed(WaitOptions, task.params), typed(DeleteOptions, task.params)
        deleting.refuse_contradictions()
        self.options = typed(OperationOptions, task.params, waiting=waiting, deleting=deleting)
        self.argocd, self.access = ArgoCD(task), GitAccess.of(task)
        self.remote = self.access.remote(urls.checked(self.asked.repo.strip(), "repo"))
        self.branch = branch_name(text(self.asked.branch, "branch").strip() or self.remote.default_branch, "branch")

    def head(self) -> str:
        if not (found := self.remote.head(self.branch)):
            raise LifecycleError("not_found", f"{self.remote} has no branch {self.branch}", advice="A tag will not do.")
        return found

    def impact(self, head: str, commit: str, options: OperationOptions, listed: Listed) -> Impact:
        """An Application may go between the list and the look at it."""
        reach = Reach(self.argocd, self.remote, self.branch, head, commit)
        if overdue(self.argocd, reach, listed):
            self._await_owners(reach, min(POLL_SECONDS, options.waiting.for_delete))
            listed = list_all(self.argocd)
        for _ in range(MOST_TRIES - 1):
            with contextlib.suppress(GoneError):
                return Impact(self.argocd, reach, options, listed)
            self.task.sleep(CACHE_SECONDS)
            listed = list_all(self.argocd)
        return Impact(self.argocd, reach, options, listed)

    def _await_owners(self, reach: Reach, seconds: float) -> None:
        """An earlier commit's delete is no part of this one's plan, unless its owner does not start it unasked."""

        def look() -> bool | Pending:
            found = overdue(self.argocd, reach, list_all(self.argocd)) if self.head() == reach.head else []
            return not found or Pending(f"waiting until Argo CD deletes what an earlier commit removed: {named(found)}")

        Wait(self.task, self.branch, "the wait for an earlier commit", seconds).unless_stalled(look)
