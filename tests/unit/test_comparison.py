import copy

import pytest
from ansible_collections.gitops.lifecycle.plugins.module_utils._base.errors import InputError
from ansible_collections.gitops.lifecycle.plugins.module_utils._decide.comparison import (
    equivalent,
    keeping,
    lost_fields,
    meaning,
    parse_path,
)
from hypothesis import given, settings
from hypothesis import strategies as st

FIELDS = st.sampled_from(
    ["source", "helm", "path", "prune", "syncOptions", "automated", "valuesObject", "revisionHistoryLimit"]
)
EMPTY = st.sampled_from([None, False, "", 0, [], {}])
LEAVES = EMPTY | st.sampled_from([True, "text", 3])
SPECS = st.dictionaries(
    FIELDS, st.recursive(LEAVES, lambda inner: st.lists(inner) | st.dictionaries(FIELDS, inner), max_leaves=10)
)
seeded = settings(derandomize=True, deadline=None, database=None)


@seeded
@given(SPECS)
def test_what_the_server_keeps_is_no_difference_and_loses_nothing(spec):
    assert equivalent(spec, meaning(spec))
    assert lost_fields(meaning(spec), meaning(meaning(spec)), "spec") == []


@seeded
@given(SPECS, EMPTY)
def test_an_empty_field_is_no_difference_except_in_helm_values(spec, empty):
    assert equivalent(spec, {**spec, "info": empty})
    assert not equivalent({**spec, "valuesObject": {"a": 1}}, {**spec, "valuesObject": {"a": 1, "b": empty}})


@seeded
@given(SPECS)
def test_a_removed_field_is_a_difference_and_is_named(spec):
    assert not equivalent({**spec, "project": "p"}, spec)
    assert lost_fields(meaning({**spec, "project": "p"}), meaning(spec), "spec") == ["spec.project"]


@seeded
@given(SPECS, SPECS)
def test_an_ignored_field_is_always_the_servers(desired, live):
    before = copy.deepcopy(desired)
    kept = keeping({"spec": desired}, {"spec": live}, [parse_path("spec.source")])["spec"]
    assert kept.get("source") == live.get("source")
    assert {**kept, "source": None} == {**before, "source": None}
    assert desired == before


def test_settings_that_mean_something_by_being_there():
    assert not equivalent({"syncPolicy": {"automated": {}}}, {})
    assert equivalent({"automated": {"prune": False}}, {"automated": {}})
    assert not equivalent({"revisionHistoryLimit": 0}, {})
    assert not equivalent({"steps": [{"maxUpdate": 0}]}, {"steps": [{}]})


def test_paths():
    desired, live = ({"spec": {"sources": [{"rev": name}, {"rev": name}]}} for name in ("ours", "theirs"))
    assert keeping(desired, live, [parse_path("spec.sources[*].rev")]) == live
    assert keeping(desired, live, [parse_path("/spec/sources/1/rev")])["spec"]["sources"] == [
        {"rev": "ours"},
        {"rev": "theirs"},
    ]
    with pytest.raises(InputError):
        parse_path("source.helm")
