"""A cluster counts as dead only when it has itself been failing for a stated time."""

import threading
import time
from concurrent.futures import wait

import pytest

from lab.processes import eventually

from ..driver import ok, playbook, run
from .situations import CLAIM, FORCE, begin_a_delete_with_an_endless_backup, living_uid
from .subjects import Progress, Tenant, names

NOT_DEAD = "Nothing shows that this cluster is dead"
AT_ONCE = {"force": True, "stall_timeout": 0}


@pytest.fixture
def ledger(name):
    """One of the test's own, so that a retirement looks only at the test's instances."""
    return f"{name}-ledger"


def refused_retirement(cluster, ledger, **variables):
    place = {"cluster_destination": cluster.name, "instance_ledger_repo": ledger}
    return playbook("cluster_retire", succeeds=False, **place, **variables)


def assert_untouched(tenant):
    assert living_uid(tenant.live())
    assert living_uid(tenant.object(CLAIM, "-data"))
    assert not tenant.repo()["archived"]


@pytest.mark.disruptive
def test_a_frozen_repo_server_does_not_get_a_healthy_cluster_retired(lab, tenant, cluster, ledger, later):
    tenant.create(destination=cluster.name, ledger_repo=ledger)
    with lab.frozen("argocd-repo-server"):
        retiring = later(refused_retirement, cluster, ledger, cluster_dead_for=5)
        wait([retiring], timeout=35)
    assert NOT_DEAD in retiring.result()
    assert_untouched(tenant)
    assert cluster.is_registered()


def test_a_short_outage_does_not_get_a_cluster_retired(lab, tenant, cluster, ledger, later, relay):
    tenant.create(destination=cluster.name, ledger_repo=ledger)
    argocd = relay(lab.argocd_url)
    cluster.kill()
    retiring = later(refused_retirement, cluster, ledger, cluster_dead_for=40, instance_argocd_url=argocd.url)
    eventually(lambda: retiring.done() or any("/applications" in each.path for each in argocd.requests), "a first look")
    wait([retiring], timeout=8)
    cluster.revive()
    assert NOT_DEAD in retiring.result()
    assert_untouched(tenant)
    assert cluster.is_registered()


def test_a_delete_that_is_meant_for_a_dead_cluster_runs_only_there(tenant, cluster):
    tenant.create(destination=cluster.name)
    assert NOT_DEAD in tenant.delete_fails("conflict", **AT_ONCE, cluster_dead_for=3)["msg"]
    assert_untouched(tenant)
    cluster.kill()
    died = time.monotonic()
    forced = tenant.delete(**AT_ONCE, cluster_dead_for=3)
    assert time.monotonic() - died >= 3
    assert (tenant.live(), f"Deployment/{tenant.name}" in names(forced["leftovers"])) == (None, True)


def test_a_cluster_that_comes_back_keeps_the_instances_that_are_left(lab, name, cluster, ledger, relay):
    tenants = [Tenant(lab, f"{name}-{index}") for index in range(2)]
    fleet = {"ledger_repo": ledger, "instances": [{"code": each.name, "destination": cluster.name} for each in tenants]}
    ok("tower_fleet", **fleet, chart_repo=lab.chart_repo)
    argocd, reviving = relay(lab.argocd_url), threading.Lock()

    def revive_once_one_is_gone(request):
        with reviving:
            if not all(each.live() for each in tenants):
                cluster.revive()

    argocd.after = revive_once_one_is_gone
    cluster.kill()
    retire = {**AT_ONCE, "cluster_dead_for": 3, "concurrency": 1, "argocd_url": argocd.url}
    result = run("tower_fleet", **fleet, **retire, state="absent")
    refused = [each["code"] for each in result.get("instances", []) if each.get("reason") == "conflict"]
    assert len(refused) == 1, result
    assert_untouched(Tenant(lab, refused[0]))


def assert_hook_is_kept(app, finalizer):
    assert finalizer in app.live()["metadata"]["finalizers"]
    assert living_uid(app.object("Job"))


def test_one_slow_read_does_not_let_force_skip_a_running_backup(lab, app, relay):
    finalizer = begin_a_delete_with_an_endless_backup(app)
    argocd, progress, delayed = relay(lab.argocd_url), Progress(), []

    def delay_one_read_of_the_diagnosis(request):
        if "/resource?" in request.path and "kind=Job" not in request.path and progress and not delayed:
            delayed.append(request)
            time.sleep(16)

    argocd.before = delay_one_read_of_the_diagnosis
    app.delete_fails("stalled", **FORCE, argocd_url=argocd.url, report=progress)
    assert delayed
    assert_hook_is_kept(app, finalizer)


def test_a_missing_right_on_the_cluster_does_not_let_force_skip_a_running_backup(kube, app, cluster):
    finalizer = begin_a_delete_with_an_endless_backup(app, cluster.name)
    all_but_reading_a_pod = [
        {"apiGroups": ["*"], "resources": ["*"], "verbs": ["list", "watch", "create", "update", "patch", "delete"]},
        {"apiGroups": ["apps", "batch"], "resources": ["*"], "verbs": ["get"]},
        {"apiGroups": [""], "resources": ["configmaps", "namespaces"], "verbs": ["get"]},
    ]
    cluster.restrict(all_but_reading_a_pod)
    assert "pods" in app.delete_fails("stalled", **FORCE)["msg"]
    assert_hook_is_kept(app, finalizer)
