"""The keys of a Secret that its chart makes at random. Argo CD would change them with every rendering.

Argo CD masks Secrets, and shows only whether a rendered key equals the live one. So a key is generated if the
Application's own rendering equals the live one, and a second rendering of the same sources does not.
"""

from __future__ import annotations

import json
from collections.abc import Iterable

from .._base.resources import Key
from .._base.task import Json
from .._model.application import Application
from .._model.objects import Managed, SecretKeys

GENERATED = "gitops.lifecycle/generated-secrets"
RESPECT = "RespectIgnoreDifferences=true"
_FIELDS = ("data", "stringData")


def kept(app: Application) -> SecretKeys:
    """Our annotation tells our entries in ignoreDifferences from anyone else's."""
    return parsed(app.annotations.get(GENERATED, ""))


def parsed(text: str) -> SecretKeys:
    found: SecretKeys = {}
    for word in text.split():
        if len(parts := word.split("/")) == 3:
            found = union(found, {("", "Secret", parts[0], parts[1]): frozenset(parts[2:])})
    return found


def as_text(keys: SecretKeys) -> str:
    return " ".join(f"{key[2]}/{key[3]}/{name}" for key in sorted(keys) for name in sorted(keys[key]))


def keeping(manifest: Json, keys: SecretKeys) -> Json:
    """Return the manifest with exactly these keys kept."""
    app = Application(manifest)
    if keys == kept(app):
        return manifest
    earlier, manifest = entries(kept(app)), app.manifest()
    spec, annotations = manifest["spec"], manifest["metadata"]["annotations"]
    others = [each for each in spec.get("ignoreDifferences") or [] if each not in earlier]
    spec["ignoreDifferences"] = others + entries(keys)
    policy = spec["syncPolicy"] = spec.get("syncPolicy") or {}
    policy["syncOptions"] = list(dict.fromkeys([*(policy.get("syncOptions") or []), RESPECT]))
    annotations.pop(GENERATED, None)
    if keys:
        annotations[GENERATED] = as_text(keys)
    return manifest


def entries(keys: SecretKeys) -> list[Json]:
    return [_entry(*pair) for pair in sorted(keys.items())]


def has_secrets(app: Application) -> bool:
    return any(each.key[:2] == ("", "Secret") for each in app.rendered)


def compared(rendered: Iterable[Managed]) -> tuple[SecretKeys, SecretKeys, SecretKeys]:
    """Split the rendered keys into those that equal the live ones, those that differ, and those that are new."""
    equal, different, new = {}, {}, {}
    for each in rendered:
        if each.target and each.key[:2] == ("", "Secret"):
            target, live = each.target.manifest.get("data") or {}, (each.live and each.live.manifest.get("data")) or {}
            equal[each.key] = frozenset(name for name in target if live.get(name) == target[name])
            new[each.key] = frozenset(target.keys() - live.keys())
            different[each.key] = frozenset(target) - equal[each.key] - new[each.key]
    return _filled(equal), _filled(different), _filled(new)


def union(one: SecretKeys, other: SecretKeys) -> SecretKeys:
    return {key: one.get(key, frozenset()) | other.get(key, frozenset()) for key in {*one, *other}}


def common(one: SecretKeys, other: SecretKeys) -> SecretKeys:
    return without(one, without(one, other))


def without(one: SecretKeys, other: SecretKeys) -> SecretKeys:
    return _filled({key: names - other.get(key, frozenset()) for key, names in one.items()})


def described(keys: SecretKeys) -> str:
    return "; ".join(f"{', '.join(sorted(names))} of Secret {key[2]}/{key[3]}" for key, names in sorted(keys.items()))


def _filled(keys: SecretKeys) -> SecretKeys:
    return {key: names for key, names in keys.items() if names}


def _entry(key: Key, names: Iterable[str]) -> Json:
    pointers = [f"/{field}/{name}" for name in sorted(names) for field in _FIELDS]
    return {"kind": "Secret", "namespace": key[2], "name": key[3], "jsonPointers": pointers}


def question(key: Key, names: frozenset[str], asked: frozenset[str], among: str) -> Json:
    entry = _entry(key, names - asked)
    entry["jsonPointers"] += [
        "/metadata/annotations",
        "/metadata/labels",
        "/metadata/finalizers",
        "/type",
        "/immutable",
    ]
    # Only the live object has a uid.
    entry["jqPathExpressions"] = ["select(.metadata.uid != null) | .data"]
    for name in map(json.dumps, sorted(asked)):
        entry["jqPathExpressions"] += [
            f".data[{name}] | select(IN({among}) | not)",
            f".stringData[{name}] | select(tostring | @base64 | IN({among}) | not)",
        ]
    # An empty map would differ from a missing one.
    entry["jqPathExpressions"].append(".data, .stringData | select(length == 0)")
    return entry


def ignored(app: Application, keys: SecretKeys, *, surely: bool = False) -> SecretKeys:
    """Pick those that its ignoreDifferences may cover. Of most expressions it cannot be told what they select."""

    def covers(entry: Json, key: Key, name: str) -> bool:
        fits = entry.get("kind") in ("Secret", "*") and entry.get("group") in (None, "", "*")
        fits &= entry.get("namespace") in (None, "", key[2]) and entry.get("name") in (None, "", key[3])
        pointers = {f"/{field}{rest}" for field in _FIELDS for rest in ("", f"/{name}")}
        plain = {f".{field}{rest}" for field in _FIELDS for rest in ("", "[]", f".{name}", f'."{name}"', f'["{name}"]')}
        expressions = [each for each in entry.get("jqPathExpressions") or [] if each in plain or not surely]
        return fits and bool(expressions or pointers.intersection(entry.get("jsonPointers") or []))

    listed = app.spec.get("ignoreDifferences") or []
    return _filled(
        {
            key: frozenset(name for name in names if any(covers(entry, key, name) for entry in listed))
            for key, names in keys.items()
        }
    )


def held(app: Application, keys: SecretKeys) -> SecretKeys:
    """Pick those that a sync of it leaves as they are."""
    return ignored(app, keys, surely=True) if RESPECT in app.sync_options else {}
