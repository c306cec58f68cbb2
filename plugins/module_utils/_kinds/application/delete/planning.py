"""Plans the delete of one Application. It reads, and at most asks Argo CD for a refresh."""

from __future__ import annotations

import dataclasses

from ...._argocd import hazards, owners, paired_claims, survey
from ...._argocd.handle import AppHandle
from ...._base.resources import Key, Resource, named
from ...._decide import cascades, fates, proof
from ...._decide.cascades import CascadePlan
from ...._decide.checks import takes_data
from ...._decide.fates import Rules
from ...._model.evidence import NO
from ...._model.options import DeleteOptions
from ...._model.outcome import Outcome
from ...._model.plan import NAMED_BY_TASK, Action, Hazard, Item, Risk, is_secret, volumes_in


@dataclasses.dataclass(frozen=True)
class DeletePlan:
    cascade: CascadePlan
    # What delete_first selects.
    first: list[Resource]
    # These go ahead of the cascade, or have gone, and must not be back when it starts.
    owners: list[Resource]
    items: list[Item]


@dataclasses.dataclass(frozen=True)
class Planner:
    handle: AppHandle
    options: DeleteOptions
    earlier: Outcome
    with_owner: bool
    secrets: frozenset[Key]
    handed_over: frozenset[Key]
    passwords: survey.Found = dataclasses.field(default_factory=dict)

    def plan(self) -> DeletePlan:
        cascade, app, task = self._survey(), self.handle.app, self.handle.argocd.task
        selectors = [] if app.terminating else self.options.delete_first or []
        first = survey.first_objects(self.handle, cascade.going, selectors)
        items = self._items(cascade, deleting_first=bool(first or cascade.orphaning))
        volumes = [] if self.options.keep_volumes else volumes_in(cascade.all_going)
        if self.options.delete_volumes is False and volumes:
            task.warn(
                f"delete_volumes: false spares only a StatefulSet's claims. The delete of {app.name} takes "
                f"{named(volumes)}, which keep_volumes would keep."
            )
        task.warn(cascades.operator_warning(cascade.fates))
        if not app.terminating and (warning := cascades.finalizer_warning(fates.roots(cascade.fates), first)):
            task.warn(warning)
        absent = cascade.absent_owners if self.options.cascade and not self.with_owner else []
        return DeletePlan(cascade, first, cascade.orphaning + absent, items)

    def has_missed_a_volume(self, cascade: CascadePlan) -> bool:
        """What keep_volumes keeps is marked by now, so there a refresh may wake a set."""
        must_look = self.options.keep_volumes or (self.options.cascade and self._may_refresh)
        levels = cascade.walk() if must_look else ()
        return any(survey.has_missed_a_volume(self.handle.of(each.app), each, self.handed_over) for each in levels)

    def nudge_if_blind(self, cascade: CascadePlan) -> None:
        """By itself, the controller takes minutes to notice that a cluster is back."""
        for level in cascade.walk() if self._may_refresh else ():
            if not level.is_safe.is_yes:
                self.handle.of(level.app).nudge()

    @property
    def _may_refresh(self) -> bool:
        """A refresh wakes a set, which deletes at once what it no longer generates."""
        return self.with_owner or not self.handle.app.owning_set

    def _survey(self) -> CascadePlan:
        remembered = self.earlier.retained + paired_claims.named_after(self.handle, may_refresh=self._may_refresh)
        rules = fates.rules_of(self.options, remembered, self.secrets)
        rules = dataclasses.replace(rules, handed_over=self.handed_over)
        if not self.options.cascade:
            return survey.without_cascade(self.handle, rules)
        # A set would turn the auto-sync on again that brings an orphaning owner back.
        return survey.survey(self.handle, dataclasses.replace(rules, may_orphan=not self.with_owner), self.passwords)

    def _items(self, cascade: CascadePlan, *, deleting_first: bool) -> list[Item]:
        """What a cascade that has begun will take can no longer be refused."""
        app, argocd = self.handle.app, self.handle.argocd
        is_exempt = self.with_owner or app.terminating or app.is_temporary
        owner = Risk(Hazard.COMES_BACK, NO) if is_exempt else owners.of_delete(argocd, app)
        levels = [
            (level.app, [dataclasses.replace(item, has_begun=app.terminating) for item in level.items])
            for level in cascade.walk()
        ]
        # A delete waits for the list. For whatever else removes an Application, this is a refusal.
        doubts = [
            (level.app, cascades.shows_volumes(level.app, level.found))
            for level in cascade.walk()
            if self.options.cascade
        ]
        unlisted = [takes_data.doubt_about(each.as_resource(), doubt) for each, doubt in doubts if not doubt.is_yes]
        itself = Item(app.as_resource(), Action.DELETE, NAMED_BY_TASK, (owner, *unlisted))
        return [itself, *hazards.of_removals(argocd, levels, deleting_first=deleting_first)]


class SweepPlanner(Planner):
    """Plans the cascade of a witness."""

    def _survey(self) -> CascadePlan:
        kept = self.earlier.retained
        rules = Rules(too_late_to_keep=True, retained=frozenset(each.key for each in kept), remembered=tuple(kept))
        found = survey.survey(self.handle, rules, {})
        volumes, options = volumes_in(found.going), self.options
        keeps = bool(volumes and options.keep_volumes) or any(each.key in rules.retained for each in volumes)
        if keeps or (found.keeps_a_volume and any(map(is_secret, found.going))):
            # Force may have come before the delete could list its data, or mark it.
            asked = fates.rules_of(dataclasses.replace(options, keep_volumes=keeps), kept)
            rules = dataclasses.replace(asked, retained=rules.retained, may_orphan=True)
            found = survey.survey(self.handle, rules, self.passwords)
        return dataclasses.replace(found, is_safe=found.found.seen)

    def _items(self, cascade: CascadePlan, *, deleting_first: bool) -> list[Item]:
        """A tracking mark is not enough here: what another tool has left alive may have been left on purpose."""
        roots = {each.key for each in fates.roots(cascade.fates)}
        return [
            dataclasses.replace(item, owner=proof.on_record(item.resource, self.earlier))
            if item.resource.key in roots
            else item
            for item in super()._items(cascade, deleting_first=deleting_first)
        ]
