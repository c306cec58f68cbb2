"""The ledger's record of one instance or plain Application. Its stored form is in `codec`."""

from __future__ import annotations

import dataclasses
import enum
from typing import Any

from .._base.resources import Resource
from .._base.task import Json
from .site import Site

CREATE, UPDATE, DELETE, ADDON = "instance-create", "instance-update", "instance-delete", "addon-apply"
# A sync or a resource action. It changes neither values nor spec.
SYNC = "instance-sync"
SUSPEND = "instance-suspend"
ENDED_WELL = ("succeeded", "forced")
HISTORY_LENGTH = 50


class Recorded(enum.Enum):
    """What the ledger says."""

    NOTHING = enum.auto()  # Never created, deleted for good, or there is no ledger.
    CREATING = enum.auto()
    LIVING = enum.auto()
    DELETING = enum.auto()  # A delete has begun, and is not closed.
    SWEEPING = enum.auto()
    UNREADABLE = enum.auto()


class Stage(enum.Enum):
    """How far a delete has come."""

    NOT_BEGUN = enum.auto()
    BEGUN = enum.auto()
    FORCING = enum.auto()  # It has given up on the cascade.
    SWEEP = enum.auto()  # It only removes what an earlier delete has left.


@dataclasses.dataclass(frozen=True)
class Intent:
    """What a delete was asked to do, so that another run finishes it in the same way. None was left out."""

    repo_on_delete: str | None = None
    delete_volumes: bool | None = None
    keep_volumes: bool | None = None
    delete_first: list[str] | None = None
    delete_shared_namespace: bool | None = None
    protected: bool | None = None
    adopt: bool | None = None
    keep_namespace: bool | None = None
    # A plain Application's.
    cascade: bool | None = None
    propagation_policy: str | None = None
    # The id of the repository that it found.
    repository: int | None = None


@dataclasses.dataclass(frozen=True)
class Version:
    """An instance's values, addons and chart at one time, for a rollback."""

    commit: str
    # Its settings by the names of their options, and the commit, version or digest that they led to.
    chart: dict[str, str] = dataclasses.field(default_factory=dict)
    resolved: str = ""
    was_healthy: bool = False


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
    # For a re-create, the uid of the Application before.
    replaces: str | None = None
    error: Json | None = None
    before: Version | None = None
    after: Version | None = None
    # What a rollback brings back.
    restores: Version | None = None
    # The branch of a change that awaits its review.
    proposal: str = ""
    # What that change takes out of the chart, to be pruned after its merge.
    removes: list[Resource] = dataclasses.field(default_factory=list)
    # Set for a create that brings a tenant back.
    is_same_tenant: bool = False
    # The rest is a delete's.
    intent: Intent = Intent()
    stage: Stage = Stage.NOT_BEGUN
    going: list[Resource] = dataclasses.field(default_factory=list)
    retained: list[Resource] = dataclasses.field(default_factory=list)
    # The volumes that it has proved gone. They stay in the history.
    took: list[Resource] = dataclasses.field(default_factory=list)

    @property
    def is_unfinished_delete(self) -> bool:
        return self.kind == DELETE and self.stage in (Stage.BEGUN, Stage.FORCING) and self.status not in ENDED_WELL

    @property
    def was_interrupted(self) -> bool:
        return self.status == "running" or (self.error or {}).get("reason") in ("lease_lost", "unreachable")

    @property
    def origin(self) -> str:
        return f"started by {signature(self.actor)} at {self.started_at}"


@dataclasses.dataclass(frozen=True)
class LeftBehind:
    """What a delete has left on one cluster."""

    site: Site
    uid: str | None = None
    leftovers: list[Resource] = dataclasses.field(default_factory=list)
    retained: list[Resource] = dataclasses.field(default_factory=list)
    sweepable: bool = False


@dataclasses.dataclass(frozen=True)
class ValuesPlace:
    """A tenant's files in a repository that is not its own. The first has its values."""

    repo: str
    branch: str
    files: tuple[str, ...]
    # Once they are gone from the branch, the last commit that has them.
    commit: str = ""
    # A task has named or made them. Version 1.1.0 also took a file of which it saw no other reader.
    is_own: bool = False


@dataclasses.dataclass(frozen=True)
class Grace:
    """A delete that is due later, of the Application with this uid. The times are the ledger's server's."""

    uid: str
    since: str
    due_at: str
    intent: Intent = Intent()
    force: bool = False
    remove_finalizers: list[str] = dataclasses.field(default_factory=list)
    ignore_dependants: bool = False


@dataclasses.dataclass(frozen=True)
class Terms:
    """A lease. It counts from the time of the write, by the server's clock."""

    holder: str
    ttl: int


@dataclasses.dataclass(frozen=True)
class Record:
    code: str
    # A blob's sha is a hash of its content, so without these an old state could come back and pass for unchanged.
    sequence: int = 0
    nonces: list[str] = dataclasses.field(default_factory=list)
    lease: Terms | None = None
    operation: Operation = dataclasses.field(default_factory=Operation)
    history: list[Operation] = dataclasses.field(default_factory=list)
    site: Site | None = None
    # By the names of the module's options.
    settings: Json = dataclasses.field(default_factory=dict)
    # The living tenant's volumes that a delete would leave, and that Argo CD may no longer see by then.
    claims: list[Resource] = dataclasses.field(default_factory=list)
    # What our own changes have taken out of the chart, until it is pruned. Nothing else ever is.
    removed: list[Resource] = dataclasses.field(default_factory=list)
    # The names of the deleted tenant's generated Secret keys, which its repository may not outlive.
    generated_secrets: str = ""
    left_behind: list[LeftBehind] = dataclasses.field(default_factory=list)
    # The id of the deleted tenant's repository, until a create has passed the gate.
    retired_repository: int | None = None
    # The files that this code may have now, and those of the deleted tenant, until a create has passed the gate.
    values: ValuesPlace | None = None
    retired_values: ValuesPlace | None = None
    grace: Grace | None = None
    # In Kubernetes, the mark of whoever wrote it last: the plain Applications, or one organisation's instances.
    mark: str = ""
    # In Gitea, the mark of the ledger that has taken it over.
    moved_to: str = ""

    def but(self, **fields: Any) -> Record:
        return dataclasses.replace(self, **fields)

    def with_operation(self, **fields: Any) -> Record:
        return self.but(operation=dataclasses.replace(self.operation, **fields))

    def starting(self, operation: Operation) -> Record:
        history = [each for each in self.log if each.id != operation.id]
        return self.but(operation=operation, history=history[-HISTORY_LENGTH:])

    def kind_of(self, operation: Operation) -> str:
        """Name it as results and messages do."""
        is_plain = self.mark and "/" not in self.mark
        return operation.kind.replace("instance", "application") if is_plain else operation.kind

    @property
    def due_at(self) -> str | None:
        """A grace period is void for any other Application, and once its own has gone."""
        return self.grace.due_at if self.grace and self.grace.uid == self.living_uid else None

    @property
    def shuts_the_gate(self) -> bool:
        """Whether a delete is unfinished, or has left objects and no successor has been through our gate."""
        is_over = self.recorded in (Recorded.NOTHING, Recorded.SWEEPING)
        return self.recorded is Recorded.DELETING or (is_over and bool(self.leftovers))

    @property
    def log(self) -> list[Operation]:
        """List the operations, oldest first."""
        return [*self.history, self.operation] if self.operation.id else []

    @property
    def changes(self) -> list[Operation]:
        """List the creates and updates of the present tenant, newest first."""
        found = []
        for each in reversed(self.log):
            found += [each] if each.kind not in (DELETE, SYNC, SUSPEND) and each.uid else []
            if each.kind == CREATE and each.uid and not each.is_same_tenant:
                break
        return found

    @property
    def last_uid(self) -> str | None:
        return next((each.uid for each in reversed(self.log) if each.uid), None)

    @property
    def living_uid(self) -> str | None:
        """Name the Application that was made and, as far as the ledger knows, never deleted."""
        for each in reversed(self.log):
            if each.kind == DELETE and each.status in ENDED_WELL:
                return None
            if each.kind != DELETE and each.uid:
                return each.uid
        return None

    @property
    def recorded(self) -> Recorded:
        last = self.operation
        if last.is_unfinished_delete:
            return Recorded.DELETING
        if (last.kind, last.status) == (CREATE, "running"):
            return Recorded.CREATING
        if self.living_uid:
            return Recorded.LIVING
        return Recorded.SWEEPING if (last.kind, last.status) == (DELETE, "running") else Recorded.NOTHING

    @property
    def leftovers(self) -> list[Resource]:
        return [resource for each in self.left_behind for resource in each.leftovers]

    @property
    def retained(self) -> list[Resource]:
        return [resource for each in self.left_behind for resource in each.retained]

    @property
    def left_volumes(self) -> list[tuple[Site, Resource]]:
        return [claim for each in self.left_behind for claim in _claims(each.site, each.leftovers + each.retained)]

    @property
    def volumes(self) -> list[tuple[Site, Resource]]:
        """List each claim of this code that may still be on a cluster."""
        own = self.claims + self.removed + self.operation.retained + self.operation.going
        return self.left_volumes + (_claims(self.site, own) if self.site else [])


def _claims(site: Site, resources: list[Resource]) -> list[tuple[Site, Resource]]:
    return [(site, each) for each in resources if each.kind == "PersistentVolumeClaim"]


def signature(actor: dict[str, str]) -> str:
    job = f" (AWX job {actor['job']})" if actor.get("job") else ""
    return f"{actor.get('user') or 'an unknown user'}{job}"
