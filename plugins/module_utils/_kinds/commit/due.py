"""What a commit has to prove. That stands in its message, so that any job can finish it.

Every stored name is spelled out here, so that no rename in the code can change the format.
"""

from __future__ import annotations

import dataclasses
import json
import re

from ..._base.resources import Key, Resource
from ..._base.task import Json
from ..._model.evidence import YES
from ..._model.outcome import Outcome
from ..._model.plan import Action, Item, volumes_in
from ..._model.site import Site

_TRAILER = "Gitops-Lifecycle"
_SITE = ("name", "app_namespace", "project", "destination", "repo_url")


@dataclasses.dataclass(frozen=True)
class Deploying:
    """An Application or a set that must come to be at the commit."""

    key: Key
    project: str = ""
    # It creates, changes or deletes others, and so comes before them.
    is_owner: bool = False
    is_sync_due: bool = False
    # Those that must still be there afterwards.
    volumes: list[Resource] = dataclasses.field(default_factory=list)
    # The Applications that hand objects over to it, as their tracking marks name them.
    heir_of: list[str] = dataclasses.field(default_factory=list)


@dataclasses.dataclass(frozen=True)
class Deleting:
    site: Site
    uid: str
    # None for one that goes in the cascade of another.
    owner: Key | None
    cascades: bool
    going: list[Resource]
    retained: list[Resource]
    handed_over: list[Resource]

    @property
    def intended(self) -> Outcome:
        """The proof looks for the volumes that were to stay."""
        kept = [
            dataclasses.replace(each, manifest={"kind": each.kind}) for each in volumes_in(self.retained) if each.uid
        ]
        return Outcome(
            self.uid, self.going, retained=self.retained, plan=[Item(each, Action.KEEP, YES) for each in kept]
        )


@dataclasses.dataclass(frozen=True)
class Due:
    # Each comes after its owner.
    deploying: list[Deploying] = dataclasses.field(default_factory=list)
    deleting: list[Deleting] = dataclasses.field(default_factory=list)

    def trailers(self) -> str:
        entries: list[Json] = [
            {"deploys": each.key, "project": each.project, "owns": each.is_owner, "syncs": each.is_sync_due}
            | {"volumes": _encoded(each.volumes), "heir_of": each.heir_of}
            for each in self.deploying
        ]
        entries += [
            {"deletes": [getattr(each.site, name) for name in _SITE], "uid": each.uid, "owner": each.owner}
            | {"cascades": each.cascades, "objects": _encoded(each.going), "retains": _encoded(each.retained)}
            | {"hands_over": _encoded(each.handed_over)}
            for each in self.deleting
        ]
        return "".join(f"{_TRAILER}: {json.dumps(each, separators=(',', ':'))}\n" for each in entries)

    @classmethod
    def of(cls, message: str) -> Due:
        """The last paragraph is ours, whatever the task's own message holds."""
        lines = re.findall(rf"^{_TRAILER}: (.+)$", message.rpartition("\n\n")[2], re.MULTILINE)
        entries = [*map(json.loads, lines)]
        deploying = [
            Deploying(
                tuple(each["deploys"]),
                each["project"],
                each["owns"],
                each["syncs"],
                _decoded(each["volumes"]),
                each["heir_of"],
            )
            for each in entries
            if "deploys" in each
        ]
        deleting = [
            Deleting(
                Site(**dict(zip(_SITE, each["deletes"]))),
                each["uid"],
                tuple(each["owner"]) if each["owner"] else None,
                each["cascades"],
                _decoded(each["objects"]),
                _decoded(each["retains"]),
                _decoded(each["hands_over"]),
            )
            for each in entries
            if "deletes" in each
        ]
        return cls(deploying, deleting)


def _encoded(resources: list[Resource]) -> list[list[str]]:
    return [[*each.key, each.uid, each.version] for each in resources]


def _decoded(entries: list[list[str]]) -> list[Resource]:
    return [
        Resource(group, kind, namespace, name, uid, version=version)
        for group, kind, namespace, name, uid, version in entries
    ]
