"""Picks the store for an instance's values."""

from __future__ import annotations

import dataclasses

from ...._model.record import Record
from ..instance import Instance
from .layout import Layout
from .own_repository import OwnRepository
from .shared_repository import SharedRepository
from .store import ValuesStore


def at(instance: Instance, layout: Layout, *, creating: bool = False) -> ValuesStore:
    return (SharedRepository if layout.repo else OwnRepository)(instance, layout, creating=creating)


def with_kept_files_retired(instance: Instance, record: Record, new: Layout, head: str | None) -> Record:
    """A new tenant is about to take the record. Until it has passed the gate, the last one can still be restored."""
    kept = record.values
    if instance.is_same_tenant or not (kept and record.last_uid) or record.retired_values or record.retired_repository:
        return record
    is_overwritten = (kept.repo, kept.files[0]) == (new.repo, new.path) and new.branch in ("", kept.branch)
    return record.but(retired_values=dataclasses.replace(kept, commit=(is_overwritten and head) or ""))
