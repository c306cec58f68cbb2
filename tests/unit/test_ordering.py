import pytest
from ansible_collections.gitops.lifecycle.plugins.module_utils._base.errors import InputError
from ansible_collections.gitops.lifecycle.plugins.module_utils._base.ordering import waves


def test_independent_names_share_a_wave():
    graph = {"nats": ["spire"], "openbao": ["spire", "elsewhere"], "spire": ["crds"], "crds": []}
    assert waves(graph) == [["crds"], ["spire"], ["nats", "openbao"]]


def test_a_cycle_is_named_in_the_direction_of_depends_on():
    with pytest.raises(InputError, match="a -> b -> c -> a"):
        waves({"a": ["b"], "b": ["c"], "c": ["a"]})
