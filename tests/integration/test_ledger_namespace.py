"""The upgrade from a ledger that 1.1.0 has kept in Argo CD's namespace. Until it has moved, no job begins a record."""

import pytest

from ..driver import Job, converges, fails, ok
from ..soak.product import of_commit
from ..support import accounts
from ..support.http_relay import LOSE_REPLY
from .situations import claim_uid
from .subjects import LEDGER_NAMESPACE, RecordedApp, Tenant

pytestmark = [pytest.mark.disruptive, pytest.mark.usefixtures("in_kubernetes")]
MIGRATE = "tower_ledger_migrate"
ROLE = [{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get", "list", "create", "update"]}]


@pytest.fixture
def old_job():
    with of_commit("4b82f82") as product:
        yield lambda module, **params: product.job(module, **params).result()
    ok(MIGRATE)


def test_an_upgraded_job_refuses_until_all_has_moved_whole(lab, tenant, old_job):
    plain, gone, new = RecordedApp(lab, f"{tenant.name}-app"), *(Tenant(lab, f"{tenant.name}-{each}") for each in "ab")
    for each in lab.kube.list("ConfigMap", LEDGER_NAMESPACE, labelSelector="gitops.lifecycle/record"):
        lab.kube.delete("ConfigMap", each["metadata"]["name"], LEDGER_NAMESPACE)
    for each in (tenant, plain, gone):
        assert old_job(each.module, **each.present())["changed"]
    old_job(gone.module, **gone.absent(keep_volumes=True))
    volume, log = (
        claim_uid(lab.kube, f"{gone.name}-data"),
        old_job("tower_instance_info", code=tenant.name)["operations"],
    )

    tokens = [accounts.kubernetes_token(lab, tenant.name, each, ROLE) for each in ("argocd", LEDGER_NAMESPACE)]
    for token in (*tokens, None):
        account = {"ledger_kubeconfig": lab.kubeconfig(token=token)} if token else {}
        for each in (tenant, plain, gone, new):
            assert "ledger_migrate" in each.create_fails("not_owned", **account)["msg"]
        assert "ledger_migrate" in fails("not_owned", "tower_instance_info", **account)["msg"]
    assert not lab.kube.list("ConfigMap", LEDGER_NAMESPACE, labelSelector="gitops.lifecycle/record")
    assert not tenant.create(ledger_namespace="argocd")["changed"]

    assert sorted(converges(MIGRATE)["moved"]) == sorted(each.name for each in (tenant, plain, gone))
    account = {"ledger_kubeconfig": lab.kubeconfig(token=tokens[1])}
    assert [each["id"] for each in ok("tower_instance_info", code=tenant.name)["operations"]] == [
        each["id"] for each in log
    ]
    assert [each.create(**account)["changed"] for each in (tenant, plain, new)] == [False, False, True]
    gone.create_fails("leftovers_present", **account)
    gone.create(reuse_data=True, **account)
    assert claim_uid(lab.kube, f"{gone.name}-data") == volume
    assert old_job(tenant.module, **tenant.absent())["reason"] == "conflict"
    assert "has moved" in tenant.delete_fails("not_owned", ledger_namespace="argocd")["msg"]
    assert plain.delete(**account)["changed"]


@pytest.mark.parametrize("write", [1, 2], ids=["seal", "copy"])
def test_a_killed_move_is_finished(lab, recorded, old_job, relay, write):
    recorded.create(ledger_namespace="argocd")
    kubernetes, writes = relay(lab.kubernetes_url), []

    def before(request):
        writes.extend([request] if request.writes and "dryRun" not in request.path else [])
        return LOSE_REPLY if len(writes) == write else None

    kubernetes.before, kubernetes.after = before, lambda request: job.kill() if len(writes) == write else None
    job = Job(MIGRATE, ledger_kubeconfig=lab.kubeconfig(kubernetes.url))
    assert job.result() is None
    assert old_job(recorded.module, **recorded.absent())["failed"]
    RecordedApp(lab, f"{recorded.name}-new").create_fails("not_owned")
    assert ok(MIGRATE)["moved"] == [recorded.name]
    assert (len(recorded.info()["operations"]), recorded.delete()["changed"]) == (1, True)
