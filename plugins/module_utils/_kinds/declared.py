"""What Applications, AppProjects and ApplicationSets share: a manifest that we own only in part."""

from __future__ import annotations

import copy

from .._base import manifests
from .._base.errors import InputError
from .._base.masked_data import secret_values
from .._base.task import Json, Task
from .._decide.comparison import keeping, lost_fields, meaning, parse_path
from .._model.application import CASCADE_FINALIZER

DECLARED: dict[str, Json] = {
    **manifests.DEFINITION,
    "spec": {"type": "raw"},
    "finalizers": {"type": "list", "elements": "str"},
    "ignore_fields": {"type": "list", "elements": "str", "default": []},
}
DECLARED_RULES: Json = {"required_one_of": [("name", "definition")], "mutually_exclusive": [("spec", "definition")]}


class Declared:
    def __init__(self, task: Task, kind: str, ignore_fields: list[str]) -> None:
        self.kind = kind
        self._requested = manifests.requested(task.params, kind, "app_namespace")
        self._ignored = [parse_path(path) for path in ignore_fields]
        self.name: str = self._requested["metadata"]["name"]
        self.namespace: str = self._requested["metadata"]["namespace"]
        self.spec: Json | None = self._requested["spec"]
        task.secrets |= secret_values(self.spec)

    def manifest(self, live: Json | None) -> Json:
        """Say what to write. The spec is ours; labels, annotations and finalizers are shared with others."""
        if self.spec is None and live is None:
            raise InputError(f"creating the {self.kind} {self.name} needs spec or definition")
        wanted, present = self._requested["metadata"], (live or {}).get("metadata", {})
        metadata = {
            "name": self.name,
            "namespace": present.get("namespace") or self.namespace,
            "labels": manifests.overlaid(present.get("labels") or {}, wanted["labels"]),
            "annotations": manifests.overlaid(present.get("annotations") or {}, wanted["annotations"]),
            "finalizers": _finalizers(present.get("finalizers") or [], wanted["finalizers"]),
        }
        manifest = {"metadata": metadata, "spec": (live or {}).get("spec", {}) if self.spec is None else self.spec}
        return keeping(manifest, live, self._ignored) if live else manifest

    def with_spec(self, spec: Json) -> Declared:
        found = copy.copy(self)
        found.spec = spec
        return found

    def confirm(self, sent: Json, stored: Json) -> None:
        """Catch what only the stored copy shows, such as a field that an outdated CRD has pruned."""
        if lost := lost_fields(meaning(sent["spec"]), meaning(stored.get("spec") or {}), "spec"):
            what = f"Argo CD stored the {self.kind} {self.name}, but not {', '.join(lost)} as given"
            raise InputError(what, advice="Remove that field, or bring Argo CD and its CRDs up to date.")


def _finalizers(present: list[str], wanted: list[str] | None) -> list[str]:
    if wanted is None:
        return present
    kept = [name for name in present if name in wanted or not name.startswith(CASCADE_FINALIZER)]
    return list(dict.fromkeys(kept + wanted))
