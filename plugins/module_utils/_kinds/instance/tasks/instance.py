"""Brings one instance to the state that a task asks for."""

from __future__ import annotations

import functools

from ...._base.errors import InputError
from ...._base.masked_data import secret_values
from ...._base.task import Json, Task
from ...._engine import converge as engine
from ...._engine.create import create
from ...._engine.executor import Flow, until_begun
from ...._engine.previewing import previewed
from ...._engine.turn import await_turn, unless_replaced
from ...._model.application import Application
from .. import marks, rollback, suspending, update
from ..create import NewInstance
from ..delete import InstanceDelete, absent
from ..instance import Instance
from ..options import InstanceOptions
from ..platform import Platform


def converge(task: Task) -> Json:
    options = InstanceOptions.of(task.params)
    task.warn(options.unused_grace)
    run = absent if options.state == "absent" else present
    return previewed(task, lambda: run(Platform(task), options))


def present(platform: Platform, options: InstanceOptions, coming: frozenset[str] = frozenset()) -> Json:
    """`coming` are instances that the same task has seen to, so that they need no wait."""
    platform.task.secrets |= secret_values(
        [options.values and options.values.data, options.application and options.application.source]
    )

    def change(instance: Instance, app: Application) -> Flow[Json]:
        return rollback.on_request(instance, app) if options.rollback_to else update.to_options(instance, app, coming)

    def work(instance: Instance) -> Flow[Json]:
        if options.preflight:
            instance.require_ours()
            return (yield from create(instance, NewInstance(instance, coming)))
        app = yield from await_turn(instance, InstanceDelete)
        if not app and options.must_exist:
            raise instance.missing()
        if app := unless_replaced(instance, app):
            return (yield from change(instance, app))
        if options.review:
            what = f"{options.code} does not exist, and only an update can be reviewed"
            raise InputError(what, advice="Create it without review.")
        return (yield from create(instance, NewInstance(instance, coming)))

    def check(instance: Instance) -> Flow[None]:
        """A change that is refused must not have stopped the tenant."""
        app = yield from await_turn(instance, InstanceDelete)
        if app and app.uid != options.uid and not app.is_suspended:
            yield from until_begun(change(instance, app))

    def suspend(instance: Instance) -> Flow[Json]:
        app = yield from await_turn(instance, InstanceDelete)
        is_ours = app and marks.of_application(app) and app.uid != options.uid
        return (yield from suspending.suspend(instance, app, instance.record.grace)) if app and is_ours else {}

    if not options.suspended or options.preflight:
        return rollback.on_failure(platform, options, work)
    # A change is only stored for one that is stopped first. A new one must have run, to have its passwords.
    look = functools.partial(Instance, platform, options)
    engine.converge(look, check)
    stopped = engine.converge(look, suspend)
    result = rollback.on_failure(platform, options, work)
    stopped = stopped or engine.converge(look, suspend)
    joined = {name: [*stopped.get(name, []), *result.get(name, [])] for name in ("plan", "diff")}
    return {**result, **stopped, **joined, "changed": result["changed"] or stopped.get("changed", False)}
