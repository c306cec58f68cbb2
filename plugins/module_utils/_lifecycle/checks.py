"""The one list of checks. Every plan passes it, and only what has passed can be carried out."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

from .._base.errors import LifecycleError, Reason
from .._base.resources import MOST_NAMED, Resource, listed, named
from .evidence import known
from .plan import PROTECTED, CheckedPlan, Hazard, Item, Plan, Risk


@dataclasses.dataclass(frozen=True)
class Consent:
    """What the task has allowed in so many words."""

    hazards: frozenset[Hazard] = frozenset()
    finalizers: frozenset[str] = frozenset()


@dataclasses.dataclass(frozen=True)
class Check:
    reason: Reason
    advice: str
    # The options with which a task accepts the hazard. Without any, nothing overrides the check.
    options: tuple[str, ...] = ()
    # The list of the result in which a refusal names the objects.
    listed_as: str = "blockers"


CHECKS: dict[Hazard, Check] = {
    Hazard.LIVE_CLUSTER: Check("conflict", "Delete its instances in the ordinary way."),
    Hazard.DEPENDANTS: Check("protected", "Delete them first, or set ignore_dependants: true.", ("ignore_dependants",)),
    Hazard.PROTECTED: Check("protected", "To delete it, set protected: false.", ("protected",)),
    Hazard.COMES_BACK: Check("not_owned", "Remove it from its owner."),
    Hazard.IN_USE: Check("protected", "Delete or move them first."),
    Hazard.SHARED_NAMESPACE: Check(
        "protected",
        "Give the Namespace the sync option Delete=false, or set delete_shared_namespace: true.",
        ("delete_shared_namespace",),
    ),
    Hazard.UNAPPROVED: Check("awaiting_approval", "Approve the deletion in Argo CD. Force does not override this."),
    Hazard.CANNOT_KEEP: Check("conflict", "Nothing was changed. Without keep_volumes, the delete takes it."),
    Hazard.NEEDED_FINALIZER: Check("stalled", "", ("remove_finalizers",)),
    Hazard.OTHER_TENANTS_DATA: Check("leftovers_present", "Use another name.", listed_as="retained"),
    Hazard.UNCLAIMED: Check(
        "not_owned", "Use another name. If it belongs to this instance, set adopt: true.", ("adopt",)
    ),
    Hazard.EARLIER_DATA: Check(
        "leftovers_present",
        "If they are this tenant's, set reuse_data: true. If not, remove them from the cluster.",
        ("reuse_data",),
        "leftovers",
    ),
    Hazard.LEFTOVERS: Check("leftovers_present", "Delete the instance again.", ("forget_leftovers",), "leftovers"),
    Hazard.VALUES_LOST: Check("not_found", "Put the repository back, or give all of the tenant's values in values."),
    Hazard.FROZEN: Check("sync_window", "Nothing was deleted. Run again when the window allows a sync."),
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


def protection(resource: Resource, advice: str = "") -> Risk:
    marked = resource.annotations.get(PROTECTED) == "true"
    return Risk(Hazard.PROTECTED, known(marked, f"{resource} is protected"), advice)


def _is_accepted(item: Item, hazard: Hazard, consent: Consent) -> bool:
    if hazard is Hazard.NEEDED_FINALIZER:
        return item.finalizer in consent.finalizers
    return bool(CHECKS[hazard].options) and hazard in consent.hazards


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
    return LifecycleError(rule.reason, what, advice=first.advice or rule.advice, options=rule.options, **details)
