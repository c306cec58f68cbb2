"""Syncs one Application on request, and waits for that very sync."""

from __future__ import annotations

import dataclasses
import json
import secrets

from ..._base.errors import InputError, LifecycleError
from ..._base.http import segment
from ..._base.options import object_name, text, typed
from ..._base.resources import Resource
from ..._base.task import Json, Task
from ..._base.waiting import Pending, Wait
from ..._lifecycle.changes import Change, carry_out
from ..._lifecycle.checks import check
from ..._lifecycle.options import WaitOptions
from ..._lifecycle.plan import CheckedPlan, Plan, shown
from .. import freeze, prune, takeover
from ..api import applications
from ..api.application import Application, revisions_of
from ..api.client import ArgoCD
from ..api.handle import AppHandle, GoneError
from ..comparison import compared_with_spec
from ..create_gate import terminating
from ..delete.progress import TreeReader
from ..readiness import SYNC_MARK, is_ours, rollout_progress, sync_failure, unhealthy
from .application import described

CACHE_SECONDS = 5


@dataclasses.dataclass(frozen=True)
class Options:
    name: str
    source_position: int
    prune: bool
    always: bool
    waiting: WaitOptions
    revision: str | None = None
    project: str | None = None
    app_namespace: str | None = None


def converge(task: Task) -> Json:
    options = typed(Options, task.params, waiting=typed(WaitOptions, task.params))
    name = object_name(options.name, "name")
    if options.revision is not None:
        text(options.revision, "revision")
    argocd = ArgoCD(task)
    if not (app := applications.find_in_project(argocd, name, options.app_namespace, options.project)):
        raise LifecycleError("not_found", f"there is no Application {name}")
    if app.terminating:
        raise terminating(argocd, app)
    return _Sync(AppHandle(argocd, app), options).converge()


class _Sync:
    def __init__(self, handle: AppHandle, options: Options) -> None:
        self._handle, self._task, self._options = handle, handle.argocd.task, options
        self._nonce, self._stall_timeout = secrets.token_hex(8), options.waiting.for_rollout
        self._tree = TreeReader(handle, self._stall_timeout)
        self._index = self._options.source_position - 1
        if not 0 <= self._index < max(len(handle.app.sources), 1):
            raise InputError(f"source_position must be from 1 to {len(handle.app.sources)}")

    def converge(self) -> Json:
        app = self._handle.app
        with self._handle.argocd.events.about(app.name, app.namespace) as events:
            goal = f"the sync of {app.name}"
            wait = Wait(self._task, app.name, goal, self._stall_timeout, events.wakeup, lambda: unhealthy(self._handle))
            app = app if self._task.check_mode else wait.until(self._refreshed_and_idle)
            before = {"sync": app.sync_status, "revisions": revisions_of(app.last_sync.get("syncResult") or {})}
            after = {"sync": "requested", "revisions": self._targets(app)} if self._is_needed(app) else before
            if after != before:
                self._obey_freeze()
            taken = check(Plan(takeover.by_sync(self._handle) if after != before else []), takeover.INHERITING)
            pruning = self._pruning(app)
            change = Change(
                f"Application {app.name}", before, after, lambda _: wait.until(lambda: self._requested(pruning))
            )
            result = carry_out(self._task, [change])
            if self._options.waiting.wait and not self._task.check_mode:
                if result["changed"]:
                    wait.until(self._ended)
                    wait.until(self._refreshed_and_idle)
                    self._await_cache(wait)
                wait.until(self._healthy)
        plan = shown(taken.items + pruning.items)
        return {**result, "uid": app.uid, "plan": plan, "application": described(self._handle.app)}

    def _obey_freeze(self) -> None:
        """This is the deliberate manual sync, which a window may admit."""
        app, found = self._handle.app, freeze.of(self._handle)
        if found.closed.is_yes and found.admits_manual_sync and not freeze.holds_sync(app, found):
            self._task.warn(freeze.overridden(app, found))
        else:
            freeze.refuse(app, found, freeze.DELIBERATE, "")

    def _pruning(self, app: Application) -> CheckedPlan:
        if not self._options.prune:
            return check(Plan([]))
        leaving = app.extra
        if self._options.revision and self._targets(app) != app.revisions:
            # Argo CD compares with the spec's revision only.
            query = {"project": app.project, "appNamespace": app.namespace, **self._at_revision()}
            found = (
                self._handle.argocd.get(f"/applications/{segment(app.name)}/manifests", query).get("manifests") or []
            )
            staying = {
                (each.group, each.kind, each.name) for each in map(Resource.from_manifest, map(json.loads, found))
            }
            leaving = [each for each in app.prunable + app.extra if (each.group, each.kind, each.name) not in staying]
        return check(prune.with_risks(self._handle, prune.plan(self._handle, leaving, leaving, volumes=True)))

    def _at_revision(self) -> Json:
        if (revision := self._options.revision) and self._handle.app.spec.get("sources"):
            return {"revisions": [revision], "sourcePositions": [self._index + 1]}
        return {"revision": revision} if revision else {}

    def _targets(self, app: Application) -> list[str]:
        revision = self._options.revision
        return [
            revision if revision and index == self._index else each for index, each in enumerate(app.revisions or [""])
        ]

    def _is_needed(self, app: Application) -> bool:
        last = app.last_sync
        if self._options.always or last.get("phase") in ("Failed", "Error"):
            return True
        if self._targets(app) != app.revisions:
            # Argo CD compares with the spec's revision only, so what is known of another is the last sync.
            dry_run = last.get("operation", {}).get("sync", {}).get("dryRun")
            return bool(dry_run) or revisions_of(last.get("syncResult") or {}) != self._targets(app)
        return self._has_drifted(app)

    def _has_drifted(self, app: Application) -> bool:
        drifted = [entry for entry in app.resources if entry.get("status") == "OutOfSync"]
        return app.sync_status not in ("Synced", "OutOfSync") or any(
            self._options.prune or not entry.get("requiresPruning") for entry in drifted
        )

    def _read(self) -> Application:
        app = self._handle.require()
        if app.terminating:
            raise GoneError(app.name)
        if freeze.is_blocked(app):
            self._obey_freeze()
        return app

    def _refreshed_and_idle(self) -> Application | Pending:
        if self._read().syncing:
            return rollout_progress(self._handle.app, self._tree)
        if not self._handle.refresh():
            return Pending("waiting for Argo CD to look at the source")
        app = self._read()
        if message := app.condition("InvalidSpecError") or (
            "" if self._options.revision else app.condition("ComparisonError")
        ):
            raise sync_failure(app, f"Argo CD cannot work out what {app.name} should deploy", message)
        return app if compared_with_spec(app) and not app.syncing else Pending("waiting for Argo CD to see the change")

    def _requested(self, pruning: CheckedPlan) -> bool | Pending:
        request: Json = {"infos": [{"name": SYNC_MARK, "value": self._nonce}]}
        request.update(self._at_revision())
        already = is_ours(self._read().last_sync, self._nonce)
        return already or self._handle.sync(pruning, **request) or Pending("waiting for another sync to end")

    def _ended(self) -> bool | Pending:
        app = self._read()
        if app.syncing:
            return rollout_progress(app, self._tree)
        # If it is not ours, auto-sync has followed ours, and speaks for it.
        if app.last_sync.get("phase") in ("Failed", "Error"):
            raise sync_failure(app, f"the sync of {app.name} has failed", app.last_sync.get("message", ""))
        return True

    def _await_cache(self, wait: Wait) -> None:
        """The controller may not have seen its own writes yet. Drift that lasts is no failure of the sync."""
        deadline = self._task.clock.now() + (0 if self._options.revision else CACHE_SECONDS)
        waiting = Pending("waiting for Argo CD to see the change", patient=True, soon=True)
        wait.until(lambda: self._task.clock.now() >= deadline or not self._has_drifted(self._read()) or waiting)

    def _healthy(self) -> bool | Pending:
        app = self._read()
        return (
            self._options.waiting.wait_for == "synced"
            or app.health in ("Healthy", "Suspended")
            or rollout_progress(app, self._tree)
        )
