"""Resumes a cascade that our own force gave up: it deletes a witness with cascade, through the same plan and checks."""

from __future__ import annotations

import dataclasses

from ...._argocd import hazards
from ...._argocd import survey as planning
from ...._argocd.client import ArgoCD
from ...._base.resources import Resource
from ...._decide.checks import check
from ...._decide.fates import Rules
from ...._engine.journal import Journal
from ...._model.evidence import YES
from ...._model.options import DeleteOptions
from ...._model.outcome import Outcome
from ...._model.plan import Action, Item, Plan
from ...._model.site import Site
from . import verify
from .cascade import ApplicationDelete


def sweep(argocd: ArgoCD, site: Site, intended: Outcome, options: DeleteOptions, journal: Journal) -> Outcome:
    """Like `verify.prove`, but first remove what is left, if all of it is on record."""
    with verify.witnessed(argocd, site, intended, options, journal.fence) as view:
        found = view.outcome
        if not (view.witness and found.sweepable and found.seen.is_yes and found.leftovers):
            return found
        sweeping = dataclasses.replace(options, wait=True, delete_first=None, cluster_dead_for=None)
        swept = _Sweep(view.witness, sweeping, found.but(deleted=found.leftovers, leftovers=[])).run(journal)
        return swept.but(deleted=found.deleted + swept.deleted)


def predict(argocd: ArgoCD, site: Site, leftovers: list[Resource], options: DeleteOptions) -> None:
    """Check mode cannot look, so it raises what a sweep would if all on record were still there."""
    own = {(site.app_namespace, site.name)}
    items = [
        Item(each, Action.DELETE, YES).at_risk(hazards.shared_namespace(argocd, site, each, own)) for each in leftovers
    ]
    check(Plan(items), options.consent)


class _Sweep(ApplicationDelete):
    def _survey(self) -> planning.Cascade:
        kept = self._earlier.retained
        rules = Rules(too_late_to_keep=True, retained=frozenset(each.key for each in kept), remembered=tuple(kept))
        return planning.survey(self._handle, rules)

    def _planned(self) -> Plan:
        """A tracking mark is not enough here: what another tool has left alive may have been left on purpose."""
        plan = super()._planned()
        roots = {fate.resource.key for fate in self._cascade.fates if fate.goes and not fate.owned.parents}
        items = [
            dataclasses.replace(item, owner=verify.on_record(item.resource, self._earlier))
            if item.resource.key in roots
            else item
            for item in plan.items
        ]
        return Plan(items, self._cascade.found.seen)
