"""What a person sees of a playbook that fails."""

import json

import pytest

from ..driver import command, playbook
from .situations import told_once_and_last
from .subjects import uid

pytestmark = pytest.mark.usefixtures("in_kubernetes")
WRONG_TOKEN = {f"{prefix}_argocd_token": "wrong-wrong" for prefix in ("instance", "application")}
# Each playbook's variables, and the reason that it fails with.
FAILURES = {
    "instance_addon": ({"addon_name": "mail"}, "not_found"),
    "instance_preview": ({}, "not_found"),
    "instance_restore": ({}, "not_found"),
    "instance_resume": ({}, "not_found"),
    "instance_rollback": ({}, "not_found"),
    "instance_stalled": ({}, "conflict"),
    "instance_suspend": ({}, "not_found"),
    "instance_update": ({}, "not_found"),
    **dict.fromkeys(
        ("instance_check", "instance_create", "instance_delete", "instance_info", "instance_recreate"),
        (WRONG_TOKEN, "unauthorized"),
    ),
    **dict.fromkeys(("fleet_audit", "fleet_purge", "preflight"), (WRONG_TOKEN, "unauthorized")),
    "fleet_rollout": ({}, "not_found"),
    "fleet_converge": ({"fleet_instances": [{"code": "a"}, {"code": "a"}]}, "invalid_input"),
    "cluster_retire": ({"cluster_destination": "dead", **WRONG_TOKEN}, "unauthorized"),
    "application_recreate": ({"application_name": "a", "application_spec": {}, **WRONG_TOKEN}, "unauthorized"),
    "admission_guard": ({"admission_guard_context": "nobodys"}, "invalid_input"),
    "ledger_migrate": ({"instance_gitea_token": "wrong-wrong"}, "unauthorized"),
    "platform_bootstrap": (
        {f"platform_bootstrap_{each}": "no good" for each in ("gitea_org", "reader_username", "reader_password")},
        "invalid_input",
    ),
    "pull_request_check": ({"pull_request_repo": "ftp://127.0.0.1/x", "pull_request_revision": "a"}, "invalid_input"),
}


@pytest.mark.parametrize("job", FAILURES)
def test_a_failure_is_told_once_and_last(name, job):
    variables, reason = FAILURES[job]

    told_once_and_last(playbook(job, succeeds=False, instance_code=name, **variables), reason)


@pytest.mark.essential
def test_a_re_create_stops_at_its_stalled_delete_and_says_what_blocks_it(tenant):
    old = tenant.create()["uid"]
    tenant.hold()
    variables = {"instance_code": tenant.name, "instance_force": False, "instance_stall_timeout": 3}

    output = playbook("instance_recreate", succeeds=False, **variables)

    labels = [line.partition(":")[0].strip() for line in told_once_and_last(output, "stalled")]
    assert (labels, uid(tenant.live())) == ([tenant.name, "What happened", "Blocked by", "Next step"], old)


def test_a_role_in_another_playbook_fails_as_any_task_does(name, play):
    tasks = """
    - block:
        - ansible.builtin.import_role: {name: gitops.lifecycle.instance_create}
      rescue:
        - ansible.builtin.debug: {msg: "rescued from {{ ansible_failed_result.reason }}"}
    """
    variables = json.dumps({"instance_code": name, **WRONG_TOKEN})

    assert "rescued from unauthorized" in command("ansible-playbook", play(tasks), "-e", variables)


@pytest.mark.parametrize("flags", [[], ["--limit", "cluster_eu"]])
def test_a_rollout_fails_if_its_inventory_cannot_be_read(lab, tmp_path, flags):
    (source := tmp_path / "tower.yml").write_text("{plugin: gitops.lifecycle.tower, argocd_token: wrong-wrong}")

    assert "unauthorized" in playbook("fleet_rollout", "-i", source, *flags, succeeds=False)
    assert "The inventory has no" in playbook("fleet_rollout", "-i", tmp_path / "mistyped.yml", *flags, succeeds=False)


def test_a_rollout_fails_if_its_limit_leaves_no_instance(tmp_path):
    (source := tmp_path / "hosts").write_text("web\n[state_present]\nshop\n")

    assert "no instance" in playbook("fleet_rollout", "-i", source, "--limit", "web", succeeds=False)
