"""What we know of Flux's and kapp-controller's objects: their finalizers, and where they explain themselves."""

from __future__ import annotations

from .._base.resources import Resource
from .._base.task import Json, dig
from .._decide import finalizers

HELM_RELEASE = ("helm.toolkit.fluxcd.io", "HelmRelease")
KUSTOMIZATION = ("kustomize.toolkit.fluxcd.io", "Kustomization")
APP = ("kappctrl.k14s.io", "App")
PACKAGE_INSTALL = ("packaging.carvel.dev", "PackageInstall")
_KAPP_FINALIZERS = {
    APP: ("finalizers.kapp-ctrl.k14s.io/delete",),
    PACKAGE_INSTALL: ("finalizers.packageinstall.packaging.carvel.dev/delete",),
    ("packaging.carvel.dev", "PackageRepository"): (
        "finalizers.packagerepository.packaging.carvel.dev/delete",
        "finalizers.packaging.carvel.dev/delete",
    ),
}


def own_finalizers(resource: Resource) -> tuple[str, ...]:
    """Name the finalizers that force removes without being told."""
    if resource.group.endswith(".toolkit.fluxcd.io"):
        return ("finalizers.fluxcd.io",)
    return _KAPP_FINALIZERS.get((resource.group, resource.kind), ())


def has_noop_delete(resource: Resource) -> bool:
    return resource.key[:2] in (APP, PACKAGE_INSTALL)


def deploys(resource: Resource) -> bool:
    """Whether its controller removes other objects when it is deleted."""
    return bool(own_finalizers(resource)) and not resource.group.startswith(("source.", "notification.", "image."))


def condition(resource: Resource, name: str) -> Json:
    conditions = dig(resource.manifest, "status", "conditions")
    listed = conditions if isinstance(conditions, list) else []
    return next((each for each in listed if dig(each, "type") == name), {})


def explanation(resource: Resource) -> str:
    if condition(resource, "Deleting").get("status") == "True":
        # kapp's error may be from an earlier pass. Its output says what it waits for.
        return " ".join(str(dig(resource.manifest, "status", "deploy", "stdout") or "").splitlines()[-2:])
    useful = dig(resource.manifest, "status", "usefulErrorMessage")
    failed, ready = condition(resource, "DeleteFailed"), condition(resource, "Ready")
    return str(useful or failed.get("message") or (ready.get("message") if ready.get("status") != "True" else "") or "")


def held(resource: Resource) -> Resource:
    why = finalizers.why_held(resource) if resource.terminating else "not deleted yet"
    said = explanation(resource)
    return resource.because(f"{why}; it reports: {said}" if said else why)
