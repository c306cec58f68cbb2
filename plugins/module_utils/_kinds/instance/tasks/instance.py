"""Brings one instance to the state that a task asks for."""

from __future__ import annotations

from ...._base.errors import InputError
from ...._base.masking import secret_values
from ...._base.task import Json, Task
from ...._engine.create import create
from ...._engine.executor import Flow
from ...._engine.previewing import previewed
from ...._engine.turn import await_turn, unless_replaced
from .. import rollback, update
from ..create import NewInstance
from ..delete import InstanceDelete, absent
from ..instance import Instance
from ..options import InstanceOptions
from ..platform import Platform


def converge(task: Task) -> Json:
    options = InstanceOptions.of(task.params)
    run = absent if options.state == "absent" else present
    return previewed(task, lambda: run(Platform(task), options))


def present(platform: Platform, options: InstanceOptions, coming: frozenset[str] = frozenset()) -> Json:
    """`coming` are instances that the same task has seen to, so that they need no wait."""
    platform.task.secrets |= secret_values(
        [options.values and options.values.data, options.application and options.application.source]
    )

    def work(instance: Instance) -> Flow[Json]:
        if options.preflight:
            instance.require_ours()
            return (yield from create(instance, NewInstance(instance, coming)))
        app = yield from await_turn(instance, InstanceDelete)
        if not app and options.must_exist:
            raise instance.missing()
        if app := unless_replaced(instance, app):
            changing = (
                rollback.on_request(instance, app) if options.rollback_to else update.to_options(instance, app, coming)
            )
            return (yield from changing)
        if options.review:
            what = f"{options.code} does not exist, and only an update can be reviewed"
            raise InputError(what, advice="Create it without review.")
        return (yield from create(instance, NewInstance(instance, coming)))

    return rollback.on_failure(platform, options, work)
