"""The keys of a Secret that its chart makes at random. Argo CD would change them with every rendering.

We hold them by entries in ignoreDifferences, which a sync respects. That keeps what is live, and copies nothing.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from typing import Callable

from .._base.resources import Key, Resource
from .._base.task import Json, dig
from .._model.application import REFRESH, Application
from .._model.objects import Managed, Passwords, SecretKeys
from .._model.plan import is_secret

GENERATED = "gitops.lifecycle/generated-secrets"
# Keys of which it is yet to show whether they are generated. Those of a new Secret are held until then.
UNSETTLED = "gitops.lifecycle/unsettled-secrets"
RESPECT = "RespectIgnoreDifferences=true"
_PATHS = ("jsonPointers", "jqPathExpressions")
_FIELDS = ("data", "stringData")
_TOKEN = "kubernetes.io/service-account-token"


def kept(app: Application) -> SecretKeys:
    """Our annotation tells our entries in ignoreDifferences from anyone else's."""
    return parsed(app.annotations.get(GENERATED, ""))


def unsettled(app: Application) -> SecretKeys:
    return parsed(app.annotations.get(UNSETTLED, ""))


def parsed(text: str) -> SecretKeys:
    found: SecretKeys = {}
    for word in text.split():
        if len(parts := word.split("/")) == 3:
            found = union(found, {("", "Secret", parts[0], parts[1]): frozenset(parts[2:])})
    return found


def as_text(keys: SecretKeys) -> str:
    return " ".join(f"{key[2]}/{key[3]}/{name}" for key in sorted(keys) for name in sorted(keys[key]))


def as_option(keys: SecretKeys) -> list[str]:
    return [f"{key[3]}/{name}" for key in sorted(keys) for name in sorted(keys[key])]


def among(keys: SecretKeys, listed: Collection[str]) -> SecretKeys:
    """Pick those that rotate_secrets lists."""
    return _where(keys, lambda key, name: f"{key[3]}/{name}" in listed)


def not_among(keys: SecretKeys, listed: Collection[str]) -> SecretKeys:
    return without(keys, among(keys, listed))


def holding(manifest: Json, passwords: Passwords) -> Json:
    """Give the manifest as it must be before a change's first write."""
    app = Application(manifest)
    waiting = union(without(unsettled(app), passwords.generated), passwords.first)
    return keeping(manifest, union(kept(app), passwords.generated, passwords.first), waiting)


def releasing(manifest: Json, passwords: Passwords) -> Json:
    """Give the manifest for once the change is stored. Without the refresh, the old source would fill the keys."""
    app, released = Application(holding(manifest, passwords)), passwords.released
    if not released:
        return app.raw
    app = Application(keeping(app.raw, without(kept(app), released), union(unsettled(app), released)))
    return app.annotated({REFRESH: "hard"})


def settled(app: Application, keys: SecretKeys, generated: SecretKeys) -> Json:
    """Give its manifest once it shows which of these keys are generated."""
    return keeping(app.manifest(), union(without(kept(app), keys), generated), without(unsettled(app), keys))


def keeping(manifest: Json, keys: SecretKeys, waiting: SecretKeys) -> Json:
    """Give the manifest with exactly these keys kept, and those unsettled."""
    app = Application(manifest)
    if (keys, waiting) == (kept(app), unsettled(app)):
        return manifest
    # While keys are only unsettled, their annotation tells whether the option is ours, to be taken out again.
    is_ours = RESPECT not in app.sync_options or RESPECT in app.annotations.get(UNSETTLED, "").split()
    note = f"{as_text(waiting)} {RESPECT if is_ours else ''}".strip() if waiting else None
    manifest = app.annotated({GENERATED: as_text(keys) or None, UNSETTLED: note})
    spec, earlier = manifest["spec"], entries(kept(app))
    spec["ignoreDifferences"] = [each for each in spec.get("ignoreDifferences") or [] if each not in earlier] + entries(
        keys
    )
    options = [
        each for each in dig(spec, "syncPolicy", "syncOptions") or [] if keys or not (is_ours and each == RESPECT)
    ]
    options += [RESPECT] if keys and RESPECT not in options else []
    spec["syncPolicy"] = {**(spec.get("syncPolicy") or {}), "syncOptions": options}
    return manifest


def held(app: Application, keys: SecretKeys, fields: Sequence[str] = _FIELDS) -> SecretKeys:
    """Pick those that a sync is sure to leave as they are in these fields. Most expressions cannot be judged."""

    def covers(entry: Json, field: str, name: str) -> bool:
        pointers = {f"/{field}", f"/{field}/{name}"} & {*(entry.get("jsonPointers") or [])}
        plain = {f".{field}{rest}" for rest in ("", "[]", f".{name}", f'."{name}"', f'["{name}"]')}
        return bool(pointers or plain & {*(entry.get("jqPathExpressions") or [])})

    def is_held(key: Key, name: str) -> bool:
        return all(any(covers(each, field, name) for each in holds_of(app, Resource(*key))) for field in fields)

    return _where(keys, is_held)


def holds_of(app: Application, secret: Resource | None) -> list[Json]:
    """List the entries of ignoreDifferences that a sync heeds for the data of this Secret, or of any."""
    names = {"namespace": secret.namespace, "name": secret.name} if secret else {}
    return [
        each
        for each in (app.spec.get("ignoreDifferences") or [] if RESPECT in app.sync_options else [])
        if each.get("kind") in ("Secret", "*") and each.get("group") in (None, "", "*")
        if all(each.get(field) in (None, "", name) for field, name in names.items())
        if any(path[1:].startswith(_FIELDS) for kind in _PATHS for path in each.get(kind) or [])
    ]


def holds_after_self_heal(app: Application, new: Application) -> bool:
    """Whether `new` relies on holds, and its auto-sync would be the first after a self-heal."""
    has_healed = dig(app.last_sync, "operation", "sync", "autoHealAttemptsCount")
    return bool(
        has_healed and (new.automation or {}).get("selfHeal") and RESPECT in new.sync_options and has_secrets(app)
    )


def of(secrets: Iterable[Resource]) -> SecretKeys:
    return filled({each.key: frozenset(each.manifest.get("data") or {}) for each in secrets if is_secret(each)})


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
    return filled(equal), filled(different), filled(new)


def only_live(rendered: Sequence[Managed]) -> SecretKeys:
    """Pick the live keys whose value the source does not give. Kubernetes fills the Secret of a token itself."""
    live = [each.live for each in rendered if each.live and each.target]
    return without(of(each for each in live if each.manifest.get("type") != _TOKEN), compared(rendered)[0])


def leaving(rendered: Iterable[Managed]) -> SecretKeys:
    """Pick the live keys that the source of their Secret lacks. Another's key stays in what Argo CD predicts."""
    found = {}
    for each in rendered:
        if each.live and each.target and is_secret(each.live):
            staying = {*(dig(each.predicted, "data") or {}), *(each.target.manifest.get("data") or {})}
            found[each.key] = frozenset(each.live.manifest.get("data") or {}) - staying
    return filled(found)


def union(*parts: SecretKeys) -> SecretKeys:
    return {key: frozenset().union(*(each.get(key, ()) for each in parts)) for part in parts for key in part}


def common(one: SecretKeys, other: SecretKeys) -> SecretKeys:
    return without(one, without(one, other))


def without(one: SecretKeys, other: SecretKeys) -> SecretKeys:
    return filled({key: names - other.get(key, frozenset()) for key, names in one.items()})


def described(keys: SecretKeys) -> str:
    return "; ".join(f"{', '.join(sorted(names))} of Secret {key[2]}/{key[3]}" for key, names in sorted(keys.items()))


def _where(keys: SecretKeys, fits: Callable[[Key, str], bool]) -> SecretKeys:
    return filled({key: frozenset(name for name in names if fits(key, name)) for key, names in keys.items()})


def filled(keys: SecretKeys) -> SecretKeys:
    """Leave out the Secrets that have no key."""
    return {key: names for key, names in keys.items() if names}


def _entry(key: Key, names: Iterable[str]) -> Json:
    pointers = [f"/{field}/{name}" for name in sorted(names) for field in _FIELDS]
    return {"kind": "Secret", "namespace": key[2], "name": key[3], "jsonPointers": pointers}
