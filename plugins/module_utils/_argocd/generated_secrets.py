"""Keeps the keys of a Secret that its chart makes at random. Argo CD would change them with every rendering.

Argo CD masks Secrets, and shows only whether a rendered key equals the live one. So a key is generated if the
Application's own rendering equals the live one, and a second rendering of the same sources does not.
"""

from __future__ import annotations

import base64
import json
from collections.abc import Iterable
from typing import TYPE_CHECKING

from .._base.errors import LifecycleError
from .._base.resources import Key
from .._base.task import Json
from .._base.waiting import Pending, Wait
from .._model.application import Application
from .handle import AppHandle
from .owned_objects import Managed, managed

if TYPE_CHECKING:
    from .preview import Preview

GENERATED = "gitops.lifecycle/generated-secrets"
RESPECT = "RespectIgnoreDifferences=true"
SECRETS_SECONDS = 20
# For each Secret, some of its keys.
SecretKeys = dict[Key, frozenset[str]]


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
    return _pruned(equal), _pruned(different), _pruned(new)


def find(handle: AppHandle, preview: Preview) -> SecretKeys:
    return common(compared(_own_rendering(handle))[0], compared(preview.render(handle.app.spec))[1])


def _own_rendering(handle: AppHandle) -> list[Managed]:
    """Argo CD renders again whenever the cluster gains a CRD. Until self-heal has applied that, no key is equal."""
    name, task = handle.app.name, handle.argocd.task
    own: list[Managed] = []

    def unsynced() -> SecretKeys:
        return compared(each for each in own if each.differs)[1]

    def look() -> bool | Pending:
        own[:] = managed(handle)
        heals = (handle.app.automation or {}).get("selfHeal")
        return not (heals and unsynced()) or Pending("waiting for its Secrets to be synced", soon=True)

    try:
        Wait(task, name, f"the sync of the Secrets of {name}", SECRETS_SECONDS).until(look)
    except LifecycleError as error:
        if error.reason != "stalled":
            raise
    if unsynced():
        task.warn(f"These are not synced, so nothing tells if {name} generates them: {described(unsynced())}.")
    return own


def now_given(preview: Preview, spec: Json, rendered: list[Managed], keys: SecretKeys, texts: list[str]) -> SecretKeys:
    """Pick the keys that `spec` fills with one of these texts from its values, and so no longer generates."""
    names = {
        each.key: frozenset(each.target.manifest.get("data") or {}) for each in rendered if each.target and each.live
    }
    keys = common(keys, names)
    among = ", ".join(json.dumps(base64.b64encode(text.encode()).decode()) for text in texts)

    def differing(asked: SecretKeys) -> set[Key]:
        """All is ignored but an asked key that equals a text, so only such a Secret is OutOfSync."""
        entries = [_question(key, names[key], asked.get(key, frozenset()), among) for key in keys]
        app = preview.compare({**spec, "ignoreDifferences": entries})
        return {each.key for each in app.out_of_sync} & keys.keys()

    if not (texts and keys) or not (suspects := differing(keys)):
        return {}
    # A Secret that differs when nothing is asked would answer yes to every question.
    suspects -= differing({})
    found: SecretKeys = {}
    for key in suspects:
        found[key] = frozenset(
            name for name in keys[key] if len(keys[key]) == 1 or key in differing({key: frozenset([name])})
        )
    return _pruned(found)


def union(one: SecretKeys, other: SecretKeys) -> SecretKeys:
    return {key: one.get(key, frozenset()) | other.get(key, frozenset()) for key in {*one, *other}}


def common(one: SecretKeys, other: SecretKeys) -> SecretKeys:
    return without(one, without(one, other))


def without(one: SecretKeys, other: SecretKeys) -> SecretKeys:
    return _pruned({key: names - other.get(key, frozenset()) for key, names in one.items()})


def described(keys: SecretKeys) -> str:
    return "; ".join(f"{', '.join(sorted(names))} of Secret {key[2]}/{key[3]}" for key, names in sorted(keys.items()))


def _pruned(keys: SecretKeys) -> SecretKeys:
    return {key: names for key, names in keys.items() if names}


def _entry(key: Key, names: Iterable[str]) -> Json:
    pointers = [f"/{field}/{name}" for name in sorted(names) for field in ("data", "stringData")]
    return {"kind": "Secret", "namespace": key[2], "name": key[3], "jsonPointers": pointers}


def _question(key: Key, names: frozenset[str], asked: frozenset[str], among: str) -> Json:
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
