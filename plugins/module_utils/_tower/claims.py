"""Remembers a tenant's volumes. Argo CD sees a StatefulSet's claim only while that StatefulSet exists."""

from __future__ import annotations

from .._argocd.holdings import survey
from .._argocd.incarnation import Incarnation
from .._base.resources import Resource, listed
from .._base.task import Json
from .record import Remains


def with_present(known: list[Json], incarnation: Incarnation) -> list[Json]:
    if not any(entry.get("kind") == "StatefulSet" for entry in incarnation.app.resources):
        return known
    both = [*map(Resource.from_entry, known), *survey(incarnation).claims]
    return listed({each.key: each for each in both}.values())


def data_in(remains: Remains) -> list[Resource]:
    kinds = ("PersistentVolumeClaim", "PersistentVolume")
    return [Resource.from_entry(entry) for entry in remains.retained if entry["kind"] in kinds]
