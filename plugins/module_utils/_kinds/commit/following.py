"""Sees a commit through once it has landed: its owners look, its deletes are proved, and all else becomes healthy."""

from __future__ import annotations

import dataclasses
import functools
from concurrent.futures import ThreadPoolExecutor
from typing import Callable, cast

from ..._argocd import applications, hazards, sets
from ..._argocd.client import ArgoCD
from ..._argocd.handle import AppHandle
from ..._argocd.owned_objects import managed
from ..._argocd.troubles import unhealthy
from ..._base.fence import no_lock
from ..._base.resources import Key, Resource, named
from ..._base.task import Json
from ..._base.waiting import CONTROLLER_SECONDS, Diagnosis, Pending, Wait
from ..._decide.comparison import compared_with_spec, meaning
from ..._decide.drift import to_apply
from ..._engine import proving
from ..._engine.executor import Executor, carry_out, execute
from ..._ledger.none import NoLedger
from ..._model.application import APPLICATION, GENERATE_PATHS, Application
from ..._model.goal import Goal, Reached
from ..._model.objects import Effects, Holdings
from ..._model.operation_options import OperationOptions
from ..._model.outcome import Outcome
from ..._model.plan import Plan
from ..._model.steps import Cascade, Change
from ..._model.tracking import KEPT, as_rendered
from ..application.below import generate
from ..application.delete import witness
from ..application.delete.cascade import ApplicationDelete
from ..application.rollout import Rollout
from ..application.subject import Plain
from .due import Deploying, Due
from .visits import OWNERS

LOOKS_AT_ONCE = 8


class Follower:
    """`is_current` says whether an Application's status is about the commit, or a later one."""

    def __init__(
        self, argocd: ArgoCD, options: OperationOptions, due: Due, is_current: Callable[[Application], bool]
    ) -> None:
        self._argocd, self._task, self._options, self._due = argocd, argocd.task, options, due
        self._goal = Goal(options.waiting, is_current, consent=options.deleting.consent_to_drop, changed=True)
        # By uid. The job that has made the commit brings these along, and any other plans them anew.
        self.deletions: dict[str, ApplicationDelete] = {}
        self.before: dict[Key, tuple[Holdings, Effects]] = {}
        self.outcome = Outcome()

    def resume(self) -> None:
        """An owner may not have looked yet, so each delete is checked again."""
        for each in self._due.deleting:
            app, site = None, each.site
            if each.uid not in self._covered:
                app = applications.find(self._argocd, site.name, site.app_namespace, site.project)
            if app and app.uid == each.uid:
                options = dataclasses.replace(self._options.deleting, cascade=each.cascades)
                keys = [one.key for level in self._due.deleting for one in level.handed_over]
                deletion = ApplicationDelete(
                    AppHandle(self._argocd, app), options, each.intended, with_owner=True, handed_over=keys
                )
                execute(self._task, Plan(deletion.items, consent=self._goal.consent))
                self.deletions[each.uid] = deletion

    def start(self) -> None:
        """Owners look first, from the top down. Else a child would sync the commit with its old spec."""
        owners = [each for each in self._due.deploying if each.is_owner]
        for each in owners if self._options.waiting.wait else ():
            (self._await_parent if each.key[:2] == APPLICATION else self._await_set)(each)
        with ThreadPoolExecutor(LOOKS_AT_ONCE) as pool:
            others = [each for each in self._due.deploying if not each.is_owner]
            [*pool.map(self._nudge, owners if owners and not self._options.waiting.wait else others)]

    def end_earlier_syncs(self) -> None:
        """A sync of the commit that is rolled back may hang in a hook, or try again and again."""
        for each in [each for each in self._due.deploying if each.key[:2] == APPLICATION]:
            app = self._find(each)
            synced = app and Application({"spec": app.spec, "status": {"sync": app.last_sync.get("syncResult") or {}}})
            if app and synced and app.syncing and not self._goal.is_current(synced):
                AppHandle(self._argocd, app).end_sync()

    def await_deletes(self) -> None:
        for deleting in self._due.deleting:
            if deletion := self.deletions.get(deleting.uid):
                self._await_start(deletion)
                outcome = execute(self._task, Plan(steps=[Cascade(deletion.subject, deletion.run)]))
            elif deleting.uid in self._covered:
                continue
            elif deleting.cascades:
                outcome = witness.prove(self._argocd, deleting.site, deleting.intended, self._options.deleting, no_lock)
            else:
                outcome = deleting.intended
            itself = Resource(*APPLICATION, deleting.site.app_namespace, deleting.site.name, deleting.uid)
            self.outcome = self.outcome.joined(Outcome(deleted=[itself] if deleting.owner else []).joined(outcome))
        given = {each.key for level in self._due.deleting for each in level.handed_over}
        self.outcome = self.outcome.but(retained=[each for each in self.outcome.retained if each.key not in given])

    def await_rollouts(self) -> list[Reached]:
        return [self._await_rollout(each) for each in self._due.deploying if each.key[:2] == APPLICATION]

    @property
    def _covered(self) -> set[str]:
        return {level.app.uid for each in self.deletions.values() for level in each.levels}

    def _find(self, wanted: Deploying) -> Application | None:
        found = applications.find(self._argocd, wanted.key[3], wanted.key[2], wanted.project)
        return None if not found or found.is_temporary else found

    def _nudge(self, wanted: Deploying) -> None:
        if wanted.key[:2] == APPLICATION and (app := self._find(wanted)):
            AppHandle(self._argocd, app).refresh(hard=GENERATE_PATHS in app.annotations)
        elif wanted.key[:2] != APPLICATION and (found := self._read_set(wanted)):
            sets.refresh(self._argocd, found)

    def _read_set(self, wanted: Deploying) -> Json | None:
        return sets.find(self._argocd, wanted.key[3], wanted.key[2])

    def _wait(self, name: str, diagnose: Callable[[], Diagnosis]) -> Wait:
        return Wait(
            self._task, name, f"the commit's change of {name}", self._options.waiting.for_rollout, diagnose=diagnose
        )

    def _appeared(self, wanted: Deploying) -> AppHandle:
        waiting = Pending("waiting for its owner to create it", soon=True)
        idle = Diagnosis([Resource(*wanted.key, why="its owner has not created it")], patience=CONTROLLER_SECONDS)
        app = self._wait(wanted.key[3], lambda: idle).until(lambda: self._find(wanted) or waiting)
        return AppHandle(self._argocd, app)

    def _have_begun(self, owner: Key) -> bool:
        dropped = [self.deletions.get(each.uid) for each in self._due.deleting if each.owner == owner]
        # Each is asked, since each may need its release.
        return all([*map(_has_begun, filter(None, dropped))])

    def _await_parent(self, wanted: Deploying) -> None:
        def has_acted(app: Application) -> bool:
            is_due = any(each.key[:2] in OWNERS for each in to_apply(app))
            return (
                self._have_begun(wanted.key) and compared_with_spec(app) and self._goal.is_current(app) and not is_due
            )

        synced = dataclasses.replace(self._options.waiting, wait_for="synced")
        rollout = Rollout(self._appeared(wanted), self._goal.but(waiting=synced))
        self._nudge(wanted)
        if not has_acted(rollout.await_current()):
            rollout.reach(has_acted)

    def _await_set(self, wanted: Deploying) -> None:
        """If it cannot be asked to look, the waits for its Applications last until its poll."""
        name, waiting = wanted.key[3], Pending("waiting for its controller", soon=True)

        def diagnose() -> Diagnosis:
            cause = sets.error_of(self._read_set(wanted)) or "Check that Argo CD's ApplicationSet controller runs"
            return Diagnosis(cause=cause, advice="Correct the cause and run again.", patience=CONTROLLER_SECONDS)

        def has_looked(asked: int) -> bool | Pending:
            self._have_begun(wanted.key)
            return sets.has_looked(self._read_set(wanted) or found, asked) or waiting

        def has_polled() -> bool | Pending:
            made = {
                app.name: meaning(app.spec.get("sources") or app.spec.get("source"))
                for app in sets.members(self._argocd, name, wanted.key[2])
            }
            due = generate(self._argocd, found)[0] or {}
            is_done = all(
                made.get(each) == meaning(spec.get("sources") or spec.get("source")) for each, spec in due.items()
            )
            return is_done or sets.forbids_updates(found) or Pending("waiting for its next poll")

        wait = self._wait(name, diagnose)
        found = wait.until(lambda: self._read_set(wanted) or waiting)
        asked = sets.refresh(self._argocd, found)
        wait.until(functools.partial(has_looked, asked) if asked else has_polled)

    def _await_start(self, deletion: ApplicationDelete) -> None:
        """We send no DELETE of our own, since the owner may have its reasons."""
        handle, waiting = deletion.handle, Pending("waiting for its owner to delete it", soon=True)
        advice = "The commit has landed. See why its parent or its set does not act, and run again."
        idle = Diagnosis(
            [handle.app.as_resource("its delete has not begun")], advice=advice, patience=CONTROLLER_SECONDS
        )
        wait = handle.wait(f"delete of {deletion.subject}", self._options.deleting.stall_timeout, lambda: idle)
        wait.until(lambda: _has_begun(deletion) or waiting)

    def _await_rollout(self, wanted: Deploying) -> Reached:
        handle = self._appeared(wanted)
        subject = Plain(self._argocd, NoLedger(), {}, self._options, handle.app.name, lambda: handle.app)
        if handle.app.automation is None:
            self._await_rolling_sync(handle)
        if stuck := [
            each for each in handle.app.extra if each.key[:2] == APPLICATION and self._is_dying(each, handle.app)
        ]:
            # It is not healthy until those have gone, which is no part of this commit.
            self._task.warn(f"The health of {handle.app.name} is not awaited, since it still deletes {named(stuck)}.")
            return Rollout(handle, self._goal).reach(lambda app: self._goal.is_current(app) and not to_apply(app))
        before, effects = self.before.get(wanted.key) or (Holdings(handle.app), Effects())
        known = {each.uid for each in before.volumes}
        before = dataclasses.replace(
            before, volumes=before.volumes + [each for each in wanted.volumes if each.uid not in known]
        )
        goal = self._goal.but(
            is_sync_due=wanted.is_sync_due, is_create=not handle.app.has_deployed, heir_of=wanted.heir_of
        )
        flow = proving.deploy(subject, goal, before if before.volumes or before.found.objects else None, effects)
        reached = cast(Reached, Executor(self._task, subject.lease, subject.carriers()).run(flow))
        proving.tell_of_empty(subject, reached if wanted.key in self.before else Reached())
        if wanted.is_sync_due:
            self._unmark(subject.handle)
        return reached

    def _is_dying(self, resource: Resource, parent: Application) -> bool:
        return bool((found := hazards.child(self._argocd, parent, resource)) and found.terminating)

    def _await_rolling_sync(self, handle: AppHandle) -> None:
        def look() -> bool | Pending:
            app = handle.require()
            return (self._goal.is_current(app) and not to_apply(app)) or Pending("waiting for its set to sync it")

        with handle.watching(
            f"the rollout of {handle.app.name}", self._options.waiting.for_rollout, lambda: unhealthy(handle)
        ) as wait:
            wait.until(look)

    def _unmark(self, handle: AppHandle) -> None:
        """What was kept from its earlier owner is now as its new source has it."""
        changes = [
            Change(
                str(each.live),
                {"kept": True},
                {"kept": False},
                functools.partial(handle.patch_resource, each.live, as_rendered(each.live, each.target)),
            )
            for each in managed(handle)
            if each.live and each.target and KEPT in each.live.annotations
        ]
        carry_out(self._task, changes)


def _has_begun(deletion: ApplicationDelete) -> bool:
    app = deletion.handle.read()
    if app and not app.terminating:
        deletion.release_from_guard()
    return not app or app.terminating
