"""Rules about the source that no linter knows."""

import ast
import re
import typing

import pytest
import yaml

from ..driver import ROOT, plugin

MAY_IMPORT = {
    "_base": set(),
    "_argocd": {"_base"},
    "_gitea": {"_base"},
    "_k8s": {"_base"},
    "_tower": {"_base", "_argocd", "_gitea"},
}
MODULES = sorted(path.stem for path in ROOT.glob("plugins/modules/[a-z]*.py"))
COMPARED = {"type": "str", "default": None, "choices": None, "required": False, "elements": None}


def test_imports_point_one_way():
    for path in ROOT.glob("plugins/module_utils/*/*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.level > 1:
                assert (node.level, node.module.split(".")[0] in MAY_IMPORT[path.parent.name]) == (2, True), path
        assert ("import AnsibleModule" in path.read_text()) == (path.name == "adapter.py"), path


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
    assert shape(options, "suboptions") == shape(module.MODULE.options, "options")
    assert (ROOT / f"plugins/action/{name}.py").exists()
    groups = yaml.safe_load((ROOT / "meta/runtime.yml").read_text())["action_groups"]
    for group, option in {
        "argocd": "argocd_url",
        "gitea": "gitea_url",
        "tower": "gitea_org",
        "k8s": "kubeconfig",
    }.items():
        assert (name in groups[group]) == (option in options)


def test_each_reason_is_explained():
    explained = re.findall(r"^## `(\w+)`", (ROOT / "docs/troubleshooting.md").read_text(), re.MULTILINE)
    assert sorted(explained) == sorted(typing.get_args(plugin("module_utils._base.errors").Reason))
