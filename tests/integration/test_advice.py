"""Messages and output. Each piece of advice is tested by doing what it says."""

import json

import pytest

from lab.api import HOLD
from lab.processes import eventually

from ..driver import COLLECTIONS, command, playbook, run
from ..support.tools import community_collections
from .situations import (
    FORCE,
    SYNC_OPTIONS,
    begin_a_delete_with_an_endless_backup,
    close_the_window,
    is_at_least,
    own_project,
    stateful_chart,
    warnings_of,
)
from .subjects import App, Tenant

pytestmark = pytest.mark.usefixtures("in_kubernetes")
LOAD_BALANCER = "service.kubernetes.io/load-balancer-cleanup"
QUICK = {"stall_timeout": 3}


def follow(subject, params, pick=0):
    """Run a task, and again with what each failure advises, until it succeeds. Return the reasons on the way."""
    reasons = []
    while (result := run(subject.module, **params)).get("failed"):
        reasons.append(result["reason"])
        assert len(reasons) < 5, result
        assert result["suggested_options"], result
        advised = result["suggested_options"][pick]
        assert all(f"{name}: " in result["msg"] for name in advised.keys() - {"state"})
        if advised.get("state", params.get("state")) == params.get("state"):
            assert {**params, **advised} != params
            params = {**params, **advised}
        else:
            subject.delete(**{**QUICK, **advised})
        # Only a stall is awaited briefly.
        params = {**params, "stall_timeout": 15} if params.get("state") != "absent" else params
    return reasons


def held(tenant):
    tenant.hold()


def protected_and_needed(tenant):
    tenant.create(protected=True)
    Tenant(tenant.lab, f"{tenant.name}-b").create(depends_on=[tenant.name])


def without_a_project(tenant):
    tenant.kube.delete("AppProject", tenant.name, "argocd")
    eventually(lambda: not tenant.lab.argocd.call("GET", f"/projects/{tenant.name}", allow=[404]), "the project to go")


def orphaned_by_another_tool(tenant):
    tenant.delete_by_another_tool(cascade="false")
    eventually(lambda: not tenant.live(), "the Application to go")


@pytest.mark.parametrize(
    ("trouble", "reason"),
    [
        (held, "stalled"),
        (protected_and_needed, "protected"),
        (without_a_project, "stalled"),
        (orphaned_by_another_tool, "leftovers_present"),
    ],
)
def test_the_way_out_of_a_stuck_delete(tenant, trouble, reason):
    tenant.create(project=own_project(tenant))
    trouble(tenant)
    assert follow(tenant, tenant.absent(**QUICK))[0] == reason
    assert (tenant.live(), tenant.repo()["archived"]) == (None, True)


def test_the_way_out_of_an_endless_hook(app):
    begin_a_delete_with_an_endless_backup(app)
    assert set(follow(app, app.absent(**QUICK))) == {"stalled"}
    assert app.live() is None


def test_the_way_out_of_a_missing_approval(app):
    app.create(objects=[app.config(annotations={SYNC_OPTIONS: "Delete=confirm"})])
    refusal = app.delete_fails("awaiting_approval", **FORCE)
    assert ("confirm-deletion" in refusal["msg"], refusal["suggested_options"]) == (True, [])
    if not is_at_least(app.lab, 2, 14):
        pytest.skip("the CLI has confirm-deletion from 2.14")
    cli = ["argocd", "app", "confirm-deletion", app.name, "--server", app.lab.argocd_url.partition("//")[2]]
    app.lab.run([*cli, "--auth-token", app.lab.secrets["argocd_token"], "--server-crt", app.lab.ca])
    app.delete()
    assert app.object("ConfigMap", "-config") is None


def still_deleting(tenant):
    tenant.create()
    tenant.hold()
    tenant.delete(wait=False)


def forced_over_a_load_balancer(tenant):
    tenant.create()
    tenant.hold("Service", "", finalizer=LOAD_BALANCER)
    tenant.delete(**FORCE)


def with_an_earlier_tenants_volume(tenant):
    tenant.create(chart_repo=stateful_chart(tenant.lab))
    tenant.delete()
    return {"chart_repo": stateful_chart(tenant.lab)}


def with_an_unmarked_repository(tenant):
    tenant.lab.gitea.create_repo(tenant.repo_name, {"values.yaml": "{}\n"})


def frozen(tenant):
    close_the_window(tenant, manualSync=True)


@pytest.mark.parametrize(
    ("trouble", "reason", "pick"),
    [
        (still_deleting, "delete_in_progress", 0),
        (forced_over_a_load_balancer, "leftovers_present", 0),
        (with_an_earlier_tenants_volume, "leftovers_present", 0),
        (with_an_unmarked_repository, "not_owned", 0),
        (frozen, "sync_window", -1),
    ],
)
def test_the_way_out_of_a_refused_create(tenant, trouble, reason, pick):
    own_project(tenant)
    options = trouble(tenant) or {}
    assert follow(tenant, tenant.present(project=tenant.name, force=True, **options), pick)[0] == reason
    assert tenant.is_well()


def test_a_commit_that_was_pinned_in_another_repository_is_named_as_the_cause(tenant):
    tenant.create(chart_repo=stateful_chart(tenant.lab))
    tenant.delete()
    refused = run(tenant.module, **tenant.present(reuse_data=True))
    assert refused["reason"] == "invalid_input", refused
    assert "give the revision too" in refused["msg"]
    tenant.create(reuse_data=True, chart_revision="main")


def test_the_way_out_of_a_plain_applications_gate(lab, app):
    app.create()
    app.hold()
    app.delete(wait=False)
    assert follow(app, app.present())[0] == "delete_in_progress"
    assert App(lab, app.name).is_well()


def test_a_role_warns_of_a_near_miss_first_and_ends_with_a_summary(tenant):
    assert "never been an instance" in warnings_of(tenant.delete())
    tenant.create()
    tenant.hold()
    variables = {"instance_code": tenant.name, "instance_stall_timeout": 3, "instance_keep_volumes": True}
    output = playbook("instance_delete", **variables, instance_forse=False)
    assert output.index("instance_forse is not used") < output.index("changed: [localhost]")
    summary = output[output.index("TASK [Summary]") :]
    assert f"{tenant.name}: forced; deleted" in summary
    assert f"kept PersistentVolumeClaim tenants/{tenant.name}-data" in summary
    assert f"left behind ConfigMap tenants/{tenant.name}-config" in summary
    tenant.release()
    assert "never been" not in warnings_of(tenant.delete())


def test_progress_leaves_the_json_callback_valid(app, play, tmp_path):
    app.create()
    app.hold()
    tasks = f"- {{gitops.lifecycle.argocd_application: {json.dumps(app.absent(stall_timeout=7))}, ignore_errors: true}}"
    collections = f"{COLLECTIONS}:{community_collections()}"
    env = {"ANSIBLE_STDOUT_CALLBACK": "ansible.posix.json", "ANSIBLE_COLLECTIONS_PATH": collections}
    progress = command("sh", "-c", 'ansible-playbook "$0" >"$1"', play(tasks), tmp_path / "out.json", env=env)
    assert f"{app.name}: deleting, waiting for 1 object" in progress
    (task,) = json.loads((tmp_path / "out.json").read_text())["plays"][0]["tasks"]
    message = task["hosts"]["localhost"]["msg"]
    assert (message.count(f"{app.name}-config"), HOLD in message) == (1, True)
