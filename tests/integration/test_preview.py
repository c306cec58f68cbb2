"""A preview shows what a change would do in the cluster, and changes nothing."""

import pytest

from lab.processes import eventually

from ..driver import fails, ok, playbook
from ..support import accounts
from ..support.http_relay import LOSE_REPLY
from .doomed_jobs import kill_at
from .situations import (
    CLAIM,
    actions,
    claim_manifest,
    claim_uid,
    close_the_window,
    own_project,
    previews_of,
    warnings_of,
)
from .subjects import App, Tenant, manifest, workload

pytestmark = pytest.mark.usefixtures("in_kubernetes")


def secret(name, value):
    return manifest("Secret", name, stringData={"key": value})


def test_an_instances_change_is_shown_and_then_happens_as_shown(tenant):
    name, old, new = tenant.name, "the-old-secret-value", "the-new-secret-value"
    tenant.create(values={"extraObjects": [secret(name, old)]}, project=own_project(tenant))
    before = tenant.commits(), tenant.record(), tenant.live()["spec"], claim_uid(tenant.kube, f"{name}-data")
    assert (lambda idle: (idle["changes"], idle["would_change"]))(tenant.create(preview=True)) == ([], False)

    values = {
        "persistence": {"enabled": False},
        "extraObjects": [secret(name, new), manifest("ConfigMap", f"{name}-new")],
    }
    shown = tenant.create(values=values, delete_volumes=True, preview=True, diff=True)
    assert actions(shown) == {
        f"update Deployment/{name}",
        f"update Secret/{name}",
        f"create ConfigMap/{name}-new",
        f"delete {CLAIM}/{name}-data",
    }
    assert (shown["changed"], shown["would_change"]) == (False, True)
    assert f"{name}-data is deleted, with its data" in warnings_of(shown)
    assert "-      - name: data" in "".join(each.get("prepared", "") for each in shown["diff"])
    assert (old in str(shown), new in str(shown)) == (False, False)
    output = playbook("instance_preview", instance_code=name, instance_values="persistence: {enabled: false}")
    assert ("It stays on the cluster" in " ".join(output.split()), "would change 2 objects" in output) == (True, True)
    close_the_window(tenant)
    assert "cannot be deployed now" in warnings_of(tenant.create(values=values, preview=True))
    assert (tenant.commits(), tenant.record(), tenant.live()["spec"], claim_uid(tenant.kube, f"{name}-data")) == before
    assert previews_of(tenant) == []


def test_it_calls_out_a_neighbours_object_and_a_field_that_cannot_change(lab, app):
    neighbour = App(lab, f"{app.name}-b")
    neighbour.create()
    app.create(objects=[workload(app.name), claim_manifest(app.name)])
    relabelled = workload("other") | {"metadata": {"name": app.name}}
    alerts = " ".join(app.create(objects=[relabelled, neighbour.config()], preview=True)["alerts"])
    assert f"refuses to change spec.selector of Deployment tenants/{app.name}" in alerts
    assert f"the Application {neighbour.name} tracks it" in alerts
    assert f"{CLAIM} tenants/{app.name} leaves the source" in alerts
    assert actions(app.delete(preview=True)) >= {f"delete {CLAIM}/{app.name}"}
    assert app.is_well()


def test_with_no_change_it_shows_drift_and_for_a_create_all(recorded):
    spec = recorded.spec([recorded.config(data={"plan": "gold"})], syncPolicy={"automated": {}})
    assert actions(recorded.create(spec=spec, preview=True)) == {f"create ConfigMap/{recorded.name}-config"}
    assert (recorded.live(), recorded.record()) == (None, None)
    recorded.create(spec=spec)
    recorded.kube.patch("ConfigMap", f"{recorded.name}-config", "tenants", {"data": {"plan": "by hand"}})
    (change,) = eventually(lambda: recorded.create(spec=spec, preview=True)["changes"], "the drift")
    assert "-  plan: by hand\n+  plan: gold" in change["diff"]


def test_a_fleet_gets_a_summary(lab, name):
    first, second, new = (Tenant(lab, f"{name}-{each}") for each in "abc")
    fleet = {"chart_repo": lab.chart_repo, "instances": [{"code": first.name}, {"code": second.name}]}
    ok("tower_fleet", **fleet)
    fleet["instances"][0]["values"] = {"replicas": 2}
    fleet["instances"].append({"code": new.name})
    shown = ok("tower_fleet", **fleet, preview=True)
    assert shown["summary"] == {"instances": [first.name, new.name], "create": 4, "update": 1, "delete": 0}
    assert (new.live(), new.repo(), first.object("Deployment")["spec"]["replicas"]) == (None, None, 1)


def test_a_killed_preview_deploys_nothing_and_goes_with_the_next_change(tenant, relay):
    tenant.create()
    kill_at(relay, tenant, tenant.present(values={"settings": {"v": 2}}, preview=True), "preview", LOSE_REPLY)
    (left,) = previews_of(tenant)
    assert (left["spec"].get("syncPolicy"), left["metadata"].get("finalizers")) == (None, None)
    assert tenant.settings() == {}
    tenant.create(values={"settings": {"v": 3}})
    assert previews_of(tenant) == []


def test_without_the_right_to_a_temporary_application_it_says_so(lab, app):
    spec = app.spec(project=own_project(app))
    app.create(spec=spec)
    token = accounts.argocd_token(
        lab, "creator", *(f"applications, {verb}, {app.name}/*" for verb in ("get", "update"))
    )
    refused = fails("forbidden", app.module, **app.present(spec=spec), preview=True, argocd_token=token)
    assert "cannot be previewed" in refused["msg"]
