"""The preview of a commit shows its change, and pushes no secret."""

import json

import pytest

from .monorepo import Monorepo, as_file
from .situations import CLAIM
from .subjects import manifest


def test_a_preview_shows_the_change_and_puts_no_secret_into_git(lab, name):
    repo, password = Monorepo(lab, name, "set"), "Only-For-The-Run"
    secret, head = manifest("Secret", name, stringData={"token": password}), repo.head()

    result = repo.commit(
        files={"tenants/a/claim.yaml": None, "tenants/a/secret.yaml": as_file(secret)}, preview=True, diff=True
    )

    assert {(each["action"], each["kind"]) for each in result["changes"]} == {("create", "Secret"), ("delete", CLAIM)}
    assert (result["changed"], "is refused" in " ".join(result["alerts"]), repo.head(), repo.own_refs()) == (
        False,
        True,
        head,
        [],
    )
    assert password not in str(result) + repo.all_that_was_pushed()


@pytest.mark.parametrize("tenant", ["a", "new"])
def test_a_preview_pushes_no_value_that_a_chart_puts_into_a_secret(lab, name, tenant):
    repo = Monorepo(lab, name, "set")
    # The first has the form of the host, which is no secret.
    hidden = {"licence": "only.foruser.now", "mixed": "ZQXkTpWmRvBnLsQa", "short": "Zq3!a9"}
    keys = {key: f"{{{{ .Values.{key} }}}}" for key in hidden} | {"file": "{{ .Files.Get `key.txt` | trim }}"}
    secret = manifest("Secret", "{{ .Release.Name }}", stringData=keys)
    config = manifest("ConfigMap", "{{ .Release.Name }}-host", data={"url": "https://{{ .Values.host }}/"})
    chart = {
        "Chart.yaml": "{apiVersion: v2, name: own, version: 1.0.0}",
        "templates/all.yaml": as_file(secret, config),
        "values.yaml": json.dumps({**hidden, "host": "shop.example.com", "kind": "LoadBalancer"}),
        "values.schema.json": json.dumps(
            {"$schema": "http://json-schema.org/draft-07/schema#", "properties": {"kind": {"enum": ["LoadBalancer"]}}}
        ),
        "key.txt": "From-A-File-4\n",
    }

    result = repo.commit(files=repo.files_of(tenant, chart), preview=True, diff=True)

    assert "https://shop.example.com/" in str(result["changes"])
    told = str(result) + repo.all_that_was_pushed()
    assert [each for each in (*hidden.values(), "From-A-File-4") if each in told] == []
