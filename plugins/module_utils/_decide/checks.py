"""The one list of checks. Every plan passes it, and only what has passed can be carried out."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

from .._base.advice import Advice, by_delete, remedy
from .._base.errors import LifecycleError, Reason
from .._base.resources import MOST_NAMED, Resource, listed, named
from .._model.evidence import known
from .._model.plan import PROTECTED, CheckedPlan, Hazard, Item, Plan, Risk


@dataclasses.dataclass(frozen=True)
class Consent:
    """What the task has allowed in so many words."""

    hazards: frozenset[Hazard] = frozenset()
    finalizers: frozenset[str] = frozenset()


@dataclasses.dataclass(frozen=True)
class Check:
    reason: Reason
    advice: Advice
    # Whether a task can accept the hazard. If not, nothing overrides the check.
    is_optional: bool = False
    # The list of the result in which a refusal names the objects.
    listed_as: str = "blockers"


TAKE_NAMESPACE = remedy("To delete it with all that it holds, set", delete_shared_namespace=True)
CHECKS: dict[Hazard, Check] = {
    Hazard.LIVE_CLUSTER: Check("conflict", "Delete its instances in the ordinary way."),
    Hazard.DEPENDANTS: Check(
        "protected", ("Delete them first.", remedy("To delete it all the same, set", ignore_dependants=True)), True
    ),
    Hazard.PROTECTED: Check("protected", by_delete("To override that, delete with", protected=False), True),
    Hazard.COMES_BACK: Check("not_owned", "Remove it from its owner."),
    Hazard.IN_USE: Check("protected", "Delete or move them first."),
    Hazard.SHARED_NAMESPACE: Check(
        "protected", ("To keep the Namespace, give it the sync option Delete=false.", TAKE_NAMESPACE), True
    ),
    Hazard.UNAPPROVED: Check("awaiting_approval", "Approve the deletion in Argo CD. Force does not override this."),
    Hazard.CANNOT_KEEP: Check(
        "conflict", ("Nothing was changed.", remedy("To let the delete take it, set", keep_volumes=False))
    ),
    Hazard.NEEDED_FINALIZER: Check("stalled", ""),
    Hazard.OTHER_TENANTS_DATA: Check("leftovers_present", "Use another name.", listed_as="retained"),
    Hazard.UNCLAIMED: Check(
        "not_owned", ("Use another name.", remedy("If it belongs to this instance, set", adopt=True)), True
    ),
    Hazard.EARLIER_DATA: Check(
        "leftovers_present",
        (remedy("If they are this tenant's, set", reuse_data=True), "For a new tenant, remove them from the cluster."),
        True,
        "leftovers",
    ),
    Hazard.LEFTOVERS: Check("leftovers_present", "Delete the instance again.", True, "leftovers"),
    Hazard.VALUES_LOST: Check("not_found", "Put the repository back, or give all of the tenant's values in values."),
    Hazard.ROLLBACK_TAKES_DATA: Check("protected", "Turn the prune of its auto-sync off first."),
    Hazard.FROZEN: Check("sync_window", "Run again when the window allows a sync."),
}
NO_CONSENT = Consent()


def check(plan: Plan, consent: Consent = NO_CONSENT) -> CheckedPlan:
    """Raise for the first check that the plan fails. A hazard that is unknown counts as one that is there."""
    if foreign := [item for item in plan.items if item.action.is_destructive and not item.owner.is_yes]:
        raise _not_owned(foreign)
    for hazard, rule in CHECKS.items():
        found = [
            (item, risk)
            for item in plan.items
            for risk in item.risks
            if risk.hazard is hazard and not risk.evidence.is_no and not _is_accepted(item, hazard, consent)
        ]
        if found:
            raise _refusal(rule, found)
    return CheckedPlan(plan.items, plan.complete)


def protection(resource: Resource, advice: Advice = "") -> Risk:
    marked = resource.annotations.get(PROTECTED) == "true"
    return Risk(Hazard.PROTECTED, known(marked, f"{resource} is protected"), advice)


def _is_accepted(item: Item, hazard: Hazard, consent: Consent) -> bool:
    if hazard is Hazard.NEEDED_FINALIZER:
        return item.finalizer in consent.finalizers
    return CHECKS[hazard].is_optional and hazard in consent.hazards


def _not_owned(items: list[Item]) -> LifecycleError:
    resources = [item.resource.because(item.owner.detail) for item in items]
    what = f"this task would {items[0].action.value.replace('_', ' ')} what is not its own"
    advice = "Nothing of it was touched. Use other names, or remove it through its owner first."
    return LifecycleError(
        "not_owned", f"{what}: {named(resources, explained=True)}", advice=advice, blockers=listed(resources)
    )


def _refusal(rule: Check, found: Sequence[tuple[Item, Risk]]) -> LifecycleError:
    first = found[0][1]
    facts = list(dict.fromkeys(risk.evidence.detail for _, risk in found))
    what = "; ".join(facts[:MOST_NAMED]) + ("; and more" if len(facts) > MOST_NAMED else "")
    details = {rule.listed_as: listed(dict.fromkeys(item.resource for item, _ in found)), **first.details}
    return LifecycleError(rule.reason, what, advice=first.advice or rule.advice, **details)
