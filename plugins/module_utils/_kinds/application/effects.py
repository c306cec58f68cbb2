"""Plans what a change does in the cluster. Every create, update, preview and re-create comes through here."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
from collections.abc import Sequence

from ..._argocd import applications, clusters, hazards, prune
from ..._argocd.client import ArgoCD, GoneError
from ..._argocd.handle import AppHandle, RenderError
from ..._argocd.preview import Preview, UnavailableError, previewing
from ..._argocd.renderer import Renderer
from ..._base.errors import LifecycleError
from ..._base.resources import Resource
from ..._decide import renderings, secret_keys, takeover
from ..._decide.checks import other_tenants_data
from ..._decide.renderings import Rendering
from ..._engine.desired import Desired
from ..._model.application import Application
from ..._model.evidence import no
from ..._model.objects import Effects, Managed, Passwords, Upcoming
from ..._model.plan import Action, Hazard, Item, is_secret, is_volume_or_namespace, resources_in, volumes_in
from . import below
from .data import Stake
from .probe import Lookout

# A job that takes the lease removes the previews of that name, and so perhaps ours.
MOST_TRIES = 3
# Only for these does the gate need the rendered manifests.
_TELLING_KINDS = ("StatefulSet", "CustomResourceDefinition", "Application", "ApplicationSet")


_NOT_RENDERED = "It has a plugin source, or the task has turned validate or guard off."


class Foresight:
    """`handle` is the live Application, if there is one, and `new` is what the task makes of it."""

    def __init__(self, argocd: ArgoCD, desired: Desired, handle: AppHandle | None, new: Application) -> None:
        self._argocd, self._task, self._desired, self._subject = argocd, argocd.task, desired, desired.subject
        self._handle, self._new = handle, new
        self._is_update = bool(handle) and not self._subject.options.preflight
        # Whether someone is to read the diff of each object.
        self._in_full = self._task.previews or desired.is_proposal

    def effects(self) -> Effects:
        if not (self._desired.may_render or self._task.previews):
            return self._unrendered(_NOT_RENDERED)
        try:
            for _ in range(MOST_TRIES - 1):
                with contextlib.suppress(GoneError):
                    return self._rendered()
            return self._rendered()
        except UnavailableError as error:
            if self._task.previews:
                raise
            self._task.warn(
                f"The change of {self._new.name} is not previewed, so nothing checks if it takes over an object. "
                f"{error.advice}"
            )
            return self._unrendered(str(error.advice))

    def through_probe(self, probe: Lookout, inherited: list[Resource]) -> Effects:
        app, options, tracking = probe.app, self._subject.options, self._argocd.tracking
        kinds = (*_TELLING_KINDS, *(["Secret"] if self._desired.is_managed else []))
        is_telling = options.adopt or options.reuse_data or any(each.kind in kinds for each in app.rendered)
        rendered, keys = probe.managed() if is_telling else [], {each.key for each in app.rendered}
        taken = hazards.of_takeovers(
            self._argocd, app, takeover.by_create(inherited), Hazard.EARLIER_DATA, options.heir_of
        )
        data: list[Item] = []
        new = secret_keys.compared(rendered)[2] if self._desired.is_managed else {}
        passwords = Passwords(first=secret_keys.without(new, secret_keys.kept(self._new)))
        if any(is_secret(each) or is_volume_or_namespace(each) for each in inherited):
            data, passwords = self._inherited_data(probe, inherited, passwords)
        under = self._below(app, rendered)
        return Effects(
            taken
            + data
            + under.items
            + takeover.unseen(rendered)
            + (hazards.of_hidden(self._argocd, app, rendered or probe.managed()) if self._syncs and keys else [])
            + self._volumes_of_others(rendered)
            + self._desired.plan_unrendered(app),
            passwords=passwords,
            outliving=under.outliving,
            shares_objects=takeover.shares_objects(tracking, app, rendered),
            needs_sync=any(each.key in keys for each in takeover.unmarked(tracking, app, inherited)),
        )

    @property
    def _syncs(self) -> bool:
        return self._new.automation is not None or self._desired.is_managed

    def _below(self, app: Application, rendered: list[Managed]) -> Effects:
        return below.of_parent(self._argocd, self._subject.options, app, rendered) if self._syncs else Effects()

    def _inherited_data(
        self, probe: Lookout, inherited: list[Resource], unexamined: Passwords
    ) -> tuple[list[Item], Passwords]:
        """The first sync meets what a delete has kept."""
        stake, why = self._stake(probe.handle, volumes_in(inherited)), _NOT_RENDERED
        if not self._syncs:
            return [], unexamined
        try:
            with previewing(self._argocd, probe.app) as preview:
                if self._desired.may_render:
                    upcoming = probe.renderer(preview).upcoming(self._new, probe.app.spec)
                    items, passwords = stake.in_own_sync(upcoming, preview)
                    return items + (stake.in_prune(upcoming, preview, [])[0] if self._new.prunes else []), passwords
        except UnavailableError as error:
            why = str(error.advice)
        blind = stake.blindly(self._new, why)
        return blind.items, Passwords(first=secret_keys.union(blind.passwords.first, unexamined.first))

    def _stake(self, handle: AppHandle, inherited: Sequence[Resource] = ()) -> Stake:
        subject, record = self._subject, self._subject.record
        here = [each for site, each in record.volumes if not subject.same_cluster(site, self._new.site).is_no]
        return Stake(handle, subject.options, (*here, *inherited), self._desired.values(self._new))

    def _rendered(self) -> Effects:
        if self._handle:
            self._handle.require()
        failure: LifecycleError = UnavailableError("invalid_input", f"{self._new.name} has no source to render")
        live = self._handle if self._is_on_its_cluster else None
        app = live.app if live else self._new
        for way in self._desired.specs(self._new):
            with way as spec, previewing(self._argocd, app) as preview:
                renderer = Renderer(app, live, preview)
                try:
                    upcoming = renderer.upcoming(self._new, spec, in_full=self._in_full) if spec else None
                except RenderError as error:
                    failure, upcoming = error, None
                if upcoming:
                    found = self._taken_over(upcoming)
                    if live:
                        found = self._with_data(found, self._stake(live), upcoming, preview)
                    else:
                        found = found.plus(self._below(app, upcoming.rendered))
                    if self._in_full:
                        renderer.hide_secret_values(upcoming)
                        for child in prune.children_that_go(self._argocd, app, found.items):
                            AppHandle(self._argocd, child).hide_secret_values()
                    return self._with_hooks(found, renderer, upcoming.rendering)
        raise failure

    @functools.cached_property
    def _is_on_its_cluster(self) -> bool:
        return bool(self._handle) and self._subject.same_cluster(self._subject.latest().site, self._new.site).is_yes

    def _taken_over(self, upcoming: Upcoming) -> Effects:
        argocd, tracking, handle, rendered = self._argocd, self._argocd.tracking, self._handle, upcoming.rendered
        app = handle.app if handle else self._new
        found = takeover.by_update(tracking, app, rendered) if handle else takeover.live_in(rendered)
        hazard = Hazard.UNCLAIMED if self._is_update else Hazard.EARLIER_DATA
        items = hazards.of_takeovers(argocd, app, found, hazard, self._subject.options.heir_of)
        items += takeover.unseen(rendered) + self._volumes_of_others(rendered)
        items += hazards.of_hidden(argocd, upcoming.app, rendered) if self._syncs else []
        shares_objects = takeover.shares_objects(tracking, app, rendered)
        return Effects(items, rendered, shares_objects=shares_objects, needs_sync=bool(found))

    def _with_data(self, effects: Effects, stake: Stake, upcoming: Upcoming, preview: Preview) -> Effects:
        deployed = self._deployed()
        removed = [*self._subject.record.removed, *deployed] if self._desired.is_managed and self._is_update else []
        synced = below.in_sync(stake, upcoming, preview)
        passwords = synced.passwords
        pruned, leaving = stake.in_prune(upcoming, preview, removed)
        if not self._is_update:
            # After the delete of a re-create, nothing owns what is kept.
            pruned = [item for item in pruned if item.action in (Action.PRUNE, Action.OVERWRITE)]
        keys, going = {each.key for each in deployed}, resources_in(pruned, Action.PRUNE)
        return dataclasses.replace(
            effects,
            items=effects.items + synced.items + pruned,
            removed=[item.resource.because("") for item in pruned if item.resource.uid and item.resource.key in keys],
            passwords=dataclasses.replace(
                passwords, generated=secret_keys.filled(secret_keys.union(passwords.generated, leaving))
            ),
            leaving_passwords=frozenset(leaving),
            outliving=[stake.outliving(going, upcoming.rendered), *synced.outliving],
        )

    def _with_hooks(self, effects: Effects, renderer: Renderer, rendering: Rendering) -> Effects:
        """Of a change that is stored already, nothing shows what the hooks were before."""
        if not renderings.sync_hooks(rendering):
            return effects
        before = {} if self._desired.is_merged else renderer.present or {}
        listed = {each.key for each in effects.rendered}
        hooks = [each for each in renderings.hooks_as_shown(before, rendering) if each.key not in listed]
        needs_sync = effects.needs_sync or renderings.changes_hooks(before, rendering)
        return dataclasses.replace(effects, rendered=effects.rendered + hooks, needs_sync=needs_sync)

    def _unrendered(self, why: str) -> Effects:
        """Nothing tells what will leave the source."""
        if not (self._handle and self._is_on_its_cluster):
            return Effects(is_exact=False)
        stake = self._stake(self._handle)
        leaving = stake.sparing_all_secrets().passwords
        return dataclasses.replace(stake.blindly(self._new, why), removed=self._deployed(), leaving_passwords=leaving)

    def _deployed(self) -> list[Resource]:
        """While the source does not render, its status lists what an earlier commit had."""
        app = self._handle.app if self._handle else None
        return app.prunable if app and not app.condition("ComparisonError") else []

    def _volumes_of_others(self, rendered: list[Managed]) -> list[Item]:
        subject, site, argocd = self._subject, self._new.site, self._argocd
        own = {each.key for _, each in subject.record.volumes}
        if not (claims := takeover.newly_bound(argocd.tracking, rendered, own)):
            return []
        keys, items = {each.key for each in claims}, []
        for other in applications.listing(argocd, ("metadata.annotations", "spec", "status.resources")):
            is_other = other.name != subject.name and not other.is_temporary
            theirs = [each for each in other.rendered + other.extra if is_other and each.key in keys]
            if theirs and not clusters.same(argocd, other.site, site, both_in_use=True).is_no:
                items += [
                    Item(each, Action.TAKE_OVER, no(f"the Application {other.name} tracks it")) for each in theirs
                ]
        recorded = subject.ledger.volumes_of_others(subject.code, keys)
        for place, claim in recorded.claims:
            if not (there := subject.same_cluster(place, site)).is_no:
                items.append(other_tenants_data.on_record(subject.code, claim, place.name, there))
        doubt = recorded.is_complete
        return items + [other_tenants_data.in_doubt(subject.code, each, doubt) for each in claims if not doubt.is_yes]
