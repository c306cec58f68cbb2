"""A rollback brings back an earlier good state, takes no volume, and overwrites nobody's change."""

import json

import pytest

from lab.kubelet import UNREADY
from lab.processes import eventually
from lab.start_gitea import CHARTS

from ..driver import converges, fails, ok, playbook, run
from ..support.http_relay import LOSE_REPLY, LOSE_REQUEST
from .doomed_jobs import kill_at
from .habitual import Habitual
from .situations import CLAIM, claim_manifest, claim_uid, told_once_and_last
from .subjects import Tenant, workload

pytestmark = pytest.mark.usefixtures("in_kubernetes")
BROKEN = {"podAnnotations": {UNREADY: "true"}}
ROLLING_BACK = {"on_failure": "rollback", "stall_timeout": 12}


def version(number, **more):
    return {"settings": {"v": number}, **more}


def chart_files():
    return {str(path.relative_to(CHARTS / "instance")): path.read_text() for path in CHARTS.glob("instance/**/*.*")}


def chart_of(tenant):
    return tenant.object("Service")["metadata"]["annotations"]["lab.example/chart"]


def test_values_addons_and_chart_come_back_as_a_new_commit(lab, tenant):
    files = chart_files()
    lab.gitea.create_repo(chart := f"{lab.org}/{tenant.name}-chart", files)
    own_chart = {"chart_repo": f"{lab.gitea_url}/{chart}.git"}
    first, old_chart = tenant.create(values="# Gold.\nsettings: {v: 1}\n", **own_chart)["commit"], chart_of(tenant)
    fails("not_found", tenant.module, code=tenant.name, rollback_to="previous")
    ok("tower_addon", code=tenant.name, name="backup")
    newer = lab.gitea.commit(chart, {"Chart.yaml": files["Chart.yaml"].replace(old_chart, "9.9.9")})
    tenant.create(
        values=version(2, extraObjects=[claim_manifest(f"{tenant.name}-more")]), chart_revision=newer, **own_chart
    )
    commits, volume = len(tenant.commits()), claim_uid(tenant.kube, f"{tenant.name}-more")

    converges(tenant.module, code=tenant.name, rollback_to="previous", delete_volumes=True)
    assert (tenant.settings(), chart_of(tenant), len(tenant.commits())) == ({"v": 1}, old_chart, commits + 1)
    assert tenant.object("ConfigMap", "-addon-backup")
    assert claim_uid(tenant.kube, f"{tenant.name}-more") == volume

    playbook("instance_rollback", instance_code=tenant.name, instance_rollback_to=first[:10])
    assert (tenant.object("ConfigMap", "-addon-backup"), tenant.file()) == (None, "# Gold.\nsettings: {v: 1}\n")
    assert "last good commits" in fails("not_found", tenant.module, code=tenant.name, rollback_to="0" * 40)["msg"]


def test_a_commit_by_hand_is_overwritten_only_by_name(shared_tenant):
    tenant = shared_tenant
    first = tenant.create(values=version(1))["commit"]
    update = tenant.create(values=version(2))["operation"]
    tenant.host.commit({tenant.path: "settings: {v: by hand}\n"})
    for target in ("previous", f"before:{update}"):
        fails("conflict", tenant.module, code=tenant.name, rollback_to=target)
    assert "by hand" in tenant.file()
    ok(tenant.module, code=tenant.name, rollback_to=first)
    assert (tenant.settings(), tenant.host.read("tenants/neighbour/values.yaml")) == ({"v": 1}, "replicas: 3\n")


def test_a_stalled_update_is_undone_and_its_volume_never_went(tenant):
    tenant.create(values=version(1))
    volume = claim_uid(tenant.kube, f"{tenant.name}-data")
    values = version(2, **BROKEN, persistence={"enabled": False})
    failed = tenant.create_fails("stalled", values=values, delete_volumes=True, **ROLLING_BACK)
    assert (failed["rolled_back"], tenant.settings(), tenant.is_well()) == (True, {"v": 1}, True)
    assert claim_uid(tenant.kube, f"{tenant.name}-data") == volume
    assert [each["status"] for each in ok("tower_instance_info", code=tenant.name)["operations"]][1:] == [
        "failed",
        "succeeded",
    ]


@pytest.mark.parametrize("fault", [LOSE_REQUEST, LOSE_REPLY])
def test_it_survives_a_kill(tenant, relay, fault):
    """Either right after its commit, or as it records the failure."""
    tenant.create(values=version(1))
    params = tenant.present(values=version(2, **BROKEN), **ROLLING_BACK)
    kill_at(relay, tenant, params, "values" if fault == LOSE_REPLY else "closed record", fault)
    tenant.age_lease()
    assert fails("stalled", tenant.module, **params)["rolled_back"]
    assert (tenant.settings(), tenant.is_well()) == ({"v": 1}, True)


def test_a_commit_during_the_failing_rollout_stands(tenant, later):
    tenant.create(values=version(1))
    job = later(run, tenant.module, **tenant.present(values=version(2, **BROKEN), **ROLLING_BACK))
    eventually(lambda: tenant.settings() == {"v": 2}, "the rollout")
    tenant.lab.gitea.commit(tenant.repo_name, {"values.yaml": (theirs := json.dumps(version(3, **BROKEN)))})
    assert (job.result()["rolled_back"], tenant.file()) == (False, theirs)


def test_a_plain_application_gets_its_spec_back_also_after_a_kill(recorded, relay):
    app = recorded
    app.create(objects=[workload(app.name)])
    spec = app.live()["spec"]
    params = app.present([workload(app.name, pod_annotations={UNREADY: "true"})], **ROLLING_BACK)
    kill_at(relay, app, params, "application", LOSE_REPLY)
    app.age_lease()
    assert fails("stalled", app.module, **params)["rolled_back"]
    assert (app.live()["spec"], app.is_well()) == (spec, True)
    assert "previous-spec" not in str(app.live()["metadata"]["annotations"])


def test_a_rollout_undoes_its_failed_batch_and_no_other(lab, name, tmp_path):
    tenants = [Tenant(lab, f"{name}-{index}") for index in range(4)]
    listed = [{"code": each.name, "values": version(1, replicas=0)} for each in tenants]
    # Only this one has a pod, which the change breaks.
    listed[3]["values"] = version(1)
    ok("tower_fleet", instances=listed, chart_repo=lab.chart_repo)
    (source := tmp_path / "tower.yml").write_text("plugin: gitops.lifecycle.tower\n")
    answers = {"instance_values": json.dumps(version(2, **BROKEN)), "instance_stall_timeout": 15, "fleet_batch": 2}
    output = playbook(
        "fleet_rollout", "-i", source, "--limit", f"{name}-*", succeeds=False, fleet_rollback="true", **answers
    )
    assert [each.settings()["v"] for each in tenants] == [2, 2, 1, 1]
    assert (tenants[3].is_well(), "failed (stalled), and rolled back" in output) == (True, True)


@pytest.mark.parametrize("during_a_review", [False, True])
def test_previous_does_not_go_back_past_a_commit_by_hand(tenant, during_a_review):
    tenant.create(values=version(1))
    if during_a_review:
        tenant.create_fails("awaiting_approval", values=version(3), review=True)
    # It is never healthy, so it is no state to go back to.
    tenant.lab.gitea.commit(tenant.repo_name, {"values.yaml": json.dumps(version(1, fix="by hand", **BROKEN))})
    overlay = {"spec": {"revisionHistoryLimit": 3}}
    update = tenant.create(values=version(2, fix="by hand"), application=overlay, on_failure="rollback")
    assert any("not this task's other changes" in each for each in update["warnings"])
    fails("conflict", tenant.module, code=tenant.name, rollback_to="previous")
    assert "by hand" in tenant.file()


def test_a_failed_update_has_not_pruned_a_generated_password(lab, tenant):
    files = chart_files()
    files["templates/db.yaml"] = (
        "{{- if .Values.db }}\napiVersion: v1\nkind: Secret\nmetadata: {name: {{ .Release.Name }}-db}\n"
        "data: {password: {{ randAlphaNum 20 | b64enc | quote }} }\n{{- end }}\n"
    )
    lab.gitea.create_repo(chart := f"{lab.org}/{tenant.name}-chart", files)
    tenant.create(values=version(1, db=True), chart_repo=chart)
    password = tenant.object("Secret", "-db")["data"]
    assert tenant.create_fails("stalled", values=version(2, **BROKEN), chart_repo=chart, **ROLLING_BACK)["rolled_back"]
    assert tenant.object("Secret", "-db")["data"] == password


@pytest.mark.parametrize("had_it", [False, True])
def test_a_rollback_prunes_what_is_broken_though_the_change_touched_a_secret(lab, name, had_it):
    tenant = Habitual(lab, name, "instance")
    tenant.deploy({"auth.token": had_it})
    before, params = tenant.seen(), tenant.params({"auth.token": not had_it, "broken": True})
    assert fails("stalled", tenant.module, **params, **ROLLING_BACK)["rolled_back"]
    assert (tenant.object("Pod", "-broken"), tenant.seen().volumes) == (None, before.volumes)
    assert before.keys.items() <= tenant.seen().keys.items()


@pytest.mark.parametrize("keeps_a_volume", [False, True])
def test_a_repair_prunes_what_is_broken_first_and_the_data_last(lab, name, keeps_a_volume):
    tenant = Habitual(lab, name, "instance")
    tenant.deploy({"broken": True, "db.enabled": keeps_a_volume}, wait_for="synced")
    before, change = tenant.seen(), {"broken": False, "files.enabled": False, "db.enabled": False}
    result = tenant.deploy(
        {**change, "auth.enabled": False}, delete_volumes=True, on_failure="rollback", stall_timeout=12
    )
    gone = [CLAIM, "Pod", "StatefulSet" if keeps_a_volume else "Secret"]
    assert sorted(each["kind"] for each in result["deleted"]) == gone
    assert [*tenant.seen().volumes] == [f"data-{name}-db-0"] * keeps_a_volume
    assert tenant.seen().keys == (before.keys if keeps_a_volume else {})


def test_what_was_broken_before_a_change_does_not_stall_it_unseen(tenant, relay):
    tenant.create(values=version(1, **BROKEN), wait_for="synced")
    argocd, lost = relay(tenant.lab.argocd_url), [LOSE_REQUEST]

    def lose_the_first_refresh(request):
        is_due = lost and "refresh=" in request.path and UNREADY not in tenant.file()
        return lost.pop() if is_due else None

    argocd.before = lose_the_first_refresh
    # On a busy machine it may well stall later.
    run(tenant.module, **tenant.present(values=version(2), stall_timeout=2, argocd_url=argocd.url))
    assert not lost
    assert tenant.commits()[0]["sha"] in tenant.live()["status"]["sync"]["revisions"]


def test_auto_prune_takes_no_volume_in_a_rollback_without_the_gate(app):
    def spec(*objects):
        return app.spec(list(objects), syncPolicy={"automated": {"prune": True, "selfHeal": True}})

    app.create(spec=spec(workload(app.name)), guard=False)
    broken = spec(workload(app.name, pod_annotations={UNREADY: "true"}), claim_manifest(app.name))
    assert not app.create_fails("stalled", spec=broken, guard=False, **ROLLING_BACK)["rolled_back"]
    assert claim_uid(app.kube, app.name)


def test_a_plain_rollback_goes_to_the_last_healthy_spec_and_not_to_a_killed_jobs(recorded, relay):
    def objects(number, **more):
        return [recorded.config(data={"v": number}), workload(recorded.name, **more)]

    recorded.create(objects=objects("1"))
    kill_at(relay, recorded, recorded.present(objects("2"), **ROLLING_BACK), "application", LOSE_REPLY)
    recorded.age_lease()
    recorded.create(objects=objects("2"))
    recorded.create_fails("stalled", objects=objects("3", pod_annotations={UNREADY: "true"}), **ROLLING_BACK)
    assert recorded.object("ConfigMap", "-config")["data"] == {"v": "2"}


def test_a_rollout_refuses_a_change_that_it_could_not_undo(tmp_path):
    (hosts := tmp_path / "hosts").write_text("[state_present]\nacme\n")
    change = {"instance_application": {"labels": {"team": "red"}}, "fleet_rollback": True}
    output = playbook("fleet_rollout", "-i", hosts, succeeds=False, **change)
    assert "cannot be combined with instance_application" in told_once_and_last(output, "invalid_input")[1]
