"""Finds the values that look like a secret in clear. A reference to one, or an encrypted one, is none."""

from __future__ import annotations

import functools
import re
from collections.abc import Collection, Iterator
from typing import Any, Callable

from .masking import MASK, as_data, assigned, has_login, holds_secret
from .task import Json, dig
from .yaml_text import dump, merged

_ELSEWHERE = re.compile(
    r"\s*(ENC[\[(]|\$ANSIBLE_VAULT|-----BEGIN (AGE|PGP) (ENC|MESSAGE)|\{cipher\}|vault:|ref\+|op://|arn:aws"
    r"|<(path:|[\w-]+>)|\$\{|\$\([\w.]+\)|\{\{|Ag[A-Za-z0-9+/=]{100})"
)
_NO_SECRET = ("true", "false", "null", "~", "|", ">", "|-", ">-", "{}", "[]", MASK)
# What is below one of these names a secret, or holds it sealed.
_REFERENCE = re.compile(r"^existing.*Secret|(Ref|From|^encryptedData|^sops|^externalSecrets?|^secretKeys)$")
_NAMES_A_SECRET = re.compile(
    r"(^|[-_])(tls|ca|cert|config|pull)[-_]?secrets?$|[a-z](Tls|Cert|Config|Pull)Secrets?$", re.IGNORECASE
)


def paths(data: Any, earlier: Any = None) -> list[str]:
    """Name those that are not in `earlier` already."""
    known = set(_found(earlier, ""))
    return [path for path, value in _found(data, "") if (path, value) not in known]


def values(data: Any, earlier: Any = None) -> set[str]:
    """Give the texts themselves that are not in `earlier` already."""
    return {str(value) for _, value in _found(data, "")} - {str(value) for _, value in _found(earlier, "")}


def dropped(before: list[Any], after: list[Any]) -> set[str]:
    """Give the texts in whose place none stands any more. Each side is a list of documents."""
    old, new = ([each for part in side for each in _found(part, "")] for side in (before, after))
    filled = {path for path, _ in new}
    return {str(value) for path, value in old if path not in filled} - {str(value) for _, value in new}


def withheld(data: Any) -> Any:
    """Put the mask in the place of each. Unlike that of a result, it spares what only names a secret."""
    return replaced(data, places(data), lambda _path, _text: MASK)


def places(data: Any) -> dict[str, set[str]]:
    """Give the texts at each path."""
    found: dict[str, set[str]] = {}
    for path, value in _found(data, ""):
        found.setdefault(path, set()).add(str(value))
    return found


def replaced(data: Any, where: Collection[str], mask: Callable[[str, str], str]) -> Any:
    """Put what `mask` makes of a path and its text at each of these paths. A comment with a secret is dropped."""

    def walk(value: Any, path: str) -> Any:
        if isinstance(value, list):
            return [walk(item, f"{path}[{index}]") for index, item in enumerate(value)]
        if not isinstance(value, dict):
            return mask(path, str(value)) if path in where else value
        found = {}
        for key, item in value.items():
            inner = walk(read := as_data(str(key), item), f"{path}.{key}" if path else str(key))
            is_clean = inner == read and (read is item or not commented(item))
            found[key] = item if is_clean else inner if read is item else dump(inner)
        return found

    return walk(data, "")


def _found(data: Any, path: str, *, is_secret: bool = False) -> Iterator[tuple[str, Any]]:
    if isinstance(data, dict):
        if data.get("kind") in ("ExternalSecret", "SealedSecret"):
            return
        data = {str(key): item for key, item in data.items()}
        for key, item in data.items():
            inner = f"{path}.{key}" if path else key
            if key == "parameters" and isinstance(item, list):
                secrets = values(_set_by(item))
                given = (dig(each, "value") for each in item)
                yield from (
                    (f"{inner}[{index}].value", each) for index, each in enumerate(given) if str(each) in secrets
                )
            if not (_REFERENCE.search(key) or _is_pointer(data, key)):
                yield from _found(as_data(key, item), inner, is_secret=is_secret or _is_named(data, key, path))
    elif isinstance(data, list):
        for index, item in enumerate(data):
            yield from _found(item, f"{path}[{index}]", is_secret=is_secret)
    elif data not in (None, "", "true", "false") and not isinstance(data, bool) and not _ELSEWHERE.match(str(data)):
        inside = [each for each in assigned(str(data)) if not (_ELSEWHERE.match(each) or each.lower() in _NO_SECRET)]
        yield from [(path, data)] if is_secret or has_login(str(data)) else [(path, each) for each in inside]


def _is_named(mapping: Json, key: str, path: str) -> bool:
    """Below `secret`, a mapping may be settings. Only that of a Secret's data is all secret."""
    above, value = path.rpartition(".")[2], as_data(key, mapping[key])
    if isinstance(value, dict):
        return holds_secret(mapping, key) and key in ("data", "stringData")
    is_its_value = holds_secret({}, above) and (key == "value" or key.isupper() or key.isdigit())
    is_listed = above == "secrets" and isinstance(value, str) and not key.lower().endswith("name")
    return holds_secret(mapping, key) or is_its_value or is_listed


def _is_pointer(mapping: dict[str, Any], key: str) -> bool:
    """Beside the name of a Secret, `secretKey` is the name of its key."""
    is_key_name = key == "secretKey" and (mapping.get("secretName") or mapping.get("existingSecret"))
    items = mapping[key] if isinstance(mapping[key], list) else [mapping[key]]
    return bool(is_key_name or _NAMES_A_SECRET.search(key)) and not any(isinstance(each, dict) for each in items)


def commented(text: str) -> list[str]:
    """Collect the secrets in the comments of a YAML text."""
    found = (each for comment in re.findall(r"(?m)(?:^|\s)#(.*)", text) for each in assigned(comment))
    return [each for each in found if not (_ELSEWHERE.match(each) or each.lower() in _NO_SECRET)]


def _set_by(parameters: list[Any]) -> Json:
    """Give the values that Helm's parameters amount to. An item of a list is a key here."""
    found: Json = {}
    for each in [each for each in parameters if isinstance(each, dict)]:
        *above, last = re.sub(r"\[(\d+)\]", r".\1", str(each.get("name", ""))).split(".")
        found = merged(
            found, functools.reduce(lambda inner, key: {key: inner}, reversed(above), {last: each.get("value")})
        )
    return found
