"""What a playbook written against 1.1.0 may use is still there, and means the same."""

import ast
import re
import subprocess

import pytest
import yaml

from ..driver import ROOT

RELEASE = "4b82f82"
RELEASED = subprocess.check_output(["git", "ls-tree", "-r", "--name-only", RELEASE], cwd=ROOT, text=True).split()
IN_THE_CHANGELOG = {"plugins/modules/argocd_admission_guard.py": ["ledger_namespace has another default"]}


def released(path):
    return subprocess.check_output(["git", "show", f"{RELEASE}:{path}"], cwd=ROOT, text=True)


def present(path):
    return (ROOT / path).read_text()


def matching(pattern):
    return [path for path in RELEASED if re.fullmatch(pattern, path)]


def constants(text):
    assigned = (node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Assign))
    return {node.targets[0].id: node.value.value for node in assigned if isinstance(node.value, ast.Constant)}


def options_of(read, path):
    documentation = yaml.safe_load(constants(read(path))["DOCUMENTATION"])
    options = documentation.get("options", {})
    for fragment in documentation.get("extends_documentation_fragment", []):
        if fragment.startswith("gitops.lifecycle."):
            file, _, part = fragment.removeprefix("gitops.lifecycle.").partition(".")
            text = constants(read(f"plugins/doc_fragments/{file}.py"))[part.upper() or "DOCUMENTATION"]
            options = {**yaml.safe_load(text)["options"], **options}
    return options


def breaks(old, new, within=""):
    """For options, results and role variables alike."""
    found = [f"{within}{name} is new and required" for name in new.keys() - old.keys() if new[name].get("required")]
    for name, before in old.items():
        if name not in new:
            found.append(f"{within}{name} is gone")
            continue
        after = new[name]
        changed = [key for key in ("type", "default", "elements") if before.get(key) != after.get(key)]
        changed += ["required"] if after.get("required") and not before.get("required") else []
        changed += ["aliases"] if {*before.get("aliases", [])} - {*after.get("aliases", [])} else []
        changed += ["choices"] if "choices" in after and {*before.get("choices", [None])} - {*after["choices"]} else []
        found += [f"{within}{name} has another {key}" for key in changed]
        for nested in ("suboptions", "options", "contains"):
            found += breaks(before.get(nested, {}), after.get(nested, {}), f"{within}{name}.")
    return found


@pytest.mark.parametrize(
    "new", [{}, {"a": {"default": 2}}, {"a": {"default": 1, "choices": [1]}}, {"a": {"default": 1, "required": True}}]
)
def test_a_break_is_seen(new):
    assert len(breaks({"a": {"default": 1}}, new)) == 1


@pytest.mark.parametrize("path", matching(r"plugins/(modules|inventory|lookup)/[a-z]\w+\.py"))
def test_options_and_results(path):
    assert breaks(options_of(released, path), options_of(present, path)) == IN_THE_CHANGELOG.get(path, [])
    assert breaks(*(yaml.safe_load(constants(read(path)).get("RETURN", "{}")) for read in (released, present))) == []


@pytest.mark.parametrize("path", matching(r"roles/\w+/meta/argument_specs.yml"))
def test_role_variables(path):
    old, new = (yaml.safe_load(read(path))["argument_specs"]["main"]["options"] for read in (released, present))
    assert breaks(old, new) == []


@pytest.mark.parametrize("path", matching(r"roles/\w+/defaults/main.yml|meta/runtime.yml"))
def test_role_defaults_and_action_groups(path):
    old, new = (yaml.safe_load(read(path)) for read in (released, present))
    for group, members in old.pop("action_groups", {}).items():
        assert set(members) <= set(new["action_groups"][group])
    assert old == {name: new.get(name) for name in old}


def test_playbooks_filters_make_targets_and_reasons():
    assert [path for path in matching(r"playbooks/[\w.]+|plugins/filter/\w+\.py") if not (ROOT / path).exists()] == []
    for path, pattern in {"Makefile": r"^([\w-]+):", "docs/troubleshooting.md": r"^## `(\w+)`"}.items():
        old, new = ({*re.findall(pattern, read(path), re.MULTILINE)} for read in (released, present))
        assert set() < old <= new
