import pytest
from ansible_collections.gitops.lifecycle.plugins.module_utils._base.masking import masked, secret_values, without


@pytest.mark.parametrize(
    "data",
    [
        {"db": {"adminPassword": "s3cr3t"}},
        {"kubeconfig": {"users": [{"user": {"client-key-data": "s3cr3t"}}]}},
        {"objects": [{"kind": "Secret", "stringData": {"anything": "s3cr3t"}}]},
        {"parameters": [{"name": "auth.apiKey", "value": "s3cr3t"}]},
        {"helm": {"values": "db:\n  password: s3cr3t\n"}},
        {"helm": {"values": "password: 's3cr3t"}},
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


def test_secrets_are_cut_from_a_servers_message():
    secrets = secret_values({"password": "s3cr3t", "user": "alice"})
    message = without(secrets, {"msg": "alice:s3cr3t at https://bob:other@host"})["msg"]
    assert message == "alice:******** at https://bob:********@host"


def test_a_password_that_is_a_word_garbles_no_name():
    secrets = secret_values({"password": "odoo", "existingSecret": "odoo16"})
    result = {"code": "odoo", "msg": "delete of odoo16 waits for odoo-data; bad password odoo"}
    assert without(secrets, result) == {
        "code": "odoo",
        "msg": "delete of odoo16 waits for odoo-data; bad password ********",
    }
