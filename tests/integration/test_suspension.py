"""An instance is stopped and started again, also as the grace period of its delete."""

import re

import pytest

from lab.processes import eventually

from ..driver import Job, converges, fails, ok, playbook
from .habitual import OwnChart
from .situations import CLAIM, claim_uid, living_uid, warnings_of
from .subjects import NAMESPACE, Tenant, hook, manifest, names, pod_template, stateful_set, workload

pytestmark = pytest.mark.usefixtures("in_kubernetes")


def busy(name, replicas=2):
    database = stateful_set(f"{name}-db")
    database["spec"].update(replicas=replicas, persistentVolumeClaimRetentionPolicy={"whenScaled": "Delete"})
    job = {"spec": {"template": pod_template(name, restartPolicy="Never")}}
    nightly = {
        **manifest("CronJob", name, spec={"schedule": "0 0 1 1 *", "jobTemplate": job}),
        "apiVersion": "batch/v1",
    }
    return {"extraObjects": [database, nightly, workload(f"{name}-scaled"), hook(name, "PostDelete")]}


def running(tenant):
    pods = [each for each in tenant.kube.list("Pod", NAMESPACE) if each["metadata"]["name"].startswith(tenant.name)]
    nightly = tenant.kube.call("GET", f"/apis/batch/v1/namespaces/{NAMESPACE}/cronjobs/{tenant.name}")
    return len(pods), not nightly["spec"].get("suspend")


def volumes(tenant):
    return [
        claim_uid(tenant.kube, each)
        for each in (f"{tenant.name}-data", *(f"data-{tenant.name}-db-{n}" for n in (0, 1)))
    ]


@pytest.mark.essential
def test_nothing_wakes_it_but_a_resume_which_brings_back_what_ran(lab, tenant):
    tenant.create(values=busy(tenant.name))
    lab.kube.patch("Deployment", f"{tenant.name}-scaled", NAMESPACE, {"spec": {"replicas": 3}})
    eventually(lambda: running(tenant) == (6, True), "the autoscaler's pods")
    before = volumes(tenant)

    converges(tenant.module, code=tenant.name, suspended=True)
    change = {"code": tenant.name, "values": {"settings": {"v": "2"}}, "merge_values": True}
    assert "only stored" in warnings_of(ok("tower_fleet", instances=[change]))
    assert not ok("tower_fleet", instances=[change])["changed"]
    fails("protected", tenant.module, code=tenant.name, values=busy(tenant.name, 1))
    fails("conflict", "argocd_sync", name=tenant.name)
    tenant.refresh()
    (audited,) = (each for each in ok("tower_instance_info")["instances"] if each["code"] == tenant.name)
    assert (running(tenant), volumes(tenant), audited["state"], audited["findings"]) == (
        (0, False),
        before,
        "suspended",
        [],
    )

    converges(tenant.module, code=tenant.name, suspended=False)

    assert (running(tenant), volumes(tenant), tenant.settings(), tenant.is_well()) == (
        (6, True),
        before,
        {"v": "2"},
        True,
    )
    assert tenant.object("StatefulSet", "-db")["spec"]["persistentVolumeClaimRetentionPolicy"]["whenScaled"] == "Delete"


def test_a_killed_suspension_forgets_nothing(lab, tenant, relay):
    tenant.create(values=busy(tenant.name))
    argocd = relay(lab.argocd_url)
    argocd.after = lambda request: job.kill() if request.writes and "/resource?" in request.path else None
    job = Job(tenant.module, code=tenant.name, suspended=True, argocd_url=argocd.url)
    assert job.result() is None
    tenant.age_lease()

    playbook("instance_suspend", instance_code=tenant.name)
    assert running(tenant) == (0, False)
    playbook("instance_resume", instance_code=tenant.name)
    assert running(tenant) == (4, True)


def test_a_new_instance_can_start_suspended_and_keeps_its_password(lab, name):
    tenant = OwnChart(lab, name, {"password": "$random"})
    tenant.deploy({}, suspended=True)
    before = tenant.keys()

    tenant.deploy({})
    lab.expire_renderings(name)
    tenant.deploy({}, suspended=False)

    assert (tenant.keys(), tenant.is_well()) == (before, True)


def test_what_cannot_be_stopped_is_named(tenant):
    tenant.create(values={"extraObjects": [{**manifest("Pod", tenant.name), "spec": pod_template("bare")["spec"]}]})

    assert names(ok(tenant.module, code=tenant.name, suspended=True)["still_running"]) == {f"Pod/{tenant.name}"}


@pytest.mark.parametrize("ledger", ["kubernetes", "gitea"])
def test_a_delete_is_taken_back_in_its_grace_period_and_purged_after_it(lab, name, monkeypatch, ledger):
    if ledger == "gitea":
        monkeypatch.setenv("TOWER_LEDGER", "gitea")
        monkeypatch.setenv("GITEA_ORG", lab.org)
    back, later, due = tenants = [Tenant(lab, f"{name}-{each}") for each in ("back", "later", "due")]
    for each in tenants:
        each.create(values={"extraObjects": [stateful_set(f"{each.name}-db")]}, protected=each is later)
    volume = claim_uid(lab.kube, f"{back.name}-data")

    later.delete_fails("protected", delete_after="30d")
    converges(later.module, **later.absent(delete_after="30d", protected=False))
    back.delete(delete_after="0s")
    playbook(
        "instance_delete",
        instance_code=due.name,
        instance_delete_after="0s",
        instance_delete_volumes=True,
        awx_user_name="ann",
    )
    assert {back.name, due.name} == {*ok("tower_instance_info")["due"]} & {each.name for each in tenants}
    ok(back.module, code=back.name, suspended=False)
    assert not any(each.delete(if_due=True)["changed"] for each in (back, later))
    assert re.search(rf"Due for their delete: .*{due.name}", playbook("fleet_purge"))

    assert (back.is_well(), claim_uid(lab.kube, f"{back.name}-data"), bool(living_uid(later.live())), due.live()) == (
        True,
        volume,
        True,
        None,
    )
    log = [each for each in ok("tower_instance_info", since="1h")["operations"] if each["code"] == due.name]
    assert [each["kind"] for each in log] == ["instance-create", "instance-suspend", "instance-delete"]
    assert (log[1]["actor"]["user"], names(log[2]["deleted_volumes"])) == (
        "ann",
        {f"{CLAIM}/{due.name}-data", f"{CLAIM}/data-{due.name}-db-0"},
    )
    assert [each for each in ok("tower_instance_info", since="2999-01-01")["operations"] if name in each["code"]] == []
    assert not due.delete(delete_after="0s")["changed"]


def test_no_other_change_starts_it_and_a_refused_task_does_not_stop_it(tenant):
    declared = {"code": tenant.name, "application": {"spec": {"syncPolicy": {"automated": {"allowEmpty": True}}}}}
    tenant.create(values=busy(tenant.name))
    fails("conflict", tenant.module, code=tenant.name, suspended=True, namespace="elsewhere")
    fails("protected", tenant.module, code=tenant.name, suspended=True, values=busy(tenant.name, 1))
    assert running(tenant) == (4, True)

    converges(tenant.module, **declared, suspended=True)
    assert not ok(tenant.module, **declared)["changed"]
    assert "only stored" in warnings_of(ok("tower_addon", code=tenant.name, name="mail"))
    assert (
        "suspended: false" in fails("conflict", tenant.module, code=tenant.name, preflight=True, reuse_data=True)["msg"]
    )
    assert ("automated" in tenant.live()["spec"]["syncPolicy"], running(tenant)) == (False, (0, False))

    ok(tenant.module, code=tenant.name, suspended=False)
    assert tenant.live()["spec"]["syncPolicy"]["automated"]["allowEmpty"]


def test_no_create_and_no_new_protection_lands_on_a_grace_period_and_a_restore_ends_it(tenant):
    tenant.create(protected=True)
    begun = playbook("instance_delete", instance_code=tenant.name, instance_delete_after="0s", instance_protected=False)

    tenant.create_fails("delete_in_progress", if_deleting="wait")
    tenant.create_fails("delete_in_progress", must_exist=True, protected=True)
    tenant.create_fails("delete_in_progress", suspended=True)
    assert "is due" in warnings_of(tenant.create(must_exist=True))
    assert "is due" in warnings_of(ok("tower_addon", code=tenant.name, name="mail"))
    assert "is due" in warnings_of(ok(tenant.module, code=tenant.name, rollback_to="previous"))
    for output in (begun, playbook("instance_info", instance_code=tenant.name), playbook("fleet_audit")):
        assert re.search(rf"{tenant.name}\b.* 20\d\d-\d\d-\d\dT", output), output

    playbook("instance_restore", instance_code=tenant.name)
    assert (tenant.delete(if_due=True)["changed"], tenant.is_well()) == (False, True)


def test_a_blank_grace_period_in_a_playbook_deletes_nothing(tenant):
    old = tenant.create()["uid"]

    output = playbook("instance_delete", succeeds=False, instance_code=tenant.name, instance_delete_after=" ")

    assert ("failed (invalid_input)" in output, living_uid(tenant.live())) == (True, old)


def test_a_grace_period_without_a_delete_gets_a_warning(tenant):
    tenant.create()
    entry = {"code": tenant.name, "delete_after": "30d"}

    assert "no effect" in warnings_of(ok(tenant.module, **entry))
    assert "no effect" in warnings_of(ok("tower_fleet", instances=[entry]))
    assert not warnings_of(ok("tower_fleet", instances=[{"code": tenant.name}], delete_after="30d"))


@pytest.mark.parametrize("recorded_option", ["keep_volumes", "delete_volumes"])
def test_a_delete_in_the_grace_period_keeps_what_was_to_be_kept_and_takes_no_more(lab, tenant, recorded_option):
    tenant.create(values={"extraObjects": [stateful_set(f"{tenant.name}-db")]})
    before = volumes(tenant)
    tenant.delete(delete_after="30d", repo_on_delete="keep", **{recorded_option: True})

    tenant.delete()

    own = before[0] if recorded_option == "keep_volumes" else None
    assert (tenant.live(), volumes(tenant), tenant.repo()["archived"]) == (None, [own, *before[1:]], False)


def test_a_delete_in_the_grace_period_keeps_the_namespace_that_was_to_be_kept(lab, tenant):
    tenant.create(namespace=tenant.name, own_namespace=True)
    tenant.delete(delete_after="30d", keep_namespace=True)

    tenant.delete()

    assert (tenant.live(), bool(living_uid(lab.kube.get("Namespace", tenant.name)))) == (None, True)


@pytest.mark.parametrize("asked", ["at first", "at the purge"])
def test_a_purge_keeps_what_any_task_asked_to_keep(lab, tenant, asked):
    tenant.create()
    volume = claim_uid(lab.kube, f"{tenant.name}-data")
    tenant.delete_fails("invalid_input", delete_after="")

    keeping = {"keep_volumes": True, "repo_on_delete": "keep"}

    tenant.delete(delete_after="30d", **(keeping if asked == "at first" else {}))
    tenant.delete(delete_after="0s")
    tenant.delete(if_due=True, **(keeping if asked == "at the purge" else {}))

    assert (tenant.live(), claim_uid(lab.kube, f"{tenant.name}-data")) == (None, volume)
    assert not tenant.repo()["archived"]


@pytest.mark.parametrize("by", ["auto-sync", "scaling"])
def test_one_that_was_started_by_hand_is_not_purged(lab, tenant, by):
    tenant.create()
    tenant.delete(delete_after="0s")
    if by == "scaling":
        lab.kube.patch("Deployment", tenant.name, NAMESPACE, {"spec": {"replicas": 1}})
    else:
        lab.kube.patch("Application", tenant.name, "argocd", {"spec": {"syncPolicy": {"automated": {}}}})

    assert "by hand" in tenant.delete_fails("conflict", if_due=True)["msg"]

    ok(tenant.module, code=tenant.name, suspended=False)
    assert (tenant.is_well(), tenant.delete(if_due=True)["changed"]) == (True, False)
