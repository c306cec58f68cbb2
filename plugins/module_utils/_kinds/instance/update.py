"""The update of a live instance: one commit, the Application, and the wait for both."""

from __future__ import annotations

import dataclasses
import functools

from ..._argocd import clusters
from ..._base import clear_secrets
from ..._base.advice import remedy
from ..._base.errors import InputError, LifecycleError
from ..._base.masked_data import secret_values
from ..._base.resources import Resource
from ..._base.task import Json, dig
from ..._base.yaml_text import dump, merged, same
from ..._decide import markdown, previews, secret_keys, suspension
from ..._decide.comparison import compared_with_spec, difference
from ..._engine import results
from ..._engine.executor import Flow
from ..._engine.update import plan_update, started, update
from ..._model.application import Application
from ..._model.difference import Difference
from ..._model.goal import Goal
from ..._model.objects import Effects
from ..._model.plan import Plan, Step
from ..._model.record import UPDATE, Record, Version
from ..._model.steps import Close, PutApplication, Retain
from . import adoption, dependencies, grace, namespace_steps, saved_application, settings, suspending, versions
from .desired import DesiredInstance
from .instance import Instance
from .manifest import describe
from .review import Proposal
from .settings import Settings
from .steps import Commit, Propose
from .values import shadowing, stores, trial
from .values.layout import chart_source, inline_values


def to_options(instance: Instance, app: Application, coming: frozenset[str]) -> Flow[Json]:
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
            advice="Moving is a re-create, so use the instance_recreate role.",
        )
    if wanted.depends_on != present.depends_on and not instance.stays_suspended(app):
        yield Plan(steps=dependencies.awaiting(instance, wanted.depends_on, coming))
    change = ChangedInstance(instance, app, asked)
    if options.values:
        change.files.set_values(options.values)
        if not (change.files.edits or instance.is_adopting) and (hidden := shadowing.by_spec(app, options.values.data)):
            instance.task.warn(f"These values of {instance.code} have no effect: {shadowing.described(hidden)}.")
    verb = "Adopt" if instance.is_adopting else "Update the values of"
    return (yield from change.run(UPDATE, f"{verb} {instance.code}"))


class ChangedInstance(DesiredInstance):
    """The caller plans its edits in `files`, then calls `run`. `wanted` are the settings to change."""

    def __init__(self, instance: Instance, app: Application, wanted: Json, restores: Version | None = None) -> None:
        if instance.stays_suspended(app):
            # Nothing will be deployed, so there is nothing to wait for.
            waiting = dataclasses.replace(instance.options.waiting, wait=False)
            instance.options = dataclasses.replace(instance.options, waiting=waiting)
        super().__init__(instance)
        self._app, self._wanted, self._restores, self.is_rollback = app, wanted, restores, bool(restores)
        instance.require_layout(app)
        layout = instance.layout
        self.store = stores.at(instance, layout)
        self._moves_values = instance.is_adopting and layout.path not in layout.files(app)
        if not (layout.repo or instance.repo or self._moves_values):
            what = f"the Application {instance.code} has no repository {instance.repository} that we may see"
            advice = "Put that repository back or create it, and check this account's access."
            raise LifecycleError("not_found", what, advice=advice)
        self.files, self.names = self.store.files(), layout.own_files(app)
        if self._moves_values:
            self._move_inline_values()
        if instance.is_adopting and app.prunes:
            instance.task.warn(f"The auto-sync of {app.name} prunes, so a commit by hand can take a volume.")

    def run(self, kind: str, message: str) -> Flow[Json]:
        instance, app, options = self.instance, self._app, self._options
        self.kind, self._message = kind, message
        _require_same_release(app, Application(manifest := self._described(app)))
        if self._moves_values:
            self._require_no_secret_moves()
        if instance.task.previews:
            instance.task.secrets |= secret_values([*map(self.files.readable, self.names)])
        if self.files.edits or instance.is_adopting or len(self.names) > len(self.store.layout.own_files(app)):
            self.files.complete(self.names)
        if (options.review or options.waiting.rolls_back) and not instance.task.previews:
            self._check_reach(manifest)
        if self.is_proposal:
            return (yield from self._propose())
        return (yield from update(instance, self, app))

    def manifest(self, live: Application | None) -> Json:
        """An Application with nothing to change is left as it is, even without our sync option."""
        manifest = self._described(app := live or self._app)
        is_changed = self.edits_files or difference("", app, manifest).needed
        return settings.with_fail_on_shared_resource(manifest, on=True) if is_changed else manifest

    def differences(self, application: Difference) -> list[Difference]:
        instance, found = (
            self.instance,
            [*self.store.differences(), *self.files.differences(self.instance.code), application],
        )
        if application.needed:
            after = Application(self.manifest(self._app))
            after.metadata["uid"] = self._app.uid
            found += saved_application.differences(self.store, after)
        adopted = [Difference(f"record of {instance.code}", None, {"adopted": True})] if instance.is_adopting else []
        rotated = Difference(
            f"Secrets of {instance.code}", {"rotated": []}, {"rotated": [*self._options.rotate_secrets]}
        )
        return [*found, *adopted, rotated]

    def plan(self, new: Application) -> Plan:
        differences = [*self.store.differences(), difference("", self._app, new.raw)]
        writes = self.edits_files or self.instance.is_adopting or any(each.needed for each in differences)
        items = self.store.plan(self.files, self.names) if writes else []
        items += grace.in_change(self.instance.task, self.instance.record, self._app, self._options)
        return Plan(items + namespace_steps.taking(self.instance, new, looks=False))

    def rehearse(self, manifest: Json, live: Application | None) -> None:
        instance = self.instance
        if not self.edits_files and self._described(self._app)["spec"] == self._app.spec:
            return
        trial.rehearse(self.store, manifest, self.files, "PUT")
        if Application(manifest).automation is not None or self._options.review:
            return
        why = (
            f"{instance.code} is suspended" if self._app.is_suspended else f"auto-sync of {instance.code} is turned off"
        )
        paused = f"{why}, so nothing deploys a change"
        if self._options.waiting.wait:
            advice = ("Nothing was changed. Turn it on again.", remedy("To only store the change, set", wait=False))
            raise LifecycleError("conflict", paused, advice=advice)
        instance.task.warn(
            f"The change is only stored: {paused}. {'A resume' if self._app.is_suspended else 'argocd_sync'} does."
        )

    @property
    def is_pending(self) -> bool:
        if self._options.suspended is False and self.instance.record.due_at:
            return True
        is_unsettled = any(each.key in secret_keys.unsettled(self._app) for each in self._app.rendered)
        return is_unsettled and not self._app.is_suspended

    @property
    def _resumes(self) -> bool:
        return self._app.awaits_resume and self._options.suspended is False

    @property
    def is_proposal(self) -> bool:
        return self._options.review and self.edits_files and not self.instance.task.previews

    @functools.cached_property
    def _has_been_merged(self) -> bool:
        last, shas = self.instance.record.changes[:1], self.store.shas
        return any(each.proposal and each.before and shas(each.before.commit) != shas(self.files.head) for each in last)

    @property
    def is_merged(self) -> bool:
        return self._options.review and self._has_been_merged

    def recorded(self, record: Record, effects: Effects) -> Record:
        app = self.instance.latest()
        is_current = compared_with_spec(app) and self.is_current(app)
        before = None if self._moves_values else versions.of(app, self.files.head, is_current=is_current)
        removed = {each.key: each for each in self._removed_earlier + (effects.removed if effects.is_exact else [])}
        record = self.store.recorded(record, self.names).with_operation(before=before, restores=self._restores)
        return record.but(
            grace=None if self._options.suspended is False else record.grace,
            settings=Settings.of(Application(self._described(app))).as_options(),
            removed=[*removed.values()],
        )

    def first_steps(self, effects: Effects) -> list[Step]:
        """What guards the rollout must be there before the commit that starts it."""
        guarding = PutApplication(lambda app: results.with_sync_due(self._guarded(app.manifest(), effects), effects))
        waking = [suspending.waking(self.instance.handle)] if self._resumes else []
        return [*([guarding] if self.edits_files else []), Commit(self.store, self.files, self._message), *waking]

    def edited(self, latest: Application, effects: Effects) -> Json:
        """Only a rendering tells whether FailOnSharedResource would fail each sync."""
        manifest = self._described(latest)
        if effects.is_exact and not effects.rendered:
            return manifest
        return secret_keys.releasing(self._guarded(manifest, effects), effects.passwords)

    def goal(self, goal: Goal, effects: Effects) -> Goal:
        removed, rotates = self._removed_earlier + effects.removed, bool(effects.passwords.released)
        return (
            super()
            .goal(goal, effects)
            .but(removed=removed, rotates=rotates, renders_anew=True, is_sync_due=self._resumes)
        )

    def _propose(self) -> Flow[Json]:
        instance, proposal = self.instance, Proposal.of(self.store, self.files)
        if proposal.is_complete:
            raise proposal.awaiting(changed=False)
        planned = yield from plan_update(instance, self, self._app)
        yield planned.plan
        if instance.task.check_mode:
            raise proposal.awaiting(**planned.result)
        effects = planned.effects
        shown = previews.of(instance.task, planned.plan, effects.rendered) if effects.is_exact else {}
        record = started(instance, self, effects).but(removed=instance.record.removed)
        record = record.with_operation(proposal=proposal.branch, removes=effects.removed if effects.is_exact else [])
        text = markdown.of(shown) if shown else "It could not be previewed."
        steps = [
            instance.begin(record),
            # Auto-sync deploys the merge by itself, so what guards that must be there now.
            PutApplication(lambda app: self._guarded(app.manifest(), effects)),
            Retain(effects.outliving),
            Propose(proposal, self.files, self._message, text),
            Close("pending"),
        ]
        yield Plan(steps=steps)
        raise proposal.awaiting(**{**planned.result, **shown})

    def _check_reach(self, manifest: Json) -> None:
        """A review covers values and addons, and a rollback the chart too. Neither covers the rest."""
        instance, app, code = self.instance, self._app, self.instance.code
        chart = {name: self._wanted[name] for name in versions.CHART if name in self._wanted}
        covered = Settings.of(app).overlaid({} if instance.options.review else chart)
        within = describe(self.store, covered, self.names, app)
        if not (instance.is_adopting or difference("", Application(within), manifest).needed):
            return
        if instance.options.review:
            what = f"this task changes the Application {code}, and a review can show only values and addons"
            raise InputError(what, advice="Nothing was changed. Make that change in a task without review.")
        self.instance.task.warn(
            f"A rollback of {code} restores its values, addons and chart, but not this task's other changes."
        )

    @property
    def _removed_earlier(self) -> list[Resource]:
        """What earlier changes have taken out of the chart. For a task with review, that includes the proposals."""
        record = self.instance.record
        return record.removed + [one for each in record.changes for one in each.removes if self._options.review]

    def _guarded(self, manifest: Json, effects: Effects) -> Json:
        holding = secret_keys.holding(manifest, effects.passwords)
        return settings.with_fail_on_shared_resource(holding, on=not effects.shares_objects)

    def _described(self, app: Application) -> Json:
        instance = self.instance
        app = adoption.without_inline_values(app) if self._moves_values else app
        chosen = Settings.of(app).overlaid(self._wanted)
        if self._moves_values and "gitea_clone_url" not in self._wanted:
            chosen = dataclasses.replace(chosen, gitea_clone_url=instance.platform.defaults.get("gitea_clone_url", ""))
        resumes = self._options.suspended is False
        base = Application(suspension.resumed(app.manifest())) if resumes or app.is_suspended else app
        manifest = describe(self.store, chosen, self.names, base, self._options.application)
        return suspension.still_suspended(app, manifest) if app.is_suspended and not resumes else manifest

    def _require_no_secret_moves(self) -> None:
        path, given = self.store.layout.path, self._options.values
        allowed = merged(self.files.readable(path) or {}, given.data if given else {})
        text = dig(chart_source(self._app.sources), "helm", "values") or ""
        comments = ["comment with a secret"] if self._moves_values and clear_secrets.commented(text) else []
        if found := clear_secrets.paths(self.files.meaning(path), allowed) + comments:
            what = f"{self.instance.code} cannot be adopted: its inline {', '.join(found)} would go to git in clear"
            advice = "Move that to a Secret or to a Helm parameter first. If it may go to git, give it in values."
            raise LifecycleError("conflict", what, advice=advice)

    def _move_inline_values(self) -> None:
        instance, files, path = self.instance, self.files, self.store.layout.path
        helm = chart_source(self._app.sources).get("helm") or {}
        inline, present = inline_values(helm), files.stored(path)
        if present is None or same(together := merged(present, inline), inline):
            if not same(present, inline):
                files.start_from(path, (not helm.get("valuesObject") and helm.get("values")) or dump(inline))
            return
        # A killed adoption may have written it, with the task's own values.
        what = f"{path} in {self.store} has values that {instance.code} does not read yet"
        if self.store.layout.repo and not instance.record.values:
            raise LifecycleError("conflict", what, advice="Nothing was changed. Name a new file in values_path.")
        self.instance.task.warn(f"{what}. They are deployed now, below its inline values.")
        if not same(together, present):
            files.start_from(path, files.edited(path, together))


def _require_same_release(app: Application, new: Application) -> None:
    before, after = (dig(chart_source(each.sources), "helm", "releaseName") or app.name for each in (app, new))
    if before != after:
        what = f"the release name of {app.name} is {before}. As {after} it would get new objects and empty volumes"
        raise LifecycleError("conflict", what, advice="That is a re-create: use the instance_recreate role.")
