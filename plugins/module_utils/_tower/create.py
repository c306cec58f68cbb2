"""Creates an instance through the gate, as a new tenant or as the same one."""

from __future__ import annotations

import dataclasses

from .._argocd import freeze, generated_secrets, preview, takeover, temporary_apps
from .._argocd.api import applications, clusters
from .._argocd.api.application import Application, inert_manifest
from .._argocd.api.client import DestinationError
from .._argocd.api.handle import AppHandle
from .._argocd.create_gate import Gate
from .._argocd.declared import comparable
from .._base.errors import InputError, LifecycleError
from .._base.fence import OutdatedError, no_lock
from .._base.task import Json
from .._ledger.lease import Lease
from .._lifecycle.changes import NAMED_BY_TASK, Difference, compared
from .._lifecycle.checks import check
from .._lifecycle.evidence import known
from .._lifecycle.plan import Action, Hazard, Item, Plan, Risk, volumes_in
from .._operations import create, gate, volumes
from . import dependencies, rollout, saved_application, settings, tenant_repository
from .instance import Instance
from .settings import VALUES_FILE, Settings
from .tenant_repository import RepositoryChoice
from .values_files import ValuesFiles


class Creation:
    def __init__(self, instance: Instance, coming: frozenset[str]) -> None:
        self._instance, self._options, self._task, self._coming = instance, instance.options, instance.task, coming
        self._argocd, platform = instance.argocd, instance.platform
        inherited = self._inherited_settings()
        self._settings = Settings().overlaid(platform.defaults, inherited, self._options.settings)
        if not self._settings.chart_repo:
            what = f"{instance.code} does not exist, and creating it needs chart_repo"
            raise InputError(what, advice="Give chart_repo, or chartRepo in platform.")
        earlier = dataclasses.replace(self._settings, chart_repo=inherited.get("chart_repo", ""))
        self._settings = self._settings.overlaid(
            platform.with_chart_url({"chart_repo": self._settings.chart_repo}, earlier)
        )
        self._choice = RepositoryChoice.of(instance)
        source = self._choice.source if self._choice.repo and not self._choice.repo["empty"] else None
        self._saved = None
        if source and self._is_same_tenant:
            app = instance.app
            self._saved = (
                saved_application.snapshot(app) if app else saved_application.load(source, instance.record.last_uid)
            )
        self._branch = (self._saved and settings.values_branch(self._saved)) or self._choice.default_branch
        self._files = ValuesFiles(source, source.head(self._branch) if source else None)
        if self._options.values:
            self._files.set_values(self._options.values)
        self._files.complete()

    def preflight(self) -> Json:
        """Check all that a create needs, while the instance that it is to replace still runs."""
        instance, choice, app = self._instance, self._choice, self._instance.app
        instance.require_ours()
        manifest = self._manifest(choice.repo)
        new = Application(manifest)
        check(Plan([self._own_item(new)]))
        spec = rollout.try_out(instance, manifest, self._files, "POST")
        applications.require_update_right(self._argocd, new.site)
        self._check_repository(new)
        if freeze.obey_before_delete(self._argocd, new, app, self._options.waiting):
            raise OutdatedError
        gate.clear_destination(instance, create.record_after_delete(instance), new.site, predicting=True)
        if app and not (app.terminating or self._task.check_mode):
            with preview.previewing(self._argocd, app, new.project, no_lock, spec) as trial:
                rendered = trial.render(spec) if trial else []
            taken = takeover.by_update(self._argocd, app, rendered, Hazard.EARLIER_DATA)
            check(Plan(taken + volumes.of_others(instance, new.site, rendered)), self._options.consent_to_create)
        dependencies.await_healthy(instance, self._settings.depends_on, self._coming)
        return {
            "changed": False,
            "code": instance.code,
            "uid": app and app.uid,
            "replaces": self._replaces(),
            "gate_checked": False,
        }

    def run(self) -> Json:
        instance, code, check_mode = self._instance, self._instance.code, self._task.check_mode
        manifest = self._manifest(self._choice.repo)
        site = clusters.located(self._argocd, Application(manifest).site)
        check(Plan([self._own_item(Application(manifest))]))
        record = volumes.for_create(instance, site)
        try:
            rollout.try_out(instance, manifest, self._files, "POST")
        except DestinationError:
            # Leftovers on a dead cluster are the more telling refusal.
            gate.clear_destination(instance, record, site, predicting=check_mode)
            raise
        if freeze.obey(self._argocd, Application(manifest), None, self._options.waiting):
            raise OutdatedError
        self._require_right_to_commit()
        dependencies.await_healthy(instance, self._settings.depends_on, self._coming)
        gate.clear_destination(instance, record, site, predicting=check_mode)
        if instance.is_repair and not self._options.reuse_data:
            self._task.warn(
                f"Another tool has deleted the Application {code}, but not the instance. It comes back with its "
                "repository, addons and settings. For a new tenant, delete the instance first."
            )
        application = Difference(f"Application {code}", None, comparable(manifest))
        planned = compared(self._task, [*self._choice.differences(), *self._files.differences(code), application])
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
        with create.leased(instance, record, site) as lease:
            self._task.report(f"{code}: creating")
            return {**planned, **self._create(lease)}

    def _create(self, lease: Lease) -> Json:
        instance, commit = self._instance, self._files.head
        repo, repository = self._choice.prepare(lease), instance.fenced_repository(lease)
        if self._files.edits:
            permit = tenant_repository.permit(instance, repository, repo, Action.OVERWRITE)
            commit = repository.commit(
                self._branch, self._files.edits, instance.commit_message(f"Create {instance.code}"), permit
            )
        passed = self._gate(self._manifest(repo), lease).pass_through(self._temporary(lease))
        handle, app = passed.handle, passed.handle.app
        create.note_created(instance, lease, passed)
        lease.note_operation(commit=commit)
        lease.note(settings=Settings.of(app).as_options())
        reached = rollout.readiness(instance, handle, self._branch, commit, changed=True)
        reached.first_sync = True
        rollout.reach(reached, has_new_secrets=generated_secrets.has_secrets(app))
        lease.note(claims=volumes.with_present(lease.record.claims, handle))
        may_differ = self._saved or generated_secrets.kept(handle.app)
        if may_differ and (saving := saved_application.edit(instance, handle.app, {**repo, "empty": False})):
            saved_application.save(instance, lease, repo, saving)
        lease.close("succeeded")
        return rollout.result(instance, passed, reached, commit)

    def _gate(self, manifest: Json, lease: Lease) -> Gate:
        instance, options, rendered = self._instance, self._options, create.rendering(self._instance)

        def finish(manifest: Json, probe: AppHandle) -> Json:
            manifest = manifest if self._settings.chart_revision else settings.pinned(manifest, probe.app)
            return settings.guarded(manifest, on=not rollout.shares_objects(instance, probe.app, rendered(probe)))

        def unseen(probe: AppHandle) -> list[Item]:
            return volumes.of_others(instance, probe.app.site, rendered(probe))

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
        has_data = self._is_same_tenant and (
            instance.app or instance.record.living_uid or volumes_in(instance.record.retained)
        )
        is_lost = not (self._files.has(VALUES_FILE) or (values and not values.merge))
        what = f"the values of {instance.code} are gone: we see no {VALUES_FILE} in {instance.repository}"
        return Item(
            new.as_resource(),
            Action.CREATE,
            NAMED_BY_TASK,
            (Risk(Hazard.VALUES_LOST, known(bool(has_data) and is_lost, what)),),
        )

    def _require_right_to_commit(self) -> None:
        if self._choice.source and self._files.edits:
            self._choice.source.require_right_to_commit(self._branch, self._files.edits)

    def _check_repository(self, new: Application) -> None:
        instance, choice, app = self._instance, self._choice, self._instance.app
        self._require_right_to_commit()
        if not choice.repo:
            instance.platform.gitea.require_right_to_create_repositories(instance.platform.org)
        if instance.repo and not instance.repo["permissions"]["admin"]:
            raise tenant_repository.not_its_administrator(instance)
        if choice.source == instance.repository and choice.repo and self._files.head:
            site = dataclasses.replace(new.site, repo_url=settings.values_source(new.sources)["repoURL"])
            applications.rehearse(self._argocd, inert_manifest(site), validate=True)
        saving = saved_application.edit(instance, app, choice.repo) if app else None
        if saving and choice.repo and (why := saved_application.obstacle(instance, choice.repo, saving)):
            raise LifecycleError("conflict", why, advice="Nothing was deleted. Change that, and run again.")

    def _replaces(self) -> str | None:
        present = Settings.of(app) if (app := self._instance.app) else self._settings
        return create.replaces(self._instance, moves=present.overlaid(self._options.settings).target != present.target)

    def _inherited_settings(self) -> Json:
        """The same tenant keeps its settings; so does one whose Application another tool has deleted."""
        app = self._instance.app
        if not self._is_same_tenant:
            return {}
        return Settings.of(app).as_options() if app else self._instance.record.settings

    @property
    def _is_same_tenant(self) -> bool:
        return self._options.reuse_data or self._instance.is_repair

    def _temporary(self, lease: Lease) -> Application | None:
        """Return a probe or witness that a killed run has left where the new Application is to be."""
        found = self._instance.occupant
        if found and found.namespace != (self._settings.app_namespace or self._argocd.settings["controllerNamespace"]):
            temporary_apps.remove(AppHandle(self._argocd, found, lease.fence))
            return None
        return found

    def _manifest(self, repo: Json | None) -> Json:
        instance, chosen = self._instance, self._settings
        source = instance.values_source(chosen, repo, self._branch)
        base = chosen.moved(self._saved, source) if self._saved else None
        manifest = chosen.manifest(instance.code, instance.ledger.mark, source, base)
        recorded = generated_secrets.parsed(instance.record.generated_secrets if self._is_same_tenant else "")
        keys = generated_secrets.union(generated_secrets.kept(Application(manifest)), recorded)
        return settings.guarded(generated_secrets.keeping(manifest, keys), on=True)
