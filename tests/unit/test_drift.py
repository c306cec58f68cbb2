"""When objects that are OutOfSync after a good sync will stay so."""

import pytest
from ansible_collections.gitops.lifecycle.plugins.module_utils._decide.drift import Drift, judged
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.application import Application

ENTRY = {"kind": "ConfigMap", "namespace": "tenants", "name": "c"}


def application(*, self_heal=False, healed=False, seconds_later=0, **entry):
    synced = {"finishedAt": "2026-01-01T00:00:00Z", "operation": {"sync": {"resources": [ENTRY] if healed else []}}}
    status = {
        "resources": [{**ENTRY, "status": "OutOfSync", **entry}],
        "operationState": synced,
        "reconciledAt": f"2026-01-01T00:00:{seconds_later:02}Z",
    }
    spec = {"syncPolicy": {"automated": {"selfHeal": self_heal}}}
    return Application({"metadata": {"name": "shop"}, "spec": spec, "status": status})


@pytest.mark.parametrize(
    ("state", "verdict"),
    [
        ({"status": "Synced"}, Drift.NONE),
        ({"requiresPruning": True}, Drift.NONE),
        ({"seconds_later": 1}, Drift.UNCERTAIN),
        ({"seconds_later": 5}, Drift.LASTING),
        ({"self_heal": True, "seconds_later": 50}, Drift.HEALING),
        ({"self_heal": True, "healed": True}, Drift.UNCERTAIN),
        ({"self_heal": True, "healed": True, "seconds_later": 2}, Drift.LASTING),
        ({"self_heal": True, "healed": True, "seconds_later": 50, "health": {"status": "Missing"}}, Drift.HEALING),
    ],
)
def test_only_a_fresh_comparison_after_the_last_remedy_is_final(state, verdict):
    assert judged(application(**state)) is verdict
