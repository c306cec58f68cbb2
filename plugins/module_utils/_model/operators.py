"""Which objects may have made data that is in no source: a StatefulSet's claims, or an operator's."""

from __future__ import annotations

import re

from .._base.resources import Resource
from .._base.task import dig

# The Secrets that some of these own come from elsewhere, and come back with them.
_WITHOUT_DATA = {
    "argoproj.io": ("Application", "AppProject", "Rollout"),
    "bitnami.com": ("SealedSecret",),
    "cert-manager.io": ("Certificate",),
    "external-secrets.io": ("ExternalSecret",),
    "monitoring.coreos.com": ("PodMonitor", "PrometheusRule", "ServiceMonitor"),
}
_OF_THE_NETWORK = (
    *("cilium.io", "networking.istio.io", "projectcontour.io", "route.openshift.io", "security.istio.io"),
    *("traefik.containo.us", "traefik.io"),
)
# What operators call the field in which an object asks for a claim.
_CLAIM = re.compile(r"storage(Class(Name)?|Size)|volumeSize|(pvc|persistentVolume|\w*[vV]olumeClaim)\w*")
# These may also be about a bucket or another database, so they count only if they give a size or are turned on.
_STORAGE = re.compile(r"(storage|volume|persistence|persistent)(Spec)?|diskSize")
_QUANTITY = re.compile(r"[\d.]+[KMGTP]i?")


def is_custom(resource: Resource) -> bool:
    """Whether it is of a kind that Kubernetes does not bring along."""
    return "." in resource.group and not resource.group.endswith(".k8s.io")


def may_hold_data(resource: Resource) -> bool:
    """An object of a kind that Kubernetes does not bring along may be an operator's, and own volumes."""
    kinds = ("PersistentVolumeClaim", "PersistentVolume", "StatefulSet", "Namespace")
    return resource.kind in kinds or is_custom(resource)


def may_make_volumes(resource: Resource) -> bool:
    if resource.key[:2] == ("apps", "StatefulSet"):
        return not resource.manifest or bool(dig(resource.manifest, "spec", "volumeClaimTemplates"))
    return is_custom(resource) and not _has_no_data(resource)


def storage_requests(resource: Resource) -> int:
    """Count the places in which the spec of an operator's object asks for a claim."""
    return _requests(resource.manifest.get("spec")) if is_custom(resource) and may_make_volumes(resource) else 0


def _requests(data: object) -> int:
    if isinstance(data, list):
        return sum(map(_requests, data))
    if not isinstance(data, dict) or _is_off(data):
        return 0
    asking = {name for name, each in data.items() if _asks(name, each) and not _is_off(each)}
    return bool(asking) + sum(_requests(each) for name, each in data.items() if name not in asking)


def _asks(name: str, setting: object) -> bool:
    is_on = setting is True or dig(setting, "enabled") is True
    return bool(_CLAIM.fullmatch(name) or (_STORAGE.fullmatch(name) and (is_on or _is_sized(setting))))


def _is_sized(setting: object) -> bool:
    if isinstance(setting, dict):
        return any(_CLAIM.fullmatch(name) or name == "size" or _is_sized(each) for name, each in setting.items())
    return any(map(_is_sized, setting)) if isinstance(setting, list) else bool(_QUANTITY.fullmatch(str(setting)))


def _is_off(setting: object) -> bool:
    is_passing = (
        dig(setting, "type") == "ephemeral" or dig(setting, "ephemeral") or dig(setting, "emptyDir") is not None
    )
    return not setting or dig(setting, "enabled") is False or bool(is_passing)


def may_make_passwords(owner: Resource) -> bool:
    return owner.key[:2] not in (("", "Pod"), ("", "ServiceAccount")) and not _has_no_data(owner)


def _has_no_data(resource: Resource) -> bool:
    """An ExternalSecret with a generator makes its password up."""
    is_listed = resource.kind in _WITHOUT_DATA.get(resource.group, ()) or resource.group in _OF_THE_NETWORK
    return is_listed and "generatorRef" not in str(resource.manifest.get("spec"))
