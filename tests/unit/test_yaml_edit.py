"""An edit means exactly what was asked, and leaves the rest of the text as its author wrote it."""

import pytest
from ansible_collections.gitops.lifecycle.plugins.module_utils._base import yaml_edit
from ansible_collections.gitops.lifecycle.plugins.module_utils._base.errors import LifecycleError
from ansible_collections.gitops.lifecycle.plugins.module_utils._base.yaml_text import (
    load_documents,
    load_mapping,
    merged,
)

TEXT = """\
---
# The plan, für 🏠.
image:
    repository: "odoo"   # pinned
    tag: '16.0'

# Sizes
sizes:
  small: { cpu: 1,  memory: ~ }
  octal: 0755
limits: {}  # none
hosts:
# The old one.
- a.example   # first
- b.example
enabled: yes
script: |
   # not a comment
   run

# The end.
"""


def edited(text, data):
    return yaml_edit.edited(text, [data], "text")


def changed(text, change):
    return edited(text, merged(load_mapping(text, "text", strict=False), change))


@pytest.mark.parametrize(
    ("change", "old", "new"),
    [
        ({"image": {"tag": "17.0"}}, "'16.0'", "'17.0'"),
        ({"image": {"repository": "shop"}}, '"odoo"', '"shop"'),
        ({"image": {"pull": "no"}}, "'16.0'\n", "'16.0'\n    pull: \"no\"\n"),
        ({"hosts": ["a.example", "b.example", "1e3"]}, "- b.example\n", '- b.example\n- "1e3"\n'),
        ({"hosts": ["new", "a.example", "b.example"]}, "hosts:\n", "hosts:\n- new\n"),
        ({"hosts": ["a.example"]}, "- b.example\n", ""),
        ({"enabled": False}, "yes", "false"),
        ({"sizes": {"octal": 1}}, "0755", "1"),
        ({"sizes": {"small": {"disk": "1Gi"}}}, "~ }", '~, disk: "1Gi" }'),
        ({"limits": {"cpu": 1}}, "limits: {}  # none\n", "limits:  # none\n    cpu: 1\n"),
        ({"script": "# not a comment\nwalk\n"}, "run", "walk"),
        ({"more": 1}, "run\n", "run\nmore: 1\n"),
    ],
)
@pytest.mark.parametrize(("mark", "line_end"), [("", "\n"), ("\ufeff", "\r\n")])
def test_only_the_change_differs(change, old, new, mark, line_end):
    assert changed(mark + TEXT.replace("\n", line_end), change) == mark + TEXT.replace(old, new).replace("\n", line_end)


@pytest.mark.parametrize(
    ("text", "data", "expected"),
    [
        ("a: 1\n# At most 3.\nb: 1\n", {"b": 2}, "# At most 3.\nb: 2\n"),
        ("a:\n# At most 3.\nb: 1", {"a": {"x": 1}, "b": 2}, "a:\n  x: 1\n# At most 3.\nb: 2"),
        ("a: # why\n  x: 1\nb: 1\n", {"a": None, "b": 1}, "a: null # why\nb: 1\n"),
        ("a: 1\n  # below\n", {"a": "x\ny\n"}, 'a: "x\\ny\\n"\n  # below\n'),
        ("a:\n- x: 1\n  z: 2\n", {"a": [{"z": 2}]}, "a:\n-\n  z: 2\n"),
        ("a: | # why\n  x\nb: 1\n", {"a": "y\nz\n", "b": 1}, "a: | # why\n  y\n  z\nb: 1\n"),
        ("a: >- # why\n  x\n", {"a": "y z"}, "a: y z # why\n"),
        ("a: [1, 2, 3]\n", {"a": [2]}, "a: [2]\n"),
        ("a: 1\nb: 2\na: 3\n", {"a": 4, "b": 2}, "a: 1\nb: 2\na: 4\n"),
        ("on: 1\n", {"true": 2}, "on: 2\n"),
        ('{\n  "a": 1,\n  "b": 2\n}\n', {"a": 1, "c": "x"}, '{\n  "a": 1, "c": "x"\n  \n}\n'),
        ("# Nothing yet.\n", {"a": 1}, "# Nothing yet.\na: 1\n"),
        ("# Nothing yet.\n{}\n", {"a": 1}, "# Nothing yet.\na: 1\n"),
        ("{}\n", {"a": 1}, "a: 1\n"),
        ("# Kept.\na: 1\n", {}, "# Kept.\n{}\n"),
        ("a: &x 1\nb: *x\n", {"a": 2, "b": 2}, "a: &x 2\nb: *x\n"),
        ("a: &x {k: 1}\nb: *x\n", {"a": {"k": 1}, "b": {"k": 2}}, "a: &x {k: 1}\nb:\n  k: 2\n"),
        ("a: &x {k: 1}\nb:\n  <<: *x\n", {"a": {"k": 1}, "b": {"k": 2}}, "a: &x {k: 1}\nb:\n  <<: *x\n  k: 2\n"),
    ],
)
def test_an_edit_of_each_shape(text, data, expected):
    assert edited(text, data) == expected


def test_each_document_of_a_manifest_is_edited_in_its_place():
    text = "# Source: a\nkind: A\n---\n---\n# Source: b\nkind: B\nspec:\n  replicas: 1  # few\n...\n"
    first, second = load_documents(text, "text")
    assert yaml_edit.edited(text, [first, merged(second, {"spec": {"replicas": 2}})], "text") == text.replace("1", "2")


@pytest.mark.parametrize(
    ("text", "change", "words"),
    [
        ("a: &size\n  cpu: 1\nb: *size\n", {"a": {"cpu": 2}}, "b.cpu would be wrong"),
        ("a:\r  b: 1\rc: 2\r", {"a": {"d": 1}}, "CR alone"),
        ("key: ENC[AES256_GCM,data:AA]\nsops: {mac: 'ENC[B]'}\n", {"key": "clear"}, "is encrypted"),
    ],
)
def test_what_no_edit_in_place_can_do_is_refused(text, change, words):
    with pytest.raises(LifecycleError, match=words):
        changed(text, change)
