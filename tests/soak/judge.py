"""Holds a history against the promises. Where the history cannot tell, the product gets the benefit of the doubt."""

import collections
import math

from .history import CLAIM, LAG_SECONDS, REFUSALS

EXPECTED = {
    *("delete_in_progress", "operation_in_progress", "leftovers_present", "not_found", "not_owned", "protected"),
    *("stalled", "timeout", "lease_lost", "unreachable", "conflict", "sync_failed", "sync_window", "awaiting_approval"),
}
GOING = ("deleted", "leftovers", "plan")

Violation = collections.namedtuple("Violation", "kind what moment subjects life", defaults=[None])


class Judge:
    def __init__(self, history):
        self._history = history
        self._bindings = list(self._foreign_bindings())
        self._by_hand = {each.deleted for each in history.edits}
        # Once two tenants have had an object, that is the violation or the excuse, and later events prove nothing.
        self._disputed = {life for life in history.objects if life.takeovers} | {each[0] for each in self._bindings}

    def violations(self):
        for life in self._history.objects:
            yield from self._takeover(life)
            if life not in self._disputed:
                yield from self._deletion(life)
                yield from self._overwrite(life)
            if life.real:
                yield from self._inheritance(life)
        yield from self._bound_volumes()
        for each in self._history.done:
            yield from self._result(each)

    def _against(self, life, kind, what, moment, *others):
        return Violation(kind, f"{life} {what}", moment, {*self._history.lineage(life), *others}, life)

    def _takeover(self, life):
        for moment, taker in life.takeovers[:1]:
            # Leases are per code, so two tenants may both set out to render what is not there yet.
            if not self._history.wanted(taker, life.source, life.born):
                fate = ", and then deleted" if life.doomed < math.inf else ""
                kind = "promise 8: volume taken over" if life.kind == CLAIM else "promise 8: object taken over"
                yield self._against(life, kind, f"was taken over by {taker}{fate}", moment, taker)

    def _overwrite(self, life):
        if life.overwritten < math.inf and life.born < self._history.in_sight(life.overwritten):
            yield self._against(life, "promise 8: password changed", "got another password", life.overwritten)

    def _deletion(self, life):
        if life.doomed == math.inf or life.uid in self._by_hand:
            return
        namespace = self._doomed_namespace(life)
        if namespace and namespace.owner not in self._history.lineage(life):
            yield from self._eviction(life, namespace)
        elif life.real and not life.owner:
            yield from self._application_deletion(life)
        else:
            yield from self._object_deletion(life)
        if life.protected_since < math.inf:
            yield from self._protection(life)

    def _doomed_namespace(self, life):
        found = [each for each in self._history.objects if (each.kind, each.name) == ("Namespace", life.namespace)]
        return next((each for each in found if each.doomed_revision < life.doomed_revision < each.gone_revision), None)

    def _eviction(self, life, namespace):
        deletes = self._deletes_reaching(namespace)
        if not any(each.params.get("delete_shared_namespace") or self._is_news(life, each) for each in deletes):
            what = f"went with the Namespace of {namespace.owner}"
            yield self._against(life, "promise 8: shared Namespace deleted", what, life.doomed, namespace.owner)

    def _protection(self, app):
        if not any(
            each.params.get("protected") is False or app.protected_since > self._history.in_sight(each.started)
            for each in self._deletes_reaching(app)
        ):
            yield self._against(app, "promise 8: protected Application deleted", "was protected", app.doomed)

    def _application_deletion(self, app):
        if not any(_is_at_work(each, app.doomed) for each in self._deletes_reaching(app)):
            what = "was deleted, and no job had set out to delete it"
            yield self._against(app, "promise 3: Application deleted unasked", what, app.doomed)

    def _object_deletion(self, life):
        deletes = self._deletes_reaching(life)
        app = self._history.incarnation(life.owner, life.doomed_revision)
        pruned = bool(app) and life.doomed_revision < app.doomed_revision
        asked = any(_takes(each, life) for each in deletes if not pruned or _is_at_work(each, life.doomed))
        asked = asked or any(self._prunes(each, life) for each in self._history.in_force(life.owner, life.born))
        how = "pruned" if pruned else "deleted"
        if not asked:
            kind = f"promise 8: {'volume' if life.kind == CLAIM else 'object'} {how} unasked"
            yield self._against(life, kind, f"was {how}, and no task had asked for that", life.doomed)
        elif not self._was_listed(life, deletes):
            yield self._against(life, f"promise 8: {how} unlisted", f"was {how}, and no task listed it", life.doomed)

    def _deletes_reaching(self, life):
        """A delete holds until the next incarnation, since a later task may finish it or sweep after it."""
        found = []
        for name in self._history.lineage(life):
            app = life if life.real and name == life.name else self._history.incarnation(name, life.doomed_revision)
            for each in self._history.tasks(name):
                if not each.deletes or each.started > life.doomed or each.reason in REFUSALS:
                    continue
                reported = self._history.by_uid.get((each.result or {}).get("uid"))
                aim = each.params.get("uid") or (reported.uid if reported and reported.real else None)
                if not app or (app.born < each.ended + LAG_SECONDS and aim in (None, app.uid)):
                    found.append(each)
        return found

    def _prunes(self, update, life):
        """Whether an update's own change may have removed the object."""
        if update.renders is None or life.source in update.renders or update.started > life.doomed:
            return False
        if life.kind == CLAIM and not update.params.get("delete_volumes"):
            return False
        edits = [each for each in self._history.edits if each.subject == life.owner]
        removals = [each for each in edits if life.source in each.removed and each.ended < update.started]
        if not removals:
            return True
        additions = [each for each in edits if life.source in each.added]
        additions += [each for each in self._history.tasks(life.owner) if life.source in (each.renders or ())]
        # A killed job's commit can land after its end.
        since = self._history.in_sight(max(each.started for each in removals))
        return any(each.ended > since and each.started < update.ended for each in additions)

    def _was_listed(self, life, deletes):
        """A job that was killed or failed returns no list, and an update that does not wait may not know yet."""
        for each in deletes:
            if not each.ended_well or each.lists(life, *GOING):
                return True
            if each.result["changed"] and self._is_news(life, each):
                return True
        updates = [each for each in self._history.in_force(life.owner, life.doomed) if each.started < life.doomed]
        return any(each.lists(life, *GOING) or not (each.concluded or each.reason in REFUSALS) for each in updates)

    def _is_news(self, life, task):
        """Whether the object came too late for the task to have seen it."""
        return life.born > self._history.in_sight(task.started)

    def _was_never_seen(self, claim):
        """A claim is visible only beside its StatefulSet, which may have gone just after making it."""
        makers = [each for each in self._history.objects if (each.kind, each.name) == claim.source]
        ended = min((each.doomed for each in makers if each.gone_revision > claim.born_revision), default=claim.born)
        tasks = self._history.tasks(claim.owner)
        if any(each.lists(claim, "retained") for each in tasks if each.ended > ended):
            return False
        # The task that removed the StatefulSet looked at its start, and may have been killed since.
        begun = [each for each in tasks if each.started < ended]
        looked = [each.started for each in begun if each.ended > self._history.in_sight(ended)]
        return claim.born > self._history.in_sight(min(looked, default=begun[-1].started if begun else ended))

    def _inheritance(self, app):
        tasks = [each for each in self._history.tasks(app.name) if each.deploys and each.started < app.born]
        makers = [each for each in tasks if each.ended > self._history.in_sight(app.born)]
        # Without a ledger, an Application reports the live objects that it inherits, and is not refused.
        may_reuse = not tasks or any(each.params.get("reuse_data") or _has_no_ledger(each) for each in makers)
        for held in self._history.objects:
            if held.owner != app.name or held in self._disputed or held.uid in self._by_hand:
                continue
            if not held.born_revision < app.born_revision < held.gone_revision:
                continue
            if held.doomed_revision < app.born_revision and tasks:
                yield self._against(held, "promise 1: created on a delete", f"was dying under {app.uid}", app.born)
            elif not may_reuse and not (held.maker and self._was_never_seen(held)):
                yield self._against(held, "promise 1: inherited unasked", f"was there before {app.uid}", app.born)

    def _foreign_bindings(self):
        for claim in (each for each in self._history.objects if each.maker):
            for each in self._history.objects:
                binds = (each.kind, each.name) == claim.source and each.owner != claim.owner
                if binds and claim.born_revision < each.gone_revision and each.born_revision < claim.gone_revision:
                    yield claim, each

    def _bound_volumes(self):
        for claim, binder in self._bindings:
            if not (self._history.wanted(binder.owner, claim.source, claim.born) or self._was_never_seen(claim)):
                kind = "promise 1: another tenant's volume bound"
                yield self._against(claim, kind, f"was bound by {binder}", binder.born, binder.owner)

    def _result(self, task):
        def violation(kind, what):
            return Violation(kind, f"{task.kind} of {task.subject} {what}", task.ended, {task.subject})

        if task.reason and task.reason not in EXPECTED and not self._met_a_freeze(task):
            yield violation("odd failure", f"failed with {task.reason}: {task.result['msg']}")
        if not task.ended_well or task.params.get("preflight"):
            return
        app = self._history.by_uid.get(task.result.get("uid"))
        if task.deletes:
            if app and task.result["finished"] and (task.result["changed"] or "uid" not in task.params):
                yield from self._proof(task, app)
        elif not app:
            yield violation("promise 1: unknown uid", f"reported {task.result['uid']}, which Kubernetes never showed")
        elif app.doomed < task.started:
            yield violation("promise 1: created on a delete", f"reported {app.uid}, whose delete had begun before")

    def _met_a_freeze(self, task):
        overlaps = any(each.started < task.ended and each.ended > task.started for each in self._history.freezes)
        # Argo CD answers 400, "repository not accessible", when its own repo server is silent.
        return overlaps and task.reason in ("server_error", "invalid_input")

    def _proof(self, delete, app):
        said_gone = {each["uid"] for each in delete.result["deleted"]}
        for life in self._history.objects:
            if life.born_revision > app.gone_revision or life.gone < delete.ended + LAG_SECONDS:
                continue
            if life in self._disputed or app.name not in self._history.lineage(life) or (life.real and not life.owner):
                continue
            if life.uid in said_gone or not (life.may_stay or delete.lists(life, "leftovers", "retained")):
                what = f"outlived the {delete.kind} of {app.uid}, which did not list it as staying"
                yield self._against(life, "promise 2: not proved gone", what, delete.ended)
        if app.gone > delete.ended + LAG_SECONDS and not delete.lists(app, "leftovers"):
            yield self._against(app, "promise 2: not proved gone", f"outlived its {delete.kind}", delete.ended)


def _has_no_ledger(task):
    return "name" in task.params and "ledger" not in task.params


def _is_at_work(delete, moment):
    """One that did not conclude may be finished by another job."""
    return delete.ended > moment - LAG_SECONDS or not delete.concluded


def _takes(delete, life):
    """Whether a delete's options ask for this object."""
    if life.maker:
        return bool(delete.params.get("delete_volumes"))
    is_data = life.kind == CLAIM or (life.kind == "Secret" and life.name.endswith("-password"))
    return not (life.guarded or (is_data and delete.params.get("keep_volumes")))
