"""What one path checks, its twins check too."""

import json

import pytest

from lab.processes import eventually

from ..driver import fails, ok, playbook
from ..support.git_hosts import OnGitea
from .situations import (
    CLAIM,
    FORCE,
    child_manifest,
    claim_manifest,
    claim_uid,
    delete_behind_our_back,
    is_at_least,
    living_uid,
    planned,
    tree_of,
)
from .subjects import CASCADE, NAMESPACE, App, Tenant, manifest, names, stateful_set

pytestmark = pytest.mark.usefixtures("in_kubernetes")
PROTECTED = {"gitops.lifecycle/protected": "true"}
KEEP = {"helm.sh/resource-policy": "keep"}
PRUNING = {"automated": {"prune": True, "selfHeal": True}}


def set_spec(app, suffixes):
    metadata = {"name": app.name + "-{{suffix}}", "annotations": PROTECTED, "finalizers": [CASCADE]}
    template = {"metadata": metadata, "spec": app.spec([app.config("-{{suffix}}")])}
    return {"generators": [{"list": {"elements": [{"suffix": each} for each in suffixes]}}], "template": template}


def test_a_keep_policy_that_the_chart_gains_after_keep_volumes_is_honoured(app):
    claim = claim_manifest(app.name)
    app.create(objects=[claim])
    app.delete(keep_volumes=True)
    claim["metadata"]["annotations"] = KEEP
    # Self-heal would race the delete, and may put the policy back in time.
    app.create(spec=app.spec([app.config(), claim], syncPolicy={"automated": {}}))
    volume = claim_uid(app.kube, app.name)
    assert names(app.delete()["retained"]) == {f"{CLAIM}/{app.name}"}
    assert claim_uid(app.kube, app.name) == volume


def test_a_prune_of_a_child_takes_its_volume_only_with_delete_volumes(lab, tenant):
    child = App(lab, f"{tenant.name}-child")
    tenant.create(values={"extraObjects": [child_manifest(child, [claim_manifest(child.name)])]})
    eventually(child.is_well, "the child")
    volume = claim_uid(lab.kube, child.name)
    assert names(tenant.create(values={"extraObjects": []})["retained"]) == {f"Application/{child.name}"}
    assert claim_uid(lab.kube, child.name) == volume
    assert f"{CLAIM}/{child.name}" in planned(tenant.create(delete_volumes=True), "delete")
    eventually(lambda: not lab.kube.get(CLAIM, child.name, NAMESPACE), "the child's volume to go")


def test_an_instance_that_prunes_by_itself_does_not_lose_a_shared_namespace(lab, tenant):
    tenant.create(values={"extraObjects": [manifest("Namespace", tenant.name)]})
    lab.kube.patch("Application", tenant.name, "argocd", {"spec": {"syncPolicy": PRUNING}})
    guest = App(lab, f"{tenant.name}-guest")
    guest.create(spec=guest.spec(destination={"name": "in-cluster", "namespace": tenant.name}))
    commits = tenant.commits()
    assert guest.name in tenant.create_fails("protected", values={"extraObjects": []}, delete_volumes=True)["msg"]
    assert tenant.commits() == commits
    assert living_uid(lab.kube.get("Namespace", tenant.name))


def test_the_change_of_a_set_does_not_delete_a_protected_application(lab, app):
    ok("argocd_applicationset", name=app.name, spec=set_spec(app, "ab"))
    member = App(lab, f"{app.name}-b")
    eventually(member.is_well, "the generated Application")
    before = lab.kube.get("ApplicationSet", app.name, "argocd")["spec"]
    fails("protected", "argocd_applicationset", name=app.name, spec=set_spec(app, "a"))
    assert lab.kube.get("ApplicationSet", app.name, "argocd")["spec"] == before
    result = ok("argocd_applicationset", name=app.name, spec=set_spec(app, "a"), protected=False)
    if lab.argocd_version.startswith("3."):
        assert planned(result, "delete") == {f"Application/{member.name}", f"ConfigMap/{member.name}"}
        assert ok("argocd_applicationset", name=app.name, spec=set_spec(app, "ac"))["plan"] == []
    eventually(lambda: not member.live(), "the dropped Application to go")


def test_a_sets_own_policy_is_no_proof_that_its_controller_spares_an_application(lab, app):
    def keeping(suffixes):
        return {**set_spec(app, suffixes), "syncPolicy": {"applicationsSync": "create-update"}}

    ok("argocd_applicationset", name=app.name, spec=set_spec(app, "ab"))
    member = App(lab, f"{app.name}-b")
    eventually(member.is_well, "the generated Application")
    ok("argocd_applicationset", name=app.name, spec=keeping("ab"))
    fails("protected", "argocd_applicationset", name=app.name, spec=keeping("a"))
    assert ok("argocd_applicationset", name=app.name, spec=keeping("ac"), protected=False)["plan"] == []
    eventually(App(lab, f"{app.name}-c").live, "the controller to act on the change")
    assert member.is_well()


def test_a_prune_of_a_set_does_not_delete_its_protected_application(lab, app):
    generator = manifest("Application", app.name, metadata={"namespace": "argocd"}, spec=set_spec(app, "a"))
    # The plain chart does not template its objects, so the set's own placeholders pass through.
    app.create(spec=app.spec([app.config(), {**generator, "kind": "ApplicationSet"}], syncPolicy=PRUNING))
    member = App(lab, f"{app.name}-a")
    eventually(member.is_well, "the generated Application")
    eventually(lambda: member.live()["metadata"]["uid"] in tree_of(app), "Argo CD to see it")
    before = app.live()["spec"]
    assert member.name in app.create_fails("protected", spec=app.spec(syncPolicy=PRUNING))["msg"]
    assert app.live()["spec"] == before


def test_a_namespace_does_not_take_the_volume_that_another_tenant_has_kept(lab, tenant):
    tenant.create(values={"extraObjects": [manifest("Namespace", tenant.name)]})
    guest = Tenant(lab, f"{tenant.name}-guest")
    guest.create(namespace=tenant.name)
    guest.delete(keep_volumes=True)
    assert f"{guest.name}-data" in tenant.delete_fails("protected", delete_volumes=True)["msg"]
    assert living_uid(lab.kube.get(CLAIM, f"{guest.name}-data", tenant.name))


@pytest.mark.parametrize("keep_volumes", [True, False])
def test_a_claim_that_only_the_record_knows_shares_the_fate_of_its_namespace(lab, tenant, keep_volumes):
    namespace, database = manifest("Namespace", tenant.name), stateful_set(f"{tenant.name}-db")
    database["metadata"]["namespace"], claim = tenant.name, f"data-{tenant.name}-db-0"
    tenant.create(values={"extraObjects": [namespace, database]})
    tenant.create(values={"extraObjects": [namespace]})
    result = tenant.delete(keep_volumes=keep_volumes, delete_volumes=not keep_volumes)
    assert f"{CLAIM}/{claim}" in names(result["retained" if keep_volumes else "deleted"])
    assert bool(lab.kube.get(CLAIM, claim, tenant.name)) is keep_volumes


def test_dropping_prune_false_is_checked_like_any_prune(lab, app):
    if not is_at_least(lab, 3, 4):
        pytest.skip("Argo CD obeys an Application's own Prune=false from 3.4")
    sparing = {**PRUNING, "syncOptions": ["Prune=false"]}
    app.create(spec=app.spec([app.config(), app.config("-vital", PROTECTED)], syncPolicy=sparing))
    app.create(spec=app.spec(syncPolicy=sparing))
    app.create_fails("protected", spec=app.spec(syncPolicy=PRUNING))
    assert living_uid(app.object("ConfigMap", "-vital"))


def test_dependants_protect_an_instance_whose_application_has_vanished(lab, tenant):
    tenant.create()
    Tenant(lab, f"{tenant.name}-user").create(depends_on=[tenant.name])
    delete_behind_our_back(tenant)
    tenant.delete_fails("protected", repo_on_delete="delete")
    assert not tenant.repo()["archived"]


def test_a_sweep_keeps_the_volume_that_keep_volumes_has_kept_in_a_child(lab, tenant):
    child = App(lab, f"{tenant.name}-child")
    tenant.create(values={"extraObjects": [child_manifest(child, [claim_manifest(child.name)])]})
    eventually(child.is_well, "the child")
    volume = claim_uid(lab.kube, child.name)
    tenant.hold()
    lab.kube.delete("ConfigMap", f"{tenant.name}-config", NAMESPACE)
    eventually(lambda: "Pending deletion" in tree_of(tenant), "Argo CD to notice")
    assert f"{CLAIM}/{child.name}" in names(tenant.delete(keep_volumes=True, **FORCE)["retained"])
    tenant.release()
    assert tenant.delete(keep_volumes=True)["leftovers"] == []
    assert claim_uid(lab.kube, child.name) == volume


def test_a_sync_does_not_take_a_neighbours_object(lab, app):
    neighbour = App(lab, f"{app.name}-other")
    neighbour.create(spec=neighbour.spec([neighbour.config(data={"owner": "them"})], syncPolicy={"automated": {}}))
    app.create(spec=app.spec(automated=False))
    rival = app.spec([app.config(), neighbour.config(data={"owner": "us"})], automated=False)
    app.create(spec=rival)
    assert neighbour.name in fails("not_owned", "argocd_sync", name=app.name)["msg"]
    assert neighbour.object("ConfigMap", "-config")["data"] == {"owner": "them"}


def test_a_move_to_another_chart_path_does_not_take_a_neighbours_object(lab, app):
    chart, config = (
        "{apiVersion: v2, name: c, version: 1.0.0}\n",
        "apiVersion: v1\nkind: ConfigMap\ndata: {owner: us}\n",
    )
    files = {f"{each}/Chart.yaml": chart for each in ("v1", "v2")}
    files["v1/templates/a.yaml"] = config + "metadata:\n  name: {{ .Release.Name }}-config\n"
    files["v2/templates/a.yaml"] = config + "metadata:\n  name: {{ .Release.Name }}-other-config\n"
    lab.gitea.create_repo(f"{lab.org}/{app.name}", files)
    neighbour = App(lab, f"{app.name}-other")
    neighbour.create(spec=neighbour.spec([neighbour.config(data={"owner": "them"})], syncPolicy={"automated": {}}))
    source = {"repoURL": f"{lab.gitea_url}/{lab.org}/{app.name}.git"}
    app.create(spec=app.spec(source={**source, "path": "v1"}))
    app.create_fails("not_owned", spec=app.spec(source={**source, "path": "v2"}))
    assert neighbour.object("ConfigMap", "-config")["data"] == {"owner": "them"}


def test_a_re_create_as_a_new_tenant_is_refused_first_when_the_chart_keeps_its_volume(tenant):
    old = tenant.create(values={"persistence": {"annotations": KEEP}})["uid"]
    variables = {"instance_code": tenant.name, "instance_chart_repo": tenant.lab.chart_repo}
    output = playbook("instance_recreate", succeeds=False, instance_reuse_data=False, **variables)
    assert living_uid(tenant.live()) == old, output[-1500:]


def test_a_re_create_is_refused_first_when_it_would_take_what_another_application_has_left(lab, tenant):
    gone = App(lab, f"{tenant.name}-gone")
    gone.create()
    gone.delete(cascade=False)
    old = tenant.create()["uid"]
    values = {"extraObjects": [gone.config()]}
    output = playbook("instance_recreate", succeeds=False, instance_code=tenant.name, instance_values=values)
    assert living_uid(tenant.live()) == old, output[-1500:]


def test_a_preview_that_a_rival_removes_is_not_taken_for_a_missing_right(lab, app, relay):
    def remove_first(request):
        name = request.path.partition("?")[0].rpartition("/")[2]
        if request.method == "PUT" and "-preview-" in name:
            lab.kube.delete("Application", name, "argocd")

    app.create()
    argocd = relay(lab.argocd_url)
    argocd.before = remove_first
    app.create(objects=[app.config(data={"new": "value"})], argocd_url=argocd.url)
    assert app.object("ConfigMap", "-config")["data"] == {"new": "value"}


@pytest.mark.parametrize("way", ["a revision", "a child", "a set"])
def test_no_sync_that_a_task_causes_takes_a_neighbours_object(lab, app, way):
    if way == "a set" and not is_at_least(lab, 2, 13):
        pytest.skip("Argo CD tells what a set generates from 2.13")
    neighbour, below = App(lab, f"{app.name}-other"), App(lab, f"{app.name}-below")
    neighbour.create(spec=neighbour.spec([neighbour.config(data={"owner": "them"})], syncPolicy={"automated": {}}))
    rival = neighbour.config(data={"owner": "us"})

    def owner_of(*objects):
        if way == "a child":
            return app.module, app.present([child_manifest(below, [below.config(), *objects])])
        template = {"metadata": {"name": below.name}, "spec": below.spec([below.config(), *objects])}
        spec = {"generators": [{"list": {"elements": [{"a": "b"}]}}], "template": template}
        return "argocd_applicationset", {"name": app.name, "spec": spec}

    if way == "a revision":
        host = OnGitea(lab, app.name, {"a.json": json.dumps(app.config())})
        host.git("branch", "next")
        host.commit({"b.json": json.dumps(rival)}, "next")
        app.create(spec=app.spec(source={"repoURL": host.url, "path": "."}, automated=False))
        module, params = "argocd_sync", {"name": app.name, "revision": "next"}
    else:
        ok(owner_of()[0], **owner_of()[1])
        eventually(below.is_well, "the Application below")
        module, params = owner_of(rival)

    assert neighbour.name in fails("not_owned", module, **params)["msg"]
    assert neighbour.object("ConfigMap", "-config")["data"] == {"owner": "them"}
