"""Whose each object of a recorded Application is, and what a delete or a prune then takes."""

import dataclasses

import pytest
from ansible_collections.gitops.lifecycle.plugins.module_utils._base.resources import Resource
from ansible_collections.gitops.lifecycle.plugins.module_utils._decide import (
    cascades,
    fates,
    ownership,
    pruning,
    takeover,
)
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.evidence import NO, YES, Cause, unknown
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.objects import POST_DELETE, Inventory, Owned
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.plan import Action, Hazard, resources_in
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.tracking import (
    HELM_POLICY,
    INSTALLATION_ID,
    KEPT,
    SYNC_OPTIONS,
    TRACKING_ID,
)

from .snapshots import TRACKING, application, inventory, live, merged, names, snapshot

UNKNOWN = unknown(Cause.NO_CACHE, "no cache")
ALWAYS_STAY = {"shop-kept", "shop-helm"}
CLAIM, SECRET = "data-shop-db-0", live("shop").key


def with_patched(name, patch, scene="healthy", **fields):
    """Give the snapshot as it would be if the cluster had that object with this patch."""

    def patched(each):
        return Resource.from_manifest(merged(each.manifest, patch)) if each and each.name == name else each

    found = snapshot(scene)
    managed = [dataclasses.replace(each, live=patched(each.live)) for each in found.managed]
    return dataclasses.replace(found, managed=managed, read=[*map(patched, found.read)], **fields)


def annotated(annotations):
    return {"metadata": {"annotations": annotations}}


def owned(found, name):
    return next((each for each in ownership.inventory(found).objects if each.resource.name == name), None)


@pytest.mark.parametrize(
    ("rules", "staying"),
    [
        (fates.Rules(), {CLAIM}),
        (fates.Rules(secrets=frozenset([SECRET])), {CLAIM, "shop"}),
        (fates.Rules(keep_volumes=True, secrets=frozenset([SECRET])), {CLAIM, "shop", "shop-files"}),
        (fates.Rules(delete_volumes=True, secrets=frozenset([SECRET])), set()),
        (fates.Rules(retained=frozenset([SECRET])), {CLAIM, "shop"}),
        (fates.AS_MARKED, {CLAIM}),
    ],
)
def test_what_a_delete_leaves(rules, staying):
    decided = fates.decide(inventory("healthy"), rules)
    assert names(fates.retained(decided)) == ALWAYS_STAY | staying
    assert "data-shop-db-7" not in names(each.resource for each in decided)
    assert sum(each.kind == "Pod" for each in fates.going(decided)) == 2


def test_a_claim_that_argo_cd_no_longer_shows_is_still_retained():
    remembered = tuple(inventory("healthy").claims)
    assert CLAIM not in names(each.resource for each in inventory("held").objects)
    assert CLAIM in names(fates.retained(fates.decide(inventory("held"), fates.Rules(remembered=remembered))))


@pytest.mark.parametrize(
    ("annotations", "answer", "cascades"),
    [
        ({}, "yes", True),
        ({TRACKING_ID: None}, "unknown", False),
        ({TRACKING_ID: "crm:/ConfigMap:tenants/shop-config"}, "no", False),
        ({SYNC_OPTIONS: "Prune=false, Delete=false"}, "yes", False),
        ({HELM_POLICY: "keep", KEPT: "true"}, "yes", False),
    ],
)
def test_only_the_exact_mark_makes_an_object_ours(annotations, answer, cascades):
    found = owned(with_patched("shop-config", annotated(annotations)), "shop-config")
    assert (found.owner.answer.value, found.cascades) == (answer, cascades)


def test_our_own_keep_mark_is_no_authors_wish():
    found = ownership.inventory(with_patched("shop-config", annotated({HELM_POLICY: "keep", KEPT: "true"})))
    for rules, stays in ((fates.Rules(), False), (fates.Rules(has_begun=True), True)):
        assert ("shop-config" in names(fates.retained(fates.decide(found, rules)))) == stays


def test_another_installation_has_the_same_names():
    tracking = dataclasses.replace(TRACKING, installation="ours")
    found = with_patched("shop-config", annotated({INSTALLATION_ID: "theirs"}), tracking=tracking)
    assert owned(found, "shop-config").owner.is_no


@pytest.mark.parametrize("obeys", [False, True])
def test_an_applications_own_option_keeps_all_on_any_server(obeys):
    app = application("healthy", spec={"syncPolicy": {"syncOptions": ["Delete=false"]}})
    found = with_patched("", {}, app=app, tracking=dataclasses.replace(TRACKING, obeys_app_options=obeys))
    plan = cascades.CascadePlan(app, listed := ownership.inventory(found), fates.decide(listed, fates.Rules()))
    assert (plan.all_going, plan.needs_marks_to_keep) == ([], not obeys)


@pytest.mark.parametrize(
    ("patch", "answer"),
    [
        ({}, "yes"),
        (annotated({TRACKING_ID: f"shop:/PersistentVolumeClaim:tenants/{CLAIM}"}), "yes"),
        ({"metadata": {"labels": None}}, "unknown"),
        ({"metadata": {"ownerReferences": [{"kind": "Cluster", "name": "pg", "uid": "theirs"}]}}, "no"),
        (annotated({TRACKING_ID: "crm:"}), None),
    ],
)
def test_whose_a_stateful_sets_claim_is(patch, answer):
    found = owned(with_patched(CLAIM, patch), CLAIM)
    assert (found and found.owner.answer.value) == answer


def test_a_claim_that_could_not_be_read_is_not_deleted():
    found = dataclasses.replace(snapshot("healthy"), read=[])
    assert names(ownership.unread(found.nodes, found.managed)) == {CLAIM, "data-shop-db-7"}
    assert CLAIM in names(fates.retained(fates.decide(ownership.inventory(found), fates.Rules(delete_volumes=True))))


def test_a_charts_volume_that_is_named_like_a_neighbours_claim_is_marked_to_be_sure():
    found = snapshot("healthy")
    node = next(each for each in found.nodes if each["name"] == "shop-files")
    node["parentRefs"] = [{"kind": "StatefulSet", "name": "crm"}]
    for rules, marks in ((fates.Rules(), (False, True)), (fates.Rules(keep_volumes=True), (True, False))):
        fate = next(
            each for each in fates.decide(ownership.inventory(found), rules) if each.resource.name == "shop-files"
        )
        assert (fate.goes, fate.needs_mark, fate.relies_on_neighbour) == (False, *marks)


def test_a_delete_hook_that_has_ended_is_neither_deleted_nor_listed():
    found = ownership.inventory(with_patched("shop-config", annotated({"helm.sh/hook": "pre-install, post-delete"})))
    assert [each.hook for each in found.objects if each.hook] == [POST_DELETE]
    decided = fates.decide(found, fates.Rules())
    assert "shop-config" not in names(fates.going(decided) + fates.retained(decided))


@pytest.mark.parametrize(
    ("scene", "kinds", "rules", "is_safe"),
    [
        ("healthy", ["apps/Deployment", "/ConfigMap"], fates.Rules(keep_volumes=True), True),
        ("healthy", ["/Service", "/Secret"], fates.Rules(), True),
        ("healthy", ["apps/Deployment", "/Secret"], fates.Rules(), False),
        ("healthy", ["/PersistentVolumeClaim"], fates.Rules(), True),
        ("healthy", ["/PersistentVolumeClaim"], fates.Rules(keep_volumes=True), False),
        ("healthy", ["/PersistentVolumeClaim"], fates.Rules(secrets=frozenset([SECRET])), False),
        ("healthy", ["/PersistentVolumeClaim", "/Secret"], fates.Rules(), False),
        ("healthy", ["apps/StatefulSet"], fates.Rules(), False),
        ("healthy", ["apps/StatefulSet"], fates.Rules(delete_volumes=True), False),
        ("healthy", ["example.com/Widget"], fates.Rules(), False),
        ("healthy", ["example.com/Widget"], fates.AS_MARKED, True),
        ("healthy", ["cert-manager.io/Certificate"], fates.Rules(), True),
        ("healthy", [], fates.Rules(), False),
        ("no-project", ["apps/StatefulSet"], fates.Rules(keep_volumes=True), True),
    ],
)
def test_without_argo_cds_cache_a_delete_begins_only_if_its_status_tells_enough(scene, kinds, rules, is_safe):
    entries = [dict(zip(("group", "kind"), each.split("/")), name="shop") for each in kinds]
    app = application(scene, status={"resources": entries})
    assert cascades.is_safe(app, ownership.from_status(app, UNKNOWN), rules, TRACKING).is_yes == is_safe


def test_argo_cd_never_deletes_a_definition():
    app = application("healthy", status={"resources": [{"kind": "CustomResourceDefinition", "name": "widgets"}]})
    assert fates.going(fates.decide(ownership.from_status(app, YES), fates.Rules())) == []


def test_what_the_project_hides_is_not_taken_for_gone():
    app, found = application("held"), inventory("held")
    entries = cascades.unlisted(app, found)
    anywhere = {"destinations": [{"namespace": "*"}]}
    assert cascades.hidden(app, entries, anywhere) == []
    hiding = {**anywhere, "namespaceResourceBlacklist": [{"group": "apps", "kind": "*"}]}
    assert names(cascades.hidden(app, entries, hiding)) == {"shop-web", "shop-db"}


def test_a_plan_goes_through_every_level():
    app, found = application("healthy"), inventory("healthy")
    child = cascades.CascadePlan(app, found, fates.decide(found, fates.Rules()), is_safe=UNKNOWN)
    orphaning = Inventory([Owned(application("healthy", metadata={"finalizers": None}).as_resource())])
    root = cascades.CascadePlan(app, orphaning, fates.decide(orphaning, fates.Rules()), [child])
    assert (len(root.all_going), root.is_complete) == (len(child.going) + 1, UNKNOWN)
    assert [each.why for each in root.retained] == [cascades.WORKLOADS_STAY]
    assert resources_in(child.items, Action.KEEP) == child.retained
    # Nothing shows pods once their owner has gone.
    unobserved = [child.outcome(policy).unobserved for policy in (None, "background")]
    assert [sum(each.kind == "Pod" for each in found) for found in unobserved] == [0, 2]


def test_a_workload_must_not_go_before_what_has_a_foreign_finalizer():
    held, web = live("shop-config", "held"), live("shop-web")
    later = live("shop-web", **annotated({"argocd.argoproj.io/sync-wave": "-1"}))
    assert "delete_first: [ConfigMap]" in cascades.finalizer_warning([held, web], [])
    assert cascades.finalizer_warning([held, web], [held]) == cascades.finalizer_warning([held, later], []) == ""
    selectors = ("deployment", "Deployment.apps", "Deployment.other", "tier=db")
    assert [cascades.is_selected(web, each) for each in selectors] == [True, True, False, False]


def test_a_namespace_that_argo_cd_has_made_stays():
    app = application("healthy", spec={"syncPolicy": {"syncOptions": ["CreateNamespace=true"]}})
    assert [len(cascades.created_namespace(app, platform)) for platform in ([], ["tenants"])] == [1, 0]


@pytest.mark.parametrize(
    ("asked", "spared", "patch", "pruned"),
    [
        ({"shop-old", "shop-pinned", "shop-files"}, [], {}, {"shop-old", "shop-files"}),
        ({"shop-old", "shop-files"}, ["shop-files"], {}, {"shop-old"}),
        (set(), [], {}, set()),
        ({"shop-old"}, [], annotated({"helm.sh/resource-policy": "keep"}), set()),
        ({"shop-old"}, [], annotated({"argocd.argoproj.io/sync-options": "Delete=false"}), set()),
        ({"shop-old"}, [], annotated({TRACKING_ID: "crm:"}), set()),
        ({"shop-old"}, [], {"metadata": {"uid": "made again since"}}, set()),
    ],
)
def test_what_a_prune_takes(asked, spared, patch, pruned):
    found = with_patched("shop-old", patch, "left-the-source")
    leaving = pruning.leaving(application("healthy"), found.managed)
    assert names(leaving) == names(found.app.extra) == {"shop-old", "shop-pinned", "shop-files"}
    items = pruning.decide(
        found.app,
        leaving,
        [*map(live, asked)],
        ownership.inventory(found),
        {live(each).key: "it is data" for each in spared},
    )
    assert names(resources_in(items, Action.PRUNE)) == pruned
    assert all(each.why for each in resources_in(items, Action.KEEP))


def test_a_pruned_workload_takes_what_it_owns():
    assert [each.resource.kind for each in inventory("healthy").below([live("shop-web")])] == [
        "Pod",
        "ReplicaSet",
    ]


@pytest.mark.parametrize(
    ("tracker", "exists", "answer", "hazards"),
    [
        ("", NO, "yes", [Hazard.EARLIER_DATA]),
        ("crm", NO, "yes", [Hazard.UNCLAIMED]),
        ("crm", YES, "no", []),
        ("crm", UNKNOWN, "no", []),
    ],
)
def test_another_applications_mark_wins_unless_that_is_proved_gone(tracker, exists, answer, hazards):
    item = takeover.item(application("healthy"), live("shop-files"), tracker, exists, Hazard.EARLIER_DATA)
    assert (item.owner.answer.value, [each.hazard for each in item.risks]) == (answer, hazards)


@pytest.mark.parametrize(("mark", "is_taken"), [("shop:", False), ("crm:", True), (None, False)])
def test_what_an_update_takes_over(mark, is_taken):
    found = with_patched("shop-config", annotated({TRACKING_ID: mark}))
    assert names(takeover.by_update(TRACKING, found.app, found.managed)) == ({"shop-config"} if is_taken else set())
    assert takeover.shares_objects(TRACKING, found.app, found.managed) == is_taken
    assert len(takeover.unmarked(TRACKING, found.app, takeover.live_in(found.managed))) == (mark != "shop:")


def test_which_claims_a_change_would_bind():
    sets = [each for each in snapshot("healthy").managed if each.key[1] == "StatefulSet"]
    scaled = [dataclasses.replace(sets[0], target=live("shop-db", spec={"replicas": 2}))]
    assert takeover.newly_bound(TRACKING, sets, []) == []
    assert names(takeover.newly_bound(TRACKING, scaled, [])) == {"data-shop-db-1"}
