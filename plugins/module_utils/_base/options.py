"""Options that mean the same in every module."""

from __future__ import annotations

import dataclasses
import difflib
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, TypeVar

from .errors import InputError
from .task import Json, given

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

T = TypeVar("T", bound="DataclassInstance")
STATE: dict[str, Json] = {"state": {"type": "str", "choices": ["present", "absent"], "default": "present"}}
WAITING: dict[str, Json] = {
    "wait": {"type": "bool", "default": True},
    "stall_timeout": {"type": "int"},
    "wait_timeout": {"type": "int"},
}
GATE: dict[str, Json] = {"if_deleting": {"type": "str", "choices": ["fail", "wait"], "default": "fail"}}
FORCING: dict[str, Json] = {
    "force": {"type": "bool", "default": False},
    "remove_finalizers": {"type": "list", "elements": "str", "default": []},
}
UID: dict[str, Json] = {"uid": {"type": "str"}}
PREFLIGHT: dict[str, Json] = {"preflight": {"type": "bool", "default": False}}
_LEAST = {
    "stall_timeout": 0,
    "wait_timeout": 1,
    "lease_ttl": 10,
    "concurrency": 1,
    "max_failures": 0,
    "cluster_dead_for": 1,
    "log_lines": 0,
    "at_least": 0,
    "at_most": 1,
    "expires_in": 0,
    "renew_before": 0,
    "renew_after": 1,
}
_SECONDS = {"w": 604800, "d": 86400, "h": 3600, "m": 60, "s": 1}
_DNS_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"


_OBJECT_NAME = re.compile(rf"(?=.{{1,253}}\Z){_DNS_LABEL}(\.{_DNS_LABEL})*")


def check_ranges(params: Json) -> None:
    for name, least in _LEAST.items():
        if params.get(name) is not None and params[name] < least:
            raise InputError(f"{name} must be at least {least}, not {params[name]}")
    if params.get("uid") is not None and not params["uid"].strip():
        # Most likely a lookup found nothing. Reading that as "any uid" would defeat the option.
        raise InputError("uid is empty", advice="Give a uid, or leave the option out.")


def typed(kind: type[T], params: Json, /, **more: Any) -> T:
    """Make a dataclass of the options that it has fields for. One that was left out gets the field's default."""
    return kind(**{**given(params, *(field.name for field in dataclasses.fields(kind))), **more})


def dns_label(value: Any, what: str, longest: int = 63) -> str:
    if not isinstance(value, str) or not re.fullmatch(_DNS_LABEL, value) or len(value) > longest:
        raise InputError(
            f"{what} {value!r} is not a lower-case DNS label",
            advice=f"Use at most {longest} of a-z, 0-9 and '-', with a letter or digit at each end.",
        )
    return value


def object_name(value: Any, what: str) -> str:
    if not isinstance(value, str) or not _OBJECT_NAME.fullmatch(value):
        raise InputError(
            f"{what} {value!r} is not a valid Kubernetes name",
            advice="Use at most 253 of a-z, 0-9, '-' and '.', with a letter or digit at each end.",
        )
    return value


def text(value: Any, what: str) -> str:
    """Refuse a number where text is meant: YAML has already turned 1.10 into 1.1."""
    if not isinstance(value, str):
        raise InputError(f"{what} must be text, but was read as {describe(value)}", advice=QUOTE_IT)
    return value


QUOTE_IT = 'Quote it, as in "1.10": unquoted, YAML reads that as the number 1.1.'


def nearest(name: str, known: Iterable[str]) -> str:
    found = difflib.get_close_matches(name, known, 1, cutoff=0.6)
    return f" (the nearest is {found[0]})" if found else ""


def describe(value: Any) -> str:
    kinds = {bool: "a boolean", dict: "a mapping", list: "a list", str: "text", type(None): "null"}
    return kinds.get(type(value), "a number")


def duration(value: Any, what: str) -> int:
    """Give the seconds of a text such as `3d` or `1h30m`. A bare number could mean any unit."""
    if not re.fullmatch(r"(\d{1,9}[wdhms])+", spelled := "".join(str(value).split())):
        raise InputError(f"{what} {value!r} is not a time such as 30d", advice="Its units are w, d, h, m and s.")
    seconds = sum(int(number) * _SECONDS[unit] for number, unit in re.findall(r"(\d+)(\w)", spelled))
    if seconds > 100 * 365 * _SECONDS["d"]:
        raise InputError(f"{what} {value!r} is more than a hundred years")
    return seconds
