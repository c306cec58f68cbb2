"""Judges a delete whose Application is gone, and sweeps what our own force has left.

An Application also vanishes with all its objects alive: when its cluster is unregistered, when its project forbids
the destination, or when another tool drops its finalizer.
"""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Iterator

from ..._base.errors import LifecycleError, RequestError
from ..._base.resources import Resource, named
from ..._base.waiting import Diagnosis, Pending, Wait
from ..._lifecycle.outcome import DeleteOptions, Journal, Outcome
from .. import temporary_apps as stand_ins
from ..api.application import WITNESS, Application, Site, is_missing
from ..api.client import ArgoCD
from ..api.events import Subscription
from ..api.handle import AppHandle, GoneError
from ..owned_objects import FINISHED_HOOK
from .progress import OUT_OF_SIGHT, Cascade, Stuck, remove_named_finalizers

LAST_EVENT_SECONDS = 0.5


def shown_done(events: Subscription, intended: Outcome) -> bool:
    """Whether the Application's last event shows each object as missing. That proof costs no request."""
    if intended.uid not in events.deleted and events.connected.is_set():
        events.wakeup.clear()
        while intended.uid not in events.deleted and events.wakeup.wait(LAST_EVENT_SECONDS):
            events.wakeup.clear()
    last = Application(events.deleted.get(intended.uid or "", {}))
    if last.sync_status in ("", "Unknown") or last.condition("InvalidSpecError", "ComparisonError"):
        return False
    present = {Resource.from_entry(entry).key for entry in last.resources if not is_missing(entry)}
    return bool(last.resources or not intended.deleted) and present <= {each.key for each in intended.retained}


def unproved(intended: Outcome, doubt: str) -> Outcome:
    leftovers = [each.because("Argo CD no longer manages this destination") for each in intended.deleted]
    return dataclasses.replace(
        intended, deleted=[], leftovers=leftovers, doubt=doubt if leftovers else "", sweepable=True
    )


def judge(
    argocd: ArgoCD, site: Site, intended: Outcome, options: DeleteOptions, journal: Journal, *, blind: bool = False
) -> Outcome:
    """Look through a witness. `intended.deleted` should be gone; with `blind`, that list may be incomplete."""
    return _Aftermath(argocd, site, intended, options, journal).settle(blind=blind, sweep=False)


def sweep(
    argocd: ArgoCD, site: Site, intended: Outcome, options: DeleteOptions, journal: Journal, *, blind: bool = False
) -> Outcome:
    """Like `judge`, but resume the cascade if all that it would take is, by uid, in `intended.deleted`."""
    return _Aftermath(argocd, site, intended, options, journal).settle(blind=blind, sweep=True)


@dataclasses.dataclass
class _Aftermath:
    argocd: ArgoCD
    site: Site
    intended: Outcome
    options: DeleteOptions
    journal: Journal

    def settle(self, *, blind: bool, sweep: bool) -> Outcome:
        try:
            witness = stand_ins.summon_witness(self.argocd, self.site, self.intended.uid or "", self.journal.fence)
            # If this fails, the witness stays. Without a ledger, nothing else tells the next run that work is left.
            seen = self._look(witness)
            with _dismissed_afterwards(witness):
                if sweep and self._may_sweep(witness, seen):
                    return self._sweep(witness)
                return self._outcome(witness, seen, blind)
        except RequestError as error:
            if error.status not in (400, 403) or error.method != "POST":
                raise
            outcome = unproved(self.intended, error.quote)
            if error.status == 403:
                leftovers = [
                    each.because("checking it needs the right to create Applications") for each in outcome.leftovers
                ]
                outcome = dataclasses.replace(outcome, leftovers=leftovers, sweepable=self.intended.sweepable)
            return dataclasses.replace(outcome, doubt=error.quote) if blind else outcome

    def _wait(self, events: Subscription, stall_timeout: float, cascade: Cascade) -> Wait:
        name = self.site.name
        return Wait(self.argocd.task, name, f"delete of {name}", stall_timeout, events.wakeup, cascade.diagnose)

    def _look(self, witness: AppHandle) -> Stuck:
        cascade = Cascade(witness)
        named_hooks = self.options.remove_finalizers if self.options.force else []

        def reconciled() -> bool | Pending:
            return bool(witness.require().sync_status) or Pending("checking what is left")

        def without_running_hook() -> Stuck | Pending:
            seen = cascade.examine()
            # A PostDelete hook can outlive its Application.
            running = [
                each
                for each in seen.remaining
                if seen.holdings.running_hooks.get(each.key, "-") not in ("-", *named_hooks)
            ]
            if running and not seen.cluster_is_down and not self.intended.sweepable:
                return Pending(f"deleting, waiting for the hook {named(running)}")
            return seen

        with self.argocd.events.about(self.site.name, self.site.app_namespace) as events:
            wait = self._wait(events, self.options.patience(after_force=False), cascade)
            cause = "Argo CD's application controller has not looked at the cluster; check that it runs"
            idle = Diagnosis(cause=cause, patience=stand_ins.CONTROLLER_SECONDS)
            dataclasses.replace(wait, diagnose=lambda: idle).until(reconciled)
            return wait.until(without_running_hook)

    def _outcome(self, witness: AppHandle, seen: Stuck, blind: bool) -> Outcome:
        if seen.holdings.blindness and not seen.holdings.going:
            lost = [each.because(OUT_OF_SIGHT) for each in self.intended.deleted]
            doubt = seen.holdings.blindness if lost or blind else ""
            return dataclasses.replace(self.intended, deleted=[], leftovers=lost, doubt=doubt)
        kept = {each.uid for each in self.intended.retained}
        leftovers = [each for each in seen.remaining if each.uid not in kept]
        retained = {each.key: each for each in seen.holdings.staying if each.why != FINISHED_HOOK}
        if WITNESS not in witness.app.annotations:
            # A successor has the name, and has objects of its own.
            ours = {each.uid for each in self.intended.deleted}
            leftovers, retained = [each for each in leftovers if each.uid in ours], {}
        retained.update({each.key: each for each in self.intended.retained})
        left = {each.key for each in leftovers} | retained.keys()
        deleted = [each for each in self.intended.deleted if each.key not in left]
        # What is listed here goes on record. One stranger among it must not become ours to sweep the next time.
        sweepable = self.intended.sweepable and self._all_on_record(seen)
        return dataclasses.replace(
            self.intended, deleted=deleted, leftovers=leftovers, retained=[*retained.values()], sweepable=sweepable
        )

    def _may_sweep(self, witness: AppHandle, seen: Stuck) -> bool:
        in_sight = not (seen.cluster_is_down or seen.holdings.blindness)
        return WITNESS in witness.app.annotations and in_sight and bool(seen.remaining) and self._all_on_record(seen)

    def _all_on_record(self, seen: Stuck) -> bool:
        recorded = {each.uid for each in self.intended.deleted if each.uid}
        return all(each.uid in recorded for each in seen.remaining if each.key not in seen.holdings.dependents)

    def _sweep(self, sweeper: AppHandle) -> Outcome:
        """A cascading delete of the witness resumes the cascade, with its waves and its exceptions."""
        cascade = Cascade(sweeper, self.options.stall_timeout)
        with (
            self.argocd.events.about(self.site.name, self.site.app_namespace) as events,
            contextlib.suppress(GoneError),
        ):
            sweeper.delete(cascade=True)
            while True:
                try:
                    wait = self._wait(events, self.options.patience(after_force=self.intended.forced), cascade)
                    wait.until(lambda: not sweeper.read() or cascade.progress(self.intended.retained))
                    break
                except LifecycleError as error:
                    if error.reason != "stalled" or not self.options.force:
                        raise
                stuck = cascade.examine()
                self.intended = dataclasses.replace(self.intended, forced=True)
                if not self._loosen(sweeper, stuck):
                    return self._outcome(sweeper, stuck, blind=False)
        return self.settle(blind=False, sweep=False)

    def _loosen(self, sweeper: AppHandle, stuck: Stuck) -> bool:
        names = self.options.remove_finalizers
        return not stuck.cluster_is_down and remove_named_finalizers(sweeper, stuck.diagnosis.blockers, names)


@contextlib.contextmanager
def _dismissed_afterwards(witness: AppHandle) -> Iterator[None]:
    try:
        yield
    finally:
        if WITNESS in witness.app.annotations:
            stand_ins.remove(witness)
