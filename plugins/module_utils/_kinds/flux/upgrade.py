"""Keeps a release's data through an upgrade. Only Flux renders the chart, so nothing tells what an upgrade drops.

But an upgrade leaves an object whose live copy has Helm's keep policy, so each that holds data gets that first.
"""

from __future__ import annotations

from collections.abc import Sequence

from ..._base.resources import Resource, listed, named
from ..._base.task import Json, dig
from ..._base.yaml_text import same
from ..._decide import losses
from ..._decide.checks import takes_data
from ..._k8s import deployers
from ..._k8s.client import Cluster
from ..._k8s.search import still_there
from ..._model import tracking
from ..._model.claims import asked_for, mounted_by, names_claim, note_of, noted_on
from ..._model.evidence import Cause, unknown
from ..._model.options import DeleteOptions
from ..._model.outcome import data_lost
from ..._model.plan import Item, is_secret, is_volume_or_namespace, volumes_in
from ..._model.steps import Change
from ..._model.tracking import KEPT
from ..teardown.planning import DeletionScope
from .reinstall import unsuspended

_RENDERED_FROM = ("chart", "chartRef", "values", "valuesFrom", "postRenderers", "commonMetadata")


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
        self._volumes = volumes_in(scope.going) + scope.staying_volumes
        secrets = [*filter(is_secret, scope.going)] if self._volumes or scope.borrowers else []
        self.secrets = [each for each in secrets if scope.roots_of([each]) == [each]]
        # The upgrade may take out the workload through which alone these are found.
        own = {each.key for each in scope.going}
        claims = scope.staying_volumes + mounted_by(scope.going) + asked_for(scope.borrowers)
        self._outliving = [each for each in claims if each.key not in own]
        held = scope.roots_of(filter(is_volume_or_namespace, scope.going))
        made = scope.roots_of(each for each in secrets if each in scope.made_secrets)
        # An owner that takes its own volumes along has no password that another needs.
        self._passwords = self.secrets + [each for each in made if each not in held]
        self._exposed = [*{each.key: each for each in held + self._passwords}.values()]

    def plan(self) -> list[Item]:
        """Plan the volumes that no mark can keep."""
        scope, doubts = self._scope, {}
        if dig(self._spec, "upgrade", "remediation", "strategy") == "uninstall":
            doubts.update(dict.fromkeys(volumes_in(scope.going), "Flux uninstalls the release if the upgrade fails"))
        sets = [
            each for each in scope.going + scope.retained if losses.deletes_when_scaled(each.manifest.get("spec") or {})
        ]
        for claim in self._volumes:
            if "upgrade" in claim.annotations.get("helm.sh/hook", ""):
                doubts[claim] = "it is a hook of each upgrade"
            elif any(names_claim(each, claim) for each in sets):
                doubts[claim] = "its StatefulSet has whenScaled: Delete"
        return [takes_data.in_doubt(each, unknown(Cause.NOT_RECORDED, why)) for each, why in doubts.items()]

    def marks(self) -> list[Change]:
        """With delete_volumes, ours come off again. A password stays even then."""
        return [self._mark(each, keeps=not self._may_delete or each in self._passwords) for each in self._exposed]

    def proved(self, after: Resource) -> Json:
        """Compare the volumes with those before."""
        task, name = self._cluster.task, self._live.name
        there = {
            each.key: each for each in still_there(self._cluster, self._volumes + self._exposed) if not each.terminating
        }
        gone = [each for each in self._volumes if each.key not in there]
        if gone and not self._may_delete:
            raise data_lost(name, ", ".join(map(str, gone)), deleted=listed(gone))
        deployed = {each.key for each in deployers.inventory(after)}
        dropped = [
            each.because("it has left the chart, and may hold data")
            for each in self._exposed
            if each.key in there and deployed and each.key not in deployed
        ]
        task.warn(f"The upgrade of {name} leaves these on the cluster: {named(dropped)}." if dropped else "")
        return {"deleted": listed(gone), "retained": listed(dropped)}

    def _mark(self, resource: Resource, *, keeps: bool) -> Change:
        noted = noted_on(resource)
        claims = noted + self._outliving if resource in self.secrets else noted
        note = note_of(claims) if claims else {}
        patch = tracking.keeping(resource, note) if keeps else tracking.no_longer_keeping(resource)
        before = {"kept": KEPT in resource.annotations, **(note_of(noted) if noted else {})}
        return Change(str(resource), before, {"kept": keeps, **note}, lambda: self._cluster.patch(resource, patch))
