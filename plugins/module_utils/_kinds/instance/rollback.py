"""Brings back an instance's earlier values, addons and chart, as a new commit."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
from typing import Callable

from ..._argocd.handle import RenderError, is_fault_of_source
from ..._argocd.preview import UnavailableError, previewing
from ..._base.errors import LifecycleError
from ..._base.files import overtaken
from ..._base.task import Json
from ..._engine import rollback
from ..._engine.converge import converge
from ..._engine.executor import Flow
from ..._engine.turn import await_turn
from ..._git import urls
from ..._model.application import Application
from ..._model.options import DeleteOptions
from ..._model.record import UPDATE, Operation, Version
from . import review, versions
from .delete import InstanceDelete
from .instance import Instance
from .manifest import describe
from .options import InstanceOptions
from .platform import Platform
from .settings import Settings
from .update import ChangedInstance
from .values import stores
from .values.files import text_of

BEFORE = "before:"


def on_request(instance: Instance, app: Application) -> Flow[Json]:
    instance.require_place(app, instance.options.settings)
    history, asked = _History(instance, app), instance.options.rollback_to
    if asked.startswith(BEFORE):
        return history.restore(history.before(asked.removeprefix(BEFORE)))
    is_named = asked != "previous"
    return history.restore(
        versions.named(instance.record.changes, asked, instance.code) if is_named else history.previous()
    )


def on_failure(platform: Platform, options: InstanceOptions, work: Callable[[Instance], Flow[Json]]) -> Json:
    """Run `work` on a fresh view of the instance. If it fails, undo it where the task says so."""

    def undo(error: LifecycleError) -> bool:
        plain = InstanceOptions(
            options.waiting,
            options.deleting,
            code=options.code,
            layout=options.layout,
            lease_ttl=options.lease_ttl,
            must_exist=True,
        )
        failed = error.details.get("operation")
        return bool(failed) and converge(
            lambda: Instance(platform, plain), lambda instance: _undo(instance, str(failed))
        )

    return rollback.on_failure(
        platform.task, options.waiting, lambda: converge(lambda: Instance(platform, options), work), undo
    )


def _undo(instance: Instance, failed: str) -> Flow[bool]:
    if not (app := (yield from await_turn(instance, InstanceDelete))):
        raise _overtaken(instance.code)
    if not any(each.id == failed and each.before for each in instance.record.changes):
        return False
    history = _History(instance, app)
    if history.is_present(target := history.before(failed)):
        return False
    yield from history.restore(target)
    return True


def _overtaken(code: str) -> LifecycleError:
    return LifecycleError("conflict", f"another job has changed {code} meanwhile", advice="That change was kept.")


class _History:
    def __init__(self, instance: Instance, app: Application) -> None:
        instance.require_layout(app)
        self._instance, self._app, self._store = instance, app, stores.at(instance, instance.layout)
        self.head = self._store.head()
        self._shas = functools.cache(self._store.shas)

    def previous(self) -> Version:
        changes, code = self._instance.record.changes, self._instance.code
        # A second run must not undo the first, and a killed one goes on.
        if changes and (last := changes[0].restores):
            if not (
                changes[0].before
                and self._shas(self.head) in (self._shas(last.commit), self._shas(changes[0].before.commit))
            ):
                self.require_untouched(last.commit, self.head)
            return last
        later = self.head
        for index, each in enumerate(changes):
            if later or not index:
                self.require_untouched(self._left_by(each, changes[index - 1] if index else None, later), later)
            for found in versions.good([each]):
                if why := self._chart_stays(found):
                    advice = (
                        "Revert the chart's commits in git.",
                        "To bring back only values, name a commit in rollback_to.",
                    )
                    raise LifecycleError("conflict", f"{code} cannot be rolled back: {why}", advice=advice)
                if not self.is_present(found):
                    return found
            later = each.before.commit if each.before else None
        raise LifecycleError("not_found", f"the operation log has no earlier good state of {code}")

    def _left_by(self, operation: Operation, follower: Operation | None, later: str | None) -> str | None:
        """Give the commit whose files should still be there at `later`, or None if a change of them may be its own."""
        if operation.commit or not operation.before:
            return operation.commit
        # One that was killed may have committed. Nothing tells that from someone's hotfix.
        start, branch = operation.before.commit, operation.proposal
        return (
            None if follower and branch and later and review.has_brought(self._store, branch, start, later) else start
        )

    def before(self, operation: str) -> Version:
        """Give what one operation began from, if nothing but its own rollback has followed it."""
        changes, code = self._instance.record.changes, self._instance.code
        index = next((index for index, each in enumerate(changes) if each.id == operation), len(changes))
        if not (attempts := versions.attempts(changes[index:])):
            raise LifecycleError("not_found", f"the log of {code} has no update with the id {operation}")
        target = attempts[-1][1]
        if any(each.restores != target for each in changes[:index]):
            raise _overtaken(code)
        if index:
            return self.previous()
        # After a kill, someone may also have committed between two runs.
        for (attempt, _), following in zip(attempts, [self.head, *(begun.commit for _, begun in attempts)]):
            self.require_untouched(attempt.commit, following)
        return target

    def is_present(self, version: Version) -> bool:
        if self._shas(version.commit) != self._shas(self.head):
            return False
        changes, app = self._chart_changes(version), self._app
        cause = app.condition("ComparisonError", "InvalidSpecError")
        # Without a revision, only a chart that fails to render is known to have moved on.
        if [*changes] == ["chart_revision"] and not (app.revisions or is_fault_of_source(cause)):
            what = f"Argo CD does not tell which chart {app.name} has now, so nothing shows which state came before"
            advice = "Nothing was changed. Run the task again when that has passed, or name a commit in rollback_to."
            raise LifecycleError("unreachable", what, quote=cause, advice=advice)
        return not changes

    def require_untouched(self, ours: str | None, later: str | None) -> None:
        if ours and self._shas(ours) != self._shas(later):
            what = f"someone has committed to the values of {self._instance.code} since the state to go back to"
            advice = "Nothing of theirs was overwritten. To go back all the same, name a commit in rollback_to."
            raise LifecycleError("conflict", what, advice=advice)

    def restore(self, version: Version) -> Flow[Json]:
        instance, layout = self._instance, self._store.layout
        # A rollback never takes a volume.
        instance.options = dataclasses.replace(instance.options, deleting=DeleteOptions())
        chart = self._chart_changes(version)
        if chart and chart["chart_revision"] != version.resolved and self._has_moved_on(version, chart):
            chart["chart_revision"] = version.resolved
        change = ChangedInstance(instance, self._app, chart, restores=version)
        if self._shas(change.files.head) != self._shas(self.head):
            raise overtaken(self._store)
        for name in change.names:
            if file := self._store.file(name, version.commit):
                change.files.start_from(name, text_of(file, name))
            elif name == layout.path:
                raise LifecycleError("not_found", f"{self._store} does not have {name} at the commit {version.commit}")
            else:
                change.files.set(name, {})
        if not version.chart:
            instance.task.warn(f"The log does not say which chart {instance.code} had then, so the present one stays.")
        if why := self._chart_stays(version):
            instance.task.warn(f"Only the values of {instance.code} go back: {why}.")
        return change.run(UPDATE, f"Roll {instance.code} back to {version.commit[:10]}")

    def _chart_changes(self, version: Version) -> Json:
        present = versions.of(self._app, version.commit, is_current=True)
        if not (present and version.chart):
            return {}
        is_pinned = bool(version.resolved) and version.resolved == present.chart["chart_revision"]
        wanted = {**version.chart, "chart_revision": version.resolved} if is_pinned else version.chart
        if wanted != present.chart:
            unused = "chart_path" if wanted["chart"] else "chart"
            return {name: value for name, value in wanted.items() if name != unused}
        has_moved_on = not is_pinned and self._can_pin(version) and version.resolved != present.resolved
        return {"chart_revision": version.resolved} if has_moved_on else {}

    def _can_pin(self, version: Version) -> bool:
        return version.resolved not in ("", version.chart["chart_revision"]) and not self._is_beside_values(version)

    def _is_beside_values(self, version: Version) -> bool:
        """Argo CD takes only one revision of a repository for an Application."""
        values = self._store.layout.source(self._app.sources).get("repoURL", "")
        return urls.normal(values) == urls.normal(version.chart["chart_repo"])

    def _chart_stays(self, version: Version) -> str:
        """Say so if its chart has changed since, and cannot be brought back."""
        if not (self.head and version.chart and self._is_beside_values(version)):
            return ""
        layout, folder = self._store.layout, version.chart["chart_path"] or "."
        then, now = map(self._store.all_shas, (version.resolved or version.commit, self.head))
        if not (then and (changed := versions.chart_changes(folder, then, now) - {layout.path, layout.addons})):
            return ""
        return (
            f"its chart has changed since, as in {min(changed)}, and cannot be pinned in the repository of its values"
        )

    def _has_moved_on(self, version: Version, chart: Json) -> bool:
        """For a branch or a tag that the instance no longer follows. Unless a preview shows otherwise, it has."""
        app = self._app
        if not self._can_pin(version):
            return False
        spec = describe(self._store, Settings.of(app).overlaid(chart), [], app)["spec"]
        with contextlib.suppress(RenderError, UnavailableError), previewing(self._instance.argocd, app) as preview:
            # A comparison would wait for a broken one to render.
            preview.manifests(spec)
            return version.resolved not in preview.compare(spec, anew=True).revisions
        return True
