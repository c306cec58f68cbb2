"""A tenant's values.yaml and addons.yaml. They are compared by meaning, so that an equal file keeps its comments."""

from __future__ import annotations

import dataclasses
import functools

from .._base.errors import InputError
from .._base.task import Json
from .._base.yaml_text import dump, load_mapping, merged, same
from .._gitea.repository import Edit, File, Repository
from .._lifecycle.changes import Difference
from .settings import ADDONS_FILE, VALUES_FILE

_EMPTY: dict[str, Json] = {VALUES_FILE: {}, ADDONS_FILE: {"addons": {}}}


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


class ValuesFiles:
    """The files at one commit, and the edits that are planned for them."""

    def __init__(self, repository: Repository | None, head: str | None) -> None:
        self.head = head
        self._repository = repository
        self._planned: dict[str, tuple[Json, str]] = {}
        self._file = functools.cache(self._read)

    def stored(self, name: str) -> Json | None:
        if not (file := self._file(name)):
            return None
        what = f"{name} in {self._repository}"
        if file.content is None:
            raise InputError(f"{what} is too large to read")
        return load_mapping(file.content.decode(errors="surrogateescape"), what, strict=False)

    def meaning(self, name: str) -> Json:
        return self._planned[name][0] if name in self._planned else self.stored(name) or {}

    def set(self, name: str, data: Json, text: str | None = None) -> None:
        if not same(self._readable(name), data):
            self._planned[name] = data, text or dump(data)

    def set_values(self, values: Values) -> None:
        if values.merge and (present := self.stored(VALUES_FILE)):
            self.set(VALUES_FILE, merged(present, values.data))
        else:
            self.set(VALUES_FILE, values.data, values.text)

    def complete(self) -> None:
        """Plan the files that are missing, since Argo CD renders nothing without both."""
        for name, empty in _EMPTY.items():
            if name not in self._planned and not self._file(name):
                self.set(name, empty)

    def has(self, name: str) -> bool:
        return bool(self._file(name))

    def as_helm_sees(self, names: list[str]) -> Json:
        return functools.reduce(merged, map(self.meaning, names), {})

    @property
    def edits(self) -> list[Edit]:
        return [Edit(name, self._file(name), text.encode()) for name, (_, text) in self._planned.items()]

    @property
    def changes(self) -> list[tuple[str, Json, Json]]:
        """Give each planned file with its meaning before and after."""
        return [(name, self._readable(name) or {}, data) for name, (data, _) in self._planned.items()]

    def differences(self, code: str) -> list[Difference]:
        return [
            Difference(f"{name} of {code}", self._readable(name), data) for name, (data, _) in self._planned.items()
        ]

    def _readable(self, name: str) -> Json | None:
        """A file that someone has broken by hand can still be replaced."""
        try:
            return self.stored(name)
        except InputError:
            return None

    def _read(self, name: str) -> File | None:
        return self._repository.file(name, self.head) if self._repository and self.head else None
