"""What cannot be told is not taken for an answer: it neither opens the gate nor proves that something has gone."""

import itertools
import json

import pytest

from lab.api import HOLD
from lab.processes import eventually

from ..driver import run
from ..support import accounts
from ..support.settings import argocd_setting
from .situations import (
    CLAIM,
    claim_uid,
    living_uid,
    own_project,
    still_there,
    tree_of,
)
from .subjects import CASCADE, NAMESPACE, App, Tenant, manifest, names, stateful_set, workload

pytestmark = pytest.mark.usefixtures("in_kubernetes")


def leave_a_volume(tenant, **params):
    """Create and delete an instance with a StatefulSet. Return values that would bind its claim again."""
    values = {"extraObjects": [stateful_set(f"{tenant.name}-db")]}
    tenant.create(values=values, **params)
    assert names(tenant.delete(**params)["retained"]) == {f"{CLAIM}/data-{tenant.name}-db-0"}
    return values


def test_a_renamed_cluster_still_holds_the_old_tenants_volume(tenant, cluster):
    values = leave_a_volume(tenant, destination=cluster.name)
    cluster.rename(f"{cluster.name}-renamed")
    tenant.create_fails("leftovers_present", values=values, destination=f"{cluster.name}-renamed")
    assert tenant.object("StatefulSet", "-db") is None


def test_a_name_and_a_url_may_be_one_cluster_for_an_account_that_cannot_read_clusters(lab, tenant, cluster):
    rights = [f"applications, *, default/{tenant.name}*", "projects, get, default"]
    token = accounts.argocd_token(lab, "clusterless", *rights)
    values = leave_a_volume(tenant, destination=cluster.name, argocd_token=token)
    tenant.create_fails("leftovers_present", values=values, destination=cluster.url, argocd_token=token)
    assert tenant.object("StatefulSet", "-db") is None


@pytest.mark.disruptive
def test_what_was_forced_without_controller_and_cache_is_swept_once_they_are_back(lab, name, later):
    def for_both(action):
        return [each.result() for each in [later(action, tenant) for tenant in (deleted, replaced)]]

    deleted, replaced = Tenant(lab, f"{name}-deleted"), Tenant(lab, f"{name}-replaced")
    for_both(Tenant.create)
    old_claim = claim_uid(lab.kube, f"{replaced.name}-data")
    with lab.stopped("argocd-application-controller"):
        lab.flush_cache()
        assert all(each["leftovers"] for each in for_both(lambda tenant: tenant.delete(force=True, stall_timeout=1)))

    assert deleted.delete()["leftovers"] == []
    assert [deleted.object("Deployment"), deleted.object(CLAIM, "-data")] == [None, None]
    assert replaced.create(if_deleting="wait")["inherited"] == []
    assert claim_uid(lab.kube, f"{replaced.name}-data") not in (None, old_claim)


def await_the_cache(lab, name):
    """Argo CD's servers go on failing for a second once Redis is back, and the next test would meet that."""
    fresh = (App(lab, f"{name}-{index}") for index in itertools.count())

    def can_create():
        app = next(fresh)
        return not run(app.module, **app.present([stateful_set(app.name)])).get("failed")

    eventually(can_create, "Argo CD to use Redis again")


@pytest.mark.disruptive
def test_with_redis_down_nobody_is_told_to_remove_an_object_that_is_meant_to_stay(lab, app):
    app.create(objects=[app.config(), app.config("-kept", {"helm.sh/resource-policy": "keep"})])
    with lab.stopped("redis"):
        result = run(app.module, **app.absent(force=True, stall_timeout=3))
    await_the_cache(lab, app.name)
    assert living_uid(app.object("ConfigMap", "-kept"))
    assert f"ConfigMap/{app.name}-kept" not in names(result.get("deleted", []))
    assert "Remove them" not in json.dumps(result)


@pytest.mark.essential
def test_delete_false_on_the_application_keeps_its_objects_on_every_version(app):
    spec = app.spec()
    spec["syncPolicy"]["syncOptions"] = ["Delete=false"]
    app.create(spec=spec)
    kept = living_uid(app.object("ConfigMap", "-config"))
    result = app.delete()
    assert (app.live(), living_uid(app.object("ConfigMap", "-config"))) == (None, kept)
    assert ([each["uid"] for each in result["retained"]], result["deleted"]) == ([kept], [])


def test_prune_false_on_the_application_keeps_its_objects_on_every_version(tenant):
    tenant.create(values={"extraObjects": [manifest("ConfigMap", f"{tenant.name}-extra")]})
    kept = living_uid(tenant.object("ConfigMap", "-extra"))
    option = {"op": "add", "path": "/spec/syncPolicy/syncOptions/-", "value": "Prune=false"}
    tenant.kube.patch("Application", tenant.name, "argocd", [option])
    result = tenant.create(values={"extraObjects": []}, stall_timeout=20)
    assert living_uid(tenant.object("ConfigMap", "-extra")) == kept
    assert [each["uid"] for each in result["retained"]] == [kept]


@pytest.mark.disruptive
def test_with_an_installation_id_a_volume_is_listed_as_deleted_only_if_it_has_gone(lab, app):
    claim = f"{CLAIM}/data-{app.name}-0"
    with argocd_setting(lab, "installationID", "lab"):
        app.create(objects=[stateful_set(app.name)])
        result = run(app.module, **app.absent(delete_volumes=True, stall_timeout=20))
    assert still_there(lab.kube, result.get("deleted", [])) == set()
    left = names(result.get("retained", []) + result.get("leftovers", []))
    assert bool(claim_uid(lab.kube, f"data-{app.name}-0")) == (claim in left), result


@pytest.mark.disruptive
def test_an_installation_id_that_is_set_after_the_sync_does_not_get_live_objects_listed_as_deleted(lab, app):
    # Without selfHeal, nothing puts the new mark on the object.
    app.create(spec=app.spec(syncPolicy={"automated": {}}))
    with argocd_setting(lab, "installationID", "lab"):
        app.refresh()
        result = run(app.module, **app.absent(stall_timeout=20))
    assert still_there(lab.kube, result.get("deleted", [])) == set()
    left = names(result.get("retained", []) + result.get("leftovers", []))
    assert bool(app.object("ConfigMap", "-config")) == (f"ConfigMap/{app.name}-config" in left), result


@pytest.mark.essential
def test_an_object_of_a_kind_that_the_project_no_longer_permits_is_a_leftover(app):
    app.create(spec=app.spec([app.config(), manifest("Secret", app.name)], project=own_project(app)))
    banned = {"namespaceResourceBlacklist": [{"group": "", "kind": "Secret"}]}
    app.kube.patch("AppProject", app.name, "argocd", {"spec": banned})
    eventually(lambda: app.refresh()["status"]["sync"]["status"] != "Synced", "Argo CD to notice")
    refusal = app.delete_fails("leftovers_present")
    assert names(refusal["leftovers"]) == {f"Secret/{app.name}"}
    assert app.object("Secret")


@pytest.mark.essential
def test_a_background_cascade_lists_as_deleted_only_what_has_gone(kube, app):
    app.create(objects=[workload(app.name)], finalizers=[f"{CASCADE}/background"])
    (replica_set,) = (
        each["metadata"]["name"] for each in kube.list("ReplicaSet", NAMESPACE, labelSelector=f"app={app.name}")
    )
    kube.hold("ReplicaSet", replica_set, NAMESPACE)
    eventually(lambda: "'Pod'" in tree_of(app), "Argo CD to see the pod")
    try:
        result = run(app.module, **app.absent(stall_timeout=4))
        assert still_there(kube, result.get("deleted", [])) == set()
        assert replica_set in json.dumps(result)
    finally:
        kube.release("ReplicaSet", replica_set, NAMESPACE, HOLD)
