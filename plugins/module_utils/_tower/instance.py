"""One instance as the ledger, Argo CD and Gitea show it at one moment."""

from __future__ import annotations

import dataclasses
import functools

from .._argocd.api import applications
from .._argocd.api.application import Application
from .._base.errors import LifecycleError, RequestError
from .._base.task import Json
from .._gitea.repository import Repository
from .._ledger.lease import Lease
from .._ledger.record import DELETE, ENDED_WELL, signature
from .._lifecycle.evidence import YES, Cause, unknown
from .._lifecycle.plan import Action, Hazard, Item, Risk
from .._operations.options import DATA_ADVICE
from .._operations.subject import Subject
from . import marks
from .options import InstanceOptions
from .platform import Platform
from .settings import Settings


class Instance(Subject):
    options: InstanceOptions

    def __init__(self, platform: Platform, options: InstanceOptions) -> None:
        super().__init__(platform.argocd, platform.ledger, platform.actor, options, options.code)
        self.platform, self.name = platform, options.code
        self.repository = Repository(platform.gitea, platform.org, marks.REPOSITORY_PREFIX + self.code)

    @functools.cached_property
    def repo(self) -> Json | None:
        return self.repository.read()

    def _find(self) -> Application | None:
        """Look where the record says, or else the task."""
        site = self.record.site
        recorded = {"app_namespace": site.app_namespace, "project": site.project} if site else {}
        asked = {**self.platform.defaults, **recorded, **self.options.settings}
        places = [
            (each.get("app_namespace", ""), each.get("project")) for each in ([recorded, asked] if site else [asked])
        ]
        is_deleted = self.operation.kind == DELETE and self.operation.status in ENDED_WELL
        for place in dict.fromkeys(places):
            try:
                if found := applications.find(self.argocd, self.code, *place):
                    return found
            except RequestError as error:
                # A code may start again in another project, with an account that has no rights on the old one.
                if not (error.status == 403 and is_deleted and place != places[-1]):
                    raise
        return None

    @property
    def may_adopt(self) -> bool:
        # An unfinished delete of what was adopted for it has not marked it.
        return self.options.adopt or (bool(self.operation.intent.adopt) and self._is_what_was_deleted())

    def commit_message(self, subject: str) -> str:
        return f"{subject}\n\nStarted by {signature(self.actor)}."

    def values_source(self, chosen: Settings, repo: Json | None, branch: str) -> Json:
        return {
            "repoURL": self.platform.clone_url(self.repository, chosen.gitea_clone_url, repo),
            "targetRevision": branch,
        }

    def unrecorded_data(self) -> list[Item]:
        """An archive with our mark shows that there was a tenant, and only its lost record knew what it left."""
        repo = self.repo
        if self.entry.version or not (repo and repo["archived"] and marks.of_repository(repo)):
            return []
        what = f"the ledger has lost its record of the earlier {self.code}, whose volumes may still be on a cluster"
        risk = Risk(Hazard.EARLIER_DATA, unknown(Cause.NOT_RECORDED, what), DATA_ADVICE, {"leftovers": []})
        return [Item(marks.as_resource(self.repository, repo), Action.TAKE_OVER, YES, (risk,))]

    def require_ours(self) -> None:
        super().require_ours()
        if self.app and not self.may_adopt:
            marks.require(f"the Application {self.code}", marks.of_application(self.app))
        if self.repo:
            what, found = f"the repository {self.repository}", marks.of_repository(self.repo)
            self.refuse_other_ledger(what, found)
            if not self.may_adopt:
                marks.require(what, found)

    def require_place(self, app: Application, asked: Json) -> None:
        for name, found in (("project", app.project), ("app_namespace", app.namespace)):
            if asked.get(name, found) != found:
                what = f"the Application {self.code} exists, but its {name} is {found}, not {asked[name]}"
                raise LifecycleError("conflict", what, advice=f"If that is the one you mean, leave {name} out.")

    def fenced_repository(self, lease: Lease) -> Repository:
        return dataclasses.replace(self.repository, fence=lease.fence)

    def missing(self) -> LifecycleError:
        if self.operation.kind == DELETE:
            what = f"the instance {self.code} was deleted ({self.operation.origin})"
            advice = "To bring it back, run the playbook instance_restore, which is a create with reuse_data."
            return LifecycleError("not_found", what, advice=advice)
        return LifecycleError("not_found", f"there is no instance {self.code}", advice="Check the code, or create it.")

    def _is_what_was_deleted(self) -> bool:
        same_app = not self.app or self.app.uid == self.operation.uid
        return same_app and (not self.repo or self.repo["id"] == self.operation.intent.repository)
