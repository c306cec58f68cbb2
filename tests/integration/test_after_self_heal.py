"""Argo CD 2.14.10 to 3.1 can start the auto-sync after a self-heal without its options, and so without our holds."""

import pytest

from lab.processes import eventually

from ..driver import fails, ok
from ..support.http_relay import Answer
from .habitual import OwnChart, in_kubernetes_only
from .monorepo import CHART, Monorepo
from .situations import is_at_least, secret_data
from .subjects import NAMESPACE, App, manifest

pytestmark = in_kubernetes_only
HOLDING = {
    "ignoreDifferences": [{"kind": "Secret", "jsonPointers": ["/data/password"]}],
    "syncPolicy": {"automated": {"selfHeal": True}, "syncOptions": ["RespectIgnoreDifferences=true"]},
}


def is_faulty(lab):
    return is_at_least(lab, 2, 14, 10) and not is_at_least(lab, 3, 2)


def last_request(app):
    return app.live()["status"].get("operationState", {}).get("operation", {}).get("sync", {})


def have_it_heal(app, config):
    """A revision that changed nothing gets a whole sync first."""
    for _ in range(2):
        app.kube.delete("ConfigMap", config, NAMESPACE)
        eventually(lambda: app.kube.get("ConfigMap", config, NAMESPACE) and app.is_well(), "the self-heal")
        eventually(lambda: app.live()["status"]["operationState"]["phase"] == "Succeeded", "its end")
    assert last_request(app)["resources"]


def syncs_in(relay):
    return [each for each in relay.requests if b"dryRun" in each.body]


@pytest.mark.parametrize("kind", ["instance", "plain"])
def test_an_update_keeps_the_password(lab, name, relay, kind):
    subject, argocd = OwnChart(lab, name, {"password": "$random"}, kind=kind), relay(lab.argocd_url)
    subject.spec = HOLDING
    subject.deploy({})
    before = subject.keys()
    have_it_heal(subject, f"{name}-config")

    subject.deploy({}, argocd_url=argocd.url)

    assert (subject.keys(), bool(syncs_in(argocd))) == (before, is_faulty(lab))


def test_nothing_is_deployed_if_the_dry_run_is_refused(lab, name, relay):
    if not is_faulty(lab):
        pytest.skip("only Argo CD 2.14.10 to 3.1 loses the options of a sync")
    subject, argocd = OwnChart(lab, name, {"password": "$random"}, kind="plain"), relay(lab.argocd_url)
    subject.spec = HOLDING
    subject.deploy({})
    have_it_heal(subject, f"{name}-config")
    before = subject.live()["spec"], subject.keys()
    refusal = Answer(403, b'{"error": "permission denied", "code": 7}')
    argocd.before = lambda request: refusal if b"dryRun" in request.body else None

    assert "self-heal" in fails("forbidden", subject.module, **subject.params({}), argocd_url=argocd.url)["msg"]

    assert (subject.live()["spec"], subject.keys()) == before


def test_a_commit_keeps_the_password(lab, name, relay):
    config = '{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "{{ .Release.Name }}"}}'
    repo, argocd = Monorepo(lab, name, "parent", {"b": {**CHART, "templates/c.yaml": config}}), relay(lab.argocd_url)
    repo.commit(edits={"apps/b.yaml": {"spec": HOLDING}})
    child = repo.app("b")
    before = secret_data(child.object("Secret"))
    have_it_heal(child, child.name)

    repo.commit(files={"tenants/b/templates/c.yaml": config[:-1] + ', "data": {"v": "2"}}'}, argocd_url=argocd.url)

    assert (secret_data(child.object("Secret")), bool(syncs_in(argocd))) == (before, is_faulty(lab))


def test_a_parents_change_is_refused_until_its_child_is_synced(lab, app):
    if not is_faulty(lab):
        pytest.skip("only Argo CD 2.14.10 to 3.1 loses the options of a sync")
    child = OwnChart(lab, f"{app.name}-child", {"password": "$random"}, kind="plain")
    child.spec = HOLDING

    def change():
        spec = {"project": "default", **child.params({})["spec"]}
        return app.present([manifest("Application", child.name, None, {"namespace": "argocd"}, spec=spec)])

    ok(app.module, **change())
    eventually(App(lab, child.name).is_well, "the child")
    have_it_heal(child, f"{child.name}-config")

    assert "argocd_sync" in fails("protected", app.module, **change())["msg"]
    ok("argocd_sync", name=child.name, always=True)
    ok(app.module, **change())


def test_a_rotation_leaves_no_self_heal_as_the_last_sync(lab, name):
    """Else the next commit by hand would lose all passwords."""
    if not is_faulty(lab):
        pytest.skip("only Argo CD 2.14.10 to 3.1 loses the options of a sync")
    tenant = OwnChart(lab, name, {"password": "$random"})
    tenant.deploy({})

    ok(tenant.module, **tenant.identity, rotate_secrets=[f"{name}-auth/password"])

    assert not last_request(tenant).get("autoHealAttemptsCount")
    assert not ok(tenant.module, **tenant.identity)["changed"]
