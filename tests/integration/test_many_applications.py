"""Waiting for many Applications, and their inventory."""

import json

from lab.kubelet import UNREADY

from ..driver import command, fails, ok
from .situations import child_manifest, close_the_window, own_project
from .subjects import App, manifest, workload

WAIT = "argocd_wait"


def listed(result):
    return [each["name"] for each in result["applications"]]


def test_by_selector_it_waits_for_the_newest_commit_and_for_enough_of_them(lab, name, later):
    first, second, team = App(lab, f"{name}-a"), App(lab, f"{name}-b"), {"labels": {"team": name}}
    lab.gitea.create_repo(repo := f"{lab.org}/{name}", {"c.json": json.dumps(first.config())})
    first.create(spec=first.spec(source={"repoURL": f"{lab.gitea_url}/{repo}.git", "path": "."}), **team)
    assert not ok(WAIT, selector=f"team={name}", at_least=2, check=True)["ready"]
    lab.gitea.commit(repo, {"c.json": json.dumps(first.config(data={"v": "2"}))})
    waiting = later(ok, WAIT, selector=f"team={name}", at_least=2, wait_timeout=200)
    second.create(objects=[workload(second.name)], **team, wait=False)
    assert listed(waiting.result()) == [first.name, second.name]
    assert (first.object("ConfigMap", "-config")["data"], second.is_well()) == ({"v": "2"}, True)
    assert "at_least is 1" in fails("stalled", WAIT, selector=f"tean={name}", stall_timeout=1)["msg"]


def test_what_cannot_become_ready_ends_it_and_is_named(app):
    def verdict(reason, spec, **more):
        app.create(spec={**spec, "project": app.name}, labels={"team": app.name}, wait=False, validate=False)
        return fails(reason, WAIT, selector=f"team={app.name}", wait_timeout=200, **more)["msg"]

    own_project(app)
    assert "argocd_sync" in verdict("stalled", app.spec(automated=False))
    refused = app.spec([manifest("ConfigMap", "Not A Name")], syncPolicy={"automated": {}, "retry": {"limit": 0}})
    assert "Not A Name" in verdict("sync_failed", refused)
    unready = app.spec([workload(app.name, pod_annotations={UNREADY: "true"})])
    assert "Progressing" in verdict("stalled", unready, stall_timeout=15)
    close_the_window(app)
    verdict("sync_window", app.spec())


def test_for_a_set_it_waits_for_all_that_it_generates(lab, app):
    template = {"metadata": {"name": app.name + "-{{ each }}"}, "spec": app.spec([workload(app.name + "-{{ each }}")])}
    spec = {"generators": [{"list": {"elements": [{"each": "a"}, {"each": "b"}]}}], "template": template}
    fails("not_found", WAIT, applicationset=app.name)
    ok("argocd_applicationset", name=app.name, spec=spec, wait=False)
    found = ok(WAIT, applicationset=app.name, wait_timeout=200, at_least=2 if lab.argocd_version < "3" else 1)
    assert [(each, App(lab, each).is_well()) for each in listed(found)] == [
        (f"{app.name}-a", True),
        (f"{app.name}-b", True),
    ]


def test_for_a_parent_it_waits_for_children_and_grandchildren(lab, app):
    child, grandchild = App(lab, f"{app.name}-child"), App(lab, f"{app.name}-grandchild")
    app.create(objects=[child_manifest(child, [child_manifest(grandchild, [workload(grandchild.name)])])], wait=False)
    assert listed(ok(WAIT, parent=app.name, wait_timeout=200)) == [child.name, grandchild.name]
    assert grandchild.is_well()


def test_plain_applications_are_hosts(lab, app, tenant, in_kubernetes, tmp_path):
    plain, labels = App(lab, f"{app.name}-plain"), {"team": app.name}
    plain.create(labels=labels)
    tenant.create(application={"labels": labels}, wait=False)
    source = {"plugin": "gitops.lifecycle.argocd", "selector": f"team={app.name}"}
    source["keyed_groups"] = [{"prefix": "team", "key": "application.labels.team"}]
    (path := tmp_path / "argocd.yml").write_text(json.dumps(source))
    found = json.loads(command("ansible-inventory", "-i", path, "--list"))
    groups = (
        "applications",
        "project_default",
        "cluster_in_cluster",
        "health_healthy",
        "sync_synced",
        f"team_{app.name}",
    )
    assert [found[each]["hosts"] for each in groups] == [[plain.name]] * len(groups)
    assert plain.live()["metadata"]["uid"] in json.dumps(found["_meta"]["hostvars"][plain.name])


def test_a_server_that_is_named_like_an_application_stays_a_server(lab, name, tmp_path):
    names = [f"{name}-{each}" for each in ("addressed", "grouped", "bare")]
    for each in names:
        App(lab, each).create(labels={"team": name}, wait=False)
    (hosts := tmp_path / "hosts").write_text(
        "{} ansible_host=127.0.0.1\n[web]\n{}\n[web:vars]\nansible_user=deploy\n[gold]\n{}\n".format(*names)
    )
    (path := tmp_path / "argocd.yml").write_text(f"{{plugin: gitops.lifecycle.argocd, selector: team={name}}}")
    output = command("ansible-inventory", "-i", hosts, "-i", path, "--list", "--output", tmp_path / "found")
    variables = json.loads((tmp_path / "found").read_text())["_meta"]["hostvars"]
    assert ["ansible_connection" in variables[each] for each in names] == [False, False, True]
    assert all(each in output for each in names)


def test_what_selects_nothing_is_told_as_that(app):
    for module, more in ((WAIT, {"stall_timeout": 5}), ("argocd_application_info", {})):
        assert "selector" in fails("invalid_input", module, selector="team in (blue", **more)["msg"]
    app.create()
    assert "has 0 child Applications" in fails("stalled", WAIT, parent=app.name, stall_timeout=5)["msg"]
