import ast
import base64

import pytest
from ansible_collections.gitops.lifecycle.plugins.module_utils._base.adapter import failure
from ansible_collections.gitops.lifecycle.plugins.module_utils._base.advice import ANYONE
from ansible_collections.gitops.lifecycle.plugins.module_utils._base.errors import LONGEST_QUOTE, InputError
from ansible_collections.gitops.lifecycle.plugins.module_utils._base.masked_data import masked, secret_values
from ansible_collections.gitops.lifecycle.plugins.module_utils._base.masking import without, without_assignments
from ansible_collections.gitops.lifecycle.plugins.module_utils._base.task import Task
from ansible_collections.gitops.lifecycle.plugins.module_utils._base.yaml_text import load_mapping


@pytest.mark.parametrize(
    "data",
    [
        {"db": {"adminPassword": "s3cr3t"}},
        {"kubeconfig": {"users": [{"user": {"client-key-data": "s3cr3t"}}]}},
        {"objects": [{"kind": "Secret", "stringData": {"anything": "s3cr3t"}}]},
        {"parameters": [{"name": "auth.apiKey", "value": "s3cr3t"}]},
        {"helm": {"values": "db:\n  password: s3cr3t\n"}},
        {"helm": {"values": "password: 's3cr3t"}},
        {"config": "password: s3cr3t"},
        {"spec": "source: {helm: {values: 'password: s3cr3t'}}"},
        {"kubectl.kubernetes.io/last-applied-configuration": '{"helm": {"values": "db:\\n  password: s3cr3t\\n"}}'},
    ],
)
def test_secrets_are_hidden_and_the_rest_is_not(data):
    shown = str(masked({**data, "replicas": 17}))
    assert ("s3cr3t" in shown, "17" in shown) == (False, True)


def test_a_changed_secret_shows_as_changed():
    assert masked({"token": "new", "secret": "same"}, {"token": "old", "secret": "same"}) == {
        "token": "******** (changed)",
        "secret": "********",
    }


def test_a_change_in_hidden_text_that_is_not_yaml_shows_too():
    before, after = ({"config": f"[options]\nadmin_passwd = x\nworkers = {count}"} for count in (2, 4))
    assert masked(after, before) == {"config": "******** (changed)"}


def test_a_secret_is_hidden_before_a_long_quote_is_cut():
    error = InputError("refused", quote=" " * (LONGEST_QUOTE - 10) + "correct-horse-battery")
    assert "correct" not in failure(Task({}, secrets={"correct-horse-battery"}), error, ANYONE)["msg"]


def test_secrets_are_cut_from_a_servers_message():
    secrets = secret_values({"password": "s3cr3t", "user": "alice"})
    message = without(secrets, {"msg": "alice:s3cr3t at https://bob:other@host"})["msg"]
    assert message == "alice:******** at https://bob:********@host"


def test_a_secret_within_yaml_text_is_cut_from_a_message_by_itself():
    secrets = secret_values({"helm": {"values": "user: alice\npassword: s3cr3t\n"}})
    assert without(secrets, "alice may not use s3cr3t") == "alice may not use ********"


def test_a_password_that_is_a_word_garbles_no_name():
    secrets = secret_values({"password": "odoo", "existingSecret": "odoo16"})
    result = {"code": "odoo", "name": "odoo", "msg": "delete of odoo16 waits for odoo-data; bad password odoo"}
    assert without(secrets, result) == {
        "code": "odoo",
        "name": "odoo",
        "msg": "delete of odoo16 waits for odoo-data; bad password ********",
    }


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ('{"password":"a b;c\\"d","v":1}', '{"password":"********","v":1}'),
        ('msg="got {\\"token\\": \\"a b\\"}"', 'msg="got {\\"token\\": \\"********\\"}"'),
        ("EXISTING_PASSWORD=a1", "EXISTING_PASSWORD=********"),
        ("url=/in?db.password=a1&v=1 existingSecret=db", "url=/in?db.password=********&v=1 existingSecret=db"),
        (f"note='{'x' * 300} API_KEY=a1'", f"note='{'x' * 300} API_KEY=********'"),
    ],
)
def test_what_follows_a_secrets_name_is_hidden_whole(text, shown):
    assert without_assignments([text]) == [shown]


@pytest.mark.parametrize("user", ["a", "ab", "abc"])
def test_a_secret_inside_base64_is_hidden(user):
    shown = without({"hunter2-hunter2"}, "auth " + base64.b64encode(f"{user}:hunter2-hunter2".encode()).decode())
    assert len(shown.removeprefix("auth ").replace("********", "")) <= 12


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("bad: map[password:two words user:me]", "bad: map[password:******** user:me]"),
        ("map[db:map[apiKey:a]b]]. Correct that.", "map[db:map[apiKey:********]]. Correct that."),
        (
            "at <.Values.a>: range can't iterate over p4ss\nUse --debug",
            "at <.Values.a>: range can't iterate over ********\nUse --debug",
        ),
        ("map[existingSecret:db secret:map[name:db]]", "map[existingSecret:db secret:map[name:db]]"),
        ("cannot get the secret: not found", "cannot get the secret: not found"),
    ],
)
def test_what_a_failed_go_template_prints_is_hidden(text, shown):
    assert without([], text) == shown


IN_TEXTS = [
    {"url": "jdbc:postgresql://db/shop?password=s3cr3t&user=shop"},
    {"javaOpts": "-Dshop.datasource.password=s3cr3t -Xmx1g"},
    {"args": ["--db-password=s3cr3t", "shop"]},
    {"extraEnv": "- name: SHOP_PASSWORD\n  value: s3cr3t\n- name: shop\n"},
    {"grafana.ini": "[shop]\npassword = s3cr3t\n"},
    {"secrets": {"shop": "s3cr3t"}},
    {"parameters": [{"name": "secrets.shop", "value": "s3cr3t"}]},
    {"helm": {"values": "shop: {url: 'postgres://db?password=s3cr3t'}"}},
    {1: {"shop": "--token=s3cr3t"}},
]


@pytest.mark.parametrize("data", [*IN_TEXTS, {"repoURL": "https://ghp_s3cr3t0123456789abcdef@host/shop.git"}])
def test_a_secret_within_a_text_is_hidden_and_its_change_shows(data):
    changed = ast.literal_eval(repr(data).replace("s3cr3t", "an0ther"))
    shown = str(masked(data, data))
    assert ("s3cr3t" in shown, "shop" in shown, "changed" in shown) == (False, True, False)
    assert str(masked(changed, data)).replace(" (changed)", "") == shown != str(masked(changed, data))


@pytest.mark.parametrize("data", IN_TEXTS)
def test_a_secret_within_a_text_is_cut_from_a_message_by_itself(data):
    assert without(secret_values(data), "shop may not use s3cr3t") == "shop may not use ********"


@pytest.mark.parametrize("text", ["--db-password=$(PASSWORD)", "password: ${SHOP}", "https://git@host/a.git"])
def test_a_text_that_only_refers_to_a_secret_is_shown(text):
    assert (masked({"args": [text]}), secret_values({"args": [text]})) == ({"args": [text]}, set())


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("--set db.password=one\\,two --set v=1", "--set db.password=******** --set v=1"),
        ('{Repo: "http://ghp_0123456789abcdefghij@host/a.git"}', '{Repo: "http://********@host/a.git"}'),
        ("see https://git@host/a.git", "see https://git@host/a.git"),
        (
            "- at '/a': 'it\\'s' does not match pattern 'a'",
            "- at '/a': '********' does not match pattern 'a'",
        ),
        (
            "- at '/token': 'p4ss' is not valid uri: parse \"p4ss\"\n- at",
            "- at '/token': '********' is not valid uri\n- at",
        ),
    ],
)
def test_a_secret_is_hidden_in_the_form_that_a_server_gives_it(text, shown):
    assert without(["one,two"], text) == shown


def test_a_password_that_yaml_takes_for_a_tag_is_not_quoted():
    with pytest.raises(InputError) as raised:
        load_mapping("password: !s3cr3t", "values")
    assert ("s3cr3t" in raised.value.told(ANYONE), "tag" in raised.value.told(ANYONE)) == (False, True)
