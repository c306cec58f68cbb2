"""Decides whether a change puts data at stake while Argo CD cannot render, as when a cluster is down."""

from __future__ import annotations

from .._base.resources import Resource
from .._base.task import Json, dig
from .._model.application import GENERATE_PATHS, Application, revisions_of
from .._model.operators import may_make_volumes
from .._model.plan import is_secret, is_volume_or_namespace
from .._model.tracking import app_option
from . import secret_keys
from .cascades import WORKLOADS
from .comparison import changes_deployment, changes_policy


def is_exposed(app: Application, new: Application) -> bool:
    """For a change that nothing has rendered. To turn prune off does no harm."""
    only_ends_prune = changes_policy(app, new) and not _is_respecified(app, new)
    return _follows_with_data(app, new) and not only_ends_prune


def is_at_stake(app: Application, new: Application, head: str, *, changes_files: bool, may_be_random: bool) -> bool:
    """For a commit, which may leave its files and its spec alone."""
    # It may see the files before its owner has given it the new spec.
    if changes_files and _follows_with_data(app, app):
        return True
    if new.site.destination != app.site.destination or not _follows_with_data(app, new):
        return False
    if changes_files or _is_respecified(app, new):
        return True
    # A random key has auto-sync follow each commit. So if it has not synced the head, either no key is random, or one
    # is due to change without this commit.
    deployed = [each for last in app.status.get("history", [])[-1:] for each in revisions_of(last)]
    if not may_be_random or head not in deployed or GENERATE_PATHS in new.annotations:
        return False
    entries = _entries(app)
    written = [Resource.from_entry(each) for each in entries if not each.get("message", "").endswith(" unchanged")]
    secrets = [*filter(is_secret, written)] if entries else [None]
    return not all(secret_keys.holds_of(new, each) for each in secrets)


def _follows_with_data(app: Application, new: Application) -> bool:
    """Auto-sync deploys a change unchecked once the outage has ended."""
    return new.automation is not None and app.may_have_objects and _may_have_data(_entries(app))


def _is_respecified(app: Application, new: Application) -> bool:
    return changes_deployment(app, new) or changes_policy(app if new.prunes else _unpruned(app, new), new)


def _entries(app: Application) -> list[Json]:
    """An outage empties its status. Only a sync of all its objects still lists them."""
    is_partial = dig(app.last_sync, "operation", "sync", "resources") or app_option("ApplyOutOfSyncOnly", app) == "true"
    return app.resources or ([] if is_partial else dig(app.last_sync, "syncResult", "resources") or [])


def _may_have_data(entries: list[Json]) -> bool:
    """A claim that a workload only mounts matters for its password."""
    objects = [*map(Resource.from_entry, entries)]
    may_mount = any(each.kind in WORKLOADS for each in objects) and any(map(is_secret, objects))
    return not objects or may_mount or any(is_volume_or_namespace(each) or may_make_volumes(each) for each in objects)


def _unpruned(app: Application, new: Application) -> Application:
    """Give it the prune of `new`."""
    if app.automation is None:
        return app
    automated = {**app.automation, "prune": dig(new.automation, "prune")}
    return Application(
        {**app.raw, "spec": {**app.spec, "syncPolicy": {**app.spec["syncPolicy"], "automated": automated}}}
    )
