"""The wait loop, on a clock that moves only when it sleeps."""

import itertools
import threading

import pytest
from ansible_collections.gitops.lifecycle.plugins.module_utils._base import task, waiting
from ansible_collections.gitops.lifecycle.plugins.module_utils._base.errors import LifecycleError, RequestError
from ansible_collections.gitops.lifecycle.plugins.module_utils._base.waiting import Diagnosis, Pending, Wait


class Clock:
    time = 0.0

    def now(self):
        return self.time

    def wait(self, event, seconds):
        self.time += max(seconds, 1e-6)
        return False


@pytest.fixture
def clock():
    return Clock()


def failure(clock, look, diagnose=Diagnosis, **params):
    with pytest.raises(LifecycleError) as caught:
        Wait(task.Task(params, clock=clock), "x", "the wait", 60, diagnose=diagnose).until(look)
    return caught.value.reason, round(clock.time)


def test_a_new_best_restarts_the_stall_timeout(clock):
    reason, at = failure(clock, lambda: Pending("working", {"done": min(clock.time // 50, 10)}))
    assert reason == "stalled"
    assert 560 <= at <= 570


def test_flapping_is_no_progress(clock):
    flaps = itertools.cycle([1, 0])
    assert failure(clock, lambda: Pending("working", {"healthy": next(flaps)})) == ("stalled", 60)


def test_a_cause_may_deserve_more_patience_for_as_long_as_it_lasts(clock):
    def diagnose():
        return Diagnosis(patience=200 if clock.time < until else 0)

    for until, earliest in ((1000, 200), (100, 160)):
        clock.time = 0
        reason, at = failure(clock, lambda: Pending("working"), diagnose)
        assert (reason, earliest <= at <= earliest + waiting.LONGEST_PAUSE) == ("stalled", True), until


def test_causes_that_take_turns_do_not_wait_for_ever(clock):
    patience = itertools.cycle([200, 0])
    reason, at = failure(clock, lambda: Pending("working"), lambda: Diagnosis(patience=next(patience)))
    assert (reason, at < 200) == ("stalled", True)


def test_progress_that_only_the_diagnosis_sees_counts_once(clock):
    reason, at = failure(clock, lambda: Pending("working", {"done": 0}), lambda: Diagnosis(gauges={"done": 1}))
    assert (reason, at) == ("stalled", 120)


def test_the_overall_limit_holds_despite_progress(clock):
    assert failure(clock, lambda: Pending("working", {"done": clock.time}), wait_timeout=100) == ("timeout", 100)


def test_an_outage_is_no_stall_since_a_stall_would_lead_to_force(clock):
    def look():
        if 10 < clock.time < until:
            raise RequestError("unreachable", "down", method="GET", transient=True)
        return Pending("working")

    until = 50
    reason, at = failure(clock, look)
    assert (reason, at > 95) == ("stalled", True)
    clock.time, until = 0, 1000
    assert failure(clock, look)[0] == "unreachable"


def test_a_quiet_wait_looks_seldom(clock):
    looks = []
    failure(clock, lambda: looks.append(clock.time) or Pending("working"))
    assert sum(20 < at < 60 for at in looks) <= 5


def test_a_flood_of_events_brings_no_more_reads_than_the_task_allows(clock):
    def look():
        flood.set()
        reads.append(clock.time)
        return len(reads) == 4 or Pending("working")

    flood, reads, sleep = threading.Event(), [], clock.wait
    clock.wait = lambda event, seconds: event.is_set() or sleep(event, seconds)
    Wait(task.Task({}, clock=clock, look_interval=0.5), "x", "the wait", 60, flood).until(look)
    assert reads == [0, 0.5, 1, 1.5]
