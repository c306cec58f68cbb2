"""Server-side apply. A dry run of it gives the diff, with defaults filled in and dropped fields gone."""

from __future__ import annotations

import dataclasses

from .._base.advice import remedy
from .._base.errors import InputError, LifecycleError, RequestError
from .._base.resources import Resource
from .._base.task import Json
from .._model.steps import Change
from .client import Cluster

MANAGER = "gitops.lifecycle"


@dataclasses.dataclass
class Applied:
    cluster: Cluster
    manifest: Json
    force_conflicts: bool

    def __post_init__(self) -> None:
        asked, metadata = self.manifest["apiVersion"], self.manifest["metadata"]
        self.kind = self.cluster.served_kind(asked, self.manifest["kind"])
        self.namespace, self.name = metadata.get("namespace", ""), metadata["name"]
        self.subject = str(Resource("", self.kind.name, self.namespace, self.name))
        if self.kind.api_version != asked:
            self.cluster.task.warn(
                f"The cluster does not serve {asked}, so {self.subject} is sent as {self.kind.api_version}."
            )
        self.live = self.read()

    def read(self) -> Resource | None:
        return self.cluster.get(self.kind, self.namespace, self.name)

    @property
    def is_ours(self) -> bool:
        return bool(
            self.live and any(each["manager"] == MANAGER for each in self.live.metadata.get("managedFields") or [])
        )

    def is_current(self) -> bool:
        self.live = self.read()
        return not self.change().needed

    def change(self) -> Change:
        before = _comparable(self.live.manifest) if self.live else None
        try:
            after = _comparable(self._send(dryRun="All"))
        except RequestError as error:
            # An earlier task may be about to create the namespace.
            if error.status != 404 or not self.cluster.task.check_mode:
                raise
            self.cluster.task.warn(f"{self.subject} could not be checked: {error.quote}.")
            after = _comparable(self.manifest)
        return Change(self.subject, before, after, self._apply)

    def _apply(self) -> None:
        self.live = Resource.from_manifest(self._send())
        if self.live.terminating:
            # Kubernetes accepts an apply to what is being deleted, and then deletes it.
            raise LifecycleError(
                "delete_in_progress", f"delete of {self.subject} still in progress", advice="Run again."
            )

    def _send(self, **query: str) -> Json:
        force = "true" if self.force_conflicts else None
        body = {**self.manifest, "apiVersion": self.kind.api_version}
        options = {
            "query": {"fieldManager": MANAGER, "force": force, **query},
            "media": "apply-patch+yaml",
        }
        try:
            return dict(self.cluster.request("PATCH", self.kind.path(self.namespace, self.name), body, **options).data)
        except RequestError as error:
            if error.status == 500 and "typed patch object" in error.quote:
                raise InputError(
                    f"{self.subject} does not fit its CRD", quote=error.quote.rpartition("): ")[2]
                ) from None
            if error.status == 409:
                error.advice = ("Leave those fields out.", remedy("To take them over, set", force_conflicts=True))
            raise


def _comparable(manifest: Json) -> Json:
    shared = {field: manifest["metadata"].get(field) for field in ("labels", "annotations")}
    content: Json = {field: manifest[field] for field in ("spec", "data") if field in manifest}
    return {"metadata": {field: value for field, value in shared.items() if value}, **content}
