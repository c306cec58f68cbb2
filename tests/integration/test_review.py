"""With `review`, a change waits on a branch until someone merges it."""

import pytest

from lab.kubelet import UNREADY
from lab.processes import eventually

from ..driver import fails, ok
from ..support.http_relay import LOSE_REPLY, LOSE_REQUEST
from .doomed_jobs import kill_at

pytestmark = pytest.mark.usefixtures("in_kubernetes")
CHANGE = {"values": {"settings": {"v": 2}, "password": "never-in-a-pull-request"}, "review": True}


def pulls(tenant):
    return tenant.lab.gitea.call("GET", f"/repos/{tenant.repo_name}/pulls", state="all")


def merge(tenant, how="merge", **more):
    path = f"/repos/{tenant.repo_name}/pulls/{pulls(tenant)[0]['number']}/merge"
    eventually(lambda: tenant.lab.gitea.call("POST", path, {"Do": how, **more}, allow=[405]) is not None, "the merge")


def test_one_pull_request_has_the_preview_and_its_merge_is_rolled_out(tenant):
    tenant.create(values={"settings": {"v": 1}})
    assert tenant.create_fails("awaiting_approval", **CHANGE, check=True)["changed"]
    assert pulls(tenant) == []
    first, again = (tenant.create_fails("awaiting_approval", **CHANGE) for _ in range(2))
    (pull,) = pulls(tenant)
    assert (first["changed"], again["changed"], again["review"]["url"]) == (True, False, pull["html_url"])
    assert f"### Changed\n\n- `ConfigMap tenants/{tenant.name}-config`" in pull["body"]
    assert "never-in-a-pull-request" not in pull["body"]
    assert (tenant.record()["lease"], tenant.settings(), len(tenant.commits())) == (None, {"v": 1}, 1)

    merge(tenant, "squash")
    tenant.create(**CHANGE)
    assert (tenant.settings(), tenant.is_well(), tenant.operation()[1]) == ({"v": 2}, True, "succeeded")
    assert not tenant.create(**CHANGE)["changed"]
    assert len(pulls(tenant)) == 1


@pytest.mark.parametrize("fault", [LOSE_REQUEST, LOSE_REPLY])
def test_a_killed_job_leads_to_one_and_a_closed_one_is_a_refusal(lab, tenant, relay, fault):
    tenant.create()
    kill_at(relay, tenant, tenant.present(**CHANGE), "pull request", fault)
    tenant.age_lease()
    tenant.create_fails("awaiting_approval", **CHANGE)
    (pull,) = pulls(tenant)
    lab.gitea.call("PATCH", f"/repos/{tenant.repo_name}/pulls/{pull['number']}", {"state": "closed"})
    assert "closed without a merge" in tenant.create_fails("conflict", **CHANGE)["msg"]
    assert (len(pulls(tenant)), tenant.settings()) == (1, {})


def test_on_any_git_host_it_is_a_branch(shared_tenant):
    tenant, host = shared_tenant, shared_tenant.host
    tenant.create_fails("invalid_input", **CHANGE)
    tenant.create()
    tenant.create_fails("invalid_input", **CHANGE, chart_revision="main")
    addon = {"code": tenant.name, "name": "backup", "review": True}
    (branch,) = {fails("awaiting_approval", "tower_addon", **addon)["review"]["branch"] for _ in range(2)}
    assert "backup" not in (tenant.file("addons.yaml") or "")
    host.git("update-ref", "refs/heads/main", branch)
    ok("tower_addon", **addon)
    assert tenant.object("ConfigMap", "-addon-backup")


def test_what_a_review_cannot_show_is_refused(tenant):
    tenant.create(protected=True)
    before = tenant.live()["metadata"]
    for change in ({"protected": False}, {"application": {"labels": {"team": "red"}}}, {"preflight": True}):
        tenant.create_fails("invalid_input", review=True, **change)
    tenant.delete_fails("invalid_input", review=True, protected=False)
    fails(
        "invalid_input", "tower_addon", code=tenant.name, name="a", state="absent", review=True, on_failure="rollback"
    )
    after = tenant.live()["metadata"]
    assert [after.get(each) for each in ("uid", "labels", "annotations")] == [
        before.get(each) for each in ("uid", "labels", "annotations")
    ]


def test_an_open_review_shows_no_password_and_disturbs_no_other_task(tenant):
    password = "correct horse;battery"
    tenant.create(values={"settings": {"password": password, "v": 1}})
    change = {"values": {"settings": {"v": 2}}, "merge_values": True}
    shown = tenant.create(preview=True, **change)
    tenant.create_fails("awaiting_approval", review=True, **change)
    assert shown["changes"]
    assert "battery" not in str(shown) + pulls(tenant)[0]["body"]
    assert not tenant.create(review=True)["changed"]
    tenant.lab.gitea.commit(tenant.repo_name, {"values.yaml": "settings: {v: by hand}\n"})
    fails("conflict", tenant.module, code=tenant.name, rollback_to="previous")
    assert "by hand" in tenant.file()


def test_a_merge_is_pruned_although_another_update_came_between(tenant):
    tenant.create()
    ok("tower_addon", code=tenant.name, name="backup")
    removal = {"code": tenant.name, "name": "backup", "state": "absent", "review": True}
    fails("awaiting_approval", "tower_addon", **removal)
    tenant.create(values={"settings": {"v": 2}})
    merge(tenant)
    ok("tower_addon", **removal)
    assert not tenant.object("ConfigMap", "-addon-backup")


@pytest.mark.parametrize("deletes_the_branch", [False, True])
def test_a_merge_that_has_failed_can_be_rolled_back(tenant, deletes_the_branch):
    tenant.create(values={"settings": {"v": 1}})
    change = {"values": {"settings": {"v": 2}, "podAnnotations": {UNREADY: "true"}}, "review": True}
    tenant.create_fails("awaiting_approval", **change)
    merge(tenant, delete_branch_after_merge=deletes_the_branch)
    tenant.create_fails("stalled", **change, stall_timeout=5)
    ok(tenant.module, code=tenant.name, rollback_to="previous")
    assert tenant.settings() == {"v": 1}
