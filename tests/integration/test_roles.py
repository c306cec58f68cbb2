"""The roles, through their playbooks, from a plain clone. Molecule covers their idempotence."""

import json
import os
import signal
import subprocess

import pytest

from lab.api import HOLD
from lab.processes import eventually

from ..driver import ROOT, ansible_environment, command, ok, playbook
from ..support import accounts
from .subjects import Tenant, is_terminating, uid


def test_a_re_create_checks_first_and_keeps_the_tenant(tenant):
    old = tenant.create(values={"settings": {"plan": "gold"}}, chart_revision="main")["uid"]
    ok("tower_addon", code=tenant.name, name="backup")
    variables = {"instance_code": tenant.name, "instance_uid": "", "instance_values": " "}
    assert "nowhere" in playbook("instance_recreate", succeeds=False, **variables, instance_destination="nowhere")
    assert "changed=0" not in playbook("instance_recreate", "--check", **variables)
    assert (uid(tenant.live()), is_terminating(tenant.live())) == (old, False)

    tenant.hold()
    # The stall timeout is the rollout's too, whose pod needs some time.
    output = playbook(
        "instance_recreate", **variables, instance_stall_timeout="15", instance_remove_finalizers=f"a/b, {HOLD}"
    )
    steps = ["Start the cascading delete", "Wait for the cascade", "Force the delete", "forcing", "Only then create"]
    assert sorted(steps, key=output.index) == steps
    assert (tenant.is_well(), tenant.settings()) == (True, {"plan": "gold"})
    assert uid(tenant.live()) != old
    assert tenant.object("ConfigMap", "-addon-backup")
    assert tenant.live()["spec"]["sources"][0]["targetRevision"] == "main"


def test_a_killed_re_create_resumes_and_does_not_delete_what_it_made(lab, tenant, relay):
    old = tenant.create(values={"settings": {"plan": "gold"}})["uid"]
    variables = {"instance_code": tenant.name}
    made = []
    for method in ("DELETE", "PUT"):

        def fatal(request, method=method):
            """The preflight's preview has writes of its own."""
            return request.method == method and request.path.partition("?")[0].endswith(f"/{tenant.name}")

        argocd = relay(lab.argocd_url)
        words = ["ansible-playbook", "playbooks/instance_recreate.yml", "-e", json.dumps(variables)]
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        running = subprocess.Popen(
            words, cwd=ROOT, env=ansible_environment(ARGOCD_SERVER=argocd.url), start_new_session=True, **quiet
        )
        argocd.after = lambda request, fatal=fatal, pid=running.pid: fatal(request) and os.killpg(pid, signal.SIGKILL)
        assert running.wait() == -signal.SIGKILL
        made.append(uid(tenant.live()))
        tenant.age_lease()
    playbook("instance_recreate", **variables)
    assert uid(tenant.live()) == made[-1] != old
    assert (tenant.is_well(), tenant.settings()) == (True, {"plan": "gold"})


def test_update_addon_explain_and_restore(tenant):
    code = {"instance_code": tenant.name}
    assert "not_found" in playbook("instance_update", succeeds=False, **code, instance_chart_repo=tenant.lab.chart_repo)
    assert "no repository" in playbook("instance_restore", succeeds=False, **code)
    tenant.create(values={"settings": {"plan": "gold"}})
    playbook("instance_update", **code, instance_values="  settings:\r\n    seats: 5\r\n")
    playbook("instance_addon", **code, addon_name=" backup", addon_config="", addon_state="")
    tenant.hold()
    stalled = playbook("instance_delete", succeeds=False, **code, instance_force="false", instance_stall_timeout=2)
    assert f"delete with instance_force: true and instance_remove_finalizers: [{HOLD}]." in stalled
    explained = playbook("instance_info", **code)
    assert all(words in explained for words in (f"remove_finalizers: [{HOLD}]", "addon-apply", "deleting"))
    tenant.release()
    playbook("instance_restore", **code)
    assert tenant.settings() == {"plan": "gold", "seats": 5}
    assert tenant.object("ConfigMap", "-addon-backup")


def test_application_recreate_checks_first_and_forces_a_stall(app):
    old = app.create()["uid"]
    assert "needs spec or definition" in playbook("application_recreate", succeeds=False, application_name=app.name)
    assert not is_terminating(app.live())
    app.hold()
    definition = json.dumps({"kind": "Application", "metadata": {"name": app.name}, "spec": app.spec()})
    playbook(
        "application_recreate",
        application_definition=definition,
        application_stall_timeout=2,
        application_remove_finalizers=HOLD,
    )
    assert uid(app.live()) != old
    assert app.is_well()
    assert not is_terminating(app.object("ConfigMap", "-config"))


@pytest.mark.parametrize("kind", ["app", "tenant"])
def test_a_preflight_finds_that_the_gate_could_not_promote_its_probe(lab, request, kind):
    subject = request.getfixturevalue(kind)
    rights = [f"applications, {action}, default/{subject.name}" for action in ("get", "create", "delete")]
    token = accounts.argocd_token(lab, "creator", *rights, "projects, get, default")
    assert "right to update" in subject.create_fails("forbidden", preflight=True, argocd_token=token)["msg"]


def test_a_preflight_finds_that_a_repository_could_not_be_made_or_archived(lab, tenant):
    token = accounts.gitea_user(lab, tenant.name)
    accounts.gitea_team(lab, lab.org, tenant.name, "write")
    assert "/repos" in tenant.create_fails("forbidden", preflight=True, gitea_token=token)["msg"]
    tenant.create()
    assert (
        "administrators" in tenant.create_fails("forbidden", preflight=True, reuse_data=True, gitea_token=token)["msg"]
    )
    assert "repo_on_delete: keep" in tenant.delete_fails("forbidden", gitea_token=token)["msg"]
    tenant.delete(repo_on_delete="keep", gitea_token=token)

    # Nor does a deleted code need rights on the project that it was in.
    ok(
        "argocd_project",
        name=tenant.name,
        spec={"sourceRepos": ["*"], "destinations": [{"server": "*", "namespace": "*"}]},
    )
    scoped = accounts.argocd_token(lab, "scoped", f"applications, *, {tenant.name}/*", f"projects, get, {tenant.name}")
    tenant.create(project=tenant.name, argocd_token=scoped)
    assert tenant.live()["spec"]["project"] == tenant.name


def test_application_recreate_tells_what_a_lost_cluster_keeps(app, cluster, play):
    app.create(cluster=cluster.url)
    cluster.unregister()
    tasks = """
    - ansible.builtin.import_role: {name: gitops.lifecycle.application_recreate}
    - ansible.builtin.debug: {msg: "left: {{ application_recreate_result.leftovers[0].name }}"}
    """
    variables = {"application_name": app.name, "application_spec": app.spec()}
    assert f"left: {app.name}-config" in command("ansible-playbook", play(tasks), "-e", json.dumps(variables))
    assert app.is_well()


def test_bootstrap_preflight_and_a_life_with_the_least_rights(lab, name, monkeypatch, tmp_path):
    """The rights here are those of docs/rights.md."""
    monkeypatch.setenv("GITEA_ORG", name)
    place = {"instance_project": name, "instance_chart_repo": lab.chart_repo}
    assert "There is no organisation" in playbook("preflight", succeeds=False, **place)
    reader = {
        "reader_username": f"{name}-reader",
        "reader_password": accounts.gitea_user(lab, f"{name}-reader", "read:repository"),
    }
    bootstrap = {**reader, "project": name, "chart_repo": lab.chart_repo}
    variables = {f"platform_bootstrap_{key}": value for key, value in bootstrap.items()}
    # In a file, since Ansible itself prints its command line.
    (tmp_path / "answers.json").write_text(json.dumps(variables))
    assert reader["reader_password"] not in playbook(
        "platform_bootstrap", "-vvvv", "--diff", "-e", f"@{tmp_path}/answers.json"
    )

    since = {"description": None, "namespaceResourceBlacklist": [{"group": "", "kind": "ResourceQuota"}]}
    project = lab.kube.patch("AppProject", name, "argocd", {"spec": since})["spec"]
    del variables["platform_bootstrap_chart_repo"]
    assert "changed=0" in playbook("platform_bootstrap", **variables)
    assert lab.kube.get("AppProject", name, "argocd")["spec"] == project

    def failing():
        return {
            each["check"]
            for each in ok("tower_preflight", project=name, chart_repo=lab.chart_repo)["checks"]
            if not each["ok"]
        }

    assert failing() == {"repository credential"}
    accounts.gitea_team(lab, name, f"{name}-reader", "read")
    assert failing() == set()

    monkeypatch.setenv("GITEA_TOKEN", accounts.gitea_user(lab, f"{name}-few", "write:organization", "read:repository"))
    accounts.gitea_team(lab, name, f"{name}-few", "write", can_create_org_repo=True)
    assert "ledger" in failing()
    monkeypatch.setenv(
        "GITEA_TOKEN", accounts.gitea_user(lab, f"{name}-jobs", "write:organization", "write:repository")
    )
    accounts.gitea_team(lab, name, f"{name}-jobs", "write", can_create_org_repo=True)
    rights = [f"applications, {action}, {name}/*" for action in ("get", "create", "update", "sync")]
    monkeypatch.setenv("ARGOCD_AUTH_TOKEN", accounts.argocd_token(lab, "least", *rights, f"projects, get, {name}"))
    assert f"applications, delete, {name}/*" in playbook("preflight", succeeds=False, **place)
    tenant = Tenant(lab, name)
    tenant.create(project=name)
    tenant.delete_fails("forbidden")
    tenant.create(values={"replicas": 2})

    accounts.argocd_token(lab, "least", f"applications, delete, {name}/*")
    playbook("preflight", **place)
    tenant.hold()
    assert tenant.delete(force=True, stall_timeout=2)["forced"]
    tenant.release()
    tenant.create(project=name, if_deleting="wait")
    assert tenant.is_well()
    accounts.argocd_token(lab, "least", f"applications, update/*, {name}/*", f"applications, delete/*, {name}/*")
    assert failing() <= {"ledger protection", "push webhook"}
    tenant.hold()
    tenant.delete(force=True, stall_timeout=2, remove_finalizers=[HOLD], delete_first=["Service"])
    eventually(lambda: not tenant.object("ConfigMap", "-config"), "the held object to go")
    assert lab.gitea.repo(f"{name}/tenant-{name}")["archived"]
