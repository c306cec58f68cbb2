"""Finds what other tools' deletes have left: objects that are marked for an Application which no longer exists."""

from __future__ import annotations

import dataclasses
import functools

from .._argocd import applications
from .._argocd.client import ArgoCD
from .._base.clock import parse_time
from .._base.errors import LifecycleError, RequestError
from .._base.options import dns_label, typed
from .._base.resources import Resource, listed
from .._base.task import Json, Task, dig
from .._decide import orphans
from .._decide.ownership import claim_owner
from .._k8s.client import Cluster
from .._k8s.search import Search
from .._model.application import APPLICATION
from .._model.claims import is_numbered, names_claim
from .._model.plan import volumes_in


@dataclasses.dataclass(frozen=True)
class Options:
    namespaces: list[str] | None = None


def report(task: Task) -> Json:
    options, argocd, search = typed(Options, task.params), ArgoCD(task), Search(Cluster(task))
    namespaces = [dns_label(each, "the namespace") for each in options.namespaces or []]
    _require_all_applications(argocd)
    tracking, now = argocd.tracking, argocd.now()

    def is_wanted(resource: Resource) -> bool:
        return bool(orphans.marked_for(resource, tracking)) or is_numbered(resource) or resource.key[:2] == APPLICATION

    found = search.everywhere(is_wanted, namespaces)
    # These are read afterwards, so that an Application which is made meanwhile is known. Another Argo CD's count too.
    living = {tracking.name_of(app) for app in applications.listing(argocd, ("spec.project",))}
    living |= {
        name for each in found if each.key[:2] == APPLICATION for name in (each.name, f"{each.namespace}_{each.name}")
    }

    @functools.cache
    def is_gone(tracker: str) -> bool:
        try:
            return bool(tracker) and tracker not in living and not applications.find_tracker(argocd, tracker, "default")
        except RequestError as error:
            if error.status != 403:
                raise
            task.warn(f"Argo CD does not say whether {tracker} exists, so its objects are not listed.")
            return False

    left = {each: tracker for each in found if is_gone(tracker := orphans.marked_for(each, tracking))}
    for stateful_set in [each for each in left if each.key[:2] == ("apps", "StatefulSet")]:
        claims = [each for each in found if names_claim(stateful_set, each) and each not in left]
        left.update(
            {
                each: left[stateful_set]
                for each in claims
                if claim_owner(each, [stateful_set], orphans.marked_for(each, tracking)).is_yes
            }
        )
    places = sorted({each.namespace for each in volumes_in(left) if each.namespace})
    pods = [pod for place in places for pod in search.of_kind(search.cluster.kind("v1", "Pod"), place)]
    search.warn()
    ordered = sorted(left, key=lambda each: (not volumes_in([each]), left[each], each.key))
    return {
        "changed": False,
        "orphans": [{**_entry(each, left[each], now), "used_by": orphans.users(each, pods)} for each in ordered],
        "applications": sorted({*left.values()}),
        "unseen_kinds": sorted(search.unseen),
    }


def _require_all_applications(argocd: ArgoCD) -> None:
    projects = [each["metadata"]["name"] for each in argocd.get("/projects").get("items") or []]
    if not (
        argocd.sees_all("applications") and all(argocd.can("get", "applications", f"{each}/*") for each in projects)
    ):
        what = "this account does not see all Applications, so nothing shows that an object has lost its own"
        raise LifecycleError("forbidden", what, advice="Add the policy `p, <account>, applications, get, */*, allow`.")


def _entry(resource: Resource, application: str, now: float) -> Json:
    manifest, made = resource.manifest, resource.metadata["creationTimestamp"]
    sizes = (
        dig(manifest, *path, "storage")
        for path in (("status", "capacity"), ("spec", "capacity"), ("spec", "resources", "requests"))
    )
    size = next(filter(None, sizes), None) if volumes_in([resource]) else None
    age = max(round(now - parse_time(made)), 0)
    return {**listed([resource])[0], "application": application, "size": size, "created_at": made, "age": age}
