"""The option `recreate` of a sync: objects are deleted first, since a field of theirs cannot change."""

from __future__ import annotations

import dataclasses

from ..._argocd import passwords, prune
from ..._argocd.owned_objects import UnlistedError, reread
from ..._argocd.preview import previewing
from ..._base.resources import Resource, named
from ..._base.task import dig
from ..._base.waiting import Diagnosis, Pending, Wait
from ..._base.yaml_text import same
from ..._decide import finalizers, secret_keys
from ..._decide.checks import password_changes
from ..._model.claims import deletes_claims, names_claim
from ..._model.evidence import YES
from ..._model.objects import Upcoming
from ..._model.plan import Action, Item
from .data import Stake

_KEEP_CLAIMS = [{"op": "add", "path": "/spec/persistentVolumeClaimRetentionPolicy/whenDeleted", "value": "Retain"}]


class Recreation:
    def __init__(self, stake: Stake, wanted: list[Resource], upcoming: Upcoming) -> None:
        self._stake, self._handle, found = stake, stake.handle, stake.found
        if not found.seen.is_yes:
            raise UnlistedError(self._handle.app.name, found.seen.detail)
        targets = {each.key: each.target for each in upcoming.rendered if each.target}
        keys = {each.key for each in wanted} & targets.keys()
        self._owned = [each for each in found.objects if each.resource.key in keys]
        self.objects = [each.resource for each in self._owned]
        sets = [each for each in self.objects if each.key[:2] == ("apps", "StatefulSet")]
        # The new one adopts the pods, unless it has another selector.
        self._orphaning = [
            each for each in sets if same(*(dig(one.manifest, "spec", "selector") for one in (each, targets[each.key])))
        ]
        volumes = [each.resource for each in found.volumes]
        self._claims = [claim for claim in volumes if any(names_claim(each, claim) for each in sets)]

    def plan(self) -> list[Item]:
        handle, found = self._handle, self._stake.found
        below = found.below([each for each in self.objects if each not in self._orphaning])
        going = [each for each in self._owned + below if each.resource not in self._claims]
        items = [Item(each.resource.because("it is made anew"), Action.DELETE, each.owner) for each in going]
        items += [Item(each, Action.KEEP, YES) for each in self._claims]
        secrets = secret_keys.of(each.resource for each in going)
        if secrets and (found.has_volume or self._stake.recorded):
            with previewing(handle.argocd, handle.app) as preview:
                generated = passwords.of_the_data(handle, preview, found)
            lost = {key: generated[key] or secrets[key] for key in secrets if key in generated}
            items += password_changes.recreated(secret_keys.not_among(lost, self._stake.options.rotate_secrets))
        return prune.with_cascades(handle, items)

    def delete(self, wait: Wait) -> None:
        """An object that auto-sync has made again meanwhile has another uid, and stays."""
        handle, uids, left = self._handle, {each.uid for each in self.objects}, list[Resource]()

        def look() -> bool | Pending:
            left[:] = [each for each in reread(handle, self.objects) if each.uid in uids]
            for each in [each for each in left if not each.terminating]:
                orphans = each.uid in {one.uid for one in self._orphaning}
                if orphans or self._has_let_go_of_claims(each):
                    handle.delete_resource(each, orphan=orphans)
            return not left or Pending(f"deleting {named(left)}", {"objects": -len(left)}, soon=True)

        def diagnose() -> Diagnosis:
            blockers = [each.because(finalizers.why_held(each)) for each in left]
            return Diagnosis(blockers, advice="Repair what holds them, and run again.")

        dataclasses.replace(wait, diagnose=diagnose).until(look)

    def _has_let_go_of_claims(self, resource: Resource) -> bool:
        if deletes_claims(resource.manifest):
            self._handle.patch_resource(resource, _KEEP_CLAIMS)
            return False
        claims = reread(self._handle, [each for each in self._claims if names_claim(resource, each)])
        return not any(each.owner_references for each in claims)
