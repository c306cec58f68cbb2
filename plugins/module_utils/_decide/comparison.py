"""Compares specs by meaning. Argo CD drops most empty values when it stores one, so those are no difference."""

from __future__ import annotations

import copy
import re
from typing import Any

from .._base.errors import InputError
from .._base.task import Json, dig
from .._base.yaml_text import same
from .._model.application import Application, sources_of
from .._model.difference import Difference

# Users' own data, in which null, false and empty values mean something.
VERBATIM = frozenset(
    (
        "valuesObject",
        "elements",
        "values",
        "labels",
        "annotations",
        "commonLabels",
        "commonAnnotations",
        "matchLabels",
        "map",
    )
)
# Settings that mean something by being there at all.
KEPT_WHEN_EMPTY = frozenset(
    ("automated", "retry", "plugin", "managedNamespaceMetadata", "orphanedResources", "clusters")
)
# Settings whose default is not their zero.
KEPT_WHEN_ZERO = frozenset(
    ("enabled", "revisionHistoryLimit", "warn", "requeueAfterSeconds", "factor", "string", "maxUpdate")
)
_STEP = re.compile(r"\.?([^.\[\]]+)|\[(\d+|\*)\]")
_LARGEST_EXACT = 2**53


def meaning(data: Any) -> Any:
    """Reduce a spec to what the server would keep of it."""
    if isinstance(data, list):
        return [meaning(item) for item in data]
    if not isinstance(data, dict):
        return data
    kept = {}
    for key, value in data.items():
        reduced = _as_go_reads(value) if key in VERBATIM else meaning(value)
        if reduced or (reduced == {} and key in KEPT_WHEN_EMPTY) or (reduced is not None and key in KEPT_WHEN_ZERO):
            kept[key] = reduced
    return kept


def equivalent(left: Any, right: Any) -> bool:
    return same(meaning(left), meaning(right))


def without_nulls(data: Any) -> Any:
    if isinstance(data, dict):
        return {key: without_nulls(value) for key, value in data.items() if value is not None}
    return [without_nulls(item) for item in data] if isinstance(data, list) else data


def lost_fields(sent: Any, stored: Any, path: str) -> list[str]:
    """Name what was sent, and is not in the reply."""
    if isinstance(sent, dict) and isinstance(stored, dict):
        return [lost for key, value in sent.items() for lost in lost_fields(value, stored.get(key), f"{path}.{key}")]
    if isinstance(sent, list) and isinstance(stored, list) and len(sent) == len(stored):
        return [lost for index, pair in enumerate(zip(sent, stored)) for lost in lost_fields(*pair, f"{path}[{index}]")]
    return [] if same(sent, stored) else [path]


def parse_path(path: str) -> list[str]:
    """Read `spec.sources[0].targetRevision`, with `[*]` for every item, or a JSON pointer."""
    if path.startswith("/"):
        steps = [step.replace("~1", "/").replace("~0", "~") for step in path.split("/")[1:]]
    else:
        steps = [] if _STEP.sub("", path) else [key or index for key, index in _STEP.findall(path)]
    if len(steps) < 2 or steps[0] not in ("spec", "metadata") or not all(steps):
        raise InputError(f"ignore_fields: {path!r} is not a path such as spec.source.helm.parameters")
    return steps


def keeping(desired: Json, live: Json, paths: list[list[str]]) -> Json:
    """Return `desired` with whatever `live` has at these paths, which another writer owns."""
    result = copy.deepcopy(desired)
    for steps in paths:
        result = _keep(result, live, steps)
    return result


def _keep(desired: Any, live: Any, steps: list[str]) -> Any:
    if not steps:
        return copy.deepcopy(live)
    step, rest = steps[0], steps[1:]
    if isinstance(desired, list):
        # An item that the server does not have yet is ours to give.
        known = dict(enumerate(live)) if isinstance(live, list) else {}
        chosen = [index for index in known if step in ("*", str(index))]
        return [_keep(item, known[index], rest) if index in chosen else item for index, item in enumerate(desired)]
    if not isinstance(desired, dict) and not (desired is None and isinstance(live, dict)):
        return desired
    value = _keep((desired or {}).get(step), live.get(step) if isinstance(live, dict) else None, rest)
    others = {key: item for key, item in (desired or {}).items() if key != step}
    return (others if desired is not None else None) if value is None else {**others, step: value}


def _as_go_reads(data: Any) -> Any:
    if isinstance(data, dict):
        return {key: _as_go_reads(value) for key, value in data.items()}
    if isinstance(data, list):
        return [_as_go_reads(item) for item in data]
    return float(data) if isinstance(data, int) and _LARGEST_EXACT < abs(data) < 1e308 else data


def compared_with_spec(app: Application) -> bool:
    compared = dig(app.status, "sync", "comparedTo") or {}
    destination = compared.get("destination") or {}
    # Some versions add the URL to a destination that names its cluster.
    same_destination = all(destination.get(key) == value for key, value in app.site.destination.items())
    return (
        bool(app.sync_status)
        and same_destination
        and destination.get("namespace", "") == app.site.destination.get("namespace", "")
        and (not app.sources or same_sources(compared, app))
        and equivalent(compared.get("ignoreDifferences") or [], app.spec.get("ignoreDifferences") or [])
    )


def same_sources(part_of_status: Json, app: Application) -> bool:
    """The controller writes the status by merge patch, which drops the nulls in Helm values."""
    return equivalent(without_nulls(sources_of(part_of_status)), without_nulls(app.sources))


def comparable(manifest: Json | None) -> Json | None:
    if manifest is None:
        return None
    shared = {field: manifest["metadata"].get(field) for field in ("labels", "annotations", "finalizers")}
    return {
        "metadata": {field: value for field, value in shared.items() if value},
        "spec": meaning(manifest.get("spec") or {}),
    }


def difference(name: str, before: Application | None, after: Json | None) -> Difference:
    return Difference(f"Application {name}", comparable(before.raw if before else None), comparable(after))


def changes_deployment(app: Application, new: Application) -> bool:
    return not equivalent(*([each.sources, each.site.destination, each.namespace_metadata] for each in (app, new)))


def changes_policy(app: Application, new: Application) -> bool:
    return not equivalent(
        *([each.automation, each.sync_options, each.spec.get("ignoreDifferences") or []] for each in (app, new))
    )


def rebased(before: Any, after: Any, onto: Any) -> Any:
    """Make to `onto` the change from `before` to `after`. None stands for what is missing."""
    if same(before, after):
        return onto
    if all(isinstance(each, dict) for each in (before, after, onto)):
        found = {key: rebased(before.get(key), after.get(key), onto.get(key)) for key in {**after, **onto}}
        return {key: value for key, value in found.items() if value is not None}
    if all(isinstance(each, list) and len(each) == len(before) for each in (before, after, onto)):
        return [*map(rebased, before, after, onto)]
    return after
