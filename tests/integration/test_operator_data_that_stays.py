"""What an operator has made can be meant to stay: by a mark, by another owner, or by a task that brings it back."""

import pytest

from lab.processes import eventually

from ..driver import fails, ok, run
from ..support.http_relay import Answer
from .habitual import in_kubernetes_only
from .monorepo import OWNERS, PRUNING
from .operated import data_of, once_listed, tenants, widget
from .situations import CLAIM, living_uid, operate, tree_of, warnings_of
from .subjects import NAMESPACE, App, manifest, names, uid

pytestmark = in_kubernetes_only
KEEP, NO_DELETE = {"helm.sh/resource-policy": "keep"}, {"argocd.argoproj.io/sync-options": "Delete=false"}
DENIED = Answer(403, b'{"error": "permission denied", "code": 7, "message": "permission denied"}')
ANYWHERE = {"sourceRepos": ["*"], "destinations": [{"server": "*", "namespace": "*"}]}


def mark_the_claim(subject, mark):
    name = f"{subject.name}-db" if subject.object(CLAIM, "-db") else f"data-{subject.name}-db-0"
    subject.kube.patch(CLAIM, name, NAMESPACE, {"metadata": {"annotations": mark}})


def set_owners(subject, kinds, *owners):
    references = [
        {"apiVersion": each["apiVersion"], "kind": each["kind"], "name": each["metadata"]["name"], "uid": uid(each)}
        for each in owners
    ]
    for kind in kinds:
        subject.kube.patch(kind, f"{subject.name}-db", NAMESPACE, {"metadata": {"ownerReferences": references}})


@pytest.mark.parametrize(("mark", "options"), [(KEEP, {}), (NO_DELETE, {"delete_volumes": True})])
def test_an_owned_claim_with_a_keep_mark_stays_with_its_password(app, mark, options):
    app.create(objects=[app.config(), widget(app)])
    operate(app.kube, NAMESPACE, app.name, CLAIM)
    before = once_listed(app)
    mark_the_claim(app, mark)
    assert {each["uid"] for each in app.delete(**options)["retained"]} == {*before}
    assert (data_of(app), app.object("Widget")) == (before, None)


@pytest.mark.parametrize("made", [CLAIM, "StatefulSet"])
@pytest.mark.parametrize("way", [*OWNERS, "commit"])
def test_delete_volumes_takes_neither_a_marked_claim_nor_its_password_through_an_owner(lab, name, way, made):
    repo, tenant = tenants(lab, name, "set" if way == "set" else "parent")
    operate(tenant.kube, NAMESPACE, tenant.name, made)
    before = once_listed(tenant)
    mark_the_claim(tenant, KEEP)
    if way == "commit":
        result = repo.refuses("conflict", files=repo.without("b"), delete_volumes=True)
    else:
        module = "argocd_applicationset" if way == "set" else "argocd_application"
        result = fails("conflict", module, name=name, state="absent", delete_volumes=True)
    assert ("resource policy keep" in result["msg"], data_of(tenant)) == (True, before)


def test_keep_volumes_keeps_the_password_of_a_paused_database(app):
    app.create(objects=[app.config(), widget(app)])
    operate(app.kube, NAMESPACE, app.name, "StatefulSet")
    before = once_listed(app)
    app.kube.delete("StatefulSet", f"{app.name}-db", NAMESPACE)
    eventually(lambda: app.refresh() and before[0] not in tree_of(app), "Argo CD to lose sight of the claim")
    app.delete(keep_volumes=True)
    assert data_of(app) == before


def test_delete_volumes_retains_the_claim_of_a_stateful_set_that_stays(app):
    app.create(objects=[app.config(), manifest("Widget", app.name, NO_DELETE, spec={"size": 1})])
    operate(app.kube, NAMESPACE, app.name, "StatefulSet")
    before = once_listed(app)
    assert f"{CLAIM}/data-{app.name}-db-0" in names(app.delete(delete_volumes=True)["retained"])
    assert data_of(app) == before


@pytest.mark.parametrize("made", [CLAIM, "StatefulSet"])
@pytest.mark.parametrize("delete_volumes", [False, True])
def test_what_has_another_owner_too_is_retained(lab, app, made, delete_volumes):
    neighbour = App(lab, f"{app.name}-next")
    for each in (app, neighbour):
        each.create(objects=[each.config(), widget(each)])
    operate(app.kube, NAMESPACE, app.name, made)
    before = once_listed(app)
    set_owners(app, [made, "Secret"], app.object("Widget"), neighbour.object("Widget"))
    eventually(lambda: app.refresh() and tree_of(app).count(uid(neighbour.object("Widget"))) == 2, "both owners")
    result = app.delete(delete_volumes=delete_volumes, stall_timeout=20)
    assert ({*before} <= {each["uid"] for each in result["retained"]}, data_of(app)) == (True, before)
    neighbour.delete(keep_volumes=True)
    assert data_of(app) == before


@pytest.mark.parametrize("made", [CLAIM, "StatefulSet"])
def test_a_password_stays_for_a_claim_that_another_owner_keeps(lab, app, made):
    neighbour = App(lab, f"{app.name}-next")
    for each in (app, neighbour):
        each.create(objects=[each.config(), widget(each)])
    operate(app.kube, NAMESPACE, app.name, made)
    before = once_listed(app)
    set_owners(app, [made], app.object("Widget"), neighbour.object("Widget"))
    eventually(lambda: app.refresh() and uid(neighbour.object("Widget")) in tree_of(app), "both owners")
    retained = {each["uid"] for each in app.delete(stall_timeout=20)["retained"]}
    assert (before[0] in retained, data_of(app)) == (True, before)


@pytest.mark.parametrize("options", [{}, {"keep_volumes": True}])
def test_no_delete_counts_on_a_second_owner_that_the_project_hides(app, options):
    project = {**ANYWHERE, "namespaceResourceBlacklist": [{"group": "", "kind": "ConfigMap"}]}
    ok("argocd_project", name=app.name, spec=project)
    app.create(spec=app.spec([widget(app)], project=app.name))
    operate(app.kube, NAMESPACE, app.name, CLAIM)
    before, owned = once_listed(app), {"ownerReferences": app.object(CLAIM, "-db")["metadata"]["ownerReferences"]}
    hidden = app.kube.create("ConfigMap", f"{app.name}-db", NAMESPACE, owned)
    set_owners(app, [CLAIM], app.object("Widget"), hidden)
    eventually(lambda: app.refresh() and uid(hidden) in tree_of(app), "both owners")
    assert "does not permit ConfigMap" in app.delete_fails("protected", **options)["msg"]
    assert data_of(app) == before


def at_the_delete(subject, fault):
    path = f"/api/v1/applications/{subject.name}?"
    return lambda sent: fault() if sent.method == "DELETE" and sent.path.startswith(path) else None


def test_a_job_without_the_ledger_brings_no_owner_back_while_the_delete_is_on_its_way(lab, recorded, relay):
    objects, argocd, results = [recorded.config(), widget(recorded)], relay(lab.argocd_url), []
    recorded.create(objects=objects)
    operate(recorded.kube, NAMESPACE, recorded.name, "StatefulSet")
    before, params = once_listed(recorded), App(lab, recorded.name).present(objects)
    argocd.before = at_the_delete(recorded, lambda: None if results else results.append(run(App.module, **params)))
    recorded.delete(argocd_url=argocd.url)
    assert (results[0].get("reason"), data_of(recorded)) == ("delete_in_progress", before)


def test_force_ends_a_delete_whose_cluster_dies_after_the_owner_has_gone(app, cluster, relay):
    app.create(spec=app.spec([app.config(), widget(app)], cluster.name))
    operate(app.kube, NAMESPACE, app.name, "StatefulSet")
    before, argocd = once_listed(app), relay(app.lab.argocd_url)
    argocd.before = lambda sent: cluster.kill() if sent.method == "DELETE" and "ConfigMap" in sent.path else None
    result = app.delete(argocd_url=argocd.url, force=True, stall_timeout=5, delete_first=["ConfigMap"])
    assert (result["forced"], data_of(app), app.live()) == (True, before, None)


@pytest.mark.parametrize("is_resumed", [False, True])
@pytest.mark.parametrize(("made", "options"), [("StatefulSet", {}), (CLAIM, {"keep_volumes": True})])
def test_no_cascade_starts_once_a_create_has_brought_the_owner_back(app, relay, made, options, is_resumed):
    objects = [app.config(), widget(app)]
    app.create(objects=objects)
    operate(app.kube, NAMESPACE, app.name, made)
    before, argocd, created = once_listed(app), relay(app.lab.argocd_url), []

    def create_before_the_announcement(sent):
        if sent.method == "PUT" and not (created or app.object("Widget")):
            created.append(app.create(objects=objects))
            set_owners(app, [made, "Secret"], app.object("Widget"))

    if is_resumed:
        argocd.before = at_the_delete(app, lambda: DENIED)
        app.delete_fails("forbidden", argocd_url=argocd.url, **options)
    argocd.before = create_before_the_announcement
    result = run(app.module, **app.absent(argocd_url=argocd.url, **options))
    assert (result.get("reason"), data_of(app), bool(living_uid(app.live()))) == ("conflict", before, True)
    assert "delete-announced" not in str(app.live()["metadata"].get("annotations"))
    app.delete(**options)
    assert (data_of(app), app.live()) == (before, None)


@pytest.mark.parametrize("policy", [{"automated": {}}, PRUNING])
def test_no_prune_takes_the_owner_of_a_marked_claim(app, policy):
    app.create(spec=app.spec([app.config(), widget(app)], syncPolicy=policy))
    operate(app.kube, NAMESPACE, app.name, CLAIM)
    before = once_listed(app)
    mark_the_claim(app, KEEP)
    params = app.present(spec=app.spec([app.config()], syncPolicy=policy), delete_volumes=True)
    if policy == PRUNING:
        told = fails("protected", app.module, **params)["msg"]
    else:
        ok(app.module, **params)
        told = warnings_of(ok("argocd_sync", name=app.name, prune=True, delete_volumes=True))
    assert ("resource policy keep" in told, data_of(app)) == (True, before)
