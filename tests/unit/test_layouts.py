"""What a task may say about git, about the Application, and about secrets."""

import contextlib

import pytest
from ansible_collections.gitops.lifecycle.plugins.module_utils._base import clear_secrets
from ansible_collections.gitops.lifecycle.plugins.module_utils._base.errors import InputError, LifecycleError
from ansible_collections.gitops.lifecycle.plugins.module_utils._git import failures, urls
from ansible_collections.gitops.lifecycle.plugins.module_utils._kinds.instance.overlay import Overlay
from ansible_collections.gitops.lifecycle.plugins.module_utils._kinds.instance.values import layout


@pytest.mark.parametrize(
    "url", ["https://h.example/a/b.git", "ssh://git@h.example:22/a/b", "git@h.example:a/{code}.git", "h:b"]
)
def test_addresses_of_git(url):
    assert layout.asked({"values_repo": f" {url}\n"}, "acme") == {"values_repo": url.replace("{code}", "acme")}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(
            ("values_repo", each)
            for each in ("-x:y", "ext::sh", "file:///a", "/a/b", "https://u:p@h/a", "ssh://-o/a", "h:a b")
        ),
        *(("values_path", each) for each in ("../a", "/a", "a//b", ".git/x", "a\nb")),
        *(("values_branch", each) for each in ("-f", "a b", "a:b", 1.1)),
    ],
)
def test_what_git_would_take_for_something_else_is_refused(name, value):
    with pytest.raises(InputError, match=name):
        layout.asked({name: value}, "acme")


@pytest.mark.parametrize(
    ("output", "words"),
    [
        ("remote: error: GH006: Protected branch update failed (protected branch hook declined)", "is protected"),
        (
            "remote: GitLab: You are not allowed to push code to protected branches (pre-receive hook declined)",
            "is protected",
        ),
        ("remote: denied by policy (pre-receive hook declined)", "a hook of"),
        ("ERROR: Permission to a/b.git denied to deploy key", "lacks a right"),
        ("git@h: Permission denied (publickey).", "credentials"),
        ("fatal: unable to access 'https://h/denied.git/': Could not resolve host: h", "cannot be reached"),
    ],
)
def test_the_causes_of_a_failed_push(output, words):
    assert words in failures.explained("https://h/denied.git", "push", output).what


@pytest.mark.parametrize(
    ("given", "named"),
    [
        ({"metadata": {"finalizers": []}}, "metadata.finalizers"),
        ({"annotations": {"gitops.lifecycle/ledger": "x"}}, "gitops.lifecycle/ledger"),
        ({"labels": {"depends-on.gitops.lifecycle/a": None}}, "depends-on"),
        ({"metadata": {"annotations": {"argocd.argoproj.io/skip-reconcile": "true"}}}, "skip-reconcile"),
        ({"annotations": {"argocd.argoproj.io/manifest-generate-paths": "/a"}}, "generate-paths"),
        ({"labels": {"version": 1.1}}, "must be text"),
        ({"spec": {"destination": {}}}, "spec.destination"),
        ({"spec": {"sources": [{"repoURL": "x"}]}}, "repoURL"),
        ({"spec": {"source": {"helm": None}}}, "helm"),
        ({"spec": {"syncPolicy": None}}, "automated"),
        ({"spec": {"syncPolicy": {"automated": {"enabled": False}}}}, "automated"),
        ({"spec": {"syncPolicy": {"automated": {"prune": True}}}}, "prune"),
        ({"spec": {"syncPolicy": {"syncOptions": ["Replace=true"]}}}, "Replace=true"),
        ({"spec": {"syncPolicy": {"syncOptions": "Replace=true"}}}, "must be a list"),
        ({"lables": {}}, "the nearest is labels"),
        ("spec: []", "must be a mapping"),
    ],
)
def test_what_would_break_a_promise_is_refused_by_name(given, named):
    with pytest.raises(InputError, match=named):
        Overlay.of(given, "acme")


@pytest.mark.parametrize(
    ("values", "found"),
    [
        ({"db": {"password": "p", "user": "u"}}, ["db.password"]),
        ({"env": [{"name": "API_TOKEN", "value": 1234}]}, ["env[0].value"]),
        ({"url": "postgres://u:p@db/x", "other": "postgres://u:$(PASS)@db/x"}, ["url"]),
        ({"extra": [{"kind": "Secret", "stringData": {"any": "p"}}]}, ["extra[0].stringData.any"]),
        ({"NEXTAUTH_SECRET": "p", "secrets": {"db": "p", "name": "n"}}, ["NEXTAUTH_SECRET", "secrets.db"]),
        (
            {"helm": {"values": "password: p"}, "existingUser": {"password": "p"}},
            ["helm.values.password", "existingUser.password"],
        ),
        ({"existingSecret": "db", "secretKey": "password", "tlsSecret": "web", "password": ""}, []),
        ({"password": {"secretKeyRef": {"name": "db", "key": "p"}}, "secret": {"name": "db"}}, []),
        ({"token": "vault:kv/x#t", "password": "ENC[AES256_GCM,data:x]", "apiKey": "<path:kv/x#k>"}, []),
        ({"sealed": {"encryptedData": {"password": "AgB"}}, "automountToken": True}, []),
    ],
)
def test_secrets_in_clear(values, found):
    assert clear_secrets.paths(values) == found
    assert clear_secrets.paths(values, values) == []


@pytest.mark.parametrize(
    ("url", "named", "is_allowed"),
    [
        ("https://git.example/a/b.git", "https://git.example/c/d.git", True),
        ("https://GIT.example:443/a/b.git", "git.example", True),
        ("git@git.example:a/b.git", "git.example", True),
        ("ssh://git@git.example:2222/a/b.git", "git.example:2222", True),
        ("http://git.example:3000/a/b.git", "http://git.example:3000", True),
        ("http://git.example/a/b.git", "git.example", False),
        ("http://git.example:443/a/b.git", "https://git.example", False),
        ("https://git.example:8443/a/b.git", "git.example", False),
        ("https://git.example.evil/a/b.git", "git.example", False),
        ("https://evil/git.example/b.git", "git.example", False),
        ("git@evil:git.example/b.git", "git@git.example:a/b.git", False),
    ],
)
def test_which_hosts_get_the_git_credentials(url, named, is_allowed):
    with contextlib.nullcontext() if is_allowed else pytest.raises(LifecycleError, match="git_hosts"):
        urls.require_named(url, [named])
