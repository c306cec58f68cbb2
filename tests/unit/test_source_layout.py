"""Rules about the source that no linter knows."""

import ast
import re
import subprocess
import sys
import typing

import pytest
import yaml

from ..driver import ROOT, plugin

PURE = {"_base", "_model", "_decide"}
CLIENTS = {"_argocd", "_git", "_gitea", "_k8s"}
MAY_IMPORT = {
    "_base": set(),
    "_model": {"_base"},
    "_decide": {"_base", "_model"},
    "_engine": {*PURE, "_ledger"},
    **dict.fromkeys(CLIENTS, PURE),
    "_ledger": {*PURE, "_gitea", "_k8s"},
    "_kinds": {*PURE, *CLIENTS, "_engine", "_ledger"},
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


def test_what_decides_reaches_no_server():
    reaching = files_with(r"_base\.http|import (requests|subprocess)|from \.+_ledger\.(?!store |none )")
    assert not [name for name in reaching if name.startswith(("_model", "_decide", "_engine"))]


def test_the_modules_need_nothing_of_the_lab():
    loaded = "from tests.driver import plugin; plugin('plugin_utils._action'); import sys; print(*sys.modules)"
    names = subprocess.check_output([sys.executable, "-c", loaded], cwd=ROOT, text=True).split()
    assert [name for name in names if re.search(r"rattler|\blab\b", name)] == []


def test_options_are_read_by_name_only_at_the_edge():
    assert files_with(r"params(\[|\.get\()") == {
        *("_base/connection", "_base/manifests", "_base/options", "_base/task", "_model/options"),
        *("_argocd/cli_login", "_git/connection", "_k8s/connection", "_kinds/git_access"),
        *("_kinds/flux/manifests", "_kinds/gitea/attachments", "_kinds/instance/options", "_kinds/instance/platform"),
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
    on_controller = {**plugin("plugin_utils._lab").MODULES, "report": plugin("plugin_utils._report").MODULE}
    code = on_controller.get(name) or module.MODULE
    assert shape(options, "suboptions") == shape(code.options, "options")
    assert (ROOT / f"plugins/action/{name}.py").exists()
    groups = yaml.safe_load((ROOT / "meta/runtime.yml").read_text())["action_groups"]
    for group, option in {
        "argocd": "argocd_url",
        "gitea": "gitea_url",
        "tower": "gitea_org",
        "k8s": "kubeconfig",
    }.items():
        # A play's defaults for instances were not meant for these, which need no Gitea.
        is_apart = group in ("gitea", "tower") and name in ("argocd_sync", "argocd_resource_action", "argocd_wait")
        assert (name in groups[group]) == (option in options and not is_apart)


def test_each_reason_is_explained():
    explained = re.findall(r"^## `(\w+)`", (ROOT / "docs/troubleshooting.md").read_text(), re.MULTILINE)
    assert sorted(explained) == sorted(typing.get_args(plugin("module_utils._base.errors").Reason))
