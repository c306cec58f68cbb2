"""Carries out the delete of one Application, known by its uid."""

from __future__ import annotations

import contextlib
import dataclasses
import threading
import time
from collections.abc import Iterable

from ...._argocd import clusters, paired_claims, preview, temporary_apps, windows
from ...._argocd.client import ArgoCD, DestinationError, GoneError
from ...._argocd.events import Subscription
from ...._argocd.handle import AppHandle
from ...._argocd.owned_objects import UNLISTED_ADVICE, UnlistedError
from ...._argocd.progress import Progress
from ...._base.errors import LifecycleError, RequestError
from ...._base.fence import Fence
from ...._base.resources import Key, Resource
from ...._base.waiting import Diagnosis, Pending
from ...._decide import approval, proof
from ...._decide.cascades import CascadePlan
from ...._decide.checking import check
from ...._decide.stalls import FORCE_ADVICE, Stuck
from ...._engine import delete_loop
from ...._model.application import APPLICATION, Application
from ...._model.objects import POST_DELETE, PRE_DELETE, SecretKeys
from ...._model.options import DeleteOptions
from ...._model.outcome import Outcome, with_volumes
from ...._model.plan import Action, Item, Plan, resources_in
from ...._model.site import Site
from ...._model.steps import Journal
from . import announcement, first_objects, force, marks, witness
from .hook_hold import HookHold
from .planning import Planner, SweepPlanner

STREAM_SECONDS = 1.0


class ApplicationDelete:
    """A target of the delete loop. Making one plans; only `run` writes.

    `earlier` is the record's word: `deleted` was seen before, and `retained` may be out of Argo CD's sight by now.
    `with_owner` says that its parent or its set starts the cascade. `secrets` stay with kept volumes.
    """

    def __init__(
        self,
        handle: AppHandle,
        options: DeleteOptions,
        earlier: Outcome | None = None,
        *,
        with_owner: bool = False,
        secrets: Iterable[Key] = (),
        handed_over: Iterable[Key] = (),
        planner: type[Planner] = Planner,
    ) -> None:
        self._handle, self._options, self._with_owner = handle, options, with_owner
        self._argocd, self._task = handle.argocd, handle.argocd.task
        self._earlier = earlier or Outcome(handle.app.uid)
        self._progress, self._hold = Progress(handle, options.stall_timeout), HookHold(handle)
        self._events: dict[str, Subscription] = {}
        self._all_events: Subscription | None = None
        self._stuck: Stuck | None = None
        self._missed: list[Resource] = []
        self._obstacle = ""
        self._forced = False
        # The last event can vouch only for a cascade that nothing has disturbed.
        self._undisturbed = not (handle.app.syncing or {PRE_DELETE, POST_DELETE} & {*handle.app.finalizers})
        self._planner = planner(handle, options, self._earlier, with_owner, frozenset(secrets), frozenset(handed_over))
        self._plan = self._planner.plan()

    @property
    def subject(self) -> str:
        return self._handle.app.name

    @property
    def patience(self) -> float:
        return self._options.patience_after_force if self._forced else self._options.patience

    @property
    def wakeup(self) -> threading.Event:
        return self._events[self._handle.app.uid].wakeup

    @property
    def can_begin_at_once(self) -> bool:
        """False while objects must first be marked. If that fails, the delete has not begun."""
        return self._cascade.is_complete.is_yes and not self._cascade.needs_marks_to_keep

    @property
    def has_written(self) -> bool:
        return self._handle.has_written

    @property
    def handle(self) -> AppHandle:
        return self._handle

    @property
    def items(self) -> list[Item]:
        return self._plan.items

    @property
    def levels(self) -> list[CascadePlan]:
        return [*self._cascade.walk()]

    @property
    def passwords(self) -> SecretKeys:
        return self._cascade.passwords

    def intended(self) -> Outcome:
        """What the plan says of the Application's own objects, with what the record has from before."""
        cascade, earlier, missed = self._cascade, self._earlier, {each.key for each in self._missed}
        planned = cascade.outcome(self._options.propagation_policy)
        listed = {each.key for each in [*(fate.resource for fate in cascade.fates), *cascade.hidden]}
        going = planned.deleted + [each for each in earlier.deleted if each.key not in listed]
        plan = [
            dataclasses.replace(item, action=Action.KEEP) if item.resource.key in missed else item
            for item in self.items
        ]
        return earlier.but(
            deleted=[each for each in going if each.key not in missed],
            leftovers=planned.leftovers,
            retained=planned.retained + self._missed,
            unobserved=planned.unobserved,
            forced=self._forced,
            plan=plan,
        )

    def predict(self) -> Outcome:
        """Tell what `run` would return, as far as that can be known."""
        self._raise_if_unapproved()
        outcome = self.intended().but(finished=self._options.wait)
        for child in list(self._cascade.walk())[1:]:
            outcome = outcome.joined(child.outcome())
        if not self._cascade.is_complete.is_yes:
            self._task.warn(
                f"The cascade of {self.subject} waits until Argo CD lists its objects: "
                f"{self._cascade.is_complete.detail}"
            )
        if self._options.cascade and (accepted := clusters.accepted(self._argocd, self._handle.app.site)).is_no:
            return proof.unproved(outcome, accepted)
        return outcome

    def run(self, journal: Journal) -> Outcome:
        self._journal, self._handle.fence = journal, journal.fence
        with contextlib.ExitStack() as stack:
            if self._cascade.may_have_children:
                stack.enter_context(self._argocd.events.shared())
                self._all_events = stack.enter_context(self._argocd.events.about("", ""))
            for level in self._cascade.walk():
                app = level.app
                self._events[app.uid] = stack.enter_context(self._argocd.events.about(app.name, app.namespace))
            self._events[self._handle.app.uid].connected.wait(STREAM_SECONDS if self._options.wait else 0)
            try:
                return delete_loop.delete(self._task, self, self._options)
            except LifecycleError as error:
                error.details.setdefault("uid", self._earlier.uid)
                raise

    def prepare(self) -> None:
        """Mark the objects, for a cascade that someone else is about to start."""
        self.keep()
        self._mark_what_goes(must_reach=True)
        self.release_from_guard()

    def keep(self) -> None:
        self._mark_what_stays()
        # Not before the marks, since it takes a refresh, which may wake a set.
        if self._planner.has_missed_a_volume(self._cascade):
            self._plan_again()
            self._mark_what_stays()

    def release_from_guard(self) -> None:
        """A set's controller takes that back for as long as it generates the Application."""
        going = self._cascade.all_going
        children = [Application(each.manifest) for each in going if each.key[:2] == APPLICATION and each.manifest]
        marks.release_protected(self._handle, [*children, *([self._handle.app] if self._with_owner else [])])

    def wake(self) -> None:
        for level in self._cascade.walk():
            self._handle.of(level.app).wake()

    def start(self) -> Pending | None:
        if self._options.cluster_dead_for is not None and not self._handle.app.terminating:
            # A cascade would take the data if the cluster came back.
            raise self._cannot_begin("Its cluster is dead", "")
        with contextlib.suppress(GoneError):
            if self._obstacle:
                self._planner.nudge_if_blind(self._cascade)
                self._handle.require()
                self._plan_again()
            self._obstacle = self._mark()
            if self._obstacle:
                return Pending(f"the cascade cannot start yet: {self._obstacle}")
            self._begin()
        self._obstacle = ""
        return None

    def observe(self) -> Pending | None:
        with contextlib.suppress(GoneError):
            app = self._handle.require()
            self._raise_if_unapproved()
            if app.syncing:
                # A request to end a retrying sync can be lost, so it is repeated.
                self._undisturbed = False
                force.end_sync(self._handle)
            progress = self._progress.pending(self._cascade.retained)
            held = self._hold.lift_once_done()
            return (
                dataclasses.replace(held, gauges={**progress.gauges, "hooks": 0, **held.gauges}) if held else progress
            )
        return None

    def diagnose(self) -> Diagnosis:
        if self._obstacle:
            if window := windows.holding_sync(self._handle):
                return Diagnosis(cause=window, advice="Nothing was deleted. Wait until it ends, or lift it.")
            return Diagnosis(self._cascade.going, self._obstacle, (UNLISTED_ADVICE, FORCE_ADVICE))
        self._stuck = self._progress.examine_if_there()
        return self._stuck.diagnosis

    def release(self) -> bool:
        handle, stuck, options = self._handle, self._stuck, self._options
        if not stuck or not stuck.is_readable:
            return False
        try:
            freed = force.release_named(handle, stuck.diagnosis.blockers, options)
            waits_for_hook = PRE_DELETE in handle.app.finalizers or self._hold.is_on
            if not freed and waits_for_hook and PRE_DELETE in options.remove_finalizers and handle.app.cascades:
                force.skip_pre_delete_hook(handle, options)
                self._hold.lift()
                freed = True
        except GoneError:
            # A request whose reply was lost may be what has freed it.
            self._forced |= any({*each.finalizers} & {*options.remove_finalizers} for each in stuck.diagnosis.blockers)
            return True
        self._forced |= freed
        return freed

    def give_up(self, stall: LifecycleError) -> Outcome:
        handle, stuck, intended = self._handle, self._stuck, self.intended()
        hooks = {each.hook for each in stuck.found.unfinished_hooks} if stuck and self._hold.is_on else set()
        guard = force.removal_guard(handle, self._options, hooks)
        try:
            guard(handle.app)
        except LifecycleError as refusal:
            raise force.refused(stall, refusal) if refusal.reason == "stalled" else refusal from None
        self._task.report(f"{self.subject}: forcing, giving up on the cascade")
        given_up = proof.given_up(intended, stuck, stuck.seen if stuck else self._cascade.found.seen)
        given_up = proof.left_over(given_up, paired_claims.among(self._argocd, handle.app.site, given_up.deleted))
        self._journal.forcing(given_up.leftovers)
        temporary_apps.remove_without_cascade(handle, guard)
        return self._with_children(given_up)

    def verify(self) -> Outcome:
        intended = self.intended()
        if not self._options.cascade:
            return intended
        if self._hold.leaves_doubt and not self._forced:
            self._task.warn(
                f"Argo CD can skip a PreDelete hook, and this task could not verify that of {self.subject}. "
                "Check the hook's work."
            )
        return self._with_children(self._proved(self._cascade, intended))

    def unfinished(self) -> Outcome:
        if self._obstacle:
            self._task.warn(
                f"The cascade of {self.subject} has not started: {self._obstacle}. Delete again, with wait."
            )
        with contextlib.suppress(GoneError):
            self._hold.lift_once_running()
        return self.predict()

    @property
    def _cascade(self) -> CascadePlan:
        return self._plan.cascade

    def _plan_again(self) -> None:
        self._plan = self._planner.plan()
        check(Plan(self.items, consent=self._options.consent))

    def _require_list(self) -> None:
        if not self._cascade.is_complete.is_yes:
            error = UnlistedError(self.subject, self._cascade.is_complete.detail)
            error.advice = (UNLISTED_ADVICE, "If its cluster is lost, unregister that, and run again with force.")
            raise error

    def _mark_what_stays(self) -> None:
        self._require_list()
        marks.keep(self._handle, self._cascade)

    def _mark_what_goes(self, *, must_reach: bool) -> None:
        # Another tool's cascade may be about to take a claim too, but only consent lets us make sure of that.
        if self._options.delete_volumes:
            with contextlib.suppress(*() if must_reach else (DestinationError,)):
                marks.block_owners(self._handle, self._cascade)
        self._missed = marks.take(self._handle, self._cascade, must_reach=must_reach)

    def _mark(self) -> str:
        """Say what keeps the cascade from starting, if anything."""
        handle, options = self._handle, self._options
        try:
            self._require_list()
            if handle.app.syncing:
                force.end_sync(handle)
                if not self.can_begin_at_once:
                    return "a sync is running, and may add objects that must be kept"
            self.keep()
        except UnlistedError as error:
            return f"Argo CD cannot list its objects ({error.quote})"
        except DestinationError as error:
            return f"what must be kept cannot be marked ({error})"
        self._mark_what_goes(must_reach=not (options.force or handle.app.terminating))
        return ""

    def _begin(self) -> None:
        handle, options, intended = self._handle, self._options, self.intended()
        self._journal.beginning(intended.deleted + intended.leftovers, intended.own_retained)
        self.release_from_guard()
        if not handle.app.is_temporary:
            preview.remove_abandoned(self._argocd, handle.app.site, handle.fence)
        if not handle.app.terminating and (volumes := with_volumes(resources_in(self.items, Action.DELETE))):
            self._task.report(f"{self.subject}: deleting{volumes}")
        self._forced = first_objects.delete_ahead(handle, self._plan, options, self.wakeup, forced=self._forced)
        if options.cascade and not self._with_owner and (options.wait or not handle.app.terminating):
            self._hold.place()
        if options.cascade and options.propagation_policy:
            marks.propagate(handle, options.propagation_policy)
        if handle.app.terminating and options.cascade:
            return
        # A lease does not stop a job without the ledger, whose sync would bring an owner back.
        is_exposed = self._plan.owners or not self._argocd.ledger_mark
        # A set's own delete takes its Applications.
        announces = is_exposed and not (self._with_owner or handle.app.terminating)
        try:
            with announcement.made(handle) if announces else contextlib.nullcontext():
                first_objects.require_none_is_back(handle, self._plan.owners)
                handle.delete(cascade=options.cascade, propagation_policy=options.propagation_policy)
        except RequestError as error:
            # Without its project, Argo CD refuses even to begin. Without its cluster, it refuses the guard's stamp.
            if error.status != 400:
                raise
            raise self._cannot_begin(error.quote, "Bring its project or its cluster back.") from None
        announcement.require_no_successor_was_hit(handle, self._events[handle.app.uid])

    def _cannot_begin(self, cause: str, advice: str) -> LifecycleError:
        stuck = Diagnosis(self._cascade.going, cause, (advice, FORCE_ADVICE))
        return stuck.error("stalled", f"delete of {self.subject} cannot begin")

    def _raise_if_unapproved(self) -> None:
        going = {each.key for each in self._cascade.going}
        if waiting := [each for each in approval.awaited(self._handle.app, time.time()) if each.key in going]:
            raise approval.error(self._handle.app, waiting)

    def _proved(self, level: CascadePlan, intended: Outcome) -> Outcome:
        app, seen = level.app, level.found.seen
        events = self._events.get(app.uid)
        if (
            events
            and self._undisturbed
            and seen.is_yes
            and not level.needs_marks
            and not proof.has_synced_since(app, last := events.last_state(app.uid))
            and proof.shows_done(last, intended)
        ):
            return intended
        options, fence = self._options, self._journal.fence
        found = witness.prove(self._argocd, app.site, intended.but(seen=seen), options, fence)
        if not (options.delete_volumes and proof.has_ended_early(level.fates, found)):
            return found
        left = found.but(deleted=found.leftovers, leftovers=[], sweepable=True)
        return proof.after_sweep(found, sweep(self._argocd, app.site, left, options, _Unrecorded(fence)))

    def _with_children(self, outcome: Outcome) -> Outcome:
        for child in list(self._cascade.walk())[1:]:
            outcome = outcome.joined(witness.of_child(self._handle.of(child.app), child, self._proved))
        # This also waits for the events of all that went before it.
        last = self._events[self._handle.app.uid].last_state(self._handle.app.uid)
        if not self._all_events:
            return proof.unwatched(self._cascade.app, last, outcome)
        for born in proof.born_since(self._cascade, self._all_events.gone, self._argocd.tracking):
            outcome = outcome.joined(witness.of_unplanned(self._argocd, born, self._options, self._journal.fence))
        return outcome


def sweep(argocd: ArgoCD, site: Site, intended: Outcome, options: DeleteOptions, journal: Journal) -> Outcome:
    """Like `witness.prove`, but first delete the witness with cascade, if all that is left is on record."""
    with witness.witnessed(argocd, site, intended, options, journal.fence) as view:
        found = view.outcome
        if not (view.witness and found.sweepable and found.seen.is_yes and found.leftovers):
            return found
        sweeping = dataclasses.replace(options, wait=True, delete_first=None, cluster_dead_for=None)
        left = found.but(deleted=found.leftovers, leftovers=[])
        cascade = ApplicationDelete(view.witness, sweeping, left, planner=SweepPlanner)
        check(Plan(cascade.items, consent=options.consent))
        swept = cascade.run(journal)
        return swept.but(deleted=found.deleted + swept.deleted)


@dataclasses.dataclass
class _Unrecorded:
    """The record has these claims already, and must keep the rest of its delete."""

    fence: Fence

    def beginning(self, going: list[Resource], retained: list[Resource]) -> None: ...

    def forcing(self, leftovers: list[Resource]) -> None: ...
