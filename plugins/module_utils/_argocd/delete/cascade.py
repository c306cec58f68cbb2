"""Deletes one incarnation of an Application: cascade, wait, force as the fallback, and proof."""

from __future__ import annotations

import contextlib
import dataclasses
from typing import Callable

from ..._base.errors import LifecycleError, RequestError
from ..._base.resources import Resource, named
from ..._base.task import Json
from ..._base.waiting import Diagnosis, Pending, Wait
from ..._lifecycle import finalizers
from ..._lifecycle.outcome import DeleteOptions, Journal, NoJournal, Outcome
from .. import temporary_apps as stand_ins
from ..api import applications
from ..api.application import CASCADE_FINALIZER, Application
from ..api.client import ArgoCD, DestinationError
from ..api.events import Subscription
from ..api.handle import AppHandle, GoneError
from ..api.tracking import Tracking
from ..owned_objects import FINISHED_HOOK, Holdings, survey, verified
from . import planning as refusals
from . import verify as aftermath
from .progress import FORCE_ADVICE, OUT_OF_SIGHT, Cascade, Stuck, approval_error, remove_named_finalizers, unapproved

STREAM_SECONDS = 1.0


class Teardown:
    """Making one reads, and refuses what must not be deleted; only `run` writes."""

    def __init__(self, argocd: ArgoCD, app: Application, options: DeleteOptions, known: Holdings | None = None) -> None:
        self._argocd, self._task, self._options = argocd, argocd.task, options
        self._target = AppHandle(argocd, app)
        self._journal: Journal = NoJournal()
        self._forced = False
        self._events: Subscription
        if options.protected and not app.terminating:
            refusals.refuse_protected(app)
        found = survey(self._target)
        self._claims = found.claims if options.delete_volumes else []
        self.holdings = (found.with_claims_going() if options.delete_volumes else found).completed_by(
            known or Holdings()
        )
        if not options.cascade:
            kept = [each.because("the delete did not cascade") for each in found.roots]
            self.holdings = Holdings(staying=kept + found.staying)
        self._first = [] if app.terminating else self._choose_first()
        if not app.terminating:
            self._refuse(app)
        # The last event can vouch only for the plain case; see `aftermath.shown_done`.
        self._plain = not (app.syncing or self._claims or self.holdings.blindness or _hook_finalizers(app))

    @property
    def retained(self) -> list[Resource]:
        return [each for each in self.holdings.staying if each.why != FINISHED_HOOK]

    @property
    def has_begun(self) -> bool:
        return self._target.has_written

    def predict(self) -> Outcome:
        """Tell what `run` would return, as far as that can be known."""
        app = self._target.app
        self._raise_if_unapproved(app)
        outcome = self._intended(finished=self._options.wait)
        if self._options.cascade and (doubt := applications.rejection(self._argocd, app.site)):
            return aftermath.unproved(outcome, doubt)
        return outcome

    def run(self, journal: Journal) -> Outcome:
        self._journal = journal
        self._target.fence = journal.fence
        with self._argocd.events.about(self._target.app.name, self._target.app.namespace) as self._events:
            with contextlib.suppress(GoneError):
                self._begin()
                if not self._options.wait:
                    return dataclasses.replace(self.predict(), finished=False)
                if abandoned := self._await_cascade():
                    return abandoned
            outcome = self._intended()
            if not self._options.cascade or (self._plain and aftermath.shown_done(self._events, outcome)):
                return outcome
        blind = bool(self.holdings.blindness)
        return aftermath.judge(self._argocd, self._target.app.site, outcome, self._options, journal, blind=blind)

    def _intended(self, *, finished: bool = True) -> Outcome:
        going = self.holdings.going
        return Outcome(self._target.app.uid, going, retained=self.retained, forced=self._forced, finished=finished)

    def _choose_first(self) -> list[Resource]:
        candidates = self.holdings.going
        if any("=" in selector for selector in self._options.delete_first):
            with contextlib.suppress(DestinationError):
                unread = [each for each in candidates if not each.manifest]
                candidates = [each for each in candidates if each.manifest] + verified(self._target, unread)
        return refusals.selected(candidates, self._options.delete_first)

    def _refuse(self, app: Application) -> None:
        if not self._options.with_owner:
            refusals.refuse_owned(self._argocd, app)
        if not self._options.delete_shared_namespace:
            refusals.refuse_shared_namespace(self._argocd, app, self.holdings)
        refusals.refuse_unconfirmed(app, self.holdings, deleting_first=bool(self._first))
        if hazard := refusals.finalizer_hazard(self.holdings, self._first):
            self._task.warn(hazard)

    def _begin(self) -> None:
        target, options = self._target, self._options
        self._events.connected.wait(STREAM_SECONDS if options.wait else 0)
        if target.app.syncing:
            self._end_sync()
        self._hand_over_claims()
        try:
            if self._first:
                self._delete_first()
        except DestinationError:
            if not options.force:
                raise
        if target.app.terminating and options.cascade:
            return
        try:
            target.delete(cascade=options.cascade, propagation_policy=options.propagation_policy)
        except RequestError as error:
            # Without its project, Argo CD refuses even to begin.
            if error.status != 400:
                raise
            if not options.force:
                stuck = Diagnosis(self.holdings.going, error.quote, f"Create its project again. {FORCE_ADVICE}")
                stall = stuck.error("stalled", f"delete of {target.app.name} cannot begin")
                stall.details["uid"] = target.app.uid
                raise stall from None
            self._journal.forcing(self.holdings.going)
            self._forced, self._plain = True, False
            stand_ins.clear_finalizers(target)

    def _hand_over_claims(self) -> None:
        """Mark them so that the cascade takes them. One that cannot be marked stays, and no witness would see it."""
        target, missed = self._target, list(self._claims)
        try:
            for claim in self._claims:
                if target.patch_resource(claim, Tracking(self._argocd).claim(claim, target.app)):
                    missed.remove(claim)
        except DestinationError:
            if not (self._options.force or target.app.terminating):
                raise
        finally:
            if missed:
                kept = [each.because("delete_volumes could not reach it") for each in missed]
                self.holdings = self.holdings.keeping(kept)
                self._journal.retaining(self.retained)

    def _end_sync(self) -> None:
        try:
            self._target.end_sync()
        except RequestError as error:
            if error.status != 403:
                raise
            self._task.warn(
                f"A sync of {self._target.app.name} holds up its delete; ending it needs the right to sync."
            )

    def _delete_first(self) -> None:
        """Remove objects while the controller that clears their finalizers still runs."""
        target = self._target
        if target.app.automation is not None:
            target.replace(_without_auto_sync)
        remaining = self._first

        def look() -> bool | Pending:
            nonlocal remaining
            if target.require().syncing:
                self._end_sync()
                return Pending("deleting, waiting for a running sync to end")
            remaining = verified(target, remaining)
            for each in remaining:
                if not each.terminating:
                    target.delete_resource(each)
            return not remaining or Pending(f"deleting first: {named(remaining)}", {"objects": -len(remaining)})

        def diagnose() -> Diagnosis:
            blockers = [each.because(finalizers.why_held(each)) for each in remaining]
            return Diagnosis(blockers, advice=f"Auto-sync stays paused. {finalizers.advice_for(blockers)}")

        while self._stalls(look, diagnose) and self._remove_named_finalizers(remaining):
            pass

    def _await_cascade(self) -> Outcome | None:
        """Return None once the Application has gone by itself, else the outcome of abandoning it."""
        cascade = Cascade(self._target, self._options.stall_timeout)

        def look() -> bool | Pending:
            if not (app := self._target.read()):
                return True
            self._raise_if_unapproved(app)
            if app.syncing:
                # A request to end a retrying sync can be lost, so it is repeated.
                self._plain = False
                self._end_sync()
            return cascade.progress(self.holdings.staying)

        stuck: list[Stuck] = []

        def diagnose() -> Diagnosis:
            stuck.append(cascade.examine())
            return stuck[-1].diagnosis

        while stall := self._stalls(look, diagnose):
            if not self._loosen(stuck[-1]):
                return self._abandon(stuck[-1], stall)
        return None

    def _stalls(self, look: Callable[[], bool | Pending], diagnose: Callable[[], Diagnosis]) -> LifecycleError | None:
        """Wait. A stall is returned if force may deal with it, and raised if not."""
        name = self._target.app.name
        patience = self._options.patience(after_force=self._forced)
        wait = Wait(self._task, name, f"delete of {name}", patience, self._events.wakeup, diagnose)
        try:
            wait.until(look)
        except LifecycleError as error:
            error.details["uid"] = self._target.app.uid
            if error.reason != "stalled" or not self._options.force:
                raise
            return error
        return None

    def _raise_if_unapproved(self, app: Application) -> None:
        going = {each.key for each in self.holdings.going}
        if waiting := [each for each in unapproved(app) if each.key in going]:
            raise approval_error(app, waiting)

    def _loosen(self, stuck: Stuck) -> bool:
        """Remove the finalizers that were named, so that the cascade can go on. Return whether any was."""
        if stuck.cluster_is_down:
            return False
        if self._remove_named_finalizers(stuck.diagnosis.blockers):
            return True
        present = self._target.app.finalizers
        hooks = set(stuck.holdings.running_hooks.values()) & set(self._options.remove_finalizers) & set(present)
        if not hooks or not any(name.startswith(CASCADE_FINALIZER) for name in present):
            return False
        self._target.replace(lambda app: _without_finalizers(app, tuple(hooks)))
        self._forced = True
        return True

    def _remove_named_finalizers(self, blockers: list[Resource]) -> bool:
        removed = remove_named_finalizers(self._target, blockers, self._options.remove_finalizers)
        self._forced |= removed
        return removed

    def _abandon(self, stuck: Stuck, stall: LifecycleError) -> Outcome:
        app = self._target.app
        protected = finalizers.foreign(app.as_resource(""))
        if not stuck.cluster_is_down and not (stuck.holdings.blindness and applications.outage(self._argocd, app.site)):
            running = stuck.holdings.running_hooks.values()
            protected += [name for name in _hook_finalizers(app) if name in running or stuck.holdings.blindness]
        if unnamed := [name for name in protected if name not in self._options.remove_finalizers]:
            stall.advice = f"Force removes {', '.join(unnamed)} only if remove_finalizers names it. {stall.advice}"
            raise stall
        if skipped := [name for name in _hook_finalizers(app) if name not in protected]:
            self._task.warn(f"The forced delete of {app.name} skipped the hooks behind {', '.join(skipped)}.")
        self._task.report(f"{app.name}: forcing, giving up on the cascade")
        # Once Argo CD's cache of a dead cluster has run out, it lists nothing at all.
        unseen = [each.because(OUT_OF_SIGHT) for each in self.holdings.going] if stuck.doubt else []
        leftovers = stuck.remaining or unseen
        self._journal.forcing(leftovers)
        stand_ins.remove(self._target)
        left = {each.key for each in leftovers}
        deleted = [each for each in self.holdings.going if each.key not in left]
        return dataclasses.replace(
            self._intended(), deleted=deleted, leftovers=leftovers, doubt=stuck.doubt, forced=True, sweepable=True
        )


def _hook_finalizers(app: Application) -> list[str]:
    return [name for name in app.finalizers if name.endswith("-delete-finalizer.argocd.argoproj.io")]


def _without_auto_sync(app: Application) -> Json:
    manifest = app.manifest()
    manifest["spec"].get("syncPolicy", {}).pop("automated", None)
    return manifest


def _without_finalizers(app: Application, prefixes: tuple[str, ...]) -> Json:
    manifest = app.manifest()
    manifest["metadata"]["finalizers"] = [name for name in app.finalizers if not name.startswith(prefixes)]
    return manifest
