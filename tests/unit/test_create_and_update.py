"""What the flows of a create and an update decide, and in which order they write."""

import dataclasses
import datetime

import pytest
from ansible_collections.gitops.lifecycle.plugins.module_utils._base.errors import InputError, LifecycleError
from ansible_collections.gitops.lifecycle.plugins.module_utils._decide.checks import password_changes
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.application import ANNOUNCED, LEDGER, SYNC_DUE
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.evidence import YES, Cause, no, yes
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.freeze import Freeze
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.objects import Effects
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.plan import Action, Item
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.record import UPDATE, Terms

from .snapshots import live
from .world import PASSWORD, Wanted, World, refusal

CLOSED = Freeze(yes("a deny window is active"), admits_manual_sync=False)
ELSEWHERE = {"destination": {"name": None, "server": "https://other.example"}}
FILES = live("shop-files").key
FOREIGN = Item(live("shop-config"), Action.TAKE_OVER, no("the Application other tracks it"))


@pytest.fixture(params=[True, False], ids=["ledger", "no ledger"])
def world(request):
    return World(has_ledger=request.param)


@pytest.fixture
def living(world):
    return world.after(world.present)


@pytest.fixture
def recorded():
    world = World()
    return world.after(world.present)


def test_a_create_goes_through_the_gate(world):
    result = world.present()
    assert world.steps == ["Probe", "Promote", "Deploy"]
    assert (result["changed"], result["gate_checked"], result["uid"]) == (True, True, world.app.uid)


def test_a_create_without_the_gate_is_one_write(world):
    assert not world.present(desired=type("Unguarded", (Wanted,), {"is_guarded": False}))["gate_checked"]
    assert world.steps == ["Create", "Deploy"]


@pytest.mark.parametrize("revision", ["v1", "v2"])
@pytest.mark.parametrize("exists", [False, True])
def test_check_mode_and_preview_predict_the_run_and_a_second_run_writes_nothing(world, exists, revision):
    world.after(world.present if exists else dict)
    predicted = [world.present(revision, **{mode: True}) for mode in ("check", "preview")]
    assert world.writes == []
    result = world.present(revision)
    assert result["changed"] == bool(world.writes) == (not exists or revision == "v2")
    assert [(each["changed"], each["plan"]) for each in predicted] == [(result["changed"], result["plan"])] * 2
    world.writes.clear()
    assert (world.present(revision)["changed"], world.writes) == (False, [])


def test_the_preview_has_the_verdict_of_the_run(living):
    living.effects = Effects([FOREIGN])
    error = refusal(living.present, "v2")
    assert (error.reason, living.writes) == ("not_owned", [])
    assert living.present("v2", preview=True)["alerts"] == [f"The change is refused, since {error.what}."]


def test_what_the_gate_refuses_leaves_no_probe(world):
    world.effects = Effects([FOREIGN])
    assert (refusal(world.present).reason, world.steps, world.app) == ("not_owned", ["Probe", "RemoveTemporary"], None)
    assert world.record.operation.status == ("failed" if world.ledger.mark else "")


def test_what_an_update_prunes_is_in_its_result(living):
    living.effects = Effects([Item(live("shop-old"), Action.PRUNE, YES)], needs_sync=True)
    assert [each["name"] for each in living.present("v2")["deleted"]] == ["shop-old"]
    assert SYNC_DUE in living.app.annotations


def test_a_sync_that_is_due_is_made_under_the_lease(recorded):
    recorded.deployed = None
    assert [recorded.present(check=True)["changed"], recorded.present()["changed"]] == [True, True]
    assert recorded.writes[0] == "record"


@pytest.mark.parametrize("mode", [{}, {"check": True}, {"preview": True}])
def test_a_create_is_refused_while_a_delete_cascades(living, mode):
    living.begin_cascade()
    error = refusal(living.present, **mode)
    assert (error.reason, living.writes) == ("delete_in_progress", [])
    assert "Argo CD does not say by whom" in error.what


def test_a_create_may_wait_for_the_cascade(living):
    old = living.app.uid
    living.begin_cascade()
    assert living.present(if_deleting="wait", check=True)["changed"]
    assert living.present(if_deleting="wait", reuse_data=True)["uid"] != old
    assert living.waits == ["cascade"]


def test_a_create_does_not_overtake_an_announced_delete(living):
    living.patch(metadata={"annotations": {ANNOUNCED: "2999-01-01T00:00:00Z"}})
    assert "announced by another job" in refusal(living.present).what
    living.patch(metadata={"annotations": {ANNOUNCED: "1960-01-01T00:00:00Z"}})
    assert not living.present()["changed"]


def test_a_job_waits_for_the_lease_and_check_mode_does_not(recorded):
    recorded.ledger.put(recorded.record.with_operation(kind=UPDATE, status="running").but(lease=Terms("rival", 120)))
    recorded.present("v2", check=True)
    assert recorded.waits == []
    recorded.present("v2")
    assert (recorded.waits, recorded.deployed["source"]["targetRevision"]) == (["lease"], "v2")


def test_a_job_that_is_always_overtaken_gives_up(recorded):
    recorded.around = lambda name: recorded.ledger.put(recorded.record)
    assert (refusal(recorded.present, "v2").reason, recorded.steps) == ("operation_in_progress", [])


def test_a_job_that_has_lost_its_lease_writes_no_more(recorded):
    def take_the_lease(name):
        if recorded.writes == ["record"]:
            recorded.ledger.put(recorded.record.but(lease=Terms("rival", 120)))

    recorded.around = take_the_lease
    assert (refusal(recorded.present, "v2").reason, recorded.steps) == ("lease_lost", [])
    assert recorded.record.lease.holder == "rival"


def test_a_failed_update_is_on_record_until_a_run_has_seen_it_through(recorded):
    recorded.fail_at("Deploy", LifecycleError("stalled", "not healthy"))
    assert refusal(recorded.present, "v2").details["changed"]
    assert (recorded.record.operation.error["reason"], recorded.record.lease) == ("stalled", None)
    recorded.fail_at("", None)
    assert [recorded.present("v2")["changed"], recorded.present("v2")["changed"]] == [True, False]


@pytest.mark.parametrize(
    ("options", "reason"),
    [({}, "leftovers_present"), ({"reuse_data": True}, None), ({"forget_leftovers": True, "adopt": True}, None)],
)
def test_a_new_tenant_gets_no_earlier_volume(recorded, options, reason):
    recorded.after(recorded.absent)
    if reason:
        assert (refusal(recorded.present, **options).reason, recorded.writes) == (reason, [])
    else:
        assert [each["name"] for each in recorded.present(**options)["inherited"]] == ["data-shop-db-0"]
        assert recorded.record.left_behind == []


def test_volumes_on_another_cluster_stay_on_record_under_it(recorded):
    recorded.end_cascade()
    recorded.objects.clear()
    recorded.present(ELSEWHERE)
    assert [(each.site.destination.get("name"), len(each.retained)) for each in recorded.record.left_behind] == [
        ("in-cluster", 1)
    ]
    assert not recorded.present(ELSEWHERE, forget_leftovers=True)["changed"]


def test_an_update_forgets_what_is_on_record_here(recorded):
    recorded.absent()
    left = recorded.record.left_behind
    recorded.present(reuse_data=True)
    recorded.ledger.put(recorded.record.but(left_behind=left))
    assert [recorded.present(forget_leftovers=True)["changed"] for _ in range(2)] == [True, False]


@pytest.fixture
def forced(recorded):
    recorded.is_held = True
    return recorded.after(lambda: recorded.absent(force=True, delete_volumes=True))


@pytest.mark.parametrize("options", [{}, {"check": True}, {"if_deleting": "wait"}, {"reuse_data": True}])
def test_leftovers_that_are_not_proved_gone_shut_the_gate(forced, options):
    assert (refusal(forced.present, **options).reason, forced.steps) == ("leftovers_present", [])


def test_leftovers_on_a_dead_cluster_are_named_before_the_cluster_is(forced):
    forced.is_dead, forced.refusal = True, LifecycleError("unreachable", "no cluster")
    assert (refusal(forced.present, if_deleting="wait").reason, forced.writes) == ("leftovers_present", [])
    assert refusal(forced.present, forget_leftovers=True).reason == "unreachable"


def test_a_create_that_waits_sweeps_first(forced):
    forced.is_held = False
    assert (forced.present(if_deleting="wait", check=True)["changed"], forced.writes) == (True, [])
    forced.present(if_deleting="wait")
    assert forced.steps == ["Sweep", "Probe", "Promote", "Deploy"]


@pytest.mark.parametrize("exists", [False, True])
def test_what_the_last_write_would_refuse_is_refused_before_the_first(world, exists):
    world.after(world.present if exists else dict)
    world.refusal = InputError("no such project")
    assert (refusal(world.present, "v2").reason, world.writes) == ("invalid_input", [])


def test_a_record_that_would_outgrow_the_ledger_is_refused_first(recorded):
    recorded.ledger.room = "it is full"
    assert (refusal(recorded.present, "v2").reason, recorded.writes) == ("invalid_input", [])


@pytest.mark.parametrize("exists", [False, True])
def test_a_freeze_holds_before_anything_is_written(world, exists):
    world.after(world.present if exists else dict)
    world.freezes = [CLOSED]
    for if_frozen in ("fail", "override", "wait"):
        assert (refusal(world.present, "v2", if_frozen=if_frozen).reason, world.writes) == ("sync_window", [])
    world.freezes = [dataclasses.replace(CLOSED, ends=datetime.datetime(2030, 1, 1))] * 3 + [Freeze()]
    assert world.present("v2", if_frozen="wait")["changed"]


def test_an_update_does_not_move_to_another_cluster_unless_the_old_one_is_unregistered(living):
    assert (refusal(living.present, ELSEWHERE).reason, living.writes) == ("conflict", [])
    living.accepts = no("unknown cluster", Cause.UNREGISTERED)
    living.present(ELSEWHERE)
    assert "leaves these behind" in living.task.warnings[0]


def test_a_change_that_would_lose_the_password_of_a_volume_is_refused(living):
    living.passwords, living.effects = PASSWORD, Effects(password_changes.unheld("shop", PASSWORD))
    for options in ({}, {"preflight": True, "reuse_data": True, "keep_volumes": True}):
        assert (refusal(living.present, "v2", **options).reason, living.writes) == ("protected", [])
    # With no volume left, the delete of a re-create takes that Secret.
    assert living.present("v2", preflight=True, reuse_data=True, delete_volumes=True)["replaces"]


def test_an_update_takes_a_volume_only_with_delete_volumes(living):
    living.effects = Effects([Item(living.objects[FILES].resource, Action.PRUNE, YES)])
    assert (refusal(living.present, "v2").reason, living.writes) == ("protected", [])
    living.around = lambda name: living.objects.pop(FILES, None)
    assert [each["name"] for each in living.present("v2", delete_volumes=True)["deleted"]] == ["shop-files"]


@pytest.mark.parametrize("failure", [None, LifecycleError("stalled", "not healthy")])
def test_a_volume_that_goes_against_the_plan_fails_the_task(living, failure):
    def lose_it(name):
        if name == "Deploy":
            living.objects.pop(FILES, None)
            if failure:
                raise failure

    living.around = lose_it
    error = refusal(living.present, "v2", delete_volumes=True)
    assert (error.reason, "shop-files" in error.what, error.details["changed"]) == ("data_lost", True, True)


def test_a_re_create_that_moves_needs_keep_volumes_false(living):
    asked = {"preflight": True, "reuse_data": True}
    for place in (ELSEWHERE, {"destination": {"namespace": "elsewhere"}}):
        assert "a move does not carry" in refusal(living.present, place, **asked, keep_volumes=True).what
        assert living.present(place, **asked, keep_volumes=False)["replaces"]


def test_a_tenant_that_comes_back_on_an_empty_volume_is_told_which(world):
    assert world.present()["empty_volumes"] == []
    world.absent()
    assert [each["name"] for each in world.present(reuse_data=True)["empty_volumes"]] == ["shop-files"]
    assert "new, empty volumes: PersistentVolumeClaim tenants/shop-files" in str(world.task.warnings)


def test_the_first_check_of_a_re_create_writes_nothing_and_names_what_must_go(living):
    old, asked = living.app.uid, {"reuse_data": True, "keep_volumes": True}
    assert (living.present(preflight=True, **asked)["replaces"], living.writes) == (old, [])
    assert refusal(living.present, uid=old, **asked).reason == "conflict"
    assert living.present(uid=old, check=True, **asked)["changed"]
    data = {name: uid for name, uid in living.uids.items() if name in ("shop-files", "data-shop-db-0")}
    living.absent(uid=old, **asked)
    assert living.present(uid=old, **asked)["uid"] != old
    assert data.items() <= living.uids.items()


def test_the_first_check_of_a_re_create_refuses_a_new_tenant_on_the_old_volumes(recorded):
    assert (refusal(recorded.present, preflight=True).reason, recorded.writes) == ("leftovers_present", [])


@pytest.mark.parametrize("task", ["present", "absent"])
def test_an_application_of_another_ledger_is_left_alone(recorded, task):
    recorded.ledger.doubt = "its record is missing"
    assert (refusal(getattr(recorded, task)).reason, recorded.writes) == ("not_owned", [])
    recorded.patch(metadata={"annotations": {LEDGER: "tower/tower-operations"}})
    assert (refusal(getattr(recorded, task), adopt=True).reason, recorded.writes) == ("not_owned", [])


def test_a_rollback_ends_the_sync_of_what_has_failed(living):
    living.present("v0", desired=type("Rollback", (Wanted,), {"is_rollback": True}))
    assert living.steps == ["PutApplication", "EndSync", "Deploy"]
