"""Charts as people write them, and Tower's own configuration, through the whole life of an instance."""

import json

import pytest

from lab import crds
from lab.kubelet import UNREADY
from lab.processes import eventually

from ..driver import ROOT, fails, ok, playbook, run
from .situations import CLAIM, INSTANCE_LABEL, living_uid, secret_data, stateful_chart
from .subjects import NAMESPACE, Progress, Tenant, uid, workload

pytestmark = pytest.mark.usefixtures("in_kubernetes")


def publish(lab, repo_name, folder, more=None):
    files = {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}
    lab.gitea.create_repo(repo_name, {**files, **(more or {})})
    return f"{lab.gitea_url}/{repo_name}.git"


def objects_of(tenant, kind):
    return tenant.kube.list(kind, NAMESPACE, labelSelector=f"{INSTANCE_LABEL}={tenant.name}")


def data_of(tenant):
    """What a tenant must never lose."""
    volumes = {each["metadata"]["name"]: living_uid(each) for each in objects_of(tenant, CLAIM)}
    return volumes, [secret_data(each) for each in objects_of(tenant, "Secret")]


def live_a_whole_life(tenant, two_replicas):
    def assert_runs_with_its_data():
        assert data_of(tenant) == data
        assert [each["spec"]["replicas"] for each in objects_of(tenant, "Deployment")] == [2]
        assert tenant.is_well()

    data, first = data_of(tenant), uid(tenant.live())
    ok(tenant.module, code=tenant.name, values=two_replicas)
    assert_runs_with_its_data()

    playbook("instance_recreate", instance_code=tenant.name)
    assert uid(tenant.live()) != first
    assert_runs_with_its_data()

    assert tenant.delete(keep_volumes=True)["leftovers"] == []
    assert (tenant.live(), objects_of(tenant, "Deployment"), data_of(tenant)) == (None, [], data)

    playbook("instance_restore", instance_code=tenant.name)
    assert_runs_with_its_data()
    assert not ok(tenant.module, code=tenant.name)["changed"]


@pytest.mark.essential
def test_a_chart_with_a_database_keeps_its_password_and_volumes_for_life(lab, tenant):
    tenant.create(chart_repo=stateful_chart(lab))
    assert [len(each) for each in data_of(tenant)] == [2, 1]
    assert tenant.object("PodDisruptionBudget", "-db")["status"]["currentHealthy"] == 1
    live_a_whole_life(tenant, {"web": {"replicas": 2}})


def test_a_generated_password_is_kept_before_the_rollout_has_ended(lab, tenant, later):
    never_ready = workload(f"{tenant.name}-slow", pod_annotations={UNREADY: "true"})
    chart = ROOT / "lab/charts/stateful"
    url = publish(lab, f"{lab.org}/{tenant.name}-chart", chart, {"templates/slow.yaml": json.dumps(never_ready)})
    creating = later(run, tenant.module, **tenant.present(chart_repo=url))
    eventually(lambda: (tenant.live() or {"spec": {}})["spec"].get("ignoreDifferences"), "the password to be kept", 200)
    assert not creating.done()
    tenant.delete_by_another_tool()
    assert creating.result()["reason"] == "conflict"


def test_a_password_is_kept_although_argo_cd_renders_again_as_the_job_looks_for_it(lab, tenant, relay):
    """Argo CD does so for each new CRD on the cluster, and a chart may bring its own."""
    rendered = []

    def render_again(request):
        if f"{tenant.name}/managed-resources" in request.path and not rendered and tenant.object("Secret", "-auth"):
            rendered.append(tenant.refresh("hard"))

    argocd = relay(lab.argocd_url)
    argocd.before = render_again
    tenant.create(chart_repo=stateful_chart(lab), argocd_url=argocd.url)
    assert rendered
    assert "/data/password" in str(tenant.live()["spec"].get("ignoreDifferences"))


def test_the_chart_that_helm_create_makes_lives_the_same_life(lab, tenant, tmp_path):
    lab.run(["helm", "create", str(tmp_path / "starter")])
    tenant.create(chart_repo=publish(lab, f"{lab.org}/{tenant.name}-chart", tmp_path / "starter"))
    live_a_whole_life(tenant, {"replicaCount": 2})


@pytest.mark.essential
def test_the_keys_of_a_secret_that_values_set_follow_the_values(lab, tenant):
    def secret_after(**auth):
        ok(tenant.module, code=tenant.name, values={"auth": auth}, merge_values=True)
        return secret_data(tenant.object("Secret", "-auth"))

    tenant.create(chart_repo=stateful_chart(lab))
    generated = secret_data(tenant.object("Secret", "-auth"))["password"]
    assert secret_after(username="shop") == {"username": "shop", "password": generated}
    assert secret_after(password="first-choice") == {"username": "shop", "password": "first-choice"}
    assert secret_after(password="second-choice") == {"username": "shop", "password": "second-choice"}


@pytest.fixture
def towers_config(lab, monkeypatch):
    """Tower's own block, on servers that are set up as it expects. The environment holds only secrets and the CA."""
    org, chart = "odoo-tower", "instance-template-v3"
    lab.gitea.call("POST", "/orgs", {"username": org, "visibility": "private"}, allow=[422])
    if not lab.gitea.repo(f"{org}/{chart}"):
        publish(lab, f"{org}/{chart}", ROOT / "lab/charts/instance")
    credential = {"url": f"{lab.gitea_url}/{org}", "username": lab.gitea_user, "password": lab.secrets["gitea_token"]}
    lab.argocd.call("POST", "/repocreds", credential, upsert="true")
    for variable in {*lab.environment(), "TOWER_LEDGER"} - {"GITEA_TOKEN", "ARGOCD_CA_CERT"}:
        monkeypatch.delenv(variable)
    monkeypatch.setenv("ARGOCD_PASSWORD", lab.secrets["argocd_password"])
    return {
        "giteaURL": lab.gitea_url,
        "giteaOrg": org,
        "chartRepo": chart,
        "argoCDURL": lab.argocd_url,
        "argoCDUsername": "admin",
    }


@pytest.mark.essential
def test_towers_own_configuration_replays_the_incident(lab, tenant, towers_config, later):
    options = {"code": tenant.name, "platform": towers_config}
    for plan in ("silver", "gold"):
        ok(tenant.module, **options, values={"settings": {"plan": plan}})
        assert (tenant.is_well(), tenant.settings()) == (True, {"plan": plan})
    old, old_claim = uid(tenant.live()), uid(tenant.object(CLAIM, "-data"))

    tenant.hold(CLAIM, "-data")
    deleting = later(ok, tenant.module, **options, state="absent")
    tenant.await_held(CLAIM, "-data")
    fails("delete_in_progress", tenant.module, **options)
    progress = Progress()
    creating = later(ok, tenant.module, **options, if_deleting="wait", report=progress)
    progress.shows("waiting for instance-delete")
    tenant.release(CLAIM, "-data")
    assert (deleting.result()["uid"], deleting.result()["leftovers"]) == (old, [])
    assert creating.result()["uid"] == uid(tenant.live()) != old
    assert living_uid(tenant.object(CLAIM, "-data")) not in (None, old_claim)

    # This is where Tower got its 403.
    ok("tower_addon", **options, name="backup")
    assert (tenant.is_well(), tenant.settings(), bool(tenant.object("ConfigMap", "-addon-backup"))) == (True, {}, True)
    assert ok(tenant.module, **options, state="absent")["leftovers"] == []
    assert [tenant.live(), tenant.object("Deployment")] == [None, None]
    assert lab.gitea.repo(f"odoo-tower/tenant-{tenant.name}")["archived"]


def test_two_tenants_may_render_the_same_custom_resource_definition(lab, name):
    shared = crds.schemaless(f"{name}.lab.example", "Gadget")
    shared.update(apiVersion="apiextensions.k8s.io/v1", kind="CustomResourceDefinition")
    tenants = [Tenant(lab, f"{name}-{suffix}") for suffix in "ab"]
    try:
        for plan in ("silver", "gold"):
            for tenant in tenants:
                tenant.create(values={"extraObjects": [shared], "settings": {"plan": plan}})
        assert [each.settings() for each in tenants] == [{"plan": "gold"}] * 2
        tenants[0].delete()
        assert living_uid(lab.kube.get(shared["kind"], shared["metadata"]["name"]))
        tenants[1].delete()
    finally:
        lab.kube.delete(shared["kind"], shared["metadata"]["name"])
