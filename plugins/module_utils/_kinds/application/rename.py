"""The option `renamed_from`: the old Application goes without its objects, and the create takes them over."""

from __future__ import annotations

import functools
from collections.abc import Collection

from ..._argocd import hazards, owners, temporary_apps, windows
from ..._argocd.handle import AppHandle
from ..._argocd.owned_objects import inventory, managed
from ..._argocd.preview import previewing
from ..._argocd.renderer import Renderer, as_it_stands
from ..._base.errors import LifecycleError
from ..._base.resources import Resource, named
from ..._base.task import dig
from ..._base.yaml_text import same
from ..._decide import finalizers, freezes, takeover
from ..._decide.checks import moves
from ..._engine.delete import Deletion
from ..._engine.desired import Desired
from ..._engine.executor import Flow, carry_out
from ..._engine.turn import await_turn
from ..._model.application import Application
from ..._model.goal import Goal
from ..._model.options import WaitOptions
from ..._model.outcome import Outcome
from ..._model.plan import NAMED_BY_TASK, PROTECTED, Action, Hazard, Item, Plan
from ..._model.record import DELETE, Intent
from ..._model.steps import Cascade, Change, Close
from ..._model.tracking import marking
from . import below, data
from .rollout import Rollout
from .subject import Plain

_ADVICE = "Nothing was changed. Keep all else as it is in a rename. For Helm, set releaseName to the old name."


def release(old: Plain, desired: Desired) -> Flow[bool]:
    """Return whether there was anything to do. The create is checked first."""
    app = yield from await_turn(old, Deletion)
    if not (app or old.record.living_uid):
        return False
    if app:
        yield _plan(old, app, desired)
    if not old.task.check_mode:
        operation = old.new_operation(DELETE, uid=old.uid, intent=Intent(cascade=False))
        yield Plan(steps=[old.begin(old.record.starting(operation))])
        yield Plan(steps=[Cascade(old.name, lambda journal: _remove(old.handle))] if app else [])
        old.lease.note(claims=[], removed=[])
        yield Plan(steps=[Close("succeeded")])
    return True


def claim(handle: AppHandle, heir_of: Collection[str]) -> bool:
    """Without auto-sync nothing else writes the new marks, and a later Application of the old name would prune."""
    task, tracking = handle.argocd.task, handle.argocd.tracking
    Rollout(handle, Goal(WaitOptions())).await_current()
    found = [each for each in takeover.live_in(managed(handle)) if tracking.tracker(each) in heir_of]
    installation = inventory(handle).installation if found else ""

    def mark(each: Resource) -> Change:
        patch = marking(each, *tracking.marks(each, handle.app, installation))
        names = {"tracked_by": tracking.tracker(each)}, {"tracked_by": tracking.name_of(handle.app)}
        return Change(str(each), *names, functools.partial(handle.patch_resource, each, patch))

    return bool(carry_out(task, map(mark, found))["changed"])


def _plan(old: Plain, app: Application, desired: Desired) -> Plan:
    argocd, options = old.argocd, old.options
    if desired.subject.app:
        what = f"{desired.subject.name} exists already, so {app.name} cannot be given that name"
        raise LifecycleError("conflict", what, advice="Nothing was changed.")
    if held := finalizers.foreign(app.as_resource()):
        what = f"{app.name} has the finalizer {', '.join(held)}, whose controller would take the rename for a delete"
        raise LifecycleError("conflict", what, advice="Nothing was changed. Take that finalizer off first.")
    new = Application(manifest := desired.manifest(None))
    desired.check_input(manifest)
    desired.rehearse(manifest, None)
    risks = (owners.of_delete(argocd, app), moves.risk(app, new, old.same_cluster(app.site, new.site)))
    items = [Item(app.as_resource(), Action.DELETE, NAMED_BY_TASK, risks)]
    if new.automation is not None:
        # To wait for the window without any Application would leave nothing to heal its objects.
        waiting = WaitOptions(if_frozen="override" if options.waiting.if_frozen == "override" else "fail")
        items += freezes.before_change(new, windows.read(argocd, new.site, None), waiting, old.task).items
    if old.task.previews or not old.task.check_mode:
        items += _of_objects(old, app, new)
    # The task says whether the new one is protected.
    is_told = options.deleting.protected is not None or PROTECTED in new.annotations
    return Plan(items, consent=options.consent_to_create.plus(Hazard.PROTECTED, is_told))


def _of_objects(old: Plain, app: Application, new: Application) -> list[Item]:
    argocd = old.argocd
    with previewing(argocd, new) as preview:
        upcoming = Renderer(new, None, preview).upcoming(new, new.spec, in_full=True)
        found = takeover.live_in(upcoming.rendered)
        items = data.of_inherited(preview, upcoming, found, old.options) if new.automation is not None else []
    keys, before = {each.key for each in upcoming.rendered}, as_it_stands(old.handle).rendering
    if dropped := [each for each in app.prunable if each.key not in keys]:
        raise LifecycleError("conflict", f"{new.name} does not render {named(dropped)}", advice=_ADVICE)
    restarted = [
        Resource(*key)
        for key, each in upcoming.rendering.items()
        if key in before and not same(*(dig(one, "spec", "template") for one in (before[key], each)))
    ]
    if restarted := [each for each in restarted if each.key in keys]:
        raise LifecycleError("conflict", f"{new.name} would restart the pods of {named(restarted)}", advice=_ADVICE)
    if new.automation is not None:
        items += below.of_parent(argocd, old.options, new, upcoming.rendered).items
    return items + hazards.of_takeovers(argocd, new, found, Hazard.EARLIER_DATA, old.options.heir_of)


def _remove(handle: AppHandle) -> Outcome:
    """Its delete hooks must not run either."""
    temporary_apps.remove_without_cascade(handle, lambda app: None)
    return Outcome(handle.app.uid)
