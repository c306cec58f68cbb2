"""When a recorded Application is ready, which sync is due, and when a wait has failed."""

import pytest
from ansible_collections.gitops.lifecycle.plugins.module_utils._decide import readiness
from ansible_collections.gitops.lifecycle.plugins.module_utils._decide.readiness import Moment, Sync
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.application import REFRESH, SYNC_DUE
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.evidence import YES, Cause, unknown
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.goal import Goal, Sparing
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.options import WaitOptions
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.plan import Action, Item

from .snapshots import application, live, names, snapshot

GOAL = Goal(WaitOptions())
OLD, FILES = live("shop-old"), live("shop-files")
PRUNING = {"goal": GOAL.but(removed=[OLD]), "pruning": [Item(OLD, Action.PRUNE, YES)]}
SYNCING = {"operation": {"sync": {}}}
PROGRESSING = {"status": {"health": {"status": "Progressing"}}}
NEW_LABELS = {"syncPolicy": {"managedNamespaceMetadata": {"labels": {"team": "erp"}}}}
LATER = {"reconciledAt": "2999-01-01T00:00:00Z"}
# The status is of the present spec, and the last sync of an earlier one.
NOT_ATTEMPTED = {"operationState": {"syncResult": {"revision": "earlier"}}}
ONLY_TRIED = {"history": None, "operationState": {"operation": {"sync": {"dryRun": True}}}}
SYNCED_FROM_BIRTH = {"history": None, "operationState": None}


def moment(scene, patch=None, **fields):
    return Moment(application(scene, **(patch or {})), **{"goal": GOAL, **fields})


@pytest.mark.parametrize(
    ("found", "is_ready", "sync"),
    [
        (moment("healthy"), True, None),
        # It says Synced and Healthy, of the spec before.
        (moment("just-changed"), False, None),
        (moment("healthy", is_current=False), False, None),
        (moment("healthy", SYNCING), False, None),
        (moment("healthy", PROGRESSING), False, None),
        (moment("healthy", PROGRESSING, goal=Goal(WaitOptions(wait_for="synced"))), True, None),
        (moment("healthy", unmarked=[OLD]), False, Sync.ALL),
        (moment("healthy", unmarked=[OLD], requested=frozenset([Sync.ALL])), False, None),
        (moment("healthy", {"status": NOT_ATTEMPTED}), True, None),
        (moment("healthy", {"status": NOT_ATTEMPTED, "metadata": {"annotations": {SYNC_DUE: "true"}}}), True, Sync.ALL),
        (moment("healthy", {"spec": NEW_LABELS}, goal=GOAL.but(changed=True)), True, Sync.ALL),
        (moment("healthy", {"status": ONLY_TRIED}), True, Sync.ALL),
        (moment("healthy", {"status": SYNCED_FROM_BIRTH}, goal=GOAL.but(is_create=True)), True, Sync.ALL),
        (moment("left-the-source"), True, None),
        (moment("left-the-source", **PRUNING), False, Sync.PRUNE),
        (moment("left-the-source", **PRUNING, pruned=frozenset([OLD.key])), False, None),
        (moment("left-the-source", **PRUNING, pruned=frozenset([FILES.key])), False, Sync.PRUNE),
        (moment("left-the-source", pruning=[Item(OLD, Action.KEEP, unknown(Cause.NO_CACHE, ""))]), False, None),
        (moment("never-synced"), True, None),
        (moment("never-synced", goal=GOAL.but(first_sync=True)), False, Sync.ALL),
        (moment("sync-failed"), False, Sync.ALL),
        (moment("rendered-again"), False, None),
        (moment("rendered-again", {"status": LATER}), True, None),
        (moment("broken-source"), False, None),
        (moment("no-project"), False, None),
    ],
)
def test_what_is_ready_and_which_sync_is_due(found, is_ready, sync):
    assert (found.is_ready, found.sync_due) == (is_ready, sync)


@pytest.mark.parametrize(
    ("health", "waiting", "is_final"),
    [
        ("Progressing", {}, True),
        ("Progressing", {"on_failure": "rollback"}, False),
        ("Progressing", {"on_failure": "rollback", "wait_for": "synced"}, True),
        ("Healthy", {"on_failure": "rollback"}, True),
        ("Suspended", {"on_failure": "rollback"}, True),
    ],
)
def test_data_is_pruned_only_once_no_rollback_can_need_it(health, waiting, is_final):
    left = [{"kind": each, "name": each, "status": "OutOfSync", "requiresPruning": True} for each in ("Job", "Secret")]
    app = application("healthy", status={"health": {"status": health}, "resources": left})
    goal = Goal(WaitOptions(**waiting), removed=app.extra, sparing=Sparing(delete_volumes=True))
    asked, sparing = Moment(app, goal).to_prune
    assert (names(asked), sparing.delete_volumes, sparing.all_secrets) == ({"Job", "Secret"}, is_final, not is_final)


@pytest.mark.parametrize(
    ("found", "words"),
    [
        (moment("healthy"), None),
        (moment("never-synced"), "has no auto-sync"),
        (moment("rendered-again", {"status": LATER}), "has drifted"),
        (moment("left-the-source", pruning=[Item(FILES.because("it holds data"), Action.KEEP, YES)]), "it holds data"),
        (moment("healthy", {"status": {"health": {"status": "Suspended"}}}), "Suspended"),
    ],
)
def test_what_is_ready_and_not_quite_well_gets_a_warning(found, words):
    assert [words in each for each in found.warnings()] == ([True] if words else [])


def broken(message):
    conditions = [{"type": "ComparisonError", "message": f"Failed to load target state: {message}"}]
    return moment("broken-source", {"status": {"conditions": conditions}}, is_refreshed=True)


@pytest.mark.parametrize(
    ("found", "words"),
    [
        (moment("healthy", is_refreshed=True), None),
        (moment("sync-failed"), "a valid config key"),
        (moment("broken-source"), None),
        (moment("broken-source", is_refreshed=True), "app path does not exist"),
        (broken("connection refused"), None),
        (broken("`helm template .` failed exit status 1: EOF"), "EOF"),
        (broken("authentication required"), "argocd_repository"),
        (moment("no-project", is_refreshed=True), "does not exist"),
    ],
)
def test_only_what_will_not_pass_is_a_failure(found, words):
    failure = found.failure({}, "nonce")
    assert (failure.reason == "sync_failed" and words in str(failure)) if words else failure is None


def test_a_sync_that_had_failed_before_the_task_is_not_its_failure():
    found = moment("sync-failed")
    assert found.failure(found.app.last_sync, "nonce") is None
    assert [each["name"] for each in found.failure({}, "nonce").details["blockers"]] == ["shop-config"]


def test_a_wait_that_nothing_would_end_fails_at_once():
    extra = [{**each, "status": "OutOfSync", "requiresPruning": True} for each in application("healthy").resources]
    emptied = {"spec": {"syncPolicy": {"automated": {"prune": True}}}, "status": {"resources": extra}}
    missing = {"status": {**LATER, "health": {"status": "Missing"}}}
    found = [moment("healthy"), moment("never-synced"), moment("healthy", emptied), moment("rendered-again", missing)]
    assert [getattr(each.dead_end(), "reason", None) for each in found] == [None, None, "sync_failed", "stalled"]


def test_when_the_controller_owes_us_an_answer():
    asked = [application("healthy", metadata={"annotations": {REFRESH: "normal"}}), application("healthy", **SYNCING)]
    assert all(map(readiness.is_unanswered, [*asked, application("just-changed")]))
    assert not any(readiness.is_unanswered(application(each)) for each in ("healthy", "broken-source", "no-project"))
    assert [moment(each).needs_refresh for each in ("healthy", "broken-source")] == [False, True]
    assert [moment(each).is_auto_sync_due for each in ("healthy", "held")] == [False, True]


def test_progress_and_what_blocks_it():
    healthy, failed = snapshot("healthy"), application("sync-failed")
    assert readiness.rollout_progress(healthy.app, healthy.nodes).status == "Synced, Healthy"
    assert readiness.rollout_progress(failed, None).status == "OutOfSync; 0 of 1 objects synced"
    stuck, unseen = readiness.why_unready(failed, []), readiness.why_unready(application("healthy", status=None), [])
    assert (names(stuck.blockers), stuck.patience) == ({"shop-config"}, 0)
    assert ("check that it runs" in unseen.cause, unseen.patience > 0) == (True, True)
