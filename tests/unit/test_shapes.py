"""What looks random in a key. The jq filters are tried on the lab, where Argo CD runs them."""

import pytest
from ansible_collections.gitops.lifecycle.plugins.module_utils._base import clear_secrets, masked_data
from ansible_collections.gitops.lifecycle.plugins.module_utils._decide import shapes

ONE, OTHER = "k3Jd9sLq0aZx", "Pw81mNc7vTy2"


def test_a_question_gets_only_the_length_of_a_value():
    assert shapes.fine([ONE]) == shapes.fine([OTHER]) != shapes.fine(["lowercase"]) == shapes.fine()


@pytest.mark.parametrize(
    ("name", "old", "new", "given", "is_anew"),
    [
        ("password", "one", "two", set(), True),
        ("password", "one", "two", {"two"}, False),
        ("password", "one", "dHdv", {"two"}, False),
        ("cookie", ONE, OTHER, set(), True),
        ("app.ini", f"key = {ONE}", f"key = {OTHER}", set(), True),
        ("app.ini", f"key = {ONE}", f"key = {OTHER}", {OTHER}, False),
        ("app.ini", f"key = {ONE}\nworkers = 2", f"key = {ONE}\nworkers = 8", set(), False),
        ("erlang-cookie", "0a" * 16, "1b" * 16, set(), True),
        ("dsn", "postgres://shop@db-old/shop", "postgres://shop@db-new/shop", {"db-new"}, False),
        ("checksum", "0a" * 16, "1b" * 16, set(), False),
    ],
)
def test_which_change_of_a_readable_key_is_a_new_password(name, old, new, given, is_anew):
    assert shapes.is_made_anew(name, old, new, given) == is_anew


@pytest.mark.parametrize(
    ("after", "dropped"),
    [
        ({"db": {"password": OTHER}}, set()),
        ({"moved": {"password": ONE}}, set()),
        ({"db": {"password": ""}}, {ONE}),
        ({"smtpPassword": OTHER}, {ONE}),
    ],
)
def test_a_password_is_dropped_unless_another_takes_its_place(after, dropped):
    assert clear_secrets.dropped([{}, {"db": {"password": ONE}}], [after]) == dropped


@pytest.mark.parametrize(
    ("labels", "is_secret"),
    [(["CERTIFICATE"], False), (["RSA PRIVATE KEY"], True), (["CERTIFICATE", "PRIVATE KEY"], True)],
)
def test_a_private_key_is_a_secret_under_any_name(labels, is_secret):
    values = {"tls": {"pem": "".join(f"-----BEGIN {each}-----\n{ONE}\n-----END {each}-----\n" for each in labels)}}
    assert (ONE not in str(masked_data.masked(values)), bool(clear_secrets.paths(values))) == (is_secret, is_secret)


@pytest.mark.parametrize(
    ("new", "expected"),
    [
        ("pw = Zx81kQpLm3Vt\nlist = on", "pw = aB3dE5gH7jK9\nlist = on"),
        ("pw = Zx81kQpLm3Vt\nlist = no", "pw = aB3dE5gH7jK9\nlist = no"),
        ("pw = Zx81kQpLm3Vt\nas = GivenUser1", "pw = aB3dE5gH7jK9\nas = GivenUser1"),
        ("pw = Zx81kQpL\nlist = no", "pw = aB3dE5gH7jK9\nlist = on"),
    ],
)
def test_a_password_is_put_back_with_what_else_has_changed_if_the_two_can_be_told_apart(new, expected):
    assert shapes.put_back("pw = aB3dE5gH7jK9\nlist = on", new, {"GivenUser1"}) == expected


@pytest.mark.parametrize(
    "values",
    [
        {"dsn": f"app:{ONE}@tcp(db)/app"},
        {"db": {"connectionString": f"Server=db;Key={ONE}"}},
        {"slack": {"webhook_url": f"https://hooks.example/{ONE}"}},
        {"imagePullSecret": {"username": "me", "password": ONE}},
        {"imagePullSecrets": [{"name": "hub", "password": ONE}]},
        {"adminPassword": {"value": ONE}},
        {"secret": {"DB": ONE}},
        {"token": f"$({ONE}"},
        {"values": f"# password: {ONE}\nreplicas: 1\n"},
        *(
            {"parameters": [{"name": each, "value": ONE}]}
            for each in ("secrets.db", "a.password.value", "a.passwords[0]")
        ),
        {"parameters": [{"name": "env[0].name", "value": "DB_PASSWORD"}, {"name": "env[0].value", "value": ONE}]},
        {"mirror": f"https://{ONE}{OTHER}@git.example/a.git"},
    ],
)
def test_a_secret_is_withheld_in_any_of_its_forms(values):
    assert ONE not in str(clear_secrets.withheld(values))


def test_what_only_names_a_secret_is_not_withheld():
    names = {"imagePullSecret": "hub", "imagePullSecrets": [{"name": "hub"}], "secret": {"name": "db", "create": True}}
    values = {**names, "token": "$(TOKEN)", "parameters": [{"name": "auth.existingSecret", "value": "db"}]}

    assert clear_secrets.withheld(values) == values
