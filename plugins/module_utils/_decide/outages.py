"""Decides which passwords a commit may change while Argo CD cannot render their chart, as when its cluster is down."""

from __future__ import annotations

from .._base.resources import Resource
from .._base.task import Json, dig
from .._model.application import GENERATE_PATHS, Application, revisions_of
from .._model.operators import may_hold_data
from .._model.plan import is_secret
from .._model.tracking import app_option
from . import secret_keys
from .cascades import WORKLOADS
from .comparison import changes_deployment


def passwords_at_stake(app: Application, new: Application, head: str, *, changes_files: bool) -> list[Resource]:
    """List the Secrets that auto-sync may renew once the outage has ended, or itself if nothing names those.

    A random key has auto-sync follow each commit. So if it has not synced the head, either no key is random, or one
    is due to change without this commit.
    """
    if new.automation is None or not app.may_have_objects:
        return []
    entries = app.resources or _last_synced(app)
    objects = [*map(Resource.from_entry, entries)]
    if objects and not any(may_hold_data(each) or each.kind in WORKLOADS for each in objects):
        return []
    is_changed = changes_files or changes_deployment(app, new) or app.automation is None
    deployed = [each for last in app.status.get("history", [])[-1:] for each in revisions_of(last)]
    is_due = head in deployed and GENERATE_PATHS not in new.annotations
    as_before = {Resource.from_entry(each) for each in entries if each.get("message", "").endswith(" unchanged")}

    def is_at_stake(secret: Resource | None) -> bool:
        before, after = (secret_keys.holds_of(each, secret) for each in (app, new))
        is_renewed = is_changed or (is_due and secret not in as_before)
        return any(each not in after for each in before) or (is_renewed and not after)

    if not objects:
        return [app.as_resource()] if is_at_stake(None) else []
    return [each for each in objects if is_secret(each) and is_at_stake(each)]


def _last_synced(app: Application) -> list[Json]:
    """An outage empties its status. Only a sync of all its objects still lists them."""
    is_partial = dig(app.last_sync, "operation", "sync", "resources") or app_option("ApplyOutOfSyncOnly", app) == "true"
    return [] if is_partial else dig(app.last_sync, "syncResult", "resources") or []
