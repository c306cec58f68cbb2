"""argocd_application as a declarative module: comparison, waits, and finding an Application."""

import json

import pytest

from lab.processes import eventually

from ..driver import converges, fails, ok
from ..support import accounts
from ..support.http_relay import Answer
from .subjects import CASCADE, NAMESPACE, Progress, hook, manifest, names, uid, workload


@pytest.mark.essential
def test_create_update_and_delete(app):
    created = converges("argocd_application", **app.present([app.config(data={"v": "1"})]))
    assert (created["uid"], created["gate_checked"], created["inherited"]) == (uid(app.live()), True, [])
    assert not app.live()["metadata"].get("annotations")
    for version in "234":
        # Status from before the change says Synced and Healthy too.
        app.create(objects=[app.config(data={"v": version})])
        assert app.object("ConfigMap", "-config")["data"] == {"v": version}
    deleted = converges("argocd_application", **app.absent())
    assert names(deleted["deleted"]) == {f"ConfigMap/{app.name}-config"}
    assert [app.live(), app.object("ConfigMap", "-config")] == [None, None]


@pytest.mark.essential
def test_a_removed_field_goes_and_what_others_own_stays(app):
    spec = app.spec(revisionHistoryLimit=0)
    spec["source"]["helm"]["parameters"] = [{"name": "tag", "value": "1"}]
    app.create(spec=spec, labels={"ours": "1"})
    theirs = {"labels": {"theirs": "1"}, "annotations": {"theirs": "1"}, "finalizers": [CASCADE, "lab.example/theirs"]}
    updated = {"source": {"helm": {"parameters": [{"name": "tag", "value": "2"}]}}}
    app.kube.patch("Application", app.name, "argocd", {"metadata": theirs, "spec": updated})
    ignoring = {"ignore_fields": ["spec.source.helm.parameters"]}
    assert not app.create(spec=spec, **ignoring)["changed"]

    del spec["revisionHistoryLimit"]
    converges("argocd_application", **app.present(spec=spec, labels={"ours": None}, **ignoring))
    live = app.live()
    assert "revisionHistoryLimit" not in live["spec"]
    assert live["spec"]["source"]["helm"]["parameters"][0]["value"] == "2"
    assert {field: live["metadata"][field] for field in theirs} == theirs


@pytest.mark.essential
def test_empty_values_that_mean_something_survive(app):
    spec = app.spec(syncPolicy={"automated": {}, "syncOptions": []})
    spec["source"]["helm"]["valuesObject"].update(none=None, off=False, empty={}, blank="")
    converges("argocd_application", **app.present(spec=spec))
    live = app.live()["spec"]
    assert live["syncPolicy"] == {"automated": {}}
    assert live["source"]["helm"]["valuesObject"] == spec["source"]["helm"]["valuesObject"]
    spec["source"]["helm"]["valuesObject"]["another"] = None
    converges("argocd_application", **app.present(spec=spec))


def test_a_failed_sync_ends_the_wait_with_its_message(app):
    spec = app.spec([manifest("Service", app.name, spec={"ports": [{"port": 99999}]})])
    spec["syncPolicy"]["retry"] = {"limit": 0}
    failure = app.create_fails("sync_failed", spec=spec)
    assert "99999" in failure["msg"]
    assert names(failure["blockers"]) == {f"Service/{app.name}"}
    app.create_fails("sync_failed", spec=spec)
    app.create()
    assert app.object("ConfigMap", "-config")


def test_a_brief_degraded_does_not_end_the_wait(app, later):
    progress = Progress()
    slow = workload(app.name, pod_annotations={"lab.example/unready": "true"}, progressDeadlineSeconds=1)
    creating = later(app.create, objects=[slow], report=progress)
    progress.shows("Degraded")
    (pod,) = app.kube.list("Pod", NAMESPACE, labelSelector=f"app={app.name}")
    app.kube.patch("Pod", pod["metadata"]["name"], NAMESPACE, {"metadata": {"annotations": None}})
    assert creating.result()["application"]["health"] == "Healthy"


def test_without_auto_sync_nothing_is_awaited_until_argocd_sync(app):
    created = app.create(spec=app.spec([app.config(), app.config("-extra")], automated=False))
    assert "no auto-sync" in created["warnings"][0]
    assert app.object("ConfigMap", "-config") is None
    converges("argocd_sync", name=app.name)
    assert app.object("ConfigMap", "-extra")
    app.create(spec=app.spec(automated=False))
    assert not ok("argocd_sync", name=app.name)["changed"]
    converges("argocd_sync", name=app.name, prune=True)
    assert app.object("ConfigMap", "-extra") is None
    app.create(spec=app.spec([manifest("Service", app.name, spec={"ports": [{"port": 99999}]})], automated=False))
    assert "99999" in fails("sync_failed", "argocd_sync", name=app.name)["msg"]


def test_sync_to_a_revision(lab, app):
    repo = f"{lab.org}/{app.name}"
    first = lab.gitea.create_repo(repo, {"config.json": json.dumps(app.config(data={"v": "1"}))})
    lab.gitea.commit(repo, {"config.json": json.dumps(app.config(data={"v": "2"}))})
    app.create(spec=app.spec(automated=False, source={"repoURL": f"{lab.gitea_url}/{repo}.git", "path": "."}))
    converges("argocd_sync", name=app.name, revision=first)
    assert app.object("ConfigMap", "-config")["data"] == {"v": "1"}
    lab.gitea.commit(repo, {"config.json": json.dumps(app.config(data={"v": "3"}))})
    assert ok("argocd_sync", name=app.name)["changed"]
    assert app.object("ConfigMap", "-config")["data"] == {"v": "3"}


@pytest.mark.essential
def test_the_first_sync_runs_its_hooks_once(app):
    app.create(objects=[hook(app.name, "PreSync", {"lab.example/completes": "true"}), app.config()])
    assert app.object("Job")["status"]["succeeded"] == 1
    assert len(app.live()["status"]["history"]) == 1


def test_wait_false_and_wait_timeout(app):
    objects = [hook(app.name, "PreSync"), app.config()]
    assert app.create(objects=objects, wait=False)["changed"]
    eventually(lambda: app.live().get("operation"), "the sync")
    app.create_fails("timeout", objects=objects, wait_timeout=2)
    assert app.live()["operation"]


@pytest.mark.essential
def test_any_namespace_works_in_every_call(lab, app, relay):
    home = f"apps-{app.name}"
    app.kube.create("Namespace", home)
    everything = {"sourceRepos": ["*"], "destinations": [{"server": "*", "namespace": "*"}], "sourceNamespaces": [home]}
    ok("argocd_project", name=app.name, spec=everything)
    namesake = app.create(objects=[app.config("-namesake")])["uid"]
    where = {"app_namespace": home, "project": app.name}
    created = converges("argocd_application", **app.present(spec=app.spec(project=app.name), **where))
    assert created["uid"] == uid(app.kube.get("Application", app.name, home))
    assert ok("argocd_sync", name=app.name, always=True, **where)["uid"] == created["uid"]
    app.hold()
    argocd = relay(lab.argocd_url)
    app.delete_fails("stalled", stall_timeout=2, **where, argocd_url=argocd.url)
    stream = next(each.path for each in argocd.requests if "/stream/" in each.path)
    with lab.argocd.session.get(lab.argocd_url + stream, stream=True, timeout=60) as events:
        assert created["uid"].encode() in next(events.iter_lines(chunk_size=None))
    assert ok("argocd_application_info", name=app.name, **where)["applications"][0]["blockers"]
    app.delete(force=True, stall_timeout=1, remove_finalizers=["lab.example/hold"], **where)
    assert [app.kube.get("Application", app.name, home), app.object("ConfigMap", "-config")] == [None, None]
    assert uid(app.live()) == namesake
    assert app.object("ConfigMap", "-namesake")


@pytest.mark.essential
def test_missing_is_told_from_forbidden_and_from_another_project(lab, app):
    ok(
        "argocd_project",
        name=app.name,
        spec={"sourceRepos": ["*"], "destinations": [{"server": "*", "namespace": "*"}]},
    )
    nobody = accounts.argocd_token(lab, "nobody")
    assert ok("argocd_application_info", name=app.name)["applications"] == []
    app.delete_fails("forbidden", argocd_token=nobody)
    app.create(spec=app.spec(project=app.name), labels={"test": app.name})
    assert f"in project {app.name}" in app.delete_fails("conflict", project="default")["msg"]
    app.delete_fails("forbidden", argocd_token=nobody, project=app.name)
    for query in ({"name": app.name}, {"project": app.name}, {"selector": f"test={app.name}"}):
        (found,) = ok("argocd_application_info", **query)["applications"]
        assert (found["uid"], names(found["resources"])) == (uid(app.live()), {f"ConfigMap/{app.name}-config"})
    assert not app.delete(uid="some-other-uid")["changed"]
    scoped = accounts.argocd_token(lab, "scoped", f"applications, *, {app.name}/*")
    app.delete(argocd_token=scoped, project=app.name)
    assert app.live() is None


@pytest.mark.parametrize(
    "answer",
    [
        Answer(404),
        Answer(404, b'{"message": "no route"}'),
        Answer(200),
        Answer(200, b"{}"),
        Answer(302, b"", {"Location": "/sso"}),
    ],
)
def test_an_ingress_page_is_never_read_as_absent(lab, app, relay, answer):
    ingress = relay(lab.argocd_url)
    ingress.before = lambda request: answer
    app.delete_fails("unreachable", argocd_url=ingress.url)
    assert not any("/sso" in each.path for each in ingress.requests)


def test_a_quiet_wait_makes_few_requests(lab, app, relay, later):
    app.create()
    app.hold()
    watched = relay(lab.argocd_url)
    deleting = later(app.delete_fails, "stalled", stall_timeout=40, argocd_url=watched.url)
    app.await_held()
    eventually(deleting.done, "the stall")
    assert names(deleting.result()["blockers"]) == {f"ConfigMap/{app.name}-config"}
    assert len(watched.requests) < 50
