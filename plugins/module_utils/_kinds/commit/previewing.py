"""A preview pushes its files too. It keeps each Helm value disguised until a rendering shows that it is no secret."""

from __future__ import annotations

import re
from typing import Any, Callable

from ..._base.masking import DISGUISE, texts
from ..._base.resources import counted
from ..._base.task import Task
from .impact import Impact


def planned(task: Task, unsure: set[str], plan_without: Callable[[set[str]], Impact]) -> Impact:
    """Each round reveals at least one value, or is the last."""
    while (left := _still_unsure(found := plan_without(unsure), unsure)) != unsure:
        unsure = left
    if unsure := unsure - task.secrets:
        task.secrets |= unsure
        task.warn(f"This preview is made with a disguise for {counted(len(unsure), 'value')} that may fill a Secret.")
    return found


def _still_unsure(found: Impact, unsure: set[str]) -> set[str]:
    """Argo CD masks a Secret's data, and an Application only hands its Helm values on."""
    rendered = {key: each for visit in found.visits for key, each in visit.rendering.items()}
    has_secrets = any(key[:2] == ("", "Secret") for key in rendered)
    if rendered and not has_secrets and not any(visit.doubt for visit in found.visits):
        return set()
    shown = "\n".join(texts(_without_values([*rendered.values(), *(visit.call.new for visit in found.visits)])))
    return {each for each in unsure if not re.search(rf"(?<!\w){re.escape(each.translate(DISGUISE))}(?!\w)", shown)}


def _without_values(data: Any) -> Any:
    if isinstance(data, dict):
        return {key: _without_values(each) for key, each in data.items() if key not in ("helm", "generators")}
    return [*map(_without_values, data)] if isinstance(data, list) else data
