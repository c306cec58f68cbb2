"""One instance as the ledger, Argo CD and Gitea show it at one moment."""

from __future__ import annotations

import contextlib
import dataclasses
import functools

from ..._argocd import applications
from ..._base.advice import remedy
from ..._base.errors import LifecycleError, RequestError
from ..._base.masking import without_credentials
from ..._base.resources import Resource
from ..._base.task import Json
from ..._engine.executor import Carriers
from ..._git import urls
from ..._gitea.repository import Repository
from ..._model.application import Application
from ..._model.evidence import YES, Cause, unknown
from ..._model.operation_options import DATA_ADVICE
from ..._model.outcome import Outcome
from ..._model.plan import Action, Hazard, Item, Risk
from ..._model.record import DELETE, ENDED_WELL, LeftBehind, signature
from ..application.subject import InArgoCD
from . import adoption, marks, own_namespace
from .neighbours import Neighbours
from .options import InstanceOptions
from .platform import Platform
from .steps import Archive, Commit, Propose, RemoveNamespace, SaveApplication
from .values.layout import Layout


class Instance(InArgoCD):
    options: InstanceOptions

    def __init__(self, platform: Platform, options: InstanceOptions) -> None:
        super().__init__(platform.argocd, platform.ledger, platform.actor, options, options.code)
        self.platform = platform

    def carriers(self) -> Carriers:
        return {
            **super().carriers(),
            Commit: self._commit,
            Propose: lambda step: step.proposal.make(self.lease, step.files, step.subject, step.preview),
            SaveApplication: lambda step: step.store.save_application(self.lease, step.edit, must=step.must),
            RemoveNamespace: lambda step: step.removal.run(self.lease, step.outcome),
            Archive: lambda step: step.store.retire(self.lease, step.fate),
        }

    def stays_suspended(self, app: Application) -> bool:
        return app.is_suspended if self.options.suspended is None else self.options.suspended

    def _commit(self, step: Commit) -> None:
        self.commit = step.store.write(self.lease, step.files, step.subject)

    @functools.cached_property
    def repository(self) -> Repository:
        return Repository(self.platform.gitea, self.platform.org, marks.REPOSITORY_PREFIX + self.code)

    @functools.cached_property
    def repo(self) -> Json | None:
        """Its own repository, if its values are there."""
        return self.repository.read() if self.platform.has_gitea and not self.layout.repo else None

    @property
    def is_same_tenant(self) -> bool:
        return self.options.reuse_data or self.is_repair

    @functools.cached_property
    def layout(self) -> Layout:
        """Where the values of the tenant that this task is about are, or are to be."""
        return dataclasses.replace(self._layout(), home=self.platform.home)

    def _layout(self) -> Layout:
        record, app, options = self.record, self.app, self.options
        is_ending = options.state == "absent" or self.operation.is_unfinished_delete
        if app and not (is_ending and record.values):
            return self._layout_of(app, is_ending=is_ending)
        place = record.values or record.retired_values
        if not is_ending and self.is_same_tenant:
            place = record.retired_values or (None if record.retired_repository else record.values)
        # One that was deleted as it was adopted may have had no repository at all.
        had_own = record.last_uid and (record.living_uid or record.retired_repository or not options.layout)
        if not ((is_ending or self.is_same_tenant) and (place or had_own)):
            return Layout().overlaid(options.layout)
        found = Layout.at(place) if place else Layout()
        return dataclasses.replace(found, ref=Layout.of(app).ref) if app else found

    @property
    def is_adopting(self) -> bool:
        """Whether the layout is yet to be read from the Application: it lacks our mark, or reads other values now."""
        app = self.app
        return bool(app and self.options.adopt and (not marks.of_application(app) or self._has_moved(app)))

    def _layout_of(self, app: Application, *, is_ending: bool) -> Layout:
        if self.is_adopting:
            # What cannot be adopted can still be deleted.
            with contextlib.suppress(*([LifecycleError] if is_ending else [])):
                found = adoption.layout_of(self.platform, app, self.options.layout, Neighbours(self.platform))
                if not is_ending or found.path in found.files(app):
                    return found
        # Whoever can edit the Application must not decide where the job's git credentials go.
        return dataclasses.replace(Layout.of(app), repo=self.record.values.repo if self.record.values else "")

    def _has_moved(self, app: Application) -> bool:
        found, place = Layout.of(app, self.platform.home), self.record.values
        url, own = (
            found.source(app.sources).get("repoURL", ""),
            f"/{self.platform.org}/{marks.REPOSITORY_PREFIX}{self.code}",
        )
        if not place:
            return bool(found.repo) or (bool(url) and not urls.same_repository(url, own))
        is_read = found.path == place.files[0] and found.path in found.files(app) and found.branch in ("", place.branch)
        return not (is_read and urls.same_repository(url, place.repo))

    def require_layout(self, app: Application) -> None:
        """A rehearsal has the values inline, so it cannot show that the Application would read others."""
        if self.is_adopting:
            return
        if self._has_moved(app):
            url = without_credentials(Layout.of(app).source(app.sources).get("repoURL", "elsewhere"))
            what = f"{self.code} no longer reads its values from the place on record, but from {url}"
            advice = ("Nothing was changed. Point it back.", remedy("To take the new place, set", adopt=True))
            raise LifecycleError("conflict", what, advice=advice)
        self.layout.require_as_asked(self.code, self.options.layout)

    def data_in(self, left: LeftBehind) -> list[Resource]:
        """An own Namespace may hold what someone made for that tenant, and Argo CD does not show."""
        own = ("", "Namespace", "", self.record.settings.get("own_namespace") and self.record.settings.get("namespace"))
        return super().data_in(left) + [each for each in left.retained if each.key == own and each.uid]

    def retained_in_recreate(self, intended: Outcome) -> list[Resource]:
        """Its delete removes its own Namespace, unless something in it must stay."""
        retained = super().retained_in_recreate(intended)
        name = self.app.site.destination.get("namespace") if self.app and own_namespace.is_claimed(self.app) else None
        deleting = self.options.deleting
        stays = deleting.keep_volumes or any(each.namespace == name for each in retained)
        stays = stays or bool(name and own_namespace.may_hide_volumes(self.argocd, self.latest().site, deleting))
        return [each for each in retained if stays or each.key != ("", "Namespace", "", name)]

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

    def missing(self) -> LifecycleError:
        if self.operation.kind == DELETE:
            what = f"the instance {self.code} was deleted ({self.operation.origin})"
            advice = "To bring it back, run the playbook instance_restore, which is a create with reuse_data."
            return LifecycleError("not_found", what, advice=advice)
        return LifecycleError("not_found", f"there is no instance {self.code}", advice="Check the code, or create it.")

    def _is_what_was_deleted(self) -> bool:
        same_app = not self.app or self.app.uid == self.operation.uid
        return same_app and (not self.repo or self.repo["id"] == self.operation.intent.repository)
