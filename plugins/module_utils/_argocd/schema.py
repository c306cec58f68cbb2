"""Checks a spec against the server's own description of its types, since it drops unknown fields without a word."""

from __future__ import annotations

import difflib
from collections.abc import Iterator
from typing import Any

from .._base.errors import InputError
from .._base.options import QUOTE_IT, describe
from .._base.task import Json
from .client import ArgoCD

# The description shows how these are built inside, not how they are written.
_FREE_FORM: dict[str, Json] = {"runtimeRawExtension": {"type": "object"}, "intstrIntOrString": {}, "v1JSON": {}}
# That of Argo CD 3.1 has this field under a name that the server does not read.
_MISNAMED = {"enable": "enabled"}
_INLINED = ("resId", "gvk")
_TYPES: dict[str, tuple[type, str]] = {
    "object": (dict, "a mapping"),
    "array": (list, "a list"),
    "string": (str, "text"),
    "boolean": (bool, "true or false"),
    "integer": (int, "a whole number"),
}
MOST_PROBLEMS = 10


def check(argocd: ArgoCD, kind: str, spec: Json) -> None:
    checker = _Checker(argocd.schemas)
    if found := list(checker.problems(spec, {"$ref": f"v1alpha1{kind}Spec"}, "spec"))[:MOST_PROBLEMS]:
        what = f"Argo CD {argocd.version} would not keep this {kind} as it is written"
        raise InputError(what, quote="; ".join(found), advice=" ".join(checker.advice))


class _Checker:
    def __init__(self, definitions: Json) -> None:
        self._definitions = {**definitions, **_FREE_FORM}
        self.advice: set[str] = set()

    def problems(self, value: Any, schema: Json, path: str) -> Iterator[str]:
        schema = self._resolve(schema)
        expected = _TYPES.get("integer" if schema.get("format") == "int64" else schema.get("type", ""))
        if value is None or not expected:
            return
        if type(value) is not expected[0]:
            yield f"{path} must be {expected[1]}, not {describe(value)}"
            self._advise(path, value, expected[0])
        elif isinstance(value, list):
            for index, item in enumerate(value):
                yield from self.problems(item, schema["items"], f"{path}[{index}]")
        elif isinstance(value, dict):
            fields = self._fields(schema)
            for key, item in value.items():
                if fields and key not in fields:
                    yield f"{path}.{key} is not a field that it has{self._suggestion(key, fields)}"
                else:
                    yield from self.problems(
                        item, fields.get(key) or schema.get("additionalProperties") or {}, f"{path}.{key}"
                    )

    def _resolve(self, schema: Json) -> Json:
        return self._definitions.get(schema["$ref"].rpartition("/")[2], {}) if "$ref" in schema else schema

    def _fields(self, schema: Json) -> Json:
        fields: Json = {}
        for name, field in self._resolve(schema).get("properties", {}).items():
            fields.update(self._fields(field) if name in _INLINED else {_MISNAMED.get(name, name): field})
        return fields

    def _suggestion(self, key: str, fields: Json) -> str:
        names = {name.lower(): name for name in fields}
        below = {inner.lower(): f"{name}.{inner}" for name, field in fields.items() for inner in self._fields(field)}
        candidates = {**below, **names}
        nearest = difflib.get_close_matches(key.lower(), candidates, 1, cutoff=0.5)
        return f" (the nearest is {candidates[nearest[0]]})" if nearest else ""

    def _advise(self, path: str, value: Any, expected: type) -> None:
        if path.endswith(".helm.values") and isinstance(value, dict):
            self.advice.add("Helm values as a mapping go in valuesObject.")
        elif expected is str and not isinstance(value, (dict, list)):
            self.advice.add(QUOTE_IT)
