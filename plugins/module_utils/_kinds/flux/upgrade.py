"""Keeps a release's data through an upgrade. Only Flux renders the chart, so nothing tells what an upgrade drops.

But an upgrade leaves an object whose live copy has Helm's keep policy, so each that holds data gets that first.
"""

from __future__ import annotations

import base64
import functools
from collections.abc import Sequence

from ..._base.masking import words_in
from ..._base.resources import Key, Resource, listed, named
from ..._base.task import Json, dig
from ..._base.yaml_text import same
from ..._decide import losses, secret_keys, shapes
from ..._decide.checks import takes_data
from ..._engine.executor import execute
from ..._k8s import deployers
from ..._k8s.client import Cluster
from ..._k8s.search import still_there
from ..._model import tracking
from ..._model.claims import names_claim
from ..._model.evidence import Cause, unknown
from ..._model.objects import SecretKeys
from ..._model.options import DeleteOptions
from ..._model.outcome import data_lost
from ..._model.plan import Item, Plan, is_secret, is_volume_or_namespace, volumes_in
from ..._model.steps import Change
from ..._model.tracking import KEPT
from ..teardown.planning import DeletionScope
from .reinstall import unsuspended

_RENDERED_FROM = ("chart", "chartRef", "values", "valuesFrom", "postRenderers")


def is_due(changes: Sequence[Change]) -> bool:
    """The last of `changes` is the release's, and the others are its sources'."""
    before, after = (
        [dig(each, "spec", field) for field in _RENDERED_FROM] for each in (changes[-1].before, changes[-1].after)
    )
    return not same(before, after) or any(change.needed and change.before for change in changes[:-1])


class Upgrade:
    def __init__(self, cluster: Cluster, live: Resource, wanted: Json, options: DeleteOptions) -> None:
        self._cluster, self._live, self._spec, self._may_delete = cluster, live, wanted["spec"], options.delete_volumes
        self._scope = scope = DeletionScope(cluster, [unsuspended(live)], options)
        self._volumes = volumes_in(scope.going + scope.retained)
        self._secrets = [each for each in scope.going if is_secret(each) and self._volumes]
        held = [each for each in scope.going if is_volume_or_namespace(each) and not deployers.owners(each)]
        self._exposed = [*{each.key: each for each in held + scope.claim_owners + self._secrets}.values()]

    def plan(self) -> list[Item]:
        """Plan the volumes that no mark can keep."""
        scope, doubts = self._scope, {}
        if dig(self._spec, "upgrade", "remediation", "strategy") == "uninstall":
            doubts.update(dict.fromkeys(volumes_in(scope.going), "Flux uninstalls the release if the upgrade fails"))
        sets = [each for each in scope.going if losses.deletes_when_scaled(each.manifest.get("spec") or {})]
        for claim in self._volumes:
            if "upgrade" in claim.annotations.get("helm.sh/hook", ""):
                doubts[claim] = "it is a hook of each upgrade"
            elif any(names_claim(each, claim) for each in sets):
                doubts[claim] = "its StatefulSet has whenScaled: Delete"
        return [takes_data.in_doubt(each, unknown(Cause.NOT_RECORDED, why)) for each, why in doubts.items()]

    def marks(self) -> list[Change]:
        """With delete_volumes, ours come off again. A password stays even then."""
        return [self._mark(each, keeps=not self._may_delete or is_secret(each)) for each in self._exposed]

    def proved(self, after: Resource) -> Json:
        """Compare the volumes and the passwords with those before."""
        task, name = self._cluster.task, self._live.name
        there = {
            each.key: each for each in still_there(self._cluster, self._volumes + self._exposed) if not each.terminating
        }
        gone = [each for each in self._volumes if each.key not in there]
        keys = {each.key: self._made_anew(each, there.get(each.key)) for each in self._secrets}
        lost = [*map(str, [] if self._may_delete else gone), secret_keys.described(secret_keys.filled(keys))]
        if any(lost):
            error = data_lost(name, "; ".join(filter(None, lost)), deleted=listed(gone))
            if restored := secret_keys.described(self._put_back(keys, there)):
                error.advice = (
                    f"These were put back: {restored}. Restart the pods that have started meanwhile.",
                    "Each upgrade of this chart makes them anew, so give them in its values.",
                )
            raise error
        deployed = {each.key for each in deployers.inventory(after)}
        dropped = [
            each.because("it has left the chart, and may hold data")
            for each in self._exposed
            if each.key in there and deployed and each.key not in deployed
        ]
        task.warn(f"The upgrade of {name} leaves these on the cluster: {named(dropped)}." if dropped else "")
        return {"deleted": listed(gone), "retained": listed(dropped)}

    def _put_back(self, keys: SecretKeys, there: dict[Key, Resource]) -> SecretKeys:
        """A key in which more than the random part is new may hold a change that was asked for."""
        found: SecretKeys = {}
        for before in [each for each in self._secrets if keys[each.key]]:
            old, new = _data_of(before), _data_of(after := there[before.key])
            names = frozenset(name for name in keys[before.key] if shapes.differs_only_at_random(old[name], new[name]))
            patch = [{"op": "test", "path": "/metadata/uid", "value": after.uid}]
            patch += [{"op": "add", "path": f"/data/{name}", "value": before.manifest["data"][name]} for name in names]
            step = Change(
                str(after), {"kept": False}, {"kept": True}, functools.partial(self._cluster.patch, after, patch)
            )
            if names and execute(self._cluster.task, Plan([step.item], [step])):
                found[before.key] = names
        return found

    def _mark(self, resource: Resource, *, keeps: bool) -> Change:
        patch = tracking.keeping(resource) if keeps else tracking.no_longer_keeping(resource)
        before = {"kept": KEPT in resource.annotations}
        return Change(str(resource), before, {"kept": keeps}, lambda: self._cluster.patch(resource, patch))

    @functools.cached_property
    def _given(self) -> set[str]:
        """All that the values have, before and after."""
        specs, cluster = [self._live.manifest["spec"], self._spec], self._cluster
        found = [each.get("values") for each in specs]
        for kind, name in {(each["kind"], each["name"]) for spec in specs for each in spec.get("valuesFrom") or []}:
            source = cluster.get(cluster.kind("v1", kind), self._live.namespace, name)
            found.append(_data_of(source))
        return words_in(found)

    def _made_anew(self, before: Resource, after: Resource | None) -> frozenset[str]:
        """Pick the keys whose password has changed, though the values give neither the old one nor the new."""
        old, new = _data_of(before), _data_of(after)
        changed = [name for name in old if old[name] != new.get(name, old[name])]
        return frozenset(name for name in changed if shapes.is_made_anew(name, old[name], new[name], self._given))


def _data_of(resource: Resource | None) -> dict[str, str]:
    data: dict[str, str] = dig(resource and resource.manifest, "data") or {}
    if resource and is_secret(resource):
        return {name: base64.b64decode(text).decode(errors="replace") for name, text in data.items()}
    return data
