"""The option `application`: what the user lays over the Application that we make."""

from __future__ import annotations

import dataclasses
import json
from typing import Any

from ..._base import manifests
from ..._base.errors import InputError
from ..._base.options import describe, dns_label, text
from ..._base.task import Json, dig
from ..._base.yaml_text import load_mapping
from ..._decide import secret_keys
from ..._decide.approval import APPROVAL
from ..._decide.comparison import VERBATIM
from ..._model.application import GENERATE_PATHS, Application
from ..._model.tracking import INSTALLATION_ID, TRACKING_ID
from .settings import LONGEST_RELEASE_NAME
from .values import entries
from .values.layout import Layout, chart_source

_OURS = "gitops.lifecycle/"
_HAS_OPTION = "the option {} sets it"
_REFUSED = {
    "metadata.name": _HAS_OPTION.format("code"),
    "metadata.namespace": _HAS_OPTION.format("app_namespace"),
    "metadata.finalizers": "the cascade and its proof rest on them",
    "metadata.ownerReferences": "an owner could delete it past the ledger",
    "spec.project": _HAS_OPTION.format("project"),
    "spec.destination": "the options destination and namespace set it",
    "spec.sourceHydrator": "no wait can follow it",
    "spec.source.repoURL": _HAS_OPTION.format("chart_repo"),
    "spec.source.path": _HAS_OPTION.format("chart_path"),
    "spec.source.chart": _HAS_OPTION.format("chart"),
    "spec.source.targetRevision": _HAS_OPTION.format("chart_revision"),
    **{f"spec.source.{field}": "an instance is a Helm chart" for field in ("ref", "kustomize", "directory", "plugin")},
}
_REFUSED_MARKS = {
    "argocd.argoproj.io/skip-reconcile": "Argo CD would neither deploy nor cascade",
    GENERATE_PATHS: "Argo CD could miss a change of the values, and call it synced",
    APPROVAL: "it would approve a delete in advance",
    **dict.fromkeys((TRACKING_ID, INSTALLATION_ID), "it would hand the Application to a parent"),
}
_REFUSED_OPTIONS = {
    "FailOnSharedResource=false": "a sync could take over a neighbour's objects",
    "RespectIgnoreDifferences=false": "each sync would change the generated passwords",
    **dict.fromkeys(("Replace=true", "Force=true"), "a sync could delete and re-create a volume"),
}
# These stay unless the list names them with another value.
_OUR_OPTIONS = ("CreateNamespace", "FailOnSharedResource", "RespectIgnoreDifferences")


@dataclasses.dataclass(frozen=True)
class Overlay:
    labels: Json
    annotations: Json
    # Without the source.
    spec: Json
    source: Json

    @classmethod
    def of(cls, given: object, code: str) -> Overlay | None:
        found = json.loads(json.dumps(load_mapping(given, "application")).replace("{code}", code))
        if not found:
            return None
        manifests.refuse_unknown(found, ("metadata", "labels", "annotations", "spec"), "application")
        metadata, spec = _mapping(found, "metadata"), _mapping(found, "spec")
        if (listed := spec.pop("sources", None)) is not None:
            if "source" in spec or not (isinstance(listed, list) and len(listed) == 1):
                raise _refusal("spec.sources", "only the chart's source can be shaped, as spec.source")
            spec["source"] = listed[0]
        for path, why in _REFUSED.items():
            if path.rpartition(".")[2] in _mapping(found, *path.split(".")[:-1]):
                raise _refusal(path, why)
        manifests.refuse_unknown(metadata, ("labels", "annotations"), "application.metadata")
        labels, annotations = (
            {**_mapping(metadata, part), **_mapping(found, part)} for part in ("labels", "annotations")
        )
        source = spec.pop("source", None) or {}
        overlay = cls(labels, annotations, spec, source)
        overlay._check_marks()
        overlay._check_policy()
        _texts(_mapping(source, "helm").get("valueFiles"), "spec.source.helm.valueFiles")
        if "helm" in source and source["helm"] is None:
            raise _refusal("spec.source.helm", "the values would not be read")
        if (release := dig(source, "helm", "releaseName")) is not None:
            dns_label(str(release).replace(".", "-"), "application: releaseName", LONGEST_RELEASE_NAME)
        return overlay

    def laid_over(self, manifest: Json, layout: Layout) -> Json:
        """Mappings are merged, and null removes a key. A list takes the place of all in it that is not ours."""
        before = Application(manifest)
        app = Application(before.manifest())
        for part in ("labels", "annotations"):
            app.metadata[part] = manifests.overlaid(app.metadata[part], getattr(self, part))
        _lay(chart := chart_source(app.sources), self.source)
        _lay(app.spec, self.spec)
        if "valueFiles" in (self.source.get("helm") or {}):
            chart["helm"]["valueFiles"] = _value_files(self.source["helm"]["valueFiles"] or [], layout, before)
        if "syncOptions" in (policy := self.spec.get("syncPolicy") or {}):
            app.spec["syncPolicy"]["syncOptions"] = _sync_options(policy["syncOptions"] or [], before.sync_options)
        if "ignoreDifferences" in self.spec:
            ours = secret_keys.entries(secret_keys.kept(before))
            app.spec["ignoreDifferences"] = [
                each for each in self.spec["ignoreDifferences"] or [] if each not in ours
            ] + ours
        return app.raw

    def _check_marks(self) -> None:
        managed = _mapping(self.spec, "syncPolicy", "managedNamespaceMetadata")
        parts = {"labels": self.labels, "annotations": self.annotations}
        parts.update(
            {
                f"spec.syncPolicy.managedNamespaceMetadata.{part}": _mapping(managed, part)
                for part in ("labels", "annotations")
            }
        )
        for part, marks in parts.items():
            for name, value in marks.items():
                if why := "it is one of our own marks" if _OURS in name else _REFUSED_MARKS.get(name):
                    raise _refusal(f"{part}.{name}", why)
                text("" if value is None else value, f"application.{part}.{name}")

    def _check_policy(self) -> None:
        policy, automated = _mapping(self.spec, "syncPolicy"), _mapping(self.spec, "syncPolicy", "automated")
        if (
            self.spec.get("syncPolicy", {}) is None
            or policy.get("automated", {}) is None
            or automated.get("enabled") is False
        ):
            raise _refusal("spec.syncPolicy.automated", "without auto-sync, no change would be deployed")
        if automated.get("prune"):
            raise _refusal("spec.syncPolicy.automated.prune", "Argo CD would delete what no plan lists, volumes too")
        for option in _texts(policy.get("syncOptions"), "spec.syncPolicy.syncOptions"):
            if why := "it is one of our own marks" if _OURS in option else _REFUSED_OPTIONS.get(option.strip()):
                raise _refusal(f"spec.syncPolicy.syncOptions: {option}", why)
        if not isinstance(self.spec.get("ignoreDifferences") or [], list):
            raise InputError("application.spec.ignoreDifferences must be a list")


def _lay(target: Json, changes: Json) -> None:
    for key, value in changes.items():
        is_data = key in VERBATIM and key not in ("labels", "annotations")
        if isinstance(value, dict) and not is_data:
            target[key] = target[key] if isinstance(target.get(key), dict) else {}
            _lay(target[key], value)
        elif value is None:
            target.pop(key, None)
        else:
            target[key] = value


def _value_files(given: list[str], layout: Layout, before: Application) -> list[str]:
    """The tenant's own files come last, and so win, unless the list places them."""
    chart, own = chart_source(before.sources), layout.own_files(before)
    listed = [entries.read(each, before, chart, layout.home) for each in given]
    unnamed = [name for name in own if not any(each.ref == layout.ref and each.covers(name) for each in listed)]
    listed += [entries.read(layout.entry(name), before, chart, layout.home) for name in unnamed]
    first = next(index for index, each in enumerate(listed) if each.ref == layout.ref and each.covers(own[0]))
    if unseen := [each.text for each in listed[first:] if each.ref != layout.ref]:
        ours = listed[first].text
        why = f"{unseen[0]} would override the tenant's values, and we cannot read it. List it before {ours}"
        raise _refusal("spec.source.helm.valueFiles", why)
    return [each.text for each in listed]


def _sync_options(given: list[str], present: list[str]) -> list[str]:
    """Those that stay keep their order, so that a second run finds nothing to change."""
    named = {each.partition("=")[0] for each in given}
    staying = [each for each in present if each in given or each.partition("=")[0] in {*_OUR_OPTIONS} - named]
    return list(dict.fromkeys(staying + given))


def _mapping(data: Json, *path: str) -> Json:
    for depth, key in enumerate(path):
        if not isinstance(data := {} if data.get(key) is None else data[key], dict):
            raise InputError(f"application: {'.'.join(path[: depth + 1])} must be a mapping, not {describe(data)}")
    return data


def _texts(found: Any, what: str) -> list[str]:
    if not isinstance(found or [], list):
        raise InputError(f"application.{what} must be a list, not {describe(found)}")
    return [text(each, f"application.{what}") for each in found or []]


def _refusal(path: str, why: str) -> InputError:
    return InputError(f"application may not set {path}: {why}", advice="Nothing was changed. Leave it out.")
