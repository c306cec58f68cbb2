"""What awx_setup asks of AWX. AWX cannot run here, so Ansible only works out the arguments of each of its tasks."""

import json
import re

import pytest
import yaml

from ..driver import ROOT, command
from ..support.tools import community_collections

VARIABLES = {
    "awx_scm_url": "https://git.example.com/lifecycle.git",
    # In the place of what is read from AWX.
    "awx_execution_environment": "AWX EE (latest)",
    "awx_present_credentials": [
        {"credential_type": 30, "inputs": {"gitea_url": "https://git.example.com", "gitea_token": "$encrypted$"}}
    ],
    "awx_earlier_fields": ["argocd_token", "gitea_url", "gitea_token"],
    "awx_own_credentials": {"Argo CD's cluster": 5},
    "awx_made_credential": {"id": 4},
    "awx_made_inventories": {"results": [{"id": 2}, {"id": 3}]},
}
HEADER = f"hosts: localhost\nvars_files: [{ROOT}/playbooks/vars/awx.yml]"
TASKS = yaml.safe_load((ROOT / "playbooks/tasks/awx.yml").read_text())


@pytest.fixture
def asked(play, tmp_path):
    """Give the arguments of each call, by module."""

    def work_out(succeeds=True, **variables):
        tasks = []
        for task in TASKS:
            tasks += [task] if task.keys() & {"ansible.builtin.set_fact", "ansible.builtin.assert"} else []
            for module in (key for key in task if key.startswith("awx.awx.")):
                call = {"module": module.rpartition(".")[2], "arguments": task[module]}
                more = {key: task[key] for key in ("loop", "vars") if key in task}
                note = {"calls": "{{ calls | default([]) + [call] }}"}
                tasks.append({"set_fact": note, **more, "vars": {**more.get("vars", {}), "call": call}})
        tasks.append({"copy": {"content": "{{ calls | to_json }}", "dest": str(tmp_path / "calls")}})
        written = yaml.safe_dump(tasks).replace("omit", "none")
        given = json.dumps({**VARIABLES, **variables})
        output = command("ansible-playbook", play(written, HEADER), "-e", given, succeeds=succeeds)
        if not succeeds:
            return output
        found = {}
        for each in json.loads((tmp_path / "calls").read_text()):
            found.setdefault(each["module"], []).append(each["arguments"])
        return found

    return work_out


def survey(template):
    return {each["variable"]: each for each in template["survey_spec"]["spec"]}


def test_a_launch_can_set_only_what_a_survey_asks(asked):
    calls = asked()
    templates = calls["job_template"] + calls["workflow_job_template"]
    assert {each["ask_variables_on_launch"] for each in templates} == {False}
    variables = {name for each in templates for name in survey(each)}
    assert [name for name in variables if re.search("url|token|cert|insecure|platform$|server", name)] == []
    assert {each["ask_variables_on_launch"] for each in asked(awx_ask_variables=True)["job_template"]} == {True}

    by_playbook = {
        each["playbook"].removeprefix("playbooks/").removesuffix(".yml"): each for each in calls["job_template"]
    }
    for_administrators = {"awx_setup", "instances.tower", "admission_guard", "ledger_migrate", "lab_start", "lab_stop"}
    without_template = {*for_administrators, "pull_request_check"}
    assert set(by_playbook) == {path.stem for path in ROOT.glob("playbooks/*.yml")} - without_template
    # Each question is one object, and so means the same everywhere if its answer is always merged.
    assert all(
        each["extra_vars"]["instance_merge_values"] for each in templates[:-1] if "instance_values" in survey(each)
    )

    # Whatever a message may advise can be answered in some survey.
    paths = ROOT.glob("plugins/module_utils/**/*.py")
    source = "".join(path.read_text() for path in paths if not {"_k8s", "flux"} & {*path.parts})
    advised = {
        name
        for call in re.findall(r'(?:remedy|by_delete)\(".*?",(.*?)\)', source)
        for name in re.findall(r"(\w+)=", call)
    }
    assert {"force", "remove_finalizers", "if_frozen"} <= advised
    # No playbook runs argocd_teardown, which alone has at_most.
    assert {f"instance_{name}" for name in advised - {"guard", "ledger", "git_hosts", "at_most"}} <= variables
    # Whoever may launch a job must not choose where its git credentials go.
    assert "instance_git_hosts" not in variables
    # AWX passes a blank answer on, and a blank grace period is refused.
    assert {survey(each)["instance_delete_after"]["required"] for each in templates if "grace" in each["name"]} == {
        True
    }
    assert sum("instance_delete_after" in survey(each) for each in templates) == 1
    assert {"fleet_concurrency", "fleet_max_failures"} <= survey(by_playbook["fleet_converge"]).keys()


def test_every_job_is_given_the_ledger_in_kubernetes(asked):
    calls = asked(awx_ledger="kubernetes", awx_kubernetes_credential="Argo CD's cluster")
    assert {each["extra_vars"]["instance_ledger"] for each in calls["job_template"]} == {"kubernetes"}
    assert {tuple(map(str, each["credentials"])) for each in calls["job_template"]} == {("4", "5")}
    assert calls["inventory_source"][0]["source_vars"]["TOWER_LEDGER"] == "kubernetes"


def test_the_inventory_follows_the_jobs_back_to_the_ledger_in_gitea(asked):
    """AWX keeps the variables of an earlier set-up if none are sent."""
    assert asked()["inventory_source"][0]["source_vars"] == {"TOWER_LEDGER": "gitea"}


@pytest.mark.parametrize(
    ("given", "stored", "is_advised"),
    [({}, {}, True), ({"kubeconfig": "text"}, {}, False), ({}, {"kubeconfig": "$encrypted$"}, False)],
)
def test_a_failed_sync_asks_for_a_kubeconfig_only_if_there_is_none(play, given, stored, is_advised):
    tasks = [each for each in TASKS if "ansible.builtin.debug" in each]
    variables = {"awx_ledger": "kubernetes", "awx_synced": {"id": 1, "status": "failed"}}
    variables |= {"awx_earlier": {"inputs": stored}, **({"awx_credential_values": given} if given else {})}
    output = command("ansible-playbook", play(yaml.safe_dump(tasks), HEADER), "-e", json.dumps(variables))
    assert ("Bootstrap the platform" in output, "give kubeconfig" in output) == (True, is_advised)


def test_the_workflow_checks_first_and_never_deletes_the_repository(asked):
    calls = asked()
    templates = {each["name"]: each for each in calls["job_template"]}
    written = calls["workflow_job_template_node"]
    nodes = {each["identifier"]: each for each in written if "success_nodes" not in each}
    links = {each["identifier"]: each["success_nodes"] + each["failure_nodes"] for each in written[len(nodes) :]}
    assert set(nodes) - {name for following in links.values() for name in following} == {"check"}
    assert [name for name in nodes if "approve" in links[name]] == ["stalled"]
    assert {nodes[name]["extra_data"]["instance_repo_on_delete"] for name in ("delete", "force")} == {"archive"}
    # Or else the approval comes only after the default of ten minutes.
    assert "instance_stall_timeout" in survey(calls["workflow_job_template"][0])
    for node in (each for each in nodes.values() if each["extra_data"]):
        questions = survey(templates[node["unified_job_template"]])
        assert all(answer in questions[name]["choices"] for name, answer in node["extra_data"].items())
        assert not node["extra_data"].keys() & survey(calls["workflow_job_template"][0]).keys()


def test_a_second_set_up_rotates_one_secret_and_updates_the_project(asked):
    calls = asked(awx_rotate=True, awx_credential_values={"argocd_token": "new"})
    assert calls["credential"][0]["inputs"] == {
        **VARIABLES["awx_present_credentials"][0]["inputs"],
        "argocd_token": "new",
    }
    assert (calls["project"][0]["update_project"], calls["project"][0]["default_environment"]) == (
        True,
        "AWX EE (latest)",
    )
    assert calls["inventory_source_update"][0]["inventory"] == calls["inventory_source"][0]["inventory"]


def test_an_upgrade_changes_no_credential_type_that_is_in_use(asked):
    calls = asked()
    assert calls["credential_type"][0]["name"] != "Argo CD and Gitea"
    assert str(calls["credential"][0]["credential_type"]) == "30"
    assert "also give gitea_token" in asked(succeeds=False, awx_credential_values={"kubeconfig": "text"})
    (made,) = asked(awx_credential_values={"kubeconfig": "text", "gitea_token": "new"})["credential"]
    assert (made["credential_type"], "$encrypted$" in str(made)) == (calls["credential_type"][0]["name"], False)


def test_the_setup_fits_the_real_options_of_awx_awx(lab, play):
    """The modules check their options first. What then fails is only the call to a closed port."""
    tasks = f"- {{ansible.builtin.import_tasks: {ROOT}/playbooks/tasks/awx.yml, ignore_errors: true}}"
    setup = yaml.safe_load((ROOT / "playbooks/vars/awx.yml").read_text().replace("!unsafe", ""))
    few = {"awx_templates": setup["awx_templates"][-6:-4], "awx_workflow_nodes": setup["awx_workflow_nodes"][1:3]}
    env = {
        "ANSIBLE_COLLECTIONS_PATH": str(community_collections()),
        "CONTROLLER_HOST": f"http://127.0.0.1:{lab.ports['closed']}",
        "CONTROLLER_OAUTH_TOKEN": "none",
    }
    output = command("ansible-playbook", play(tasks, HEADER), "-e", json.dumps({**VARIABLES, **few}), env=env)
    failures = [line for line in output.splitlines() if line.startswith(("fatal:", "failed:", '    "msg"'))]
    assert len(failures) == 14
    assert all("Connection refused" in line for line in failures), output
