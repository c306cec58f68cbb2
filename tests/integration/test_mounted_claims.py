"""A pod may mount a claim that nothing of its Application has made, as with a chart's `existingClaim`."""

import json

import pytest

from lab.processes import eventually

from ..driver import fails, ok, run
from .habitual import Habitual, OwnChart, in_kubernetes_only, kinds
from .monorepo import CHART, OWNERS, Monorepo
from .operated import data_of, widget
from .situations import (
    CLAIM,
    claim_uid,
    make_claim,
    mounting,
    operate,
    publish_chart,
    secret_data,
    tree_of,
    unless,
)
from .subjects import NAMESPACE, manifest, names, uid

pytestmark = in_kubernetes_only
RELEASE = "{{ .Release.Name }}"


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


class WithDatabase(Habitual):
    """Its values can turn off the Secret, the workload or the claim. Without the claim, it mounts one that is there."""

    def __init__(self, lab, name, kind, **options):
        super().__init__(lab, name, kind, **options)
        config = manifest("ConfigMap", f"{RELEASE}-config", data={"colour": "{{ .Values.colour }}"})
        templates = [json.dumps(config), unless("noSecret", CHART["templates/secret.yaml"])]
        templates += [unless("noWorkload", json.dumps(mounting(RELEASE, RELEASE)))]
        self.chart = publish_chart(self, [*templates, unless("noClaim", CHART["templates/claim.yaml"])])

    def start_on_existing_claim(self):
        make_claim(self.kube, self.name)
        self.deploy({"noClaim": True})

    def password(self):
        return secret_data(self.object("Secret") or {"data": {}}).get("password")


@pytest.mark.parametrize("steps", [[("noSecret", "noWorkload")], [("noWorkload",), ("noSecret",)]])
def test_the_password_outlives_the_workload_that_has_mounted_its_claim(lab, name, steps):
    subject = WithDatabase(lab, name, "instance")
    subject.start_on_existing_claim()
    before = subject.password()
    for step in steps:
        result = subject.deploy(dict.fromkeys(step, True))
    assert (f"Secret/{name}" in names(result["retained"]), subject.object("Deployment")) == (True, None)
    subject.deploy({})
    subject.delete()
    assert subject.password() == before
    subject.delete(delete_volumes=True)
    assert (subject.password(), bool(claim_uid(subject.kube, name))) == (None, True)


def test_a_second_prune_leaves_the_password_as_the_first_did(lab, name):
    subject = WithDatabase(lab, name, "plain", automated=False)
    subject.start_on_existing_claim()
    ok("argocd_sync", name=name)
    before = subject.password()
    subject.deploy({"noSecret": True, "noWorkload": True})
    changes = [ok("argocd_sync", name=name, prune=True)["changed"] for _ in range(2)]
    assert (changes, subject.password(), subject.object("Deployment")) == ([True, False], before, None)


def test_a_delete_that_has_stalled_after_the_workload_keeps_the_password(lab, name):
    subject = WithDatabase(lab, name, "plain")
    subject.start_on_existing_claim()
    before = subject.password()
    subject.hold()
    subject.delete_fails("stalled", delete_first=["Deployment", "ConfigMap"], stall_timeout=2)
    eventually(lambda: subject.refresh() and not subject.object("Deployment"), "the workload to go")
    subject.release()
    subject.delete()
    assert subject.password() == before


def test_a_delete_leaves_a_claim_that_the_chart_now_only_mounts(lab, name):
    subject = WithDatabase(lab, name, "instance")
    subject.deploy({})
    before = claim_uid(subject.kube, name), subject.password()
    subject.deploy({"noClaim": True})
    assert names(subject.delete()["retained"]) == {f"{CLAIM}/{name}", f"Secret/{name}"}
    assert (claim_uid(subject.kube, name), subject.password()) == before


def tenant_on_existing_claim(lab, name, owner):
    make_claim(lab.kube, f"{name}-b")
    files = {**CHART, "templates/claim.yaml": json.dumps(mounting(RELEASE, RELEASE))}
    repo = Monorepo(lab, name, owner, {"b": files})
    return repo, repo.app("b")


@pytest.mark.parametrize("owner", OWNERS)
@pytest.mark.parametrize("path", ["tenants/b/values.yaml", "README.md"])
def test_no_commit_changes_the_password(lab, name, owner, path):
    repo, tenant = tenant_on_existing_claim(lab, name, owner)
    before = secret_data(tenant.object("Secret"))
    assert f"{tenant.name}/password" in repo.refuses("protected", files={path: "colour: blue\n"})["msg"]
    assert secret_data(tenant.object("Secret")) == before


def test_a_commit_remembers_the_claim_whose_workload_it_removes(lab, name):
    repo, tenant = tenant_on_existing_claim(lab, name, "parent")
    repo.commit(files={"tenants/b/templates/claim.yaml": None}, rotate_secrets=[f"{tenant.name}/password"])
    assert not tenant.object("Deployment")
    repo.refuses("protected", files={"tenants/b/values.yaml": "colour: blue\n"})


def test_no_cascade_starts_while_nothing_shows_what_the_pods_mount(lab, name):
    subject = WithDatabase(lab, name, "plain")
    subject.start_on_existing_claim()
    before = subject.password()
    subject.refresh()
    lab.expire_cache(name)
    run(subject.module, **subject.absent(stall_timeout=2))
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


def test_a_teardown_keeps_the_password_of_a_claim_that_another_owner_keeps(kube, namespace):
    owner, other = (kube.create("Widget", each, namespace, spec={"size": 1}) for each in ("db", "other"))
    operate(kube, namespace, "db", CLAIM)
    password = kube.get("Secret", "db-db", namespace)
    (first,) = password["metadata"]["ownerReferences"]
    second = {**first, "name": "other", "uid": uid(other), "controller": False}
    kube.patch(CLAIM, "db-db", namespace, {"metadata": {"ownerReferences": [first, second]}})
    ok("k8s_teardown", api_version=owner["apiVersion"], kind="Widget", name="db", namespace=namespace)
    assert [secret_data(each) for each in kube.list("Secret", namespace)] == [secret_data(password)]
