"""What a task does about a sync window."""

import pytest
from ansible_collections.gitops.lifecycle.plugins.module_utils._base.task import Task
from ansible_collections.gitops.lifecycle.plugins.module_utils._decide import freezes
from ansible_collections.gitops.lifecycle.plugins.module_utils._decide.checking import refusals
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.evidence import Cause, unknown, yes
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.freeze import Freeze
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.options import WaitOptions
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.plan import Plan

from .snapshots import application

APP = application("healthy")
HELD_SYNC = {"message": "Sync operation blocked by sync window", "operation": {"initiatedBy": {"automated": True}}}
BLOCKED = application("healthy", operation={"sync": {}}, status={"operationState": HELD_SYNC})
ADMITTING, CLOSED = (Freeze(yes("a deny window is active"), admits) for admits in (True, False))


def does(verdict):
    if any(refusals(Plan(verdict.items))):
        return "refuses"
    return "holds" if verdict.holds else "overrides" if verdict.overrides else "warns" if verdict.warning else "goes on"


@pytest.mark.parametrize(
    ("freeze", "options", "before_change", "before_sync"),
    [
        (Freeze(), {}, "goes on", "goes on"),
        (Freeze(unknown(Cause.FORBIDDEN, "no right")), {}, "warns", "goes on"),
        (CLOSED, {}, "refuses", "refuses"),
        (ADMITTING, {}, "refuses", "refuses"),
        (CLOSED, {"if_frozen": "override"}, "refuses", "refuses"),
        (ADMITTING, {"if_frozen": "override"}, "overrides", "overrides"),
        (CLOSED, {"if_frozen": "wait"}, "holds", "holds"),
        (CLOSED, {"wait": False}, "warns", "holds"),
    ],
)
def test_nothing_is_deployed_through_a_window_unless_the_task_says_so(freeze, options, before_change, before_sync):
    assert does(freezes.before_change(APP, freeze, WaitOptions(**options), Task({}))) == before_change
    assert does(freezes.before_sync(APP, freeze, WaitOptions(**options))) == before_sync


def test_a_preview_tells_of_the_window():
    assert does(freezes.before_change(APP, CLOSED, WaitOptions(), Task({}, previews=True))) == "warns"


@pytest.mark.parametrize(
    ("app", "freeze", "verdict"),
    [
        (APP, Freeze(), "goes on"),
        (APP, ADMITTING, "overrides"),
        (APP, CLOSED, "refuses"),
        (BLOCKED, ADMITTING, "refuses"),
    ],
)
def test_a_manual_step(app, freeze, verdict):
    assert does(freezes.before_manual_step(app, freeze)) == verdict
