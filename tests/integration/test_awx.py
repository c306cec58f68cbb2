"""AWX cannot run here, so these use ansible-runner, which is what AWX runs."""

import json
import os

import ansible_runner
import jinja2
import pytest
import yaml

from ..driver import ROOT, ansible_environment, command, ok
from ..lab.packages import community_collections
from .subjects import Tenant, is_terminating, uid

SETUP = yaml.safe_load((ROOT / "playbooks/vars/awx.yml").read_text().replace("!unsafe", ""))


@pytest.fixture
def job(lab, tmp_path_factory):
    """Launch a playbook with only what our credential type would inject."""
    fields = {"argocd_url": lab.argocd_url, "argocd_token": lab.secrets["argocd_token"], "ca": "pem", "insecure": False}
    fields.update(gitea_url=lab.gitea_url, gitea_token=lab.secrets["gitea_token"], gitea_org=lab.org)
    injected = {
        key: jinja2.Template(text).render(**fields, tower={"filename": lab.ca})
        for key, text in SETUP["awx_credential_injectors"]["env"].items()
    }
    env = {**dict.fromkeys(lab.environment(), ""), **injected, "ANSIBLE_COLLECTIONS_PATH": os.devnull, "JOB_ID": "42"}

    def launch(name, answers, **options):
        variables = {"awx_job_id": 42, "awx_user_name": "night-shift", **answers}
        places = {
            "private_data_dir": str(tmp_path_factory.mktemp("job")),
            "project_dir": str(ROOT),
            "playbook": f"playbooks/{name}.yml",
        }
        return ansible_runner.run(
            **places, extravars=variables, envvars=ansible_environment(**env), quiet=True, **options
        )

    return launch


def artifacts(run):
    return next(event["event_data"]["artifact_data"] for event in run.events if event["event"] == "playbook_on_stats")


def test_a_survey_creates_an_instance_with_live_events_and_an_artifact(lab, name, job):
    tenant = Tenant(lab, f"{name}-a")
    answers = {
        "instance_code": f" {tenant.name} ",
        "instance_values": "settings:\r\n  plan: 'no'\r\n",
        "instance_chart_repo": "",
        "instance_platform": {"chartRepo": lab.chart_repo},
    }
    run = job(
        "instance_create",
        {**answers, "instance_destination": "", "instance_project": None, "instance_protected": "false"},
    )
    assert run.status == "successful", run.stdout.read()
    assert any(event["event"] == "verbose" and f"{tenant.name}: creating" in event["stdout"] for event in run.events)
    assert artifacts(run)[f"tenant_{name}_a"]["uid"] == uid(tenant.live())
    assert tenant.settings() == {"plan": "no"}
    assert tenant.record()["operation"]["actor"] == {"user": "night-shift", "job": "42"}
    assert "night-shift (AWX job 42)" in tenant.commits()[0]["commit"]["message"]
    assert "gitops.lifecycle/protected" not in tenant.live()["metadata"]["annotations"]


def test_a_cancelled_delete_is_relaunched_and_its_force_is_approved(tenant, job):
    old = tenant.create()["uid"]
    tenant.hold()
    seen, answers = [], {"instance_code": tenant.name, "instance_lease_ttl": 20}
    watching = {"event_handler": lambda event: seen.append(event["stdout"]), "settings": {"pexpect_timeout": 1}}
    cancelled = job("instance_delete", answers, **watching, cancel_callback=lambda: "waiting for 1 object" in str(seen))
    assert cancelled.status == "canceled"
    tenant.create_fails("delete_in_progress")

    stalled = job("instance_delete", {**answers, "instance_force": "false", "instance_stall_timeout": 3})
    assert (stalled.status, artifacts(stalled)[f"tenant_{tenant.name}"]["uid"]) == ("failed", old)
    assert is_terminating(tenant.live())
    approved = {**answers, **artifacts(stalled), "instance_as_in_earlier_job": True, "instance_stall_timeout": 1}
    assert artifacts(job("instance_delete", approved))[f"tenant_{tenant.name}"]["forced"]
    tenant.release()
    successor = tenant.create(if_deleting="wait")["uid"]
    assert job("instance_delete", approved).status == "successful"
    assert (uid(tenant.live()), tenant.is_well()) == (successor, True)


def test_two_slices_at_once(lab, name, job, later):
    codes = [f"{name}-{index}" for index in range(3)]
    ok("tower_fleet", instances=[{"code": code} for code in codes], chart_repo=lab.chart_repo)
    rollout = {"instance_values": "settings: {version: 2}", "fleet_batch": ""}
    inventory = str(ROOT / "playbooks/instances.tower.yml")
    # The slices even overlap, which only the ledger keeps apart.
    slices = [
        later(job, "fleet_rollout", rollout, cmdline=f"-i {inventory}", limit=",".join(part))
        for part in (codes[:2], codes[1:])
    ]
    outcomes = [outcome for each in slices for outcome in artifacts(each.result()).values()]
    assert {each.get("reason") for each in outcomes} <= {None, "operation_in_progress"}
    assert len(outcomes) == 4
    assert [(Tenant(lab, code).settings(), len(Tenant(lab, code).commits())) for code in codes] == [
        ({"version": 2}, 2)
    ] * 3


def test_each_playbook_has_a_template_with_a_survey():
    playbooks = {path.stem for path in ROOT.glob("playbooks/*.yml")} - {"awx_setup", "instances.tower"}
    assert {each["playbook"] for each in SETUP["awx_templates"]} == playbooks
    assert {question for each in SETUP["awx_templates"] for question in each["asks"]} == set(SETUP["awx_questions"])


def test_the_setup_fits_the_real_options_of_awx_awx(lab, play):
    """The modules check their options first. What then fails is only the call to a closed port."""
    tasks = f"- {{ansible.builtin.import_tasks: {ROOT}/playbooks/tasks/awx.yml, ignore_errors: true}}"
    header = f"hosts: localhost\nvars_files: [{ROOT}/playbooks/vars/awx.yml]"
    variables = {"awx_scm_url": "https://git.example.com/lifecycle.git", "awx_templates": SETUP["awx_templates"][-5:-3]}
    env = {
        "ANSIBLE_COLLECTIONS_PATH": str(community_collections()),
        "CONTROLLER_HOST": f"http://127.0.0.1:{lab.ports['closed']}",
    }
    output = command(
        "ansible-playbook",
        play(tasks, header),
        "-e",
        json.dumps(variables),
        env={**env, "CONTROLLER_OAUTH_TOKEN": "none"},
    )
    failures = [line for line in output.splitlines() if line.startswith(("fatal:", "failed:"))]
    assert len(failures) == 9
    assert all("Connection refused" in line for line in failures), output
