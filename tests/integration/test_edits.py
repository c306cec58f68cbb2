"""Seeded edits of seeded files. Helm's reading of both is the judge, with the lines that differ."""

import collections
import json
import random
import subprocess

import pytest

from ..driver import plugin

KEYS = ["image", "tag", "hosts", "size", "name", "port", "a.b/c", "no way", "env"]
SPELLINGS = ["1", "0755", "1e3", "yes", "off", "~", "", "word", "two words", "'it''s'", '"a\\tb"', "é🏠", "[]", "{}"]
SPELLINGS += ["[1, a]", "{k: v, l: [x]}", "2030-01-01", "!!str 5", "|\n  one\n  # two", ">-\n  one\n  two", "*shared"]
NEW = [
    2,
    1.5,
    True,
    None,
    "y",
    "0o7",
    "a: b",
    "# c",
    "x\ny\n",
    "x\n\n",
    " x\ny",
    "",
    "ü",
    "{{ x }}",
    [],
    {},
    ["a", {"b": 1}],
]
NEW += [{"k": {"l": ["m"]}}, {"k": "one\ntwo"}]
Leaf = collections.namedtuple("Leaf", "path lines")


class Author:
    """Writes a file as people do, and knows the lines of each value."""

    def __init__(self, seed):
        self.dice, self.lines, self.leaves = random.Random(seed), ["# Top.", "shared: &shared {by: all}"], []
        self._mapping((), "", "")

    def _mapping(self, path, indent, first):
        for key in self.dice.sample(KEYS, self.dice.randint(1, 4)):
            self._entry((*path, key), indent, f"{first or indent}{key}:", is_compact=bool(first))
            first = ""

    def _entry(self, path, indent, head, is_compact=False):
        dice = self.dice
        if not is_compact and dice.random() < 0.3:
            self.lines.append(dice.choice(["", f"{indent}# Note {len(self.lines)}."]))
        start, note = len(self.lines), dice.choice(["", "", f"  # On {len(self.lines)}."])
        shape, deeper = dice.choice("ssml" if len(path) < 4 else "s"), indent + " " * dice.choice([2, 4])
        if shape == "s":
            value, *rest = dice.choice(SPELLINGS).split("\n")
            self.lines += [f"{head} {value}".rstrip() + note, *(deeper + each for each in rest)]
        elif shape == "m" and head.endswith("-"):
            self._mapping(path, indent + "  ", f"{head} ")
        elif shape == "m":
            self.lines.append(head + note)
            self._mapping(path, deeper, "")
        else:
            self.lines.append(head + note)
            deeper = indent if head.endswith(":") and dice.random() < 0.5 else deeper
            for index in range(dice.randint(1, 3)):
                self._entry((*path, index), deeper, f"{deeper}-")
        self.leaves.append(Leaf(path, range(start, len(self.lines))))

    def change(self, data):
        """Change one value in place, and give the lines that may go."""
        path, lines = self.dice.choice(self.leaves)
        for step in path[:-1]:
            data = data[step]
        new, way = self.dice.choice(NEW), self.dice.choice(["set", "set", "add", "remove"])
        is_twin = isinstance(data, list) and any(data.count(each) > 1 for each in [*data, new] + [new] * (new in data))
        if way == "add" and not is_twin and new not in [*data]:
            data.insert(path[-1], new) if isinstance(data, list) else data.update(more=new)
            # The first item of a list in a list shares its line.
            return range(lines[0], lines[0] + 1) if path[-1] == 0 else range(0)
        if way == "remove" and len(data) > 1 and not is_twin:
            del data[path[-1]]
        elif isinstance(data, dict) or not (is_twin or new in data):
            data[path[-1]] = new
        return lines


def as_helm_reads(lab, folder, texts):
    """One run of Helm reads them all, each as the values of a chart of its own."""
    for number, text in enumerate(texts):
        (chart := folder / "charts" / f"c{number}").mkdir(parents=True)
        (chart / "Chart.yaml").write_text(f"{{apiVersion: v2, name: c{number}, version: 1.0.0}}")
        (chart / "values.yaml").write_bytes(text.encode())
    (folder / "Chart.yaml").write_text("{apiVersion: v2, name: all, version: 1.0.0}")
    (folder / "templates").mkdir()
    (folder / "templates/all.yaml").write_text("# {{ toJson .Values }}\nkind: None\n")
    command = [f"{lab.programs[1]}/helm", "template", folder]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    found = json.loads(next(line[2:] for line in output.split("\n") if line.startswith("# {")))
    return [{key: each for key, each in found[f"c{number}"].items() if key != "global"} for number in range(len(texts))]


def without_nulls(data):
    """Helm drops some of them."""
    if isinstance(data, dict):
        return {key: without_nulls(each) for key, each in data.items() if each is not None}
    return data


@pytest.mark.essential
def test_helm_reads_what_was_asked_and_no_other_line_changes(lab, tmp_path):
    editor, reader = plugin("module_utils._base.yaml_edit"), plugin("module_utils._base.yaml_text")
    texts, meanings = [], []
    for seed in range(400):
        author = Author(seed)
        line_end = author.dice.choice(["\n", "\n", "\r\n"])
        text = line_end.join([*author.lines, ""])
        before, wanted = reader.load_mapping(text, "text"), reader.load_mapping(text, "text")
        may_go = author.change(wanted)
        result = editor.edited(text, [wanted], f"seed {seed}")
        above, below = author.lines[: may_go.start] if may_go else [], author.lines[may_go.stop :] if may_go else []
        assert result.startswith(line_end.join(above)), seed
        assert result.endswith(line_end.join([*below, ""])), seed
        rest = iter(result.split(line_end))
        assert all(line in rest for number, line in enumerate(author.lines) if number not in may_go), seed
        assert result.count("\n") <= len(author.lines) + 5, seed
        texts += [text, result]
        meanings += [before, wanted]
    assert [*map(without_nulls, as_helm_reads(lab, tmp_path, texts))] == [*map(without_nulls, meanings)]
