"""Kubernetes itself holds the gate against other tools. The policies concern all tests, so these run alone."""

import json
import os
import subprocess
import time

import pytest

from lab.api import HOLD
from lab.processes import LabError, eventually

from ..driver import command, converges, fails, ok, playbook, plugin, run
from ..support import tools
from ..support.http_relay import Answer
from .monorepo import OWNERS, Monorepo
from .situations import (
    CLAIM,
    FORCE,
    POST_DELETE,
    await_finalizer,
    child_manifest,
    claim_manifest,
    living_uid,
    own_project,
)
from .subjects import CASCADE, LEDGER_NAMESPACE, LONG_AGO, App, RecordedApp, Tenant, hook, manifest, names

pytestmark = pytest.mark.disruptive
GUARD, OVERRIDE = "argocd_admission_guard", {"gitops.lifecycle/unguarded": "true"}
KEEPER = "gitops-lifecycle-keeper"
TOOLS = ("argocd", "kubectl", "kubernetes.core")


@pytest.fixture
def guard(name):
    """Its teardown comes before that of `name`, whose deletes the guard would refuse."""
    yield lambda **options: ok(GUARD, **options)
    ok(GUARD, state="absent")


def policies(kube):
    return [each["metadata"]["name"] for each in kube.list("ValidatingAdmissionPolicy")]


class OtherTool:
    """Each call returns what the tool said if it failed, or else nothing."""

    def __init__(self, tool, app, folder, objects=None):
        self.tool, self.app, self._folder = tool, app, folder / tool
        self._folder.mkdir(exist_ok=True)
        metadata = {"namespace": "argocd", "finalizers": [CASCADE]}
        self._definition = manifest("Application", app.name, None, metadata, spec=app.spec(objects))

    def create(self):
        (file := self._folder / "app.json").write_text(json.dumps(self._definition))
        words = {"argocd": ["app", "create", "--upsert", "-f", file], "kubectl": ["apply", "-f", file]}
        return self._run(words, state="present")

    def delete(self, *flags):
        words = {"argocd": ["app", "delete", "--yes", *flags], "kubectl": ["delete", "--wait=false", "application"]}
        return self._run({tool: [*each, self.app.name] for tool, each in words.items()}, state="absent")

    def _run(self, words, state):
        lab, environment = self.app.lab, {**os.environ, "HOME": str(self._folder)}
        if self.tool == "kubernetes.core":
            task = {"kubernetes.core.k8s": {"state": state, "definition": self._definition}, "ignore_errors": True}
            (play := self._folder / "play.yml").write_text(
                json.dumps([{"hosts": "localhost", "gather_facts": False, "tasks": [task]}])
            )
            output = command(
                "ansible-playbook", play, env={"ANSIBLE_COLLECTIONS_PATH": str(tools.community_collections())}
            )
            return output if "ignored=1" in output else ""
        argocd = [f"{lab.programs[0]}/argocd", "--grpc-web", "--server-crt", lab.ca]
        program = (
            [*argocd, "--server", lab.argocd_url.removeprefix("https://")]
            if self.tool == "argocd"
            else [tools.kubectl()]
        )
        done = subprocess.run(
            [*program, *words[self.tool]], env=environment, capture_output=True, text=True, check=False
        )
        return done.stderr if done.returncode else ""


@pytest.mark.parametrize("is_guarded", [False, True])
@pytest.mark.essential
def test_the_incident_with_other_tools(lab, name, guard, tmp_path, later, is_guarded):
    if is_guarded:
        guard()

    def replay(tool):
        app = RecordedApp(lab, f"{name}-{TOOLS.index(tool)}")
        other = OtherTool(tool, app, tmp_path)
        app.create()
        app.hold()
        app.delete(wait=False)
        app.await_held()
        refusal = other.create()
        app.release()
        eventually(lambda: not app.live(), "the cascade to end")
        # The hasty creator was told that it has an Application, which is gone.
        is_create_lost = not refusal
        assert is_create_lost or "still in progress" in refusal

        new = app.create()["uid"]
        refusal = other.delete()
        assert not refusal or "no job has released" in refusal
        return is_create_lost, living_uid(app.live()) != new

    assert [each.result() for each in [later(replay, tool) for tool in TOOLS]] == [(not is_guarded,) * 2] * len(TOOLS)


def test_what_the_guard_refuses_and_what_it_leaves_alone(lab, kube, recorded, guard, tmp_path):
    assert converges(GUARD)
    cli, kubectl = (OtherTool(tool, recorded, tmp_path) for tool in TOOLS[:2])
    unmarked, protected = App(lab, f"{recorded.name}-b"), App(lab, f"{recorded.name}-c")
    unmarked.create(wait=False)
    # A cascade that follows the first sync at once can miss what that has made.
    protected.create(protected=True)
    unmarked.delete_by_another_tool()
    with pytest.raises(LabError, match="no job has released"):
        protected.delete_by_another_tool()
    with pytest.raises(LabError, match="must keep its annotation"):
        kube.patch("Application", protected.name, "argocd", {"metadata": {"annotations": None}})
    protected.delete(protected=False)

    recorded.create()
    before = recorded.live()["metadata"]
    assert cli.delete("--cascade=false")
    assert cli.delete("--propagation-policy", "background")
    with pytest.raises(LabError, match="must keep its annotation"):
        kube.patch("Application", recorded.name, "argocd", {"metadata": {"annotations": None}})
    assert [recorded.live()["metadata"][field] for field in ("uid", "finalizers")] == [before["uid"], [CASCADE]]
    assert not kubectl.create()

    recorded.hold()
    recorded.delete(**FORCE, actor={"user": "ada"})
    assert "started by ada" in kubectl.create()
    recorded.create_fails("delete_in_progress", forget_leftovers=True)
    assert recorded.config_map()["data"]["namespace"] == "argocd"
    App(lab, recorded.name).create_fails("delete_in_progress")
    assert recorded.live() is None
    recorded.release()
    recorded.create(if_deleting="wait")

    kube.patch("Application", recorded.name, "argocd", {"metadata": {"annotations": OVERRIDE}})
    assert not kubectl.delete()


def test_a_hasty_create_does_not_cancel_a_delete_hook(recorded, guard, tmp_path):
    guard()
    objects = [recorded.config(), hook(recorded.name, "PostDelete")]
    recorded.create(objects=objects)
    await_finalizer(recorded, POST_DELETE)
    recorded.hold()
    recorded.delete(wait=False)
    assert "still in progress" in OtherTool("kubectl", recorded, tmp_path, objects).create()
    assert POST_DELETE in recorded.live()["metadata"]["finalizers"]


def test_our_delete_ends_a_sync_although_argo_cd_rewrites_the_spec(lab, kube, recorded, guard, relay):
    def once_the_gate_is_shut(request):
        body, path = (
            manifest("Application", recorded.name, spec=recorded.spec()),
            kube.path("Application", None, "argocd"),
        )
        if "/operation" in request.path:
            eventually(
                lambda: kube.session.post(kube.url + path, json=body, params={"dryRun": "All"}).status_code == 403,
                "the gate",
            )

    guard()
    recorded.create(objects=[recorded.config(), hook(recorded.name, "PostSync")], wait=False)
    eventually(lambda: recorded.object("Job"), "the hook")
    kube.patch("Application", recorded.name, "argocd", {"spec": {"source": {"helm": {"passCredentials": False}}}})
    argocd = relay(lab.argocd_url)
    argocd.before = once_the_gate_is_shut
    recorded.delete(stall_timeout=30, argocd_url=argocd.url)
    assert any("/operation" in each for each in argocd.writes)


def test_the_next_change_ends_the_release_by_a_failed_delete(lab, app, guard, relay):
    guard()
    app.create(protected=True)
    argocd = relay(lab.argocd_url)

    def refuse_once_it_is_released(request):
        is_released = any(b"gitops.lifecycle/admit" in each.body for each in argocd.requests)
        return Answer(403) if request.method == "DELETE" and is_released else None

    argocd.before = refuse_once_it_is_released
    assert run(app.module, **app.absent(protected=False, argocd_url=argocd.url))["failed"]
    # A proxy's refusal does not show that the DELETE will never arrive, so its announcement must run out first.
    app.create_fails("delete_in_progress")
    run_out = {"annotations": {"gitops.lifecycle/delete-announced-until": LONG_AGO}}
    app.kube.patch("Application", app.name, "argocd", {"metadata": run_out})
    app.create(labels={"a": "b"})
    with pytest.raises(LabError, match="no job has released"):
        app.delete_by_another_tool()


def test_our_own_delete_is_refused_when_a_proxy_delivers_it_late(lab, recorded, guard, relay):
    guard()
    argocd = relay(lab.argocd_url)
    recorded.create()
    recorded.delete(argocd_url=argocd.url)
    new = recorded.create()["uid"]
    for late in [each for each in argocd.requests if each.method == "DELETE"]:
        with pytest.raises(LabError, match="no job has released"):
            lab.argocd.call("DELETE", late.path.removeprefix("/api/v1"))
    assert living_uid(recorded.live()) == new


def test_our_own_jobs_and_argo_cds_controllers_pass(lab, kube, name, cluster, guard, later):
    guard()

    def instance_in_gitea(tenant):
        tenant.create()
        tenant.create(values={"settings": {"v": 2}})
        playbook("instance_recreate", instance_code=tenant.name, instance_keep_volumes=True)
        tenant.hold()
        tenant.delete(wait=False)
        with pytest.raises(LabError, match="still in progress"):
            kube.patch("Application", tenant.name, "argocd", {"spec": {"revisionHistoryLimit": 1}})
        assert tenant.delete(**FORCE, remove_finalizers=[HOLD])["leftovers"] == []

    def without_cascade(app):
        app.create(objects=[claim_manifest(app.name)], wait_for="synced")
        app.create(objects=[claim_manifest(app.name)], wait_for="synced", finalizers=[])
        assert names(app.delete(cascade=False)["retained"]) == {f"{CLAIM}/{app.name}"}
        assert living_uid(app.object(CLAIM))

    def with_a_marked_child(app):
        child = App(lab, f"{app.name}-child")
        app.create(objects=[child_manifest(child, annotations={"gitops.lifecycle/ledger": "kubernetes:argocd"})])
        app.delete(propagation_policy="background")
        assert child.live() is None

    def in_a_set(app):
        member = {
            "metadata": {"name": app.name, "annotations": {"gitops.lifecycle/ledger": "kubernetes:argocd"}},
            "spec": app.spec(),
        }
        ok(
            "argocd_applicationset",
            name=app.name,
            spec={"generators": [{"list": {"elements": [{"a": "b"}]}}], "template": member},
        )
        eventually(app.is_well, "the member")
        ok("argocd_applicationset", name=app.name, state="absent")

    def without_its_project(app):
        app.create(spec=app.spec(project=own_project(app)))
        kube.delete("AppProject", app.name, "argocd")
        eventually(lambda: not lab.argocd.call("GET", f"/projects/{app.name}", allow=[404]), "the project to go")
        assert app.delete(**FORCE)["forced"]

    def on_a_lost_cluster(app):
        other = RecordedApp(lab, f"{app.name}-b")
        for each in (app, other):
            each.create(cluster=cluster.name)
        cluster.kill()
        assert app.delete(**FORCE)["forced"]
        cluster.unregister()
        assert other.delete(**FORCE)["forced"]
        assert other.live() is None

    plain = (without_cascade, with_a_marked_child, in_a_set, without_its_project, on_a_lost_cluster)
    subjects = {
        instance_in_gitea: Tenant(lab, name),
        **{each: RecordedApp(lab, f"{name}-{index}") for index, each in enumerate(plain)},
    }
    for subject, outcome in [(subject, later(case, subject)) for case, subject in subjects.items()]:
        outcome.result()
        assert subject.live() is None


def test_warning_only_removal_and_a_second_install(kube, recorded, guard, play):
    recorded.create(wait=False)
    path = kube.url + kube.path("Application", recorded.name, "argocd")

    def answer():
        reply = kube.session.delete(path, params={"dryRun": "All"})
        return reply.status_code, "no job has released" in reply.headers.get("Warning", "")

    command("ansible-playbook", play(plugin(f"modules.{GUARD}").EXAMPLES))
    assert "changed=0" in playbook("admission_guard", admission_guard_mode="warn")
    assert answer() == (200, True)
    guard()
    assert answer() == (403, False)
    converges(GUARD, state="absent")
    assert (answer(), policies(kube)) == ((200, False), [KEEPER])
    guard()
    assert answer() == (403, False)


def test_a_cluster_that_cannot_hold_it_is_refused_untouched(lab, kube, relay):
    old = relay(lab.kubernetes_url)
    kinds = Answer(200, b'{"resources": []}', {"Content-Type": "application/json"})
    old.before = lambda request: kinds if request.path.startswith("/apis/admissionregistration.k8s.io/v1") else None
    assert "1.30" in fails("invalid_input", GUARD, kubeconfig=lab.kubeconfig(old.url))["msg"]
    fails("not_found", GUARD, argocd_namespace="default")
    fails("invalid_input", GUARD, controllers=["x') || true"])
    assert policies(kube) in ([], [KEEPER])


def test_it_is_not_installed_if_it_would_refuse_argo_cds_own_controller(kube, name):
    kube.create("ServiceAccount", name, "argocd")
    clock = plugin("module_utils._base.clock").Clock()
    clock.now = lambda: time.monotonic() * 4
    assert "controllers" in fails("forbidden", GUARD, controllers=[name], clock=clock)["msg"]
    assert (policies(kube) in ([], [KEEPER]), kube.get("Application", "gitops-lifecycle-trial", "argocd")) == (
        True,
        None,
    )


def test_it_is_not_installed_if_it_would_refuse_the_controller_of_sets(kube):
    clock = plugin("module_utils._base.clock").Clock()
    clock.now = lambda: time.monotonic() * 4

    refusal = fails("forbidden", GUARD, controllers=["argocd-application-controller"], clock=clock)

    assert "ApplicationSet controller" in refusal["msg"]
    assert (policies(kube) in ([], [KEEPER]), kube.list("ApplicationSet", "argocd")) == (True, [])


@pytest.mark.parametrize("first", ["a job", "the guard"])
def test_the_namespace_of_the_ledger_is_made_by_whatever_needs_it_first(kube, recorded, guard, first):
    kube.delete("Namespace", LEDGER_NAMESPACE)
    eventually(lambda: not kube.get("Namespace", LEDGER_NAMESPACE), "the Namespace to go")
    module, params = (GUARD, {}) if first == "the guard" else (recorded.module, recorded.present())

    assert ok(module, **params, check=True)["changed"]
    assert not kube.get("Namespace", LEDGER_NAMESPACE)
    ok(module, **params)

    assert kube.list(
        "ConfigMap", LEDGER_NAMESPACE, labelSelector="gitops.lifecycle/" + ("record" if params else "deleting")
    )


@pytest.mark.parametrize("owner", OWNERS)
def test_an_owner_does_not_take_a_protected_application_until_a_task_releases_it(lab, name, guard, owner):
    """For a set, this is a generator that returns nothing for a moment."""
    repo = Monorepo(lab, name, owner, {"b": None}, annotations={"gitops.lifecycle/protected": "true"})
    before = [living_uid(repo.app(each).live()) for each in "ab"]
    guard()

    def has_been_refused():
        found = lab.kube.get("ApplicationSet" if owner == "set" else "Application", name, "argocd")
        log = (lab.folder / "logs/argocd-applicationset-controller.log").read_text() if owner == "set" else ""
        return f"no job has released the Application {name}-b" in str(found.get("status")) + log

    repo.by_hand({"tenants": None} if owner == "set" else {"apps/b.yaml": None})
    repo.have_owner_look()
    eventually(has_been_refused, "the owner's delete to be refused")
    repo.by_hand({**repo.files_of("a"), **repo.files_of("b")})
    if owner == "parent":
        lab.argocd.call("DELETE", f"/applications/{name}/operation", allow=[400])
    ok("argocd_wait", **{"applicationset" if owner == "set" else "parent": name}, wait_timeout=120)
    assert [living_uid(repo.app(each).live()) for each in "ab"] == before

    repo.refuses("protected", files=repo.without("b"), delete_volumes=True)
    repo.commit(files=repo.without("b"), delete_volumes=True, protected=False)
    module = "argocd_applicationset" if owner == "set" else "argocd_application"
    ok(module, name=name, state="absent", protected=False, wait_timeout=120)
    assert [repo.app(each).live() for each in "ab"] == [None, None]
