"""Each flow is killed before and after each of its writes. Running it again must end as if nothing had happened."""

import itertools

import pytest
from ansible_collections.gitops.lifecycle.plugins.module_utils._base.errors import LifecycleError
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.record import ENDED_WELL

from .world import PASSWORD, Killed, World


def nothing(world):
    pass


def living(world):
    world.passwords = PASSWORD
    world.present()


def deleted_with_data(world):
    living(world)
    world.absent(keep_volumes=True)


def held(world):
    living(world)
    world.is_held = True


def forced(world):
    held(world)
    world.absent(force=True, delete_volumes=True)
    world.is_held = False


def vanished(world):
    living(world)
    world.end_cascade()


def pending(world):
    living(world)
    world.absent(wait=False, delete_volumes=True)


# What comes before, and the task.
FLOWS = {
    "create": (nothing, lambda world: world.present()),
    "update": (living, lambda world: world.present("v2")),
    "delete": (living, lambda world: world.absent()),
    "delete with volumes": (living, lambda world: world.absent(delete_volumes=True)),
    "delete that keeps volumes": (living, lambda world: world.absent(keep_volumes=True)),
    "forced delete": (held, lambda world: world.absent(force=True)),
    "sweep": (forced, lambda world: world.absent()),
    "delete of what has vanished": (vanished, lambda world: world.absent()),
    "late delete_volumes": (deleted_with_data, lambda world: world.absent(delete_volumes=True)),
    "restore": (deleted_with_data, lambda world: world.present(reuse_data=True)),
    "create after a sweep": (forced, lambda world: world.present(if_deleting="wait")),
    "create that finishes a delete": (pending, lambda world: world.present(if_deleting="wait")),
}


def prepared(name, has_ledger=True):
    world = World(has_ledger=has_ledger)
    return world.after(lambda: FLOWS[name][0](world))


def killed(name, has_ledger=True):
    """Yield the world after a kill at each moment, with the uids that its objects had before."""
    for moment in itertools.count():
        world = prepared(name, has_ledger)
        before = world.uids
        world.kill_at(moment)
        try:
            FLOWS[name][1](world)
        except Killed:
            world.around = nothing
            yield world, before
        else:
            assert moment >= 4
            return


def state(world, before):
    record = world.record
    return {
        "application": world.app and (world.app.spec, world.app.terminating, world.app.is_temporary),
        "deployed": world.deployed,
        "objects": {name: uid == before.get(name) for name, uid in world.uids.items()},
        "lease": record.lease,
        "is closed": record.operation.status in ("", *ENDED_WELL),
        "on record": [sorted(each.key for each in part) for part in (record.leftovers, record.retained, record.claims)],
        "passwords": record.generated_secrets,
    }


@pytest.mark.parametrize(
    ("name", "has_ledger"), [*((name, True) for name in FLOWS), *((name, False) for name in [*FLOWS][:5])]
)
def test_a_second_run_finishes_the_work(name, has_ledger):
    unharmed = prepared(name, has_ledger)
    uids = unharmed.uids
    FLOWS[name][1](unharmed)
    for world, before in killed(name, has_ledger):
        at = [*world.writes]
        FLOWS[name][1](world)
        assert state(world, before) == state(unharmed, uids), at


@pytest.mark.parametrize("name", [name for name in FLOWS if FLOWS[name][0] in (living, held) and name != "update"])
def test_no_create_lands_on_a_killed_delete(name):
    for world, before in killed(name):
        has_begun, old = "Delete" in world.writes, world.record.last_uid
        try:
            created = world.present()["uid"]
        except LifecycleError as error:
            assert error.reason in ("delete_in_progress", "leftovers_present")  # noqa: PT017
            assert "Promote" not in world.writes
            continue
        inherited = [name for name, uid in world.uids.items() if uid == before[name]]
        assert (created == old, bool(inherited)) == (not has_begun, not has_begun), world.writes


def test_a_delete_is_finished_as_it_was_asked_by_a_job_that_asks_nothing():
    for world, before in killed("delete that keeps volumes"):
        if "Delete" in world.writes:
            world.passwords = {}
            world.absent()
            assert world.uids == {name: before[name] for name in ("shop", "shop-files", "data-shop-db-0")}


def test_what_a_killed_create_leaves_goes_with_a_delete():
    for world, _ in killed("create"):
        world.absent(delete_volumes=True, forget_leftovers=not world.app)
        assert (world.app, world.objects, world.record.lease) == (None, {}, None)


@pytest.mark.parametrize("name", FLOWS)
def test_nothing_is_written_without_the_lease(name):
    world = prepared(name)

    def around(write):
        assert write in ("record", "waiting") or world.record.lease

    world.around = around
    FLOWS[name][1](world)
    assert (world.writes[0], world.writes[-1], world.record.lease) == ("record", "record", None)
