"""Creates an instance through the gate, as a new tenant or as the same one."""

from __future__ import annotations

import dataclasses

from ..._argocd import applications, clusters, generated_secrets, preview, takeover, temporary_apps
from ..._argocd.client import DestinationError
from ..._argocd.handle import AppHandle
from ..._base.errors import InputError, LifecycleError
from ..._base.fence import OutdatedError, no_lock
from ..._base.task import Json
from ..._decide.checks import check
from ..._engine import create, volumes
from ..._engine import turn as gate
from ..._engine.changes import NAMED_BY_TASK, Difference, compared
from ..._engine.lease import Lease
from ..._git import urls
from ..._model.application import Application
from ..._model.evidence import known
from ..._model.plan import Action, Hazard, Item, Plan, Risk, volumes_in
from ..application import freeze
from ..application.gate import Gate
from ..declared import comparable
from . import dependencies, effects, namespace_steps, rollout, saved_application, settings, versions
from . import manifest as manifests
from .instance import Instance
from .settings import Settings
from .values import stores
from .values.layout import Layout


class Creation:
    def __init__(self, instance: Instance, coming: frozenset[str]) -> None:
        self._instance, self._options, self._task, self._coming = instance, instance.options, instance.task, coming
        self._argocd, asked = instance.argocd, instance.options.layout
        self._settings = self._chosen_settings()
        layout = instance.layout if instance.is_same_tenant else Layout().overlaid(asked)
        self._store = stores.at(instance, layout, creating=True)
        self._saved = self._saved_application() if instance.is_same_tenant else None
        if self._saved and not instance.app:
            saved = Layout.of(self._saved)
            self._store.layout = (
                dataclasses.replace(layout, ref=saved.ref) if layout.repo else dataclasses.replace(saved, repo="")
            )
        elif not (layout.repo or instance.app):
            self._store.layout = layout.overlaid({name: asked[name] for name in asked if name != "values_repo"})
        if layout.repo and not instance.app and "values_branch" in asked:
            # The branch may have been renamed since the delete.
            self._store = stores.at(
                instance, dataclasses.replace(self._store.layout, branch=asked["values_branch"]), creating=True
            )
        layout = self._store.layout
        layout.require_as_asked(instance.code, asked)
        if (
            layout.repo
            and not self._settings.chart_revision
            and urls.normal(layout.repo) == urls.normal(self._settings.chart_repo)
        ):
            # Argo CD reads one repository at one revision only.
            self._settings = dataclasses.replace(self._settings, chart_revision=self._store.branch)
        self._namespace: list[Item] = []
        self._files = self._store.files()
        self._names = layout.own_files(self._saved) if self._saved else [layout.path, layout.addons]
        if self._options.values:
            self._files.set_values(self._options.values)
        self._files.complete(self._names)

    def preflight(self) -> Json:
        """Check all that a create needs, while the instance that it is to replace still runs."""
        instance, app, manifest = self._instance, self._instance.app, self._manifest()
        new = Application(manifest)
        if app and instance.is_adopting and instance.layout != Layout(branch=instance.layout.branch):
            what = f"{instance.code} is not laid out as Tower does, so it must be adopted before it is re-created"
            raise LifecycleError("conflict", what, advice="Nothing was deleted. Run a create with adopt first.")
        check(Plan([self._own_item(new)]))
        spec = rollout.try_out(self._store, manifest, self._files, "POST")
        applications.require_update_right(self._argocd, new.site)
        self._check_repository(new)
        if freeze.obey_before_delete(self._argocd, new, app, self._options.waiting):
            raise OutdatedError
        afterwards = namespace_steps.without_own(instance, create.record_after_delete(instance))
        gate.clear_destination(instance, afterwards, new.site, predicting=True)
        items = [] if namespace_steps.is_on_record(instance, new) else namespace_steps.taking(instance, new, spec)
        if app and not (app.terminating or self._task.check_mode):
            with preview.previewing(self._argocd, app, new.project, no_lock, spec) as trial:
                rendered = trial.render(spec) if trial else []
            items += takeover.by_update(self._argocd, app, rendered, Hazard.EARLIER_DATA)
            items += volumes.of_others(instance, new.site, rendered)
        check(Plan(items), self._options.consent_to_create)
        dependencies.await_healthy(instance, self._settings.depends_on, self._coming)
        return {
            "changed": False,
            "code": instance.code,
            "uid": app and app.uid,
            "replaces": self._replaces(),
            "delete_with": {
                "repo_on_delete": self._store.fate_in_re_create,
                "keep_namespace": instance.is_same_tenant and not self._moves,
                "reuse_data": instance.is_same_tenant,
            },
            "gate_checked": False,
        }

    def run(self) -> Json:
        instance, code, check_mode, store = self._instance, self._instance.code, self._task.check_mode, self._store
        new = Application(manifest := self._manifest())
        site = clusters.located(self._argocd, new.site)
        check(Plan([self._own_item(new)]))
        record = volumes.for_create(instance, site)
        try:
            spec = rollout.try_out(store, manifest, self._files, "POST")
        except DestinationError:
            # Leftovers on a dead cluster are the more telling refusal.
            gate.clear_destination(instance, record, site, predicting=check_mode)
            raise
        if freeze.obey(self._argocd, new, None, self._options.waiting):
            raise OutdatedError
        check(Plan(store.plan(self._files, self._names)), self._options.consent_to_create)
        dependencies.await_healthy(instance, self._settings.depends_on, self._coming)
        gate.clear_destination(instance, record, site, predicting=check_mode)
        self._namespace = namespace_steps.taking(instance, new, spec)
        # Only the gate's probe can tell whether it still is the one on record.
        check(
            Plan([] if namespace_steps.is_on_record(instance, new) else self._namespace),
            self._options.consent_to_create,
        )
        if instance.is_repair and not self._options.reuse_data:
            self._task.warn(
                f"Another tool has deleted the Application {code}, but not the instance. It comes back with its "
                "repository, addons and settings. For a new tenant, delete the instance first."
            )
        application = Difference(f"Application {code}", None, comparable(manifest))
        planned = compared(self._task, [*store.differences(), *self._files.differences(code), application])
        if self._task.previews:
            planned.update(effects.foresee(store, None, new, self._files, spec))
        if check_mode:
            return {
                **planned,
                "code": code,
                "uid": None,
                "commit": None,
                "inherited": [],
                "plan": [],
                "gate_checked": False,
            }
        record = stores.with_kept_files_retired(instance, record, store.layout, self._files.head)
        with create.leased(instance, store.recorded(record, self._names), site) as lease:
            self._task.report(f"{code}: creating")
            return {**planned, **self._create(lease)}

    def _create(self, lease: Lease) -> Json:
        instance, store = self._instance, self._store
        commit = store.write(lease, self._files, f"Create {instance.code}")
        probing = dataclasses.replace(self._gate(self._manifest(), lease), is_current=rollout.currency(store, commit))
        passed = probing.pass_through(self._temporary(lease))
        handle, app = passed.handle, passed.handle.app
        create.note_created(instance, lease, passed)
        lease.note_operation(commit=commit, is_same_tenant=instance.is_same_tenant)
        lease.note(settings=Settings.of(app).as_options())
        reached = rollout.readiness(store, handle, commit, changed=True)
        reached.first_sync = True
        rollout.reach(reached, has_new_secrets=generated_secrets.has_secrets(app))
        lease.note(claims=volumes.with_present(lease.record.claims, handle))
        if self._saved or self._options.application or self._options.layout or generated_secrets.kept(handle.app):
            saved_application.keep_up(store, handle.app, lease)
        lease.close("succeeded", after=versions.of(handle.app, commit, is_current=self._options.waiting.wait))
        return rollout.result(store, passed, reached, commit)

    def _gate(self, manifest: Json, lease: Lease) -> Gate:
        instance, options, rendered = self._instance, self._options, create.rendering(self._instance)

        def finish(manifest: Json, probe: AppHandle) -> Json:
            manifest = manifest if self._settings.chart_revision else settings.pinned(manifest, probe.app)
            return settings.guarded(manifest, on=not rollout.shares_objects(instance, probe.app, rendered(probe)))

        def unseen(probe: AppHandle) -> list[Item]:
            tracked = {each.key for each in probe.app.rendered + probe.app.extra}
            untracked = [item for item in self._namespace if item.resource.key not in tracked]
            return volumes.of_others(instance, probe.app.site, rendered(probe)) + untracked

        return Gate(
            self._argocd,
            options.waiting,
            manifest,
            options.consent_to_create,
            fence=lease.fence,
            unseen=unseen,
            finish=finish,
        )

    def _own_item(self, new: Application) -> Item:
        """With the chart's defaults in the place of its values, a tenant's data may meet an older version."""
        instance, values = self._instance, self._options.values
        has_data = instance.is_same_tenant and (
            instance.app
            or instance.record.living_uid
            or instance.record.retired_values
            or volumes_in(instance.record.retained)
        )
        is_lost = not (self._files.has(path := self._store.layout.path) or (values and not values.merge))
        what = f"the values of {instance.code} are gone: we see no {path} in {self._store}"
        return Item(
            new.as_resource(),
            Action.CREATE,
            NAMED_BY_TASK,
            (Risk(Hazard.VALUES_LOST, known(bool(has_data) and is_lost, what)),),
        )

    def _check_repository(self, new: Application) -> None:
        instance, app = self._instance, self._instance.app
        check(Plan(self._store.plan(self._files, self._names)), self._options.consent_to_create)
        self._store.require_rebuildable(new)
        present = stores.at(instance, instance.layout)
        saving = saved_application.edit(present, app) if app and instance.is_same_tenant else None
        if saving and (why := saved_application.obstacle(present, saving)):
            raise LifecycleError("conflict", why, advice="Nothing was deleted. Change that, and run again.")

    @property
    def _moves(self) -> bool:
        present = Settings.of(app) if (app := self._instance.app) else self._settings
        return present.overlaid(self._options.settings).target != present.target

    def _replaces(self) -> str | None:
        return create.replaces(self._instance, moves=self._moves)

    def _chosen_settings(self) -> Settings:
        """The same tenant keeps its settings; so does one whose Application another tool has deleted."""
        instance, platform, inherited = self._instance, self._instance.platform, {}
        if instance.is_same_tenant:
            inherited = Settings.of(instance.app).as_options() if instance.app else instance.record.settings
        chosen = Settings().overlaid(platform.defaults_for(instance.code), inherited, self._options.settings)
        if not chosen.chart_repo:
            what = f"{instance.code} does not exist, and creating it needs chart_repo"
            raise InputError(what, advice="Give chart_repo, or chartRepo in platform.")
        earlier = dataclasses.replace(chosen, chart_repo=inherited.get("chart_repo", ""))
        return dataclasses.replace(chosen, **platform.with_chart_url({"chart_repo": chosen.chart_repo}, earlier))

    def _saved_application(self) -> Application | None:
        app = self._instance.app
        return (
            saved_application.snapshot(app)
            if app
            else saved_application.load(self._store, self._instance.record.last_uid)
        )

    def _temporary(self, lease: Lease) -> Application | None:
        """Return a probe or witness that a killed run has left where the new Application is to be."""
        found = self._instance.occupant
        if found and found.namespace != (self._settings.app_namespace or self._argocd.settings["controllerNamespace"]):
            temporary_apps.remove(AppHandle(self._argocd, found, lease.fence))
            return None
        return found

    def _manifest(self) -> Json:
        instance, chosen, store = self._instance, self._settings, self._store
        base = chosen.moved(self._saved, store.source(chosen.gitea_clone_url)) if self._saved else None
        manifest = manifests.describe(store, chosen, self._names, base, self._options.application)
        recorded = generated_secrets.parsed(instance.record.generated_secrets if instance.is_same_tenant else "")
        keys = generated_secrets.union(generated_secrets.kept(Application(manifest)), recorded)
        return settings.guarded(generated_secrets.keeping(manifest, keys), on=True)
