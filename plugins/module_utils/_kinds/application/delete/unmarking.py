"""Takes the keep marks off what an earlier delete has retained, so that a sweep can remove it."""

from __future__ import annotations

from ...._argocd.client import ArgoCD
from ...._argocd.owned_objects import inventory
from ...._base.fence import Fence
from ...._decide import fates
from ...._decide.cascades import CascadePlan
from ...._decide.fates import Rules
from ...._model.claims import is_numbered
from ...._model.objects import Inventory
from ...._model.operators import is_custom
from ...._model.options import DeleteOptions
from ...._model.outcome import Outcome
from ...._model.plan import is_secret, volumes_in
from ...._model.site import Site
from ...._model.tracking import KEPT
from . import marks, witness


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
        decided = [each for each in fates.decide(fates.as_ruled(found, rules), rules) if each.resource.uid in uids]
        missed = marks.take(view.witness, CascadePlan(view.witness.app, found, decided), must_reach=True)
        freed = [each for each in fates.going(decided) if each.key not in {one.key for one in missed}]
        return Outcome(deleted=freed, retained=fates.retained(decided), unobserved=unseen + missed)
