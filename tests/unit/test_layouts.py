"""What a task may say about git, about the Application, and about secrets."""

import contextlib

import pytest
from ansible_collections.gitops.lifecycle.plugins.module_utils._base import clear_secrets
from ansible_collections.gitops.lifecycle.plugins.module_utils._base.errors import InputError, LifecycleError
from ansible_collections.gitops.lifecycle.plugins.module_utils._git import failures, urls
from ansible_collections.gitops.lifecycle.plugins.module_utils._kinds.instance.overlay import Overlay
from ansible_collections.gitops.lifecycle.plugins.module_utils._kinds.instance.values import entries, layout
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.application import Application


@pytest.mark.parametrize(
    "url",
    [
        "https://h.example/a/b.git",
        "ssh://git@h.example:22/a/b",
        "git@h.example:a/{code}.git",
        "h:b",
        "https://me@bitbucket.org/a/b.git",
        "https://a-very-long-organisation@dev.azure.com/a-very-long-organisation/p/_git/t",
    ],
)
def test_addresses_of_git(url):
    assert layout.asked({"values_repo": f" {url}\n"}, "acme") == {"values_repo": url.replace("{code}", "acme")}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(
            ("values_repo", each)
            for each in (
                "-x:y",
                "ext::sh",
                "file:///a",
                "/a/b",
                "https://u:p@h/a",
                f"https://{'a1' * 20}@h/a",
                "ssh://-o/a",
                "h:a b",
            )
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
        ("! [remote rejected] (TF402455: Pushes to this branch are not permitted)", "is protected"),
        ("remote: TF401027: You need the Git 'GenericContribute' permission", "lacks a right"),
        ("remote: TF401019: The Git repository does not exist or you do not have permissions", "no repository"),
        ("remote: Permission denied to update branch main. (pre-receive hook declined)", "is protected"),
        ("remote: GH006: Protected branch update failed. Commits must have verified signatures.", "only signed"),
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
        (
            {"args": ["--db-password=p"], "env": "- name: API_KEY\n  value: k", "via": "git:secret:a/b"},
            ["args[0]", "env"],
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
    assert clear_secrets.values(clear_secrets.withheld(values)) <= {"********"}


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


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        ("https://org@dev.azure.com/org/My%20App/_git/t", "git@ssh.dev.azure.com:v3/org/My%20App/t", True),
        ("https://org.visualstudio.com/DefaultCollection/p/_git/t", "https://dev.azure.com/org/p/_git/t", True),
        ("https://dev.azure.com/org/_git/t", "org@vs-ssh.visualstudio.com:v3/org/t/t", True),
        ("https://dev.azure.com/org/Prod/_git/t", "https://dev.azure.com/org/Test/_git/t", False),
        ("https://gitlab.com/eu/gitops/t.git", "git@gitlab.com:eu/gitops/t.git", True),
        ("https://gitlab.com/eu/gitops/t.git", "git@gitlab.com:us/gitops/t.git", False),
        ("https://gitlab.com/eu/gitops/t.git", "https://gitlab.com/gitops/t.git", False),
        ("https://me@bitbucket.org/w/t.git", "git@bitbucket.org:w/t.git", True),
        ("https://h.example/scm/p/t.git", "ssh://git@h.example:7999/p/t.git", True),
        ("https://h.example/gitea/o/t.git", "http://gitea.git.svc:3000/o/t", True),
    ],
)
def test_which_addresses_mean_one_repository(one, other, is_same):
    assert urls.same_repository(one, other) == urls.same_repository(other, one) == is_same


@pytest.mark.parametrize(
    ("text", "ref", "path"),
    [
        ("$v/t/$ARGOCD_APP_NAME/values.yaml", "v", "t/apps_shop/values.yaml"),
        ("$v//a/../${ARGOCD_APP_NAMESPACE}-$$x$UNSET.yaml", "v", "web-$x.yaml"),
        ("../tenants/x.yaml", "", "charts/tenants/x.yaml"),
        ("/tenants/x.yaml", "", "tenants/x.yaml"),
        ("$ARGOCD_APP_PROJECT_NAME/x.yaml", "", "charts/web/default/x.yaml"),
        ("secrets://x.yaml", None, ""),
    ],
)
def test_an_entry_of_value_files_is_read_as_the_repo_server_does(text, ref, path):
    sources = [{"repoURL": "r", "path": "charts/web"}, {"repoURL": "v", "ref": "v"}]
    spec = {"sources": sources, "destination": {"namespace": "web"}}
    app = Application({"metadata": {"name": "shop", "namespace": "apps"}, "spec": spec})
    assert entries.read(text, app, sources[0], "argocd") == entries.Entry(text, ref, path)


def test_a_pattern_leaves_a_named_file_in_its_place():
    listed = [entries.Entry("", "", path) for path in ("t/**/*.{yaml,yml}", "t/a.yaml")]
    paths = ["t/b/c.yml", "t/z.yaml", "t/a.yaml", "t/z.txt", "u/a.yaml"]
    assert entries.expanded(listed, paths) == ["t/z.yaml", "t/b/c.yml", "t/a.yaml"]
