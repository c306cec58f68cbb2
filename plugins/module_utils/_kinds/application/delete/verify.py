"""Proves a delete whose Application is gone.

An Application also vanishes with all its objects alive: when its cluster is unregistered, when its project forbids
the destination, or when another tool drops its finalizer. So a witness looks: an empty Application of the same name.
"""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Iterator
from typing import Callable

from ...._argocd import paired_claims, projects, temporary_apps
from ...._argocd.client import CONTROLLER_SECONDS, ArgoCD
from ...._argocd.events import Subscription
from ...._argocd.handle import AppHandle, GoneError
from ...._argocd.progress import OUT_OF_SIGHT, Progress, Stuck
from ...._argocd.survey import Cascade
from ...._base.clock import parse_time
from ...._base.errors import RequestError
from ...._base.fence import Fence
from ...._base.resources import Resource, named
from ...._base.waiting import Diagnosis, Pending, Wait
from ...._decide import fates
from ...._model.application import WITNESS, Application, is_missing
from ...._model.evidence import YES, Cause, Evidence, known, no, unknown, yes
from ...._model.options import DeleteOptions
from ...._model.outcome import Outcome
from ...._model.site import Site

LAST_EVENT_SECONDS = 0.5


def shown_done(events: Subscription, uid: str, intended: Outcome) -> bool:
    """Whether the Application's last event shows each object as missing. That proof costs no request."""
    if uid not in events.deleted and events.connected.is_set():
        events.wakeup.clear()
        while uid not in events.deleted and events.wakeup.wait(LAST_EVENT_SECONDS):
            events.wakeup.clear()
    last = Application(events.deleted.get(uid, {}))
    if last.sync_status in ("", "Unknown") or last.condition("InvalidSpecError", "ComparisonError"):
        return False
    unproved = [entry for entry in last.resources if not is_missing(entry) or entry.get("status") == "Unknown"]
    present = {Resource.from_entry(entry).key for entry in unproved}
    # One that the source does not render leaves this list when it is hidden, as it does when it is gone.
    listed = {Resource.from_entry(entry).key for entry in last.resources}
    present |= {each.key for each in intended.deleted if paired_claims.is_numbered(each)} - listed
    return bool(last.resources or not intended.deleted) and present <= {each.key for each in intended.retained}


def unproved(intended: Outcome, refusal: Evidence) -> Outcome:
    """For a destination at which no witness can stand."""
    forbidden = refusal.cause is Cause.FORBIDDEN
    why = (
        "checking it needs the right to create Applications"
        if forbidden
        else "Argo CD no longer manages this destination"
    )
    doubt = unknown(refusal.cause or Cause.PROJECT_REFUSES, refusal.detail)
    seen = doubt if intended.deleted or not intended.seen.is_yes else YES
    outcome = intended.proved(lambda _: dataclasses.replace(doubt, detail=why))
    return outcome.but(seen=seen, sweepable=intended.sweepable or not forbidden)


def of_child(child: Cascade, prove_gone: Callable[[Cascade, Outcome], Outcome]) -> Outcome:
    intended = child.outcome()
    hidden = intended.but(
        deleted=[], unobserved=[each.because("this account may not look there") for each in intended.deleted]
    )
    try:
        with contextlib.suppress(GoneError):
            child.handle.require()
            stuck = Progress(child.handle).examine()
            left = {each.key: each.why for each in stuck.remaining}
            return intended.proved(lambda each: no(left[each.key]) if each.key in left else stuck.seen)
        outcome = prove_gone(child, intended)
    except RequestError as error:
        if error.status != 403:
            raise
        return hidden
    return hidden if outcome.seen.cause is Cause.FORBIDDEN else outcome


def prove(argocd: ArgoCD, site: Site, intended: Outcome, options: DeleteOptions, fence: Fence) -> Outcome:
    """`intended.deleted` should be gone. Unless `intended.seen` is yes, that list may be incomplete."""
    with witnessed(argocd, site, intended, options, fence) as view:
        return view.outcome


@dataclasses.dataclass(frozen=True)
class View:
    outcome: Outcome
    # None if none could stand there, or a successor has the name.
    witness: AppHandle | None = None


@contextlib.contextmanager
def witnessed(argocd: ArgoCD, site: Site, intended: Outcome, options: DeleteOptions, fence: Fence) -> Iterator[View]:
    try:
        handle = temporary_apps.create_witness(argocd, site, intended.uid or "", fence)
    except RequestError as error:
        if error.status not in (400, 403) or error.method != "POST":
            raise
        yield View(
            unproved(intended, no(error.quote, Cause.FORBIDDEN if error.status == 403 else Cause.PROJECT_REFUSES))
        )
        return
    # If this fails, the witness stays. Without a ledger, nothing else tells the next run that work is left.
    hidden = paired_claims.among(argocd, site, intended.deleted)
    stuck = _look(handle, options, awaits_hooks=not intended.sweepable)
    # A neighbour's StatefulSet may come or go while the witness looks.
    hidden += paired_claims.among(argocd, site, intended.deleted)
    witness = handle if WITNESS in handle.app.annotations else None
    try:
        yield View(paired_claims.left_over(_judged(handle, intended, stuck), hidden), witness)
    finally:
        if witness:
            temporary_apps.remove(witness)


def on_record(resource: Resource, intended: Outcome) -> Evidence:
    """Whether an object that has the Application's tracking mark is one that its delete set out to remove."""
    if any(each.uid == resource.uid for each in intended.deleted if each.uid):
        return yes("its uid is on record")
    # While Argo CD's cache is lost, a force can record only names.
    if any(each.key == resource.key and not each.uid for each in intended.deleted) and resource.manifest:
        made = parse_time(resource.metadata["creationTimestamp"])
        return known(
            not intended.forced_at or made <= parse_time(intended.forced_at), "its name is on record; its age decides"
        )
    return no("the delete did not list it")


def _look(witness: AppHandle, options: DeleteOptions, *, awaits_hooks: bool) -> Stuck:
    progress, app = Progress(witness), witness.app

    def reconciled() -> bool | Pending:
        return bool(witness.require().sync_status) or Pending("checking what is left")

    def without_running_hook() -> Stuck | Pending:
        stuck = progress.examine()
        # A hook can outlive its Application.
        hooks = {
            each.resource.key
            for each in stuck.found.objects
            if each.is_running and each.hook not in options.consent.finalizers
        }
        running = [each for each in stuck.remaining if each.key in hooks]
        return (
            Pending(f"deleting, waiting for the hook {named(running)}")
            if running and stuck.is_readable and awaits_hooks
            else stuck
        )

    with witness.argocd.events.about(app.name, app.namespace) as events:
        wait = Wait(
            witness.argocd.task, app.name, f"delete of {app.name}", options.patience, events.wakeup, progress.diagnose
        )
        cause = "Argo CD's application controller has not looked at the cluster; check that it runs"
        idle = Diagnosis(cause=cause, patience=CONTROLLER_SECONDS)
        dataclasses.replace(wait, diagnose=lambda: idle).until(reconciled)
        return wait.until(without_running_hook)


def _judged(witness: AppHandle, intended: Outcome, stuck: Stuck) -> Outcome:
    # A list that is only a guess must not replace the one by which we sweep.
    if not stuck.seen.is_yes and (intended.sweepable or not stuck.remaining):
        lost = intended.proved(lambda _: dataclasses.replace(stuck.seen, detail=OUT_OF_SIGHT))
        return lost.but(seen=stuck.seen if lost.leftovers or not intended.seen.is_yes else YES)
    kept = {(each.key, each.uid) for each in intended.retained}
    there = [each for each in stuck.remaining if not {(each.key, each.uid), (each.key, "")} & kept]
    # A keep policy does not save what is being deleted already.
    doomed = {each.key for each in intended.deleted} - {each.key for each in there}
    there += [each for each in fates.retained(stuck.fates) if each.terminating and each.key in doomed]
    retained = {each.key: each for each in fates.retained(stuck.fates) if not (each.terminating and each.key in doomed)}
    if WITNESS not in witness.app.annotations:
        # A successor has the name, and has objects of its own.
        ours = {each.uid for each in intended.deleted}
        there, retained = [each for each in there if each.uid in ours], {}
    retained.update({each.key: each for each in intended.retained})
    listed = {each.key for each in there} | retained.keys()
    unlisted = [each for each in intended.deleted if each.key not in listed]
    rules = projects.rules(witness.argocd, witness.app.project) if unlisted else None
    itself = witness.app.as_resource().key

    def is_gone(resource: Resource) -> Evidence:
        permitted = projects.permits(rules, resource)
        return unknown(Cause.PROJECT_REFUSES, permitted.detail) if permitted.is_no and resource.key != itself else YES

    roots = {each.key for each in fates.roots(stuck.fates)}
    return intended.but(
        deleted=unlisted,
        leftovers=there + [each for each in intended.leftovers if each.key not in listed],
        retained=[*retained.values()],
        seen=stuck.seen if there else YES,
        # What is listed here goes on record. One stranger among it must not become ours to sweep the next time.
        sweepable=intended.sweepable and all(on_record(each, intended).is_yes for each in there if each.key in roots),
    ).proved(is_gone)
