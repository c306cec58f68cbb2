"""The checks before an instance takes a Namespace as its own, and the removal of that Namespace after all else."""

from __future__ import annotations

import dataclasses
import threading

from ..._argocd import applications, clusters, hazards
from ..._argocd.handle import AppHandle
from ..._argocd.preview import UnavailableError, previewing
from ..._base.advice import by_delete, remedy
from ..._base.errors import LifecycleError
from ..._base.resources import Resource, named
from ..._base.waiting import Diagnosis
from ..._decide import fates
from ..._decide.checks import protected
from ..._engine import delete_loop, leftovers
from ..._engine.lease import Lease
from ..._model.application import Application
from ..._model.evidence import Cause, no, unknown
from ..._model.options import DeleteOptions
from ..._model.outcome import ACCEPT_LEFTOVERS, Outcome
from ..._model.plan import NAMED_BY_TASK, Action, Hazard, Item, Risk, volumes_in
from ..._model.record import LeftBehind
from ..._model.site import Site
from ..application.delete import witness
from ..application.delete.first_objects import FirstObjects
from . import own_namespace
from .instance import Instance
from .values.layout import chart_source

KEEP_ADVICE = by_delete("To leave the Namespace, delete with", keep_namespace=True)


def taking(instance: Instance, new: Application, *, looks: bool) -> list[Item]:
    """Plan to make it the instance's own. With `looks`, also look whether it is there already."""
    namespace, app = own_namespace.resource(new.site.destination.get("namespace", "")), instance.app
    if not own_namespace.is_claimed(new):
        return []
    is_its_own = app and app.site.destination == new.site.destination and own_namespace.is_claimed(app)
    stays_its_own = instance.is_same_tenant or not looks
    if not (stays_its_own and (is_its_own or is_on_record(instance, new))) and (
        why := _other_users(instance, new.site, namespace)
    ):
        return [Item(namespace, Action.TAKE_OVER, no(why))]
    if not looks or is_its_own or instance.options.adopt or (instance.task.check_mode and not instance.task.previews):
        return []
    try:
        with previewing(instance.argocd, new) as preview:
            found = preview.finds_namespace(chart_source(new.sources))
    except UnavailableError:
        found = unknown(Cause.FORBIDDEN, "nothing can be previewed")
    what = f"{namespace} is there already" if found.is_yes else f"{namespace} may be there already ({found.detail})"
    advice = ("Remove it, or use another.", remedy("If all in it is this tenant's, set", adopt=True))
    risk = Risk(Hazard.UNCLAIMED, found.saying(f"{what}, and {instance.code} would get all that it holds"), advice)
    return [Item(namespace, Action.TAKE_OVER, NAMED_BY_TASK, (risk,))]


def is_on_record(instance: Instance, new: Application) -> bool:
    """Whether the ledger knows a Namespace of that name as this code's own, while no Application shows it."""
    record, name = instance.record, new.site.destination.get("namespace")
    had = [each for left in leftovers.at(instance, record, new.site) for each in instance.data_in(left)]
    is_repaired = (
        instance.is_repair and record.settings.get("own_namespace") and record.settings.get("namespace") == name
    )
    return not instance.app and (bool(is_repaired) or ("", "Namespace", "", name) in {each.key for each in had})


def require_right_to_remove(instance: Instance, app: Application, options: DeleteOptions) -> None:
    goes = own_namespace.is_claimed(app) and not own_namespace.may_hide_volumes(instance.argocd, app.site, options)
    if goes and not applications.may_on_objects(instance.argocd, "DELETE", app.site, "Namespace"):
        policy = f"p, <account>, applications, delete/*, {app.project}/*, allow"
        advice = (f"Nothing was deleted. Add the policy `{policy}`.", KEEP_ADVICE)
        raise LifecycleError("forbidden", f"this account may not delete the Namespace of {app.name}", advice=advice)


@dataclasses.dataclass(frozen=True)
class Removal:
    instance: Instance
    options: DeleteOptions
    is_kept: bool

    def predicted(self, site: Site | None, outcome: Outcome) -> Outcome:
        namespace = self._own(site, outcome.retained)
        if not (site and namespace):
            return outcome
        why = self._why_it_stays(site, namespace, outcome)
        return _with_fate(outcome, namespace.because(why), "retained" if why else "deleted")

    def run(self, lease: Lease, outcome: Outcome) -> Outcome:
        instance, site = self.instance, lease.record.site
        left = next(iter(leftovers.at(instance, lease.record, site)), None) if site else None
        if not (left and (namespace := self._own(site, outcome.retained + left.retained))):
            return outcome
        known_now = Outcome(left.uid, leftovers=left.leftovers, retained=left.retained + outcome.retained)
        why = self._why_it_stays(left.site, namespace, known_now)
        namespace, fate = (namespace.because(why), "retained") if why else self._remove(lease, left, namespace)
        after = _with_fate(
            leftovers.as_outcome(lease.record, left).but(deleted=[], leftovers=left.leftovers), namespace, fate
        )
        lease.note(left_behind=leftovers.replaced(instance, lease.record, left.site, after))
        return _with_fate(outcome, namespace, fate).but(forced=outcome.forced or fate == "leftovers")

    def _own(self, site: Site | None, retained: list[Resource]) -> Resource | None:
        instance, name = self.instance, site and site.destination.get("namespace")
        is_claimed = (
            own_namespace.is_claimed(instance.app) if instance.app else instance.record.settings.get("own_namespace")
        )
        found = (each for each in retained if each.key == ("", "Namespace", "", name) and each.uid)
        return next((each for each in found if is_claimed or own_namespace.OWNER in each.annotations), None)

    def _why_it_stays(self, site: Site, namespace: Resource, outcome: Outcome) -> str:
        inside = {each.key: each for each in outcome.retained + outcome.leftovers if each.namespace == namespace.name}
        if inside:
            return f"it holds {named([*inside.values()])}"
        if self.is_kept or self.options.keep_volumes:
            return "the delete was asked to keep it"
        if protected.is_marked(namespace).is_yes:
            return "it is protected"
        argocd = self.instance.argocd
        unseen = fates.UNSEEN if own_namespace.may_hide_volumes(argocd, site, self.options) else ""
        return _other_users(self.instance, site, namespace) or unseen or clusters.obstacle(argocd, site)

    def _remove(self, lease: Lease, left: LeftBehind, namespace: Resource) -> tuple[Resource, str]:
        others = [each for each in left.retained if each.key != namespace.key]
        intended = Outcome(left.uid, [namespace], retained=others)
        with witness.witnessed(self.instance.argocd, left.site, intended, self.options, lease.fence) as view:
            seen = view.outcome
            if namespace.key in {each.key for each in seen.deleted}:
                return namespace.because(""), "deleted"
            live = next((each for each in seen.retained + seen.leftovers if each.key == namespace.key), namespace)
            if not (view.witness and seen.seen.is_yes and live.manifest):
                return namespace.because("Argo CD does not show it"), "retained"
            if not live.terminating and (why := self._why_it_stays(left.site, live, _with_orphans(view.witness, seen))):
                return live.because(why), "retained"
            is_ours = live.uid == namespace.uid and live.annotations.get(own_namespace.OWNER) == self.instance.code
            if not is_ours:
                return live.because("it is no longer the one that this instance had"), "retained"
            target = _Namespace(view.witness, [live], self.options, threading.Event())
            delete_loop.delete(self.instance.task, target, dataclasses.replace(self.options, wait=True))
        return (
            (live.because("it is still terminating"), "leftovers")
            if target.remaining
            else (live.because(""), "deleted")
        )


class _Namespace(FirstObjects):
    def diagnose(self) -> Diagnosis:
        told = [
            condition.get("message", "")
            for each in self.remaining
            for condition in (each.manifest.get("status") or {}).get("conditions") or []
            if condition.get("status") == "True"
        ]
        blockers = [each.because("; ".join(told)) for each in self.remaining]
        return Diagnosis(blockers, advice=("Free what it holds, with kubectl or k8s_teardown.", ACCEPT_LEFTOVERS))


def _other_users(instance: Instance, site: Site, namespace: Resource) -> str:
    itself = {(site.app_namespace or instance.argocd.settings["controllerNamespace"], site.name)}
    uses = hazards.namespace_uses(instance.argocd, site, namespace.name, itself)
    return next((f"it is a Namespace {use}" for there, use in uses if not there.is_no), "")


def _with_orphans(handle: AppHandle, seen: Outcome) -> Outcome:
    """Where the project watches for them, Argo CD also shows the objects that nobody tracks."""
    orphans = map(Resource.from_entry, handle.view("resource-tree").get("orphanedNodes") or [])
    return seen.but(retained=seen.retained + volumes_in(orphans))


def _with_fate(outcome: Outcome, namespace: Resource, fate: str) -> Outcome:
    """`fate` names the list that it belongs in."""
    lists = {
        name: [each for each in getattr(outcome, name) if each.key != namespace.key]
        for name in ("deleted", "leftovers", "retained")
    }
    lists[fate].append(namespace)
    item = Item(namespace, Action.KEEP if fate == "retained" else Action.DELETE, NAMED_BY_TASK)
    return outcome.but(**lists, plan=[*(each for each in outcome.plan if each.resource.key != namespace.key), item])
