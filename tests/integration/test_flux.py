"""flux_helmrelease on Flux's real CRDs. No controller of Flux runs: the lab, or the test, writes the status."""

import json

import pytest

from lab.flux_status import FINALIZER, MANUAL, deploy, ready_one_pod, write_status
from lab.processes import eventually

from ..driver import converges, fails, ok
from .subjects import Progress, is_terminating, names, uid

MODULE = "flux_helmrelease"
READY = ("Ready", "True", "InstallSucceeded", "Helm install succeeded")
BY_HAND = {"labels": {MANUAL: "true"}}
OLD_MANIFESTS = """
apiVersion: source.toolkit.fluxcd.io/v1beta2
kind: HelmRepository
metadata: {name: charts}
spec: {url: "https://charts.example.com", interval: 1h}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: spire}
spec:
  interval: 15m
  chart: {spec: {chart: spire, sourceRef: {kind: HelmRepository, name: charts}}}
  install: {disableWait: true}
"""


@pytest.fixture
def release(namespace):
    def options(name="web", **more):
        repository = {"name": "charts", "url": "oci://registry.example/charts"}
        return {
            "name": name,
            "namespace": namespace,
            "chart": name,
            "repository": repository,
            "wait_timeout": 200,
            **more,
        }

    return options


@pytest.mark.essential
def test_create_update_and_delete(kube, namespace, release):
    values = {"none": None, "adminPassword": "hunter2-hunter2"}
    created = converges(MODULE, **release(version="1.10", values=values, retries=3, disable_wait=True))
    live = kube.get("HelmRelease", "web", namespace)
    assert (created["uid"], created["release"]["ready"], live["spec"]["values"]) == (uid(live), True, values)
    assert live["spec"]["upgrade"] == {"disableWait": True, "remediation": {"retries": 3}}
    assert kube.get("HelmRepository", "charts", namespace)["spec"]["type"] == "oci"
    assert "hunter2" not in json.dumps(ok(MODULE, **release(), check=True, diff=True))
    converges(MODULE, **release())
    assert "upgrade" not in kube.get("HelmRelease", "web", namespace)["spec"]

    ok(MODULE, **release("user", depends_on=["web"]))
    assert names(fails("protected", MODULE, **release(state="absent", force=True))["blockers"]) == {"HelmRelease/user"}
    converges(MODULE, **release("user", state="absent"))
    assert kube.get("HelmRepository", "charts", namespace)
    converges(MODULE, **release(state="absent"))
    assert [kube.list(kind, namespace) for kind in ("HelmRelease", "HelmRepository", "Deployment")] == [[]] * 3


def test_a_manifest_of_an_unserved_version_works_with_a_warning(kube, namespace):
    assert "v1beta2" in converges(MODULE, definition=OLD_MANIFESTS, namespace=namespace)["warnings"][0]
    assert kube.get("HelmRepository", "charts", namespace)["spec"]["interval"] == "1h"


def test_bad_input_is_refused_before_any_write(kube, namespace, release):
    misspelt = OLD_MANIFESTS.replace("disableWait", "disableWiat")
    assert "disableWiat" in fails("invalid_input", MODULE, definition=misspelt, namespace=namespace)["msg"]
    bare = OLD_MANIFESTS.replace("{kind: HelmRepository, name: charts}", "charts")
    assert "sourceRef must be" in fails("invalid_input", MODULE, definition=bare, namespace=namespace)["msg"]
    assert "Quote it" in fails("invalid_input", MODULE, **release(version=1.1))["msg"]
    assert "interval" in fails("invalid_input", MODULE, **release(interval="1d"))["msg"]
    assert f"{namespace}/crds" in fails("not_found", MODULE, **release(depends_on=["crds"]))["msg"]
    assert kube.list("HelmRepository", namespace) == []
    ok(MODULE, **release("a", depends_on=["b"], wait=False, **BY_HAND))
    assert "cycle" in fails("invalid_input", MODULE, **release("b", depends_on=["a"], wait=False))["msg"]
    assert kube.get("HelmRelease", "b", namespace) is None


def test_another_managers_field_is_a_conflict(kube, namespace, release):
    ok(MODULE, **release(wait=False))
    kube.patch("HelmRelease", "web", namespace, {"spec": {"interval": "1h"}})
    assert "force_conflicts" in fails("conflict", MODULE, **release())["msg"]
    ok(MODULE, **release(force_conflicts=True))
    assert kube.get("HelmRelease", "web", namespace)["spec"]["interval"] == "10m"


@pytest.mark.essential
def test_only_ready_at_this_generation_counts_and_stalled_fails_at_once(kube, namespace, release, later):
    ok(MODULE, **release(wait_for="applied", **BY_HAND))
    write_status(kube, kube.get("HelmRelease", "web", namespace), READY)
    progress = Progress()
    updating = later(fails, "sync_failed", MODULE, **release(version="2.0.0", **BY_HAND), report=progress)
    progress.shows("has not finished with this generation")
    live = kube.get("HelmRelease", "web", namespace)
    write_status(kube, live, ("Ready", "False", "UpgradeFailed", "first try"))
    progress.shows("first try")
    write_status(kube, live, ("Stalled", "True", "RetriesExceeded", "Failed to upgrade after 4 attempts"))
    assert "after 4 attempts" in updating.result()["msg"]


def test_with_disable_wait_only_workloads_mean_pods(kube, namespace, release, later):
    options = release(disable_wait=True, values={"replicas": 2}, **BY_HAND)
    ok(MODULE, **options, wait=False)
    live = kube.get("HelmRelease", "web", namespace)
    deploy(kube, live, unready=True)
    write_status(kube, live, READY)
    ok(MODULE, **options)
    assert names(fails("stalled", MODULE, **options, wait_for="workloads", stall_timeout=2)["blockers"]) == {
        "Deployment/web"
    }
    waiting = later(ok, MODULE, **options, wait_for="workloads")
    eventually(lambda: ready_one_pod(kube, "web", namespace) or waiting.done(), "the pods")
    assert not waiting.result()["changed"]
    assert kube.get("Deployment", "web", namespace)["status"]["readyReplicas"] == 2


def test_a_stall_is_traced_to_its_root(kube, namespace, release):
    ok(MODULE, **release("crds", wait=False, **BY_HAND))
    write_status(
        kube, kube.get("HelmRelease", "crds", namespace), ("Ready", "False", "ArtifactFailed", "no chart version found")
    )
    ok(MODULE, **release("spire", depends_on=["crds"], wait=False))
    stall = fails("stalled", MODULE, **release("nats", depends_on=["spire"], stall_timeout=2))
    assert "nats -> spire -> crds" in stall["msg"]
    assert (stall["blockers"][0]["name"], stall["blockers"][0]["why"]) == (
        "crds",
        "ArtifactFailed: no chart version found",
    )
    kube.delete("Namespace", namespace)


def test_a_terminating_release_shuts_the_gate_until_it_is_forced(kube, namespace, release, later):
    old = ok(MODULE, **release(wait=False, **BY_HAND))["uid"]
    live = kube.get("HelmRelease", "web", namespace)
    deployment = deploy(kube, live)
    kube.hold("HelmRelease", "web", namespace, FINALIZER)
    write_status(kube, live, ("Ready", "False", "UninstallFailed", "a delete hook failed"))
    absent = {"name": "web", "namespace": namespace, "state": "absent", "stall_timeout": 1}
    assert "a delete hook failed" in fails("stalled", MODULE, **absent)["msg"]
    fails("delete_in_progress", MODULE, **release())
    progress = Progress()
    creating = later(ok, MODULE, **release(if_deleting="wait"), report=progress)
    progress.shows("waiting for its delete")
    assert [each["uid"] for each in ok(MODULE, **absent, force=True)["leftovers"]] == [uid(deployment)]
    assert creating.result()["uid"] != old
    assert not is_terminating(kube.get("HelmRelease", "web", namespace))


@pytest.mark.parametrize(
    "spec", [{"suspend": True}, {"serviceAccountName": "gone"}, {"kubeConfig": {"secretRef": {"name": "gone"}}}]
)
@pytest.mark.essential
def test_a_skipped_uninstall_is_reported(kube, namespace, release, spec):
    ok(MODULE, **release(wait=False, **BY_HAND))
    deploy(kube, kube.patch("HelmRelease", "web", namespace, {"spec": spec}))
    left = fails("leftovers_present", MODULE, **release(state="absent"))["leftovers"]
    assert names(left) == {"HelmRelease/web" if "kubeConfig" in spec else "Deployment/web"}
    assert kube.get("HelmRelease", "web", namespace) is None


def test_a_later_steps_failure_does_not_lose_what_a_skipped_uninstall_left(kube, namespace, release):
    ok(MODULE, **release(wait=False, **BY_HAND))
    deploy(kube, kube.patch("HelmRelease", "web", namespace, {"spec": {"suspend": True}}))
    kube.create("ConfigMap", "held", namespace, {"finalizers": ["lab.example/hold"]})
    steps = [
        {"api_version": "helm.toolkit.fluxcd.io/v2", "kind": "HelmRelease", "namespace": namespace, "name": "web"},
        {"kind": "ConfigMap", "namespace": namespace, "name": "held"},
    ]
    stall = fails("stalled", "k8s_teardown", resources=steps, stall_timeout=8, force=True)
    assert (names(stall["deleted"]), names(stall["leftovers"])) == ({"HelmRelease/web"}, {"Deployment/web"})
    assert kube.get("Deployment", "web", namespace)
