"""Changes YAML text to a new meaning, and leaves the comments, order and quoting of the rest as they are."""

from __future__ import annotations

import collections
import contextlib
import copy
import difflib
import io
import json
import re
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

from .errors import InputError
from .task import Json
from .yaml_text import MAX_CHARACTERS, load_mapping, same, style_of

# ruamel.yaml takes some seconds for this much.
MOST_CHARACTERS = 300_000


def edited(text: str, data: Json) -> str | None:
    """Return None if no such edit means exactly `data`, as our own reader sees it."""
    try:
        # Slow to load, and optional.
        from ruamel.yaml.error import YAMLError
    except ImportError:
        return None
    mark, line_end = "\ufeff" * text.startswith("\ufeff"), "\r\n" if "\r\n" in text else "\n"
    text = text.lstrip("\ufeff").replace("\r\n", "\n").removesuffix("\n") + "\n"
    # It raises what it likes for some legal YAML.
    with contextlib.suppress(YAMLError, InputError, LookupError, TypeError, ValueError, AssertionError):
        for candidate in _candidates(text, data) if len(text) <= MOST_CHARACTERS else ():
            with contextlib.suppress(InputError):
                if same(load_mapping(candidate, "text", strict=False), data):
                    return mark + candidate.replace("\n", line_end)
    return None


def _candidates(text: str, data: Json) -> Iterator[str]:
    from ruamel.yaml import YAML

    editor = YAML()
    editor.preserve_quotes, editor.width = True, MAX_CHARACTERS
    editor.representer.add_representer(
        type(None), lambda own, _: own.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    editor.indent(**_indentation(text))

    def written(document: Any) -> str:
        editor.dump(document, stream := io.StringIO())
        return stream.getvalue()

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        document = editor.load(text)
    if not document:
        yield "".join(line for line in text.splitlines(True) if _is_note(line)) + written(_new(data))
        return
    before = written(document)
    after = written(_changed(document, load_mapping(text, "text", strict=False), data))
    yield _applied(text.splitlines(True), before.splitlines(True), after.splitlines(True))
    yield after


def _changed(node: Any, old: Any, new: Any) -> Any:
    if same(old, new):
        return node
    if isinstance(node, dict) and isinstance(old, dict) and isinstance(new, dict) and old and new:
        return _changed_mapping(_unshared(node), old, new)
    if isinstance(node, list) and isinstance(new, list) and old and new:
        return _changed_list(_unshared(node), old, new)
    is_quoted = isinstance(node, str) and getattr(node, "style", "") in ("'", '"')
    return type(node)(new) if is_quoted and isinstance(new, str) and new.isprintable() else _new(new)


def _changed_mapping(node: Any, old: Json, new: Json) -> Any:
    keys = {key if isinstance(key, str) else json.dumps(key, default=str): key for key in node}
    for name in old.keys() - new.keys():
        del node[keys[name]]
    for name, value in new.items():
        if name not in old:
            node[_new(name)] = _new(value)
        elif not same(old[name], value):
            if isinstance(value, (dict, list)) and not isinstance(old[name], (dict, list)):
                # The comments below a scalar would land in the middle of its successor.
                node.ca.items.pop(keys[name], None)
            node[keys[name]] = _changed(node[keys[name]], old[name], value)
    return node


def _changed_list(node: Any, old: list[Any], new: list[Any]) -> Any:
    texts = ([json.dumps(each, sort_keys=True) for each in items] for items in (old, new))
    for _, start, end, new_start, new_end in reversed(_differences(*texts)):
        paired = min(end - start, new_end - new_start)
        for offset in range(paired):
            node[start + offset] = _changed(node[start + offset], old[start + offset], new[new_start + offset])
        for _ in range(end - start - paired):
            del node[start + paired]
        for offset in range(paired, new_end - new_start):
            node.insert(start + offset, _new(new[new_start + offset]))
    return node


def _unshared(node: Any) -> Any:
    """A change of what has an anchor would change each of its aliases too."""
    if not node.yaml_anchor():
        return node
    own = copy.deepcopy(node)
    own.yaml_set_anchor(None)
    return own


def _new(value: Any) -> Any:
    from ruamel.yaml.scalarstring import DoubleQuotedScalarString, LiteralScalarString

    if isinstance(value, dict):
        return {_new(key): _new(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_new(item) for item in value]
    if not isinstance(value, str) or not style_of(value):
        return value
    is_block = style_of(value) == "|" and value.replace("\n", "").isprintable() and not value[0].isspace()
    return (LiteralScalarString if is_block else DoubleQuotedScalarString)(value)


def _indentation(text: str) -> dict[str, int]:
    lines = [line for line in text.splitlines() if not _is_note(line)]
    steps = [
        (line.lstrip().startswith("- "), _depth(line) - _depth(above))
        for above, line in zip(lines, lines[1:])
        if above.partition(" #")[0].rstrip().endswith(":") and not above.lstrip().startswith("- ")
    ]
    mapping = next((step for is_item, step in steps if not is_item and step > 0), 2)
    offset = next((step for is_item, step in steps if is_item and step >= 0), mapping)
    return {"mapping": mapping, "sequence": offset + 2, "offset": offset}


def _applied(own: list[str], before: list[str], after: list[str]) -> str:
    """Carry only the change over to the author's lines, since ruamel.yaml also respells some that it does not touch."""
    places = _places(own, before)
    result, done = [], 0
    for kind, start, end, new_start, new_end in _differences(before, after):
        if kind == "equal":
            continue
        added, first, last = after[new_start:new_end], max(places[start][0], done), places[end][0]
        if start < end:
            first, last = max(places[start][1], done), places[end][0]
        # ruamel.yaml takes a comment for part of the value above it. People write it about the one below.
        while last > first and _is_note(own[last - 1]):
            last -= 1
        while (
            start == end
            and added
            and first > done
            and _is_note(own[first - 1])
            and _depth(own[first - 1]) < _depth(added[0])
        ):
            first = last = first - 1
        while added and start < end and _is_note(added[-1]) and added[-1] in own[last : places[end][0]]:
            added.pop()
        # The author's indentation may vary. It is that of the nearest line at the same level.
        above = range(start if start < end else start - 1, -1, -1) if added else ()
        peer = next(
            (each for each in above if _depth(before[each]) == _depth(added[0]) and not _is_note(before[each])), None
        )
        shift = 0 if peer is None else _depth(own[min(places[peer][1], len(own) - 1)]) - _depth(before[peer])
        added = [" " * (_depth(line) + shift) + line.lstrip(" ") if line.strip() else line for line in added]
        result += own[done:first] + _with_comments(added, own[first:last])
        done = max(first, last)
    return "".join(result + own[done:])


def _with_comments(added: list[str], replaced: list[str]) -> list[str]:
    """Put each comment line back above its key, where that key stays."""
    result, notes, present = list(added), [], {line.strip() for line in added}
    for line in replaced:
        if _is_note(line):
            notes += [line] if line.strip() not in present else []
            continue
        key = line.partition(":")[0]
        if (
            index := next((index for index, each in enumerate(result) if each.partition(":")[0] == key), None)
        ) is not None:
            result[index:index] = notes
        notes = []
    return result


def lost_comments(text: str, result: str) -> int:
    before, after = (
        collections.Counter(re.findall(r"(?:^|\s)(#.*?)\s*$", each, re.MULTILINE)) for each in (text, result)
    )
    return sum((before - after).values())


def _places(own: list[str], before: list[str]) -> list[tuple[int, int]]:
    """For each line of `before`, and its end: where in `own` the line above it ends, and where it begins."""
    words = (["".join(line.split()) for line in lines] for lines in (before, own))
    places, ended = [], 0
    for _, start, end, own_start, own_end in _differences(*words):
        for offset in range(end - start):
            places.append((ended, min(own_start + offset, own_end)))
            ended = own_end if offset == end - start - 1 else min(own_start + offset + 1, own_end)
    return [*places, (ended, ended)]


def _differences(old: list[str], new: list[str]) -> Sequence[tuple[str, int, int, int, int]]:
    return difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes()


def _is_note(line: str) -> bool:
    return line.strip()[:1] in ("", "#")


def _depth(line: str) -> int:
    return len(line.rstrip("\n")) - len(line.rstrip("\n").lstrip(" "))
