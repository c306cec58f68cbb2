"""Commits to a branch that others push to as well. The writes that are ready together go in one commit."""

from __future__ import annotations

import dataclasses
import random
import threading
from concurrent.futures import Future

from .._base.errors import LifecycleError, RequestError
from .._base.fence import Fence
from .._base.files import Edit, overtaken
from .remote import Remote

MOST_PUSHES = 60
MOST_OUTAGES = 5
# A write waits for company while more keeps coming, and no longer than this.
GATHER_PAUSE, GATHER_ROUNDS = 0.5, 6


@dataclasses.dataclass(frozen=True, eq=False)
class Write:
    edits: list[Edit]
    subject: str
    body: str
    fence: Fence
    commit: Future[str] = dataclasses.field(default_factory=Future)

    @property
    def message(self) -> str:
        return f"{self.subject}\n\n{self.body}"


class Branch:
    """`writers` is how many threads may write at one time. A branch that is not there yet begins at `start`."""

    def __init__(self, remote: Remote, name: str, writers: int = 1, *, start: str | None = None) -> None:
        self._start = start
        self._remote, self._task, self.name, self._writers = remote, remote.task, name, writers
        self._ready: list[Write] = []
        self._turn = threading.Lock()

    def commit(self, write: Write) -> str:
        """Return a commit that has these edits. It fails if one of their files is no longer as it was read."""
        self._ready.append(write)
        with self._turn:
            if not write.commit.done():
                self._settle(self._gathered())
        return write.commit.result()

    def _gathered(self) -> list[Write]:
        seen = 0
        for _ in range(GATHER_ROUNDS):
            if len(self._ready) == seen or (seen := len(self._ready)) >= self._writers:
                break
            self._task.sleep(GATHER_PAUSE)
        return [self._ready.pop(0) for _ in range(len(self._ready))]

    def _settle(self, batch: list[Write]) -> None:
        try:
            self._push(batch)
        except LifecycleError as error:
            waiting = [each for each in batch if not each.commit.done()]
            for each in waiting:
                if len(waiting) > 1 and error.reason == "forbidden":
                    # A hook may object to one of them only.
                    self._settle([each])
                else:
                    each.commit.set_exception(
                        LifecycleError(error.reason, error.what, quote=error.quote, advice=error.advice)
                    )
        finally:
            for each in batch:
                each.commit.cancel()

    def _push(self, batch: list[Write]) -> None:
        failure: RequestError | None = None
        parent, outages = None, 0
        for attempt in range(MOST_PUSHES):
            self._task.stop_if_abandoned()
            earlier, parent = parent, self._remote.head(self.name) or self._start
            # After a lost reply, this finds our own commit.
            due = self._due(batch, parent)
            if not due:
                return
            # Each host has its own words for a lost race, so only the branch can tell.
            if failure and parent == earlier and (not failure.transient or (outages := outages + 1) >= MOST_OUTAGES):
                raise failure
            commit = self._remote.make_commit(parent, [edit for each in due for edit in each.edits], _message([*due]))
            try:
                self._remote.push(commit, self.name, min(due.values()))
            except RequestError as error:
                failure = error
                self._task.sleep(random.uniform(0, min(0.1 * 2**attempt, 1.5)))
                continue
            for each in due:
                each.commit.set_result(commit)
            return
        what = f"others have pushed to {self._remote} first, {MOST_PUSHES} times"
        raise LifecycleError("conflict", what, advice="Nothing of theirs was overwritten. Run again.")

    def _due(self, batch: list[Write], head: str | None) -> dict[Write, float]:
        """Settle those that are done or overtaken. Return the rest, each with the seconds that its lease still has."""
        due: dict[Write, float] = {}
        for write in [each for each in batch if not each.commit.done()]:
            taken = {edit.path for each in due for edit in each.edits}
            try:
                present = [self._remote.file(edit.path, head) if head else None for edit in write.edits]
                if head and all(map(Edit.is_done, write.edits, present)):
                    write.commit.set_result(head)
                elif any(edit.before != file or edit.path in taken for edit, file in zip(write.edits, present)):
                    raise overtaken(self._remote)
                else:
                    due[write] = write.fence()
            except LifecycleError as error:
                write.commit.set_exception(error)
        return due


def _message(writes: list[Write]) -> str:
    if len(writes) == 1:
        return writes[0].message
    subjects = "\n".join(sorted(each.subject for each in writes))
    return "\n\n".join([f"Change {len(writes)} instances", subjects, *dict.fromkeys(each.body for each in writes)])
