"""Changes a live instance under its lease: one commit, the Application, and the wait for both."""

from __future__ import annotations

import contextlib
import dataclasses
from typing import Callable

from ..._argocd import clusters, generated_secrets, preview
from ..._argocd.handle import AppHandle, GoneError
from ..._base.advice import remedy
from ..._base.errors import InputError, LifecycleError
from ..._base.fence import NeedsLeaseError, OutdatedError, without_lease
from ..._base.resources import Resource
from ..._base.task import Json, dig
from ..._base.yaml_text import dump, merged, same
from ..._decide import drift
from ..._decide.checks import check
from ..._decide.comparison import compared_with_spec
from ..._engine import update, volumes
from ..._engine.changes import Difference, compared
from ..._engine.lease import Lease
from ..._engine.rollback import sparing_volumes
from ..._model.application import Application
from ..._model.evidence import yes
from ..._model.plan import Action, CheckedPlan, Item, Plan
from ..._model.record import UPDATE, Record, Version
from ..application import cluster_changes, freeze
from ..application.gate import GateResult
from ..application.rollout import Readiness
from ..declared import comparable
from . import adoption, dependencies, effects, marks, namespace_steps, rollout, saved_application, settings, versions
from . import manifest as manifests
from .effects import Effects
from .instance import Instance
from .review import Proposal
from .settings import Settings
from .values import shadowing, stores
from .values.layout import chart_source, inline_values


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
        if not (change.files.edits or instance.is_adopting) and (hidden := shadowing.by_spec(app, options.values.data)):
            instance.task.warn(f"These values of {instance.code} have no effect: {shadowing.described(hidden)}.")
    return change.run(UPDATE, f"{'Adopt' if instance.is_adopting else 'Update the values of'} {instance.code}")


class Update:
    """The caller plans its edits in `files`, then calls `run`. `wanted` are the settings to change."""

    def __init__(self, instance: Instance, app: Application, wanted: Json, restores: Version | None = None) -> None:
        self._restores = restores
        self._instance, self._task, self._app, self._wanted = instance, instance.task, app, wanted
        instance.require_layout(app)
        layout = instance.layout
        self._store = stores.at(instance, layout)
        self._moves_values = instance.is_adopting and layout.path not in layout.files(app)
        if not (layout.repo or instance.repo or self._moves_values):
            what = f"the Application {instance.code} has no repository {instance.repository} that we may see"
            advice = "Put that repository back or create it, and check this account's access."
            raise LifecycleError("not_found", what, advice=advice)
        self.files = self._store.files()
        # The tenant's files that the chart is to read.
        self.names = layout.own_files(app)
        self._effects = Effects()
        self._items: list[Item] = []
        if self._moves_values:
            self._move_inline_values()
        if instance.is_adopting and app.prunes:
            self._task.warn(
                f"The auto-sync of {app.name} prunes, so a change can take a volume without delete_volumes."
            )

    def run(self, kind: str, subject: str) -> Json:
        """`subject` leads the commit message."""
        instance, app, files, store = self._instance, self._app, self.files, self._store
        manifest = self._manifest(app)
        _require_same_release(app, Application(manifest))
        if files.edits or instance.is_adopting or len(self.names) > len(store.layout.own_files(app)):
            files.complete(self.names)
        application = Difference(f"Application {instance.code}", comparable(app.raw), comparable(manifest))
        if files.edits or application.needed:
            application = dataclasses.replace(application, after=comparable(settings.guarded(manifest, on=True)))
        differences = [*store.differences(), *files.differences(instance.code), application]
        if application.needed:
            after = Application({**settings.guarded(manifest, on=True)})
            after.metadata["uid"] = app.uid
            differences += saved_application.differences(store, after)
        planned = compared(self._task, [*differences, update.forgetting(instance, app)])
        # Files that differ only in their spelling are a change too.
        planned["changed"] |= bool(files.edits) or instance.is_adopting
        self._items = store.plan(files, self.names) if planned["changed"] else []
        self._items += namespace_steps.taking(instance, Application(manifest), None)
        check(Plan(self._items), instance.options.consent_to_update)
        deploys = bool(files.edits) or (application.needed and manifest["spec"] != app.spec)
        spec = rollout.try_out(store, manifest, files, "PUT") if deploys else None
        handle = AppHandle(instance.argocd, app, without_lease)
        watching = self._readiness(handle, files.head, changed=False)
        if self._task.previews:
            if deploys:
                freeze.obey(instance.argocd, Application(manifest), app, instance.options.waiting)
            return {**planned, "code": instance.code, "uid": app.uid, **self._foresee(watching, manifest, spec)}
        if instance.options.review or instance.options.waiting.rolls_back:
            self._check_reach(manifest)
        if instance.options.review and spec and files.edits:
            raise self._propose(watching, manifest, spec, (kind, subject), planned)
        if deploys or (planned["changed"] and app.automation is not None and drift.to_apply(app)):
            self._require_deployable(Application(manifest))
        return self._deploy(watching, application, spec, (kind, subject), planned)

    def _deploy(
        self, watching: Readiness, application: Difference, spec: Json | None, named: tuple[str, str], planned: Json
    ) -> Json:
        instance, app, files, store, handle = self._instance, self._app, self.files, self._store, watching.handle
        (kind, subject), manifest = named, self._manifest(app)
        is_merged = instance.options.review and self._is_merged()
        changed = planned["changed"] or update.is_unfinished(instance) or is_merged
        if self._task.check_mode:
            passed = GateResult(handle, plan=self._checked(application).items)
            return {
                **planned,
                "changed": changed or watching.predict(),
                **rollout.result(store, passed, watching, files.head),
            }
        if not changed:
            with contextlib.suppress(NeedsLeaseError):
                watching.reach()
                return {**planned, **rollout.result(store, GateResult(handle), watching, files.head)}
        # A killed job may have committed a password, and not yet have let its Secret change.
        if not spec and (instance.operation.was_interrupted or is_merged) and generated_secrets.has_secrets(app):
            spec = rollout.try_out(store, manifest, files, "PUT")
        if spec:
            self._preview(watching, spec)
        plan = self._checked(application)
        with instance.leased(self._started(kind, handle)) as lease:
            return {
                **planned,
                **self._apply(lease, plan, subject, rewrites=application.needed or bool(spec)),
                "changed": True,
                "operation": lease.record.operation.id,
            }

    def _is_merged(self) -> bool:
        """Whether the last operation was a proposal, and the values have changed since."""
        last, shas = self._instance.record.changes[:1], self._store.shas
        return any(each.proposal and each.before and shas(each.before.commit) != shas(self.files.head) for each in last)

    def _foresee(self, watching: Readiness, manifest: Json, spec: Json | None) -> Json:
        # Check mode refreshes nothing by itself.
        watching.handle.refresh()
        watching.await_current()
        return effects.foresee(self._store, watching.handle, Application(manifest), self.files, spec)

    def _check_reach(self, manifest: Json) -> None:
        """A review covers values and addons, and a rollback the chart too. Neither covers the rest."""
        instance, app, code = self._instance, self._app, self._instance.code
        chart = {name: self._wanted[name] for name in versions.CHART if name in self._wanted}
        covered = Settings.of(app).overlaid({} if instance.options.review else chart)
        within = manifests.describe(self._store, covered, self.names, app)
        if not (instance.is_adopting or Difference("", comparable(within), comparable(manifest)).needed):
            return
        if instance.options.review:
            what = f"this task changes the Application {code}, and a review can show only values and addons"
            raise InputError(what, advice="Nothing was changed. Make that change in a task without review.")
        self._task.warn(
            f"A rollback of {code} restores its values, addons and chart, but not this task's other changes."
        )

    def _propose(
        self, watching: Readiness, manifest: Json, spec: Json, named: tuple[str, str], planned: Json
    ) -> LifecycleError:
        instance, proposal, (kind, subject) = self._instance, Proposal.of(self._store, self.files), named
        if proposal.is_complete or self._task.check_mode:
            return proposal.awaiting(**{**planned, "changed": not proposal.is_complete})
        self._preview(watching, spec)
        plan = self._checked(Difference("", None, None))
        shown = self._foresee(watching, manifest, spec) if self._effects.is_exact else {}
        started = self._started(kind, watching.handle).with_operation(
            proposal=proposal.branch, removes=self._surely_removed
        )
        with instance.leased(started.but(removed=instance.record.removed)) as lease:
            # Auto-sync deploys the merge by itself, so what guards that must be there now.
            self._write(
                AppHandle(instance.argocd, self._app, lease.fence),
                plan,
                lambda latest: self._guarded(latest.manifest(), {}),
            )
            if not proposal.is_pushed:
                self._store.propose(lease, self.files, subject, proposal.branch)
            proposal.request_review(
                subject, cluster_changes.as_markdown(shown) if shown else "It could not be previewed."
            )
            lease.close("pending")
        return proposal.awaiting(**{**planned, **shown})

    def _preview(self, watching: Readiness, spec: Json) -> None:
        try:
            self._app = watching.await_current()
            self._effects = effects.of_update(self._instance, watching.handle, spec)
        except GoneError:
            # The job that has taken the lease meanwhile has removed our preview, or the Application.
            raise OutdatedError from None

    def _checked(self, application: Difference) -> CheckedPlan:
        instance = self._instance
        writes, items = self.files.edits or self._items, list(self._items)
        rewrites = application.needed or self._effects.generated or self._effects.given or self._effects.items
        action = Action.OVERWRITE if marks.of_application(self._app) else Action.TAKE_OVER
        items += (
            [Item(self._app.as_resource(), action, yes("it has our mark, or is adopted"))]
            if rewrites or writes or instance.operation.was_interrupted
            else []
        )
        unseen = self._app.prunable if self._app.prunes and not self._effects.is_exact else []
        items += sparing_volumes(self._effects.items, unseen) if self._restores else self._effects.items
        return check(Plan(items), instance.options.consent_to_update)

    @property
    def _removed_earlier(self) -> list[Resource]:
        """What earlier changes have taken out of the chart. For a task with review, that includes the proposals."""
        record = self._instance.record
        proposed = [one for each in record.changes for one in each.removes] if self._instance.options.review else []
        return record.removed + proposed

    @property
    def _surely_removed(self) -> list[Resource]:
        return self._effects.removed if self._effects.is_exact else []

    def _started(self, kind: str, handle: AppHandle) -> Record:
        instance, app = self._instance, self._app
        removed = {each.key: each for each in self._removed_earlier + self._surely_removed}
        chosen = Settings.of(Application(self._manifest(app))).as_options()
        started = self._store.recorded(update.started(instance, kind, handle), self.names)
        is_current = compared_with_spec(app) and rollout.currency(self._store, self.files.head)(app)
        before = None if self._moves_values else versions.of(app, self.files.head, is_current=is_current)
        started = started.with_operation(before=before, restores=self._restores)
        return started.but(settings=chosen, removed=[*removed.values()])

    def _apply(self, lease: Lease, plan: CheckedPlan, subject: str, *, rewrites: bool) -> Json:
        instance, store = self._instance, self._store
        handle = AppHandle(instance.argocd, self._app, lease.fence)
        if self.files.edits:
            # What guards the rollout must be there before the commit that starts it.
            self._write(handle, plan, lambda latest: self._guarded(latest.manifest(), {}))
        commit = store.write(lease, self.files, subject)
        lease.note_operation(commit=commit)
        if instance.options.waiting.rolls_back:
            # After a kill, only this tells our commit from a later one.
            lease.save()
        update.forget(instance, lease, handle)
        if self._restores and self._app.syncing and (self.files.edits or rewrites):
            # The failed sync may hang in a hook, or try again and again.
            handle.end_sync(plan)
        if rewrites:
            self._write(handle, plan, lambda latest: self._guarded(self._manifest(latest), self._effects.given))
        preview.remove_abandoned(instance.argocd, self._app.site, lease.fence)
        rollout.render_anew(handle)
        reached = self._readiness(handle, commit, changed=True)
        was_cut_short = update.is_unfinished(instance) and generated_secrets.has_secrets(self._app)
        rollout.reach(reached, has_new_secrets=self._effects.has_new_secrets or was_cut_short)
        if instance.options.waiting.wait:
            extra = {each.key for each in handle.app.extra + reached.spare_hidden_claims()}
            lease.note(removed=[each for each in lease.record.removed if each.key in extra])
        lease.note(claims=volumes.with_present(lease.record.claims, handle))
        saved_application.keep_up(store, handle.app, lease)
        lease.close("succeeded", after=versions.of(handle.app, commit, is_current=instance.options.waiting.wait))
        taken = [
            each for each in plan.resources(Action.TAKE_OVER) if each.uid != handle.app.uid and each.group != "git"
        ]
        return rollout.result(store, GateResult(handle, taken, plan=plan.items), reached, commit)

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
        reached = rollout.readiness(self._store, handle, commit, changed=changed)
        reached.removed = self._removed_earlier + self._effects.removed
        return reached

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
        app = adoption.without_inline_values(app) if self._moves_values else app
        chosen = Settings.of(app).overlaid(self._wanted)
        if self._moves_values and "gitea_clone_url" not in self._wanted:
            chosen = dataclasses.replace(chosen, gitea_clone_url=instance.platform.defaults.get("gitea_clone_url", ""))
        return manifests.describe(self._store, chosen, self.names, app, instance.options.application)

    def _move_inline_values(self) -> None:
        instance, files, path = self._instance, self.files, self._store.layout.path
        helm = chart_source(self._app.sources).get("helm") or {}
        inline, present = inline_values(helm), files.stored(path)
        if present is None or same(together := merged(present, inline), inline):
            if not same(present, inline):
                files.start_from(path, (not helm.get("valuesObject") and helm.get("values")) or dump(inline))
            return
        # A killed adoption may have written it, with the task's own values.
        what = f"{path} in {self._store} has values that {instance.code} does not read yet"
        if self._store.layout.repo and not instance.record.values:
            raise LifecycleError("conflict", what, advice="Nothing was changed. Name a new file in values_path.")
        self._task.warn(f"{what}. They are deployed now, below its inline values.")
        if not same(together, present):
            files.start_from(path, dump(together))


def _require_same_release(app: Application, new: Application) -> None:
    before, after = (dig(chart_source(each.sources), "helm", "releaseName") or app.name for each in (app, new))
    if before != after:
        what = f"the release name of {app.name} is {before}. As {after} it would get new objects and empty volumes"
        raise LifecycleError("conflict", what, advice="That is a re-create: use the instance_recreate role.")
