"""Finds the values that look like a secret in clear. A reference to one, or an encrypted one, is none."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from .masking import MASK, as_data, assigned, has_url_password, holds_secret, without_credentials
from .yaml_text import dump

_ELSEWHERE = re.compile(
    r"\s*(ENC[\[(]|\$ANSIBLE_VAULT|-----BEGIN (AGE|PGP) (ENC|MESSAGE)|\{cipher\}|vault:|ref\+|op://|arn:aws"
    r"|<(path:|[\w-]+>)|\$[{(]|\{\{|Ag[A-Za-z0-9+/=]{100})"
)
_NO_SECRET = ("true", "false", "null", "~", "|", ">", "|-", ">-", "{}", "[]", MASK)
# What is below one of these names a secret, or holds it sealed.
_REFERENCE = re.compile(
    r"^existing.*Secret|(Ref|From|^encryptedData|^sops|^externalSecrets?|PullSecrets?|pull-secret|^secretKeys)$"
)
_NAMES_A_SECRET = re.compile(
    r"(^|[-_])(tls|ca|cert|config)[-_]?secret$|[a-z](Tls|TLS|Cert|Config)Secret$", re.IGNORECASE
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
    places = {path for path, _ in new}
    return {str(value) for path, value in old if path not in places} - {str(value) for _, value in new}


def withheld(data: Any) -> Any:
    """Put the mask in the place of each. Unlike that of a result, it spares what only names a secret."""
    places = set(paths(data))

    def walk(value: Any, path: str) -> Any:
        if isinstance(value, list):
            return [walk(item, f"{path}[{index}]") for index, item in enumerate(value)]
        if not isinstance(value, dict):
            return MASK if path in places else value
        found = {}
        for key, item in value.items():
            inner = walk(read := as_data(key, item), f"{path}.{key}" if path else key)
            found[key] = item if inner == read else inner if read is item else dump(inner)
        return found

    return walk(data, "")


def _found(data: Any, path: str, *, is_secret: bool = False) -> Iterator[tuple[str, Any]]:
    if isinstance(data, dict):
        if data.get("kind") in ("ExternalSecret", "SealedSecret"):
            return
        for key, item in data.items():
            value = as_data(key, item)
            if not (_REFERENCE.search(key) or _is_pointer(data, key)):
                # Below `secret`, a mapping may be settings. Only that of a Secret's data is all secret.
                is_named = holds_secret(data, key) and (not isinstance(value, dict) or key in ("data", "stringData"))
                is_named |= (
                    path.rpartition(".")[2] == "secrets" and isinstance(value, str) and not key.lower().endswith("name")
                )
                yield from _found(value, f"{path}.{key}" if path else key, is_secret=is_secret or is_named)
    elif isinstance(data, list):
        for index, item in enumerate(data):
            yield from _found(item, f"{path}[{index}]", is_secret=is_secret)
    elif data not in (None, "") and not isinstance(data, bool) and not _ELSEWHERE.match(str(data)):
        inside = [each for each in assigned(str(data)) if not (_ELSEWHERE.match(each) or each.lower() in _NO_SECRET)]
        has_login = has_url_password(str(data)) or (
            "$" not in str(data) and without_credentials(str(data)) != str(data)
        )
        yield from [(path, data)] if is_secret or has_login else [(path, each) for each in inside]


def _is_pointer(mapping: dict[str, Any], key: str) -> bool:
    """Beside the name of a Secret, `secretKey` is the name of its key."""
    is_key_name = key == "secretKey" and (mapping.get("secretName") or mapping.get("existingSecret"))
    return bool(is_key_name or _NAMES_A_SECRET.search(key))
