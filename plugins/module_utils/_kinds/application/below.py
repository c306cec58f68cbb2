"""Plans what the Applications of a parent or a set do. Their auto-sync follows its change, with no task of ours."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor

from ..._argocd import applications, clusters, hazards, projects, prune, self_heal, sets
from ..._argocd.client import ArgoCD, DestinationError
from ..._argocd.handle import AppHandle
from ..._argocd.preview import Preview, UnavailableError, previewing
from ..._argocd.renderer import Renderer
from ..._base.errors import LifecycleError, RequestError
from ..._base.masked_data import secret_values
from ..._base.resources import Key, Resource, named
from ..._base.task import Json, given
from ..._decide import secret_keys, takeover
from ..._decide.checks import password_changes, unrendered
from ..._decide.comparison import changes_deployment, changes_policy, equivalent
from ..._model.application import APPLICATION, APPLICATION_SET, Application
from ..._model.evidence import YES, no
from ..._model.objects import Effects, Managed, Outliving, Upcoming
from ..._model.operation_options import OperationOptions
from ..._model.plan import Action, Item, resources_in
from ..._model.site import IN_CLUSTER
from .data import Stake, of_inherited

PREVIEWS_AT_ONCE = 8
_NOT_YET = ("invalid_input", "unauthorized", "forbidden", "not_found")


def in_sync(stake: Stake, upcoming: Upcoming, preview: Preview) -> Effects:
    """Plan what is in the source, and below it. A prune is planned apart."""
    items, keys = stake.in_own_sync(upcoming, preview)
    below = of_parent(stake.handle.argocd, stake.options, stake.handle.app, upcoming.rendered)
    return Effects(items, passwords=keys).plus(below)


def of_parent(argocd: ArgoCD, options: OperationOptions, parent: Application, rendered: list[Managed]) -> Effects:
    below = Below(argocd, options)
    return Effects(below.of_parent(parent, rendered), outliving=below.outliving)


def generate(argocd: ArgoCD, manifest: Json) -> tuple[dict[str, Json] | None, list[Item]]:
    """Give the spec of each Application that a set will make, if Argo CD tells."""
    try:
        return {app.name: app.spec for app in sets.generated(argocd, manifest)}, []
    except sets.GeneratorError as error:
        key = (*APPLICATION_SET, manifest["metadata"].get("namespace") or "", manifest["metadata"]["name"])
        return None, [unrendered.item(Resource(*key), error.what, error.quote)]
    except RequestError:
        return None, []


class Below:
    """Plans one change."""

    def __init__(self, argocd: ArgoCD, options: OperationOptions) -> None:
        self.argocd, self.options = argocd, dataclasses.replace(options, rotate_secrets=())
        # The parents, of which one may be its own child too.
        self.above = frozenset[Key]()
        # What must be marked before the change is written. It grows as the plan does.
        self.outliving: list[Outliving] = []
        self._arrivals = hazards.Arrivals(argocd)

    def of_parent(self, parent: Application, rendered: list[Managed]) -> list[Item]:
        below, items, new = copy.copy(self), self._arrivals.add(parent, rendered), list[Application]()
        below.above |= {parent.key}
        for each in [each for each in rendered if each.key[:2] in (APPLICATION, APPLICATION_SET)]:
            # On another cluster, a new one is another Argo CD's.
            if not (each.target and (each.live or clusters.located(self.argocd, parent.site).url in ("", IN_CLUSTER))):
                continue
            manifest = {
                "spec": {},
                **each.target.manifest,
                "metadata": {**each.target.metadata, "namespace": each.key[2]},
            }
            if each.key[:2] != APPLICATION:
                items += below._of_rendered_set(parent, each.live, manifest)
            elif not each.live:
                new.append(Application(manifest))
            elif child := hazards.child(self.argocd, parent, each.live):
                items += below._of_changed(child, manifest["spec"])
        return password_changes.without_rotation(items + below._of_all_new(new))

    def of_set(
        self, live: Json, manifest: Json, specs: dict[str, Json] | None, members: Collection[Application]
    ) -> list[Item]:
        """Plan what they do once their set is this manifest, which generates `specs`."""
        changing = [] if sets.forbids_updates(manifest) else [sets.as_synced_by(live, app) for app in members]
        if specs is None:
            is_same = equivalent(live.get("spec"), manifest["spec"])
            synced = [sets.as_synced_by(manifest, app) for app in changing]
            exposed = [app for app in synced if app.automation is not None and not is_same]
            why = "Argo CD does not tell what the set will generate."
            return [item for app in exposed for item in self._blindly(self._stake(app), app, why)]
        home, known = manifest["metadata"].get("namespace") or self.argocd.tracking.home, {app.name for app in members}
        new = [
            Application({"metadata": {"name": name, "namespace": home}, "spec": spec})
            for name, spec in specs.items()
            if name not in known
        ]
        items = [item for app in changing if app.name in specs for item in self._of_changed(app, specs[app.name])]
        return password_changes.without_rotation(items + self._of_all_new(new))

    def _of_rendered_set(self, parent: Application, live: Resource | None, manifest: Json) -> list[Item]:
        if live and equivalent(live.manifest.get("spec"), manifest.get("spec")):
            return []
        specs, items = generate(self.argocd, manifest)
        members = sets.members(self.argocd, live.name, live.namespace, live.uid) if live else []
        dropped = [
            Item(app.as_resource(f"{live} no longer generates it"), Action.DELETE, YES)
            for app in members
            if specs is not None and app.name not in specs
        ]
        items += self.of_set(live.manifest if live else {}, manifest, specs, members)
        return items + prune.with_cascades(AppHandle(self.argocd, parent), dropped)

    def _of_changed(self, app: Application, spec: Json) -> list[Item]:
        new = Application({**app.raw, "spec": spec})
        is_changed = (changes_deployment(app, new) or changes_policy(app, new)) and app.key not in self.above
        if not is_changed or app.terminating:
            return []
        if (moving := hazards.of_move(self.argocd, app, new)) is not None:
            return moving or self._of_first_sync(Application(new.manifest()))
        first = [] if app.has_deployed or app.last_sync else self._of_first_sync(new)
        # One that has never synced may have objects all the same, as after a restore of Argo CD.
        if new.automation is None or not (app.last_sync or app.resources or app.may_have_objects):
            return first
        return first + [item for item in self._of_next_sync(self._stake(app), new) if item not in first]

    def _of_next_sync(self, stake: Stake, new: Application) -> list[Item]:
        argocd, app, items = self.argocd, stake.handle.app, list[Item]()
        if self_heal.drops_holds(argocd, app, new):
            keys = secret_keys.of(each.resource for each in stake.found.objects)
            items += password_changes.after_self_heal(app.name, secret_keys.held(new, keys, ["data"]))
        new = self._in_project_for_preview(new)
        with previewing(argocd, app) as preview:
            try:
                upcoming = Renderer(app, stake.handle, preview).upcoming(new, new.spec)
                items += stake.in_own_sync(upcoming, preview)[0]
                items += hazards.of_sync(argocd, upcoming) + hazards.of_hidden(argocd, upcoming.app, upcoming.rendered)
                pruned = stake.in_prune(upcoming, preview, [])[0] if new.prunes else []
            except UnavailableError as error:
                return items + self._unchecked(app, error) + self._blindly(stake, new, str(error.advice))
            except LifecycleError as error:
                if error.reason != "invalid_input":
                    raise
                return items + self._unchecked(app, error) + self._blindly(stake, new, "It does not render yet.")
        self.outliving.append(stake.outliving(resources_in(pruned, Action.PRUNE), upcoming.rendered))
        return items + pruned + self.of_parent(app, upcoming.rendered)

    def _blindly(self, stake: Stake, new: Application, why: str) -> list[Item]:
        effects = stake.blindly(new, why)
        self.outliving += effects.outliving
        return effects.items

    def _in_project_for_preview(self, app: Application) -> Application:
        found = projects.for_preview(self.argocd, app)
        if found.project != app.project:
            self.argocd.task.warn(f"{app.name} deploys only once the project {app.project} is there and permits it.")
        return found

    def _of_all_new(self, apps: list[Application]) -> list[Item]:
        with ThreadPoolExecutor(PREVIEWS_AT_ONCE) as pool:
            planned = pool.map(self._of_new, [app for app in apps if app.key not in self.above])
            return [item for items in planned for item in items]

    def _of_new(self, app: Application) -> list[Item]:
        self.argocd.task.secrets |= secret_values(app.spec)
        try:
            found = applications.find(self.argocd, app.name, app.namespace, app.project)
        except LifecycleError as error:
            return self._unchecked(app, error)
        if not found or found.terminating or found.is_temporary:
            return self._of_first_sync(app)
        if changes_deployment(found, app):
            return [Item(found.as_resource(), Action.TAKE_OVER, no("it is there already, and deploys something else"))]
        return self._of_changed(found, app.spec)

    def _of_first_sync(self, app: Application) -> list[Item]:
        """It passes the checks of a create without a ledger."""
        task = self.argocd.task
        if app.automation is None or (task.check_mode and not task.previews):
            return []
        try:
            app = self._in_project_for_preview(app)
            # A preview would wait a minute before it told of a project or a cluster that is missing.
            bare = {"metadata": given(app.metadata, "name", "namespace"), "spec": app.spec}
            applications.rehearse(self.argocd, bare, validate=True)
            with previewing(self.argocd, app) as preview:
                upcoming = Renderer(app, None, preview).upcoming(app, app.spec, in_full=True)
                found = takeover.live_in(upcoming.rendered)
                taken = hazards.of_inheritance(self.argocd, app, found)
                data = of_inherited(preview, upcoming, found, self.options)
        except LifecycleError as error:
            return self._unchecked(app, error)
        if free := [item.resource for item in taken if item.owner.is_yes]:
            task.warn(f"{app.name} takes over objects that were already there: {named(free)}.")
        hidden = hazards.of_hidden(self.argocd, app, upcoming.rendered)
        return taken + data + hidden + self.of_parent(app, upcoming.rendered)

    def _unchecked(self, app: Application, error: LifecycleError) -> list[Item]:
        if not (isinstance(error, DestinationError) or error.reason in _NOT_YET):
            raise error
        return hazards.of_unrendered(self.argocd, app, error)

    def _stake(self, app: Application) -> Stake:
        return Stake(AppHandle(self.argocd, app), self.options)
