"""What the delete of an instance adds: its dependants, its saved Application, and the repository last."""

from __future__ import annotations

import dataclasses
import functools

from ..._argocd import clusters
from ..._base.errors import LifecycleError
from ..._base.resources import Resource
from ..._base.task import Json
from ..._decide.checks import live_cluster
from ..._decide.phases import Next
from ..._engine import delete
from ..._engine.converge import converge
from ..._engine.delete import Deletion, Ended
from ..._engine.executor import Flow
from ..._engine.turn import await_turn
from ..._model.application import APPLICATION, Application
from ..._model.difference import Difference, compared
from ..._model.evidence import known, yes
from ..._model.operation_options import OperationOptions
from ..._model.outcome import Outcome, with_volumes
from ..._model.plan import Action, Hazard, Item, Plan, Risk, Step
from ..._model.record import Intent, Record, Stage
from ..._model.site import Site
from . import dependencies, grace, marks, namespace_steps, saved_application, settings, suspending
from .instance import Instance
from .options import InstanceOptions
from .platform import Platform
from .settings import Settings
from .steps import Archive, RemoveNamespace
from .values import stores
from .values.store import ValuesStore


def absent(platform: Platform, options: InstanceOptions, going_too: frozenset[str] = frozenset()) -> Json:
    """`going_too` are instances that check mode and a grace period must take for deleted."""
    look = functools.partial(Instance, platform, options)
    if options.delete_after:
        return {"code": options.code, **converge(look, lambda instance: _begin_grace(instance, going_too))}
    found = delete.absent(look, lambda instance: InstanceDelete(instance, instance.options, going_too))
    return {"code": options.code, **found}


def _begin_grace(instance: Instance, going_too: frozenset[str]) -> Flow[Json]:
    """The delete is checked now, and again when it is due."""
    options, code = instance.options, instance.code
    app = yield from await_turn(instance, InstanceDelete)
    if not app and instance.is_repair:
        what = f"the Application of {code} has gone, so there is nothing to suspend"
        raise LifecycleError("conflict", what, advice="Create it again, or delete it without delete_after.")
    if not app or options.uid not in (None, app.uid):
        return {"changed": False, **Outcome(options.uid).result(), "msg": f"{code}: there is nothing to delete."}
    marks.require(f"the Application {code}", marks.of_application(app))
    deletion = InstanceDelete(instance, options, going_too)
    cascade = yield from deletion.plan(app)
    period = grace.of(instance.record, app, options, deletion.intent, instance.entry.now())
    found = yield from suspending.suspend(instance, app, period)
    told = f"{code}: is suspended, and due for its delete at {period.due_at}{with_volumes(cascade.intended().deleted)}."
    return {**Outcome(app.uid).result(), **found, "due_at": period.due_at, "msg": told}


class InstanceDelete(Deletion[Instance]):
    RESTORE = "Run the playbook instance_restore"

    def __init__(
        self,
        instance: Instance,
        options: OperationOptions,
        going_too: frozenset[str] = frozenset(),
        *,
        accepts_leftovers: bool = False,
    ) -> None:
        self._only_if_due, period = isinstance(options, InstanceOptions) and options.if_due, instance.record.grace
        if isinstance(options, InstanceOptions) and options.if_due and period:
            options = grace.as_recorded(options, period)
        renews, earlier = isinstance(options, InstanceOptions) and options.delete_after, None
        if period and instance.record.due_at:
            earlier = period.intent if renews else grace.keeping(period.intent)
        super().__init__(instance, options, earlier, accepts_leftovers=accepts_leftovers)
        self._going_too, fate = going_too, self._intent.repo_on_delete
        self._place: Json = {}
        keeps_namespace = self._intent.keep_namespace
        if isinstance(options, InstanceOptions):
            self._place, fate = options.settings, options.repo_on_delete or fate
            if instance.is_adopting and instance.layout.repo and not (fate or options.layout):
                # The task has not named these files.
                fate = "keep"
            keeps_namespace = keeps_namespace if options.keep_namespace is None else options.keep_namespace
        elif options.reuse_data:
            # The create that finishes this delete needs the repository and the Namespace.
            fate, keeps_namespace = "archive" if fate == "delete" else fate, True
        self._intent = dataclasses.replace(self._intent, repo_on_delete=fate, keep_namespace=keeps_namespace)
        self._namespace = namespace_steps.Removal(instance, self._options, is_kept=bool(keeps_namespace))

    @functools.cached_property
    def _store(self) -> ValuesStore:
        return stores.at(self._subject, self._subject.layout)

    def run(self, step: Next) -> Flow[Ended]:
        instance = self._subject
        if self._only_if_due and not self._is_due():
            return Outcome(), {"changed": False, "msg": f"{instance.code}: is not due."}
        if not (instance.entry.version or instance.occupant or instance.repo):
            self._task.warn(f"There has never been an instance {instance.code} in the ledger {instance.ledger.mark}.")
        return (yield from super().run(step))

    @property
    def intent(self) -> Intent:
        return self._intent

    def _is_due(self) -> bool:
        """The lease is taken against this record, so a task that takes the instance back comes before or not at all."""
        instance, app, period = self._subject, self._subject.app, self._subject.record.grace
        if not (period and grace.is_over(instance.record.due_at, instance.entry.now())):
            return False
        if app and not (app.uid == period.uid and (app.terminating or suspending.is_stopped(instance.handle))):
            what = f"{instance.code} is due for its delete, but someone has started it again by hand"
            raise LifecycleError("conflict", what, advice="Take it back with suspended: false, or delete it.")
        return True

    def _plan_tenant(self, app: Application | None, site: Site | None, *, is_living: bool) -> list[Item]:
        """Plan the end of the tenant as a whole. That is more than its Application, which may be gone or going."""
        instance, options = self._subject, self._options
        tenant = app.as_resource() if app else Resource(*APPLICATION, site.app_namespace if site else "", instance.code)
        if app:
            self._require_place(app)
        is_protected = Settings.of(app).protected if app else bool(instance.record.settings.get("protected"))
        risks = [Risk(Hazard.PROTECTED, known(is_living and is_protected, f"{instance.code} is protected"))]
        if is_living and not ((app and app.terminating) or options.ignore_dependants):
            risks.append(dependencies.of_dependants(instance, self._going_too))
        if site and options.cluster_dead_for is not None:
            risks.append(live_cluster.risk(site, clusters.dead(instance.argocd, site, options.cluster_dead_for)))
        if app and is_living:
            self._store.require_retirable(self._repo_fate(instance.record))
            if not (self._namespace.is_kept or options.keep_volumes):
                namespace_steps.require_right_to_remove(instance, app, options)
        return [Item(tenant, Action.DELETE, yes("the ledger has it, or it is adopted"), tuple(risks))]

    def _require_place(self, app: Application) -> None:
        asked = self._place
        self._subject.require_place(app, asked)
        if asked.get("destination"):
            there = dataclasses.replace(app.site, destination=Settings().overlaid(asked).target)
            if not clusters.same(self._subject.argocd, there, app.site, both_in_use=True).is_yes:
                what = f"{app.name} is on {app.site.cluster}, not on {asked['destination']}"
                raise LifecycleError("conflict", what, advice="If that is the one you mean, leave destination out.")

    def _recorded_intent(self, *, resuming: bool) -> Intent:
        instance = self._subject
        found = instance.operation.intent.repository if resuming else instance.repo["id"] if instance.repo else None
        return dataclasses.replace(self._intent, repository=found)

    def _started(self, uid: str | None, stage: Stage, *, resuming: bool) -> Record:
        record, app = super()._started(uid, stage, resuming=resuming), self._subject.app
        if app and not record.values:
            # A delete with adopt is the first to know of the files.
            with self._store.as_far_as_possible(must=self._asked.reuse_data):
                return self._store.recorded(record, self._store.layout.own_files(app))
        return record

    def _after_proof(self, outcome: Outcome) -> Flow[Outcome]:
        if not self._subject.app or self._subject.app.uid == outcome.uid:
            outcome = yield Plan(steps=[RemoveNamespace(self._namespace, outcome)])
        return outcome

    def _settings(self, app: Application) -> Json:
        return Settings.of(app).as_options()

    def _first_steps(self, app: Application) -> list[Step]:
        """With reuse_data, a create is to follow, which must find the saved Application."""
        store, must = self._store, self._asked.reuse_data
        if store.layout.path not in store.layout.files(app):
            self._task.warn(f"{app.name} reads no values file of ours, so a restore may not bring its values back.")
        with store.as_far_as_possible(must=must):
            return saved_application.steps(store, app, must=must)
        return []

    def _close(self, status: str) -> Flow[None]:
        # Another tool may have made a successor, whose repository this now is.
        app, repo, operation = self._subject.app, self._subject.repo, self._lease.record.operation
        refusal, fate = None, self._repo_fate(self._lease.record)
        if not ((app and app.uid != operation.uid) or (repo and repo["id"] != operation.intent.repository)):
            refusal = yield Plan(self._store.retiring(fate)[1], [Archive(self._store, fate)])
        yield from super()._close(status)
        if refusal:
            raise refusal

    def _repo_fate(self, record: Record) -> str:
        fate = self._intent.repo_on_delete or "archive"
        if fate == "delete" and self._subject.repo and record.leftovers and not self._asked.forget_leftovers:
            self._task.warn(f"{self._subject.repository} is archived, not deleted, while there are leftovers.")
            return "archive"
        return fate

    def _with_last_step(self, outcome: Outcome, record: Record | None = None) -> Outcome:
        """Without a record, this is a prediction."""
        instance = self._subject
        if not record:
            outcome = self._namespace.predicted(instance.app.site if instance.app else instance.record.site, outcome)
        return outcome.but(plan=[*outcome.plan, *self._store.retiring(self._repo_fate(record or instance.record))[1]])

    def _changes(self, app: Application | None) -> Json:
        instance, record = self._subject, self._subject.record
        application = Difference(f"Application {instance.code}", settings.of_application(app) if app else None, None)
        left = Outcome(
            leftovers=record.leftovers, retained=[] if app or self._asked.forget_leftovers else record.retained
        )
        namespaces = [
            Difference(str(each), {"uid": each.uid}, None)
            for each in self._namespace.predicted(record.site, left).deleted
        ]
        return compared(self._task, [application, *namespaces, *self._store.retiring(self._repo_fate(record))[0]])
