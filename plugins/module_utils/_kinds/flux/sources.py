"""The sources of a release on the cluster: which chart they lead to, and who else uses them."""

from __future__ import annotations

from ..._base.errors import RequestError
from ..._base.resources import Resource
from ..._base.task import Json, dig
from ..._k8s.client import Cluster, UnservedError
from ..._k8s.controllers import KUSTOMIZATION, condition
from ..._k8s.search import Search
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


def is_in_use(cluster: Cluster, key: SourceKey, releases: list[Resource], going_charts: list[str]) -> bool:
    """Whether one of these releases, a HelmChart or a Kustomization reads it. If we may not see the last, one may."""
    users = [each.manifest for each in releases if not each.terminating]
    users += [_read(cluster, source_of(each)) for each in users if source_of(each)[0] == "HelmChart"]
    going = going_charts + [f"{each.namespace}-{each.name}" for each in releases if each.terminating]
    charts = Search(cluster).of_kind(cluster.served_kind(SOURCE_API, "HelmChart"), key[1])
    users += [each.manifest for each in charts if not (each.terminating or each.name in going)]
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


def unseen_change(cluster: Cluster, release: Resource, source: Resource) -> str:
    """Say why the status of the release may still be about an earlier state of this source, if it may."""
    spec, status = source.manifest["spec"], source.manifest.get("status") or {}
    # No controller looks at a HelmRepository of that type.
    if spec.get("suspend") or spec.get("type") == "oci":
        return ""
    if status.get("observedGeneration") != source.metadata["generation"]:
        return (
            condition(source, "Ready").get("message") or "Flux has not looked at it; check that source-controller runs"
        )
    revision, seen = dig(status, "artifact", "revision") or "", release.manifest.get("status") or {}
    if key_as_source(source.manifest) != source_of(release.manifest):
        return ""
    if not release.manifest["spec"].get("chartRef"):
        namespace, _, name = seen.get("helmChart", "").partition("/")
        chart = (_read(cluster, ("HelmChart", namespace, name)) if name else {}).get("status") or {}
        if chart.get("observedSourceArtifactRevision", revision) != revision:
            return f"the chart is not yet built from {revision}"
        revision = dig(chart, "artifact", "revision") or ""
    tried = seen.get("lastAttemptedRevisionDigest" if source.kind == "OCIRepository" else "lastAttemptedRevision", "")
    return "" if not revision or revision.endswith(tried) else f"the release has not yet tried {revision}"


def _read(cluster: Cluster, key: SourceKey) -> Json:
    group, _, version = SOURCE_API.partition("/")
    found = Search(cluster).named(Resource(group, *key, version=version))
    return found.manifest if found else {}
