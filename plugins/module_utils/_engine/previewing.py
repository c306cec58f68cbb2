"""The option `preview`: check mode that also shows what would happen in the cluster."""

from __future__ import annotations

import collections
from typing import Callable

from .._base.errors import LifecycleError
from .._base.resources import Resource
from .._base.task import Json, Task, given
from .._decide import previews
from .._model.plan import volumes_in


def previewed(task: Task, run: Callable[[], Json]) -> Json:
    """Unlike check mode, it may have a temporary Application and a candidate commit."""
    if not given(task.params).get("preview"):
        return run()
    task.check_mode = task.previews = True
    try:
        result = run()
    except LifecycleError as error:
        error.details["changed"] = False
        raise
    for each in result.get("instances", [result]):
        _complete(each)
    if "instances" in result:
        result.update(_of_fleet(task, result["instances"]))
    task.warn(*result["alerts"])
    diff = [
        {"prepared": each["diff"]}
        for one in result.get("instances", [result])
        for each in one["changes"]
        if each["diff"]
    ]
    return {**result, "changed": False, "diff": [*result.get("diff", []), *diff]}


def _complete(result: Json) -> None:
    """A delete needs no rendering: its plan says what goes."""
    going = [Resource.from_entry(each) for each in result.get("deleted", [])] if "changes" not in result else []
    result.setdefault("changes", [previews.entry(each, "delete", "", "") for each in going])
    result.setdefault("alerts", [f"The volume {each} is deleted, with its data." for each in volumes_in(going)])
    result.update(would_change=bool(result["changed"] or result["changes"]), changed=False)


def _of_fleet(task: Task, results: list[Json]) -> Json:
    counts = collections.Counter(each["action"] for one in results for each in one["changes"])
    for each in [] if task.diff_mode else [each for one in results for each in one["changes"]]:
        each["diff"] = ""
    changing = [each["code"] for each in results if each["would_change"]]
    return {
        "would_change": bool(changing),
        "summary": {"instances": changing, **{action: counts[action] for action in ("create", "update", "delete")}},
        "alerts": [f"{each['code']}: {alert}" for each in results for alert in each["alerts"]],
    }
