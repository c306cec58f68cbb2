"""The stored form of a record: formats 1 and 2, as docs/formats.md describes it.

Every stored name is spelled out here, so that no rename in the code can change the format.
"""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Sequence
from typing import Any, Callable, NamedTuple, cast

from .._base.errors import LifecycleError
from .._base.resources import Resource
from .._base.task import Json, given
from .._model.record import DELETE, Grace, Intent, LeftBehind, Operation, Record, Stage, Terms, ValuesPlace, Version
from .._model.site import Site

# Format 1 is format 2 without its optional fields.
FORMAT = 2


class _FieldError(Exception):
    pass


class _Field(NamedTuple):
    stored: str
    # A type, a _Shape, or a list with the _Shape of its items.
    kind: Any
    attribute: str = ""
    # A required one is in every record. An optional one is written only when it has a value.
    presence: str = "written"


@dataclasses.dataclass(frozen=True)
class _Shape:
    make: Callable[..., Any]
    fields: Sequence[_Field]

    def encode(self, value: Any) -> Json:
        found = ((each, getattr(value, each.attribute or each.stored)) for each in self.fields)
        return {each.stored: _encoded(item, each.kind) for each, item in found if item or each.presence != _OPTIONAL}

    def decode(self, data: Any) -> Any:
        """What is missing gets the model's default. Only where that is None may a field be null."""
        if not isinstance(data, dict):
            raise _FieldError(self.fields[0].stored)
        there = (each for each in self.fields if each.presence == _REQUIRED or self._is_given(each, data))
        return self.make(**{each.attribute or each.stored: _value(data, each.stored, each.kind) for each in there})

    def _is_given(self, field: _Field, data: Json) -> bool:
        default = getattr(self.make, field.attribute or field.stored, ...)
        return field.stored in data and not (data[field.stored] is None and default is None)


@dataclasses.dataclass(frozen=True)
class _OperationShape(_Shape):
    """Its stage is stored as three flags, and only a delete has an intent."""

    def encode(self, value: Any) -> Json:
        found, stage = super().encode(value), value.stage
        intent = {**given(found["intent"]), "repository": value.intent.repository} if value.kind == DELETE else {}
        flags = {
            "begun": stage is not Stage.NOT_BEGUN,
            "forcing": stage is Stage.FORCING,
            "sweep": stage is Stage.SWEEP,
        }
        return {**found, "intent": intent, **flags}

    def decode(self, data: Any) -> Any:
        found, flags = super().decode(data), {"sweep": Stage.SWEEP, "forcing": Stage.FORCING, "begun": Stage.BEGUN}
        stages = (stage for name, stage in flags.items() if data.get(name) is not None and _value(data, name, bool))
        return dataclasses.replace(found, stage=next(stages, Stage.NOT_BEGUN))


def _fields(presence: str = "written", /, **kinds: Any) -> list[_Field]:
    return [_Field(name, kind, presence=presence) for name, kind in kinds.items()]


def _place(repo: str, branch: str, files: list[str], commit: str = "", *, is_own: bool = False) -> ValuesPlace:
    if not (files and all(isinstance(each, str) for each in files)):
        raise _FieldError("files")
    return ValuesPlace(repo, branch, tuple(files), commit, is_own)


_REQUIRED, _OPTIONAL = "required", "optional"
_RESOURCE = _fields(_REQUIRED, kind=str, name=str) + _fields(
    group=str, namespace=str, uid=str, finalizers=list, why=str
)
_RESOURCES = [_Shape(lambda **entry: Resource.from_entry(entry), _RESOURCE)]
_SITE = _Shape(
    Site,
    _fields(_REQUIRED, name=str, app_namespace=str, project=str, destination=dict, repo_url=str)
    + _fields(_OPTIONAL, cluster_url=str),
)
_LEFT_BEHIND = _fields(_REQUIRED, site=_SITE) + _fields(
    uid=str, leftovers=_RESOURCES, retained=_RESOURCES, sweepable=bool
)
_PLACE = _Shape(
    _place,
    [
        *_fields(_REQUIRED, repo=str, branch=str, files=list),
        *_fields(commit=str),
        _Field("own", bool, "is_own", _OPTIONAL),
    ],
)
_VERSION = _Shape(
    Version,
    [*_fields(_REQUIRED, commit=str, chart=dict, resolved=str), _Field("healthy", bool, "was_healthy", _REQUIRED)],
)
_INTENT = [
    *_fields(
        repo_on_delete=str, delete_volumes=bool, keep_volumes=bool, delete_first=list, delete_shared_namespace=bool
    ),
    *_fields(protected=bool, adopt=bool, keep_namespace=bool, cascade=bool, propagation_policy=str, repository=int),
]
_SUMMARY = [
    *_fields(id=str, kind=str, status=str, actor=dict, started_at=str, ended_at=str),
    *_fields(uid=str, commit=str, replaces=str, error=dict),
]
_PAST = [
    *_SUMMARY,
    *_fields(_OPTIONAL, before=_VERSION, after=_VERSION, restores=_VERSION, proposal=str, removes=_RESOURCES),
    _Field("volumes", _RESOURCES, "took", _OPTIONAL),
    _Field("same_tenant", bool, "is_same_tenant", _OPTIONAL),
]
_OPERATION = [
    *_PAST,
    *_fields(intent=_Shape(Intent, _INTENT), retained=_RESOURCES),
    _Field("resources", _RESOURCES, "going"),
]
_GRACE = _fields(_REQUIRED, uid=str, since=str, due_at=str, intent=_Shape(Intent, _INTENT)) + _fields(
    force=bool, remove_finalizers=list, ignore_dependants=bool
)
_RECORD = _Shape(
    Record,
    [
        *_fields(_REQUIRED, code=str),
        *_fields(sequence=int, nonces=list, lease=_Shape(Terms, _fields(_REQUIRED, holder=str, ttl=int))),
        *_fields(_REQUIRED, operation=_OperationShape(Operation, _OPERATION)),
        *_fields(
            history=[_Shape(Operation, _PAST)], site=_SITE, settings=dict, claims=_RESOURCES, retired_repository=int
        ),
        _Field("remains", [_Shape(LeftBehind, _LEFT_BEHIND)], "left_behind", _REQUIRED),
        *_fields(_OPTIONAL, removed=_RESOURCES, generated_secrets=str, mark=str, moved_to=str),
        *_fields(_OPTIONAL, values=_PLACE, retired_values=_PLACE, grace=_Shape(Grace, _GRACE)),
    ],
)


def encode(record: Record) -> bytes:
    return json.dumps({"code": record.code, "format": FORMAT, **_RECORD.encode(record)}, indent=1).encode() + b"\n"


def decode(content: bytes, where: str) -> Record:
    try:
        data = json.loads(content)
        if (found := _value(data, "format", int)) > FORMAT:
            what = f"{where} has format {found}, which this version of gitops.lifecycle does not know"
            raise LifecycleError("conflict", what, advice="Upgrade the collection. The record is left as it is.")
        return cast(Record, _RECORD.decode(data))
    except (ValueError, _FieldError) as error:
        cause = f": its field {error} is missing or has the wrong type" if isinstance(error, _FieldError) else ""
        advice = "Put back its last good version, which Gitea has in the branch's history. The record is left as it is."
        raise LifecycleError("conflict", f"{where} is not a ledger record{cause}", advice=advice) from None


def summary(operation: Operation) -> Json:
    """Give an operation as the history and the results have it."""
    return _Shape(Operation, _SUMMARY).encode(operation)


def _encoded(value: Any, kind: Any) -> Any:
    if isinstance(kind, list):
        return [*map(kind[0].encode, value)]
    return kind.encode(value) if value is not None and isinstance(kind, _Shape) else value


def _value(data: Any, name: str, kind: Any) -> Any:
    expected = list if isinstance(kind, list) else dict if isinstance(kind, _Shape) else kind
    if not isinstance(data, dict) or not isinstance(value := data.get(name), expected):
        raise _FieldError(name)
    if isinstance(kind, list):
        return [*map(kind[0].decode, data[name])]
    if isinstance(kind, _Shape) and not value and kind.fields[0].presence == _REQUIRED:
        raise _FieldError(name)
    return kind.decode(value) if isinstance(kind, _Shape) else value
