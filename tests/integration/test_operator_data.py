"""What an operator or a StatefulSet has made is in no source, and Argo CD does not always show it."""

import pytest

from lab.processes import eventually

from ..driver import fails, ok
from ..habits.habits import REPLACE
from .habitual import in_kubernetes_only
from .monorepo import OWNERS, PRUNING, as_file
from .operated import data_of, once_listed, tenants, widget
from .situations import CLAIM, child_manifest, living_uid, operate, tree_of, warnings_of
from .subjects import NAMESPACE, App, manifest, names, stateful_set, uid, workload

pytestmark = in_kubernetes_only
OWNING = {"whenDeleted": "Delete", "whenScaled": "Delete"}


def database(subject, **spec):
    found = stateful_set(f"{subject.name}-db")
    return {**found, "spec": {**found["spec"], **spec}}


def permitting(name, kinds):
    """Make a project with this allow list."""
    allowed = [{"group": group, "kind": kind} for group, kind in kinds]
    spec = {"sourceRepos": ["*"], "destinations": [{"server": "*", "namespace": "*"}]}
    ok("argocd_project", name=name, spec={**spec, "namespaceResourceWhitelist": allowed})
    return name


def without_claims(name):
    groups = [(group, "*") for group in ("lab.example", "apps", "argoproj.io")]
    return permitting(name, [("", "ConfigMap"), ("", "Secret"), *groups])


def lose_the_list(subject):
    """As after a restart of Redis. The controller does not write a list again that has not changed."""
    eventually(lambda: subject.refresh() and "Pending" not in str(subject.object(CLAIM, "-db")), "the claim to bind")
    subject.refresh()
    subject.lab.expire_cache(subject.name)


@pytest.mark.parametrize("option", [None, "keep_volumes"])
def test_the_claim_of_an_operators_stateful_set_stays_with_its_password(app, option):
    app.create(objects=[app.config(), widget(app)])
    operate(app.kube, NAMESPACE, app.name, "StatefulSet")
    before = once_listed(app)
    result = app.delete(**({option: True} if option else {}))
    assert data_of(app) == before
    assert {f"{CLAIM}/data-{app.name}-db-0", f"Secret/{app.name}-db"} <= names(result["retained"])
    assert (app.object("Widget"), app.object("StatefulSet", "-db"), result["leftovers"]) == (None, None, [])
    assert f"{CLAIM}/data-{app.name}-db-0" in names(app.create(objects=[app.config(), widget(app)])["inherited"])


@pytest.mark.parametrize("owner", OWNERS)
def test_a_commit_that_cannot_keep_an_operators_password_is_refused(lab, name, owner):
    repo, tenant = tenants(lab, name, owner)
    operate(tenant.kube, NAMESPACE, tenant.name, "StatefulSet")
    before = once_listed(tenant)
    assert f"Secret {NAMESPACE}/{tenant.name}-db" in repo.refuses("protected", files=repo.without("b"))["msg"]
    assert data_of(tenant) == before
    repo.commit(files=repo.without("b"), delete_volumes=True)
    assert data_of(tenant) == (None, None)


def test_an_owner_of_nothing_but_a_password_stays_as_long_as_a_volume(lab, name):
    repo, tenant = tenants(lab, name, "parent", database(App(lab, f"{name}-b")))
    operate(tenant.kube, NAMESPACE, tenant.name)
    before = once_listed(tenant)
    assert f"Widget/{tenant.name}" in names(repo.commit(files=repo.without("b"))["retained"])
    assert (data_of(tenant), tenant.live()) == (before, None)


@pytest.mark.parametrize("layout", ["the chart's volume", "its own volume"])
def test_an_update_leaves_the_owner_of_a_password_until_that_is_rotated(tenant, layout):
    rest = [database(tenant)] if layout == "the chart's volume" else []
    tenant.create(values={"extraObjects": [*rest, widget(tenant)]})
    operate(tenant.kube, NAMESPACE, tenant.name, *([] if rest else ["StatefulSet"]))
    before = once_listed(tenant)
    assert f"Widget/{tenant.name}" in names(tenant.create(values={"extraObjects": rest})["retained"])
    assert data_of(tenant) == before

    tenant.create(values={"extraObjects": [*rest, widget(tenant)]})
    result = tenant.create(values={"extraObjects": rest}, rotate_secrets=[f"{tenant.name}-db/password"])
    eventually(lambda: data_of(tenant) == (before[0], None), "the password to go with its owner")
    assert rest or f"{CLAIM}/data-{tenant.name}-db-0" in names(result["retained"])


def test_auto_prune_does_not_take_the_owner_of_a_password(app):
    app.create(spec=app.spec([database(app), widget(app)], syncPolicy=PRUNING))
    operate(app.kube, NAMESPACE, app.name)
    before = once_listed(app)
    result = fails("protected", app.module, **app.present(spec=app.spec([database(app)], syncPolicy=PRUNING)))
    assert (f"{app.name}-db/password" in result["msg"], data_of(app)) == (True, before)


def test_a_rollback_finds_an_operators_password_as_it_was(tenant):
    tenant.create(values={"extraObjects": [widget(tenant)]})
    operate(tenant.kube, NAMESPACE, tenant.name)
    password = uid(tenant.object("Secret", "-db"))
    eventually(lambda: tenant.refresh() and password in tree_of(tenant), "Argo CD to list it")
    broken = {"extraObjects": [workload(f"{tenant.name}-x", pod_annotations={"lab.example/unready": "1"})]}
    options = {"on_failure": "rollback", "stall_timeout": 12, "rotate_secrets": [f"{tenant.name}-db/password"]}
    result = fails("stalled", tenant.module, **tenant.present(values=broken, **options))
    assert result["rolled_back"], result["msg"]
    assert living_uid(tenant.object("Secret", "-db")) == password


def test_no_cascade_starts_while_argo_cd_has_lost_its_list(app):
    app.create(objects=[app.config(), widget(app)])
    operate(app.kube, NAMESPACE, app.name, CLAIM)
    before = once_listed(app)
    lose_the_list(app)
    assert "Redis" in fails("stalled", app.module, **app.absent(stall_timeout=1))["msg"]
    assert (data_of(app), bool(living_uid(app.live()))) == (before, True)

    # As a restart of the controller would, this has it write the list again.
    app.kube.patch("ConfigMap", f"{app.name}-config", NAMESPACE, {"metadata": {"labels": {"list": "anew"}}})
    assert before[0] in {each["uid"] for each in app.delete()["deleted"]}


@pytest.mark.parametrize("owner", OWNERS)
def test_no_commit_removes_a_tenant_whose_list_is_lost(lab, name, owner):
    repo, tenant = tenants(lab, name, owner)
    operate(tenant.kube, NAMESPACE, tenant.name, CLAIM)
    before = once_listed(tenant)
    lose_the_list(tenant)
    assert "nothing shows" in repo.refuses("protected", files=repo.without("b"))["msg"]
    assert data_of(tenant) == before


def test_no_update_prunes_a_child_whose_list_is_lost(lab, app):
    child = App(lab, f"{app.name}-child")
    app.create(spec=app.spec([app.config(), child_manifest(child, [widget(child)])], syncPolicy=PRUNING))
    operate(child.kube, NAMESPACE, child.name, CLAIM)
    before = once_listed(child)
    lose_the_list(child)
    fails("protected", app.module, **app.present(spec=app.spec([app.config()], syncPolicy=PRUNING)))
    assert data_of(child) == before


def test_a_sync_that_cannot_prune_for_a_lost_list_fails(app):
    app.create(objects=[app.config(), manifest("ConfigMap", app.name)])
    app.create(objects=[app.config()])
    app.refresh()
    lose_the_list(app)
    assert "cannot list the objects" in fails("unreachable", "argocd_sync", name=app.name, prune=True)["msg"]


@pytest.mark.parametrize("maker", ["Widget", "StatefulSet"])
def test_nothing_takes_volumes_that_the_project_hides(app, maker):
    def spec(*objects):
        return app.spec([app.config(), *objects], project=app.name, syncPolicy=PRUNING)

    without_claims(app.name)
    owning = {"persistentVolumeClaimRetentionPolicy": OWNING}
    app.create(spec=spec(widget(app) if maker == "Widget" else database(app, **owning)))
    if maker == "Widget":
        operate(app.kube, NAMESPACE, app.name, CLAIM)
        # An owner that shows nothing but a Secret would simply stay with keep_volumes.
        owned = {"ownerReferences": app.object("Secret", "-db")["metadata"]["ownerReferences"]}
        made = uid(app.kube.create("ConfigMap", f"{app.name}-db", NAMESPACE, owned))
        eventually(lambda: app.refresh() and made in tree_of(app), "Argo CD to list it")
    claim = eventually(lambda: data_of(app)[0], "the claim")
    tasks = [app.absent(), app.absent(keep_volumes=True), app.present(spec=spec())]
    tasks += [app.present(spec=spec(database(app, replicas=0, **owning)))] * (maker == "StatefulSet")
    for params in tasks:
        assert f"the project {app.name} does not permit" in fails("protected", app.module, **params)["msg"]
    assert data_of(app)[0] == claim
    assert app.delete(delete_volumes=True)["leftovers"] == []
    eventually(lambda: not data_of(app)[0], "the claim to go")


def test_a_sync_leaves_an_owner_and_a_commit_a_tenant_whose_claims_are_hidden(lab, app):
    repo, tenant = tenants(lab, f"{app.name}-repo", "parent", project=without_claims(app.name))
    app.create(spec=app.spec([app.config(), widget(app)], project=app.name))
    for each in (app, tenant):
        operate(each.kube, NAMESPACE, each.name, CLAIM)
    before = data_of(app), data_of(tenant)
    app.create(spec=app.spec([app.config()], project=app.name))
    assert f"Widget {NAMESPACE}/{app.name}" in warnings_of(ok("argocd_sync", name=app.name, prune=True))
    repo.refuses("protected", files=repo.without("b"))
    assert (data_of(app), data_of(tenant)) == before


def test_delete_volumes_lists_the_claims_that_the_project_hides(app):
    app.create(spec=app.spec([database(app)], project=without_claims(app.name)))
    result = fails("leftovers_present", app.module, **app.absent(delete_volumes=True))
    assert names(result["leftovers"]) == {f"{CLAIM}/data-{app.name}-db-0"}


@pytest.mark.parametrize("option", [None, "keep_volumes"])
def test_a_volume_from_an_outage_that_argo_cd_has_not_noticed_is_found(app, cluster, later, option):
    lines = []
    app.create(spec=app.spec([app.config(), widget(app)], cluster.name))
    app.refresh()
    cluster.kill()
    operate(app.kube, NAMESPACE, app.name, CLAIM)
    before = data_of(app)
    deleting = later(app.delete, report=lines.append, **({option: True} if option else {}))
    eventually(lambda: any("cannot start yet" in each for each in lines) or not living_uid(app.live()), "the task")
    cluster.revive()
    listed = {each["uid"] for each in deleting.result()["retained" if option else "deleted"]}
    assert (before[0] in listed, data_of(app)) == (True, before if option else (None, None))


@pytest.mark.disruptive
def test_auto_prune_takes_no_volume_that_a_busy_controller_has_yet_to_list(lab, app, relay, later):
    argocd = relay(lab.argocd_url)
    app.create(spec=app.spec([app.config(), widget(app)], syncPolicy=PRUNING))
    app.refresh()
    params = app.present(spec=app.spec([app.config()], syncPolicy=PRUNING), argocd_url=argocd.url)
    with lab.frozen("argocd-application-controller"):
        operate(app.kube, NAMESPACE, app.name, CLAIM)
        before, updating = data_of(app), later(fails, "protected", app.module, **params)
        eventually(lambda: sum("refresh=" in each.path for each in argocd.requests) > 1, "the task to wait for Argo CD")
    assert (f"{app.name}-db" in updating.result()["msg"], data_of(app)) == (True, before)


@pytest.mark.parametrize(
    ("made", "option", "ending"),
    [("StatefulSet", None, "delete"), (CLAIM, "keep_volumes", "delete"), (CLAIM, "keep_volumes", "create")],
)
def test_the_sweep_after_a_force_keeps_what_the_delete_could_not_list(tenant, made, option, ending):
    values = {"extraObjects": [widget(tenant)]}
    tenant.create(values=values)
    operate(tenant.kube, NAMESPACE, tenant.name, made)
    before = once_listed(tenant)
    lose_the_list(tenant)
    assert tenant.delete(force=True, stall_timeout=1, **({option: True} if option else {}))["leftovers"]
    # A witness has the same name, so its list too is written only if that has changed.
    tenant.kube.patch("ConfigMap", f"{tenant.name}-config", NAMESPACE, {"metadata": {"annotations": {"seen": "again"}}})
    if ending == "create":
        tenant.create(values=values, reuse_data=True, if_deleting="wait")
    else:
        result = tenant.delete()
        assert (result["leftovers"], tenant.object("Widget")) == ([], None)
        assert {*before} <= {each["uid"] for each in result["retained"]}
    assert data_of(tenant) == before


def test_no_owner_is_orphaned_before_its_delete_is_approved(app):
    confirming = manifest("Widget", app.name, {"argocd.argoproj.io/sync-options": "Delete=confirm"}, spec={"size": 1})
    app.create(objects=[app.config(), confirming])
    operate(app.kube, NAMESPACE, app.name, "StatefulSet")
    once_listed(app)
    app.delete_fails("awaiting_approval")
    assert living_uid(app.object("Widget"))


@pytest.mark.parametrize("way", ["a replacement", "a hook", "recreate"])
def test_an_owner_is_made_anew_only_if_its_password_may_change(app, way):
    marks = {"a replacement": REPLACE, "a hook": {"argocd.argoproj.io/hook": "PreSync"}}.get(way)

    def objects(size):
        return [app.config(data={"size": str(size)}), manifest("Widget", app.name, marks, spec={"size": size})]

    app.create(objects=objects(1))
    operate(app.kube, NAMESPACE, app.name, "StatefulSet")
    before = once_listed(app)
    module, params = app.module, app.present(objects(2))
    if way == "recreate":
        chosen = [{"kind": "Widget", "name": app.name}]
        module, params = "argocd_sync", {"name": app.name, "recreate": True, "always": True, "resources": chosen}
    assert (f"{app.name}-db/password" in fails("protected", module, **params)["msg"], data_of(app)) == (True, before)
    ok(module, **params, rotate_secrets=[f"{app.name}-db/password"])
    eventually(lambda: data_of(app) == (before[0], None), "the password to go with its owner")


def test_a_later_delete_volumes_takes_the_owner_that_stayed_with_its_password(tenant):
    values = {"extraObjects": [database(tenant), widget(tenant)]}
    tenant.create(values=values)
    operate(tenant.kube, NAMESPACE, tenant.name)
    once_listed(tenant)
    assert f"Widget/{tenant.name}" in names(tenant.delete()["retained"])
    assert tenant.delete(delete_volumes=True)["retained"] == []
    assert (data_of(tenant), tenant.object("Widget")) == ((None, None), None)
    assert tenant.create(values=values)["inherited"] == []


def test_keep_volumes_is_refused_if_the_project_may_hide_an_owner_in_between(app):
    kinds = [("", "ConfigMap"), ("", "Secret"), ("", CLAIM), ("apps", "StatefulSet"), ("lab.example", "Widget")]
    app.create(spec=app.spec([app.config(), widget(app)], project=permitting(app.name, kinds)))
    message = app.delete_fails("protected", keep_volumes=True)["msg"]
    assert ("Deployment and every kind of lab.example" in message, bool(living_uid(app.live()))) == (True, True)


@pytest.mark.parametrize(("trouble", "reason"), [("a password", "protected"), ("a lost list", "unreachable")])
def test_the_delete_of_a_set_loses_no_data_of_its_members_operator(lab, name, trouble, reason):
    _, tenant = tenants(lab, name, "set")
    operate(tenant.kube, NAMESPACE, tenant.name, "StatefulSet")
    before = once_listed(tenant)
    if trouble == "a lost list":
        lose_the_list(tenant)
    result = fails(reason, "argocd_applicationset", name=name, state="absent", stall_timeout=1)
    assert (tenant.name in result["msg"], data_of(tenant)) == (True, before)


@pytest.mark.parametrize("way", ["a replacement", "a prune"])
def test_no_commit_takes_an_owner_from_its_password(lab, name, way):
    repo, tenant = tenants(lab, name, "parent")
    operate(tenant.kube, NAMESPACE, tenant.name, "StatefulSet")
    before = once_listed(tenant)
    anew = [manifest("Widget", tenant.name, REPLACE, spec={"size": 2})] if way == "a replacement" else []
    result = repo.refuses("protected", files={"tenants/b/all.yaml": as_file(tenant.config(), *anew)})
    assert (f"{tenant.name}-db/password" in result["msg"], data_of(tenant)) == (True, before)


def test_no_commit_prunes_an_owner_whose_claims_are_hidden(lab, name):
    repo, tenant = tenants(lab, name, "parent", project=without_claims(f"{name}-narrow"))
    operate(tenant.kube, NAMESPACE, tenant.name, CLAIM)
    before = data_of(tenant)
    result = repo.refuses("protected", files={"tenants/b/all.yaml": as_file(tenant.config())})
    assert ("does not permit" in result["msg"], data_of(tenant)) == (True, before)
