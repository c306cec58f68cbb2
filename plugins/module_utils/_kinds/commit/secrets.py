"""Finds the secrets in a repository's files: by their names, or because Kustomize or a template makes a Secret."""

from __future__ import annotations

import contextlib
import posixpath
import re
from collections.abc import Iterable, Iterator
from typing import Any

from ..._base import clear_secrets
from ..._base.errors import InputError
from ..._base.masking import texts
from ..._base.task import Json, dig
from ..._base.yaml_text import load_documents, load_value

KUSTOMIZATION = re.compile(r"(^|/)[Kk]ustomization(\.ya?ml)?$")
_NO_DATA = re.compile(r"(^|/)(templates/|values\.schema\.json$|Chart\.lock$|\.helmignore$)|\.md$")
# A chart tests these, and would render something else with a disguise: a word, words in camel case, or a quantity.
_SETTING = re.compile(
    r".{0,3}|[A-Za-z][a-z]{1,13}([A-Z][a-z]{2,13}){0,3}[A-Z]{0,4}|[A-Z]{4,6}|v?[\d.]{1,6}[A-Za-z]{0,2}"
)
_NAMES = ("valueFiles", "fileParameters", "releaseName", "namespace", "apiVersions", "kubeVersion")
_DATA = re.compile(r"^(?:stringData|data):(.*(?:\n(?:[ \t{].*)?)*)", re.MULTILINE)


def meaning(content: str) -> list[Json | str]:
    """A template, or any other file that is no YAML, is one text."""
    with contextlib.suppress(InputError):
        return [*load_documents(content, "a file", strict=False)]
    return [content]


def found_in(content: str, *, is_generators: bool) -> set[str]:
    """With `is_generators`, a secretGenerator reads this file."""
    documents = meaning(content)
    found = clear_secrets.values(documents)
    if is_generators:
        found |= {line.partition("=")[2] or line for line in content.splitlines() if not line.startswith("#")}
    for each in documents:
        found |= _in_template(each) if isinstance(each, str) else _in_kustomization(each)
    return {each.strip().strip("\"'") for each in found} - {""}


def possible_in(path: str, content: str, *, is_in_chart: bool) -> set[str]:
    """Collect what a chart may put into a Secret: the Helm values, and the lines of a file that it can read."""
    if KUSTOMIZATION.search(path) or _NO_DATA.search(path):
        return set()
    found: list[Any] = []
    for each in meaning(content):
        if isinstance(each, str):
            found += [line.strip() for line in each.splitlines() if is_in_chart]
        else:
            found += map(_helm_values, _below("helm", each)) if "apiVersion" in each else [each]
    return {each for each in texts(found) if not _SETTING.fullmatch(each)}


def read_by_generators(path: str, content: str) -> set[str]:
    """List the files of which the kustomization at `path` makes Secrets."""
    generators = [one for each in meaning(content) for one in _listed(each, "secretGenerator")]
    names = (
        str(name).rpartition("=")[2]
        for each in generators
        for field in ("envs", "files")
        for name in _listed(each, field)
    )
    return _beside(path, names)


def read_by_charts(path: str, content: str) -> set[str]:
    """List the values files that the kustomization at `path` names."""
    charts = [one for each in meaning(content) for one in _listed(each, "helmCharts")]
    return _beside(
        path, (one for each in charts for one in [dig(each, "valuesFile"), *_listed(each, "additionalValuesFiles")])
    )


def _beside(path: str, names: Iterable[object]) -> set[str]:
    return {posixpath.normpath(posixpath.join(posixpath.dirname(path), str(each))) for each in names if each}


def _helm_values(helm: Any) -> Any:
    """With a disguise for the name of a file, a release or a parameter, the chart would render something else."""
    if not isinstance(helm, dict):
        return helm
    others = {key: value for key, value in helm.items() if key not in _NAMES}
    return {**others, "parameters": [dig(each, "value") for each in _listed(helm, "parameters")]}


def _in_kustomization(document: Json) -> set[str]:
    found = {
        str(each).partition("=")[2] for one in _listed(document, "secretGenerator") for each in _listed(one, "literals")
    }
    for each in [*_listed(document, "patches"), *_listed(document, "patchesJson6902")]:
        patch = str(dig(each, "patch") or "")
        found |= clear_secrets.values(meaning(patch))
        with contextlib.suppress(InputError):
            steps = load_value(patch, "a patch") if dig(each, "target", "kind") == "Secret" else None
            values = (
                [dig(step, "value") for step in steps if str(dig(step, "path")).startswith(("/data", "/stringData"))]
                if isinstance(steps, list)
                else []
            )
            found |= {*texts([values, dig(steps, "data"), dig(steps, "stringData")])}
    return found


def _in_template(text: str) -> set[str]:
    blocks = [
        block
        for part in re.split(r"(?m)^---", text)
        if re.search(r"(?m)^kind: *Secret\b", part)
        for block in _DATA.findall(part)
    ]
    lines = (line for block in blocks for line in block.splitlines() if "{{" not in line)
    return {
        line.partition(": ")[2] or line for line in lines if not line.rstrip().endswith((":", "|", ">", "|-", ">-"))
    }


def _listed(holder: object, name: str) -> list[Any]:
    return found if isinstance(found := dig(holder, name), list) else []


def _below(name: str, data: Any) -> Iterator[Any]:
    items = data.items() if isinstance(data, dict) else enumerate(data) if isinstance(data, list) else ()
    for key, each in items:
        yield from [each] if key == name else _below(name, each)
