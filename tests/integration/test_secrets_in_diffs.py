"""A chart may put a password of its values files anywhere, and a diff of its objects would show it."""

import json

import pytest

from lab.processes import eventually

from ..driver import ok, run
from .habitual import in_kubernetes_only
from .monorepo import PRUNING, Monorepo, as_file
from .situations import publish_chart
from .subjects import CASCADE, NAMESPACE, App, manifest

pytestmark = in_kubernetes_only
OLD, NEW = "the-0ld-one", "the-n3w-one"
SETTINGS = {"command": "--requirepass {{ .Values.auth.password }}", "colour": "{{ .Values.colour }}"}
CONFIG = json.dumps(manifest("ConfigMap", "{{ .Release.Name }}", data=SETTINGS))


def values(password, colour="red"):
    return json.dumps({"auth": {"password": password, "usePassword": "true"}, "colour": colour})


def assert_masked(*results):
    for text in map(json.dumps, results):
        assert ("requirepass ********" in text, OLD in text, NEW in text) == (True, False, False), text


def test_no_commit_shows_it(lab, name):
    files = {"Chart.yaml": "{apiVersion: v2, name: own, version: 1.0.0}", "values.yaml": values(OLD)}
    repo = Monorepo(lab, name, "set", {"b": {**files, "templates/config.yaml": CONFIG}})
    nearby = {"tenants/b/templates/config.yaml": CONFIG.replace("{{ .Values.colour }}", "blue")}
    repo.by_hand({"tenants/b/values.yaml": values(NEW, "blue")}, "rotation")
    run("argocd_commit", **repo.params(files=nearby, review=True))

    assert_masked(
        lab.gitea.call("GET", f"/repos/{lab.org}/{name}/pulls"),
        ok("argocd_impact", repo=repo.url, revision="rotation"),
        repo.commit(files=repo.without("b"), preview=True),
    )


def elsewhere(app):
    """Give two specs, with a values file each, of a chart in a repository of its own."""
    chart = publish_chart(app, [CONFIG], {"old.yaml": values(OLD), "new.yaml": values(NEW, "blue")})
    sources = ({"repoURL": chart, "path": ".", "helm": {"valueFiles": [each]}} for each in ("old.yaml", "new.yaml"))
    return [app.spec(source=each) for each in sources]


def test_no_commit_shows_that_of_another_repository(lab, name):
    repo = Monorepo(lab, name, "parent")
    old, new = (
        {"apps/b.yaml": as_file({**repo.child("b"), "spec": each})} for each in elsewhere(App(lab, f"{name}-b"))
    )

    assert_masked(
        repo.commit(files=old),
        repo.commit(files=new, preview=True),
        repo.commit(files={"apps/b.yaml": None}, preview=True),
    )


def test_no_preview_of_an_application_shows_it(app):
    old, new = elsewhere(app)
    first = ok(app.module, **app.present(spec=old, preview=True))
    app.create(spec=old)

    assert_masked(first, ok(app.module, **app.present(spec=new, preview=True)))


@pytest.mark.parametrize("change", [{}, {"values": values(NEW, "blue")}], ids=["drift", "a change"])
def test_no_preview_of_an_instance_shows_it(tenant, change):
    tenant.create(values=values(OLD), chart_repo=publish_chart(tenant, [CONFIG]), chart_path=".")
    if not change:
        tenant.kube.patch("Application", tenant.name, "argocd", {"spec": {"syncPolicy": {"automated": None}}})
        # Only then is it sure that no self-heal follows.
        eventually(lambda: not tenant.refresh().get("operation"), "the controller to see that")
        tenant.kube.patch("ConfigMap", tenant.name, NAMESPACE, {"data": {"colour": "drift"}})
        eventually(lambda: tenant.refresh()["status"]["sync"]["status"] == "OutOfSync", "the drift")

    assert_masked(ok(tenant.module, code=tenant.name, preview=True, **change))


def test_no_preview_of_a_parent_shows_that_of_a_child_that_it_prunes(lab, app):
    child = App(lab, f"{app.name}-child")
    made = manifest("Application", child.name, spec=elsewhere(child)[0])
    made["metadata"].update(namespace="argocd", finalizers=[CASCADE])
    app.create(spec=app.spec([app.config(), made], syncPolicy=PRUNING))
    eventually(lambda: child.live() and child.is_well(), "its child")

    assert_masked(ok(app.module, **app.present(spec=app.spec(syncPolicy=PRUNING), preview=True)))
