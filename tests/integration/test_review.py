"""With `review`, a change waits on a branch until someone merges it."""

import pytest

from lab.processes import eventually

from ..driver import fails, ok
from ..support.http_relay import LOSE_REPLY, LOSE_REQUEST
from .doomed_jobs import kill_at

pytestmark = pytest.mark.usefixtures("in_kubernetes")
CHANGE = {"values": {"settings": {"v": 2}, "password": "never-in-a-pull-request"}, "review": True}


def pulls(tenant):
    return tenant.lab.gitea.call("GET", f"/repos/{tenant.repo_name}/pulls", state="all")


def test_one_pull_request_has_the_preview_and_its_merge_is_rolled_out(lab, tenant):
    tenant.create(values={"settings": {"v": 1}})
    assert tenant.create_fails("awaiting_approval", **CHANGE, check=True)["changed"]
    assert pulls(tenant) == []
    first, again = (tenant.create_fails("awaiting_approval", **CHANGE) for _ in range(2))
    (pull,) = pulls(tenant)
    assert (first["changed"], again["changed"], again["review"]["url"]) == (True, False, pull["html_url"])
    assert f"update `ConfigMap tenants/{tenant.name}-config`" in pull["body"]
    assert "never-in-a-pull-request" not in pull["body"]
    assert (tenant.record()["lease"], tenant.settings(), len(tenant.commits())) == (None, {"v": 1}, 1)

    merge = f"/repos/{tenant.repo_name}/pulls/{pull['number']}/merge"
    eventually(lambda: lab.gitea.call("POST", merge, {"Do": "squash"}, allow=[405]) is not None, "the merge")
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
