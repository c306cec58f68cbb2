"""What refuses one way of deleting refuses all the others too."""

from concurrent.futures import wait

import pytest

from lab.api import HOLD
from lab.kubelet import FAILS
from lab.processes import eventually

from ..driver import ok
from .situations import (
    FORCE,
    POST_DELETE,
    PRE_DELETE,
    SYNC_OPTIONS,
    await_finalizer,
    child_manifest,
    delete_behind_our_back,
    living_uid,
    own_project,
    planned,
    require_pre_delete_hooks,
    start_hook_early,
    still_there,
    tree_of,
)
from .subjects import NAMESPACE, App, hook, is_terminating, manifest, names, workload

pytestmark = pytest.mark.usefixtures("in_kubernetes")
PROTECTED = {"gitops.lifecycle/protected": "true"}


@pytest.mark.parametrize("sweeper", ["delete", "create"])
def test_a_sweep_spares_a_namespace_that_another_application_has_moved_into(lab, tenant, sweeper):
    tenant.create(values={"extraObjects": [manifest("Namespace", tenant.name)]})
    # Argo CD deletes nothing while one object is terminating, so the force leaves the Namespace alive.
    tenant.hold()
    lab.kube.delete("ConfigMap", f"{tenant.name}-config", NAMESPACE)
    eventually(lambda: "Pending deletion" in tree_of(tenant), "Argo CD to notice")
    assert f"Namespace/{tenant.name}" in names(tenant.delete(**FORCE, delete_volumes=True)["leftovers"])
    tenant.release()
    guest = App(lab, f"{tenant.name}-guest")
    guest.create(spec=guest.spec(destination={"name": "in-cluster", "namespace": tenant.name}))

    if sweeper == "delete":
        refusal = tenant.delete_fails("protected")
    else:
        refusal = tenant.create_fails("protected", if_deleting="wait")
    assert guest.name in refusal["msg"]
    assert living_uid(lab.kube.get("Namespace", tenant.name))
    assert living_uid(lab.kube.get("ConfigMap", f"{guest.name}-config", tenant.name))


def test_an_instance_stays_protected_after_another_tool_has_deleted_its_application(tenant):
    tenant.create(protected=True)
    delete_behind_our_back(tenant)
    for check in (True, False):
        tenant.delete_fails("protected", repo_on_delete="delete", check=check)
    assert not tenant.repo()["archived"]
    tenant.delete(repo_on_delete="delete", protected=False)
    assert tenant.repo() is None


def three_generations(parent, annotations=None):
    child, grandchild = (App(parent.lab, f"{parent.name}-{level}") for level in ("child", "grandchild"))
    parent.create(objects=[child_manifest(child, [child.config(), child_manifest(grandchild, None, annotations)])])
    eventually(lambda: child.is_well() and grandchild.is_well(), "the descendants")
    return child, grandchild


def test_a_protected_grandchild_refuses_the_delete_of_the_whole_family(app):
    child, grandchild = three_generations(app, PROTECTED)
    for params in ({"check": True}, {}, FORCE):
        assert grandchild.name in app.delete_fails("protected", **params)["msg"]
    assert all(living_uid(each.live()) for each in (app, child, grandchild))
    assert living_uid(grandchild.object("ConfigMap", "-config"))
    app.delete(protected=False)
    assert [grandchild.live(), grandchild.object("ConfigMap", "-config")] == [None, None]


def test_the_delete_of_a_parent_lists_the_objects_of_all_its_descendants(app):
    descendants = three_generations(app)
    going = {name for each in descendants for name in (f"Application/{each.name}", f"ConfigMap/{each.name}-config")}
    predicted, result = app.delete(check=True), app.delete()
    assert names(predicted["deleted"]) == names(result["deleted"]) == going
    assert planned(predicted, "delete") == planned(result, "delete") == going | {f"Application/{app.name}"}
    assert still_there(app.kube, result["deleted"]) == set()


def test_an_update_does_not_prune_a_protected_child(lab, tenant):
    child = App(lab, f"{tenant.name}-child")
    tenant.create(values={"extraObjects": [child_manifest(child, None, PROTECTED)]})
    eventually(child.is_well, "the child")
    assert child.name in tenant.create_fails("protected", values={"extraObjects": []})["msg"]
    assert living_uid(child.live())
    assert living_uid(child.object("ConfigMap", "-config"))


def test_without_its_project_an_application_still_loses_a_foreign_finalizer_only_by_name(lab, app):
    app.create(spec=app.spec(project=own_project(app)))
    lab.kube.hold("Application", app.name, "argocd")
    lab.kube.delete("AppProject", app.name, "argocd")
    eventually(lambda: not lab.argocd.call("GET", f"/applications/{app.name}", allow=[400]), "Argo CD to notice")
    assert HOLD in app.delete_fails("stalled", **FORCE)["msg"]
    assert HOLD in app.live()["metadata"]["finalizers"]
    assert app.delete(**FORCE, remove_finalizers=[HOLD])["forced"]
    assert app.live() is None


def test_an_old_approval_does_not_let_delete_first_take_an_object(app):
    approval = {"argocd.argoproj.io/deletion-approved": "2020-01-01T00:00:00Z"}
    app.create(objects=[app.config(annotations={SYNC_OPTIONS: "Delete=confirm"})], annotations=approval)
    guarded = living_uid(app.object("ConfigMap", "-config"))
    refusal = app.delete_fails("awaiting_approval", delete_first=["ConfigMap"])
    assert names(refusal["blockers"]) == {f"ConfigMap/{app.name}-config"}
    assert living_uid(app.object("ConfigMap", "-config")) == guarded


@pytest.mark.disruptive
def test_a_set_that_was_just_told_to_preserve_keeps_its_objects_although_its_controller_lags(lab, app, later):
    members = [App(lab, f"{app.name}-{suffix}") for suffix in "ab"]
    template = {"metadata": {"name": app.name + "-{{suffix}}"}, "spec": app.spec([app.config("-{{suffix}}")])}
    spec = {"generators": [{"list": {"elements": [{"suffix": "a"}, {"suffix": "b"}]}}], "template": template}
    ok("argocd_applicationset", name=app.name, spec=spec)
    eventually(lambda: all(each.is_well() for each in members), "the generated Applications")
    objects = [living_uid(each.object("ConfigMap")) for each in members]

    with lab.frozen("argocd-applicationset-controller"):
        preserving = {"spec": {"syncPolicy": {"preserveResourcesOnDeletion": True}}}
        lab.kube.patch("ApplicationSet", app.name, "argocd", preserving)
        deleting = later(ok, "argocd_applicationset", name=app.name, state="absent", wait_timeout=120)
        wait([deleting], timeout=5)
    result = deleting.result()
    assert [living_uid(each.object("ConfigMap")) for each in members] == objects
    assert names(result["retained"]) == {f"ConfigMap/{each.name}" for each in members}
    assert (result["leftovers"], [each.live() for each in members]) == ([], [None, None])


def test_a_backup_that_never_ends_stalls_every_delete(lab, name, later):
    """Argo CD can lose sight of a hook that it has just made, so one delete alone would show little."""
    require_pre_delete_hooks(lab)

    def create_and_delete(app):
        app.create(objects=[workload(app.name), hook(f"{app.name}-backup", "PreDelete")])
        app.delete_fails("stalled", stall_timeout=5)

    apps = [App(lab, f"{name}-{index}") for index in range(6)]
    runs = [later(create_and_delete, each) for each in apps]
    wait(runs)
    for app, run in zip(apps, runs):
        run.result()
        assert living_uid(app.object("Job", "-backup"))
        assert living_uid(app.object("Deployment"))


def test_force_does_not_skip_a_backup_that_has_failed(lab, app):
    require_pre_delete_hooks(lab)
    backup = hook(app.name, "PreDelete", {FAILS: "true"})
    backup["spec"]["backoffLimit"] = 0
    app.create(objects=[app.config(), backup])
    await_finalizer(app, PRE_DELETE)
    start_hook_early(app, backup)
    eventually(lambda: "backoff limit" in tree_of(app), "the backup to fail")
    # Argo CD would delete it and try again, and with each try might lose sight of it and go on by itself.
    app.hold("Job", "")
    assert PRE_DELETE in app.delete_fails("stalled", force=True, stall_timeout=6)["msg"]
    assert PRE_DELETE in app.live()["metadata"]["finalizers"]
    assert living_uid(app.object("ConfigMap", "-config"))
    app.delete(**FORCE, remove_finalizers=[PRE_DELETE, HOLD])
    assert app.live() is None


def test_force_does_not_skip_a_hook_that_has_yet_to_start(app):
    app.create(objects=[app.config(), hook(app.name, "PostDelete")])
    await_finalizer(app, POST_DELETE)
    app.hold()
    assert POST_DELETE in app.delete_fails("stalled", **FORCE)["msg"]
    assert (is_terminating(app.live()), app.object("Job")) == (True, None)
    assert POST_DELETE in app.live()["metadata"]["finalizers"]
    assert app.delete(**FORCE, remove_finalizers=[POST_DELETE])["forced"]
    assert app.live() is None
