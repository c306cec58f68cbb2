"""What an instance needs of the place where its values are: its own repository, or a path in any."""

from __future__ import annotations

import abc
import contextlib
import dataclasses
from collections.abc import Iterator

from ...._base import clear_secrets
from ...._base.errors import LifecycleError
from ...._base.files import Edit, File
from ...._base.resources import MOST_NAMED
from ...._base.task import Json
from ...._engine.lease import Lease
from ...._gitea.repository import Repository
from ...._model.application import Application
from ...._model.difference import Difference
from ...._model.plan import Item
from ...._model.record import Record
from ..instance import Instance
from .files import ValuesFiles
from .layout import Layout

# A commit to the values' own branch would make Argo CD render the chart again.
SAVED_BRANCH = "gitops-lifecycle/application"


class ValuesStore(abc.ABC):
    def __init__(self, instance: Instance, layout: Layout) -> None:
        self.instance, self.layout = instance, layout

    @property
    def layout(self) -> Layout:
        return self._layout

    @layout.setter
    def layout(self, layout: Layout) -> None:
        self._layout = dataclasses.replace(layout, home=self.instance.platform.home)

    @abc.abstractmethod
    def __str__(self) -> str: ...

    @property
    @abc.abstractmethod
    def branch(self) -> str: ...

    @property
    @abc.abstractmethod
    def state(self) -> str:
        """One of present, archived and absent."""

    @abc.abstractmethod
    def url(self, gitea_clone_url: str) -> str:
        """Give the address for a new source of the Application."""

    @abc.abstractmethod
    def head(self) -> str | None: ...

    @abc.abstractmethod
    def head_of(self, branch: str) -> str | None: ...

    @abc.abstractmethod
    def file(self, name: str, commit: str) -> File | None:
        """Read from any commit of the values' branch, or from the head of another. None if that is gone."""

    def shas(self, commit: str | None) -> list[str | None]:
        found = (self.file(name, commit) if commit else None for name in (self.layout.path, self.layout.addons))
        return [file.sha if file else None for file in found]

    @abc.abstractmethod
    def all_shas(self, commit: str) -> dict[str, str]:
        """Give the id of each file, by its path. There is none at a commit that is gone."""

    @property
    @abc.abstractmethod
    def in_gitea(self) -> Repository | None: ...

    @abc.abstractmethod
    def propose(self, lease: Lease, files: ValuesFiles, subject: str, branch: str) -> None:
        """Commit to a new branch."""

    @abc.abstractmethod
    def is_current(self, commit: str | None, revision: str) -> bool:
        """Whether Argo CD, at `revision`, has what we wrote in `commit`, or what someone wrote after that."""

    def source(self, gitea_clone_url: str) -> Json:
        return {"repoURL": self.url(gitea_clone_url), "targetRevision": self.branch, "ref": self.layout.ref}

    def warn_of_secrets(self, name: str, data: Json, earlier: Json | None) -> None:
        task, found = self.instance.task, clear_secrets.paths(data, earlier)
        more = " and more" if len(found) > MOST_NAMED else ""
        warning = (
            f"{name} of {self.instance.code} takes {', '.join(found[:MOST_NAMED])}{more} to git in clear. "
            "If that is a secret, give the chart the name of a Secret in its place."
        )
        if found and warning not in task.warnings:
            task.warn(warning)
            # A warning is shown only when the task has ended.
            task.report(warning)

    # Create and update.

    @abc.abstractmethod
    def files(self) -> ValuesFiles:
        """Give the files as the task starts from them."""

    @abc.abstractmethod
    def differences(self) -> list[Difference]:
        """List what a write changes besides the files."""

    @abc.abstractmethod
    def plan(self, files: ValuesFiles, names: list[str]) -> list[Item]:
        """Plan to write. `names` are to be the tenant's files. Raise what the write would, as far as that is known."""

    def recorded(self, record: Record, names: list[str]) -> Record:
        """Say in the record where the files are, before they are written."""
        return record.but(values=None)

    @abc.abstractmethod
    def write(self, lease: Lease, files: ValuesFiles, subject: str) -> str | None:
        """Return the commit that has the files. `subject` leads its message."""

    @contextlib.contextmanager
    def candidate(self, files: ValuesFiles, edits: list[Edit], subject: str) -> Iterator[str | None]:
        """Make a commit that is on no branch that deploys, for Argo CD to render. None if the host takes none."""
        commit = None
        with self.instance.task.leaving_no_trace():
            try:
                # A killed job may have left its own under that name.
                for _ in range(2 if files.head else 0):
                    with contextlib.suppress(LifecycleError):
                        commit = self._push_candidate(files, edits, subject)
                        break
                    with contextlib.suppress(LifecycleError):
                        self._remove_candidate()
                yield commit
            finally:
                if commit:
                    self._discard_candidate()

    def _discard_candidate(self) -> None:
        try:
            self._remove_candidate()
        except LifecycleError as error:
            self.instance.task.warn(f"A candidate commit stays in {self}, where nothing deploys it: {error}")

    @abc.abstractmethod
    def _push_candidate(self, files: ValuesFiles, edits: list[Edit], subject: str) -> str: ...

    @abc.abstractmethod
    def _remove_candidate(self) -> None: ...

    @property
    def fate_in_re_create(self) -> str:
        return "archive"

    @abc.abstractmethod
    def require_rebuildable(self, new: Application) -> None:
        """Check what a re-create needs beyond a create."""

    # The saved Application.

    @abc.abstractmethod
    def saved_file(self) -> tuple[str, File | None]:
        """Give its path on SAVED_BRANCH, and what is there."""

    @abc.abstractmethod
    def obstacle_to_saving(self, edit: Edit) -> str: ...

    @abc.abstractmethod
    def save(self, lease: Lease, edit: Edit, subject: str) -> None: ...

    def why_not_saved(self, edit: Edit) -> str:
        why = self.obstacle_to_saving(edit)
        return why and f"the Application {self.instance.code} cannot be saved, since {why}"

    def save_application(self, lease: Lease, edit: Edit, *, must: bool) -> None:
        if why := self.why_not_saved(edit):
            self.instance.task.warn(f"A restore will not be complete: {why}.")
            return
        with self.as_far_as_possible(must=must):
            self.save(lease, edit, f"Save the Application of {self.instance.code}")

    @contextlib.contextmanager
    def as_far_as_possible(self, *, must: bool) -> Iterator[None]:
        """A git host that is gone must not wedge a delete. Its rules show only in a real push."""
        try:
            yield
        except LifecycleError as error:
            if not self.layout.repo or error.reason not in ("forbidden", "unauthorized", "unreachable", "not_found"):
                raise
            if must:
                error.what = f"the Application {self.instance.code} cannot be saved for its create, since {error.what}"
                raise
            self.instance.task.warn(f"A restore may not be complete: the Application was not saved, since {error}")

    # Delete. `fate` is repo_on_delete.

    @abc.abstractmethod
    def retiring(self, fate: str) -> tuple[list[Difference], list[Item]]: ...

    @abc.abstractmethod
    def require_retirable(self, fate: str) -> None:
        """Check before a delete begins that its last step will work."""

    @abc.abstractmethod
    def retire(self, lease: Lease, fate: str) -> LifecycleError | None:
        """Return a refusal that is to be raised once the record is closed."""
