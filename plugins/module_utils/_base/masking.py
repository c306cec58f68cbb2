"""Knows the names and forms of secrets, and keeps them out of texts."""

from __future__ import annotations

import base64
import contextlib
import re
import string
from collections.abc import Collection, Iterator
from typing import Any, Callable

from .errors import InputError
from .task import Json
from .yaml_text import load_mapping

MASK = "********"
_SECRET_ENDING = (
    r"(?:pass(?:words?|wd|phrase)?|pwd|token|secret|credentials?|authorization|key[-_]?data"
    r"|dsn|connection[-_]?string|webhook[-_]?url"
    r"|(?:api|access|private|secret|license|encryption|signing)[-_.]?key(?:[-_]?base)?)"
)
SECRET_NAME = re.compile(rf"{_SECRET_ENDING}$", re.IGNORECASE)
_PRIVATE_KEY = re.compile(r"\s*(-----BEGIN [A-Z ]*-----[^-]*-----END [A-Z ]*-----\s*)*-----BEGIN [A-Z ]*PRIVATE KEY")
_URL_PASSWORD = re.compile(r"(://[^/\s:@]*:)[^/\s]+@")
# A short name alone is no token, and neither is the organisation that Azure DevOps puts there.
_BEFORE_LOGIN = r"(https?://)(?![\w.-]{1,19}@[^@/]*/|([\w-]+)@[^@/]*/\2/)"
_URL_CREDENTIALS = re.compile(rf"^{_BEFORE_LOGIN}[^/]*@")
_URL_TOKEN = re.compile(rf"{_BEFORE_LOGIN}[\w.%~+=-]+@")
# A value in quotes runs to the closing one, and any other to the end of its word.
_ASSIGNMENT = re.compile(
    rf"""(?<![\w.-])((?!(?-i:existing))[\w.-]*{_SECRET_ENDING}\\?["']?[ ]*[=:][ ]*(\\?["'])?(?:Bearer |Basic )?)"""
    r"""(?(2)(?:(?!\2)(?:\\.|.))+|[^\s"',;&\\]+)""",
    re.IGNORECASE,
)
_PAIR = re.compile(rf"""(name: *["']?[\w.-]*{_SECRET_ENDING}["']?\s+value: *["']?)([^\s"']+)""", re.IGNORECASE)
# How a failed Go template prints a value that we may never have read: in a map, or as what `range` was given.
_PRINTED_BY_GO = re.compile(
    rf"((?<=[\[ ])(?!existing)[\w.-]*{_SECRET_ENDING}:(?!map\[|\s)|range can't iterate over )"
    r".+?(?= [\w.-]+:|\]+(?![^\s.])|$)",
    re.IGNORECASE | re.MULTILINE,
)
# How Helm quotes a value that its chart's schema refuses. The path does not always tell whether that is a secret.
_REFUSED_BY_SCHEMA = re.compile(
    r"(at '[^'\n]*': ')(?:\\.|[^'\\\n])*(' does not match pattern|' is not valid [\w-]+)(:.*)?"
)
YAML_TEXT_NAME = re.compile(
    r"^(values|definition|spec|config|application)$|\.(ya?ml|json)$|/last-applied-configuration$"
)
# Hiding a shorter string everywhere would garble a result and hide nothing.
_SHORTEST_SECRET = 4
# One shorter than this may be a word, such as "odoo", and is hidden only where it stands alone.
_SHORTEST_UNMISTAKABLE = 12
_SHORTEST_BYTES = 6
# Programs act on these, and no secret is put there.
_IDENTIFIERS = ("reason", "code", "uid", "commit", "name", "namespace", "app_namespace", "project")
DISGUISE = str.maketrans(
    string.ascii_lowercase + string.ascii_uppercase + string.digits, "a" * 26 + "A" * 26 + "1" * 10
)


def secrets_in(arguments: Any, options: dict[str, Json]) -> set[str]:
    """Collect the values of `no_log` options, nested ones too."""
    found: set[str] = set()
    for item in arguments if isinstance(arguments, list) else [arguments]:
        for name, value in item.items() if isinstance(item, dict) else ():
            option = options.get(name, {})
            if option.get("no_log"):
                found.update(text.strip() for text in texts(value))
            elif "options" in option:
                found |= secrets_in(value, option["options"])
    return found


def without(secrets: Collection[str], data: Any) -> Any:
    """Blank out known secrets, and the logins in URLs, wherever they stand."""
    known = [each for each in secrets if len(each) >= _SHORTEST_SECRET]
    encoded = {base64.b64encode(each.encode()).decode() for each in known}
    inside = {part for each in known for part in _inside_base64(each)}
    # Argo CD writes a Helm parameter so.
    escaped = {each.replace(",", "\\,") for each in known}
    hidden = sorted({*known, *escaped, *encoded, *inside}, key=len, reverse=True)

    def clean(value: Any) -> Any:
        if isinstance(value, dict):
            return {
                key: item if key in _IDENTIFIERS and isinstance(item, str) else clean(item)
                for key, item in value.items()
            }
        if isinstance(value, (list, tuple)):
            return [clean(item) for item in value]
        if not isinstance(value, str):
            return value
        for secret in hidden:
            if len(secret) >= _SHORTEST_UNMISTAKABLE or secret in inside:
                value = value.replace(secret, MASK)
            elif secret in value:
                value = re.sub(rf"(?<![\w-]){re.escape(secret)}(?![\w-])", MASK, value)
        if "map[" in value or "range can't" in value:
            value = _PRINTED_BY_GO.sub(rf"\g<1>{MASK}", value)
        value = _REFUSED_BY_SCHEMA.sub(rf"\g<1>{MASK}\g<2>", value)
        return _URL_TOKEN.sub(rf"\g<1>{MASK}@", _URL_PASSWORD.sub(rf"\g<1>{MASK}@", value))

    return clean(data)


def _inside_base64(secret: str) -> list[str]:
    """Give what it becomes within a longer text, such as `user:password`. That depends on where it begins."""
    parts = (secret.encode()[start:] for start in range(3))
    return [base64.b64encode(part[: len(part) // 3 * 3]).decode() for part in parts if len(part) >= _SHORTEST_BYTES]


def without_assignments(data: Any) -> Any:
    """Hide what follows a secret's name in free text, such as a line of a log."""
    return _edited(data, lambda text: _PAIR.sub(rf"\g<1>{MASK}", _ASSIGNMENT.sub(rf"\g<1>{MASK}", text)))


def assigned(text: str) -> list[str]:
    """Collect what free text gives to a secret's name. After a bare colon stands rather the name of a Secret."""
    found = [each for each in _ASSIGNMENT.finditer(text) if not re.search(r"\w:$", each[1])]
    return [each[0][len(each[1]) :] for each in [*found, *_PAIR.finditer(text)]]


def _edited(data: Any, edit: Callable[[str], str]) -> Any:
    if isinstance(data, dict):
        return {key: _edited(value, edit) for key, value in data.items()}
    if isinstance(data, list):
        return [_edited(item, edit) for item in data]
    return edit(data) if isinstance(data, str) else data


def without_credentials(url: str) -> str:
    return _URL_CREDENTIALS.sub(r"\1", url)


def has_login(text: str) -> bool:
    """Whether it has a URL with a password or a token. A variable in its place is none."""
    has_password = any(not re.search(r":(\$|\{\{)", found[0]) for found in _URL_PASSWORD.finditer(text))
    return has_password or ("$" not in text and without_credentials(text) != text)


def holds_secret(mapping: Json, key: str) -> bool:
    if mapping.get("kind") == "Secret" and key in ("data", "stringData"):
        return True
    if key.startswith("existing"):
        # By Helm's custom, this only names a Secret.
        return False
    if isinstance(text := mapping.get(key), str) and _PRIVATE_KEY.match(text):
        return True
    # Helm parameters and environment variables are pairs of a name and a value.
    name = str(mapping.get("name", "")) if key == "value" else key
    return bool(SECRET_NAME.search(name)) and not name.rpartition(".")[2].startswith("existing")


def lookalike(secret: str) -> str:
    """Give text of the same length and kind, so that a chart still renders."""
    return secret.translate(DISGUISE)


def disguised(data: Any, secrets: Collection[str], mask: Callable[[str], str] = lookalike) -> Any:
    """Put its mask in the place of each secret."""

    def disguise(text: str) -> str:
        for part in [each for each in (text, *assigned(text)) if each in secrets]:
            text = text.replace(part, mask(part))
        return text

    return _edited(data, disguise)


def as_data(key: str, value: Any) -> Any:
    """Read the YAML text that a key such as `values` holds."""
    if isinstance(value, str) and YAML_TEXT_NAME.search(key):
        with contextlib.suppress(InputError):
            return load_mapping(value, "text", strict=False)
    return value


def texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from texts(item)
            if (data := as_data(str(key), item)) is not item:
                # A server may quote one value of the text alone.
                yield from texts(data)
    elif isinstance(value, list):
        for item in value:
            yield from texts(item)
    elif value is not None and not isinstance(value, bool):
        yield str(value)


def words_in(data: Any) -> set[str]:
    """Collect each text, whole and in the parts of which a chart may have put it together."""
    return {word for text in texts(data) for word in (text, *re.split(r"[\s\"',:=/@]+", text))}
