"""The executor, the lease, and what a rollback and a preview put around a flow."""

import pytest
from ansible_collections.gitops.lifecycle.plugins.module_utils._base.errors import LifecycleError
from ansible_collections.gitops.lifecycle.plugins.module_utils._base.resources import listed
from ansible_collections.gitops.lifecycle.plugins.module_utils._base.task import Task
from ansible_collections.gitops.lifecycle.plugins.module_utils._engine import rollback
from ansible_collections.gitops.lifecycle.plugins.module_utils._engine.executor import carry_out
from ansible_collections.gitops.lifecycle.plugins.module_utils._engine.lease import Lease
from ansible_collections.gitops.lifecycle.plugins.module_utils._engine.previewing import previewed
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.evidence import yes
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.options import WaitOptions
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.plan import Hazard, Risk
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.record import Operation, Stage, Terms
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.steps import Change

from .snapshots import NAME, live
from .test_waiting import Clock
from .world import World, refusal

TTL = 120


@pytest.mark.parametrize(("check", "is_in_use", "done"), [(False, False, "ac"), (True, False, ""), (False, True, "")])
def test_no_step_is_carried_out_before_all_are_checked(check, is_in_use, done):
    made = []
    risks = (Risk(Hazard.IN_USE, yes("it is in use")),) if is_in_use else ()
    changes = [
        Change("Project a", None, {}, lambda: made.append("a")),
        Change("Project b", {}, {}, lambda: made.append("b")),
        Change("Project c", {}, None, lambda: made.append("c"), risks),
    ]
    if is_in_use:
        assert refusal(carry_out, Task({}, check), changes).reason == "protected"
    else:
        assert carry_out(Task({}, check), changes)["changed"]
    assert "".join(made) == done


@pytest.fixture
def world():
    return World()


def taken(world, clock=None, stage=Stage.NOT_BEGUN):
    entry = world.ledger.read(NAME)
    lease = Lease(Task({}, clock=clock or Clock()), world.ledger, entry, TTL)
    return lease.take(entry.record.starting(Operation("id", stage=stage))) and lease


def test_a_lease_is_taken_only_from_nobody_or_the_dead(world):
    first = taken(world)
    assert not taken(world)
    world.ledger.age = TTL + 1
    assert taken(world)
    assert refusal(first.fence).reason == refusal(first.save).reason == "lease_lost"


def test_a_fence_renews_a_lease_that_is_half_over(world):
    lease = taken(world, clock := Clock())
    clock.time = TTL / 2 - 1
    assert (lease.fence(), len(world.writes)) == (TTL / 2 + 1, 1)
    clock.time += 2
    assert (lease.fence(), len(world.writes)) == (TTL, 2)


def test_a_ledger_that_writes_slower_than_the_lease_lasts_permits_nothing(world):
    lease = taken(world, clock := Clock())
    world.around = lambda name: clock.wait(None, TTL / 2)
    clock.time = TTL - 1
    assert refusal(lease.fence).reason == "unreachable"


def test_a_write_whose_reply_was_lost_does_not_lose_the_lease(world):
    lease = taken(world)
    world.ledger.put(world.record)
    lease.close("succeeded")
    assert (world.record.lease, world.record.operation.status) == (None, "succeeded")


def test_a_record_that_never_stands_still_is_a_conflict(world):
    lease = taken(world)
    world.around = lambda name: world.ledger.put(world.record)
    assert refusal(lease.save).reason == "conflict"


@pytest.mark.parametrize(("stage", "then"), [(Stage.NOT_BEGUN, Stage.FORCING), (Stage.SWEEP, Stage.SWEEP)])
def test_a_sweep_stays_a_sweep_when_it_gives_up(world, stage, then):
    lease = taken(world, stage=stage)
    lease.beginning([live("shop-config")], [])
    lease.forcing([live("shop-config")])
    assert (world.record.operation.stage, world.record.lease) == (then, Terms(world.record.lease.holder, TTL))


def failing(reason):
    def fail(*_):
        raise LifecycleError(reason, f"it is {reason}")

    return fail


@pytest.mark.parametrize(
    ("reason", "on_failure", "undo", "rolled_back"),
    [
        ("stalled", "rollback", lambda error: True, True),
        ("sync_failed", "rollback", lambda error: False, False),
        ("stalled", "rollback", failing("protected"), False),
        ("unreachable", "rollback", pytest.fail, None),
        ("stalled", "keep", pytest.fail, None),
    ],
)
def test_only_a_failed_rollout_is_rolled_back_and_the_task_fails_all_the_same(reason, on_failure, undo, rolled_back):
    error = refusal(rollback.on_failure, Task({}), WaitOptions(on_failure=on_failure), failing(reason), undo)
    assert (error.reason, error.details.get("rolled_back")) == (reason, rolled_back)


def test_a_rollback_needs_a_wait():
    waiting = WaitOptions(wait=False, on_failure="rollback")
    assert refusal(rollback.on_failure, Task({}), waiting, pytest.fail, pytest.fail).reason == "invalid_input"


def test_a_preview_is_check_mode_and_never_changed():
    task = Task({"preview": True})
    result = previewed(task, lambda: {"changed": task.check_mode, "deleted": listed([live("shop-files")])})
    assert (result["changed"], result["would_change"], result["changes"][0]["action"]) == (False, True, "delete")
    assert task.warnings == ["The volume PersistentVolumeClaim tenants/shop-files is deleted, with its data."]
    assert refusal(previewed, task, failing("protected")).details == {"changed": False}
    assert previewed(Task({}), lambda: {"changed": True}) == {"changed": True}


@pytest.mark.parametrize("diff_mode", [False, True])
def test_the_preview_of_a_fleet_sums_up_and_has_diffs_only_on_request(diff_mode):
    changing = {"code": "a", "changed": True, "changes": [{"action": "update", "diff": "+x"}], "alerts": ["Look."]}
    instances = [changing, {"code": "b", "changed": False}]
    result = previewed(Task({"preview": True}, diff_mode=diff_mode), lambda: {"instances": instances})
    assert result["summary"] == {"instances": ["a"], "create": 0, "update": 1, "delete": 0}
    assert (result["alerts"], result["diff"]) == (["a: Look."], [{"prepared": "+x"}] * diff_mode)
