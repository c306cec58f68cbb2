"""This version carries on with what jobs of 1.0.0 have made, and have left unfinished."""

import pytest

from ..driver import ok
from ..soak.product import of_commit
from .situations import claim_uid
from .subjects import Tenant, uid


@pytest.fixture
def old_job():
    with of_commit("44431d7") as product:
        yield lambda **params: product.job("tower_instance", **params).result()


def test_instances_and_an_unfinished_delete_of_1_0_0(lab, tenant, old_job):
    leaving, values = Tenant(lab, f"{tenant.name}-leaving"), {"settings": {"plan": "gold"}}
    first, doomed = (old_job(**each.present(values=values)) for each in (tenant, leaving))
    leaving.hold()
    assert old_job(**leaving.absent(stall_timeout=1))["reason"] == "stalled"

    before = tenant.record(), tenant.live()["spec"], claim_uid(lab.kube, f"{tenant.name}-data")
    assert not tenant.create(values=values)["changed"]
    assert (tenant.record(), tenant.live()["spec"]) == before[:2]
    tenant.create(values={"settings": {"plan": "silver"}})
    assert tenant.settings() == {"plan": "silver"}
    ok("tower_instance", code=tenant.name, rollback_to="previous")
    assert (tenant.settings(), uid(tenant.live())) == ({"plan": "gold"}, first["uid"])
    assert claim_uid(lab.kube, f"{tenant.name}-data") == before[2]

    leaving.create_fails("delete_in_progress")
    leaving.release()
    assert leaving.delete()["uid"] == doomed["uid"]
    assert (leaving.live(), leaving.object("ConfigMap", "-config"), leaving.repo()["archived"]) == (None, None, True)
    ok("tower_instance", code=leaving.name, reuse_data=True)
    assert leaving.settings() == {"plan": "gold"}
