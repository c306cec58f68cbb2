"""The CRDs of the lab: Argo CD's, Flux's real ones, minimal ones for kapp-controller, and a Widget of our own."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml

from .api import Json, Kubernetes
from .processes import LabError, eventually

if TYPE_CHECKING:
    from .lab import Lab

FLUX_KINDS = ("HelmRelease", "Kustomization", "HelmRepository", "GitRepository", "OCIRepository", "Bucket", "HelmChart")


def install(lab: Lab, upstream: str | None) -> None:
    """`upstream` is a folder with Argo CD's own CRDs. Without it, schemaless ones do."""
    if upstream:
        found = [yaml.load(path.read_text(), yaml.CSafeLoader) for path in Path(upstream).glob("*-crd.yaml")]
        if not found:
            raise LabError(f"{upstream} holds no *-crd.yaml file")
    else:
        found = [schemaless("argoproj.io", kind) for kind in ("Application", "AppProject")]
        found.append(schemaless("argoproj.io", "ApplicationSet", subresources={"status": {}}))
    exported = lab.run(
        ["flux", "install", "--export", "--components", "source-controller,helm-controller,kustomize-controller"]
    )
    documents = [each for each in yaml.load_all(exported, yaml.CSafeLoader) if each]
    found += [each for each in documents if each.get("spec", {}).get("names", {}).get("kind") in FLUX_KINDS]
    found += [schemaless("packaging.carvel.dev", kind) for kind in ("PackageInstall", "PackageRepository")]
    found += [schemaless("kappctrl.k14s.io", "App")]
    establish(lab.kube, *found, schemaless("lab.example", "Widget"))


def schemaless(group: str, kind: str, **extra: Any) -> Json:
    plural = f"{kind.lower()}s".replace("ys", "ies")
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v1alpha1", "served": True, "storage": True, "schema": schema, **extra}],
        },
    }


def establish(kube: Kubernetes, *crds: Json) -> None:
    def established(name: str) -> bool:
        conditions = kube.get("CustomResourceDefinition", name)["status"].get("conditions") or []
        return any(c["type"] == "Established" and c["status"] == "True" for c in conditions)

    for crd in crds:
        kube.create("CustomResourceDefinition", crd["metadata"]["name"], spec=crd["spec"])
    eventually(lambda: all(established(crd["metadata"]["name"]) for crd in crds), "the CRDs")
