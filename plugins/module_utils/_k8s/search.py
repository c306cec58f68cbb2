"""Finds objects of every kind that the cluster serves, by a label or by their namespace."""

from __future__ import annotations

import functools
from collections.abc import Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Callable, TypeVar

from .._base.errors import RequestError
from .._base.resources import Resource, counted
from .client import Cluster, Kind, UnservedError

T = TypeVar("T")
R = TypeVar("R")
THREADS = 8
CLAIM = "PersistentVolumeClaim"
# Kubernetes makes and removes these by itself, and gives them the labels of others.
_PASSING = ("Event", "Endpoints")


class Search:
    """One look at the cluster. It asks nothing twice, so a later look takes a new one."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        # The kinds that we may not read, and the API versions that do not answer.
        self.unseen: set[str] = set()
        self._list = functools.cache(self._read_list)

    def labelled(self, selector: str, namespaces: Iterable[str], kinds: Collection[str] = ()) -> list[Resource]:
        places, chosen = [*namespaces], [kind for kind in self._kinds if not kinds or kind.name in kinds]
        found = in_parallel(lambda kind: self.wherever_allowed(kind, selector, places), chosen)
        return [each for of_kind in found for each in of_kind]

    def wherever_allowed(self, kind: Kind, selector: str, namespaces: list[str]) -> list[Resource]:
        """Look everywhere, or in `namespaces` for an account that may not."""
        if (found := self._list(kind, None, selector)) is not None:
            return found
        if not kind.namespaced:
            self.unseen.add(kind.name)
            return []
        return [each for namespace in dict.fromkeys(namespaces) for each in self.of_kind(kind, namespace, selector)]

    def everywhere(self, is_wanted: Callable[[Resource], bool], namespaces: list[str] | None) -> list[Resource]:
        """Only one page of each kind is held at a time, beside what is wanted."""

        def of_kind(kind: Kind) -> list[Resource]:
            places: list[str | None] = [*dict.fromkeys(namespaces or [])] if kind.namespaced else []
            try:
                return [
                    each for place in places or [None] for each in self.cluster.select(kind, place) if is_wanted(each)
                ]
            except RequestError as error:
                if error.status not in (403, 405):
                    raise
                self.unseen.add(kind.name)
                return []

        kinds = [kind for kind in self._kinds if kind.namespaced or not namespaces]
        return [each for found in in_parallel(of_kind, kinds) for each in found]

    def in_namespace(self, namespace: str) -> list[Resource]:
        kinds = [kind for kind in self._kinds if kind.namespaced]
        return [each for found in in_parallel(lambda kind: self.of_kind(kind, namespace), kinds) for each in found]

    def claims_in(self, namespace: str) -> list[Resource]:
        return self.of_kind(self.cluster.kind("v1", CLAIM), namespace)

    def of_kind(self, kind: Kind, namespace: str | None, selector: str | None = None) -> list[Resource]:
        if (found := self._list(kind, namespace, selector)) is None:
            self.unseen.add(kind.name)
        return found or []

    def named(self, entry: Resource) -> Resource | None:
        """Read the object of that name, whatever its uid."""
        try:
            kind = self.cluster.served_kind(f"{entry.group}/{entry.version}".lstrip("/"), entry.kind)
        except UnservedError:
            return None
        if (found := self._read_list(kind, entry.namespace, None, f"metadata.name={entry.name}")) is None:
            self.unseen.add(kind.name)
        return next(iter(found or []), None)

    def warn(self) -> None:
        if unseen := sorted(self.unseen):
            self.cluster.task.warn(
                f"Objects of {counted(len(unseen), 'kind')} cannot be listed by this account, so none of those is "
                f"checked or proved gone: {', '.join(unseen[:5])}{' and more' if len(unseen) > 5 else ''}."
            )

    @functools.cached_property
    def _kinds(self) -> list[Kind]:
        groups = self.cluster.request("GET", "/apis").data["groups"]
        versions = ["v1", *(version["groupVersion"] for group in groups for version in group["versions"])]
        found: dict[tuple[str, str], Kind] = {}
        for kinds in in_parallel(self._discover, versions):
            for kind in kinds:
                found.setdefault((kind.api_version.rpartition("/")[0], kind.name), kind)
        return [kind for kind in found.values() if kind.name not in _PASSING]

    def _discover(self, api_version: str) -> list[Kind]:
        """An aggregated API without its backend never answers. It is one if the server itself does."""
        for _ in range(2):
            try:
                return self.cluster.kinds(api_version, self.cluster.send)
            except RequestError:
                self.cluster.request("GET", "/apis")
        self.unseen.add(api_version)
        return []

    def _read_list(
        self, kind: Kind, namespace: str | None, labels: str | None, fields: str | None = None
    ) -> list[Resource] | None:
        try:
            return list(self.cluster.select(kind, namespace, labelSelector=labels, fieldSelector=fields))
        except RequestError as error:
            if error.status not in (403, 405):
                raise
            return None


def in_parallel(call: Callable[[T], R], items: list[T]) -> list[R]:
    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(call, items))


def still_there(cluster: Cluster, resources: list[Resource]) -> list[Resource]:
    """Read them again. One that we may no longer read is not gone."""

    def read(resource: Resource) -> Resource | None:
        search = Search(cluster)
        found = search.named(resource)
        return (
            resource if search.unseen else found.because(resource.why) if found and found.uid == resource.uid else None
        )

    return list(filter(None, in_parallel(read, resources)))
