"""Why a recorded cascade is stuck, and what a delete has proved once its Application is gone."""

import pytest
from ansible_collections.gitops.lifecycle.plugins.module_utils._base.resources import Resource
from ansible_collections.gitops.lifecycle.plugins.module_utils._base.task import Task
from ansible_collections.gitops.lifecycle.plugins.module_utils._decide import approval, fates, finalizers, proof, stalls
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.application import HOLD_OPTIONS, WITNESS
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.evidence import YES, Cause, no, unknown
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.objects import POST_DELETE, Inventory, Owned
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.outcome import Outcome

from .snapshots import application, inventory, live, names

UNKNOWN = unknown(Cause.CLUSTER_DOWN, "it is dead")
DECIDED = fates.decide(inventory("healthy"), fates.Rules())
INTENDED = Outcome("uid", fates.roots(DECIDED), retained=fates.retained(DECIDED))
HELD, CONFIG = live("shop-config", "held"), live("shop-config")
A_WITNESS = application("held", metadata={"annotations": {WITNESS: "uid"}})
ANYWHERE = {"destinations": [{"namespace": "*"}]}


def stuck(going=(HELD,), found=None, window="", **patch):
    return stalls.examined(application("held", **patch), found or inventory("held"), [*going], [], window)


def hook(health):
    return Inventory([Owned(CONFIG, hook=POST_DELETE, health=health)])


@pytest.mark.parametrize(
    ("found", "words", "is_patient"),
    [
        (stuck(), "Repair the controller behind that finalizer", False),
        (stuck([CONFIG]), "check that it runs", True),
        (stuck([CONFIG], operation={"sync": {}}), "A sync is running", False),
        (stuck([CONFIG], window="a deny window is active"), "Force would leave the objects behind", True),
        (stuck([CONFIG], hook("Progressing")), "a delete hook that is still running", False),
        (stuck([CONFIG], hook("Degraded")), "The hook may be a backup", False),
        (stuck([], metadata={"finalizers": ["backup.example/hold"]}), "backup.example/hold", False),
        (stuck([CONFIG], spec={"syncPolicy": {"syncOptions": [*HOLD_OPTIONS]}}), "PreDelete hook", True),
        (stalls.out_of_sight(inventory("held"), UNKNOWN), "Restore Argo CD's access", False),
    ],
)
def test_a_stall_says_what_blocks_and_what_to_do(found, words, is_patient):
    assert words in found.diagnosis.told(Task({"state": "absent"}).reader)
    assert bool(found.diagnosis.patience) == is_patient


def test_a_pod_on_a_dead_node_is_explained():
    metadata = {"name": "db-0", "deletionTimestamp": "2026-01-01T00:00:00Z", "deletionGracePeriodSeconds": 30}
    pod = Resource.from_manifest({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"nodeName": "n1"}})
    assert "its node n1" in finalizers.why_held(pod)
    assert "delete the Node" in str(finalizers.advice_for([pod]))


def test_progress_counts_only_what_is_to_go():
    before, during = (stalls.progress(application(each), INTENDED.retained, []) for each in ("healthy", "held"))
    assert during.status == "deleting, waiting for 1 object: ConfigMap tenants/shop-config"
    assert (before.gauges["objects"], during.gauges["objects"], during.gauges["reached"]) == (-7, -1, 1)
    assert "running sync" in stalls.progress(application("held", operation={"sync": {}}), [], None).status


def test_any_sync_since_the_plan_counts():
    planned = application("healthy")
    later = application("healthy", status={"operationState": {"startedAt": "2030-01-01T00:00:00Z"}})
    assert not proof.has_synced_since(planned, planned)
    assert proof.has_synced_since(planned, later)
    assert proof.has_synced_since(application("healthy", operation={"sync": {}}), planned)


def test_the_last_event_proves_only_what_it_shows_missing():
    all_gone = INTENDED.but(retained=[CONFIG, live("shop-kept"), live("shop-helm")])
    assert proof.shows_done(application("held"), all_gone)
    assert not proof.shows_done(application("held"), INTENDED)
    assert not proof.shows_done(application("held"), all_gone.but(deleted=inventory("healthy").claims))
    assert not any(proof.shows_done(application(each), Outcome("uid")) for each in ("broken-source", "no-project"))


@pytest.mark.parametrize(
    ("witness", "found", "project", "leftovers", "is_seen"),
    [
        (A_WITNESS, stuck([]), ANYWHERE, set(), True),
        (A_WITNESS, stuck(), ANYWHERE, {"shop-config"}, True),
        (A_WITNESS, stuck([]), {**ANYWHERE, "namespaceResourceBlacklist": [{"kind": "Secret"}]}, {"shop"}, False),
        (A_WITNESS, stalls.out_of_sight(Inventory(), UNKNOWN), ANYWHERE, names(INTENDED.deleted), False),
        (application("held"), stuck(), ANYWHERE, {"shop-config"}, True),
        (application("held"), stuck([live("shop-config", metadata={"uid": "the successor's"})]), ANYWHERE, set(), True),
    ],
)
def test_what_a_witness_or_a_successor_proves(witness, found, project, leftovers, is_seen):
    outcome = proof.judged(witness, INTENDED, found, project)
    assert (names(outcome.leftovers), outcome.seen.is_yes) == (leftovers, is_seen)
    assert names(outcome.deleted) == names(INTENDED.deleted) - leftovers
    assert names(outcome.retained) == names(INTENDED.retained)


@pytest.mark.parametrize(("cause", "sweepable"), [(Cause.FORBIDDEN, False), (Cause.UNREGISTERED, True)])
def test_where_no_witness_can_stand_nothing_is_proved(cause, sweepable):
    outcome = proof.unproved(INTENDED, no("refused", cause))
    assert (outcome.deleted, outcome.is_clean, outcome.sweepable) == ([], False, sweepable)


@pytest.mark.parametrize(
    ("listed", "forced_at", "is_ours"),
    [
        (CONFIG, "", True),
        (Resource(*CONFIG.key, "an earlier uid"), "", False),
        (Resource(*CONFIG.key), "2999-01-01T00:00:00Z", True),
        (Resource(*CONFIG.key), "2000-01-01T00:00:00Z", False),
    ],
)
def test_a_sweep_takes_only_what_its_delete_had_listed(listed, forced_at, is_ours):
    assert proof.on_record(CONFIG, Outcome("uid", [listed], forced_at=forced_at)).is_yes == is_ours


def test_what_force_leaves():
    assert names(proof.given_up(INTENDED, stuck(), YES).leftovers) == {"shop-config"}
    assert names(proof.given_up(INTENDED, None, UNKNOWN).leftovers) == names(INTENDED.deleted)
    assert names(proof.left_over(INTENDED, [CONFIG.because("it is hidden")]).leftovers) == {"shop-config"}


def test_a_cascade_that_awaits_approval_lists_what_is_still_there():
    entries = [{**each, "requiresDeletionConfirmation": True} for each in application("held").resources]
    app = application("held", status={"resources": entries})
    error = approval.error(app, approval.awaited(app, 0))
    assert (error.reason, len(error.details["blockers"])) == ("awaiting_approval", 3)
