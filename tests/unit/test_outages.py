"""Which changes put data at stake while Argo CD cannot render."""

import pytest
from ansible_collections.gitops.lifecycle.plugins.module_utils._decide.outages import is_at_stake, is_exposed
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.application import GENERATE_PATHS, Application

from .snapshots import application, merged

HELD = {
    "syncPolicy": {"syncOptions": ["RespectIgnoreDifferences=true"]},
    "ignoreDifferences": [{"kind": "Secret", "jsonPointers": ["/data"]}],
}
PRUNING = {"syncPolicy": {"automated": {"prune": True}}}
IN_OUTAGE = application("healthy", spec={"syncPolicy": {"automated": {}}}, status={"resources": None})
SYNCED = IN_OUTAGE.status["history"][-1]["revision"]


def last_sync(*entries):
    return {"status": {"operationState": {"syncResult": {"resources": [*entries]}}}}


SECRET, CLAIM = ({"kind": kind, "name": "shop"} for kind in ("Secret", "PersistentVolumeClaim"))
UNCHANGED = last_sync({**SECRET, "message": "secret/shop unchanged"}, CLAIM)
SELF_HEAL = {"status": {"operationState": {"operation": {"sync": {"resources": [{"kind": "ConfigMap"}]}}}}}


@pytest.mark.parametrize(
    ("before", "after", "head", "changes_files", "expected"),
    [
        ({}, {}, SYNCED, False, True),
        ({}, {}, "later", False, False),
        ({}, {}, "later", True, True),
        (UNCHANGED, {}, SYNCED, False, False),
        (UNCHANGED, {}, SYNCED, True, True),
        (last_sync(SECRET), {}, SYNCED, True, False),
        (last_sync(CLAIM), {}, SYNCED, False, False),
        (last_sync(CLAIM), {}, SYNCED, True, True),
        (last_sync({"group": "apps", "kind": "Deployment", "name": "shop"}), {}, SYNCED, True, False),
        (last_sync({"group": "apps", "kind": "Deployment", "name": "shop"}, SECRET), {}, SYNCED, True, True),
        (SELF_HEAL, {}, SYNCED, False, True),
        ({"metadata": {"annotations": {GENERATE_PATHS: "."}}}, {}, SYNCED, False, False),
        ({"spec": HELD}, {}, SYNCED, False, False),
        ({"spec": HELD}, {}, SYNCED, True, True),
        ({"spec": HELD}, {"ignoreDifferences": None}, "later", False, True),
        ({}, HELD, SYNCED, False, True),
        ({}, {"syncPolicy": None}, SYNCED, False, False),
        ({}, {"syncPolicy": None}, SYNCED, True, True),
        ({}, {"destination": {"namespace": "other"}}, SYNCED, False, False),
        ({}, {"destination": {"namespace": "other"}}, SYNCED, True, True),
        ({"spec": {"syncPolicy": None}}, {"syncPolicy": {"automated": {}}}, "later", False, True),
        ({"spec": PRUNING}, {"syncPolicy": {"automated": {"prune": False}}}, "later", False, False),
        ({}, PRUNING, "later", False, True),
    ],
)
def test_only_its_last_sync_tells_of_its_data(before, after, head, changes_files, expected):
    app = Application(merged(IN_OUTAGE.raw, before))
    new = Application(merged(app.raw, {"spec": after}))
    assert is_at_stake(app, new, head, changes_files=changes_files, may_be_random=True) == expected


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ({}, {}, True),
        (last_sync(SECRET), {}, False),
        ({}, {"syncPolicy": None}, False),
        ({"spec": PRUNING}, {"syncPolicy": {"automated": {"prune": False}}}, False),
        ({"spec": PRUNING}, {"syncPolicy": {"automated": {"prune": False}}, "source": {"path": "other"}}, True),
        ({}, PRUNING, True),
    ],
)
def test_a_change_that_nothing_has_rendered_may_be_any(before, after, expected):
    app = Application(merged(IN_OUTAGE.raw, before))
    assert is_exposed(app, Application(merged(app.raw, {"spec": after}))) == expected
