"""Registers a cluster with Argo CD, changes it, or removes it."""

from __future__ import annotations

import base64
import dataclasses
import hashlib
import json

from ..._argocd import applications, credentials
from ..._argocd.client import ArgoCD
from ..._base import manifests
from ..._base.errors import InputError, LifecycleError
from ..._base.http import segment
from ..._base.options import text, typed
from ..._base.task import Json, Task, dig, given
from ..._base.yaml_text import merged, plain
from ..._engine.executor import carry_out
from ..._model.plan import Risk
from ..._model.site import IN_CLUSTER
from ..._model.steps import Change

FINGERPRINT = "gitops.lifecycle/connection"
_FIELDS = {"name": "name", "namespaces": "namespaces", "cluster_resources": "clusterResources", "project": "project"}
_COMPARED = (*_FIELDS.values(), "labels", "annotations", "shard")


@dataclasses.dataclass(frozen=True)
class Options:
    state: str
    server: str | None = None
    name: str | None = None
    bearer_token: str | None = None
    ca_data: str | None = None
    insecure: bool | None = None
    config: Json | None = None
    namespaces: list[str] | None = None
    cluster_resources: bool | None = None
    project: str | None = None
    labels: Json | None = None
    annotations: Json | None = None


def converge(task: Task) -> Json:
    options = typed(Options, task.params)
    state = _ClusterState(task, options)
    return state.absent() if options.state == "absent" else state.present()


class _ClusterState:
    def __init__(self, task: Task, options: Options) -> None:
        self._task, self._options = task, options
        server, name = (options.server or "").strip().rstrip("/"), options.name
        if server and not server.startswith(("https://", "http://", "arn:")):
            raise InputError("server must be the URL of the cluster's API server, or its ARN")
        self._argocd = ArgoCD(task)
        # A GET of a missing cluster is a 403, so only the list can tell.
        self._clusters = self._argocd.get("/clusters").get("items") or []
        registering = server and options.state == "present"
        if not (self._clusters or registering or self._argocd.can("get", "clusters", "*")):
            what = f"Argo CD shows this account no cluster, which says nothing about whether {server or name} exists"
            raise LifecycleError("forbidden", what, advice="Add the policy `p, <account>, clusters, get, *, allow`.")
        field, value = ("server", server) if server else ("name", name)
        matching = [each for each in self._clusters if each.get(field) == value]
        if len(matching) > 1:
            raise InputError(f"{len(matching)} clusters have the {field} {value}")
        self._live: Json | None = matching[0] if matching else None
        self._server = server or (self._live or {}).get("server", "")
        self._path, self._subject = f"/clusters/{segment(self._server)}", f"cluster {server or name}"

    def absent(self) -> Json:
        risks = []
        if self._live:
            if self._server == IN_CLUSTER:
                raise InputError("Argo CD's own cluster cannot be removed through its API")
            risks.append(self._in_use(f"the {self._subject}", self._server, self._live.get("name")))
        change = Change(self._subject, self._live and _shown(self._live), None, self._delete, tuple(risks))
        return carry_out(self._task, [change])

    def present(self) -> Json:
        live, config = self._live, self._config()
        if not self._server:
            raise InputError(f"there is no {self._subject}, and registering it needs server")
        before = live and _comparable(live)
        wanted = {
            **(before or {"server": self._server}),
            **{_FIELDS[k]: v for k, v in given(vars(self._options), *_FIELDS).items()},
        }
        for field in ("labels", "annotations"):
            entries = plain(getattr(self._options, field) or {}, field)
            checked = {key: None if value is None else text(value, f"{field}.{key}") for key, value in entries.items()}
            wanted[field] = manifests.overlaid(wanted.get(field) or {}, checked)
        if config:
            wanted["annotations"][FINGERPRINT] = _fingerprint(self._server, config)
        after = _comparable(wanted)
        if any(each.get("name") == after.get("name") and each["server"] != self._server for each in self._clusters):
            raise InputError(f"another cluster has the name {after.get('name')}")
        old_name = before.get("name") if before else None
        risks = (self._in_use(f"the name {old_name}", old_name),) if before and old_name != after.get("name") else ()
        stale = bool(before and config and dig(before, "annotations", FINGERPRINT) != after["annotations"][FINGERPRINT])

        def apply() -> None:
            if not before:
                credentials.write(self._argocd, "POST", "/clusters", {**after, "config": config})
            else:
                # Naming the fields keeps the stored credentials, which a read never shows.
                fields = [name for name in _COMPARED if before.get(name) != after.get(name)] + (
                    ["config"] if stale else []
                )
                credentials.write(self._argocd, "PUT", self._path, {**after, "config": config}, updatedFields=fields)

        shown = {**_shown(after), **(credentials.CHANGED if stale else {})}
        change = Change(self._subject, before and _shown(before), shown, apply, risks)
        return {**carry_out(self._task, [change]), "cluster": _shown(after)}

    def _config(self) -> Json:
        options = self._options
        tls = {
            "insecure": options.insecure,
            "caData": options.ca_data and base64.b64encode(options.ca_data.encode()).decode(),
        }
        chosen = given(
            {
                "bearerToken": options.bearer_token and options.bearer_token.strip(),
                "tlsClientConfig": given(tls) or None,
            }
        )
        return merged(plain(options.config or {}, "config"), chosen)

    def _in_use(self, subject: str, *names: str | None) -> Risk:
        listed, wanted = applications.listing(self._argocd, ("spec",)), set(filter(None, names))
        targeting = [app for app in listed if wanted & {app.site.cluster, app.site.destination.get("name")}]
        return applications.in_use(self._argocd, subject, targeting)

    def _delete(self) -> None:
        self._argocd.send("DELETE", self._path)


def _comparable(cluster: Json) -> Json:
    return {name: cluster[name] for name in ("server", *_COMPARED) if cluster.get(name)}


def _shown(cluster: Json) -> Json:
    annotations = {key: value for key, value in (cluster.get("annotations") or {}).items() if key != FINGERPRINT}
    return _comparable({**cluster, "annotations": annotations})


def _fingerprint(server: str, config: Json) -> str:
    """Asking the server to compare would register a second time a cluster that a Secret declares."""
    settings = json.dumps(config, sort_keys=True).encode()
    return hashlib.pbkdf2_hmac("sha256", settings, server.encode(), 200_000, dklen=16).hex()
