"""Every combination of action, owner, hazard, evidence and consent, and what a checked plan then permits."""

import itertools

import pytest
from ansible_collections.gitops.lifecycle.plugins.module_utils._base.errors import LifecycleError
from ansible_collections.gitops.lifecycle.plugins.module_utils._base.resources import Resource
from ansible_collections.gitops.lifecycle.plugins.module_utils._decide import finalizers
from ansible_collections.gitops.lifecycle.plugins.module_utils._decide.checking import CHECKS, check
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.evidence import NO, YES, Cause, unknown
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.options import DeleteOptions
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.outcome import Outcome
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.plan import (
    Action,
    Consent,
    Hazard,
    Item,
    Plan,
    Risk,
)
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.site import Site, same_cluster

UNKNOWN = [unknown(cause, "") for cause in Cause]
EVIDENCE = [YES, NO, *UNKNOWN]
CLAIM = Resource("", "PersistentVolumeClaim", "tenants", "data", "1")
EVERYTHING = Consent(frozenset(Hazard))
MAY_BE_ACCEPTED = {
    *(Hazard.PROTECTED, Hazard.DEPENDANTS, Hazard.SHARED_NAMESPACE),
    *(Hazard.UNCLAIMED, Hazard.EARLIER_DATA, Hazard.LEFTOVERS),
}


def reason(item, consent):
    try:
        check(Plan([item]), consent)
    except LifecycleError as error:
        return error.reason
    return None


def test_only_what_is_proved_ours_is_destroyed_whatever_the_task_allows():
    for action, owner in itertools.product(Action, EVIDENCE):
        harmless = action in (Action.KEEP, Action.CREATE) or owner == YES
        assert reason(Item(CLAIM, action, owner), EVERYTHING) == (None if harmless else "not_owned")


def test_a_hazard_refuses_unless_it_is_ruled_out_or_accepted_by_its_own_option():
    for action, hazard, evidence, accepted in itertools.product(Action, Hazard, EVIDENCE, [None, *Hazard]):
        passes = evidence == NO or (accepted is hazard and hazard in MAY_BE_ACCEPTED)
        found = reason(Item(CLAIM, action, YES, (Risk(hazard, evidence),)), Consent(frozenset([accepted])))
        assert found == (None if passes else CHECKS[hazard].reason), (action, hazard, evidence, accepted)


def test_a_needed_finalizer_goes_only_by_its_name_and_only_with_force():
    for force, names in itertools.product((False, True), ([], ["other"], ["backup"])):
        consent = DeleteOptions(force=force, remove_finalizers=names, protected=False).consent
        found = reason(finalizers.release(CLAIM, "backup", needed="it is"), consent)
        assert found == (None if force and names == ["backup"] else "stalled")


def test_a_checked_plan_permits_only_what_it_lists():
    for planned, asked in itertools.product(Action, Action):
        plan = check(Plan([Item(CLAIM, planned, YES)]))
        assert plan.permit(CLAIM, planned)
        successor = Resource(*CLAIM.key, "2")
        for resource, action in [(successor, planned), *([(CLAIM, asked)] if asked is not planned else [])]:
            with pytest.raises(UnplannedError):
                plan.permit(resource, action)


@pytest.mark.parametrize("complete", [NO, *UNKNOWN])
def test_an_incomplete_plan_permits_no_cascade(complete):
    with pytest.raises(UnplannedError):
        check(Plan([Item(CLAIM, Action.DELETE, YES)], complete)).permit_cascade(CLAIM)


def test_unknown_never_proves():
    for gone, seen, force in itertools.product(EVIDENCE, EVIDENCE, (False, True)):
        outcome = Outcome("uid", [CLAIM], seen=seen).proved(lambda _, gone=gone: gone)
        assert (len(outcome.deleted), len(outcome.leftovers)) == ((1, 0) if gone == YES else (0, 1))
        if (gone, seen) == (YES, YES) or force:
            assert outcome.accepted("x", force=force).forced == ((gone, seen) != (YES, YES))
            continue
        with pytest.raises(LifecycleError) as caught:
            outcome.accepted("x", force=force)
        assert ("Remove them" in str(caught.value)) == ((gone, seen) == (NO, YES))


def site(cluster, url=""):
    return Site("x", "argocd", "default", {"server" if "://" in cluster else "name": cluster}, "", url)


@pytest.mark.parametrize(
    ("one", "other", "now", "on_record"),
    [
        (site("eu"), site("eu"), "yes", "yes"),
        (site("in-cluster"), site("https://kubernetes.default.svc/"), "yes", "yes"),
        (site("eu", "https://a"), site("europe", "https://a"), "yes", "yes"),
        (site("eu", "https://a"), site("https://a"), "yes", "yes"),
        (site("eu", "https://a"), site("us", "https://b"), "no", "no"),
        (site("https://a"), site("https://b"), "no", "no"),
        (site("eu"), site("us", "https://b"), "no", "unknown"),
        (site("eu"), site("https://b"), "unknown", "unknown"),
        (site("eu"), site("in-cluster"), "unknown", "unknown"),
    ],
)
def test_whether_two_places_are_one_cluster(one, other, now, on_record):
    for pair in ((one, other), (other, one)):
        assert [same_cluster(*pair, both_in_use=each).answer.value for each in (True, False)] == [now, on_record]
