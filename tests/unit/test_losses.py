"""The ways in which a sync takes data, and what the look afterwards finds."""

import dataclasses

import pytest
from ansible_collections.gitops.lifecycle.plugins.module_utils._base.resources import Resource
from ansible_collections.gitops.lifecycle.plugins.module_utils._decide import checking, losses, pruning, secret_keys
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.application import Application
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.evidence import Cause, unknown
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.objects import (
    Holdings,
    Inventory,
    Owned,
    Passwords,
    Upcoming,
)
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.plan import Action, Plan, resources_in

from .snapshots import application, inventory, live, merged, names, snapshot

APP, FOUND, MANAGED = application("healthy"), inventory("healthy"), snapshot("healthy").managed
CLAIM, FILES = "data-shop-db-0", "shop-files"
SCALING = {"persistentVolumeClaimRetentionPolicy": {"whenScaled": "Delete"}}
RESPECTING = application("healthy", spec={"syncPolicy": {"syncOptions": [secret_keys.RESPECT]}})
KEY = secret_keys.parsed("tenants/shop/key")
OUT_OF_SIGHT = Inventory(seen=unknown(Cause.NO_CACHE, "its cluster is down"))
NEVER_SYNCED = {"history": None, "operationState": None}
OUTAGE = {"type": "ComparisonError", "message": "Failed to load live state: failed to get cluster info"}


def marked(**annotations):
    spelled = {"hook": "helm.sh/hook", "options": "argocd.argoproj.io/sync-options"}
    return {"metadata": {"annotations": {spelled[name]: value for name, value in annotations.items()}}}


def upcoming(name, patch, app=APP, ignored=None):
    def patched(each):
        states = {
            "normal": merged(each.normal, ignored or {}),
            "predicted": merged(merged(each.predicted, patch), ignored or {}),
        }
        return dataclasses.replace(each, target=Resource.from_manifest(merged(each.target.manifest, patch)), **states)

    rendered = [patched(each) if each.key[3] == name else each for each in MANAGED]
    return Upcoming(app, app.spec, {each.key: each.target.manifest for each in rendered}, rendered)


def owned_by_its_set():
    def owned(each):
        return dataclasses.replace(each, parents=(live("shop-db").key,), is_claim=False)

    return Inventory([owned(each) if each.resource.name == CLAIM else each for each in FOUND.objects])


@pytest.mark.parametrize(
    ("name", "patch", "lost"),
    [
        (FILES, {}, set()),
        (FILES, marked(hook="pre-install"), {FILES}),
        (FILES, marked(hook="test"), set()),
        (FILES, marked(options="Replace=true"), set()),
        (FILES, marked(options="Force=true, Replace=true"), {FILES}),
        (FILES, marked(options="Force=true"), set()),
        (FILES, {**marked(options="Force=true"), "spec": {"storageClassName": "fast"}}, {FILES}),
        ("shop-db", marked(hook="post-upgrade"), {CLAIM}),
        ("shop-db", {**marked(options="Force=true"), "spec": {"minReadySeconds": 5}}, set()),
        ("shop-db", {**marked(options="Force=true"), "spec": {"serviceName": "other"}}, {CLAIM}),
        ("shop-db", {"spec": {"replicas": 0}}, set()),
        ("shop-db", {"spec": {**SCALING, "replicas": 0}}, {CLAIM}),
        ("shop-db", {"spec": {**SCALING, "replicas": 2}}, set()),
        ("shop-db", {"spec": {**SCALING, "ordinals": {"start": 1}}}, {CLAIM}),
    ],
)
def test_what_a_sync_takes(name, patch, lost):
    assert names(resources_in(losses.foreseen(upcoming(name, patch), owned_by_its_set()), Action.DELETE)) == lost


@pytest.mark.parametrize(("app", "lost"), [(APP, {CLAIM}), (RESPECTING, set())])
def test_replicas_that_are_ignored_count_unless_the_sync_respects_that(app, lost):
    change = upcoming("shop-db", {"spec": {**SCALING, "replicas": 0}}, app, {"spec": {"replicas": None}})
    assert names(item.resource for item in losses.foreseen(change, FOUND)) == lost


@pytest.mark.parametrize("was_hook", [False, True])
@pytest.mark.parametrize("is_hook", [False, True])
def test_which_secrets_no_comparison_shows(was_hook, is_hook):
    hook = marked(hook="pre-install")
    found = Inventory([Owned(live("shop", **(hook if was_hook else {})))])
    hooks, former = losses.hook_secrets(upcoming("shop", hook if is_hook else {}), found)
    assert (bool(hooks), bool(former)) == (is_hook, was_hook and not is_hook)


def test_without_a_rendering_only_some_habits_put_data_at_stake():
    holding = application("healthy", **secret_keys.holding(APP.manifest(), Passwords(KEY)))
    pruning = Application(merged(holding.raw, {"spec": {"syncPolicy": {"automated": {"prune": True}}}}))
    assert [losses.is_exposed(each, FOUND) for each in (APP, holding, pruning)] == [True, False, True]


def test_auto_prune_heeds_no_keep_mark_and_so_is_refused():
    pruning_app = application("healthy", spec={"syncPolicy": {"automated": {"prune": True}}})
    for name, reasons in {"shop-old": [], "shop-helm": ["protected"], "shop-pinned": []}.items():
        items = pruning.decide(pruning_app, [live(name)], [live(name)], FOUND, {})
        assert [each.reason for each in checking.refusals(Plan(items))] == reasons


def test_the_claims_of_a_pruned_stateful_set_stay():
    assert names(pruning.stranded([live("shop-db")], FOUND)) == {CLAIM}


def holdings(*without, app=APP, secret=None):
    found = Inventory([each for each in FOUND.objects if each.resource.name not in without])
    secrets = [each for each in MANAGED if each.key[3] == "shop" and "shop" not in without]
    secrets = [dataclasses.replace(each, live=live("shop", **(secret or {}))) for each in secrets]
    return Holdings(app, found, [each.resource for each in found.volumes], secrets)


@pytest.mark.parametrize(
    ("missing", "gone"),
    [([], set()), ([FILES], {FILES}), ([CLAIM], {CLAIM}), ([CLAIM, "shop-db"], {"shop-db"}), (["shop-db-0"], set())],
)
def test_what_has_gone_and_what_is_only_out_of_sight(missing, gone):
    assert names(losses.gone(holdings(), holdings(*missing))) == gone


def test_which_volumes_are_new_and_which_were_there_before():
    new = losses.other_volumes(holdings(FILES, CLAIM, "shop-db"), holdings())
    assert (names(new["empty"]), new["older"]) == ({FILES, CLAIM}, [])
    after = holdings()
    aged = {"metadata": {"creationTimestamp": "2020-01-01T00:00:00Z"}}
    volumes = [Resource.from_manifest(merged(each.manifest, aged)) for each in after.volumes]
    old = losses.other_volumes(holdings(CLAIM, "shop-db"), dataclasses.replace(after, volumes=volumes))
    assert (old["empty"], names(old["older"])) == ([], {CLAIM})


KEEPING = application("healthy", metadata={"annotations": {secret_keys.GENERATED: "tenants/shop/key"}})
MOVED_ON = Application(merged(KEEPING.raw, {"status": {"sync": {"revision": "another"}}}))
WRITTEN = {"resourceVersion": "later"}
BY_HAND = {**WRITTEN, "managedFields": [{"manager": "kubectl", "fieldsV1": {"f:data": {"f:key": {}}}}]}


@pytest.mark.parametrize(
    ("after", "is_lost"),
    [
        (holdings(app=MOVED_ON), False),
        (holdings("shop", app=MOVED_ON), True),
        (holdings(app=MOVED_ON, secret={"metadata": WRITTEN, "data": {"key": "++++++++++++"}}), False),
        (holdings(app=MOVED_ON, secret={"metadata": WRITTEN}), True),
        (holdings(app=KEEPING, secret={"metadata": WRITTEN}), False),
        (holdings(app=KEEPING, secret={"metadata": WRITTEN, "data": {"key": None}}), True),
        (holdings(app=KEEPING, secret={"metadata": BY_HAND}), True),
    ],
    ids=["untouched", "gone", "held", "rendered anew", "from the cache", "removed", "changed by hand"],
)
def test_whether_a_kept_key_has_changed(after, is_lost):
    assert losses.changed_keys(holdings(app=KEEPING), after, KEY) == (KEY if is_lost else {})


def test_replace_counts_also_as_an_option_of_the_application():
    replacing = application("healthy", spec={"syncPolicy": {"syncOptions": ["Replace=true"]}})
    found = [losses.foreseen(upcoming(FILES, each, replacing), FOUND) for each in ({}, marked(options="Force=true"))]
    assert [names(resources_in(each, Action.DELETE)) for each in found] == [set(), {FILES}]


@pytest.mark.parametrize(
    ("predicted", "leaving"), [({}, True), ({"data": {"old": "+"}}, False)], ids=["ours", "another's"]
)
def test_which_keys_leave_a_secret(predicted, leaving):
    (secret,) = [each for each in MANAGED if each.key[3] == "shop"]
    secret = dataclasses.replace(secret, live=live("shop", data={"old": "+"}), predicted=predicted)
    assert secret_keys.leaving([secret]) == (secret_keys.parsed("tenants/shop/old") if leaving else {})


@pytest.mark.parametrize(
    ("count", "policy", "is_exposed"),
    [
        (1, {"automated": {"selfHeal": True}, "syncOptions": [secret_keys.RESPECT]}, True),
        (0, {"automated": {"selfHeal": True}, "syncOptions": [secret_keys.RESPECT]}, False),
        (1, {"automated": {"selfHeal": False}, "syncOptions": [secret_keys.RESPECT]}, False),
        (1, {"automated": {"selfHeal": True}, "syncOptions": []}, False),
    ],
)
def test_whether_holds_follow_a_self_heal(count, policy, is_exposed):
    healed = application(
        "healthy", status={"operationState": {"operation": {"sync": {"autoHealAttemptsCount": count}}}}
    )
    assert secret_keys.holds_after_self_heal(healed, application("healthy", spec={"syncPolicy": policy})) == is_exposed


@pytest.mark.parametrize(("status", "rendered"), [("Unknown", {FILES}), ("OutOfSync", set())])
def test_what_is_to_be_pruned_is_still_rendered_while_the_source_is_broken(status, rendered):
    entries = [{**each, "requiresPruning": True, "status": status} for each in APP.resources if each["name"] == FILES]
    app = application("healthy", status={"resources": entries})

    assert (names(app.rendered), names(pruning.leaving(app, []))) == (rendered, {FILES})


@pytest.mark.parametrize(
    ("status", "found", "at_stake"),
    [
        ({}, FOUND, {CLAIM, FILES}),
        ({}, Inventory(), set()),
        ({}, OUT_OF_SIGHT, {APP.name}),
        ({"resources": None}, OUT_OF_SIGHT, {APP.name}),
        (NEVER_SYNCED, OUT_OF_SIGHT, {APP.name}),
        ({**NEVER_SYNCED, "resources": None}, OUT_OF_SIGHT, set()),
        ({**NEVER_SYNCED, "resources": None, "conditions": [OUTAGE]}, OUT_OF_SIGHT, {APP.name}),
        ({"resources": [each for each in APP.resources if each["kind"] == "Secret"]}, OUT_OF_SIGHT, set()),
    ],
)
def test_volumes_that_are_out_of_sight_are_at_stake_too(status, found, at_stake):
    assert names(losses.at_stake(application("healthy", status=status), found)) == at_stake


@pytest.mark.parametrize(
    ("dry_run", "result", "has_objects"), [(None, "Synced", True), (True, "Synced", False), (None, "SyncFailed", False)]
)
def test_half_a_first_sync_has_applied_objects(dry_run, result, has_objects):
    state = {"operation": {"sync": {"dryRun": dry_run}}, "syncResult": {"resources": [{"status": result}]}}
    status = {"history": None, "operationState": state, "resources": None}

    assert application("healthy", status=status).has_objects == has_objects


@pytest.mark.parametrize(
    ("entry", "has_objects"),
    [
        ({"status": "Synced"}, True),
        ({"status": "OutOfSync", "requiresPruning": True}, True),
        ({"status": "OutOfSync", "health": {"status": "Healthy"}}, True),
        ({"status": "OutOfSync", "health": {"status": "Missing"}}, False),
        ({"status": "Unknown"}, False),
    ],
)
def test_its_status_shows_objects_that_no_sync_has_made(entry, has_objects):
    status = {**NEVER_SYNCED, "resources": [{"kind": "PersistentVolumeClaim", "name": "files", **entry}]}

    assert application("healthy", status=status).has_objects == has_objects


def test_an_untracked_volume_that_has_left_the_source_is_only_out_of_sight():
    untracked = unknown(Cause.NOT_RECORDED, "Argo CD does not track it")
    objects = [
        dataclasses.replace(each, owner=untracked) if each.resource.name == FILES else each for each in FOUND.objects
    ]
    before = dataclasses.replace(holdings(), found=Inventory(objects))
    without = application("healthy", status={"resources": [each for each in APP.resources if each["name"] != FILES]})

    assert [names(losses.gone(before, holdings(FILES, app=app))) for app in (APP, without)] == [{FILES}, set()]


def test_a_key_that_equalled_the_same_rendering_before_has_not_changed():
    unsynced = Application({**KEEPING.raw, "status": {**KEEPING.status, "history": None}})
    drifted, written = {"data": {"key": "++++++++++++"}}, holdings(app=unsynced, secret={"metadata": WRITTEN})

    found = [losses.changed_keys(holdings(app=unsynced, secret=each), written, KEY) for each in (None, drifted)]

    assert found == [{}, KEY]


@pytest.mark.parametrize(
    ("secret", "only_live"),
    [
        ({}, ""),
        ({"data": {"key": "++++++++++++"}}, "key"),
        ({"data": {"added": "++++++++"}}, "added"),
        ({"data": {"token": "++++++++"}, "type": "kubernetes.io/service-account-token"}, ""),
    ],
)
def test_which_keys_only_the_cluster_has(secret, only_live):
    expected = secret_keys.parsed(f"tenants/shop/{only_live}") if only_live else {}

    assert secret_keys.only_live(holdings(secret=secret).secrets) == expected
