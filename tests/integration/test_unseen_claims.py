"""A claim can be out of Argo CD's sight: its operator has paused the database, or its last workload has gone."""

import json

import pytest

from lab.processes import eventually

from ..driver import fails, ok, run
from ..support.settings import argocd_setting
from .children import bringing
from .databases import deploying, holdings
from .habitual import in_kubernetes_only
from .monorepo import CHART, PRUNING, Monorepo, as_file
from .operated import data_of, once_listed, widget
from .situations import (
    CLAIM,
    claim_manifest,
    claim_uid,
    living_uid,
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


def owned_by(owner):
    reference = {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": owner["metadata"]["name"]}
    return {"ownerReferences": [{**reference, "uid": uid(owner)}]}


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


def test_a_password_outlives_the_storage_that_an_update_turns_off(app):
    app.create(objects=[database(app)])
    operate(app.kube, NAMESPACE, app.name, "StatefulSet")
    before = once_listed(app)
    app.create(objects=[manifest("Widget", app.name, spec={"instances": [{"storage": {"type": "ephemeral"}}]})])
    app.kube.delete("StatefulSet", f"{app.name}-db", NAMESPACE)
    eventually(lambda: app.refresh() and before[0] not in tree_of(app), "Argo CD to lose sight of the claim")
    app.delete()
    assert data_of(app) == before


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


def database_of(app, is_mounted):
    if is_mounted:
        make_claim(app.kube, f"data-{app.name}-0")
    return mounting(app.name, f"data-{app.name}-0") if is_mounted else stateful_set(app.name)


def take_out_below(app, way, child, database):
    """Have an owner take out the child's workload, and delete that owner. Give the data before and after."""

    def write(spec):
        module, params = bringing(app, way, child.name, spec)
        ok(module, **params)

    deploy = deploying(child, database, write)
    before = deploy(noWorkload=False)
    deploy(noWorkload=True)
    ok("argocd_applicationset" if way == "a set" else app.module, **app.absent())
    assert all(before)
    return before, holdings(child)


@pytest.mark.parametrize("way", OWNERS)
@pytest.mark.parametrize("is_mounted", [False, True])
def test_a_password_outlives_the_workload_that_an_owner_takes_out(lab, app, way, is_mounted):
    child = App(lab, f"{app.name}-child")
    before, after = take_out_below(app, way, child, database_of(child, is_mounted))
    assert after == before


def without_replicas(app):
    database = stateful_set(app.name)
    database["spec"]["replicas"] = 0
    return database


def list_claim_late(argocd, app):
    """Have its claim appear with the first refresh that follows a list."""
    start, labels = len(argocd.requests), {"labels": stateful_set(app.name)["spec"]["selector"]["matchLabels"]}

    def before(sent):
        has_listed = any(f"/{app.name}/resource-tree" in each.path for each in argocd.requests[start:])
        if has_listed and f"/{app.name}?" in sent.path and "refresh=" in sent.path and not holdings(app)[0]:
            app.kube.create(CLAIM, f"data-{app.name}-0", NAMESPACE, labels, spec=claim_manifest("")["spec"])
            eventually(lambda: app.refresh() and holdings(app)[0] in tree_of(app), "Argo CD to list it")

    argocd.before = before


@pytest.mark.parametrize("way", ["its own task", "a set", "a parent's create"])
def test_a_password_outlives_the_workload_whose_claim_only_a_refresh_lists(lab, app, relay, way):
    child, argocd = app if "own" in way else App(lab, f"{app.name}-child"), relay(lab.argocd_url)

    def write(spec):
        module, params = (app.module, app.present(spec=spec)) if child is app else bringing(app, way, child.name, spec)
        ok(module, **params, argocd_url=argocd.url)

    deploy = deploying(child, without_replicas(child), write)
    deploy(noWorkload=False)
    list_claim_late(argocd, child)
    before = deploy(noWorkload=True)
    ok("argocd_applicationset" if way == "a set" else app.module, **app.absent())
    assert (all(before), holdings(child)) == (True, before)


@pytest.mark.parametrize("way", ["its own task", "a set"])
def test_no_update_renews_the_password_of_a_claim_that_only_a_refresh_lists(lab, app, relay, way):
    child, argocd = app if "own" in way else App(lab, f"{app.name}-child"), relay(lab.argocd_url)
    templates = [CHART["templates/secret.yaml"], unless("noWorkload", json.dumps(without_replicas(child)))]
    source = {"repoURL": publish_chart(child, templates), "path": "."}

    def task(**values):
        spec = child.spec(source={**source, "helm": {"valuesObject": values}}, syncPolicy=PRUNING)
        module, params = (app.module, app.present(spec=spec)) if child is app else bringing(app, way, child.name, spec)
        return run(module, **params, argocd_url=argocd.url)

    assert task(noWorkload=False)["changed"]
    eventually(lambda: child.is_well() and child.object("StatefulSet"), "its sync")
    before = holdings(child)[1]
    list_claim_late(argocd, child)

    assert f"password of Secret {NAMESPACE}/{child.name}" in task(noWorkload=True).get("msg", "")
    assert holdings(child)[1] == before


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


@pytest.mark.parametrize("policy", [{"automated": {}}, PRUNING])
def test_no_prune_counts_on_a_second_owner_that_the_project_hides(app, policy):
    anywhere = {"sourceRepos": ["*"], "destinations": [{"server": "*", "namespace": "*"}]}
    project = {**anywhere, "namespaceResourceBlacklist": [{"group": "", "kind": "ConfigMap"}]}
    ok("argocd_project", name=app.name, spec=project)
    other = manifest("ServiceAccount", app.name)
    app.create(spec=app.spec([other, widget(app)], project=app.name, syncPolicy=policy))
    owner = app.object("Widget")
    hidden = app.kube.create("ConfigMap", app.name, NAMESPACE, owned_by(owner))
    owners = [reference for each in (owner, hidden) for reference in owned_by(each)["ownerReferences"]]
    app.kube.create(CLAIM, app.name, NAMESPACE, {"ownerReferences": owners}, spec=claim_manifest("")["spec"])
    eventually(lambda: app.refresh() and uid(hidden) in tree_of(app), "both owners")
    params = app.present(spec=app.spec([other], project=app.name, syncPolicy=policy))
    if policy == PRUNING:
        assert "does not permit ConfigMap" in fails("protected", app.module, **params)["msg"]
    else:
        ok(app.module, **params)
        ok("argocd_sync", name=app.name, prune=True)
    assert (uid(app.object("Widget")), bool(claim_uid(app.kube, app.name))) == (uid(owner), True)


@pytest.mark.parametrize("shape", ["a backup volume", "a scratch volume", "an owner"])
def test_nothing_else_that_a_paused_database_has_hides_its_claim(app, shape):
    spec = {**WITH_STORAGE, "backup": {"volumeClaimTemplate": {"size": "1Gi"}}} if "backup" in shape else WITH_STORAGE
    app.create(objects=[app.config(), widget(app) if shape == "an owner" else manifest("Widget", app.name, spec=spec)])
    owner = app.object("Widget")
    if shape == "an owner":
        owner = app.kube.create("Widget", f"{app.name}-inner", NAMESPACE, owned_by(owner), spec=spec)
    made = [app.kube.create("Secret", f"{app.name}-db", NAMESPACE, owned_by(owner), stringData={"password": "its own"})]
    if shape == "a scratch volume":
        owner = app.kube.create("Pod", app.name, NAMESPACE, owned_by(owner), spec=pod_template(app.name)["spec"])
    if "volume" in shape:
        made.append(app.kube.create(CLAIM, app.name, NAMESPACE, owned_by(owner), spec=claim_manifest("")["spec"]))
    eventually(lambda: app.refresh() and all(uid(each) in tree_of(app) for each in made), "Argo CD to list them")
    app.delete()
    assert living_uid(app.object("Secret", "-db")) == uid(made[0])


@pytest.mark.parametrize("then", ["an uninstall", "an upgrade"])
@pytest.mark.parametrize("kind", ["StatefulSet", "Deployment", "Widget"])
def test_a_password_outlives_the_database_that_flux_takes_out(kube, namespace, release, kind, then):
    objects = [stateful_set("db"), mounting("db", "existing"), manifest("Widget", "db", spec=WITH_STORAGE)]
    if kind != "StatefulSet":
        make_claim(kube, "existing", namespace)
    given = manifest("Secret", "auth", stringData={"password": "a given one"})
    auth = given if then == "an uninstall" else manifest("Secret", "auth", {"lab.example/random": "true"})
    ok("flux_helmrelease", **release(*(each for each in objects if each["kind"] == kind), auth))
    eventually(lambda: kube.list(CLAIM, namespace), "its claim")
    before = secret_data(kube.get("Secret", "auth", namespace))
    run("flux_helmrelease", **release(auth))
    assert not kube.get(kind, "db", namespace)
    if then == "an uninstall":
        ok("flux_helmrelease", **release(), state="absent")
    else:
        fails("data_lost", "flux_helmrelease", **release(auth, manifest("ConfigMap", "more")))
    assert secret_data(kube.get("Secret", "auth", namespace)) == before


@pytest.mark.parametrize("waits", [True, False])
def test_a_password_outlives_the_database_that_a_forced_upgrade_takes_out(kube, namespace, release, waits):
    auth = manifest("Secret", "auth", stringData={"password": "given"})
    forced = {"kind": "HelmRelease", "apiVersion": "helm.toolkit.fluxcd.io/v2", "spec": {"upgrade": {"force": True}}}
    ok("flux_helmrelease", **release(stateful_set("db"), auth, definition=forced))
    eventually(lambda: kube.list(CLAIM, namespace), "its claim")
    before = secret_data(kube.get("Secret", "auth", namespace))
    ok("flux_helmrelease", **release(auth, definition=forced, wait=waits))
    eventually(lambda: "StatefulSet" not in str(kube.get("HelmRelease", "web", namespace)["status"]), "the upgrade")
    ok("flux_helmrelease", **release(), state="absent")
    assert [secret_data(each) for each in kube.list("Secret", namespace)] == [before]


def tear_down(app):
    return run(
        "k8s_teardown", api_version="argoproj.io/v1alpha1", kind="Application", name=app.name, namespace="argocd"
    )


@pytest.mark.parametrize("is_mounted", [False, True])
def test_a_teardown_heeds_what_an_update_has_remembered(app, is_mounted):
    deploy = deploying(app, database_of(app, is_mounted), lambda spec: app.create(spec=spec))
    before = deploy(noWorkload=False)
    deploy(noWorkload=True)
    assert (tear_down(app).get("failed", False), holdings(app), app.live()) == (False, before, None)


def test_a_teardown_takes_no_claim_that_the_chart_now_only_mounts(app):
    objects = [mounting(app.name, app.name), claim_manifest(app.name)]
    app.create(objects=objects)
    app.create(objects=objects[:1])
    result = tear_down(app)
    assert (result.get("reason"), bool(claim_uid(app.kube, app.name))) == ("conflict", True)


def test_no_sync_replaces_the_secret_that_must_remember_a_claim(app):
    deploy = deploying(app, database_of(app, is_mounted=True), lambda spec: app.create(spec=spec), ["Replace=true"])
    before = deploy(noWorkload=False)
    spec = app.live()["spec"]
    spec["source"]["helm"]["valuesObject"] = {"noWorkload": True}
    assert f"kept-for: {NAMESPACE}/data-{app.name}-0" in app.create_fails("protected", spec=spec)["msg"]
    app.delete()
    assert holdings(app) == before
