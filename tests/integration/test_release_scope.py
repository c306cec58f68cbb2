"""What a release's delete or change reaches beyond its own objects: owned claims, Namespaces, sources, later steps."""

import pytest
import yaml

from lab.api import HOLD
from lab.flux_status import MANUAL, write_status
from lab.processes import eventually

from ..driver import fails, ok
from .situations import CLAIM, claim_manifest, living_uid
from .subjects import manifest, names, stateful_set, uid
from .test_deployers import FLUX, PROTECTED, TEARDOWN, config, kapp, kustomization

KEEP = {"helm.sh/resource-policy": "keep"}
READY, GAVE_UP = ("Ready", "True", "Succeeded", "done"), ("Stalled", "True", "RetriesExceeded", "it has failed")


def claim(**metadata):
    found = claim_manifest("data")
    return {**found, "metadata": {**found["metadata"], **metadata}}


def make_owned_claim(kube, namespace, **metadata):
    """As an operator does, through an object between its resource and the volume."""

    def owned_by(name):
        owner = {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "name": name,
            "uid": uid(kube.get("ConfigMap", name, namespace)),
        }
        return {"ownerReferences": [owner]}

    kube.create("ConfigMap", "between", namespace, owned_by("db"))
    kube.create(CLAIM, "db-1", namespace, {**owned_by("between"), **metadata}, spec=claim()["spec"])


def from_registry(namespace, name="web", chart="web", tag="1", labels=None, **values):
    source = manifest("OCIRepository", "charts", None, {"labels": labels or {}})
    source.update(apiVersion="source.toolkit.fluxcd.io/v1")
    source["spec"] = {"interval": "1h", "url": f"oci://registry.example/{chart}", "ref": {"tag": tag}}
    spec = {"chartRef": {"kind": "OCIRepository", "name": "charts"}, "values": values}
    release = {**manifest("HelmRelease", name, None, {"labels": labels or {}}, spec=spec)}
    release.update(apiVersion="helm.toolkit.fluxcd.io/v2")
    return {"namespace": namespace, "definition": yaml.safe_dump_all([source, release])}


@pytest.mark.parametrize("maker", ["StatefulSet", "operator"])
def test_a_held_claim_without_the_releases_labels_shuts_the_gate_until_it_is_freed(kube, namespace, release, maker):
    database = stateful_set("db")
    database["spec"]["persistentVolumeClaimRetentionPolicy"] = {"whenDeleted": "Delete"}
    options, held = (release(database), "data-db-0") if maker == "StatefulSet" else (release(config("db")), "db-1")
    ok(FLUX, **options)
    if maker == "operator":
        make_owned_claim(kube, namespace)
    eventually(lambda: (kube.get(CLAIM, held, namespace) or {}).get("metadata", {}).get("ownerReferences"), "its owner")
    kube.hold(CLAIM, held, namespace)
    absent = {**options, "state": "absent", "stall_timeout": 6}
    for _ in range(2):
        assert names(fails("leftovers_present", FLUX, **absent)["leftovers"]) == {f"{CLAIM}/{held}"}
    assert HOLD in fails("delete_in_progress", FLUX, **options)["msg"]
    assert ok(FLUX, **absent, force=True, remove_finalizers=[HOLD])["leftovers"] == []
    assert kube.get(CLAIM, held, namespace) is None
    assert ok(FLUX, **options)["inherited"] == []


@pytest.mark.parametrize("deployer", ["Flux", "kapp", "none"])
def test_a_protected_claim_that_would_go_with_its_owner_stops_the_delete(kube, namespace, release, deployer):
    if deployer == "Flux":
        ok(FLUX, **release(config("db")))
        module, options = FLUX, release(state="absent")
    elif deployer == "kapp":
        module, options = TEARDOWN, kapp(kube, namespace, config("db"))
    else:
        kube.create("ConfigMap", "db", namespace)
        module, options = TEARDOWN, {"kind": "ConfigMap", "name": "db", "namespace": namespace}
    make_owned_claim(kube, namespace, annotations=PROTECTED)
    assert "db-1" in fails("protected", module, **options)["msg"]
    assert living_uid(kube.get(CLAIM, "db-1", namespace))


def test_helms_keep_policy_counts_only_as_an_annotation(release):
    options = release(claim(labels=KEEP, annotations=PROTECTED))
    ok(FLUX, **options)
    fails("protected", FLUX, **options, state="absent")


def test_what_was_once_retained_and_is_now_held_stays_a_leftover(kube, namespace):
    ok(TEARDOWN, **kustomization(kube, namespace, config(), prune=False))
    options = kustomization(kube, namespace, config())
    kube.hold("ConfigMap", "config", namespace)
    for _ in range(2):
        fails("leftovers_present", TEARDOWN, **options, stall_timeout=2)


@pytest.mark.parametrize("whose", ["Helm's", "retained", "kept"])
def test_a_releases_namespace_does_not_take_a_volume_that_is_to_stay(kube, elsewhere, release, whose):
    own = [claim(namespace=elsewhere, annotations=KEEP)] if whose == "kept" else []
    options, volume = release(manifest("Namespace", elsewhere), *own), "data"
    ok(FLUX, **options)
    if whose == "Helm's":
        kube.create(
            CLAIM, volume, elsewhere, {"annotations": {"meta.helm.sh/release-name": "pg"}}, spec=claim()["spec"]
        )
    elif whose == "retained":
        guest, volume = {**release(stateful_set("db"), name="guest"), "namespace": elsewhere}, "data-db-0"
        ok(FLUX, **guest)
        eventually(lambda: kube.get(CLAIM, volume, elsewhere), "the claim")
        ok(FLUX, **guest, state="absent")
    assert volume in fails("protected", FLUX, **options, state="absent")["msg"]
    assert living_uid(kube.get(CLAIM, volume, elsewhere))


def test_no_step_begins_over_leftovers_and_check_mode_foresees_them(kube, namespace):
    kube.create("ServiceAccount", "deployer", namespace)
    kube.create("ConfigMap", "operator", namespace)
    steps = [
        {"kind": "ServiceAccount", "namespace": namespace, "name": "deployer"},
        kustomization(kube, namespace, config(), serviceAccountName="deployer"),
        {"kind": "ConfigMap", "namespace": namespace, "name": "operator"},
    ]
    for check in (True, False):
        left = fails("leftovers_present", TEARDOWN, resources=steps, check=check)["leftovers"]
        assert names(left) == {"ConfigMap/config"}
    assert kube.get("ConfigMap", "operator", namespace)


def test_a_neighbours_source_is_not_pointed_at_another_chart(kube, namespace):
    ok(FLUX, **from_registry(namespace, "db", "postgres"))
    assert "db" in fails("not_owned", FLUX, **from_registry(namespace, "cache", "redis"))["msg"]
    assert kube.get("OCIRepository", "charts", namespace)["spec"]["url"].endswith("postgres")


def test_a_source_stays_for_a_helm_chart_that_reads_it(kube, namespace, release):
    options = release(repository={"name": "charts", "url": "https://charts.example.com"})
    ok(FLUX, **options)
    spec = {"chart": "other", "interval": "1h", "sourceRef": {"kind": "HelmRepository", "name": "charts"}}
    for chart in ("other", f"{namespace}-web"):
        kube.create("HelmChart", chart, namespace, spec=spec)
    ok(FLUX, **options, state="absent")
    assert kube.get("HelmRepository", "charts", namespace)
    kube.delete("HelmChart", "other", namespace)
    ok(FLUX, **options, state="absent")
    assert kube.get("HelmRepository", "charts", namespace) is None


def test_a_release_stays_on_its_cluster_when_kubeconfig_is_left_out(kube, namespace, release):
    remote = manifest("HelmRelease", "web", spec={"kubeConfig": {"secretRef": {"name": "remote"}}})
    ok(FLUX, **release(), definition={**remote, "apiVersion": "helm.toolkit.fluxcd.io/v2"}, wait=False)
    assert not ok(FLUX, **release(), wait=False)["changed"]
    assert kube.get("HelmRelease", "web", namespace)["spec"]["kubeConfig"]


def test_no_release_is_created_for_a_namespace_that_is_being_deleted(kube, elsewhere, release):
    kube.create("ConfigMap", "held", elsewhere, {"finalizers": [HOLD]})
    kube.delete("Namespace", elsewhere)
    fails("delete_in_progress", FLUX, **release(target_namespace=elsewhere), wait=False)
    kube.release("ConfigMap", "held", elsewhere)


@pytest.mark.parametrize("before", [READY, GAVE_UP], ids=["ready", "given up"])
def test_a_change_of_the_source_gets_no_verdict_from_before_it(kube, namespace, before):
    def at(tag):
        return {**from_registry(namespace, tag=tag, labels={MANUAL: "true"}), "stall_timeout": 2}

    def report(kind, name, *conditions, **status):
        write_status(kube, kube.get(kind, name, namespace), *conditions)
        kube.patch(kind, f"{name}/status", namespace, {"status": status})

    artifact = {"digest": "sha256:ab", "lastUpdateTime": "2026-01-01T00:00:00Z", "path": "chart", "url": "http://chart"}
    ok(FLUX, **at("1"), wait=False)
    report("HelmRelease", "web", before, lastAttemptedRevisionDigest="sha256:01")
    assert "source-controller" in fails("stalled", FLUX, **at("2"))["msg"]
    report("OCIRepository", "charts", READY, artifact={**artifact, "revision": "2@sha256:02"})
    assert "has not yet tried 2@sha256:02" in fails("stalled", FLUX, **at("2"))["msg"]
    report("HelmRelease", "web", READY, lastAttemptedRevisionDigest="sha256:02")
    assert ok(FLUX, **at("2"))["release"]["ready"]


def test_a_release_that_flux_has_given_up_ends_check_mode_and_its_dependants_wait(kube, namespace, release):
    options = release(labels={MANUAL: "true"})
    ok(FLUX, **options, wait=False)
    write_status(kube, kube.get("HelmRelease", "web", namespace), GAVE_UP)
    fails("sync_failed", FLUX, **options, check=True)
    assert "cannot become Ready" in fails("stalled", FLUX, **release(name="other", depends_on=["web"]))["msg"]
