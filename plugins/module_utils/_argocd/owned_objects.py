"""Reads an Application's objects from Argo CD."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Iterable

from .._base.errors import RequestError
from .._base.resources import Resource
from .._base.waiting import CONTROLLER_SECONDS, Pending
from .._decide import ownership, secret_keys
from .._decide.permitted import shows_orphaned_volumes
from .._model.evidence import Cause, Evidence, unknown
from .._model.objects import Holdings, Inventory, Managed, Snapshot
from .._model.operators import may_make_volumes
from . import projects
from .client import DestinationError, GoneError
from .handle import AppHandle

UNLISTED_ADVICE = (
    "Nothing was deleted. Check that Argo CD reaches the cluster, and that its application controller runs. "
    "If its Redis has restarted, restart that controller too. Then run again."
)
MOST_READS = 200
COLLECTOR_SECONDS = 10
# The controller tries a broken watch again each second.
WATCH_SECONDS = 2


class UnlistedError(DestinationError):
    def __init__(self, name: str, why: str) -> None:
        super().__init__(why)
        self.what, self.advice = f"Argo CD cannot list the objects of {name}", UNLISTED_ADVICE


def inventory(handle: AppHandle) -> Inventory:
    found = snapshot(handle)
    return ownership.inventory(found) if isinstance(found, Snapshot) else ownership.from_status(handle.app, found)


def snapshot(handle: AppHandle) -> Snapshot | Evidence:
    """Read from Argo CD's cache, which is quick, and works while the cluster is dead. Or say why it shows nothing."""
    app = handle.app
    try:
        tree = (answer := handle.view("resource-tree")).get("nodes") or []
        nodes = [node for node in tree if node.get("uid")]
        found = managed(handle) if nodes else []
    except DestinationError as error:
        return unknown(Cause.NO_CACHE, error.quote)
    except RequestError as error:
        if error.status not in (400, 403, 404):
            raise
        return unknown(Cause.FORBIDDEN if error.status == 403 else Cause.PROJECT_REFUSES, error.quote)
    if not (app.sees_cluster.is_yes or nodes):
        return app.sees_cluster
    if app.resources and not (tree or app.terminating or app.is_temporary):
        # When it loses its cluster, the controller empties the tree first, and sets the condition afterwards.
        return unknown(Cause.NO_CACHE, "Argo CD's resource tree shows none of its objects")
    seen, read = app.sees_cluster, []
    try:
        for each in ownership.unread(nodes, found) if seen.is_yes else []:
            read.append(handle.read_resource(each) or each)
    except DestinationError as error:
        seen = unknown(error.cause, error.quote)
    has_namespace = any(node["kind"] == "Namespace" for node in nodes)
    is_whole = has_namespace and shows_orphaned_volumes(projects.rules(handle.argocd, app.site))
    orphans = answer.get("orphanedNodes") or [] if is_whole else None
    return Snapshot(app, handle.argocd.tracking, nodes, found, read, seen, orphans)


def may_have_data(handle: AppHandle) -> bool:
    """Its status does not show the claims that its pods only mount. Those matter only if it has a Secret."""
    app = handle.app
    if not app.may_have_volumes and secret_keys.has_secrets(app):
        with contextlib.suppress(GoneError):
            found = inventory(handle)
            return found.has_volume or found.seen.cause is Cause.NO_CACHE
    return app.may_have_volumes


def catch_up(handle: AppHandle, objects: list[Resource]) -> None:
    """Have the tree show the volumes that these have lately made, or raise.

    The controller lists from its watch of the cluster. It does not notice when that breaks, and it may answer a
    refresh before it has worked through the events.
    """
    name, waiting = handle.app.name, Pending("waiting for Argo CD to list its volumes", soon=True)

    def refresh() -> None:
        wait = handle.wait(f"the look at {name}", CONTROLLER_SECONDS)
        if not wait.unless_stalled(lambda: handle.refresh() or handle.require().terminating or waiting):
            raise UnlistedError(name, "its application controller answers no refresh")

    refresh()
    try:
        is_read = reread(handle, [*filter(may_make_volumes, objects)][:1])
    except DestinationError as error:
        raise UnlistedError(name, error.quote) from None
    if is_read and handle.has_lagged:
        handle.has_lagged = False
        handle.argocd.task.sleep(WATCH_SECONDS)
        refresh()


def holdings(handle: AppHandle, going: Collection[Resource] = ()) -> Holdings:
    """The garbage collector gets a moment to take the volumes that are `going`."""

    def read() -> Holdings:
        if not isinstance(found := snapshot(handle), Snapshot):
            return Holdings(handle.app, Inventory(seen=found))
        objects = ownership.inventory(found)
        volumes = reread(handle, [each.resource for each in objects.volumes])
        secrets = [each for each in found.managed if each.key[:2] == ("", "Secret")]
        return Holdings(handle.app, objects, [each for each in volumes if not each.terminating], secrets)

    def look() -> Holdings | Pending:
        found = read()
        is_due = {each.uid for each in going} & {each.uid for each in found.volumes}
        return found if found.found.seen.is_yes and not is_due else Pending("checking its data", soon=True)

    return handle.wait(f"the check of {handle.app.name}", COLLECTOR_SECONDS).unless_stalled(look) or read()


def managed(handle: AppHandle) -> list[Managed]:
    return [*map(Managed.from_item, handle.view("managed-resources").get("items") or [])]


def as_compared(handle: AppHandle | None) -> list[Managed]:
    """Give nothing while Argo CD has no comparison."""
    with contextlib.suppress(DestinationError):
        return managed(handle) if handle else []
    return []


def reread(handle: AppHandle, resources: Iterable[Resource]) -> list[Resource]:
    """Read the objects from the cluster, and drop those that are gone."""
    fresh = (handle.read_resource(each) if index < MOST_READS else each for index, each in enumerate(resources))
    return [each for each in fresh if each]
