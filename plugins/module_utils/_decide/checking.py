"""The one list of checks. Each sees every object of every plan."""

from __future__ import annotations

from collections.abc import Iterator

from .._base.errors import LifecycleError
from .._base.resources import MOST_NAMED, listed
from .._model.plan import Item, Plan, Risk
from .checks import (
    cannot_keep,
    comes_back,
    dependants,
    due_for_delete,
    earlier_data,
    frozen,
    in_outage,
    in_use,
    live_cluster,
    moves,
    needed_finalizer,
    not_owned,
    other_tenants_data,
    password_changes,
    protected,
    shared_namespace,
    takes_data,
    terminating,
    unapproved,
    unclaimed,
    unkept_data,
    unproved_leftovers,
    unrendered,
    values_lost,
)
from .checks.base import Check

CHECKS = (
    *(not_owned.CHECK, unproved_leftovers.CHECK, terminating.CHECK, due_for_delete.CHECK, live_cluster.CHECK),
    *(dependants.CHECK, protected.CHECK, comes_back.CHECK, in_use.CHECK, in_outage.CHECK, takes_data.CHECK),
    *(shared_namespace.CHECK, unapproved.CHECK, cannot_keep.CHECK, needed_finalizer.CHECK, other_tenants_data.CHECK),
    *(unclaimed.CHECK, earlier_data.CHECK, values_lost.CHECK, moves.CHECK, password_changes.CHECK),
    *(unkept_data.CHECK, unrendered.CHECK, frozen.CHECK),
)


def check(plan: Plan) -> None:
    """Raise for the first check that the plan fails."""
    for refusal in refusals(plan):
        raise refusal


def refusals(plan: Plan) -> Iterator[LifecycleError]:
    for rule in CHECKS:
        if found := [(item, risk) for item in plan.items for risk in rule.risks(item, plan)]:
            yield _refusal(rule, found)


def _refusal(rule: Check, found: list[tuple[Item, Risk]]) -> LifecycleError:
    items, first = [item for item, _ in found], found[0][1]
    facts = list(dict.fromkeys(risk.evidence.detail for _, risk in found))
    what = "; ".join(facts[:MOST_NAMED]) + ("; and more" if len(facts) > MOST_NAMED else "")
    resources = (item.resource if item.owner.is_yes else item.resource.because(item.owner.detail) for item in items)
    details = {rule.listed_as: listed(dict.fromkeys(resources)), **first.details}
    advice = first.advice or (rule.advice(items) if callable(rule.advice) else rule.advice)
    return LifecycleError(rule.reason, what, quote=first.quote, advice=advice, **details)
