"""Has a witness look at what a delete has left: an empty Application of the same name."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Iterator
from typing import Callable

from ...._argocd import applications, paired_claims, projects, temporary_apps
from ...._argocd.client import ArgoCD, GoneError
from ...._argocd.handle import AppHandle
from ...._argocd.progress import Progress
from ...._base.errors import RequestError
from ...._base.fence import Fence
from ...._base.resources import named
from ...._base.waiting import CONTROLLER_SECONDS, Diagnosis, Pending
from ...._decide import proof
from ...._decide.cascades import CascadePlan
from ...._decide.stalls import Stuck
from ...._model.application import WITNESS, Application
from ...._model.evidence import Cause, no, unknown
from ...._model.options import DeleteOptions
from ...._model.outcome import Outcome
from ...._model.site import Site

MOST_LOOKS = 3


def of_child(handle: AppHandle, child: CascadePlan, prove_gone: Callable[[CascadePlan, Outcome], Outcome]) -> Outcome:
    intended = child.outcome()
    hidden = intended.but(
        deleted=[], unobserved=[each.because("this account may not look there") for each in intended.deleted]
    )
    try:
        with contextlib.suppress(GoneError):
            handle.require()
            stuck = Progress(handle).examine()
            left = {each.key: each.why for each in stuck.remaining}
            return intended.proved(lambda each: no(left[each.key]) if each.key in left else stuck.seen)
        outcome = prove_gone(child, intended)
    except RequestError as error:
        if error.status != 403:
            raise
        return hidden
    return hidden if outcome.seen.cause is Cause.FORBIDDEN else outcome


def of_unplanned(argocd: ArgoCD, app: Application, options: DeleteOptions, fence: Fence) -> Outcome:
    """Nothing has listed its objects, so only a witness that can see proves them gone."""
    unlisted = unknown(Cause.NO_CACHE, f"a sync has made {app.name} during the delete")
    return prove(argocd, app.site, Outcome(app.uid, seen=unlisted), options, fence)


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
    with contextlib.ExitStack() as stack:
        yield _in_turn(argocd, site, fence, lambda: stack.enter_context(_view(argocd, site, intended, options, fence)))


def _in_turn(argocd: ArgoCD, site: Site, fence: Fence, look: Callable[[], View]) -> View:
    """Without a ledger, another delete takes our witness for a killed job's. If we did likewise, neither would end."""
    for _ in range(MOST_LOOKS - 1):
        with contextlib.suppress(GoneError):
            return look()
        other = applications.find(argocd, site.name, site.app_namespace, site.project)
        if other and WITNESS in other.annotations:
            temporary_apps.outwait(AppHandle(argocd, other, fence))
    return look()


@contextlib.contextmanager
def _view(argocd: ArgoCD, site: Site, intended: Outcome, options: DeleteOptions, fence: Fence) -> Iterator[View]:
    try:
        handle = temporary_apps.create_witness(argocd, site, intended.uid or "", fence)
    except RequestError as error:
        if error.status not in (400, 403) or error.method != "POST":
            raise
        yield View(
            proof.unproved(intended, no(error.quote, Cause.FORBIDDEN if error.status == 403 else Cause.PROJECT_REFUSES))
        )
        return
    # If this fails, the witness stays. Without a ledger, nothing else tells the next run that work is left.
    hidden = paired_claims.among(argocd, site, intended.deleted)
    stuck = _look(handle, options, awaits_hooks=not intended.sweepable)
    # A neighbour's StatefulSet may come or go while the witness looks.
    hidden += paired_claims.among(argocd, site, intended.deleted)
    witness = handle if WITNESS in handle.app.annotations else None
    try:
        project = projects.rules(argocd, handle.app.site) if intended.deleted else None
        yield View(proof.left_over(proof.judged(handle.app, intended, stuck, project), hidden), witness)
    finally:
        if witness:
            temporary_apps.remove(witness)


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

    with witness.watching(f"delete of {app.name}", options.patience, progress.diagnose) as wait:
        cause = "Argo CD's application controller has not looked at the cluster; check that it runs"
        idle = Diagnosis(cause=cause, patience=CONTROLLER_SECONDS)
        dataclasses.replace(wait, diagnose=lambda: idle).until(reconciled)
        return wait.until(without_running_hook)
