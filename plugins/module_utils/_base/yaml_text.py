"""Reads and writes YAML so that it means the same to us as to Helm and Kubernetes, whose reader is Go's."""

from __future__ import annotations

import datetime
import functools
import json
import math
import re
from collections.abc import Iterator, Mapping
from typing import Any

from .errors import InputError
from .libraries import require
from .task import Json

try:
    import yaml
except ImportError:
    pass

MAX_CHARACTERS = 4_000_000
MAX_DEPTH = 100
MAX_NODES = 500_000
_TAG = "tag:yaml.org,2002:"
_TRUE = ("y", "Y", "yes", "Yes", "YES", "on", "On", "ON", "true", "True", "TRUE")
_FALSE = ("n", "N", "no", "No", "NO", "off", "Off", "OFF", "false", "False", "FALSE")
# Unlike PyYAML, Go reads y, n, 1e3 and 0o17 as a boolean or a number, and dates and 1:30 as text.
_PLAIN_SCALARS = {
    "null": r"~|null|Null|NULL|",
    "bool": "|".join(_TRUE + _FALSE),
    "int": r"[-+]?(0[xX][0-9a-fA-F][0-9a-fA-F_]*|0[oO][0-7][0-7_]*|0[bB][01][01_]*|0[0-7_]*|[1-9][0-9_]*)",
    "float": r"[-+]?(\.[0-9]+|[0-9][0-9_]*(\.[0-9_]*)?)([eE][-+]?[0-9]+)?|[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)",
    "merge": r"<<",
}
_SURROGATE = re.compile("[\ud800-\udfff]")
_SAFE_UNQUOTED = re.compile(r"[A-Za-z/$][\w./@:=$-]*( [\w./@=-]+)*", re.ASCII)


def load_mapping(source: Any, what: str, *, strict: bool = True) -> Json:
    """Read one mapping, given as such or as text. Empty text is an empty mapping."""
    documents = load_documents(source, what, strict=strict)
    if len(documents) > 1:
        raise InputError(f"{what} holds {len(documents)} YAML documents, so it is ambiguous", advice="Give one.")
    return documents[0] if documents else {}


def load_value(text: str, what: str) -> Any:
    """Read one document of any shape."""
    documents = _parse(text, what, strict=True)
    if len(documents) > 1:
        raise InputError(f"{what} holds {len(documents)} YAML documents, so it is ambiguous", advice="Give one.")
    return plain(documents[0], what) if documents else None


def load_documents(source: Any, what: str, *, strict: bool = True) -> list[Json]:
    """Read mappings, given as one, as a list or as text. `strict` refuses a repeated key, which would lose a value."""
    documents = _parse(source, what, strict) if isinstance(source, str) else source
    found = [item for item in (documents if isinstance(documents, list) else [documents]) if item is not None]
    for document in found:
        if not isinstance(document, Mapping):
            kind = "text" if isinstance(document, str) else f"a {type(document).__name__}"
            raise InputError(f"{what} must be a mapping of keys to values, not {kind}")
    return [plain(document, what) for document in found]


def plain(data: Any, what: str) -> Any:
    """Reduce data to what JSON can hold, as Helm and Kubernetes do."""
    budget = [MAX_NODES, MAX_CHARACTERS]

    def reduce(value: Any, path: str, depth: int) -> Any:
        budget[0] -= 1
        budget[1] -= len(value) if isinstance(value, str) else 0
        _check_limits(what, depth, MAX_NODES - budget[0], MAX_CHARACTERS - budget[1])
        if isinstance(value, Mapping):
            return {_key(key, path): reduce(item, f"{path}.{key}", depth + 1) for key, item in value.items()}
        if isinstance(value, (list, tuple)):
            return [reduce(item, f"{path}[{index}]", depth + 1) for index, item in enumerate(value)]
        return _scalar(value, path)

    return reduce(data, what, 0)


def same(left: Any, right: Any) -> bool:
    """Compare by meaning: 1.0 is 1, but true is not."""
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(same(value, right[key]) for key, value in left.items())
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(same, left, right))
    return isinstance(left, bool) == isinstance(right, bool) and bool(left == right)


def merged(base: Json, changes: Json) -> Json:
    """Merge mappings at every depth; anything else, a list or null too, replaces what was there."""
    result = dict(base)
    for key, value in changes.items():
        nested = isinstance(value, dict) and isinstance(base.get(key), dict)
        result[key] = merged(base[key], value) if nested else value
    return result


def dump(data: Any, *, sort_keys: bool = False, indent: int = 2, inline: bool = False, with_blocks: bool = True) -> str:
    require("yaml")
    layout: Json = {"sort_keys": sort_keys, "indent": indent, "default_flow_style": inline, "width": MAX_CHARACTERS}
    return str(yaml.dump(data, None, _dumper(with_blocks=with_blocks), allow_unicode=True, **layout))


def events(text: str) -> Iterator[Any]:
    return iter(yaml.parse(text, _loader()))


def _style_of(text: str) -> str | None:
    """Say how to write text so that every reader takes it for text: plainly, as a block, or in quotes."""
    if _SAFE_UNQUOTED.fullmatch(text) and text.lower() not in (*_TRUE, *_FALSE, "null"):
        return None
    # Readers disagree on the line breaks beyond ASCII, unless those are escaped.
    return "|" if "\n" in text and not re.search("[\x85\u2028\u2029]", text) else '"'


def _scalar(value: Any, path: str) -> Any:
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, str):
        if _SURROGATE.search(value):
            raise InputError(f"{path} is not valid UTF-8 text")
        # Slicing sheds the subclasses with which Ansible tags its strings.
        return "".join([value[:1], value[1:]])
    if isinstance(value, int):
        return int(value)
    if isinstance(value, float) and math.isfinite(value):
        return float(value)
    if isinstance(value, datetime.date):
        return value.isoformat()
    raise InputError(f"{path} is a {type(value).__name__} that JSON cannot hold", advice="Quote it to make it text.")


def _key(key: Any, path: str) -> str:
    name = _scalar(key, f"a key of {path}")
    return name if isinstance(name, str) else json.dumps(name)


def _check_limits(what: str, depth: int = 0, nodes: int = 0, characters: int = 0) -> None:
    if depth > MAX_DEPTH:
        raise InputError(f"{what} is nested more than {MAX_DEPTH} levels deep")
    if nodes > MAX_NODES:
        raise InputError(f"{what} holds more than {MAX_NODES} values once its aliases are expanded")
    if characters > MAX_CHARACTERS:
        raise InputError(f"{what} holds more than {MAX_CHARACTERS} characters")


def _parse(text: str, what: str, strict: bool) -> list[Any]:
    require("yaml")
    _check_limits(what, characters=len(text))
    text = _scalar(text, what).lstrip("\ufeff")
    try:
        _measure(text, what, strict)
        return list(yaml.load_all(text, _loader()))
    except yaml.MarkedYAMLError as error:
        # The parser's own text shows the line, which may hold a secret.
        mark = error.problem_mark
        place = f" at line {mark.line + 1}, column {mark.column + 1}" if mark else ""
        # So may a tag, if a password that begins with an exclamation mark has no quotes.
        problem = re.sub(r""" ['"]!.*""", "", str(error.problem))
        raise InputError(f"{what} is not valid YAML{place}", quote=problem, advice=_likely_cause(text)) from None
    except yaml.reader.ReaderError as error:
        raise InputError(f"{what} is not valid YAML at character {error.position + 1}", quote=error.reason) from None
    except (ValueError, KeyError, AttributeError):
        raise InputError(f"{what} is not valid YAML: a value does not fit its tag") from None


def _likely_cause(text: str) -> str:
    """Name the marks of pasted text, which cannot be seen and which the parser does not name."""
    signs = {r"^ *\t": "is indented with a tab", r"^ *```": "is a Markdown fence", "\xa0": "has a no-break space"}
    for pattern, sign in signs.items():
        if found := re.search(pattern, text, re.MULTILINE):
            line = text.count("\n", 0, found.start()) + 1
            return f"Line {line} {sign}."
    return ""


def _measure(text: str, what: str, strict: bool) -> None:
    """Check the limits and the keys from the parser's events, before anything is built or expanded."""
    nodes = 0
    sizes: dict[str, int] = {}
    opened: list[tuple[Any, int, list[Any]]] = []
    for event in events(text):
        if isinstance(event, yaml.CollectionEndEvent):
            start, nodes_before, children = opened.pop()
            sizes[start.anchor] = nodes - nodes_before
            if strict and isinstance(start, yaml.MappingStartEvent):
                _refuse_repeated_keys(children[::2], what)
        elif isinstance(event, yaml.NodeEvent):
            if opened:
                opened[-1][2].append(event)
            if isinstance(event, yaml.CollectionStartEvent):
                opened.append((event, nodes, []))
            nodes += sizes.get(str(event.anchor), 1) if isinstance(event, yaml.AliasEvent) else 1
            _check_limits(what, len(opened), nodes)


def _refuse_repeated_keys(keys: list[Any], what: str) -> None:
    seen = set()
    for key in keys:
        if isinstance(key, yaml.ScalarEvent) and key.value != "<<":
            if key.value in seen:
                line = key.start_mark.line + 1 if key.start_mark else "?"
                raise InputError(f"{what} repeats the key {key.value!r} at line {line}, which would lose a value")
            seen.add(key.value)


def _integer(text: str) -> int | str:
    """To Go, one that overflows is text, unless it can be read as a decimal."""
    digits = text.replace("_", "")
    number = int(digits, 8) if re.fullmatch(r"[-+]?0[0-7]+", digits) else int(digits, 0)
    return number if -(2**63) <= number < 2**64 or digits.lstrip("+-").isdigit() else text


def _float(loader: Any, node: Any) -> float | str:
    number = loader.construct_yaml_float(node)
    return str(node.value) if math.isinf(number) and "inf" not in node.value.lower() else float(number)


def _merge_in_order(loader: Any, node: Any) -> None:
    """To Go, `<<` overrides the keys before it. To PyYAML it never does."""
    pairs, node.value = node.value, []
    for key, value in pairs:
        if key.tag != _TAG + "merge":
            node.value.append((key, value))
            continue
        for source in reversed(value.value) if isinstance(value, yaml.SequenceNode) else [value]:
            if not isinstance(source, yaml.MappingNode):
                raise yaml.constructor.ConstructorError(None, None, "<< takes only mappings", source.start_mark)
            loader.flatten_mapping(source)
            node.value += source.value


@functools.cache
def _loader() -> Any:
    own = {"yaml_implicit_resolvers": {}, "flatten_mapping": _merge_in_order}
    loader: Any = type("Loader", (getattr(yaml, "CSafeLoader", yaml.SafeLoader),), own)
    for kind, pattern in _PLAIN_SCALARS.items():
        loader.add_implicit_resolver(_TAG + kind, re.compile(rf"(?:{pattern})\Z"), None)
    loader.add_constructor(_TAG + "bool", lambda _, node: node.value in _TRUE)
    loader.add_constructor(_TAG + "int", lambda _, node: _integer(node.value))
    loader.add_constructor(_TAG + "float", _float)
    return loader


@functools.cache
def _dumper(*, with_blocks: bool) -> Any:
    def represent_text(dumper: Any, text: str) -> Any:
        style = _style_of(text)
        return dumper.represent_scalar(_TAG + "str", text, style if with_blocks else style and '"')

    dumper: Any = type("Dumper", (yaml.SafeDumper,), {"ignore_aliases": lambda self, data: True})
    dumper.add_representer(str, represent_text)
    return dumper
