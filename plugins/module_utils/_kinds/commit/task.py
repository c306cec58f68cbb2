"""The way of a commit, from top to bottom: plan it, check it, land it and prove it. An impact is its first half."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
from concurrent.futures import ThreadPoolExecutor
from typing import Callable

from ..._argocd.client import GoneError
from ..._base.errors import InputError, LifecycleError, RequestError
from ..._base.files import branch_name, overtaken
from ..._base.options import text, typed
from ..._base.resources import Resource, listed, named
from ..._base.retry import Retry
from ..._base.task import Json, Task
from ..._decide.previews import differs
from ..._engine import rollback
from ..._engine.converge import MOST_ROUNDS
from ..._engine.executor import execute
from ..._engine.previewing import previewed
from ..._git import history
from ..._git.remote import LONGEST_SECONDS
from ..._ledger.options import LedgerOptions
from ..._model.application import Application
from ..._model.difference import compared
from ..._model.operation_options import OperationOptions
from ..._model.options import DeleteOptions, WaitOptions
from ..._model.outcome import Outcome
from ..._model.plan import Action, resources_in, shown
from ..._model.record import signature
from ..._model.steps import Change, LookAgain
from ..revisions import AtOrAfter
from . import files, preparing, previewing, proposal, report
from .due import Due
from .files import Entries, Request
from .following import Follower
from .impact import Impact, list_all
from .reach import follows
from .target import Target


def impact(task: Task) -> Json:
    target = Target(task)
    return _in_rounds(target, lambda: _impact(task, target))


def _in_rounds(target: Target, attempt: Callable[[], Json | LookAgain]) -> Json:
    """A refusal or a removal counts only at the present head: what a rival has added since would seem to leave."""
    for _ in range(MOST_ROUNDS):
        if not isinstance(result := attempt(), LookAgain):
            return result
    what = f"others have pushed to {target.remote} first, {MOST_ROUNDS} times"
    raise LifecycleError("conflict", what, advice="Nothing of theirs was overwritten. Run again.")


def _impact(task: Task, target: Target) -> Json | LookAgain:
    remote, revision = target.remote, branch_name(text(target.asked.revision, "revision").strip(), "revision")
    with ThreadPoolExecutor(1) as pool:
        listing = pool.submit(list_all, target.argocd)
        head, commit, is_new = history.merged(remote, target.branch, revision)
    if is_new and task.check_mode:
        what = f"{revision} is behind {target.branch}, and check mode pushes no merge for Argo CD to render"
        raise InputError(what, advice="Give this task check_mode: false. It changes nothing.")
    task.previews = True
    with history.as_candidate(remote, f"merge-{commit[:16]}", commit) if is_new else contextlib.nullcontext():
        found = target.impact(head, commit, target.options, listing.result())
        found.look_at_windows()
    result = {"changed": False, **report.of(target.argocd, found)}
    try:
        found.require_rendering()
        execute(task, found.plan)
    except LifecycleError as error:
        if target.head() != head:
            return LookAgain()
        error.details.update(result)
        raise
    return LookAgain() if found.removes and target.head() != head else result


def commit(task: Task) -> Json:
    target, request = Target(task), Request.checked(typed(Request, task.params))
    if not (message := target.asked.message.strip()) or "\0" in message:
        raise InputError("message is empty, or holds a NUL")
    wanted = functools.partial(request.entries, target.remote)
    change = _Commit(target, target.options, request.digest(target.branch), message, wanted)
    return previewed(task, lambda: rollback.on_failure(task, target.options.waiting, change.converge, change.undo))


class _Commit:
    """While it is not proved, a reference named after the request points at it. So a second run finds what is left."""

    def __init__(
        self, target: Target, options: OperationOptions, name: str, message: str, wanted: Callable[[str], Entries]
    ) -> None:
        self._target, self._options, self._name, self._message, self._wanted = target, options, name, message, wanted
        self._task, self._remote, self._branch = target.task, target.remote, target.branch
        self._unproved = f"unproved-{name}"
        self._is_reviewed, self._is_rollback = target.asked.review, False
        # Set once nothing but the health of what it deploys is open.
        self._undoable: str | None = None

    def converge(self) -> Json:
        def attempt() -> Json | LookAgain:
            entries = self._wanted(head := self._target.head())
            return self._make(head, entries) if entries else self._finish(head)

        return _in_rounds(self._target, attempt)

    def undo(self, error: LifecycleError) -> bool:
        if not (made := self._undoable):
            return False
        remote, parent = self._remote, history.parent_and_message(self._remote, made)[0]
        ours, earlier = history.changes(remote, parent, made), history.changes(remote, made, parent)

        def wanted(head: str) -> Entries:
            present = history.files(remote, head)
            if any(present.get(path) not in (ours[path], earlier[path]) for path in ours):
                raise overtaken(remote)
            return {path: entry for path, entry in earlier.items() if present.get(path) != entry}

        deleting = DeleteOptions(stall_timeout=self._options.deleting.stall_timeout, keep_volumes=True)
        waiting = dataclasses.replace(self._options.waiting, if_deleting="wait")
        options = OperationOptions(waiting, deleting, reuse_data=True)
        back = _Commit(self._target, options, f"{self._name}-back", f"Roll back {made[:12]}", wanted)
        back._is_reviewed, back._is_rollback = False, True
        try:
            back.converge()
        finally:
            with contextlib.suppress(LifecycleError):
                if not wanted(self._target.head()):
                    history.drop_own_ref(remote, self._unproved)
        return True

    def _make(self, head: str, entries: Entries) -> Json | LookAgain:
        task, remote = self._task, self._remote
        own = files.items(remote, head, entries)
        task.secrets.update(
            each for pair in files.secrets_in(remote, head, entries).values() for side in pair for each in side
        )
        result = {**compared(task, files.differences(remote, head, entries) if task.diff_mode else []), "changed": True}
        earlier = history.own_ref(remote, self._unproved) if self._is_reviewed and not task.previews else None
        if (
            earlier
            and remote.head(proposal.branch_of(earlier))
            and not history.leads_to(remote, self._branch, earlier, head)
        ):
            raise proposal.awaiting(self._target.access, remote, self._branch, earlier, self._message)
        if refusal := remote.push_refusal:
            raise refusal
        if task.check_mode and not task.previews:
            return {**result, "commit": None, **Outcome(plan=own).result()}
        # A review deploys nothing now, so no window matters.
        waiting = dataclasses.replace(self._options.waiting, wait=self._options.waiting.wait and not self._is_reviewed)

        options = dataclasses.replace(self._options, waiting=waiting)
        if task.previews:
            found = self._previewed(head, entries, options)
            if found.removes and self._target.head() != head:
                return LookAgain()
            return {**result, **report.of(self._target.argocd, found), "plan": shown([*own, *found.plan.items])}
        tree = history.tree_with(remote, head, entries)
        found = self._planned(head, tree, options)
        if self._target.head() != head:
            return LookAgain()
        result.update(report.of(self._target.argocd, found), plan=shown([*own, *found.plan.items]))
        try:
            preparing.require_safe(task, found, waiting)
        except LifecycleError as error:
            error.details.update({name: result[name] for name in ("changes", "plan", "markdown")})
            raise
        # It is the last paragraph, so that no text of the task's can pass for a trailer.
        by = f"Started-by: {signature(typed(LedgerOptions, task.params).signed)}"
        made = remote.commit_tree(tree, head, f"{self._message}\n\n{by}\n{found.due.trailers()}".strip())
        follower = self._follower(found.due, made)
        follower.deletions = {each.handle.app.uid: each for visit, each in found.deletions if visit.is_deployed}
        landing = Change(f"Branch {self._branch}", {"commit": head}, {"commit": made}, lambda: self._land(head, made))
        marking = Change("Marks of what stays", None, {}, lambda: self._prepare(found, follower, waiting))
        if isinstance(again := execute(task, found.plan.but(steps=[marking, landing])), LookAgain):
            return again
        if self._is_reviewed:
            raise proposal.awaiting(self._target.access, remote, self._branch, made, result["markdown"])
        given = {each.key for listed in found.handed_over.values() for each in listed}
        left = [
            item.resource
            for visit in found.visits
            for item in visit.items
            if item.action is Action.KEEP and item.resource.why and item.resource.key not in given
            # A status still lists what has just been pruned.
            if item.resource.uid
        ]
        manual = [
            visit.call.key[3]
            for visit in found.visits
            if not visit.is_deployed and (visit.leaving or any(map(differs, visit.rendered)))
        ]
        task.warn(f"These are not awaited, since no auto-sync deploys them: {', '.join(manual)}." if manual else "")
        inherited = resources_in(found.plan.items, Action.TAKE_OVER)
        task.warn(f"This change takes over objects that were already there: {named(inherited)}." if inherited else "")
        return {**self._follow(follower, made, left), **result, "inherited": listed(inherited)}

    def _planned(self, head: str, tree: str, options: OperationOptions) -> Impact:
        candidate = self._remote.commit_tree(tree, head, self._message)
        with history.as_candidate(self._remote, f"commit-{self._name}", candidate):
            return preparing.planned(self._target, options, head, candidate)

    def _previewed(self, head: str, entries: Entries, options: OperationOptions) -> Impact:
        remote = self._remote

        def plan_with(masks: dict[str, str]) -> Impact:
            disguised = files.without_new_secrets(remote, head, entries, masks)
            return self._planned(head, history.tree_with(remote, head, disguised), options)

        return previewing.planned(self._task, files.possible_secrets(remote, head, entries), plan_with)

    def _prepare(self, found: Impact, follower: Follower, waiting: WaitOptions) -> LookAgain | None:
        """An Application may have gone since the plan."""
        try:
            follower.before = preparing.data_of(self._target.argocd, found) if waiting.wait else {}
            preparing.mark(self._target.argocd, found, is_reviewed=self._is_reviewed)
        except GoneError:
            return LookAgain()
        return None

    def _land(self, head: str, made: str) -> LookAgain | None:
        """The push is never forced. After a lost reply, the next round finds the commit on the branch."""
        remote, branch = self._remote, proposal.branch_of(made) if self._is_reviewed else self._branch
        self._task.stop_if_abandoned()
        history.set_own_ref(remote, self._unproved, made)
        try:
            Retry(self._task)(lambda: remote.push(made, branch, LONGEST_SECONDS))
        except RequestError:
            if (now := self._target.head()) == head or self._wanted(now):
                history.drop_own_ref(remote, self._unproved)
            if now == head:
                raise
            return LookAgain()
        return None

    def _finish(self, head: str) -> Json:
        """The files are as asked. A job that was killed, did not wait, or awaited a review has left the proof."""
        if not (made := history.own_ref(self._remote, self._unproved)):
            return {"changed": False, "commit": head, "changes": [], "inherited": [], **Outcome().result()}
        result = {"changed": self._options.waiting.wait, "changes": [], "inherited": [], "commit": head}
        if self._task.check_mode or not self._options.waiting.wait:
            return {**result, **Outcome(finished=False).result()}
        follower = self._follower(Due.of(history.parent_and_message(self._remote, made)[1]), head)
        follower.resume()
        return {**self._follow(follower, made, []), **result}

    def _follower(self, due: Due, commit: str) -> Follower:
        since, remote = AtOrAfter(commit, lambda url: self._remote), self._remote

        def is_current(app: Application) -> bool:
            found, branch = [*app.revisions, *[""] * len(app.sources)], {"targetRevision": f"refs/heads/{self._branch}"}
            return all(
                since.holds_for({**source, **branch}, revision)
                for source, revision in zip(app.sources, found)
                if follows(remote, self._branch, source["repoURL"], source.get("targetRevision"))
            )

        return Follower(self._target.argocd, self._options, due, is_current)

    def _follow(self, follower: Follower, made: str, left: list[Resource]) -> Json:
        task, deleting = self._task, self._options.deleting
        try:
            with self._target.argocd.events.shared():
                if self._is_rollback:
                    follower.end_earlier_syncs()
                follower.start()
                if not self._options.waiting.wait:
                    return {"commit": made, **Outcome(finished=False).result()}
                follower.await_deletes()
                outcome = follower.outcome.accepted("of this commit", force=deleting.force)
                self._undoable = made
                reached = follower.await_rollouts()
        except LifecycleError as error:
            error.details.update(commit=made, changed=True)
            raise
        history.drop_own_ref(self._remote, self._unproved)
        gone, known = {each.uid for each in outcome.deleted}, {each.key for each in outcome.retained}
        pruned = [each for one in reached for each in one.gone if each.uid not in gone]
        outcome = outcome.joined(Outcome(deleted=pruned, retained=[each for each in left if each.key not in known]))
        task.warn(*outcome.warnings("this commit's Applications"))
        return {"commit": made, **outcome.result(), "msg": outcome.summary(made[:12], check_mode=False)}
