"""Deployers are Flux's HelmReleases and Kustomizations, and kapp's Apps: what each has deployed, and what it removes.

A deployer that is gone is a Resource with only its names.
"""

from __future__ import annotations

import contextlib
import dataclasses
import json
from collections.abc import Collection

from .._base.errors import RequestError
from .._base.resources import Key, Resource
from .._base.task import Json, dig
from .._model import tracking
from .._model.evidence import YES, Cause, Evidence, unknown
from .._model.tracking import HELM_POLICY, KEPT
from .client import Cluster
from .controllers import APP, HELM_RELEASE, KUSTOMIZATION, PACKAGE_INSTALL, has_noop_delete
from .search import CLAIM, Search, in_parallel

# We put it on what a delete keeps, where only the deployer could say so.
RETAINED = "gitops.lifecycle/retained"
# On a claim that lacks its deployer's labels: a label with that one's namespace, and an annotation with kind/name.
LEFT_BY = "gitops.lifecycle/left-by"
FLUX = (HELM_RELEASE, KUSTOMIZATION)
KAPP_LABEL = "kapp.k14s.io/app"
# kapp deletes a StatefulSet's claim only with this. Without it, kapp waits for the claim to go.
KAPP_OWNED = "kapp.k14s.io/owned-for-deletion"
_HELM_RELEASE_NAME = "meta.helm.sh/release-name"
_KEEPING = {
    HELM_RELEASE: {HELM_POLICY: "keep"},
    KUSTOMIZATION: {f"{KUSTOMIZATION[0]}/prune": "disabled", f"{KUSTOMIZATION[0]}/reconcile": "disabled"},
    APP: {"kapp.k14s.io/delete-strategy": "orphan"},
}


@dataclasses.dataclass(frozen=True)
class Deployed:
    objects: list[Resource] = dataclasses.field(default_factory=list)
    # Whether there was anywhere to look.
    seen: Evidence = YES


def is_remote(deployer: Resource) -> bool:
    spec = _spec(deployer)
    return bool(spec.get("kubeConfig") or dig(spec, "cluster", "kubeconfigSecretRef"))


def objects_of(search: Search, deployer: Resource) -> Deployed:
    """What one of them owns goes with it, and is not listed. For Flux, a blank name stands for any in the namespace."""
    if is_remote(deployer):
        return Deployed(seen=unknown(Cause.NOT_RECORDED, "it deploys to another cluster"))
    if deployer.key[:2] in FLUX:
        return Deployed(_of_flux(search, deployer))
    if deployer.key[:2] == PACKAGE_INSTALL:
        app = search.named(Resource(*APP, deployer.namespace, deployer.name, version="v1alpha1"))
        if app and deployer.uid in owners(app, "PackageInstall"):
            return Deployed([app])
    elif deployer.key[:2] == APP and (found := _of_kapp(search, deployer)) is not None:
        return Deployed(found)
    return Deployed(seen=unknown(Cause.NOT_RECORDED, "nothing lists what it has deployed"))


def claims_left_by(search: Search, deployer: Resource) -> list[Resource]:
    """Find the claims that its StatefulSets and operators have made, by our mark and by Helm's habits."""
    names = identity({"metadata": {"name": deployer.name, "namespace": deployer.namespace}, "spec": _spec(deployer)})
    places = [names["target namespace"], deployer.namespace]
    found = [
        each
        for each in search.labelled(f"{LEFT_BY}={deployer.namespace}", places, [CLAIM])
        if not deployer.name or each.annotations.get(LEFT_BY) == f"{deployer.kind}/{deployer.name}"
    ]
    if deployer.key[:2] == HELM_RELEASE and deployer.name:
        found += [
            each
            for each in search.claims_in(names["target namespace"])
            if names["release name"]
            in (each.annotations.get(_HELM_RELEASE_NAME), each.labels.get("app.kubernetes.io/instance"))
        ]
    return found


def identity(release: Json) -> dict[str, str]:
    """Say what a HelmRelease is to Helm."""
    spec, name, home = release["spec"], release["metadata"]["name"], release["metadata"]["namespace"]
    target = spec.get("targetNamespace")
    return {
        "release name": spec.get("releaseName") or (f"{target}-{name}" if target else name),
        "target namespace": target or home,
        "storage namespace": spec.get("storageNamespace") or home,
    }


def inventory(deployer: Resource) -> list[Resource]:
    """An entry's id is namespace_name_group_kind, with two underscores for a colon in the name."""
    found = []
    for entry in dig(deployer.manifest, "status", "inventory", "entries") or []:
        namespace, _, rest = entry["id"].partition("_")
        name, group, kind = rest.rsplit("_", 2)
        found.append(Resource(group, kind, namespace, name.replace("__", ":"), version=entry["v"]))
    return found


def owners(resource: Resource, kind: str = "") -> list[str]:
    return [ref["uid"] for ref in resource.owner_references if kind in ("", ref["kind"])]


def labelled_by(resource: Resource, group: str) -> tuple[str, str]:
    """Give the namespace and name in the labels of one of Flux's controllers."""
    return resource.labels.get(f"{group}/namespace", ""), resource.labels.get(f"{group}/name", "")


def is_managed(resource: Resource) -> bool:
    """Whether any deployer, Helm, Argo CD or an earlier delete has put its mark on it."""
    others = {KAPP_LABEL, _HELM_RELEASE_NAME, RETAINED, "argocd.argoproj.io/tracking-id"}
    return bool({*resource.labels, *resource.annotations} & {*others, *(f"{group}/name" for group, _ in FLUX)})


def why_it_keeps(deployer: Resource, resource: Resource) -> str:
    """Say why the object itself is to outlive its deployer, if it is."""
    if resource.terminating:
        return ""
    marks = {**(resource.labels if deployer.key[:2] == KUSTOMIZATION else {}), **resource.annotations}
    # An uninstall goes by the stored manifests, which lack the mark that we put on against an upgrade.
    for name, value in _KEEPING.get(deployer.key[:2], {}).items():
        if marks.get(name) == value and not (name == HELM_POLICY and KEPT in marks):
            return f"it has {name}: {value}"
    if deployer.key[:2] == HELM_RELEASE and "helm.sh/hook" in marks:
        return "Helm does not uninstall a hook"
    # What comes from a chart's crds folder is no part of the release.
    is_loose_crd = resource.kind == "CustomResourceDefinition" and _HELM_RELEASE_NAME not in marks
    if deployer.key[:2] == HELM_RELEASE and is_loose_crd:
        return "Helm does not uninstall a chart's CRDs"
    return "an earlier delete has retained it" if RETAINED in marks and not deployer.uid else ""


def takes_claim(deployer: Resource, claim: Resource) -> bool:
    """Whether it deletes a claim that has the name of one of its StatefulSets'."""
    is_listed = claim.key in {entry.key for entry in inventory(deployer)}
    return is_listed or (deployer.key[:2] == APP and KAPP_OWNED in claim.annotations)


def why_it_keeps_all(deployer: Resource) -> str:
    spec = _spec(deployer)
    policy = spec.get("deletionPolicy") or "MirrorPrune"
    if deployer.key[:2] != KUSTOMIZATION or not spec:
        return ""
    if policy == "MirrorPrune" and not spec.get("prune"):
        return "its Kustomization has prune: false"
    return "its Kustomization has deletionPolicy: Orphan" if policy == "Orphan" else ""


def why_clean_up_is_skipped(cluster: Cluster, deployer: Resource, deleted_before: Collection[Key]) -> str:
    """In these cases the controller drops its finalizer, says nothing, and leaves all that it has deployed."""
    spec, is_kapp = _spec(deployer), has_noop_delete(deployer)
    if not deployer.uid:
        return f"its {deployer.kind} is gone"
    if is_kapp and spec.get("noopDelete"):
        return f"its {deployer.kind} has noopDelete"
    if deployer.key[:2] in FLUX and spec.get("suspend"):
        return f"Flux deletes nothing of a {deployer.kind} that is suspended"
    needs = {
        "Secret": dig(spec, "kubeConfig", "secretRef", "name"),
        "ConfigMap": dig(spec, "kubeConfig", "configMapRef", "name"),
        "ServiceAccount": None if is_remote(deployer) or is_kapp else spec.get("serviceAccountName"),
    }
    if deployer.key[:2] == APP and not is_remote(deployer) and _associated(deployer).get("label"):
        needs["ConfigMap"] = f"{deployer.name}.app"
    for kind, name in needs.items():
        with contextlib.suppress(RequestError):
            is_deleted = ("", kind, deployer.namespace, name) in deleted_before
            if name and (is_deleted or not cluster.get(cluster.kind("v1", kind), deployer.namespace, name)):
                return f"its controller deletes nothing, since the {kind} {name} is gone"
    return ""


def letting_go(deployer: Resource) -> list[Json]:
    """Make the JSON patch after which its controller deletes nothing. A running `kapp delete` would block its name."""
    fields = ["suspend"] if not has_noop_delete(deployer) else ["noopDelete", *["canceled"] * deployer.terminating]
    test = {"op": "test", "path": "/metadata/uid", "value": deployer.uid}
    return [test, *({"op": "add", "path": f"/spec/{field}", "value": True} for field in fields)]


def marking(resource: Resource, deployer: Resource, *, is_retained: bool) -> list[Json]:
    """Make the JSON patch by which a later task can trace it."""
    annotations = {RETAINED: "true"} if is_retained else {}
    if resource.kind != CLAIM:
        return tracking.marking(resource, "annotations", annotations)
    patch = tracking.marking(resource, "annotations", {**annotations, LEFT_BY: f"{deployer.kind}/{deployer.name}"})
    patch += tracking.marking(resource, "labels", {LEFT_BY: deployer.namespace})
    is_awaited = is_retained and deployer.key[:2] == APP and KAPP_LABEL in resource.labels
    return patch + tracking.unmarking("labels", [KAPP_LABEL] if is_awaited else [])


def _spec(deployer: Resource) -> Json:
    return deployer.manifest.get("spec") or {}


def _of_flux(search: Search, deployer: Resource) -> list[Resource]:
    entries, group = inventory(deployer), deployer.group
    places = [_spec(deployer).get("targetNamespace"), deployer.namespace, *(each.namespace for each in entries)]
    # One search serves all the deployers of a namespace.
    labelled = search.labelled(f"{group}/namespace={deployer.namespace}", filter(None, places))
    found = {each.key: each for each in labelled if deployer.name in ("", labelled_by(each, group)[1])}
    listed = {each.key for each in entries}
    unlabelled = in_parallel(search.named, [each for each in entries if each.key not in found])
    return [each for each in [*found.values(), *filter(None, unlabelled)] if each.key in listed or not owners(each)]


def _of_kapp(search: Search, app: Resource) -> list[Resource] | None:
    associated = _associated(app)
    if not (label := associated.get("label") or _kapp_state(search.cluster, app)):
        return None
    kinds = [each.get("kind") for each in associated.get("groupKinds") or []]
    places = [each for each in associated.get("namespaces") or [app.namespace] if not each.startswith("(")]
    found = search.labelled(label, places, kinds and [*kinds, CLAIM])
    records = search.labelled(f"kapp.k14s.io/app-change-app={app.name}.app", [app.namespace], ["ConfigMap"])
    state = search.named(Resource("", "ConfigMap", app.namespace, f"{app.name}.app", version="v1"))
    records = [each for each in [*records, state] if each and each.namespace == app.namespace]
    return [each for each in found + records if not owners(each)]


def _associated(app: Resource) -> Json:
    return dig(app.manifest, "status", "deploy", "kapp", "associatedResources") or {}


def _kapp_state(cluster: Cluster, app: Resource) -> str:
    """Read the label of an App's objects from kapp's own ConfigMap."""
    with contextlib.suppress(RequestError, ValueError, KeyError, TypeError):
        if state := cluster.get(cluster.kind("v1", "ConfigMap"), app.namespace, f"{app.name}.app"):
            spec = json.loads(state.manifest["data"]["spec"])
            return f"{spec['labelKey']}={spec['labelValue']}"
    return ""
