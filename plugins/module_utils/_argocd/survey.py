"""Reads all that the plan of a cascade needs, through every level of child Applications."""

from __future__ import annotations

import contextlib
import dataclasses

from .._base.resources import Key, Resource
from .._decide import cascades, fates, pruning, secret_keys
from .._decide.cascades import CascadePlan
from .._decide.fates import Fate, Rules
from .._decide.ownership import from_status
from .._model.application import APPLICATION
from .._model.evidence import Cause, unknown
from .._model.objects import Inventory, SecretKeys
from . import hazards, passwords, projects
from .client import DestinationError, GoneError
from .handle import AppHandle
from .owned_objects import catch_up, inventory, reread
from .preview import previewing

# What one delete has found of each Application's generated passwords, by its uid. Finding them takes a preview.
Found = dict[str, SecretKeys]


def survey(handle: AppHandle, rules: Rules, known: Found, above: frozenset[str] = frozenset()) -> CascadePlan:
    app, found = handle.app, fates.as_ruled(_last_inventory(handle), rules)
    own_rules = dataclasses.replace(
        rules,
        secrets=rules.secrets | frozenset(secret_keys.kept(app)),
        too_late_to_keep=rules.too_late_to_keep or app.terminating,
        # The later entry wins, and only the record has a uid.
        remembered=(*cascades.created_namespace(handle.app, handle.argocd.platform_namespaces), *rules.remembered),
    )
    decided = fates.decide(found, own_rules)
    if fates.keeps_a_volume(decided, found) and not own_rules.too_late_to_keep:
        if app.uid not in known and found.seen.is_yes:
            with previewing(handle.argocd, app) as preview:
                known[app.uid] = passwords.of_the_data(handle, preview, found)
        own_rules = dataclasses.replace(own_rules, secrets=own_rules.secrets.union(known.get(app.uid, ())))
        decided = fates.decide(found, own_rules)
    doubtful = [each.owned for each in decided if each.risks]
    if doubtful and app.terminating and not found.seen.is_yes and not handle.read():
        # Once it has gone there is nothing to refuse. The record or a witness tells whether these have stayed.
        found = dataclasses.replace(found, objects=[each for each in found.objects if each not in doubtful])
        decided = fates.decide(found, own_rules)
    has_begun = rules.has_begun or own_rules.too_late_to_keep
    inherited = dataclasses.replace(rules, has_begun=has_begun, remembered=(), may_orphan=False)
    below = children(handle, fates.going(decided), inherited, known, above | {app.uid})
    unlisted = cascades.unlisted(app, found)
    takes_claims = rules.delete_volumes and any(each.resource.kind == "StatefulSet" for each in found.objects)
    project = projects.rules(handle.argocd, app.site) if unlisted or takes_claims else None
    hidden = cascades.hidden(app, unlisted, project) + (cascades.hidden_claims(found, project) if takes_claims else [])
    is_safe = cascades.is_safe(app, found, own_rules, handle.argocd.tracking)
    return CascadePlan(app, found, decided, below, hidden, is_safe, known.get(app.uid, {}))


def without_cascade(handle: AppHandle, rules: Rules) -> CascadePlan:
    found = pruning.without(_last_inventory(handle), rules.handed_over)
    made = cascades.created_namespace(handle.app, handle.argocd.platform_namespaces)
    decided = fates.decide(found, Rules(takes_namespace=True, remembered=(*made, *rules.remembered)))
    kept = [Fate(each.owned, each.why_it_stays or "the delete did not cascade", indirect=True) for each in decided]
    return CascadePlan(handle.app, found, kept)


def children(
    handle: AppHandle, going: list[Resource], rules: Rules, known: Found, above: frozenset[str]
) -> list[CascadePlan]:
    """Survey the Applications among `going` whose own cascade will follow."""
    found = [hazards.child(handle.argocd, handle.app, each) for each in going if each.key[:2] == APPLICATION]
    cascading = [app for app in found if app and app.cascades and app.uid not in above]
    return [survey(handle.of(app), rules, known, above) for app in cascading]


def first_objects(handle: AppHandle, going: list[Resource], selectors: list[str]) -> list[Resource]:
    candidates = going
    if any("=" in selector for selector in selectors):
        with contextlib.suppress(DestinationError):
            unread = [each for each in going if not each.manifest]
            candidates = [each for each in going if each.manifest] + reread(handle, unread)
    planned = {(each.key, each.uid) for each in going}
    chosen = (each for each in candidates if any(cascades.is_selected(each, one) for one in selectors))
    return [each for each in chosen if (each.key, each.uid) in planned]


def has_missed_a_volume(handle: AppHandle, level: CascadePlan, handed_over: frozenset[Key]) -> bool:
    """The tree of a busy controller lacks the volumes that an operator or a StatefulSet has lately made."""
    app = level.app
    if app.terminating or app.is_temporary or not (app.may_have_volumes and level.found.seen.is_yes):
        return False
    with contextlib.suppress(GoneError):
        catch_up(handle, level.going)
        found = pruning.without(inventory(handle), handed_over)
        is_new = _data(found) - _data(level.found) or not cascades.shows_volumes(app, found).is_yes
        return bool(is_new) and not handle.app.terminating
    return False


def _data(found: Inventory) -> set[Key]:
    return {each.key for each in [*(one.resource for one in found.volumes), *found.made_secrets]}


def _last_inventory(handle: AppHandle) -> Inventory:
    """Its delete may end while we read, and even begin: we plan one, but so may its owner or another job."""
    try:
        return inventory(handle)
    except GoneError:
        return from_status(handle.app, unknown(Cause.NO_CACHE, "the Application has just gone"))
