"""AWX cannot run here, so these use ansible-runner, which is what AWX runs."""

import json
import os
import subprocess
import tempfile

import ansible_runner
import jinja2
import pytest
import yaml

from lab.api import HOLD

from ..driver import ROOT, ansible_environment, ok
from ..support.tools import older_runner
from .subjects import Tenant, is_terminating, uid

SETUP = yaml.safe_load((ROOT / "playbooks/vars/awx.yml").read_text().replace("!unsafe", ""))


@pytest.fixture
def job(lab, tmp_path):
    """Launch a playbook with only what our credential type would inject."""
    fields = {"argocd_url": lab.argocd_url, "argocd_token": lab.secrets["argocd_token"], "ca": "pem", "insecure": False}
    fields.update(gitea_url=lab.gitea_url, gitea_token=lab.secrets["gitea_token"], gitea_org=lab.org)
    injected = {
        key: jinja2.Template(text).render(**fields, tower={"filename": {"ca": lab.ca}})
        for key, text in SETUP["awx_credential_injectors"]["env"].items()
    }
    env = {**dict.fromkeys(lab.environment(), ""), **injected, "ANSIBLE_COLLECTIONS_PATH": os.devnull, "JOB_ID": "42"}

    def launch(name, answers, **options):
        variables = {"awx_job_id": 42, "awx_user_name": "night-shift", **answers}
        places = {
            "private_data_dir": tempfile.mkdtemp(dir=tmp_path),
            "project_dir": str(ROOT),
            "playbook": f"playbooks/{name}.yml",
        }
        return ansible_runner.run(
            **places, extravars=variables, envvars=ansible_environment(**env), quiet=True, **options
        )

    return launch


def artifacts(run):
    return next(event["event_data"]["artifact_data"] for event in run.events if event["event"] == "playbook_on_stats")


@pytest.mark.essential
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


def test_the_workflow_finishes_a_stall_on_a_foreign_finalizer_and_asks_only_then(tenant, job):
    """Walks the nodes as AWX would. Each gets its template's variables, its own, the answers and the artifacts."""
    nodes = {each["identifier"]: each for each in SETUP["awx_workflow_nodes"]}
    playbooks = {each["name"]: each["playbook"] for each in SETUP["awx_templates"]}

    def walk(**answers):
        passed, variables = [], {"instance_code": tenant.name, "instance_stall_timeout": 15, **answers}
        following = ["check"]
        while following:
            node, has_succeeded = nodes[following[0]], True
            passed += following
            if "template" in node:
                inherited = {"instance_merge_values": True, "instance_repo_on_delete": "delete"}
                run = job(playbooks[node["template"]], {**inherited, **node.get("answers", {}), **variables})
                variables, has_succeeded = {**variables, **artifacts(run)}, run.status == "successful"
            following = node.get("success" if has_succeeded else "failure", [])
        return passed

    old = tenant.create(values={"settings": {"plan": "gold"}}, protected=True)["uid"]
    assert "approve" not in walk()
    assert uid(tenant.live()) == old
    tenant.hold()
    answers = {"instance_values": "settings: {seats: 5}", "instance_remove_finalizers": HOLD}
    assert walk(**answers, instance_protected="false") == ["check", "delete", "stalled", "approve", "force", "create"]
    assert (uid(tenant.live()) != old, tenant.settings()) == (True, {"plan": "gold", "seats": 5})


@pytest.mark.parametrize(
    ("playbook", "answers", "reason"),
    [
        ("instance_delete", {"instance_code": None}, "invalid_input"),
        ("instance_restore", {}, "not_found"),
        ("instance_stalled", {}, "conflict"),
        ("instance_recreate", {"instance_stall_timeout": "soon"}, "invalid_input"),
        ("application_recreate", {}, "invalid_input"),
        ("platform_bootstrap", {}, "invalid_input"),
        ("fleet_converge", {"fleet_instances": "```yaml\n- code: a\n```"}, "invalid_input"),
        ("fleet_audit", {"instance_gitea_token": "wrong-wrong"}, "unauthorized"),
        ("cluster_retire", {"cluster_destination": "dead", "instance_gitea_token": "wrong-wrong"}, "unauthorized"),
        ("preflight", {"instance_gitea_org": "nobodys"}, "not_found"),
    ],
)
def test_every_failed_job_publishes_its_reason(name, job, playbook, answers, reason):
    run = job(playbook, {"instance_code": name, **answers})
    (published,) = artifacts(run).values()
    assert (run.status, published["failed"], published["reason"]) == ("failed", True, reason), run.stdout.read()
    assert published["msg"]


def test_progress_does_not_hang_an_older_runner(app, play, tmp_path):
    """These two hang for ever if a task prints from a second thread."""
    app.create()
    app.hold()
    programs = older_runner() / "bin"
    tasks = f"- gitops.lifecycle.argocd_application: {json.dumps(app.absent(force=True, stall_timeout=8))}"
    words = [programs / "ansible-runner", "run", tmp_path, "--playbook", play(tasks)]
    environment = ansible_environment(PATH=f"{programs}{os.pathsep}{os.environ['PATH']}")
    done = subprocess.run(
        words, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=120, check=False
    )
    assert (done.returncode, "waiting for 1 object" in done.stdout, app.live()) == (0, True, None), done.stdout
