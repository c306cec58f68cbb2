"""What the delete of an instance adds: its dependants, its saved Application, and the repository last."""

from __future__ import annotations

import dataclasses
import functools
from typing import Callable

from .._argocd.api import clusters
from .._argocd.api.application import GROUP, Application
from .._argocd.generated_secrets import SecretKeys
from .._base.errors import LifecycleError
from .._base.resources import Resource
from .._base.task import Json
from .._ledger.lease import Lease
from .._ledger.record import Intent, Record
from .._lifecycle.changes import NAMED_BY_TASK, Difference, compared
from .._lifecycle.checks import check
from .._lifecycle.evidence import NO, Cause, known, unknown
from .._lifecycle.outcome import Outcome
from .._lifecycle.phases import Step
from .._lifecycle.plan import Action, Hazard, Item, Plan, Risk
from .._lifecycle.site import Site
from .._operations import delete
from .._operations.options import OperationOptions
from . import dependencies, effects, saved_application, tenant_repository
from .instance import Instance
from .options import InstanceOptions
from .platform import Platform
from .settings import Settings


def absent(platform: Platform, options: InstanceOptions, going_too: frozenset[str] = frozenset()) -> Json:
    """`going_too` are instances that check mode must take for deleted."""
    found = delete.absent(
        lambda: Instance(platform, options), lambda instance: InstanceDelete(instance, options, going_too)
    )
    return {"code": options.code, **found}


class InstanceDelete(delete.RecordedDelete[Instance]):
    RESTORE = "Run the playbook instance_restore"

    def __init__(
        self,
        instance: Instance,
        options: OperationOptions,
        going_too: frozenset[str] = frozenset(),
        *,
        accepts_leftovers: bool = False,
    ) -> None:
        super().__init__(instance, options, accepts_leftovers=accepts_leftovers)
        self._going_too, fate = going_too, self._intent.repo_on_delete
        self._place: Json = {}
        if isinstance(options, InstanceOptions):
            self._place, fate = options.settings, options.repo_on_delete or fate
        elif options.reuse_data and fate == "delete":
            # The create that finishes this delete needs the repository.
            fate = "archive"
        self._intent = dataclasses.replace(self._intent, repo_on_delete=fate)

    def run(self, step: Step) -> tuple[Outcome, Json]:
        instance = self._subject
        if not (instance.entry.version or instance.occupant or instance.repo):
            self._task.warn(f"There has never been an instance {instance.code} in {instance.platform.org}.")
        return super().run(step)

    def _check(self, app: Application | None, site: Site | None, *, is_living: bool) -> None:
        """Check the end of the tenant as a whole. That is more than its Application, which may be gone or going."""
        instance, options, risks = self._subject, self._options, []
        if app:
            self._require_place(app)
        if is_living:
            protected = Settings.of(app).protected if app else bool(instance.record.settings.get("protected"))
            risks.append(Risk(Hazard.PROTECTED, known(protected, f"{instance.code} is protected")))
        if is_living and not ((app and app.terminating) or options.ignore_dependants):
            risks.append(dependencies.dependants(instance, self._going_too))
        if site and options.cluster_dead_for is not None:
            dead = clusters.dead(self._argocd, site, options.cluster_dead_for)
            doubt = f"Nothing shows that this cluster is dead ({site.cluster}: {dead.detail})"
            risks.append(
                Risk(Hazard.LIVE_CLUSTER, NO if dead.is_yes else unknown(dead.cause or Cause.NOT_RECORDED, doubt))
            )
        tenant = (
            app.as_resource()
            if app
            else Resource(GROUP, "Application", site.app_namespace if site else "", instance.code)
        )
        check(Plan([Item(tenant, Action.DELETE, NAMED_BY_TASK, tuple(risks))]), options.consent)

    def _require_place(self, app: Application) -> None:
        asked = self._place
        self._subject.require_place(app, asked)
        if asked.get("destination"):
            there = dataclasses.replace(app.site, destination=Settings().overlaid(asked).target)
            if not clusters.same(self._argocd, there, app.site, both_in_use=True).is_yes:
                what = f"{app.name} is on {app.site.cluster}, not on {asked['destination']}"
                raise LifecycleError("conflict", what, advice="If that is the one you mean, leave destination out.")

    def _recorded_intent(self, *, resuming: bool) -> Intent:
        instance = self._subject
        found = instance.operation.intent.repository if resuming else instance.repo["id"] if instance.repo else None
        return dataclasses.replace(self._intent, repository=found)

    def _settings(self, app: Application) -> Json:
        return Settings.of(app).as_options()

    def _secrets_of_the_data(self, app: Application) -> SecretKeys:
        return effects.secrets_of_the_data(self._subject, app)

    def _saving(self, app: Application) -> Callable[[Lease], None] | None:
        instance, repo = self._subject, self._subject.repo
        if not (repo and (needed := saved_application.edit(instance, app, repo))):
            return None
        return functools.partial(saved_application.save, instance, repo=repo, needed=needed)

    def _close(self, lease: Lease, status: str) -> None:
        # Another tool may have made a successor, whose repository this now is.
        app, repo, operation = self._subject.app, self._subject.repo, lease.record.operation
        successor = (app and app.uid != operation.uid) or (repo and repo["id"] != operation.intent.repository)
        refusal = None if successor else tenant_repository.retire(self._subject, lease, self._repo_fate(lease.record))
        super()._close(lease, status)
        if refusal:
            raise refusal

    def _repo_fate(self, record: Record) -> str:
        fate = self._intent.repo_on_delete or "archive"
        if fate == "delete" and record.leftovers and not self._asked.forget_leftovers:
            self._task.warn(f"{self._subject.repository} is archived, not deleted, while there are leftovers.")
            return "archive"
        return fate

    def _with_last_step(self, outcome: Outcome, record: Record | None = None) -> Outcome:
        instance, fate = self._subject, self._repo_fate(record or self._subject.record)
        if not instance.repo:
            return outcome
        why = "it is archived" if fate == "archive" else ""
        last = tenant_repository.item(
            instance, instance.repository, instance.repo, tenant_repository.ACTIONS[fate], why
        )
        return outcome.but(plan=[*outcome.plan, last])

    def _changes(self, app: Application | None) -> Json:
        instance = self._subject
        application = Difference(f"Application {instance.code}", Settings.of(app).as_options() if app else None, None)
        return compared(
            self._task, [application, tenant_repository.difference(instance, self._repo_fate(instance.record))]
        )
