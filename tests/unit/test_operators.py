"""What becomes of the Secrets and the claims that an operator has made."""

import dataclasses

import pytest
from ansible_collections.gitops.lifecycle.plugins.module_utils._base.resources import Resource, listed
from ansible_collections.gitops.lifecycle.plugins.module_utils._decide import (
    cascades,
    fates,
    losses,
    permitted,
    proof,
    pruning,
)
from ansible_collections.gitops.lifecycle.plugins.module_utils._model import claims
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.goal import Sparing
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.objects import Inventory, Managed, Owned
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.outcome import Outcome
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.plan import Hazard
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.tracking import KEPT, SYNC_OPTIONS

from .snapshots import application, inventory, live, names

CLAIM, FILES, SECRET, SET = "data-shop-db-0", "shop-files", "shop", "shop-db"
WIDGET = Resource("lab.example", "Widget", "tenants", "widget")
ANYWHERE = {"destinations": [{"namespace": "*"}]}


def operated(*owned, others=(), owner=WIDGET):
    """Give an Application whose operator owns the Secret and these objects."""
    found = {each.resource.name: each for each in inventory("healthy").objects}
    below = [dataclasses.replace(found[name], parents=(owner.key,)) for name in (SECRET, *owned)]
    return Inventory([Owned(owner), *below, *(found[name] for name in others)])


BESIDE_A_SET, WITH_A_SET = operated(others=[SET, CLAIM]), operated(SET, others=[CLAIM])
WITH_A_VOLUME = operated(FILES, others=[SET, CLAIM])
ORPHANING = fates.Rules(may_orphan=True)
BORROWING = dataclasses.replace(operated(), borrowed=[Resource("", "PersistentVolumeClaim", "tenants", "existing")])


def but(found, name, **fields):
    objects = [dataclasses.replace(each, **fields) if each.resource.name == name else each for each in found.objects]
    return dataclasses.replace(found, objects=objects)


MARKED = {name: but(found, name, kept_by="a mark") for name, found in [(FILES, operated(FILES)), (CLAIM, WITH_A_SET)]}


@pytest.mark.parametrize(
    ("found", "rules", "staying", "hazards"),
    [
        (operated(), ORPHANING, set(), set()),
        (BESIDE_A_SET, fates.Rules(), {CLAIM, SECRET, "widget"}, set()),
        (BESIDE_A_SET, fates.Rules(delete_volumes=True), set(), set()),
        (WITH_A_SET, ORPHANING, {CLAIM, SECRET}, set()),
        (WITH_A_SET, fates.Rules(), {CLAIM}, {Hazard.UNKEPT_DATA}),
        (WITH_A_SET, fates.Rules(keep_volumes=True), {CLAIM}, {Hazard.CANNOT_KEEP}),
        (WITH_A_SET, fates.Rules(has_begun=True), {CLAIM}, set()),
        (WITH_A_VOLUME, ORPHANING, {CLAIM}, set()),
        (WITH_A_VOLUME, fates.Rules(may_orphan=True, keep_volumes=True), {CLAIM, SECRET, FILES}, set()),
        (BORROWING, fates.Rules(), {SECRET, "widget"}, set()),
        (BORROWING, fates.Rules(delete_volumes=True), set(), set()),
        (operated(SET), fates.Rules(may_orphan=True, keep_volumes=True), {SECRET}, set()),
        (operated(), fates.Rules(keep_volumes=True), {SECRET, "widget"}, set()),
        (MARKED[FILES], ORPHANING, {FILES, SECRET}, set()),
        (MARKED[FILES], fates.Rules(delete_volumes=True), set(), {Hazard.CANNOT_KEEP, Hazard.UNKEPT_DATA}),
        (MARKED[FILES], fates.AS_MARKED, set(), set()),
        (MARKED[CLAIM], fates.Rules(delete_volumes=True), {CLAIM}, {Hazard.CANNOT_KEEP}),
        (
            but(WITH_A_SET, "widget", kept_by="a mark"),
            fates.Rules(delete_volumes=True),
            {"widget", SET, CLAIM, SECRET},
            set(),
        ),
    ],
)
def test_a_delete_keeps_the_password_of_a_volume_that_stays_or_is_refused(found, rules, staying, hazards):
    decided = fates.decide(fates.as_ruled(found, rules), rules)
    assert names(each.resource for each in decided if not each.goes) == staying
    assert {risk.hazard for each in decided for risk in each.risks} == hazards


@pytest.mark.parametrize(
    ("found", "sparing", "is_needed"),
    [
        (operated(), Sparing(), False),
        (operated(), Sparing(claims=(live(FILES),)), True),
        (operated(), Sparing(all_secrets=True), True),
        (BORROWING, Sparing(), True),
        (BESIDE_A_SET, Sparing(), True),
        (BESIDE_A_SET, Sparing(rotated=[f"{SECRET}/{key}" for key in live(SECRET).manifest["data"]]), False),
        (WITH_A_SET, Sparing(delete_volumes=True), True),
        (WITH_A_VOLUME, Sparing(delete_volumes=True), False),
    ],
)
def test_a_prune_leaves_the_owner_of_a_password_that_a_volume_may_need(found, sparing, is_needed):
    assert pruning.needed_secrets([WIDGET], found, sparing) == ({WIDGET.key: [live(SECRET)]} if is_needed else {})


@pytest.mark.parametrize(
    ("group", "kind", "spec", "is_made"),
    [
        ("lab.example", "Widget", {}, True),
        ("apps", "Deployment", {}, True),
        ("", "ServiceAccount", {}, False),
        ("bitnami.com", "SealedSecret", {}, False),
        ("external-secrets.io", "ExternalSecret", {"data": []}, False),
        ("external-secrets.io", "ExternalSecret", {"dataFrom": [{"sourceRef": {"generatorRef": {}}}]}, True),
    ],
)
def test_a_secret_that_comes_back_with_its_owner_is_no_password(group, kind, spec, is_made):
    owner = Resource(group, kind, "tenants", "owner", manifest={"spec": spec})
    assert names(operated(owner=owner).made_secrets) == ({SECRET} if is_made else set())


@pytest.mark.parametrize(
    ("resource", "denied", "hidden"),
    [
        (WIDGET, "PersistentVolumeClaim", ["PersistentVolumeClaim"]),
        (WIDGET, "StatefulSet", ["StatefulSet"]),
        (WIDGET, "Deployment", ["Deployment"]),
        (WIDGET, "Pod", []),
        (live(SET), "Deployment", []),
        (Resource("traefik.io", "IngressRoute", "tenants", "shop"), "PersistentVolumeClaim", []),
        (live(SET), "PersistentVolumeClaim", ["PersistentVolumeClaim"]),
        (live(SET, spec={"volumeClaimTemplates": None}), "PersistentVolumeClaim", []),
        (Resource("monitoring.coreos.com", "ServiceMonitor", "tenants", "shop"), "PersistentVolumeClaim", []),
        (Resource("argoproj.io", "ApplicationSet", "argocd", "shops"), "PersistentVolumeClaim", []),
    ],
)
def test_a_project_hides_the_volumes_only_of_what_may_make_some(resource, denied, hidden):
    project = {**ANYWHERE, "namespaceResourceBlacklist": [{"group": "*", "kind": denied}]}
    assert permitted.hidden_kinds(project, resource) == hidden


@pytest.mark.parametrize("field", ["namespaceResourceWhitelist", "namespaceResourceBlacklist"])
def test_another_kind_of_its_operator_may_own_the_volumes(field):
    built_in = [{"group": group, "kind": "*"} for group in ("", "apps") if "White" in field]
    project = {**ANYWHERE, field: [*built_in, {"group": WIDGET.group, "kind": "Widget" if built_in else "Shard"}]}
    assert permitted.hidden_kinds(project, WIDGET) == ["every kind of lab.example"]


@pytest.mark.parametrize(("options", "is_exposed"), [("Replace=true,Force=true", True), ("Replace=true", False)])
def test_without_a_rendering_an_owner_that_each_sync_replaces_exposes_its_data(options, is_exposed):
    owner = dataclasses.replace(WIDGET, manifest={"metadata": {"annotations": {SYNC_OPTIONS: options}}})
    assert losses.is_exposed(application("healthy"), operated(FILES, owner=owner)) == is_exposed


def test_delete_volumes_names_the_claims_that_it_cannot_reach():
    hiding = {**ANYWHERE, "namespaceResourceWhitelist": [{"group": "apps", "kind": "*"}]}
    assert [names(cascades.hidden_claims(WITH_A_SET, each)) for each in (hiding, ANYWHERE)] == [{CLAIM}, set()]


@pytest.mark.parametrize(
    ("found", "rules", "left", "is_early"),
    [
        (WITH_A_SET, fates.Rules(delete_volumes=True), [CLAIM], True),
        (WITH_A_SET, fates.Rules(delete_volumes=True), [CLAIM, SET], False),
        (WITH_A_SET, fates.Rules(delete_volumes=True), [], False),
        (WITH_A_SET, ORPHANING, [CLAIM], False),
        # Argo CD sees a claim in the very moment that it sees this StatefulSet go, so someone has stopped it.
        (BESIDE_A_SET, fates.Rules(delete_volumes=True), [CLAIM], False),
    ],
)
def test_only_the_claims_of_an_owned_stateful_set_are_missed_by_the_cascade_itself(found, rules, left, is_early):
    leftovers = [each.resource for each in found.objects if each.resource.name in left]
    assert proof.has_ended_early(fates.decide(found, rules), Outcome(leftovers=leftovers)) is is_early
    successors = [dataclasses.replace(each, uid="another") for each in leftovers]
    assert not proof.has_ended_early(fates.decide(found, rules), Outcome(leftovers=successors))


def test_a_claim_that_is_marked_just_before_its_sweep_is_retained():
    claim = live(FILES)
    amended = proof.after_sweep(Outcome(leftovers=[claim]), Outcome(retained=[claim, live(SECRET)]))
    assert (amended.leftovers, amended.retained) == ([], [claim])


POD = {"volumes": [{"name": "disk", "persistentVolumeClaim": {"claimName": "data"}}, {"emptyDir": {}}]}
READER, WRITER = ({"volumeMounts": [{"name": "disk", "readOnly": each}]} for each in (True, False))


@pytest.mark.parametrize(
    ("spec", "is_mounted"),
    [
        (POD, True),
        ({"template": {"spec": POD}}, True),
        ({"jobTemplate": {"spec": {"template": {"spec": POD}}}}, True),
        ({"volumes": [{"persistentVolumeClaim": {"claimName": "data", "readOnly": True}}]}, False),
        ({**POD, "containers": [READER]}, False),
        ({**POD, "containers": [READER], "initContainers": [WRITER]}, True),
        ({**POD, "containers": [3, {"volumeMounts": "text"}]}, True),
        ({"values": POD}, False),
        ({"volumes": 3, "template": "text"}, False),
    ],
)
def test_only_a_pod_spec_mounts_a_claim(spec, is_mounted):
    found = claims.mounted_by([dataclasses.replace(WIDGET, manifest={"spec": spec})])
    assert [each.key[2:] for each in found] == [("tenants", "data")] * is_mounted


@pytest.mark.parametrize(
    ("marks", "policy", "is_watched"), [({KEPT: "true"}, None, True), ({}, None, False), ({KEPT: "true"}, {}, False)]
)
def test_a_delete_that_was_cut_short_still_watches_the_owner_that_has_gone(marks, policy, is_watched):
    entries = [{**listed([WIDGET])[0], "status": "OutOfSync"}, *application("healthy").resources]
    app = application("healthy", spec={"syncPolicy": {"automated": policy}}, status={"resources": entries})
    found = but(inventory("healthy"), FILES, kept_by="a mark", resource=live(FILES, metadata={"annotations": marks}))
    plan = cascades.CascadePlan(app, found, fates.decide(found, ORPHANING))
    assert plan.absent_owners == [WIDGET] * is_watched


@pytest.mark.parametrize(("denied", "hidden"), [("Widget", ["Widget"]), ("ConfigMap", ["ConfigMap"]), ("Pod", [])])
def test_a_project_hides_an_owner_by_its_kind(denied, hidden):
    owners = [{"apiVersion": "lab.example/v1", "kind": "Widget"}, {"apiVersion": "v1", "kind": "ConfigMap"}]
    project = {**ANYWHERE, "namespaceResourceBlacklist": [{"group": "*", "kind": denied}]}
    assert permitted.hidden_owners(project, live(FILES, metadata={"ownerReferences": owners})) == hidden


@pytest.mark.parametrize(
    ("is_pruned", "target", "is_unmounted"),
    [(False, None, False), (True, None, True), (False, {}, True), (False, POD, False)],
)
def test_a_claim_is_unmounted_with_its_workload_or_by_a_new_rendering(is_pruned, target, is_unmounted):
    pod, claim = (
        Resource("", "Pod", "tenants", "db", manifest={"spec": POD}),
        Resource("", "PersistentVolumeClaim", "tenants", "data"),
    )
    rendered = (
        [] if target is None else [Managed(pod.key, dataclasses.replace(pod, manifest={"spec": target}), pod, True)]
    )
    found = Inventory([Owned(pod)], borrowed=[claim])
    assert pruning.unmounted([pod] * is_pruned, found, rendered) == [claim] * is_unmounted


@pytest.mark.parametrize(
    ("kind", "spec", "asks"),
    [
        ("postgresql.cnpg.io/Cluster", {"storage": {"size": "1Gi"}}, True),
        ("acid.zalan.do/postgresql", {"volume": {"size": "1Gi"}}, True),
        ("elasticsearch.k8s.elastic.co/Elasticsearch", {"nodeSets": [{"volumeClaimTemplates": [{}]}]}, True),
        ("postgres-operator.crunchydata.com/PostgresCluster", {"instances": [{"dataVolumeClaimSpec": {"a": 1}}]}, True),
        ("rabbitmq.com/RabbitmqCluster", {"persistence": {"storage": "1Gi"}}, True),
        ("rabbitmq.com/User", {"tags": ["storage"]}, False),
        ("rds.aws.upbound.io/Instance", {"forProvider": {"allocatedStorage": 20, "storageType": "gp3"}}, False),
        ("lab.example/Widget", {"persistence": False, "storage": {}, "volumes": [{"name": "a"}]}, False),
        ("lab.example/Widget", {"persistence": {"enabled": False, "storageClass": "fast"}}, False),
        ("kafka.strimzi.io/KafkaNodePool", {"storage": {"type": "ephemeral"}}, False),
        ("stackgres.io/SGCluster", {"pods": {"persistentVolume": {"size": "5Gi"}}}, True),
        ("kafka.strimzi.io/KafkaNodePool", {"storage": {"type": "jbod", "volumes": [{"size": "1Gi"}]}}, True),
        ("lab.example/Widget", {"persistence": {"enabled": True}}, True),
        ("mongodb.com/MongoDB", {"persistent": True}, True),
        ("app.redislabs.com/RedisEnterpriseCluster", {"persistentSpec": {"enabled": True}}, True),
        ("lab.example/Widget", {"nodePools": [{"diskSize": "30Gi"}]}, True),
        ("eks.aws.upbound.io/NodeGroup", {"forProvider": {"diskSize": 20}}, False),
        ("lab.example/Widget", {"backup": {"storage": {"s3": {"bucket": "b"}}}, "storage": "memory"}, False),
        ("jaegertracing.io/Jaeger", {"storage": {"type": "elasticsearch"}}, False),
        ("k8s.mariadb.com/MariaDB", {"storage": {"ephemeral": True, "size": "1Gi"}}, False),
        ("apps/StatefulSet", {"volumeClaimTemplates": [{}]}, False),
    ],
)
def test_an_object_whose_spec_asks_for_storage_may_have_a_claim(kind, spec, asks):
    owner = Resource(*kind.split("/"), "tenants", "db", manifest={"spec": spec})
    assert [each.name for each in claims.asked_for([owner])] == ["*db*"] * asks


@pytest.mark.parametrize("is_pruned", [False, True])
def test_a_claim_out_of_sight_is_noted_only_when_its_owner_goes(is_pruned):
    owner = dataclasses.replace(WIDGET, manifest={"spec": {"storage": "1Gi"}})
    found = Inventory([Owned(owner)], borrowed=claims.asked_for([owner]))
    assert len(pruning.unmounted([owner] * is_pruned, found)) == is_pruned


@pytest.mark.parametrize(
    ("places", "below", "may_hide"),
    [
        (1, [], True),
        (1, [FILES], False),
        (1, [SET], False),
        (2, [FILES], True),
        (2, [SET, FILES], False),
        (2, [SET, CLAIM], True),
    ],
)
def test_an_object_may_hide_claims_if_it_asks_for_more_than_it_shows(places, below, may_hide):
    owner = dataclasses.replace(
        WIDGET, manifest={"spec": {"parts": [{"storageClass": "a", "storageSize": 1}] * places}}
    )
    shown = [each.resource for each in inventory("healthy").objects if each.resource.name in below]
    assert claims.may_hide_claims(owner, shown) == may_hide
