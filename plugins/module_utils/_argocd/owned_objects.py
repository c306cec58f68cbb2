"""Lists an Application's objects, each with the evidence of who owns it."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Iterable

from .._base.errors import RequestError
from .._base.resources import Key, Resource
from .._base.task import Json, dig
from .._base.versions import Since
from .._model.application import Application, is_missing
from .._model.claims import names_claim
from .._model.evidence import YES, Cause, Evidence, no, unknown, yes
from . import tracking
from .client import DestinationError
from .handle import AppHandle
from .paired_claims import is_numbered
from .tracking import HELM_POLICY, INSTALLATION_ID, KEPT, Tracking

MOST_READS = 200
PRE_DELETE, POST_DELETE = (f"{phase}-delete-finalizer.argocd.argoproj.io" for phase in ("pre", "post"))
_DELETE_HOOKS = {
    "PreDelete": PRE_DELETE,
    "pre-delete": PRE_DELETE,
    "PostDelete": POST_DELETE,
    "post-delete": POST_DELETE,
}
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_LISTED = yes("Argo CD lists it")


@dataclasses.dataclass(frozen=True)
class Owned:
    resource: Resource
    owner: Evidence = _LISTED
    # Its owners in the list. Kubernetes removes it with them.
    parents: tuple[Key, ...] = ()
    # Whether Argo CD's cascade takes it as it is marked now.
    cascades: bool = True
    # The cascade leaves it only for as long as a neighbour's StatefulSet is there.
    is_shielded: bool = False
    # Why its author wants it kept.
    kept_by: str = ""
    # Made from a StatefulSet's template.
    is_claim: bool = False
    # For a delete hook, the finalizer that waits for it, and its health.
    hook: str = ""
    health: str = ""

    @property
    def has_succeeded(self) -> bool:
        return bool(self.hook) and self.health in ("", "Healthy")

    @property
    def is_running(self) -> bool:
        return bool(self.hook) and self.health in ("Progressing", "Suspended")


@dataclasses.dataclass(frozen=True)
class Inventory:
    objects: list[Owned] = dataclasses.field(default_factory=list)
    # Whether the list is current, and each manifest could be read.
    seen: Evidence = YES
    # Claims that only have the name of one of ours.
    strangers: list[Resource] = dataclasses.field(default_factory=list)
    installation: str = ""

    @property
    def claims(self) -> list[Resource]:
        return [each.resource for each in self.objects if each.is_claim]

    @property
    def unfinished_hooks(self) -> list[Owned]:
        return [each for each in self.objects if each.hook and not (each.has_succeeded or each.resource.terminating)]

    def out_of_sight(self, earlier: list[Resource]) -> list[Resource]:
        """Pick those that may still be there, unlisted. A claim that its StatefulSet no longer shows has gone."""
        listed = [each.resource for each in self.objects]
        keys = {each.key for each in listed + self.strangers}
        sets = [each for each in listed if self.seen.is_yes and each.kind == "StatefulSet"]
        return [each for each in earlier if each.key not in keys and not any(names_claim(one, each) for one in sets)]


@dataclasses.dataclass(frozen=True)
class Managed:
    """An object as the source renders it, and as the cluster has it. Either may be missing."""

    key: Key
    target: Resource | None
    live: Resource | None
    # By Argo CD's comparison, which leaves out what the Application ignores.
    differs: bool
    # As that comparison sees it now, and as it would be after a sync.
    normal: Json | None = dataclasses.field(default=None, repr=False)
    predicted: Json | None = dataclasses.field(default=None, repr=False)


def inventory(handle: AppHandle) -> Inventory:
    """List from Argo CD's cache, which is quick, and works while the cluster is dead."""
    app = handle.app
    try:
        tree = handle.view("resource-tree").get("nodes") or []
        nodes = [node for node in tree if node.get("uid")]
        found = managed(handle) if nodes else []
    except DestinationError as error:
        return from_status(app, unknown(Cause.NO_CACHE, error.quote))
    except RequestError as error:
        if error.status not in (400, 403, 404):
            raise
        return from_status(app, unknown(Cause.FORBIDDEN if error.status == 403 else Cause.PROJECT_REFUSES, error.quote))
    if not (app.sees_cluster.is_yes or nodes):
        return from_status(app, app.sees_cluster)
    if app.resources and not (tree or app.terminating or app.is_temporary):
        # When it loses its cluster, the controller empties the tree first, and sets the condition afterwards.
        return from_status(app, unknown(Cause.NO_CACHE, "Argo CD's resource tree shows none of its objects"))
    return _Tree(handle, nodes, found).inventory()


def managed(handle: AppHandle) -> list[Managed]:
    def state(item: Json, name: str) -> Resource | None:
        manifest = json.loads(item.get(name) or "null")
        return Resource.from_manifest(manifest) if manifest else None

    items = handle.view("managed-resources").get("items") or []
    return [
        Managed(
            Resource.from_entry(each).key,
            state(each, "targetState"),
            state(each, "liveState"),
            bool(each.get("modified")),
            *(json.loads(each.get(name) or "null") for name in ("normalizedLiveState", "predictedLiveState")),
        )
        for each in items
    ]


def reread(handle: AppHandle, resources: Iterable[Resource]) -> list[Resource]:
    """Read the objects from the cluster, and drop those that are gone."""
    fresh = (handle.read_resource(each) if index < MOST_READS else each for index, each in enumerate(resources))
    return [each for each in fresh if each]


def claim_owner(claim: Resource, sets: list[Resource], other_tracker: str) -> Evidence:
    """Argo CD pairs a claim with a StatefulSet by name alone. Kubernetes gives a real one the selector's labels."""
    selectors = [
        dig(each.manifest, "spec", "selector", "matchLabels") or {} for each in sets if names_claim(each, claim)
    ]
    if not claim.manifest:
        return unknown(Cause.NO_CACHE, "it could not be read")
    if other_tracker:
        return no(f"the Application {other_tracker} tracks it")
    if any(labels.items() <= claim.labels.items() for labels in selectors):
        return yes("a StatefulSet of this Application made it")
    if any(all(claim.labels.get(key, value) == value for key, value in labels.items()) for labels in selectors):
        return unknown(Cause.NOT_RECORDED, "it has the name of a StatefulSet's claim, but not its labels")
    return no("another StatefulSet made it")


def from_status(app: Application, seen: Evidence) -> Inventory:
    found = [Resource.from_entry(entry) for entry in app.resources if not is_missing(entry)]
    return Inventory(
        [Owned(each, kept_by=_kept_by(each, app), cascades=not _kept_by(each, app)) for each in found], seen
    )


def _kept_by(resource: Resource, app: Application, target: Resource | None = None) -> str:
    if resource.kind == "CustomResourceDefinition":
        return "Argo CD never deletes a CustomResourceDefinition"
    if tracking.sync_option("Delete", resource, app) == "false":
        return "it has the sync option Delete=false"
    # Our mark says that the policy beside it is ours, but the chart may have gained its own since.
    authors = target if KEPT in resource.annotations else resource
    if authors and authors.annotations.get(HELM_POLICY) == "keep":
        return "it has Helm's resource policy keep"
    return ""


class _Tree:
    def __init__(self, handle: AppHandle, nodes: list[Json], found: list[Managed]) -> None:
        self._handle, self._app, self._tracking = handle, handle.app, Tracking(handle.argocd)
        self._nodes = sorted(nodes, key=lambda node: (bool(node.get("parentRefs")), node["kind"], node["name"]))
        self._live = {each.key: each.live for each in found if each.live}
        self._targets = {each.key: each.target for each in found}
        self._keys = {node["uid"]: Resource.from_entry(node).key for node in nodes if node["uid"] != self._app.uid}
        self._sets = [each for each in self._live.values() if each.kind == "StatefulSet"]
        self._seen = self._app.sees_cluster
        # Before 3.2 only the rendered objects show it.
        rendered = [each.target.annotations.get(INSTALLATION_ID) for each in found if each.target]
        candidates = [handle.argocd.settings.get("installationID"), *rendered] if nodes else []
        self._installation = str(next(filter(None, candidates), ""))

    def inventory(self) -> Inventory:
        found = [self._owned(node) for node in self._nodes if node["uid"] in self._keys]
        strangers = [each.resource.because(each.owner.detail) for each in found if each.is_claim and each.owner.is_no]
        ours = [each for each in found if not (each.is_claim and each.owner.is_no)]
        return Inventory(ours, self._seen, strangers, self._installation)

    def _owned(self, node: Json) -> Owned:
        refs = node.get("parentRefs") or []
        # Argo CD gives a claim each StatefulSet that its name fits as an owner, though Kubernetes knows none.
        paired = node["kind"] == "PersistentVolumeClaim" and any(ref.get("kind") == "StatefulSet" for ref in refs)
        resource = self._resource(node, needed=paired or not refs)
        real = (resource.metadata.get("ownerReferences") or []) if paired else refs
        if parents := self._parents(resource, real):
            return Owned(resource, yes("an object of this Application owns it"), parents)
        if real:
            theirs = f"it is owned by {real[0].get('kind')} {real[0].get('name')}, which is not this Application's"
            return Owned(resource, no(theirs), cascades=False)
        tracker, own_name = self._tracking.tracker(resource), self._tracking.name_of(self._app)
        tracked = (tracker == own_name and self._is_of_this_installation(resource)) or not (resource.manifest or paired)
        found = Owned(
            resource,
            self._by_tracking(resource, tracker, own_name),
            cascades=tracked and not self._is_spared(resource),
            kept_by=_kept_by(resource, self._app, self._targets.get(resource.key)),
            hook=_delete_hook(resource),
            health=dig(node, "health", "status") or "",
        )
        if paired:
            return self._as_claim(found, tracker, own_name)
        return dataclasses.replace(found, is_claim=self._has_outlived_its_set(resource))

    def _has_outlived_its_set(self, resource: Resource) -> bool:
        """Under label tracking such a claim passes for the chart's own, though Argo CD has never applied it."""
        is_applied = self._targets.get(resource.key) or _LAST_APPLIED in resource.annotations
        return is_numbered(resource) and bool(resource.manifest) and not is_applied

    def _as_claim(self, found: Owned, tracker: str, own_name: str) -> Owned:
        resource = found.resource
        if resource.key in self._live and not any(names_claim(each, resource) for each in self._sets):
            why = "Argo CD takes it for a claim of another Application's StatefulSet, and leaves it"
            return dataclasses.replace(found, kept_by=found.kept_by or why, is_shielded=found.cascades, cascades=False)
        if tracker == own_name:
            return dataclasses.replace(found, is_claim=True)
        # With a release name of its own, a chart's selector gives its claims that name as their tracking label.
        selected = [dig(each.manifest, "spec", "selector", "matchLabels", self._tracking.label) for each in self._sets]
        other = "" if self._tracking.by_label and tracker in selected else tracker
        return dataclasses.replace(found, owner=claim_owner(resource, self._sets, other), is_claim=True)

    def _parents(self, resource: Resource, refs: list[Json]) -> tuple[Key, ...]:
        """An owner that Argo CD has inferred, such as the Service of an Endpoints object, comes without a uid."""
        by_uid = [self._keys[ref["uid"]] for ref in refs if ref.get("uid") in self._keys]
        named = [(ref.get("kind"), resource.namespace, ref.get("name")) for ref in refs if not ref.get("uid")]
        return (*by_uid, *(key for key in (self._keys.values() if named else ()) if key[1:] in named))

    def _resource(self, node: Json, *, needed: bool) -> Resource:
        """Hooks and claims are not among the managed resources, but their manifests decide their fate."""
        bare = Resource.from_entry(node)
        if bare.key in self._live or not needed or not self._seen.is_yes:
            return self._live.get(bare.key, bare)
        try:
            return self._handle.read_resource(bare) or bare
        except DestinationError as error:
            self._seen = unknown(error.cause, error.quote)
            return bare

    def _by_tracking(self, resource: Resource, tracker: str, own_name: str) -> Evidence:
        if not resource.manifest:
            return _LISTED
        if not tracker:
            return unknown(Cause.NOT_RECORDED, "Argo CD does not track it")
        if tracker != own_name:
            return no(f"the Application {tracker} tracks it")
        if INSTALLATION_ID in resource.annotations and not self._is_of_this_installation(resource):
            return no("another installation of Argo CD tracks it")
        return yes("it has this Application's tracking mark")

    def _is_of_this_installation(self, resource: Resource) -> bool:
        return self._tracking.by_label or self._installation in ("", resource.annotations.get(INSTALLATION_ID))

    def _is_spared(self, resource: Resource) -> bool:
        """Whether this version of Argo CD leaves it by itself."""
        option = tracking.own_option("Delete", resource)
        if not option and (option := tracking.app_option("Delete", self._app)):
            option = option if self._handle.argocd.has(Since.ARGOCD_APP_LEVEL_OPTIONS) else ""
        keeps = resource.annotations.get(HELM_POLICY) == "keep"
        return resource.kind == "CustomResourceDefinition" or option == "false" or keeps


def _delete_hook(resource: Resource) -> str:
    phases = ",".join(resource.annotations.get(name, "") for name in ("argocd.argoproj.io/hook", "helm.sh/hook"))
    return next((_DELETE_HOOKS[phase.strip()] for phase in phases.split(",") if phase.strip() in _DELETE_HOOKS), "")
