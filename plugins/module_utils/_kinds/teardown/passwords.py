"""Keeps a Secret through a delete that leaves a volume. Helm heeds no mark on a live object when it uninstalls.

So a copy is set aside in the same namespace, and put back once the Secret has gone. A killed job's copy is put back by
the next task that deletes, or that installs a release.
"""

from __future__ import annotations

import json
from collections.abc import Collection, Iterable

from ..._base.errors import RequestError
from ..._base.resources import Resource, listed
from ..._base.task import Json
from ..._k8s import deployers
from ..._k8s.client import Cluster
from ..._k8s.search import Search, still_there

COPY, UNTIL = "gitops.lifecycle/copy", "gitops.lifecycle/copy-until"
WHY = "it may have a generated password, which stays as long as a volume does"


def set_aside(cluster: Cluster, secret: Resource, remover: Resource) -> None:
    """`remover` is the deployer or the owner whose delete takes it."""
    annotations = {
        name: value for name, value in secret.annotations.items() if not name.endswith("last-applied-configuration")
    }
    # kapp refuses an object that has another App's label.
    labels = {name: value for name, value in secret.labels.items() if name != deployers.KAPP_LABEL}
    original = {"name": secret.name, "labels": labels, "annotations": {**annotations, deployers.RETAINED: "true"}}
    until = {**listed([remover.because("")])[0], "version": remover.version}
    marks = {"labels": {COPY: secret.uid}, "annotations": {COPY: json.dumps(original), UNTIL: json.dumps(until)}}
    try:
        cluster.create(_like(secret, {"name": f"{secret.name[:200]}.kept-{secret.uid[:8]}", **marks}))
    except RequestError as error:
        error.what, error.advice = f"{secret} cannot be kept, since {error.what}", f"Nothing was deleted, as {WHY}."
        raise


def put_back(cluster: Cluster, namespaces: Iterable[str], ended: Collection[str] = ()) -> bool:
    """Return whether any was. `ended` are the uids of Secrets whose delete is over, whether or not it took them."""
    search, found = Search(cluster), False
    for copy in search.wherever_allowed(cluster.kind("v1", "Secret"), COPY, [*namespaces]):
        original, remover = json.loads(copy.annotations[COPY]), Resource.from_entry(json.loads(copy.annotations[UNTIL]))
        if any(each.terminating for each in still_there(cluster, [remover])):
            # An uninstall that is tried again deletes by name.
            continue
        if not (live := cluster.get(cluster.kind_of(copy), copy.namespace, original["name"])):
            cluster.create(_like(copy, original))
        elif (
            live.terminating
            or live.manifest.get("data") != copy.manifest.get("data")
            or (live.uid == copy.labels[COPY] and live.uid not in ended)
        ):
            continue
        cluster.delete(copy, "background")
        found = True
    return found


def _like(secret: Resource, metadata: Json) -> Json:
    return {**secret.manifest, "metadata": {**metadata, "namespace": secret.namespace}}
