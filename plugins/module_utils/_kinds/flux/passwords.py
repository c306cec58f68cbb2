"""Puts back the passwords that an upgrade makes anew. Only Flux renders the chart, so nothing can hold them.

Each Secret is copied first, in its own namespace. So whichever run sees the upgrade end still has the old ones.
"""

from __future__ import annotations

import base64
import functools
import hashlib

from ..._base.masking import words_in
from ..._base.resources import Resource
from ..._base.task import Json, dig
from ..._decide import losses, secret_keys, shapes
from ..._engine.executor import carry_out
from ..._k8s.client import Cluster
from ..._k8s.search import Search
from ..._model import tracking
from ..._model.claims import note_of, noted_on
from ..._model.objects import SecretKeys
from ..._model.outcome import data_lost
from ..._model.plan import is_secret
from ..._model.steps import Change

# Its label on a copy names the release, and its annotation the Secret.
COPY = "gitops.lifecycle/before-upgrade"
_FLUX = "helm-controller"


class PasswordCopies:
    def __init__(self, cluster: Cluster, live: Resource, wanted: Json) -> None:
        self._cluster, self._live, self._spec = cluster, live, wanted["spec"]
        self._tag = hashlib.sha256(f"{live.namespace}/{live.name}".encode()).hexdigest()[:32]
        self._namespaces = [live.namespace, dig(live.manifest, "spec", "targetNamespace") or live.namespace]

    def set_aside(self, secrets: list[Resource]) -> list[Change]:
        return [Change(f"copy of {each}", None, {}, functools.partial(self._copy, each)) for each in secrets]

    def settle(self) -> None:
        """Before a further upgrade or a delete, put back what an upgrade has made anew that no run saw end."""
        if restored := secret_keys.described(self._restore(has_ended=True)):
            self._cluster.task.warn(f"An earlier upgrade had made these anew, and they were put back: {restored}.")

    def check(self, *, has_ended: bool) -> None:
        """Raise if one was made anew."""
        if restored := self._restore(has_ended=has_ended):
            error = data_lost(self._live.name, secret_keys.described(restored))
            error.advice = (
                "These were put back. Restart the pods that have started meanwhile.",
                "Each upgrade of this chart makes them anew, so give them in its values.",
            )
            raise error

    def _restore(self, *, has_ended: bool) -> SecretKeys:
        restored: SecretKeys = {}
        for copy in self._copies():
            secret = self._cluster.get(self._cluster.kind_of(copy), copy.namespace, copy.annotations[COPY])
            if secret and (texts := self._put_back(copy, secret)):
                restored[secret.key] = frozenset(texts)
                carry_out(self._cluster.task, [self._writing(secret, texts)])
            if secret and {*noted_on(copy)} - {*noted_on(secret)}:
                carry_out(self._cluster.task, [self._noting(secret, noted_on(copy))])
            if has_ended:
                removal = functools.partial(self._cluster.delete, copy, "background")
                carry_out(self._cluster.task, [Change(str(copy), {"uid": copy.uid}, None, removal)])
        return restored

    def _copies(self) -> list[Resource]:
        kind = self._cluster.kind("v1", "Secret")
        return Search(self._cluster).wherever_allowed(kind, f"{COPY}={self._tag}", self._namespaces)

    def _copy(self, listed: Resource) -> None:
        """It has no owner, so that it outlives another tool's uninstall."""
        if secret := self._cluster.get(self._cluster.kind_of(listed), listed.namespace, listed.name):
            metadata = {"name": f"{secret.name[:200]}.before-{secret.uid[:8]}", "namespace": secret.namespace}
            note = note_of(noted_on(secret)) if noted_on(secret) else {}
            marks = {"labels": {COPY: self._tag}, "annotations": {COPY: secret.name, **note}}
            data = secret.manifest.get("data")
            self._cluster.create(
                {"apiVersion": "v1", "kind": "Secret", "metadata": {**metadata, **marks}, "data": data}
            )

    def _noting(self, secret: Resource, claims: list[Resource]) -> Change:
        """An upgrade with force replaces the Secret, which then names no claim."""
        note = note_of(claims + noted_on(secret))
        patch = tracking.keeping(secret, note)
        return Change(str(secret), {}, note, lambda: self._cluster.patch(secret, patch))

    def _writing(self, secret: Resource, texts: dict[str, bytes]) -> Change:
        patch = [{"op": "test", "path": "/metadata/uid", "value": secret.uid}]
        patch += [
            {"op": "add", "path": f"/data/{name}", "value": base64.b64encode(text).decode()}
            for name, text in texts.items()
        ]
        return Change(str(secret), {"kept": False}, {"kept": True}, lambda: self._cluster.patch(secret, patch))

    def _put_back(self, copy: Resource, secret: Resource) -> dict[str, bytes]:
        """Give the right data of each key that Flux has changed, though the values give neither password."""
        old, new = _data_of(copy), _data_of(secret)
        return {
            name: shapes.put_back(old[name], new[name], self._given).encode(errors="surrogateescape")
            for name in old
            if old[name] != new.get(name, old[name])
            and _FLUX in losses.writers(secret, name)
            and shapes.is_made_anew(name, old[name], new[name], self._given)
        }

    @functools.cached_property
    def _given(self) -> set[str]:
        """All that the values have, before and after."""
        specs, cluster = [self._live.manifest["spec"], self._spec], self._cluster
        found = [each.get("values") for each in specs]
        for kind, name in {(each["kind"], each["name"]) for spec in specs for each in spec.get("valuesFrom") or []}:
            source = cluster.get(cluster.kind("v1", kind), self._live.namespace, name)
            found.append(_data_of(source))
        return words_in(found)


def _data_of(resource: Resource | None) -> dict[str, str]:
    data: dict[str, str] = dig(resource and resource.manifest, "data") or {}
    if resource and is_secret(resource):
        return {name: base64.b64decode(text).decode(errors="surrogateescape") for name, text in data.items()}
    return data
