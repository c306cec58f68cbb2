"""An edit means exactly what was asked, and leaves the rest of the text as its author wrote it."""

import pytest
from ansible_collections.gitops.lifecycle.plugins.module_utils._base.yaml_edit import edited
from ansible_collections.gitops.lifecycle.plugins.module_utils._base.yaml_text import load_mapping, merged, same
from hypothesis import given, settings
from hypothesis import strategies as st

TEXT = """\
---
# The plan.
image:
    repository: "odoo"   # pinned
    tag: '16.0'

# Sizes
sizes:
  small: { cpu: 1,  memory: ~ }
  octal: 0755
hosts:
- a.example   # first
- b.example
enabled: yes
script: |
  # not a comment
  run
# The end.
"""


def read(text):
    return load_mapping(text, "text")


@pytest.mark.parametrize(
    ("change", "old", "new"),
    [
        ({"image": {"tag": "17.0"}}, "'16.0'", "'17.0'"),
        ({"image": {"repository": "shop"}}, '"odoo"', '"shop"'),
        ({"image": {"pull": "no"}}, "'16.0'\n", "'16.0'\n    pull: \"no\"\n"),
        ({"hosts": ["a.example", "b.example", "1e3"]}, "- b.example\n", '- b.example\n- "1e3"\n'),
        ({"hosts": ["a.example"]}, "- b.example\n", ""),
        ({"enabled": False}, "yes", "false"),
        ({"sizes": {"octal": 1}}, "0755", "1"),
        ({"more": 1}, "# The end.\n", "# The end.\nmore: 1\n"),
    ],
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_only_the_change_differs(change, old, new, line_end):
    found = edited(TEXT.replace("\n", line_end), merged(read(TEXT), change))
    assert found == TEXT.replace(old, new).replace("\n", line_end)


def test_a_removed_key_leaves_the_comment_of_the_next():
    assert edited(TEXT, {**read(TEXT), "image": {"repository": "odoo"}}) == TEXT.replace("    tag: '16.0'\n", "")


@pytest.mark.parametrize("data", [{"a": {"x": 1}, "b": 2}, {"b": 2}])
def test_a_comment_between_two_changes_stays_with_its_key(data):
    assert edited("a: null\n# At most 3.\nb: 1\n", data).endswith("# At most 3.\nb: 2\n")


def test_a_change_below_an_anchor_does_not_reach_its_alias():
    text = "# Both.\na: &size\n  cpu: 1\nb: *size\n"
    found = edited(text, {"a": {"cpu": 2}, "b": {"cpu": 1}})
    assert (read(found), found.startswith("# Both.\n")) == ({"a": {"cpu": 2}, "b": {"cpu": 1}}, True)


@pytest.mark.parametrize("text", ["# Nothing yet.\n", "# Nothing yet.\n{}\n"])
def test_an_empty_file_keeps_its_comments(text):
    assert edited(text, {"a": 1}) == "# Nothing yet.\na: 1\n"


KEYS = st.sampled_from(["image", "tag", "sizes", "small", "hosts", "script", "on", "1", "new key"])
LEAVES = (
    st.none() | st.booleans() | st.integers(-9, 10**9) | st.sampled_from(["y", "0o7", "a: b", "# c", "x\ny\n", "", "é"])
)
CHANGES = st.recursive(
    LEAVES, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3), max_leaves=6
)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.dictionaries(KEYS, CHANGES, max_size=3))
def test_any_change_has_its_meaning_and_keeps_the_first_comment(change):
    wanted = merged(read(TEXT), change)
    found = edited(TEXT, wanted)
    assert same(read(found), wanted)
    assert "# The plan.\n" in found
