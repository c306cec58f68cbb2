"""Applications as people have published them. LAB_APPLICATIONS names a folder with valid/ and mistaken/."""

import os
import re
from pathlib import Path

import pytest
import yaml

from ..driver import converges, fails, plugin, run

FOLDER = os.environ.get("LAB_APPLICATIONS")
# Their repositories are on the internet, where the lab must not go.
OFFLINE = {
    "validate": False,
    "guard": False,
    "wait": False,
    "annotations": {"argocd.argoproj.io/skip-reconcile": "true"},
}
MISTAKES = {
    "55": "spec.source.repoURL",
    "56": "spec.source.recursive is not a field that it has (the nearest is directory.recurse)",
    "58": "spec.sources must be a list",
    "59": "spec.source.helm.values must be text",
    "61": "spec.source.repoURL",
}


def files(kind):
    paths = sorted(Path(FOLDER, kind).glob("*.yaml")) if FOLDER else []
    found = [(path, each) for path in paths for each in yaml.safe_load_all(path.read_text()) if each]
    return [pytest.param(path, each, id=path.stem) for path, each in found if each["kind"] == "Application"]


def moved_into_the_lab(document, name):
    document["metadata"].update(name=name, namespace="argocd")
    destination = {"name": "in-cluster", "namespace": document["spec"]["destination"].get("namespace", "")}
    document["spec"].update(project="default", destination=destination)
    return document


def leaves(data, path=()):
    if isinstance(data, (dict, list)) and data:
        items = data.items() if isinstance(data, dict) else enumerate(data)
        return {found: leaf for key, value in items for found, leaf in leaves(value, (*path, key)).items()}
    return {path: data}


@pytest.mark.parametrize(("path", "document"), files("valid"))
def test_it_applies_and_then_is_unchanged(lab, app, path, document):
    assert document in plugin("module_utils._base.yaml_text").load_documents(path.read_text(), "definition")
    document = moved_into_the_lab(document, app.name)
    params = {"definition": yaml.safe_dump(document), **OFFLINE}
    predicted = run("argocd_application", check=True, **params)
    if lab.argocd_version.startswith("2.") and predicted.get("failed"):
        refused = re.findall(r"\.(\w+) is not a field", fails("invalid_input", "argocd_application", **params)["msg"])
        assert refused
        assert all(f"{field}:" in params["definition"] for field in refused)
        return
    converges("argocd_application", **params)
    stored = leaves(app.live()["spec"])
    meaningful = {key: value for key, value in leaves(document["spec"]).items() if value or "valuesObject" in key[:-1]}
    assert {key: stored.get(key, "lost") for key in meaningful} == meaningful


@pytest.mark.parametrize(("path", "document"), files("mistaken"))
def test_a_mistake_is_named(app, path, document):
    refusal = fails("invalid_input", "argocd_application", definition=moved_into_the_lab(document, app.name), **OFFLINE)
    assert MISTAKES[path.name[:2]] in refusal["msg"]
    assert app.live() is None


@pytest.mark.parametrize(
    ("field", "words"),
    [
        ("targetRevision: 1.10", "Quote it"),
        ("targetRevison: main", "the nearest is targetRevision"),
        ("path: [a]", "must be text"),
    ],
)
def test_mistakes_in_yaml_text(lab, app, field, words):
    spec = f"destination: {{name: in-cluster}}\nsource:\n  repoURL: {lab.chart_repo}\n  {field}\n"
    assert words in fails("invalid_input", "argocd_application", name=app.name, spec=spec)["msg"]
    assert app.live() is None


def test_one_of_several_documents_is_picked_by_name(app):
    documents = [
        {"kind": "Application", "metadata": {"name": name}, "spec": app.spec()} for name in (app.name, "other")
    ]
    text = "\ufeff# exported\n---\n" + yaml.safe_dump_all(documents).replace("\n", "\r\n")
    assert "ambiguous" in fails("invalid_input", "argocd_application", definition=text)["msg"]
    converges("argocd_application", definition=text, name=app.name)
    assert app.is_well()
