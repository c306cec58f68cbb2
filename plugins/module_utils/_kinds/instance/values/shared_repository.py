"""Values at a path in any git repository. Only the tenant's own files are touched, which the record lists."""

from __future__ import annotations

import dataclasses
import functools

from ...._argocd import applications
from ...._base.advice import by_delete, remedy
from ...._base.errors import LifecycleError, RequestError
from ...._base.fence import Fence, no_lock
from ...._base.files import Edit, File
from ...._base.resources import Resource
from ...._engine.lease import Lease
from ...._git import history, urls
from ...._git.commits import Branch, Write
from ...._git.remote import OWN_REFS, Remote
from ...._gitea.repository import Repository
from ...._model.application import Application, inert_manifest
from ...._model.difference import Difference
from ...._model.evidence import NO, Cause, no, unknown, yes
from ...._model.plan import Action, Hazard, Item, Risk
from ...._model.record import ADDON, CREATE, Record, ValuesPlace, signature
from ..instance import Instance
from ..neighbours import Neighbours
from .files import ValuesFiles, text_of
from .layout import Layout
from .store import SAVED_BRANCH, ValuesStore

# A fleet's instances share a look at the branch for this long, unless their record has been written since.
SHARED_LOOK_SECONDS = 5.0
_KEEP_ADVICE = by_delete("To leave the files where they are, delete with", repo_on_delete="keep")
_ON_RECORD = yes("the record lists it")


class SharedRepository(ValuesStore):
    def __init__(self, instance: Instance, layout: Layout, *, creating: bool) -> None:
        super().__init__(instance, layout)
        self._creating, self._record, self._neighbours = creating, instance.record, Neighbours(instance.platform)

    @functools.cached_property
    def _remote(self) -> Remote:
        """A job may reach the repository by another address than that on record. A commit shows that it is the same."""
        asked, place = (
            self.instance.options.layout.get("values_repo", ""),
            self._record.values or self._record.retired_values,
        )
        named = [each.repo for each in (self._record.values, self._record.retired_values) if each]
        if urls.normal(asked) == urls.normal(self.layout.repo) or not urls.same_repository(asked, self.layout.repo):
            return self.instance.platform.git.remote(self.layout.repo, named)
        remote = self.instance.platform.git.remote(asked, named)
        known = (each.commit for each in reversed(self._record.log))
        if (
            place
            and (commit := next(filter(None, known), None))
            and not remote.has(commit, self.layout.branch or place.branch)
        ):
            what = f"{asked} lacks the last commit of {self.instance.code}, so it may not be its repository, {self}"
            raise LifecycleError("conflict", what, advice="Nothing was changed. Leave values_repo out.")
        return remote

    def __str__(self) -> str:
        return self.layout.repo

    @functools.cached_property
    def branch(self) -> str:
        place = self._record.values
        is_there = place and urls.same_repository(place.repo, self.layout.repo) and self.instance.app
        return self.layout.branch or (place.branch if place and is_there else self._remote.default_branch)

    @property
    def state(self) -> str:
        return "present" if self._record.values else "archived" if self._record.retired_values else "absent"

    def url(self, gitea_clone_url: str) -> str:
        return self.layout.repo

    def head(self) -> str | None:
        entry = self.instance.entry
        # The ledger's times are whole seconds.
        quiet_for = 0 if entry.record.lease else entry.read_at - entry.written_at - 2
        return self._remote.head(self.branch, min(max(quiet_for, 0), SHARED_LOOK_SECONDS))

    def head_of(self, branch: str) -> str | None:
        return self._remote.head(branch)

    def file(self, name: str, commit: str) -> File | None:
        return self._remote.file(name, commit) if self._remote.has(commit, self.branch) else None

    def shas(self, commit: str | None) -> list[str | None]:
        found = commit if commit and self._remote.has(commit, self.branch) else None
        return [found and self._remote.sha(name, found) for name in (self.layout.path, self.layout.addons)]

    def all_shas(self, commit: str) -> dict[str, str]:
        files = history.files(self._remote, commit) if self._remote.has(commit, self.branch) else {}
        return {path: sha for path, (_, sha) in files.items()}

    @property
    def in_gitea(self) -> Repository | None:
        return self.instance.platform.git.in_gitea(self._remote.url)

    def propose(self, lease: Lease, files: ValuesFiles, subject: str, branch: str) -> None:
        self._commit(lease, Branch(self._remote, branch, start=files.head), files.edits, subject)

    def is_current(self, commit: str | None, revision: str) -> bool:
        """Neighbours commit all the time, so only the tenant's files can tell."""
        if revision == commit or not commit or not self._remote.has(revision, self.branch):
            return revision == commit
        return self.shas(revision) == self.shas(commit) or self.shas(revision) == self.shas(
            self._remote.head(self.branch)
        )

    def files(self) -> ValuesFiles:
        instance, retired, head = self.instance, self._record.retired_values, self.head()
        files = ValuesFiles(self.layout, self._remote, head)
        if not self._creating:
            return files
        if instance.is_same_tenant and retired and retired.commit and retired.files[0] == self.layout.path:
            if not self._remote.has(retired.commit, self.branch):
                return self._without_history(files)
            for name in retired.files:
                if (file := self._remote.file(name, retired.commit)) and not (
                    instance.options.adopt and files.has(name)
                ):
                    files.start_from(name, text_of(file, name))
        elif not instance.is_same_tenant and self._has_earlier_tenants_files:
            self._without_history(files)
        return files

    def differences(self) -> list[Difference]:
        return []

    def plan(self, files: ValuesFiles, names: list[str]) -> list[Item]:
        edits, app = {each.path: each for each in files.edits}, self.instance.app
        if not files.head and self._remote.heads(SHARED_LOOK_SECONDS):
            what = f"{self} has no branch {self.branch} for the values of {self.instance.code}"
            raise LifecycleError(
                "not_found", what, advice="Nothing was changed. Create it, or name another. A tag will not do."
            )
        if edits and (refusal := self._remote.push_refusal):
            raise refusal
        items = []
        for name in names:
            is_there = bool(files.head and self._remote.sha(name, files.head))
            if is_there and name not in self._claimed:
                is_read = bool(app and name in self.layout.files(app))
                items.append(self._taking(name, is_its_own=is_read or (self._is_restored(name) and name not in edits)))
            elif is_there and self._creating and (reader := self._rival(name, is_edited=name in edits)):
                items.append(Item(self._resource(name), Action.OVERWRITE, no(f"the Application {reader} reads it")))
            elif name in edits and is_there and not self._is_own:
                advice = remedy("Nothing was changed. If it is, set", values_path=self.layout.path)
                risk = Risk(Hazard.NOT_OWNED, unknown(Cause.NOT_RECORDED, self._doubt), advice)
                items.append(Item(self._resource(name), Action.OVERWRITE, _ON_RECORD, (risk,)))
            elif name in edits:
                items.append(Item(self._resource(name), Action.OVERWRITE if is_there else Action.CREATE, _ON_RECORD))
        return items

    def recorded(self, record: Record, names: list[str]) -> Record:
        # Later tasks trust the host on record, so this one must have been allowed to reach it.
        _ = self._remote
        files = tuple(dict.fromkeys([*names, *self._claimed]))
        return record.but(values=ValuesPlace(self.layout.repo, self.branch, files, is_own=self._is_own))

    def write(self, lease: Lease, files: ValuesFiles, subject: str) -> str | None:
        return self._commit(lease, self._shared(self.branch), files.edits, subject) if files.edits else files.head

    def _push_candidate(self, files: ValuesFiles, edits: list[Edit], subject: str) -> str:
        """Unless someone commits meanwhile, the branch gets this very commit, which Argo CD need not render again."""
        commit = self._remote.make_commit(files.head, edits, self._write(edits, subject, no_lock).message)
        self._remote.push_ref(commit, f"{OWN_REFS}/{self.instance.code}")
        return commit

    def _remove_candidate(self) -> None:
        self._remote.push_ref("", f"{OWN_REFS}/{self.instance.code}")

    @property
    def fate_in_re_create(self) -> str:
        """To remove the files and put them back would need two commits that a protected branch refuses."""
        return "keep" if self.instance.is_same_tenant else "archive"

    def require_rebuildable(self, new: Application) -> None:
        self.require_retirable(self.fate_in_re_create)
        if self.head():
            site = dataclasses.replace(new.site, repo_url=self.layout.source(new.sources)["repoURL"])
            applications.rehearse(self.instance.argocd, inert_manifest(site), validate=True)

    def saved_file(self) -> tuple[str, File | None]:
        if not self._is_there:
            return "", None
        path, head = f"{self.branch}/{self.layout.path}.json", self._remote.head(SAVED_BRANCH)
        return path, self._remote.file(path, head) if head else None

    def obstacle_to_saving(self, edit: Edit) -> str:
        return self._remote.push_refusal.what if self._remote.push_refusal else ""

    def save(self, lease: Lease, edit: Edit, subject: str) -> None:
        self._commit(lease, self._shared(SAVED_BRANCH), [edit], subject)

    def retiring(self, fate: str) -> tuple[list[Difference], list[Item]]:
        if fate == "keep":
            return [], [Item(self._resource(name), Action.KEEP, _ON_RECORD) for name in self._claimed]
        going = self._going[1]
        listed = dict.fromkeys(going, "present")
        items = [
            Item(self._resource(name).because("the history keeps it"), Action.DELETE, _ON_RECORD) for name in going
        ]
        return [Difference(f"files in {self}", listed or None, None)], items

    def require_retirable(self, fate: str) -> None:
        try:
            refusal = self._remote.push_refusal if fate != "keep" and self._going[1] else None
        except RequestError as error:
            refusal = error
        if refusal:
            advice = ("Nothing was deleted.", refusal.advice, _KEEP_ADVICE)
            raise LifecycleError(refusal.reason, refusal.what, quote=refusal.quote, advice=advice)

    def retire(self, lease: Lease, fate: str) -> LifecycleError | None:
        record, place = lease.record, lease.record.values
        if fate == "keep" or not place or not self._is_there:
            return None
        # The cascade may have taken minutes.
        self.__dict__.pop("_going", None)
        self._record, self._neighbours = record, Neighbours(self.instance.platform)
        head, going = self._going
        last = head if head and self._remote.sha(place.files[0], head) else None
        if last and place.files[0] not in going:
            # It may be another Application's too, so it is kept.
            return None
        # The files of a create that the gate refused must not hide the last tenant's.
        has_earlier = record.retired_values or record.retired_repository
        if (last and record.operation.uid) or not has_earlier:
            last = last or next((each.commit for each in reversed(record.log) if each.commit), None)
            lease.note(retired_values=dataclasses.replace(place, commit=last or ""))
            lease.save()
        try:
            if head and going:
                edits = [Edit(name, self._remote.file(name, head), None) for name in going]
                self._commit(lease, self._shared(self.branch), edits, f"Delete {self.instance.code}")
        except LifecycleError as error:
            if error.reason != "forbidden":
                raise
            lease.note(retired_values=record.retired_values)
            what = f"{self.instance.code} is deleted, but its files stay, since {error.what}"
            return LifecycleError("forbidden", what, quote=error.quote, advice=(error.advice, _KEEP_ADVICE))
        lease.note(values=None)
        return None

    @functools.cached_property
    def _is_there(self) -> bool:
        """A repository that has gone must not wedge a delete."""
        try:
            self._remote.heads(SHARED_LOOK_SECONDS)
        except RequestError as error:
            if error.reason != "not_found":
                raise
            self.instance.task.warn(f"The values of {self.instance.code} are out of reach: {error.what}.")
            return False
        return True

    @functools.cached_property
    def _going(self) -> tuple[str | None, list[str]]:
        """Give the branch's commit, and the files in it that a delete removes."""
        app, going = self.instance.app, []
        names = self._claimed or (self.layout.own_files(app) if app and self.instance.may_adopt else ())
        head = self._remote.head(self.branch) if names and self._is_there else None
        for name in [each for each in names if head and self._remote.sha(each, head)]:
            if reader := self._other_reader(name):
                self.instance.task.warn(f"{name} stays in {self}, since the Application {reader} reads it too.")
            elif name != names[0] and not self._has_own_addons:
                self.instance.task.warn(f"{name} stays in {self}, since no task has named or written it.")
            elif not self._is_own:
                self.instance.task.warn(f"{name} stays, since {self._doubt}. If it is, name it in values_path.")
            else:
                going.append(name)
        stays = head and names and names[0] not in going and self._remote.sha(names[0], head)
        return head, [] if stays else going

    @property
    def _is_own(self) -> bool:
        """Without a record, a create or an adoption has just decided that."""
        place, instance = self._record.values, self.instance
        if not (place and self._claimed) or place.is_own or self.layout.is_named_after(instance.code):
            return True
        was_made = any(each.kind == CREATE for each in self._record.log)
        return was_made or instance.options.layout.get("values_path") == self.layout.path

    @property
    def _has_own_addons(self) -> bool:
        was_written = any(each.kind in (CREATE, ADDON) for each in self._record.log)
        return was_written or self.layout.is_named_after(self.instance.code)

    @property
    def _doubt(self) -> str:
        return f"nothing shows that {self.layout.path} in {self} is the file of {self.instance.code} alone"

    @property
    def _claimed(self) -> tuple[str, ...]:
        place = self._record.values
        return place.files if place and self._is_here(place) else ()

    @property
    def _has_earlier_tenants_files(self) -> bool:
        """A delete has left them, or is yet to remove them. Those of a create that was refused are this tenant's."""
        record = self._record
        return bool(self._claimed and record.last_uid and not (record.retired_values or record.retired_repository))

    def _without_history(self, files: ValuesFiles) -> ValuesFiles:
        for name in self._claimed:
            files.start_from(name, None)
        return files

    def _is_here(self, place: ValuesPlace) -> bool:
        is_same_file = (place.branch, place.files[0]) == (self.branch, self.layout.path)
        return is_same_file and urls.same_repository(place.repo, self.layout.repo)

    def _is_restored(self, name: str) -> bool:
        retired = self._record.retired_values
        return bool(self.instance.is_same_tenant and retired and self._is_here(retired) and name in retired.files)

    def _taking(self, name: str, *, is_its_own: bool) -> Item:
        resource = self._resource(name)
        if reader := self._other_reader(name):
            return Item(resource, Action.TAKE_OVER, no(f"the Application {reader} reads it"))
        advice = ("Use another values_path, with {code} in it.", remedy("If it is this tenant's, set", adopt=True))
        evidence = NO if is_its_own else yes(f"{name} in {self} exists, but was not made by gitops.lifecycle")
        return Item(
            resource,
            Action.TAKE_OVER,
            yes("no other Application reads it"),
            (Risk(Hazard.UNCLAIMED, evidence, advice),),
        )

    def _rival(self, name: str, *, is_edited: bool) -> str:
        """Since a delete has left this file, it may have become another's. One that only reads along does no harm."""
        reader = self._other_reader(name)
        is_harmless = self.instance.is_same_tenant and not (is_edited or self._neighbours.is_instance(reader))
        return "" if is_harmless else reader

    def _other_reader(self, name: str) -> str:
        """A neighbour may read it through a link."""
        head = self.head()
        links = self._remote.links(head).items() if head else ()
        paths = [
            name,
            *(link + name.removeprefix(target) for link, target in links if f"{name}/".startswith(f"{target}/")),
        ]
        readers = (
            self._neighbours.other_reader(self.instance.code, self.layout.repo, self.branch, each) for each in paths
        )
        return next(filter(None, readers), "")

    def _resource(self, name: str) -> Resource:
        return Resource("git", "File", urls.identity(self.layout.repo), name)

    def _shared(self, branch: str) -> Branch:
        return self.instance.platform.branch(self._remote, branch)

    def _commit(self, lease: Lease, branch: Branch, edits: list[Edit], subject: str) -> str:
        return branch.commit(self._write(edits, subject, lease.fence))

    def _write(self, edits: list[Edit], subject: str, fence: Fence) -> Write:
        return Write(edits, subject, f"Started by {signature(self.instance.actor)}.", fence)
