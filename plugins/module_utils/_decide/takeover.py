"""Plans what a create or an update would take over: objects that it renders, and that are already there."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Iterable

from .._base.resources import Key, Resource
from .._base.task import dig
from .._model.application import Application
from .._model.claims import claims_of, mounted_by
from .._model.evidence import NO, YES, Evidence, no, yes
from .._model.objects import Managed
from .._model.plan import Action, Hazard, Item, Risk, volumes_in
from .._model.tracking import Tracking


def by_create(found: Iterable[Resource]) -> list[Resource]:
    """All tenants of a chart share its CRDs, and Argo CD neither tracks nor deletes those."""
    return [each for each in found if each.kind != "CustomResourceDefinition"]


def live_in(rendered: list[Managed]) -> list[Resource]:
    return by_create(each.live for each in rendered if each.target and each.live)


def by_update(tracking: Tracking, app: Application, rendered: list[Managed]) -> list[Resource]:
    deployed = {each.key for each in app.rendered}

    def is_new(resource: Resource) -> bool:
        tracker = tracking.tracker(resource)
        return tracker != tracking.name_of(app) and (bool(tracker) or resource.key not in deployed)

    return [*filter(is_new, live_in(rendered))]


def missing(app: Application, rendered: list[Managed]) -> list[Resource]:
    """List the new objects that Argo CD does not see, but for those that it skips or whose kind is new too."""
    own = {each.key for each in app.rendered if app.has_deployed}
    new = {each.key: each.target for each in rendered if each.target and not each.live and each.key not in own}
    specs = [each.manifest.get("spec") or {} for key, each in new.items() if key[1] == "CustomResourceDefinition"]
    undefined = {(each.get("group"), dig(each, "names", "kind")) for each in specs}
    return [
        Resource(*key)
        for key, each in new.items()
        if key[:2] not in undefined and each.annotations.get("argocd.argoproj.io/hook") != "Skip"
    ]


def unmarked(tracking: Tracking, app: Application, found: Iterable[Resource]) -> list[Resource]:
    """Argo CD calls an object that equals its manifest Synced, whoever tracks it. Only a real sync marks it."""
    return [each for each in by_create(found) if tracking.tracker(each) != tracking.name_of(app)]


def item(app: Application, resource: Resource, tracker: str, exists: Evidence, unless_tracked: Hazard) -> Item:
    """`tracker` is another Application whose mark it has, if any, and `exists` whether there still is such a one."""
    resource = resource.because("it was there before")
    if not tracker:
        what = f"{app.name} would take over {resource}, which is already there"
        return Item(resource, Action.TAKE_OVER, YES, (Risk(unless_tracked, yes(what)),))
    if exists.is_no:
        what = f"{app.name} would take over {resource}, which the Application {tracker} has left"
        return Item(resource, Action.TAKE_OVER, YES, (Risk(Hazard.UNCLAIMED, yes(what)),))
    return Item(resource, Action.TAKE_OVER, no(f"the Application {tracker} tracks it", exists.cause))


def handed_over(resource: Resource) -> Item:
    return Item(resource.because("it is handed over"), Action.TAKE_OVER, YES, (Risk(Hazard.UNCLAIMED, NO),))


def arriving(tracking: Tracking, rendered: list[Managed]) -> list[Key]:
    """Tenants may share a CRD or a Namespace, and no delete of one takes it from the others."""
    untracked = [each.key for each in rendered if each.target and not (each.live and tracking.tracker(each.live))]
    return [key for key in untracked if key[1] not in ("CustomResourceDefinition", "Namespace")]


def contested(key: Key, app: Application, other: Application, is_same_cluster: Evidence) -> Item:
    why = f"both {' and '.join(sorted([app.name, other.name]))} render it"
    return Item(
        Resource(*key), Action.TAKE_OVER, no(why if is_same_cluster.is_yes else f"{why}; {is_same_cluster.detail}")
    )


def unseen(rendered: list[Managed]) -> list[Item]:
    """These bring no evidence, so the checks refuse them unless the task adopts."""
    return [Item(Resource(*each.key), Action.TAKE_OVER, YES) for each in rendered if each.is_unseen]


def shares_objects(tracking: Tracking, app: Application, rendered: list[Managed]) -> bool:
    """FailOnSharedResource would fail each sync over a labelled CRD, and the first over what `adopt` takes."""
    definitions = [each.target for each in rendered if each.target and each.key[1] == "CustomResourceDefinition"]
    trackers = {tracking.tracker(each.live) for each in rendered if each.live and each.target}
    return any(map(tracking.tracker, definitions)) or bool(trackers - {"", tracking.name_of(app)})


def newly_bound(tracking: Tracking, rendered: list[Managed], own: Collection[Key]) -> list[Resource]:
    """List the claims that a rendering would bind or take over, and that are not this tenant's `own` yet."""
    sets = [each for each in rendered if each.key[:2] == ("apps", "StatefulSet")]
    bound = {claim.key for each in sets if each.target and each.live for claim in claims_of(each.live)}
    wanted = wanted_claims(rendered)
    wanted += [each for each in volumes_in(one.live for one in rendered if one.live) if not tracking.tracker(each)]
    return [each for each in wanted if each.key not in own and each.key not in bound]


def may_meet_volumes(rendered: list[Managed]) -> bool:
    """Nothing shows the claims that a workload which is yet to be made will find."""
    borrowed = {each.key for each in mounted_by(_targets(rendered))} - {each.key for each in rendered}
    return bool(volumes_in(live_in(rendered)) or wanted_claims(rendered) or borrowed)


def wanted_claims(rendered: list[Managed]) -> list[Resource]:
    """List the claims that its StatefulSets make, or bind if they are there."""
    sets = [each for each in _targets(rendered) if each.key[:2] == ("apps", "StatefulSet")]
    return [claim for each in sets for claim in claims_of(each)]


def _targets(rendered: list[Managed]) -> list[Resource]:
    return [dataclasses.replace(each.target, namespace=each.key[2]) for each in rendered if each.target]
