"""What a create asks of the ledger, and what it tells it."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
from typing import Callable

from .._argocd import clusters
from .._argocd import survey as planning
from .._argocd.handle import AppHandle
from .._argocd.owned_objects import Managed, managed
from .._base.resources import Resource
from .._decide.phases import uid_to_replace
from .._kinds.application.gate import GateResult
from .._model.outcome import Outcome
from .._model.plan import volumes_in
from .._model.record import CREATE, LeftBehind, Record
from .._model.site import Site
from . import leftovers, volumes
from .lease import Lease
from .subject import Subject

# Only for these does the gate need the rendered manifests.
_TELLING_KINDS = ("StatefulSet", "CustomResourceDefinition")


def leased(subject: Subject, record: Record, site: Site) -> contextlib.AbstractContextManager[Lease]:
    """The settings stay the earlier tenant's until the gate is passed, since a restore would need them."""
    site = dataclasses.replace(site, app_namespace=site.app_namespace or subject.argocd.settings["controllerNamespace"])
    return subject.leased(record.starting(subject.new_operation(CREATE, replaces=subject.options.uid)).but(site=site))


def rendering(subject: Subject) -> Callable[[AppHandle], list[Managed]]:
    """Make a reader of what the probe renders, which asks at most once."""
    takes_data = subject.options.adopt or subject.options.reuse_data

    @functools.cache
    def rendered(probe: AppHandle) -> list[Managed]:
        return managed(probe) if takes_data or any(each.kind in _TELLING_KINDS for each in probe.app.rendered) else []

    return rendered


def note_created(subject: Subject, lease: Lease, passed: GateResult) -> None:
    app, forgetting = passed.handle.app, subject.options.forget_leftovers
    lease.note_operation(uid=app.uid)
    lease.note(
        site=clusters.located(subject.argocd, app.site),
        claims=[] if forgetting else _claims_taken_back(subject, lease.record, passed),
        left_behind=leftovers.elsewhere(subject, lease.record, app.site, forgetting=forgetting),
        settings={},
        removed=[],
        generated_secrets="",
        retired_repository=None,
        retired_values=None,
    )


def record_after_delete(subject: Subject) -> Record:
    """Predict the record as a re-create's delete will leave it."""
    record, app = subject.record, subject.app
    if not app:
        return record
    rules = planning.rules_of(subject.options.deleting, volumes.remembered(subject))
    cascade = planning.survey(AppHandle(subject.argocd, app), rules)
    claims = Outcome(retained=cascade.retained, plan=[each.item for each in cascade.fates]).own_retained
    left = LeftBehind(app.site, app.uid, retained=claims)
    return record.but(left_behind=[*leftovers.elsewhere(subject, record, app.site), left])


def replaces(subject: Subject, *, moves: bool) -> str | None:
    app, last = subject.app, subject.operation
    return uid_to_replace(
        asked=subject.options.uid,
        interrupted=last.replaces if last.was_interrupted else None,
        live=app.uid if app else None,
        recorded=last.uid,
        moves=moves,
    )


def _claims_taken_back(subject: Subject, record: Record, passed: GateResult) -> list[Resource]:
    """The new Application may never bind them, as in another namespace, and the next tenant must not either."""
    here, tracked = leftovers.at(subject, record, passed.handle.app.site), {each.key for each in passed.inherited}
    return record.claims + [each for left in here for each in volumes_in(left.retained) if each.key not in tracked]
