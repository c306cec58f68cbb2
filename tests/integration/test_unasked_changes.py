"""A task does what it was asked, lists it, and does nothing more."""

import json

import pytest
import yaml

from lab.processes import eventually

from ..driver import command, ok
from .situations import (
    CLAIM,
    living_uid,
    planned,
    publish_chart,
    secret_data,
    stateful_chart,
    warnings_of,
)
from .subjects import Progress, is_terminating, manifest, names, stateful_set

PLAN_FIELDS = {"group", "kind", "namespace", "name", "uid", "why", "action"}


def test_check_mode_returns_the_plan_that_the_delete_carries_out(app):
    def entries(result):
        return {(each["kind"], each["name"], each["uid"], each["action"]) for each in result["plan"]}

    app.create(objects=[app.config(), stateful_set(app.name)])
    predicted, result = app.delete(check=True), app.delete()
    assert all(set(each) >= PLAN_FIELDS for each in result["plan"])
    assert entries(predicted) == entries(result)
    assert planned(result, "delete") == names(result["deleted"]) | {f"Application/{app.name}"}
    assert planned(result, "keep") == names(result["retained"]) == {f"{CLAIM}/data-{app.name}-0"}


def test_a_delete_names_a_volume_before_it_takes_it(lab, tenant, relay):
    tenant.create()
    argocd, progress, said_before = relay(lab.argocd_url), Progress(), []

    def note_what_was_said(request):
        if request.method == "DELETE":
            said_before.append(" ".join(progress))

    argocd.before = note_what_was_said
    result = tenant.delete(argocd_url=argocd.url, report=progress)
    assert f"{tenant.name}-data" in said_before[0]
    assert f"{tenant.name}-data" in result["msg"]


def test_an_update_lists_what_it_prunes_and_what_stays(tenant):
    tenant.create(values={"extraObjects": [manifest("Secret", tenant.name)]})
    result = tenant.create(values={"persistence": {"enabled": False}})
    assert (tenant.object("Secret"), bool(living_uid(tenant.object(CLAIM, "-data")))) == (None, True)
    assert names(result["deleted"]) == planned(result, "prune") == {f"Secret/{tenant.name}"}
    assert names(result["retained"]) == {f"{CLAIM}/{tenant.name}-data"}
    assert f"{tenant.name}-data" in warnings_of(result)


@pytest.mark.parametrize("change", [{}, {"values": {"replicas": 2}, "merge_values": True}], ids=["none", "unrelated"])
def test_a_task_does_not_prune_what_somebody_elses_typing_mistake_has_dropped(lab, tenant, change):
    def uids():
        return [living_uid(tenant.object("Secret", "-key")), living_uid(tenant.object("StatefulSet", "-db"))]

    objects = [manifest("Secret", f"{tenant.name}-key"), stateful_set(f"{tenant.name}-db")]
    tenant.create(values={"extraObjects": objects})
    before = uids()
    lab.gitea.commit(tenant.repo_name, {"values.yaml": yaml.safe_dump({"extraObjetcs": objects})})
    result = ok(tenant.module, code=tenant.name, stall_timeout=30, **change)
    assert uids() == before
    assert f"{tenant.name}-key" in warnings_of(result)
    assert f"{tenant.name}-db" in warnings_of(result)
    assert not result.get("deleted")
    assert tenant.object("Deployment")["spec"]["replicas"] == (2 if change else 1)


def test_a_fleet_task_that_has_timed_out_forces_nothing_afterwards(tenant, play):
    tenant.create()
    tenant.hold()
    tenant.delete(wait=False)
    tenant.await_held()
    options = {"instances": [{"code": tenant.name}], "state": "absent", "force": True, "stall_timeout": 7}
    tasks = f"""
        - {{gitops.lifecycle.tower_fleet: {json.dumps(options)}, timeout: 4, ignore_errors: true, register: fleet}}
        - ansible.builtin.assert: {{that: fleet is failed}}
        - ansible.builtin.wait_for: {{timeout: 10}}
    """
    command("ansible-playbook", play(tasks))
    assert is_terminating(tenant.live())
    assert tenant.operation() != ("instance-delete", "forced")


@pytest.fixture
def release(namespace):
    """The options of a Flux release, without the two that say where Helm keeps it."""
    repository = {"name": "charts", "url": "oci://registry.example/charts"}
    return {"name": "web", "namespace": namespace, "chart": "web", "repository": repository, "wait_timeout": 200}


def test_a_helm_release_keeps_the_name_and_namespace_that_a_task_leaves_out(kube, namespace, release):
    ok("flux_helmrelease", **release, release_name="shop", target_namespace=namespace)
    assert not ok("flux_helmrelease", **release)["changed"]
    ok("flux_helmrelease", **release, values={"plan": "gold"})
    spec = kube.get("HelmRelease", "web", namespace)["spec"]
    assert (spec["releaseName"], spec["targetNamespace"], spec["values"]) == ("shop", namespace, {"plan": "gold"})


@pytest.mark.parametrize("option", ["release_name", "target_namespace", "chart"])
def test_a_change_that_makes_flux_uninstall_lists_what_will_go(kube, namespace, release, option):
    installed = {**release, "release_name": "shop", "target_namespace": namespace}
    ok("flux_helmrelease", **installed)
    for check in (True, False):
        result = ok("flux_helmrelease", **{**installed, option: "default"}, check=check)
        assert result["changed"]
        assert warnings_of(result)
        assert "Deployment/web" in planned(result, "delete")
        assert kube.get("HelmRelease", "web", namespace)["metadata"]["generation"] == (1 if check else 2)


def password(subject):
    return secret_data(subject.object("Secret", "-auth"))["password"]


@pytest.mark.disruptive
def test_an_instance_of_the_first_release_keeps_its_generated_password(lab, tenant):
    """Until the update, any CRD that another test added would make Argo CD change the password."""
    tenant.create(chart_repo=stateful_chart(lab))
    live = tenant.live()
    spec = {field: live["spec"][field] for field in ("project", "destination", "sources", "syncPolicy")}
    spec["syncPolicy"]["syncOptions"] = ["CreateNamespace=true"]
    marks = {"gitops.lifecycle/ledger": f"{lab.org}/tower-operations"}
    as_it_made_them = [
        {"op": "replace", "path": "/spec", "value": spec},
        {"op": "replace", "path": "/metadata/annotations", "value": marks},
    ]
    lab.kube.patch("Application", tenant.name, "argocd", as_it_made_them)
    tenant.refresh()
    eventually(lambda: tenant.is_well() and "operation" not in tenant.live(), "Argo CD to settle")
    generated = password(tenant)

    assert not ok(tenant.module, code=tenant.name)["changed"]
    assert tenant.live()["spec"] == spec
    ok(tenant.module, code=tenant.name, values={"web": {"replicas": 2}})
    assert (password(tenant), tenant.object("Deployment", "-web")["spec"]["replicas"]) == (generated, 2)


def test_without_a_volume_a_plain_application_is_only_warned_of_a_generated_password(app):
    template = "{apiVersion: v1, kind: Secret, metadata: {name: %s}, stringData: {key: a{{ randAlpha 9 }} }}"
    source = {"repoURL": publish_chart(app, [template % app.name]), "path": "."}
    app.create(spec=app.spec(source=source))
    warned = warnings_of(app.create(spec=app.spec(source={**source, "helm": {"valuesObject": {"v": 2}}})))
    assert ("ignoreDifferences" in warned, f"key of Secret tenants/{app.name}" in warned) == (True, True)
