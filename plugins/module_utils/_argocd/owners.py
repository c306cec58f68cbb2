"""Finds the parent or the set that would undo what a task does to an Application."""

from __future__ import annotations

import contextlib

from .._base.errors import LifecycleError, RequestError
from .._base.resources import Resource
from .._decide import renderings
from .._decide.checks import comes_back
from .._model.application import APPLICATION_SET, Application
from .._model.plan import Risk
from . import applications, clusters, sets
from .client import ArgoCD
from .handle import AppHandle


def of_delete(argocd: ArgoCD, app: Application) -> Risk:
    """With its cluster unregistered, an Application must be able to go all the same."""
    owner = _owner(argocd, app)
    risk = comes_back.risk(app, owner if owner and not _has_let_go(argocd, owner, app) else None)
    if risk.evidence.is_yes and clusters.accepted(argocd, app.site).is_no:
        argocd.task.warn(f"{risk.evidence.detail}. {risk.advice}")
        return comes_back.risk(app, None)
    return risk


def of_update(argocd: ArgoCD, app: Application, new: Application) -> Risk:
    owner = _owner(argocd, app)
    is_undone = owner and not sets.forbids_updates(owner.manifest) and comes_back.undoes(owner, app, new)
    return comes_back.risk(app, owner if is_undone else None, deletes=False)


def _owner(argocd: ArgoCD, app: Application) -> Resource | None:
    found = None
    with contextlib.suppress(RequestError):
        if app.owning_set:
            found = sets.find(argocd, app.owning_set, app.namespace)
        elif tracker := argocd.tracking.tracker(app.as_resource()):
            parent = applications.find_tracker(argocd, tracker, app.project)
            return parent.as_resource() if parent and comes_back.syncs(parent, app) else None
    return Resource(*APPLICATION_SET, app.namespace, app.owning_set, manifest=found or {}) if app.owning_set else None


def _has_let_go(argocd: ArgoCD, owner: Resource, app: Application) -> bool:
    """Ask what the owner's newest commit has. A refresh would start its prune before anything is marked to be kept."""
    with contextlib.suppress(LifecycleError):
        if app.owning_set:
            return bool(owner.manifest) and app.name not in {
                each.name for each in sets.generated(argocd, owner.manifest)
            }
        parent = Application(owner.manifest)
        # To validate it, the repo server looks its branches up anew.
        applications.rehearse(argocd, parent.manifest(), validate=True, method="PUT")
        return app.key not in renderings.keyed(AppHandle(argocd, parent).manifests(), parent.spec)
    return False
