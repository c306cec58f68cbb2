"""Converges a list of instances side by side, in dependency order, over one event stream and one connection pool."""

from __future__ import annotations

import collections
import dataclasses
import graphlib
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait

from ...._base import ordering
from ...._base.adapter import failure, validated
from ...._base.errors import InputError, LifecycleError, Reason
from ...._base.options import typed
from ...._base.task import Json, Task, given
from ...._engine.previewing import previewed
from ...._git import urls
from .. import dependencies
from ..delete import absent
from ..options import CODE, INSTANCE, InstanceOptions
from ..platform import Platform
from ..values.layout import Layout
from .instance import present

# Each read costs Argo CD and Kubernetes some work, which would slow the rollouts that it waits for.
LOOKS_A_SECOND = 16
# What is about one Application, or one task's time, makes no sense for all, or for one, of a list.
SHARED = {
    name: option
    for name, option in INSTANCE.items()
    if name not in ("uid", "depends_on", "preflight", "rotate_secrets")
}
_PER_INSTANCE = {
    **CODE,
    **{name: option for name, option in INSTANCE.items() if name not in ("wait_timeout", "preview")},
}


@dataclasses.dataclass(frozen=True)
class Options:
    instances: list[Json]
    concurrency: int
    lease_ttl: int
    max_failures: int | None = None


def converge(task: Task) -> Json:
    options = typed(Options, task.params)
    items = _items(
        options, {name: value for name, value in given(task.params, *SHARED).items() if name in _PER_INSTANCE}
    )
    return previewed(task, _Fleet(Platform(task), options, items).converge)


def _items(options: Options, shared: Json) -> dict[str, InstanceOptions]:
    items: dict[str, InstanceOptions] = {}
    places: dict[Layout, str] = {}
    for index, listed in enumerate(options.instances):
        try:
            item = InstanceOptions.of(
                {**validated({**shared, **given(listed)}, _PER_INSTANCE), "lease_ttl": options.lease_ttl}
            )
        except InputError as error:
            error.what = f"instances[{index}]: {error.what}"
            raise
        if item.code in items:
            raise InputError(f"instances lists {item.code} twice")
        if "values_repo" in item.layout and item.state != "absent":
            place = Layout().overlaid({**item.layout, "values_repo": urls.identity(item.layout["values_repo"])})
            if (first := places.setdefault(place, item.code)) != item.code and "values_path" in item.layout:
                raise InputError(
                    f"{first} and {item.code} would both have their values in {place.path}",
                    advice="Put {code} into values_path.",
                )
        items[item.code] = item
    return items


class _Fleet:
    def __init__(self, platform: Platform, options: Options, items: dict[str, InstanceOptions]) -> None:
        self._platform, self._task, self._options, self._items = platform, platform.task, options, items
        self._absent = frozenset(code for code, item in items.items() if item.state == "absent")
        self._present = frozenset(items) - self._absent
        platform.concurrency = min(options.concurrency, len(items))
        self._task.look_interval = min((platform.concurrency - 1) / LOOKS_A_SECOND, 1)
        self._results: dict[str, Json] = {}
        self._before = self._order()
        self._followed = frozenset().union(*self._before.values())

    def converge(self) -> Json:
        with self._platform.argocd.events.shared(), ThreadPoolExecutor(self._options.concurrency) as pool:
            try:
                self._run(pool)
            except BaseException:
                # The pool would wait for the others to end their work.
                self._task.cancel()
                raise
        results = [self._results.get(code) or _skipped(code, self._stop) for code in self._items]
        diff = [change for each in results for change in each.pop("diff", [])]
        summary: Json = {"changed": any(each["changed"] for each in results), "instances": results, "diff": diff}
        if failed := [each for each in results if each.get("failed")]:
            skipped = sum("skipped" in each for each in results)
            what = f"{len(failed)} of {len(results)} instances failed, and {skipped} were skipped"
            quote = " ".join(f"[{each['code']}] {each['msg']}" for each in failed)
            reason: Reason = "data_lost" if self._has_lost_data else failed[0]["reason"]
            raise LifecycleError(reason, what, quote=quote, **summary)
        return summary

    @property
    def _has_lost_data(self) -> bool:
        return any(each.get("reason") == "data_lost" for each in self._results.values())

    @property
    def _stop(self) -> str:
        """Say why no further instance is begun."""
        limit, failures = self._options.max_failures, sum("failed" in each for each in self._results.values())
        if self._has_lost_data:
            return "another instance has lost data"
        return "max_failures was exceeded" if limit is not None and failures > limit else ""

    def _order(self) -> dict[str, set[str]]:
        """Map each code to those that must be done before it."""
        live = dependencies.graph(self._platform)
        listed = {
            code: item.settings["depends_on"] for code, item in self._items.items() if "depends_on" in item.settings
        }
        needs = {**live, **listed}
        ordering.refuse_cycle(needs)
        before: dict[str, set[str]] = {code: set() for code in self._items}
        for code in self._items:
            for needed in needs.get(code, []):
                if code in self._present and needed in self._absent:
                    raise InputError(f"{code} is to be present, and depends on {needed}, which is to be absent")
                if code in self._present and needed in self._present:
                    before[code].add(needed)
            # A dependant must have gone, or have dropped the dependency, first.
            for needed in self._absent.intersection([*live.get(code, []), *needs.get(code, [])]):
                before[needed].add(code)
        ordering.refuse_cycle(before)
        return before

    def _run(self, pool: ThreadPoolExecutor) -> None:
        sorter = graphlib.TopologicalSorter(self._before)
        sorter.prepare()
        position = {code: index for index, code in enumerate(self._items)}
        ready: collections.deque[str] = collections.deque()
        running: dict[Future[Json], str] = {}
        counts: collections.Counter[str] = collections.Counter()
        while True:
            ready.extend(sorted(sorter.get_ready(), key=position.__getitem__))
            while ready and len(running) < self._options.concurrency and not (counts["failed"] and self._stop):
                code = ready.popleft()
                running[pool.submit(self._converge_one, code)] = code
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                code = running.pop(future)
                result = self._results[code] = future.result()
                word = next((name for name in ("failed", "skipped", "changed") if result.get(name)), "unchanged")
                counts[word] += 1
                sorter.done(code)
                tally = ", ".join(f"{number} {name}" for name, number in sorted(counts.items()))
                self._task.report(f"{code}: {word} ({len(self._results)} of {len(self._items)} done: {tally})")

    def _converge_one(self, code: str) -> Json:
        if stopped := sorted(name for name in self._before[code] if self._results[name].keys() & {"failed", "skipped"}):
            return _skipped(code, f"{', '.join(stopped)} had to come first, and did not succeed")
        item = self._items[code]
        if code in self._followed:
            waiting = dataclasses.replace(item.waiting, wait=True, wait_for="healthy")
            item = dataclasses.replace(item, waiting=waiting, deleting=dataclasses.replace(item.deleting, wait=True))
        try:
            if code in self._absent:
                done_before = frozenset(self._before[code]) if self._task.check_mode else frozenset()
                return absent(self._platform, item, going_too=done_before)
            return present(self._platform, item, coming=self._present)
        except LifecycleError as error:
            reader = dataclasses.replace(self._task.reader, params={**self._task.params, **item.params})
            return {"code": code, "changed": False, **error.details, **failure(self._task, error, reader)}


def _skipped(code: str, why: str) -> Json:
    return {"code": code, "changed": False, "skipped": True, "msg": f"Not tried: {why}."}
