"""The sources of a release on the cluster: which chart they lead to, and who else uses them."""

from __future__ import annotations

from ..._base.errors import RequestError
from ..._base.resources import Resource
from ..._base.task import Json, dig
from ..client import Cluster, UnservedError
from ..controllers import KUSTOMIZATION
from ..search import Search
from .manifests import SOURCE_API, SourceKey, key_as_source, source_of


def chart_name(cluster: Cluster, release: Json, defined: list[Json]) -> str:
    """`defined` are the sources that the task is about to apply. One that cannot be read stands for its chart."""
    if not release["spec"].get("chartRef"):
        path = dig(release, "spec", "chart", "spec", "chart")
    else:
        key = source_of(release)
        source = next((each for each in defined if key_as_source(each) == key), None) or _read(cluster, key)
        path = dig(source, "spec", "chart") or dig(source, "spec", "url") or key[2]
    return str(path).rstrip("/").rpartition("/")[2]


def is_in_use(cluster: Cluster, key: SourceKey, releases: list[Resource]) -> bool:
    """Whether one of these releases, or a Kustomization, reads it. If we may not see those, one may."""
    users = [each.manifest for each in releases if not each.terminating]
    users += [_read(cluster, source_of(each)) for each in users if source_of(each)[0] == "HelmChart"]
    if key[0] not in ("HelmRepository", "HelmChart"):
        try:
            users += [
                each.manifest
                for each in cluster.select(cluster.served_kind(f"{KUSTOMIZATION[0]}/v1", "Kustomization"), None)
            ]
        except UnservedError:
            pass
        except RequestError as error:
            if error.status != 403:
                raise
            cluster.task.warn(f"The {key[0]} {key[2]} stays, since we may not see whether a Kustomization uses it.")
            return True
    return any(each and source_of(each) == key for each in users)


def _read(cluster: Cluster, key: SourceKey) -> Json:
    group, _, version = SOURCE_API.partition("/")
    found = Search(cluster).named(Resource(group, *key, version=version))
    return found.manifest if found else {}
