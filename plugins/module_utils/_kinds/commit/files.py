"""The options `moves`, `files` and `edits`: what a task asks of a repository, and the files that differ from that."""

from __future__ import annotations

import dataclasses
import hashlib
import itertools
import json
import posixpath
import re

from ..._base.errors import InputError, LifecycleError
from ..._base.files import file_path
from ..._base.masking import disguised, lookalike, without, without_assignments
from ..._base.options import text
from ..._base.resources import Resource
from ..._base.task import Json, dig, given
from ..._base.yaml_edit import edited
from ..._base.yaml_text import dump, load_documents, load_mapping, merged, plain
from ..._git import history
from ..._git.history import Entry
from ..._git.remote import PLAIN_FILE, Remote
from ..._git.urls import identity
from ..._model.difference import Difference
from ..._model.plan import NAMED_BY_TASK, Action, Item
from . import secrets

FILES: dict[str, Json] = {name: {"type": "dict", "default": {}} for name in ("files", "edits", "moves")}
Entries = dict[str, Entry]


@dataclasses.dataclass(frozen=True)
class Request:
    """They apply in this order, so an edit names a moved file by its new path."""

    moves: dict[str, str]
    files: dict[str, str | None]
    edits: dict[str, Json]

    @classmethod
    def checked(cls, asked: Request) -> Request:
        moves = {_path(old, "moves"): _path(new, "moves") for old, new in asked.moves.items()}
        files = {_path(path, "files"): content for path, content in asked.files.items()}
        edits = {_path(path, "edits"): load_mapping(each, f"edits[{path}]") for path, each in asked.edits.items()}
        if not (moves or files or edits):
            raise InputError("there is nothing to commit", advice="Give files, edits or moves.")
        if wrong := [path for path, content in files.items() if not (content is None or isinstance(content, str))]:
            raise InputError(f"files[{wrong[0]}] must be text or null", advice="To change some of its keys, use edits.")
        # A second run could not tell such a request from one that is yet to be carried out.
        ends = [*moves, *moves.values()]
        pairs = [*itertools.combinations(ends, 2), *itertools.product(moves, [*files, *edits])]
        pairs += [(new, path) for new in moves.values() for path in files if is_within(new, path) and not files[path]]
        for one, other in pairs:
            if is_within(one, other) or is_within(other, one):
                raise InputError(f"{one} and {other} overlap in a move", advice="Make two commits of that.")
        return cls(moves, {path: content and plain(content, path) for path, content in files.items()}, edits)

    def digest(self, branch: str) -> str:
        return hashlib.sha256(json.dumps([branch, vars(self)], sort_keys=True).encode()).hexdigest()[:16]

    def entries(self, remote: Remote, head: str) -> Entries:
        """Give those that differ from the commit's."""
        present = history.files(remote, head)
        wanted = dict(present)
        for old, new in self.moves.items():
            _move(wanted, old, new)
        for path in [path for path, content in self.files.items() if content is None]:
            wanted = {each: entry for each, entry in wanted.items() if not is_within(each, path)}
        texts = {path: content for path, content in self.files.items() if content is not None}
        for path, change in self.edits.items():
            if path not in texts and path not in wanted:
                raise LifecycleError("not_found", f"edits: {remote} has no file {path}", advice="Create it with files.")
            texts[path] = _edited(texts[path] if path in texts else _read(remote, wanted[path], path), change, path)
        for path, content in texts.items():
            wanted[path] = wanted.get(path, (PLAIN_FILE,))[0], history.stored(remote, content.encode())
        found = {
            path: wanted.get(path) for path in sorted({*present, *wanted}) if present.get(path) != wanted.get(path)
        }
        for path in [path for path in found if path in wanted]:
            is_link = path in texts and not wanted[path][0].startswith("100")
            if is_link or any(each != path and (is_within(each, path) or is_within(path, each)) for each in wanted):
                raise InputError(f"{path} in {remote} is a folder or a link, or lies below something that is no folder")
        return found


def is_within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder}/") or folder in ("", ".")


def differences(remote: Remote, head: str, entries: Entries) -> list[Difference]:
    """Only a file's meaning is shown, since only there can its secrets be masked. One that moves is not read."""
    present = history.files(remote, head)
    moved = {*entries.values()} & {present.get(path) for path in entries}

    def shown(entry: Entry) -> Json | None:
        if not entry or entry in moved or not entry[0].startswith("100"):
            return entry and {"id": entry[1]}
        found = [each for each in secrets.meaning(remote.text(entry[1])) if isinstance(each, dict)]
        hidden = secrets.found_in(remote.text(entry[1]), is_generators=False)
        return {"id": entry[1], "documents": without(hidden, without_assignments(found))}

    return [Difference(path, shown(present.get(path)), shown(entry)) for path, entry in entries.items()]


def items(remote: Remote, head: str, entries: Entries) -> list[Item]:
    present = history.files(remote, head)
    actions = {path: Action.OVERWRITE if path in present else Action.CREATE for path in entries if entries[path]}
    return [
        Item(Resource("git", "File", identity(remote.url), path), actions.get(path, Action.DELETE), NAMED_BY_TASK)
        for path in entries
    ]


def possible_secrets(remote: Remote, head: str, entries: Entries) -> set[str]:
    """Collect the new values of which only a rendering can tell whether they are secrets."""
    present, found = history.files(remote, head), set[str]()
    known = {*present.values()}
    charts = [posixpath.dirname(path) for path in (*present, *entries) if posixpath.basename(path) == "Chart.yaml"]
    for path, entry in entries.items():
        if entry and entry not in known:
            is_in_chart = any(is_within(path, each) for each in charts)
            before, after = (
                secrets.possible_in(path, remote.text(each[1]), is_in_chart=is_in_chart) if each else set()
                for each in (present.get(path), entry)
            )
            found |= after - before
    return found


def without_new_secrets(remote: Remote, head: str, entries: Entries, masks: dict[str, str]) -> Entries:
    """A mere preview puts no secret into git. `masks` has further texts, each with what is to stand in its place."""

    def mask(secret: str) -> str:
        return masks.get(secret) or lookalike(secret)

    found = dict(entries)
    for path, (before, after) in secrets_in(remote, head, entries).items():
        if (entry := entries[path]) and (fresh := (after - before) | {*masks}):
            meant = secrets.meaning(content := remote.text(entry[1]))
            if (parts := disguised(meant, fresh, mask)) != meant:
                written = json.dumps if path.endswith(".json") else dump
                content = "---\n".join(each if isinstance(each, str) else written(each) for each in parts)
            for each in sorted(fresh, key=len, reverse=True):
                content = re.sub(rf"(?<!\w){re.escape(each)}(?!\w)", lambda found: mask(found[0]), content)
            found[path] = entry[0], history.stored(remote, content.encode())
    return found


def secrets_in(remote: Remote, head: str, entries: Entries) -> dict[str, tuple[set[str], set[str]]]:
    """For each file that is written, give its secrets before and after."""
    present = history.files(remote, head)
    known = {*present.values()}
    written = {path: entry for path, entry in entries.items() if entry and entry not in known}
    above = [
        (path, entry)
        for path, entry in {**present, **entries}.items()
        if entry
        and secrets.KUSTOMIZATION.search(path)
        and any(is_within(each, posixpath.dirname(path)) for each in written)
    ]
    generators = {each for path, entry in above for each in secrets.read_by_generators(path, remote.text(entry[1]))}

    def found(path: str, entry: Entry) -> set[str]:
        return secrets.found_in(remote.text(entry[1]), is_generators=path in generators) if entry else set()

    return {path: (found(path, present.get(path)), found(path, entry)) for path, entry in written.items()}


def _path(given: object, what: str) -> str:
    return file_path(text(given, f"a path in {what}").removeprefix("./").removesuffix("/"), what)


def _move(files: dict[str, tuple[str, str]], old: str, new: str) -> None:
    moving, there = ([path for path in files if is_within(path, each)] for each in (old, new))
    if not (moving or there):
        raise LifecycleError("not_found", f"moves: there is neither {old} nor {new}")
    if moving and there:
        raise LifecycleError("conflict", f"moves: {new} exists already", advice="Nothing was changed.")
    files.update({new + path.removeprefix(old): files.pop(path) for path in moving})


def _edited(content: str, change: Json, path: str) -> str:
    """Of several documents, the change names one by its kind or its name."""
    documents = load_documents(content, path, strict=False) or [{}]
    wanted = given({"kind": change.get("kind"), "name": dig(change, "metadata", "name")})
    fitting = [
        index
        for index, each in enumerate(documents)
        if len(documents) == 1
        or wanted.items() <= {"kind": each.get("kind"), "name": dig(each, "metadata", "name")}.items()
    ]
    if len(fitting) != 1:
        what = f"edits: {len(fitting)} of the {len(documents)} documents in {path} fit the change"
        raise InputError(what, advice="Give the kind and the metadata.name of exactly one.")
    documents[fitting[0]] = merged(documents[fitting[0]], change)
    return edited(content, documents, path)


def _read(remote: Remote, entry: tuple[str, str], path: str) -> str:
    try:
        return remote.blob(entry[1]).decode()
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text") from None
