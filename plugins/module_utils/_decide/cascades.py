"""The plan of a cascade, through every level of child Applications."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Collection, Iterator

from .._base.resources import Resource, named
from .._base.task import Json
from .._model.application import APPLICATION, APPLICATION_SET, Application, is_missing
from .._model.claims import claims_of, deletes_claims
from .._model.evidence import YES, Evidence, all_of
from .._model.objects import Inventory, SecretKeys
from .._model.operators import may_make_volumes
from .._model.outcome import Outcome
from .._model.plan import Item, is_secret, volumes_in
from .._model.tracking import KEPT, Tracking, app_option
from . import fates, finalizers
from .fates import Fate, Rules
from .permitted import permits

WORKLOADS_STAY = "this Application goes, but its workloads stay, since it has no resources finalizer"
WORKLOADS = ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "Pod")


@dataclasses.dataclass(frozen=True)
class CascadePlan:
    """One Application, and what goes and stays with it."""

    app: Application
    found: Inventory
    fates: list[Fate]
    children: list[CascadePlan] = dataclasses.field(default_factory=list)
    # What the source renders and the project hides.
    hidden: list[Resource] = dataclasses.field(default_factory=list)
    # Whether we see enough to keep what must stay.
    is_safe: Evidence = YES
    # What stays with its volumes.
    passwords: SecretKeys = dataclasses.field(default_factory=dict)

    def walk(self) -> Iterator[CascadePlan]:
        yield self
        for child in self.children:
            yield from child.walk()

    @property
    def may_have_children(self) -> bool:
        """Its status lists nothing until Argo CD has rendered it."""
        return bool(self.children or owners_in(self.app) or not self.app.resources)

    @property
    def going(self) -> list[Resource]:
        return fates.going(self.fates)

    @property
    def keeps_a_volume(self) -> bool:
        return fates.keeps_a_volume(self.fates, self.found)

    @property
    def all_going(self) -> list[Resource]:
        return [each for level in self.walk() for each in level.going]

    @property
    def orphaning(self) -> list[Resource]:
        return [fate.resource for fate in self.fates if fate.orphans]

    @property
    def absent_owners(self) -> list[Resource]:
        """List what an earlier run may have orphaned. It has left auto-sync off, and our mark on what they owned."""
        app, is_marked = self.app, any(KEPT in each.annotations for each in fates.retained(self.fates))
        is_paused = app.automation is None and not (app.syncing or app.terminating or app.is_temporary)
        entries = unlisted(app, self.found) if is_marked and is_paused else []
        return [*filter(may_make_volumes, map(Resource.from_entry, entries))]

    @property
    def retained(self) -> list[Resource]:
        leaving = [each for each in self.going if each.key[:2] == APPLICATION and _leaves_workloads(each)]
        return fates.retained(self.fates) + [each.because(WORKLOADS_STAY) for each in leaving]

    def outcome(self, propagation_policy: str | None = None) -> Outcome:
        """A cascade in the background waits for nothing that is owned. That is then out of sight, with its claims."""
        app = self.app
        in_background = (propagation_policy or app.propagation_policy) == "background"
        owned = [fate.resource for fate in self.fates if fate.goes and fate.owned.parents]
        below = {each.key: each for each in fates.claims_of_owned_sets(self.fates) + owned if in_background}
        unobserved = [each.because("the cascade runs in the background") for each in below.values()]
        deleted = [each for each in self.going if each.key not in below]
        return Outcome(app.uid, deleted, self.hidden, self.retained, unobserved=unobserved)

    @property
    def is_complete(self) -> Evidence:
        return all_of(*(each.is_safe for each in self.walk()))

    @property
    def items(self) -> list[Item]:
        return [fate.item for fate in self.fates if fate.goes or fates.is_retained(fate)]

    @property
    def needs_marks(self) -> bool:
        return any(fate.needs_mark or fate.needs_tracking for level in self.walk() for fate in level.fates)

    @property
    def needs_marks_to_keep(self) -> bool:
        return any(fate.orphans or (fate.needs_mark and not fate.goes) for level in self.walk() for fate in level.fates)


def owners_in(app: Application) -> list[Resource]:
    """List the Applications and sets that it renders or has."""
    return [each for each in map(Resource.from_entry, app.resources) if each.key[:2] in (APPLICATION, APPLICATION_SET)]


def is_safe(app: Application, found: Inventory, rules: Rules, tracking: Tracking) -> Evidence:
    """Whether we see enough to keep what must stay. With an invalid spec, Argo CD deletes nothing."""
    if found.seen.is_yes or rules.too_late_to_keep or app.condition("InvalidSpecError"):
        return YES
    resources = [each.resource for each in found.objects]
    volumes = volumes_in(resources)
    # Only its manifest tells whether a volume stays, or a workload mounts one, and so needs its password.
    workloads = [each.resource for each in found.objects if each.resource.kind in WORKLOADS and not each.parents]
    may_need_secret = any(not each.manifest for each in volumes + workloads) and any(map(is_secret, resources))
    needs_marks = (
        bool((rules.secrets and volumes) or may_need_secret)
        or (rules.keep_volumes and app.may_have_volumes)
        or (any(each.key[:2] == ("", "Namespace") for each in resources) and not rules.takes_namespace)
        or (app_option("Delete", app) and not tracking.obeys_app_options)
    )
    return found.seen if needs_marks else shows_volumes(app, found)


def shows_volumes(app: Application, found: Inventory) -> Evidence:
    """Whether the list has each volume that its cascade would take or leave. Its status has only what it renders."""
    resources = [each.resource for each in found.objects]
    may_lack = any(map(may_make_volumes, resources)) if resources else app.may_have_objects
    return found.seen if may_lack and not (app.terminating or app.condition("InvalidSpecError")) else YES


def unlisted(app: Application, found: Inventory) -> list[Json]:
    """Give the entries of its status that look missing. So does what the project has stopped permitting."""
    listed = {each.resource.key for each in found.objects}
    entries = app.resources if app.has_objects and found.seen.is_yes else []
    return [entry for entry in entries if Resource.from_entry(entry).key not in listed and not entry.get("hook")]


def hidden(app: Application, entries: list[Json], project: Json | None) -> list[Resource]:
    found = []
    for entry in entries:
        permitted = permits(project, resource := Resource.from_entry(entry))
        flagged = entry.get("status") == "Unknown" and not app.condition("ComparisonError")
        if permitted.is_no or (flagged and not permitted.is_yes and is_missing(entry)):
            found.append(resource.because("its project does not permit it, so Argo CD neither sees nor deletes it"))
    return [each for each in found if each.kind != "CustomResourceDefinition"]


def hidden_claims(found: Inventory, project: Json | None) -> list[Resource]:
    """For delete_volumes, name the claims that would have to be marked for the cascade."""
    sets = [each.resource for each in found.objects if each.resource.kind == "StatefulSet"]
    claims = [claim for each in sets if not deletes_claims(each.manifest) for claim in claims_of(each)]
    return [each.because(permitted.detail) for each in claims if (permitted := permits(project, each)).is_no]


def created_namespace(app: Application, of_platform: Collection[str]) -> list[Resource]:
    """Argo CD does not track it. Only the last sync is on record, so we go by the option."""
    name = app.site.destination.get("namespace")
    namespace = Resource("", "Namespace", "", name or "", why="Argo CD never deletes what CreateNamespace has made")
    is_made = "CreateNamespace=true" in app.sync_options and app.has_deployed
    return [namespace] if name and is_made and name not in of_platform else []


def is_selected(resource: Resource, selector: str) -> bool:
    """Read an entry of delete_first: `Kind`, `Kind.group` or `label=value,label=value`."""
    if "=" in selector:
        pairs = [pair.partition("=") for pair in selector.split(",")]
        return all(resource.labels.get(key.strip()) == value.strip() for key, _, value in pairs)
    return selector.lower() in (resource.kind.lower(), f"{resource.kind}.{resource.group}".lower())


def finalizer_warning(roots: list[Resource], first: list[Resource]) -> str:
    """Warn of objects whose controller may go before it has cleared their finalizers. High waves go first."""
    waves = [_wave(each) for each in roots if each.kind in WORKLOADS]
    at_risk = [
        each for each in roots if waves and finalizers.foreign(each) and each not in first and _wave(each) <= max(waves)
    ]
    if not at_risk:
        return ""
    kinds = ", ".join(sorted({each.kind for each in at_risk}))
    return (
        f"Another controller's finalizers are on {named(at_risk)}, which would go with or after a workload. "
        f"If that workload is the controller, the delete gets stuck: use delete_first: [{kinds}]."
    )


def _wave(resource: Resource) -> int:
    wave = resource.annotations.get("argocd.argoproj.io/sync-wave", "").strip()
    return int(wave) if re.fullmatch(r"[-+]?[0-9]+", wave) else 0


def _leaves_workloads(resource: Resource) -> bool:
    return bool(resource.manifest) and not Application(resource.manifest).cascades


def operator_warning(decided: list[Fate]) -> str:
    """A StatefulSet takes its claims back by their names. An operator may not."""
    if not (owners := [each.resource for each in decided if each.orphans and each.resource.group not in ("", "apps")]):
        return ""
    kept = [each.resource for each in decided if each.needs_tracking]
    return (
        f"{named(kept)} stay without their owner, {named(owners)}. Its operator must adopt objects that have no owner "
        "reference, or be pointed at them in the new object, before it makes new ones. See its guide to recovery."
    )
