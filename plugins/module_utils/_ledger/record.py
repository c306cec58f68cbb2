"""The ledger's record of one instance. docs/ledger.md describes the format, which every later version must open."""

from __future__ import annotations

import dataclasses
import json
from typing import Any, TypeVar

from .._argocd.api.application import Site
from .._base.errors import LifecycleError
from .._base.resources import Resource
from .._base.task import Json

FORMAT = 1
CREATE, UPDATE, DELETE, ADDON = "instance-create", "instance-update", "instance-delete", "addon-apply"
ENDED_WELL = ("succeeded", "forced")
HISTORY_LENGTH = 50
T = TypeVar("T")


@dataclasses.dataclass(frozen=True)
class Operation:
    id: str = ""
    kind: str = ""
    status: str = ""
    actor: dict[str, str] = dataclasses.field(default_factory=dict)
    started_at: str = ""
    ended_at: str | None = None
    uid: str | None = None
    commit: str | None = None
    # For a re-create, the uid of the incarnation before.
    replaces: str | None = None
    error: Json | None = None
    # The rest is a delete's. What it was asked to do, so that another run finishes it in the same way:
    intent: Json = dataclasses.field(default_factory=dict)
    begun: bool = False
    forcing: bool = False
    # Set when it only sweeps what an earlier delete has left.
    sweep: bool = False
    resources: list[Json] = dataclasses.field(default_factory=list)
    retained: list[Json] = dataclasses.field(default_factory=list)

    @property
    def is_unfinished_delete(self) -> bool:
        return self.kind == DELETE and self.begun and not self.sweep and self.status not in ENDED_WELL

    @property
    def origin(self) -> str:
        return f"started by {signature(self.actor)} at {self.started_at}"

    def summary(self) -> Json:
        names = ("id", "kind", "status", "actor", "started_at", "ended_at", "uid", "commit", "replaces", "error")
        return {name: getattr(self, name) for name in names}


@dataclasses.dataclass(frozen=True)
class Remains:
    """What a delete has left on one cluster."""

    site: Site
    uid: str | None = None
    leftovers: list[Json] = dataclasses.field(default_factory=list)
    retained: list[Json] = dataclasses.field(default_factory=list)
    sweepable: bool = False


@dataclasses.dataclass(frozen=True)
class Record:
    code: str
    format: int = FORMAT
    # A blob's sha is a hash of its content, so without these an old state could come back and pass for unchanged.
    sequence: int = 0
    nonces: list[str] = dataclasses.field(default_factory=list)
    # `holder` and `ttl`. It counts from the commit's time.
    lease: Json | None = None
    operation: Operation = dataclasses.field(default_factory=Operation)
    history: list[Json] = dataclasses.field(default_factory=list)
    site: Site | None = None
    settings: Json = dataclasses.field(default_factory=dict)
    # The living tenant's volumes that a delete would leave, and that Argo CD may no longer see by then.
    claims: list[Json] = dataclasses.field(default_factory=list)
    remains: list[Remains] = dataclasses.field(default_factory=list)
    # The id of the deleted tenant's repository, until a create has passed the gate.
    retired_repository: int | None = None

    @classmethod
    def parse(cls, content: bytes, where: str) -> Record:
        try:
            data = json.loads(content)
            if data["format"] > FORMAT:
                what = f"{where} has format {data['format']}, and this version of gitops.lifecycle knows {FORMAT}"
                raise LifecycleError("conflict", what, advice="Upgrade the collection. The record is left as it is.")
            remains = [_build(Remains, {**each, "site": _build(Site, each["site"])}) for each in data["remains"]]
            site = data["site"] and _build(Site, data["site"])
            return _build(
                cls, {**data, "operation": _build(Operation, data["operation"]), "site": site, "remains": remains}
            )
        except (ValueError, KeyError, TypeError, AttributeError):
            advice = "Put back its last good version from the branch's history. The record is left as it is."
            raise LifecycleError("conflict", f"{where} is not a ledger record", advice=advice) from None

    def serialise(self) -> bytes:
        return json.dumps(dataclasses.asdict(self), indent=1).encode() + b"\n"

    def but(self, operation: Json | None = None, **fields: Any) -> Record:
        """Copy with changes; those in `operation` are made to the present operation."""
        return dataclasses.replace(self, operation=dataclasses.replace(self.operation, **(operation or {})), **fields)

    def starting(self, operation: Operation) -> Record:
        history = [each for each in self.log if each["id"] != operation.id]
        return dataclasses.replace(self, operation=operation, history=history[-HISTORY_LENGTH:])

    @property
    def log(self) -> list[Json]:
        """List the operations, oldest first."""
        return [*self.history, self.operation.summary()] if self.operation.id else []

    @property
    def living_uid(self) -> str | None:
        """Name the incarnation that was made and, as far as the ledger knows, never deleted."""
        for each in reversed(self.log):
            if each["kind"] == DELETE and each["status"] in ENDED_WELL:
                return None
            if each["kind"] != DELETE and each["uid"]:
                return str(each["uid"])
        return None

    @property
    def leftovers(self) -> list[Resource]:
        return [Resource.from_entry(entry) for each in self.remains for entry in each.leftovers]

    @property
    def retained(self) -> list[Resource]:
        return [Resource.from_entry(entry) for each in self.remains for entry in each.retained]


def signature(actor: dict[str, str]) -> str:
    job = f" (AWX job {actor['job']})" if actor.get("job") else ""
    return f"{actor.get('user') or 'an unknown user'}{job}"


def _build(kind: type[T], data: Json) -> T:
    known = getattr(kind, "__dataclass_fields__", {})
    return kind(**{name: value for name, value in data.items() if name in known})
