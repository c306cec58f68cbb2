"""Removes named finalizers without losing to, or undoing, another writer."""

from __future__ import annotations

from collections.abc import Collection
from typing import Callable

from .errors import LifecycleError
from .resources import Resource
from .task import Json

MOST_TRIES = 20


def remove_finalizers(
    resource: Resource,
    names: Collection[str],
    read: Callable[[Resource], Resource | None],
    patch: Callable[[Resource, list[Json]], object],
) -> bool:
    """Return whether it had any, and has lost them. `patch` returns nothing when a test in it failed."""
    current: Resource | None = resource
    for tries in range(MOST_TRIES):
        # After a lost reply, the client's second try fails on what its first has removed.
        if current is None or current.uid != resource.uid:
            return tries > 0
        operations: list[Json] = []
        for index, name in reversed(list(enumerate(current.finalizers))):
            if name in names:
                path = f"/metadata/finalizers/{index}"
                operations += [{"op": "test", "path": path, "value": name}, {"op": "remove", "path": path}]
        if not operations:
            return tries > 0
        if patch(current, [{"op": "test", "path": "/metadata/uid", "value": resource.uid}, *operations]):
            return True
        current = read(resource)
    raise LifecycleError("conflict", f"the finalizers of {resource} changed under each of {MOST_TRIES} tries")
