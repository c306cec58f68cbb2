"""A StatefulSet binds whatever claim has the name, such as one that someone has restored from a snapshot."""

import json

import pytest

from lab.processes import eventually

from ..driver import ok
from .databases import deploying, holdings
from .habitual import in_kubernetes_only
from .situations import CLAIM, claim_manifest, claim_uid, secret_data, tree_of
from .subjects import NAMESPACE, manifest, names, stateful_set

pytestmark = in_kubernetes_only
KINDS = ["no labels", "another's labels", "kubectl apply"]


def restore(kube, database, namespace, kind):
    name, own = f"data-{database['metadata']['name']}-0", database["spec"]["selector"]["matchLabels"]
    applied = {"kubectl.kubernetes.io/last-applied-configuration": json.dumps(claim_manifest(name))}
    tracked = {"argocd.argoproj.io/tracking-id": f"old:/{CLAIM}:{namespace}/{name}"}
    metadata = {
        "no labels": {},
        "another's labels": {"labels": dict.fromkeys(own, "old")},
        "another's tracking mark": {"annotations": tracked},
        "kubectl apply": {"labels": own, "annotations": applied},
    }[kind]
    return kube.create(CLAIM, name, namespace, metadata, spec=claim_manifest(name)["spec"])


@pytest.mark.parametrize("first", ["nothing", "a scale to zero", "an update that takes it out"])
@pytest.mark.parametrize("kind", [*KINDS, "another's tracking mark"])
def test_a_delete_keeps_it_and_its_password(app, kind, first):
    database = stateful_set(app.name)
    deploy = deploying(app, database, lambda spec: app.create(spec=spec, adopt=True))
    restore(app.kube, database, NAMESPACE, kind)
    before = deploy(noWorkload=False)
    if "scale" in first:
        app.kube.patch("StatefulSet", app.name, NAMESPACE, {"spec": {"replicas": 0}})
        eventually(lambda: app.refresh() and "'Pod'" not in tree_of(app), "Argo CD to see that")
    if "update" in first:
        deploy(noWorkload=True)
    app.delete()
    assert holdings(app) == before


@pytest.mark.parametrize("kind", KINDS[:2])
def test_no_new_tenant_binds_one_that_delete_volumes_could_not_prove_to_be_ours(tenant, kind):
    database = stateful_set(f"{tenant.name}-db")
    claim = restore(tenant.kube, database, NAMESPACE, kind)["metadata"]
    tenant.create(values={"extraObjects": [database]}, adopt=True)
    eventually(lambda: tenant.refresh() and claim["uid"] in tree_of(tenant), "Argo CD to list it")
    assert f"{CLAIM}/{claim['name']}" in names(tenant.delete(delete_volumes=True)["retained"])
    tenant.create_fails("leftovers_present", values={"extraObjects": [database]})
    assert claim_uid(tenant.kube, claim["name"]) == claim["uid"]


@pytest.mark.parametrize("is_taken_out", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_flux_keeps_its_password(kube, namespace, release, kind, is_taken_out):
    database, auth = stateful_set("db"), manifest("Secret", "auth", stringData={"password": "given"})
    restore(kube, database, namespace, kind)
    ok("flux_helmrelease", **release(database, auth))
    ok("flux_helmrelease", **release(*[database] * (not is_taken_out), auth))
    ok("flux_helmrelease", **release(), state="absent")
    assert [secret_data(each) for each in kube.list("Secret", namespace)] == [auth["stringData"]]
