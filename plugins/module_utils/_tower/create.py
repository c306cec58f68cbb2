"""Creates an instance through the gate, or updates the one that is there."""

from __future__ import annotations

import dataclasses

from .._argocd import temporary_apps as stand_ins
from .._argocd.api import applications
from .._argocd.api.application import Application
from .._argocd.api.client import DestinationError
from .._argocd.api.handle import AppHandle
from .._argocd.create_gate import Gate, Passage
from .._argocd.declared import comparable
from .._base.errors import InputError, LifecycleError
from .._base.masking import secret_values
from .._base.resources import listed
from .._base.task import Json
from .._ledger.lease import Lease
from .._ledger.record import CREATE, UPDATE
from .._lifecycle.changes import Change, carry_out
from . import create_gate as admission
from . import dependencies, settings
from . import leftovers as remains
from . import tenant_repository as retirement
from . import update as rollout
from . import volumes as claims
from .instance import Instance, with_fresh_view
from .platform import Platform
from .settings import Settings
from .tenant_repository import Homecoming
from .values_files import TenantFiles, Values


def provide(platform: Platform, params: Json, *, coming: frozenset[str] = frozenset()) -> Json:
    """`coming` are instances that the same task has seen to, so that they need no wait."""
    values = Values.of(params)
    platform.task.secrets |= secret_values(values and values.data)

    def work(instance: Instance) -> Json:
        if params["preflight"]:
            return _Creation(instance, values, coming).preflight()
        delete_ahead = admission.await_turn(instance)
        instance.require_ours()
        app = None if delete_ahead else instance.app
        if not app and params["must_exist"]:
            raise instance.missing()
        if app and app.uid == params["uid"]:
            if not platform.task.check_mode:
                raise LifecycleError(
                    "conflict", f"{app.name} is still the incarnation {app.uid}, which was to be replaced"
                )
            app = None
        return _update(instance, app, values, coming) if app else _Creation(instance, values, coming).run()

    return with_fresh_view(platform, params, work)


def _update(instance: Instance, app: Application, values: Values | None, coming: frozenset[str]) -> Json:
    instance.require_place(app)
    present = Settings.of(app)
    wanted = present.overlaid(instance.given)
    if wanted.namespace != present.namespace or not applications.same_cluster(
        instance.platform.argocd, wanted.target, present.target
    ):
        raise LifecycleError(
            "conflict",
            f"{instance.code} is in {present.namespace} on {present.destination}, "
            f"not in {wanted.namespace} on {wanted.destination}",
            advice="Moving is a re-create, which deletes its objects: use the instance_recreate role.",
        )
    if wanted.depends_on != present.depends_on:
        dependencies.await_healthy(instance, wanted.depends_on, coming)
    change = rollout.Rollout(instance, app)
    if values:
        change.files.set_values(values)
    return change.run(UPDATE, f"Update the values of {instance.code}", instance.given)


class _Creation:
    def __init__(self, instance: Instance, values: Values | None, coming: frozenset[str]) -> None:
        self._instance, self._params, self._task, self._coming = instance, instance.params, instance.task, coming
        self._argocd = instance.platform.argocd
        self._settings = Settings().overlaid(
            settings.checked(instance.platform.defaults), self._inherited_settings(), instance.given
        )
        if not self._settings.chart_repo:
            what = f"{instance.code} does not exist, and creating it needs chart_repo"
            raise InputError(what, advice="Give chart_repo, or chartRepo in platform.")
        # A live instance stands here only in a prediction, and its delete will have retired the repository.
        retiring = instance.app and not self._params["reuse_data"]
        self._home = (
            Homecoming(instance, None, None)
            if retiring
            else Homecoming.plan(instance, reuse=self._params["reuse_data"])
        )
        source = self._home.source if self._home.repo and not self._home.repo["empty"] else None
        self._files = TenantFiles(source, source.head(self._home.branch) if source else None)
        if values:
            self._files.set_values(values)
        self._files.complete()

    def preflight(self) -> Json:
        """Check all that a create needs, while the instance that it is to replace still runs."""
        instance = self._instance
        instance.require_ours()
        manifest = self._manifest(self._home.repo)
        rollout.try_out(instance, manifest, self._files, "POST")
        applications.require_update_right(self._argocd, Application(manifest).site)
        if not self._home.repo:
            instance.platform.gitea.require_right_to_create_repositories(instance.platform.org)
        if instance.repo and not instance.repo["permissions"]["admin"]:
            raise retirement.not_its_administrator(instance)
        if self._home.source == instance.repository and self._home.repo and self._files.head:
            site = dataclasses.replace(Application(manifest).site, repo_url=manifest["spec"]["sources"][1]["repoURL"])
            applications.rehearse(self._argocd, site.inert_manifest(), validate=True)
        dependencies.await_healthy(instance, self._settings.depends_on, self._coming)
        return {
            "changed": False,
            "code": instance.code,
            "uid": instance.app and instance.app.uid,
            "gate_checked": False,
        }

    def run(self) -> Json:
        instance, code = self._instance, self._instance.code
        manifest = self._manifest(self._home.repo)
        try:
            rollout.try_out(instance, manifest, self._files, "POST")
        except DestinationError:
            # Leftovers on a dead cluster are the more telling refusal.
            admission.clear_destination(instance, self._settings.target)
            raise
        dependencies.await_healthy(instance, self._settings.depends_on, self._coming)
        admission.clear_destination(instance, self._settings.target)
        if self._is_repair and not self._params["reuse_data"]:
            self._task.warn(
                f"Another tool has deleted the Application {code}, but not the instance. It comes back with its "
                "repository, addons and settings. For a new tenant, delete the instance first."
            )
        application = Change(f"Application {code}", None, comparable(manifest))
        planned = carry_out(self._task, [*self._home.changes(), *self._files.changes(code), application])
        if self._task.check_mode:
            return {**planned, "code": code, "uid": None, "commit": None, "inherited": [], "gate_checked": False}
        operation = instance.new_operation(CREATE, replaces=self._params["uid"])
        record = claims.left_behind(instance, self._settings.target).starting(operation)
        # The settings stay the earlier tenant's until the gate is passed, since a restore would need them.
        with instance.leased(record.but(site=Application(manifest).site)) as lease:
            self._task.report(f"{code}: creating")
            return {**planned, **self._create(lease)}

    def _create(self, lease: Lease) -> Json:
        instance, commit = self._instance, self._files.head
        repo = self._home.carry_out(lease)
        if self._files.edits:
            message = rollout.commit_message(instance, f"Create {instance.code}")
            commit = instance.fenced_repository(lease).commit(self._home.branch, self._files.edits, message)
        may_inherit = self._params["reuse_data"] or self._params["adopt"]
        gate = Gate(self._argocd, self._params, self._manifest(repo), may_inherit=may_inherit, fence=lease.fence)
        if not self._settings.chart_revision:
            gate.finish = settings.pinned
        passage = gate.pass_through(self._stand_in(lease))
        app = passage.handle.app
        lease.note(
            {"uid": app.uid, "commit": commit},
            site=app.site,
            settings=dataclasses.asdict(Settings.of(app)),
            claims=self._claims_taken_back(lease, passage),
            remains=remains.elsewhere(instance, lease.record, app.site.destination),
            retired_repository=None,
        )
        reached = rollout.readiness(instance, passage.handle, self._home.branch, commit, changed=True)
        reached.reach()
        lease.note(claims=claims.with_present(lease.record.claims, passage.handle))
        lease.close("succeeded")
        return rollout.result(instance, passage, reached, commit)

    def _claims_taken_back(self, lease: Lease, passage: Passage) -> list[Json]:
        """The new Application may never bind them, as in another namespace, and the next tenant must not either."""
        if self._params["forget_leftovers"]:
            return []
        here = remains.at(self._instance, lease.record, passage.handle.app.site.destination)
        tracked = {each.key for each in passage.inherited}
        return lease.record.claims + listed(
            data for each in here for data in claims.data_in(each) if data.key not in tracked
        )

    def _inherited_settings(self) -> Json:
        """The same tenant keeps its settings; so does one whose Application another tool has deleted."""
        instance = self._instance
        if self._params["reuse_data"] and instance.app:
            return dataclasses.asdict(Settings.of(instance.app))
        return instance.record.settings if self._params["reuse_data"] or self._is_repair else {}

    @property
    def _is_repair(self) -> bool:
        instance = self._instance
        return bool(instance.record.living_uid) and not instance.app and not instance.operation.is_unfinished_delete

    def _stand_in(self, lease: Lease) -> Application | None:
        """Return one that a killed run has left where the new Application is to be."""
        found = self._instance.occupant
        if found and found.namespace != (self._settings.app_namespace or self._argocd.settings["controllerNamespace"]):
            stand_ins.remove(AppHandle(self._argocd, found, lease.fence))
            return None
        return found

    def _manifest(self, repo: Json | None) -> Json:
        instance = self._instance
        source = rollout.values_source(instance, self._settings, repo, self._home.branch)
        return self._settings.manifest(instance.code, instance.platform.ledger.mark, source)
