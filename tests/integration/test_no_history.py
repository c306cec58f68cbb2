"""Argo CD's history has only whole syncs of this very Application. One without any may have data all the same."""

import pytest

from lab.processes import eventually

from ..driver import fails, ok, run
from .children import as_child
from .habitual import OwnChart, in_kubernetes_only
from .monorepo import PRUNING, Monorepo, as_file
from .situations import CLAIM, await_outage, claim_manifest, claim_uid
from .subjects import NAMESPACE, App, is_terminating

pytestmark = in_kubernetes_only


def forget(app):
    """So it is once Argo CD was installed anew: all is Synced, and so auto-sync has never run."""
    eventually(lambda: app.live() and app.is_well() and "operation" not in app.live(), "its first sync")
    app.kube.patch("Application", app.name, "argocd", {"status": {"history": None, "operationState": None}})
    assert not {"history", "operationState"} & app.refresh()["status"].keys()


def below(child, objects, cluster="in-cluster"):
    return [as_child(child.name, child.spec(objects, cluster, syncPolicy=PRUNING))]


def test_a_parent_does_not_have_its_volume_pruned(lab, app):
    child = App(lab, f"{app.name}-child")
    app.create(objects=below(child, [child.config(), claim_manifest(child.name)]))
    forget(child)
    volume = claim_uid(lab.kube, child.name)

    assert CLAIM in app.create_fails("protected", objects=below(child, [child.config()]))["msg"]

    assert claim_uid(lab.kube, child.name) == volume


@pytest.mark.parametrize("way", ["itself", "a parent"])
def test_it_is_not_pointed_at_another_cluster(lab, app, cluster, way):
    moved = app if way == "itself" else App(lab, f"{app.name}-child")

    def on(where):
        objects = [claim_manifest(moved.name)]
        return app.present(objects, where) if way == "itself" else app.present(below(moved, objects, where))

    app.create(**on("in-cluster"))
    forget(moved)

    assert "stay behind" in fails("conflict", app.module, **on(cluster.name))["msg"]


def test_a_commit_does_not_point_it_at_another_cluster(lab, name, cluster):
    repo = Monorepo(lab, name, "parent")
    forget(repo.app("a"))

    edits = {"apps/a.yaml": {"spec": {"destination": {"name": cluster.name}}}}
    assert "stay behind" in repo.refuses("conflict", edits=edits)["msg"]


def test_a_commit_leaves_no_prune_waiting_for_its_dead_cluster(lab, name, cluster):
    repo = Monorepo(lab, name, "parent")
    child, app = repo.child("b"), repo.app("b")
    child["spec"]["destination"] = {"name": cluster.name, "namespace": NAMESPACE}
    repo.commit(files={**repo.files_of("b"), "apps/b.yaml": as_file(child)})
    forget(app)
    await_outage(app, cluster)

    assert app.name in repo.refuses("protected", files={"tenants/b/claim.yaml": None})["msg"]


def test_no_delete_that_is_to_keep_its_volume_waits_for_its_dead_cluster(app, cluster):
    app.create(objects=[claim_manifest(app.name)], cluster=cluster.name)
    forget(app)
    await_outage(app, cluster)

    result = run(app.module, **app.absent(keep_volumes=True, stall_timeout=1))

    assert (result["failed"], is_terminating(app.live())) == (True, False), result["msg"]


@pytest.mark.parametrize("way", ["an update", "a commit"])
def test_no_change_of_its_own_source_has_its_volume_pruned(lab, app, way):
    if way == "a commit":
        repo = Monorepo(lab, app.name, "parent")
        forget(repo.app("a"))
        refusal = repo.refuses("protected", files={"tenants/a/claim.yaml": None})
    else:
        app.create(spec=app.spec([app.config(), claim_manifest(app.name)], syncPolicy=PRUNING))
        forget(app)
        refusal = app.create_fails("protected", spec=app.spec(syncPolicy=PRUNING))

    assert CLAIM in refusal["msg"]


@pytest.mark.parametrize("drift", [False, True])
@pytest.mark.parametrize("way", ["itself", "a parent"])
def test_auto_prune_is_not_turned_on_over_its_volume(lab, app, way, drift):
    """With drift, nothing of it is Synced."""
    child = app if way == "itself" else App(lab, f"{app.name}-child")

    def having(objects, policy):
        spec = child.spec(objects, syncPolicy=policy)
        return {"spec": spec} if way == "itself" else {"objects": [as_child(child.name, spec)]}

    app.create(**having([child.config(), claim_manifest(child.name)], {"automated": {}}))
    forget(child)
    objects = [child.config(data={"v": "2"}) if drift else child.config()]
    app.create(**having(objects, {}), wait=False)
    eventually(lambda: "requiresPruning" in str(child.refresh()["status"]), "its claim to leave the source")

    assert CLAIM in app.create_fails("protected", **having(objects, PRUNING))["msg"]


@pytest.mark.parametrize("way", ["itself", pytest.param("a parent", marks=pytest.mark.disruptive)])
def test_it_gets_no_new_password(lab, app, way):
    """Nothing holds a child's password, so another test's new CRD would have Argo CD render and sync a new one."""
    child = OwnChart(lab, f"{app.name}-child", {"password": "$random"}, kind="plain")

    def having(values):
        params = child.params(values)
        return params if way == "itself" else app.present([as_child(child.name, params["spec"])])

    ok(app.module, **having({}))
    forget(App(lab, child.name))
    before = child.seen()

    assert f"{child.name}-auth" in fails("protected", app.module, **having({"colour": "blue"}))["msg"]

    assert child.seen() == before


def test_it_is_not_pointed_away_from_its_dead_cluster(app, cluster):
    app.create(objects=[claim_manifest(app.name)], cluster=cluster.name)
    forget(app)
    await_outage(app, cluster)

    assert "stay behind" in app.create_fails("conflict", objects=[claim_manifest(app.name)])["msg"]


def with_optional_key(lab, name, value):
    """Its chart has the key `admin` only with that value. It holds `password`."""
    secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: {{ .Release.Name }}-more}\ndata:\n  user: c2hvcA==\n"
    secret += "{{ if .Values.admin }}  admin: {{ " + value + " | b64enc | quote }}{{ end }}\n"
    tenant = OwnChart(
        lab, name, {"password": "$random", "host": '"db"'}, kind="plain", files={"templates/more.yaml": secret}
    )
    pointers = ["/data/password", "/stringData/password"]
    tenant.spec["ignoreDifferences"] = [{"kind": "Secret", "name": f"{name}-auth", "jsonPointers": pointers}]
    tenant.spec["syncPolicy"]["syncOptions"] = ["RespectIgnoreDifferences=true"]
    return tenant


def test_a_generated_key_that_is_newer_than_its_history_is_not_dropped(lab, name):
    tenant = with_optional_key(lab, name, "randAlphaNum 16")
    tenant.deploy({})
    history = tenant.live()["status"]["history"]
    tenant.deploy({"admin": True})
    lab.kube.patch("Application", name, "argocd", {"status": {"history": history}})

    assert f"admin of Secret {NAMESPACE}/{name}-more" in tenant.refused({"admin": False})["msg"]


def test_a_constant_key_may_be_dropped(lab, name):
    tenant = with_optional_key(lab, name, '"root"')
    tenant.deploy({"admin": True})
    forget(tenant)

    tenant.deploy({"admin": False})

    assert [*tenant.object("Secret", "-more")["data"]] == ["user"]


def test_a_held_password_that_equals_the_cached_rendering_is_not_reported_lost(lab, name):
    tenant = with_optional_key(lab, name, '"root"')
    params = tenant.params({})
    manual = {**params["spec"], "syncPolicy": {**params["spec"]["syncPolicy"], "automated": None}}
    ok(tenant.module, **params)
    ok(tenant.module, **{**params, "spec": manual})
    forget(tenant)
    before = tenant.keys()
    lab.kube.patch("Secret", f"{name}-auth", NAMESPACE, {"data": {"host": "b3RoZXI="}})
    tenant.refresh()

    ok(tenant.module, **params)

    assert tenant.keys() == before


def test_a_claim_that_argo_cd_does_not_track_is_not_reported_lost_when_it_leaves_the_source(lab, app):
    app.create(spec=app.spec([app.config(), claim_manifest(app.name)], syncPolicy={"automated": {}}))
    unmarked = {"annotations": {"argocd.argoproj.io/tracking-id": None}, "labels": None}
    lab.kube.patch(CLAIM, app.name, NAMESPACE, {"metadata": unmarked})
    app.refresh()
    volume = claim_uid(lab.kube, app.name)

    result = app.create(objects=[app.config(data={"v": "2"})])

    assert (result["deleted"], claim_uid(lab.kube, app.name)) == ([], volume)
