"""Repositories and organisations."""

import base64
import json

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ed25519

from ..driver import converges, fails, ok
from ..support import accounts


@pytest.fixture
def repo(lab, name):
    return {"owner": lab.org, "name": name}


def public_key():
    key = ed25519.Ed25519PrivateKey.generate().public_key()
    return (
        key.public_bytes(serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH).decode() + " a comment\n"
    )


@pytest.mark.essential
def test_files_settings_and_states(lab, repo):
    full = "{owner}/{name}".format(**repo)
    # A file comes back as it is, even with what a message would mask.
    files = {"a b/#1?%+é.txt": "crlf\r\n", "empty": "", "old": "postgres://odoo:hunter2@db/odoo"}
    binary = {"logo.png": base64.b64encode(b"\x89PNG\0\xff").decode()}
    message = 'Say "{{ hello }}"'
    created = converges(
        "gitea_repo", **repo, files=files, binary_files=binary, topics=["B", "a"], commit_message=message
    )
    (commit,) = lab.gitea.commits(full)
    assert (created["commit"], commit["commit"]["message"].strip()) == (commit["sha"], message)
    assert (lab.gitea.repo(full)["private"], lab.gitea.repo(full)["topics"]) == (True, ["a", "b"])
    assert lab.gitea.call("GET", f"/repos/{full}/contents/logo.png")["content"] == binary["logo.png"]
    assert ok("gitea_repo_info", **repo, files=[*files, "missing"])["repositories"][0]["files"] == {
        **files,
        "missing": None,
    }

    converges("gitea_repo", **repo, files={"old": None, "empty": "full"}, description="new", state="archived")
    assert (lab.gitea.read(full, "old"), lab.gitea.read(full, "empty"), len(lab.gitea.commits(full))) == (
        None,
        "full",
        2,
    )
    fails("conflict", "gitea_repo", **repo, files={"old": "back"}, state="archived")
    converges("gitea_repo", **repo, files={"old": "back"})
    assert (lab.gitea.repo(full)["archived"], lab.gitea.repo(full)["description"]) == (False, "new")
    fails("invalid_input", "gitea_repo", **repo, default_branch="nowhere")
    converges("gitea_repo", **repo, state="absent")
    assert lab.gitea.repo(full) is None


@pytest.mark.parametrize(
    "params",
    [
        {"name": "a..b"},
        {"name": "a/../b"},
        {"files": {"x/../y": ""}},
        {"files": {"/x": ""}},
        {"files": {"x": 1}},
        {"binary_files": {"x": "not base64!"}},
        {"topics": ["under_score"]},
        {"template": "instance-chart"},
        {"deploy_keys": [{"title": "t", "key": "-----BEGIN PRIVATE KEY-----"}]},
    ],
)
def test_bad_input_is_refused_before_any_write(lab, repo, relay, params):
    gitea = relay(lab.gitea_url)
    fails("invalid_input", "gitea_repo", **{**repo, **params}, gitea_url=gitea.url)
    assert gitea.writes == []


def test_a_template_is_used_at_creation_only(lab, repo):
    ok("gitea_repo", owner=lab.org, name=f"{repo['name']}-template", is_template=True, files={"a": "1", "b": "1"})
    converges("gitea_repo", **repo, template=f"{lab.org}/{repo['name']}-template", files={"b": "2"})
    full = "{owner}/{name}".format(**repo)
    assert (lab.gitea.read(full, "a"), lab.gitea.read(full, "b"), lab.gitea.repo(full)["private"]) == ("1", "2", True)
    assert not ok("gitea_repo", **repo, template="gone")["changed"]


@pytest.mark.essential
def test_a_moved_repository_is_never_followed(lab, repo):
    ok("gitea_repo", **repo)
    lab.gitea.call("PATCH", "/repos/{owner}/{name}".format(**repo), {"name": f"{repo['name']}-moved"})
    assert not ok("gitea_repo", **repo, state="absent")["changed"]
    assert lab.gitea.repo("{owner}/{name}-moved".format(**repo))


@pytest.mark.essential
def test_a_commit_never_overwrites_a_rival(lab, repo, relay):
    full, gitea = "{owner}/{name}".format(**repo), relay(lab.gitea_url)
    ok("gitea_repo", **repo, files={"a": "1"})
    gitea.before = lambda request: lab.gitea.commit(full, {"a": "theirs"}) and None if request.writes else None
    fails("conflict", "gitea_repo", **repo, files={"a": "ours"}, gitea_url=gitea.url)
    assert lab.gitea.read(full, "a") == "theirs"


def test_attachments(lab, repo):
    path, user = "/repos/{owner}/{name}".format(**repo), repo["name"]
    accounts.gitea_user(lab, user)
    hook = {
        "url": f"http://127.0.0.1:{lab.ports['closed']}/hook",
        "secret": "hook-secret",
        "authorization_header": "Bearer abcd1234",
    }
    wanted = {
        "collaborators": [{"user": user}],
        "deploy_keys": [{"title": "ci", "key": public_key()}],
        "webhooks": [{**hook, "events": ["push", "pull_request", "issues"]}],
        "protected_branches": [{"pattern": "release/*"}],
    }
    converges("gitea_repo", **repo, **wanted)
    changed = {
        "collaborators": [{"user": user, "permission": "read"}],
        "deploy_keys": [{"title": "ci", "key": public_key(), "read_only": False}],
        "webhooks": [{"url": hook["url"], "events": ["release"]}],
        "protected_branches": [{"pattern": "release/*", "push": False}],
    }
    assert "abcd1234" not in json.dumps(ok("gitea_repo", **repo, **changed, check=True, diff=True))
    converges("gitea_repo", **repo, **changed)
    assert [each["events"] for each in lab.gitea.call("GET", f"{path}/hooks")] == [["release"]]
    assert [each["read_only"] for each in lab.gitea.call("GET", f"{path}/keys")] == [False]
    assert lab.gitea.call("GET", f"{path}/collaborators/{user}/permission")["permission"] == "read"
    converges("gitea_repo", **repo, **{kind: [{**listed[0], "state": "absent"}] for kind, listed in changed.items()})
    assert not any(
        lab.gitea.call("GET", f"{path}/{kind}") for kind in ("hooks", "keys", "collaborators", "branch_protections")
    )
    fails("not_found", "gitea_repo", **repo, collaborators=[{"user": "no-such-user"}])


def test_organisation_and_paged_lists(lab, name):
    converges("gitea_org", name=name, description="first", full_name="Kept")
    converges(
        "gitea_org", name=name, description="second", webhooks=[{"url": f"http://127.0.0.1:{lab.ports['closed']}/"}]
    )
    org = lab.gitea.call("GET", f"/orgs/{name}")
    assert (org["visibility"], org["full_name"], org["description"]) == ("private", "Kept", "second")
    repos = {f"r{index}" for index in range(52)}
    for each in repos:
        lab.gitea.call("POST", f"/orgs/{name}/repos", {"name": each})
    assert {each["name"] for each in ok("gitea_repo_info", owner=name)["repositories"]} == repos
    fails("protected", "gitea_org", name=name, state="absent")
    for each in repos:
        lab.gitea.call("DELETE", f"/repos/{name}/{each}")
    converges("gitea_org", name=name, state="absent")
    fails("not_found", "gitea_repo", owner=name, name="orphan")


def test_a_user_owns_a_repository_and_logs_in_with_a_password(lab, name, monkeypatch):
    monkeypatch.setenv("GITEA_TOKEN", "")
    login = {"owner": lab.gitea_user, "name": name, "gitea_username": lab.gitea_user}
    fails("unauthorized", "gitea_repo", **login, gitea_password="wrong-wrong")
    converges("gitea_repo", **login, gitea_password=lab.secrets["gitea_password"])
    assert lab.gitea.repo(f"{lab.gitea_user}/{name}")
