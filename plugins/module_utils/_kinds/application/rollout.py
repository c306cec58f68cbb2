"""Carries a rollout out: it looks, requests the syncs that are due, and waits."""

from __future__ import annotations

import dataclasses
import secrets
from typing import Callable

from ..._argocd import hazards, prune, windows
from ..._argocd.client import GoneError
from ..._argocd.handle import AppHandle
from ..._argocd.owned_objects import managed
from ..._argocd.progress import TreeReader
from ..._argocd.renderer import as_it_stands
from ..._argocd.troubles import unhealthy
from ..._base.errors import LifecycleError
from ..._base.resources import Resource, named
from ..._base.task import Json, dig
from ..._base.waiting import CONTROLLER_SECONDS, Diagnosis, Pending
from ..._decide import drift, freezes, takeover
from ..._decide.checking import check
from ..._decide.checks import frozen
from ..._decide.comparison import compared_with_spec, without_nulls
from ..._decide.drift import Drift, to_apply
from ..._decide.freezes import Verdict
from ..._decide.readiness import Moment, Sync, has_error, rollout_progress
from ..._model.application import Application
from ..._model.goal import Goal, Reached
from ..._model.outcome import with_volumes
from ..._model.plan import Action, Item, Plan, resources_in
from . import chosen

SYNC_MARK = "gitops.lifecycle/sync"
# What auto-sync gives itself when the spec says nothing.
DEFAULT_RETRY = {"limit": 5}


class Rollout:
    def __init__(self, handle: AppHandle, goal: Goal) -> None:
        self.handle, self.goal, self._task = handle, goal, handle.argocd.task
        self._nonce = secrets.token_hex(8)
        self._earlier_sync = handle.app.last_sync if not handle.app.syncing else {}
        self._is_refreshed = self._needs_lease = False
        self._requested: frozenset[Sync] = frozenset()
        self._pruned: list[Item] = []
        self._spared: list[Resource] = []
        # The controller writes the status by merge patch, which drops the nulls in Helm values.
        self._status_hides_change = goal.changed and without_nulls(handle.app.sources) != handle.app.sources

    def predict(self) -> Reached:
        """Going by the state last read, raise what `reach` would."""
        now, waits = self._moment(), self.goal.waiting.wait
        syncs = now.needs_first_sync or (waits and bool(now.sync_due))
        if syncs or (waits and (now.is_auto_sync_due or freezes.is_blocked(now.app))):
            window = self._window()
            return Reached((syncs and (waits or not window.holds)) or window.overrides)
        if waits and (error := now.dead_end()):
            raise error
        return Reached()

    def reach(self, is_far_enough: Callable[[Application], bool] = lambda app: False) -> Reached:
        """Sync as needed and, if asked to, wait."""
        handle, stall_timeout = self.handle, self.goal.waiting.for_rollout
        if not self.goal.waiting.wait:
            self._start()
        elif self.goal.changed or (now := self._moment()).sync_due or not self._is_ready(now):
            tree = TreeReader(handle, stall_timeout)

            def look() -> bool | Pending:
                found = self._look(tree)
                return self._needs_lease or is_far_enough(handle.app) or found

            with handle.watching(f"the rollout of {handle.app.name}", stall_timeout, self._diagnose) as wait:
                wait.until(look)
        return Reached(bool(self._requested), self._needs_lease, self._pruned, self._spared)

    def observe(self) -> bool:
        """For a task that only watches, once it has refreshed. Raise where no wait would help."""
        self._is_refreshed = True
        now = self._moment()
        if error := now.failure({}, self._nonce):
            raise error
        if now.is_auto_sync_due or freezes.is_blocked(now.app):
            self._window()
        # Until auto-sync has tried this revision, what is OutOfSync is no drift.
        return (now.is_attempted or not to_apply(now.app)) and self._is_ready(now)

    def await_current(self) -> Application:
        """Return the Application once its status is about its present spec and commit, be that a failure."""
        handle = self.handle

        def look() -> Application | Pending:
            app = handle.require()
            if self._is_seen(app) or (self._is_refreshed and has_error(app)):
                return app
            self._is_refreshed |= handle.nudge()
            return Pending("waiting for Argo CD to see the change", soon=True)

        seconds = max(self.goal.waiting.stall_timeout or 0, CONTROLLER_SECONDS)
        return handle.wait(f"the change of {handle.app.name}", seconds, lambda: unhealthy(handle)).until(look)

    def _is_current(self, app: Application) -> bool:
        return self.goal.is_current(app) and (self._is_refreshed or not self._status_hides_change)

    def _is_seen(self, app: Application) -> bool:
        return compared_with_spec(app) and self._is_current(app)

    def _moment(self) -> Moment:
        handle, app, goal = self.handle, self.handle.app, self.goal
        pruned = frozenset(item.resource.key for item in self._pruned)
        now = Moment(app, goal, self._is_current(app), self._is_refreshed, self._requested, pruned)
        if not now.is_settled:
            return now
        now = dataclasses.replace(now, pruning=prune.plan(handle, app.extra, *now.to_prune))
        self._spared = now.spared
        if not now.is_sync_due or app.automation is None:
            return now
        live = takeover.live_in(managed(handle))
        return dataclasses.replace(now, unmarked=takeover.unmarked(handle.argocd.tracking, app, live))

    def _look(self, tree: TreeReader) -> bool | Pending:
        app = self.handle.require()
        if Moment(app, self.goal, self._is_current(app)).needs_refresh and self.handle.nudge():
            self._is_refreshed = True
            app = self.handle.require()
        if app.terminating:
            raise GoneError(app.name)
        if not self.goal.is_as_asked(app):
            what = f"someone else has changed the Application {app.name} while this task waited for it"
            advice = "Their change stands. To apply yours, run again."
            raise LifecycleError("conflict", what, advice=advice, uid=app.uid)
        now = self._moment()
        if error := now.failure(self._earlier_sync, self._nonce):
            raise error
        if pending := self._advance(now):
            return pending
        if self._is_ready(now):
            return True
        # Numbers from before the change must not set a best that the rollout can never beat.
        if not self._is_seen(app):
            return Pending("waiting for Argo CD to see the change", {"current": 0})
        is_unsure = now.is_settled and bool(now.unmarked or drift.judged(app) is Drift.UNCERTAIN)
        if is_unsure:
            self.handle.nudge(1)
        return dataclasses.replace(rollout_progress(app, tree.nodes_if_due()), soon=is_unsure)

    def _is_ready(self, now: Moment) -> bool:
        if error := now.dead_end():
            raise error
        self._task.warn(*now.warnings() if now.is_ready else ())
        return now.is_ready

    def _advance(self, now: Moment) -> Pending | None:
        """Request the sync that is due. Return Pending while a window holds that, or self-heal, or a running sync."""
        if not (now.sync_due or now.is_auto_sync_due or freezes.is_blocked(now.app)):
            return None
        if (window := self._window()).holds:
            return freezes.pending(windows.of(self.handle))
        if now.sync_due or (now.is_auto_sync_due and window.overrides and Sync.ALL not in self._requested):
            self._request(now.sync_due or Sync.ALL, now)
            return Pending("syncing", soon=True)
        return None

    def _start(self) -> None:
        """For a task that does not wait."""
        now, goal = self._moment(), self.goal
        if now.needs_first_sync:
            self._advance(now)
        elif now.is_sync_due or (goal.changed and goal.waiting.if_frozen == "override" and self._window().overrides):
            self.await_current()
            self._advance(self._moment())
        elif goal.changed and not now.is_current:
            self.handle.nudge()

    def _window(self) -> Verdict:
        verdict = freezes.before_sync(self.handle.app, windows.of(self.handle), self.goal.waiting)
        check(Plan(verdict.items))
        self._task.warn(verdict.warning)
        return verdict

    def _diagnose(self) -> Diagnosis:
        app, waiting = self.handle.app, self.goal.waiting
        if waiting.if_frozen == "wait" and (app.out_of_sync or app.syncing) and self._task.seconds_left() > 0:
            state = "Its end is not known. What is stored stays."
            check(Plan([frozen.item(app, windows.of(self.handle), waiting, state)]))
        if unmarked := self._moment().unmarked:
            blockers = [each.because("it lacks this Application's tracking mark") for each in unmarked]
            return Diagnosis(blockers, advice="See what else writes these objects.", patience=CONTROLLER_SECONDS)
        found = unhealthy(self.handle)
        # What was unhealthy before the change does not block it.
        patience = 0 if self._is_seen(app) or has_error(app) else CONTROLLER_SECONDS
        return dataclasses.replace(found, patience=max(found.patience, patience))

    def _request(self, kind: Sync, now: Moment) -> None:
        if not self.goal.may_write:
            self._needs_lease = True
            return
        app = now.app
        going = now.going if kind is Sync.PRUNE or app.prunes else []
        # Argo CD warns of each object that another Application tracks, or lists it as extra if a hook has its name.
        may_take = kind is Sync.ALL and (app.condition("SharedResourceWarning") or app.extra)
        taken = hazards.of_sync(self.handle.argocd, as_it_stands(self.handle), self.goal.heir_of) if may_take else []
        check(Plan(taken + going, consent=self.goal.consent))
        pruned, retry = resources_in(going, Action.PRUNE), dig(app.spec, "syncPolicy", "retry")
        request: Json = {"prune": bool(pruned), "retryStrategy": DEFAULT_RETRY if retry is None else retry}
        if kind is Sync.PRUNE:
            # Naming the objects keeps a commit that lands meanwhile from widening the prune.
            request["resources"] = chosen.for_request(pruned)
            self._task.report(f"{app.name}: pruning {named(pruned)}{with_volumes(pruned)}")
        elif now.unmarked:
            # That option would pass over an object that is Synced, though unmarked.
            request["syncOptions"] = {"items": [each for each in app.sync_options if each != "ApplyOutOfSyncOnly=true"]}
        if self.handle.sync(infos=[{"name": SYNC_MARK, "value": self._nonce}], **request):
            self._requested |= {kind}
            self._pruned += going
