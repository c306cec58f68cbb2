"""Promises 1, 2 and 8 for what Flux and kapp deploy. The lab stands in for their controllers."""

import json

import pytest
import yaml
from kubernetes import client, dynamic

from lab import kapp_status
from lab.api import HOLD
from lab.flux_status import OBJECTS
from lab.processes import eventually

from ..driver import converges, fails, ok
from ..support.http_relay import Answer
from .situations import CLAIM, claim_manifest, living_uid, planned, warnings_of
from .subjects import Progress, is_terminating, manifest, names, stateful_set, uid

FLUX, TEARDOWN = "flux_helmrelease", "k8s_teardown"
PROTECTED = {"gitops.lifecycle/protected": "true"}
SOURCES = {
    "OCIRepository": {"url": "oci://registry.example/charts/web"},
    "GitRepository": {"url": "https://git.example.com/charts"},
    "Bucket": {"bucketName": "charts", "endpoint": "storage.example.com"},
}


def config(name="config", namespace=None, annotations=None):
    return manifest("ConfigMap", name, annotations, {"namespace": namespace} if namespace else None)


def selection(found):
    place = {field: found["metadata"].get(field) for field in ("namespace", "name")}
    return {"api_version": found["apiVersion"], "kind": found["kind"], **place}


def kustomization(kube, namespace, *objects, **spec):
    spec = {"interval": "1m", "prune": True, "sourceRef": {"kind": "GitRepository", "name": "fleet"}, **spec}
    made = kube.create("Kustomization", "web", namespace, {"annotations": {OBJECTS: json.dumps(objects)}}, spec=spec)
    eventually(lambda: "inventory" in kube.get("Kustomization", "web", namespace).get("status", {}), "its inventory")
    return selection(made)


def kapp(kube, namespace, *objects, metadata=None, **spec):
    metadata = {"labels": {kapp_status.RECONCILED: "true"}, **(metadata or {})}
    made = kube.create("App", "web", namespace, metadata, spec={"objects": objects, **spec})
    eventually(lambda: kube.get("App", "web", namespace)["metadata"].get("finalizers"), "the App to deploy")
    return selection(made)


@pytest.mark.essential
def test_the_tower_incident_on_flux(kube, namespace, release, later):
    options = release(claim_manifest("data"))
    ok(FLUX, **options)
    kube.hold(CLAIM, "data", namespace)
    old = uid(kube.get(CLAIM, "data", namespace))
    absent = {**options, "state": "absent", "stall_timeout": 3}
    for check in (False, False, True):
        assert names(fails("leftovers_present", FLUX, **absent, check=check)["leftovers"]) == {f"{CLAIM}/data"}
        assert HOLD in fails("delete_in_progress", FLUX, **options, check=check)["msg"]
        assert kube.get("HelmRelease", "web", namespace) is None

    progress = Progress()
    creating = later(ok, FLUX, **options, if_deleting="wait", report=progress)
    progress.shows("waiting for an earlier delete")
    assert kube.get("HelmRelease", "web", namespace) is None
    kube.release(CLAIM, "data", namespace)
    assert creating.result()["inherited"] == []
    assert living_uid(kube.get(CLAIM, "data", namespace)) not in (None, old)


def test_a_finalizer_on_what_a_release_has_left_goes_by_name(kube, namespace, release):
    ok(FLUX, **release(config()))
    kube.hold("ConfigMap", "config", namespace)
    # The stand-in's uninstall must end first, also on a busy machine.
    absent = release(state="absent", stall_timeout=15)
    advised = fails("leftovers_present", FLUX, **absent)["suggested_options"][0]
    assert ok(FLUX, **absent, **advised)["leftovers"] == []
    assert kube.get("ConfigMap", "config", namespace) is None


def test_what_outlives_a_release_is_retained_and_then_inherited(kube, namespace, release):
    options = release(config("kept", annotations={"helm.sh/resource-policy": "keep"}), config(), stateful_set("db"))
    ok(FLUX, **options)
    eventually(lambda: kube.get(CLAIM, "data-db-0", namespace), "the claim")
    staying = {"ConfigMap/kept", f"{CLAIM}/data-db-0"}
    for check in (True, False):
        result = ok(FLUX, **options, state="absent", check=check)
        assert names(result["retained"]) == staying
        assert names(result["deleted"]) == {"HelmRelease/web", "Deployment/web", "StatefulSet/db", "ConfigMap/config"}
    assert [kube.get("StatefulSet", "db", namespace), kube.list("Pod", namespace)] == [None, []]
    assert not ok(FLUX, **options, state="absent")["changed"]
    again = ok(FLUX, **options)
    assert names(again["inherited"]) == staying
    assert "data-db-0" in warnings_of(again)


def test_an_uninstall_is_never_a_side_effect(kube, namespace, release):
    ok(FLUX, **release(claim_manifest("data"), release_name="first", target_namespace=namespace))
    assert not ok(FLUX, **release(claim_manifest("data")))["changed"]
    assert kube.get("HelmRelease", "web", namespace)["spec"]["releaseName"] == "first"
    for change in ({"release_name": "second"}, {"chart": "other"}):
        fails("protected", FLUX, **release(claim_manifest("data"), **change))
        told = ok(FLUX, **release(claim_manifest("data"), **change), check=True, delete_volumes=True)
        assert planned(told, "delete") == {"Deployment/web", f"{CLAIM}/data"}
        assert "Flux uninstalls" in warnings_of(told)
    kube.patch(CLAIM, "data", namespace, {"metadata": {"annotations": PROTECTED}})
    for harmful in ({"release_name": "second"}, {"state": "absent", "force": True}):
        fails("protected", FLUX, **release(**harmful), delete_volumes=True)
    fails("protected", TEARDOWN, kind="Namespace", name=namespace)
    fails("not_owned", FLUX, **release(name="rival", release_name="first"))
    assert kube.get("HelmRelease", "web", namespace)["spec"]["releaseName"] == "first"
    assert living_uid(kube.get(CLAIM, "data", namespace))


def test_a_release_does_not_take_a_namespace_from_others(kube, namespace, elsewhere, release):
    options = release(manifest("Namespace", elsewhere))
    ok(FLUX, **options)
    ok(FLUX, **{**release(name="guest"), "namespace": elsewhere})
    assert "delete_shared_namespace" in fails("protected", FLUX, **options, state="absent")["msg"]
    assert living_uid(kube.get("Namespace", elsewhere))


@pytest.mark.parametrize("kind", SOURCES)
def test_a_definition_applies_the_source_that_its_release_names(kube, namespace, kind):
    ref = {"kind": kind, "name": "charts"}
    chart = {"chartRef": ref} if kind == "OCIRepository" else {"chart": {"spec": {"chart": "web", "sourceRef": ref}}}
    documents = [
        {
            **manifest(kind, "charts", spec={"interval": "1h", **SOURCES[kind]}),
            "apiVersion": "source.toolkit.fluxcd.io/v1",
        },
        {**manifest("HelmRelease", "web", spec=chart), "apiVersion": "helm.toolkit.fluxcd.io/v2"},
        config("extra"),
    ]
    options = {"definition": yaml.safe_dump_all(documents), "namespace": namespace}
    assert "ConfigMap extra" in warnings_of(converges(FLUX, **options))
    assert kube.get(kind, "charts", namespace)["spec"].items() >= SOURCES[kind].items()
    converges(FLUX, **options, state="absent")
    assert kube.get(kind, "charts", namespace) is None


@pytest.mark.parametrize(
    ("spec", "listed"),
    [
        ({}, "deleted"),
        ({"prune": False}, "retained"),
        ({"deletionPolicy": "Orphan"}, "retained"),
        ({"suspend": True}, "leftovers"),
        ({"serviceAccountName": "gone"}, "leftovers"),
    ],
)
def test_a_kustomization_is_proved_by_its_inventory(kube, namespace, elsewhere, spec, listed):
    target = kustomization(kube, namespace, config(namespace=elsewhere), **spec)
    for check in (True, False, False):
        if listed == "leftovers":
            result = fails("leftovers_present", TEARDOWN, **target, check=check)
        else:
            result = ok(TEARDOWN, **target, check=check)
        if result["changed"] or listed != "deleted":
            assert "ConfigMap/config" in names(result[listed])
    assert kube.get("Kustomization", "web", namespace) is None
    assert bool(kube.get("ConfigMap", "config", elsewhere)) == (listed != "deleted")


@pytest.mark.essential
def test_an_app_whose_state_has_gone_first_leaves_its_objects(kube, namespace):
    target = kapp(kube, namespace, config())
    steps = [{"kind": "ConfigMap", "namespace": namespace, "name": "web.app"}, target]
    assert names(fails("leftovers_present", TEARDOWN, resources=steps)["leftovers"]) == {"ConfigMap/config"}
    assert living_uid(kube.get("ConfigMap", "config", namespace))


@pytest.mark.parametrize("holder", ["App", "Kustomization"])
def test_a_namespace_answers_for_what_its_deployers_leave_elsewhere(kube, namespace, elsewhere, holder):
    if holder == "App":
        kapp(kube, namespace, config(namespace=elsewhere), noopDelete=True)
    else:
        kustomization(kube, namespace, config(namespace=elsewhere), suspend=True)
    for check in (True, False):
        left = fails("leftovers_present", TEARDOWN, kind="Namespace", name=namespace, check=check)["leftovers"]
        assert names(left) == {"ConfigMap/config"}
    assert kube.get("Namespace", namespace) is None
    assert living_uid(kube.get("ConfigMap", "config", elsewhere))


def test_force_on_a_namespace_with_a_stuck_app_succeeds(kube, namespace):
    kube.create("App", "stuck", namespace, {"finalizers": [kapp_status.FINALIZER]}, spec={})
    assert ok(TEARDOWN, kind="Namespace", name=namespace, force=True, stall_timeout=1)["forced"]
    assert kube.get("Namespace", namespace) is None


def test_a_workload_that_holds_an_app_is_named_and_force_cancels_the_delete(kube, namespace):
    target = kapp(kube, namespace, config())
    kube.hold("ConfigMap", "config", namespace)
    blocker = fails("stalled", TEARDOWN, **target, stall_timeout=2)["blockers"][0]
    assert (blocker["name"], blocker["finalizers"]) == ("config", [HOLD])
    version = kube.get("App", "web", namespace)["metadata"]["resourceVersion"]
    assert names(ok(TEARDOWN, **target, stall_timeout=1, force=True)["leftovers"]) == {
        "ConfigMap/config",
        "ConfigMap/web.app",
    }
    events = kube.watch("App", namespace, resourceVersion=version, timeoutSeconds=60)
    assert next(found for event, found in events if event == "DELETED")["spec"]["canceled"]
    assert is_terminating(kube.get("ConfigMap", "config", namespace))


@pytest.mark.parametrize("deployer", [kapp, kustomization])
def test_orphan_keeps_what_was_deployed(kube, namespace, deployer):
    target = deployer(kube, namespace, config())
    staying = ["config", "web.app"] if deployer is kapp else ["config"]
    retained = converges(TEARDOWN, **target, propagation_policy="orphan")["retained"]
    assert names(retained) == {f"ConfigMap/{each}" for each in staying}
    assert kube.get(target["kind"], "web", namespace) is None
    assert all(living_uid(kube.get("ConfigMap", each, namespace)) for each in staying)


def test_an_app_that_a_package_install_would_bring_back_is_not_ours(kube, namespace):
    install = kube.create("PackageInstall", "web", namespace, spec={})
    owner = {"apiVersion": install["apiVersion"], "kind": "PackageInstall", "name": "web", "uid": uid(install)}
    target = kapp(kube, namespace, config(), metadata={"ownerReferences": [owner]})
    fails("not_owned", TEARDOWN, **target, force=True)
    assert living_uid(kube.get("App", "web", namespace))
    deleted = names(ok(TEARDOWN, **selection(install))["deleted"])
    assert deleted == {"PackageInstall/web", "App/web", "ConfigMap/config", "ConfigMap/web.app"}
    assert kube.get("ConfigMap", "config", namespace) is None


@pytest.mark.essential
def test_the_official_discovery_takes_an_outage_for_absence_and_ours_does_not(lab, kube, namespace, relay, tmp_path):
    """This is why the discovery is our own. If the first half fails, the client may have been mended."""
    kube.create("Widget", "w", namespace)
    api, token = relay(lab.kubernetes_url), lab.secrets["kubernetes_token"]
    api.before = lambda request: Answer(503) if request.path.rstrip("?") == "/apis/lab.example/v1alpha1" else None
    connection = client.ApiClient(client.Configuration(host=api.url), "Authorization", f"Bearer {token}")
    official = dynamic.DynamicClient(connection, cache_file=str(tmp_path / "cache"))
    with pytest.raises(dynamic.exceptions.ResourceNotFoundError):
        official.resources.get(api_version="lab.example/v1alpha1", kind="Widget")
    widget = {"api_version": "lab.example/v1alpha1", "kind": "Widget", "namespace": namespace, "name": "w"}
    fails("unreachable", TEARDOWN, **widget, host=api.url, api_key=token)
