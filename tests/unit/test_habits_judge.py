"""The judge of the sequences finds each breach, and none in what a task was allowed."""

import pytest

from ..habits.judge import Done, Seen, violations

VALUES = {"auth.enabled": True, "auth.password": "", "auth.host": "", "auth.adminPassword": ""}
BY_COLOUR = {
    "red": {**VALUES, "colour": "red"},
    "blue": {**VALUES, "colour": "blue"},
    "given": {**VALUES, "colour": "given", "auth.password": "a-given-password"},
    "moved": {**VALUES, "colour": "moved", "auth.host": "host-two"},
}
VOLUMES, KEYS = {"files": "1", "db": "2"}, {"auth/password": "random"}
BEFORE, NAMED = Seen(VOLUMES, KEYS, "red"), {"deleted": [{"uid": "1"}]}


def update(colour="blue", result=None, **more):
    return Done("update", result or {}, BY_COLOUR[colour], **more)


@pytest.mark.parametrize(
    ("done", "after", "breach"),
    [
        (update(), Seen(VOLUMES, KEYS, "blue"), ""),
        (update(result=NAMED), Seen({"files": "3", "db": "2"}, KEYS, "blue"), "gone unasked"),
        (update(delete_volumes=True), Seen({"db": "2"}, KEYS, "blue"), "in no list"),
        (update(result=NAMED, delete_volumes=True), Seen({"db": "2"}, KEYS, "blue"), ""),
        (Done("delete", NAMED, is_delete=True), Seen({"db": "2"}, KEYS), ""),
        (Done("delete", NAMED, is_delete=True), Seen({"db": "2"}, {}), "auth/password has changed or gone"),
        (update(), Seen(VOLUMES, {"auth/password": "another"}, "blue"), "auth/password has changed"),
        (update(rotates=("auth/password",)), Seen(VOLUMES, KEYS, "blue"), "not rotated"),
        (update("given"), Seen(VOLUMES, KEYS, "given"), "a given password has not arrived"),
        (update("moved"), Seen(VOLUMES, KEYS, "moved"), "a host has not arrived"),
        (update(), BEFORE, "the change has not arrived"),
        (update(result={"reason": "protected"}), BEFORE, ""),
        (update(result={"reason": "protected"}), Seen(VOLUMES, KEYS, "blue"), "a refused change has arrived"),
        (update(result={"reason": "timeout"}), BEFORE, "fails with timeout"),
    ],
)
def test_the_verdict(done, after, breach):
    found = [*violations(BEFORE, done, after, BY_COLOUR)]
    assert [breach in each for each in found] == [True] * bool(breach)
