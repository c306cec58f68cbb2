"""No task but a delete takes a volume without delete_volumes, and a delete names what it takes."""

import contextlib
import time

import pytest

from lab.processes import eventually

from ..driver import fails, ok
from ..habits.habits import HOOK, KEEP, REPLACE
from ..habits.operator import be_the_operator
from ..support.http_relay import LOSE_REPLY
from .habitual import Habitual, in_kubernetes_only, kinds
from .situations import (
    CLAIM,
    await_outage,
    claim_manifest,
    claim_uid,
    delete_behind_our_back,
    is_at_least,
    living_uid,
    own_project,
    planned,
    warnings_of,
)
from .subjects import CASCADE, NAMESPACE, names, stateful_set, uid

pytestmark = in_kubernetes_only
OWNING = {"whenDeleted": "Delete", "whenScaled": "Delete"}
# What a tenant has, and the change that would take one of its volumes.
LOSSES = {
    "a hook": ({"files.annotations": HOOK}, {}),
    "a new hook": ({}, {"files.annotations": HOOK}),
    "a replacement": ({}, {"files.annotations": REPLACE}),
    "the replacement of its owner": ({"db.retention": OWNING}, {"db.annotations": REPLACE}),
    "a scale-down": ({"db.retention": OWNING}, {"db.replicas": 0}),
    "auto-prune": ({}, {"files.enabled": False}),
    "the auto-prune of its owner": ({"db.retention": OWNING}, {"db.enabled": False}),
}


@pytest.mark.parametrize(
    "way", [pytest.param(each, marks=[pytest.mark.essential] * (each == "a hook")) for each in LOSSES]
)
def test_an_update_takes_a_volume_only_with_delete_volumes(lab, name, way):
    app, (first, change) = Habitual(lab, name, "plain", prune=True), LOSSES[way]
    app.deploy({"auth.enabled": False, **first})
    before = app.seen()
    assert "delete_volumes" in app.refused(change)["msg"]
    assert app.seen() == before
    result = app.deploy(change, delete_volumes=True)
    lost = set(before.volumes.values()) - set(app.seen().volumes.values())
    assert lost
    assert {each["uid"] for each in result["deleted"] if each["kind"] == CLAIM} == lost


def test_an_adopted_application_with_auto_prune_lists_what_that_has_pruned_and_keeps_its_volume(lab, name):
    Habitual(lab, name, "plain", prune=True).deploy({"auth.enabled": False, "hook": ""})
    tenant = Habitual(lab, name, "instance")
    tenant.deploy({"auth.enabled": False}, adopt=True)
    before = tenant.seen().volumes
    tenant.refused({"files.enabled": False})
    result = tenant.deploy({"db.name": "sql"})
    assert names(result["deleted"]) == {f"StatefulSet/{name}-db"}
    assert names(result["empty_volumes"]) == {f"{CLAIM}/data-{name}-sql-0"}
    assert before.items() <= tenant.seen().volumes.items()
    # Argo CD would no longer show the claim of the StatefulSet that has gone.
    tenant.delete(delete_volumes=True)
    assert tenant.seen().volumes == {}


def test_a_sync_and_an_action_take_no_volume_either(lab, name):
    app = Habitual(lab, name, "plain", automated=False)
    app.deploy({"auth.enabled": False, "db.retention": OWNING})
    ok("argocd_sync", name=name)
    before = app.seen()
    app.deploy({"db.replicas": 0})
    fails("protected", "argocd_sync", name=name)
    scale = {
        "action": "scale",
        "parameters": {"replicas": 0},
        "resources": [{"kind": "StatefulSet", "name": f"{name}-db"}],
    }
    if lab.argocd_version >= "3.1":
        fails("protected", "argocd_resource_action", name=name, **scale)
    assert app.seen() == before
    assert names(ok("argocd_sync", name=name, delete_volumes=True)["deleted"]) == {f"{CLAIM}/data-{name}-db-0"}


def test_a_keep_mark_means_the_same_in_a_prune(lab, name):
    tenant = Habitual(lab, name, "instance")
    tenant.deploy({"auth.enabled": False, "db.enabled": False, "files.annotations": KEEP})
    before = tenant.seen().volumes
    assert names(tenant.deploy({"files.enabled": False}, delete_volumes=True)["retained"]) == {f"{CLAIM}/{name}-files"}
    assert tenant.seen().volumes == before


def test_a_set_takes_a_volume_only_with_delete_volumes(lab, app):
    def options(suffix, objects):
        spec = app.spec(objects, syncPolicy={"automated": {"prune": True}})
        template = {"metadata": {"name": app.name + suffix, "finalizers": [CASCADE]}, "spec": spec}
        return {"name": app.name, "spec": {"generators": [{"list": {"elements": [{"a": "b"}]}}], "template": template}}

    objects = [app.config(), claim_manifest(app.name)]
    ok("argocd_applicationset", **options("-old", objects))
    ok("argocd_wait", applicationset=app.name)
    volume = claim_uid(app.kube, app.name)
    for change in (options("-new", [app.config("-new")]), options("-old", objects[:1])):
        assert CLAIM in fails("protected", "argocd_applicationset", **change)["msg"]
    assert claim_uid(app.kube, app.name) == volume
    result = ok("argocd_applicationset", **options("-old", objects[:1]), delete_volumes=True)
    # Before 2.13, Argo CD does not tell what a set will generate.
    assert planned(result, "prune" if is_at_least(lab, 2, 13) else "keep") == {f"{CLAIM}/{app.name}"}


@pytest.mark.parametrize("whose", ["own", "rendered"])
def test_a_namespace_whose_contents_are_not_seen_goes_only_with_delete_volumes(lab, name, whose):
    tenant = Habitual(lab, name, "instance", namespace=name)
    values = {"auth.enabled": False, "db.enabled": False, "namespace": whose == "rendered"}
    tenant.deploy(values, own_namespace=whose == "own")
    backups = uid(lab.kube.create(CLAIM, "backups", name, spec=claim_manifest("")["spec"]))
    assert names(tenant.delete()["retained"]) == {f"Namespace/{name}"}
    assert living_uid(lab.kube.get(CLAIM, "backups", name)) == backups
    assert f"Namespace/{name}" in names(tenant.delete(delete_volumes=True)["deleted"])
    assert lab.kube.get("Namespace", name) is None


def test_a_namespace_that_is_seen_to_hold_no_volume_goes(lab, name):
    tenant = Habitual(lab, name, "instance", namespace=name)
    project = own_project(tenant)
    spec = {"orphanedResources": {}, "clusterResourceWhitelist": [{"group": "*", "kind": "*"}]}
    lab.kube.patch("AppProject", project, "argocd", {"spec": spec})
    tenant.deploy({"auth.enabled": False, "db.enabled": False, "namespace": True}, project=project)
    assert f"Namespace/{name}" in names(tenant.delete()["deleted"])


@pytest.mark.parametrize("kind", kinds())
def test_keep_volumes_keeps_what_an_operator_or_a_stateful_set_owns(lab, name, kind):
    subject = Habitual(lab, name, kind)
    subject.deploy({"auth.enabled": False, "db.retention": OWNING, "operator": True})
    subject.be_the_operator()
    before = subject.seen()
    result = subject.delete(keep_volumes=True)
    assert (subject.seen().volumes, subject.seen().keys) == (before.volumes, before.keys)
    assert {f"{CLAIM}/{name}-widget", f"Secret/{name}-widget", f"{CLAIM}/data-{name}-db-0"} <= names(result["retained"])
    assert f"Widget {NAMESPACE}/{name}" in warnings_of(result)
    assert (result["leftovers"], lab.kube.get("Pod", f"{name}-db-0", NAMESPACE)) == ([], None)
    assert subject.deploy({}, reuse_data=True)["empty_volumes"] == []
    assert subject.seen().volumes == before.volumes


@contextlib.contextmanager
def busy_controller(subject, argocd):
    def skip(value):
        skipped = {"argocd.argoproj.io/skip-reconcile": value}
        subject.kube.patch("Application", subject.name, "argocd", {"metadata": {"annotations": skipped}})

    # The annotation does not stop work that is queued already, as a resync's is for up to a minute.
    argocd.before = lambda request: LOSE_REPLY if "refresh=" in request.path else None
    skip("true")
    yield
    argocd.before = lambda request: None
    skip(None)


@pytest.mark.parametrize("option", ["keep_volumes", "delete_volumes", None])
def test_a_delete_knows_of_a_volume_that_a_busy_controller_has_yet_to_list(lab, name, later, relay, option):
    subject, argocd = Habitual(lab, name, "plain"), relay(lab.argocd_url)
    subject.deploy({"auth.enabled": False, "operator": True})
    subject.refresh()
    with busy_controller(subject, argocd):
        be_the_operator(lab.kube, NAMESPACE, name)
        before = subject.seen()
        deleting = later(subject.delete, argocd_url=argocd.url, **({option: True} if option else {}))
        eventually(lambda: sum("refresh=" in each.path for each in argocd.requests) > 1, "the task to wait for Argo CD")
    deleted, after = {each["uid"] for each in deleting.result()["deleted"]}, subject.seen()

    if option == "keep_volumes":
        assert (after.volumes, after.keys) == (before.volumes, before.keys)
    else:
        assert (before.volumes[f"{name}-widget"] in deleted, f"{name}-widget" in after.volumes) == (True, False)


def test_no_cascade_starts_before_the_controller_has_listed_the_volumes(lab, name, relay):
    subject, argocd = Habitual(lab, name, "plain"), relay(lab.argocd_url)
    # Under label tracking, the task would wait for the controller to see its mark on a StatefulSet's claim.
    subject.deploy({"auth.enabled": False, "db.enabled": False, "operator": True})
    with busy_controller(subject, argocd):
        be_the_operator(lab.kube, NAMESPACE, name)
        warnings, live = warnings_of(subject.delete(wait=False, argocd_url=argocd.url)), subject.live()

    assert living_uid(live)
    assert "has not started: Argo CD cannot list its objects (its application controller" in warnings
    assert f"{CLAIM}/{name}-widget" in names(subject.delete()["deleted"])


def test_a_delete_does_not_wait_for_a_refresh_that_argo_cd_refuses(lab, name, relay):
    subject, argocd = Habitual(lab, name, "plain"), relay(lab.argocd_url)
    subject.spec["project"] = own_project(subject)
    subject.deploy({"auth.enabled": False, "db.enabled": False})
    lab.kube.delete("AppProject", name, "argocd")
    eventually(lambda: not lab.argocd.call("GET", f"/projects/{name}", allow=[404]), "the project to go")
    assert "Bring its project" in subject.delete_fails("stalled", argocd_url=argocd.url)["msg"]
    assert sum("refresh=" in each.path for each in argocd.requests) <= 2


def test_keep_volumes_starts_no_cascade_while_a_dead_cluster_hides_what_an_operator_owns(lab, name, cluster):
    subject = Habitual(lab, name, "plain")
    subject.spec["destination"] = {"name": cluster.name, "namespace": NAMESPACE}
    subject.deploy({"auth.enabled": False, "files.enabled": False, "db.enabled": False, "operator": True})
    subject.be_the_operator()
    before = subject.seen()
    await_outage(subject, cluster)
    subject.delete_fails("stalled", keep_volumes=True, stall_timeout=1)
    assert living_uid(subject.live())

    cluster.revive()
    # For ten minutes the controller writes no tree to Redis that it has written before.
    subject.kube.patch("ConfigMap", f"{name}-config", NAMESPACE, {"metadata": {"labels": {"outage": "over"}}})
    subject.delete(keep_volumes=True)
    assert (subject.seen().volumes, subject.seen().keys) == (before.volumes, before.keys)


@pytest.mark.essential
def test_delete_volumes_after_the_delete_frees_the_code_and_runs_no_hook(lab, name):
    tenant = Habitual(lab, name, "instance")
    tenant.deploy({"hook": "PostDelete"})
    before = tenant.seen()
    tenant.delete(keep_volumes=True)
    hook = uid(lab.kube.get("Job", f"{name}-hook", NAMESPACE))
    predicted, result = tenant.delete(delete_volumes=True, check=True), tenant.delete(delete_volumes=True)
    assert set(before.volumes.values()) <= {each["uid"] for each in result["deleted"]}
    assert (names(predicted["deleted"]), result["retained"]) == (names(result["deleted"]), [])
    assert (tenant.seen().volumes, tenant.seen().keys) == ({}, {})
    assert uid(lab.kube.get("Job", f"{name}-hook", NAMESPACE)) in (hook, None)
    assert not tenant.delete(delete_volumes=True)["changed"]
    tenant.deploy({})


def test_delete_volumes_after_the_delete_takes_only_the_uid_on_record(lab, name):
    tenant = Habitual(lab, name, "instance")
    tenant.deploy({"auth.enabled": False, "db.enabled": False})
    tenant.delete(keep_volumes=True)
    old = lab.kube.get(CLAIM, f"{name}-files", NAMESPACE)
    lab.kube.delete(CLAIM, f"{name}-files", NAMESPACE)
    eventually(lambda: not lab.kube.get(CLAIM, f"{name}-files", NAMESPACE), "the claim to go")
    marks = {part: old["metadata"].get(part) for part in ("annotations", "labels")}
    new = lab.kube.create(CLAIM, f"{name}-files", NAMESPACE, marks, spec=claim_manifest("")["spec"])
    tenant.delete(delete_volumes=True)
    assert claim_uid(lab.kube, f"{name}-files") == uid(new)


@pytest.mark.parametrize("kind", kinds())
def test_a_move_carries_no_data_and_so_needs_keep_volumes_false(lab, name, elsewhere, kind):
    subject = Habitual(lab, name, kind)
    subject.deploy({"auth.enabled": False, "db.enabled": False})
    subject.namespace = elsewhere
    assert "keep_volumes" in subject.refused({}, preflight=True, reuse_data=True)["msg"]
    asked = {"reuse_data": True, "keep_volumes": False}
    old = subject.deploy({}, preflight=True, **asked)["replaces"]
    ok(subject.module, **subject.identity, state="absent", **asked)
    assert f"{elsewhere}/{name}-files" in warnings_of(subject.deploy({}, uid=old, **asked))


def test_without_a_ledger_an_older_claim_is_inherited(app):
    app.create(objects=[stateful_set(app.name)])
    delete_behind_our_back(app)
    # Time stamps are whole seconds.
    time.sleep(1)
    result = app.create(objects=[stateful_set(app.name)])
    assert names(result["inherited"]) == {f"{CLAIM}/data-{app.name}-0"}
    assert f"data-{app.name}-0" in warnings_of(result)


@pytest.mark.parametrize("what", ["volume", "password"])
def test_what_is_lost_against_the_plan_fails_the_task_and_stops_a_fleet(lab, name, relay, what):
    tenant, argocd = Habitual(lab, name, "instance"), relay(lab.argocd_url)
    tenant.deploy({"db.enabled": False})

    def lose_it_once_planned(request):
        if tenant.operation() == ("instance-update", "running"):
            argocd.before = lambda request: None
            if what == "volume":
                lab.kube.delete(CLAIM, f"{name}-files", NAMESPACE)
            else:
                lab.kube.patch("Secret", f"{name}-auth", NAMESPACE, {"stringData": {"password": "another"}})

    argocd.before = lose_it_once_planned
    instances = [tenant.params({}), {**tenant.params({}), "code": f"{name}-next"}]
    instances = [{key: value for key, value in each.items() if key != "wait_timeout"} for each in instances]
    result = fails("data_lost", "tower_fleet", instances=instances, concurrency=1, argocd_url=argocd.url)
    assert {"volume": f"{name}-files", "password": f"password of Secret {NAMESPACE}/{name}-auth"}[what] in result["msg"]
    assert result["instances"][1]["skipped"]
