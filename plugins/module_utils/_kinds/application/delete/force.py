"""What force does to a stalled cascade. Each step has a plan of its own, which passes the same checks."""

from __future__ import annotations

import functools

from ...._argocd import clusters
from ...._argocd.handle import AppHandle
from ...._argocd.temporary_apps import Guard
from ...._base.errors import LifecycleError, RequestError
from ...._base.resources import Resource, named
from ...._base.task import Json
from ...._base.unfinalize import remove_finalizers
from ...._decide import finalizers
from ...._decide.checking import check
from ...._decide.checks.needed_finalizer import named_releases, release, released
from ...._model.application import Application
from ...._model.objects import POST_DELETE, PRE_DELETE
from ...._model.options import DeleteOptions
from ...._model.plan import Plan

# How long a cluster must fail before force skips a hook: the stall timeout, within these bounds.
LEAST_DEAD_SECONDS, MOST_DEAD_SECONDS = 10, 60


def end_sync(handle: AppHandle) -> None:
    try:
        handle.end_sync()
    except RequestError as error:
        if error.status != 403:
            raise
        handle.argocd.task.warn(f"A sync of {handle.app.name} holds up its delete; ending it needs the right to sync.")


def release_named(handle: AppHandle, blockers: list[Resource], options: DeleteOptions) -> bool:
    """Remove the named finalizers from the Application's objects, and return whether any was."""
    held = [each for each in blockers if each.uid != handle.app.uid]
    check(Plan(items := named_releases(held, options.remove_finalizers), consent=options.consent))
    read, patch = handle.read_resource, handle.patch_resource
    freed = [each for each in held if remove_finalizers(each, released(items, each), read, patch)]
    if freed:
        handle.argocd.task.report(f"{handle.app.name}: forcing, removed finalizers from {named(freed)}")
    return bool(freed)


def skip_pre_delete_hook(handle: AppHandle, options: DeleteOptions) -> None:
    def edit(app: Application) -> Json:
        manifest = app.manifest()
        manifest["metadata"]["finalizers"] = [name for name in app.finalizers if name != PRE_DELETE]
        return manifest

    check(Plan([release(handle.app.as_resource(), PRE_DELETE, needed="it may be the backup")], consent=options.consent))
    handle.replace(edit)


def removal_guard(handle: AppHandle, options: DeleteOptions, unfinished_hooks: set[str]) -> Guard:
    """Make the check before the Application goes without its objects. Its finalizers can change between tries."""
    seconds = options.cluster_dead_for or min(max(options.stall_timeout, LEAST_DEAD_SECONDS), MOST_DEAD_SECONDS)
    is_dead = functools.cache(lambda: clusters.dead(handle.argocd, handle.app.site, seconds))

    def why_needed(name: str, foreign: list[str]) -> str:
        if name not in (PRE_DELETE, POST_DELETE) or name in options.remove_finalizers:
            return "it is another controller's" if name in foreign else ""
        if (dead := is_dead()).is_yes:
            handle.argocd.task.warn(f"The forced delete of {handle.app.name} skipped the hooks behind {name}.")
            return ""
        return f"its hook has not succeeded and may be the backup, and nothing shows the cluster dead ({dead.detail})"

    def guard(app: Application) -> None:
        itself = app.as_resource()
        releases = [
            release(itself, name, needed=why_needed(name, finalizers.foreign(itself)))
            for name in sorted({*app.finalizers, *unfinished_hooks})
        ]
        check(Plan(releases, consent=options.consent))

    return guard


def refused(stall: LifecycleError, refusal: LifecycleError) -> LifecycleError:
    stall.advice = (f"{refusal.what}.", refusal.advice)
    return stall
