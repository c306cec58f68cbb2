"""Brings one instance to the state that a task asks for."""

from __future__ import annotations

from ...._base.errors import InputError
from ...._base.masking import secret_values
from ...._base.options import typed
from ...._base.task import Json, Task
from ...._decide.gate import still_there
from ...._engine import turn as gate
from ...application import cluster_changes
from .. import rollback, update
from ..create import Creation
from ..delete import InstanceDelete, absent
from ..instance import Instance
from ..options import InstanceOptions
from ..platform import Platform


def converge(task: Task) -> Json:
    options = InstanceOptions.of(task.params)
    run = absent if options.state == "absent" else present
    return cluster_changes.previewed(
        task, typed(cluster_changes.Options, task.params), lambda: run(Platform(task), options)
    )


def present(platform: Platform, options: InstanceOptions, coming: frozenset[str] = frozenset()) -> Json:
    """`coming` are instances that the same task has seen to, so that they need no wait."""
    platform.task.secrets |= secret_values(
        [options.values and options.values.data, options.application and options.application.source]
    )

    def work(instance: Instance) -> Json:
        if options.preflight:
            instance.require_ours()
            return Creation(instance, coming).preflight()
        delete_ahead = gate.await_turn(instance, InstanceDelete)
        instance.require_ours()
        app = None if delete_ahead else instance.app
        if not app and options.must_exist:
            raise instance.missing()
        if app and app.uid == options.uid:
            if not platform.task.check_mode:
                raise still_there(app.name, app.uid)
            app = None
        if app and options.rollback_to:
            return rollback.on_request(instance, app)
        if options.review and not app:
            raise InputError(
                f"{options.code} does not exist, and only an update can be reviewed", advice="Create it without review."
            )
        return update.to_options(instance, app, coming) if app else Creation(instance, coming).run()

    return rollback.on_failure(platform, options, work)
