"""A StatefulSet's claim outlives it. The ledger keeps it from the next tenant."""

import pytest

from lab.processes import eventually

from ..driver import converges, playbook
from ..support.http_relay import LOSE_REPLY
from .doomed_jobs import kill_at
from .situations import warnings_of
from .subjects import NAMESPACE, names, stateful_set, uid

pytestmark = pytest.mark.usefixtures("in_kubernetes")


@pytest.fixture
def values(tenant):
    return {"extraObjects": [stateful_set(f"{tenant.name}-db")]}


def claim(tenant):
    return uid(tenant.kube.get("PersistentVolumeClaim", f"data-{tenant.name}-db-0", NAMESPACE))


def test_it_is_only_for_the_same_tenant(tenant, values):
    tenant.create(values=values)
    kept = claim(tenant)
    first = tenant.delete(delete_volumes=False)
    assert "keep_volumes would keep" in warnings_of(first)
    assert names(first["retained"]) == {f"PersistentVolumeClaim/data-{tenant.name}-db-0"}
    assert "reuse_data" in tenant.create_fails("leftovers_present", values=values, if_deleting="wait")["msg"]
    tenant.create(reuse_data=True)
    assert claim(tenant) == kept
    assert tenant.delete(delete_volumes=True)["retained"] == []
    assert (claim(tenant), tenant.record()["remains"]) == (None, [])


def test_it_is_remembered_over_a_resumed_delete_and_a_killed_restore(tenant, values, relay):
    def assert_remembered(deleted):
        assert [each["uid"] for each in deleted["retained"]] == [claim(tenant)]
        assert "left its data" in tenant.create_fails("leftovers_present", values=values)["msg"]

    tenant.create(values=values)
    tenant.hold()
    tenant.delete(wait=False)
    eventually(lambda: not tenant.object("StatefulSet", "-db"), "the StatefulSet to go")
    assert_remembered(tenant.delete(force=True, stall_timeout=2, remove_finalizers=["lab.example/hold"]))

    kill_at(relay, tenant, tenant.present(reuse_data=True), "lease", LOSE_REPLY)
    tenant.age_lease()
    assert_remembered(tenant.delete())


def test_one_on_a_dead_cluster_is_not_reported_as_deleted(tenant, values, cluster):
    tenant.create(values=values, destination=cluster.name)
    cluster.kill()
    playbook("instance_delete", instance_code=tenant.name, instance_delete_volumes=True, instance_stall_timeout=1)
    assert tenant.operation() == ("instance-delete", "forced")
    assert [each["uid"] for each in tenant.record()["remains"][0]["retained"]] == [claim(tenant)]
    cluster.revive()
    refusal = tenant.create_fails("leftovers_present", values=values, destination=cluster.name, if_deleting="wait")
    assert "left its data" in refusal["msg"]


def test_it_is_remembered_after_an_update_has_pruned_its_stateful_set(tenant, values):
    tenant.create(values=values)
    tenant.create(values={"extraObjects": []})
    assert tenant.object("StatefulSet", "-db") is None
    assert [each["uid"] for each in tenant.delete()["retained"]] == [claim(tenant)]
    # The same tenant comes back without binding it, and another tool deletes that.
    tenant.create(reuse_data=True)
    tenant.delete_by_another_tool()
    eventually(lambda: not tenant.live(), "the Application to go")
    assert [each["uid"] for each in tenant.delete()["retained"]] == [claim(tenant)]
    assert "left its data" in tenant.create_fails("leftovers_present", values=values)["msg"]
    assert (tenant.delete(delete_volumes=True)["retained"], claim(tenant)) == ([], None)


def test_one_that_has_gone_leaves_the_record(tenant, values):
    def recorded():
        return {each["name"].rpartition("-")[2] for each in tenant.record()["claims"]}

    def remove(ordinal):
        name = f"data-{tenant.name}-db-{ordinal}"
        tenant.kube.delete("PersistentVolumeClaim", name, NAMESPACE)
        tree = f"/applications/{tenant.name}/resource-tree"
        eventually(lambda: name not in str(tenant.lab.argocd.call("GET", tree)), "the claim to go")

    for replicas in (2, 1):
        values["extraObjects"][0]["spec"]["replicas"] = replicas
        tenant.create(values=values)
        assert recorded() == {"0", "1"}
    remove(1)
    tenant.create(values={"extraObjects": []})
    assert recorded() == {"0"}
    remove(0)
    converges(tenant.module, **tenant.present(forget_leftovers=True))
    assert recorded() == set()


def test_it_stays_on_record_under_its_own_cluster(tenant, values, cluster):
    tenant.create(values=values)
    tenant.delete_by_another_tool()
    eventually(lambda: not tenant.live(), "the Application to go")
    tenant.create(values={"extraObjects": []}, destination=cluster.name)
    assert tenant.delete()["retained"] == []
    assert "left its data" in tenant.create_fails("leftovers_present", values=values)["msg"]
