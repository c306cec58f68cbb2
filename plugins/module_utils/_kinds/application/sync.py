"""Syncs one Application on request, and waits for that very sync."""

from __future__ import annotations

import dataclasses
import json
import secrets
from typing import Callable

from ..._argocd import prune, takeover
from ..._argocd.handle import AppHandle, GoneError
from ..._argocd.progress import TreeReader
from ..._base.errors import InputError
from ..._base.http import segment
from ..._base.options import text, typed
from ..._base.resources import Resource
from ..._base.task import Json, Task, dig
from ..._base.waiting import Pending, Wait
from ..._decide.checks import check
from ..._decide.comparison import compared_with_spec
from ..._engine.changes import Change, carry_out
from ..._model.application import Application, revisions_of
from ..._model.options import WaitOptions
from ..._model.plan import CheckedPlan, Plan, shown
from . import chosen, freeze
from .rollout import SYNC_MARK, is_ours, rollout_progress, sync_failure, unhealthy
from .state import described

CACHE_SECONDS = 5


@dataclasses.dataclass(frozen=True)
class Options:
    source_position: int
    prune: bool
    always: bool
    waiting: WaitOptions
    revision: str | None = None
    resources: list[Json] | None = None


def asked(task: Task) -> Callable[[AppHandle], Json]:
    options = typed(Options, task.params, waiting=typed(WaitOptions, task.params))
    if options.revision is not None:
        text(options.revision, "revision")
    return lambda handle: _Sync(handle, options).converge()


class _Sync:
    def __init__(self, handle: AppHandle, options: Options) -> None:
        self._handle, self._task, self._options = handle, handle.argocd.task, options
        self._nonce, self._stall_timeout = secrets.token_hex(8), options.waiting.for_rollout
        self._tree = TreeReader(handle, self._stall_timeout)
        self._chosen: list[Resource] | None = None
        self._index = self._options.source_position - 1
        if not 0 <= self._index < max(len(handle.app.sources), 1):
            raise InputError(f"source_position must be from 1 to {len(handle.app.sources)}")

    def converge(self) -> Json:
        app = self._handle.app
        with self._handle.argocd.events.about(app.name, app.namespace) as events:
            goal = f"the sync of {app.name}"
            wait = Wait(self._task, app.name, goal, self._stall_timeout, events.wakeup, lambda: unhealthy(self._handle))
            app = app if self._task.check_mode else wait.until(self._refreshed_and_idle)
            if self._options.resources is not None:
                self._chosen = chosen.among(app.rendered + app.extra, self._options.resources, app.name)
            before = {"sync": app.sync_status, "revisions": revisions_of(app.last_sync.get("syncResult") or {})}
            after = {"sync": "requested", "revisions": self._targets(app)} if self._is_needed(app) else before
            if after != before:
                freeze.obey_deliberately(self._handle)
            shared = takeover.by_sync(self._handle) if after != before else []
            taken = check(Plan([item for item in shared if self._is_chosen(item.resource)]), takeover.INHERITING)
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

    def _is_chosen(self, resource: Resource) -> bool:
        return self._chosen is None or resource.key in {each.key for each in self._chosen}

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
        leaving = [*filter(self._is_chosen, leaving)]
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
        if self._options.always or (last.get("phase") in ("Failed", "Error") and not self._chosen):
            return True
        if self._targets(app) != app.revisions:
            # Argo CD compares with the spec's revision only, so what is known of another is the last sync.
            request = dig(last, "operation", "sync") or {}
            is_partial = request.get("dryRun") or request.get("resources", []) not in ([], self._named())
            return bool(is_partial) or revisions_of(last.get("syncResult") or {}) != self._targets(app)
        return self._has_drifted(app)

    def _named(self) -> list[Json]:
        """Spell the chosen objects as Argo CD stores them."""
        listed = chosen.for_request(self._chosen or [])
        return [{field: value for field, value in each.items() if value} for each in listed]

    def _entries(self, app: Application) -> list[Json]:
        return [entry for entry in app.resources if self._is_chosen(Resource.from_entry(entry))]

    def _has_drifted(self, app: Application) -> bool:
        drifted = [entry for entry in self._entries(app) if entry.get("status") == "OutOfSync"]
        return app.sync_status not in ("Synced", "OutOfSync") or any(
            self._options.prune or not entry.get("requiresPruning") for entry in drifted
        )

    def _read(self) -> Application:
        app = self._handle.require()
        if app.terminating:
            raise GoneError(app.name)
        if freeze.is_blocked(app):
            freeze.obey_deliberately(self._handle)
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
        request.update(self._at_revision(), resources=self._named())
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
        # An object of a kind that has no health counts as healthy.
        states = [dig(each, "health", "status") for each in self._entries(app)] if self._chosen else [app.health]
        is_well = all(state in (None, "Healthy", "Suspended") for state in states)
        return self._options.waiting.wait_for == "synced" or is_well or rollout_progress(app, self._tree)
