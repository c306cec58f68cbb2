"""Changes YAML text to a new meaning. Only the bytes of the nodes that change do, or the edit is refused."""

from __future__ import annotations

import contextlib
import difflib
import json
import re
from typing import Any

from .errors import InputError, LifecycleError
from .task import Json, dig
from .yaml_nodes import Entry, Node, documents, line_end, line_start, next_token
from .yaml_text import dump, load_documents, load_mapping, same

# For each place among a collection's entries, what is to stand before the entry there: a mapping, or a list.
Additions = dict[int, Any]


def edited(text: str, wanted: list[Json], what: str) -> str:
    """`wanted` has the meaning of each document that is not empty."""
    mark, text = "\ufeff" * text.startswith("\ufeff"), text.lstrip("\ufeff")
    present = load_documents(text, what, strict=False)
    if any(is_encrypted(old) and not same(old, new) for old, new in zip(present, wanted)):
        raise encrypted(what)
    found: Any = present
    # A new block of text would swallow an indented comment below it.
    for with_blocks in (True, False):
        result = _Editor(text, with_blocks=with_blocks).result(present, wanted)
        with contextlib.suppress(InputError):
            if same(found := load_documents(result, what, strict=False), wanted):
                return mark + result
    if re.search(r"\r(?!\n)", text):
        raise InputError(f"{what} ends its lines with CR alone", advice="Save it with LF or CRLF.")
    raise LifecycleError(
        "conflict",
        f"{what} cannot be edited in place: {_first_difference(found, wanted)[1:] or 'a document'} would be wrong",
        advice="Nothing was changed. If an anchor ties that to another value, change both alike, or edit it by hand.",
    )


def is_encrypted(document: Json | None) -> bool:
    return bool(dig(document, "sops", "mac"))


def encrypted(what: str) -> LifecycleError:
    return LifecycleError("conflict", f"{what} is encrypted", advice="Nothing was changed. Edit it with sops.")


class _Editor:
    def __init__(self, text: str, *, with_blocks: bool) -> None:
        self._line_break = "\r\n" if "\r\n" in text else "\n"
        # So the first line has a line break before it too.
        self._text, self._with_blocks = self._line_break + text, with_blocks
        self._is_json = bool(re.match(r'\s*\{\s*"', text))
        step = re.search(r"^\w.*:\r?\n(?: *(?:#.*)?\r?\n)*( {2,8})\w", text, re.MULTILINE)
        self._step = len(step[1]) if step else 2
        self._splices: list[tuple[int, int, str]] = []
        # The new meaning of each anchor that changes.
        self._anchors: Json = {}

    def result(self, present: list[Json], wanted: list[Json]) -> str:
        text, roots = self._text, documents(self._text)
        for root, old, new in zip([each for each in roots if each.is_a("Mapping")], present, wanted):
            self._change(Entry(root.start, root.start, root), old, new, None)
        if not present and wanted:
            start, end = (roots[-1].start, roots[-1].end) if roots else (len(text), len(text))
            self._put(start, end, "\n" * (line_start(text, start) < start) + dump(wanted[0]))
        parts, done = [], 0
        for start, end, piece in sorted(self._splices, key=lambda each: each[:2]):
            parts += [text[done:start], piece.replace("\n", self._line_break)]
            done = max(done, end)
        return "".join([*parts, text[done:]]).removeprefix(self._line_break)

    def _put(self, start: int, end: int, text: str = "") -> None:
        self._splices.append((start, end, text))

    def _change(self, entry: Entry, old: Any, new: Any, parent: Node | None) -> None:
        node = entry.value
        follows = node.is_a("Alias") and node.event.anchor in self._anchors
        if same(old, new) or (follows and same(self._anchors[node.event.anchor], new)):
            return
        self._anchors[node.anchor] = new
        if not (node.entries and new and type(old) is type(new)):
            self._replace(entry, new, parent)
            return
        gone, added = self._mapping(node, old, new) if isinstance(new, dict) else self._list(node, old, new)
        if node.is_block:
            self._in_block(node, gone, added)
        elif len(gone) == len(node.entries):
            self._replace(entry, new, node)
        else:
            self._in_flow(node, gone, added)

    def _mapping(self, node: Node, old: Json, new: Json) -> tuple[set[int], Additions]:
        names = [self._name(each.key) for each in node.entries]
        # Of a repeated key, the last counts. One that only `<<` brings is overridden at the end.
        own = {name: entry for name, entry in zip(names, node.entries) if name in old and name in new}
        for name, entry in own.items():
            self._change(entry, old[name], new[name], node)
        added = {
            name: new[name] for name in new if name not in own and not (name in old and same(old[name], new[name]))
        }
        gone = {index for index, name in enumerate(names) if name in old and name not in new}
        return gone, {len(names): added} if added else {}

    def _list(self, node: Node, old: list[Any], new: list[Any]) -> tuple[set[int], Additions]:
        before, after = ([json.dumps(each, sort_keys=True) for each in items] for items in (old, new))
        gone, added = set[int](), Additions()
        for _, start, end, first, last in difflib.SequenceMatcher(None, before, after).get_opcodes():
            paired = min(end - start, last - first)
            for offset in range(paired):
                self._change(node.entries[start + offset], old[start + offset], new[first + offset], node)
            gone.update(range(start + paired, end))
            added.update({end: new[first + paired : last]} if first + paired < last else {})
        return gone, added

    def _in_block(self, node: Node, gone: set[int], added: Additions) -> None:
        text, first = self._text, node.entries[0].start
        indent = " " * self._column(first)
        for index, more in added.items():
            lines = self._lines(more, indent)
            if index:
                self._after_line(node.entries[index - 1].value.end, lines)
            elif text[line_start(text, first) : first].strip():
                self._put(first, first, f"{lines.lstrip()}\n{indent}")
            else:
                # A comment above the first item is about that one.
                above = line_start(text, first)
                while above and text[line_start(text, above - 1) : above].lstrip().startswith("#"):
                    above = line_start(text, above - 1)
                self._put(above, above, f"{lines}\n")
        for index in gone:
            self._remove_lines(node.entries[index])

    def _remove_lines(self, entry: Entry) -> None:
        self._put(self._before_blanks(entry.start), line_end(self._text, entry.value.end))

    def _before_blanks(self, position: int) -> int:
        """What goes from the start of a line takes the line break before it, since what is added brings its own."""
        start = line_start(self._text, position)
        before = self._text[start:position].rstrip()
        return start + len(before) if before else start - 1 - (self._text[start - 2 : start] == "\r\n")

    def _in_flow(self, node: Node, gone: set[int], added: Additions) -> None:
        text, entries = self._text, node.entries
        last = max(set(range(len(entries))) - gone)
        for index, more in added.items():
            listed = self._inline(more)[1:-1]
            place = entries[index].start if index <= last else entries[last].value.end
            self._put(place, place, f"{listed}, " if index <= last else f", {listed}")
        for index, entry in enumerate(entries):
            if index in gone:
                self._put(entry.start, entry.value.end)
            is_spare = index in gone or (index == last and last < len(entries) - 1)
            if is_spare and (comma := re.compile(r",( +(?=[^\s#]))?").match(text, next_token(text, entry.value.end))):
                self._put(*comma.span())

    def _replace(self, entry: Entry, new: Any, parent: Node | None) -> None:
        text, node = self._text, entry.value
        indent = " " * (self._column(entry.start) + (self._step if entry.key else 2) if parent else 0)
        if node.style == "|" and (content := re.search(r"\n( +)\S", text[node.start : node.end])):
            indent = content[1]
        head, lines = self._inline(new, node.style), ""
        if (parent.is_block if parent else not self._is_json) and new:
            if isinstance(new, (dict, list)):
                head, lines = "", self._lines(new, indent)
            elif isinstance(new, str) and self._with_blocks and (block := dump([new])).startswith("- |"):
                head, _, body = block[2:].rstrip("\n").partition("\n")
                lines = re.sub(r"(?m)^  ", indent, body)
        if node.is_block:
            # What stands between the key and the first entry, an anchor or a comment, is not the value.
            marks = re.compile(r"( +[&!]\S*(?= *(#.*)?\r?\n))*").match(text, entry.separator)
            place = marks.end() if marks and parent else node.end
            if head:
                self._put(place, place, f" {head}" if parent else f"\n{head}")
            for each in node.entries:
                self._remove_lines(each)
        else:
            head = f"&{node.anchor} {head}".rstrip() if node.anchor else head
            if node.style in ("|", ">") and (
                note := re.search(r" +#.*?(?=\r?$)", text[node.start : line_end(text, node.start)])
            ):
                head += note[0]
            start = node.start if head else self._before_blanks(node.start)
            self._put(start, node.end, f" {head}" if head and node.start == node.end else head)
        if lines:
            self._after_line(node.end, lines)

    def _after_line(self, position: int, lines: str) -> None:
        end = line_end(self._text, position)
        self._put(end, end, f"\n{lines}")

    def _lines(self, data: Any, indent: str) -> str:
        written = dump(data, indent=self._step if isinstance(data, dict) else 2, with_blocks=self._with_blocks)
        return re.sub(r"(?m)^(?=.)", indent, written.rstrip("\n"))

    def _inline(self, value: Any, style: str = "") -> str:
        is_plain_text = isinstance(value, str) and value.isprintable()
        if self._is_json or (is_plain_text and style == '"'):
            return json.dumps(value, ensure_ascii=False)
        if is_plain_text and style == "'":
            return "'{}'".format(value.replace("'", "''"))
        return dump([value], inline=True).strip()[1:-1]

    def _name(self, key: Node | None) -> str:
        """A key such as `on` or `0x10` has another name once it is read."""
        if not (key and key.is_a("Scalar")):
            return ""
        name = str(key.event.value)
        is_text = key.style or name == "<<" or (len(name) > len("false") and name[0].isalpha())
        return name if is_text else next(iter(load_mapping(f"? {name}", "a key")))

    def _column(self, position: int) -> int:
        return position - line_start(self._text, position)


def _first_difference(found: Any, wanted: Any) -> str:
    if isinstance(found, list) and isinstance(wanted, list) and len(found) == len(wanted):
        return next(_first_difference(*pair) for pair in zip(found, wanted) if not same(*pair))
    if not (isinstance(found, dict) and isinstance(wanted, dict)):
        return ""
    name = next(each for each in [*wanted, *found] if not same(found.get(each, ...), wanted.get(each, ...)))
    return f".{name}{_first_difference(found.get(name), wanted.get(name))}"
