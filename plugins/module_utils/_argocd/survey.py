"""Builds the plan of a cascade, through every level of child Applications. It only reads."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Iterable, Iterator

from .._base.errors import RequestError
from .._base.resources import Key, Resource
from .._base.versions import Since
from .._decide import approval, fates
from .._decide.checks import protection
from .._decide.fates import Fate, Rules
from .._engine.changes import NAMED_BY_TASK
from .._model.application import GROUP, Application, is_missing
from .._model.evidence import YES, Cause, Evidence, all_of, unknown
from .._model.options import DeleteOptions
from .._model.outcome import Outcome
from .._model.plan import Action, Hazard, Item, Plan, Risk, volumes_in
from . import applications, generated_secrets, hazards, projects, tracking
from .client import DestinationError
from .handle import AppHandle, GoneError
from .owned_objects import Inventory, from_status, inventory, reread

WORKLOADS_STAY = "this Application goes, but its workloads stay, since it has no resources finalizer"
_APPLICATION = (GROUP, "Application")


@dataclasses.dataclass(frozen=True)
class Cascade:
    """One Application, and what goes and stays with it."""

    handle: AppHandle
    found: Inventory
    fates: list[Fate]
    children: list[Cascade] = dataclasses.field(default_factory=list)
    # What the source renders and the project hides.
    hidden: list[Resource] = dataclasses.field(default_factory=list)
    # Whether we see enough to keep what must stay.
    is_safe: Evidence = YES

    def walk(self) -> Iterator[Cascade]:
        yield self
        for child in self.children:
            yield from child.walk()

    @property
    def going(self) -> list[Resource]:
        return fates.going(self.fates)

    @property
    def all_going(self) -> list[Resource]:
        return [each for level in self.walk() for each in level.going]

    @property
    def retained(self) -> list[Resource]:
        leaving = [each for each in self.going if each.key[:2] == _APPLICATION and _leaves_workloads(each)]
        return fates.retained(self.fates) + [each.because(WORKLOADS_STAY) for each in leaving]

    def outcome(self, propagation_policy: str | None = None) -> Outcome:
        """A cascade in the background does not wait for pods, and nothing shows them once their owner has gone."""
        app = self.handle.app
        in_background = (propagation_policy or app.propagation_policy) == "background"
        below = [fate.resource for fate in self.fates if in_background and fate.goes and fate.owned.parents]
        unobserved = [each.because("the cascade runs in the background") for each in below]
        deleted = fates.roots(self.fates) if in_background else self.going
        return Outcome(app.uid, deleted, self.hidden, self.retained, unobserved=unobserved)

    @property
    def is_complete(self) -> Evidence:
        return all_of(*(each.is_safe for each in self.walk()))


def survey(handle: AppHandle, rules: Rules, above: frozenset[str] = frozenset()) -> Cascade:
    app, found = handle.app, _last_inventory(handle)
    own_rules = dataclasses.replace(
        rules,
        secrets=rules.secrets | frozenset(generated_secrets.kept(app)),
        too_late_to_keep=rules.too_late_to_keep or app.terminating,
        remembered=(*rules.remembered, *_created_namespace(handle)),
    )
    decided = fates.decide(found, own_rules)
    doubtful = [each.owned for each in decided if each.risks]
    if doubtful and app.terminating and not found.seen.is_yes and not handle.read():
        # Once it has gone there is nothing to refuse. The record or a witness tells whether these have stayed.
        found = dataclasses.replace(found, objects=[each for each in found.objects if each not in doubtful])
        decided = fates.decide(found, own_rules)
    has_begun = rules.has_begun or own_rules.too_late_to_keep
    inherited = dataclasses.replace(rules, has_begun=has_begun, remembered=())
    below = children(handle, fates.going(decided), inherited, above | {app.uid})
    return Cascade(handle, found, decided, below, _hidden(handle, found), _is_safe(handle, found, own_rules))


def without_cascade(handle: AppHandle, rules: Rules) -> Cascade:
    found = _last_inventory(handle)
    kept = [
        Fate(each.owned, each.why_it_stays or "the delete did not cascade", indirect=True)
        for each in fates.decide(found, Rules(remembered=(*rules.remembered, *_created_namespace(handle))))
    ]
    return Cascade(handle, found, kept)


def children(handle: AppHandle, going: list[Resource], rules: Rules, above: frozenset[str]) -> list[Cascade]:
    """Survey the Applications among `going` whose own cascade will follow."""
    found = [_child(handle, each) for each in going if each.key[:2] == _APPLICATION]
    cascading = [app for app in found if app and app.cascades and app.uid not in above]
    return [survey(AppHandle(handle.argocd, app, handle.fence), rules, above) for app in cascading]


def plan(cascade: Cascade, first: list[Resource], *, with_owner: bool) -> Plan:
    argocd, app = cascade.handle.argocd, cascade.handle.app
    itself = Item(app.as_resource(), Action.DELETE, NAMED_BY_TASK)
    if not app.terminating:
        itself = itself.at_risk(
            [protection(itself.resource), *([] if with_owner else [hazards.comes_back(argocd, app)])]
        )
    return Plan([itself, *items([cascade], first, begun=app.terminating)], cascade.is_complete)


def items(
    cascades: list[Cascade], first: list[Resource], *, begun: bool = False, going_too: Iterable[tuple[str, str]] = ()
) -> list[Item]:
    """What a cascade that has begun will take can no longer be refused."""
    levels = [level for cascade in cascades for level in cascade.walk()]
    leaving = {*going_too, *((each.handle.app.namespace, each.handle.app.name) for each in levels)}

    def risks_of(handle: AppHandle, resource: Resource) -> list[Risk]:
        return risks(handle, resource, leaving) + approval.risks(handle.app, resource, deleting_first=bool(first))

    return [
        fate.item.at_risk([] if begun or not fate.goes else risks_of(level.handle, fate.resource))
        for level in levels
        for fate in level.fates
        if fate.goes or fates.is_retained(fate)
    ]


def risks(handle: AppHandle, resource: Resource, going_too: set[tuple[str, str]]) -> list[Risk]:
    """Gather the risks of removing one object of an Application, by a cascade or by a prune."""
    app, subject = handle.app, resource
    found = hazards.shared_namespace(handle.argocd, app.site, resource, going_too)
    if resource.key[:2] == _APPLICATION:
        child = _child(handle, resource)
        if not (child or resource.manifest or _may_see(handle, resource)):
            doubt = unknown(Cause.FORBIDDEN, f"this account may not see {resource}, which may be protected")
            found.append(Risk(Hazard.PROTECTED, doubt))
        subject = child.as_resource() if child else resource
    return [*found, protection(subject)]


def first_objects(cascade: Cascade, selectors: list[str]) -> list[Resource]:
    """Pick by `Kind`, `Kind.group` or `label=value,label=value`."""

    def matches(resource: Resource, selector: str) -> bool:
        if "=" in selector:
            pairs = [pair.partition("=") for pair in selector.split(",")]
            return all(resource.labels.get(key.strip()) == value.strip() for key, _, value in pairs)
        return selector.lower() in (resource.kind.lower(), f"{resource.kind}.{resource.group}".lower())

    candidates = cascade.going
    if any("=" in selector for selector in selectors):
        with contextlib.suppress(DestinationError):
            unread = [each for each in candidates if not each.manifest]
            candidates = [each for each in candidates if each.manifest] + reread(cascade.handle, unread)
    planned = {(each.key, each.uid) for each in cascade.going}
    return [
        each for each in candidates if (each.key, each.uid) in planned and any(matches(each, one) for one in selectors)
    ]


def rules_of(options: DeleteOptions, remembered: list[Resource]) -> Rules:
    return Rules(bool(options.delete_volumes), bool(options.keep_volumes), remembered=tuple(remembered))


def _last_inventory(handle: AppHandle) -> Inventory:
    """A delete that has begun may end while we read."""
    try:
        return inventory(handle)
    except GoneError:
        if not handle.app.terminating:
            raise
        return from_status(handle.app, unknown(Cause.NO_CACHE, "the Application has just gone"))


def _created_namespace(handle: AppHandle) -> list[Resource]:
    """Argo CD does not track it. Only the last sync is on record, so we go by the option."""
    app = handle.app
    name = app.site.destination.get("namespace")
    namespace = Resource("", "Namespace", "", name or "", why="Argo CD never deletes what CreateNamespace has made")
    is_made = "CreateNamespace=true" in app.sync_options and app.has_deployed
    return [namespace] if name and is_made and name not in handle.argocd.platform_namespaces else []


def _child(parent: AppHandle, resource: Resource) -> Application | None:
    """Read it afresh. One that we may not see is known only as its parent's cache has it."""
    cached = Application(resource.manifest) if resource.manifest else None
    with contextlib.suppress(RequestError):
        found = applications.find(parent.argocd, resource.name, resource.namespace, (cached or parent.app).project)
        if found and resource.uid in ("", found.uid):
            return found
    return cached


def _may_see(handle: AppHandle, resource: Resource) -> bool:
    return handle.argocd.can("get", "applications", f"*/{resource.name}")


def _leaves_workloads(resource: Resource) -> bool:
    return bool(resource.manifest) and not Application(resource.manifest).cascades


def _hidden(handle: AppHandle, found: Inventory) -> list[Resource]:
    """What the project has stopped permitting looks as if it were missing."""
    app = handle.app
    listed: set[Key] = {each.resource.key for each in found.objects}
    absent = [
        entry for entry in app.resources if Resource.from_entry(entry).key not in listed and not entry.get("hook")
    ]
    if not (absent and app.has_deployed and found.seen.is_yes):
        return []
    rules, hidden = projects.rules(handle.argocd, app.project), []
    for entry in absent:
        permitted = projects.permits(rules, resource := Resource.from_entry(entry))
        flagged = entry.get("status") == "Unknown" and not app.condition("ComparisonError")
        if permitted.is_no or (flagged and not permitted.is_yes and is_missing(entry)):
            hidden.append(resource.because("its project does not permit it, so Argo CD neither sees nor deletes it"))
    return [each for each in hidden if each.kind != "CustomResourceDefinition"]


def _is_safe(handle: AppHandle, found: Inventory, rules: Rules) -> Evidence:
    app, argocd = handle.app, handle.argocd
    # With an invalid spec, Argo CD deletes nothing.
    if found.seen.is_yes or rules.too_late_to_keep or app.condition("InvalidSpecError"):
        return YES
    resources = [each.resource for each in found.objects]
    has_claims = any(each.kind == "StatefulSet" for each in resources) and not rules.delete_volumes
    ignored = tracking.app_option("Delete", app) and not argocd.has(Since.ARGOCD_APP_LEVEL_OPTIONS)
    needs_marks = (
        ((rules.keep_volumes or rules.secrets) and bool(volumes_in(resources) or has_claims))
        or (has_claims and tracking.Tracking(argocd).by_label)
        or ignored
    )
    return found.seen if needs_marks or (app.has_deployed and not resources) else YES
