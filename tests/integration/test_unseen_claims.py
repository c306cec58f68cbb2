"""A claim can be out of Argo CD's sight: its operator has paused the database, or its last workload has gone."""

import json

import pytest

from lab.processes import eventually

from ..driver import fails, ok
from ..support.settings import argocd_setting
from .children import bringing
from .habitual import in_kubernetes_only
from .monorepo import CHART, PRUNING, Monorepo, as_file, changed_by_hand
from .operated import data_of, once_listed, widget
from .situations import (
    CLAIM,
    await_outage,
    claim_manifest,
    claim_uid,
    make_claim,
    mounting,
    operate,
    publish_chart,
    secret_data,
    tree_of,
    unless,
)
from .subjects import NAMESPACE, App, manifest, names, pod_template, stateful_set, uid

pytestmark = in_kubernetes_only
WITH_STORAGE = {"instances": [{"storage": {"size": "1Gi"}}]}
OWNERS = ["a set", "a parent's create", "a parent's sync", "a parent's set"]


def database(subject):
    return manifest("Widget", subject.name, spec=WITH_STORAGE)


def paused(subject):
    """Have its operator make a database and remove the StatefulSet. Give the data."""
    operate(subject.kube, NAMESPACE, subject.name, "StatefulSet")
    before = once_listed(subject)
    subject.kube.delete("StatefulSet", f"{subject.name}-db", NAMESPACE)
    eventually(lambda: subject.refresh() and before[0] not in tree_of(subject), "Argo CD to lose sight of the claim")
    return before


@pytest.mark.parametrize("has_service", [False, True])
def test_a_delete_keeps_the_password_of_a_paused_database(app, has_service):
    app.create(objects=[app.config(), database(app)])
    before = paused(app)
    if has_service:
        owned = {"ownerReferences": app.object("Secret", "-db")["metadata"]["ownerReferences"]}
        made = uid(app.kube.create("Service", f"{app.name}-db", NAMESPACE, owned, spec={"clusterIP": "None"}))
        eventually(lambda: app.refresh() and made in tree_of(app), "Argo CD to list it")
    assert app.delete()["retained"]
    assert (data_of(app), app.live(), app.object("Service", "-db")) == (before, None, None)


def test_delete_volumes_takes_the_password_of_a_paused_database(app):
    app.create(objects=[app.config(), database(app)])
    before = paused(app)
    assert (app.delete(delete_volumes=True)["retained"], data_of(app)) == ([], (before[0], None))


def test_no_auto_prune_takes_the_password_of_a_paused_database(app):
    app.create(spec=app.spec([app.config(), database(app)], syncPolicy=PRUNING))
    before = paused(app)
    assert f"{app.name}-db" in app.create_fails("protected", spec=app.spec(syncPolicy=PRUNING))["msg"]
    assert data_of(app) == before


def test_no_commit_takes_the_password_of_a_paused_database(lab, name):
    tenant = App(lab, f"{name}-b")
    repo = Monorepo(lab, name, "parent", {"b": {"all.yaml": as_file(tenant.config(), database(tenant))}})
    before = paused(tenant)
    repo.commit(files=repo.without("b"))
    assert (data_of(tenant), tenant.live()) == (before, None)


def test_a_database_that_has_come_to_own_its_claim_goes_whole(app):
    app.create(objects=[app.config(), database(app)])
    operate(app.kube, NAMESPACE, app.name)
    password = app.object("Secret", "-db")
    eventually(lambda: app.refresh() and uid(password) in tree_of(app), "Argo CD to list it")
    app.create(objects=[app.config(data={"new": "text"}), database(app)])
    make_claim(app.kube, f"{app.name}-db")
    owned = {"ownerReferences": password["metadata"]["ownerReferences"]}
    app.kube.patch(CLAIM, f"{app.name}-db", NAMESPACE, {"metadata": owned})
    once_listed(app)
    assert (app.delete()["retained"], data_of(app)) == ([], (None, None))


@pytest.mark.parametrize("why", ["it is paused", "a pod of its own mounts it", "its StatefulSet has another owner"])
def test_a_teardown_keeps_the_password_of_an_operators_claim(kube, namespace, why):
    owner = kube.create("Widget", "db", namespace, spec=WITH_STORAGE if "paused" in why else {"size": 1})
    operate(kube, namespace, "db", *["StatefulSet"] * ("StatefulSet" in why))
    password = kube.get("Secret", "db-db", namespace)
    (first,) = password["metadata"]["ownerReferences"]
    if "StatefulSet" in why:
        second = {**first, "name": "other", "uid": uid(kube.create("Widget", "other", namespace)), "controller": False}
        kube.patch("StatefulSet", "db-db", namespace, {"metadata": {"ownerReferences": [first, second]}})
        eventually(lambda: kube.list(CLAIM, namespace), "its claim")
    else:
        make_claim(kube, "data", namespace)
    if "pod" in why:
        pod = pod_template("db", volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}])["spec"]
        eventually(lambda: kube.get("ServiceAccount", "default", namespace), "the pod's account")
        kube.create("Pod", "db", namespace, {"ownerReferences": [first]}, spec=pod)
    ok("k8s_teardown", api_version=owner["apiVersion"], kind="Widget", name="db", namespace=namespace)
    assert [secret_data(each) for each in kube.list("Secret", namespace)] == [secret_data(password)]


@pytest.mark.parametrize("made", [[], [CLAIM]], ids=["no claim is there", "the other claim is a stranger's"])
def test_a_teardown_keeps_no_password_without_a_volume(kube, namespace, made):
    owner = kube.create("Widget", "db", namespace, spec=WITH_STORAGE)
    operate(kube, namespace, "db", *made)
    if made:
        make_claim(kube, "other", namespace)
    ok("k8s_teardown", api_version=owner["apiVersion"], kind="Widget", name="db", namespace=namespace)
    assert kube.list("Secret", namespace) == []


def test_flux_uninstalls_no_password_of_a_paused_database(kube, namespace, release):
    ok("flux_helmrelease", **release(manifest("Widget", "db", spec=WITH_STORAGE)))
    operate(kube, namespace, "db")
    make_claim(kube, "data", namespace)
    before = secret_data(kube.get("Secret", "db-db", namespace))
    assert "Secret/db-db" in names(ok("flux_helmrelease", **release(), state="absent")["retained"])
    assert secret_data(kube.get("Secret", "db-db", namespace)) == before


def take_out_below(app, way, child, database):
    """Deploy the child with a held password and that workload, and have its owner take the workload out."""
    templates = [CHART["templates/secret.yaml"], unless("noWorkload", json.dumps(database))]
    source = {"repoURL": publish_chart(child, templates), "path": "."}
    held = {"ignoreDifferences": [{"kind": "Secret", "jsonPointers": ["/data"]}]}
    policy = {**PRUNING, "syncOptions": ["RespectIgnoreDifferences=true"]}

    def deploy(**values):
        spec = child.spec(source={**source, "helm": {"valuesObject": values}}, syncPolicy=policy, **held)
        module, params = bringing(app, way, child.name, spec)
        ok(module, **params)
        eventually(lambda: child.is_well() and bool(child.object(database["kind"])) != values["noWorkload"], "its sync")

    deploy(noWorkload=False)
    volume = eventually(lambda: claim_uid(child.kube, f"data-{child.name}-0"), "its claim")
    if database["kind"] == "StatefulSet":
        eventually(lambda: child.refresh() and volume in tree_of(child), "Argo CD to list it")
    before = volume, secret_data(child.object("Secret"))
    deploy(noWorkload=True)
    ok("argocd_applicationset" if way == "a set" else app.module, **app.absent())
    password = child.object("Secret")
    return before, (claim_uid(child.kube, f"data-{child.name}-0"), password and secret_data(password))


@pytest.mark.parametrize("way", OWNERS)
@pytest.mark.parametrize("is_mounted", [False, True])
def test_a_password_outlives_the_workload_that_an_owner_takes_out(lab, app, way, is_mounted):
    child = App(lab, f"{app.name}-child")
    if is_mounted:
        make_claim(lab.kube, claim := f"data-{child.name}-0")
    before, after = take_out_below(
        app, way, child, mounting(child.name, claim) if is_mounted else stateful_set(child.name)
    )
    assert after == before


@pytest.mark.disruptive
@pytest.mark.parametrize("way", ["a set", "a parent's create"])
def test_under_label_tracking_a_claim_outlives_the_stateful_set_that_an_owner_takes_out(lab, app, way):
    child = App(lab, f"{app.name}-child")
    database = stateful_set(child.name)
    for labels in (database["spec"]["selector"]["matchLabels"], database["spec"]["template"]["metadata"]["labels"]):
        labels["app.kubernetes.io/instance"] = child.name
    with argocd_setting(lab, "application.resourceTrackingMethod", "label"):
        before, after = take_out_below(app, way, child, database)
    assert after == before


@pytest.mark.parametrize("path", ["README.md", "tenants/b/values.yaml"])
def test_no_commit_changes_a_password_once_its_cluster_is_back(lab, name, cluster, path):
    repo = Monorepo(lab, name, "parent", {"b": CHART})
    place = {"name": cluster.name, "namespace": NAMESPACE}
    tenant = changed_by_hand(repo, destination=place, syncPolicy={"automated": {}})
    eventually(lambda: repo.head() in str(tenant.refresh()["status"]["history"]) and tenant.is_well(), "its sync")
    await_outage(tenant, cluster)

    assert f"Secret {NAMESPACE}/{tenant.name}" in repo.refuses("protected", files={path: "colour: blue\n"})["msg"]

    repo.commit(edits={"apps/b.yaml": {"spec": {"syncPolicy": None}}})
    assert repo.commit(files={path: "colour: blue\n"})["changed"]


def test_a_password_that_commits_have_left_alone_stops_none_while_its_cluster_is_down(lab, name, cluster):
    secret = manifest("Secret", "{{ .Release.Name }}", data={"password": "Z2l2ZW4="})
    repo = Monorepo(lab, name, "parent", {"b": {**CHART, "templates/secret.yaml": json.dumps(secret)}})
    tenant = changed_by_hand(repo, destination={"name": cluster.name, "namespace": NAMESPACE})
    repo.commit(files={"README.md": "One.\n"})
    await_outage(tenant, cluster)

    assert repo.commit(files={"README.md": "Two.\n"})["changed"]


@pytest.mark.parametrize("policy", [{"automated": {}}, PRUNING])
def test_no_prune_counts_on_a_second_owner_that_the_project_hides(app, policy):
    anywhere = {"sourceRepos": ["*"], "destinations": [{"server": "*", "namespace": "*"}]}
    project = {**anywhere, "namespaceResourceBlacklist": [{"group": "", "kind": "ConfigMap"}]}
    ok("argocd_project", name=app.name, spec=project)
    other = manifest("ServiceAccount", app.name)
    app.create(spec=app.spec([other, widget(app)], project=app.name, syncPolicy=policy))
    owner = app.object("Widget")
    first = {"apiVersion": owner["apiVersion"], "kind": "Widget", "name": app.name, "uid": uid(owner)}
    hidden = app.kube.create("ConfigMap", app.name, NAMESPACE, {"ownerReferences": [first]})
    second = {"apiVersion": "v1", "kind": "ConfigMap", "name": app.name, "uid": uid(hidden)}
    app.kube.create(CLAIM, app.name, NAMESPACE, {"ownerReferences": [first, second]}, spec=claim_manifest("")["spec"])
    eventually(lambda: app.refresh() and uid(hidden) in tree_of(app), "both owners")
    params = app.present(spec=app.spec([other], project=app.name, syncPolicy=policy))
    if policy == PRUNING:
        assert "does not permit ConfigMap" in fails("protected", app.module, **params)["msg"]
    else:
        ok(app.module, **params)
        ok("argocd_sync", name=app.name, prune=True)
    assert (uid(app.object("Widget")), bool(claim_uid(app.kube, app.name))) == (uid(owner), True)
