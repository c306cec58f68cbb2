"""A plain Application with `ledger: kubernetes` gets the promises of an instance, with no Gitea."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from lab.api import HOLD
from lab.processes import eventually

from ..driver import ROOT, Job, converges, fails, ok, playbook, plugin, run
from ..support import accounts
from ..support.http_relay import LOSE_REPLY
from .situations import CLAIM, FORCE, claim_uid, living_uid, own_project, warnings_of
from .subjects import CASCADE, LEDGER_NAMESPACE, App, Progress, RecordedApp, Tenant, manifest, names, stateful_set, uid

LEDGER = "gitops.lifecycle/ledger"


@pytest.fixture(autouse=True)
def without_gitea(monkeypatch):
    monkeypatch.delenv("GITEA_BASE_URL")


def kinds(app):
    return [(each["kind"], each["status"]) for each in app.info()["operations"]]


@pytest.mark.essential
def test_a_life_with_the_documented_role_and_awxs_credential(lab, recorded, relay, monkeypatch):
    (role,) = [
        each
        for each in re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/ledger.md").read_text(), re.S)
        if "kind: Role" in each
    ]
    token = accounts.kubernetes_token(
        lab, recorded.name, yaml.safe_load(role)["metadata"]["namespace"], yaml.safe_load(role)["rules"]
    )
    argocd, kubernetes = relay(lab.argocd_url), relay(lab.kubernetes_url)
    monkeypatch.delenv("KUBECONFIG")
    credential = {"HOST": kubernetes.url, "API_KEY": token, "VERIFY_SSL": "True", "SSL_CA_CERT": lab.ca}
    for variable, value in credential.items():
        monkeypatch.setenv(f"K8S_AUTH_{variable}", value)
    converges(recorded.module, **recorded.present(actor={"user": "ada"}))
    changed = recorded.present([recorded.config(data={"v": "2"})], argocd_url=argocd.url)
    converges(recorded.module, **changed)
    before = argocd.writes, kubernetes.writes
    assert not ok(recorded.module, **changed)["changed"]
    assert (argocd.writes, kubernetes.writes) == before
    assert recorded.create(preflight=True)["replaces"] == uid(recorded.live())
    listed = ok("argocd_application_info", ledger="kubernetes")["applications"]
    assert [len(each["operations"]) for each in listed if each["name"] == recorded.name] == [2]
    converges(recorded.module, **recorded.absent())
    assert kinds(recorded) == [(f"application-{each}", "succeeded") for each in ("create", "update", "delete")]
    assert (recorded.info()["state"], recorded.info()["operations"][0]["actor"]["user"]) == ("absent", "ada")
    assert recorded.object("ConfigMap", "-config") is None


def test_a_pods_own_account(lab, recorded, monkeypatch, tmp_path):
    from kubernetes.config import incluster_config

    (tmp_path / "token").write_text(lab.secrets["kubernetes_token"])
    monkeypatch.setattr(incluster_config, "SERVICE_TOKEN_FILENAME", str(tmp_path / "token"))
    monkeypatch.setattr(incluster_config, "SERVICE_CERT_FILENAME", lab.ca)
    monkeypatch.delenv("KUBECONFIG")
    pod = {"HOME": tmp_path, "KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": lab.ports["kubernetes"]}
    for variable, value in pod.items():
        monkeypatch.setenv(variable, str(value))
    recorded.create(wait=False)
    assert recorded.operation()[1] == "succeeded"


def test_jobs_take_turns(recorded):
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: run(recorded.module, **recorded.present(stall_timeout=120)), range(4)))
    assert {each.get("reason") for each in results} <= {None, "operation_in_progress"}
    assert [each.get("changed") for each in results].count(True) == 1
    assert kinds(recorded) == [("application-create", "succeeded")]


def test_a_refused_create_says_who_deletes_and_a_waiting_one_finishes_that(recorded, later):
    old = recorded.create()["uid"]
    recorded.hold()
    recorded.delete(wait=False, actor={"user": "ada", "job": "7"})
    assert re.search(r"ada \(AWX job 7\) at 20\d\d-", recorded.create_fails("delete_in_progress")["msg"])
    recorded.create_fails("invalid_input", spec={"project": "default"}, if_deleting="wait")
    progress = Progress()
    waiting = later(recorded.create, if_deleting="wait", report=progress)
    progress.shows("deleting")
    recorded.release()
    assert waiting.result()["uid"] == uid(recorded.live()) != old
    assert [status for _, status in kinds(recorded)] == ["succeeded"] * 3


@pytest.mark.essential
def test_a_forced_delete_is_remembered_and_swept(recorded):
    recorded.create()
    recorded.hold()
    assert names(recorded.delete(**FORCE)["leftovers"]) == {f"ConfigMap/{recorded.name}-config"}
    assert names(recorded.info()["leftovers"]) == {f"ConfigMap/{recorded.name}-config"}
    recorded.create_fails("leftovers_present")
    assert recorded.delete(**FORCE, remove_finalizers=[HOLD])["leftovers"] == []
    assert recorded.object("ConfigMap", "-config") is None
    assert recorded.create()["inherited"] == []


def test_a_retained_volume_is_inherited_only_on_request(lab, kube, recorded):
    objects, claim = [stateful_set(recorded.name)], f"data-{recorded.name}-0"
    recorded.create(objects=objects)
    volume = claim_uid(kube, claim)
    assert names(recorded.delete()["retained"]) == {f"{CLAIM}/{claim}"}
    assert "reuse_data" in recorded.create_fails("leftovers_present", objects=objects)["msg"]
    assert claim in RecordedApp(lab, f"{recorded.name}-b").create_fails("leftovers_present", objects=objects)["msg"]
    old = recorded.create(objects=objects, reuse_data=True)["uid"]
    definition = manifest("Application", recorded.name, None, {"finalizers": [CASCADE]}, spec=recorded.spec(objects))
    playbook("application_recreate", application_definition=definition, application_ledger="kubernetes")
    assert (claim_uid(kube, claim), uid(recorded.live()) != old) == (volume, True)
    assert [kind for kind, _ in kinds(recorded)][-2:] == ["application-delete", "application-create"]


@pytest.mark.parametrize(
    ("state", "write", "more"),
    [
        ("present", "POST", {}),
        ("present", "PUT", {}),
        ("absent", "DELETE", {}),
        ("absent", "DELETE", {"cascade": False}),
    ],
)
def test_a_killed_job_is_resumed(lab, recorded, relay, state, write, more):
    params = recorded.present() if state == "present" else recorded.absent()
    if state == "absent":
        recorded.create()
        kept = uid(recorded.object("ConfigMap", "-config"))
    argocd = relay(lab.argocd_url)
    argocd.before = lambda request: LOSE_REPLY if request.writes and request.method == write else None
    argocd.after = lambda request: job.kill() if request.writes and request.method == write else None
    job = Job(recorded.module, **params, **more, argocd_url=argocd.url)
    assert job.result() is None
    assert recorded.info()["lease_held"]
    recorded.age_lease()
    result = ok(recorded.module, **params)
    assert (result["changed"], recorded.operation()[1], recorded.info()["lease_held"]) == (True, "succeeded", False)
    if state == "present":
        assert recorded.is_well()
    else:
        # The second run goes by what the first was asked.
        assert living_uid(recorded.object("ConfigMap", "-config")) == (kept if more else None)


def test_an_application_is_marked_once_and_then_has_one_ledger(lab, kube, namespace, recorded, monkeypatch):
    plain = App(lab, recorded.name)
    old = plain.create()["uid"]
    assert converges(recorded.module, **recorded.present())["uid"] == old
    assert recorded.live()["metadata"]["annotations"][LEDGER] == "kubernetes:gitops-lifecycle"
    assert not plain.create()["changed"]
    assert "whose lock" in warnings_of(plain.create(labels={"a": "b"}))
    recorded.delete_fails("not_owned", ledger_namespace=namespace)
    monkeypatch.setenv("GITEA_BASE_URL", lab.gitea_url)
    Tenant(lab, recorded.name).delete_fails("not_owned", adopt=True, ledger="kubernetes", gitea_org=lab.second_org)

    # As a kubeconfig for the wrong cluster would show it.
    kube.delete("ConfigMap", recorded.config_map()["metadata"]["name"], LEDGER_NAMESPACE)
    assert "no record" in recorded.delete_fails("not_owned")["msg"]
    recorded.create(adopt=True)
    assert recorded.delete()["uid"] == old


def test_the_same_name_in_another_namespace_has_its_own_record(kube, recorded):
    there = kube.create("Namespace", f"apps-{recorded.name}")["metadata"]["name"]
    own_project(recorded)
    kube.patch("AppProject", recorded.name, "argocd", {"spec": {"sourceNamespaces": [there]}})
    spec = recorded.spec([recorded.config("-other")], project=recorded.name)
    eventually(
        lambda: not run(recorded.module, **recorded.present(spec=spec, app_namespace=there, check=True)).get("failed"),
        "the project",
    )
    other = recorded.create(spec=spec, app_namespace=there)["uid"]
    recorded.create()
    assert recorded.delete(app_namespace=there)["uid"] == other
    assert (recorded.is_well(), kinds(recorded)) == (True, [("application-create", "succeeded")])


def test_too_many_objects_are_refused_before_the_first_change(recorded, monkeypatch):
    recorded.create()
    before = recorded.config_map()
    monkeypatch.setattr(plugin("module_utils._ledger.kubernetes"), "MOST_BYTES", 100)
    assert not recorded.delete_fails("invalid_input")["changed"]
    assert (recorded.is_well(), recorded.config_map()) == (True, before)


def test_a_ledger_that_cannot_be_written_stops_the_task_first(lab, recorded):
    token = accounts.kubernetes_token(
        lab, recorded.name, LEDGER_NAMESPACE, [{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get"]}]
    )
    recorded.create_fails("forbidden", ledger_kubeconfig=lab.kubeconfig(token=token))
    assert (
        "ledger_namespace" in fails("not_found", recorded.module, **recorded.present(ledger_namespace="nowhere"))["msg"]
    )
    assert recorded.live() is None
