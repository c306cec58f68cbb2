"""The parts of a commit that need no server: its message, its Markdown, and which Applications it can reach."""

import json
import random
from types import SimpleNamespace

import pytest
from ansible_collections.gitops.lifecycle.plugins.module_utils._base.resources import Resource
from ansible_collections.gitops.lifecycle.plugins.module_utils._base.task import Task
from ansible_collections.gitops.lifecycle.plugins.module_utils._decide import markdown
from ansible_collections.gitops.lifecycle.plugins.module_utils._git import history
from ansible_collections.gitops.lifecycle.plugins.module_utils._git.connection import GitOptions
from ansible_collections.gitops.lifecycle.plugins.module_utils._git.remote import Remote
from ansible_collections.gitops.lifecycle.plugins.module_utils._kinds.commit import files
from ansible_collections.gitops.lifecycle.plugins.module_utils._kinds.commit.due import Deleting, Deploying, Due
from ansible_collections.gitops.lifecycle.plugins.module_utils._kinds.commit.reach import Reach
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.application import Application
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.site import Site

from ..driver import ROOT

URL = "https://git.example/platform/tenants.git"
CLAIM = Resource("", "PersistentVolumeClaim", "tenants", "data", "uid-1", version="v1")
SET = ("argoproj.io", "ApplicationSet", "argocd", "tenants")
DUE = Due(
    [
        Deploying(SET, "default", is_owner=True),
        Deploying(("argoproj.io", "Application", "argocd", "b"), "team", False, True, [CLAIM], ["a"]),
    ],
    [Deleting(Site("a", "argocd", "default", {"name": "in-cluster"}, URL), "uid-2", SET, True, [CLAIM], [], [CLAIM])],
)


def test_what_is_due_is_read_from_the_last_paragraph_of_a_stored_message():
    stored = (ROOT / "tests/fixtures/commit-1/message.txt").read_text()

    assert Due.of(stored) == DUE
    assert stored.endswith(DUE.trailers())


def change(action, kind, name, diff="", note=""):
    return {"action": action, "kind": kind, "namespace": "shop", "name": name, "diff": diff, "note": note}


def test_markdown_has_volumes_first_and_keeps_text_text():
    changes = [
        change("update", "ConfigMap", "a", "```\n# b\n"),
        change("delete", "Service", "x`y"),
        change("delete", CLAIM.kind, "z"),
    ]

    text = markdown.of(
        {"changes": [*changes, change("unknown", "Application", "b", note="<b>@all</b>\n# c")], "alerts": []}
    )

    assert text.index("shop/z") < text.index("`Service shop/x y`") < text.index("shop/b") < text.index("shop/a")
    assert not [line for line in text.splitlines() if line.startswith(("```", "# ")) or "@all" in line or "<b>" in line]


@pytest.mark.parametrize("seed", range(5))
def test_markdown_fits_a_comment_and_says_what_it_leaves_out(seed):
    dice = random.Random(seed)
    changes = [
        change("update", "ConfigMap", str(n), "+ü\n" * dice.randrange(400)) for n in range(dice.choice([300, 5000]))
    ]

    text = markdown.of(
        {"changes": [*changes, change("delete", CLAIM.kind, "data")], "alerts": ["x" * 200] * dice.randrange(500)}
    )

    assert (len(text.encode()) < 65_000, "shop/data" in text, "do not fit" in text) == (True, True, True)


FILES = {
    "plain/a.yaml": "",
    "overlay/kustomization.yaml": "resources: [../base]",
    "base/kustomization.yaml": "components:\n  - '../shared/part'\n",
    "chart/Chart.yaml": "dependencies: [{repository: file://../library}]",
    "sonnet/main.jsonnet": "",
    "linked/a.yaml": ("120000", "../plain/a.yaml"),
}
VALUES = [
    {"repoURL": "oci://charts", "chart": "c", "helm": {"valueFiles": ["$own/values/$ARGOCD_APP_NAME.yaml"]}},
    {"ref": "own"},
]


@pytest.fixture(scope="module")
def remote():
    task = Task({})
    with task.cleanup:
        found = Remote(task, URL, GitOptions())
        found.run("init", "--quiet", "--bare")
        yield found


def commit_of(remote, parent, files):
    modes = {path: each if isinstance(each, tuple) else ("100644", each) for path, each in files.items()}
    entries = {path: (mode, history.stored(remote, text.encode())) for path, (mode, text) in modes.items()}
    return remote.commit_tree(history.tree_with(remote, parent, entries), parent, "Test")


@pytest.mark.parametrize(
    ("sources", "kind", "changed", "is_touched"),
    [
        ([{"path": "plain"}], "Directory", "plain/b.yaml", True),
        ([{"path": "./plain/"}], "Directory", "plainer/b.yaml", False),
        ([{"path": "plain", "targetRevision": "v1"}], "Directory", "plain/b.yaml", False),
        ([{"path": "plain"}], "Plugin", "README.md", True),
        ([{"path": "sonnet"}], "Directory", "README.md", True),
        ([{"path": "linked"}], "Directory", "plain/a.yaml", True),
        ([{"path": "overlay"}], "Kustomize", "shared/part/a.yaml", True),
        ([{"path": "overlay"}], "Kustomize", "shared/other/a.yaml", False),
        ([{"path": "chart"}], "Helm", "library/templates/a.yaml", True),
        ([{"path": "chart", "helm": {"valueFiles": ["../values/*.yaml"]}}], "Helm", "values/x.yaml", True),
        (VALUES, "Helm", "values/shop.yaml", True),
        (VALUES, "Helm", "values/other.yaml", False),
    ],
)
def test_an_application_is_left_out_only_if_it_cannot_read_what_changes(remote, sources, kind, changed, is_touched):
    empty = remote.commit_tree(remote.run("mktree").decode().strip(), None, "Start")
    head = commit_of(remote, empty, FILES)
    argocd = SimpleNamespace(settings={}, tracking=SimpleNamespace(home="argocd"))
    spec = {"sources": [{"repoURL": URL, "targetRevision": "main", **each} for each in sources]}

    reach = Reach(argocd, remote, "main", head, commit_of(remote, head, {changed: "new"}))

    app = Application({"metadata": {"name": "shop"}, "spec": spec, "status": {"sourceTypes": [kind]}})
    assert reach.touches(app) == is_touched


@pytest.mark.parametrize(
    ("settings", "plugins", "changed", "is_touched"),
    [
        ({}, [], "plain/b.yaml", True),
        ({}, [], "README.md", False),
        ({}, [{"name": "cue"}], "README.md", True),
        ({"kustomizeOptions": {"BuildOptions": "--load-restrictor LoadRestrictionsNone"}}, [], "README.md", True),
    ],
)
def test_a_new_application_may_be_of_any_type_that_argocd_has(remote, settings, plugins, changed, is_touched):
    head = commit_of(remote, remote.commit_tree(remote.run("mktree").decode().strip(), None, "Start"), FILES)
    argocd = SimpleNamespace(settings=settings, plugins=plugins, tracking=SimpleNamespace(home="argocd"))
    spec = {"source": {"repoURL": URL, "targetRevision": "main", "path": "plain"}}

    reach = Reach(argocd, remote, "main", head, commit_of(remote, head, {changed: "new"}))

    assert reach.touches_new(Application({"metadata": {"name": "shop"}, "spec": spec})) == is_touched


@pytest.mark.parametrize(
    ("generator", "changed", "is_touched"),
    [
        ({"directories": [{"path": "*"}]}, "plain/b.yaml", False),
        ({"directories": [{"path": "*"}]}, "new/b.yaml", True),
        ({"directories": [{"path": "tenants/*"}]}, "new/b.yaml", False),
        ({"files": [{"path": "./plain/**/*.yaml"}]}, "plain/a.yaml", True),
        ({"files": [{"path": "plain/*.yaml"}], "revision": "v1"}, "plain/a.yaml", False),
    ],
)
def test_a_set_is_left_out_only_if_its_patterns_cannot_find_what_changes(remote, generator, changed, is_touched):
    head = commit_of(remote, remote.commit_tree(remote.run("mktree").decode().strip(), None, "Start"), FILES)
    nested = {"matrix": {"generators": [{"list": {}}, {"git": {"repoURL": URL, "revision": "main", **generator}}]}}

    reach = Reach(None, remote, "main", head, commit_of(remote, head, {changed: "new"}))

    assert reach.touches_set({"generators": [nested]}) == is_touched


SECRET = "Sk4Live9Value"


@pytest.mark.parametrize(
    "written",
    [
        {"a/kustomization.yaml": f"secretGenerator: [{{name: s, literals: [STRIPE={SECRET}]}}]"},
        {
            "a/kustomization.yaml": "secretGenerator: [{name: s, envs: [.env]}]",
            "a/.env": f"# Ours.\nLICENCE={SECRET}\n",
        },
        {"a/kustomization.yaml": "secretGenerator: [{name: s, files: [key=keys/db]}]", "a/keys/db": SECRET},
        {
            "a/kustomization.yaml": "patches:\n- target: {kind: Secret}\n  patch: |\n"
            f"    - {{op: add, path: /stringData/a, value: {SECRET}}}"
        },
        {
            "t/secret.yaml": "kind: Secret\nmetadata:\n  name: {{ .Release.Name }}-a\n"
            f"stringData:\n  licence: {SECRET}\n"
        },
        {"secret.yaml": f"kind: Secret\nstringData: {{a: {SECRET}}}"},
    ],
)
def test_neither_a_preview_nor_a_diff_has_a_secret(remote, written):
    head = commit_of(remote, remote.commit_tree(remote.run("mktree").decode().strip(), None, "Start"), FILES)
    entries = files.Request({}, written, {}).entries(remote, head)

    pushed = [
        remote.run("cat-file", "blob", sha).decode()
        for _, sha in files.without_new_secrets(remote, head, entries, {}).values()
    ]

    assert ("Aa1Aaaa1Aaaaa" in str(pushed), SECRET in str(pushed)) == (True, False)
    assert SECRET not in str([each.diff() for each in files.differences(remote, head, entries)])


@pytest.mark.parametrize(
    ("value", "is_possible"),
    [
        *((each, False) for each in ("standalone", "ReadWriteOncePod", "ClusterIP", "TCP", "10Gi", "500m", "v1.2.3")),
        *((each, True) for each in ("ZQXkTpWmRvBnLsQa", "correcthorsebattery", "Zq3!a9", "hunter22", "12345678")),
    ],
)
def test_only_a_word_or_a_short_quantity_is_sure_to_be_no_secret(remote, value, is_possible):
    head = commit_of(remote, remote.commit_tree(remote.run("mktree").decode().strip(), None, "Start"), FILES)
    entries = files.Request({}, {"new/values.json": json.dumps({"any": value})}, {}).entries(remote, head)

    masks = dict.fromkeys(files.possible_secrets(remote, head, entries), "other")
    ((_, sha),) = files.without_new_secrets(remote, head, entries, masks).values()

    assert json.loads(remote.run("cat-file", "blob", sha)) == {"any": "other" if is_possible else value}
