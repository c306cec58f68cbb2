"""Resumes a cascade that our own force gave up: it deletes a witness with cascade, through the same plan and checks."""

from __future__ import annotations

import dataclasses

from ...._argocd import survey
from ...._argocd.client import ArgoCD
from ...._argocd.owned_objects import inventory
from ...._base.fence import Fence
from ...._decide import fates, proof
from ...._decide.cascades import CascadePlan
from ...._decide.checking import check
from ...._decide.fates import Rules
from ...._model.claims import is_numbered
from ...._model.objects import Inventory
from ...._model.operators import is_custom
from ...._model.options import DeleteOptions
from ...._model.outcome import Outcome
from ...._model.plan import Item, Plan, is_secret, volumes_in
from ...._model.site import Site
from ...._model.steps import Journal
from ...._model.tracking import KEPT
from . import marks, witness
from .cascade import ApplicationDelete
from .planning import Planner


def sweep(argocd: ArgoCD, site: Site, intended: Outcome, options: DeleteOptions, journal: Journal) -> Outcome:
    """Like `witness.prove`, but first remove what is left, if all of it is on record."""
    with witness.witnessed(argocd, site, intended, options, journal.fence) as view:
        found = view.outcome
        if not (view.witness and found.sweepable and found.seen.is_yes and found.leftovers):
            return found
        sweeping = dataclasses.replace(options, wait=True, delete_first=None, cluster_dead_for=None)
        left = found.but(deleted=found.leftovers, leftovers=[])
        cascade = ApplicationDelete(view.witness, sweeping, left, planner=_SweepPlanner)
        check(Plan(cascade.items, consent=options.consent))
        swept = cascade.run(journal)
        return swept.but(deleted=found.deleted + swept.deleted)


class _SweepPlanner(Planner):
    def _survey(self) -> CascadePlan:
        kept = self.earlier.retained
        rules = Rules(too_late_to_keep=True, retained=frozenset(each.key for each in kept), remembered=tuple(kept))
        found = survey.survey(self.handle, rules, {})
        volumes, options = volumes_in(found.going), self.options
        keeps = bool(volumes and options.keep_volumes) or any(each.key in rules.retained for each in volumes)
        if keeps or (fates.keeps_a_volume(found.fates) and any(map(is_secret, found.going))):
            # Force may have come before the delete could list its data, or mark it.
            asked = fates.rules_of(dataclasses.replace(options, keep_volumes=keeps), kept)
            rules = dataclasses.replace(asked, retained=rules.retained, may_orphan=True)
            found = survey.survey(self.handle, rules, self.passwords)
        return dataclasses.replace(found, is_safe=found.found.seen)

    def _items(self, cascade: CascadePlan, *, deleting_first: bool) -> list[Item]:
        """A tracking mark is not enough here: what another tool has left alive may have been left on purpose."""
        roots = {each.key for each in fates.roots(cascade.fates)}
        return [
            dataclasses.replace(item, owner=proof.on_record(item.resource, self.earlier))
            if item.resource.key in roots
            else item
            for item in super()._items(cascade, deleting_first=deleting_first)
        ]


def unmark(argocd: ArgoCD, site: Site, left: Outcome, options: DeleteOptions, fence: Fence) -> Outcome:
    """Free `left.deleted` for a sweep. Give what is free now as `deleted`, and what is hidden as `unobserved`."""
    with witness.witnessed(argocd, site, Outcome(left.uid), options, fence) as view:
        found = inventory(view.witness) if view.witness else Inventory(seen=view.outcome.seen)
        if not (view.witness and found.seen.is_yes):
            return Outcome(retained=left.deleted, unobserved=volumes_in(left.deleted))
        uids, shown = {each.uid for each in left.deleted}, [each.resource for each in found.objects]
        unseen = [each for each in found.out_of_sight(left.deleted) if is_numbered(each)]
        # A custom resource without our mark has not stayed for its password.
        others = frozenset(
            each.key for each in shown if each.uid not in uids or (is_custom(each) and KEPT not in each.annotations)
        )
        secrets = frozenset(each.key for each in shown if is_secret(each))
        rules = Rules(
            delete_volumes=True, takes_namespace=True, secrets=secrets, retained=others, remembered=tuple(unseen)
        )
        decided = [each for each in fates.decide(found, rules) if each.resource.uid in uids]
        missed = marks.take(view.witness, CascadePlan(view.witness.app, found, decided), must_reach=True)
        freed = [each for each in fates.going(decided) if each.key not in {one.key for one in missed}]
        return Outcome(deleted=freed, retained=fates.retained(decided), unobserved=unseen + missed)
