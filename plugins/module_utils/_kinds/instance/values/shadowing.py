"""Finds values that have no effect, since Helm lays a later file, inline values or a parameter over them."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

from ...._base.errors import LifecycleError
from ...._base.resources import MOST_NAMED
from ...._base.task import Json, dig
from ...._base.yaml_text import same
from ...._model.application import Application
from .files import ValuesFiles
from .layout import chart_source, inline_values

Path = tuple[str, ...]
# Each value that is hidden, and by what.
Hidden = dict[Path, str]


def refuse(manifest: Json, files: ValuesFiles) -> None:
    """Raise if a planned change of a value would have no effect."""
    app, names, found = Application(manifest), files.read_by(Application(manifest)), {}
    for name, before, after in files.changes:
        changed = {path: value for path, value in _leaves(after) if not _holds(before, path, value)}
        later = names[names.index(name) + 1 :] if name in names else []
        found.update(_hidden(changed, [*((each, files.meaning(each)) for each in later), *_layers(app)]))
    if found:
        advice = "Nothing was changed. Change it there, or remove it from there."
        raise LifecycleError(
            "conflict", f"this change of {app.name} would have no effect: {described(found)}", advice=advice
        )


def by_spec(app: Application, values: Json) -> Hidden:
    return _hidden(dict(_leaves(values)), _layers(app))


def described(hidden: Hidden) -> str:
    return "; ".join(f"{'.'.join(path)} is overridden by {by}" for path, by in [*hidden.items()][:MOST_NAMED])


def _hidden(wanted: dict[Path, Any], layers: list[tuple[str, Json]]) -> Hidden:
    found = {}
    for path, value in wanted.items():
        last = next(((by, data) for by, data in reversed(layers) if _speaks_of(data, path)), None)
        if last and not _holds(last[1], path, value):
            found[path] = last[0]
    return found


def _layers(app: Application) -> list[tuple[str, Json]]:
    helm = chart_source(app.sources).get("helm") or {}
    layers = [("the Application's inline values", inline_values(helm))]
    for parameter in [*(helm.get("parameters") or []), *(helm.get("fileParameters") or [])]:
        # An index replaces the whole list.
        keys = re.split(r"(?<!\\)\.", parameter.get("name", "").partition("[")[0])
        nested = parameter.get("value")
        for key in reversed(keys):
            nested = {key.replace("\\.", "."): nested}
        layers.append(("a Helm parameter of the Application", nested))
    return layers


def _leaves(data: Json, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    for key, value in data.items():
        yield from _leaves(value, (*path, key)) if isinstance(value, dict) else [((*path, key), value)]


def _speaks_of(data: Any, path: Path) -> bool:
    """Whether it sets that value, or one above it that is no mapping."""
    if not path or not isinstance(data, dict):
        return True
    return path[0] in data and _speaks_of(data[path[0]], path[1:])


def _holds(data: Json, path: Path, value: Any) -> bool:
    """A parameter is always text."""
    found = dig(data, *path)
    return _speaks_of(data, path) and (same(found, value) or found == json.dumps(value))
