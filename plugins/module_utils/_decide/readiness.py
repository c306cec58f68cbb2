"""Decides whether an Application is ready for its present spec and commit, and which sync auto-sync will not start.

Argo CD has no observedGeneration: after a change, the old status goes on saying Synced and Healthy.
"""

from __future__ import annotations

import dataclasses
import enum
from collections.abc import Sequence

from .._base.errors import LifecycleError
from .._base.resources import Key, Resource, listed, named
from .._base.task import Json, dig
from .._base.waiting import CONTROLLER_SECONDS, Diagnosis, Pending
from .._model.application import REFRESH, SYNC_DUE, Application, revisions_of
from .._model.evidence import Cause
from .._model.goal import Goal, Sparing
from .._model.plan import Action, Item, resources_in
from . import drift
from .comparison import compared_with_spec, equivalent, same_sources
from .drift import Drift, to_apply

_PASSING_ERRORS = ("connection re", "imeout", "deadline", "Unavailable", "EOF", "no such host", "status code: 5")


class Sync(enum.Enum):
    ALL = enum.auto()
    PRUNE = enum.auto()


@dataclasses.dataclass(frozen=True)
class Moment:
    """One look at a rollout."""

    app: Application
    goal: Goal
    # Whether the status is about the commit that we expect.
    is_current: bool = True
    is_refreshed: bool = False
    requested: frozenset[Sync] = frozenset()
    # What those syncs were to prune.
    pruned: frozenset[Key] = frozenset()
    # The plan for what has left the source.
    pruning: Sequence[Item] = ()
    # What it has taken over, and does not track yet.
    unmarked: Sequence[Resource] = ()

    @property
    def is_settled(self) -> bool:
        app = self.app
        is_known = app.sync_status in ("Synced", "OutOfSync") and not has_error(app)
        return is_known and not app.syncing and compared_with_spec(app) and self.is_current

    @property
    def is_attempted(self) -> bool:
        return is_attempted(self.app)

    @property
    def is_sync_due(self) -> bool:
        return self.goal.is_sync_due or SYNC_DUE in self.app.annotations

    @property
    def is_deployed_by_us(self) -> bool:
        return self.app.automation is not None or self.goal.first_sync

    @property
    def needs_first_sync(self) -> bool:
        """The gate's dry run can count as this revision's attempt, and auto-sync would then do nothing."""
        app = self.app
        if app.has_deployed or app.syncing:
            return False
        if app.automation is None:
            return self.goal.first_sync and not self.requested
        return _is_dry_run(app) and same_sources(app.last_sync.get("syncResult") or {}, app)

    @property
    def sync_due(self) -> Sync | None:
        if self.needs_first_sync:
            return Sync.ALL
        if not (self.is_settled and self.is_deployed_by_us):
            return None
        if self._needs_full_sync:
            return None if Sync.ALL in self.requested else Sync.ALL
        may_prune = self.goal.removed and not to_apply(self.app)
        return Sync.PRUNE if may_prune and resources_in(self.going, Action.PRUNE) else None

    @property
    def to_prune(self) -> tuple[list[Resource], Sparing]:
        """A rollback cannot bring a volume or a generated password back, so they go only once none is needed.

        The rest cannot wait for that, since it may be what keeps the Application unhealthy.
        """
        app, goal, extra = self.app, self.goal, self._extra
        asked = app.extra if app.prunes else [each for each in goal.removed if each.key in extra]
        if app.prunes or not goal.waiting.rolls_back or self._is_well:
            return asked, goal.sparing
        return asked, dataclasses.replace(goal.sparing, delete_volumes=False, all_secrets=True)

    @property
    def going(self) -> list[Item]:
        return [
            item for item in self.pruning if item.action is not Action.KEEP and item.resource.key not in self.pruned
        ]

    @property
    def is_auto_sync_due(self) -> bool:
        prunes = self.app.prunes and self._prunes and not drift.is_emptied(self.app)
        return self.is_settled and (prunes or drift.judged(self.app) is Drift.HEALING)

    @property
    def needs_refresh(self) -> bool:
        # Argo CD does not track a CRD, and so does not notice when a new one has been established.
        has_crd = any(each.kind == "CustomResourceDefinition" for each in self.app.rendered)
        return has_error(self.app) or not self.is_current or (has_crd and self.app.health == "Degraded")

    @property
    def is_ready(self) -> bool:
        app = self.app
        if not self.is_settled or self.is_left_to_the_user:
            return self.is_settled
        # What Argo CD lists and does not show has just been pruned, or cannot be judged yet.
        is_unsure = self._prunes or any(item.owner.cause is Cause.NO_CACHE for item in self.pruning)
        if is_unsure or self.unmarked or drift.judged(app) not in (Drift.NONE, Drift.LASTING):
            return False
        return self._is_well

    @property
    def is_left_to_the_user(self) -> bool:
        return bool(self.app.out_of_sync) and not self.is_deployed_by_us

    @property
    def spared(self) -> list[Resource]:
        return resources_in([item for item in self.pruning if item.resource.key in self._extra], Action.KEEP)

    def warnings(self) -> list[str]:
        """For one that is ready."""
        app, found = self.app, []
        if self.is_left_to_the_user:
            return [f"{app.name} is OutOfSync and has no auto-sync, so nothing is awaited. argocd_sync syncs it."]
        if drifted := to_apply(app):
            found.append(
                f"{app.name} has drifted since its last sync, which succeeded, and stays OutOfSync: {named(drifted)}. "
                "argocd_sync undoes a change by hand. What the cluster itself rewrites belongs in ignoreDifferences."
            )
        if self.spared:
            found.append(stays_out_of_sync(app, self.spared))
        return found + ([f"{app.name} is Suspended, which counts as ready."] if app.health == "Suspended" else [])

    def failure(self, earlier_sync: Json, nonce: str) -> LifecycleError | None:
        """`earlier_sync` had ended before this task began. Our own syncs have the `nonce`."""
        app, state = self.app, self.app.last_sync
        if self.is_refreshed and (message := _lasting_error(app)):
            return sync_failure(app, f"Argo CD cannot work out what {app.name} should deploy", message)
        has_failed = state.get("phase") in ("Failed", "Error") and not app.syncing and state != earlier_sync
        if has_failed and (is_ours(state, nonce) or (self.is_settled and self.is_attempted)):
            return sync_failure(app, f"the sync of {app.name} has failed", state.get("message", ""))
        return None

    def dead_end(self) -> LifecycleError | None:
        """Nothing is due, and what is wrong will not change by itself."""
        app = self.app
        if not self.is_settled or self.is_left_to_the_user:
            return None
        if drift.is_emptied(app):
            what = f"the source of {app.name} renders nothing, and auto-sync refuses to prune all its objects"
            advice = "Correct the source. If it is meant to be empty, set syncPolicy.automated.allowEmpty."
            return LifecycleError("sync_failed", what, advice=advice, blockers=listed(app.extra), uid=app.uid)
        is_lasting = self.is_deployed_by_us and drift.judged(app) is Drift.LASTING
        if is_lasting and app.health == "Missing" and self.goal.waiting.wait_for == "healthy":
            missing = [each.because("it is missing or has drifted") for each in to_apply(app)]
            stuck = Diagnosis(missing, "Without selfHeal, nothing brings them back", "Sync it with argocd_sync.")
            return stuck.error("stalled", f"{app.name} cannot become Healthy")
        return None

    @property
    def _is_well(self) -> bool:
        return self.goal.waiting.wait_for != "healthy" or self.app.health in ("Healthy", "Suspended")

    @property
    def _extra(self) -> set[Key]:
        return {each.key for each in self.app.extra}

    @property
    def _prunes(self) -> bool:
        return any(item.action is Action.PRUNE for item in self.pruning)

    @property
    def _needs_full_sync(self) -> bool:
        app = self.app
        if self.unmarked or self._is_namespace_due or ((self.goal.rotates or self.goal.is_sync_due) and to_apply(app)):
            return True
        if self.is_attempted:
            # Auto-sync does not try a revision again, whether it was a hook that failed or an object.
            return bool(app.last_sync.get("phase") != "Succeeded")
        # One that is Synced from the start has run no hook, and has marked no object.
        is_unsynced = not app.has_deployed and (_is_dry_run(app) or (self.goal.is_create and not app.last_sync))
        return bool(to_apply(app)) or is_unsynced or self.is_sync_due

    @property
    def _is_namespace_due(self) -> bool:
        """No object is OutOfSync for a change of the Namespace's metadata, and the Application only after a while."""
        wanted, synced = self.app.namespace_metadata, dig(self.app.last_sync, "syncResult", "managedNamespaceMetadata")
        may_differ = self.goal.changed or self.app.sync_status == "OutOfSync"
        return wanted is not None and may_differ and not equivalent(wanted, synced or {})


def has_error(app: Application) -> bool:
    return bool(app.condition("InvalidSpecError", "ComparisonError"))


def stays_out_of_sync(app: Application, spared: list[Resource]) -> str:
    state = "stays OutOfSync, since these" if app.sync_status == "OutOfSync" else "has objects that"
    return f"{app.name} {state} are not pruned: {named(spared, explained=True)}."


def is_unanswered(app: Application) -> bool:
    """Whether a refresh, a sync or a change of the spec still waits for the controller."""
    is_unstarted = app.syncing and app.last_sync.get("phase") not in ("Running", "Terminating")
    return REFRESH in app.annotations or is_unstarted or not (compared_with_spec(app) or has_error(app))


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


def rollout_progress(app: Application, nodes: list[Json] | None) -> Pending:
    synced = sum(entry.get("status") == "Synced" for entry in app.resources)
    healthy = sum(dig(entry, "health", "status") == "Healthy" for entry in app.resources)
    applied = len(dig(app.last_sync, "syncResult", "resources") or []) if app.syncing else 0
    gauges = {"current": 1, "synced": synced, "healthy": healthy, "applied": applied}
    if nodes is not None:
        gauges["tree"] = sum(dig(node, "health", "status") == "Healthy" for node in nodes)
    if app.sync_status == "Synced" and not app.syncing:
        return Pending(f"Synced, {app.health}", gauges)
    # Until then, the health is that of what was there before.
    state = "syncing" if app.syncing else app.sync_status
    return Pending(f"{state}; {synced} of {len(app.resources)} objects synced", gauges)


def why_unready(app: Application, blockers: list[Resource]) -> Diagnosis:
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
    advice = "Correct the cause and run again, or raise stall_timeout if it is only slow."
    if {"StatefulSet", "Pod"} <= {each.kind for each in blockers}:
        advice += " A StatefulSet does not replace a pod that is not ready: once its spec is right, delete that pod."
    return Diagnosis(blockers + [each for each in drifted if each.key not in known], cause, advice, patience)


def is_attempted(app: Application) -> bool:
    """Whether the last sync was for what is to be deployed now."""
    result = app.last_sync.get("syncResult") or {}
    return revisions_of(result) == app.revisions and same_sources(result, app) and not _is_dry_run(app)


def _is_dry_run(app: Application) -> bool:
    return bool(dig(app.last_sync, "operation", "sync", "dryRun"))


def _lasting_error(app: Application) -> str:
    error = app.condition("ComparisonError")
    # Helm's own errors say "EOF" too, of a template that is cut short.
    is_helms = "`helm template" in error and "exit status" in error
    is_lasting = "target state" in error and (is_helms or not any(sign in error for sign in _PASSING_ERRORS))
    return app.condition("InvalidSpecError") or (error if is_lasting and compared_with_spec(app) else "")


def credential_advice(message: str) -> str:
    if not any(sign in message.lower() for sign in ("authentication required", "could not read username")):
        return ""
    return (
        "Argo CD has no working credential for that repository, or the repository does not exist. Add one for the "
        "whole organisation with the argocd_repository module (url: <Gitea URL>/<organisation>, prefix: true), "
        "or with `argocd repocreds add <Gitea URL>/<organisation> --username <user> --password <token>`."
    )
