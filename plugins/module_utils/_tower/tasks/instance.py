"""Brings one instance to the state that a task asks for."""

from __future__ import annotations

from ..._base.masking import secret_values
from ..._base.task import Json, Task
from ..._lifecycle.gate import still_there
from ..._operations import gate
from ..._operations.subject import with_fresh_view
from .. import update
from ..create import Creation
from ..delete import InstanceDelete, absent
from ..instance import Instance
from ..options import InstanceOptions
from ..platform import Platform


def converge(task: Task) -> Json:
    options = InstanceOptions.of(task.params)
    return (absent if options.state == "absent" else present)(Platform(task), options)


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
        return update.to_options(instance, app, coming) if app else Creation(instance, coming).run()

    return with_fresh_view(lambda: Instance(platform, options), work)
