"""Asks Argo CD what one Application or one set makes of a commit."""

from __future__ import annotations

import dataclasses

from ..._argocd import clusters, hazards, projects, sets
from ..._argocd.client import ArgoCD
from ..._argocd.handle import AppHandle, RenderError, is_fault_of_source
from ..._argocd.owned_objects import may_have_data
from ..._argocd.preview import Preview, UnavailableError, previewing
from ..._argocd.renderer import Renderer, as_it_stands
from ..._base.errors import InputError, LifecycleError
from ..._base.masked_data import secret_values
from ..._base.resources import Key, Resource
from ..._base.task import Json
from ..._base.yaml_text import same
from ..._decide import previews, pruning, renderings, secret_keys, takeover
from ..._decide.checks import protected, takes_data, unrendered
from ..._decide.comparison import changes_deployment, changes_policy, equivalent, meaning
from ..._decide.renderings import Rendering
from ..._model.application import APPLICATION, APPLICATION_SET, CASCADE_FINALIZER, Application
from ..._model.evidence import YES, Cause, known, unknown
from ..._model.objects import Effects, Inventory, Managed, Passwords, Upcoming
from ..._model.operation_options import OperationOptions
from ..._model.plan import Action, Hazard, Item, Risk, is_secret, is_volume_or_namespace
from ..._model.site import IN_CLUSTER
from ..._model.tracking import SYNC_OPTIONS, own_option
from ..application import data
from ..application.data import Stake
from .reach import Reach

OWNERS = (APPLICATION, APPLICATION_SET)
VISITS_AT_ONCE = 8
# The Applications and the sets that this account sees.
Listed = tuple[dict[Key, Application], dict[Key, Json]]


@dataclasses.dataclass(frozen=True)
class Call:
    """An Application or a set, as it is and as its owner will have it."""

    key: Key
    live: Json | None
    new: Json
    # Whether the commit alone brings that about. If not, it waits for someone's sync.
    is_deployed: bool = True
    # The commit may bring what it lacks to render now, such as its project.
    may_render_later: bool = False
    # It has left its owner's source and stays, so its own source may go.
    is_adrift: bool = False

    @property
    def is_as_it_is(self) -> bool:
        return self.live is self.new

    @property
    def deploys_anew(self) -> bool:
        return not self.live or changes_deployment(Application(self.live), Application(self.new))


@dataclasses.dataclass
class Visit:
    call: Call
    is_deployed: bool = False
    # Its owner is about to change or delete it, but it may see the commit before that.
    is_interim: bool = False
    found: Inventory = dataclasses.field(default_factory=Inventory)
    rendering: Rendering = dataclasses.field(default_factory=dict)
    rendered: list[Managed] = dataclasses.field(default_factory=list)
    items: list[Item] = dataclasses.field(default_factory=list)
    passwords: Passwords = dataclasses.field(default_factory=Passwords)
    # Live objects that it renders, and that are not its own yet.
    inherited: list[Resource] = dataclasses.field(default_factory=list)
    # Those that it renders anew while they are being deleted.
    dying: list[Resource] = dataclasses.field(default_factory=list)
    # What leaves its source, and of that the data that keep_volumes must mark.
    leaving: list[Resource] = dataclasses.field(default_factory=list)
    kept: list[Resource] = dataclasses.field(default_factory=list)
    # The borrowed claims that its pods no longer mount.
    unmounted: list[Resource] = dataclasses.field(default_factory=list)
    below: list[Call] = dataclasses.field(default_factory=list)
    dropped: list[Application] = dataclasses.field(default_factory=list)
    changes_hooks: bool = False
    # It does not render, for a cause that can end with no commit.
    is_in_outage: bool = False
    # Why some of this is not known, and what Argo CD will fail with.
    doubt: str = ""
    failure: LifecycleError | None = None

    @property
    def app(self) -> Application:
        return Application(self.call.new)

    @property
    def acts(self) -> bool:
        """One that the commit only might have touched is not awaited, however it fares."""
        return (
            bool(self.items or self.below or self.dropped or self.doubt or not self.call.live)
            or not self.call.is_as_it_is
            or any(map(previews.differs, self.rendered))
        )

    def add(self, effects: Effects) -> None:
        self.items += effects.items
        self.unmounted += [claim for each in effects.outliving for claim in each.unmounted]

    def keep(self, resources: list[Resource]) -> None:
        """Take these out of its prune, with all that they own."""
        fresh = [each for each in resources if own_option("Prune", each) != "false" and each not in self.kept]
        keys = {each.key for each in [*fresh, *(one.resource for one in self.found.below(fresh))]}
        self.kept += fresh
        self.items = [item for item in self.items if item.resource.key not in keys]
        self.items += [_kept(self.app, each) for each in fresh]


class Visitor:
    """`apps` and `all_sets` are those that this account sees."""

    def __init__(
        self,
        argocd: ArgoCD,
        reach: Reach,
        options: OperationOptions,
        apps: dict[Key, Application],
        all_sets: dict[Key, Json],
    ) -> None:
        self._argocd, self._reach, self._options, self._apps, self._sets = argocd, reach, options, apps, all_sets

    def visit(self, call: Call) -> Visit:
        visit = Visit(call)
        self._argocd.task.secrets |= secret_values(call.new.get("spec"))
        try:
            (self._of_application if call.key[:2] == APPLICATION else self._of_set)(visit)
        except UnavailableError as error:
            visit.doubt = str(error)
            visit.items += hazards.of_unrendered(self._argocd, visit.app, error) if call.deploys_anew else []
            if visit.call.live:
                visit.add(self._stake(visit).blindly(visit.app, str(error.advice)))
        except LifecycleError as error:
            if error.reason != "invalid_input":
                raise
            visit.doubt, visit.failure = str(error), None if call.may_render_later or call.is_adrift else error
            visit.is_deployed &= not call.is_adrift
            if call.may_render_later:
                visit.items.append(unrendered.item(Resource(*call.key), error.what, error.quote))
            if call.may_render_later and visit.call.live and call.key[:2] == APPLICATION:
                visit.add(self._stake(visit).blindly(visit.app, "It does not render yet."))
        return visit

    def unforeseen(self, apps: list[Application], why: str) -> list[Item]:
        """For those that an owner may delete, of which nothing tells."""
        doubt = unknown(Cause.FORBIDDEN, why)
        exposed = [app for app in apps if may_have_data(AppHandle(self._argocd, app))]
        items = [takes_data.in_doubt(app.as_resource(), doubt) for app in exposed]
        return items + [
            protected.in_doubt(app.as_resource(), doubt)
            for app in apps
            if protected.is_marked(app.as_resource()).is_yes
        ]

    def _of_application(self, visit: Visit) -> None:
        call, argocd, new = visit.call, self._argocd, visit.app
        visit.is_deployed = call.is_deployed and new.automation is not None
        spec, live = self._reach.at_commit(new.spec), Application(call.live) if call.live else None
        if new.spec.get("sourceHydrator"):
            raise UnavailableError("invalid_input", "only Argo CD's hydrator renders it")
        if live and (moving := hazards.of_move(argocd, live, new)) is not None:
            visit.items += moving
            if moving:
                return
            # On the other cluster it is a new one.
            live, visit.call = None, dataclasses.replace(call, live=None)
        if call.may_render_later:
            new = projects.for_preview(argocd, new)
            spec = {**spec, "project": new.project}
        with previewing(argocd, live or new) as preview:
            if live:
                self._of_live(visit, new, spec, preview)
                return
            renderer = Renderer(new, None, preview)
            upcoming = renderer.upcoming(new, spec, in_full=True)
            self._hide_values_elsewhere(renderer, upcoming)
            visit.rendering = upcoming.rendering
            visit.rendered, visit.inherited = upcoming.rendered, takeover.live_in(upcoming.rendered)
            visit.items += data.of_inherited(preview, upcoming, visit.inherited, self._options_for(upcoming.rendered))
            visit.items += hazards.of_hidden(argocd, upcoming.app, upcoming.rendered)
            self._find_below(visit, {})

    def _of_live(self, visit: Visit, new: Application, spec: Json, preview: Preview) -> None:
        stake = self._stake(visit)
        handle = stake.handle
        renderer = Renderer(handle.app, handle, preview)
        try:
            upcoming = renderer.upcoming(new, spec)
        except UnavailableError as error:
            if (revisions := renderings.only_revisions(handle.app, spec)) is None:
                raise
            upcoming = as_it_stands(handle, revisions)
            visit.doubt = f"nothing shows how its Secrets change, or whether its new objects are there: {error}"
            if new.may_be_random and secret_keys.has_secrets(handle.app):
                visit.items += stake.blindly(new, str(error.advice)).items
        except RenderError as error:
            if renderer.present is not None:
                raise
            self._of_broken(visit, stake, new, error)
            return
        self._hide_values_elsewhere(renderer, upcoming)
        present, stake = (
            renderer.present or {},
            dataclasses.replace(stake, options=self._options_for(upcoming.rendered)),
        )
        hooks = [
            each for each in renderings.hooks_as_shown(present, upcoming.rendering) if each.key[:2] != ("", "Secret")
        ]
        visit.rendering = upcoming.rendering
        visit.rendered = upcoming.rendered + [each for each in hooks if not same(each.normal, each.predicted)]
        visit.changes_hooks = len(visit.rendered) > len(upcoming.rendered)
        visit.inherited = takeover.by_update(self._argocd.tracking, handle.app, upcoming.rendered)
        leaving = pruning.leaving(handle.app, upcoming.rendered)
        stake.catch_up(leaving if new.prunes else [])
        if new.may_have_volumes or takeover.may_meet_volumes(upcoming.rendered) or may_have_data(handle):
            items, visit.passwords = stake.in_own_sync(upcoming, preview)
            visit.items += items
            visit.unmounted = pruning.unmounted(leaving, stake.found, upcoming.rendered)
        visit.items += hazards.of_hidden(self._argocd, upcoming.app, upcoming.rendered)
        self._plan_prune(visit, stake, upcoming, preview)
        self._find_below(visit, present)

    def _hide_values_elsewhere(self, renderer: Renderer, upcoming: Upcoming) -> None:
        """Those of this branch are read from git, which takes no right in Argo CD."""
        if not self._reach.has_all_sources(upcoming.app):
            renderer.hide_secret_values(upcoming)

    def _of_broken(self, visit: Visit, stake: Stake, new: Application, error: RenderError) -> None:
        """A fault of its source stops no commit, since its repair is checked. An outage ends with no commit."""
        app, is_anew = stake.handle.app, visit.call.deploys_anew
        visit.doubt = "it does not render, with this change or without"
        visit.is_in_outage = not is_fault_of_source(error.quote)
        visit.items += hazards.of_unrendered(self._argocd, new, error) if is_anew else []
        if is_anew or changes_policy(app, new):
            visit.add(stake.blindly(new, f"{app.name} does not render. Repair that, or turn its prune off."))
        visit.is_deployed &= bool(visit.items)

    def _plan_prune(self, visit: Visit, stake: Stake, upcoming: Upcoming, preview: Preview) -> None:
        """Children and sets are planned as deletes of their own, and what keep_volumes keeps is not pruned."""
        app, new = stake.handle.app, visit.app
        keys = {each.key for each in pruning.leaving(app, upcoming.rendered)}
        if not keys:
            return
        visit.found = stake.found
        visit.leaving = [each.resource for each in stake.found.objects if each.resource.key in keys]
        if new.prunes and app.key in keys:
            advice = "To remove it with all that it has, delete it with argocd_application."
            raise InputError(f"{app.name} would prune itself", advice=advice)
        if new.prunes and not upcoming.rendering and not (new.automation or {}).get("allowEmpty"):
            what = f"{app.name} would render nothing, and auto-sync refuses to prune all its objects"
            raise InputError(what, advice="If it is meant to be empty, set syncPolicy.automated.allowEmpty.")
        owners = [each for each in visit.leaving if each.key[:2] in OWNERS]
        has_data = stake.found.has_volume or any(map(is_volume_or_namespace, visit.leaving))
        if new.prunes and self._options.deleting.keep_volumes and has_data:
            visit.keep([each for each in visit.leaving if is_volume_or_namespace(each) or is_secret(each)])
        apart = [Managed(each.key, each, each, False) for each in owners + visit.kept]
        visit.items += stake.in_prune(dataclasses.replace(upcoming, rendered=upcoming.rendered + apart), preview, [])[0]
        for item in pruning.decide(new, owners, owners if new.prunes else [], stake.found, {}):
            child = self._apps.get(item.resource.key)
            is_planned_apart = item.goes and child and not item.risks
            visit.items += [] if is_planned_apart else hazards.of_removals(self._argocd, [(app, [item])])
            if item.goes:
                visit.dropped += [
                    app
                    for app in ([child] if child else members_of(item.resource.key, self._apps))
                    if not app.terminating
                ]
            if item.goes and not child and item.resource.key not in self._sets:
                visit.doubt = f"this account does not see what goes with {item.resource}"
                visit.items.append(takes_data.in_doubt(item.resource, unknown(Cause.FORBIDDEN, visit.doubt)))

    def _find_below(self, visit: Visit, present: Rendering) -> None:
        app, arriving = Application(visit.call.live or visit.call.new), [each for each in visit.rendered if each.target]
        returning = [each.live for each in arriving if each.live and not renderings.manifest_of(each.key, present)]
        # A sync that runs is about to prune what has left.
        pruned = {each.key for each in app.extra if app.syncing and app.prunes}
        visit.dying = [each for each in returning if each.terminating or each.key in pruned]
        brings_access = visit.call.may_render_later or any(
            key[1] in ("AppProject", "Secret") and not same(each, present.get(key))
            for key, each in visit.rendering.items()
        )
        for each in [each for each in arriving if each.key[:2] in OWNERS]:
            seen = self._apps[each.key].raw if each.key in self._apps else self._sets.get(each.key)
            new = each.target.manifest if each.target else {}
            is_same = seen and each.live not in returning and equivalent(seen["spec"], new.get("spec"))
            if each.live and seen and (is_same or not visit.is_deployed):
                continue
            if (each.live and not seen) or clusters.located(self._argocd, app.site).url not in ("", IN_CLUSTER):
                visit.doubt = f"this account does not see {Resource(*each.key)} in this Argo CD"
            elif each.live not in visit.dying:
                new = {**new, "metadata": {**new["metadata"], "namespace": each.key[2]}}
                visit.below.append(Call(each.key, seen, new, visit.is_deployed, brings_access))

    def _of_set(self, visit: Visit) -> None:
        call, members = visit.call, {app.key: app for app in members_of(visit.call.key, self._apps)}
        visit.is_deployed, spec = call.is_deployed, self._reach.at_commit(call.new.get("spec") or {})
        try:
            if any(
                "{{" in each.get("repoURL", "") + each["revision"]
                for each in self._reach.generators(spec["generators"])
            ):
                raise UnavailableError("invalid_input", "the repository of its generator is a template")
            generated = {app.key: app for app in sets.generated(self._argocd, {**call.new, "spec": spec})}
        except InputError:
            raise
        except LifecycleError as error:
            visit.doubt = f"Argo CD does not tell what it will generate: {error}"
            visit.items += self.unforeseen([*members.values()], visit.doubt)
            return
        for key, app in generated.items():
            live = self._apps.get(key)
            if live and live.terminating:
                visit.dying.append(live.as_resource())
            elif (
                not live
                or key not in members
                or not (sets.forbids_updates(call.new) or same(_shown(live, app), _shown(app, app)))
            ):
                visit.inherited += [live.as_resource()] if live and key not in members else []
                visit.rendered.append(
                    Managed(key, app.as_resource(), None, True, _shown(live, app) if live else None, _shown(app, app))
                )
                owner = [{"kind": APPLICATION_SET[1], "name": call.key[3]}]
                new = {**app.raw, "metadata": {**app.metadata, "ownerReferences": owner}}
                visit.below.append(Call(key, live.raw if live else None, new, call.is_deployed, call.may_render_later))
        dropped = [app for key, app in members.items() if not (key in generated or app.terminating)]
        if sets.forbids_deletes(call.new):
            visit.items += [Item(app.as_resource("its set's policy keeps it"), Action.KEEP, YES) for app in dropped]
        else:
            visit.dropped = dropped

    def _stake(self, visit: Visit) -> Stake:
        return Stake(AppHandle(self._argocd, Application(visit.call.live or {})), self._options_for([]))

    def _options_for(self, rendered: list[Managed]) -> OperationOptions:
        """rotate_secrets may name the keys of several Applications."""
        names = {each.key[3] for each in rendered if each.key[:2] == ("", "Secret")}
        own = [each for each in self._options.rotate_secrets if each.partition("/")[0] in names]
        return dataclasses.replace(self._options, rotate_secrets=own)


def members_of(key: Key, apps: dict[Key, Application]) -> list[Application]:
    """Pick those that the set of that key has made."""
    return [app for app in apps.values() if (app.namespace, app.owning_set) == key[2:]]


def _kept(app: Application, resource: Resource) -> Item:
    is_healed = (app.automation or {}).get("selfHeal") and SYNC_OPTIONS in resource.annotations
    what = f"nothing can keep {resource}: self-heal would take Prune=false out of its sync options again"
    risk = Risk(Hazard.CANNOT_KEEP, known(bool(is_healed), what), "Nothing was changed. Commit that option first.")
    return Item(resource.because("it is marked to be kept"), Action.KEEP, YES, (risk,))


def _shown(app: Application, generated: Application) -> Json:
    """Argo CD and others add annotations of their own."""
    annotations = {name: value for name, value in app.annotations.items() if name in generated.annotations}
    finalizers = [each for each in app.finalizers if each.startswith(CASCADE_FINALIZER)]
    metadata = {"name": app.name, "labels": app.labels, "annotations": annotations, "finalizers": finalizers}
    return {"kind": APPLICATION[1], "metadata": metadata, "spec": meaning(app.spec)}
