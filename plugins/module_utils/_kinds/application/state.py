"""Brings one Application to the state that a task asks for."""

from __future__ import annotations

import contextlib
import dataclasses

from ..._argocd import (
    applications,
    clusters,
    generated_secrets,
    preview,
    prune,
    schema,
    takeover,
    temporary_apps,
    tracking,
)
from ..._argocd.client import ArgoCD
from ..._argocd.handle import AppHandle, GoneError
from ..._argocd.owned_objects import Managed
from ..._argocd.takeover import INHERITING
from ..._base.advice import remedy
from ..._base.errors import InputError, LifecycleError
from ..._base.fence import OutdatedError, no_lock
from ..._base.masking import masked
from ..._base.options import typed
from ..._base.task import Json, Task, dig
from ..._base.versions import Since
from ..._decide import drift, gate, phases
from ..._decide.checks import Consent, check
from ..._decide.comparison import equivalent, same_sources
from ..._decide.phases import Facts, Step
from ..._engine import rollback
from ..._engine.changes import NAMED_BY_TASK, Difference, compared
from ..._engine.journal import NoJournal
from ..._model.application import LEDGER, WITNESS, Application
from ..._model.evidence import Cause, known, unknown
from ..._model.options import DeleteOptions, WaitOptions
from ..._model.outcome import Outcome
from ..._model.plan import PROTECTED, Action, CheckedPlan, Hazard, Item, Plan
from ..declared import Declared, comparable
from . import cluster_changes, freeze, previous_spec
from . import gate as create_gate
from .delete import verify
from .delete.cascade import ApplicationDelete
from .gate import Gate, GateResult
from .rollout import Readiness

MOST_LOOKS = 50


@dataclasses.dataclass(frozen=True)
class Options:
    state: str
    ignore_fields: list[str]
    preflight: bool
    validate: bool
    guard: bool
    waiting: WaitOptions
    deleting: DeleteOptions
    project: str | None = None


def asked(task: Task) -> tuple[Declared, Options]:
    params = task.params
    options = typed(Options, params, waiting=typed(WaitOptions, params), deleting=DeleteOptions.of(params))
    declared = Declared(task, "Application", options.ignore_fields)
    in_spec = dig(declared.spec, "project")
    if options.project and in_spec and in_spec != options.project:
        raise InputError(f"project is {options.project}, but spec.project is {in_spec}")
    if options.state == "absent" or options.preflight:
        options.deleting.refuse_contradictions()
    return declared, options


def described(app: Application) -> Json:
    metadata = {"labels": app.labels, "annotations": app.annotations, "finalizers": app.finalizers}
    return {**app.summary(), **masked({**metadata, "spec": app.spec})}


class ApplicationState:
    """Works without a ledger. With one, `_operations` uses the same steps under its lease."""

    def __init__(self, argocd: ArgoCD, declared: Declared, options: Options) -> None:
        self._argocd, self._task, self._declared, self._options = argocd, argocd.task, declared, options
        self._name, in_spec = declared.name, dig(declared.spec, "project")
        self._project = options.project or (in_spec if isinstance(in_spec, str) else None)
        # Set in a rollback.
        self._failed_spec: Json | None = None

    def converge(self) -> Json:
        if self._options.state == "absent":
            return self.absent()
        return rollback.on_failure(self._task, self._options.waiting, self.present, lambda _: self._roll_back())

    def _roll_back(self) -> bool:
        app = self._find(only_in_project=False)
        if not (app and (spec := previous_spec.of(app))):
            return False
        self._declared, self._failed_spec = self._declared.with_spec(spec), app.spec
        self._options = dataclasses.replace(self._options, deleting=DeleteOptions(uid=self._options.deleting.uid))
        self.present()
        return True

    def _foresee(self, app: Application | None, consent: Consent) -> Json:
        new = Application(manifest := self._manifest(app))
        self._check(manifest, "PUT" if app else "POST")
        handle = AppHandle(self._argocd, app) if app else None
        if handle:
            handle.refresh()
            handle.require()

        def planner(rendered: list[Managed]) -> list[Item]:
            taken = takeover.by_update(self._argocd, handle.app if handle else new, rendered) + self._unseen(
                new, rendered
            )
            return taken + (self._pruning(handle, new, rendered, also_spared=True) if handle else [])

        found = cluster_changes.foresee(self._argocd, handle.app if handle else new, new.spec, planner, consent)
        return {**compared(self._task, [self._difference(app, manifest)]), "uid": app and app.uid, **found}

    def _find(self, *, only_in_project: bool) -> Application | None:
        find = applications.find_in_project if only_in_project else applications.find
        return find(self._argocd, self._name, self._declared.namespace, self._project)

    def _warn_of_ledger(self, app: Application) -> None:
        if mark := app.annotations.get(LEDGER):
            self._task.warn(f"{app.name} belongs to the ledger {mark}, whose lock and record this task does not use.")

    def absent(self) -> Json:
        options = self._options.deleting
        app = self._find(only_in_project=True)
        if not app or options.uid not in (None, app.annotations.get(WITNESS, app.uid)):
            return {"changed": False, **Outcome(options.uid).result()}
        if app.is_temporary:
            outcome = self._remove_temporary(app, options)
        else:
            self._warn_of_ledger(app)
            deletion = ApplicationDelete(AppHandle(self._argocd, app), options)
            outcome = deletion.predict() if self._task.check_mode else deletion.run(NoJournal())
        if options.wait:
            outcome = outcome.accepted(self._name, force=options.force)
        self._task.warn(*outcome.warnings(self._name))
        return {
            **compared(self._task, [self._difference(app, None)]),
            **outcome.result(),
            "changed": options.wait or not app.terminating,
            "msg": outcome.summary(self._name, check_mode=self._task.check_mode),
        }

    def _remove_temporary(self, app: Application, options: DeleteOptions) -> Outcome:
        """A witness is left by a delete that was killed while it checked; a probe by a create, and it owns nothing."""
        outcome = Outcome(app.annotations.get(WITNESS, app.uid))
        if self._task.check_mode:
            return outcome
        if WITNESS in app.annotations:
            unlisted = outcome.but(seen=unknown(Cause.NOT_RECORDED, "the job that listed its objects was killed"))
            return verify.prove(self._argocd, app.site, unlisted, options, no_lock)
        temporary_apps.remove(AppHandle(self._argocd, app))
        if (found := self._find(only_in_project=False)) and found.uid == app.uid:
            raise GoneError(self._name)
        return outcome

    def present(self) -> Json:
        for _ in range(MOST_LOOKS):
            with contextlib.suppress(OutdatedError):
                return self._present()
        raise GoneError(self._name)

    def _present(self) -> Json:
        options = self._options
        found = self._find(only_in_project=bool(options.project))
        app = None if not found or found.is_temporary else found
        if options.preflight:
            uid = found and found.uid
            replaces = phases.uid_to_replace(
                asked=options.deleting.uid, interrupted=None, live=uid or None, recorded=None, moves=False
            )
            return {**self._preflight(found, INHERITING), "replaces": replaces}
        if self._task.previews and not (app and app.terminating):
            return self._foresee(app, INHERITING)
        facts = Facts(known(bool(app)), terminating=bool(app and app.terminating))
        step = phases.next_step(facts.phase, gate.request_of(options.waiting))
        if not app or step is Step.CREATE:
            return self._create(found)
        if step is Step.UPDATE and app.uid != options.deleting.uid:
            return self._update(app)
        self._check(self._manifest(None), None)
        if step is Step.REFUSE:
            raise create_gate.terminating(self._argocd, app)
        if self._task.check_mode:
            return self._create(None)
        if step is Step.UPDATE:
            raise gate.still_there(self._name, app.uid)
        create_gate.await_cascade(self._argocd, app, options.waiting)
        raise OutdatedError

    def _obey_freeze(self, new: Application, live: Application | None) -> None:
        if new.automation is not None and freeze.obey(self._argocd, new, live, self._options.waiting):
            raise OutdatedError

    def _preflight(self, app: Application | None, consent: Consent) -> Json:
        self._check(manifest := self._manifest(None), "POST")
        new, waiting = Application(manifest), self._options.waiting
        if self._options.guard:
            applications.require_update_right(self._argocd, new.site)
        if (app or new.automation is not None) and freeze.obey_before_delete(self._argocd, new, app, waiting):
            raise OutdatedError
        if app and not (app.is_temporary or app.terminating) and self._may_preview(new):
            with preview.previewing(self._argocd, app, new.project, no_lock) as trial:
                rendered = trial.render(new.spec) if trial else []
            taken = takeover.by_update(self._argocd, app, rendered, Hazard.EARLIER_DATA)
            check(Plan(taken + self._unseen(new, rendered)), consent)
        return {"changed": False, "uid": app and app.uid, "application": app and described(app), "gate_checked": False}

    def _manifest(self, app: Application | None) -> Json:
        manifest = self._declared.manifest(app.raw if app else None)
        if self._failed_spec and not (
            app and any(equivalent(app.spec, each) for each in (self._failed_spec, manifest["spec"]))
        ):
            raise LifecycleError(
                "conflict",
                f"someone else has changed or deleted {self._name} meanwhile",
                advice="That change was kept.",
            )
        project = manifest["spec"].get("project") or self._project or (app.project if app else "default")
        manifest["spec"] = {**manifest["spec"], "project": project}
        annotations, protected = manifest["metadata"]["annotations"], self._options.deleting.protected
        if protected is not None:
            annotations.pop(PROTECTED, None)
            annotations.update({PROTECTED: "true"} if protected else {})
        return manifest

    def _difference(self, app: Application | None, manifest: Json | None) -> Difference:
        return Difference(f"Application {self._name}", comparable(app.raw if app else None), comparable(manifest))

    def _check(self, manifest: Json, rehearsal: str | None) -> None:
        schema.check(self._argocd, "Application", manifest["spec"])
        _require_fields(manifest["spec"])
        new = Application(manifest)
        if new.spec.get("sourceHydrator") and (self._options.guard or self._options.waiting.wait):
            what = "the create gate and the wait cannot follow an Application with a sourceHydrator"
            raise InputError(what, advice=remedy("To store it without them, set", guard=False, wait=False))
        relies_on_option = new.prunes and tracking.app_option("Prune", new)
        if relies_on_option and not self._argocd.has(Since.ARGOCD_APP_LEVEL_OPTIONS):
            what = (
                f"Argo CD {self._argocd.version} ignores the sync option Prune of an Application, and would prune all"
            )
            raise InputError(what, advice="Turn automated.prune off, or put the option on each object.")
        if rehearsal:
            applications.rehearse(self._argocd, manifest, validate=self._options.validate, method=rehearsal)

    def _create(self, temporary: Application | None) -> Json:
        # The real run needs no rehearsal: its first write is validated in the same way.
        manifest, result = self._planned_create(rehearses=self._task.check_mode)
        if self._task.check_mode:
            return result
        probing = Gate(self._argocd, self._options.waiting, manifest, INHERITING, self._options.validate)
        return {**result, **self._reach(self._pass(probing, temporary), changed=True)}

    def _planned_create(self, *, rehearses: bool) -> tuple[Json, Json]:
        """Return the manifest, and the result for check mode."""
        self._check(manifest := self._manifest(None), "POST" if rehearses else None)
        self._obey_freeze(Application(manifest), None)
        result = compared(self._task, [self._difference(None, manifest)])
        return manifest, {**result, "uid": None, "inherited": [], "plan": [], "gate_checked": False}

    def _pass(self, probing: Gate, temporary: Application | None) -> GateResult:
        passed = probing.pass_through(temporary) if self._options.guard or temporary else probing.create_unguarded()
        self._declared.confirm(probing.manifest, passed.handle.app.raw)
        return passed

    def _update(self, app: Application) -> Json:
        handle = AppHandle(self._argocd, app)
        result, plan = self._planned_update(handle, INHERITING)
        if result["changed"]:
            self._warn_of_ledger(app)
        return {**result, **self._carry_out_update(handle, plan, changed=result["changed"])}

    def _planned_update(self, handle: AppHandle, consent: Consent) -> tuple[Json, CheckedPlan]:
        app, items = handle.app, []
        manifest = self._manifest(app)
        result, new = compared(self._task, [self._difference(app, manifest)]), Application(manifest)
        if result["changed"]:
            self._check(manifest, "PUT")
            if _changes_rendering(app, new) or drift.to_apply(app):
                self._obey_freeze(new, app)
            effects = self._effects(handle, new)
            items = [Item(app.as_resource(), Action.OVERWRITE, NAMED_BY_TASK), *(effects or [])]
            if self._failed_spec:
                items = rollback.sparing_volumes(items, app.prunable if effects is None and new.prunes else [])
            self._edited(app)
        # Here protected: false takes the mark off this Application, and says nothing of its children.
        accepted = self._options.deleting.consent.hazards - {Hazard.PROTECTED}
        return result, check(Plan(items), Consent(consent.hazards | accepted))

    def _carry_out_update(self, handle: AppHandle, plan: CheckedPlan, *, changed: bool) -> Json:
        if changed and not self._task.check_mode:
            site, written = handle.app.site, handle.replace(self._edited, plan)
            if written.terminating:
                raise GoneError(self._name)
            self._declared.confirm(self._manifest(written), written.raw)
            preview.remove_abandoned(self._argocd, site, handle.fence)
            if (
                self._failed_spec
                and written.syncing
                and not same_sources(written.last_sync.get("syncResult") or {}, written)
            ):
                # The failed sync may hang in a hook, or try again and again.
                handle.end_sync(plan)
        return self._reach(GateResult(handle, plan.resources(Action.TAKE_OVER), plan=plan.items), changed=changed)

    def _may_preview(self, new: Application) -> bool:
        """A plugin may render by the Application's name, which a preview cannot have."""
        has_plugin = any("plugin" in source for source in new.sources)
        is_wanted = (self._options.guard and self._options.validate) or bool(self._failed_spec)
        return is_wanted and bool(new.sources) and not (has_plugin or self._task.check_mode)

    def _effects(self, handle: AppHandle, new: Application) -> list[Item] | None:
        """Plan what auto-sync will take over and prune once the new spec is written. Give None without a preview."""
        app = handle.app
        same = not _changes_rendering(app, new)
        same_policy = equivalent([app.automation, app.sync_options], [new.automation, new.sync_options])
        if new.automation is None or (same and same_policy):
            return []
        if not self._may_preview(new):
            return None
        with preview.previewing(self._argocd, app, new.project, no_lock) as trial:
            if not trial:
                return None
            rendered = trial.render(new.spec)
            ignores_secrets = any(
                each.get("kind") in ("Secret", "*") for each in new.spec.get("ignoreDifferences") or []
            )
            changes_secrets = generated_secrets.compared(rendered)[1] and not ignores_secrets
            may_compare = changes_secrets and not app.condition("ComparisonError") and app.project == new.project
            if may_compare and (keys := generated_secrets.find(handle, trial)):
                self._task.warn(
                    f"The source of {app.name} makes these at random, so each rendering changes them: "
                    f"{generated_secrets.described(keys)}. To keep them, list them in spec.ignoreDifferences and add "
                    f"the sync option {generated_secrets.RESPECT}."
                )
        taken = takeover.by_update(self._argocd, app, rendered) + self._unseen(new, rendered)
        return taken + self._pruning(handle, new, rendered, also_spared=False)

    def _pruning(
        self, handle: AppHandle, new: Application, rendered: list[Managed], *, also_spared: bool
    ) -> list[Item]:
        app = handle.app
        moves = clusters.same(self._argocd, app.site, new.site, both_in_use=True).is_no
        leaving = cluster_changes.leaving(handle, rendered) if not moves and (new.prunes or also_spared) else []
        # The objects are those of the present spec, but the new policy decides their fate.
        judged = AppHandle(
            self._argocd, Application({**app.raw, "spec": {**app.spec, "syncPolicy": new.spec.get("syncPolicy")}})
        )
        return prune.with_risks(judged, prune.plan(judged, leaving, leaving if new.prunes else [], volumes=True)).items

    def _unseen(self, new: Application, rendered: list[Managed]) -> list[Item]:
        """Plan the takeovers that only a ledger knows of."""
        return []

    def _edited(self, latest: Application) -> Json:
        if latest.terminating:
            raise GoneError(self._name)
        manifest = self._manifest(latest)
        if self._failed_spec:
            return previous_spec.dropped(Application(manifest))
        return previous_spec.kept(manifest, latest) if self._options.waiting.rolls_back else manifest

    def _is_as_asked(self, app: Application) -> bool:
        return equivalent(self._manifest(app)["spec"], app.spec)

    def _reach(self, passed: GateResult, *, changed: bool) -> Json:
        options = self._options
        readiness = Readiness(
            passed.handle, options.waiting, is_as_asked=self._is_as_asked, deleting=options.deleting, changed=changed
        )
        if self._task.check_mode:
            app, changed = passed.handle.app, changed or readiness.predict()
        else:
            app, changed = readiness.reach(), readiness.changed
            if previous_spec.ANNOTATION in app.annotations and options.waiting.rolls_back:
                own = check(Plan([Item(app.as_resource(), Action.OVERWRITE, NAMED_BY_TASK)]))
                app, changed = passed.handle.replace(previous_spec.dropped, own), True
        return {"changed": changed, "uid": app.uid, "application": described(app), **passed.result()}


def _changes_rendering(app: Application, new: Application) -> bool:
    return not equivalent([app.sources, app.site.destination], [new.sources, new.site.destination])


def _require_fields(spec: Json) -> None:
    if not (dig(spec, "destination", "server") or dig(spec, "destination", "name")):
        raise InputError("spec.destination needs a server or a name")
    listed = spec.get("sources")
    if not listed and spec.get("source") is None and not spec.get("sourceHydrator"):
        raise InputError("spec.source is missing", advice="Give source, or a list in sources.")
    for index, source in enumerate(listed or [spec.get("source")]):
        if not dig(source, "repoURL") and not spec.get("sourceHydrator"):
            raise InputError(f"spec.{f'sources[{index}]' if listed else 'source'}.repoURL is missing or empty")
