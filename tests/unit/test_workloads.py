import pytest
from ansible_collections.gitops.lifecycle.plugins.module_utils._base.resources import Resource
from ansible_collections.gitops.lifecycle.plugins.module_utils._kinds.flux.workloads import why_unready


@pytest.mark.parametrize(
    ("strategy", "updated", "is_ready"),
    [
        ({}, 2, False),
        ({}, 3, True),
        ({"type": "OnDelete"}, 0, True),
        ({"rollingUpdate": {"partition": 2}}, 0, False),
        ({"rollingUpdate": {"partition": 2}}, 1, True),
    ],
)
def test_only_the_pods_that_a_rollout_replaces_must_be_up_to_date(strategy, updated, is_ready):
    head = {"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "bao", "generation": 2}}
    status = {"observedGeneration": 2, "replicas": 3, "readyReplicas": 3, "updatedReplicas": updated}
    found = Resource.from_manifest({**head, "spec": {"replicas": 3, "updateStrategy": strategy}, "status": status})
    assert (not why_unready(found)) == is_ready
