"""Rules about the source that no linter knows."""

import ast
import re
import subprocess
import sys
import typing

import pytest
import yaml

from ..driver import ROOT, plugin

MAY_IMPORT = {
    "_base": set(),
    "_lifecycle": {"_base"},
    **{name: {"_base", "_lifecycle"} for name in ("_argocd", "_git", "_gitea", "_k8s")},
    "_ledger": {"_base", "_lifecycle", "_gitea", "_k8s"},
    "_operations": {"_base", "_lifecycle", "_argocd", "_k8s", "_ledger"},
    "_tower": {"_base", "_lifecycle", "_argocd", "_git", "_gitea", "_ledger", "_operations"},
}
UTILS = ROOT / "plugins/module_utils"
SOURCE = {str(path.relative_to(UTILS).with_suffix("")): path.read_text() for path in UTILS.rglob("*.py")}
MODULES = sorted(path.stem for path in ROOT.glob("plugins/modules/[a-z]*.py"))
COMPARED = {"type": "str", "default": None, "choices": None, "required": False, "elements": None}


def files_with(pattern):
    return {name for name, text in SOURCE.items() if re.search(pattern, text)}


def test_imports_point_one_way():
    for name, text in SOURCE.items():
        parts = name.split("/")
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.ImportFrom) and node.level == len(parts):
                assert node.module.split(".")[0] in MAY_IMPORT[parts[0]], name
    assert files_with("import AnsibleModule") == {"_base/adapter"}
    assert not [name for name in files_with(r"_base\.http|import requests") if name.startswith("_lifecycle")]


def test_the_modules_need_nothing_of_the_lab():
    loaded = "from tests.driver import plugin; plugin('plugin_utils._action'); import sys; print(*sys.modules)"
    names = subprocess.check_output([sys.executable, "-c", loaded], cwd=ROOT, text=True).split()
    assert [name for name in names if re.search(r"rattler|\blab\b", name)] == []


def test_only_a_checked_plan_gives_a_permit():
    assert files_with(r"(?<!class )\bCheckedPlan\(") == {"_lifecycle/checks"}
    assert files_with(r"\bPermit\(") == {"_lifecycle/plan", "_base/permit"}
    assert files_with(r"\bLEDGER_WRITE\b") == {"_base/permit", "_ledger/gitea", "_ledger/kubernetes", "_k8s/client"}
    assert files_with(r"\bDRY_RUN\b") == {
        "_base/permit",
        "_argocd/api/applications",
        "_gitea/repository",
        "_k8s/apply",
        "_operations/tasks/admission_guard",
    }


def test_each_request_passes_the_demand_for_a_permit():
    assert files_with(r"permits\.require\(method, path, permit\)") == {"_base/http", "_k8s/client"}
    # gpg only reads a key.
    assert files_with(r"\bsubprocess\b") - {"_argocd/gpg"} == files_with(r'permits\.require\("PUT"') == {"_git/remote"}
    assert files_with(r"session\.\w+\(\n|_pool\.") == {"_base/http", "_k8s/client"}
    raw = {(name, method) for name, text in SOURCE.items() for method in re.findall(r"\.open\(\s*(\S+?),", text)}
    assert raw == {
        ("_base/http", "method"),
        ("_k8s/client", "method"),
        ("_argocd/api/events", '"GET"'),
        ("_argocd/api/handle", '"GET"'),
        ("_k8s/watch", '"GET"'),
    }


@pytest.mark.parametrize("method", ["PUT", "PATCH", "DELETE"])
def test_a_client_sends_nothing_destructive_without_one(method):
    task = plugin("module_utils._base.task").Task(
        {"gitea_url": "http://127.0.0.1:1", "gitea_token": "none", "host": "127.0.0.1:1", "api_key": "none"}
    )
    task.params = {**dict.fromkeys(plugin("module_utils._k8s.connection").KUBERNETES), **task.params}
    for client in (plugin("module_utils._gitea.client").Gitea(task), plugin("module_utils._k8s.client").Cluster(task)):
        with pytest.raises(plugin("module_utils._base.permit").UnplannedError):
            client.send(method, "/anything")


def test_a_post_that_can_overwrite_or_prune_needs_a_plan_too():
    """The client cannot tell those from a create, so each function that posts has a plan or a permit, or is listed."""
    unplanned = {
        f"{name}:{node.name}"
        for name, text in SOURCE.items()
        for node in ast.walk(ast.parse(text))
        if isinstance(node, ast.FunctionDef)
        and "'POST'" in (code := ast.unparse(node))
        and not re.search("permit|CheckedPlan|DRY_RUN|LEDGER_WRITE", code)
    }
    assert unplanned == {
        # They create what is not there, or log in.
        *("_argocd/api/applications:create", "_argocd/api/client:_log_in", "_gitea/repository:create"),
        "_gitea/pulls:create",
        # The server stores nothing.
        *("_gitea/client:require_right_to_create_repositories", "_tower/tasks/preflight:_ledger_is_writable"),
        *("_argocd/tasks/repository:_differs", "_argocd/tasks/applicationset:_generate"),
        *("_argocd/tasks/certificate:_has", "_argocd/tasks/wait:_generate"),
        # It only picks the method for a Change.
        "_gitea/attachments:_protection",
        # They only name the method of a rehearsal or of an error.
        *(
            "_argocd/tasks/application:_preflight",
            "_argocd/tasks/application:_planned_create",
            "_tower/create:preflight",
        ),
        *("_tower/create:run", "_argocd/create_gate:_await_barrier", "_argocd/delete/verify:witnessed"),
        *("_tower/tasks/preflight:_may", "_git/failures:explained", "_argocd/tasks/application:_foresee"),
    }
    assert files_with(r"[\"']prune[\"']\] =|[\"']prune[\"']: |\bprune=") == {"_argocd/api/handle"}


def test_options_are_read_by_name_only_at_the_edge():
    assert files_with(r"params(\[|\.get\()") == {
        *("_base/connection", "_base/manifests", "_base/options", "_base/task", "_gitea/attachments"),
        *("_k8s/connection", "_k8s/flux/manifests", "_tower/options", "_tower/platform", "_git/connection"),
        *("_argocd/api/cli_login", "_lifecycle/options"),
    }


def test_nothing_matches_the_text_of_our_own_messages():
    assert not files_with(r"\.(why|what|advice|detail|subject)\s*(==|!=|\.startswith|\.endswith)")
    assert not files_with(r'" in \w+\.(why|what|advice|detail)\b')
    for path in [*ROOT.glob("playbooks/*.yml"), *ROOT.glob("roles/*/*/*.yml")]:
        assert not re.search(r"'(search|match)'| is (search|match)\(| in \S+\.(msg|problem)\b", path.read_text()), path


def shape(options, nested):
    return {
        name: {
            **{key: option.get(key, default) for key, default in COMPARED.items()},
            "options": shape(option.get(nested, {}), nested),
        }
        for name, option in options.items()
    }


@pytest.mark.parametrize("name", MODULES)
def test_a_module_documents_its_options_and_is_wired_up(name):
    module = plugin(f"modules.{name}")
    documentation = yaml.safe_load(module.DOCUMENTATION)
    options = documentation.get("options", {})
    for fragment in documentation["extends_documentation_fragment"]:
        file, _, part = fragment.removeprefix("gitops.lifecycle.").partition(".")
        text = getattr(plugin(f"doc_fragments.{file}").ModuleDocFragment, part.upper() or "DOCUMENTATION")
        options = {**yaml.safe_load(text)["options"], **options}
    code = plugin("plugin_utils._lab").MODULES.get(name) or module.MODULE
    assert shape(options, "suboptions") == shape(code.options, "options")
    assert (ROOT / f"plugins/action/{name}.py").exists()
    groups = yaml.safe_load((ROOT / "meta/runtime.yml").read_text())["action_groups"]
    for group, option in {
        "argocd": "argocd_url",
        "gitea": "gitea_url",
        "tower": "gitea_org",
        "k8s": "kubeconfig",
    }.items():
        # A play's defaults for instances were not meant for these two, which use Gitea only for the lock.
        is_apart = group in ("gitea", "tower") and name in ("argocd_sync", "argocd_resource_action")
        assert (name in groups[group]) == (option in options and not is_apart)


def test_each_reason_is_explained():
    explained = re.findall(r"^## `(\w+)`", (ROOT / "docs/troubleshooting.md").read_text(), re.MULTILINE)
    assert sorted(explained) == sorted(typing.get_args(plugin("module_utils._base.errors").Reason))
