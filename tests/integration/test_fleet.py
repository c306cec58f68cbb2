"""Many instances: tower_fleet, the audit, the inventory, and the playbooks built on them."""

import json

import pytest

from lab.processes import eventually

from ..driver import command, fails, ok, playbook
from .situations import told_once_and_last
from .subjects import Tenant, names

UNREADY = {"podAnnotations": {"lab.example/unready": "true"}}


@pytest.fixture
def fleet(lab, name):
    """A ledger of the test's own, so that its audit sees only the test's instances."""
    return {"ledger_repo": f"{name}-ledger", "chart_repo": lab.chart_repo, "wait_timeout": 400}


def test_dependency_order_one_stream_and_no_write_when_unchanged(lab, name, fleet, relay):
    db, web, other = (Tenant(lab, f"{name}-{part}") for part in ("db", "web", "other"))
    instances = [{"code": web.name, "depends_on": [db.name]}, {"code": db.name}, {"code": other.name}]
    argocd, gitea = relay(lab.argocd_url), relay(lab.gitea_url)
    watched = {**fleet, "argocd_url": argocd.url, "gitea_url": gitea.url}
    cyclic = [*instances[:1], {"code": db.name, "depends_on": [web.name]}]
    assert "cycle" in fails("invalid_input", "tower_fleet", **watched, instances=cyclic)["msg"]
    assert (
        "instances[3]"
        in fails("invalid_input", "tower_fleet", **watched, instances=[*instances, {"code": "Bad"}])["msg"]
    )
    assert ok("tower_fleet", **watched, instances=instances, check=True)["changed"]
    assert argocd.writes + gitea.writes == []

    created = ok("tower_fleet", **watched, instances=instances)
    assert [each["code"] for each in created["instances"]] == [web.name, db.name, other.name]
    assert all(each.is_well() for each in (db, web, other))
    assert len(argocd.streams) == 1
    assert db.object("Deployment")["metadata"]["creationTimestamp"] <= web.live()["metadata"]["creationTimestamp"]
    writes = len(argocd.writes + gitea.writes)
    assert not ok("tower_fleet", **watched, instances=instances)["changed"]
    assert len(argocd.writes + gitea.writes) == writes

    fails("protected", "tower_fleet", **fleet, instances=[{"code": db.name}], state="absent")
    both = {"instances": [{"code": db.name}, {"code": web.name}], "state": "absent"}
    assert ok("tower_fleet", **fleet, **both, check=True)["changed"]
    web.hold()
    stalled = fails("stalled", "tower_fleet", **fleet, **both, stall_timeout=3)
    assert (stalled["instances"][0]["skipped"], db.is_well()) == (True, True)
    web.release()
    ok("tower_fleet", **fleet, **both)
    assert (db.live(), web.live(), other.is_well()) == (None, None, True)


def test_a_dependency_is_awaited_although_the_task_does_not_wait(lab, name, fleet):
    db, web = Tenant(lab, f"{name}-db"), Tenant(lab, f"{name}-web")
    instances = [{"code": db.name, "values": UNREADY}, {"code": web.name, "depends_on": [db.name]}]
    result = fails("stalled", "tower_fleet", **fleet, instances=instances, wait=False, stall_timeout=3)
    assert [each["changed"] for each in result["instances"]] == [True, False]
    assert (bool(db.live()), web.live()) == (True, None)


@pytest.mark.essential
def test_a_failure_stops_its_dependants_and_max_failures_all(lab, name, fleet):
    broken = {"code": f"{name}-broken", "values": {"image": {"tag": None}}}
    instances = [broken, {"code": f"{name}-dependant", "depends_on": [broken["code"]]}, {"code": f"{name}-other"}]
    halted = fails("invalid_input", "tower_fleet", **fleet, instances=instances, concurrency=1, max_failures=0)
    assert [each.get("skipped") for each in halted["instances"]] == [None, True, True]
    result = fails("invalid_input", "tower_fleet", **fleet, instances=instances)
    assert [(each.get("failed"), each.get("skipped")) for each in result["instances"]] == [
        (True, None),
        (None, True),
        (None, None),
    ]
    assert [bool(Tenant(lab, each["code"]).live()) for each in instances] == [False, False, True]


def test_the_audit_and_the_inventory(lab, name, fleet, relay, tmp_path):
    parts = ("well", "sick", "stuck", "forced", "no-app", "no-repo", "gone")
    well, sick, stuck, forced, no_app, no_repo, gone = tenants = [Tenant(lab, f"{name}-{part}") for part in parts]
    listed = [
        {"code": each.name, **({"values": UNREADY, "wait_for": "synced"} if each is sick else {})} for each in tenants
    ]
    ok("tower_fleet", **fleet, instances=listed)
    stuck.hold()
    forced.hold()
    endings = [
        {"code": stuck.name, "wait": False},
        {"code": forced.name, "force": True, "stall_timeout": 1},
        {"code": gone.name},
    ]
    ok("tower_fleet", **fleet, instances=endings, state="absent")
    no_app.delete_by_another_tool()
    eventually(lambda: not no_app.live(), "the Application to go")
    lab.gitea.call("DELETE", f"/repos/{no_repo.repo_name}")

    argocd, ledger = relay(lab.argocd_url), {"ledger_repo": fleet["ledger_repo"]}
    findings = {
        each["code"]: set(each["findings"])
        for each in ok("tower_instance_info", **ledger, argocd_url=argocd.url)["instances"]
    }
    assert len(argocd.requests) == 1
    assert (findings[well.name], findings[gone.name], findings[sick.name]) == (set(), set(), {"unhealthy"})
    assert findings[stuck.name] >= {"terminating", "unfinished_operation"}
    assert findings[forced.name] == {"forced", "leftovers"}
    assert findings[no_app.name] == {"repository_without_application"}
    assert "application_without_repository" in findings[no_repo.name]
    printed = playbook("fleet_audit", instance_ledger_repo=fleet["ledger_repo"])
    assert (well.name in printed, "5 of 7 instances need attention" in printed) == (False, True)

    source = tmp_path / "test.tower.yml"
    cache = {"cache": True, "cache_plugin": "jsonfile", "cache_connection": str(tmp_path / "cache")}
    source.write_text(
        json.dumps(
            {
                "plugin": "gitops.lifecycle.tower",
                **ledger,
                **cache,
                "groups": {"flagged": "instance.findings | length > 0"},
            }
        )
    )
    groups = json.loads(command("ansible-inventory", "-i", source, "--list"))
    assert set(groups["cluster_in_cluster"]["hosts"]) == {well.name, sick.name, stuck.name, no_repo.name}
    assert groups["state_deleting"]["hosts"] == [stuck.name]
    assert sick.name in groups["health_progressing"]["hosts"]
    assert well.name not in groups["flagged"]["hosts"]
    assert json.loads(command("ansible-inventory", "-i", source, "--list", env={"GITEA_TOKEN": "wrong"})) == groups


def test_a_rollout_stops_at_the_first_unhealthy_instance(lab, name, fleet, tmp_path):
    tenants = [Tenant(lab, f"{name}-{index}") for index in range(3)]
    listed = [{"code": each.name, "values": {"settings": {"index": index}}} for index, each in enumerate(tenants)]
    listed[1].update(values=UNREADY, wait_for="synced")
    playbook(
        "fleet_converge",
        fleet_instances=json.dumps(listed),
        **{f"instance_{key}": value for key, value in fleet.items()},
    )
    source = tmp_path / "test.tower.yml"
    source.write_text(json.dumps({"plugin": "gitops.lifecycle.tower", "ledger_repo": fleet["ledger_repo"]}))
    rollout = {
        "instance_values": "settings:\n  version: 2\n",
        "fleet_batch": [2, 2, "100%"],
        "instance_stall_timeout": 15,
    }
    lines = told_once_and_last(playbook("fleet_rollout", "-i", source, succeeds=False, **rollout), "stalled")
    assert lines[:3] == [
        f"{name}-0: changed.",
        f"{name}-2: skipped. The rollout had stopped before its batch.",
        f"{name}-1: failed (stalled).",
    ]
    assert (tenants[0].settings(), tenants[2].settings()) == ({"index": 0, "version": 2}, {"index": 2})


def test_a_dead_cluster_is_retired_and_a_live_one_is_not(lab, name, fleet, cluster):
    stranded, safe = [Tenant(lab, f"{name}-{index}") for index in range(2)], Tenant(lab, f"{name}-safe")
    listed = [{"code": each.name, "destination": place} for each, place in zip(stranded, (cluster.name, cluster.url))]
    ok("tower_fleet", **fleet, instances=[*listed, {"code": safe.name}])
    variables = {"cluster_destination": f" {cluster.name} ", "instance_ledger_repo": fleet["ledger_repo"]}
    assert "Nothing shows that this cluster is dead" in playbook("cluster_retire", succeeds=False, **variables)
    assert stranded[0].is_well()
    cluster.kill()
    assert f"{stranded[1].name}-data" in playbook("cluster_retire", **variables)
    assert ([each.live() for each in stranded], safe.is_well(), cluster.is_registered()) == ([None, None], True, False)
    left = ok("tower_instance_info", code=stranded[0].name, ledger_repo=fleet["ledger_repo"])["leftovers"]
    assert f"Deployment/{stranded[0].name}" in names(left)
    assert "changed=0" in playbook("cluster_retire", **variables)
