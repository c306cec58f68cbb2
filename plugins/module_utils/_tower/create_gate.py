"""The create gate's first two steps for an instance: the ledger, then the Application."""

from __future__ import annotations

from .._argocd.create_gate import await_end_of_delete, delete_in_progress
from .._base import options
from .._base.errors import LifecycleError
from .._base.resources import Resource, listed, named
from .._base.task import Json
from .._ledger.lease import OutdatedError
from .._ledger.record import DELETE
from .._lifecycle.outcome import DeleteOptions
from . import leftovers as remains
from . import volumes as claims
from .delete import Removal
from .instance import Instance


def await_turn(instance: Instance) -> bool:
    """Return when no other operation stands in the way; in check mode, True if a delete is yet to end."""
    operation, params, app = instance.operation, instance.params, instance.app
    waits, check_mode = params.get("if_deleting") == "wait", instance.task.check_mode
    held = instance.entry.is_held
    if operation.is_unfinished_delete or (held and operation.kind == DELETE):
        alive = bool(app and app.uid == operation.uid)
        if not waits and (held or alive):
            raise delete_in_progress(instance.code, operation.origin, instance.diagnose_delete())
        if check_mode:
            return True
        if held:
            instance.await_release(options.stall_timeout(params, options.STALL_DELETING))
        else:
            _finish_delete(instance, alive=alive, waits=waits)
        raise OutdatedError
    if held and not check_mode:
        instance.await_release(0)
        raise OutdatedError
    if app and app.terminating:
        await_end_of_delete(instance.platform.argocd, app, {"if_deleting": "fail", **params})
        if check_mode:
            return True
        raise OutdatedError
    return False


def clear_destination(instance: Instance, destination: Json) -> None:
    """Refuse a place where an earlier tenant's objects are on record, after sweeping them if the task waits."""
    params, code = instance.params, instance.code
    if params["forget_leftovers"]:
        return
    for each in remains.at(instance, instance.record, destination):
        data = claims.data_in(each)
        if data and not params["reuse_data"]:
            advice = (
                "If it is the same tenant, say reuse_data: true. If not, remove them and say forget_leftovers: true."
            )
            what = f"the earlier {code} has left its data there: {named(data)}"
            raise LifecycleError(
                "leftovers_present", what, advice=advice, retained=listed(data), leftovers=each.leftovers
            )
        if not each.leftovers or (params["reuse_data"] and not each.sweepable):
            continue
        waits = params["if_deleting"] == "wait"
        if not remains.can_look(instance, each) or (instance.task.check_mode and not waits):
            raise _leftovers_present(code, remains.resources(each.leftovers))
        if instance.task.check_mode:
            continue
        last = instance.operation
        operation = instance.new_operation(DELETE, uid=each.uid, intent=last.intent, begun=True, sweep=True)
        with instance.leased(instance.record.starting(operation)) as lease:
            outcome = remains.sweep(instance, lease, each, _without_force(params), only_look=not waits)
            if outcome.leftovers:
                raise _leftovers_present(code, outcome.leftovers)
            lease.close("succeeded")
        raise OutdatedError


def _leftovers_present(code: str, leftovers: list[Resource]) -> LifecycleError:
    return LifecycleError(
        "leftovers_present",
        f"the delete of {code} has left objects there that are not proved gone: {named(leftovers)}",
        advice="With if_deleting: wait, what our own force has left is swept first, once the cluster can be reached. "
        "If you have removed them, or the cluster is gone for good, say forget_leftovers: true.",
        leftovers=listed(leftovers),
    )


def _without_force(params: Json) -> DeleteOptions:
    return DeleteOptions(stall_timeout=options.stall_timeout(params, options.STALL_DELETING))


def _finish_delete(instance: Instance, *, alive: bool, waits: bool) -> None:
    """Finish it as its record intends, and never by force."""
    params = instance.params
    finishing = {
        "force": False,
        "wait": True,
        "ignore_dependants": True,
        # They go on record all the same: a create forgets only those at its own destination.
        "accept_leftovers": params.get("forget_leftovers"),
        "forget_leftovers": False,
    }
    finishing["stall_timeout"] = params["stall_timeout"]
    if params.get("reuse_data") and instance.operation.intent.get("repo_on_delete") == "delete":
        finishing["repo_on_delete"] = "archive"
    # The create's own project and the like are not the delete's.
    instance.given = {}
    removal = Removal(instance, finishing)
    if alive:
        removal.run()
    else:
        removal.conclude(sweep=waits)
