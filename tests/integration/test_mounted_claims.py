"""A pod may mount a claim that nothing of its Application has made, as with a chart's `existingClaim`."""

import pytest

from lab.processes import eventually

from ..driver import fails, ok
from .habitual import OwnChart, in_kubernetes_only, kinds
from .operated import data_of, widget
from .situations import CLAIM, claim_manifest, operate, secret_data, tree_of
from .subjects import NAMESPACE, manifest, names, pod_template, uid, workload

pytestmark = in_kubernetes_only


def mounting(name, claim, **more):
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": claim, **more}}]
    return workload(name, template=pod_template(name, volumes=volumes))


def make_claim(kube, name, namespace=NAMESPACE):
    kube.create(CLAIM, name, namespace, spec=claim_manifest(name)["spec"])


class WithExistingClaim(OwnChart):
    def __init__(self, lab, name, kind, **more):
        make_claim(lab.kube, f"existing-{name}")
        database = mounting(f"{name}-db", f"existing-{name}", **more)
        super().__init__(lab, name, {"password": "$random"}, kind=kind, volume=database)
        self.deploy({})

    def password(self):
        found = self.object("Secret", "-auth")
        return found and secret_data(found)["password"]


@pytest.mark.parametrize("kind", kinds())
@pytest.mark.parametrize("option", [None, "keep_volumes"])
def test_a_delete_keeps_the_password(lab, name, kind, option):
    subject = WithExistingClaim(lab, name, kind)
    before = subject.password()
    assert names(subject.delete(**({option: True} if option else {}))["retained"]) == {f"Secret/{name}-auth"}
    subject.deploy({}, reuse_data=True) if kind == "instance" else subject.refused({})
    assert subject.password() == before


@pytest.mark.parametrize("why", ["delete_volumes", "a later delete_volumes", "it only reads"])
def test_the_password_goes_but_never_the_claim(lab, name, why):
    subject = WithExistingClaim(lab, name, "instance", readOnly=why == "it only reads")
    if why != "delete_volumes":
        subject.delete()
    if why != "it only reads":
        subject.delete(delete_volumes=True)
    assert (subject.password(), bool(lab.kube.get(CLAIM, f"existing-{name}", NAMESPACE))) == (None, True)


def test_no_update_of_a_plain_application_changes_the_password(lab, name):
    subject = WithExistingClaim(lab, name, "plain")
    before = subject.password()
    assert f"{name}-auth/password" in subject.refused({})["msg"]
    chosen = [{"kind": "Secret", "name": f"{name}-auth"}]
    fails("protected", "argocd_sync", name=name, recreate=True, always=True, resources=chosen)
    assert subject.password() == before


def test_no_update_prunes_the_password(lab, name):
    subject = WithExistingClaim(lab, name, "instance")
    before, path = subject.password(), f"/repos/{lab.org}/{name}-chart/contents/templates/0.yaml"
    lab.gitea.call("DELETE", path, {"sha": lab.gitea.call("GET", path)["sha"], "new_branch": "without"})
    assert f"Secret/{name}-auth" in names(subject.deploy({}, chart_revision="without")["retained"])
    assert subject.password() == before


@pytest.mark.parametrize("option", [None, "keep_volumes"])
def test_an_operator_that_leaves_its_claim_unowned_keeps_its_password(app, option):
    app.create(objects=[app.config(), widget(app)])
    make_claim(app.kube, f"{app.name}-db")
    operate(app.kube, NAMESPACE, app.name)
    owned = {"ownerReferences": app.object("Secret", "-db")["metadata"]["ownerReferences"]}
    database = mounting(f"{app.name}-db", f"{app.name}-db")["spec"]
    made = uid(app.kube.create("Deployment", f"{app.name}-db", NAMESPACE, owned, spec=database))
    eventually(lambda: app.refresh() and made in tree_of(app), "Argo CD to list it")
    before = data_of(app)
    app.delete(**({option: True} if option else {}))
    assert (data_of(app), app.object("Deployment", "-db")) == (before, None)


def test_flux_changes_no_password_and_uninstalls_none(kube, namespace, release):
    make_claim(kube, "existing", namespace)
    objects = [mounting("db", "existing"), manifest("Secret", "auth", {"lab.example/random": "true"})]
    ok("flux_helmrelease", **release(*objects))
    before = secret_data(kube.get("Secret", "auth", namespace))
    fails("data_lost", "flux_helmrelease", **release(*objects, manifest("ConfigMap", "more")))
    assert "Secret/auth" in names(ok("flux_helmrelease", **release(), state="absent")["retained"])
    assert secret_data(kube.get("Secret", "auth", namespace)) == before


def test_a_teardown_keeps_the_password_of_an_operators_unowned_claim(kube, namespace):
    owner = kube.create("Widget", "db", namespace, spec={"size": 1})
    make_claim(kube, "existing", namespace)
    operate(kube, namespace, "db")
    password = kube.get("Secret", "db-db", namespace)
    owned = {"ownerReferences": password["metadata"]["ownerReferences"]}
    kube.create("Deployment", "db", namespace, owned, spec=mounting("db", "existing")["spec"])
    ok("k8s_teardown", api_version=owner["apiVersion"], kind="Widget", name="db", namespace=namespace)
    assert [secret_data(each) for each in kube.list("Secret", namespace)] == [secret_data(password)]
