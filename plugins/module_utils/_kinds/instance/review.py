"""A change that waits on a branch, and on Gitea in a pull request, until someone merges it."""

from __future__ import annotations

import dataclasses
import hashlib
import json
from collections.abc import Iterable, Sequence
from typing import Any

from ..._base.errors import LifecycleError, RequestError
from ..._base.masking import without
from ..._base.task import Json
from ..._base.yaml_text import load_mapping, same
from ..._engine.lease import Lease
from ..._gitea import pulls
from ..._gitea.repository import Repository
from .values.files import ValuesFiles, text_of
from .values.store import ValuesStore

MOST_REPEATS = 100


@dataclasses.dataclass
class Proposal:
    store: ValuesStore
    branch: str
    is_pushed: bool
    repository: Repository | None
    pull: Json | None

    @classmethod
    def of(cls, store: ValuesStore, files: ValuesFiles) -> Proposal:
        """The branch is named after the change, so the same change finds it again, and another leaves it alone."""
        code, repository = store.instance.code, store.in_gitea
        name = _branch_for(code, [(each.before, each.after) for each in files.differences(code)])
        for branch in [name, *(f"{name}-{number}" for number in range(2, MOST_REPEATS))]:
            head = store.head_of(branch)
            pull = pulls.find(repository, store.branch, branch) if repository else None
            is_past = (
                pull["merged"] or (pull["state"] != "open" and not head) if pull else _was_merged(store, branch, head)
            )
            if not is_past:
                return cls(store, branch, bool(head), repository, pull)
        raise LifecycleError("conflict", f"this change of {code} has been proposed {MOST_REPEATS} times")

    @property
    def is_complete(self) -> bool:
        return self.is_pushed and bool(self.pull or not self.repository)

    def make(self, lease: Lease, files: ValuesFiles, title: str, preview: str) -> None:
        if not self.is_pushed:
            self.store.propose(lease, files, title, self.branch)
        if not self.repository or self.pull:
            return
        instance = self.store.instance
        body = without(instance.task.secrets, instance.commit_message(f"What this does in the cluster:\n\n{preview}"))
        try:
            self.pull = pulls.create(self.repository, self.store.branch, self.branch, title, body)
        except RequestError as error:
            if error.status not in (403, 404):
                raise
            instance.task.warn(f"No pull request was opened, since this account may not open one in {self.repository}.")

    def awaiting(self, **details: Any) -> LifecycleError:
        code, url = self.store.instance.code, self.pull and self.pull["html_url"]
        review = {"review": {"branch": self.branch, "url": url}, "code": code, **details}
        if self.pull and self.pull["state"] != "open":
            advice = f"To propose it again, reopen that, or delete the branch {self.branch}."
            return LifecycleError(
                "conflict", f"this change of {code} was closed without a merge: {url}", advice=advice, **review
            )
        where = f"at {url}" if url else f"on the branch {self.branch} of {self.store}"
        what = f"the change of {code} awaits its review {where}"
        advice = f"Merge it into {self.store.branch}, and run this task again."
        return LifecycleError("awaiting_approval", what, advice=advice, **review)


def has_brought(store: ValuesStore, branch: str, start: str, later: str) -> bool:
    """Whether the proposal is all that has changed between two commits. Once its branch is gone, the name tells."""
    if (head := store.head_of(branch)) and store.shas(head) == store.shas(later):
        return True
    names = (store.layout.path, store.layout.addons)
    pairs = [[store.file(name, commit) for commit in (start, later)] for name in names]
    meanings = [
        [load_mapping(text_of(file, name), name, strict=False) if file else None for file in pair]
        for name, pair in zip(names, pairs)
        if pair[0] != pair[1]
    ]
    return branch.startswith(_branch_for(store.instance.code, meanings))


def _branch_for(code: str, meanings: Iterable[Sequence[Json | None]]) -> str:
    change = [_delta(before or {}, after or {}) for before, after in meanings]
    return f"review/{code}/{hashlib.sha256(json.dumps(change, sort_keys=True).encode()).hexdigest()[:6]}"


def _was_merged(store: ValuesStore, branch: str, head: str | None) -> bool:
    """A squash leaves no trace in git. But a later operation has then begun from the branch's files."""
    changes = store.instance.record.changes
    proposed = next((index for index, each in enumerate(changes) if each.proposal == branch), 0)
    later = {each.before.commit for each in changes[:proposed] if each.before}
    return bool(head and later) and store.shas(head) in map(store.shas, later)


def _delta(before: Any, after: Any) -> Any:
    if not (isinstance(before, dict) and isinstance(after, dict)):
        return after
    found = {
        key: _delta(before.get(key), value)
        for key, value in after.items()
        if key not in before or not same(before[key], value)
    }
    return [found, sorted(before.keys() - after.keys())]
