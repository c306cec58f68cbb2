"""The modules under ansible-playbook: in process, and as ordinary modules."""

import json
import os
import signal
import subprocess
import sys

import pytest

from lab.processes import eventually

from ..driver import ansible_environment, command
from .subjects import uid

WAYS = {"in process": "", "async": "async: 300, poll: 1,"}


@pytest.mark.parametrize("way", WAYS)
def test_keywords_are_honoured_and_no_secret_is_shown(lab, name, play, tmp_path, way):
    (tmp_path / "key").write_text("vault-key")
    vaulted = command("ansible-vault", "encrypt_string", "--vault-password-file", tmp_path / "key", "from the vault")
    (tmp_path / "vars.yml").write_text(f"vaulted: {vaulted}\ntoken: {lab.secrets['gitea_token']}")
    header = f"""hosts: localhost
vars_files: [vars.yml]
environment: {{GITEA_BASE_URL: "{lab.gitea_url}"}}
module_defaults:
  group/gitops.lifecycle.gitea: {{gitea_token: "{{{{ token }}}}"}}
  gitops.lifecycle.gitea_repo: {{owner: {lab.org}, name: {name}}}
  gitops.lifecycle.gitea_repo_info: {{owner: {lab.org}, name: {name}, files: [unsafe]}}"""
    files = (
        """{vaulted: "{{ vaulted }}", unsafe: !unsafe "{{ 1 + 1 }}", values.yaml: "dbPassword: {{ 'hunter2' * 2 }}"}"""
    )
    tasks = f"""
        - {{gitops.lifecycle.gitea_repo: {{description: predicted}}, check_mode: true, register: predicted}}
        - {{gitops.lifecycle.gitea_repo_info: , register: before}}
        - {{{WAYS[way]} gitops.lifecycle.gitea_repo: {{files: {files}}}, diff: true}}
        - {{{WAYS[way]} gitops.lifecycle.gitea_repo: {{private: maybe}}, register: refused, ignore_errors: true}}
        - {{{WAYS[way]} gitops.lifecycle.gitea_repo_info: , register: after}}
        - ansible.builtin.assert:
            that:
              - predicted is changed and before.repositories == []
              - refused.reason == 'invalid_input'
              - after.repositories[0].files.unsafe | length == 11
    """
    blank = {"GITEA_BASE_URL": "", "GITEA_TOKEN": ""}
    output = command(
        "ansible-playbook", play(tasks, header), "-vvvv", "--vault-password-file", tmp_path / "key", env=blank
    )
    assert ("AnsiballZ" in output) == (way == "async")
    assert "dbPassword" in output
    assert lab.secrets["gitea_token"] not in output
    assert "hunter2hunter2" not in output
    assert [lab.gitea.read(f"{lab.org}/{name}", path) for path in ("vaulted", "unsafe")] == [
        "from the vault",
        "{{ 1 + 1 }}",
    ]


def test_a_remote_host_runs_the_ordinary_module(lab, tenant, play, tmp_path):
    # Any transport but the local one counts as remote, so this one need not leave the machine.
    (tmp_path / "connection_plugins").mkdir()
    (tmp_path / "connection_plugins" / "elsewhere.py").write_text(
        "from ansible.plugins.connection.local import DOCUMENTATION as LOCAL, Connection as Local\n"
        "DOCUMENTATION = LOCAL\n"
        "class Connection(Local):\n"
        "    transport = 'elsewhere'\n"
    )
    tasks = f"- gitops.lifecycle.tower_instance: {json.dumps(tenant.present())}"
    variables = {"ansible_connection": "elsewhere", "ansible_python_interpreter": sys.executable, "awx_job_id": 7}
    assert "AnsiballZ_tower_instance" in command("ansible-playbook", play(tasks), "-vvv", "-e", json.dumps(variables))
    assert tenant.is_well()
    assert tenant.record()["operation"]["actor"]["job"] == "7"


def test_a_login_serves_the_play_and_its_token_is_never_shown(lab, play, relay):
    argocd = relay(lab.argocd_url)
    tasks = """
        - {gitops.lifecycle.argocd_login: {argocd_username: admin}, register: login}
        - gitops.lifecycle.argocd_application_info: {name: none, argocd_token: "{{ login.token }}"}
          loop: [1, 2]
    """
    env = {"ARGOCD_SERVER": argocd.url, "ARGOCD_AUTH_TOKEN": "", "ARGOCD_PASSWORD": lab.secrets["argocd_password"]}
    output = command("ansible-playbook", play(tasks), "-vvvv", env=env)
    assert sum(each.method == "POST" for each in argocd.requests) == 1
    assert argocd.requests[-1].headers["Authorization"].split()[1] not in output
    assert lab.secrets["argocd_password"] not in output


def test_no_log_hides_progress_and_warnings(app, play):
    app.create()
    app.hold()
    options = json.dumps(app.absent(force=True, stall_timeout=1))
    tasks = f"- {{gitops.lifecycle.argocd_application: {options}, no_log: true}}"
    assert app.name not in command("ansible-playbook", play(tasks), "-v")
    assert app.live() is None


def test_progress_is_live_and_a_killed_playbook_forces_nothing(tenant, play):
    old = tenant.create()["uid"]
    tenant.hold()
    tasks = f"- gitops.lifecycle.tower_instance: {json.dumps(tenant.absent(force=True, stall_timeout=70))}"
    options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(["ansible-playbook", play(tasks)], env=ansible_environment(), **options) as running:
        heartbeat = next(line for line in running.stdout if "s so far" in line)
        os.kill(running.pid, signal.SIGKILL)
    assert heartbeat.startswith(f"{tenant.name}: deleting, waiting for 1 object: ConfigMap")
    eventually(lambda: tenant.operation() != ("instance-delete", "running"), "the worker to stop")
    assert tenant.record()["operation"]["error"]["reason"] == "lease_lost"
    assert uid(tenant.live()) == old


def test_without_the_kubernetes_package_only_its_modules_fail(play, tmp_path):
    (tmp_path / "kubernetes.py").write_text("raise ImportError")
    tasks = """
        - gitops.lifecycle.argocd_application_info: {name: none}
        - gitops.lifecycle.tower_instance_info: {code: none}
        - {gitops.lifecycle.argocd_application_info: {name: none, ledger: kubernetes}, ignore_errors: true}
        - gitops.lifecycle.k8s_teardown: {kind: Namespace, name: none}
    """
    output = command("ansible-playbook", play(tasks), env={"PYTHONPATH": str(tmp_path)}, succeeds=False)
    assert "Failed to import the required Python library (kubernetes)" in output
    assert ("ok=3" in output, "ignored=1" in output) == (True, True)


@pytest.mark.parametrize("result_format", ["json", "yaml"])
def test_a_report_is_printed_whole(play, result_format):
    line = "a long row, with 'quotes' " * 8
    tasks = f"- gitops.lifecycle.report: {json.dumps({'lines': [line, 'next']})}"

    output = command("ansible-playbook", play(tasks), env={"ANSIBLE_CALLBACK_RESULT_FORMAT": result_format})

    assert output.count(f"\n{line}\nnext\n") == 1
