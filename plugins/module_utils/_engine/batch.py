"""Works on many subjects side by side, each after those that it must follow. A failure stops only its followers."""

from __future__ import annotations

import collections
import graphlib
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import Callable

from .._base.errors import LifecycleError
from .._base.task import Json, Task

# Each read costs Argo CD and Kubernetes some work, which would slow what it waits for.
LOOKS_A_SECOND = 16


class Batch:
    """`before` maps each name, in the task's order, to those that must be done first. `key` names it in a result."""

    def __init__(
        self, task: Task, key: str, before: dict[str, set[str]], concurrency: int, max_failures: int | None = None
    ) -> None:
        self._task, self._key, self._before, self._max_failures = task, key, before, max_failures
        self._concurrency, self._results = max(min(concurrency, len(before)), 1), dict[str, Json]()

    def run(self, one: Callable[[str], Json]) -> list[Json]:
        self._task.look_interval = min((self._concurrency - 1) / LOOKS_A_SECOND, 1)
        with ThreadPoolExecutor(self._concurrency) as pool:
            try:
                self._run(pool, one)
            except BaseException:
                # The pool would wait for the others to end their work.
                self._task.cancel()
                raise
        return [self._results.get(name) or self._skipped(name, self._stop) for name in self._before]

    def require_success(self, results: list[Json], noun: str, summary: Json) -> Json:
        if failed := [each for each in results if each.get("failed")]:
            skipped = sum("skipped" in each for each in results)
            what = f"{len(failed)} of {len(results)} {noun} failed, and {skipped} were skipped"
            quote = " ".join(f"[{each[self._key]}] {each['msg']}" for each in failed)
            raise LifecycleError(
                "data_lost" if self._has_lost_data else failed[0]["reason"], what, quote=quote, **summary
            )
        return summary

    @property
    def _has_lost_data(self) -> bool:
        return any(each.get("reason") == "data_lost" for each in self._results.values())

    @property
    def _stop(self) -> str:
        """Say why no further one is begun."""
        limit, failures = self._max_failures, sum("failed" in each for each in self._results.values())
        if self._has_lost_data:
            return "another has lost data"
        return "max_failures was exceeded" if limit is not None and failures > limit else ""

    def _run(self, pool: ThreadPoolExecutor, one: Callable[[str], Json]) -> None:
        sorter = graphlib.TopologicalSorter(self._before)
        sorter.prepare()
        position = {name: index for index, name in enumerate(self._before)}
        ready: collections.deque[str] = collections.deque()
        running: dict[Future[Json], str] = {}
        counts: collections.Counter[str] = collections.Counter()
        while True:
            ready.extend(sorted(sorter.get_ready(), key=position.__getitem__))
            while ready and len(running) < self._concurrency and not (counts["failed"] and self._stop):
                name = ready.popleft()
                running[pool.submit(self._unless_stopped, name, one)] = name
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                name = running.pop(future)
                result = self._results[name] = future.result()
                word = next((each for each in ("failed", "skipped", "changed") if result.get(each)), "unchanged")
                counts[word] += 1
                sorter.done(name)
                tally = ", ".join(f"{number} {each}" for each, number in sorted(counts.items()))
                self._task.report(f"{name}: {word} ({len(self._results)} of {len(self._before)} done: {tally})")

    def _unless_stopped(self, name: str, one: Callable[[str], Json]) -> Json:
        if stopped := sorted(each for each in self._before[name] if self._results[each].keys() & {"failed", "skipped"}):
            return self._skipped(name, f"{', '.join(stopped)} had to come first, and did not succeed")
        return {self._key: name, **one(name)}

    def _skipped(self, name: str, why: str) -> Json:
        return {self._key: name, "changed": False, "skipped": True, "msg": f"Not tried: {why}."}
