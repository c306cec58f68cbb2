"""The create of an instance, as a new tenant or as the same one."""

from __future__ import annotations

import dataclasses

from ..._argocd import applications
from ..._base.errors import InputError, LifecycleError
from ..._base.task import Json
from ..._decide import secret_keys
from ..._decide.checks import values_lost
from ..._git import urls
from ..._model.application import Application
from ..._model.difference import Difference
from ..._model.goal import Goal
from ..._model.objects import Effects, Passwords
from ..._model.plan import NAMED_BY_TASK, Action, Item, Plan, Step, volumes_in
from ..._model.record import Record
from . import dependencies, namespace_steps, saved_application, settings
from .desired import DesiredInstance
from .instance import Instance
from .manifest import describe
from .settings import Settings
from .steps import Commit
from .values import stores, trial
from .values.layout import Layout


class NewInstance(DesiredInstance):
    """`coming` are instances that the same task has seen to, so that they need no wait."""

    def __init__(self, instance: Instance, coming: frozenset[str]) -> None:
        super().__init__(instance)
        self._coming, asked = coming, instance.options.layout
        self._settings = self._chosen_settings()
        layout = instance.layout if instance.is_same_tenant else Layout().overlaid(asked)
        self.store = stores.at(instance, layout, creating=True)
        self._saved = self._saved_application() if instance.is_same_tenant else None
        if self._saved and not instance.app:
            saved = Layout.of(self._saved)
            self.store.layout = (
                dataclasses.replace(layout, ref=saved.ref) if layout.repo else dataclasses.replace(saved, repo="")
            )
        elif not (layout.repo or instance.app):
            self.store.layout = layout.overlaid({name: asked[name] for name in asked if name != "values_repo"})
        if layout.repo and not instance.app and "values_branch" in asked:
            # The branch may have been renamed since the delete.
            self.store = stores.at(
                instance, dataclasses.replace(self.store.layout, branch=asked["values_branch"]), creating=True
            )
        layout = self.store.layout
        layout.require_as_asked(instance.code, asked)
        if (
            layout.repo
            and not self._settings.chart_revision
            and urls.normal(layout.repo) == urls.normal(self._settings.chart_repo)
        ):
            # Argo CD reads one repository at one revision only.
            self._settings = dataclasses.replace(self._settings, chart_revision=self.store.branch)
        self.namespace: list[Item] = []
        self.files = self.store.files()
        self.names = layout.own_files(self._saved) if self._saved else [layout.path, layout.addons]
        if self._options.values:
            self.files.set_values(self._options.values)
        self.files.complete(self.names)

    def manifest(self, live: Application | None) -> Json:
        instance, chosen, store = self.instance, self._settings, self.store
        base = chosen.moved(self._saved, store.source(chosen.gitea_clone_url)) if self._saved else None
        manifest = describe(store, chosen, self.names, base, self._options.application)
        recorded = secret_keys.parsed(instance.record.generated_secrets if instance.is_same_tenant else "")
        # Of those that were unsettled, the gate finds out anew.
        keys = secret_keys.without(recorded, secret_keys.unsettled(Application(manifest)))
        return settings.with_fail_on_shared_resource(secret_keys.holding(manifest, Passwords(keys)), on=True)

    def rehearse(self, manifest: Json, live: Application | None) -> None:
        instance = self.instance
        if instance.app and instance.is_adopting and instance.layout != Layout(branch=instance.layout.branch):
            what = f"{instance.code} is not laid out as Tower does, so it must be adopted before it is re-created"
            raise LifecycleError("conflict", what, advice="Nothing was deleted. Run a create with adopt first.")
        saved_application.require_whole(manifest)
        trial.rehearse(self.store, manifest, self.files, "POST")

    def differences(self, application: Difference) -> list[Difference]:
        return [*self.store.differences(), *self.files.differences(self.instance.code), application]

    def plan(self, new: Application) -> Plan:
        instance, values, path = self.instance, self._options.values, self.store.layout.path
        record = instance.record
        has_data = instance.app or record.living_uid or record.retired_values or volumes_in(record.retained)
        lost = values_lost.risk(
            instance.code,
            f"{path} in {self.store}",
            has_data=bool(instance.is_same_tenant and has_data),
            has_values=self.files.has(path) or bool(values and not values.merge),
        )
        if instance.is_repair and not self._options.reuse_data:
            instance.task.warn(
                f"Another tool has deleted the Application {instance.code}, but not the instance. It comes back with "
                "its repository, addons and settings. For a new tenant, delete the instance first."
            )
        items = [
            Item(new.as_resource(), Action.CREATE, NAMED_BY_TASK, (lost,)),
            *self.store.plan(self.files, self.names),
        ]
        return Plan(items, dependencies.awaiting(instance, self._settings.depends_on, self._coming))

    def plan_destination(self, new: Application) -> list[Item]:
        self.namespace = namespace_steps.taking(self.instance, new, looks=True)
        # Only the gate's probe can tell whether it still is the one on record.
        self._is_on_record = namespace_steps.is_on_record(self.instance, new)
        return [] if self._is_on_record else self.namespace

    def plan_unrendered(self, probe: Application) -> list[Item]:
        tracked = {each.key for each in probe.rendered + probe.extra}
        return [item for item in self.namespace if self._is_on_record and item.resource.key not in tracked]

    def preflight(self, new: Application) -> Json:
        instance, app = self.instance, self.instance.app
        asked = self._options.suspended
        if (app and app.is_suspended and asked is None) or (instance.record.due_at and asked is not False):
            what = f"{instance.code} is suspended, and a re-create would start it and take back any delete that is due"
            advice = "Nothing was deleted. Run the playbook instance_resume first, or set suspended: false."
            raise LifecycleError("conflict", what, advice=advice)
        applications.require_update_right(instance.argocd, new.site)
        self.store.require_rebuildable(new)
        present = stores.at(instance, instance.layout)
        saving = saved_application.edit(present, app) if app and instance.is_same_tenant else None
        if saving and (why := present.why_not_saved(saving)):
            raise LifecycleError("conflict", why, advice="Nothing was deleted. Change that, and run again.")
        stays = not app or Settings.of(app).overlaid(self._options.settings).target == Settings.of(app).target
        delete_with = {
            "repo_on_delete": self.store.fate_in_re_create,
            "keep_namespace": instance.is_same_tenant and stays,
            "reuse_data": instance.is_same_tenant,
        }
        return {"delete_with": delete_with}

    def recorded(self, record: Record, effects: Effects) -> Record:
        record = stores.with_kept_files_retired(self.instance, record, self.store.layout, self.files.head)
        return self.store.recorded(record, self.names)

    def first_steps(self, effects: Effects) -> list[Step]:
        return [Commit(self.store, self.files, f"Create {self.instance.code}")]

    def promoted(self, manifest: Json, probe: Application, effects: Effects) -> Json:
        manifest = (
            manifest if self._settings.chart_revision else settings.pinned(Application(manifest).manifest(), probe)
        )
        manifest = secret_keys.releasing(manifest, effects.passwords)
        return settings.with_fail_on_shared_resource(manifest, on=not effects.shares_objects)

    def goal(self, goal: Goal, effects: Effects) -> Goal:
        return super().goal(goal, effects).but(first_sync=True)

    def noted(self, record: Record, app: Application, *, is_final: bool) -> Record:
        record = super().noted(record, app, is_final=is_final).but(settings=Settings.of(app).as_options())
        return record.with_operation(is_same_tenant=self.instance.is_same_tenant)

    def last_steps(self, app: Application) -> list[Step]:
        may_be_customised = self._saved or self._options.application or self._options.layout or secret_keys.kept(app)
        return super().last_steps(app) if may_be_customised else []

    def _chosen_settings(self) -> Settings:
        """The same tenant keeps its settings; so does one whose Application another tool has deleted."""
        instance, platform, inherited = self.instance, self.instance.platform, {}
        if instance.is_same_tenant:
            inherited = Settings.of(instance.app).as_options() if instance.app else instance.record.settings
        chosen = Settings().overlaid(platform.defaults_for(instance.code), inherited, self._options.settings)
        if not chosen.chart_repo:
            what = f"{instance.code} does not exist, and creating it needs chart_repo"
            raise InputError(what, advice="Give chart_repo, or chartRepo in platform.")
        earlier = dataclasses.replace(chosen, chart_repo=inherited.get("chart_repo", ""))
        return dataclasses.replace(chosen, **platform.with_chart_url({"chart_repo": chosen.chart_repo}, earlier))

    def _saved_application(self) -> Application | None:
        app = self.instance.app
        return (
            saved_application.snapshot(app)
            if app
            else saved_application.load(self.store, self.instance.record.last_uid)
        )
