"""An instance may follow a branch of its chart, which moves on by itself."""

import json

import pytest

from ..driver import converges, fails, ok
from .habitual import in_kubernetes_only
from .situations import await_error, publish_chart
from .subjects import manifest

pytestmark = in_kubernetes_only
CONFIG = json.dumps(manifest("ConfigMap", "{{ .Release.Name }}", data={"colour": "{{ .Values.colour }}"}))
TEMPLATE = "chart/templates/config.yaml"


def following(tenant, chart, branch):
    """Give the commits of two good states."""
    own = {"chart_repo": chart, "chart_path": ".", "chart_revision": branch}
    return [tenant.create(values={"colour": colour}, **own)["commit"] for colour in ("first", "second")]


def test_a_rollback_takes_no_unread_chart_for_one_that_has_moved_on(lab, tenant):
    chart, branches = publish_chart(tenant, [CONFIG]), f"/repos/{lab.org}/{tenant.name}-chart/branches"
    lab.gitea.call("POST", branches, {"new_branch_name": "stable"})
    first, _ = following(tenant, chart, "stable")
    lab.gitea.call("DELETE", f"{branches}/stable")
    lab.expire_refs(f"{tenant.name}-chart")
    await_error(tenant)

    assert "rollback_to" in fails("unreachable", tenant.module, code=tenant.name, rollback_to="previous")["msg"]

    ok(tenant.module, code=tenant.name, rollback_to=first)
    assert tenant.object("ConfigMap")["data"] == {"colour": "first"}


def test_a_rollback_pins_a_chart_whose_branch_is_broken(lab, tenant):
    following(tenant, publish_chart(tenant, [CONFIG]), "main")
    lab.gitea.commit(f"{lab.org}/{tenant.name}-chart", {"templates/0.yaml": "{{ fail }}"})
    await_error(tenant)

    ok(tenant.module, code=tenant.name, rollback_to="previous")

    assert (tenant.is_well(), tenant.object("ConfigMap")["data"]) == (True, {"colour": "second"})


@pytest.mark.parametrize("has_moved", [True, False])
def test_a_rollback_follows_a_branch_again_only_if_that_has_not_moved_on(lab, tenant, has_moved):
    chart, repo = publish_chart(tenant, [CONFIG]), f"{lab.org}/{tenant.name}-chart"
    first, _ = following(tenant, chart, "main")
    lab.gitea.call("POST", f"/repos/{repo}/branches", {"new_branch_name": "next"})
    branch, bad = "main" if has_moved else "next", CONFIG.replace("{{ .Values.colour }}", "bad")
    newer = lab.gitea.commit(repo, {"templates/0.yaml": bad}, branch=branch)
    ok(tenant.module, code=tenant.name, chart_revision=newer)

    converges(tenant.module, code=tenant.name, rollback_to=first)

    follows = tenant.live()["spec"]["sources"][0]["targetRevision"] == "main"
    assert (tenant.object("ConfigMap")["data"], follows) == ({"colour": "first"}, not has_moved)


def beside_its_values(tenant):
    """Give the commits of two good states."""
    tenant.host.commit({"chart/Chart.yaml": "{apiVersion: v2, name: own, version: 1.0.0}", TEMPLATE: CONFIG})
    own = {"chart_repo": tenant.host.url, "chart_path": "chart", "chart_revision": "main"}
    return [tenant.create(values={"colour": colour}, **own)["commit"] for colour in ("first", "second")]


def test_a_chart_beside_the_values_that_has_changed_is_not_passed_over(shared_tenant):
    tenant = shared_tenant
    first, _ = beside_its_values(tenant)
    tenant.host.commit({TEMPLATE: CONFIG.replace("colour }}", "colour }}-newer")})

    assert "cannot be pinned" in fails("conflict", tenant.module, code=tenant.name, rollback_to="previous")["msg"]
    assert "second" in tenant.file()

    assert "cannot be pinned" in str(ok(tenant.module, code=tenant.name, rollback_to=first)["warnings"])
    assert tenant.object("ConfigMap")["data"] == {"colour": "first-newer"}


def test_a_neighbours_commit_is_no_change_of_that_chart(shared_tenant):
    tenant = shared_tenant
    beside_its_values(tenant)
    tenant.host.commit({"chart/values-neighbour.yaml": "colour: green\n"})

    converges(tenant.module, code=tenant.name, rollback_to="previous")

    assert tenant.object("ConfigMap")["data"] == {"colour": "first"}
