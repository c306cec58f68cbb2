"""The unit tests decide on recorded answers. This shows that Argo CD still gives them."""

import pytest
from ansible_collections.gitops.lifecycle.plugins.module_utils._decide import comparison, ownership, secret_keys

from ..unit import snapshots
from . import scenes

# Their names are random, and nothing is decided by them.
MADE_BY_CONTROLLERS = ("Pod", "ReplicaSet", "ControllerRevision", "EndpointSlice", "Endpoints")


def what_decides(answers):
    """Leave out uids, times and commits, which differ on each lab."""
    snapshot = snapshots.from_answers(answers)
    app, found = snapshot.app, ownership.inventory(snapshot)
    entries = [[each.get(key) for key in ("kind", "name", "status", "requiresPruning")] for each in app.resources]
    return {
        "state": [app.sync_status, app.terminating, app.has_deployed, app.last_sync.get("phase"), app.finalizers],
        "is current": comparison.compared_with_spec(app),
        "conditions": sorted(each["type"] for each in app.status.get("conditions", [])),
        "listed": sorted(entries, key=str),
        "compared": {each.key: (bool(each.target), bool(each.live), each.differs) for each in snapshot.managed},
        "keys": secret_keys.compared(snapshot.managed),
        "owned": {
            each.resource.key: (each.owner.answer, each.cascades, each.kept_by, each.is_claim, each.resource.finalizers)
            for each in found.objects
            if each.resource.kind not in MADE_BY_CONTROLLERS
        },
        "strangers": [each.key for each in found.strangers],
    }


@pytest.mark.parametrize("course", scenes.COURSES)
@pytest.mark.essential
def test_the_snapshots_are_still_what_the_servers_say(lab, app, course):
    if lab.argocd_version != scenes.VERSION:
        pytest.skip(f"they are of Argo CD {scenes.VERSION}")
    for scene, answers in course(app):
        assert what_decides(answers) == what_decides(snapshots.recorded(scene)), scene
