"""Waits until an Application is Synced and Healthy for its present spec and commit, and syncs where auto-sync will not.

Argo CD has no observedGeneration: after a change, the old status goes on saying Synced and Healthy.
"""

from __future__ import annotations

import dataclasses
import secrets
from typing import Callable

from .._base import options
from .._base.errors import LifecycleError
from .._base.resources import Resource, listed, named
from .._base.task import Json, dig
from .._base.waiting import Diagnosis, Pending, Wait
from .api.application import Application, revisions_of, sources_of
from .api.applications import credential_advice
from .api.client import DestinationError
from .api.handle import AppHandle, GoneError
from .api.tracking import sync_option
from .comparison import equivalent, without_nulls
from .delete.progress import TreeReader
from .owned_objects import live_manifests

WAIT_FOR: dict[str, Json] = {"wait_for": {"type": "str", "choices": ["synced", "healthy"], "default": "healthy"}}
SYNC_MARK = "gitops.lifecycle/sync"
# What auto-sync gives itself when the spec says nothing.
DEFAULT_RETRY = {"limit": 5}
VOLUME_HOLDERS = ("PersistentVolumeClaim", "PersistentVolume", "Namespace")
_PASSING_ERRORS = ("connection re", "imeout", "deadline", "Unavailable", "EOF", "no such host", "status code: 5")


def compared_with_spec(app: Application) -> bool:
    compared = dig(app.status, "sync", "comparedTo") or {}
    destination = compared.get("destination") or {}
    # Some versions add the URL to a destination that names its cluster.
    same_destination = all(destination.get(key) == value for key, value in app.site.destination.items())
    return (
        bool(app.sync_status)
        and same_destination
        and destination.get("namespace", "") == app.site.destination.get("namespace", "")
        and (not app.sources or _same_sources(compared, app))
        and equivalent(compared.get("ignoreDifferences") or [], app.spec.get("ignoreDifferences") or [])
    )


def _same_sources(part_of_status: Json, app: Application) -> bool:
    """The controller writes the status by merge patch, which drops the nulls in Helm values."""
    return equivalent(without_nulls(sources_of(part_of_status)), without_nulls(app.sources))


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
    try:
        nodes = handle.view("resource-tree").get("nodes") or []
    except DestinationError:
        nodes = []
    blockers = [
        Resource.from_entry(node).because(
            ": ".join(filter(None, (node["health"]["status"], node["health"].get("message"))))
        )
        for node in nodes
        if dig(node, "health", "status") not in (None, "Healthy")
    ]
    known = {each.key for each in blockers}
    drifted = [
        Resource.from_entry(entry).because("OutOfSync") for entry in app.resources if entry.get("status") == "OutOfSync"
    ]
    cause = app.condition("InvalidSpecError", "ComparisonError", "SyncError")
    cause = cause or (app.last_sync.get("message", "") if app.syncing else "")
    if not app.sync_status:
        cause = "Argo CD's application controller has not looked at it; check that it runs"
    advice = "Nothing is rolled back. Correct the cause and run again, or raise stall_timeout if it is only slow."
    return Diagnosis(blockers + [each for each in drifted if each.key not in known], cause, advice)


def rollout_progress(app: Application, tree: TreeReader) -> Pending:
    synced = sum(entry.get("status") == "Synced" for entry in app.resources)
    healthy = sum(dig(entry, "health", "status") == "Healthy" for entry in app.resources)
    applied = len(dig(app.last_sync, "syncResult", "resources") or []) if app.syncing else 0
    gauges = {"current": 1, "synced": synced, "healthy": healthy, "applied": applied}
    if (nodes := tree.nodes_if_due()) is not None:
        gauges["tree"] = sum(dig(node, "health", "status") == "Healthy" for node in nodes)
    state = "syncing" if app.syncing else app.sync_status
    return Pending(f"{state}, {app.health}; {synced} of {len(app.resources)} objects synced", gauges)


@dataclasses.dataclass
class Readiness:
    handle: AppHandle
    params: Json
    # Whether the status is about the commit that we expect.
    is_current: Callable[[Application], bool] = lambda app: True
    prune: bool = False
    # Set once this run has changed what is to be deployed, or has requested a sync.
    changed: bool = False
    requested: list[str] = dataclasses.field(default_factory=list)
    # Objects that left the source, and that we leave on the cluster.
    spared: list[Resource] = dataclasses.field(default_factory=list)

    def __post_init__(self) -> None:
        self._task = self.handle.argocd.task
        self._nonce = secrets.token_hex(8)
        self._earlier_sync = self.handle.app.last_sync if not self.handle.app.syncing else {}
        self._refreshed = False
        sources = self.handle.app.sources
        self._status_hides_change = self.changed and without_nulls(sources) != sources

    def needs_sync(self) -> bool:
        """Whether, going by the state last read, `reach` would request a sync."""
        app = self.handle.app
        if self._never_synced(app):
            return True
        return self.params["wait"] and self._settled(app) and bool(self._sync_to_request(app))

    def reach(self) -> Application:
        """Sync as needed and, if asked to, wait."""
        app = self.handle.app
        if self._never_synced(app):
            # The gate's dry run counts as this revision's attempt, so auto-sync would do nothing.
            self._request("all", {})
        elif not self.params["wait"]:
            if self.changed and not self._is_current(app):
                self.handle.nudge()
        elif not self.changed and self._settled(app) and not self._sync_to_request(app) and self._ready(app):
            return app
        if not self.params["wait"]:
            return self.handle.app
        stall_timeout = options.stall_timeout(self.params, options.STALL_GETTING_READY)
        tree = TreeReader(self.handle, stall_timeout)
        with self.handle.argocd.events.about(app.name, app.namespace) as events:
            goal = f"the rollout of {app.name}"
            wait = Wait(self._task, app.name, goal, stall_timeout, events.wakeup, lambda: unhealthy(self.handle))
            return wait.until(lambda: self._look(tree))

    def _look(self, tree: TreeReader) -> Application | Pending:
        app = self.handle.require()
        if self._needs_refresh(app) and self.handle.nudge():
            self._refreshed = True
            app = self.handle.require()
        if app.terminating:
            raise GoneError(app.name)
        self._raise_if_failed(app)
        if self._settled(app):
            if request := self._sync_to_request(app):
                self._request(*request)
            elif self._ready(app):
                return app
        # Numbers from before the change must not set a best that the rollout can never beat.
        if not (compared_with_spec(app) and self._is_current(app)):
            return Pending("waiting for Argo CD to see the change", {"current": 0})
        return rollout_progress(app, tree)

    def _is_current(self, app: Application) -> bool:
        return self.is_current(app) and (self._refreshed or not self._status_hides_change)

    def _needs_refresh(self, app: Application) -> bool:
        return bool(app.condition("InvalidSpecError", "ComparisonError")) or not self._is_current(app)

    def _settled(self, app: Application) -> bool:
        known = app.sync_status in ("Synced", "OutOfSync") and not app.condition("InvalidSpecError", "ComparisonError")
        return known and not app.syncing and compared_with_spec(app) and self._is_current(app)

    def _never_synced(self, app: Application) -> bool:
        only_dry_run = dig(app.last_sync, "operation", "sync", "dryRun") and not app.status.get("history")
        same_source = _same_sources(app.last_sync.get("syncResult") or {}, app)
        return bool(only_dry_run) and same_source and app.automation is not None and not app.syncing

    def _attempted(self, app: Application) -> bool:
        """Whether the last sync was for what is to be deployed now."""
        result = app.last_sync.get("syncResult") or {}
        same = revisions_of(result) == app.revisions and _same_sources(result, app)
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

    def _differences(self, app: Application) -> tuple[list[Resource], list[Resource]]:
        """Return what is to be applied, and what has left the source."""
        drifted = [entry for entry in app.resources if entry.get("status") == "OutOfSync" and not entry.get("hook")]
        to_apply = [Resource.from_entry(entry) for entry in drifted if not entry.get("requiresPruning")]
        return to_apply, [Resource.from_entry(entry) for entry in drifted if entry.get("requiresPruning")]

    def _prunable(self, app: Application, extra: list[Resource]) -> list[Resource]:
        """Split what has left the source, and keep the part that stays in `spared`."""
        pruning = self.prune or bool((app.automation or {}).get("prune"))
        live = live_manifests(self.handle) if extra and pruning else {}

        def why_spared(resource: Resource) -> str:
            if not pruning:
                return "auto-sync does not prune"
            if sync_option("Prune", live.get(resource.key, resource), app) == "false":
                return "it has the sync option Prune=false"
            volume = self.prune and resource.kind in VOLUME_HOLDERS and not self.params.get("delete_volumes")
            return "it may hold data; delete_volumes prunes it" if volume else ""

        self.spared = [live.get(each.key, each).because(why_spared(each)) for each in extra if why_spared(each)]
        return [each for each in extra if not why_spared(each)]

    def _sync_to_request(self, app: Application) -> tuple[str, Json] | None:
        if app.automation is None:
            return None
        to_apply, extra = self._differences(app)
        succeeded = self._attempted(app) and app.last_sync.get("phase") == "Succeeded"
        # Auto-sync does not try a revision again, whether it was a hook that failed or an object.
        failed = self._attempted(app) and not succeeded
        if (to_apply and not succeeded) or failed:
            return None if "all" in self.requested else ("all", {})
        if self.prune and not to_apply and "prune" not in self.requested and (prunable := self._prunable(app, extra)):
            # Naming the objects keeps a commit that lands meanwhile from widening the prune.
            names = [dict(zip(("group", "kind", "namespace", "name"), each.key)) for each in prunable]
            return "prune", {"prune": True, "resources": names}
        return None

    def _request(self, kind: str, request: Json) -> None:
        app = self.handle.app
        retry = dig(app.spec, "syncPolicy", "retry")
        prune = bool((app.automation or {}).get("prune"))
        infos = [{"name": SYNC_MARK, "value": self._nonce}]
        defaults = {"prune": prune, "infos": infos, "retryStrategy": DEFAULT_RETRY if retry is None else retry}
        self.changed = True
        if self.handle.sync(**{**defaults, **request}):
            self.requested.append(kind)

    def _ready(self, app: Application) -> bool:
        to_apply, extra = self._differences(app)
        if app.automation is None and (to_apply or extra):
            self._task.warn(
                f"{app.name} is OutOfSync and has no auto-sync, so nothing is awaited. argocd_sync syncs it."
            )
            return True
        drift_is_allowed = not self.changed and not (app.automation or {}).get("selfHeal")
        if (to_apply and not drift_is_allowed) or self._prunable(app, extra):
            return False
        if self.params["wait_for"] == "healthy" and app.health not in ("Healthy", "Suspended"):
            return False
        if to_apply:
            self._task.warn(f"{app.name} has drifted, and without selfHeal it stays so: {named(to_apply)}.")
        if self.spared:
            self._task.warn(
                f"{app.name} stays OutOfSync, since these are not pruned: {named(self.spared, explained=True)}."
            )
        if app.health == "Suspended":
            self._task.warn(f"{app.name} is Suspended, which counts as ready.")
        return True
