"""Takes over Applications in the layouts that people have, and lives a whole life with each."""

import base64

import pytest
import yaml

from lab.processes import eventually
from lab.start_gitea import CHARTS

from ..driver import converges, fails, ok, run
from ..support import registries
from ..support.git_hosts import OnGitea
from .situations import child_manifest
from .subjects import NAMESPACE, NEIGHBOURS, App, uid

pytestmark = pytest.mark.usefixtures("in_kubernetes")
VALUES = "# As we have always had it.\nsettings: {born: before}\nimage:\n  tag: '15.0'\n"
KINDS = ("Deployment", "ReplicaSet", "Pod", "ConfigMap", "Service", "PersistentVolumeClaim")


def chart(tenant, **helm):
    return {"repoURL": tenant.lab.chart_repo, "path": ".", "helm": helm}


def reading(tenant, host, *paths, ref="values", **more):
    return [chart(tenant, valueFiles=[f"${ref}/{path}" for path in paths]), {"repoURL": host.url, "ref": ref, **more}]


def own_repository(tenant, files):
    return OnGitea(tenant.lab, f"tenant-{tenant.name}", files, tenant.org)


def towers_layout(tenant):
    host = own_repository(tenant, {"values.yaml": VALUES})
    return host, "main:values.yaml", {"sources": reading(tenant, host, "values.yaml")}, {}


def another_repository_name(tenant):
    host = OnGitea(tenant.lab, f"{tenant.name}-config", {"values.yaml": VALUES})
    return host, "main:values.yaml", {"sources": reading(tenant, host, "values.yaml")}, {}


def another_file_and_branch(tenant):
    host = own_repository(tenant, {"README.md": "See the branch live.\n"})
    tenant.lab.gitea.commit(host.full_name, {"env/prod.yaml": VALUES}, "create", new_branch="live")
    return host, "live:env/prod.yaml", {"sources": reading(tenant, host, "env/prod.yaml", targetRevision="live")}, {}


def a_shared_repository(tenant):
    path = f"customers/{tenant.name}/helm.yaml"
    host = OnGitea(tenant.lab, tenant.name, {**NEIGHBOURS, "common.yaml": "replicas: 2\n", path: VALUES})
    return host, f"main:{path}", {"sources": reading(tenant, host, "common.yaml", path, ref="cfg")[::-1]}, {}


def inline_values(tenant):
    host = OnGitea(tenant.lab, tenant.name, NEIGHBOURS)
    place = {"values_repo": host.url, "values_path": "tenants/{code}/values.yaml"}
    source = chart(tenant, values=VALUES, parameters=[{"name": "image.tag", "value": "15.1"}])
    return host, f"main:tenants/{tenant.name}/values.yaml", {"source": source}, place


def a_helm_repository_and_inline_values(tenant):
    published = registries.publish(tenant.lab, tenant.name, "1.0.0")
    source = {"repoURL": published["chart_repo"], "chart": "instance", "targetRevision": "1.0.0"}
    return None, "", {"source": {**source, "helm": {"valuesObject": yaml.safe_load(VALUES)}}}, {}


def theirs(tenant, name=None, **fields):
    app = App(tenant.lab, name or tenant.name)
    return ok("argocd_application", name=app.name, spec=app.spec(**{"source": None, **fields}), labels={"team": "blue"})


def objects(tenant):
    selector = f"app.kubernetes.io/instance={tenant.name}"
    found = [each for kind in KINDS for each in tenant.kube.list(kind, NAMESPACE, labelSelector=selector)]
    return {uid(each): (each["metadata"].get("generation"), each.get("data")) for each in found}


@pytest.mark.parametrize(
    "layout",
    [
        towers_layout,
        another_repository_name,
        another_file_and_branch,
        a_shared_repository,
        inline_values,
        a_helm_repository_and_inline_values,
    ],
)
def test_it_is_adopted_untouched_and_then_lives_as_any_instance(tenant, layout):
    host, file, fields, options = layout(tenant)
    old, before = theirs(tenant, **fields)["uid"], objects(tenant)
    adopting = {"code": tenant.name, "adopt": True, **options}
    fails("not_owned", tenant.module, code=tenant.name, **options)
    history = host and host.subjects(file.partition(":")[0])
    diff = {
        each["after_header"]: each["after"] for each in ok(tenant.module, **adopting, check=True, diff=True)["diff"]
    }

    assert converges(tenant.module, **adopting)["uid"] == old
    assert objects(tenant) == before
    live, predicted = tenant.live(), yaml.safe_load(diff[f"Application {tenant.name}"])
    assert predicted["spec"] == live["spec"]
    assert predicted["metadata"] == {part: live["metadata"][part] for part in ("labels", "annotations", "finalizers")}
    if "sources" in fields:
        assert (live["spec"]["sources"], host.subjects(file.partition(":")[0])) == (fields["sources"], history)
    else:
        assert "born" not in str(live["spec"])
        assert [text for header, text in diff.items() if "values.yaml of" in header and "born" in text]

    ok(tenant.module, code=tenant.name, values={"settings": {"v": 2}}, merge_values=True)
    ok("tower_addon", code=tenant.name, name="backup")
    if host:
        assert host.git("show", file) == VALUES.replace("before}", "before, v: 2}")
    sources = tenant.live()["spec"]["sources"]
    for rebuild in (tenant.re_create, lambda: (tenant.delete(), ok(tenant.module, code=tenant.name, reuse_data=True))):
        old = uid(tenant.live())
        rebuild()
        live = tenant.live()
        assert (uid(live) != old, live["spec"]["sources"], live["metadata"]["labels"]["team"]) == (
            True,
            sources,
            "blue",
        )
        assert (tenant.settings(), bool(tenant.object("ConfigMap", "-addon-backup"))) == (
            {"born": "before", "v": 2},
            True,
        )


def test_what_cannot_be_adopted_is_refused_untouched_and_the_audit_says_so(lab, tenant, name):
    files = {
        "common.yaml": "{}\n",
        "a.yaml": "{}\n",
        "b.yaml": "{}\n",
        f"{name}-fixed.yaml": "{}\n",
        f"{name}-good.yaml": "{}\n",
        "plain/none.txt": "\n",
    }
    host = OnGitea(lab, name, files)
    commit = host.git("rev-parse", "main").strip()
    cases = {
        "good": ({"sources": reading(tenant, host, "common.yaml", f"{name}-good.yaml")}, ""),
        "shared": ({"sources": reading(tenant, host, "common.yaml")}, "reads its values file common.yaml too"),
        "unclear": ({"sources": reading(tenant, host, "a.yaml", "b.yaml")}, "that a.yaml or b.yaml is"),
        "fixed": ({"sources": reading(tenant, host, f"{name}-fixed.yaml", targetRevision=commit)}, "a fixed commit"),
        "plain": ({"source": {"repoURL": host.url, "path": "plain"}}, "not render it with Helm"),
        "paused": ({"source": chart(tenant)}, "OutOfSync"),
    }
    for case, (fields, _) in cases.items():
        app = App(lab, f"{name}-{case}")
        spec = app.spec(**{"source": None, **fields}, automated=case == "good")
        ok("argocd_application", name=app.name, spec=spec, wait=False, guard=False)
        eventually(lambda app=app: app.live().get("status", {}).get("sync", {}).get("status"), "its status")
    child = App(lab, f"{name}-child")
    App(lab, f"{name}-parent").create(objects=[child_manifest(child)])
    cases["child"] = (None, f"the Application {name}-parent would undo")

    audit = {each["name"]: each for each in ok("tower_instance_info", include_unmanaged=True)["unmanaged"]}
    assert audit[f"{name}-good"]["settings"]["values_path"] == f"{name}-good.yaml"
    for case, (_, why) in cases.items():
        app = App(lab, f"{name}-{case}")
        assert (audit[app.name]["adoptable"], why in audit[app.name]["why"]) == (not why, True), audit[app.name]["why"]
        if why:
            reason = "not_owned" if case == "child" else "conflict"
            assert why in fails(reason, tenant.module, code=app.name, adopt=True)["msg"]
            assert (app.config_map(), "lifecycle" in str(app.live()["metadata"].get("annotations"))) == (None, False)
    assert len(host.subjects()) == 1


def test_values_that_have_moved_are_followed_only_with_adopt(lab, tenant):
    tenant.create(values=VALUES)
    host = OnGitea(lab, tenant.name, {"values.yaml": VALUES, "addons.yaml": "{}\n"})
    lab.kube.patch(
        "Application", tenant.name, "argocd", [{"op": "replace", "path": "/spec/sources/1/repoURL", "value": host.url}]
    )
    change = {"code": tenant.name, "values": {"replicas": 2}, "merge_values": True}
    assert host.url in fails("conflict", tenant.module, **change)["msg"]
    converges(tenant.module, **change, adopt=True)
    assert (host.read("values.yaml"), tenant.file()) == (f"{VALUES}replicas: 2\n", VALUES)


def test_a_charts_own_defaults_are_never_the_tenants(lab, tenant):
    files = {
        f"chart/{path.relative_to(CHARTS / 'instance')}": path.read_text() for path in CHARTS.glob("instance/**/*.*")
    }
    own = f"customers/{tenant.name}.yaml"
    host = OnGitea(lab, "x" + tenant.name, {**files, own: VALUES})
    sources = reading(tenant, host, "chart/values.yaml", own)
    sources[0].update(repoURL=host.url, path="chart")
    theirs(tenant, sources=sources)
    # A delete that adopts removes no file that the task has not named, and a restore finds them.
    tenant.delete(adopt=True)
    assert len(host.subjects()) == 1
    ok(tenant.module, code=tenant.name, reuse_data=True)
    assert (tenant.settings(), tenant.record()["values"]["files"]) == ({"born": "before"}, [own])


def test_a_change_is_rendered_although_the_application_limits_that_to_other_paths(lab, shared_tenant):
    shared_tenant.create()
    marks = {"annotations": {"argocd.argoproj.io/manifest-generate-paths": "/charts"}}
    lab.kube.patch("Application", shared_tenant.name, "argocd", {"metadata": marks})
    shared_tenant.create(values=VALUES)
    assert shared_tenant.settings() == {"born": "before"}


def test_credentials_go_only_to_a_host_that_the_task_names(lab, tenant, relay):
    host, stranger = OnGitea(lab, tenant.name, {"values.yaml": VALUES}), relay(lab.gitea_url)
    theirs(tenant, sources=reading(tenant, host, "values.yaml"))
    url = host.url.replace(lab.gitea_url, stranger.url)
    lab.kube.patch(
        "Application", tenant.name, "argocd", [{"op": "replace", "path": "/spec/sources/1/repoURL", "value": url}]
    )
    adopting = {"code": tenant.name, "adopt": True, "git_username": "job", "git_password": "company-wide-token"}
    login = base64.b64encode(b"job:company-wide-token").decode()

    def has_seen_it():
        return login in str([each.headers for each in stranger.requests])

    assert "git_hosts" in fails("forbidden", tenant.module, **adopting, check=True)["msg"]
    assert not has_seen_it()
    run(tenant.module, **adopting, check=True, git_hosts=[stranger.url])
    assert has_seen_it()
    stranger.requests.clear()
    # Nor does a delete put that host on record, where the next task would trust it.
    ok(tenant.module, **adopting, state="absent", force=True, stall_timeout=20)
    assert (has_seen_it(), stranger.url in str(tenant.record().get("values"))) == (False, False)
