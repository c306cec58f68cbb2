"""What becomes of a deleted tenant's repository, and how a later create makes room or takes it back."""

from __future__ import annotations

import dataclasses

from .._base.advice import by_delete
from .._base.errors import LifecycleError, RequestError
from .._base.permit import Permit
from .._base.task import Json
from .._gitea.repository import Repository
from .._ledger.lease import Lease
from .._lifecycle.changes import Difference
from .._lifecycle.checks import check
from .._lifecycle.evidence import known
from .._lifecycle.plan import Action, Item, Plan
from . import marks
from .instance import Instance

BRANCH = "main"
ACTIONS = {"archive": Action.OVERWRITE, "keep": Action.KEEP, "delete": Action.DELETE}


def item(instance: Instance, repository: Repository, repo: Json, action: Action, why: str = "") -> Item:
    mark = marks.of_repository(repo)
    ours = instance.ledger.owns(mark) or (not mark and instance.may_adopt)
    return Item(marks.as_resource(repository, repo, why), action, known(ours, "whether it has this ledger's mark"))


def permit(instance: Instance, repository: Repository, repo: Json, action: Action) -> Permit:
    planned = item(instance, repository, repo, action)
    return check(Plan([planned])).permit(planned.resource, action)


def difference(instance: Instance, fate: str) -> Difference:
    before = instance.repo and {"archived": instance.repo["archived"]}
    after = {"archive": before and {"archived": True}, "keep": before, "delete": None}[fate]
    return Difference(f"repository {instance.repository}", before, after)


def retire(instance: Instance, lease: Lease, fate: str) -> LifecycleError | None:
    """Return, for after the record is closed, the refusal of a delete that has been an archive instead."""
    if not (repo := instance.repo):
        return None
    repository, refusal = instance.fenced_repository(lease), None
    # A create that the gate refused may have moved the last tenant's aside. That is still the one to restore.
    set_aside = None if lease.record.retired_repository == repo["id"] else lease.record.retired_repository
    if fate == "delete":
        try:
            repository.delete(repo["id"], permit(instance, repository, repo, Action.DELETE))
            lease.note(retired_repository=set_aside)
            return None
        except RequestError as error:
            if error.status != 403:
                raise
            what = f"{instance.code} is deleted, but its repository {repository} is only archived"
            refusal = LifecycleError("forbidden", what, advice="Deleting one takes an owner of the organisation.")
    wanted: Json = {"description": marks.marked_description(repo["description"], instance.ledger.mark)}
    wanted.update({} if fate == "keep" else {"archived": True})
    if any(repo[name] != value for name, value in wanted.items()):
        if not repo["permissions"]["admin"]:
            raise not_its_administrator(instance)
        repository.edit(repo["id"], permit(instance, repository, repo, Action.OVERWRITE), **wanted)
    lease.note(retired_repository=set_aside or repo["id"])
    return refusal


def not_its_administrator(instance: Instance) -> LifecycleError:
    advice = (
        "Make this account one, or run the job as its creator.",
        by_delete("To leave the repository as it is, delete with", repo_on_delete="keep"),
    )
    what = f"archiving {instance.repository} takes one of its administrators"
    return LifecycleError("forbidden", what, advice=advice)


@dataclasses.dataclass(frozen=True)
class RepositoryChoice:
    """The repository that a create will use: `source` as it is now, or a new one if that is None."""

    instance: Instance
    source: Repository | None
    repo: Json | None

    @classmethod
    def of(cls, instance: Instance) -> RepositoryChoice:
        repo, retired, reuse = instance.repo, instance.record.retired_repository, instance.options.reuse_data
        # A live instance stands here only in a prediction, and its delete will have retired the repository.
        if instance.app and not reuse:
            return cls(instance, None, None)
        if reuse and retired and not (repo and repo["id"] == retired):
            # A create that was refused at the gate has moved it aside.
            aside = _aside(instance.repository, retired)
            if found := aside.read():
                return cls(instance, aside, found)
        adopted = repo and not marks.of_repository(repo) and not repo["archived"]
        if repo and (reuse or adopted or not (repo["archived"] or repo["id"] == retired)):
            return cls(instance, instance.repository, repo)
        return cls(instance, None, None)

    @property
    def default_branch(self) -> str:
        return str(self.repo["default_branch"]) if self.repo else BRANCH

    def differences(self) -> list[Difference]:
        name, found = str(self.instance.repository), []
        if obstacle := self._obstacle():
            aside = _aside(self.instance.repository, obstacle["id"])
            found.append(Difference("the earlier tenant's repository", {"name": name}, {"name": str(aside)}))
        before = self.repo and {"name": str(self.source), "archived": self.repo["archived"]}
        return [*found, Difference(f"repository {name}", before, {"name": name, "archived": False})]

    def prepare(self, lease: Lease) -> Json:
        instance, mark = self.instance, self.instance.ledger.mark
        repository = instance.fenced_repository(lease)
        if obstacle := self._obstacle():
            moving = permit(instance, repository, obstacle, Action.OVERWRITE)
            repository.edit(obstacle["id"], moving, name=_aside(repository, obstacle["id"]).name, archived=True)
        if not self.source or not self.repo:
            description = marks.marked_description(f"Values of {instance.code}", mark)
            repo = repository.create(private=True, description=description, default_branch=BRANCH)
            instance.refuse_other_ledger(f"the repository {repository}", marks.of_repository(repo))
            marks.require(f"the repository {repository}", marks.of_repository(repo))
            return repo
        description = marks.marked_description(self.repo["description"], mark)
        wanted = {"name": repository.name, "archived": False, "description": description}
        if all(self.repo[name] == value for name, value in wanted.items()):
            return self.repo
        taking = permit(instance, self.source, self.repo, Action.TAKE_OVER)
        return dataclasses.replace(self.source, fence=lease.fence).edit(self.repo["id"], taking, **wanted)

    def _obstacle(self) -> Json | None:
        return None if self.source == self.instance.repository else self.instance.repo


def _aside(repository: Repository, identity: int) -> Repository:
    """No code holds a dot, so this is no instance's name."""
    return dataclasses.replace(repository, name=f"{repository.name}.archived-{identity}")
