"""One state gets one verdict, as early as it is certain."""

import json

import pytest

from lab.kubelet import UNREADY
from lab.processes import eventually

from ..driver import command, converges, fails, ok, playbook
from .situations import CLAIM, claim_uid, delete_behind_our_back, is_at_least, living_uid, stateful_chart, warnings_of
from .subjects import CASCADE, NAMESPACE, App, Progress, is_terminating, names, workload

SET = "argocd_applicationset"


def set_spec(app, elements, objects=None, **more):
    template = {"metadata": {"name": f"{app.name}-{{{{.part}}}}", "labels": {"part": "{{.part}}"}}}
    template["spec"] = app.spec(objects, syncPolicy={"automated": {}})
    generating = {"goTemplate": True, "goTemplateOptions": ["missingkey=error"]}
    return {**generating, "generators": [{"list": {"elements": elements}}], "template": template, **more}


def test_a_sets_new_application_is_not_healthy_before_its_pods(app):
    ok(SET, name=app.name, spec=set_spec(app, [{"part": "a"}], [workload(app.name, pod_annotations={UNREADY: "true"})]))
    stall = fails("stalled", app.module, name=f"{app.name}-a", stall_timeout=12)
    assert "drifted" not in warnings_of(stall)


@pytest.mark.parametrize("self_heal", [True, False])
def test_an_object_that_never_gets_synced_has_one_verdict(app, self_heal):
    policy = {"automated": {"selfHeal": self_heal}, "syncOptions": ["Validate=false"]}
    spec = app.spec([workload(app.name, droppedByTheServer="x")], syncPolicy=policy)
    results = [app.create(spec=spec) for _ in range(2)]
    assert [each["changed"] for each in results] == [True, False]
    assert all("ignoreDifferences" in warnings_of(each) for each in results)
    assert app.live()["status"]["sync"]["status"] == "OutOfSync"


def test_a_source_that_renders_nothing_under_auto_prune_fails_at_once(app):
    pruning = {"syncPolicy": {"automated": {"prune": True}}}
    app.create(spec=app.spec(**pruning))
    for check in (False, False, True):
        assert "allowEmpty" in app.create_fails("sync_failed", spec=app.spec([], **pruning), check=check)["msg"]
    assert living_uid(app.object("ConfigMap", "-config"))


def test_an_update_that_would_have_no_effect_says_why(tenant):
    tenant.create(values={"settings": {"a": "file", "b": "file"}})
    helm = "/spec/sources/0/helm"
    overrides = [
        {"op": "add", "path": f"{helm}/valuesObject", "value": {"settings": {"a": "inline"}}},
        {"op": "add", "path": f"{helm}/parameters", "value": [{"name": "settings.b", "value": "parameter"}]},
    ]
    tenant.kube.patch("Application", tenant.name, "argocd", overrides)
    tenant.refresh()
    commits = tenant.commits()
    for key, words in (("a", "inline values"), ("b", "Helm parameter")):
        for check in (True, False):
            refusal = tenant.create_fails("conflict", values={"settings": {key: "new"}}, merge_values=True, check=check)
            assert f"settings.{key} is overridden" in refusal["msg"]
            assert words in refusal["msg"]
    assert tenant.commits() == commits
    tenant.create(values={"settings": {"c": "new"}}, merge_values=True)
    assert tenant.settings() == {"a": "inline", "b": "parameter", "c": "new"}

    tenant.kube.patch("Application", tenant.name, "argocd", {"spec": {"syncPolicy": {"automated": None}}})
    tenant.refresh()
    commits, change = tenant.commits(), {"values": {"replicas": 2}, "merge_values": True}
    assert "auto-sync" in tenant.create_fails("conflict", **change)["msg"]
    fails("conflict", "tower_addon", code=tenant.name, name="backup")
    assert tenant.commits() == commits
    assert "only stored" in warnings_of(tenant.create(**change, wait=False))


def test_the_loser_of_two_updates_is_told(app, later):
    app.create()
    progress = Progress()
    slow = [app.config(), workload(app.name, pod_annotations={UNREADY: "true"})]
    losing = later(app.create_fails, "conflict", objects=slow, report=progress)
    progress.shows("Progressing")
    app.create(objects=[app.config(data={"winner": "true"})], wait=False)
    assert "someone else has changed" in losing.result()["msg"]


def test_delete_volumes_after_another_tools_delete_says_how_they_go(lab, tenant):
    if not is_at_least(lab, 3):
        pytest.skip("under label tracking, another tool's cascade takes this chart's claim")
    tenant.create(chart_repo=stateful_chart(lab))
    delete_behind_our_back(tenant)
    (claim,) = (each["name"] for each in tenant.delete()["retained"] if each["kind"] == CLAIM)
    assert "instance_restore" in tenant.delete_fails("leftovers_present", delete_volumes=True)["msg"]
    assert claim_uid(lab.kube, claim)
    playbook("instance_restore", instance_code=tenant.name)
    converges(tenant.module, **tenant.absent(delete_volumes=True))
    assert lab.kube.get(CLAIM, claim, NAMESPACE) is None


def test_a_delete_in_the_background_is_one_despite_the_usual_finalizer(app):
    app.create(objects=[workload(app.name)])
    (replica_set,) = app.kube.list("ReplicaSet", NAMESPACE, labelSelector=f"app={app.name}")
    where = "ReplicaSet", replica_set["metadata"]["name"], NAMESPACE
    app.kube.hold(*where)
    app.delete(propagation_policy="background", stall_timeout=20)
    assert [app.live(), app.object("Deployment")] == [None, None]
    assert app.kube.get(*where)
    app.kube.release(*where)


def test_a_namespace_that_argo_cd_has_created_is_retained(app):
    place = {"destination": {"name": "in-cluster", "namespace": app.name}}
    app.create(spec=app.spec(**place, syncPolicy={"automated": {}, "syncOptions": ["CreateNamespace=true"]}))
    assert [names(app.delete(check=check)["retained"]) for check in (True, False)] == [{f"Namespace/{app.name}"}] * 2
    assert living_uid(app.kube.get("Namespace", app.name))


def test_a_begun_delete_that_has_failed_has_one_state_everywhere(tenant):
    tenant.create()
    tenant.hold()
    tenant.delete_fails("stalled", delete_first=["ConfigMap"], stall_timeout=2)
    assert living_uid(tenant.live())
    audited = {each["code"]: each["state"] for each in ok("tower_instance_info")["instances"]}
    groups = json.loads(command("ansible-inventory", "-i", "playbooks/instances.tower.yml", "--list"))
    assert ok("tower_instance_info", code=tenant.name)["state"] == audited[tenant.name] == "deleting"
    assert tenant.name in groups["state_deleting"]["hosts"]


def test_a_set_that_cannot_generate_says_why(lab, app):
    templated = set_spec(app, [{"part": "a"}])
    templated["template"]["spec"]["project"] = "{{.part}}"
    for check in (True, False):
        assert "project is a template" in fails("invalid_input", SET, name=app.name, spec=templated, check=check)["msg"]

    gap = set_spec(app, [{"part": "a"}, {"place": "b"}])
    if is_at_least(lab, 2, 13):
        for check in (True, False):
            assert "no entry for key" in fails("invalid_input", SET, name=app.name, spec=gap, check=check)["msg"]
    assert app.kube.get("ApplicationSet", app.name, "argocd") is None

    app.kube.create("ApplicationSet", app.name, "argocd", spec=gap)
    eventually(
        lambda: "no entry for key" in warnings_of(ok(SET, name=app.name, spec=gap, wait=False)), "the condition's quote"
    )
    for check in (True, False):
        assert "no entry for key" in fails("sync_failed", SET, name=app.name, spec=gap, check=check)["msg"]


def test_a_set_that_its_controller_rejects_fails_until_the_cause_is_mended(lab, app):
    spec = set_spec(app, [{"part": "a"}])
    spec["template"]["spec"]["destination"] = {"name": app.name, "namespace": "tenants"}

    assert app.name in fails("sync_failed", SET, name=app.name, spec=spec, adopt=True)["msg"].partition(": ")[2]

    spec["template"]["spec"]["destination"]["name"] = "in-cluster"
    ok(SET, name=app.name, spec=spec)
    eventually(lambda: lab.kube.get("Application", f"{app.name}-a", "argocd"), "its Application")


def test_a_set_that_deletes_in_reverse_makes_progress(lab, app, later):
    if not is_at_least(lab, 3, 2):
        pytest.skip("Argo CD has deletionOrder from 3.2")
    parts = "abc"
    steps = [{"matchExpressions": [{"key": "part", "operator": "In", "values": [part]}]} for part in parts]
    strategy = {"type": "RollingSync", "deletionOrder": "Reverse", "rollingSync": {"steps": steps}}
    spec = set_spec(app, [{"part": part} for part in parts], [app.config("-{{.part}}-config")], strategy=strategy)
    spec["template"]["metadata"]["finalizers"] = [CASCADE]
    ok(SET, name=app.name, spec=spec)
    members = [App(lab, f"{app.name}-{part}") for part in reversed(parts)]
    for each in members:
        eventually(each.is_well, "the rolling sync")
        each.hold()

    deleting = later(ok, SET, name=app.name, state="absent", stall_timeout=20)
    for index, each in enumerate(members):
        each.await_held()
        assert not any(is_terminating(later_one.live()) for later_one in members[index + 1 :])
        with pytest.raises(TimeoutError):
            deleting.exception(timeout=8)
        each.release()
    assert names(deleting.result()["deleted"]) >= {f"ConfigMap/{each.name}-config" for each in members}
    assert app.kube.get("ApplicationSet", app.name, "argocd") is None


def test_a_protected_branch_is_a_clear_refusal_in_both_modes(lab, tenant):
    tenant.create()
    lab.gitea.call("POST", f"/repos/{tenant.repo_name}/branch_protections", {"rule_name": "main"})
    before = tenant.commits(), tenant.record()
    tasks = [
        ("tower_instance", tenant.present(values={"replicas": 2})),
        ("tower_addon", {"code": tenant.name, "name": "backup"}),
        ("gitea_repo", {"owner": lab.org, "name": f"tenant-{tenant.name}", "files": {"notes": "x"}}),
    ]
    for module, params in tasks:
        for check in (True, False):
            assert "branch main" in fails("forbidden", module, **params, check=check)["msg"]
    assert not tenant.create()["changed"]
    assert (tenant.commits(), tenant.record()) == before
