"""Plans a delete in Kubernetes, through deployers, Namespaces and CRDs at any depth. It only reads."""

from __future__ import annotations

import dataclasses
import functools
import itertools
from collections.abc import Collection, Iterable

from ..._base.resources import Key, Resource, named
from ..._base.task import dig
from ..._decide import ownership
from ..._decide.checks import cannot_keep, comes_back
from ..._decide.checks.shared_namespace import TAKE_NAMESPACE
from ..._k8s import blockers, controllers, deployers
from ..._k8s.client import Cluster
from ..._k8s.controllers import APP, HELM_RELEASE, KUSTOMIZATION, PACKAGE_INSTALL
from ..._k8s.deployers import RETAINED
from ..._k8s.search import CLAIM, Search, in_parallel
from ..._model.application import APPLICATION, GROUP, Application, is_missing
from ..._model.claims import asked_for, is_stand_in, may_hide_claims, mounted_by, names_claim, noted_on
from ..._model.evidence import Cause, Evidence, known, no, unknown, yes
from ..._model.objects import Owned
from ..._model.operators import may_make_passwords
from ..._model.options import DeleteOptions
from ..._model.plan import NAMED_BY_TASK, Action, Hazard, Item, Plan, Risk, is_secret, volumes_in
from ..._model.site import IN_CLUSTER
from ..._model.tracking import KEPT, TRACKING_ID
from . import dependents

NAMESPACE = ("", "Namespace")
# Kubernetes puts these into each Namespace.
_BUILT_IN = (("ServiceAccount", "default"), ("ConfigMap", "kube-root-ca.crt"))
_TOKEN = "kubernetes.io/service-account-token"


class DeletionScope:
    """What goes and stays with some objects. `gone` are deployers that are no longer there."""

    def __init__(
        self,
        cluster: Cluster,
        targets: list[Resource],
        options: DeleteOptions,
        gone: Iterable[Resource] = (),
        deleted_before: Collection[Key] = (),
    ) -> None:
        self._search, self._options, self._deleted_before = Search(cluster), options, deleted_before
        self.targets = targets
        self._going: dict[Key, Item] = {each.key: Item(each, Action.DELETE, NAMED_BY_TASK) for each in targets}
        self._retained: dict[Key, Resource] = {}
        self._left: dict[Key, Resource] = {}
        self._contents: dict[str, list[Resource]] = {}
        self._deployer_of: dict[Key, Resource] = {}
        self._roots: dict[Key, list[Resource]] = {}
        self._told_to_stay: set[Key] = set()
        # What cannot be traced once its deployer is gone, each with that one.
        self.to_mark: dict[Key, Resource] = {}
        self.deployers: list[Resource] = []
        # Deployers whose objects cannot be seen, each with the reason.
        self.opaque: list[Resource] = []
        # Of those, the ones that leave their objects.
        self.doubts: list[Resource] = []
        # The Secrets that operators have made, and that go with their owners.
        self.made_secrets: list[Resource] = []
        self._queue = [*targets, *gone]
        for resource in self._queue:
            self._visit(resource)
        if options.propagation_policy != "orphan":
            self._take_dependents()
        # With those that stay because their owner or their StatefulSet does.
        self.staying_volumes = self._volumes_with(self.retained)
        self._search.warn()

    @property
    def going(self) -> list[Resource]:
        return [item.resource for item in self._going.values()]

    @property
    def retained(self) -> list[Resource]:
        return [each for each in self._retained.values() if self._stays(each)]

    @property
    def left(self) -> list[Resource]:
        """What should go, and nothing will remove."""
        return [each for each in self._left.values() if self._stays(each) and each.key not in self._retained]

    @property
    def orphaned(self) -> list[Resource]:
        """Kubernetes's orphan policy means nothing to these controllers, so they must be told."""
        kinds = (*deployers.FLUX, APP, PACKAGE_INSTALL) if self._options.propagation_policy == "orphan" else ()
        return [each for each in self.targets if each.key[:2] in kinds]

    @functools.cached_property
    def borrowers(self) -> list[Resource]:
        """What goes, and mounts, owns, names or may have made a claim that does not."""
        operated = [each for each in self.going if each.namespace and dependents.is_operated(each)]
        noted = {each: noted_on(each) for each in self.going if is_secret(each)}
        namespaces = {each.namespace for each in [*self.made_secrets, *operated, *itertools.chain(*noted.values())]}
        holders = [*filter(self._stays, dependents.volume_holders(self._search, namespaces))]
        owning = {uid for each in holders for uid in deployers.owners(each)}
        found = [each for each in self.going if each.uid in owning or any(map(self._stays, mounted_by([each])))]
        paused = {each: asked_for([each]) for each in operated if may_hide_claims(each, self._family_of(each))}
        unowned = {each.namespace for each in volumes_in(holders) if not each.owner_references}

        def is_there(claim: Resource) -> bool:
            return claim.namespace in unowned if is_stand_in(claim) else claim.key in {each.key for each in holders}

        return found + [each for each, claims in (noted | paused).items() if any(map(is_there, claims))]

    def _family_of(self, resource: Resource) -> list[Resource]:
        roots = {*self.roots_of([resource])}
        return [each for each in self.going if roots.intersection(self.roots_of([each]))]

    @property
    def passwords(self) -> list[Resource]:
        """The Secrets that a chart or an operator may have generated, and that would go though their volume stays."""
        borrowers = [] if self._options.delete_volumes else self.borrowers
        keeping = {self.origin(each).uid for each in self.staying_volumes + borrowers}
        found = [
            (each, self._deployer_of.get(each.key))
            for each in self.going
            # Kubernetes itself fills a service account's token.
            if is_secret(each) and not self.is_enclosed(each) and each.manifest.get("type") != _TOKEN
        ]
        made = [
            each for each, deployer in found if each in self.made_secrets or (deployer and _may_be_random(deployer))
        ]
        return [each for each in made if self.origin(each).uid in keeping]

    def roots_of(self, resources: Iterable[Resource]) -> list[Resource]:
        """Give the owners at the top of each, or itself if it has none."""
        return [root for each in resources for root in self._roots.get(each.key, [each])]

    def origin(self, resource: Resource) -> Resource:
        """Give its deployer, or else its owner at the top."""
        root = self.roots_of([resource])[0]
        return self._deployer_of.get(resource.key) or self._deployer_of.get(root.key, root)

    def is_enclosed(self, resource: Resource) -> bool:
        return (*NAMESPACE, "", resource.namespace) in self._going

    def plan(self, risks: Iterable[Risk] = (), going_too: Collection[str] = ()) -> Plan:
        """`going_too` are the uids that earlier steps delete. What has begun can no longer be refused."""
        has_begun = all(each.terminating for each in self.targets)

        def judged(item: Item) -> Item:
            resource = item.resource
            if has_begun or resource.terminating:
                return dataclasses.replace(item, owner=yes("it is being deleted"), has_begun=True)
            if item.is_named:
                return item.at_risk([*risks, self._comes_back(resource, going_too)])
            return item.at_risk(self._shared(resource) + self._against_its_mark(resource))

        kept = [Item(each, Action.KEEP, yes("it belongs to what goes")) for each in self.retained]
        passwords = {each.key for each in self.passwords}
        going = [
            Item(item.resource, Action.KEEP, item.owner) if key in passwords else judged(item)
            for key, item in self._going.items()
        ]
        return Plan([*going, *kept], consent=self._options.consent)

    def _stays(self, resource: Resource) -> bool:
        return not (resource.key in self._going or self.is_enclosed(resource))

    def _take(self, resource: Resource, owner: Evidence) -> None:
        if resource.key not in self._going:
            self._going[resource.key] = Item(resource, Action.DELETE, owner)
            self._queue.append(resource)

    def _visit(self, resource: Resource) -> None:
        kind = resource.key[:2]
        if controllers.deploys(resource):
            self._visit_deployer(resource)
        elif kind == APPLICATION and resource.manifest:
            self._visit_application(resource)
        elif kind == (GROUP, "ApplicationSet") and self._options.propagation_policy != "orphan":
            members = self._search.of_kind(
                self._search.cluster.kind(f"{GROUP}/{resource.version}", "Application"), resource.namespace
            )
            for each in [each for each in members if resource.uid in deployers.owners(each)]:
                self._take(each, yes(f"{resource} owns it"))
        elif kind == NAMESPACE:
            found = self._search.in_namespace(resource.name)
            self._contents[resource.name] = found
            for each in found:
                is_implied = (each.kind, each.name) in _BUILT_IN or deployers.owners(each)
                if not is_implied or each.kind in (CLAIM, "Application") or controllers.deploys(each):
                    self._take(each, yes("it is in a Namespace that goes"))
        elif resource.kind == "CustomResourceDefinition":
            for each in blockers.inside(self._search.cluster, resource):
                self._take(each, yes("its CRD goes"))
        elif kind == ("apps", "StatefulSet"):
            for claim in self._claims_of(resource):
                # Unless it turns out to go with its owner.
                self._retained[claim.key] = claim.because("a StatefulSet's claim outlives it")
                self._trace(claim, resource)

    def _claims_of(self, stateful_set: Resource) -> list[Resource]:
        return [each for each in self._search.claims_in(stateful_set.namespace) if names_claim(stateful_set, each)]

    def _trace(self, resource: Resource, maker: Resource) -> None:
        if deployer := self._deployer_of.get(maker.key):
            self._deployer_of[resource.key] = deployer
            self.to_mark.update({resource.key: deployer} if resource.kind == CLAIM else {})

    def _take_dependents(self) -> None:
        for resource, owners in self._owned_by(self.going):
            self._take(resource, yes(f"{owners[0]} owns it"))
            self._trace(resource, owners[0])
            if is_secret(resource) and any(map(may_make_passwords, owners)):
                self.made_secrets.append(resource)
            elif resource.kind == "StatefulSet":
                self._visit(resource)

    def _volumes_with(self, kept: list[Resource]) -> list[Resource]:
        family = kept + [each for each, _ in self._owned_by(kept)]
        claims = [claim for each in family if each.kind == "StatefulSet" for claim in self._claims_of(each)]
        return [*filter(self._stays, {each.key: each for each in volumes_in(family + claims)}.values())]

    def _owned_by(self, owners: list[Resource]) -> list[tuple[Resource, list[Resource]]]:
        """Find what may hold data below these, and note the roots of each."""
        namespaces = {each.namespace for each in owners if each.namespace and not self.is_enclosed(each)}
        found = dependents.doomed(self._search, owners, namespaces)
        for resource, above in found:
            self._roots[resource.key] = self.roots_of(above)
        for each in [each for each in [*owners, *(one for one, _ in found)] if each.kind == "StatefulSet"]:
            unowned = [claim for claim in self._claims_of(each) if claim.key not in self._going]
            self._roots.update({claim.key: self.roots_of([each]) for claim in unowned})
        return found

    def _visit_application(self, resource: Resource) -> None:
        """Its status lists its objects. The finalizer decides whether they go, whatever the propagation policy."""
        app = Application(resource.manifest)
        entries = [Resource.from_entry(entry) for entry in app.resources if not is_missing(entry)]
        if entries and app.site.cluster != IN_CLUSTER:
            why = f"its objects are on {app.site.cluster}, which only argocd_application can see"
            self._going[resource.key] = Item(resource, Action.DELETE, unknown(Cause.NOT_RECORDED, why))
            self.doubts.append(resource.because(why))
            return
        for each in filter(None, in_parallel(self._search.named, entries)):
            self._deployer_of[each.key] = resource
            tracker = each.annotations.get(TRACKING_ID, app.name).partition(":")[0]
            why = f"the Application {tracker} tracks it" if tracker.rpartition("_")[2] != app.name else ""
            why = why or (
                ownership.kept_by(each, app) if app.cascades else "its Application has no resources finalizer"
            )
            why = why or ("an earlier task has marked it to be kept" if KEPT in each.annotations else "")
            if why:
                self._retained[each.key] = each.because(why)
            elif not ownership.delete_hook(each):
                self._take(each, yes(f"{resource} has deployed it"))

    def _visit_deployer(self, deployer: Resource) -> None:
        found = deployers.objects_of(self._search, deployer)
        installs = [each for each in self.deployers if each.uid in deployers.owners(deployer, "PackageInstall")]
        self.deployers.append(deployer)
        # A PackageInstall's settings overwrite those of its App.
        is_orphaned = any(each in self.orphaned for each in [deployer, *installs])
        policy = "the delete orphans it" if is_orphaned else deployers.why_it_keeps_all(deployer)
        skipped = [
            deployers.why_clean_up_is_skipped(self._search.cluster, each, self._deleted_before)
            for each in [deployer, *installs]
        ]
        why_left = "" if policy else next(filter(None, skipped), "")
        if deployer.key[:2] == PACKAGE_INSTALL and found.objects:
            self._take(found.objects[0], yes("its PackageInstall owns it"))
            return
        self._note_doubt(deployer, found, why_left)
        claims = {claim.key for each in found.objects if each.kind == "StatefulSet" for claim in self._claims_of(each)}
        traced = [] if deployer.uid else deployers.claims_left_by(self._search, deployer)
        for each in found.objects + [each for each in traced if each.terminating or RETAINED in each.annotations]:
            self._deployer_of[each.key] = deployer
            if why := deployers.why_it_keeps(deployer, each):
                self._retained[each.key] = each.because(why)
                self._told_to_stay.add(each.key)
            elif policy:
                self._retained[each.key], self.to_mark[each.key] = each.because(policy), deployer
            elif why_left:
                self._leave(each.because(why_left))
            elif each.key not in claims or deployers.takes_claim(deployer, each):
                self._decide(deployer, each)
        if dig(deployer.manifest, "spec", "install", "createNamespace") and deployer.key[:2] == HELM_RELEASE:
            name = deployer.manifest["spec"].get("targetNamespace") or deployer.namespace
            self._retained[(*NAMESPACE, "", name)] = Resource(
                *NAMESPACE, "", name, why="Helm leaves what createNamespace has made"
            )

    def _leave(self, resource: Resource) -> None:
        if resource.key not in self._left:
            self._left[resource.key] = resource
            self._queue += [resource] if resource.terminating and controllers.deploys(resource) else []

    def _decide(self, deployer: Resource, resource: Resource) -> None:
        """For an object of a deployer that cleans up."""
        listed = {each.key for each in deployers.inventory(deployer)}
        other = deployers.labelled_by(resource, deployer.group)
        is_anothers = deployer.key[:2] in deployers.FLUX and other[1] and other != (deployer.namespace, deployer.name)
        theirs = f"the {deployer.kind} {'/'.join(other)} has taken it over"
        if is_anothers and deployer.key[:2] == HELM_RELEASE:
            # Helm deletes by name.
            self._take(resource, no(theirs))
        elif is_anothers:
            self._retained[resource.key] = resource.because(theirs)
        elif listed and resource.key not in listed and KEPT in resource.annotations:
            self._retained[resource.key] = resource.because("an upgrade has dropped it, and it may hold data")
            self.to_mark[resource.key] = deployer
        elif listed and resource.key not in listed:
            self._leave(resource.because(f"it has the labels of its {deployer.kind}, but is not in the inventory"))
        else:
            self._take(resource, yes(f"{deployer} has deployed it"))

    def _note_doubt(self, deployer: Resource, found: deployers.Deployed, why_left: str) -> None:
        if not deployer.uid or (found.seen.is_yes and (found.objects or not self._search.unseen)):
            return
        self.opaque.append(deployer.because(found.seen.detail or "this account may not list all kinds"))
        if deployers.is_remote(deployer) and self.is_enclosed(deployer):
            why_left = why_left or "its kubeconfig goes at the same time"
        self.doubts += [deployer.because(f"its workloads may remain: {why_left}")] if why_left else []

    def _comes_back(self, resource: Resource, going_too: Collection[str]) -> Risk:
        if resource.key[:2] == APPLICATION and not {*deployers.owners(resource)} & {*going_too}:
            return comes_back.risk(Application(resource.manifest), None)
        uids = deployers.owners(resource, "PackageInstall") if resource.key[:2] == APP else []
        entry = Resource(*PACKAGE_INSTALL, resource.namespace, resource.name, version="v1alpha1")
        owner = self._search.named(entry) if uids else None
        is_back = bool(owner and owner.uid in uids and not (owner.terminating or owner.uid in going_too))
        what = f"{resource} belongs to {entry}, which would bring it back"
        return Risk(Hazard.COMES_BACK, known(is_back, what), "Delete the PackageInstall.")

    def _against_its_mark(self, resource: Resource) -> list[Risk]:
        """The garbage collector heeds none."""
        deployer = self._deployer_of.get(resource.key)
        if volumes_in([resource]) and deployer and self._is_only_mounted(resource, deployer):
            what = f"the cascade of {deployer.name} would take {resource}, which its source now only mounts"
            return [Risk(Hazard.CANNOT_KEEP, yes(what), "Nothing was changed. Delete it with argocd_application.")]
        if not (volumes_in([resource]) and resource.key in self._roots):
            return []
        mark = ownership.keep_mark(resource) or (deployer and deployers.why_it_keeps(deployer, resource))
        advice = "To keep it, give its owner that mark too, or delete the owner with `propagation_policy: orphan`."
        return [cannot_keep.marked(resource, Owned(resource, kept_by=mark), advice)] if mark else []

    def _is_only_mounted(self, claim: Resource, deployer: Resource) -> bool:
        extra = Application(deployer.manifest).extra if deployer.key[:2] == APPLICATION else []
        return claim.key in {each.key for each in extra} & {each.key for each in mounted_by(self.going)}

    def _shared(self, resource: Resource) -> list[Risk]:
        """For a Namespace that the task has not named itself."""
        if resource.key[:2] != NAMESPACE:
            return []
        outside = [each for each in self.deployers if each.namespace != resource.name or each in self.targets]
        ours = {each.key for each in self.targets}
        for deployer in self.deployers:
            if deployer in outside or deployer.key in ours:
                ours |= {each.key for each in deployers.objects_of(self._search, deployer).objects}
        others = [
            each
            for each in self._contents.get(resource.name, [])
            if (deployers.is_managed(each) or controllers.deploys(each)) and each.key not in ours
            if not deployers.owners(each) and each.key not in self._retained
        ]
        kept = [each for each in volumes_in(self._contents.get(resource.name, [])) if each.key in self._told_to_stay]
        found = f"others have deployed {named(others)}" if others else f"{named(kept)} is meant to stay"
        what = f"the delete would take the Namespace {resource.name}, where {found}"
        return [Risk(Hazard.SHARED_NAMESPACE, known(bool(others or kept), what), ("Move those first.", TAKE_NAMESPACE))]


def _may_be_random(deployer: Resource) -> bool:
    is_application = deployer.key[:2] == APPLICATION
    return Application(deployer.manifest).may_be_random if is_application else deployer.key[:2] != KUSTOMIZATION
