"""Bare clients with which tests set the servers up and judge them, independent of the collection."""

from __future__ import annotations

import base64
import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, Callable

import requests

from .processes import LabError

KINDS = {
    "AppProject": "/apis/argoproj.io/v1alpha1/{}appprojects",
    "Application": "/apis/argoproj.io/v1alpha1/{}applications",
    "ApplicationSet": "/apis/argoproj.io/v1alpha1/{}applicationsets",
    "ClusterRole": "/apis/rbac.authorization.k8s.io/v1/clusterroles",
    "ClusterRoleBinding": "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings",
    "ConfigMap": "/api/v1/{}configmaps",
    "ControllerRevision": "/apis/apps/v1/{}controllerrevisions",
    "CustomResourceDefinition": "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
    "Deployment": "/apis/apps/v1/{}deployments",
    "Event": "/api/v1/{}events",
    "HelmRelease": "/apis/helm.toolkit.fluxcd.io/v2/{}helmreleases",
    "HelmRepository": "/apis/source.toolkit.fluxcd.io/v1/{}helmrepositories",
    "GitRepository": "/apis/source.toolkit.fluxcd.io/v1/{}gitrepositories",
    "OCIRepository": "/apis/source.toolkit.fluxcd.io/v1/{}ocirepositories",
    "Bucket": "/apis/source.toolkit.fluxcd.io/v1/{}buckets",
    "HelmChart": "/apis/source.toolkit.fluxcd.io/v1/{}helmcharts",
    "Kustomization": "/apis/kustomize.toolkit.fluxcd.io/v1/{}kustomizations",
    "App": "/apis/kappctrl.k14s.io/v1alpha1/{}apps",
    "PackageInstall": "/apis/packaging.carvel.dev/v1alpha1/{}packageinstalls",
    "PackageRepository": "/apis/packaging.carvel.dev/v1alpha1/{}packagerepositories",
    "APIService": "/apis/apiregistration.k8s.io/v1/apiservices",
    "ValidatingAdmissionPolicy": "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies",
    "Widget": "/apis/lab.example/v1alpha1/{}widgets",
    "Job": "/apis/batch/v1/{}jobs",
    "Namespace": "/api/v1/namespaces",
    "Node": "/api/v1/nodes",
    "PersistentVolumeClaim": "/api/v1/{}persistentvolumeclaims",
    "Pod": "/api/v1/{}pods",
    "PodDisruptionBudget": "/apis/policy/v1/{}poddisruptionbudgets",
    "ReplicaSet": "/apis/apps/v1/{}replicasets",
    "Role": "/apis/rbac.authorization.k8s.io/v1/{}roles",
    "RoleBinding": "/apis/rbac.authorization.k8s.io/v1/{}rolebindings",
    "Secret": "/api/v1/{}secrets",
    "Service": "/api/v1/{}services",
    "ServiceAccount": "/api/v1/{}serviceaccounts",
    "StatefulSet": "/apis/apps/v1/{}statefulsets",
}
HOLD = "lab.example/hold"
Json = dict[str, Any]


class Api:
    def __init__(self, url: str, token: str, ca: str) -> None:
        self.url = url
        self.session = requests.Session()
        self.session.trust_env = False
        self.session.verify = ca
        self.session.headers.update({"Authorization": f"Bearer {token}", "Content-Type": "application/json"})

    def call(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        allow: Collection[int] = (),
        headers: dict[str, str] | None = None,
        **params: Any,
    ) -> Any:
        """Return the JSON reply, or None for a status in `allow`."""
        reply = self.session.request(
            method, self.url + path, json=body, params=params, headers=headers, timeout=120, allow_redirects=False
        )
        if reply.status_code in allow:
            return None
        if reply.status_code >= 300:
            raise LabError(f"{method} {path}: {reply.status_code} {reply.text[:500]}")
        return reply.json() if reply.content else {}


class Kubernetes(Api):
    @staticmethod
    def path(kind: str, name: str | None = None, namespace: str | None = None) -> str:
        return KINDS[kind].format(f"namespaces/{namespace}/" if namespace else "") + (f"/{name}" if name else "")

    def get(self, kind: str, name: str, namespace: str | None = None) -> Any:
        return self.call("GET", self.path(kind, name, namespace), allow=[404])

    def list(self, kind: str, namespace: str | None = None, **params: Any) -> Any:
        return self.call("GET", self.path(kind, None, namespace), **params)["items"] or []

    def create(
        self, kind: str, name: str, namespace: str | None = None, metadata: Json | None = None, **fields: Any
    ) -> Any:
        path = self.path(kind, None, namespace)
        version = "v1" if path.startswith("/api/") else "/".join(path.split("/")[2:4])
        body = {"apiVersion": version, "kind": kind, "metadata": {"name": name, **(metadata or {})}, **fields}
        return self.call("POST", path, body)

    def patch(
        self, kind: str, name: str, namespace: str | None, patch: Json | Sequence[Json], allow: Collection[int] = ()
    ) -> Any:
        media = "json-patch" if isinstance(patch, list) else "merge-patch"
        headers = {"Content-Type": f"application/{media}+json"}
        return self.call("PATCH", self.path(kind, name, namespace), patch, headers=headers, allow=allow)

    def delete(self, kind: str, name: str, namespace: str | None = None, **params: Any) -> Any:
        return self.call("DELETE", self.path(kind, name, namespace), allow=[404], **params)

    def watch(self, kind: str, namespace: str | None = None, **params: Any) -> Iterator[tuple[str, Json]]:
        """Yield (event type, object) until the server ends the stream."""
        url = self.url + self.path(kind, None, namespace)
        with self.session.get(
            url, params={"watch": "1", "resourceVersion": "0", **params}, stream=True, timeout=(10, None)
        ) as reply:
            reply.raise_for_status()
            for line in reply.iter_lines(chunk_size=None):
                event = json.loads(line)
                if event["type"] == "ERROR":
                    return
                yield event["type"], event["object"]

    def hold(self, kind: str, name: str, namespace: str | None, finalizer: str = HOLD) -> None:
        """Put a finalizer on an object, so that its deletion hangs until `release`."""
        self._edit_finalizers(kind, name, namespace, lambda present: [*dict.fromkeys([*present, finalizer])])

    def release(self, kind: str, name: str, namespace: str | None, finalizer: str = HOLD) -> None:
        self._edit_finalizers(kind, name, namespace, lambda present: [f for f in present if f != finalizer])

    def _edit_finalizers(
        self, kind: str, name: str, namespace: str | None, edit: Callable[[Sequence[str]], Sequence[str]]
    ) -> None:
        while found := self.get(kind, name, namespace):
            metadata = found["metadata"]
            patch = {"resourceVersion": metadata["resourceVersion"], "finalizers": edit(metadata.get("finalizers", []))}
            if self.patch(kind, name, namespace, {"metadata": patch}, allow=[404, 409]):
                return


class Gitea(Api):
    def repo(self, full_name: str) -> Any:
        return self.call("GET", f"/repos/{full_name}", allow=[301, 404])

    def read(self, full_name: str, path: str, **params: Any) -> Any:
        found = self.call("GET", f"/repos/{full_name}/contents/{path}", allow=[404], **params)
        return found and base64.b64decode(found["content"]).decode()

    def commits(self, full_name: str, **params: Any) -> Any:
        quick: Json = {"stat": "false", "files": "false", "verification": "false", "limit": 50}
        return self.call("GET", f"/repos/{full_name}/commits", allow=[404, 409], **quick, **params) or []

    def create_repo(self, full_name: str, files: Mapping[str, str], private: bool = True) -> Any:
        owner, name = full_name.split("/")
        self.call("POST", f"/orgs/{owner}/repos", {"name": name, "private": private, "default_branch": "main"})
        return self.commit(full_name, files, "create")

    def commit(self, full_name: str, files: Mapping[str, str], operation: str = "update", **options: Any) -> Any:
        changes = [
            {"operation": operation, "path": path, "content": base64.b64encode(text.encode()).decode()}
            for path, text in files.items()
        ]
        return self.call("POST", f"/repos/{full_name}/contents", {"files": changes, **options})["commit"]["sha"]
