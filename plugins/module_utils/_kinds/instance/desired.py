"""What the create and the update of an instance share: its values, and how Argo CD gets to see them."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator
from typing import Callable

from ..._base.task import Json, given
from ..._engine.desired import Desired
from ..._model.application import Application
from ..._model.goal import Goal
from ..._model.objects import Effects, ValuesChange
from ..._model.plan import Step
from ..._model.record import Record
from . import saved_application, versions
from .instance import Instance
from .settings import Settings
from .values import trial
from .values.files import ValuesFiles
from .values.layout import chart_source
from .values.store import ValuesStore

_DEPLOYED = ("chart_repo", "chart", "chart_path", "chart_revision")


class DesiredInstance(Desired):
    is_managed = True
    store: ValuesStore
    files: ValuesFiles
    # The tenant's files that the chart is to read.
    names: list[str]

    def __init__(self, instance: Instance) -> None:
        super().__init__(instance)
        self.instance, self._options = instance, instance.options
        # The subject of the commit of its values.
        self._message = ""
        # The chart's settings that the task names, as it has written them.
        self._written: list[str] | None = None

    @functools.cached_property
    def _is_at(self) -> Callable[[str | None, str], bool]:
        return functools.cache(self.store.is_current)

    @property
    def edits_files(self) -> bool:
        return bool(self.files.edits)

    @property
    def commit(self) -> str | None:
        return self.instance.commit or self.files.head

    def specs(self, new: Application) -> Iterator[contextlib.AbstractContextManager[Json | None]]:
        if not self.edits_files:
            yield contextlib.nullcontext(trial.at_commit(self.store, new, self.files.head))
        elif self.instance.app and not self._options.preflight:
            yield trial.at_candidate(self.store, new, self.files, self._message)
        yield trial.inline(self.store, new, self.files)

    def values(self, new: Application) -> ValuesChange:
        files, app, names = self.files, self.instance.app, self.files.read_by(new)
        after = files.as_helm_sees(new)

        def in_spec(each: Application | None) -> Json:
            return (
                given(chart_source(each.sources).get("helm") or {}, "valuesObject", "values", "parameters")
                if each
                else {}
            )

        is_stored = self.is_merged or self.instance.operation.was_interrupted
        return ValuesChange([*map(files.earlier, names), in_spec(app or new)], [after, in_spec(new)], is_stored)

    def is_current(self, app: Application) -> bool:
        """Whether a status is about these values. A later commit may hide ours from Argo CD."""
        layout = self.store.layout
        return not layout.source(app.sources) or bool(
            (revision := layout.revision(app)) and self._is_at(self.commit, revision)
        )

    def goal(self, goal: Goal, effects: Effects) -> Goal:
        return goal.but(is_current=self.is_current, is_as_asked=self._is_as_asked)

    def last_steps(self, app: Application) -> list[Step]:
        return saved_application.steps(self.store, app)

    def noted(self, record: Record, app: Application, *, is_final: bool) -> Record:
        after = versions.of(app, self.commit, is_current=self._options.waiting.wait) if is_final else None
        return record.with_operation(after=after)

    def result(self, app: Application | None) -> Json:
        found = {"repository": str(self.store), "application": app.summary()} if app else {}
        return {"code": self.instance.code, "commit": self.commit if app else None, **found}

    def _is_as_asked(self, app: Application) -> bool:
        return self._asked_part(app) == (self._written or self._asked_part(self.instance.app or app))

    def _asked_part(self, app: Application) -> list[str]:
        return [getattr(Settings.of(app), name) for name in _DEPLOYED if name in self._options.settings]

    def confirm(self, sent: Json, stored: Application) -> None:
        self._written = self._asked_part(stored)
