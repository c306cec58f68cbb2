"""Which sync windows apply, when they are closed, and until when."""

import datetime
import itertools
import sys

import pytest
from ansible_collections.gitops.lifecycle.plugins.module_utils._decide import sync_windows as windows
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.site import Site

SITE = Site("shop", "argocd", "p", {"name": "eu", "namespace": "tenants"}, "")
SATURDAY_NOON = datetime.datetime.fromisoformat("2026-01-03T12:00:30+00:00").timestamp()


def window(kind, schedule, duration, **more):
    return {"kind": kind, "schedule": schedule, "duration": duration, **more}


def test_which_windows_apply():
    listed = [{}, {"applications": ["sh*"]}, {"clusters": ["us"]}, {"clusters": ["us"], "namespaces": ["*"]}]
    assert [windows.applies(each, SITE) for each in listed] == [False, True, False, True]
    assert not windows.applies({**listed[-1], "andOperator": True}, SITE)


def test_every_pair_of_windows():
    states = list(itertools.product(("allow", "deny"), (True, False), (True, False)))
    for pair in itertools.combinations_with_replacement(states, 2):
        assigned = [{"kind": kind, "manualSync": manual} for kind, _, manual in pair]
        found = windows.judged(assigned, [each for each, state in zip(assigned, pair) if state[1]], SITE)
        denying = [manual for kind, active, manual in pair if kind == "deny" and active]
        allowing = [(active, manual) for kind, active, manual in pair if kind == "allow"]
        unopened = [] if any(active for active, _ in allowing) else [manual for _, manual in allowing]
        assert found.closed.is_yes == bool(denying or unopened), pair
        assert found.admits_manual_sync == all(denying or unopened), pair


@pytest.mark.parametrize(
    ("assigned", "opening"),
    [
        ([window("deny", "0 11 * * *", "1h30m")], "03T12:30"),
        ([window("deny", "0 12 * * *", "2h", timeZone="Europe/Berlin")], "03T13:00"),
        ([window("deny", "0 11 * * *", "2h"), window("deny", "30 12 * * *", "2h")], "03T14:30"),
        ([window("allow", "0 9 * * 1-5", "8h")], "05T09:00"),
        ([window("allow", "0 9 * * 1-5", "8h"), window("deny", "0 0 5 1 *", "24h")], "06T09:00"),
        ([window("deny", "* * * * *", "1h")], None),
        ([window("deny", "whenever", "1h")], None),
    ],
)
def test_when_a_sync_is_next_allowed(assigned, opening):
    found = windows.next_opening(assigned, SATURDAY_NOON)
    assert (found and f"{found:%dT%H:%M}") == opening


def test_without_croniter_only_the_end_is_unknown(monkeypatch):
    monkeypatch.setitem(sys.modules, "croniter", None)
    assert windows.next_opening([window("deny", "0 11 * * *", "2h")], SATURDAY_NOON) is None
