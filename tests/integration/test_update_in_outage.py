"""Auto-sync deploys a change unchecked once an outage has ended, whichever task has written it."""

import json

import pytest

from lab.processes import eventually

from ..driver import fails, ok
from .children import bringing
from .habitual import in_kubernetes_only
from .monorepo import CHART
from .situations import await_error, await_outage, publish_chart
from .subjects import App, manifest

pytestmark = in_kubernetes_only
CONFIG = json.dumps(manifest("ConfigMap", "{{ .Release.Name }}", data={"colour": "{{ .Values.colour }}"}))
# Each of these lets a change pass that nothing has rendered.
WAYS = {"its own task": {"validate": False}, "a set": {"adopt": True}, "a parent's create": {"adopt": True}}


@pytest.mark.parametrize("way", WAYS)
def test_a_change_waits_until_its_auto_sync_is_off(lab, app, cluster, way):
    tenant = app if "own" in way else App(lab, f"{app.name}-child")
    chart = publish_chart(tenant, [CHART["templates/secret.yaml"], CHART["templates/claim.yaml"]])

    def task(colour, policy):
        source = {"repoURL": chart, "path": ".", "helm": {"valuesObject": {"colour": colour}}}
        spec = tenant.spec(cluster=cluster.name, source=source, syncPolicy=policy)
        return (app.module, app.present(spec=spec)) if tenant is app else bringing(app, way, tenant.name, spec)

    module, params = task("red", {"automated": {}})
    ok(module, **params)
    eventually(lambda: tenant.is_well() and tenant.live()["status"].get("history"), "its sync")
    await_outage(tenant, cluster)

    module, params = task("blue", {"automated": {}})
    for more in ({}, {"delete_volumes": True}):
        assert "outage" in fails("protected", module, **params, **WAYS[way], **more, wait=False)["msg"]
    assert "blue" not in str(tenant.live()["spec"])

    module, params = task("blue", {})
    assert ok(module, **params, **WAYS[way], wait=False)["changed"]


def test_a_rollback_takes_no_outage_for_a_chart_that_has_moved_on(tenant, cluster):
    tenant.create(values={"settings": {"colour": "good"}}, destination=cluster.name)
    tenant.create(values={"settings": {"colour": "bad"}}, destination=cluster.name)
    await_outage(tenant, cluster)

    fails("unreachable", tenant.module, code=tenant.name, rollback_to="previous", wait=False)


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
