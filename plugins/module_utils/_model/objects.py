"""An Application's objects: as its source renders them, as the cluster has them, and whose each is."""

from __future__ import annotations

import dataclasses
import json
from typing import Any

from .._base.resources import Key, Resource
from .._base.task import Json
from .application import Application
from .claims import names_claim
from .evidence import YES, Evidence, yes
from .operators import may_make_passwords
from .plan import Item, is_secret, volumes_in
from .tracking import Tracking

PRE_DELETE, POST_DELETE = (f"{phase}-delete-finalizer.argocd.argoproj.io" for phase in ("pre", "post"))
LISTED = yes("Argo CD lists it")
# For each Secret, some of its keys.
SecretKeys = dict[Key, frozenset[str]]


@dataclasses.dataclass(frozen=True)
class Owned:
    resource: Resource
    owner: Evidence = LISTED
    # Its owners in the list. Kubernetes removes it with them.
    parents: tuple[Key, ...] = ()
    # Whether Argo CD's cascade takes it as it is marked now.
    cascades: bool = True
    # The cascade leaves it only for as long as a neighbour's StatefulSet is there.
    is_shielded: bool = False
    # Why its author wants it kept.
    kept_by: str = ""
    # Made by a controller, as from a StatefulSet's template, and not by the source.
    is_claim: bool = False
    # If not, Argo CD shows it only for as long as its owner or its StatefulSet is there.
    is_tracked: bool = True
    # For a delete hook, the finalizer that waits for it, and its health.
    hook: str = ""
    health: str = ""
    # For a pod, whether it has yet to end.
    is_alive: bool = False

    @property
    def has_succeeded(self) -> bool:
        return bool(self.hook) and self.health in ("", "Healthy")

    @property
    def is_running(self) -> bool:
        return bool(self.hook) and self.health in ("Progressing", "Suspended")


@dataclasses.dataclass(frozen=True)
class Inventory:
    objects: list[Owned] = dataclasses.field(default_factory=list)
    # Whether the list is current, and each manifest could be read.
    seen: Evidence = YES
    # Claims that only have the name of one of ours.
    strangers: list[Resource] = dataclasses.field(default_factory=list)
    installation: str = ""
    # For each namespace that Argo CD shows whole, the volumes there that nobody tracks.
    orphans: dict[str, list[Resource]] = dataclasses.field(default_factory=dict)
    # Claims that its pods only mount, that have another owner too, or that an operator may have out of sight. Their
    # data may need one of its passwords.
    borrowed: list[Resource] = dataclasses.field(default_factory=list)

    @property
    def has_volume(self) -> bool:
        return bool(self.volumes or self.borrowed)

    @property
    def volumes(self) -> list[Owned]:
        """A pod's own claim comes and goes with it, and holds nothing that is meant to last."""
        lasting = (each for each in self.objects if not any(key[1] == "Pod" for key in each.parents))
        return [each for each in lasting if volumes_in([each.resource]) and not each.owner.is_no]

    @property
    def made_secrets(self) -> list[Resource]:
        """Those that an operator has made, and that no rendering brings back."""
        known = {each.resource.key: each.resource for each in self.objects}
        return [
            each.resource
            for each in self.objects
            if is_secret(each.resource)
            and any(may_make_passwords(known.get(key, Resource(*key))) for key in each.parents)
        ]

    @property
    def claims(self) -> list[Resource]:
        return [each.resource for each in self.objects if each.is_claim]

    @property
    def unfinished_hooks(self) -> list[Owned]:
        return [each for each in self.objects if each.hook and not (each.has_succeeded or each.resource.terminating)]

    def below(self, owners: list[Resource]) -> list[Owned]:
        """List what these own, at any depth. A pod's own claim is no data, and is left out."""
        keys = [each.key for each in owners]
        for key in keys:
            keys += [one.resource.key for one in self.objects if key in one.parents and one.resource.key not in keys]
        passing = {each.key for each in volumes_in(one.resource for one in self.objects)}
        found = {*keys[len(owners) :]} - (passing - {each.resource.key for each in self.volumes})
        return [each for each in self.objects if each.resource.key in found]

    def out_of_sight(self, earlier: list[Resource]) -> list[Resource]:
        """Pick those that may still be there, unlisted. A claim that its StatefulSet no longer shows has gone."""
        listed = [each.resource for each in self.objects]
        keys = {each.key for each in listed + self.strangers}
        sets = [each for each in listed if self.seen.is_yes and each.kind == "StatefulSet"]
        return [each for each in earlier if each.key not in keys and not any(names_claim(one, each) for one in sets)]


@dataclasses.dataclass(frozen=True)
class Managed:
    """An object as the source renders it, and as the cluster has it. Either may be missing."""

    key: Key
    target: Resource | None
    live: Resource | None
    # By Argo CD's comparison, which leaves out what the Application ignores.
    differs: bool
    # As that comparison sees it now, and as it would be after a sync.
    normal: Json | None = dataclasses.field(default=None, repr=False)
    predicted: Json | None = dataclasses.field(default=None, repr=False)
    # No comparison has shown whether the cluster has it.
    is_unseen: bool = False

    @classmethod
    def from_item(cls, item: Json) -> Managed:
        """Read an item of Argo CD's managed-resources."""
        names = ("targetState", "liveState", "normalizedLiveState", "predictedLiveState")
        target, live, normal, predicted = (json.loads(item.get(name) or "null") for name in names)
        states = (Resource.from_manifest(each) if each else None for each in (target, live))
        return cls(
            Resource.from_entry(item).key, next(states), next(states), bool(item.get("modified")), normal, predicted
        )


@dataclasses.dataclass(frozen=True)
class Snapshot:
    """What Argo CD shows of one Application's objects at one moment."""

    app: Application
    tracking: Tracking
    # Of its resource tree, those that exist.
    nodes: list[Json]
    managed: list[Managed]
    # Objects that had to be read from the cluster one by one.
    read: list[Resource] = dataclasses.field(default_factory=list)
    seen: Evidence = YES
    # What nobody tracks in its namespace. None unless its project has Argo CD show that.
    orphans: list[Json] | None = None


@dataclasses.dataclass(frozen=True)
class Holdings:
    """An Application's data, to be compared before and after a change."""

    app: Application
    found: Inventory = dataclasses.field(default_factory=Inventory)
    # As the cluster itself has them.
    volumes: list[Resource] = dataclasses.field(default_factory=list)
    secrets: list[Managed] = dataclasses.field(default_factory=list)

    def without(self, keys: set[Key]) -> Holdings:
        objects = [each for each in self.found.objects if each.resource.key not in keys]
        volumes, secrets = (
            [each for each in self.volumes if each.key not in keys],
            [each for each in self.secrets if each.key not in keys],
        )
        return Holdings(self.app, dataclasses.replace(self.found, objects=objects), volumes, secrets)


@dataclasses.dataclass(frozen=True)
class Passwords:
    """What a change does about the keys of Secrets."""

    # They are on the cluster, the source makes them at random, and they are to stay as they are.
    generated: SecretKeys = dataclasses.field(default_factory=dict)
    # Of Secrets that are not there yet. Only afterwards does it show which of these are generated.
    first: SecretKeys = dataclasses.field(default_factory=dict)
    # Argo CD must write these once: the values give them, the task rotates them, or their Secret lacks them.
    released: SecretKeys = dataclasses.field(default_factory=dict)


@dataclasses.dataclass(frozen=True)
class Outliving:
    """The claims that outlive what a change takes out of one Application. Nothing would show them afterwards."""

    app: Application
    # Those of the StatefulSets that go.
    stranded: list[Resource]
    # The borrowed ones that its pods may no longer mount. They cannot be marked, so its Secrets name them.
    unmounted: list[Resource]


@dataclasses.dataclass(frozen=True)
class Effects:
    """What a change would do in the cluster."""

    items: list[Item] = dataclasses.field(default_factory=list)
    rendered: list[Managed] = dataclasses.field(default_factory=list)
    # What the change takes out of the source.
    removed: list[Resource] = dataclasses.field(default_factory=list)
    # Without a rendering, that is all that the source had: only the rollout will show which of it has left.
    is_exact: bool = True
    passwords: Passwords = Passwords()
    # Of the Secrets that it takes out, those that may have a generated password.
    leaving_passwords: frozenset[Key] = frozenset()
    # Of the Application, and of those below it.
    outliving: list[Outliving] = dataclasses.field(default_factory=list)
    shares_objects: bool = False
    # Auto-sync sees neither a changed hook nor a missing tracking mark.
    needs_sync: bool = False

    def plus(self, other: Effects) -> Effects:
        """Add what it does to further objects."""
        return dataclasses.replace(self, items=self.items + other.items, outliving=self.outliving + other.outliving)


@dataclasses.dataclass(frozen=True)
class Upcoming:
    """What a sync is about to apply."""

    app: Application
    # A spec that renders that now, though a commit may be yet to land.
    spec: Json
    # With the hooks, and without what the cluster has.
    rendering: dict[Key, Json]
    rendered: list[Managed]


@dataclasses.dataclass(frozen=True)
class ValuesChange:
    """An instance's values before and after a task, each as a list of documents."""

    before: list[Any]
    after: list[Any]
    # A merge or a killed job has committed the change already, so `before` does not show it.
    is_stored: bool = False
