"""Waits until an Application is Synced and Healthy for its present spec and commit, and syncs where auto-sync will not.

Argo CD has no observedGeneration: after a change, the old status goes on saying Synced and Healthy.
"""

from __future__ import annotations

import dataclasses
import enum
import secrets
from typing import Callable

from ..._argocd import paired_claims, prune, takeover, troubles
from ..._argocd.applications import credential_advice
from ..._argocd.client import CONTROLLER_SECONDS, RESYNC_SECONDS
from ..._argocd.handle import AppHandle, GoneError
from ..._argocd.progress import TreeReader
from ..._base.errors import LifecycleError
from ..._base.resources import Resource, listed, named
from ..._base.task import Json, dig
from ..._base.waiting import Diagnosis, Pending, Wait
from ..._decide import drift
from ..._decide.checks import check
from ..._decide.comparison import compared_with_spec, equivalent, same_sources, without_nulls
from ..._decide.drift import Drift, to_apply
from ..._model.application import Application, revisions_of
from ..._model.evidence import Cause
from ..._model.options import DeleteOptions, WaitOptions
from ..._model.outcome import with_volumes
from ..._model.plan import Action, Item, Plan
from . import chosen, freeze

WAIT_FOR: dict[str, Json] = {"wait_for": {"type": "str", "choices": ["synced", "healthy"], "default": "healthy"}}
SYNC_MARK = "gitops.lifecycle/sync"
# What auto-sync gives itself when the spec says nothing.
DEFAULT_RETRY = {"limit": 5}
_PASSING_ERRORS = ("connection re", "imeout", "deadline", "Unavailable", "EOF", "no such host", "status code: 5")


def is_ours(operation_state: Json, nonce: str) -> bool:
    return any(info.get("value") == nonce for info in dig(operation_state, "operation", "info") or [])


def sync_failure(app: Application, what: str, message: str) -> LifecycleError:
    results = dig(app.last_sync, "syncResult", "resources") or []
    failed = [
        each for each in results if each.get("status") == "SyncFailed" or each.get("hookPhase") in ("Failed", "Error")
    ]
    blockers = [Resource.from_entry(each).because(each.get("message", "")) for each in failed]
    advice = credential_advice(message) or "Correct the cause and run again."
    return LifecycleError("sync_failed", what, quote=message, advice=advice, blockers=listed(blockers), uid=app.uid)


def unhealthy(handle: AppHandle) -> Diagnosis:
    app = handle.app
    blockers = troubles.with_telling_events(handle)
    known = {each.key for each in blockers}
    drifted = [
        Resource.from_entry(entry).because("OutOfSync") for entry in app.resources if entry.get("status") == "OutOfSync"
    ]
    cause = app.condition("InvalidSpecError", "ComparisonError", "SyncError")
    is_retrying = app.syncing and app.last_sync.get("retryCount")
    # An object without a uid is one that the controller has yet to apply.
    patience = 0 if any(each.uid for each in blockers) or cause or is_retrying else CONTROLLER_SECONDS
    cause = cause or (app.last_sync.get("message", "") if app.syncing else "")
    if not app.sync_status:
        cause = "Argo CD's application controller has not looked at it; check that it runs"
    advice = "Nothing is rolled back. Correct the cause and run again, or raise stall_timeout if it is only slow."
    return Diagnosis(blockers + [each for each in drifted if each.key not in known], cause, advice, patience)


def rollout_progress(app: Application, tree: TreeReader | None) -> Pending:
    synced = sum(entry.get("status") == "Synced" for entry in app.resources)
    healthy = sum(dig(entry, "health", "status") == "Healthy" for entry in app.resources)
    applied = len(dig(app.last_sync, "syncResult", "resources") or []) if app.syncing else 0
    gauges = {"current": 1, "synced": synced, "healthy": healthy, "applied": applied}
    if tree and (nodes := tree.nodes_if_due()) is not None:
        gauges["tree"] = sum(dig(node, "health", "status") == "Healthy" for node in nodes)
    if app.sync_status == "Synced" and not app.syncing:
        return Pending(f"Synced, {app.health}", gauges)
    # Until then, the health is that of what was there before.
    state = "syncing" if app.syncing else app.sync_status
    return Pending(f"{state}; {synced} of {len(app.resources)} objects synced", gauges)


class _Sync(enum.Enum):
    ALL = enum.auto()
    PRUNE = enum.auto()


@dataclasses.dataclass
class Readiness:
    handle: AppHandle
    waiting: WaitOptions
    # Whether the status is about the commit that we expect.
    is_current: Callable[[Application], bool] = lambda app: True
    # Whether the spec is still what the task asks for.
    is_as_asked: Callable[[Application], bool] = lambda app: True
    # What this task may prune once it has left the source, and how.
    removed: list[Resource] = dataclasses.field(default_factory=list)
    deleting: DeleteOptions = dataclasses.field(default_factory=DeleteOptions)
    # Deploy once, even without auto-sync.
    first_sync: bool = False
    # Set once this run has changed what is to be deployed, or has requested a sync.
    changed: bool = False
    pruned: list[Item] = dataclasses.field(default_factory=list)
    # Objects that left the source, and that we leave on the cluster.
    spared: list[Resource] = dataclasses.field(default_factory=list)

    def __post_init__(self) -> None:
        self._task = self.handle.argocd.task
        self._nonce = secrets.token_hex(8)
        self._earlier_sync = self.handle.app.last_sync if not self.handle.app.syncing else {}
        self._refreshed = False
        self._requested: set[_Sync] = set()
        self._overrides = False
        sources = self.handle.app.sources
        self._status_hides_change = self.changed and without_nulls(sources) != sources

    def predict(self) -> bool:
        """Going by the state last read, raise what `reach` would. Return whether it would request a sync."""
        app, waits = self.handle.app, self.waiting.wait
        is_known = waits and self._settled(app)
        syncs = self._never_synced(app) or (is_known and bool(self._sync_to_request(app)))
        heals = is_known and self._is_auto_sync_due(app)
        if syncs or heals or (waits and freeze.is_blocked(app)):
            is_held = bool(self._frozen())
            return (syncs and (waits or not is_held)) or self._overrides
        if is_known:
            self._raise_if_hopeless(app)
        return False

    def reach(self, is_far_enough: Callable[[Application], bool] = lambda app: False) -> Application:
        """Sync as needed and, if asked to, wait."""
        app = self.handle.app
        if not self.waiting.wait:
            self._start()
            return self.handle.app
        is_idle = not (self.changed or self._never_synced(app)) and self._settled(app)
        if is_idle and not self._sync_to_request(app) and self._ready(app):
            return app
        stall_timeout = self.waiting.for_rollout
        tree = TreeReader(self.handle, stall_timeout)
        with self.handle.argocd.events.about(app.name, app.namespace) as events:
            goal = f"the rollout of {app.name}"
            wait = Wait(self._task, app.name, goal, stall_timeout, events.wakeup, self._diagnose)

            def look() -> Application | Pending:
                found = self._look(tree)
                return self.handle.app if is_far_enough(self.handle.app) else found

            return wait.until(look)

    def observe(self) -> bool:
        """For a task that only watches, once it has refreshed. Raise where no wait would help."""
        app, self._earlier_sync, self._refreshed = self.handle.app, {}, True
        self._raise_if_failed(app)
        is_settled = self._settled(app)
        if (is_settled and self._is_auto_sync_due(app)) or freeze.is_blocked(app):
            self._frozen()
        # Until auto-sync has tried this revision, what is OutOfSync is no drift.
        return is_settled and (self._attempted(app) or not to_apply(app)) and self._ready(app)

    def await_current(self) -> Application:
        """Return the Application once its status is about its present spec and commit, be that a failure."""

        def look() -> Application | Pending:
            app = self.handle.require()
            if compared_with_spec(app) and (
                self.is_current(app) or (self._refreshed and app.condition("ComparisonError"))
            ):
                return app
            self._refreshed |= self.handle.nudge()
            return Pending("waiting for Argo CD to see the change", soon=True)

        name = self.handle.app.name
        goal, seconds = f"the check before the change of {name}", max(self.waiting.stall_timeout or 0, RESYNC_SECONDS)
        return Wait(self._task, name, goal, seconds, diagnose=lambda: unhealthy(self.handle)).until(look)

    def spare_hidden_claims(self) -> list[Resource]:
        """After the rollout, list as spared what has left Argo CD's sight and not the cluster. Return those."""
        app = self.handle.app
        listed = {each.key for each in app.rendered + app.extra}
        vanished = [each for each in self.removed if each.key not in listed]
        hidden = paired_claims.among(self.handle.argocd, app.site, vanished)
        self.pruned = [item for item in self.pruned if item.resource.key not in {each.key for each in hidden}]
        self.spared += hidden
        return hidden

    def _start(self) -> None:
        """For a task that does not wait."""
        app = self.handle.app
        if self._never_synced(app):
            if not self._frozen():
                self._request(_Sync.ALL)
        elif self.changed and self.waiting.if_frozen == "override" and not self._frozen() and self._overrides:
            app = self.await_current()
            if request := self._sync_to_request(app) or (_Sync.ALL if self._is_auto_sync_due(app) else None):
                self._request(request)
        elif self.changed and not self._is_current(app):
            self.handle.nudge()

    def _frozen(self) -> Pending | None:
        """Obey a closed window. Return None if a sync may go ahead."""
        app, found = self.handle.app, freeze.of(self.handle)
        may_override = freeze.overrides(found, self.waiting) and not freeze.holds_sync(app, found)
        self._overrides = found.closed.is_yes and may_override
        if self._overrides:
            self._task.warn(freeze.overridden(app, found))
        if self._overrides or not found.closed.is_yes:
            return None
        if not self.waiting.wait:
            self._task.warn(freeze.postponed(app, found))
        elif self.waiting.if_frozen != "wait":
            freeze.refuse(app, found, self.waiting, "What is stored stays, and auto-sync deploys it afterwards.")
        return freeze.pending(found)

    def _diagnose(self) -> Diagnosis:
        app = self.handle.app
        if self.waiting.if_frozen == "wait" and (app.out_of_sync or app.syncing) and self._task.seconds_left() > 0:
            freeze.refuse(app, freeze.of(self.handle), self.waiting, "Its end is not known. What is stored stays.")
        return unhealthy(self.handle)

    def _advance(self, app: Application) -> Pending | None:
        """Request the sync that is due. Return Pending while a window holds that, or self-heal, or a running sync."""
        # The gate's dry run counts as this revision's attempt, so auto-sync would do nothing.
        request = _Sync.ALL if self._never_synced(app) else self._sync_to_request(app) if self._settled(app) else None
        heals = self._settled(app) and self._is_auto_sync_due(app)
        if (request or heals or freeze.is_blocked(app)) and (held := self._frozen()):
            return held
        if request or (heals and self._overrides and _Sync.ALL not in self._requested):
            self._request(request or _Sync.ALL)
            return Pending("syncing", soon=True)
        return None

    def _look(self, tree: TreeReader) -> Application | Pending:
        app = self.handle.require()
        if self._needs_refresh(app) and self.handle.nudge():
            self._refreshed = True
            app = self.handle.require()
        if app.terminating:
            raise GoneError(app.name)
        if not self.is_as_asked(app):
            what = f"someone else has changed the Application {app.name} while this task waited for it"
            raise LifecycleError(
                "conflict", what, advice="Their change stands. To apply yours, run again.", uid=app.uid
            )
        self._raise_if_failed(app)
        if pending := self._advance(app):
            return pending
        if self._settled(app):
            if self._ready(app):
                return app
            if drift.judged(app) is Drift.UNCERTAIN:
                self.handle.nudge(1)
                return dataclasses.replace(rollout_progress(app, tree), soon=True)
        # Numbers from before the change must not set a best that the rollout can never beat.
        if not (compared_with_spec(app) and self._is_current(app)):
            return Pending("waiting for Argo CD to see the change", {"current": 0})
        return rollout_progress(app, tree)

    def _is_auto_sync_due(self, app: Application) -> bool:
        prunes = app.prunes and app.extra and not drift.is_emptied(app) and self._pruning(app).resources(Action.PRUNE)
        return bool(prunes) or drift.judged(app) is Drift.HEALING

    def _is_current(self, app: Application) -> bool:
        return self.is_current(app) and (self._refreshed or not self._status_hides_change)

    def _needs_refresh(self, app: Application) -> bool:
        # Argo CD does not track a CRD, and so does not notice when a new one has been established.
        awaits_crd = app.health == "Degraded" and any(each.kind == "CustomResourceDefinition" for each in app.rendered)
        return bool(app.condition("InvalidSpecError", "ComparisonError")) or not self._is_current(app) or awaits_crd

    def _settled(self, app: Application) -> bool:
        known = app.sync_status in ("Synced", "OutOfSync") and not app.condition("InvalidSpecError", "ComparisonError")
        return known and not app.syncing and compared_with_spec(app) and self._is_current(app)

    def _never_synced(self, app: Application) -> bool:
        if self.first_sync and app.automation is None:
            return not (app.has_deployed or app.syncing or self._requested)
        only_dry_run = dig(app.last_sync, "operation", "sync", "dryRun") and not app.status.get("history")
        same_source = same_sources(app.last_sync.get("syncResult") or {}, app)
        return bool(only_dry_run) and same_source and app.automation is not None and not app.syncing

    def _attempted(self, app: Application) -> bool:
        """Whether the last sync was for what is to be deployed now."""
        result = app.last_sync.get("syncResult") or {}
        same = revisions_of(result) == app.revisions and same_sources(result, app)
        return same and not dig(app.last_sync, "operation", "sync", "dryRun")

    def _raise_if_failed(self, app: Application) -> None:
        if self._refreshed:
            error = app.condition("ComparisonError")
            # Helm's own errors say "EOF" too, of a template that is cut short.
            refused_by_helm = "`helm template" in error and "exit status" in error
            passing = not refused_by_helm and any(sign in error for sign in _PASSING_ERRORS)
            permanent = "target state" in error and not passing
            if message := app.condition("InvalidSpecError") or (error if permanent and compared_with_spec(app) else ""):
                raise sync_failure(app, f"Argo CD cannot work out what {app.name} should deploy", message)
        state = app.last_sync
        failed = state.get("phase") in ("Failed", "Error") and not app.syncing and state != self._earlier_sync
        if failed and (is_ours(state, self._nonce) or (self._settled(app) and self._attempted(app))):
            raise sync_failure(app, f"the sync of {app.name} has failed", state.get("message", ""))

    def _raise_if_hopeless(self, app: Application) -> None:
        """Nothing is due, and what is wrong will not change by itself."""
        if drift.is_emptied(app):
            what = f"the source of {app.name} renders nothing, and auto-sync refuses to prune all its objects"
            advice = "Correct the source. If it is meant to be empty, set syncPolicy.automated.allowEmpty."
            raise LifecycleError("sync_failed", what, advice=advice, blockers=listed(app.extra), uid=app.uid)
        is_lasting = (app.automation is not None or self.first_sync) and drift.judged(app) is Drift.LASTING
        if is_lasting and app.health == "Missing" and self.waiting.wait_for == "healthy":
            missing = [each.because("it is missing or has drifted") for each in to_apply(app)]
            stuck = Diagnosis(missing, "Without selfHeal, nothing brings them back", "Sync it with argocd_sync.")
            raise stuck.error("stalled", f"{app.name} cannot become Healthy")

    def _pruning(self, app: Application) -> Plan:
        """Plan what has left the source, and keep the part that stays in `spared`."""
        keys = {each.key for each in app.extra}
        asked = app.extra if app.prunes else [each for each in self.removed if each.key in keys]
        plan = prune.plan(self.handle, app.extra, asked, volumes=bool(self.deleting.delete_volumes))
        self.spared = plan.resources(Action.KEEP)
        return plan

    def _sync_to_request(self, app: Application) -> _Sync | None:
        if app.automation is None and not self.first_sync:
            return None
        succeeded = self._attempted(app) and app.last_sync.get("phase") == "Succeeded"
        # Auto-sync does not try a revision again, whether it was a hook that failed or an object.
        failed = self._attempted(app) and not succeeded
        if (to_apply(app) and not succeeded) or failed or self._is_namespace_due(app):
            return None if _Sync.ALL in self._requested else _Sync.ALL
        # A rollback cannot bring a volume or a generated password back, so they go only once none is needed.
        is_final = self.deleting.delete_volumes or any(each.kind == "Secret" for each in self.removed)
        is_early = self.waiting.rolls_back and is_final and app.health != "Healthy"
        if self.removed and not (to_apply(app) or is_early) and _Sync.PRUNE not in self._requested:
            return _Sync.PRUNE if self._pruning(app).resources(Action.PRUNE) else None
        return None

    def _is_namespace_due(self, app: Application) -> bool:
        """No object is OutOfSync for a change of the Namespace's metadata, and the Application only after a while."""
        wanted, synced = app.namespace_metadata, dig(app.last_sync, "syncResult", "managedNamespaceMetadata")
        may_differ = self.changed or app.sync_status == "OutOfSync"
        return wanted is not None and may_differ and not equivalent(wanted, synced or {})

    def _request(self, kind: _Sync) -> None:
        app = self.handle.app
        retry = dig(app.spec, "syncPolicy", "retry")
        request: Json = {
            "infos": [{"name": SYNC_MARK, "value": self._nonce}],
            "retryStrategy": DEFAULT_RETRY if retry is None else retry,
        }
        plan = None
        if kind is _Sync.ALL:
            check(Plan(takeover.by_sync(self.handle)), takeover.INHERITING)
        if kind is _Sync.PRUNE or app.prunes:
            plan = check(prune.with_risks(self.handle, self._pruning(app)), self.deleting.consent)
        if plan and kind is _Sync.PRUNE:
            if not (pruned := plan.resources(Action.PRUNE)):
                return
            # Naming the objects keeps a commit that lands meanwhile from widening the prune.
            request["resources"] = chosen.for_request(pruned)
            self._task.report(f"{app.name}: pruning {named(pruned)}{with_volumes(pruned)}")
        self.changed = True
        if self.handle.sync(plan, **request):
            self._requested.add(kind)
            self.pruned += [item for item in (plan.items if plan else []) if item.action is not Action.KEEP]

    def _ready(self, app: Application) -> bool:
        if app.automation is None and app.out_of_sync and not self.first_sync:
            self._task.warn(
                f"{app.name} is OutOfSync and has no auto-sync, so nothing is awaited. argocd_sync syncs it."
            )
            return True
        self._raise_if_hopeless(app)
        # What Argo CD lists and does not show has just been pruned, or cannot be judged yet.
        unsettled = (
            item.action is Action.PRUNE or item.owner.cause is Cause.NO_CACHE for item in self._pruning(app).items
        )
        if drift.judged(app) not in (Drift.NONE, Drift.LASTING) or any(unsettled):
            return False
        if self.waiting.wait_for == "healthy" and app.health not in ("Healthy", "Suspended"):
            return False
        if drifted := to_apply(app):
            self._task.warn(
                f"{app.name} has drifted since its last sync, which succeeded, and stays OutOfSync: {named(drifted)}. "
                "argocd_sync undoes a change by hand. What the cluster itself rewrites belongs in ignoreDifferences."
            )
        if self.spared:
            self._task.warn(
                f"{app.name} stays OutOfSync, since these are not pruned: {named(self.spared, explained=True)}."
            )
        if app.health == "Suspended":
            self._task.warn(f"{app.name} is Suspended, which counts as ready.")
        return True
