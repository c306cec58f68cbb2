"""The marks by which Argo CD knows which Application an object belongs to."""

from __future__ import annotations

import dataclasses

from ..._base.resources import Resource
from ..._base.task import Json
from .application import Application
from .client import ArgoCD

TRACKING_ID = "argocd.argoproj.io/tracking-id"
INSTALLATION_ID = "argocd.argoproj.io/installation-id"
SYNC_OPTIONS = "argocd.argoproj.io/sync-options"


@dataclasses.dataclass(frozen=True)
class Tracking:
    argocd: ArgoCD

    @property
    def _label(self) -> str:
        return str(self.argocd.settings.get("appLabelKey") or "app.kubernetes.io/instance")

    @property
    def _by_label(self) -> bool:
        method = self.argocd.settings.get("trackingMethod")
        return method == "label" if method else self.argocd.version.startswith("v2.")

    def name_of(self, app: Application) -> str:
        at_home = app.namespace == self.argocd.settings.get("controllerNamespace")
        return app.name if at_home else f"{app.namespace}_{app.name}"

    def tracker(self, resource: Resource) -> str:
        """Name the Application that tracks an object, if any."""
        if self._by_label:
            return resource.labels.get(self._label, "")
        return resource.annotations.get(TRACKING_ID, "").partition(":")[0]

    def claim(self, resource: Resource, app: Application) -> list[Json]:
        """Make the JSON patch after which the Application's cascade takes an object."""
        if self._by_label:
            field, marks = "labels", {self._label: self.name_of(app)}
        else:
            identity = f"{self.name_of(app)}:{resource.group}/{resource.kind}:{resource.namespace}/{resource.name}"
            field, marks = "annotations", {TRACKING_ID: identity}
            if installation := self.argocd.settings.get("installationID"):
                marks[INSTALLATION_ID] = installation
        return [
            {"op": "test", "path": "/metadata/uid", "value": resource.uid},
            {"op": "add", "path": f"/metadata/{field}", "value": {**(resource.metadata.get(field) or {}), **marks}},
        ]


def sync_option(name: str, resource: Resource, app: Application) -> str:
    """Return an option such as Delete, from the object or else from the Application."""
    of_app = (app.spec.get("syncPolicy") or {}).get("syncOptions") or []
    options = [
        option.strip().partition("=") for option in [*resource.annotations.get(SYNC_OPTIONS, "").split(","), *of_app]
    ]
    return next((str(value) for key, _, value in options if key == name), "")
