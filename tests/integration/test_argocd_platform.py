"""Projects, clusters and repository credentials."""

import base64
import json
from pathlib import Path

import pytest

from lab.processes import eventually

from ..driver import converges, fails, ok
from ..support import accounts
from ..support.customer_cluster import CustomerCluster


def stored_secret(lab, field, value):
    secrets = [
        {key: base64.b64decode(text).decode() for key, text in each["data"].items()}
        for each in lab.kube.list("Secret", "argocd")
    ]
    return next((each for each in secrets if each.get(field) == value), None)


@pytest.mark.essential
def test_project(lab, app):
    role = {"name": "ci", "policies": [f"p,proj:{app.name}:ci,applications,get,{app.name}/*,allow"]}
    spec = {
        "sourceRepos": ["*"],
        "destinations": [{"server": "*", "namespace": "*"}],
        "roles": [role],
        "description": "first",
    }
    converges("argocd_project", name=app.name, spec=spec)
    lab.argocd.call("POST", f"/projects/{app.name}/roles/ci/token", {"id": "pipeline"})
    del spec["description"]
    converges("argocd_project", name=app.name, spec=spec, labels={"team": "a"})
    live = lab.kube.get("AppProject", app.name, "argocd")
    assert "description" not in live["spec"]
    assert live["spec"]["roles"][0]["jwtTokens"][0]["id"] == "pipeline"
    assert "sourceRepos" in fails("invalid_input", "argocd_project", name=app.name, spec={"sourceRepo": ["*"]})["msg"]

    assert "The project must exist" in app.create_fails("invalid_input", spec=app.spec(project="none"))["msg"]
    app.create(spec=app.spec(project=app.name))
    assert fails("protected", "argocd_project", name=app.name, state="absent")["applications"] == [app.name]
    app.delete()
    converges("argocd_project", name=app.name, state="absent")
    assert lab.kube.get("AppProject", app.name, "argocd") is None


@pytest.mark.essential
def test_cluster(lab, app):
    cluster = CustomerCluster(lab, app.name)
    wanted = {
        "server": cluster.url,
        "name": app.name,
        "bearer_token": cluster.token,
        "ca_data": Path(lab.ca).read_text(),
    }
    converges("argocd_cluster", **wanted)
    converges("argocd_cluster", name=app.name, labels={"region": "eu"})
    assert json.loads(stored_secret(lab, "server", cluster.url)["config"])["bearerToken"] == cluster.token

    wanted["bearer_token"] = cluster.new_token()
    rotated = ok("argocd_cluster", **wanted, diff=True)
    assert "(changed)" in rotated["diff"][0]["after"]
    assert wanted["bearer_token"] not in json.dumps(rotated)
    assert json.loads(stored_secret(lab, "server", cluster.url)["config"])["bearerToken"] == wanted["bearer_token"]
    assert not ok("argocd_cluster", **wanted)["changed"]
    fails("unauthorized", "argocd_cluster", **{**wanted, "bearer_token": "not-a-token"})

    app.create(cluster=app.name)
    fails("protected", "argocd_cluster", server=cluster.url, state="absent")
    fails("protected", "argocd_cluster", server=cluster.url, name="renamed")
    app.delete()
    cluster.kill()
    fails(
        "forbidden", "argocd_cluster", name=app.name, state="absent", argocd_token=accounts.argocd_token(lab, "nobody")
    )
    converges("argocd_cluster", name=app.name, state="absent")
    assert stored_secret(lab, "server", cluster.url) is None


def test_argo_cds_own_cluster_is_not_renamed_under_its_applications(app):
    app.create()
    renaming = {"server": "https://kubernetes.default.svc", "name": "management", "check": True}
    assert app.name in fails("protected", "argocd_cluster", **renaming)["applications"]


@pytest.mark.parametrize("prefix", [True, False])
@pytest.mark.essential
def test_repository(lab, name, prefix):
    lab.gitea.call("POST", "/orgs", {"username": f"{name}-org", "visibility": "private"})
    lab.gitea.create_repo(f"{name}-org/private", {"README.md": "hello"})
    token = accounts.gitea_user(lab, name)
    accounts.gitea_team(lab, f"{name}-org", name, "read")
    url = f"{lab.gitea_url}/{name}-org/" + ("" if prefix else "private.git")
    wanted = {"url": url, "prefix": prefix, "username": name}
    converges("argocd_repository", **wanted, password=lab.secrets["gitea_token"])
    predicted = ok("argocd_repository", **wanted, password=token, check=True, diff=True)
    assert token not in json.dumps(predicted)
    assert stored_secret(lab, "url", url)["password"] == lab.secrets["gitea_token"]
    assert (predicted["changed"], "warnings" in predicted) == (not prefix, prefix)
    assert [ok("argocd_repository", **wanted, password=token)["changed"] for _ in range(2)] == [True, False]
    assert not ok("argocd_repository", **wanted, password=token, check=True)["changed"]
    if not prefix:
        fails("unauthorized", "argocd_repository", **wanted, password="wrong-wrong")
    assert stored_secret(lab, "url", url)["password"] == token
    converges("argocd_repository", url=url, prefix=prefix, state="absent")
    eventually(lambda: not stored_secret(lab, "url", url), "the Secret to go")


def test_what_a_secret_declares_is_not_silently_registered_twice(lab, name, cluster):
    def secrets(value):
        encoded = base64.b64encode(value.encode()).decode()
        return [each["data"] for each in lab.kube.list("Secret", "argocd") if encoded in each["data"].values()]

    token = cluster.new_token()
    converges("argocd_cluster", server=cluster.url, bearer_token=token, ca_data=Path(lab.ca).read_text())
    assert [token in base64.b64decode(each["config"]).decode() for each in secrets(cluster.url)] == [True]

    lab.gitea.create_repo(f"{lab.org}/{name}", {"README.md": "hello"})
    one, prefix = f"{lab.gitea_url}/{lab.org}/{name}.git", f"{lab.gitea_url}/{name}/"
    for kind, url, path in (("repository", one, "/repositories"), ("repo-creds", prefix, "/repocreds")):
        labels = {"labels": {"argocd.argoproj.io/secret-type": kind}}
        lab.kube.create("Secret", f"{name}-{kind}", "argocd", labels, stringData={"url": url, "username": "old"})
        eventually(lambda url=url, path=path: url in str(lab.argocd.call("GET", path)), "Argo CD to list it")
    login = {"username": lab.gitea_user, "password": lab.secrets["gitea_token"]}
    converges("argocd_repository", url=one, **login)
    assert ok("argocd_repository", url=prefix, prefix=True, **login, check=True)["changed"]
    assert (len(secrets(one)), len(secrets(prefix))) == (1, 1)
    assert fails("conflict", "argocd_repository", url=prefix, prefix=True, **login)["changed"]
    assert not fails("conflict", "argocd_repository", url=prefix, prefix=True, **login)["changed"]
