"""What becomes of a deleted tenant's repository, and how a later create makes room or takes it back."""

from __future__ import annotations

import dataclasses

from .._base.errors import LifecycleError, RequestError
from .._base.task import Json
from .._gitea.repository import Repository
from .._ledger.lease import Lease
from .._lifecycle.changes import Change
from . import marks
from .instance import Instance

BRANCH = "main"


def change(instance: Instance, fate: str) -> Change:
    before = instance.repo and {"archived": instance.repo["archived"]}
    after = {"archive": before and {"archived": True}, "keep": before, "delete": None}[fate]
    return Change(f"repository {instance.repository}", before, after)


def retire(instance: Instance, lease: Lease, fate: str) -> LifecycleError | None:
    """Return, for after the record is closed, the refusal of a delete that has been an archive instead."""
    if not (repo := instance.repo):
        return None
    repository, refusal = instance.fenced_repository(lease), None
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
            what = f"{instance.code} is deleted, but its repository {repository} is only archived"
            refusal = LifecycleError("forbidden", what, advice="Deleting one takes an owner of the organisation.")
    wanted: Json = {"description": marks.marked_description(repo["description"], instance.platform.ledger.mark)}
    wanted.update({} if fate == "keep" else {"archived": True})
    if any(repo[name] != value for name, value in wanted.items()):
        if not repo["permissions"]["admin"]:
            raise not_its_administrator(instance)
        repository.edit(repo["id"], **wanted)
    lease.note(retired_repository=set_aside or repo["id"])
    return refusal


def not_its_administrator(instance: Instance) -> LifecycleError:
    advice = "Make this account one, or run the job as its creator. A delete with repo_on_delete: keep needs neither."
    return LifecycleError(
        "forbidden", f"archiving {instance.repository} takes one of its administrators", advice=advice
    )


@dataclasses.dataclass(frozen=True)
class Homecoming:
    """The repository that a create will use: `source` as it is now, or a new one if that is None."""

    instance: Instance
    source: Repository | None
    repo: Json | None

    @classmethod
    def plan(cls, instance: Instance, *, reuse: bool) -> Homecoming:
        repo, retired = instance.repo, instance.record.retired_repository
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
    def branch(self) -> str:
        return str(self.repo["default_branch"]) if self.repo else BRANCH

    def changes(self) -> list[Change]:
        name, found = str(self.instance.repository), []
        if obstacle := self._obstacle():
            aside = _aside(self.instance.repository, obstacle["id"])
            found.append(Change("the earlier tenant's repository", {"name": name}, {"name": str(aside)}))
        before = self.repo and {"name": str(self.source), "archived": self.repo["archived"]}
        return [*found, Change(f"repository {name}", before, {"name": name, "archived": False})]

    def carry_out(self, lease: Lease) -> Json:
        instance, mark = self.instance, self.instance.platform.ledger.mark
        repository = instance.fenced_repository(lease)
        if obstacle := self._obstacle():
            repository.edit(obstacle["id"], name=_aside(repository, obstacle["id"]).name, archived=True)
        if not self.source or not self.repo:
            description = marks.marked_description(f"Values of {instance.code}", mark)
            repo = repository.create(private=True, description=description, default_branch=BRANCH)
            marks.require(f"the repository {repository}", marks.of_repository(repo), mark, adopt=False)
            return repo
        description = marks.marked_description(self.repo["description"], mark)
        wanted = {"name": repository.name, "archived": False, "description": description}
        if all(self.repo[name] == value for name, value in wanted.items()):
            return self.repo
        return dataclasses.replace(self.source, fence=lease.fence).edit(self.repo["id"], **wanted)

    def _obstacle(self) -> Json | None:
        return None if self.source == self.instance.repository else self.instance.repo


def _aside(repository: Repository, identity: int) -> Repository:
    """No code holds a dot, so this is no instance's name."""
    return dataclasses.replace(repository, name=f"{repository.name}.archived-{identity}")
