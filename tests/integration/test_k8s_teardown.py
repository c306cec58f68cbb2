"""k8s_teardown on the real API server. No kapp-controller runs: the tests write what it would."""

import itertools
import json
import threading
from pathlib import Path

import pytest

from lab import crds
from lab.api import HOLD
from lab.processes import eventually

from ..driver import converges, fails, ok
from ..support.http_relay import LOSE_REPLY, Answer
from .subjects import Progress, is_terminating, names, uid, workload

KAPP = "finalizers.kapp-ctrl.k14s.io/delete"
RIVAL = "lab.example/rival"


@pytest.fixture
def config(kube, namespace):
    """The options that name one held ConfigMap."""
    kube.create("ConfigMap", "held", namespace, {"finalizers": [HOLD], "labels": {"tier": "web"}})
    return {"kind": "ConfigMap", "namespace": namespace, "name": "held", "wait_timeout": 200}


def kapp(namespace, name="app"):
    return {"api_version": "kappctrl.k14s.io/v1alpha1", "kind": "App", "namespace": namespace, "name": name}


@pytest.mark.essential
def test_steps_go_in_order_and_each_is_proved(kube, namespace, config, later):
    kube.create("Deployment", "web", namespace, spec=workload("web")["spec"])
    kube.create("ConfigMap", "spared", namespace)
    steps = [
        {"kind": "ConfigMap", "namespace": namespace, "label_selector": "tier=web"},
        {"api_version": "apps/v1", "kind": "Deployment", "namespace": namespace, "name": "web"},
    ]
    assert names(ok("k8s_teardown", resources=steps, check=True)["deleted"]) == {"ConfigMap/held", "Deployment/web"}
    progress = Progress()
    deleting = later(ok, "k8s_teardown", resources=steps, report=progress)
    progress.shows("deleting")
    kube.patch("ConfigMap", "held", namespace, {"metadata": {"labels": None}})
    with pytest.raises(TimeoutError):
        deleting.exception(timeout=2)
    assert not is_terminating(kube.get("Deployment", "web", namespace))
    kube.release("ConfigMap", "held", namespace)
    assert deleting.result()["changed"]
    assert kube.list("Pod", namespace) == []
    assert kube.get("ConfigMap", "spared", namespace)
    assert not ok("k8s_teardown", resources=steps)["changed"]


def test_a_lost_reply_to_a_finalizers_removal_still_counts_as_force(lab, kube, namespace, config, relay):
    api, faults = relay(lab.kubernetes_url), [LOSE_REPLY]
    api.before = lambda request: faults.pop() if faults and request.method == "PATCH" else None
    through = {"host": api.url, "api_key": lab.secrets["kubernetes_token"], "kubeconfig": ""}
    result = ok("k8s_teardown", **config, **through, force=True, stall_timeout=1, remove_finalizers=[HOLD])
    assert (faults, result["forced"], kube.get("ConfigMap", "held", namespace)) == ([], True, None)


def test_a_successor_is_never_hit(lab, kube, namespace, relay):
    kube.create("ConfigMap", "c", namespace)
    api = relay(lab.kubernetes_url)

    def replace(request):
        if request.method == "DELETE":
            kube.delete("ConfigMap", "c", namespace)
            kube.create("ConfigMap", "c", namespace)

    api.before = replace
    target = {"kind": "ConfigMap", "namespace": namespace, "name": "c"}
    old = ok("k8s_teardown", **target, host=api.url, api_key=lab.secrets["kubernetes_token"], kubeconfig="")["uid"]
    assert not ok("k8s_teardown", **target, uid=old)["changed"]
    assert uid(kube.get("ConfigMap", "c", namespace)) not in (None, old)


@pytest.mark.parametrize(
    ("params", "words"),
    [
        (
            {"api_version": "source.toolkit.fluxcd.io/v1beta2", "kind": "HelmRepository"},
            "serves it as source.toolkit.fluxcd.io/v1",
        ),
        ({"kind": "ConfigMpa"}, "does not serve"),
        ({"namespace": None}, "namespace is needed"),
        ({"name": None, "label_selector": " "}, "not empty"),
        ({"name": None, "label_selector": "a in b("}, "unable to parse"),
    ],
)
def test_bad_input_is_never_read_as_absent(kube, namespace, config, params, words):
    first = {key: config[key] for key in ("kind", "namespace", "name")}
    assert words in fails("invalid_input", "k8s_teardown", resources=[first, {**first, **params}])["msg"]
    assert not is_terminating(kube.get("ConfigMap", "held", namespace))


def test_a_list_that_ends_with_its_crd_is_idempotent(kube, namespace):
    group = f"{namespace}.lab.example"
    crds.establish(kube, crds.schemaless(group, "Gadget"))
    gadget = {"apiVersion": f"{group}/v1alpha1", "kind": "Gadget", "metadata": {"name": "g"}}
    kube.call("POST", f"/apis/{group}/v1alpha1/namespaces/{namespace}/gadgets", gadget)
    steps = [
        {"api_version": f"{group}/v1alpha1", "kind": "Gadget", "namespace": namespace, "name": "g"},
        {"api_version": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "name": f"gadgets.{group}"},
    ]
    fails("invalid_input", "k8s_teardown", resources=[{**steps[0], "kind": "gadgets"}, steps[1]])
    converges("k8s_teardown", resources=steps)
    assert kube.get("CustomResourceDefinition", f"gadgets.{group}") is None


@pytest.mark.essential
def test_the_watch_survives_410_and_a_cut(lab, kube, namespace, config, relay, later):
    api, faults = relay(lab.kubernetes_url), [json.dumps({"type": "ERROR", "object": {"code": 410}}).encode() + b"\n"]
    api.before = lambda request: Answer(200, faults.pop()) if faults and "watch=true" in request.path else None
    deleting = later(ok, "k8s_teardown", **config, host=api.url, api_key=lab.secrets["kubernetes_token"])
    eventually(lambda: api.streams, "a watch after the 410")
    api.cut_streams()
    eventually(lambda: len(api.streams) > 1, "a watch after the cut")
    assert not deleting.done()
    kube.release("ConfigMap", "held", namespace)
    assert names(deleting.result()["deleted"]) == {"ConfigMap/held"}


@pytest.mark.disruptive
def test_the_wait_survives_a_restart_of_the_api_server(lab, kube, namespace, config, later):
    deleting = later(ok, "k8s_teardown", **config)
    eventually(lambda: is_terminating(kube.get("ConfigMap", "held", namespace)), "the delete")
    with lab.stopped("kube-apiserver"), pytest.raises(TimeoutError):
        deleting.exception(timeout=3)
    assert not deleting.done()
    kube.release("ConfigMap", "held", namespace)
    assert deleting.result()["changed"]


@pytest.mark.essential
def test_a_namespace_is_never_finalized_over_its_contents(kube, namespace, config):
    target = {"kind": "Namespace", "name": namespace, "stall_timeout": 1, "force": True}
    stall = fails("stalled", "k8s_teardown", **target)
    assert (stall["blockers"][0]["name"], stall["blockers"][0]["finalizers"]) == ("held", [HOLD])
    assert kube.get("Namespace", namespace)["spec"]["finalizers"] == ["kubernetes"]
    assert ok("k8s_teardown", **target, remove_finalizers=[HOLD])["forced"]
    assert [kube.get("Namespace", namespace), kube.get("ConfigMap", "held", namespace)] == [None, None]


@pytest.mark.disruptive
def test_a_dead_api_service_is_named(kube, namespace):
    service = f"v1.{namespace}.lab.example"
    spec = {"group": service[3:], "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1}
    kube.create("APIService", service, spec={**spec, "service": {"name": "gone", "namespace": "default"}})
    try:
        eventually(lambda: "ServiceNotFound" in str(kube.get("APIService", service)), "the APIService to be judged")
        stall = fails("stalled", "k8s_teardown", kind="Namespace", name=namespace, stall_timeout=1)
    finally:
        kube.delete("APIService", service)
    assert f"APIService/{service}" in names(stall["blockers"])


def test_kapp_explains_itself_and_is_asked_for_noop_delete_first(kube, namespace, later):
    status = {"usefulErrorMessage": "serviceaccounts deployer not found"}
    kube.create("App", "app", namespace, {"finalizers": [KAPP]}, spec={}, status=status)
    assert (
        "serviceaccounts deployer not found"
        in fails("stalled", "k8s_teardown", **kapp(namespace), stall_timeout=1)["msg"]
    )
    forcing = later(ok, "k8s_teardown", **kapp(namespace), stall_timeout=1, force=True)
    assert any(
        found["spec"].get("noopDelete") and found["metadata"]["finalizers"] == [KAPP]
        for _, found in kube.watch("App", namespace, timeoutSeconds=60)
    )
    kube.release("App", "app", namespace, KAPP)
    assert forcing.result()["forced"]
    assert "workloads may remain" in forcing.result()["leftovers"][0]["why"]


def test_force_on_a_package_install_reaches_its_app(kube, namespace, later):
    own = {"finalizers": ["finalizers.packageinstall.packaging.carvel.dev/delete"]}
    install = kube.create("PackageInstall", "app", namespace, own, spec={})
    owner = {"apiVersion": install["apiVersion"], "kind": "PackageInstall", "name": "app", "uid": uid(install)}
    kube.create("App", "app", namespace, {"finalizers": [KAPP], "ownerReferences": [owner]}, spec={})
    kube.delete("App", "app", namespace)
    where = {**kapp(namespace), "api_version": install["apiVersion"], "kind": "PackageInstall"}
    forcing, kinds = later(ok, "k8s_teardown", **where, force=True, stall_timeout=1), ("App", "PackageInstall")
    eventually(lambda: all(kube.get(kind, "app", namespace)["spec"].get("noopDelete") for kind in kinds), "noopDelete")
    assert names(forcing.result()["leftovers"]) == {"App/app"}
    assert [kube.get(kind, "app", namespace) for kind in kinds] == [None, None]


@pytest.mark.parametrize(
    ("kind", "finalizer"),
    [
        ("PackageRepository", "finalizers.packagerepository.packaging.carvel.dev/delete"),
        ("HelmRepository", "finalizers.fluxcd.io"),
    ],
)
def test_force_knows_the_finalizers_of_repositories(kube, namespace, kind, finalizer):
    made = kube.create(kind, "charts", namespace, {"finalizers": [finalizer]}, spec={"url": "https://charts.example"})
    where = {"api_version": made["apiVersion"], "kind": kind, "namespace": namespace, "name": "charts"}
    fails("stalled", "k8s_teardown", **where, stall_timeout=0)
    assert ok("k8s_teardown", **where, force=True, stall_timeout=0)["forced"]
    assert kube.get(kind, "charts", namespace) is None


@pytest.mark.essential
def test_the_kapp_case_holds_a_hundred_times_against_a_rival(kube, namespace):
    """The rival writes every 5 ms, and each second write moves its own finalizer past ours."""
    ended, current = threading.Event(), ["none"]

    def rival():
        for count in itertools.takewhile(lambda _: not ended.wait(0.005), itertools.count()):
            move = (
                [{"op": "move", "from": "/metadata/finalizers/0", "path": "/metadata/finalizers/-"}]
                if count % 20 == 0
                else []
            )
            kube.patch(
                "App",
                current[0],
                namespace,
                [{"op": "add", "path": "/status", "value": {"n": count}}, *move],
                allow=[404, 422],
            )

    threading.Thread(target=rival, daemon=True).start()
    try:
        for number in range(100):
            current[0] = name = f"app-{number}"
            kube.create("App", name, namespace, {"finalizers": [RIVAL, KAPP]}, spec={"noopDelete": True})
            stall = fails("stalled", "k8s_teardown", **kapp(namespace, name), force=True, stall_timeout=0)
            assert stall["forced"]
            assert kube.get("App", name, namespace)["metadata"]["finalizers"] == [RIVAL]
    finally:
        ended.set()
    assert kube.get("App", "app-99", namespace)["status"]["n"] > 100


def test_host_overrides_the_server_of_a_kubeconfig(lab, kube, namespace):
    kube.create("ConfigMap", "c", namespace)
    elsewhere = f"https://127.0.0.1:{lab.ports['closed']}"
    failure = fails("unreachable", "k8s_teardown", kind="ConfigMap", namespace=namespace, name="c", host=elsewhere)
    assert elsewhere in failure["msg"]
    assert kube.get("ConfigMap", "c", namespace)


def test_credentials_as_kubernetes_core_takes_them(lab, namespace, monkeypatch, tmp_path):
    target = {"kind": "ConfigMap", "namespace": namespace, "name": "none"}
    token, kubeconfig = lab.secrets["kubernetes_token"], json.loads((lab.folder / "kubeconfig").read_text())
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "missing"))
    fails("invalid_input", "k8s_teardown", **target)
    ok("k8s_teardown", **target, kubeconfig=kubeconfig, context="lab")
    credential = {"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": token}}
    kubeconfig["users"][0]["user"] = {
        "exec": {"apiVersion": credential["apiVersion"], "command": "echo", "args": [json.dumps(credential)]}
    }
    Path(tmp_path, "exec").write_text(json.dumps(kubeconfig))
    ok("k8s_teardown", **target, kubeconfig=str(tmp_path / "exec"))
    for variable, value in {"HOST": lab.kubernetes_url, "API_KEY": token, "VERIFY_SSL": "True"}.items():
        monkeypatch.setenv(f"K8S_AUTH_{variable}", value)
    assert "ca_cert" in fails("unreachable", "k8s_teardown", **target)["msg"]
    monkeypatch.setenv("K8S_AUTH_SSL_CA_CERT", lab.ca)
    ok("k8s_teardown", **target)
    fails("unauthorized", "k8s_teardown", **target, api_key="wrong-wrong")
