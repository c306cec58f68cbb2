"""A Kubernetes object as results list it: in `blockers`, `leftovers`, `retained` and `inherited`."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Sequence

from .task import Json

MOST_NAMED = 8
# Group, kind, namespace and name.
Key = tuple[str, str, str, str]
_FIELDS = ("group", "kind", "namespace", "name", "uid", "finalizers", "why")


@dataclasses.dataclass(frozen=True)
class Resource:
    group: str
    kind: str
    namespace: str
    name: str
    uid: str = ""
    finalizers: tuple[str, ...] = ()
    why: str = ""
    version: str = ""
    # The object itself, where it has been read.
    manifest: Json = dataclasses.field(default_factory=dict, compare=False, repr=False)

    @classmethod
    def from_entry(cls, entry: Json) -> Resource:
        """Read an entry of one of our lists, or of Argo CD's, which names the fields alike."""
        texts = {
            name: entry.get(name) or "" for name in ("group", "kind", "namespace", "name", "uid", "why", "version")
        }
        return cls(**texts, finalizers=tuple(entry.get("finalizers") or ()), manifest={})

    @classmethod
    def from_manifest(cls, manifest: Json, why: str = "") -> Resource:
        group, _, version = manifest["apiVersion"].rpartition("/")
        entry = {**manifest["metadata"], "group": group, "version": version, "kind": manifest["kind"], "why": why}
        return dataclasses.replace(cls.from_entry(entry), manifest=manifest)

    @property
    def key(self) -> Key:
        return self.group, self.kind, self.namespace, self.name

    @property
    def metadata(self) -> Json:
        return self.manifest.get("metadata") or {}

    @property
    def annotations(self) -> dict[str, str]:
        return self.metadata.get("annotations") or {}

    @property
    def labels(self) -> dict[str, str]:
        return self.metadata.get("labels") or {}

    @property
    def owner_references(self) -> list[Json]:
        return self.metadata.get("ownerReferences") or []

    @property
    def terminating(self) -> bool:
        return bool(self.metadata.get("deletionTimestamp"))

    def because(self, why: str) -> Resource:
        return dataclasses.replace(self, why=why)

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}" if self.namespace else f"{self.kind} {self.name}"


def listed(resources: Iterable[Resource]) -> list[Json]:
    return [{**{name: getattr(each, name) for name in _FIELDS}, "finalizers": [*each.finalizers]} for each in resources]


def named(resources: Sequence[Resource], *, explained: bool = False) -> str:
    names = [f"{each} ({each.why})" if explained and each.why else str(each) for each in resources[:MOST_NAMED]]
    more = len(resources) - len(names)
    return ("; " if explained else ", ").join(names) + (f" and {more} more" if more else "")


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def with_uids(found: list[Resource], earlier: list[Resource]) -> list[Resource]:
    """With a cluster out of sight there are no uids, so those seen earlier are kept."""
    uids = {each.key: each.uid for each in earlier}
    return [dataclasses.replace(each, uid=each.uid or uids.get(each.key, "")) for each in found]
