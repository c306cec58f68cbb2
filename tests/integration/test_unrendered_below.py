"""A child may lack what the same change brings. It is then checked all the same, or refused."""

import json

import pytest

from lab.processes import eventually

from ..driver import fails, ok, plugin
from ..support.git_hosts import OnGitea
from .children import AT_HOME, WAYS, bringing, in_two_steps
from .habitual import in_kubernetes_only
from .monorepo import CHART, Monorepo, as_file
from .situations import is_at_least, warnings_of
from .subjects import NAMESPACE, App, Tenant, manifest

pytestmark = in_kubernetes_only
PASSWORD = "Zq8hunter2Xw77kLm"


def arriving(lab, app, way, child, *others):
    """Give the module and the options of a task that adds the child to a parent, together with the others."""
    if "set" in way:
        as_set = bringing(app, "a set", child["metadata"]["name"], child["spec"])[1]
        child = {**child, "kind": "ApplicationSet", "metadata": {"name": app.name, **AT_HOME}, "spec": as_set["spec"]}
    if "commit" in way:
        repo = Monorepo(lab, app.name, "parent")
        return "argocd_commit", repo.params(files={"apps/new.yaml": as_file(child, *others)})
    return app.module, app.present([child, *others])


def project(name, **rules):
    anywhere = {"sourceRepos": ["*"], "destinations": [{"server": "*", "namespace": "*"}]}
    return {**manifest("Application", name, None, AT_HOME, spec={**anywhere, **rules}), "kind": "AppProject"}


@pytest.mark.parametrize("way", ["a task", "a commit", "a set in a task", "a set in a commit"])
def test_one_that_comes_with_its_project_is_checked_too(lab, app, way):
    neighbour, new = App(lab, f"{app.name}-neighbour"), App(lab, f"{app.name}-new")
    neighbour.create()
    child = manifest("Application", new.name, None, AT_HOME, spec=new.spec([neighbour.config()], project=app.name))
    module, params = arriving(lab, app, way, child, project(app.name))

    refusal = fails("not_owned", module, **params)

    assert (f"{neighbour.name} tracks it" in refusal["msg"], new.live()) == (True, None)


def test_one_whose_project_a_sibling_brings_is_checked_too(lab, app):
    neighbour, new = App(lab, f"{app.name}-neighbour"), App(lab, f"{app.name}-new")
    neighbour.create()
    sibling = manifest("Application", f"{app.name}-projects", None, AT_HOME, spec=app.spec([project(app.name)]))
    child = manifest("Application", new.name, None, AT_HOME, spec=new.spec([neighbour.config()], project=app.name))

    assert f"{neighbour.name} tracks it" in fails("not_owned", app.module, **app.present([sibling, child]))["msg"]


def unreadable(app):
    spec = app.spec()
    return {**spec, "source": {**spec["source"], "repoURL": f"{app.lab.gitea_url}/nobody/{app.name}.git"}}


@pytest.mark.parametrize("way", [*WAYS[:4], "a commit"])
def test_one_that_does_not_render_yet_is_added_only_with_adopt(lab, app, way):
    """Its first sync comes with the credential, and could meet a kept volume or a neighbour's object."""
    new = App(lab, f"{app.name}-new")
    if way == "a commit":
        child = manifest("Application", new.name, None, AT_HOME, spec=unreadable(new))
        module, params = arriving(lab, app, way, child, manifest("Secret", new.name, None, AT_HOME))
    else:
        module, params = bringing(app, way, new.name, unreadable(new))

    refusal = fails("invalid_input", module, **params)

    assert (new.name in refusal["msg"], "adopt" in refusal["msg"], new.live()) == (True, True, None)
    ok(module, **params, adopt=True, wait=False)
    eventually(new.live, "the new Application")


@pytest.mark.parametrize("way", WAYS[:2])
def test_one_that_would_stop_rendering_is_changed_only_with_adopt(lab, app, way):
    child = App(lab, f"{app.name}-child")
    module, params = bringing(app, way, child.name, child.spec())
    ok(module, **params)
    eventually(child.is_well, "the child")

    assert "adopt" in fails("invalid_input", module, **bringing(app, way, child.name, unreadable(child))[1])["msg"]

    assert child.live()["spec"]["source"] == child.spec()["source"]


@pytest.mark.parametrize("way", ["a set", "a parent's set"])
def test_a_set_that_does_not_generate_yet_is_not_stored(lab, app, way):
    module, params = bringing(app, way, f"{app.name}-new", app.spec())
    git = {"repoURL": unreadable(app)["source"]["repoURL"], "revision": "main", "files": [{"path": "*"}]}
    spec = {**bringing(app, "a set", f"{app.name}-new", app.spec())[1]["spec"], "generators": [{"git": git}]}
    as_set = {**manifest("Application", app.name, None, AT_HOME, spec=spec), "kind": "ApplicationSet"}
    params = {**params, "spec": spec} if way == "a set" else app.present([as_set])

    assert "does not generate" in fails("invalid_input", module, **params)["msg"]

    assert lab.kube.get("ApplicationSet", app.name, "argocd") is None


@pytest.mark.parametrize("way", ["a task", "a commit"])
@pytest.mark.parametrize("is_new", [True, False])
def test_what_its_project_hides_until_this_change_is_not_taken_over(lab, app, way, is_new):
    neighbour, child = App(lab, f"{app.name}-neighbour"), App(lab, f"{app.name}-child")
    secret = manifest("Secret", app.name, stringData={"password": PASSWORD})
    neighbour.create(objects=[secret])
    narrow = project(app.name, namespaceResourceWhitelist=[{"group": "", "kind": "ConfigMap"}])
    before, after = (
        manifest("Application", child.name, None, AT_HOME, spec=child.spec(objects, project=app.name))
        for objects in ([child.config()], [child.config(), secret])
    )
    module, params = in_two_steps(lab, app, way, [narrow] if is_new else [narrow, before], [project(app.name), after])
    eventually(lambda: is_new or child.is_well(), "the child")

    assert f"does not permit Secret {NAMESPACE}/{app.name}" in fails("invalid_input", module, **params)["msg"]


@pytest.mark.parametrize("kind", ["plain", "instance"])
@pytest.mark.parametrize("is_new", [True, False])
def test_nothing_is_stored_that_a_wider_project_would_let_take_over(lab, app, kind, is_new):
    """Auto-sync would try again, and no task would be there."""
    App(lab, f"{app.name}-neighbour").create(objects=[secret := manifest("Secret", f"{app.name}-theirs")])
    narrow = project(app.name, namespaceResourceBlacklist=[{"group": "", "kind": "Secret"}])
    ok("argocd_project", name=app.name, spec=narrow["spec"])
    subject = app if kind == "plain" else Tenant(lab, app.name)

    def having(*objects):
        spec = app.spec([app.config(), *objects], project=app.name)
        values = {"chart_repo": spec["source"]["repoURL"], "values": spec["source"]["helm"]["valuesObject"]}
        return {"spec": spec} if kind == "plain" else {"project": app.name, **values}

    before = None if is_new else subject.create(**having()) and (subject.live()["spec"], Tenant(lab, app.name).file())

    assert "does not permit Secret" in subject.create_fails("invalid_input", **having(secret))["msg"]

    assert (subject.live() and (subject.live()["spec"], Tenant(lab, app.name).file())) == before


@pytest.mark.parametrize("rule", ["denied", "permitted"])
def test_a_rule_for_another_cluster_does_not_count(lab, app, elsewhere, rule):
    here, there = ("*", f"!{elsewhere}") if rule == "denied" else (NAMESPACE, "*")
    destinations = [{"name": "in-cluster", "namespace": here}, {"server": "https://prod.example", "namespace": there}]
    ok("argocd_project", name=app.name, spec=project(app.name, destinations=destinations)["spec"])
    spec = app.spec([app.config(metadata={"namespace": elsewhere})], project=app.name)

    if rule == "denied" and is_at_least(lab, 2, 14):
        assert app.create(spec=spec)["changed"]
    else:
        assert "does not permit" in app.create_fails("invalid_input", spec=spec)["msg"]


def test_a_project_may_list_its_namespaces_in_braces(app):
    rules = project(app.name, destinations=[{"server": "*", "namespace": f"{{other,{NAMESPACE}}}"}])
    ok("argocd_project", name=app.name, spec=rules["spec"])
    child = App(app.lab, f"{app.name}-child")

    app.create(objects=[manifest("Application", child.name, None, AT_HOME, spec=child.spec(project=app.name))])

    eventually(child.is_well, "the child")


@pytest.mark.parametrize("is_new", [True, False])
def test_neither_a_kind_that_it_defines_nor_a_skipped_object_is_hidden(app, is_new):
    group, everything = f"{app.name}.example", [{"group": "*", "kind": "*"}]
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": {"type": "object"}}}
    spec = {"group": group, "scope": "Cluster", "names": {"kind": "Zone", "plural": "zones"}, "versions": [version]}
    objects = [
        {**manifest("CustomResourceDefinition", f"zones.{group}", spec=spec), "apiVersion": "apiextensions.k8s.io/v1"},
        {**manifest("Zone", app.name), "apiVersion": f"{group}/v1"},
        manifest("Secret", app.name, {"argocd.argoproj.io/hook": "Skip"}),
    ]
    rules = {"clusterResourceWhitelist": everything, "namespaceResourceWhitelist": [{"group": "", "kind": "ConfigMap"}]}
    ok("argocd_project", name=app.name, spec=project(app.name, **rules)["spec"])
    if not is_new:
        app.create(spec=app.spec(project=app.name))

    assert app.create(spec=app.spec([app.config(), *objects], project=app.name), wait=False)["changed"]


@pytest.mark.parametrize("way", ["a task", "a commit"])
def test_one_that_is_broken_already_gets_no_source_that_nothing_has_checked(lab, app, way):
    child = App(lab, f"{app.name}-child")
    good = manifest("Application", child.name, None, AT_HOME, spec=child.spec())
    good["spec"]["source"] = {"repoURL": OnGitea(lab, child.name, {"a/c.yaml": as_file(child.config())}).url}
    good["spec"]["source"]["path"] = "a"
    module, params = in_two_steps(lab, app, way, [good], [{**good, "spec": unreadable(child)}])
    eventually(lambda: child.is_well() and child.live()["status"].get("history"), "the child")
    lab.gitea.commit(f"{lab.org}/{child.name}", {"a/c.yaml": "apiVersion: v1\nkind: [\nmetadata:\n"})
    eventually(lambda: child.refresh("hard")["status"].get("conditions"), "Argo CD to notice")

    assert "adopt" in fails("invalid_input", module, **params)["msg"]

    assert child.live()["spec"]["source"] == good["spec"]["source"]


@pytest.mark.parametrize("way", ["a task", "a commit"])
def test_one_that_is_too_large_for_a_preview_is_added_only_with_adopt(lab, app, way, monkeypatch):
    monkeypatch.setattr(plugin("module_utils._argocd.preview"), "MOST_BYTES", 3000)
    new = App(lab, f"{app.name}-new")
    child = manifest("Application", new.name, None, AT_HOME, spec=new.spec([new.config(data={"v": "x" * 3000})]))
    module, params = arriving(lab, app, way, child)

    refusal = fails("invalid_input", module, **params)

    assert ("more than 3,000" in refusal["msg"], "adopt" in refusal["msg"], new.live()) == (True, True, None)


def test_one_on_a_dead_cluster_is_added_only_with_adopt(lab, app, cluster):
    new = App(lab, f"{app.name}-new")
    cluster.kill()

    module, params = bringing(app, "a parent's create", new.name, new.spec(cluster=cluster.name))

    assert ("adopt" in fails("invalid_input", module, **params)["msg"], new.live()) == (True, None)


@pytest.mark.parametrize("way", ["a task", "a commit"])
@pytest.mark.parametrize("change", ["another project", "another repository"])
def test_a_child_may_change_together_with_its_project(lab, app, way, change):
    child = App(lab, f"{app.name}-child")
    OnGitea(lab, f"{app.name}-more", {"README.md": "Nothing yet.\n"})
    spec = child.spec(project=app.name)
    first = [manifest("Application", child.name, None, AT_HOME, spec=child.spec())]
    if change == "another repository":
        first = [{**first[0], "spec": spec}, project(app.name, sourceRepos=[spec["source"]["repoURL"]])]
    new = child.spec([child.config(data={"v": "2"})], project=app.name)
    new["sources"] = [new.pop("source"), {"repoURL": f"{lab.gitea_url}/{lab.org}/{app.name}-more.git", "path": "."}]
    module, params = in_two_steps(lab, app, way, first, [{**first[0], "spec": new}, project(app.name)])
    eventually(child.is_well, "the child")

    ok(module, **params, wait=False)

    eventually(lambda: child.live()["spec"].get("sources"), "its new spec")


def test_a_project_that_is_missing_is_told(lab, app):
    module, params = bringing(app, "a parent's create", f"{app.name}-new", app.spec(project="mistyped"))

    assert "mistyped" in warnings_of(ok(module, **params, wait=False))


def test_a_typo_in_a_template_shows_nothing_of_the_generators_files(lab, app):
    OnGitea(lab, app.name, {"tenant.json": json.dumps({"db": {"password": PASSWORD, "url": f"x-{PASSWORD}"}})})
    module, params = bringing(app, "a set", "{{ .db.hots }}", app.spec())
    git = {"repoURL": f"{lab.gitea_url}/{lab.org}/{app.name}.git", "revision": "main", "files": [{"path": "*.json"}]}
    params["spec"].update(goTemplate=True, goTemplateOptions=["missingkey=error"], generators=[{"git": git}])

    refusal = json.dumps(fails("invalid_input", module, **params))

    assert ("hots" in refusal, PASSWORD in refusal) == (True, False)


@pytest.mark.parametrize("typo", ["{{ range .Values.auth.password }}{{ end }}", "{{ fail (print .Values.auth) }}"])
def test_a_typo_in_a_chart_shows_no_password_of_its_values(lab, name, typo):
    chart = {"Chart.yaml": CHART["Chart.yaml"], "templates/claim.yaml": CHART["templates/claim.yaml"]}
    repo = Monorepo(lab, name, "parent", {"b": {**chart, "values.yaml": f"auth: {{password: {PASSWORD}, user: me}}"}})

    refusal = json.dumps(repo.refuses("invalid_input", files={"tenants/b/templates/typo.yaml": typo}))

    assert ("typo.yaml" in refusal, PASSWORD in refusal) == (True, False)
