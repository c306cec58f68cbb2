"""With keep_volumes the chart's own claims stay too, for the same tenant and no other."""

import pytest

from lab.processes import eventually

from ..driver import playbook
from ..support.http_relay import LOSE_REPLY
from .situations import CLAIM, claim_manifest, claim_uid, living_uid, planned, secret_data, stateful_chart
from .subjects import names, stateful_set

pytestmark = pytest.mark.usefixtures("in_kubernetes")


def test_they_wait_for_the_same_tenant(tenant):
    tenant.create()
    volume = claim_uid(tenant.kube, f"{tenant.name}-data")
    predicted, result = tenant.delete(keep_volumes=True, check=True), tenant.delete(keep_volumes=True)
    assert names(result["retained"]) == planned(predicted, "keep") == {f"{CLAIM}/{tenant.name}-data"}
    assert (result["leftovers"], tenant.object("Deployment")) == ([], None)
    assert "reuse_data" in tenant.create_fails("leftovers_present", if_deleting="wait")["msg"]
    tenant.create(reuse_data=True)
    assert claim_uid(tenant.kube, f"{tenant.name}-data") == volume

    # The option was for that one delete.
    assert f"{CLAIM}/{tenant.name}-data" in names(tenant.delete()["deleted"])
    assert tenant.object(CLAIM, "-data") is None


def test_a_generated_password_stays_with_the_volumes_that_it_opens(lab, tenant):
    tenant.create(chart_repo=stateful_chart(lab))
    secret = living_uid(tenant.object("Secret", "-auth"))
    kept = {f"{CLAIM}/{tenant.name}-files", f"{CLAIM}/data-{tenant.name}-db-0", f"Secret/{tenant.name}-auth"}
    assert names(tenant.delete(keep_volumes=True)["retained"]) == kept
    assert living_uid(tenant.object("Secret", "-auth")) == secret


def test_a_plain_application_keeps_them_too(app):
    objects = [app.config(), claim_manifest(app.name)]
    app.create(objects=objects)
    volume = claim_uid(app.kube, app.name)
    result = app.delete(keep_volumes=True)
    assert ([each["uid"] for each in result["retained"]], result["leftovers"]) == ([volume], [])
    assert (claim_uid(app.kube, app.name), app.object("ConfigMap", "-config")) == (volume, None)


@pytest.mark.parametrize("kind", ["app", "tenant"])
def test_they_cannot_be_both_kept_and_deleted(request, kind):
    refusal = request.getfixturevalue(kind).delete_fails("invalid_input", keep_volumes=True, delete_volumes=True)
    assert "keep_volumes" in refusal["msg"]
    assert "delete_volumes" in refusal["msg"]
    assert "Supported parameters" not in refusal["msg"]


def test_a_password_that_no_task_has_kept_outlives_the_delete_and_the_repository(lab, tenant):
    tenant.create(chart_repo=stateful_chart(lab))
    password = secret_data(tenant.object("Secret", "-auth"))
    # As version 1.0.0 made it. Auto-sync is off, since it would change the password when another test adds a CRD.
    unkept = {
        "metadata": {"annotations": {"gitops.lifecycle/generated-secrets": None}},
        "spec": {"ignoreDifferences": None, "syncPolicy": {"automated": None}},
    }
    lab.kube.patch("Application", tenant.name, "argocd", unkept)
    assert f"Secret/{tenant.name}-auth" in names(tenant.delete(keep_volumes=True, repo_on_delete="delete")["retained"])
    tenant.create(chart_repo=stateful_chart(lab), reuse_data=True, values={"web": {"replicas": 1}})
    assert secret_data(tenant.object("Secret", "-auth")) == password


@pytest.mark.parametrize("read", ["/resource-tree", "/managed-resources", "/resource?"])
@pytest.mark.parametrize("kind", ["app", "recorded"])
def test_the_cascade_may_end_while_the_task_that_awaits_it_makes_its_plan(lab, request, relay, kind, read):
    app, argocd = request.getfixturevalue(kind), relay(lab.argocd_url)
    app.create(objects=[app.config(), claim_manifest(app.name), stateful_set(f"{app.name}-db")])
    volume = claim_uid(app.kube, app.name)
    # So that its claim stays in the tree, and is read from the cluster.
    app.hold("StatefulSet", "-db")
    app.delete(keep_volumes=True, wait=False)

    def end_the_cascade(request):
        if read in request.path:
            argocd.before = lambda request: None
            app.release("StatefulSet", "-db")
            eventually(lambda: not app.live(), "the Application to go")

    argocd.before = end_the_cascade
    result = app.delete(keep_volumes=True, argocd_url=argocd.url)
    assert (volume in [each["uid"] for each in result["retained"]], result["leftovers"]) == (True, [])
    assert f"{CLAIM}/{app.name}" not in names(result["deleted"]) | planned(result, "delete")
    assert claim_uid(app.kube, app.name) == volume


def test_a_lost_reply_to_a_mark_changes_no_verdict(lab, recorded, relay):
    def losing_the_first():
        argocd, faults = relay(lab.argocd_url), [LOSE_REPLY]
        argocd.before = lambda request: (
            faults.pop() if faults and request.writes and "/resource?" in request.path else None
        )
        return {"argocd_url": argocd.url}

    objects, claim = [claim_manifest(recorded.name)], {f"{CLAIM}/{recorded.name}"}
    recorded.create(objects=objects)
    assert names(recorded.delete(keep_volumes=True, **losing_the_first())["retained"]) == claim
    recorded.create(objects=objects, reuse_data=True)
    result = recorded.delete(**losing_the_first())
    assert (names(result["deleted"]), result["retained"], recorded.object(CLAIM)) == (claim, [], None)


def test_a_re_create_keeps_them_unless_it_is_told_not_to(app):
    objects = [claim_manifest(app.name)]
    app.create(objects=objects)
    volume, variables = claim_uid(app.kube, app.name), {"application_name": app.name}
    playbook("application_recreate", **variables, application_spec=app.spec(objects))
    assert claim_uid(app.kube, app.name) == volume
    playbook("application_recreate", **variables, application_spec=app.spec(objects), application_keep_volumes=False)
    assert claim_uid(app.kube, app.name) not in (volume, None)


def test_a_generated_password_stays_whenever_a_volume_does(lab, tenant):
    tenant.create(chart_repo=stateful_chart(lab))
    password = secret_data(tenant.object("Secret", "-auth"))
    assert names(tenant.delete()["retained"]) == {f"{CLAIM}/data-{tenant.name}-db-0", f"Secret/{tenant.name}-auth"}
    # A new commit, since Argo CD's cache would render the old password again.
    tenant.create(chart_repo=stateful_chart(lab), reuse_data=True, values={"web": {"replicas": 2}})
    assert secret_data(tenant.object("Secret", "-auth")) == password
    assert (tenant.delete(delete_volumes=True)["retained"], tenant.object("Secret", "-auth")) == ([], None)
