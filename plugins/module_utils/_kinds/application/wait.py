"""Waits for many Applications: until each is ready, for its newest commit or from a given one on."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from ..._argocd import sets
from ..._argocd.client import ArgoCD
from ..._argocd.handle import AppHandle
from ..._argocd.troubles import unhealthy
from ..._base.errors import InputError, LifecycleError
from ..._base.options import object_name, text, typed
from ..._base.resources import counted
from ..._base.task import Json, Task
from ..._base.waiting import Diagnosis, Pending, Wait
from ..._decide import drift
from ..._decide.comparison import compared_with_spec
from ..._decide.readiness import has_error, is_unanswered, rollout_progress
from ..._git.urls import normal
from ..._model.application import Application
from ..._model.goal import Goal
from ..._model.options import WaitOptions
from ..git_access import GitAccess
from ..revisions import AtOrAfter
from .awaited import Awaited, Choice, Found
from .rollout import Rollout

REFRESHES_AT_ONCE, MOST_EXPLAINED = 8, 3
# Any Application's event wakes the wait, and each look lists them all.
SHORTEST_PAUSE = 0.5


@dataclasses.dataclass(frozen=True)
class Options:
    at_least: int
    waiting: WaitOptions
    choice: Choice
    revision: str | None = None


def converge(task: Task) -> Json:
    choice = typed(Choice, task.params)
    options = typed(Options, task.params, waiting=typed(WaitOptions, task.params), choice=choice)
    if not choice.title.strip():
        raise InputError("nothing is chosen", advice="Give names, or a label selector such as team=blue.")
    named: dict[str, Sequence[str | None]] = {
        "applicationset": [choice.applicationset],
        "parent": [choice.parent],
        "names": choice.names or [],
    }
    for what, names in named.items():
        for name in filter(None, names):
            object_name(name, what)
    if options.revision is not None and not re.fullmatch(r"[0-9a-f]{7,64}", text(options.revision, "revision")):
        raise InputError(f"revision {options.revision!r} is not the id of a commit")
    return _Many(ArgoCD(task), options).await_all()


class _Many:
    def __init__(self, argocd: ArgoCD, options: Options) -> None:
        self._argocd, self._task, self._options = argocd, argocd.task, options
        self._title, self._awaited, self._found = options.choice.title, Awaited(argocd, options.choice), Found()
        self._handles: dict[str, AppHandle] = {}
        self._refreshed: set[str] = set()
        self._late: list[Application] = []
        self._since = AtOrAfter(options.revision, GitAccess.of(self._task).remote) if options.revision else None
        # The repositories and branches that have been seen to have that commit.
        self._branches: set[tuple[str, str]] = set()

    @property
    def _members(self) -> list[Application]:
        return self._found.members

    def _list(self) -> list[Application]:
        self._found = found = self._awaited.find()
        return [*filter(None, [found.parent]), *found.members]

    def _is_current(self, app: Application) -> bool:
        """Below a parent or a set, the commit is not asked of one that reads other repositories or branches."""
        since, choice = self._since, self._options.choice
        if not since:
            return True
        branches = [(normal(each["repoURL"]), each.get("targetRevision") or "HEAD") for each in app.sources]
        # A source that is at that very commit saves asking git about the others.
        listed = sorted(zip(branches, app.sources, app.revisions), key=lambda each: not since.is_at(each[2]))
        for branch, source, revision in listed:
            if not source.get("chart") and since.holds_for(source, revision):
                self._branches.add(branch)
                return True
        return (
            bool(choice.parent or choice.applicationset) and bool(self._branches) and not self._branches & {*branches}
        )

    def await_all(self) -> Json:
        if self._task.check_mode:
            # What earlier tasks of the play would have made is not there.
            try:
                is_ready = self._look() is True
            except LifecycleError as error:
                if error.reason not in ("not_found", "stalled", "sync_failed", "sync_window"):
                    raise
                self._task.warn(f"As things are now, the wait would fail: {error}")
                is_ready = False
            return self._result(is_ready)
        with self._argocd.events.about("", "") as events:
            goal, stall_timeout = f"the wait for {self._title}", self._options.waiting.for_rollout

            def look() -> bool | Pending:
                self._task.sleep(SHORTEST_PAUSE if self._members else 0)
                return self._look()

            Wait(self._task, self._title, goal, stall_timeout, events.wakeup, self._diagnose, self._wake).until(look)
        return self._result(True)

    def _wake(self) -> None:
        for app in filter(is_unanswered, self._late):
            self._handle(app).wake()

    def _result(self, is_ready: bool) -> Json:
        return {"changed": False, "ready": is_ready, "applications": [app.summary() for app in self._members]}

    def _look(self) -> bool | Pending:
        watched = self._list()
        if not self._task.check_mode and (stale := [app for app in watched if self._needs_refresh(app)]):
            with ThreadPoolExecutor(REFRESHES_AT_ONCE) as pool:
                done = pool.map(lambda app: self._handle(app).nudge(), stale)
                self._refreshed.update(app.uid for app, has_looked in zip(stale, done) if has_looked)
            watched = self._list()
        self._late = [app for app in watched if not self._is_ready(app)]
        ready = len([app for app in self._members if app not in self._late])
        total = max(len(self._members) + len(self._found.pending), self._options.at_least)
        if ready == total and not self._late:
            return True
        gauges: dict[str, float] = {"ready": ready, "there": len(self._members)}
        for app in [app for app in self._late if app.uid in self._refreshed]:
            gauges.update({f"{app.uid} {name}": value for name, value in rollout_progress(app, None).gauges.items()})
        return Pending(f"{ready} of {counted(total, 'Application')} ready", gauges, soon=ready == len(self._members))

    def _needs_refresh(self, app: Application) -> bool:
        """A status may be about the commit before, or lag behind a sync."""
        is_unsure = app.uid not in self._refreshed or drift.judged(app) is drift.Drift.UNCERTAIN
        return not (app.terminating or app.syncing) and (is_unsure or not self._is_current(app))

    def _handle(self, app: Application) -> AppHandle:
        handle = self._handles.setdefault(app.uid, AppHandle(self._argocd, app))
        handle.app = app
        return handle

    def _is_ready(self, app: Application) -> bool:
        self._argocd.hide_secrets_of(app)
        if app.terminating or not (app.uid in self._refreshed or self._task.check_mode):
            return False
        if not (has_error(app) or self._is_current(app)):
            return False
        if app.automation is None and drift.to_apply(app) and compared_with_spec(app) and not app.syncing:
            if any(sets.is_rolling(each) and each["metadata"]["name"] == app.owning_set for each in self._found.sets):
                return False
            stuck = Diagnosis(
                [app.as_resource("it is OutOfSync, and has no auto-sync")], advice="Sync it with argocd_sync."
            )
            raise stuck.error("stalled", f"nothing will sync {app.name}")
        # A parent has done its part once it is Synced.
        wait_for = self._options.waiting.wait_for if app in self._members else "synced"
        return Rollout(self._handle(app), Goal(dataclasses.replace(self._options.waiting, wait_for=wait_for))).observe()

    def _diagnose(self) -> Diagnosis:
        blockers = [*self._found.pending]
        for index, app in enumerate(self._late):
            why = "it is being deleted" if app.terminating else f"{app.sync_status or 'not compared'}, {app.health}"
            why += "" if self._is_current(app) else f"; it is at {', '.join(app.revisions)}, which lacks the revision"
            if index < MOST_EXPLAINED and not app.terminating:
                found = unhealthy(self._handle(app))
                why += "".join(
                    f"; {part}"
                    for part in [found.cause, *(f"{each}: {each.why}" for each in found.blockers[:1])]
                    if part
                )
            blockers.append(app.as_resource(why))
        cause = " ".join(filter(None, map(sets.error_of, self._found.sets)))
        if not (cause or blockers):
            count, parent = len(self._members), self._options.choice.parent
            found_some = f"{parent} has {counted(count, 'child Application')}" if parent else f"It has found {count}"
            cause = f"{found_some}, and at_least is {self._options.at_least}"
        return Diagnosis(blockers, cause, "Correct the cause and run again, or raise stall_timeout if it is only slow.")
