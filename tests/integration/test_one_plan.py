"""Each way into the engine gets the same verdict, and a success is checked afterwards."""

import json
import threading

import pytest

from lab.kubelet import COMPLETES
from lab.processes import eventually

from ..driver import converges, fails, ok, playbook, run
from ..support.http_relay import LOSE_REPLY, Answer
from .doomed_jobs import kill_at, name_of
from .situations import (
    CLAIM,
    FORCE,
    INSTANCE_LABEL,
    SYNC_OPTIONS,
    TRACKING_ID,
    child_manifest,
    claim_manifest,
    close_the_window,
    is_at_least,
    living_uid,
    own_project,
    secret_data,
    stateful_chart,
    warnings_of,
)
from .subjects import NAMESPACE, App, Progress, hook, manifest, stateful_set

pytestmark = pytest.mark.usefixtures("in_kubernetes")
PROTECTED = {"gitops.lifecycle/protected": "true"}


def test_a_preview_has_the_verdict_of_the_run(recorded):
    recorded.kube.create(CLAIM, recorded.name, NAMESPACE, spec=claim_manifest("")["spec"])
    spec = recorded.spec([claim_manifest(recorded.name)], project=own_project(recorded))
    assert "is refused" in " ".join(recorded.create(spec=spec, preview=True)["alerts"])
    recorded.create_fails("leftovers_present", spec=spec)
    assert recorded.create(spec=spec, preview=True, reuse_data=True)["alerts"] == []
    recorded.create(spec=spec, reuse_data=True)
    close_the_window(recorded)
    spec["source"]["helm"]["valuesObject"]["objects"].append(recorded.config())
    assert "cannot be deployed now" in warnings_of(recorded.create(spec=spec, preview=True))


def test_unprotecting_a_parent_says_nothing_of_its_children(lab, app):
    child = App(lab, f"{app.name}-child")
    app.create(objects=[app.config(), child_manifest(child, annotations=PROTECTED)], protected=True)
    pruning = app.spec([app.config()], syncPolicy={"automated": {"prune": True}})
    app.create_fails("protected", spec=pruning, protected=False)
    assert living_uid(child.live())


def test_a_sync_prunes_only_what_its_plan_lists_and_then_has_nothing_to_do(lab, app, relay):
    kept, argocd = app.config("-kept", {SYNC_OPTIONS: "Prune=false"}), relay(lab.argocd_url)
    app.create(spec=app.spec([app.config(), app.config("-old"), kept], automated=False))
    ok("argocd_sync", name=app.name)
    app.create(spec=app.spec([app.config(data={"v": "2"})], automated=False))
    ok("argocd_sync", name=app.name, prune=True, argocd_url=argocd.url)
    pruning = [json.loads(each.body) for each in argocd.requests if b'"prune":true' in each.body]
    assert {each["name"] for request in pruning for each in request["resources"]} == {f"{app.name}-old"}
    assert (app.object("ConfigMap", "-old"), app.object("ConfigMap", "-config")["data"]) == (None, {"v": "2"})
    again = ok("argocd_sync", name=app.name, prune=True)
    assert (again["changed"], f"{app.name}-kept" in warnings_of(again)) == (False, True)


@pytest.mark.parametrize("module", ["argocd_applicationset", "argocd_project"])
def test_whatever_has_the_mark_of_protection_is_not_deleted(app, module):
    template = {"metadata": {"name": f"{app.name}-none"}, "spec": app.spec()}
    is_set = module == "argocd_applicationset"
    spec = {"generators": [{"list": {"elements": []}}], "template": template} if is_set else {"sourceRepos": ["*"]}
    ok(module, name=app.name, spec=spec, annotations=PROTECTED, wait=False)
    eventually(lambda: run(module, name=app.name, state="absent", check=True).get("reason"), "Argo CD's cache")
    fails("protected", module, name=app.name, state="absent")
    assert living_uid(app.kube.get("ApplicationSet" if is_set else "AppProject", app.name, "argocd"))


def test_a_repository_that_two_secrets_declare_goes_with_both(lab, name):
    url, labels = f"{lab.gitea_url}/{name}/none.git", {"argocd.argoproj.io/secret-type": "repository"}
    for suffix in "ab":
        lab.kube.create("Secret", f"{name}-{suffix}", "argocd", {"labels": labels}, stringData={"url": url})
    eventually(lambda: str(lab.argocd.call("GET", "/repositories")).count(f"'{url}'") == 2, "Argo CD to list both")
    converges("argocd_repository", url=url, state="absent")
    # Of a Secret that it has not made, Argo CD removes only the label.
    assert [lab.kube.get("Secret", f"{name}-{each}", "argocd")["metadata"].get("labels") for each in "ab"] == [None] * 2


def test_an_application_is_not_pointed_at_another_cluster(app, cluster):
    app.create()
    for options in ({"check": True}, {}):
        assert "re-create" in app.create_fails("conflict", cluster=cluster.name, **options)["msg"]
    assert app.live()["spec"]["destination"]["name"] == "in-cluster"


@pytest.mark.essential
def test_a_plain_application_is_not_changed_or_re_created_at_the_cost_of_its_password(lab, app):
    def spec(replicas, **more):
        helm = {"valuesObject": {"web": {"replicas": replicas}}}
        return app.spec(source={"repoURL": stateful_chart(lab), "path": ".", "helm": helm}, **more)

    app.create(spec=spec(1))
    for options in ({}, {"preflight": True, "reuse_data": True}):
        assert "ignoreDifferences" in app.create_fails("protected", spec=spec(2), **options)["msg"]
    ignored = [{"kind": "Secret", "name": f"{app.name}-auth", "jsonPointers": ["/data/password"]}]
    policy = {"automated": {}, "syncOptions": ["RespectIgnoreDifferences=true"]}
    app.create(spec=spec(1, ignoreDifferences=ignored, syncPolicy=policy))
    password = secret_data(app.object("Secret", "-auth"))
    playbook(
        "application_recreate",
        application_name=app.name,
        application_spec=spec(2, ignoreDifferences=ignored, syncPolicy=policy),
    )
    assert (secret_data(app.object("Secret", "-auth")), app.object("Deployment", "-web")["spec"]["replicas"]) == (
        password,
        2,
    )


@pytest.mark.parametrize("way", ["create", "unguarded create", "update", "update that applies only what differs"])
def test_what_is_taken_over_has_our_mark_before_the_task_ends(lab, app, way):
    old, taken = App(lab, f"{app.name}-old"), app.config("-taken", metadata={"labels": {INSTANCE_LABEL: "shop"}})
    if lab.argocd.call("GET", "/settings").get("trackingMethod") == "label" or not is_at_least(lab, 3):
        pytest.skip("under label tracking, an object with another's mark is OutOfSync")
    old.create(objects=[taken])
    old.delete(cascade=False)
    policy = {"automated": {"selfHeal": True}, "syncOptions": ["ApplyOutOfSyncOnly=true"] if "differs" in way else []}
    if "update" in way:
        app.create(spec=app.spec(syncPolicy=policy))
    objects = [taken, *([app.config()] if "update" in way else [])]
    converges(app.module, **app.present(spec=app.spec(objects, syncPolicy=policy), guard="unguarded" not in way))
    assert app.object("ConfigMap", "-taken")["metadata"]["annotations"][TRACKING_ID].startswith(f"{app.name}:")


@pytest.mark.parametrize("way", ["instance", "plain", "plain and killed"])
@pytest.mark.essential
def test_a_change_that_reaches_only_a_hook_runs_it(lab, tenant, relay, way):
    subject = tenant if way == "instance" else App(lab, tenant.name)

    def options(tag):
        objects = [manifest("ConfigMap", tenant.name), hook(tenant.name, "PreSync", {COMPLETES: "true", "tag": tag})]
        return subject.present(values={"extraObjects": objects}) if way == "instance" else subject.present(objects)

    ok(subject.module, **options("old"))
    if "killed" in way:
        kill_at(relay, subject, options("new"), "application", LOSE_REPLY)
    converges(subject.module, **options("new"))
    assert subject.object("Job")["spec"]["template"]["metadata"]["annotations"]["tag"] == "new"


def slow_delete(app, relay, later):
    """Start a delete whose DELETE hangs on its way, until the event that is returned is set."""
    argocd, has_left, may_arrive = relay(app.lab.argocd_url), threading.Event(), threading.Event()

    def delay(request):
        if request.method == "DELETE" and "cascade=true" in request.path:
            has_left.set()
            may_arrive.wait(120)

    argocd.before = delay
    deleting = later(run, app.module, **app.absent(), argocd_url=argocd.url)
    assert has_left.wait(120)
    return deleting, may_arrive


def test_without_a_ledger_no_job_overtakes_an_announced_delete(app, relay, later):
    old = app.create()["uid"]
    (first, may_arrive), progress = slow_delete(app, relay, later), Progress()
    app.create_fails("delete_in_progress")
    second = later(app.delete, report=progress)
    progress.shows("announced")
    assert living_uid(app.live()) == old
    may_arrive.set()
    assert (first.result().get("failed"), second.result()["uid"], app.live()) == (None, old, None)


@pytest.mark.parametrize("rival", ["has ended", "still looks"])
def test_without_a_ledger_two_deletes_take_turns_with_their_witnesses(lab, app, relay, later, rival):
    app.create(objects=[app.config(), stateful_set(f"{app.name}-db")])
    ours, theirs, rivals, lines = relay(lab.argocd_url), relay(lab.argocd_url), [], []
    is_looking = threading.Event()

    def look_slowly(sent):
        if "/resource-tree" in sent.path and not is_looking.is_set():
            is_looking.set()
            if rival == "still looks":
                eventually(lambda: any("waiting for a delete" in each for each in lines), "the first task to wait")

    def let_the_rival_in(sent):
        if not rivals and "gitops.lifecycle/temporary" in (app.live() or {}).get("metadata", {}).get("labels", {}):
            rivals.append(later(app.delete, argocd_url=theirs.url))
            assert rivals[0].result() if rival == "has ended" else is_looking.wait(120)

    ours.before, theirs.before = let_the_rival_in, look_slowly
    result = app.delete(delete_volumes=True, argocd_url=ours.url, report=lines.append)
    assert (result["leftovers"], rivals[0].result()["leftovers"], app.live()) == ([], [], None)
    assert len([each for each in theirs.writes if each.startswith("POST")]) == 1


def test_a_witness_is_made_again_if_anothers_goes_in_the_same_instant(lab, app, relay):
    app.create(objects=[app.config(), stateful_set(f"{app.name}-db")])
    argocd = relay(lab.argocd_url)
    said = f'unable to check existing application details (argocd): application.argoproj.io "{app.name}" not found'
    answers = [Answer(500, json.dumps({"error": said, "code": 13, "message": said}).encode())]
    argocd.before = lambda sent: answers.pop() if answers and sent.method == "POST" and not app.live() else None
    assert (app.delete(delete_volumes=True, argocd_url=argocd.url)["leftovers"], answers) == ([], [])


def test_a_delete_that_has_hit_a_successor_says_so(app, relay, later):
    app.create()
    deleting, may_arrive = slow_delete(app, relay, later)
    app.delete_by_another_tool()
    eventually(lambda: not app.live(), "the other tool's delete")
    successor = app.create()["uid"]
    may_arrive.set()
    assert (deleting.result().get("reason"), successor in deleting.result()["msg"]) == ("conflict", True)


@pytest.mark.disruptive
@pytest.mark.essential
def test_each_wait_wakes_a_controller_that_does_not_answer(lab, name, later, relay):
    """No test can make the controller lose a request. To a task, a frozen one looks the same."""
    apps = {what: App(lab, f"{name}-{what}") for what in ("update", "sync", "delete", "wait", "keep")}
    for what, each in apps.items():
        each.create(objects=[each.config(), claim_manifest(each.name)], labels={name: what})
    argocd = relay(lab.argocd_url)

    def woken():
        return {json.loads(each.body)["metadata"]["name"] for each in [*argocd.requests] if name_of(each) == "wake-up"}

    with lab.frozen("argocd-application-controller"):
        url = {"argocd_url": argocd.url}
        tasks = [
            later(apps["update"].create, objects=[apps["update"].config(data={"v": "2"})], **url),
            later(ok, "argocd_sync", name=apps["sync"].name, always=True, **url),
            later(apps["delete"].delete, **FORCE, **url),
            later(ok, "argocd_wait", selector=f"{name}=wait", **url),
            later(apps["keep"].delete, keep_volumes=True, **url),
        ]
        eventually(lambda: woken() >= {each.name for each in apps.values()}, "each task to wake the controller", 50)
    assert [each.result().get("forced", False) for each in tasks] == [False] * 5
