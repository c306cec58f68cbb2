"""Every combination of record, evidence, lease and request, held against the promises."""

import itertools

import pytest
from ansible_collections.gitops.lifecycle.plugins.module_utils._decide.phases import (
    Facts,
    Holder,
    Next,
    Phase,
    Request,
    next_step,
    uid_to_replace,
)
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.evidence import NO, YES, Cause, unknown
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.record import Recorded

EVIDENCE = [YES, NO, *(unknown(cause, "") for cause in Cause)]
FACTS = [Facts(*each) for each in itertools.product(EVIDENCE, (False, True), Recorded, (False, True))]
CASES = [
    (facts, request, holder, next_step(facts.phase, request, holder))
    for facts in FACTS
    for request in Request
    for holder in Holder
]
OPENS_THE_GATE, REMOVES = {Next.CREATE, Next.UPDATE}, {Next.DELETE, Next.VERIFY, Next.SWEEP}


def steps(condition):
    found = {step for facts, request, holder, step in CASES if condition(facts, request, holder)}
    assert found
    return found


def test_the_table_reaches_every_phase_and_every_step():
    assert {facts.phase for facts in FACTS} == set(Phase)
    assert steps(lambda *_: True) == set(Next)


def test_unknown_never_destroys_and_never_opens_the_gate():
    assert steps(lambda facts, *_: facts.exists not in (YES, NO) or facts.recorded is Recorded.UNREADABLE) == {
        Next.REFUSE
    }


def test_a_create_never_lands_on_a_delete():
    def deleting(facts, request, holder):
        return (
            facts.recorded is Recorded.DELETING
            or holder is Holder.DELETE
            or (facts.exists == YES and facts.terminating)
        )

    assert not steps(deleting) & OPENS_THE_GATE
    assert Next.CREATE not in steps(lambda facts, *_: facts.exists != NO)


def test_nothing_is_done_under_another_jobs_lease():
    assert steps(lambda facts, request, holder: holder is not Holder.NOBODY) == {Next.AWAIT_LEASE, Next.REFUSE}


def test_a_delete_never_creates_and_a_create_only_finishes_the_delete_on_record():
    assert not steps(lambda facts, request, holder: request is Request.ABSENT) & OPENS_THE_GATE
    for facts, request, _, step in CASES:
        if request is not Request.ABSENT and step in REMOVES:
            assert facts.recorded is Recorded.DELETING
        if request is not Request.ABSENT and step is Next.DELETE:
            assert (request, facts.same_uid) == (Request.PRESENT_AFTER_DELETE, True)


def test_a_vanished_application_proves_nothing():
    def vanished(facts, request, holder):
        was_there = facts.recorded in (Recorded.LIVING, Recorded.DELETING, Recorded.CREATING)
        return (facts.exists, request, holder) == (NO, Request.ABSENT, Holder.NOBODY) and was_there

    assert steps(vanished) == {Next.VERIFY}


def test_a_begun_delete_shows_as_deleting_whatever_else_is_so():
    assert {facts.state for facts in FACTS} == {"absent", "creating", "present", "deleting"}
    assert {facts.state for facts in FACTS if facts.recorded is Recorded.DELETING and facts.exists in (YES, NO)} == {
        "deleting"
    }


def test_evidence_cannot_be_taken_for_a_boolean():
    with pytest.raises(TypeError):
        bool(unknown(Cause.TIMEOUT, ""))


@pytest.mark.parametrize(
    ("asked", "interrupted", "live", "recorded", "moves", "expected"),
    [
        ("asked", "old", "new", "last", True, "asked"),
        (None, "old", "new", "new", False, "old"),
        (None, "old", None, None, True, "old"),
        (None, "old", "new", "new", True, "new"),
        (None, None, "live", "last", False, "live"),
        (None, None, None, "last", False, "last"),
        (None, None, None, None, False, None),
    ],
)
def test_which_uid_a_re_create_replaces(asked, interrupted, live, recorded, moves, expected):
    assert uid_to_replace(asked=asked, interrupted=interrupted, live=live, recorded=recorded, moves=moves) == expected
