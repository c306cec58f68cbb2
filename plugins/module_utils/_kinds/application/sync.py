"""Syncs one Application on request, and waits for that very sync."""

from __future__ import annotations

import dataclasses
import json
import secrets
from typing import Any

from ..._argocd import hazards, prune
from ..._argocd.client import GoneError
from ..._argocd.owned_objects import UnlistedError
from ..._argocd.preview import UnavailableError, previewing
from ..._argocd.progress import TreeReader
from ..._argocd.renderer import Renderer, as_it_stands
from ..._argocd.troubles import unhealthy
from ..._base.errors import InputError
from ..._base.options import text, typed
from ..._base.resources import Resource, listed
from ..._base.task import Json, Task, dig
from ..._base.waiting import Pending, Wait
from ..._decide import freezes
from ..._decide.checking import check
from ..._decide.comparison import compared_with_spec
from ..._decide.drift import to_apply
from ..._decide.readiness import is_ours, rollout_progress, stays_out_of_sync, sync_failure
from ..._decide.renderings import hook_phases
from ..._engine import proving
from ..._engine.executor import Flow
from ..._model.application import Application, described, revisions_of, sources_of
from ..._model.difference import compared
from ..._model.goal import Reached
from ..._model.objects import Effects
from ..._model.options import WaitOptions
from ..._model.plan import Action, Item, Plan, resources_in, shown
from ..._model.steps import Change, Retain
from . import below, chosen, manual
from .data import Stake
from .manual import Beginning, Work
from .recreating import Recreation
from .rollout import SYNC_MARK
from .subject import Plain

CACHE_SECONDS = 5
# On a sync that only prunes, this says for which objects it has followed a sync.
_PRUNE_AFTER = f"{SYNC_MARK}/prune-after"


@dataclasses.dataclass(frozen=True)
class Options:
    source_position: int
    prune: bool
    always: bool
    recreate: bool
    waiting: WaitOptions
    revision: str | None = None
    resources: list[Json] | None = None


def asked(task: Task) -> Work:
    options = typed(Options, task.params, waiting=typed(WaitOptions, task.params))
    if options.revision is not None:
        text(options.revision, "revision")
    if options.recreate and (options.resources is None or options.revision):
        raise InputError("recreate needs resources, and cannot be combined with revision")
    return lambda subject, begin: _Sync(subject, options).converge(begin)


class _Sync:
    def __init__(self, subject: Plain, options: Options) -> None:
        handle = self._handle = subject.handle
        self._subject, self._task, self._options = subject, subject.task, options
        self._stake = Stake(handle, subject.options, tuple(subject.record.claims))
        self._stall_timeout = options.waiting.for_rollout
        self._tree = TreeReader(handle, self._stall_timeout)
        self._chosen: list[Resource] | None = None
        self._index = self._options.source_position - 1
        if not 0 <= self._index < max(len(handle.app.sources), 1):
            raise InputError(f"source_position must be from 1 to {len(handle.app.sources)}")

    def converge(self, begin: Beginning) -> Flow[Json]:
        """It applies first and prunes afterwards, since only a sync that names its objects takes no others."""
        handle, options, app = self._handle, self._options, self._handle.app
        with handle.watching(f"the sync of {app.name}", self._stall_timeout, lambda: unhealthy(handle)) as wait:
            app = app if self._task.check_mode else wait.until(self._may_begin)
            if options.resources is not None:
                self._chosen = chosen.among(app.rendered + app.extra, options.resources, app.name)
            applies, pruning = self._is_needed(app), self._pruning(app)
            pruned = resources_in(pruning, Action.PRUNE)
            effects = self._applying(app) if applies else Effects()
            anew = self._recreation(app)
            items = effects.items + pruning + (anew.plan() if anew else [])
            before = {"sync": app.sync_status, "revisions": revisions_of(app.last_sync.get("syncResult") or {})}
            after = {"sync": "requested", "revisions": self._targets(app)} if applies or pruned else before
            change = Change(f"Application {app.name}", before, after, lambda: self._sync(wait, anew, applies, pruned))
            held, reached = None, Reached()
            if change.needed:
                consent = self._subject.options.consent_to_update
                yield Plan([*items, *manual.at_window(handle)], consent=consent)
                held = self._subject.holdings() if options.waiting.wait and not self._task.check_mode else None
                going = pruned + (anew.objects if anew else [])
                yield Plan(steps=[*begin(), self._retain(going, effects), change])
            if spared := [each for each in resources_in(pruning, Action.KEEP) if each.manifest]:
                self._task.warn(stays_out_of_sync(app, spared))
            if options.waiting.wait and not self._task.check_mode:
                if change.needed:
                    wait.until(self._ended)
                    wait.until(self._refreshed_and_idle)
                    self._await_cache(wait, pruned)
                wait.until(self._healthy)
        if held:
            reached = proving.proved(self._subject, held, dataclasses.replace(effects, items=items), reached)
            proving.tell_of_empty(self._subject, reached if app.has_deployed else Reached())
        found = {
            "uid": app.uid,
            "plan": shown(items),
            "deleted": listed(reached.gone),
            "application": described(handle.app),
        }
        return {**compared(self._task, [change]), **found}

    def _retain(self, going: list[Resource], effects: Effects) -> Retain:
        return Retain([self._stake.outliving(going, effects.rendered), *effects.outliving])

    def _may_begin(self) -> Application | Pending:
        """A sync that fails on the field would try again for minutes."""
        if self._options.recreate and self._is_retrying(self._read()):
            return self._handle.app
        return self._refreshed_and_idle()

    @staticmethod
    def _is_retrying(app: Application) -> bool:
        return app.syncing and bool(app.last_sync.get("retryCount"))

    def _recreation(self, app: Application) -> Recreation | None:
        drifted = {each.key for each in to_apply(app)}
        wanted = [each for each in self._chosen or [] if self._options.always or each.key in drifted]
        return (
            Recreation(self._stake, wanted, as_it_stands(self._handle)) if self._options.recreate and wanted else None
        )

    def _sync(self, wait: Wait, anew: Recreation | None, applies: bool, pruned: list[Resource]) -> None:
        if anew:
            anew.delete(wait)
        if applies:
            self._request(wait, resources=self._named())
        if applies and pruned:
            wait.until(self._ended)
        if pruned:
            self._request(wait, self._prune_mark, resources=chosen.for_request(pruned), prune=True)

    @property
    def _prune_mark(self) -> Json:
        return {"name": _PRUNE_AFTER, "value": json.dumps(self._named())}

    def _is_chosen(self, resource: Resource) -> bool:
        return self._chosen is None or resource.key in {each.key for each in self._chosen}

    def _pruning(self, app: Application) -> list[Item]:
        if not self._options.prune:
            return []
        leaving = app.extra
        if self._options.revision and self._targets(app) != app.revisions:
            # Argo CD compares with the spec's revision only.
            manifests = self._handle.manifests({self._index: self._options.revision})
            staying = {(each.group, each.kind, each.name) for each in map(Resource.from_manifest, manifests)}
            leaving = [each for each in app.prunable + app.extra if (each.group, each.kind, each.name) not in staying]
        leaving = [*filter(self._is_chosen, leaving)]
        if leaving and not (seen := self._stake.found.seen).is_yes:
            raise UnlistedError(app.name, seen.detail)
        self._stake.catch_up(leaving)
        return prune.plan(self._handle, leaving, leaving, self._stake.sparing_all_secrets()) if leaving else []

    def _applying(self, app: Application) -> Effects:
        """Plan what the sync takes over, and what it does to the data that stays in the source."""
        handle, revision = self._handle, self._options.revision
        if not app.sources:
            return Effects()
        spec = app.manifest()["spec"]
        sources_of(spec)[self._index].update({"targetRevision": revision} if revision else {})
        with previewing(handle.argocd, app) as preview:
            try:
                upcoming = Renderer(app, handle, preview).upcoming(app, spec) if revision else as_it_stands(handle)
            except UnavailableError as error:
                return self._stake.blindly(app, str(error.advice))
            if self._chosen is not None:
                # A sync that names its objects runs no hook.
                names = {(each.kind, each.name) for each in self._chosen}
                rendering = {
                    key: each
                    for key, each in upcoming.rendering.items()
                    if key[1::2] in names and not hook_phases(each)
                }
                rendered = [each for each in upcoming.rendered if self._is_chosen(Resource(*each.key))]
                upcoming = dataclasses.replace(upcoming, rendering=rendering, rendered=rendered)
            synced = below.in_sync(self._stake, upcoming, preview)
        items = hazards.of_sync(handle.argocd, upcoming) + synced.items
        return dataclasses.replace(synced, items=items, rendered=upcoming.rendered)

    def _at_revision(self) -> Json:
        revision = self._options.revision
        return self._handle.app.asking_for({self._index: revision} if revision else {})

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
            is_whole = request.get("resources", []) in ([], self._named())
            is_partial = request.get("dryRun") or not (
                is_whole or self._prune_mark in (dig(last, "operation", "info") or [])
            )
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
            not entry.get("requiresPruning") for entry in drifted
        )

    def _read(self) -> Application:
        app = self._handle.require()
        if app.terminating:
            raise GoneError(app.name)
        if freezes.is_blocked(app):
            check(Plan(manual.at_window(self._handle)))
        return app

    def _refreshed_and_idle(self) -> Application | Pending:
        if self._read().syncing:
            return rollout_progress(self._handle.app, self._tree.nodes_if_due())
        if not self._handle.refresh():
            return Pending("waiting for Argo CD to look at the source")
        app = self._read()
        if message := app.condition("InvalidSpecError") or (
            "" if self._options.revision else app.condition("ComparisonError")
        ):
            raise sync_failure(app, f"Argo CD cannot work out what {app.name} should deploy", message)
        return app if compared_with_spec(app) and not app.syncing else Pending("waiting for Argo CD to see the change")

    def _request(self, wait: Wait, *infos: Json, **request: Any) -> None:
        nonce = secrets.token_hex(8)
        request.update(self._at_revision(), infos=[{"name": SYNC_MARK, "value": nonce}, *infos])
        busy = Pending("waiting for another sync to end")

        def look() -> bool | Pending:
            if is_ours((app := self._read()).last_sync, nonce):
                return True
            if self._options.recreate and self._is_retrying(app):
                self._handle.end_sync()
            return self._handle.sync(**request) or busy

        wait.until(look)

    def _ended(self) -> bool | Pending:
        app = self._read()
        if app.syncing:
            return rollout_progress(app, self._tree.nodes_if_due())
        # If it is not ours, auto-sync has followed ours, and speaks for it.
        if app.last_sync.get("phase") in ("Failed", "Error"):
            raise sync_failure(app, f"the sync of {app.name} has failed", app.last_sync.get("message", ""))
        return True

    def _await_cache(self, wait: Wait, pruned: list[Resource]) -> None:
        """The controller may not have seen its own writes yet. Drift that lasts is no failure of the sync."""
        deadline = self._task.clock.now() + (0 if self._options.revision else CACHE_SECONDS)

        def look() -> bool | Pending:
            app = self._read()
            is_seen = not (self._has_drifted(app) or {each.key for each in pruned} & {each.key for each in app.extra})
            waiting = Pending("waiting for Argo CD to see the change", patient=True, soon=True)
            return is_seen or self._task.clock.now() >= deadline or waiting

        wait.until(look)

    def _healthy(self) -> bool | Pending:
        app = self._read()
        # An object of a kind that has no health counts as healthy.
        states = [dig(each, "health", "status") for each in self._entries(app)] if self._chosen else [app.health]
        is_well = all(state in (None, "Healthy", "Suspended") for state in states)
        return self._options.waiting.wait_for == "synced" or is_well or rollout_progress(app, self._tree.nodes_if_due())
