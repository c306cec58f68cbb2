"""Every version must open the fixtures of every earlier one. Never edit them; add a folder for a new format."""

import dataclasses
import json
from pathlib import Path

import pytest
from ansible_collections.gitops.lifecycle.plugins.module_utils._base.errors import LifecycleError
from ansible_collections.gitops.lifecycle.plugins.module_utils._base.resources import Resource
from ansible_collections.gitops.lifecycle.plugins.module_utils._ledger import codec
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.record import (
    HISTORY_LENGTH,
    Intent,
    Operation,
    Record,
    Stage,
)

FIXTURES = Path(__file__).parents[1] / "fixtures" / "format-1"


@pytest.mark.parametrize("name", ["forced.json", "deleting.json"])
def test_a_record_of_format_1_opens_whole(name):
    content = (FIXTURES / name).read_bytes()
    record = codec.decode(content, name)
    assert json.loads(codec.encode(record)) == {**json.loads(content), "format": 2}
    assert record.operation.is_unfinished_delete == (name == "deleting.json")
    assert [each.kind for each in record.leftovers] == (["ConfigMap"] if name == "forced.json" else [])


@pytest.mark.parametrize("name", ["deleted-instance", "deleting-application", "kept-password"])
def test_a_record_of_version_1_1_opens_whole(name):
    content = (FIXTURES.with_name("format-2") / f"{name}.json").read_bytes()
    assert json.loads(codec.encode(codec.decode(content, name))) == {**json.loads(content), "format": 2}


@pytest.mark.parametrize(
    ("content", "words"), [(b'{"format": 3}', "Upgrade"), (b"[]", "not a ledger record"), (b"", "not a ledger record")]
)
def test_what_cannot_be_read_is_refused(content, words):
    with pytest.raises(LifecycleError, match=words):
        codec.decode(content, "the record")


def test_the_log_keeps_the_newest_operations():
    record = Record("code")
    for number in range(HISTORY_LENGTH * 2):
        record = record.starting(Operation(str(number)))
    assert [int(each.id) for each in record.log] == list(range(HISTORY_LENGTH - 1, HISTORY_LENGTH * 2))


@pytest.mark.parametrize(
    ("field", "value"), [("lease", {}), ("lease", True), ("claims", None), ("operation", []), ("site", 1)]
)
def test_a_field_that_was_broken_by_hand_is_named(field, value):
    data = {**json.loads((FIXTURES / "forced.json").read_text()), field: value}
    with pytest.raises(LifecycleError, match=f"its field {field} "):
        codec.decode(json.dumps(data).encode(), "the record")


@pytest.mark.parametrize("stage", Stage)
def test_what_is_new_survives_and_leaves_the_fields_of_format_1_as_they_were(stage):
    old = codec.decode((FIXTURES / "deleting.json").read_bytes(), "the record").with_operation(stage=stage)
    new = old.with_operation(intent=Intent(keep_volumes=True, repository=old.operation.intent.repository)).but(
        site=dataclasses.replace(old.site, cluster_url="https://one.example"),
        removed=[Resource("", "Secret", "n", "s", "1")],
    )
    assert codec.decode(codec.encode(new), "the record") == new
    stored = json.loads(codec.encode(new))
    del stored["removed"], stored["site"]["cluster_url"], stored["operation"]["intent"]["keep_volumes"]
    assert stored == json.loads(codec.encode(old))
