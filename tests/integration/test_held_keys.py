"""A key that is held whole must not swallow a change, whatever a chart has put into it."""

import base64
import json

import pytest

from ..driver import Job, fails, ok
from .habitual import OwnChart, in_kubernetes_only
from .situations import warnings_of
from .subjects import Tenant
from .test_review import merge

pytestmark = in_kubernetes_only
RANDOM = "(randAlphaNum 16)"
FILE = r'(printf "admin = %s\nlist = %v\nhost = %s\ndb = %s\n" $random .Values.list .Values.host .Values.password)'
SETTINGS = {"list": True, "host": "replica.databasehost1", "password": "Given1Password"}


def test_a_file_with_a_random_line_holds_back_no_setting(lab, name, relay):
    tenant, argocd = OwnChart(lab, name, {"app.ini": FILE}), relay(lab.argocd_url)
    tenant.deploy(SETTINGS)
    before = tenant.keys()
    for change in ({"list": False}, {"host": "replica.databasehost2"}, {"password": "Other1Password"}):
        refusal = tenant.refused(change, argocd_url=argocd.url)
        assert refusal["suggested_options"] == [{"rotate_secrets": [f"{name}-auth/app.ini"]}]
    assert not [each for each in argocd.requests if b"Other1Password" in each.body]
    assert "kept" not in warnings_of(tenant.deploy({}))
    assert tenant.keys() == before


def test_a_new_chart_that_changes_such_a_file_is_refused(lab, name):
    tenant = OwnChart(lab, name, {"app.ini": FILE})
    tenant.deploy(SETTINGS)
    tenant.publish_branch("next", {"app.ini": FILE.replace("admin =", r"signup = off\nadmin =")})
    assert "app.ini" in tenant.refused({}, chart_revision="next")["msg"]


def test_a_random_part_that_looks_like_any_text_holds_back_no_setting(lab, name):
    text = r'(printf "password = %s\nlist = %v\n" (randAscii 20) .Values.list)'
    tenant = OwnChart(lab, name, {"app.ini": text})
    tenant.deploy({"list": True})
    tenant.deploy({})
    assert "app.ini" in tenant.refused({"list": False})["msg"]


def test_a_change_is_refused_if_nothing_tells_whether_a_file_holds_it_back(lab, name):
    tenant = OwnChart(lab, name, {"app.ini": r'(printf "%s\nlist = %v\n" (randAscii 20) .Values.list)'})
    tenant.deploy({"list": True})
    assert "app.ini" in tenant.refused({"list": False})["msg"]


def test_a_secret_that_shows_nowhere_is_refused_only_for_a_key_that_may_have_it(lab, name):
    keys = {"joined": "(print .Values.password $random)", "digest": "(print $random .Values.password | sha256sum)"}
    tenant = OwnChart(lab, name, {**keys, "other": RANDOM})
    tenant.deploy({"password": "Given1Password"})
    (asked,) = tenant.refused({"password": "Given2Password"})["suggested_options"]
    assert asked == {"rotate_secrets": [f"{name}-auth/digest", f"{name}-auth/joined"]}


def test_a_new_chart_that_makes_a_key_constant_has_given_nothing(lab, name):
    tenant = OwnChart(lab, name, {"password": RANDOM, "smtp": ".Values.smtpPassword"})
    tenant.deploy({"smtpPassword": "first-one"})
    before = tenant.keys()["password"]
    tenant.publish_branch("next", {"password": '"changeme"', "smtp": ".Values.smtpPassword"})
    assert "password" in tenant.refused({"smtpPassword": "second-one"}, chart_revision="next")["msg"]
    assert tenant.keys()["password"] == before


def test_a_password_that_a_killed_job_has_committed_takes_effect(lab, name, relay):
    tenant = OwnChart(lab, name, {"password": "(.Values.password | default $random)"})
    tenant.deploy({})
    asked, gitea = tenant.params({"password": "given-password"}), relay(lab.gitea_url)

    def kill_after_the_commit(request):
        if request.writes and "/contents" in request.path and b"candidate" not in request.body:
            job.kill()

    gitea.after = kill_after_the_commit
    job = Job(tenant.module, **asked, gitea_url=gitea.url)
    assert job.result() is None
    tenant.age_lease()
    ok(tenant.module, **asked)
    assert tenant.keys() == {"password": "given-password"}


def test_a_generated_certificate_holds_back_no_host(lab, name):
    tenant = OwnChart(lab, name, {"tls.crt": "(genSelfSignedCert .Values.host nil (list .Values.host) 9).Cert"})
    tenant.deploy({"host": "old.example.com"})
    tenant.deploy({})
    assert "tls.crt" in tenant.refused({"host": "new.example.com"})["msg"]


def test_what_the_values_give_arrives_in_any_spelling(lab, name):
    password = "(.Values.password | default $random)"
    keys = {
        "url": f'(printf "postgres://app:%s@db" (urlquery {password}))',
        "basic": f'(printf "app:%s" {password} | b64enc)',
        "pin": f"(.Values.pin | default {RANDOM} | toString)",
        "chain": f"(.Values.chain | default {RANDOM})",
        "other": RANDOM,
    }
    schema = {"properties": {"credentials": {"properties": {"source": {"enum": ["static"]}}}}}
    tenant = OwnChart(lab, name, keys, files={"values.schema.json": json.dumps(schema)})
    tenant.deploy({"credentials.source": "static"})
    other = tenant.keys()["other"]
    tenant.deploy({"password": "N3w@pass", "pin": 483920, "chain": "long\n" * 2000})
    assert tenant.keys() == {
        "url": "postgres://app:N3w%40pass@db",
        "basic": base64.b64encode(b"app:N3w@pass").decode(),
        "pin": "483920",
        "chain": "long\n" * 2000,
        "other": other,
    }


def test_the_present_password_can_be_put_into_the_values(lab, name):
    tenant = OwnChart(lab, name, {"password": "(.Values.password | default $random)", "host": ".Values.host"})
    tenant.deploy({"host": "one"})
    password = tenant.keys()["password"]
    tenant.deploy({"password": password})
    tenant.deploy({"host": "two"})
    assert tenant.keys() == {"password": password, "host": "two"}


def test_a_large_key_with_nothing_random_follows_the_values(lab, name):
    keys = {"bundle": '(printf "%s%v" (repeat 70000 "0123456789") .Values.number)'}
    tenant = OwnChart(lab, name, keys, {"argocd.argoproj.io/sync-options": "ServerSideApply=true"})
    tenant.deploy({"number": 1})
    tenant.deploy({"number": 2})
    assert tenant.keys()["bundle"][-1] == "2"


@pytest.mark.parametrize("kind", ["instance", "plain"])
def test_a_generated_key_gets_another_name_only_when_asked(lab, name, kind):
    subject = OwnChart(lab, name, {"{{ .Values.key }}": RANDOM}, kind=kind)
    subject.deploy({"key": "old"})
    before = subject.keys()
    (asked,) = subject.refused({"key": "new"})["suggested_options"]
    assert subject.keys() == before
    subject.deploy({"key": "new"}, **asked)
    assert [*subject.keys()] == ["new"]
    assert "auth/old" not in str(subject.live()["metadata"].get("annotations"))


def test_another_secret_does_not_stand_in_for_the_password_of_a_hook(lab, name):
    keys = {"password": "(.Values.password | default $random)", "optional": '""'}
    tenant = OwnChart(lab, name, keys, {"helm.sh/hook": "pre-install"})
    tenant.deploy({"password": "given-password"})
    assert "optional" not in tenant.refused({"password": "", "smtpPassword": "another-one"})["msg"]
    assert tenant.keys()["password"] == "given-password"


def test_a_password_that_a_merged_review_gives_takes_effect(lab, name):
    tenant = OwnChart(lab, name, {"password": "(.Values.password | default $random)"})
    tenant.deploy({})
    asked = {**tenant.params({"password": "given-password"}), "review": True}
    fails("awaiting_approval", tenant.module, **asked)
    merge(Tenant(lab, name))
    ok(tenant.module, **asked)
    assert tenant.keys() == {"password": "given-password"}


@pytest.mark.parametrize("beside", [{}, {"plain": ".Values.password"}], ids=["alone", "beside a key that follows"])
def test_a_secret_is_found_wherever_in_a_key_it_goes(lab, name, beside):
    keys = {
        "inner": f"(print $random .Values.password {RANDOM})",
        "hash": "(print $random (print $random .Values.password | sha256sum) | b64enc)",
    }
    tenant = OwnChart(lab, name, {**keys, **beside, "other": '(print "id" $random)'})
    tenant.deploy({"password": "Given1Password"})

    (asked,) = tenant.refused({"password": "Given2Password"})["suggested_options"]

    assert asked == {"rotate_secrets": [f"{name}-auth/hash", f"{name}-auth/inner"]}


def test_a_long_file_holds_back_no_secret_under_any_name(lab, name):
    lines = (
        r'(repeat 40 "# a line of the default settings\n") $random .Values.smtpPassword .Values.extra .Values.stripe'
    )
    tenant = OwnChart(lab, name, {"app.ini": rf'(printf "%skey = %s\nsmtp://me:%s@mail\n%s\npay = %s\n" {lines})'})
    old, new = "Aq3Zx8Lm2Np7Rt5V", "Bw4Yc9Kj1Hg6Fd0S"
    tenant.deploy({"smtpPassword": old, "extra": f"db_password = {old}", "stripe": old})

    for change in ({"smtpPassword": new}, {"extra": f"db_password = {new}"}, {"stripe": new}):
        assert "app.ini" in tenant.refused(change)["msg"]
