"""A tenant's files with values and addons. They are compared by meaning, so that an equal file is left as it is."""

from __future__ import annotations

import dataclasses
import functools
from typing import Callable, Protocol

from ...._base import yaml_edit
from ...._base.errors import InputError
from ...._base.files import Edit, File
from ...._base.task import Json
from ...._base.yaml_text import dump, load_mapping, merged, same
from ...._model.application import Application
from ...._model.difference import Difference
from .layout import Layout


@dataclasses.dataclass(frozen=True)
class Values:
    """What a task gives as values. `text` is kept for its comments."""

    data: Json
    text: str | None = None
    merge: bool = False

    @classmethod
    def of(cls, source: object, *, merge: bool) -> Values | None:
        if source is None or (isinstance(source, str) and not source.strip()):
            return None
        if isinstance(source, list):
            raise InputError("values must be a mapping of keys to values, not a list")
        text = str(source).lstrip("\ufeff") if isinstance(source, str) else None
        return cls(load_mapping(source, "values"), text, merge)


class Readable(Protocol):
    def file(self, path: str, commit: str, /) -> File | None: ...

    def paths(self, commit: str, /) -> list[str]: ...


class ValuesFiles:
    """The files at one commit, and the edits that are planned for them."""

    def __init__(self, layout: Layout, repository: Readable, head: str | None) -> None:
        self.layout, self.head, self._where = layout, head, str(repository)
        self._file = functools.cache(lambda name: repository.file(name, head) if head else None)
        self._paths = functools.cache(lambda: repository.paths(head) if head else [])
        self._parsed = functools.cache(self._parse)
        # The text that a change starts from, where that is not the stored one. None is a fresh start.
        self._origins: dict[str, str | None] = {}
        self._planned: dict[str, tuple[Json, str]] = {}

    def start_from(self, name: str, text: str | None) -> None:
        self._origins[name] = text

    def has(self, name: str) -> bool:
        return self._origins[name] is not None if name in self._origins else bool(self._file(name))

    def will_have(self, name: str) -> bool:
        return name in self._planned or self.has(name)

    def original(self, name: str) -> Json | None:
        """Give its meaning before the task's own change."""
        return None if (text := self._original_text(name)) is None else self._parsed(name, text)

    def meaning(self, name: str) -> Json:
        return self._planned[name][0] if name in self._planned else self.original(name) or {}

    def set(self, name: str, data: Json, text: str | None = None) -> None:
        """With `text`, the task gives the whole file."""
        before, what = self._readable(lambda: self.original(name)), f"{name} in {self._where}"
        if same(before, data):
            return
        if yaml_edit.is_encrypted(before) and not yaml_edit.is_encrypted(data):
            raise yaml_edit.encrypted(what)
        self._planned[name] = data, text or (dump(data) if before is None else self.edited(name, data))

    def edited(self, name: str, data: Json) -> str:
        return yaml_edit.edited(self._original_text(name) or "", [data], f"{name} in {self._where}")

    def set_values(self, values: Values) -> None:
        path = self.layout.path
        if values.merge and (self._original_text(path) or "").strip() not in ("", "{}"):
            self.set(path, merged(self.original(path) or {}, values.data))
        else:
            self.set(path, values.data, values.text)

    def complete(self, names: list[str]) -> None:
        """Plan those that are missing, since Argo CD renders nothing without them."""
        for name in names:
            if not self.will_have(name):
                self.set(name, {})

    def read_by(self, app: Application) -> list[str]:
        has_pattern = any(each.is_pattern for each in self.layout.entries(app))
        return self.layout.files(app, self._paths() if has_pattern else ())

    def as_helm_sees(self, app: Application) -> Json:
        return functools.reduce(merged, map(self.meaning, self.read_by(app)), {})

    @property
    def edits(self) -> list[Edit]:
        texts = {**self._origins, **{name: text for name, (_, text) in self._planned.items()}}
        found = [
            Edit(name, self._file(name), text.encode(errors="surrogateescape"))
            for name, text in texts.items()
            if text is not None
        ]
        return [each for each in found if not each.is_done(each.before)]

    @property
    def changes(self) -> list[tuple[str, Json, Json]]:
        """Give each file that the task itself changes, with its meaning before and after."""
        return [
            (name, self._readable(functools.partial(self.original, name)) or {}, data)
            for name, (data, _) in self._planned.items()
        ]

    def differences(self, code: str) -> list[Difference]:
        return [
            Difference(
                f"{each.path} of {code}",
                self.readable(each.path),
                self.meaning(each.path),
            )
            for each in self.edits
        ]

    def earlier(self, name: str) -> Json | None:
        """Give what was deployed before: what is stored, or else what a restore or an adoption starts from."""
        return self.readable(name) or self._readable(functools.partial(self.original, name))

    def readable(self, name: str) -> Json | None:
        return self._readable(functools.partial(self.stored, name))

    def stored(self, name: str) -> Json | None:
        return self._parsed(name, text_of(file, f"{name} in {self._where}")) if (file := self._file(name)) else None

    def _original_text(self, name: str) -> str | None:
        if name in self._origins:
            return self._origins[name]
        return text_of(file, f"{name} in {self._where}") if (file := self._file(name)) else None

    def _parse(self, name: str, text: str) -> Json:
        return load_mapping(text, f"{name} in {self._where}", strict=False)

    @staticmethod
    def _readable(read: Callable[[], Json | None]) -> Json | None:
        """A file that someone has broken by hand can still be replaced."""
        try:
            return read()
        except InputError:
            return None


def text_of(file: File, what: str) -> str:
    if file.content is None:
        raise InputError(f"{what} is too large to read")
    return file.content.decode(errors="surrogateescape")
