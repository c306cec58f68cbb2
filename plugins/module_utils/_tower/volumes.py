"""Remembers a tenant's volumes. Argo CD sees a StatefulSet's claim only while that StatefulSet exists."""

from __future__ import annotations

from .._argocd.api.applications import same_cluster
from .._argocd.api.handle import AppHandle
from .._argocd.owned_objects import survey
from .._base.resources import Resource, listed
from .._base.task import Json
from .._ledger.record import Record, Remains
from .instance import Instance
from .leftovers import resources


def with_present(known: list[Json], handle: AppHandle) -> list[Json]:
    if not any(entry.get("kind") == "StatefulSet" for entry in handle.app.resources):
        return known
    found = survey(handle)
    return listed(found.claims + found.out_of_sight(resources(known)))


def unseen(known: list[Json], handle: AppHandle) -> list[Resource]:
    return survey(handle).out_of_sight(resources(known)) if known else []


def left_behind(instance: Instance, destination: Json) -> Record:
    """Return the record for a create there. The claims on another cluster stay on record under that one."""
    record, site = instance.record, instance.record.site
    if not (record.claims and site) or same_cluster(instance.platform.argocd, site.destination, destination):
        return record
    return record.but(claims=[], remains=[*record.remains, Remains(site, record.living_uid, retained=record.claims)])


def data_in(remains: Remains) -> list[Resource]:
    kinds = ("PersistentVolumeClaim", "PersistentVolume")
    return [each for each in resources(remains.retained) if each.kind in kinds]
