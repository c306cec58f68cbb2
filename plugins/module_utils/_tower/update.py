"""Changes a live instance under its lease: one commit, the Application, and the wait for both."""

from __future__ import annotations

import contextlib
import dataclasses
import functools

from .._argocd.api import applications
from .._argocd.api.application import Application
from .._argocd.api.handle import AppHandle, GoneError
from .._argocd.create_gate import Passage
from .._argocd.declared import comparable
from .._argocd.readiness import Readiness
from .._base.errors import LifecycleError
from .._base.masking import disguised, secret_values
from .._base.resources import listed
from .._base.task import Json
from .._ledger.lease import Lease
from .._ledger.record import signature
from .._lifecycle.changes import Change, carry_out
from . import leftovers as remains
from . import marks, settings
from . import volumes as claims
from .instance import Instance
from .settings import Settings
from .values_files import TenantFiles


class _NeedsLeaseError(Exception):
    """A wait that began with nothing to change has found that it must sync."""


def _without_lease() -> float:
    raise _NeedsLeaseError


def try_out(instance: Instance, manifest: Json, files: TenantFiles, method: str) -> None:
    """Have Argo CD render the chart with the planned values, so that bad ones fail before they are committed."""
    values = files.as_helm_sees()
    instance.task.secrets |= (secrets := secret_values(values))

    def render(tried: Json) -> None:
        applications.rehearse(
            instance.platform.argocd, settings.with_inline_values(manifest, tried), validate=True, method=method
        )

    try:
        # Argo CD's server may log the request, so secrets go along only if the chart does not render without them.
        render(disguised(values, secrets))
    except LifecycleError as error:
        if not secrets or error.reason != "invalid_input":
            raise
        render(values)


def commit_message(instance: Instance, subject: str) -> str:
    return f"{subject}\n\nStarted by {signature(instance.platform.actor)}."


def values_source(instance: Instance, chosen: Settings, repo: Json | None, branch: str) -> Json:
    base = chosen.gitea_clone_url.rstrip("/")
    if repo and not base:
        base = repo["clone_url"].rsplit("/", 2)[0]
    return {
        "repoURL": f"{base or instance.platform.gitea.connection.url}/{instance.repository}.git",
        "targetRevision": branch,
    }


def readiness(instance: Instance, handle: AppHandle, branch: str, commit: str | None, *, changed: bool) -> Readiness:
    @functools.cache
    def is_later(revision: str | None) -> bool:
        """Someone may push after us, and Argo CD then never shows our commit."""
        return bool(revision) and revision == instance.repository.head(branch)

    def is_current(app: Application) -> bool:
        revision = settings.values_revision(app)
        return revision == commit or is_later(revision)

    return Readiness(handle, instance.params, is_current, prune=True, changed=changed)


def result(instance: Instance, passage: Passage, reached: Readiness, commit: str | None) -> Json:
    app = passage.handle.app
    names = {"code": instance.code, "uid": app.uid, "repository": str(instance.repository), "commit": commit}
    return {**names, "application": app.summary(), "retained": listed(reached.spared), **passage.result()}


class Rollout:
    """The caller plans its edits in `files`, then calls `run`."""

    def __init__(self, instance: Instance, app: Application) -> None:
        self._instance, self._task, self._app = instance, instance.task, app
        if not instance.repo:
            raise LifecycleError(
                "not_found",
                f"the instance {instance.code} has an Application, "
                f"but no repository {instance.repository} that we may see",
                advice="Restore the repository, or delete the instance.",
            )
        self._repo = instance.repo
        self._branch = settings.values_branch(app) or self._repo["default_branch"]
        self.files = TenantFiles(instance.repository, instance.repository.head(self._branch))

    def run(self, kind: str, subject: str, wanted: Json) -> Json:
        """`subject` leads the commit message; `wanted` are the settings to change."""
        instance, app, files = self._instance, self._app, self.files
        manifest = self._manifest(app, wanted)
        if files.edits or not marks.of_application(app):
            files.complete()
        application = Change(f"Application {instance.code}", comparable(app.raw), comparable(manifest))
        planned = carry_out(
            self._task, [self._marking(), *files.changes(instance.code), application, self._forgetting()]
        )
        if files.edits and self._repo["archived"]:
            what = f"the repository {instance.repository} of the live instance {instance.code} is archived"
            raise LifecycleError("conflict", what, advice="Unarchive it with gitea_repo, and run again.")
        if files.edits or (application.needed and manifest["spec"] != app.spec):
            try_out(instance, manifest, files, "PUT")

        passage = Passage(AppHandle(instance.platform.argocd, app, _without_lease))
        watching = readiness(instance, passage.handle, self._branch, files.head, changed=False)
        changed = planned["changed"] or self._is_unfinished()
        if self._task.check_mode:
            return {
                **planned,
                **result(instance, passage, watching, files.head),
                "changed": changed or watching.needs_sync(),
            }
        if not changed:
            with contextlib.suppress(_NeedsLeaseError):
                watching.reach()
                return {**planned, **result(instance, passage, watching, files.head)}
        operation = instance.new_operation(kind, uid=app.uid, replaces=instance.params.get("uid"))
        chosen = dataclasses.asdict(Settings.of(Application(manifest)))
        record = instance.record.starting(operation).but(site=app.site, settings=chosen, retired_repository=None)
        # This change may prune a StatefulSet.
        with instance.leased(record.but(claims=claims.with_present(record.claims, passage.handle))) as lease:
            return {**planned, **self._apply(lease, subject, wanted if application.needed else None), "changed": True}

    def _is_unfinished(self) -> bool:
        """The ledger must not go on showing a killed or failed operation on an instance that is well."""
        last = self._instance.operation
        return last.status == "running" or (
            last.status == "failed" and not last.intent and self._instance.params["wait"]
        )

    def _apply(self, lease: Lease, subject: str, wanted: Json | None) -> Json:
        instance, commit = self._instance, self.files.head
        repository = instance.fenced_repository(lease)
        handle = AppHandle(instance.platform.argocd, self._app, lease.fence)
        if (marking := self._marking()).needed:
            repository.edit(self._repo["id"], **(marking.after or {}))
        if self.files.edits:
            commit = repository.commit(self._branch, self.files.edits, commit_message(instance, subject))
        lease.note({"commit": commit})
        if self._forgetting().needed:
            elsewhere = remains.elsewhere(instance, lease.record, self._app.site.destination)
            lease.note(remains=elsewhere, claims=claims.with_present([], handle))
        if wanted is not None and handle.replace(lambda latest: self._manifest(latest, wanted)).terminating:
            raise GoneError(instance.code)
        reached = readiness(instance, handle, self._branch, commit, changed=True)
        reached.reach()
        lease.note(claims=claims.with_present(lease.record.claims, handle))
        lease.close("succeeded")
        return result(instance, Passage(handle), reached, commit)

    def _manifest(self, app: Application, wanted: Json) -> Json:
        instance = self._instance
        if app.terminating:
            raise GoneError(instance.code)
        chosen = Settings.of(app).overlaid(wanted)
        source = values_source(instance, chosen, self._repo, self._branch)
        return chosen.manifest(instance.code, instance.platform.ledger.mark, source, app)

    def _marking(self) -> Change:
        description = self._repo["description"]
        marked = marks.marked_description(description, self._instance.platform.ledger.mark)
        return Change(f"repository {self._instance.repository}", {"description": description}, {"description": marked})

    def _forgetting(self) -> Change:
        instance, record, found = self._instance, self._instance.record, []
        if instance.params.get("forget_leftovers"):
            found = claims.unseen(record.claims, AppHandle(instance.platform.argocd, self._app))
            for each in remains.at(instance, record, self._app.site.destination):
                found += remains.resources(each.leftovers + each.retained)
        return Change(f"leftovers of {instance.code}", {"on_record": [*map(str, found)]}, {"on_record": []})
