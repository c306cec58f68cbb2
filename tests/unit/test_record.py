"""Every version must open the fixtures of every earlier one. Never edit them; add a folder for a new format."""

import dataclasses
import json
from pathlib import Path

import pytest
from ansible_collections.gitops.lifecycle.plugins.module_utils._base.errors import LifecycleError
from ansible_collections.gitops.lifecycle.plugins.module_utils._ledger.record import HISTORY_LENGTH, Operation, Record

FIXTURES = Path(__file__).parents[1] / "fixtures" / "format-1"


@pytest.mark.parametrize("name", ["forced.json", "deleting.json"])
def test_a_record_of_format_1_opens_whole(name):
    content = (FIXTURES / name).read_bytes()
    record = Record.parse(content, name)
    assert dataclasses.asdict(record) == json.loads(content)
    assert record.operation.is_unfinished_delete == (name == "deleting.json")
    assert [each.kind for each in record.leftovers] == (["ConfigMap"] if name == "forced.json" else [])


@pytest.mark.parametrize(
    ("content", "words"), [(b'{"format": 2}', "Upgrade"), (b"[]", "not a ledger record"), (b"", "not a ledger record")]
)
def test_what_cannot_be_read_is_refused(content, words):
    with pytest.raises(LifecycleError, match=words):
        Record.parse(content, "the record")


def test_the_log_keeps_the_newest_operations():
    record = Record("code")
    for number in range(HISTORY_LENGTH * 2):
        record = record.starting(Operation(str(number)))
    assert [int(each["id"]) for each in record.log] == list(range(HISTORY_LENGTH - 1, HISTORY_LENGTH * 2))
