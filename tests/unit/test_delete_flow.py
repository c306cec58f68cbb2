"""What the flow of a delete decides, and what it puts on record."""

import pytest
from ansible_collections.gitops.lifecycle.plugins.module_utils._base.errors import LifecycleError
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.application import WITNESS, inert_manifest
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.plan import PROTECTED
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.record import DELETE, Operation, Stage, Terms

from .world import PASSWORD, World, refusal

CLAIM = "data-shop-db-0"


@pytest.fixture
def world():
    found = World()
    found.passwords = PASSWORD
    return found.after(found.present)


def listed(result, name):
    return {each["name"] for each in result[name]}


@pytest.mark.parametrize(
    ("options", "staying"),
    [({}, {CLAIM, "shop"}), ({"keep_volumes": True}, {CLAIM, "shop", "shop-files"}), ({"delete_volumes": True}, set())],
)
def test_the_password_stays_as_long_as_a_volume_does(world, options, staying):
    predicted = world.absent(check=True, **options)
    assert world.writes == []
    result = world.absent(**options)
    assert set(world.uids) == listed(result, "retained") == {each.name for each in world.record.retained} == staying
    assert {**predicted, "msg": ""} == {**result, "msg": ""}
    world.writes.clear()
    assert (world.absent(**options)["changed"], world.writes) == (False, [])


def test_a_delete_touches_only_the_uid_that_it_names(world):
    assert (world.absent(uid="an earlier one")["changed"], world.writes) == (False, [])


def test_what_is_protected_goes_only_with_its_option(world):
    world.patch(metadata={"annotations": {PROTECTED: "true"}})
    assert (refusal(world.absent, force=True).reason, world.writes) == ("protected", [])
    assert world.absent(protected=False)["finished"]


def test_a_delete_that_has_touched_nothing_leaves_the_gate_open(world):
    world.refusal = LifecycleError("forbidden", "no right")
    assert refusal(world.absent).reason == "forbidden"
    world.refusal = None
    assert world.present()["uid"] == world.record.history[0].uid


def test_a_stalled_delete_shuts_the_gate_and_names_who_began_it(world):
    world.is_held = True
    assert refusal(world.absent).reason == "stalled"
    assert "started by night-shift" in refusal(world.present).what
    assert refusal(world.present, if_deleting="wait", force=True).reason == "stalled"


def test_a_delete_that_is_not_awaited_stays_on_record_until_it_is_proved(world):
    assert [world.absent(wait=False)["changed"] for _ in range(2)] == [True, False]
    world.end_cascade(world.record.operation.going)
    assert not world.absent(wait=False)["finished"]
    assert world.absent(check=True)["changed"]
    assert (world.record.operation.status, world.absent()["finished"]) == ("pending", True)
    assert world.record.operation.status == "succeeded"


def test_an_application_that_has_vanished_proves_nothing(world):
    world.absent(wait=False)
    world.end_cascade([])
    assert "shop-config" in listed(refusal(world.absent).details, "leftovers")
    assert refusal(world.present).reason == "leftovers_present"
    assert world.absent(force=True)["forced"]


def test_where_nothing_could_be_listed_the_doubt_stays_on_record(world):
    world.end_cascade()
    world.is_dead = True
    assert refusal(world.absent).reason == "leftovers_present"
    assert [each.kind for each in world.record.leftovers] == ["Application"]


def test_without_a_ledger_a_witness_shows_that_a_delete_is_not_proved_yet():
    world = World(has_ledger=False)
    old = world.present()["uid"]
    site = world.app.site
    world.end_cascade()
    world.store(inert_manifest(site, {WITNESS: old}))
    assert world.absent(wait=False)["finished"] is False
    assert (world.absent()["uid"], world.absent(uid="another")["changed"]) == (old, False)


def test_what_force_has_left_is_swept_once_it_can_be(world):
    world.is_held = True
    left = listed(world.absent(force=True), "leftovers")
    assert (world.absent()["changed"], listed(world.absent(), "leftovers")) == (False, left)
    world.is_held = False
    assert (world.absent(wait=False)["finished"], world.absent(check=True)["changed"]) == (False, True)
    assert (world.absent()["leftovers"], set(world.uids)) == ([], {CLAIM, "shop"})


def test_leftovers_on_a_dead_cluster_stay_on_record_until_they_are_forgotten(world):
    world.is_held = True
    world.absent(force=True)
    world.is_dead = True
    assert (world.absent()["changed"], bool(world.record.leftovers)) == (False, True)
    assert (world.absent(forget_leftovers=True)["changed"], world.record.left_behind) == (True, [])


def test_delete_volumes_after_the_delete_removes_what_was_retained_and_frees_the_name(world):
    world.after(lambda: world.absent(keep_volumes=True))
    predicted = world.absent(delete_volumes=True, check=True)
    assert (predicted["changed"], world.writes) == (True, [])
    result = world.absent(delete_volumes=True)
    assert listed(result, "deleted") == listed(predicted, "deleted") == {CLAIM, "shop-files", "shop"}
    assert (result["retained"], world.objects, world.record.left_behind) == ([], {}, [])
    assert not world.absent(delete_volumes=True)["changed"]
    assert world.present()["inherited"] == []


@pytest.mark.parametrize("why", ["hides_claims", "is_dead", "vanished"])
def test_delete_volumes_does_not_pretend_to_reach_what_argo_cd_no_longer_sees(world, why):
    world.after(world.end_cascade if why == "vanished" else world.absent)
    setattr(world, why, True)
    for _ in range(2):
        error = refusal(world.absent, delete_volumes=True)
        assert (error.reason, listed(error.details, "retained")) == ("leftovers_present", {CLAIM})
    assert CLAIM in world.uids


@pytest.mark.parametrize("status", ["succeeded", "forced", "failed"])
def test_a_second_delete_joins_the_first_and_spares_its_successor(world, status):
    old = world.app.uid
    first = Operation("first", DELETE, "running", uid=old, stage=Stage.BEGUN)
    world.ledger.put(world.record.starting(first).but(lease=Terms("rival", 120)))
    assert world.absent(wait=False)["finished"] is False

    def end_it(name):
        world.ledger.put(world.record.with_operation(status=status, stage=Stage.NOT_BEGUN).but(lease=None))
        world.store(world.app.manifest())

    world.around = end_it
    if status == "failed":
        assert refusal(world.absent).reason == "conflict"
    else:
        result = world.absent()
        assert (result["uid"], result["changed"], result["forced"]) == (old, False, status == "forced")
    assert (world.writes, world.app.terminating) == ([], False)
