"""The delete loop, on a target that only notes what is asked of it."""

import itertools
import threading

import pytest
from ansible_collections.gitops.lifecycle.plugins.module_utils._base.errors import LifecycleError, RequestError
from ansible_collections.gitops.lifecycle.plugins.module_utils._base.task import Task
from ansible_collections.gitops.lifecycle.plugins.module_utils._base.waiting import Diagnosis, Pending
from ansible_collections.gitops.lifecycle.plugins.module_utils._engine.delete_loop import MOST_ROUNDS, delete
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.options import DeleteOptions

from .test_waiting import Clock


class Target:
    subject, patience, wakeup, diagnose = "x", 10, threading.Event(), Diagnosis

    def __init__(self, task, course):
        self.task, self.course, self.calls = task, course, []

    def wake(self):
        self.calls.append("wake")

    def start(self):
        return Pending("unsafe") if self.course == "unsafe" else None

    def observe(self):
        self.calls.append("observe")
        if self.course == "outage":
            raise RequestError("unreachable", "down", method="GET", transient=True)
        if self.course == "cancelled" and self.task.clock.now() >= self.patience:
            self.task.cancel()
        gone = self.course == "goes" or (self.course == "freed" and "release" in self.calls)
        return None if gone else Pending("held")

    def release(self):
        self.calls.append("release")
        return self.course in ("freed", "held again")

    def give_up(self, stall):
        return "given up"

    def verify(self):
        return "verified"

    def unfinished(self):
        return "unfinished"


# How it ends without force, and with it.
ENDS = {
    "goes": ("verified", "verified"),
    "held": ("stalled", "given up"),
    "freed": ("stalled", "verified"),
    "held again": ("stalled", "stalled"),
    "unsafe": ("stalled", "given up"),
    "outage": ("unreachable", "unreachable"),
    "cancelled": ("stalled", "lease_lost"),
    "timed out": ("timeout", "timeout"),
}


@pytest.mark.parametrize(("course", "force", "wait"), list(itertools.product(ENDS, (False, True), (False, True))))
def test_only_a_stall_leads_to_force_and_every_course_ends(course, force, wait):
    task = Task({"wait_timeout": 5} if course == "timed out" else {}, clock=Clock())
    target = Target(task, course)
    try:
        end = delete(task, target, DeleteOptions(force=force, wait=wait))
    except LifecycleError as error:
        end = error.reason
    assert end == (ENDS[course][force] if wait else "unfinished")
    releases = {"held": 1, "freed": 1, "unsafe": 1, "held again": MOST_ROUNDS}.get(course, 0)
    assert target.calls.count("release") == (releases if force and wait else 0)
    assert ("observe" in target.calls) == (wait and course != "unsafe")
    assert ("wake" in target.calls) == (wait and course != "goes")
