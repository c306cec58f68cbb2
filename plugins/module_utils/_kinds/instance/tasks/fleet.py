"""Converges a list of instances side by side, in dependency order, over one event stream and one connection pool."""

from __future__ import annotations

import dataclasses

from ...._base import ordering
from ...._base.adapter import failure, validated
from ...._base.errors import InputError, LifecycleError
from ...._base.options import typed
from ...._base.task import Json, Task, given
from ...._engine.batch import Batch
from ...._engine.previewing import previewed
from ...._git import urls
from .. import dependencies
from ..delete import absent
from ..options import CODE, INSTANCE, InstanceOptions
from ..platform import Platform
from ..values.layout import Layout
from .instance import present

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
    # The fleet's own delete_after is for those of its entries that are absent.
    task.warn(*(item.unused_grace for item, entry in zip(items.values(), options.instances) if "delete_after" in entry))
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
        self._before = self._order()
        self._followed = frozenset().union(*self._before.values())

    def converge(self) -> Json:
        batch = Batch(self._task, "code", self._before, self._options.concurrency, self._options.max_failures)
        with self._platform.argocd.events.shared():
            results = batch.run(self._converge_one)
        diff = [change for each in results for change in each.pop("diff", [])]
        summary: Json = {"changed": any(each["changed"] for each in results), "instances": results, "diff": diff}
        return batch.require_success(results, "instances", summary)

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

    def _converge_one(self, code: str) -> Json:
        item = self._items[code]
        if code in self._followed:
            waiting = dataclasses.replace(item.waiting, wait=True, wait_for="healthy")
            item = dataclasses.replace(item, waiting=waiting, deleting=dataclasses.replace(item.deleting, wait=True))
        try:
            if code in self._absent:
                is_later = self._task.check_mode or item.delete_after
                done_before = frozenset(self._before[code] if is_later else ())
                return absent(self._platform, item, going_too=done_before)
            return present(self._platform, item, coming=self._present)
        except LifecycleError as error:
            reader = dataclasses.replace(self._task.reader, params={**self._task.params, **item.params})
            return {"changed": False, **error.details, **failure(self._task, error, reader)}
