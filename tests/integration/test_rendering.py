"""The plan is made from what will really render, and whatever a killed job leaves of that look is harmless."""

import base64
import json
import time

import pytest

from lab.processes import eventually

from ..driver import Job, fails, ok
from .habitual import OwnChart
from .situations import (
    CLAIM,
    actions,
    child_manifest,
    claim_manifest,
    is_at_least,
    previews_of,
    publish_chart,
    secret_data,
    stateful_chart,
    warnings_of,
)
from .subjects import NAMESPACE, App, hook, manifest, names

pytestmark = pytest.mark.usefixtures("in_kubernetes")
COLOUR = (
    "{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .Release.Name }} }, data: {colour: {{ .Values.colour }} }}"
)


@pytest.mark.essential
def test_an_update_is_rendered_by_the_real_application_and_leaves_no_ref(shared_tenant, relay):
    tenant, argocd = shared_tenant, relay(shared_tenant.lab.argocd_url)
    tenant.create()
    tenant.create(values={"settings": {"v": 2}}, argocd_url=argocd.url)
    rendered = [each.path for each in argocd.requests if f"/{tenant.name}/manifests?" in each.path]
    assert f"revisions={tenant.host.git('rev-parse', 'main').strip()}" in " ".join(rendered)
    assert (tenant.settings(), [each for each in argocd.writes if "preview" in each]) == ({"v": 2}, [])
    assert (
        tenant.lab.gitea.call("GET", f"/repos/{tenant.host.full_name}/git/refs/gitops-lifecycle", allow=[404]) is None
    )


@pytest.mark.essential
def test_the_checks_see_the_real_values(tenant):
    template = "{apiVersion: v1, kind: Secret, metadata: {name: {{ .Values.secret.name }} }, stringData: {key: ours}}"
    theirs = tenant.kube.create("Secret", f"{tenant.name}-theirs", NAMESPACE, stringData={"key": "theirs"})
    tenant.create(chart_repo=publish_chart(tenant, [template]), values={"secret": {"name": tenant.name}})
    change = {"code": tenant.name, "values": {"secret": {"name": theirs["metadata"]["name"]}}}
    assert "is refused" in " ".join(ok(tenant.module, **change, preview=True)["alerts"])
    assert names(fails("not_owned", tenant.module, **change)["blockers"]) == {f"Secret/{tenant.name}-theirs"}
    assert (secret_data(tenant.object("Secret", "-theirs")), len(tenant.commits())) == ({"key": "theirs"}, 1)
    assert [each["name"] for each in tenant.lab.gitea.call("GET", f"/repos/{tenant.repo_name}/branches")] == ["main"]


def test_a_mere_preview_shows_no_new_password_to_git_or_to_a_temporary_application(lab, tenant, relay):
    tenant.create(chart_repo=stateful_chart(lab))
    argocd, gitea, password = relay(lab.argocd_url), relay(lab.gitea_url), "correct-horse-battery"
    change = {"code": tenant.name, "values": {"auth": {"password": password}, "web": {"replicas": 2}}}
    shown = ok(tenant.module, **change, preview=True, argocd_url=argocd.url, gitea_url=gitea.url)
    assert f"update Deployment/{tenant.name}-web" in actions(shown)
    pushed = [json.loads(each.body)["files"][0]["content"] for each in gitea.requests if b"/candidate" in each.body]
    assert [password in base64.b64decode(each).decode() for each in pushed] == [False]
    assert [each.path for each in argocd.requests if password.encode() in each.body] == []


def test_a_mere_preview_shows_no_old_password_and_pushes_nothing_that_only_a_secret_gets(lab, tenant, relay):
    secret = (
        "{apiVersion: v1, kind: Secret, metadata: {name: {{ .Release.Name }} }, stringData: {a: {{ .Values.salt }} }}"
    )
    chart = publish_chart(tenant, [COLOUR.replace("{{ .Values.colour }}", "'-p{{ .Values.dbPassword }}'"), secret])
    tenant.create(chart_repo=chart, values={"dbPassword": "the-old-password", "salt": "first-salt"})
    gitea, values = relay(lab.gitea_url), {"dbPassword": "the-new-password", "salt": "second-salt"}
    shown = ok(tenant.module, code=tenant.name, values=values, preview=True, gitea_url=gitea.url)
    assert actions(shown) == {f"update {kind}/{tenant.name}" for kind in ("ConfigMap", "Secret")}
    assert ("-password" in json.dumps(shown), gitea.writes) == (False, [])


@pytest.mark.essential
def test_a_new_hook_does_not_replace_what_is_someone_elses(app):
    theirs = app.kube.create("ConfigMap", f"{app.name}-theirs", NAMESPACE, data={"v": "theirs"})
    app.create(ledger="kubernetes")
    marks = {"helm.sh/hook": "pre-upgrade"}
    shown = app.create(objects=[app.config(), app.config("-hook", marks)], preview=True)
    assert actions(shown) == {f"create ConfigMap/{app.name}-hook"}
    refusal = app.create_fails("not_owned", objects=[app.config(), app.config("-theirs", marks)], ledger="kubernetes")
    assert (app.object("ConfigMap", "-theirs"), refusal["changed"]) == (theirs, False)


def test_nor_does_the_hook_of_a_sync_that_we_request(lab, app):
    App(lab, f"{app.name}-owner").create(objects=[app.config("-theirs")])
    theirs = app.object("ConfigMap", "-theirs")
    app.create(spec=app.spec(automated=False), wait=False)
    objects = [app.config(), app.config("-theirs", {"helm.sh/hook": "pre-upgrade"})]
    app.create(spec=app.spec(objects, automated=False), wait=False)
    fails("not_owned", "argocd_sync", name=app.name, wait_timeout=60)
    assert app.object("ConfigMap", "-theirs") == theirs


@pytest.mark.parametrize("stage", ["ignored", "compared"])
@pytest.mark.essential
def test_nothing_that_is_done_to_a_leftover_preview_reaches_the_tenant(lab, app, relay, stage):
    objects = [app.config(data={"v": "1"}), hook(f"{app.name}-drop", "PostDelete")]
    app.create(objects=objects)
    argocd, changed = relay(lab.argocd_url), [app.config(data={"v": "2"}), app.config("-new"), objects[1]]
    fatal = "/manifests" if stage == "ignored" else "/managed-resources"
    argocd.after = lambda request: job.kill() if "-preview-" in request.path and fatal in request.path else None
    job = Job(app.module, **app.present(changed), argocd_url=argocd.url)
    assert job.result() is None
    (left,) = previews_of(app)
    path = f"/applications/{left['metadata']['name']}"
    lab.argocd.call("POST", f"{path}/sync", {"prune": True}, allow=[400])
    lab.argocd.call("DELETE", path, allow=[400, 500])
    # Nothing announces that nothing happens, so the controller gets its time.
    app.refresh()
    time.sleep(2)
    assert (app.object("Job", "-drop"), app.object("ConfigMap", "-new")) == (None, None)
    assert app.object("ConfigMap", "-config")["data"] == {"v": "1"}
    app.create(objects=changed)
    assert (previews_of(app), app.object("Job", "-drop")) == ([], None)


@pytest.mark.parametrize("fatal", ["/manifests", "/resource-tree"])
def test_the_delete_of_a_leftover_probe_runs_no_hook_and_takes_no_object(lab, app, relay, fatal):
    objects = [app.config(), hook(f"{app.name}-drop", "PostDelete")]
    app.create(objects=objects[:1], finalizers=[])
    app.delete_by_another_tool(cascade="false")
    eventually(lambda: not app.live(), "the Application to go")
    argocd = relay(lab.argocd_url)
    argocd.after = lambda request: job.kill() if fatal in request.path else None
    job = Job(app.module, **app.present(objects), argocd_url=argocd.url)
    assert job.result() is None
    app.delete_by_another_tool()
    time.sleep(4)
    assert app.object("Job", "-drop") is None
    inherited = names(app.create(objects=objects)["inherited"])
    assert app.object("Job", "-drop") is None
    # Before 3.4, Argo CD does not obey an Application's own Delete=false. The limits say so.
    assert inherited == {f"ConfigMap/{app.name}-config"} or not is_at_least(lab, 3, 4)


def test_the_gate_sees_the_same_through_a_chart_with_a_delete_hook(lab, name, app):
    backup = hook(name, "PostDelete", {"lab.example/completes": "true"})
    tenant = OwnChart(lab, name, {"password": "$random"}, files={"templates/hook.json": json.dumps(backup)})
    app.kube.create("ConfigMap", f"{name}-config", NAMESPACE)
    assert f"{name}-config" in fails("leftovers_present", tenant.module, **tenant.params({}))["msg"]
    app.kube.hold("ConfigMap", f"{name}-config", NAMESPACE)
    app.kube.delete("ConfigMap", f"{name}-config", NAMESPACE)
    fails("delete_in_progress", tenant.module, **tenant.params({}))
    app.kube.release("ConfigMap", f"{name}-config", NAMESPACE)
    assert tenant.deploy({})["gate_checked"]
    assert len(tenant.live()["spec"]["sources"][0]["targetRevision"]) == 40
    before = tenant.keys()
    tenant.delete(keep_volumes=True)
    tenant.deploy({}, reuse_data=True)
    assert tenant.keys() == before


@pytest.mark.essential
def test_a_source_may_depend_on_the_name_of_its_application(app):
    claim = "{{ if .Values.stores }}" + json.dumps(claim_manifest(app.name)) + "{{ end }}"
    written_back = {"helm": {"parameters": [{"name": "stores", "value": "true"}]}}
    files = {f"envs/{app.name}.yaml": "colour: none", f".argocd-source-{app.name}.yaml": json.dumps(written_back)}
    url = publish_chart(app, [COLOUR, claim], files)

    def change(colour, **options):
        helm = {"valueFiles": ["envs/$ARGOCD_APP_NAME.yaml"], "valuesObject": {"colour": colour}}
        spec = app.spec(source={"repoURL": url, "path": ".", "helm": helm}, syncPolicy={"automated": {"prune": True}})
        return app.create(spec=spec, **options)

    change("red")
    shown = change("blue", preview=True)
    assert (actions(shown), shown["alerts"]) == ({f"update ConfigMap/{app.name}"}, [])
    assert [each["action"] for each in change("blue")["plan"]] == ["overwrite"]
    assert (app.object("ConfigMap")["data"], bool(app.object(CLAIM))) == ({"colour": "blue"}, True)


def test_a_chart_that_the_spec_does_not_call_one_is_rendered_under_its_own_release(app):
    url = publish_chart(
        app,
        [COLOUR],
        {
            "values.yaml": "colour: red",
            "next/Chart.yaml": "{apiVersion: v2, name: own, version: 2.0.0}",
            "next/templates/0.yaml": COLOUR,
            "next/values.yaml": "colour: blue",
        },
    )
    app.create(spec=app.spec(source={"repoURL": url, "path": "."}))
    shown = app.create(spec=app.spec(source={"repoURL": url, "path": "next"}), preview=True)
    assert actions(shown) == {f"update ConfigMap/{app.name}"}


def test_the_preview_of_a_root_lists_what_goes_with_a_child(lab, app):
    child, policy = App(lab, f"{app.name}-child"), {"automated": {"prune": True}}
    kept = manifest("Namespace", app.name, {"argocd.argoproj.io/sync-options": "Prune=false"})
    app.create(spec=app.spec([app.config(), kept, child_manifest(child)], syncPolicy=policy))
    eventually(child.is_well, "the child")
    assert actions(app.create(spec=app.spec([app.config()], syncPolicy=policy), preview=True)) == {
        f"delete Application/{child.name}",
        f"delete ConfigMap/{child.name}-config",
        f"keep Namespace/{app.name}",
    }


@pytest.mark.disruptive
def test_server_side_diff_changes_no_result(lab, tenant):
    with lab.restarted_with("argocd-application-controller", ARGOCD_APPLICATION_CONTROLLER_SERVER_SIDE_DIFF="true"):
        tenant.create(chart_repo=stateful_chart(lab))
        shown = ok(tenant.module, code=tenant.name, values={"storage": "1Mi"}, preview=True)
        assert "Kubernetes refuses to change" in warnings_of(shown)
        ok(tenant.module, code=tenant.name, values={"auth": {"password": "a-chosen-password"}})
        assert secret_data(tenant.object("Secret", "-auth"))["password"] == "a-chosen-password"
