"""A chart may put a password of its values files anywhere, and a diff of its objects would show it."""

import json

import pytest

from lab.processes import eventually

from ..driver import ok, run
from ..support import accounts
from .habitual import in_kubernetes_only
from .monorepo import PRUNING, Monorepo, as_file
from .situations import own_project, publish_chart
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


def test_no_commit_shows_that_of_a_subchart(lab, name):
    chart = "{{apiVersion: v2, name: {}, version: 1.0.0}}".format
    files = {"Chart.yaml": chart("sub"), "values.yaml": values(OLD), "templates/config.yaml": CONFIG}
    below = {f"charts/sub/{path}": text for path, text in files.items()}
    repo = Monorepo(lab, name, "parent", {"b": {"Chart.yaml": chart("own"), **below}})
    repo.by_hand({"tenants/b/charts/sub/values.yaml": values(NEW, "blue")}, "rotation")

    assert_masked(ok("argocd_impact", repo=repo.url, revision="rotation"))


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


def test_an_account_that_may_not_read_the_values_gets_no_diff(lab, app):
    old, new = ({**each, "project": app.name} for each in elsewhere(app))
    own_project(app)
    rights = (f"applications, {verb}, {app.name}/*" for verb in ("get", "create", "update", "delete"))
    limited = {"argocd_token": accounts.argocd_token(lab, "creator", *rights), "project": app.name, "preview": True}
    first = ok(app.module, **app.present(spec=old, **limited))
    app.create(spec=old)

    for result in (first, ok(app.module, **app.present(spec=new, **limited))):
        (change,) = result["changes"]
        assert (change["diff"], "repositories, get" in change["note"], OLD in json.dumps(result)) == ("", True, False)


@pytest.mark.parametrize("change", [{}, {"values": values(NEW, "blue")}], ids=["drift", "a change"])
def test_no_preview_of_an_instance_shows_it(tenant, change):
    tenant.create(values=values(OLD), chart_repo=publish_chart(tenant, [CONFIG]), chart_path=".")
    if not change:
        tenant.kube.patch("Application", tenant.name, "argocd", {"spec": {"syncPolicy": {"automated": None}}})
        # Only then is it sure that no self-heal follows.
        eventually(lambda: not tenant.refresh().get("operation"), "the controller to see that")
        tenant.kube.patch("ConfigMap", tenant.name, NAMESPACE, {"data": {"colour": "drift"}})

    assert_masked(ok(tenant.module, code=tenant.name, preview=True, **change))


def child_of(parent):
    child = App(parent.lab, f"{parent.name}-child")
    made = manifest("Application", child.name, spec=elsewhere(child)[0])
    made["metadata"].update(namespace="argocd", finalizers=[CASCADE])
    return child, made


def test_no_preview_of_a_parent_shows_that_of_a_child_that_it_prunes(app):
    child, made = child_of(app)
    app.create(spec=app.spec([app.config(), made], syncPolicy=PRUNING))
    eventually(lambda: child.live() and child.is_well(), "its child")

    assert_masked(ok(app.module, **app.present(spec=app.spec(syncPolicy=PRUNING), preview=True)))


def test_no_review_shows_that_of_a_child_that_it_prunes(lab, tenant):
    child, made = child_of(tenant)
    tenant.create(values={"extraObjects": [made]})
    eventually(lambda: child.live() and child.is_well(), "its child")

    tenant.create_fails("awaiting_approval", values={"extraObjects": []}, review=True)

    assert_masked(lab.gitea.call("GET", f"/repos/{tenant.repo_name}/pulls"))
