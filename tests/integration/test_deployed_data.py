"""The data of what Flux, kapp or an Application has deployed, in tasks that see only Kubernetes."""

import pytest

from lab.kapp_status import OWNED, RECONCILED
from lab.processes import eventually

from ..driver import fails, ok
from .situations import CLAIM, claim_manifest, claim_uid, living_uid, operate, secret_data
from .subjects import manifest, names, stateful_set

MODULE, SECRET = "flux_helmrelease", manifest("Secret", "auth", stringData={"password": "made-by-the-chart"})
APPLICATIONS = {"api_version": "argoproj.io/v1alpha1", "kind": "Application", "namespace": "argocd"}
APP = {"api_version": "kappctrl.k14s.io/v1alpha1", "kind": "App", "name": "web", "stall_timeout": 10}


def claim(kube, namespace, name="data-db-0"):
    return eventually(lambda: living_uid(kube.get(CLAIM, name, namespace)), "the claim")


def test_an_upgrade_takes_a_volume_only_with_delete_volumes(kube, namespace, release):
    ok(MODULE, **release(claim_manifest("files"), claim_manifest("cache")))
    volume = claim(kube, namespace, "files")
    assert names(ok(MODULE, **release(claim_manifest("cache")))["retained"]) == {f"{CLAIM}/files"}
    assert names(ok(MODULE, **release(), delete_volumes=True)["deleted"]) == {f"{CLAIM}/cache"}
    assert living_uid(kube.get(CLAIM, "files", namespace)) == volume
    assert f"{CLAIM}/files" in names(ok(MODULE, **release(), state="absent")["retained"])


def test_our_mark_against_an_upgrade_does_not_hide_what_the_uninstall_takes(kube, namespace, release):
    ok(MODULE, **release(claim_manifest("files")))
    ok(MODULE, **release(claim_manifest("files"), manifest("ConfigMap", "more")))
    assert f"{CLAIM}/files" in names(ok(MODULE, **release(), state="absent")["deleted"])


@pytest.mark.parametrize("way", ["a scale-down", "a reinstall"])
def test_what_no_mark_can_keep_is_refused(kube, namespace, release, way):
    database = stateful_set("db")
    database["spec"]["persistentVolumeClaimRetentionPolicy"] = {"whenScaled": "Delete", "whenDeleted": "Delete"}
    ok(MODULE, **release(database))
    volume = claim(kube, namespace)
    change = release() if way == "a scale-down" else release(database, chart="another")
    assert "data-db-0" in fails("protected", MODULE, **change)["msg"]
    assert claim(kube, namespace) == volume


def test_a_password_that_an_upgrade_makes_anew_is_put_back(kube, namespace, release):
    objects = [claim_manifest("files"), manifest("Secret", "auth", {"lab.example/random": "true"})]
    kube.create("ConfigMap", "common", namespace, data={"values.yaml": "colour: blue"})
    more = {"definition": {"spec": {"valuesFrom": [{"kind": "ConfigMap", "name": "common"}]}}}
    ok(MODULE, **release(*objects, **more))
    before = secret_data(kube.get("Secret", "auth", namespace))
    result = fails("data_lost", MODULE, **release(*objects, manifest("ConfigMap", "more"), **more))
    assert f"password of Secret {namespace}/auth" in result["msg"]
    assert secret_data(kube.get("Secret", "auth", namespace)) == before
    assert before["password"] not in str(result)


# Any task puts back a copy that lies about, and then says `changed`.
@pytest.mark.parametrize("wait", [True, pytest.param(False, marks=pytest.mark.disruptive)])
def test_a_password_outlives_the_uninstall_that_leaves_a_volume(kube, namespace, release, wait):
    token = manifest(
        "Secret", "token", {"kubernetes.io/service-account.name": "robot"}, type="kubernetes.io/service-account-token"
    )
    ok(MODULE, **release(stateful_set("db"), SECRET, manifest("ServiceAccount", "robot"), token))
    claim(kube, namespace)
    kube.patch("Secret", "auth", namespace, {"stringData": {"password": "generated"}})
    assert "Secret/auth" in names(ok(MODULE, **release(), state="absent", wait=wait)["retained"])
    assert "Secret/auth" in names(ok(MODULE, **release(stateful_set("db"), SECRET), if_deleting="wait")["inherited"])
    assert [secret_data(each) for each in kube.list("Secret", namespace)] == [{"password": "generated"}]


@pytest.mark.disruptive
def test_an_install_inherits_a_password_that_another_task_puts_back(lab, kube, namespace, release, relay):
    ok(MODULE, **release(stateful_set("db"), SECRET))
    claim(kube, namespace)
    ok(MODULE, **release(), state="absent", wait=False)
    eventually(lambda: not kube.get("HelmRelease", "web", namespace), "the uninstall")
    api = relay(lab.kubernetes_url)

    def let_another_task_come_first(sent):
        if "lifecycle%2Fcopy" in sent.path:
            ok(MODULE, **release(), state="absent")

    api.before = let_another_task_come_first
    result = ok(MODULE, **release(stateful_set("db"), SECRET), host=api.url, if_deleting="wait")
    assert "Secret/auth" in names(result["inherited"])


@pytest.mark.parametrize("marks", [{}, {OWNED: ""}, {OWNED: "", "gitops.lifecycle/protected": "true"}], ids=str)
def test_the_fate_of_a_claim_is_the_one_that_kapp_gives_it(kube, namespace, marks):
    database = stateful_set("db")
    database["spec"]["volumeClaimTemplates"][0]["metadata"]["annotations"] = marks
    kube.create("App", "web", namespace, {"labels": {RECONCILED: "true"}}, spec={"objects": [database]})
    volume = claim(kube, namespace)
    eventually(lambda: kube.get("App", "web", namespace).get("status"), "the App's status")
    if len(marks) == 2:
        fails("protected", "k8s_teardown", **APP, namespace=namespace)
    else:
        result = ok("k8s_teardown", **APP, namespace=namespace)
        assert f"{CLAIM}/data-db-0" in names(result["deleted" if marks else "retained"])
        assert "ConfigMap/web.app" in names(result["deleted"])
    assert living_uid(kube.get(CLAIM, "data-db-0", namespace)) == (None if len(marks) == 1 else volume)


@pytest.mark.parametrize("cascades", [True, False])
def test_the_teardown_of_an_application_lists_and_proves_its_objects(app, cascades):
    app.create(objects=[claim_manifest(app.name)], **({} if cascades else {"finalizers": []}))
    result = ok("k8s_teardown", **APPLICATIONS, name=app.name)
    assert f"{CLAIM}/{app.name}" in names(result["deleted" if cascades else "retained"])
    assert bool(claim_uid(app.kube, app.name)) != cascades


def test_the_teardown_of_an_application_on_another_cluster_is_refused(app, cluster):
    app.create(cluster=cluster.name)
    assert "argocd_application" in fails("not_owned", "k8s_teardown", **APPLICATIONS, name=app.name)["msg"]
    assert app.is_well()


@pytest.mark.parametrize("since", ["nothing", "a rotation by hand"])
def test_a_password_is_put_back_by_the_run_that_sees_the_upgrade_end(kube, namespace, release, since):
    def password():
        return secret_data(kube.get("Secret", "auth", namespace))["password"]

    objects = [claim_manifest("files"), manifest("Secret", "auth", {"lab.example/random": "true"})]
    ok(MODULE, **release(*objects))
    before, change = password(), release(*objects, manifest("ConfigMap", "more"))
    ok(MODULE, **change, wait=False)
    eventually(lambda: password() != before, "the upgrade")

    if since == "nothing":
        fails("data_lost", MODULE, **change)
    else:
        kube.patch("Secret", "auth", namespace, {"stringData": {"password": (before := "rotated-by-hand")}})
    ok(MODULE, **change)

    assert (password(), len(kube.list("Secret", namespace))) == (before, 1)


@pytest.mark.parametrize("following", ["a delete", "a rotation and an upgrade"])
def test_an_upgrade_that_nobody_has_awaited_costs_no_password_later(kube, namespace, release, following):
    def password():
        return secret_data(kube.get("Secret", "auth", namespace))["password"]

    objects = [stateful_set("db"), manifest("Secret", "auth", {"lab.example/random": "true"})]
    ok(MODULE, **release(*objects))
    before = password()
    ok(MODULE, **release(*objects, definition={"spec": {"commonMetadata": {"labels": {"a": "b"}}}}), wait=False)
    eventually(lambda: password() != before, "the upgrade")

    if following == "a delete":
        ok(MODULE, **release(), state="absent")
    else:
        kube.patch("Secret", "auth", namespace, {"stringData": {"password": (before := "Rotated-by-hand")}})
        fails("data_lost", MODULE, **release(*objects, manifest("ConfigMap", "more")))

    assert (password(), len(kube.list("Secret", namespace))) == (before, 1)


@pytest.mark.parametrize("task", ["an upgrade", "an uninstall", "a teardown"])
def test_an_operators_password_stays_with_the_claim_of_its_stateful_set(kube, namespace, release, task):
    ok(MODULE, **release(manifest("Widget", "db", spec={"size": 1})))
    operate(kube, namespace, "db", "StatefulSet")
    volume, password = claim(kube, namespace, "data-db-db-0"), secret_data(kube.get("Secret", "db-db", namespace))
    if task == "an upgrade":
        assert "Widget/db" in names(ok(MODULE, **release(manifest("ConfigMap", "more")))["retained"])
    else:
        widget = {"api_version": "lab.example/v1alpha1", "kind": "Widget", "name": "db", "namespace": namespace}
        result = ok("k8s_teardown", **widget) if task == "a teardown" else ok(MODULE, **release(), state="absent")
        assert names(result["retained"]) == {f"{CLAIM}/data-db-db-0", "Secret/db-db"}
        assert ("StatefulSet/db-db" in names(result["deleted"]), kube.list("StatefulSet", namespace)) == (True, [])
    assert claim(kube, namespace, "data-db-db-0") == volume
    assert [secret_data(each) for each in kube.list("Secret", namespace)] == [password]


def test_no_task_puts_a_password_back_under_an_uninstall_that_still_runs(kube, namespace, release):
    ok(MODULE, **release(stateful_set("db"), SECRET))
    claim(kube, namespace)
    kube.patch("Secret", "auth", namespace, {"stringData": {"password": "generated"}})
    kube.hold("HelmRelease", "web", namespace)
    ok(MODULE, **release(), state="absent", wait=False)
    eventually(lambda: not kube.get("Secret", "auth", namespace), "the uninstall to take the Secret")
    kube.create("ConfigMap", "other", namespace)
    ok("k8s_teardown", api_version="v1", kind="ConfigMap", name="other", namespace=namespace)
    assert [each["metadata"]["name"].partition("-")[0] for each in kube.list("Secret", namespace)] == ["auth.kept"]

    kube.release("HelmRelease", "web", namespace)
    ok(MODULE, **release(), state="absent")
    assert secret_data(kube.get("Secret", "auth", namespace)) == {"password": "generated"}


@pytest.mark.parametrize("holder", ["a StatefulSet", "an operator's object", "what an upgrade has dropped"])
def test_a_password_stays_with_the_volume_of_what_stays(kube, namespace, release, holder):
    kept = stateful_set("db") if holder == "a StatefulSet" else manifest("Widget", "db", spec={"size": 1})
    kept["metadata"]["annotations"] = {} if "upgrade" in holder else {"helm.sh/resource-policy": "keep"}
    random = manifest("Secret", "auth", {"lab.example/random": "true"})
    ok(MODULE, **release(kept, random))
    if holder != "a StatefulSet":
        operate(kube, namespace, "db", CLAIM)
    name = "data-db-0" if holder == "a StatefulSet" else "db-db"
    before = claim(kube, namespace, name), secret_data(kube.get("Secret", "auth", namespace))
    fails("data_lost", MODULE, **release(random, manifest("ConfigMap", "more"), *[kept] * ("upgrade" not in holder)))
    for _ in range(2):
        assert f"{kept['kind']}/db" in names(ok(MODULE, **release(), state="absent")["retained"])
    assert (claim(kube, namespace, name), secret_data(kube.get("Secret", "auth", namespace))) == before


@pytest.mark.parametrize("task", ["an uninstall", "a reinstall", "a teardown"])
def test_no_owner_goes_while_its_claim_has_a_keep_mark(kube, namespace, release, task):
    ok(MODULE, **release(manifest("Widget", "db", spec={"size": 1})))
    operate(kube, namespace, "db", CLAIM)
    kube.patch(CLAIM, "db-db", namespace, {"metadata": {"annotations": {"helm.sh/resource-policy": "keep"}}})
    volume = claim(kube, namespace, "db-db")
    widget = {"api_version": "lab.example/v1alpha1", "kind": "Widget", "name": "db", "namespace": namespace}
    module, params = {
        "an uninstall": (MODULE, {**release(), "state": "absent"}),
        "a reinstall": (MODULE, {**release(chart="another"), "delete_volumes": True}),
        "a teardown": ("k8s_teardown", widget),
    }[task]
    assert "would go with its owner" in fails("conflict", module, **params)["msg"]
    assert claim(kube, namespace, "db-db") == volume


def test_a_teardown_follows_an_owner_that_has_no_namespace(kube, namespace):
    group = f"{namespace}.example"
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": {"type": "object"}}}
    spec = {"group": group, "scope": "Cluster", "names": {"kind": "Gadget", "plural": "gadgets"}, "versions": [version]}
    kube.create("CustomResourceDefinition", f"gadgets.{group}", None, spec=spec)
    gadget = {"apiVersion": f"{group}/v1", "kind": "Gadget", "metadata": {"name": "db"}}
    owner = eventually(lambda: kube.call("POST", f"/apis/{group}/v1/gadgets", gadget, allow=[404]), "the new kind")
    operate(kube, namespace, "db", "StatefulSet", owner=owner)
    volume = claim(kube, namespace, "data-db-db-0")
    result = ok("k8s_teardown", api_version=f"{group}/v1", kind="Gadget", name="db", stall_timeout=90)
    assert names(result["retained"]) == {f"{CLAIM}/data-db-db-0", "Secret/db-db"}
    assert (claim(kube, namespace, "data-db-db-0"), bool(kube.get("Secret", "db-db", namespace))) == (volume, True)
    kube.delete("CustomResourceDefinition", f"gadgets.{group}", None)
