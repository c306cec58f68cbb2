"""A session with a Kubernetes API server. Only a 404 that names the object is read as "absent".

The discovery is our own: the official client's takes a 503 for a group without kinds, and keeps that in a file.
"""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Container, Iterator
from typing import Any, Callable
from urllib.parse import urlencode

from .._base.errors import InputError, LifecycleError, RequestError, refusal, too_many_requests
from .._base.http import CONNECT_SECONDS, REPLY_SECONDS, Reply, segment
from .._base.resources import Resource
from .._base.retry import Retry
from .._base.task import Json, Task, dig, given
from .connection import configuration

PAGE_SIZE = 500


@dataclasses.dataclass(frozen=True)
class Kind:
    api_version: str
    name: str
    plural: str
    namespaced: bool

    def path(self, namespace: str | None = None, name: str | None = None) -> str:
        scope = f"/namespaces/{segment(namespace)}" if namespace and self.namespaced else ""
        return f"{_root(self.api_version)}{scope}/{self.plural}" + (f"/{segment(name)}" if name else "")


class UnservedError(InputError):
    def __init__(self, api_version: str, kind: str, served: list[str]) -> None:
        advice = (
            f"It serves it as {', '.join(served)}." if served else "Check the spelling, and that its CRD is installed."
        )
        super().__init__(
            f"the cluster does not serve {kind} as {api_version}, so nothing is known of such objects", advice=advice
        )
        self.served = served


class Cluster:
    def __init__(self, task: Task, connection: Json | None = None) -> None:
        self.task, self.retry = task, Retry(task)
        self._configuration = configuration(task, task.params if connection is None else connection)
        # Each refresh of a kubeconfig's token writes that file's server over the one that the task gave.
        self.host = self._configuration.host
        from kubernetes.client import rest

        self._pool = rest.RESTClientObject(self._configuration).pool_manager
        self._kinds: dict[str, list[Kind]] = {}

    def kinds(self, api_version: str, call: Callable[..., Reply] | None = None) -> list[Kind]:
        if api_version not in self._kinds:
            reply = (call or self.request)("GET", _root(api_version), accept=[404])
            self._kinds[api_version] = [
                Kind(api_version, each["kind"], each["name"], each["namespaced"])
                for each in dig(reply.data, "resources") or []
                if "/" not in each["name"] and {"list", "delete"} <= set(each.get("verbs") or [])
            ]
        return self._kinds[api_version]

    def kind(self, api_version: str, name: str) -> Kind:
        if found := [each for each in self.kinds(api_version) if each.name.lower() == name.lower()]:
            return found[0]
        versions = self.versions(api_version.rpartition("/")[0])
        served = [
            version for version in versions if any(each.name.lower() == name.lower() for each in self.kinds(version))
        ]
        raise UnservedError(api_version, name, served)

    def served_kind(self, api_version: str, name: str) -> Kind:
        """Like `kind`, but fall back on the version that the cluster prefers."""
        try:
            return self.kind(api_version, name)
        except UnservedError as error:
            if not error.served:
                raise
            return self.kind(error.served[0], name)

    def versions(self, group: str) -> list[str]:
        """List a group's API versions, the preferred one first."""
        if not group:
            return ["v1"]
        found = self.request("GET", f"/apis/{segment(group)}", accept=[404]).data
        return [each["groupVersion"] for each in dig(found, "versions") or []]

    def kind_of(self, resource: Resource) -> Kind:
        return self.kind(f"{resource.group}/{resource.version}".lstrip("/"), resource.kind)

    def path_of(self, resource: Resource) -> str:
        return self.kind_of(resource).path(resource.namespace, resource.name)

    def get(self, kind: Kind, namespace: str | None, name: str) -> Resource | None:
        reply = self.look_up(kind, namespace, name)
        return Resource.from_manifest(reply.data) if reply.status == 200 else None

    def look_up(self, kind: Kind, namespace: str | None, name: str) -> Reply:
        """Return the object, or the 404 that proves it absent."""

        def attempt() -> Reply:
            reply = self.send("GET", kind.path(namespace, name), accept=[404])
            if reply.status == 200 or dig(reply.data, "details", "name") == name or self._definition_is_gone(kind):
                return reply
            raise self._unanswered("GET", f"it has stopped serving {kind.name} as {kind.api_version}")

        return self.retry(attempt)

    def read(self, resource: Resource) -> Resource | None:
        """Read the object with this uid again."""
        found = self.get(self.kind_of(resource), resource.namespace, resource.name)
        return found.because(resource.why) if found and found.uid == resource.uid else None

    def select(self, kind: Kind, namespace: str | None, **selectors: str | None) -> Iterator[Resource]:
        query: Json = {**selectors, "limit": PAGE_SIZE}
        while True:
            page = self.retry(lambda: self._page(kind, namespace, query))
            for item in page["items"] or []:
                yield Resource.from_manifest({**item, "apiVersion": kind.api_version, "kind": kind.name})
            if not (token := page["metadata"].get("continue")):
                return
            query["continue"] = token

    def _page(self, kind: Kind, namespace: str | None, query: Json) -> Json:
        reply = self.send("GET", kind.path(namespace), query=query, accept=[404])
        if reply.status == 200:
            return dict(reply.data)
        if self._definition_is_gone(kind):
            return {"items": [], "metadata": {}}
        raise self._unanswered("GET", f"it has stopped serving {kind.name} as {kind.api_version}")

    def create(self, manifest: Json) -> None:
        """Do nothing if there is an object of that name."""
        resource = Resource.from_manifest(manifest)
        self.request("POST", self.kind_of(resource).path(resource.namespace), manifest, accept=[409])

    def patch(self, resource: Resource, operations: list[Json]) -> bool:
        """Return False when a test in the JSON patch failed, or the object is gone."""
        options: Json = {"media": "json-patch+json", "accept": [404, 409, 422]}
        return self.request("PATCH", self.path_of(resource), operations, **options).status == 200

    def delete(self, resource: Resource, policy: str) -> None:
        body = {"preconditions": {"uid": resource.uid}, "propagationPolicy": policy.capitalize()}
        # 409 says that the name means another object now. The wait decides in any case.
        self.request("DELETE", self.path_of(resource), body, accept=[404, 409])

    def request(self, method: str, path: str, body: Any = None, **options: Any) -> Reply:
        return self.retry(lambda: self.send(method, path, body, **options))

    def send(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        query: Json | None = None,
        accept: Container[int] = (),
        media: str = "json",
        is_record: bool = False,
    ) -> Reply:
        # An abandoned job still closes its record.
        if method != "GET" and not is_record:
            self.task.stop_if_abandoned()
        response = self.open(
            method, path, query or {}, REPLY_SECONDS, body=None if body is None else json.dumps(body), media=media
        )
        if response.status == 429:
            raise too_many_requests("Kubernetes", method, response.headers.get("Retry-After"))
        try:
            data = json.loads(response.data)
        except ValueError:
            data = None
        own = isinstance(data, dict) and (response.status < 300 or data.get("kind") == "Status")
        if not own and not (response.status == 404 and response.status in accept):
            raise self._unanswered(
                method, f"the answer to {method} {path} is HTTP {response.status}, and not the API's own"
            )
        self.retry.server_has_answered |= own
        if response.status >= 300 and response.status not in accept:
            raise refusal("Kubernetes", method, path, response.status, data.get("message", ""))
        self.task.has_written |= method != "GET" and response.status < 300 and "dryRun" not in (query or {})
        return Reply(response.status, response.headers, data)

    def open(self, method: str, path: str, query: Json, timeout: float, *, media: str = "json", **more: Any) -> Any:
        import urllib3

        headers = {"Accept": "application/json", "Content-Type": f"application/{media}"}
        for setting in self._configuration.auth_settings().values():
            if setting["value"]:
                headers[setting["key"]] = setting["value"]
                self.task.secrets.add(setting["value"].rpartition(" ")[2])
        url = f"{self.host}{path}?{urlencode(given(query))}"
        limits = urllib3.Timeout(connect=CONNECT_SECONDS, read=timeout)
        try:
            return self._pool.request_encode_url(
                method, url, headers=headers, timeout=limits, retries=False, redirect=False, **more
            )
        except (urllib3.exceptions.HTTPError, OSError) as error:
            untrusted = "CERTIFICATE_VERIFY" in str(error)
            failure = self._unanswered(method, str(error).rpartition(">: ")[2], transient=not untrusted)
            raise failure.saying(failure.quote, "For a private CA, set ca_cert." if untrusted else "") from None

    def _unanswered(self, method: str, cause: str, *, transient: bool = True) -> RequestError:
        what = f"Kubernetes at {self.host} cannot be used"
        return RequestError("unreachable", what, method=method, transient=transient).saying(cause)

    def _definition_is_gone(self, kind: Kind) -> bool:
        """A CRD goes only after all its objects. A built-in or aggregated kind has none, and an APIService instead."""
        group, _, version = kind.api_version.rpartition("/")
        paths = {
            f"{kind.plural}.{group}": "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
            f"{version}.{group}": "/apis/apiregistration.k8s.io/v1/apiservices",
        }
        try:
            definition, service = (self.send("GET", f"{path}/{name}", accept=[404]) for name, path in paths.items())
        except LifecycleError:
            return False
        labels = dig(service.data, "metadata", "labels") or {}
        made_for_crds = service.status == 404 or labels.get("kube-aggregator.kubernetes.io/automanaged") == "true"
        return "." in group and bool(dig(definition.data, "details", "name")) and made_for_crds


def _root(api_version: str) -> str:
    return ("/apis/" if "/" in api_version else "/api/") + "/".join(map(segment, api_version.split("/")))
