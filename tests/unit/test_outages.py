"""Which passwords a commit may change while Argo CD cannot render."""

import pytest
from ansible_collections.gitops.lifecycle.plugins.module_utils._decide.outages import passwords_at_stake
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.application import GENERATE_PATHS, Application

from .snapshots import application, merged

HELD = {
    "syncPolicy": {"syncOptions": ["RespectIgnoreDifferences=true"]},
    "ignoreDifferences": [{"kind": "Secret", "jsonPointers": ["/data"]}],
}
IN_OUTAGE = application("healthy", spec={"syncPolicy": {"automated": {}}}, status={"resources": None})
SYNCED = IN_OUTAGE.status["history"][-1]["revision"]


def last_sync(*entries):
    return {"status": {"operationState": {"syncResult": {"resources": [*entries]}}}}


SECRET, CLAIM = ({"kind": kind, "name": "shop"} for kind in ("Secret", "PersistentVolumeClaim"))
UNCHANGED = last_sync({**SECRET, "message": "secret/shop unchanged"}, CLAIM)
SELF_HEAL = {"status": {"operationState": {"operation": {"sync": {"resources": [{"kind": "ConfigMap"}]}}}}}


@pytest.mark.parametrize(
    ("before", "after", "head", "changes_files", "kinds"),
    [
        ({}, {}, SYNCED, False, ["Secret"]),
        ({}, {}, "later", False, []),
        ({}, {}, "later", True, ["Secret"]),
        (UNCHANGED, {}, SYNCED, False, []),
        (UNCHANGED, {}, SYNCED, True, ["Secret"]),
        (last_sync(SECRET), {}, SYNCED, True, []),
        (SELF_HEAL, {}, SYNCED, False, ["Application"]),
        ({"metadata": {"annotations": {GENERATE_PATHS: "."}}}, {}, SYNCED, False, []),
        ({"spec": HELD}, {}, SYNCED, True, []),
        ({"spec": HELD}, {"ignoreDifferences": None}, "later", False, ["Secret"]),
        ({}, {"syncPolicy": None}, SYNCED, True, []),
        ({"spec": {"syncPolicy": None}}, {"syncPolicy": {"automated": {}}}, "later", False, ["Secret"]),
    ],
)
def test_only_its_last_sync_tells_of_a_password(before, after, head, changes_files, kinds):
    app = Application(merged(IN_OUTAGE.raw, before))
    new = Application(merged(app.raw, {"spec": after}))
    assert [each.kind for each in passwords_at_stake(app, new, head, changes_files=changes_files)] == kinds
