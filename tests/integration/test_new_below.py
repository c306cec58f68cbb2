"""An Application that a set or a parent makes passes the checks of any other create."""

import itertools

import pytest

from lab.processes import eventually

from ..driver import fails, ok
from .habitual import OwnChart, in_kubernetes_only
from .monorepo import Monorepo, as_file
from .situations import CLAIM, claim_manifest, claim_uid, is_at_least, warnings_of
from .subjects import CASCADE, NAMESPACE, App, manifest, stateful_set, uid

pytestmark = in_kubernetes_only
AT_HOME = {"namespace": "argocd"}
WAYS = ["a set", "a parent's create", "a parent's update", "a parent's sync", "a parent's set", "a grandparent"]


def bringing(app, way, name, spec):
    """Give the module and the options of a task that brings the Application `name` about."""
    if "set" in way and not is_at_least(app.lab, 2, 13):
        pytest.skip("Argo CD tells what a set generates from 2.13")
    template = {"metadata": {"name": name, "finalizers": [CASCADE]}, "spec": {"project": "default", **spec}}
    set_spec = {"generators": [{"list": {"elements": [{"a": "b"}]}}], "template": template}
    below = manifest("Application", name, None, {**AT_HOME, "finalizers": [CASCADE]}, spec=template["spec"])
    if way == "a set":
        return "argocd_applicationset", {"name": app.name, "spec": set_spec}
    if way == "a parent's sync":
        app.create(spec=app.spec([below], automated=False), wait=False)
        return "argocd_sync", {"name": app.name}
    if way == "a parent's set":
        below = {**below, "kind": "ApplicationSet", "metadata": {"name": app.name, **AT_HOME}, "spec": set_spec}
    if way == "a grandparent":
        below = manifest("Application", f"{app.name}-middle", None, AT_HOME, spec=app.spec([below]))
    if way == "a parent's update":
        app.create()
    return app.module, app.present([below])


def leave_terminating(app):
    app.delete(cascade=False)
    app.kube.patch("ConfigMap", f"{app.name}-config", NAMESPACE, {"metadata": {"finalizers": ["lab.example/hold"]}})
    app.kube.delete("ConfigMap", f"{app.name}-config", NAMESPACE)
    return app.config()


@pytest.mark.parametrize("way", WAYS)
def test_it_takes_no_object_of_a_neighbour(lab, app, way):
    neighbour, new = App(lab, f"{app.name}-neighbour"), App(lab, f"{app.name}-new")
    neighbour.create(objects=[neighbour.config(data={"whose": "mine"})])
    module, params = bringing(app, way, new.name, new.spec([neighbour.config(data={"whose": "theirs"})]))

    assert f"{neighbour.name} tracks it" in fails("not_owned", module, **params)["msg"]

    assert (new.live(), neighbour.object("ConfigMap", "-config")["data"]) == (None, {"whose": "mine"})


@pytest.mark.parametrize("owner", ["a set", "a parent", "the parent itself"])
def test_no_new_object_is_given_to_two_applications(lab, app, owner):
    one, other = (App(lab, f"{app.name}-{each}") for each in ("one", "other"))
    spec = app.spec([claim_manifest(app.name)])
    if owner == "a set":
        module, params = bringing(app, owner, app.name + "-{{a}}", spec)
        params["spec"]["generators"] = [{"list": {"elements": [{"a": "one"}, {"a": "other"}]}}]
    else:
        first, second = (manifest("Application", each.name, None, AT_HOME, spec=spec) for each in (one, other))
        module, params = app.module, app.present([first, second if owner == "a parent" else claim_manifest(app.name)])

    assert owner == "a set" or one.name in str(ok(module, **params, preview=True)["alerts"])
    assert one.name in fails("not_owned", module, **params)["msg"]

    assert (one.live(), other.live(), lab.kube.get(CLAIM, app.name, NAMESPACE)) == (None, None, None)


def test_new_applications_may_share_a_namespace_and_have_one_name_on_two_clusters(lab, app, cluster):
    namespace = manifest("Namespace", app.name, None)
    specs = [app.spec([namespace, app.config()]), app.spec([namespace]), app.spec([app.config()], cluster.name)]
    children = [manifest("Application", f"{app.name}-{n}", None, AT_HOME, spec=spec) for n, spec in enumerate(specs)]

    previewed = ok(app.module, **app.present(children), preview=True)

    assert (previewed["alerts"], warnings_of(previewed)) == ([], "")


@pytest.mark.parametrize("if_deleting", ["fail", "wait"])
@pytest.mark.parametrize("way", WAYS[:2])
def test_it_does_not_land_on_an_object_that_is_being_deleted(lab, app, way, if_deleting):
    new = App(lab, f"{app.name}-new")
    module, params = bringing(app, way, new.name, new.spec())
    new.create()
    leave_terminating(new)

    assert way == "a set" or new.name in str(ok(module, **params, if_deleting=if_deleting, preview=True)["alerts"])
    fails("delete_in_progress", module, **params, if_deleting=if_deleting)

    assert new.live() is None


@pytest.mark.parametrize("way", WAYS[:2])
def test_it_makes_no_new_password_for_a_volume_that_was_kept(lab, app, way):
    child = OwnChart(lab, f"{app.name}-child", {"password": "$random"}, kind="plain")
    module, params = bringing(app, way, child.name, child.params({})["spec"])
    child.deploy({})
    ok(child.module, **child.absent(keep_volumes=True))
    before = child.seen()

    assert f"{child.name}-auth" in fails("protected", module, **params)["msg"]

    assert (child.live(), child.seen()) == (None, before)


@pytest.mark.parametrize(
    ("way", "before"),
    [*itertools.product(["itself", *WAYS[:2]], ["no auto-sync", "other objects"]), (WAYS[1], "a wrong path")],
)
def test_a_kept_volume_that_is_taken_over_later_meets_no_new_password(lab, app, way, before):
    child = OwnChart(lab, f"{app.name}-child", {"password": "$random"}, kind="plain")
    spec = child.params({})["spec"]
    idle = {
        "no auto-sync": {"syncPolicy": {}},
        "other objects": {"source": app.spec()["source"]},
        "a wrong path": {"source": {**spec["source"], "path": "wrong"}},
    }[before]
    child.deploy({})
    ok(child.module, **child.absent(keep_volumes=True))
    kept = child.seen()

    def task(spec):
        if way == "itself":
            return child.module, {**child.params({}), "spec": spec}
        return bringing(app, way, child.name, spec)

    module, params = task({**spec, **idle})
    ok(module, **params, wait=False, **({"adopt": True} if before == "a wrong path" else {}))
    sign = "history" if before == "other objects" else "sync"
    eventually(lambda: (child.live() or {}).get("status", {}).get(sign), "Argo CD to work on it")

    assert f"{child.name}-auth" in fails("protected", module, **task(spec)[1])["msg"]
    assert child.seen() == kept


def test_the_kept_claim_of_a_stateful_set_meets_no_new_password(lab, app):
    database = stateful_set(f"{app.name}-db")
    child = OwnChart(lab, f"{app.name}-child", {"password": "$random"}, kind="plain", volume=database)
    module, params = bringing(app, "a set", child.name, child.params({})["spec"])
    child.deploy({})
    ok(child.module, **child.absent(keep_volumes=True))

    assert f"{child.name}-auth" in fails("protected", module, **params)["msg"]


def test_a_new_name_in_a_set_does_not_land_on_the_cascade_of_the_old_one(lab, app):
    old = App(lab, f"{app.name}-old")
    module, params = bringing(app, "a set", old.name, app.spec())
    ok(module, **params)
    eventually(old.is_well, "the first Application")

    fails("not_owned", module, **bringing(app, "a set", f"{app.name}-new", app.spec())[1])

    assert old.is_well()


def test_it_is_told_of_a_volume_that_nobody_owns(lab, app):
    new = App(lab, f"{app.name}-new")
    module, params = bringing(app, "a set", new.name, new.spec(objects := [claim_manifest(new.name)]))
    new.create(objects=objects)
    new.delete(keep_volumes=True)
    volume = claim_uid(lab.kube, new.name)

    assert f"already there: {CLAIM}" in warnings_of(ok(module, **params))

    eventually(new.is_well, "the new Application")
    assert claim_uid(lab.kube, new.name) == volume


def test_a_set_takes_an_application_over_only_as_it_is(lab, app):
    plain = App(lab, f"{app.name}-plain")
    module, params = bringing(app, "a set", plain.name, plain.spec([plain.config("-other")]))
    created = plain.create()

    fails("not_owned", module, **params)
    ok(module, **bringing(app, "a set", plain.name, plain.spec())[1])

    eventually(lambda: plain.live()["metadata"].get("ownerReferences"), "the set to own it")
    assert (uid(plain.live()), plain.object("ConfigMap", "-other")) == (created["uid"], None)


def arriving(lab, app, way, child, *others):
    """Give the module and the options of a task that adds the child to a parent, together with the others."""
    if "set" in way:
        as_set = bringing(app, "a set", child["metadata"]["name"], child["spec"])[1]
        child = {**child, "kind": "ApplicationSet", "metadata": {"name": app.name, **AT_HOME}, "spec": as_set["spec"]}
    if "commit" in way:
        repo = Monorepo(lab, app.name, "parent")
        return "argocd_commit", repo.params(files={"apps/new.yaml": as_file(child, *others)})
    return app.module, app.present([child, *others])


def project(name):
    anywhere = {"sourceRepos": ["*"], "destinations": [{"server": "*", "namespace": "*"}]}
    return {**manifest("Application", name, None, AT_HOME, spec=anywhere), "kind": "AppProject"}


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


@pytest.mark.parametrize("fault", ["not_owned", "delete_in_progress"])
def test_a_parent_is_not_renamed_if_its_create_would_be_refused(lab, app, fault):
    neighbour, renamed = App(lab, f"{app.name}-neighbour"), App(lab, f"{app.name}-renamed")
    neighbour.create()
    app.create()
    more = manifest("Application", f"{app.name}-new", None, AT_HOME, spec=neighbour.spec())
    if fault == "delete_in_progress":
        more = leave_terminating(neighbour)

    fails(fault, app.module, **renamed.present([app.config(), more], renamed_from=app.name, if_deleting="wait"))

    assert (app.is_well(), renamed.live()) == (True, None)
