"""Changes a live instance under its lease: one commit, the Application, and the wait for both."""

from __future__ import annotations

import contextlib
import dataclasses
from typing import Callable

from .._argocd import drift, freeze, generated_secrets, preview
from .._argocd.api import clusters
from .._argocd.api.application import Application
from .._argocd.api.handle import AppHandle, GoneError
from .._argocd.create_gate import GateResult
from .._argocd.declared import comparable
from .._argocd.readiness import Readiness
from .._base.advice import remedy
from .._base.errors import LifecycleError
from .._base.fence import NeedsLeaseError, OutdatedError, without_lease
from .._base.task import Json
from .._ledger.lease import Lease
from .._ledger.record import UPDATE, Record
from .._lifecycle.changes import Difference, compared
from .._lifecycle.checks import check
from .._lifecycle.evidence import yes
from .._lifecycle.plan import Action, CheckedPlan, Item, Plan
from .._operations import update, volumes
from . import dependencies, effects, marks, rollout, saved_application, settings, shadowing, tenant_repository
from .effects import Effects
from .instance import Instance
from .settings import Settings
from .values_files import ValuesFiles


def to_options(instance: Instance, app: Application, coming: frozenset[str]) -> Json:
    options, present = instance.options, Settings.of(app)
    instance.require_place(app, options.settings)
    asked = instance.platform.with_chart_url(options.settings, present)
    wanted = present.overlaid(asked)
    there = clusters.same(
        instance.argocd, dataclasses.replace(app.site, destination=wanted.target), app.site, both_in_use=True
    )
    if wanted.namespace != present.namespace or not there.is_yes:
        raise LifecycleError(
            "conflict",
            f"{instance.code} is in {present.namespace} on {present.destination}, "
            f"not in {wanted.namespace} on {wanted.destination}",
            advice="Moving is a re-create, which deletes its objects: use the instance_recreate role.",
        )
    if wanted.depends_on != present.depends_on:
        dependencies.await_healthy(instance, wanted.depends_on, coming)
    change = Update(instance, app, asked)
    if options.values:
        change.files.set_values(options.values)
        if not change.files.edits and (hidden := shadowing.by_spec(app, options.values.data)):
            instance.task.warn(f"These values of {instance.code} have no effect: {shadowing.described(hidden)}.")
    return change.run(UPDATE, f"Update the values of {instance.code}")


class Update:
    """The caller plans its edits in `files`, then calls `run`. `wanted` are the settings to change."""

    def __init__(self, instance: Instance, app: Application, wanted: Json) -> None:
        self._instance, self._task, self._app, self._wanted = instance, instance.task, app, wanted
        self._repo = _require_repository(instance, app)
        self._branch = settings.values_branch(app) or self._repo["default_branch"]
        self.files = ValuesFiles(instance.repository, instance.repository.head(self._branch))
        self._effects = Effects()

    def run(self, kind: str, subject: str) -> Json:
        """`subject` leads the commit message."""
        instance, app, files = self._instance, self._app, self.files
        manifest = self._manifest(app)
        if files.edits or not marks.of_application(app):
            files.complete()
        application = Difference(f"Application {instance.code}", comparable(app.raw), comparable(manifest))
        if files.edits or application.needed:
            application = dataclasses.replace(application, after=comparable(settings.guarded(manifest, on=True)))
        planned = compared(
            self._task,
            [self._marking(), *files.differences(instance.code), application, update.forgetting(instance, app)],
        )
        self._require_writable()
        deploys = bool(files.edits) or (application.needed and manifest["spec"] != app.spec)
        spec = rollout.try_out(instance, manifest, files, "PUT") if deploys else None
        if deploys or (planned["changed"] and app.automation is not None and drift.to_apply(app)):
            self._require_deployable(Application(manifest))

        handle = AppHandle(instance.argocd, app, without_lease)
        watching = self._readiness(handle, files.head, changed=False)
        changed = planned["changed"] or update.is_unfinished(instance)
        if self._task.check_mode:
            passed = GateResult(handle, plan=self._checked(application).items)
            return {
                **planned,
                "changed": changed or watching.predict(),
                **rollout.result(instance, passed, watching, files.head),
            }
        if not changed:
            with contextlib.suppress(NeedsLeaseError):
                watching.reach()
                return {**planned, **rollout.result(instance, GateResult(handle), watching, files.head)}
        # A killed job may have committed a password, and not yet have let its Secret change.
        if not spec and instance.operation.was_interrupted and generated_secrets.has_secrets(app):
            spec = rollout.try_out(instance, manifest, files, "PUT")
        if spec:
            self._preview(watching, spec)
        plan = self._checked(application)
        with instance.leased(self._started(kind, handle)) as lease:
            return {
                **planned,
                **self._apply(lease, plan, subject, rewrites=application.needed or bool(spec)),
                "changed": True,
            }

    def _preview(self, watching: Readiness, spec: Json) -> None:
        try:
            self._app = watching.await_current()
            self._effects = effects.of_update(self._instance, watching.handle, spec)
        except GoneError:
            # The job that has taken the lease meanwhile has removed our preview, or the Application.
            raise OutdatedError from None

    def _checked(self, application: Difference) -> CheckedPlan:
        instance = self._instance
        writes = self.files.edits or self._marking().needed
        items = [tenant_repository.item(instance, instance.repository, self._repo, Action.OVERWRITE)] if writes else []
        rewrites = application.needed or self._effects.generated or self._effects.given or self._effects.items
        action = Action.OVERWRITE if marks.of_application(self._app) else Action.TAKE_OVER
        items += (
            [Item(self._app.as_resource(), action, yes("it has our mark, or is adopted"))]
            if rewrites or writes or instance.operation.was_interrupted
            else []
        )
        return check(Plan(items + self._effects.items), instance.options.consent_to_update)

    def _started(self, kind: str, handle: AppHandle) -> Record:
        instance, app, record = self._instance, self._app, self._instance.record
        removed = {
            each.key: each for each in record.removed + (self._effects.removed if self._effects.is_exact else [])
        }
        chosen = Settings.of(Application(self._manifest(app))).as_options()
        return update.started(instance, kind, handle).but(settings=chosen, removed=[*removed.values()])

    def _apply(self, lease: Lease, plan: CheckedPlan, subject: str, *, rewrites: bool) -> Json:
        instance, commit = self._instance, self.files.head
        repository, handle = instance.fenced_repository(lease), AppHandle(instance.argocd, self._app, lease.fence)
        repo = marks.as_resource(repository, self._repo)
        if (marking := self._marking()).needed:
            repository.edit(self._repo["id"], plan.permit(repo, Action.OVERWRITE), **(marking.after or {}))
        if self.files.edits:
            # What guards the rollout must be there before the commit that starts it.
            self._write(handle, plan, lambda latest: self._guarded(latest.manifest(), {}))
            commit = repository.commit(
                self._branch, self.files.edits, instance.commit_message(subject), plan.permit(repo, Action.OVERWRITE)
            )
        lease.note_operation(commit=commit)
        update.forget(instance, lease, handle)
        if rewrites:
            self._write(handle, plan, lambda latest: self._guarded(self._manifest(latest), self._effects.given))
        preview.remove_abandoned(instance.argocd, self._app.site, lease.fence)
        reached = self._readiness(handle, commit, changed=True)
        was_cut_short = update.is_unfinished(instance) and generated_secrets.has_secrets(self._app)
        rollout.reach(reached, has_new_secrets=self._effects.has_new_secrets or was_cut_short)
        if instance.options.waiting.wait:
            extra = {each.key for each in handle.app.extra + reached.spare_hidden_claims()}
            lease.note(removed=[each for each in lease.record.removed if each.key in extra])
        lease.note(claims=volumes.with_present(lease.record.claims, handle))
        if saving := saved_application.edit(instance, handle.app, self._repo):
            saved_application.save(instance, lease, self._repo, saving)
        lease.close("succeeded")
        taken = [each for each in plan.resources(Action.TAKE_OVER) if each.uid != handle.app.uid]
        return rollout.result(instance, GateResult(handle, taken, plan=plan.items), reached, commit)

    def _write(self, handle: AppHandle, plan: CheckedPlan, edit: Callable[[Application], Json]) -> None:
        if (
            Difference("", comparable(handle.app.raw), comparable(edit(handle.app))).needed
            and handle.replace(edit, plan).terminating
        ):
            raise GoneError(self._instance.code)

    def _guarded(self, manifest: Json, given: generated_secrets.SecretKeys) -> Json:
        keys = generated_secrets.union(generated_secrets.kept(Application(manifest)), self._effects.generated)
        keeping = generated_secrets.keeping(manifest, generated_secrets.without(keys, given))
        return settings.guarded(keeping, on=not self._effects.shares_objects)

    def _readiness(self, handle: AppHandle, commit: str | None, *, changed: bool) -> Readiness:
        reached = rollout.readiness(self._instance, handle, self._branch, commit, changed=changed)
        reached.removed = self._instance.record.removed + self._effects.removed
        return reached

    def _require_writable(self) -> None:
        repository = self._instance.repository
        if self.files.edits and self._repo["archived"]:
            what = f"the repository {repository} of the live instance {self._instance.code} is archived"
            raise LifecycleError("conflict", what, advice="Unarchive it with gitea_repo, and run again.")
        if self.files.edits and not (self.files.head or self._repo["empty"]):
            what = f"{self._instance.code} reads its values at {self._branch}, which is not a branch of {repository}"
            raise LifecycleError("conflict", what, advice="Nothing was changed. Point the Application at a branch.")
        if self.files.edits:
            repository.require_right_to_commit(self._branch, self.files.edits)

    def _require_deployable(self, new: Application) -> None:
        instance, waiting = self._instance, self._instance.options.waiting
        paused = f"auto-sync of {instance.code} is turned off, so nothing deploys a change"
        if new.automation is not None:
            if freeze.obey(instance.argocd, new, self._app, waiting):
                raise OutdatedError
        elif waiting.wait:
            advice = ("Nothing was changed. Turn it on again.", remedy("To only store the change, set", wait=False))
            raise LifecycleError("conflict", paused, advice=advice)
        else:
            self._task.warn(f"The change is only stored: {paused}. argocd_sync does.")

    def _manifest(self, app: Application) -> Json:
        instance = self._instance
        if app.terminating:
            raise GoneError(instance.code)
        chosen = Settings.of(app).overlaid(self._wanted)
        source = instance.values_source(chosen, self._repo, self._branch)
        return chosen.manifest(instance.code, instance.mark, source, app)

    def _marking(self) -> Difference:
        description = self._repo["description"]
        marked = marks.marked_description(description, self._instance.ledger.mark)
        return Difference(
            f"repository {self._instance.repository}", {"description": description}, {"description": marked}
        )


def _require_repository(instance: Instance, app: Application) -> Json:
    """The trial rendering has the values inline, so it cannot show that the Application would read others."""
    url = settings.values_source(app.sources).get("repoURL", "")
    if url and not settings.is_url_of(url, str(instance.repository)):
        what = (
            f"{instance.code} reads its values from {settings.without_credentials(url)}, not from {instance.repository}"
        )
        advice = "Nothing was changed. To manage it as an instance, move its values there and point it at them."
        raise LifecycleError("conflict", what, advice=advice)
    if not instance.repo:
        what = f"the Application {instance.code} has no repository {instance.repository} that we may see"
        raise LifecycleError(
            "not_found", what, advice="Put that repository back or create it, and check this account's access."
        )
    return instance.repo
