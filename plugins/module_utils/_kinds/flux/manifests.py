"""Builds the HelmRelease and the sources that a task asks for."""

from __future__ import annotations

import dataclasses

from ..._base import manifests
from ..._base.errors import InputError
from ..._base.options import object_name, text
from ..._base.task import Json, dig, given
from ..._base.yaml_text import load_mapping, merged

RELEASE_API, SOURCE_API = "helm.toolkit.fluxcd.io/v2", "source.toolkit.fluxcd.io/v1"
DEFAULT_NAMESPACE, DEFAULT_INTERVAL = "flux-system", "10m"
# Kind, namespace and name.
SourceKey = tuple[str, str, str]

_TEXTS = ("namespace", "chart", "target_namespace", "release_name", "interval", "timeout")
RELEASE: dict[str, Json] = {
    **manifests.DEFINITION,
    **{name: {"type": "str"} for name in _TEXTS},
    **{name: {"type": "bool"} for name in ("disable_wait", "create_namespace", "suspend")},
    "version": {"type": "raw"},
    "values": {"type": "raw"},
    "depends_on": {"type": "list", "elements": "str"},
    "retries": {"type": "int"},
    "crds": {"type": "str", "choices": ["Skip", "Create", "CreateReplace"]},
    "repository": {
        "type": "dict",
        "options": {
            "name": {"type": "str", "required": True},
            "namespace": {"type": "str"},
            "url": {"type": "str"},
            "interval": {"type": "str"},
            "secret_name": {"type": "str", "no_log": False},
        },
    },
}


@dataclasses.dataclass(frozen=True)
class Wanted:
    release: Json
    # Each comes before what names it.
    sources: list[Json]
    # The other documents of the definition.
    unused: list[str]

    @classmethod
    def of(cls, params: Json) -> Wanted:
        documents = manifests.documents(params)
        requested = manifests.requested(params, "HelmRelease", "namespace")
        name, namespace = requested["metadata"]["name"], requested["metadata"]["namespace"] or DEFAULT_NAMESPACE
        spec = merged({"interval": DEFAULT_INTERVAL, **(requested["spec"] or {})}, _release_spec(params))
        if params["values"] is not None:
            spec["values"] = load_mapping(params["values"], "values")
        repository = None
        if params["repository"]:
            source = {"kind": "HelmRepository", "name": object_name(params["repository"]["name"], "repository.name")}
            spec = merged(
                spec, {"chart": {"spec": {"sourceRef": {**source, **given(params["repository"], "namespace")}}}}
            )
            repository = _repository(params["repository"], namespace)
        metadata = {**requested["metadata"], "namespace": namespace}
        release = _manifest(_api_version(documents, "HelmRelease", name) or RELEASE_API, "HelmRelease", metadata, spec)
        sources = [repository] if repository else _defined_sources(documents, release)
        defined = [release, *(() if repository else sources)]
        unused = [each for each in documents if not any(_is_document(each, *key_as_source(one)) for one in defined)]
        # The option may have put the release into another namespace than its document names.
        unused = [
            each
            for each in unused
            if (each.get("kind", "HelmRelease"), dig(each, "metadata", "name") or name) != ("HelmRelease", name)
        ]
        return cls(release, sources, [f"{each.get('kind')} {dig(each, 'metadata', 'name')}" for each in unused])

    def check(self) -> None:
        spec = self.release["spec"]
        if not spec.get("chartRef") and not (
            dig(spec, "chart", "spec", "chart") and dig(spec, "chart", "spec", "sourceRef")
        ):
            raise InputError("a release needs chart and repository, or a definition that names its chart")
        if (version := dig(spec, "chart", "spec", "version")) is not None:
            text(version, "version")


def dependencies(release: Json) -> list[str]:
    """Name what a release depends on, each as namespace/name."""
    listed = dig(release, "spec", "dependsOn") or []
    if not isinstance(listed, list) or not all(dig(each, "name") for each in listed):
        raise InputError("spec.dependsOn must be a list of mappings with a name")
    return [f"{each.get('namespace') or release['metadata']['namespace']}/{each['name']}" for each in listed]


def key_of(release: Json) -> str:
    return f"{release['metadata']['namespace']}/{release['metadata']['name']}"


def source_of(user: Json) -> SourceKey:
    """Name the source of a HelmRelease, a HelmChart or a Kustomization."""
    spec = user.get("spec")
    ref = dig(spec, "chartRef") or dig(spec, "chart", "spec", "sourceRef") or dig(spec, "sourceRef") or {}
    if not isinstance(ref, dict):
        raise InputError("chartRef or sourceRef must be a mapping with kind and name")
    return ref.get("kind", ""), ref.get("namespace") or user["metadata"]["namespace"], ref.get("name", "")


def key_as_source(source: Json) -> SourceKey:
    return source["kind"], source["metadata"]["namespace"], source["metadata"]["name"]


def _release_spec(params: Json) -> Json:
    renamed = {
        "interval": "interval",
        "timeout": "timeout",
        "suspend": "suspend",
        "target_namespace": "targetNamespace",
        "release_name": "releaseName",
    }
    spec = {renamed[name]: value for name, value in given(params, *renamed).items()}
    if chart := given(params, "chart", "version"):
        spec["chart"] = {"spec": chart}
    if params["depends_on"] is not None:
        pairs = [entry.rpartition("/") for entry in params["depends_on"]]
        spec["dependsOn"] = [
            given({"name": object_name(name, "depends_on"), "namespace": space or None}) for space, _, name in pairs
        ]
    remediation = None if params["retries"] is None else {"retries": params["retries"]}
    action = given({"disableWait": params["disable_wait"], "remediation": remediation, "crds": params["crds"]})
    install = {**action, **given({"createNamespace": params["create_namespace"]})}
    return {**spec, **given({"install": install or None, "upgrade": action or None})}


def _repository(chosen: Json, namespace: str) -> Json | None:
    if not chosen["url"]:
        return None
    spec = {"url": chosen["url"], "interval": chosen["interval"] or DEFAULT_INTERVAL}
    spec.update({"type": "oci"} if chosen["url"].startswith("oci://") else {})
    spec.update({"secretRef": {"name": chosen["secret_name"]}} if chosen["secret_name"] else {})
    return _manifest(
        SOURCE_API, "HelmRepository", {"name": chosen["name"], "namespace": chosen["namespace"] or namespace}, spec
    )


def _defined_sources(documents: list[Json], user: Json) -> list[Json]:
    kind, namespace, name = source_of(user)
    named = [each for each in documents if (each.get("kind"), dig(each, "metadata", "name")) == (kind, name)]
    found = [each for each in named if _is_document(each, kind, namespace, name)] or named
    if not found or kind == user["kind"]:
        return []
    requested = manifests.requested({"definition": found, "name": name}, kind, "namespace")
    metadata = {**requested["metadata"], "namespace": requested["metadata"]["namespace"] or namespace}
    source = _manifest(
        text(found[0].get("apiVersion"), f"apiVersion of the {kind}"), kind, metadata, requested["spec"] or {}
    )
    return [*(_defined_sources(documents, source) if kind == "HelmChart" else []), source]


def _is_document(document: Json, kind: str, namespace: str, name: str) -> bool:
    place = dig(document, "metadata", "namespace") or namespace
    return (document.get("kind"), place, dig(document, "metadata", "name")) == (kind, namespace, name)


def _api_version(documents: list[Json], kind: str, name: str) -> str | None:
    found = [each for each in documents if each.get("kind") == kind and dig(each, "metadata", "name") == name]
    return text(found[0].get("apiVersion"), f"apiVersion of the {kind}") if found else None


def _manifest(api_version: str, kind: str, metadata: Json, spec: Json) -> Json:
    shared = {field: manifests.overlaid({}, metadata.get(field) or {}) or None for field in ("labels", "annotations")}
    names = {"name": metadata["name"], "namespace": metadata["namespace"]}
    return {"apiVersion": api_version, "kind": kind, "metadata": {**names, **given(shared)}, "spec": spec}
