"""When a token is due, which state a rollback goes back to, and which fields cannot change."""

import pytest
from ansible_collections.gitops.lifecycle.plugins.module_utils._base.errors import LifecycleError
from ansible_collections.gitops.lifecycle.plugins.module_utils._base.task import Task
from ansible_collections.gitops.lifecycle.plugins.module_utils._engine import rollback
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.options import WaitOptions

from ..driver import plugin

tokens = plugin("module_utils._kinds.argocd_settings.token")
versions = plugin("module_utils._kinds.instance.versions")
record = plugin("module_utils._model.record")
immutable = plugin("module_utils._decide.immutable")


@pytest.mark.parametrize(
    ("lives", "options", "now", "is_due"),
    [
        ([], {}, 0, True),
        ([0], {}, 10**9, False),
        ([0, 0], {}, 0, True),
        ([0], {"rotate": True}, 0, True),
        ([0], {"expires_in": 100}, 0, True),
        ([100], {}, 0, True),
        ([100], {"expires_in": 100}, 99, False),
        ([100], {"expires_in": 100}, 100, True),
        ([100], {"expires_in": 100, "renew_before": 30}, 69, False),
        ([100], {"expires_in": 100, "renew_before": 30}, 70, True),
        ([0], {"renew_after": 50}, 49, False),
        ([0], {"renew_after": 50}, 50, True),
    ],
)
def test_a_token_is_due(lives, options, now, is_due):
    ours = [tokens.Token("ci.0", 1000, life and 1000 + life) for life in lives]
    assert bool(tokens.why_due(ours, tokens.Options("ci", **options), 1000 + now)) == is_due


def update(status, before, commit, *, was_healthy=True):
    """A commit is one letter, seven times."""
    after = record.Version(commit * 7, was_healthy=True) if status == "succeeded" else None
    begun = record.Version(before * 7, was_healthy=was_healthy)
    return record.Operation(
        f"op-{commit}", record.UPDATE, status, uid="u", commit=commit * 7, before=begun, after=after
    )


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ([update("failed", "a", "b")], "a"),
        ([update("succeeded", "b", "c"), update("succeeded", "a", "b")], "b"),
        ([update("failed", "b", "c", was_healthy=False), update("running", "a", "b")], "a"),
        # What broke after a good update is not that update's fault.
        ([update("failed", "b", "c", was_healthy=False), update("succeeded", "a", "b")], "b"),
    ],
)
def test_an_update_is_undone_with_the_failed_tries_before_it(changes, expected):
    assert versions.attempts(changes)[-1][1].commit == expected * 7


def test_only_a_state_that_was_healthy_can_be_named():
    changes = [update("failed", "b", "c"), update("succeeded", "a", "b")]
    assert [versions.named(changes, each * 7, "acme").commit for each in "ab"] == ["a" * 7, "b" * 7]
    for name in ("c" * 7, "d" * 7, "b"):
        with pytest.raises(LifecycleError, match="bbbbbbb, aaaaaaa"):
            versions.named(changes, name, "acme")


def claim(size):
    return {"spec": {"resources": {"requests": {"storage": size}}}}


@pytest.mark.parametrize(
    ("kind", "before", "after", "is_refused"),
    [
        ("PersistentVolumeClaim", claim("1Gi"), claim("2Gi"), False),
        ("PersistentVolumeClaim", claim("1Gi"), claim("1024Mi"), False),
        ("PersistentVolumeClaim", claim("1Gi"), claim("1G"), True),
        ("StatefulSet", {"spec": {"serviceName": "a"}}, {"spec": {"serviceName": "b"}}, True),
        ("StatefulSet", {"spec": {"replicas": 1}}, {"spec": {"replicas": 2}}, False),
        ("ConfigMap", {"data": {"a": "1"}}, {"data": {"a": "2"}}, False),
        ("ConfigMap", {"immutable": True, "data": {"a": "1"}}, {"immutable": True, "data": {"a": "2"}}, True),
    ],
)
def test_a_field_that_cannot_change(kind, before, after, is_refused):
    assert bool(immutable.changed(kind, before, after)) == is_refused


def test_a_rollback_that_fails_too_gives_its_own_next_step_and_no_other():
    def change():
        raise LifecycleError("stalled", "it has stalled", advice="Look at its pods.")

    def undo(error):
        raise LifecycleError("conflict", "someone has committed since", advice="Name a commit.")

    with pytest.raises(LifecycleError) as raised:
        rollback.on_failure(Task({}), WaitOptions(on_failure="rollback"), change, undo)

    assert (raised.value.reason, raised.value.details["rolled_back"]) == ("stalled", False)
    assert (str(raised.value).endswith("Name a commit."), "pods" in str(raised.value)) == (True, False)
