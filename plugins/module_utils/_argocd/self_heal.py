"""Works around a fault of Argo CD 2.14.10 to 3.1, which loses the passwords that a spec holds.

When an auto-sync follows a self-heal, the controller resets its count of self-heals by a patch. That can leave a bare
operation, which it then runs without RespectIgnoreDifferences. Any other sync in between clears the count.
"""

from __future__ import annotations

from .._base.errors import LifecycleError, RequestError
from .._base.task import Json
from .._base.versions import Since
from .._base.waiting import CONTROLLER_SECONDS, Pending
from .._decide import secret_keys
from .._model.application import Application, revisions_of
from .client import ArgoCD
from .handle import AppHandle
from .temporary_apps import DRY_SYNC


def drops_holds(argocd: ArgoCD, app: Application, new: Application) -> bool:
    """Whether the auto-sync that deploys `new` may run without its options."""
    return (
        secret_keys.holds_after_self_heal(app, new)
        and argocd.has(Since.ARGOCD_LOSES_SYNC_OPTIONS)
        and not argocd.has(Since.ARGOCD_KEEPS_SYNC_OPTIONS)
    )


def clear_count(handle: AppHandle, new: Application) -> None:
    def look() -> bool | Pending:
        app = handle.require()
        if not (app.syncing or drops_holds(handle.argocd, app, new)):
            return True
        if not app.syncing:
            handle.sync(**DRY_SYNC, **_last_revisions(app))
        return Pending("protecting its passwords", soon=True)

    if not drops_holds(handle.argocd, handle.app, new):
        return
    try:
        handle.wait(f"the dry run of {new.name}", CONTROLLER_SECONDS).until(look)
    except RequestError as error:
        what = f"Argo CD {handle.argocd.version} can lose the passwords of {new.name} without a dry-run sync first"
        advice = "Nothing is deployed. Run again once it may be synced, or turn its self-heal off first."
        raise LifecycleError(error.reason, what, quote=error.quote, advice=advice) from None


def clear_count_afterwards(handle: AppHandle) -> None:
    """This protects the next commit by hand. The change itself is deployed, so nothing here fails the task."""
    try:
        clear_count(handle, handle.app)
    except LifecycleError as error:
        handle.argocd.task.warn(f"Sync {handle.app.name} before any commit by hand: {error.what}. {error.quote}")


def _last_revisions(app: Application) -> Json:
    """Auto-sync would take a newer one for tried."""
    revisions = revisions_of(app.last_sync.get("syncResult") or {})
    return app.asking_for(dict(enumerate(revisions))) if len(revisions) == len(app.sources) else {}
