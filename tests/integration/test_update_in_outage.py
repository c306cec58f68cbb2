"""Auto-sync deploys a change unchecked once an outage has ended, whichever task has written it."""

import pytest

from lab.processes import eventually

from ..driver import fails, ok
from .children import bringing
from .habitual import in_kubernetes_only
from .monorepo import CHART
from .situations import await_outage, publish_chart
from .subjects import App

pytestmark = in_kubernetes_only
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
