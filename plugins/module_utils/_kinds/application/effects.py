"""Plans what a change does in the cluster. Every create, update, preview and re-create comes through here."""

from __future__ import annotations

import contextlib
import dataclasses
import functools

from ..._argocd import applications, clusters, hazards, prune
from ..._argocd.client import ArgoCD
from ..._argocd.handle import AppHandle, GoneError, RenderError
from ..._argocd.owned_objects import managed
from ..._argocd.preview import Preview, UnavailableError, previewing
from ..._argocd.renderer import Renderer
from ..._base.errors import LifecycleError
from ..._base.resources import Resource
from ..._decide import pruning, renderings, secret_keys, takeover
from ..._decide.checks import other_tenants_data
from ..._decide.readiness import has_error
from ..._decide.renderings import Rendering
from ..._engine.desired import Desired
from ..._model.application import Application
from ..._model.evidence import YES, no
from ..._model.objects import Effects, Managed, SecretKeys
from ..._model.plan import Action, Hazard, Item, is_volume_or_namespace
from . import passwords

# A job that takes the lease removes the previews of that name, and so perhaps ours.
MOST_TRIES = 3
# Only for these does the gate need the rendered manifests.
_TELLING_KINDS = ("StatefulSet", "CustomResourceDefinition")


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
            return self._unrendered()
        try:
            for _ in range(MOST_TRIES - 1):
                with contextlib.suppress(GoneError):
                    return self._rendered()
            return self._rendered()
        except UnavailableError as error:
            if self._task.previews:
                raise
            self._task.warn(
                f"The change of {self._new.name} is not previewed, so nothing checks if it takes over an object or "
                f"rotates a generated Secret. {error.advice}"
            )
            return self._unrendered()

    def through_probe(self, probe: AppHandle, inherited: list[Resource]) -> Effects:
        app, options, tracking = probe.app, self._subject.options, self._argocd.tracking
        is_telling = options.adopt or options.reuse_data or any(each.kind in _TELLING_KINDS for each in app.rendered)
        rendered, keys = managed(probe) if is_telling else [], {each.key for each in app.rendered}
        taken = hazards.of_takeovers(self._argocd, app, takeover.by_create(inherited), Hazard.EARLIER_DATA)
        return Effects(
            taken + self._volumes_of_others(rendered) + self._desired.plan_unrendered(app),
            has_new_secrets=secret_keys.has_secrets(app),
            shares_objects=takeover.shares_objects(tracking, app, rendered),
            needs_sync=any(each.key in keys for each in takeover.unmarked(tracking, app, inherited)),
        )

    def _rendered(self) -> Effects:
        if self._handle:
            self._handle.require()
        failure: LifecycleError = UnavailableError("invalid_input", f"{self._new.name} has no source to render")
        app = self._handle.app if self._handle and self._is_on_its_cluster else self._new
        for way in self._desired.specs(self._new):
            with self._task.leaving_no_trace(), way as spec, previewing(self._argocd, app) as preview:
                renderer = Renderer(app, self._handle if app is not self._new else None, preview)
                try:
                    rendering = renderer.render(spec, in_full=self._in_full) if spec else None
                except RenderError as error:
                    failure, rendering = error, None
                if spec and rendering is not None:
                    found = self._planned(renderer.compare(rendering, spec, in_full=self._in_full), preview)
                    return self._with_hooks(found, renderer, rendering)
        raise failure

    @functools.cached_property
    def _is_on_its_cluster(self) -> bool:
        return bool(self._handle) and self._subject.same_cluster(self._subject.latest().site, self._new.site).is_yes

    def _planned(self, rendered: list[Managed], preview: Preview) -> Effects:
        argocd, tracking, handle = self._argocd, self._argocd.tracking, self._handle
        app = handle.app if handle else self._new
        found = takeover.by_update(tracking, app, rendered) if handle else takeover.live_in(rendered)
        items = hazards.of_takeovers(argocd, app, found, Hazard.UNCLAIMED if self._is_update else Hazard.EARLIER_DATA)
        items += takeover.unseen(rendered) + self._volumes_of_others(rendered)
        pruned = self._pruning(handle, pruning.leaving(app, rendered)) if handle and self._is_update else []
        removed = {each.key for each in self._deployed()}
        generated, given = self._secrets(handle, preview, rendered) if handle else ({}, {})
        _, changing, new = secret_keys.compared(rendered)
        return Effects(
            items + pruned,
            rendered,
            removed=[
                item.resource.because("") for item in pruned if item.resource.uid and item.resource.key in removed
            ],
            generated=generated,
            given=given,
            # A key that the values no longer give may be generated from now on.
            has_new_secrets=bool(
                new or secret_keys.without(changing, secret_keys.union(secret_keys.kept(app), generated))
            ),
            shares_objects=takeover.shares_objects(tracking, app, rendered),
            needs_sync=bool(found),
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

    def _unrendered(self) -> Effects:
        """Nothing tells what will leave the source. So a rollback must reckon with auto-sync pruning any volume."""
        at_stake = [each for each in self._deployed() if is_volume_or_namespace(each)]
        is_blind = self._desired.is_rollback and self._new.prunes
        items = [Item(each, Action.PRUNE, YES) for each in at_stake if is_blind]
        return Effects(items, removed=self._deployed(), is_exact=False)

    def _deployed(self) -> list[Resource]:
        """While the source does not render, its status lists what an earlier commit had."""
        app = self._handle.app if self._handle else None
        return app.prunable if app and not app.condition("ComparisonError") else []

    def _pruning(self, handle: AppHandle, leaving: list[Resource]) -> list[Item]:
        if not self._is_on_its_cluster:
            return []
        app, options = handle.app, self._subject.options
        removed = [*self._subject.record.removed, *self._deployed()] if self._desired.is_managed else []
        asked = leaving if self._new.prunes else [each for each in removed if each.key in {one.key for one in leaving}]
        # The objects are those of the present spec, but the new policy decides their fate.
        judged = Application({**app.raw, "spec": {**app.spec, "syncPolicy": self._new.spec.get("syncPolicy")}})
        volumes = bool(options.deleting.delete_volumes)
        return prune.plan(AppHandle(self._argocd, judged), leaving, asked, volumes=volumes)

    def _secrets(self, handle: AppHandle, preview: Preview, rendered: list[Managed]) -> tuple[SecretKeys, SecretKeys]:
        """Find the keys that are generated, and of those that are kept, the ones that the values now give."""
        app, changing = handle.app, secret_keys.compared(rendered)[1]
        kept = secret_keys.kept(app) if self._desired.is_managed else secret_keys.held(self._new, changing)
        can_compare = not has_error(app) and app.project == self._new.project
        generated = passwords.generated(handle, preview) if secret_keys.without(changing, kept) and can_compare else {}
        if not self._desired.is_managed:
            return secret_keys.common(generated, changing), {}
        suspects = secret_keys.common(secret_keys.union(kept, generated), changing)
        names = {each.key[3] for each in rendered}
        spec = self._desired.values_with_stand_ins(self._new, names) if suspects and self._is_update else None
        return generated, passwords.now_given(preview, spec, rendered, suspects) if spec else {}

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
