"""An Application as Argo CD returned it, and the marks that we put on Applications."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
from collections.abc import Mapping

from .._base.clock import parse_time
from .._base.manifests import overlaid
from .._base.masked_data import masked
from .._base.masking import without_credentials
from .._base.resources import Key, Resource
from .._base.task import Json, dig
from .evidence import YES, Cause, Evidence, unknown
from .operators import may_hold_data
from .site import Site

GROUP = "argoproj.io"
APPLICATION = (GROUP, "Application")
APPLICATION_SET = (GROUP, "ApplicationSet")
CASCADE_FINALIZER = "resources-finalizer.argocd.argoproj.io"
# With this, Argo CD renders anew only for a commit that touches certain paths.
GENERATE_PATHS = "argocd.argoproj.io/manifest-generate-paths"
LEDGER = "gitops.lifecycle/ledger"
PROBE = "gitops.lifecycle/probe"
WITNESS = "gitops.lifecycle/witness"
PREVIEW = "gitops.lifecycle/preview"
# The label of all three, for notifications to filter on.
TEMPORARY = "gitops.lifecycle/temporary"
# Until when a delete that has no ledger may still arrive.
ANNOUNCED = "gitops.lifecycle/delete-announced-until"
# A change needs a sync that auto-sync would not start. It stays until that has run, so it outlives a killed job.
SYNC_DUE = "gitops.lifecycle/sync-due"
# What a suspended instance had running, and its auto-sync.
SUSPENDED = "gitops.lifecycle/suspended"
REFRESH, SET_REFRESH = "argocd.argoproj.io/refresh", "argocd.argoproj.io/application-set-refresh"
IGNORED = {"argocd.argoproj.io/skip-reconcile": "true"}
NO_FILES = {"include": "nothing-by-this-name"}
# Argo CD ignores the second, which says that the first is ours.
HOLD_OPTIONS = ("Delete=confirm", "gitops.lifecycle/held-for-hook=true")


@dataclasses.dataclass(frozen=True)
class Application:
    raw: Json

    @property
    def metadata(self) -> Json:
        return self.raw.get("metadata") or {}

    @property
    def spec(self) -> Json:
        return self.raw.get("spec") or {}

    @property
    def status(self) -> Json:
        return self.raw.get("status") or {}

    @property
    def name(self) -> str:
        return str(self.metadata["name"])

    @property
    def namespace(self) -> str:
        return self.metadata.get("namespace") or ""

    @property
    def uid(self) -> str:
        return self.metadata.get("uid") or ""

    @property
    def project(self) -> str:
        return self.spec.get("project") or "default"

    @property
    def labels(self) -> dict[str, str]:
        return self.metadata.get("labels") or {}

    @property
    def annotations(self) -> dict[str, str]:
        return self.metadata.get("annotations") or {}

    @property
    def finalizers(self) -> list[str]:
        return self.metadata.get("finalizers") or []

    @property
    def terminating(self) -> bool:
        return bool(self.metadata.get("deletionTimestamp"))

    @property
    def awaits_resume(self) -> bool:
        return SUSPENDED in self.annotations

    @property
    def is_suspended(self) -> bool:
        """Whoever turns auto-sync on again has started it."""
        return self.awaits_resume and self.automation is None

    @property
    def temporary_mark(self) -> tuple[str | None, ...]:
        return tuple(map(self.annotations.get, (PROBE, WITNESS, PREVIEW)))

    @property
    def is_temporary(self) -> bool:
        return any(self.temporary_mark)

    @property
    def key(self) -> Key:
        return *APPLICATION, self.namespace, self.name

    @property
    def owning_set(self) -> str:
        references = self.metadata.get("ownerReferences") or []
        return next((each["name"] for each in references if each.get("kind") == "ApplicationSet"), "")

    @property
    def sources(self) -> list[Json]:
        return sources_of(self.spec)

    @property
    def folders(self) -> list[tuple[str, str]]:
        return [(each.get("repoURL", ""), each.get("path", "")) for each in self.sources]

    @property
    def may_be_random(self) -> bool:
        """Plain manifests and Kustomize render the same each time."""
        types = self.status.get("sourceTypes") or [self.status.get("sourceType")]
        return not {*types} <= {"Directory", "Kustomize", ""} or any(
            each.get("chart") or each.get("helm") for each in self.sources
        )

    @property
    def may_have_volumes(self) -> bool:
        return any(may_hold_data(Resource.from_entry(each)) for each in self.resources)

    @property
    def site(self) -> Site:
        destination = {key: value for key, value in (self.spec.get("destination") or {}).items() if value}
        # A witness has this as a git source.
        in_git = sorted(
            self.sources, key=lambda each: bool(each.get("chart")) or each.get("repoURL", "")[:6] == "oci://"
        )
        source = next(iter(in_git), None) or dig(self.spec, "sourceHydrator", "drySource") or {}
        repo_url = without_credentials(source.get("repoURL") or "")
        return Site(self.name, self.namespace, self.project, destination, repo_url)

    @property
    def automation(self) -> Json | None:
        """The auto-sync settings, or None when it is off."""
        automated = dig(self.spec, "syncPolicy", "automated")
        return None if automated is None or automated.get("enabled") is False else automated

    @property
    def prunes(self) -> bool:
        """Whether auto-sync prunes by itself."""
        return bool((self.automation or {}).get("prune"))

    @property
    def syncing(self) -> bool:
        return bool(self.raw.get("operation"))

    @property
    def last_sync(self) -> Json:
        return self.status.get("operationState") or {}

    @property
    def sync_status(self) -> str:
        return dig(self.status, "sync", "status") or ""

    @property
    def health(self) -> str:
        return dig(self.status, "health", "status") or ""

    @property
    def revisions(self) -> list[str]:
        return revisions_of(self.status.get("sync") or {})

    @property
    def resources(self) -> list[Json]:
        return self.status.get("resources") or []

    def condition(self, *types: str) -> str:
        conditions = self.status.get("conditions") or []
        return "; ".join(each.get("message", "") for each in conditions if each.get("type") in types)

    @property
    def rendered(self) -> list[Resource]:
        """What its source describes, as far as its status is current. While that does not render, all that it has."""
        return [
            Resource.from_entry(each)
            for each in self.resources
            if not (each.get("hook") or (each.get("requiresPruning") and each.get("status") != "Unknown"))
        ]

    @property
    def prunable(self) -> list[Resource]:
        """What a change of its source can take out. A managed Namespace is listed as rendered, and is not."""
        is_managed = self.namespace_metadata is not None
        namespace = ("", "Namespace", "", self.site.destination.get("namespace"))
        return [each for each in self.rendered if not (is_managed and each.key == namespace)]

    @property
    def namespace_metadata(self) -> Json | None:
        found: Json | None = dig(self.spec, "syncPolicy", "managedNamespaceMetadata")
        return found

    @property
    def out_of_sync(self) -> list[Resource]:
        return [
            Resource.from_entry(each)
            for each in self.resources
            if each.get("status") == "OutOfSync" and not each.get("hook")
        ]

    @property
    def extra(self) -> list[Resource]:
        """What has left its source, and is still on the cluster."""
        rendered = {each.key for each in self.rendered}
        return [each for each in self.out_of_sync if each.key not in rendered]

    def asking_for(self, revisions: Mapping[int, str]) -> Json:
        """Name other revisions of the sources at these indexes, as a request to sync or to render does."""
        if revisions and self.spec.get("sources"):
            return {"revisions": [*revisions.values()], "sourcePositions": [index + 1 for index in revisions]}
        return {"revision": revisions[0]} if revisions else {}

    def in_project(self, project: str) -> Application:
        return Application({**self.raw, "spec": {**self.spec, "project": project}})

    @property
    def has_deployed(self) -> bool:
        return bool(self.status.get("history"))

    @property
    def has_objects(self) -> bool:
        """A first sync that fails halfway is in no history. One that finds all Synced, as after a restore, has none."""
        results = dig(self.last_sync, "syncResult", "resources") or []
        is_real = not dig(self.last_sync, "operation", "sync", "dryRun")
        return self.has_deployed or any(map(_is_live, [*self.resources, *(results if is_real else [])]))

    @property
    def may_have_objects(self) -> bool:
        """An outage of its cluster can empty its status."""
        return self.has_objects or (self.sees_cluster.cause is Cause.CLUSTER_ERROR and not self.resources)

    @property
    def deployed_spec(self) -> Json | None:
        """A spec that renders what its last whole sync has applied."""
        if not self.has_deployed:
            return None
        last = self.status["history"][-1]
        sources = [{**source, "targetRevision": each} for source, each in zip(sources_of(last), revisions_of(last))]
        return {**{name: value for name, value in self.spec.items() if name != "source"}, "sources": sources}

    @property
    def cascades(self) -> bool:
        return any(name.startswith(CASCADE_FINALIZER) for name in self.finalizers)

    @property
    def propagation_policy(self) -> str | None:
        names = (name for name in self.finalizers if name.startswith(CASCADE_FINALIZER))
        return next((name.partition("/")[2] or "foreground" for name in names), None)

    @property
    def is_held_for_hook(self) -> bool:
        return HOLD_OPTIONS[1] in (dig(self.spec, "syncPolicy", "syncOptions") or [])

    @property
    def sync_options(self) -> list[str]:
        """Its author's, without our hold."""
        options = dig(self.spec, "syncPolicy", "syncOptions") or []
        return [each for each in options if not (self.is_held_for_hook and each in HOLD_OPTIONS)]

    @property
    def sees_cluster(self) -> Evidence:
        """When Argo CD cannot see the cluster for this Application, its lists look empty, or are stale."""
        if invalid := self.condition("InvalidSpecError"):
            return unknown(Cause.PROJECT_REFUSES, invalid)
        comparison = self.condition("ComparisonError")
        return unknown(Cause.CLUSTER_ERROR, comparison) if "live state" in comparison else YES

    def awaits_announced_delete(self, now: float) -> bool:
        with contextlib.suppress(ValueError):
            return not self.terminating and now < parse_time(self.annotations.get(ANNOUNCED, ""))
        return False

    def annotated(self, annotations: Mapping[str, str | None]) -> Json:
        """Give its manifest with these annotations. None removes one."""
        manifest = self.manifest()
        manifest["metadata"]["annotations"] = overlaid(self.annotations, annotations)
        return manifest

    def manifest(self) -> Json:
        """Copy the parts that a write replaces."""
        metadata = {"labels": self.labels, "annotations": self.annotations, "finalizers": self.finalizers}
        return copy.deepcopy(
            {"metadata": {"name": self.name, "namespace": self.namespace, **metadata}, "spec": self.spec}
        )

    def as_resource(self, why: str = "") -> Resource:
        return Resource.from_manifest({**self.raw, "apiVersion": f"{GROUP}/v1alpha1", "kind": "Application"}, why)

    def summary(self) -> Json:
        return {
            "name": self.name,
            "app_namespace": self.namespace,
            "uid": self.uid,
            "project": self.project,
            "destination": self.site.destination,
            "terminating": self.terminating,
            "sync": self.sync_status,
            "health": self.health,
            "revisions": self.revisions,
        }


def sources_of(holder: Json) -> list[Json]:
    return holder.get("sources") or ([holder["source"]] if dig(holder, "source", "repoURL") else [])


def revisions_of(holder: Json) -> list[str]:
    return holder.get("revisions") or ([holder["revision"]] if holder.get("revision") else [])


def inert_manifest(site: Site, annotations: dict[str, str] | None = None) -> Json:
    """Describe an Application that renders nothing, and so can neither sync nor run a hook."""
    source = {"repoURL": site.repo_url, "path": ".", "directory": NO_FILES}
    return {
        "metadata": {"name": site.name, "namespace": site.app_namespace, "annotations": annotations or {}},
        "spec": {"project": site.project, "destination": site.destination, "source": source},
    }


def is_missing(entry: Json) -> bool:
    return bool(dig(entry, "health", "status") == "Missing")


def _is_live(entry: Json) -> bool:
    is_assessed = dig(entry, "health", "status") not in (None, "Missing", "Unknown")
    return bool(entry.get("status") == "Synced" or entry.get("requiresPruning") or is_assessed)


def described(app: Application) -> Json:
    metadata = {"labels": app.labels, "annotations": app.annotations, "finalizers": app.finalizers}
    return {**app.summary(), **masked({**metadata, "spec": app.spec})}
