"""An Application that a set or a parent makes passes the checks of any other create."""

import itertools

import pytest

from lab.processes import eventually

from ..driver import fails, ok
from .children import AT_HOME, WAYS, bringing, in_two_steps, leave_terminating
from .habitual import OwnChart, in_kubernetes_only
from .situations import CLAIM, claim_manifest, claim_uid, warnings_of
from .subjects import NAMESPACE, App, manifest, stateful_set, uid

pytestmark = in_kubernetes_only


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

    refusal = fails("protected", module, **params)["msg"]

    assert (f"{child.name}-auth" in refusal, "rotate_secrets" in refusal) == (True, False)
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


@pytest.mark.parametrize("way", WAYS[:2])
def test_a_child_is_not_pointed_at_another_cluster(lab, app, cluster, way):
    child = App(lab, f"{app.name}-child")
    objects = [claim_manifest(child.name)]
    module, params = bringing(app, way, child.name, child.spec(objects))
    ok(module, **params)
    eventually(lambda: child.is_well() and child.live()["status"].get("history"), "the child")

    fails("conflict", module, **bringing(app, way, child.name, child.spec(objects, cluster.name))[1])

    assert child.live()["spec"]["destination"]["name"] == "in-cluster"


@pytest.mark.parametrize("way", ["a task", "a commit"])
def test_a_child_may_leave_a_cluster_that_is_no_longer_registered(lab, app, cluster, way):
    child = App(lab, f"{app.name}-child")
    there, here = (
        manifest("Application", child.name, None, AT_HOME, spec=child.spec([child.config(f"-{place}")], place))
        for place in (cluster.name, "in-cluster")
    )
    module, params = in_two_steps(lab, app, way, [there], [here])
    eventually(lambda: child.is_well() and child.live()["status"].get("history"), "the child")
    cluster.unregister()

    ok(module, **params)

    eventually(lambda: child.object("ConfigMap", "-in-cluster"), "its deploy on the other cluster")
