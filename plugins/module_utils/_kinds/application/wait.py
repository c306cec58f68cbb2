"""Waits for many Applications: those of a selector or a set, or the children of a parent."""

from __future__ import annotations

import dataclasses
from concurrent.futures import ThreadPoolExecutor

from ..._argocd import applications
from ..._argocd.client import ArgoCD
from ..._argocd.handle import AppHandle
from ..._argocd.troubles import unhealthy
from ..._base.errors import InputError, LifecycleError, RequestError
from ..._base.http import segment
from ..._base.options import object_name, typed
from ..._base.resources import Resource, counted
from ..._base.task import Json, Task, dig
from ..._base.waiting import Diagnosis, Pending, Wait
from ..._decide import drift
from ..._decide.comparison import compared_with_spec
from ..._decide.readiness import is_unanswered, rollout_progress
from ..._model.application import GROUP, Application
from ..._model.goal import Goal
from ..._model.options import WaitOptions
from .rollout import Rollout

REFRESHES_AT_ONCE, MOST_EXPLAINED = 8, 3
# Any Application's event wakes the wait, and each look lists them all.
SHORTEST_PAUSE = 0.5
# An Application's namespace and name.
_Key = tuple[str, str]


@dataclasses.dataclass(frozen=True)
class Options:
    at_least: int
    waiting: WaitOptions
    selector: str | None = None
    applicationset: str | None = None
    parent: str | None = None
    project: str | None = None
    app_namespace: str | None = None


def converge(task: Task) -> Json:
    options = typed(Options, task.params, waiting=typed(WaitOptions, task.params))
    if options.selector is not None and not options.selector.strip():
        raise InputError("selector is empty", advice="Give a label selector, such as team=blue.")
    for name, what in ((options.applicationset, "applicationset"), (options.parent, "parent")):
        if name is not None:
            object_name(name, what)
    return _Many(ArgoCD(task), options).await_all()


class _Many:
    def __init__(self, argocd: ArgoCD, options: Options) -> None:
        self._argocd, self._task, self._options = argocd, argocd.task, options
        self._home = options.app_namespace or argocd.settings["controllerNamespace"]
        self._title = options.selector or options.applicationset or options.parent or ""
        self._handles: dict[str, AppHandle] = {}
        self._refreshed: set[str] = set()
        self._members: list[Application] = []
        self._late: list[Application] = []
        self._missing: list[_Key] = []
        self._set: Json = {}
        self._generated: set[str] = set()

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
        total = max(len(self._members) + len(self._missing), self._options.at_least)
        if ready == total and not self._late:
            return True
        gauges: dict[str, float] = {"ready": ready, "there": len(self._members)}
        for app in [app for app in self._late if app.uid in self._refreshed]:
            gauges.update({f"{app.uid} {name}": value for name, value in rollout_progress(app, None).gauges.items()})
        return Pending(f"{ready} of {counted(total, 'Application')} ready", gauges, soon=ready == len(self._members))

    def _needs_refresh(self, app: Application) -> bool:
        """A status may be about the commit before, or lag behind a sync."""
        is_unsure = app.uid not in self._refreshed or drift.judged(app) is drift.Drift.UNCERTAIN
        return not (app.terminating or app.syncing) and is_unsure

    def _handle(self, app: Application) -> AppHandle:
        handle = self._handles.setdefault(app.uid, AppHandle(self._argocd, app))
        handle.app = app
        return handle

    def _is_ready(self, app: Application) -> bool:
        self._argocd.hide_secrets_of(app)
        if app.terminating or not (app.uid in self._refreshed or self._task.check_mode):
            return False
        if app.automation is None and drift.to_apply(app) and compared_with_spec(app) and not app.syncing:
            if dig(self._set, "spec", "strategy", "type") == "RollingSync":
                return False
            stuck = Diagnosis(
                [app.as_resource("it is OutOfSync, and has no auto-sync")], advice="Sync it with argocd_sync."
            )
            raise stuck.error("stalled", f"nothing will sync {app.name}")
        # A parent has done its part once it is Synced.
        wait_for = self._options.waiting.wait_for if app in self._members else "synced"
        return Rollout(self._handle(app), Goal(dataclasses.replace(self._options.waiting, wait_for=wait_for))).observe()

    def _list(self) -> list[Application]:
        """Find the members. Return all that must be ready, which includes their parent."""
        options = self._options
        if options.parent:
            return self._list_family(options.parent)
        namespace = self._home if options.applicationset else options.app_namespace
        found = applications.listing(
            self._argocd, selector=options.selector, projects=options.project, appNamespace=namespace
        )
        self._members = sorted((app for app in found if not app.is_temporary), key=_key)
        if options.applicationset:
            uid = self._read_set(options.applicationset)
            self._members = [
                app
                for app in self._members
                if any(ref["uid"] == uid for ref in app.metadata.get("ownerReferences") or [])
            ]
            absent = self._generated - {app.name for app in self._members}
            self._missing = [(self._home, name) for name in sorted(absent)]
        return self._members

    def _read_set(self, name: str) -> str:
        query = {"appsetNamespace": self._options.app_namespace}
        if not (found := self._argocd.find(f"/applicationsets/{segment(name)}", query)):
            raise LifecycleError("not_found", f"there is no ApplicationSet {name}")
        if found["spec"] != self._set.get("spec"):
            self._generated = self._generate(found)
        self._set = found
        return str(found["metadata"]["uid"])

    def _generate(self, found: Json) -> set[str]:
        body = {"applicationSet": {"metadata": found["metadata"], "spec": found["spec"]}}
        try:
            listed = self._argocd.request("POST", "/applicationsets/generate", body, writes=False).data.get(
                "applications"
            )
        except RequestError as error:
            self._task.warn(
                f"Argo CD does not tell what {self._title} generates, so only the Applications that exist are awaited. "
                f"Set at_least to their number. {error}"
            )
            return set()
        apps = map(Application, listed or [])
        return {app.name for app in apps if self._options.project in (None, app.project)}

    def _list_family(self, name: str) -> list[Application]:
        found = {_key(app): app for app in applications.listing(self._argocd)}
        if (self._home, name) not in found:
            if not (parent := applications.find_in_project(self._argocd, name, self._home, self._options.project)):
                raise LifecycleError("not_found", f"there is no Application {name}")
            found[self._home, name] = parent
        family = [(self._home, name)]
        for key in family:
            rendered = found[key].rendered if key in found else []
            children = [
                (each.namespace, each.name) for each in rendered if (each.group, each.kind) == (GROUP, "Application")
            ]
            family += [child for child in children if child not in family]
        self._members = [found[key] for key in family[1:] if key in found]
        self._missing = [key for key in family if key not in found]
        return [found[family[0]], *self._members]

    def _diagnose(self) -> Diagnosis:
        blockers = [
            Resource(GROUP, "Application", *key, why="it does not exist, or may not be seen") for key in self._missing
        ]
        for index, app in enumerate(self._late):
            why = "it is being deleted" if app.terminating else f"{app.sync_status or 'not compared'}, {app.health}"
            if index < MOST_EXPLAINED and not app.terminating:
                found = unhealthy(self._handle(app))
                why += "".join(
                    f"; {part}"
                    for part in [found.cause, *(f"{each}: {each.why}" for each in found.blockers[:1])]
                    if part
                )
            blockers.append(app.as_resource(why))
        errors = [each for each in dig(self._set, "status", "conditions") or [] if each["type"] == "ErrorOccurred"]
        cause = next((each.get("message", "") for each in errors if each["status"] == "True"), "")
        if not (cause or blockers):
            count, parent = len(self._members), self._options.parent
            found_some = f"{parent} has {counted(count, 'child Application')}" if parent else f"It has found {count}"
            cause = f"{found_some}, and at_least is {self._options.at_least}"
        return Diagnosis(blockers, cause, "Correct the cause and run again, or raise stall_timeout if it is only slow.")


def _key(app: Application) -> _Key:
    return app.namespace, app.name
