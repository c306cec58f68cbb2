"""The plan of a commit: all that it does to each Application that reads its branch, through parents and sets."""

from __future__ import annotations

import dataclasses
import functools
import itertools
from concurrent.futures import ThreadPoolExecutor

from ..._argocd import applications, hazards, sets, windows
from ..._argocd.client import ArgoCD
from ..._argocd.handle import AppHandle
from ..._argocd.owned_objects import may_have_data
from ..._argocd.progress import Progress
from ..._base.advice import remedy
from ..._base.errors import InputError
from ..._base.fence import no_lock
from ..._base.resources import Key, Resource
from ..._base.waiting import Diagnosis
from ..._decide import freezes, outages, secret_keys
from ..._decide.cascades import CascadePlan
from ..._decide.checks import in_outage, terminating
from ..._decide.fates import roots
from ..._decide.ownership import keep_mark
from ..._decide.takeover import handed_over, wanted_claims
from ..._model.application import APPLICATION, APPLICATION_SET, GENERATE_PATHS, Application
from ..._model.claims import claims_of
from ..._model.evidence import NO, YES, Cause, no, yes
from ..._model.objects import POST_DELETE, PRE_DELETE
from ..._model.operation_options import OperationOptions
from ..._model.outcome import Outcome
from ..._model.plan import (
    Action,
    Hazard,
    Item,
    Plan,
    Risk,
    is_secret,
    is_volume_or_namespace,
    resources_in,
    volumes_in,
)
from ..application.delete import witness
from ..application.delete.cascade import ApplicationDelete
from .backlog import coming_anyway
from .due import Deleting, Deploying, Due
from .reach import Reach
from .visits import OWNERS, VISITS_AT_ONCE, Call, Listed, Visit, Visitor

_UNSEEN_OWNER = "this account does not see its parent or its set"
_KEEP = remedy("To keep that data, set", keep_volumes=True)


def list_all(argocd: ArgoCD) -> Listed:
    apps = [app for app in applications.listing(argocd) if not app.is_temporary]
    listed = argocd.request("GET", "/applicationsets", accept=[403]).data.get("items") or []
    by_key = {(*APPLICATION_SET, each["metadata"]["namespace"], each["metadata"]["name"]): each for each in listed}
    owners = (by_key.get((*APPLICATION_SET, app.namespace, app.owning_set), {}) for app in apps)
    return {app.key: sets.as_synced_by(owner, app) for app, owner in zip(apps, owners)}, by_key


class Impact:
    """Making one only reads, but for temporary Applications."""

    def __init__(self, argocd: ArgoCD, reach: Reach, options: OperationOptions, listed: Listed) -> None:
        self._argocd, self._task, self.reach, self._options = argocd, argocd.task, reach, options
        self._apps, self._sets = listed
        self._by_tracker = {argocd.tracking.name_of(app): app.key for app in self._apps.values()}
        self._visitor = Visitor(argocd, reach, options, self._apps, self._sets)
        self.visits: list[Visit] = []
        # By the key of each Application, the objects that another takes over from it.
        self.handed_over: dict[Key, list[Resource]] = {}
        self._visit_all()
        self.interim = [visit for visit in self.visits if visit.is_interim]
        self.visits = [visit for visit in self.visits if not visit.is_interim]
        for visit in self.visits:
            visit.items += self._of_takeovers(visit) + [self._of_dying(each) for each in visit.dying]
        arrivals = hazards.Arrivals(argocd)
        for visit in self._deployed(APPLICATION):
            visit.items += arrivals.add(visit.app, visit.rendered)
        for visit in [visit for visit in self.visits + self.interim if visit.app.prunes]:
            given = {each.key for each in self.handed_over.get(visit.call.key, [])}
            visit.keep([each for each in visit.leaving if each.key in given and each.key[:2] not in OWNERS])
        self.deletions = [(visit, self._deletion(app)) for visit in self.visits for app in visit.dropped]
        for visit, deletion in self.deletions:
            visit.items += [item for level in deletion.levels for item in self._of_delete_hooks(level.app)]
        self.holds = False

    @property
    def plan(self) -> Plan:
        """What waits for someone's sync is shown, and checked when that comes."""
        items = [item for visit in self.visits if visit.is_deployed for item in visit.items]
        items += [item for visit, each in self.deletions if visit.is_deployed for item in each.items]
        items += [item for visit in self.interim if visit.is_deployed for item in self._of_interim(visit)]
        items += self._of_outages()
        consent = self._options.consent_to_owners_change
        return Plan([*items, *self._visitor.unforeseen(self._of_unseen_owners(), _UNSEEN_OWNER)], consent=consent)

    @property
    def removes(self) -> bool:
        return any(visit.dropped or visit.leaving for visit in self.visits)

    def require_rendering(self) -> None:
        for visit in [visit for visit in self.visits if visit.failure]:
            what = f"with this change, Argo CD cannot render the {Resource(*visit.call.key)}"
            advice = (
                "Nothing was changed.",
                (visit.failure and visit.failure.advice) or "Correct that, or remove it too.",
            )
            raise InputError(what, quote=visit.doubt, advice=advice)

    def look_at_windows(self) -> None:
        for visit in self._deployed(APPLICATION):
            live = Application(visit.call.live) if visit.call.live else None
            found = windows.read(self._argocd, visit.app.site, live)
            verdict = freezes.before_change(visit.app, found, self._options.waiting, self._task)
            self._task.warn(verdict.warning)
            visit.items += verdict.items
            self.holds |= verdict.holds

    def look_for_earlier_claims(self) -> None:
        """Only an Application of the same name sees the claims that an earlier one's StatefulSets have left."""
        for visit in [visit for visit in self._deployed(APPLICATION) if not visit.call.live]:
            wanted = {each.key for each in wanted_claims(visit.rendered)}
            if wanted and visit.call.key not in self._apps and not visit.doubt:
                left = witness.prove(self._argocd, visit.app.site, Outcome(), self._options.deleting, no_lock)
                found = [each for each in left.retained + left.leftovers if each.key in wanted]
                visit.items += hazards.of_takeovers(self._argocd, visit.app, found, Hazard.EARLIER_DATA)

    @property
    def due(self) -> Due:
        tracker, given = self._argocd.tracking.tracker, {each.key for one in self.handed_over.values() for each in one}
        deploying = [
            Deploying(
                visit.call.key,
                visit.app.project,
                bool(visit.below or visit.dropped),
                bool(visit.changes_hooks or visit.inherited),
                [each.live for each in visit.rendered if each.live and _lasts(each.live, visit)],
                sorted({tracker(each) for each in visit.inherited if each.key in given}),
            )
            for visit in self._deployed(*OWNERS)
        ]
        deleting = [
            Deleting(
                level.app.site,
                level.app.uid,
                visit.call.key if level.app.uid == each.handle.app.uid else None,
                level.app.cascades,
                roots(level.fates),
                [each for each in level.retained if each.key not in _foreign(level)],
                _with_claims(self.handed_over.get(level.app.key, [])),
            )
            for visit, each in self.deletions
            for level in each.levels
            if visit.is_deployed
        ]
        return Due(deploying, deleting)

    @functools.cached_property
    def doubts(self) -> dict[Key, str]:
        found = {visit.call.key: visit.doubt for visit in self.visits if visit.doubt}
        found.update({app.key: _UNSEEN_OWNER for app in self._of_unseen_owners()})
        if not self._sees_all:
            found[(*APPLICATION, "", "*")] = "this account does not see all Applications and sets"
        return found

    @functools.cached_property
    def _sees_all(self) -> bool:
        return all(map(self._argocd.sees_all, ("applications", "applicationsets")))

    def _of_outages(self) -> list[Item]:
        reach, items = self.reach, list[Item]()
        renewed = {visit.call.key: visit.app for visit in self.visits if visit.call.is_deployed}
        # Argo CD takes a while to notice an outage.
        down = {visit.call.key for visit in self.visits + self.interim if visit.is_in_outage}
        down |= {key for key, app in self._apps.items() if app.sees_cluster.cause is Cause.CLUSTER_ERROR}
        for app in [app for key, app in self._apps.items() if key in down]:
            new = renewed.get(app.key, app)
            is_leaving = app.terminating or self._goes(app.key)
            facts = {"changes_files": reach.changes_files_of(app), "may_be_random": reach.may_renew_secrets(app)}
            if not is_leaving and outages.is_at_stake(app, new, reach.head, **facts):
                items.append(in_outage.item(app.as_resource()))
        return items

    def _of_unseen_owners(self) -> list[Application]:
        """A file that goes may be the one from which such an owner makes them."""
        tracker = self._argocd.tracking.tracker
        owned = [app for app in self._apps.values() if app.owning_set or tracker(app.as_resource())]
        found = [app for app in owned if self._owner_of(app.key) is None and self.reach.sources(app.spec)]
        return found if found and self.reach.removes_files and not self._sees_all else []

    def _deployed(self, *kinds: tuple[str, str]) -> list[Visit]:
        return [visit for visit in self.visits if visit.is_deployed and visit.call.key[:2] in kinds and visit.acts]

    def _visit_all(self) -> None:
        """Each is seen as it is, and with the spec that its owner is about to give it. Owners come first."""
        reach, waiting = self.reach, list[tuple[int, Call]]()
        readers = [app for app in self._apps.values() if reach.sources(app.spec) and not app.terminating]
        reached = {app.key for app in readers if reach.touches(app)}
        reached |= _making_passwords(self._argocd, [app for app in readers if app.key not in reached])
        for app in [app for app in readers if app.key in reached]:
            waiting.append((len(self._above(app.key)), Call(app.key, app.raw, app.raw)))
        for key, each in self._sets.items():
            waiting += [(len(self._above(key)), Call(key, each, each))] if reach.touches_set(each["spec"]) else []
        called, adrift, others = set[Key](), set[Key](), set[Key]()
        with ThreadPoolExecutor(VISITS_AT_ONCE) as pool:
            while waiting:
                depth = min(each for each, _ in waiting)
                calls = [
                    dataclasses.replace(call, is_adrift=call.key in adrift) for each, call in waiting if each == depth
                ]
                waiting = [each for each in waiting if each[0] != depth]
                for visit in [*pool.map(self._visitor.visit, calls)]:
                    # The commit may change what lies below one that it does not touch.
                    if visit.call.key in others and not (visit.below or visit.doubt):
                        continue
                    self.visits.append(visit)
                    others |= coming_anyway(self._argocd, reach, visit)
                    is_replaced = visit.call.is_as_it_is and (visit.call.key in called or self._goes(visit.call.key))
                    below = [] if is_replaced else [each for each in visit.below if each.key not in called]
                    waiting += [(depth + 1, each) for each in below]
                    called.update(each.key for each in below)
                    adrift.update(each.key for each in resources_in(visit.items, Action.KEEP))
                    visit.is_interim = is_replaced
        for visit in self.visits:
            visit.is_interim |= visit.call.is_as_it_is and (visit.call.key in called or self._goes(visit.call.key))

    @property
    def _dropped(self) -> set[Key]:
        final = [visit for visit in self.visits if visit.is_deployed and not visit.is_interim]
        owners = (item.resource for visit in final for item in visit.items if item.goes)
        return {app.key for visit in final for app in visit.dropped} | {
            each.key for each in owners if each.key[:2] in OWNERS
        }

    def _of_interim(self, visit: Visit) -> list[Item]:
        """Only what it may do to data counts. A new spec may be the very cure of a password that nothing holds."""
        goes, kept = self._goes(visit.call.key), {each.key for each in visit.kept}
        items = [
            item
            for item in visit.items
            if is_volume_or_namespace(item.resource) or item.resource.key in kept or (goes and is_secret(item.resource))
        ]
        why = f"{visit.call.key[3]} may sync this change with its old spec first"
        children = [app for app in visit.dropped if not self._goes(app.key)]
        told = [dataclasses.replace(item, resource=item.resource.because(why)) if item.goes else item for item in items]
        return told + self._visitor.unforeseen(children, why)

    def _goes(self, key: Key) -> bool:
        """With an owner that is dropped, it goes if each cascade on the way reaches it."""
        above = itertools.takewhile(lambda each: each in self._sets or self._apps[each].cascades, self._above(key))
        return bool(self._dropped.intersection([key, *above]))

    def _above(self, key: Key) -> list[Key]:
        chain = [key]
        while (owner := self._owner_of(chain[-1])) and owner not in chain:
            chain.append(owner)
        return chain[1:]

    def _owner_of(self, key: Key) -> Key | None:
        app = self._apps.get(key) or Application(self._sets.get(key) or {"metadata": {"name": key[3]}})
        if app.owning_set:
            return found if (found := (*APPLICATION_SET, app.namespace, app.owning_set)) in self._sets else None
        return self._by_tracker.get(self._argocd.tracking.tracker(app.as_resource()))

    def _of_takeovers(self, visit: Visit) -> list[Item]:
        """What one Application loses in this commit, another may take. Without a ledger, so it may what nobody has."""
        items, tracking = [], self._argocd.tracking
        hazard = Hazard.UNCLAIMED if visit.call.live else Hazard.EARLIER_DATA
        for each in [each for each in visit.inherited if not each.terminating]:
            giver = self._owner_of(each.key) if each.key[:2] in OWNERS else self._by_tracker.get(tracking.tracker(each))
            if giver and (self._goes(giver) or self._goes(each.key) or self._loses(giver, each)):
                self.handed_over.setdefault(giver, []).append(each)
                items.append(handed_over(each).at_risk(self._in_hand_over(giver, each)))
            elif giver and each.key[:2] in OWNERS:
                items.append(Item(each, Action.TAKE_OVER, no(f"the {Resource(*giver)} owns it")))
            else:
                (item,) = hazards.of_takeovers(self._argocd, visit.app, [each], hazard)
                is_free = item.owner.is_yes and not volumes_in([each]) and each.key[:2] not in OWNERS
                items.append(dataclasses.replace(item, risks=(Risk(Hazard.UNCLAIMED, NO),)) if is_free else item)
        return items

    def _loses(self, giver: Key, resource: Resource) -> bool:
        return any(
            resource.key in {each.key for each in visit.leaving} for visit in self.visits if visit.call.key == giver
        )

    def _in_hand_over(self, giver: Key, resource: Resource) -> list[Risk]:
        """Its delete would land on the create of its new owner, unless a mark keeps it."""
        app, deleting = self._apps.get(giver), self._options.deleting
        is_taken = not app or (app.cascades if self._goes(giver) else app.prunes)
        what = f"this change would delete {resource} with {giver[3]}, and create it again at the same time"
        if is_taken and resource.key[:2] in OWNERS:
            return [Risk(Hazard.MOVES, yes(what), "Nothing was changed. Make two commits of that.")]
        if is_taken and volumes_in([resource]) and not (deleting.keep_volumes or keep_mark(resource)):
            hazard = Hazard.MOVES if deleting.delete_volumes else Hazard.TAKES_DATA
            return [Risk(hazard, yes(what), ("Nothing was changed.", _KEEP, "To start empty, make two commits."))]
        return []

    def _of_delete_hooks(self, app: Application) -> list[Item]:
        """Argo CD renders a delete hook from the source as it is by then, and waits for ever if it cannot."""
        if not {PRE_DELETE, POST_DELETE} & {*app.finalizers}:
            return []
        if self.handed_over.get(app.key):
            what = f"the delete hook of {app.name} would run on objects that another Application takes over"
            advice = "Nothing was changed. Take the hook out in a commit of its own first."
        elif any(visit.failure for visit in self.interim if visit.call.key == app.key):
            what = f"this change removes the source of the delete hook of {app.name}, whose delete would never end"
            advice = (
                "Nothing was changed. Remove the Application first, as by a set's exclude, and its files afterwards."
            )
        else:
            return []
        return [Item(app.as_resource(), Action.KEEP, YES, (Risk(Hazard.MOVES, yes(what), advice),))]

    def _of_dying(self, resource: Resource) -> Item:
        app = self._apps.get(resource.key)
        found = Progress(AppHandle(self._argocd, app)).diagnose() if app and app.terminating else Diagnosis()
        return terminating.brought_back(resource, found)

    def _deletion(self, app: Application) -> ApplicationDelete:
        options = dataclasses.replace(self._options.deleting, cascade=app.cascades)
        keys = [each.key for listed in self.handed_over.values() for each in listed]
        return ApplicationDelete(AppHandle(self._argocd, app), options, with_owner=True, handed_over=keys)


def _with_claims(resources: list[Resource]) -> list[Resource]:
    """A witness still sees those, until the new owner has taken their StatefulSet."""
    return resources + [claim for each in resources if each.kind == "StatefulSet" for claim in claims_of(each)]


def _foreign(level: CascadePlan) -> set[Key]:
    return {fate.resource.key for fate in level.fates if not fate.owned.owner.is_yes}


def _making_passwords(argocd: ArgoCD, apps: list[Application]) -> set[Key]:
    """Any commit has Argo CD render these anew, and auto-sync would write what is random."""
    spared = {GENERATE_PATHS, secret_keys.GENERATED}
    anew = [app for app in apps if app.automation is not None and not spared & {*app.annotations}]
    handles = [AppHandle(argocd, app) for app in anew if app.may_be_random and secret_keys.has_secrets(app)]
    with ThreadPoolExecutor(VISITS_AT_ONCE) as pool:
        return {each.app.key for each in itertools.compress(handles, pool.map(may_have_data, handles))}


def _lasts(resource: Resource, visit: Visit) -> bool:
    going = {item.resource.key for item in visit.items if item.goes}
    return bool(volumes_in([resource])) and resource.key not in going
