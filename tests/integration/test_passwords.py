"""A generated password stays as long as a volume does, whichever task would change it."""

import pytest

from ..driver import ok
from .situations import claim_uid, secret_data, stateful_chart, warnings_of

pytestmark = pytest.mark.usefixtures("in_kubernetes")
UNRELATED = {
    "syncPolicy": {"automated": {}, "syncOptions": ["RespectIgnoreDifferences=true"]},
    "ignoreDifferences": [{"group": "*", "kind": "*", "jqPathExpressions": [".spec.replicas"]}],
}


def password(subject):
    return secret_data(subject.object("Secret", "-auth"))["password"]


# Another test's CRD would have Argo CD render the chart again, and auto-sync change the password.
@pytest.mark.parametrize(
    "policy", [{}, pytest.param(UNRELATED, marks=pytest.mark.disruptive)], ids=["manual", "ignoring"]
)
def test_a_plain_update_that_would_change_it_is_refused(lab, app, policy):
    def spec(replicas):
        helm = {"valuesObject": {"web": {"replicas": replicas}}}
        return app.spec(automated=False, source={"repoURL": stateful_chart(lab), "path": ".", "helm": helm}, **policy)

    app.create(spec=spec(1))
    ok("argocd_sync", name=app.name)
    before = password(app), app.live()["spec"]
    assert "RespectIgnoreDifferences" in app.create_fails("protected", spec=spec(2))["msg"]
    assert (password(app), app.live()["spec"]) == before


def test_no_prune_takes_it_unasked(lab, tenant):
    tenant.create(chart_repo=stateful_chart(lab))
    before = password(tenant), claim_uid(tenant.kube, f"{tenant.name}-files")
    values = {"auth": {"existingSecret": "elsewhere"}}
    assert "delete_volumes" in warnings_of(ok(tenant.module, code=tenant.name, values=values))
    assert not ok("argocd_sync", name=tenant.name, prune=True)["changed"]
    assert (password(tenant), claim_uid(tenant.kube, f"{tenant.name}-files")) == before
    ok("argocd_sync", name=tenant.name, prune=True, delete_volumes=True)
    assert tenant.object("Secret", "-auth") is None


def test_a_helm_parameter_that_gives_it_takes_effect(lab, tenant):
    tenant.create(chart_repo=stateful_chart(lab))
    helm = {"parameters": [{"name": "auth.password", "value": "a-chosen-password"}]}
    ok(tenant.module, code=tenant.name, application={"spec": {"sources": [{"helm": helm}]}})
    assert password(tenant) == "a-chosen-password"
