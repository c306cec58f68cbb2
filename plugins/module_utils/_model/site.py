"""Where an Application is or was, and whether two such places are on one cluster."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping

from .._base.resources import Resource
from .evidence import YES, Cause, Evidence, known, unknown

IN_CLUSTER = "https://kubernetes.default.svc"


@dataclasses.dataclass(frozen=True)
class Site:
    name: str
    app_namespace: str
    project: str
    destination: dict[str, str]
    repo_url: str
    # The cluster's URL when the destination gives only a name, which someone may change.
    cluster_url: str = ""

    @property
    def cluster(self) -> str:
        return cluster_of(self.destination)

    @property
    def url(self) -> str:
        return self.cluster if is_server(self.cluster) else self.cluster_url


@dataclasses.dataclass(frozen=True)
class RecordedVolumes:
    """The claims that a ledger knows of, each with the place of the Application that has or had it."""

    claims: list[tuple[Site, Resource]] = dataclasses.field(default_factory=list)
    is_complete: Evidence = YES


def cluster_of(destination: Mapping[str, str]) -> str:
    """Name a destination's cluster, by URL or by name as the destination does."""
    cluster = (destination.get("server") or destination.get("name") or "").rstrip("/")
    return IN_CLUSTER if cluster == "in-cluster" else cluster


def same_cluster(one: Site, other: Site, *, both_in_use: bool) -> Evidence:
    """Two names that are in use now are two clusters. A name from the past may have been changed since."""
    if one.cluster == other.cluster or (one.url and other.url):
        return known(one.cluster == other.cluster or one.url == other.url)
    if both_in_use and not (is_server(one.cluster) or is_server(other.cluster)):
        return known(False)
    return unknown(
        Cause.NOT_RECORDED,
        f"{one.cluster} and {other.cluster} may be one cluster: Argo CD does not show this account the URL of both",
    )


def is_server(cluster: str) -> bool:
    """Tell a cluster's address from its name. For the Argo CD that AWS manages, the address is an ARN."""
    return "://" in cluster or cluster.startswith("arn:")
