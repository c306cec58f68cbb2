"""Which keys of a Secret an Application holds, before, during and after a change."""

import pytest
from ansible_collections.gitops.lifecycle.plugins.module_utils._decide import secret_keys
from ansible_collections.gitops.lifecycle.plugins.module_utils._decide.comparison import equivalent
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.application import REFRESH, Application
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.objects import Passwords

from .snapshots import application, snapshot

PASSWORD = {("", "Secret", "tenants", "shop-auth"): frozenset(["password"])}
BOTH = secret_keys.parsed("tenants/shop-auth/password tenants/shop-auth/username")
THEIRS = {"kind": "Deployment", "jsonPointers": ["/spec/replicas"]}


def test_a_generated_key_is_one_that_a_second_rendering_changes():
    equal, different, new = secret_keys.compared(snapshot("rendered-again").managed)
    assert (secret_keys.as_text(equal), different, new) == ("tenants/shop-auth/username", PASSWORD, {})
    assert secret_keys.parsed(f"{secret_keys.as_text(different)} nonsense") == PASSWORD
    assert secret_keys.common(secret_keys.union(equal, different), different) == PASSWORD


@pytest.mark.parametrize(
    ("entry", "is_respected", "is_held"),
    [
        ({"kind": "Secret", "jsonPointers": ["/data/password"]}, True, True),
        ({"kind": "Secret", "jsonPointers": ["/data/password"]}, False, False),
        ({"kind": "Secret", "jsonPointers": ["/data/username"]}, True, False),
        ({"kind": "Secret", "name": "other", "jsonPointers": ["/data"]}, True, False),
        ({"kind": "*", "group": "*", "jqPathExpressions": [".data"]}, True, True),
        ({"kind": "*", "group": "*", "jqPathExpressions": [".spec.replicas"]}, True, False),
    ],
)
def test_when_a_sync_leaves_a_password_as_it_is(entry, is_respected, is_held):
    policy = {"syncOptions": [secret_keys.RESPECT] * is_respected}
    app = application("rendered-again", spec={"ignoreDifferences": [entry], "syncPolicy": policy})
    assert secret_keys.held(app, PASSWORD, ["data"]) == (PASSWORD if is_held else {})
    assert secret_keys.held(app, PASSWORD) == {}


def manifest(*options):
    return {
        "metadata": {"name": "shop"},
        "spec": {"ignoreDifferences": [THEIRS], "syncPolicy": {"syncOptions": [*options]}},
    }


@pytest.mark.parametrize("options", [[], [secret_keys.RESPECT]])
@pytest.mark.parametrize("generated", [{}, PASSWORD])
def test_a_new_secret_is_held_whole_and_then_only_in_what_is_generated(options, generated):
    first = Application(secret_keys.holding(manifest(*options), Passwords(first=BOTH)))
    assert secret_keys.held(first, BOTH) == secret_keys.unsettled(first) == BOTH
    after = Application(secret_keys.settled(first, BOTH, generated))
    assert (secret_keys.held(after, BOTH), secret_keys.kept(after), secret_keys.unsettled(after)) == (
        generated,
        generated,
        {},
    )
    assert generated or equivalent(after.spec, manifest(*options)["spec"])
    assert after.spec["ignoreDifferences"][0] == THEIRS


def test_a_key_is_released_only_with_a_new_rendering_and_is_then_looked_at_again():
    passwords = Passwords(generated=BOTH, released=PASSWORD)
    before = secret_keys.holding(manifest(), passwords)
    assert secret_keys.held(Application(before), BOTH) == BOTH
    assert secret_keys.releasing(before, Passwords(generated=BOTH)) == before
    after = Application(secret_keys.releasing(before, passwords))
    assert (secret_keys.held(after, PASSWORD), secret_keys.unsettled(after)) == ({}, PASSWORD)
    assert (after.annotations[REFRESH], secret_keys.as_option(secret_keys.kept(after))) == (
        "hard",
        ["shop-auth/username"],
    )
