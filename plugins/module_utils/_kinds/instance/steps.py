"""The steps that an instance adds."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING

from ..._base.files import Edit
from ..._model.outcome import Outcome
from ..._model.plan import Step

if TYPE_CHECKING:
    from .namespace_steps import Removal
    from .review import Proposal
    from .values.files import ValuesFiles
    from .values.store import ValuesStore


@dataclasses.dataclass(frozen=True)
class Commit(Step):
    """Make its repository ready, and commit the values, if they differ."""

    store: ValuesStore
    files: ValuesFiles
    subject: str


@dataclasses.dataclass(frozen=True)
class Propose(Step):
    """Put the values on a branch of their own, and ask for a review."""

    proposal: Proposal
    files: ValuesFiles
    subject: str
    preview: str


@dataclasses.dataclass(frozen=True)
class SaveApplication(Step):
    """Keep a copy of the Application for a restore. With `must`, a create is to follow, which needs it."""

    store: ValuesStore
    edit: Edit
    must: bool = False


@dataclasses.dataclass(frozen=True)
class RemoveNamespace(Step):
    """Delete its own Namespace, unless something must stay there."""

    removal: Removal
    outcome: Outcome


@dataclasses.dataclass(frozen=True)
class Archive(Step):
    """Retire the values. `fate` is repo_on_delete."""

    store: ValuesStore
    fate: str
