"""What can be known of a destination cluster through Argo CD. A dead one's status looks healthy, so these touch it."""

from __future__ import annotations

import dataclasses

from .._base.errors import LifecycleError, RequestError
from .._model import site as sites
from .._model.application import inert_manifest
from .._model.evidence import YES, Cause, Evidence, no, unknown, yes
from .._model.site import Site
from . import applications
from .client import ArgoCD, DestinationError

# Argo CD gives a silent cluster up to 32 s.
CONTACT_SECONDS = 45
SAMPLE_PAUSE = 1.0
_DEAD = (Cause.CLUSTER_DOWN, Cause.UNREGISTERED)
_UNREGISTERED = ("no clusters with this name", "unable to find destination server", "has not been configured")


def located(argocd: ArgoCD, site: Site) -> Site:
    """Add the URL of a cluster that the destination only names, if this account may see it."""
    return site if site.url else dataclasses.replace(site, cluster_url=argocd.cluster_urls.get(site.cluster, ""))


def same(argocd: ArgoCD, one: Site, other: Site, *, both_in_use: bool = False) -> Evidence:
    if one.cluster == other.cluster:
        return YES
    return sites.same_cluster(located(argocd, one), located(argocd, other), both_in_use=both_in_use)


def accepted(argocd: ArgoCD, site: Site) -> Evidence:
    """Whether the cluster is registered, and the project permits the destination."""
    try:
        applications.rehearse(argocd, inert_manifest(site), validate=False)
    except RequestError as error:
        if error.status == 403:
            return unknown(Cause.FORBIDDEN, "checking the cluster needs the right to create Applications")
        if error.status != 400:
            raise
        signs = (*_UNREGISTERED, f'cluster "{site.cluster}" not found')
        return no(
            error.quote, Cause.UNREGISTERED if any(sign in error.quote for sign in signs) else Cause.PROJECT_REFUSES
        )
    return YES


def usable(argocd: ArgoCD, site: Site) -> Evidence:
    """Whether Argo CD can work on the destination now."""
    if not (found := accepted(argocd, site)).is_yes:
        return found
    try:
        applications.rehearse(argocd, inert_manifest(site), validate=True, timeout=CONTACT_SECONDS)
    except DestinationError as error:
        return unknown(error.cause, str(error)) if error.cause is Cause.TIMEOUT else no(str(error), error.cause)
    except RequestError as error:
        # The repository is checked after the cluster.
        if error.status not in (400, 403):
            raise
    return YES


def obstacle(argocd: ArgoCD, site: Site) -> str:
    """Say why looking at the destination is bound to fail. Without the right to ask, the look itself will tell."""
    found = usable(argocd, site)
    return "" if found.is_yes or found.cause is Cause.FORBIDDEN else found.detail


def dead(argocd: ArgoCD, site: Site, seconds: float) -> Evidence:
    """Whether the cluster itself has failed every try for that long, and fails now.

    A task waits out that time only once. A cluster that has answered it is never dead again for that task.
    """
    task, cluster = argocd.task, located(argocd, site).url or site.cluster
    while cluster not in argocd.has_answered:
        task.stop_if_abandoned()
        found = usable(argocd, site)
        if found.is_yes:
            argocd.has_answered.add(cluster)
            break
        if found.cause not in _DEAD:
            argocd.failing_since.pop(cluster, None)
            return unknown(found.cause or Cause.TIMEOUT, found.detail)
        now = task.clock.now()
        if (since := argocd.failing_since.setdefault(cluster, now)) == now:
            task.report(f"{site.cluster}: does not answer; checking that it stays so for {seconds:g} s")
        if now - since >= seconds and cluster not in argocd.has_answered:
            return yes(found.detail)
        if task.seconds_left() <= 0:
            raise LifecycleError("timeout", f"wait_timeout ran out before {site.cluster} had failed for {seconds:g} s")
        task.sleep(SAMPLE_PAUSE)
    return no("it answers")
