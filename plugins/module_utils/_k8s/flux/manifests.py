"""Builds the HelmRelease and the HelmRepository that a task asks for."""

from __future__ import annotations

import dataclasses

from ..._base import manifests
from ..._base.errors import InputError
from ..._base.options import object_name, text
from ..._base.task import Json, dig, given
from ..._base.yaml_text import load_mapping, merged

RELEASE_API, SOURCE_API = "helm.toolkit.fluxcd.io/v2", "source.toolkit.fluxcd.io/v1"
DEFAULT_NAMESPACE, DEFAULT_INTERVAL = "flux-system", "10m"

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
    repository: Json | None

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
        return cls(release, repository or _defined_repository(documents, release))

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


def source_of(release: Json) -> tuple[str, str, str]:
    ref = dig(release, "spec", "chart", "spec", "sourceRef") or {}
    if not isinstance(ref, dict):
        raise InputError("spec.chart.spec.sourceRef must be a mapping with kind and name")
    return ref.get("kind", ""), ref.get("namespace") or release["metadata"]["namespace"], ref.get("name", "")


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


def _defined_repository(documents: list[Json], release: Json) -> Json | None:
    kind, namespace, name = source_of(release)
    version = _api_version(documents, kind, name) if kind == "HelmRepository" else None
    if not version:
        return None
    requested = manifests.requested({"definition": documents, "name": name}, kind, "namespace")
    return _manifest(
        version,
        kind,
        {**requested["metadata"], "namespace": requested["metadata"]["namespace"] or namespace},
        requested["spec"] or {},
    )


def _api_version(documents: list[Json], kind: str, name: str) -> str | None:
    found = [each for each in documents if each.get("kind") == kind and dig(each, "metadata", "name") == name]
    return text(found[0].get("apiVersion"), f"apiVersion of the {kind}") if found else None


def _manifest(api_version: str, kind: str, metadata: Json, spec: Json) -> Json:
    shared = {field: manifests.overlaid({}, metadata.get(field) or {}) or None for field in ("labels", "annotations")}
    names = {"name": metadata["name"], "namespace": metadata["namespace"]}
    return {"apiVersion": api_version, "kind": kind, "metadata": {**names, **given(shared)}, "spec": spec}
