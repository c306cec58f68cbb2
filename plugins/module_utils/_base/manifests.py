"""Builds the manifest that a task asks for, from `definition` and the options beside it."""

from __future__ import annotations

from collections.abc import Mapping

from .errors import InputError
from .options import describe, nearest, object_name, text
from .task import Json, dig
from .yaml_text import load_documents, load_mapping, plain

DEFINITION: dict[str, Json] = {
    "name": {"type": "str"},
    "definition": {"type": "raw"},
    "labels": {"type": "dict"},
    "annotations": {"type": "dict"},
}
_TOP_LEVEL = ("apiVersion", "kind", "metadata", "spec", "status", "operation")
_METADATA = ("name", "namespace", "labels", "annotations", "finalizers")
# An exported manifest has these; they are the server's to set.
_SERVER_METADATA = (
    *("uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds"),
    *("managedFields", "ownerReferences", "selfLink", "generateName"),
)


def documents(params: Json) -> list[Json]:
    """Return the manifests in `definition`, those inside a List too."""
    found = load_documents(params["definition"], "definition") if params.get("definition") is not None else []
    return [
        item
        for each in found
        for item in (
            load_documents(each.get("items") or [], "definition.items") if each.get("kind") == "List" else [each]
        )
    ]


def requested(params: Json, kind: str, namespace_option: str) -> Json:
    """Return `metadata`, and `spec` if there is one. The options win over `definition`."""
    chosen = _pick(documents(params), kind, params.get("name")) if params.get("definition") is not None else {}
    refuse_unknown(chosen, _TOP_LEVEL, "definition")
    metadata = _mapping(chosen.get("metadata"), "metadata")
    refuse_unknown(metadata, _METADATA + _SERVER_METADATA, "metadata")
    name = params.get("name") or metadata.get("name")
    if not name:
        raise InputError("name is missing", advice="Give name, or a definition with metadata.name.")
    namespace = params.get(namespace_option) or metadata.get("namespace")
    result: Json = {
        "name": object_name(name, "name"),
        "namespace": object_name(namespace, namespace_option) if namespace else "",
    }
    for field in ("labels", "annotations"):
        entries = {**_mapping(metadata.get(field), f"metadata.{field}"), **plain(params.get(field) or {}, field)}
        result[field] = {
            key: None if value is None else text(value, f"{field}.{key}") for key, value in entries.items()
        }
    finalizers = metadata.get("finalizers") if params.get("finalizers") is None else params["finalizers"]
    if finalizers is not None and not (
        isinstance(finalizers, list) and all(isinstance(each, str) for each in finalizers)
    ):
        raise InputError("metadata.finalizers must be a list of names")
    spec = chosen.get("spec") if params.get("spec") is None else load_mapping(params["spec"], "spec")
    return {"metadata": {**result, "finalizers": finalizers}, "spec": None if spec is None else _mapping(spec, "spec")}


def overlaid(present: dict[str, str], wanted: Mapping[str, str | None]) -> dict[str, str]:
    """Merge labels or annotations: those of others stay, and null removes one."""
    return {key: value for key, value in {**present, **wanted}.items() if value is not None}


def refuse_unknown(mapping: Json, known: tuple[str, ...], what: str) -> None:
    for key in mapping:
        if key not in known:
            raise InputError(f"{what}.{key} is not a known field{nearest(key, known)}")


def _pick(found: list[Json], kind: str, name: str | None) -> Json:
    candidates = [each for each in found if each.get("kind", kind) == kind]
    if not candidates:
        kinds = ", ".join(sorted({str(each.get("kind")) for each in found})) or "nothing"
        raise InputError(f"definition holds no {kind}, but {kinds}")
    names = [str(dig(each, "metadata", "name")) for each in candidates]
    matching = [each for each in candidates if not name or dig(each, "metadata", "name") in (name, None)]
    if not matching:
        raise InputError(f"definition holds no {kind} named {name}, but {', '.join(names)}")
    if len(matching) > 1:
        raise InputError(f"definition is ambiguous: it holds {', '.join(names)}", advice="Pick one with name.")
    return matching[0]


def _mapping(value: object, what: str) -> Json:
    if value is not None and not isinstance(value, dict):
        raise InputError(f"{what} must be a mapping, not {describe(value)}")
    return value or {}
