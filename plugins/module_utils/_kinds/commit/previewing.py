"""A preview pushes its files too. It keeps each Helm value disguised until a rendering shows that it is no secret."""

from __future__ import annotations

import re
import secrets
from typing import Any, Callable

from ..._base.masking import lookalike, texts
from ..._base.resources import counted
from ..._base.task import Task
from .impact import Impact

_ALPHABETS = {"a": "abcdef", "A": "ABCDEF", "1": "123456789"}


def planned(task: Task, unsure: set[str], plan_with: Callable[[dict[str, str]], Impact]) -> Impact:
    """Each round reveals at least one value, or is the last."""
    masks = {each: _mask(each) for each in unsure}
    while (left := _still_unsure(found := plan_with(masks), masks)) != masks:
        masks = left
    if hidden := masks.keys() - task.secrets:
        task.secrets |= hidden
        task.warn(
            f"This preview is made with a disguise for {counted(len(hidden), 'value')} that may fill a Secret. "
            "What a chart computes from those, such as a checksum, will differ in the real run."
        )
    return found


def _mask(value: str) -> str:
    """It is random, so that one value that shows is not taken for another of the same form. Hex stays hex."""
    return "".join(secrets.choice(_ALPHABETS.get(each, each)) for each in lookalike(value))


def _still_unsure(found: Impact, masks: dict[str, str]) -> dict[str, str]:
    """Argo CD masks a Secret's data, and an Application only hands its Helm values on."""
    rendered = [pair for visit in found.visits for pair in visit.rendering.items()]
    has_secrets = any(key[:2] == ("", "Secret") for key, _ in rendered)
    if rendered and not has_secrets and not any(visit.doubt for visit in found.visits):
        return {}
    manifests = [*(each for _, each in rendered), *(visit.call.new for visit in found.visits)]
    shown = "\n".join(texts(_without_values(manifests)))
    return {value: mask for value, mask in masks.items() if not re.search(rf"(?<!\w){re.escape(mask)}(?!\w)", shown)}


def _without_values(data: Any) -> Any:
    if isinstance(data, dict):
        return {key: _without_values(each) for key, each in data.items() if key not in ("helm", "generators")}
    return [*map(_without_values, data)] if isinstance(data, list) else data
