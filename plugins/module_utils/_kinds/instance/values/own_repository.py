"""Values in the tenant's own repository in Gitea, which a delete archives and a restore takes back."""

from __future__ import annotations

import dataclasses

from ...._argocd import applications
from ...._base.advice import by_delete
from ...._base.errors import LifecycleError, RequestError
from ...._base.files import Edit, File
from ...._base.task import Json
from ...._engine.lease import Lease
from ...._gitea.repository import Repository
from ...._model.application import Application, inert_manifest
from ...._model.difference import Difference
from ...._model.evidence import known
from ...._model.plan import Action, Item
from .. import marks
from ..instance import Instance
from .files import ValuesFiles
from .layout import Layout
from .store import SAVED_BRANCH, ValuesStore

BRANCH, SAVED_FILE = "main", "application.json"
# Gitea's API makes no ref but a branch.
CANDIDATE_BRANCH = "gitops-lifecycle/candidate"
_ACTIONS = {"archive": Action.OVERWRITE, "keep": Action.KEEP, "delete": Action.DELETE}


class OwnRepository(ValuesStore):
    def __init__(self, instance: Instance, layout: Layout, *, creating: bool) -> None:
        super().__init__(instance, layout)
        self._creating = creating
        # The repository that is to be the tenant's, under its present name. None if a new one is.
        self._source, self._repo = self._choose()

    def __str__(self) -> str:
        return str(self.instance.repository) if self.instance.platform.has_gitea else ""

    @property
    def branch(self) -> str:
        return self.layout.branch or (str(self._repo["default_branch"]) if self._repo else BRANCH)

    @property
    def state(self) -> str:
        return "absent" if not self._repo else "archived" if self._repo["archived"] else "present"

    def url(self, gitea_clone_url: str) -> str:
        return self.instance.platform.clone_url(self.instance.repository, gitea_clone_url, self._repo)

    def head(self) -> str | None:
        return self._source.head(self.branch) if self._source and not (self._creating and self._is_empty) else None

    def head_of(self, branch: str) -> str | None:
        return self.instance.repository.head(branch)

    def file(self, name: str, commit: str) -> File | None:
        return self.instance.repository.file(name, commit)

    def all_shas(self, commit: str) -> dict[str, str]:
        return self.instance.repository.shas(commit) if self.file(self.layout.path, commit) else {}

    @property
    def in_gitea(self) -> Repository | None:
        return self.instance.repository

    def propose(self, lease: Lease, files: ValuesFiles, subject: str, branch: str) -> None:
        self._fenced(lease).commit(branch, files.edits, self.instance.commit_message(subject), start=self.branch)

    def is_current(self, commit: str | None, revision: str) -> bool:
        return revision == commit or revision == self.instance.repository.head(self.branch)

    def files(self) -> ValuesFiles:
        source = self._source or self.instance.repository
        return ValuesFiles(self.layout, source, self.head())

    def differences(self) -> list[Difference]:
        name, repo, found = str(self), self._repo, []
        if repo and not self._creating:
            return [Difference(f"repository {name}", {"description": repo["description"]}, self._wanted(repo))]
        if obstacle := self._obstacle():
            aside = _aside(self.instance.repository, obstacle["id"])
            found.append(Difference("the earlier tenant's repository", {"name": name}, {"name": str(aside)}))
        before = repo and {"name": str(self._source), "archived": repo["archived"]}
        return [*found, Difference(f"repository {name}", before, {"name": name, "archived": False})]

    def plan(self, files: ValuesFiles, names: list[str]) -> list[Item]:
        if not (self._source and self._repo):
            return []
        if files.edits and not self._creating and self._repo["archived"]:
            what = f"the repository {self} of the live instance {self.instance.code} is archived"
            raise LifecycleError("conflict", what, advice="Unarchive it with gitea_repo, and run again.")
        if files.edits and not (files.head or self._is_empty):
            what = f"{self.instance.code} reads its values at {self.branch}, which is not a branch of {self}"
            raise LifecycleError("conflict", what, advice="Nothing was changed. Point the Application at a branch.")
        if files.edits and not self.instance.options.review:
            self._source.require_right_to_commit(self.branch, files.edits)
        writes = files.edits or any(each.needed for each in self.differences())
        return [self._item(self._source, self._repo, Action.OVERWRITE)] if writes else []

    def write(self, lease: Lease, files: ValuesFiles, subject: str) -> str | None:
        repo = self._repo = self._prepare(lease)
        self._source = self.instance.repository
        if not files.edits:
            return files.head
        commit = self._fenced(lease).commit(self.branch, files.edits, self.instance.commit_message(subject))
        self._repo = {**repo, "empty": False}
        return commit

    def _push_candidate(self, files: ValuesFiles, edits: list[Edit], subject: str) -> str:
        return self.instance.repository.commit(CANDIDATE_BRANCH, edits, subject, start=self.branch)

    def _remove_candidate(self) -> None:
        repository = self.instance.repository
        repository.gitea.request("DELETE", f"{repository.path}/branches/{CANDIDATE_BRANCH}", accept=[404])

    def require_rebuildable(self, new: Application) -> None:
        instance = self.instance
        if not self._repo:
            instance.platform.gitea.require_right_to_create_repositories(instance.platform.org)
        if instance.repo and not instance.repo["permissions"]["admin"]:
            raise self._not_its_administrator()
        if self._source == instance.repository and self.head():
            site = dataclasses.replace(new.site, repo_url=self.layout.source(new.sources)["repoURL"])
            applications.rehearse(instance.argocd, inert_manifest(site), validate=True)

    def saved_file(self) -> tuple[str, File | None]:
        if not self._source or self._is_empty:
            return "", None
        return SAVED_FILE, self._source.file(SAVED_FILE, SAVED_BRANCH)

    def obstacle_to_saving(self, edit: Edit) -> str:
        repo = self._repo or {}
        if repo["archived"] or not repo["permissions"]["push"]:
            return f"{self} {'is archived' if repo['archived'] else 'may not be written by this account'}"
        return self.instance.repository.push_refusal(SAVED_BRANCH, [edit], start=self._start_of_saved())

    def save(self, lease: Lease, edit: Edit, subject: str) -> None:
        message = self.instance.commit_message(subject)
        self._fenced(lease).commit(SAVED_BRANCH, [edit], message, start=self._start_of_saved())

    def retiring(self, fate: str) -> tuple[list[Difference], list[Item]]:
        if not (repo := self._repo):
            return [], []
        before = {"archived": repo["archived"]}
        after = {"archive": {"archived": True}, "keep": before, "delete": None}[fate]
        item = self._item(self.instance.repository, repo, _ACTIONS[fate], "it is archived" if fate == "archive" else "")
        return [Difference(f"repository {self}", before, after)], [item]

    def require_retirable(self, fate: str) -> None:
        """Do nothing: without the right to archive, only that last step fails, and a second run can choose another."""

    def retire(self, lease: Lease, fate: str) -> LifecycleError | None:
        if not (repo := self._repo):
            return None
        repository, refusal = self._fenced(lease), None
        # A create that the gate refused may have moved the last tenant's aside. That is still the one to restore.
        set_aside = None if lease.record.retired_repository == repo["id"] else lease.record.retired_repository
        if fate == "delete":
            try:
                repository.delete(repo["id"])
                lease.note(retired_repository=set_aside)
                return None
            except RequestError as error:
                if error.status != 403:
                    raise
                what = f"{self.instance.code} is deleted, but its repository {repository} is only archived"
                refusal = LifecycleError("forbidden", what, advice="Deleting one takes an owner of the organisation.")
        wanted = {**self._wanted(repo), **({} if fate == "keep" else {"archived": True})}
        if any(repo[name] != value for name, value in wanted.items()):
            if not repo["permissions"]["admin"]:
                raise self._not_its_administrator()
            repository.edit(repo["id"], **wanted)
        lease.note(retired_repository=set_aside or repo["id"])
        return refusal

    def _choose(self) -> tuple[Repository | None, Json | None]:
        instance = self.instance
        repo, retired, reuse = instance.repo, instance.record.retired_repository, instance.options.reuse_data
        if not self._creating:
            return instance.repository if repo else None, repo
        # A live instance stands here only in a prediction, and its delete will have retired the repository.
        if instance.app and not reuse:
            return None, None
        if reuse and retired and not (repo and repo["id"] == retired):
            # A create that was refused at the gate has moved it aside.
            aside = _aside(instance.repository, retired)
            if found := aside.read():
                return aside, found
        adopted = repo and not marks.of_repository(repo) and not repo["archived"]
        if repo and (reuse or adopted or not (repo["archived"] or repo["id"] == retired)):
            return instance.repository, repo
        return None, None

    def _prepare(self, lease: Lease) -> Json:
        instance, repository = self.instance, self._fenced(lease)
        if obstacle := self._obstacle():
            repository.edit(obstacle["id"], name=_aside(repository, obstacle["id"]).name, archived=True)
        if not self._source or not self._repo:
            description = marks.marked_description(f"Values of {instance.code}", instance.ledger.mark)
            repo = repository.create(private=True, description=description, default_branch=self.branch)
            instance.refuse_other_ledger(f"the repository {repository}", marks.of_repository(repo))
            marks.require(f"the repository {repository}", marks.of_repository(repo))
            return repo
        wanted = {
            **self._wanted(self._repo),
            **({"name": repository.name, "archived": False} if self._creating else {}),
        }
        if all(self._repo[name] == value for name, value in wanted.items()):
            return self._repo
        return dataclasses.replace(self._source, fence=lease.fence).edit(self._repo["id"], **wanted)

    @property
    def _is_empty(self) -> bool:
        return not self._repo or bool(self._repo["empty"])

    def _wanted(self, repo: Json) -> Json:
        return {"description": marks.marked_description(repo["description"], self.instance.ledger.mark)}

    def _obstacle(self) -> Json | None:
        return None if self._source == self.instance.repository else self.instance.repo

    def _fenced(self, lease: Lease) -> Repository:
        return dataclasses.replace(self.instance.repository, fence=lease.fence)

    def _start_of_saved(self) -> str:
        return "" if self.instance.repository.head(SAVED_BRANCH) else str((self._repo or {})["default_branch"])

    def _item(self, repository: Repository, repo: Json, action: Action, why: str = "") -> Item:
        mark = marks.of_repository(repo)
        ours = self.instance.ledger.owns(mark) or (not mark and self.instance.may_adopt)
        return Item(marks.as_resource(repository, repo, why), action, known(ours, "whether it has this ledger's mark"))

    def _not_its_administrator(self) -> LifecycleError:
        advice = (
            "Make this account one, or run the job as its creator.",
            by_delete("To leave the repository as it is, delete with", repo_on_delete="keep"),
        )
        return LifecycleError("forbidden", f"archiving {self} takes one of its administrators", advice=advice)


def _aside(repository: Repository, identity: int) -> Repository:
    """No code holds a dot, so this is no instance's name."""
    return dataclasses.replace(repository, name=f"{repository.name}.archived-{identity}")
