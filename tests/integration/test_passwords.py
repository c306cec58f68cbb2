"""A generated password stays as long as a volume does, whichever task would change it."""

import re

import pytest

from ..driver import fails, ok
from ..habits.habits import HOOK
from .habitual import Habitual, in_kubernetes_only, kinds
from .situations import warnings_of

pytestmark = in_kubernetes_only
RESPECTING = {"automated": {}, "syncOptions": ["RespectIgnoreDifferences=true"]}
SMALL = {"db.enabled": False}


@pytest.fixture
def tenant(lab, name):
    return Habitual(lab, name, "instance")


def password(subject, key="auth/password"):
    return subject.seen().keys.get(key)


@pytest.mark.parametrize(
    ("field", "rule", "holds"),
    [
        ("data", {"group": "*", "kind": "*", "jqPathExpressions": [".spec.replicas"]}, False),
        ("data", {"kind": "Secret", "jsonPointers": ["/data/password"]}, True),
        ("stringData", {"kind": "Secret", "jsonPointers": ["/data/password"]}, False),
        ("stringData", {"kind": "Secret", "jsonPointers": ["/data/password", "/stringData/password"]}, True),
    ],
)
def test_a_plain_update_is_refused_unless_its_spec_holds_it(lab, name, field, rule, holds):
    app = Habitual(lab, name, "plain")
    app.spec = {"syncPolicy": RESPECTING, "ignoreDifferences": [rule]}
    app.deploy({**SMALL, "auth.field": field})
    before = password(app)
    assert app.deploy({}) if holds else "RespectIgnoreDifferences" in app.refused({})["msg"]
    assert password(app) == before


def test_a_sync_that_would_change_it_is_refused_and_one_that_follows_the_values_is_not(lab, name):
    app = Habitual(lab, name, "plain", automated=False)
    app.deploy({**SMALL, "auth.host": "host-one", "auth.password": "given-password"})
    ok("argocd_sync", name=name)
    app.deploy({"auth.host": "host-two"})
    ok("argocd_sync", name=name)
    app.deploy({"auth.password": ""})
    fails("protected", "argocd_sync", name=name)
    assert password(app, "auth/url") == "postgres://app:given-password@host-two/app"
    app.deploy({"auth.enabled": False})
    assert "password" in warnings_of(ok("argocd_sync", name=name, prune=True, delete_volumes=True))
    assert password(app) == "given-password"


def test_a_plain_create_does_not_overwrite_the_one_that_a_delete_has_kept(lab, name):
    app = Habitual(lab, name, "plain")
    app.deploy({"files.enabled": False})
    before = password(app)
    app.delete()
    app.refused({})
    assert password(app) == before
    app.deploy({}, rotate_secrets=[f"{name}-auth/password"])
    assert password(app) not in (before, None)


@pytest.mark.essential
def test_it_is_held_from_the_first_sync(lab, tenant, relay):
    argocd, first = relay(lab.argocd_url), []

    def render_again(request):
        if not first and (found := password(tenant)):
            first.append(found)
            tenant.refresh("hard")
            ok("argocd_sync", name=tenant.name, always=True)

    argocd.before = render_again
    tenant.deploy(SMALL, argocd_url=argocd.url)
    assert [password(tenant)] == first
    (entry,) = tenant.live()["spec"]["ignoreDifferences"]
    assert entry["jsonPointers"] == ["/data/password", "/stringData/password"]


def test_a_chart_that_generates_nothing_is_left_without_our_rules(tenant):
    tenant.deploy({**SMALL, "auth.password": "given-password"})
    assert not {"ignoreDifferences", "RespectIgnoreDifferences=true", "secrets"} & {
        *re.findall(r"[\w=]+", str(tenant.live()["spec"]) + str(tenant.live()["metadata"]["annotations"]))
    }


def test_it_follows_the_values_and_stays_when_they_no_longer_give_it(tenant):
    tenant.deploy({**SMALL, "auth.field": "stringData", "auth.host": "host-one"})
    tenant.deploy({"auth.password": "given-password", "auth.host": "host-two"})
    before = tenant.seen().keys
    assert before["auth/url"] == "postgres://app:given-password@host-two/app"
    tenant.deploy({"auth.password": ""})
    tenant.deploy({"auth.token": True})
    assert before.items() <= tenant.seen().keys.items()


def test_no_prune_takes_it_while_a_volume_stays(tenant):
    tenant.deploy({"files.enabled": False})
    before = tenant.seen()
    assert "password" in warnings_of(tenant.deploy({"auth.enabled": False, "db.enabled": False}))
    tenant.deploy({}, delete_volumes=True)
    ok("argocd_sync", name=tenant.name, prune=True)
    tenant.deploy({"auth.enabled": True, "db.enabled": True})
    assert (tenant.seen().keys, tenant.seen().volumes) == (before.keys, before.volumes)


def test_an_update_that_may_be_rolled_back_does_not_overwrite_it(tenant):
    tenant.deploy(SMALL)
    before = password(tenant)
    assert "rollback" in tenant.refused({"auth.password": "given-password"}, on_failure="rollback")["msg"]
    assert password(tenant) == before


@pytest.mark.parametrize(
    ("path", "key"), [("auth.host", "url"), ("auth.adminPassword", "htpasswd")], ids=["in clear", "hashed"]
)
def test_a_kept_key_that_depends_on_a_changed_value_must_be_rotated(tenant, path, key):
    tenant.deploy({**SMALL, path: "the-old-text"})
    before, rotating = tenant.seen().keys, [f"{tenant.name}-auth/{key}"]
    assert tenant.refused({path: "the-new-text"})["suggested_options"] == [{"rotate_secrets": rotating}]
    tenant.deploy({path: "the-new-text"}, rotate_secrets=rotating)
    after = tenant.seen().keys
    assert (after[f"auth/{key}"] != before[f"auth/{key}"], after["auth/password"]) == (True, before["auth/password"])
    tenant.deploy({})
    assert tenant.seen().keys == after


def test_rotate_secrets_changes_it_once_with_no_commit(lab, tenant):
    commit = tenant.deploy({**SMALL, "auth.token": True})["commit"]
    before, asked = tenant.seen().keys, {**tenant.identity, "rotate_secrets": [f"{tenant.name}-auth/password"]}
    assert (
        "nearest"
        in fails("invalid_input", tenant.module, **{**asked, "rotate_secrets": [f"{tenant.name}-auth/pasword"]})["msg"]
    )
    assert ok(tenant.module, **asked, check=True)["changed"]
    assert ok(tenant.module, **asked)["commit"] == commit
    after = tenant.seen().keys
    assert [key for key in before if before[key] != after[key]] == ["auth/password"]
    tenant.deploy({})
    assert tenant.seen().keys == after


def test_one_that_a_restore_gives_takes_effect(tenant):
    tenant.deploy({"files.enabled": False})
    tenant.delete()
    tenant.deploy({"auth.password": "given-password"}, reuse_data=True)
    assert password(tenant) == "given-password"


@pytest.mark.parametrize("kind", kinds())
def test_a_hook_must_get_it_from_the_values(lab, name, kind):
    subject = Habitual(lab, name, kind)
    subject.deploy({**SMALL, "auth.annotations": HOOK})
    before = password(subject)
    assert "hook" in subject.refused({})["msg"]
    assert password(subject) == before
    subject.deploy({"auth.password": before})
    subject.deploy({})
    subject.refused({"auth.password": ""})
    assert password(subject) == before


def test_it_is_held_once_its_secret_is_no_hook_any_more(tenant):
    tenant.deploy({**SMALL, "auth.annotations": HOOK})
    before = password(tenant)
    tenant.deploy({"auth.annotations": {}})
    assert password(tenant) == before


def test_an_adoption_keeps_it_after_the_cache_is_lost(lab, tenant):
    app = Habitual(lab, tenant.name, "plain")
    app.deploy(SMALL)
    before = password(app)
    app.refresh("hard")
    tenant.deploy(SMALL, adopt=True)
    tenant.deploy({})
    assert password(tenant) == before


def test_a_helm_parameter_that_gives_it_takes_effect(tenant):
    tenant.deploy(SMALL)
    helm = {"parameters": [{"name": "auth.password", "value": "a-chosen-password"}]}
    ok(tenant.module, code=tenant.name, application={"spec": {"sources": [{"helm": helm}]}})
    assert password(tenant) == "a-chosen-password"
