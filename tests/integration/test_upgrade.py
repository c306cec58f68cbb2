"""This version carries on with what jobs of earlier releases have made, and have left unfinished."""

import pytest

from ..driver import fails, ok
from ..soak.product import of_commit
from .habitual import OwnChart
from .situations import CLAIM, claim_uid
from .subjects import LEDGER_NAMESPACE, Tenant, names, uid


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


@pytest.mark.parametrize("ledger", ["gitea", "kubernetes"])
def test_kept_data_and_an_unfinished_delete_of_1_1_0(lab, name, request, ledger):
    if ledger == "kubernetes":
        request.getfixturevalue("in_kubernetes")
    living, gone = (OwnChart(lab, f"{name}-{each}", {"password": "$random"}) for each in ("living", "gone"))
    leaving = Tenant(lab, f"{name}-leaving")
    with of_commit("4b82f82") as product:

        def old_job(params):
            return product.job("tower_instance", **params, ledger_namespace=LEDGER_NAMESPACE).result()

        assert not any(old_job(each).get("failed") for each in (living.params({}), gone.params({}), leaving.present()))
        before = [(each.keys(), claim_uid(lab.kube, f"{each.name}-files")) for each in (living, gone)]
        assert names(old_job(gone.absent(keep_volumes=True))["retained"]) == {
            f"{CLAIM}/{gone.name}-files",
            f"Secret/{gone.name}-auth",
        }
        leaving.hold()
        assert old_job(leaving.absent(stall_timeout=1))["reason"] == "stalled"

    fails("leftovers_present", gone.module, **gone.params({}))
    gone.deploy({}, reuse_data=True)
    lab.expire_renderings(living.name)
    living.deploy({})
    assert [(each.keys(), claim_uid(lab.kube, f"{each.name}-files")) for each in (living, gone)] == before

    leaving.create_fails("delete_in_progress")
    leaving.release()
    assert leaving.delete()["changed"]
    assert (leaving.live(), leaving.object("ConfigMap", "-config"), leaving.repo()["archived"]) == (None, None, True)
