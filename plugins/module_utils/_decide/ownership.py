"""Decides whose each of an Application's objects is, and whether Argo CD's cascade would take it."""

from __future__ import annotations

import dataclasses

from .._base.resources import Key, Resource
from .._base.task import Json, dig
from .._model import tracking
from .._model.application import Application, is_missing
from .._model.claims import asked_for, binds, is_numbered, may_hide_claims, mounted_by, names_claim, noted_on
from .._model.evidence import Cause, Evidence, no, unknown, yes
from .._model.objects import LISTED, POST_DELETE, PRE_DELETE, Inventory, Managed, Owned, Snapshot
from .._model.operators import is_custom, may_make_passwords, may_make_volumes, storage_requests
from .._model.plan import volumes_in
from .._model.tracking import CONTROLLER, HELM_POLICY, INSTALLATION_ID, KEPT

_DELETE_HOOKS = {
    "PreDelete": PRE_DELETE,
    "pre-delete": PRE_DELETE,
    "PostDelete": POST_DELETE,
    "post-delete": POST_DELETE,
}
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


def unread(nodes: list[Json], managed: list[Managed]) -> list[Resource]:
    """List what is not among the managed resources, though its manifest decides a fate: its own, or its data's."""
    live = {each.key: each.live for each in managed if each.live}
    has_secrets = any(node["kind"] == "Secret" for node in nodes)

    def is_needed(node: Json) -> bool:
        owners = [live.get(each.key, each) for each in map(Resource.from_entry, node.get("parentRefs") or [])]
        is_password = node["kind"] == "Secret" and any(map(may_make_passwords, owners))
        is_lasting = not any(each.kind == "Pod" for each in owners)
        is_claim = _is_paired(node) or (node["kind"] == "PersistentVolumeClaim" and is_lasting)
        # An operator may leave its claim unowned, and then only what mounts it or asks for it tells of it.
        is_operators = any(is_custom(each) and may_make_volumes(each) for each in owners)
        may_tell = node["kind"] == "Deployment" or _is_alive(node) or may_make_volumes(Resource.from_entry(node))
        is_telling = has_secrets and is_operators and may_tell
        return not owners or node["kind"] == "StatefulSet" or is_password or is_claim or is_telling

    return [each for each in map(Resource.from_entry, filter(is_needed, nodes)) if each.key not in live]


def inventory(snapshot: Snapshot) -> Inventory:
    return _Tree(snapshot).inventory()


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
    if any(binds(each, claim) for each in sets):
        return unknown(Cause.NOT_RECORDED, "a StatefulSet of this Application binds it, but it has other labels")
    return no("another StatefulSet made it")


def from_status(app: Application, seen: Evidence) -> Inventory:
    found = [Resource.from_entry(entry) for entry in app.resources if not is_missing(entry)]
    return Inventory([Owned(each, kept_by=kept_by(each, app), cascades=not kept_by(each, app)) for each in found], seen)


def kept_by(resource: Resource, app: Application, target: Resource | None = None) -> str:
    is_kept = tracking.sync_option("Delete", resource, app) == "false"
    return keep_mark(resource, target) or ("it has the sync option Delete=false" if is_kept else "")


def keep_mark(resource: Resource, target: Resource | None = None) -> str:
    """Say why the object itself is to outlive a delete, and so a prune."""
    if resource.kind == "CustomResourceDefinition":
        return "Argo CD never deletes a CustomResourceDefinition"
    if tracking.own_option("Delete", resource) == "false":
        return "it has the sync option Delete=false"
    # Our mark says that the policy beside it is ours, but the chart may have gained its own since.
    authors = target if KEPT in resource.annotations else resource
    if authors and authors.annotations.get(HELM_POLICY) == "keep":
        return "it has Helm's resource policy keep"
    return ""


class _Tree:
    def __init__(self, snapshot: Snapshot) -> None:
        self._app, self._tracking, self._seen = snapshot.app, snapshot.tracking, snapshot.seen
        nodes, found, self._orphans = snapshot.nodes, snapshot.managed, snapshot.orphans
        self._nodes = sorted(nodes, key=lambda node: (bool(node.get("parentRefs")), node["kind"], node["name"]))
        self._live = {each.key: each.live for each in found if each.live}
        self._read = {**{each.key: each for each in snapshot.read}, **self._live}
        self._targets = {each.key: each.target for each in found}
        self._keys = {node["uid"]: Resource.from_entry(node).key for node in nodes if node["uid"] != self._app.uid}
        self._sets = [each for each in self._read.values() if each.kind == "StatefulSet"]
        # Before 3.2 only the rendered objects show it.
        rendered = [each.target.annotations.get(INSTALLATION_ID) for each in found if each.target]
        self._installation = self._tracking.installation or str(next(filter(None, rendered), ""))

    def inventory(self) -> Inventory:
        found = [self._owned(node) for node in self._nodes if node["uid"] in self._keys]
        strangers = [each.resource.because(each.owner.detail) for each in found if each.is_claim and each.owner.is_no]
        ours = [each for each in found if not (each.is_claim and each.owner.is_no)]
        namespace, orphans = self._app.site.destination.get("namespace", ""), self._orphans
        seen_whole = {} if orphans is None else {namespace: volumes_in(map(Resource.from_entry, orphans))}
        return Inventory(ours, self._seen, strangers, self._installation, seen_whole, self._borrowed(ours, strangers))

    def _borrowed(self, found: list[Owned], strangers: list[Resource]) -> list[Resource]:
        own = {each.resource.key: each for each in found if not each.owner.is_no}
        claims = mounted_by(each.resource for each in own.values())
        claims += [claim for each in own.values() for claim in noted_on(each.resource)]
        sets = [each for each in self._sets if each.key in own]
        claims += [Resource(*claim.key) for claim in strangers if any(binds(each, claim) for each in sets)]
        shared = [each.resource for each in found if each.owner.is_no]
        claims += [Resource(*each.key) for each in volumes_in(shared) if self._parents(each, each.owner_references)]
        listed = Inventory([*own.values()])
        asking = filter(storage_requests, (each.resource for each in listed.objects))
        claims += asked_for(
            each for each in asking if may_hide_claims(each, [one.resource for one in listed.below([each])])
        )
        return [each for each in dict.fromkeys(claims) if each.key not in own and not self._targets.get(each.key)]

    def _owned(self, node: Json) -> Owned:
        refs, paired, bare = node.get("parentRefs") or [], _is_paired(node), Resource.from_entry(node)
        resource = self._read.get(bare.key, bare)
        real = resource.owner_references if paired else refs
        # Kubernetes deletes it only with the last of its owners.
        others = [ref for ref in real if ref.get("uid") and ref["uid"] not in self._keys]
        if not others and (parents := self._parents(resource, real)):
            ours, mark = yes("an object of this Application owns it"), keep_mark(resource) if volumes_in([bare]) else ""
            return Owned(resource, ours, parents, kept_by=mark, is_alive=_is_alive(node))
        if real:
            other = (others or real)[0]
            theirs = f"it is owned by {other.get('kind')} {other.get('name')}, which is not this Application's"
            return Owned(resource, no(theirs), cascades=False)
        tracker, own_name = self._tracking.tracker(resource), self._tracking.name_of(self._app)
        tracked = (tracker == own_name and self._is_of_this_installation(resource)) or not (resource.manifest or paired)
        found = Owned(
            resource,
            self._by_tracking(resource, tracker, own_name),
            cascades=tracked and not self._is_spared(resource),
            kept_by=kept_by(resource, self._app, self._targets.get(resource.key)) or self._why_only_mounted(resource),
            hook=delete_hook(resource),
            health=dig(node, "health", "status") or "",
            is_alive=_is_alive(node),
        )
        if paired:
            return self._as_claim(found, tracker, own_name)
        return dataclasses.replace(found, is_claim=self._has_outlived_its_set(resource))

    def _why_only_mounted(self, resource: Resource) -> str:
        """So it is after a move to a chart's existingClaim, though the claim still has the tracking mark."""
        if not (volumes_in([resource]) and resource.key in {each.key for each in self._app.extra}):
            return ""
        targets = [dataclasses.replace(each, namespace=key[2]) for key, each in self._targets.items() if each]
        return "its source now only mounts it" if resource.key in {each.key for each in mounted_by(targets)} else ""

    def _has_outlived_its_set(self, resource: Resource) -> bool:
        """Under label tracking such a claim passes for the chart's own, though Argo CD has never applied it."""
        is_applied = self._targets.get(resource.key) or _has_applied(resource)
        is_retained = KEPT in resource.annotations and bool(volumes_in([resource]))
        return (is_numbered(resource) or is_retained) and bool(resource.manifest) and not is_applied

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
        return dataclasses.replace(
            found, owner=claim_owner(resource, self._sets, other), is_claim=True, is_tracked=False
        )

    def _parents(self, resource: Resource, refs: list[Json]) -> tuple[Key, ...]:
        """An owner that Argo CD has inferred, such as the Service of an Endpoints object, comes without a uid."""
        by_uid = [self._keys[ref["uid"]] for ref in refs if ref.get("uid") in self._keys]
        named = [(ref.get("kind"), resource.namespace, ref.get("name")) for ref in refs if not ref.get("uid")]
        return (*by_uid, *(key for key in (self._keys.values() if named else ()) if key[1:] in named))

    def _by_tracking(self, resource: Resource, tracker: str, own_name: str) -> Evidence:
        if not resource.manifest:
            return LISTED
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
            option = option if self._tracking.obeys_app_options else ""
        keeps = resource.annotations.get(HELM_POLICY) == "keep"
        return resource.kind == "CustomResourceDefinition" or option == "false" or keeps


def _has_applied(resource: Resource) -> bool:
    """Whether Argo CD has. The annotation alone may be kubectl's, on a claim that someone has restored."""
    managers = {each.get("manager") for each in resource.metadata.get("managedFields") or []}
    return _LAST_APPLIED in resource.annotations and CONTROLLER in managers


def delete_hook(resource: Resource) -> str:
    phases = ",".join(resource.annotations.get(name, "") for name in ("argocd.argoproj.io/hook", "helm.sh/hook"))
    return next((_DELETE_HOOKS[phase.strip()] for phase in phases.split(",") if phase.strip() in _DELETE_HOOKS), "")


def _is_alive(node: Json) -> bool:
    reasons = {each.get("value") for each in node.get("info") or [] if each.get("name") == "Status Reason"}
    return node["kind"] == "Pod" and not reasons & {"Completed", "Succeeded", "Error", "Failed", "Evicted"}


def _is_paired(node: Json) -> bool:
    """Argo CD gives a claim each StatefulSet that its name fits as an owner, though Kubernetes knows none."""
    refs = node.get("parentRefs") or []
    return node["kind"] == "PersistentVolumeClaim" and any(ref.get("kind") == "StatefulSet" for ref in refs)
