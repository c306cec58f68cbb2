"""What must be over before a create or an update: other jobs, an unfinished delete, and a change freeze."""

from __future__ import annotations

import functools
from typing import TypeVar

from .._base.waiting import Pending, Wait
from .._decide import freezes, gate
from .._decide.checking import check
from .._decide.checks import frozen
from .._decide.phases import Holder, Next, next_step
from .._model.application import Application
from .._model.options import WaitOptions
from .._model.plan import Plan
from .._model.steps import Await, LookAgain
from .delete import Deletion
from .executor import Flow
from .subject import Subject

S = TypeVar("S", bound=Subject)


def await_turn(subject: S, deletion: type[Deletion[S]]) -> Flow[Application | None]:
    """Return the Application once nothing stands in the way. In check mode, a dying one counts as gone."""
    waiting = subject.options.waiting
    # Check mode predicts what follows another job's create or update, and need not wait for it.
    holder = Holder.NOBODY if subject.task.check_mode and subject.holder is Holder.OTHER else subject.holder
    step = next_step(subject.facts.phase, gate.request_of(waiting), holder)
    if step is Next.REFUSE:
        raise gate.delete_in_progress(subject.code, _origin(subject), subject.diagnose_delete())
    if step is Next.AWAIT_LEASE:
        patience = waiting.for_delete if holder is Holder.DELETE else 0
        yield Plan(steps=[Await("lease", functools.partial(subject.await_release, patience)), LookAgain()])
    elif step is Next.AWAIT_CASCADE:
        yield Plan(steps=[Await("cascade", functools.partial(subject.await_cascade, waiting.for_delete)), LookAgain()])
    elif step in (Next.DELETE, Next.VERIFY) and not subject.task.check_mode:
        yield from deletion.finish_for_create(subject, step)
        yield Plan(steps=[LookAgain()])
    subject.require_ours()
    return subject.app if step in (Next.CREATE, Next.UPDATE) else None


def unless_replaced(subject: Subject, app: Application | None) -> Application | None:
    """The create of a re-create names the uid that must have gone. In check mode it has not."""
    if app and app.uid == subject.options.uid and not subject.task.check_mode:
        raise gate.still_there(app.name, app.uid)
    return None if app and app.uid == subject.options.uid else app


def at_window(subject: Subject, new: Application, live: Application | None, waiting: WaitOptions) -> Plan:
    """Plan what a change that deploys does about the sync windows. A wait holds no lease."""
    verdict = freezes.before_change(new, subject.freeze(new.site, live), waiting, subject.task)
    subject.task.warn(verdict.warning)

    def look() -> bool | Pending:
        found = subject.freeze(new.site, live)
        return not found.closed.is_yes or freezes.pending(found)

    def wait() -> None:
        goal = f"the wait for the sync window of {new.name}"
        if not Wait(subject.task, new.name, goal, waiting.for_rollout).unless_stalled(look):
            state = f"Its end is not known. {freezes.NOTHING_WRITTEN}"
            check(Plan([frozen.item(new, subject.freeze(new.site, live), waiting, state)]))

    return Plan(verdict.items, [Await("sync window", wait), LookAgain()] if verdict.holds else [])


def _origin(subject: Subject) -> str:
    app = subject.app
    if subject.entry.is_held or subject.operation.is_unfinished_delete or not app:
        return subject.operation.origin
    if app.terminating:
        return f"started at {app.metadata['deletionTimestamp']}; Argo CD does not say by whom"
    return "announced by another job"
