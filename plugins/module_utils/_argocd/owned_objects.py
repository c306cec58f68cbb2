"""What an Application holds on its cluster, and which of that a cascade takes."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Iterable

from .._base.errors import RequestError
from .._base.resources import Resource
from .._base.task import Json, dig
from .api.application import CASCADE_FINALIZER, GROUP, Application, is_missing
from .api.client import DestinationError
from .api.handle import AppHandle
from .api.tracking import Tracking, sync_option

Key = tuple[str, str, str, str]
CLAIM_OF_STATEFUL_SET = "a StatefulSet's claim outlives it; delete_volumes removes it"
FINISHED_HOOK = "a delete hook that has ended"
WORKLOADS_STAY = "this Application goes, but its workloads stay, since it has no resources finalizer"
MOST_READS = 200
_DELETE_HOOKS = {"PreDelete": "pre", "pre-delete": "pre", "PostDelete": "post", "post-delete": "post"}


@dataclasses.dataclass(frozen=True)
class Holdings:
    going: list[Resource] = dataclasses.field(default_factory=list)
    staying: list[Resource] = dataclasses.field(default_factory=list)
    # Objects that Kubernetes removes with their owner, such as pods.
    dependents: frozenset[Key] = frozenset()
    # Delete hooks that have not ended, each with the finalizer that waits for it.
    running_hooks: dict[Key, str] = dataclasses.field(default_factory=dict)
    # Why the lists may be stale or incomplete.
    blindness: str = ""

    @property
    def roots(self) -> list[Resource]:
        return [each for each in self.going if each.key not in self.dependents]

    @property
    def claims(self) -> list[Resource]:
        return [each for each in self.staying if each.why == CLAIM_OF_STATEFUL_SET]

    def with_claims_going(self) -> Holdings:
        going = self.going + [claim.because("") for claim in self.claims]
        return dataclasses.replace(
            self, going=going, staying=[each for each in self.staying if each not in self.claims]
        )

    def completed_by(self, known: Holdings) -> Holdings:
        """Add what was seen earlier. Argo CD loses sight of a claim with its StatefulSet, and of all with a cluster."""
        going = known.going if self.blindness and not (self.going or self.staying) else self.going
        return dataclasses.replace(self, going=going).keeping(self.out_of_sight(known.staying))

    def out_of_sight(self, earlier: list[Resource]) -> list[Resource]:
        """Pick those that may still be there, unlisted. A claim that its StatefulSet no longer shows has gone."""
        listed = self.going + self.staying
        keys = {each.key for each in listed}
        stems = {
            (each.namespace, f"{dig(template, 'metadata', 'name')}-{each.name}")
            for each in listed
            if each.kind == "StatefulSet" and not self.blindness
            for template in dig(each.manifest, "spec", "volumeClaimTemplates") or []
        }
        unlisted = [each for each in earlier if each.key not in keys]
        return [each for each in unlisted if (each.namespace, each.name.rpartition("-")[0]) not in stems]

    def keeping(self, kept: list[Resource]) -> Holdings:
        keys = {each.key for each in kept}
        going, staying = ([each for each in part if each.key not in keys] for part in (self.going, self.staying))
        return dataclasses.replace(self, going=going, staying=staying + kept)


def survey(handle: AppHandle) -> Holdings:
    """List from Argo CD's cache, which is quick, and works while the cluster is dead."""
    app = handle.app
    try:
        tree = handle.view("resource-tree").get("nodes") or []
        nodes = [node for node in tree if node.get("uid")]
        managed = live_manifests(handle) if nodes else {}
    except DestinationError as error:
        return _from_status(app, error.quote)
    except RequestError as error:
        if error.status not in (400, 404):
            raise
        return _from_status(app, error.quote)
    if app.blindness and not nodes:
        return _from_status(app, app.blindness)
    if app.resources and not (tree or app.terminating or app.is_stand_in):
        # When it loses its cluster, the controller empties the tree first, and sets the condition afterwards.
        return _from_status(app, "Argo CD's resource tree shows none of the Application's objects")
    return _Classifier(handle, nodes, managed).holdings()


def live_manifests(handle: AppHandle) -> dict[Key, Resource]:
    states = [
        json.loads(item.get("liveState") or "null") for item in handle.view("managed-resources").get("items") or []
    ]
    return {resource.key: resource for resource in map(Resource.from_manifest, filter(None, states))}


def verified(handle: AppHandle, resources: Iterable[Resource]) -> list[Resource]:
    """Read the objects from the cluster, and drop those that are gone."""
    fresh = (handle.read_resource(each) if index < MOST_READS else each for index, each in enumerate(resources))
    return [each for each in fresh if each]


def _from_status(app: Application, blindness: str) -> Holdings:
    found = [Resource.from_entry(entry) for entry in app.resources if not is_missing(entry)]
    fates = [(each, _kept_by_design(each, app)) for each in found]
    going = [each for each, why in fates if not why]
    return Holdings(going, [each.because(why) for each, why in fates if why], blindness=blindness)


def _kept_by_design(resource: Resource, app: Application) -> str:
    if resource.kind == "CustomResourceDefinition":
        return "Argo CD never deletes a CustomResourceDefinition"
    if sync_option("Delete", resource, app) == "false":
        return "it has the sync option Delete=false"
    if resource.annotations.get("helm.sh/resource-policy") == "keep":
        return "it has Helm's resource policy keep"
    return ""


class _Classifier:
    def __init__(self, handle: AppHandle, nodes: list[Json], managed: dict[Key, Resource]) -> None:
        self._handle = handle
        self._app = handle.app
        self._tracking = Tracking(handle.argocd)
        self._managed = managed
        # The owners that Argo CD infers, such as a claim's StatefulSet, come without a uid.
        self._owners = {(node["kind"], node["name"]): node for node in nodes}
        self._nodes = nodes
        self._blindness = self._app.blindness

    def holdings(self) -> Holdings:
        going, staying, dependents, hooks = [], [], set(), {}
        for node in sorted(self._nodes, key=lambda node: (bool(node.get("parentRefs")), node["kind"], node["name"])):
            resource = self._resource(node)
            if resource.uid == self._app.uid:
                continue
            if (hook := self._delete_hook(resource)) and not self._ended_hook(node):
                hooks[resource.key] = f"{hook}-delete-finalizer.argocd.argoproj.io"
            why = self._why_it_stays(node, frozenset())
            if not why:
                going.append(resource)
                dependents.update([resource.key] if self._owned(node) else [])
                staying += [resource.because(WORKLOADS_STAY)] if self._leaves_workloads(resource) else []
            elif not self._owned(node):
                staying.append(resource.because(why))
        return Holdings(going, staying, frozenset(dependents), hooks, self._blindness)

    def _resource(self, node: Json) -> Resource:
        """Hooks and claims are not among the managed resources, but their manifests decide their fate."""
        bare = Resource.from_entry(node)
        if bare.key not in self._managed and (not node.get("parentRefs") or self._is_claim(node)):
            try:
                self._managed[bare.key] = (not self._blindness and self._handle.read_resource(bare)) or bare
            except DestinationError as error:
                self._blindness = error.quote
        return self._managed.get(bare.key, bare)

    def _parents(self, node: Json) -> list[Json]:
        keys = [(ref.get("kind"), ref.get("name")) for ref in node.get("parentRefs") or []]
        return [self._owners[key] for key in keys if key in self._owners]

    def _is_claim(self, node: Json) -> bool:
        parents = [ref.get("kind") for ref in node.get("parentRefs") or []]
        return node["kind"] == "PersistentVolumeClaim" and "StatefulSet" in parents

    def _owned(self, node: Json) -> bool:
        if self._is_claim(node):
            return bool(self._resource(node).metadata.get("ownerReferences"))
        return bool(self._parents(node))

    def _why_it_stays(self, node: Json, visited: frozenset[str]) -> str:
        if self._owned(node):
            parents = [parent for parent in self._parents(node) if parent["uid"] not in visited]
            reasons = [self._why_it_stays(parent, visited | {node["uid"]}) for parent in parents]
            return reasons[0] if reasons and all(reasons) else ""
        why = self._why_root_stays(node)
        doomed_namespace = self._owners.get(("Namespace", node.get("namespace")))
        return "" if why and doomed_namespace and not self._why_root_stays(doomed_namespace) else why

    def _why_root_stays(self, node: Json) -> str:
        resource = self._resource(node)
        if self._ended_hook(node):
            return FINISHED_HOOK
        if why := _kept_by_design(resource, self._app):
            return why
        tracker = self._tracking.tracker(resource)
        ours = tracker == self._tracking.name_of(self._app)
        if self._is_claim(node):
            return "" if ours else CLAIM_OF_STATEFUL_SET
        if owners := node.get("parentRefs"):
            return f"it is owned by {owners[0].get('kind')} {owners[0].get('name')}, which is not this Application's"
        if ours or not resource.manifest:
            return ""
        return f"the Application {tracker} tracks it" if tracker else "Argo CD does not track it"

    def _ended_hook(self, node: Json) -> bool:
        running = dig(node, "health", "status") in ("Progressing", "Suspended")
        return bool(self._delete_hook(self._resource(node))) and not running

    def _delete_hook(self, resource: Resource) -> str:
        phases = ",".join(resource.annotations.get(name, "") for name in ("argocd.argoproj.io/hook", "helm.sh/hook"))
        return next((_DELETE_HOOKS[phase.strip()] for phase in phases.split(",") if phase.strip() in _DELETE_HOOKS), "")

    def _leaves_workloads(self, resource: Resource) -> bool:
        cascades = any(name.startswith(CASCADE_FINALIZER) for name in resource.finalizers)
        return (resource.group, resource.kind) == (GROUP, "Application") and bool(resource.manifest) and not cascades
