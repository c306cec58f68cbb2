"""The marks by which Argo CD knows which Application an object belongs to, and whether its cascade takes it."""

from __future__ import annotations

import dataclasses

from .._base.resources import Resource
from .._base.task import Json
from .application import Application

TRACKING_ID = "argocd.argoproj.io/tracking-id"
INSTALLATION_ID = "argocd.argoproj.io/installation-id"
SYNC_OPTIONS = "argocd.argoproj.io/sync-options"
COMPARE_OPTIONS = "argocd.argoproj.io/compare-options"
HELM_POLICY = "helm.sh/resource-policy"
# Says that the keep policy beside it is ours, and was meant for one delete.
KEPT = "gitops.lifecycle/kept"
# The field manager of a sync.
CONTROLLER = "argocd-controller"


@dataclasses.dataclass(frozen=True)
class Tracking:
    """How one installation of Argo CD marks its objects."""

    by_label: bool
    label: str
    # Argo CD's own namespace.
    home: str
    installation: str
    # Whether it obeys Delete= and Prune= among an Application's own sync options.
    obeys_app_options: bool

    def name_of(self, app: Application) -> str:
        at_home = app.namespace in ("", self.home)
        return app.name if at_home else f"{app.namespace}_{app.name}"

    def tracker(self, resource: Resource) -> str:
        """Name the Application that tracks an object, if any."""
        if self.by_label:
            return resource.labels.get(self.label, "")
        return resource.annotations.get(TRACKING_ID, "").partition(":")[0]

    def taking(self, resource: Resource, app: Application, installation: str) -> list[Json]:
        """Make the JSON patch after which the Application's cascade takes an object. No prune does so before it."""
        unpruned = {} if self.tracker(resource) == self.name_of(app) else _unpruned(resource)
        return self._tracked(resource, app, installation, unpruned) + no_longer_keeping(resource)

    def retaining(self, resource: Resource, app: Application, installation: str) -> list[Json]:
        """Make the JSON patch after which the Application shows an object that it does not render, and leaves it."""
        marks = {} if resource.annotations.get(HELM_POLICY) == "keep" else {HELM_POLICY: "keep", KEPT: "true"}
        return self._tracked(resource, app, installation, {**marks, **_unpruned(resource)})

    def _tracked(self, resource: Resource, app: Application, installation: str, marks: dict[str, str]) -> list[Json]:
        field, tracked = self.marks(resource, app, installation)
        if field == "annotations":
            return marking(resource, field, {**tracked, **marks})
        return marking(resource, field, tracked) + marking(resource, "annotations", marks)

    def marks(self, resource: Resource, app: Application, installation: str) -> tuple[str, dict[str, str]]:
        """Give the field of the metadata, and its entries, by which the Application would track an object."""
        if self.by_label:
            return "labels", {self.label: self.name_of(app)}
        identity = f"{self.name_of(app)}:{resource.group}/{resource.kind}:{resource.namespace}/{resource.name}"
        return "annotations", {TRACKING_ID: identity, **({INSTALLATION_ID: installation} if installation else {})}


def _unpruned(resource: Resource) -> dict[str, str]:
    return {
        name: ",".join(filter(None, dict.fromkeys([option, *resource.annotations.get(name, "").split(",")])))
        for name, option in {SYNC_OPTIONS: "Prune=false", COMPARE_OPTIONS: "IgnoreExtraneous"}.items()
    }


def keeping(resource: Resource, more: dict[str, str] | None = None) -> list[Json]:
    """Make the JSON patch after which no cascade takes an object. Self-heal would undo a change to its sync options."""
    return marking(resource, "annotations", {HELM_POLICY: "keep", KEPT: "true", **(more or {})})


def no_longer_keeping(resource: Resource) -> list[Json]:
    return unmarking("annotations", [KEPT, HELM_POLICY] if KEPT in resource.annotations else [])


def as_rendered(live: Resource, target: Resource) -> list[Json]:
    """Make the JSON patch that takes all our keep marks off an object which a source renders again."""
    names = (KEPT, HELM_POLICY, SYNC_OPTIONS, COMPARE_OPTIONS)
    own = {name: target.annotations[name] for name in names if name in target.annotations}
    return marking(live, "annotations", own) + unmarking("annotations", [name for name in names if name not in own])


def unmarking(field: str, names: list[str]) -> list[Json]:
    """A bare "remove" would fail when the patch is sent again after a lost reply, as if it had never applied."""
    return [
        {"op": operation, "path": _path(field, name), "value": ""} for name in names for operation in ("add", "remove")
    ]


def own_option(name: str, resource: Resource) -> str:
    return _option(name, resource.annotations.get(SYNC_OPTIONS, "").split(","))


def app_option(name: str, app: Application) -> str:
    return _option(name, app.sync_options)


def sync_option(name: str, resource: Resource, app: Application) -> str:
    """Return an option such as Delete, from the object or else from the Application."""
    return own_option(name, resource) or app_option(name, app)


def _option(name: str, options: list[str]) -> str:
    return next((value for key, _, value in (each.strip().partition("=") for each in options) if key == name), "")


def blocking(resource: Resource) -> list[Json]:
    """Make the JSON patch after which a delete of its owners in the foreground waits for it. Empty if it does now."""
    operations: list[Json] = []
    for index, owner in enumerate(resource.owner_references):
        if not owner.get("blockOwnerDeletion"):
            path = f"/metadata/ownerReferences/{index}"
            operations += [
                {"op": "test", "path": f"{path}/uid", "value": owner["uid"]},
                {"op": "add", "path": f"{path}/blockOwnerDeletion", "value": True},
            ]
    return operations


def marking(resource: Resource, field: str, marks: dict[str, str]) -> list[Json]:
    operations: list[Json] = [{"op": "test", "path": "/metadata/uid", "value": resource.uid}]
    if not resource.metadata.get(field):
        operations.append({"op": "add", "path": f"/metadata/{field}", "value": {}})
    return operations + [{"op": "add", "path": _path(field, name), "value": value} for name, value in marks.items()]


def _path(field: str, name: str) -> str:
    return f"/metadata/{field}/{name.replace('/', '~1')}"
